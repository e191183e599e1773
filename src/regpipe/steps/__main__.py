"""Runs the job that makes a result: `python -m regpipe.steps RESULT`."""

import os
import sys
from pathlib import Path

from regpipe.steps import tolerate_any_text
from regpipe.steps.workers import delegated


def main(name: str) -> None:
    tolerate_any_text(sys.stdout)
    result = Path(name).absolute()
    if not delegated(result):
        from regpipe.steps.execute import execute, prepare_process

        prepare_process()
        execute(result)
    # All is written and closed, and taking the libraries down again costs as much as a fit.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
