"""Rows of cells as text, from a text file or a sheet: one at a time, or many in arrays."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.types import Flags, Indices

Strings = Any  # an Arrow array of strings; pyarrow has no type stubs

COMMENT = re.compile(r"[ \t]*(#+|%+|//)[ \t]*")


class TextRow(NamedTuple):
    line: int
    cells: list[str]
    text: str = ""  # the line as typed, in a text file
    unclosed: bool = False  # it opens a quote that does not close as a cell should


@dataclass(frozen=True)
class RowBlock:
    """Rows of any widths, whose cells stand end to end in one array."""

    cells: Strings
    starts: Indices  # each row's first cell
    widths: Indices
    lines: Indices
    texts: Strings  # every line as typed, from `first_line` on
    first_line: int = 1
    unclosed: frozenset[int] = field(default_factory=frozenset)  # lines

    @classmethod
    def of_lists(cls, lists: Any, texts: Strings, first_line: int = 1) -> "RowBlock":
        """From an Arrow array that holds a list of cells for each line."""
        offsets = lists.offsets.to_numpy()
        lines = np.arange(first_line, first_line + len(lists))
        return cls(lists.values, offsets[:-1], np.diff(offsets), lines, texts, first_line)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: int) -> TextRow:
        line = int(self.lines[index])
        cells = self.cells.slice(self.starts[index], self.widths[index]).to_pylist()
        text = self.texts[line - self.first_line].as_py()
        return TextRow(line, cells, text, line in self.unclosed)

    def __iter__(self) -> Iterator[TextRow]:
        cells, texts = self.cells.to_pylist(), self.texts.to_pylist()
        places = zip(self.lines.tolist(), self.starts.tolist(), self.widths.tolist(), strict=True)
        for line, start, width in places:
            text = texts[line - self.first_line]
            yield TextRow(line, cells[start : start + width], text, line in self.unclosed)

    def take(self, rows: Flags | slice) -> "RowBlock":
        return replace(
            self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows]
        )

    def with_cells(self, indices: Sequence[int], rows: Sequence[Sequence[str]]) -> "RowBlock":
        """The block with other cells in some of its rows."""
        if not rows:
            return self
        starts, widths = self.starts.copy(), self.widths.copy()
        widths[indices] = sizes = [len(cells) for cells in rows]
        starts[indices] = len(self.cells) + np.cumsum(sizes) - sizes
        cells = pa.concat_arrays([self.cells, strings(cell for row in rows for cell in row)])
        return replace(self, cells=cells, starts=starts, widths=widths)

    def column(self, index: int) -> Strings:
        """Each row's cell at this position, which is empty if the row is shorter."""
        short = self.widths <= index
        if not short.any():
            return self.cells.take(self.starts + index)
        return self.cells.take(pa.array(self.starts + index, mask=short)).fill_null("")

    def begin_with(self, initials: bytes) -> Flags:
        """The rows whose first cell begins with one of these bytes, from Arrow's buffers."""
        _, offsets, data = self.cells.buffers()
        offsets = np.frombuffer(offsets, dtype=np.int32)
        start, end = offsets.take(self.starts), offsets.take(self.starts + 1, mode="clip")
        first = np.frombuffer(data or b" ", dtype=np.uint8).take(start, mode="clip")
        return (end > start) & np.isin(np.arange(256), list(initials)).take(first)

    def first_filled(self) -> Strings:
        """Each row's first cell that holds anything, trimmed."""
        first = pc.utf8_trim_whitespace(self.column(0))
        for index in range(1, self.widths.max(initial=0)):
            empty = flags(pc.equal(first, "")) & (self.widths > index)
            if not empty.any():
                break
            first = pc.if_else(empty, pc.utf8_trim_whitespace(self.column(index)), first)
        return first


def filled(cells: Sequence[str]) -> int:
    """The number of cells, up to the last that is not empty."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def strings(cells: Iterable[str]) -> Strings:
    return pa.array(cells, pa.string())


def may_hold(text: Strings, marks: bytes) -> bool:
    """False if no string holds any of the marks: one search of Arrow's buffer, not one each."""
    whole = text.buffers()[2].to_pybytes()
    return any(mark in whole for mark in marks)


def present(text: Strings) -> Flags:
    return flags(text.is_valid())


def flags(booleans: Any) -> Flags:
    """Arrow's booleans as numpy's, with False for null."""
    return booleans.fill_null(False).to_numpy(zero_copy_only=False)
