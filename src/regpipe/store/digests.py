"""Digests of contents, which decide what is run again. Modification times decide nothing."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from regpipe.store.documents import StoreError, read_document, write_document

UNREADABLE = "unreadable"
WORTH_REMEMBERING = 4_000_000  # bytes
SETTLED = 3  # seconds; within one tick of a coarse clock, a file can change unseen


def digest_of(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return UNREADABLE


class DigestCache:
    """Spares reading a large file again while its change time, which no tool can set, stands.

    Windows gives the time of creation in its place, so there every file is read.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.known: dict[str, str] = {}
        self.used: dict[str, str] = {}
        with suppress(StoreError):
            self.known = read_document(path)

    def digest(self, path: Path) -> str:
        try:
            status = path.stat()
        except (OSError, ValueError):
            return UNREADABLE
        unsure = os.name == "nt" or time.time() - status.st_ctime < SETTLED
        if unsure or status.st_size < WORTH_REMEMBERING:
            return file_digest(path)
        stamp = f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        digest = self.used.get(stamp) or self.known.get(stamp) or file_digest(path)
        if digest != UNREADABLE:
            self.used[stamp] = digest
        return digest

    def save(self) -> None:
        if self.used != self.known:
            write_document(self.path, self.used)
