"""Runs the jobs that it is offered, one after another: `python -m regpipe.steps.worker SOCKET`."""

import io
import json
import os
import socket
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from regpipe.steps.execute import execute, prepare_process

_STEPS = ("data", "fit", "conclude", "report")


def main(number: str) -> NoReturn:
    prepare_process()
    listener = socket.socket(fileno=int(number))
    threading.Thread(target=_end_with_the_run, args=[listener.getsockname()], daemon=True).start()
    for step in _STEPS:
        import_module(f"regpipe.steps.{step}")
    while True:
        connection, _ = listener.accept()
        # A job that fails gets no answer, and then meets the failure by itself.
        with suppress(Exception), connection, connection.makefile("rw") as stream:
            result = Path(json.loads(stream.readline()))
            with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as log:
                execute(result)
            json.dump([output.getvalue(), log.getvalue()], stream)


def _end_with_the_run(address: str) -> NoReturn:
    """Its end of the pipe closes however it ends."""
    os.read(sys.stdin.fileno(), 1)
    with suppress(OSError):
        Path(address).unlink()
        Path(address).parent.rmdir()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
