"""Processes that have the libraries loaded, which a small job would spend most of its time on.

A job offers itself to them through a socket that only this user can reach. Unless one of them
completes it, the job runs by itself, so failures are reported as if there were no workers.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from regpipe.store.documents import StoreError, read_document

ADDRESS_VARIABLE = "REGPIPE_WORKERS"


class Workers:
    """They end with the process that started them. Windows, which lacks such sockets, has none."""

    def __init__(self) -> None:
        self.listener: socket.socket | None = None
        self.processes: list[Any] = []
        self.dismiss()  # those of a run that started this one

    def start(self, count: int) -> None:
        """So many in all."""
        import subprocess

        with suppress(OSError):
            while os.name == "posix" and len(self.processes) < count:
                number = (self.listener or self._listen()).fileno()
                command = [sys.executable, "-P", "-m", "regpipe.steps.worker", str(number)]
                streams = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
                self.processes.append(
                    subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[number], **streams)  # type: ignore[call-overload]
                )

    def close(self) -> None:
        """No more will be started. Once all have died, a job is then refused, and does not wait."""
        if self.listener:
            self.listener.close()

    def dismiss(self) -> None:
        os.environ.pop(ADDRESS_VARIABLE, None)
        for process in self.processes:
            process.stdin.close()

    def _listen(self) -> socket.socket:
        import tempfile

        self.folder = tempfile.TemporaryDirectory(prefix="regpipe", ignore_cleanup_errors=True)
        address = str(Path(self.folder.name, "workers"))
        self.listener = socket.create_server(address, family=socket.AF_UNIX)
        os.environ[ADDRESS_VARIABLE] = address
        return self.listener


def delegated(result: Path) -> bool:
    """Whether a worker has made this result. If so, what it printed is printed here."""
    if not (address := os.environ.get(ADDRESS_VARIABLE)):
        return False
    with suppress(OSError, ValueError, StoreError), socket.socket(socket.AF_UNIX) as connection:
        # Not by `read_job`, whose imports would take a third of this process's time.
        if not read_document(result.with_suffix(".job.json"))["small"]:
            return False
        connection.connect(address)
        with connection.makefile("rw") as stream:
            print(json.dumps(str(result)), file=stream, flush=True)
            output, log = json.load(stream)
        sys.stdout.write(output)
        sys.stderr.write(log)
        return True
    return False
