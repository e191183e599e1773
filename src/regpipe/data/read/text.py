"""A text file in blocks of whole rows, so that a large one is never held whole."""

import re
from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from regpipe.errors import InputError

HEAD = 1 << 16  # characters in the first block, from which the layout is inferred
BLOCK = 1 << 21
_QUOTED_LINES = 1_000  # how far a block is stretched to close a quoted cell
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name = path, name
        self.encoding = encoding or _detected_encoding(path)

    def blocks(self, end: int | None = None) -> Generator[tuple[str, bool], None, None]:
        """Each block above the line `end`, a line feed ending each line, and if it is the last."""
        if end is None:
            yield from self._blocks()
            return
        held, wanted = "", end - 1
        for text, _ in self._blocks():
            if (count := text.count("\n")) >= wanted:
                yield held + "\n".join(text.split("\n")[:wanted]) + "\n", True
                return
            if held:
                yield held, False
            held, wanted = text, wanted - count

    def _blocks(self) -> Generator[tuple[str, bool], None, None]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as stream:
                block = _whole_rows(stream, HEAD).removeprefix("\ufeff")
                # A short end joins the block before it, so that a footer is never cut in two.
                while len(following := _whole_rows(stream, BLOCK)) > HEAD // 8:
                    yield block, False
                    block = following
                yield (block + following).rstrip("\x1a").removesuffix("\n") + "\n", True
        except LookupError:
            raise InputError(f"encoding: '{self.encoding}' is not a known encoding.") from None
        except UnicodeError:
            raise InputError(
                f"{self.name} is not a workbook, a Parquet file, or text in {self.encoding}. "
                "If it is text, give its `encoding`, such as utf-16-le, cp1251 or shift_jis."
            ) from None


def _detected_encoding(path: Path) -> str:
    # Numbers hold no language to judge, and a lone µ or ° would be judged garbled. With one
    # character to judge, the byte-order mark decides, and then whether the sample decodes.
    match = from_bytes(
        _sample(path),
        steps=1,
        chunk_size=1,
        threshold=10.0,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else "utf_8"


def _sample(path: Path) -> bytes:
    """The first lines that are more than ASCII, padded to a whole character of any width."""
    with path.open("rb") as stream:
        blocks = iter(partial(stream.read, HEAD), b"")
        sample = next((block for block in blocks if not block.isascii()), b"") + stream.readline()
    return sample + bytes(-len(sample) % 4)


def _whole_rows(stream: TextIO, size: int) -> str:
    parts = [stream.read(size), _line(stream)]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    while quotes % 2 and len(parts) < _QUOTED_LINES and parts[-1]:
        parts.append(_line(stream))
        quotes += parts[-1].count('"')
    text = "".join(parts)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Loggers pad lines with nulls. One inside a line may mark lost bytes, and stays a fault.
    return re.sub(r"(?m)^\0+|(?<!\0)\0+$", "", text) if "\0" in text else text


def _line(stream: TextIO) -> str:
    """Python takes CR CR LF, which Windows writes when it converts CR LF again, for two ends."""
    line = stream.readline()
    return line + stream.readline() if line.endswith("\r") else line
