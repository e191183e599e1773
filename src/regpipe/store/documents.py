"""Versioned JSON, written so that a file is either whole or absent. Imports no numpy."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FORMAT = 2


class StoreError(Exception):
    """A stored file is missing, damaged or of another format."""


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch path, which takes the place of `path` only if the block succeeds."""
    scratch = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_document(path: Path, value: Any, parts: Sequence[Path] = ()) -> None:
    """`parts` are files beside the document, already written, without which it is unsound."""
    sizes = {part.name: part.stat().st_size for part in parts}
    text = json.dumps({"format": FORMAT, "parts": sizes, "value": value}, allow_nan=False)
    with atomically(path) as scratch:
        scratch.write_text(text, encoding="ascii")


def read_document(
    path: Path, any_format: bool = False, object_hook: Callable[[Any], Any] | None = None
) -> Any:
    try:
        document = json.loads(path.read_bytes(), object_hook=object_hook)
        if document["format"] != FORMAT and not any_format:
            raise StoreError(f"{path.name} has format {document['format']}, not {FORMAT}.")
        for name, size in document["parts"].items():
            if path.with_name(name).stat().st_size != size:
                raise StoreError(f"{name} is damaged.")
        return document["value"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{path.name} cannot be read ({error}).") from error


def is_sound(path: Path) -> bool:
    try:
        read_document(path)
    except StoreError:
        return False
    return True
