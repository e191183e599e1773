"""A text file of any encoding and line end, as UTF-8 in pieces that end with a row."""

import io
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes

from regpipe.errors import InputError

HEAD = 1 << 16  # bytes from which the layout is inferred
PIECE = 1 << 22
TAIL = 1 << 13  # bytes at the end, where footers and totals are looked for
_QUOTED_LINES = 1_000  # how far a piece is stretched to close a quoted cell
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name = path, name
        # Numbers hold no language to judge, so the sample for that is cut to one character, and
        # what decides is the byte-order mark and whether the whole excerpt decodes.
        self.encoding = encoding or getattr(
            from_bytes(
                _excerpt(path),
                steps=1,
                chunk_size=1,
                threshold=10.0,
                cp_isolation=_ENCODINGS,
                preemptive_behaviour=False,
            ).best(),
            "encoding",
            "",
        )
        if not self.encoding:
            raise self.undecodable()

    def pieces(self) -> Generator[bytes, None, None]:
        """The head, the middle in large pieces, and the tail."""
        with self._open() as stream:
            size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            head = _whole_rows(stream, HEAD if size > HEAD + TAIL else size)
            if head.rstrip(b"\0").count(b"\0") > len(head) // 5:
                raise self.undecodable()
            yield head.removeprefix("\ufeff".encode())
            while left := size - stream.tell():
                yield _whole_rows(stream, min(PIECE, left - TAIL) if left > 2 * TAIL else left)

    def decode(self, piece: bytes) -> str:
        try:
            return piece.decode()
        except UnicodeError:
            raise self.undecodable() from None

    def undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not a workbook, a Parquet file, or text in "
            f"{self.encoding or 'a usual encoding'}. If it is text, give its `encoding`, "
            "such as utf-16-le, cp1251 or shift_jis."
        )

    def _open(self) -> BinaryIO:
        """The file itself if it needs no change, so that a large one is never held whole."""
        with self.path.open("rb") as stream:
            start = stream.read(HEAD)
        if self.encoding in ("utf_8", "utf-8") and b"\n" in start and b"\r\r" not in start:
            return self.path.open("rb")
        try:
            data = self.path.read_bytes().decode(self.encoding).encode()
        except LookupError:
            raise InputError(f"encoding: '{self.encoding}' is not a known encoding.") from None
        except UnicodeError:
            raise self.undecodable() from None
        for line_end in (b"\r\r\n", b"\r\n", b"\r"):
            data = data.replace(line_end, b"\n")
        return io.BytesIO(data)


def _excerpt(path: Path) -> bytes:
    """The first stretch of the file that is more than ASCII, if it has one."""
    with path.open("rb") as stream:
        while block := stream.read(HEAD):
            if not block.isascii():
                # No character may be cut, and among zero bytes a line feed is no boundary.
                return block + (stream.read() if b"\0" in block else stream.readline())
    return b""


def _whole_rows(stream: BinaryIO, size: int) -> bytes:
    start = stream.tell()
    stream.seek(start + size)
    size += len(stream.readline())
    stream.seek(start)
    parts = [stream.read(size)]
    quotes = parts[0].count(b'"') if b'"' in parts[0] else 0
    while quotes % 2 and len(parts) < _QUOTED_LINES and parts[-1]:
        parts.append(stream.readline())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)
