"""Locks that end with their process, so that no interruption leaves one to be cleared by hand."""

import errno
import os
import random
import socket
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

RENEWAL = 5  # seconds
EXPIRY = 120  # seconds; long enough for the clocks of two hosts to differ a little
_TAKEN = (errno.EAGAIN, errno.EACCES)


class Lock:
    """The operating system's lock or, on a file system that has none, a claim. It is reentrant."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.obstacle = path  # the file by which another process holds the lock
        self._depth = 0

    def acquire(self) -> bool:
        """Whether the lock is now held. Never waits."""
        if not self._depth:
            file = self.path.open("ab")
            try:
                _lock_natively(file)
                self._release = weakref.finalize(self, file.close)
            except OSError as error:
                file.close()
                if error.errno in _TAKEN or not self._claim():
                    return False
        self._depth += 1
        return True

    def release(self) -> None:
        self._depth -= 1
        if not self._depth:
            self._release()

    def __enter__(self) -> Self:
        while not self.acquire():
            time.sleep(random.uniform(0.05, 0.2))  # two claims that met must not meet again
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _claim(self) -> bool:
        """Each process writes its own file and then looks for others, so two never both win."""
        own = self.path.with_name(f"{self.path.name}@{socket.gethostname()}@{os.getpid()}")
        own.touch()
        for other in self.path.parent.glob(f"{self.path.name}@*@*"):
            if other == own:
                continue
            if _is_alive(other):
                own.unlink()
                self.obstacle = other
                return False
            other.unlink(missing_ok=True)
        threading.Thread(target=_renew, args=[own], daemon=True).start()
        self._release = weakref.finalize(self, lambda: own.unlink(missing_ok=True))
        return True


def _lock_natively(file: BinaryIO) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _renew(claim: Path) -> None:
    with suppress(FileNotFoundError):
        while True:
            time.sleep(RENEWAL)
            os.utime(claim)


def _is_alive(claim: Path) -> bool:
    """A process on this host can be asked. One on another shows itself by renewing its claim."""
    _, host, process = claim.name.rsplit("@", 2)
    try:
        if host == socket.gethostname() and os.name == "posix":
            with suppress(PermissionError):  # it is another user's
                os.kill(int(process), 0)
        return time.time() - claim.stat().st_mtime < EXPIRY
    except (ProcessLookupError, FileNotFoundError):
        return False
