"""Runs the job that makes a result: `python -m regpipe.steps RESULT`."""

import gc
import importlib
import os
import sys
from pathlib import Path

from regpipe.errors import InputError
from regpipe.steps import tolerate_any_text
from regpipe.steps.jobs import read_job

# Threads change the order of sums, and with it the last digits of the tables.
BLAS_THREADS = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main(result: str) -> None:
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    tolerate_any_text(sys.stdout)
    os.chdir(Path(result).parents[1])
    job = read_job(Path(result).stem)
    try:
        importlib.import_module(f"regpipe.steps.{job.step}").run(job)
    except (InputError, OSError) as error:
        print(f"\n{job.title} failed: {error}", flush=True)
        raise
    # All is written and closed, and taking the libraries down again costs as much as a fit.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
