"""Delimited text, read a block of lines at a time.

Every block is cut into cells and sorted into data and other rows in the same way. A column becomes
floats block by block once its decimal mark is known, since as text it is three times the size.
"""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from regpipe.config.schema import DatasetSpec
from regpipe.data.read.body import Body
from regpipe.data.read.cells import CellReader, RawColumn, labels_of, plain_floats, trimmed
from regpipe.data.read.layout import ROWS, TableLayout, find_layout
from regpipe.data.read.numerals import Numerals
from regpipe.data.read.rows import RowBlock, Strings
from regpipe.data.read.split import SEPARATORS, SPACES, named_separator, split_lines, split_rows
from regpipe.data.read.text import TextFile
from regpipe.data.table import ColumnRequest, RawTable
from regpipe.errors import InputError
from regpipe.types import Array, Indices

_DECLARED = re.compile(r'"?sep=([!#-~\t])"?[,;\t ]*\n', re.IGNORECASE)
_SAMPLED_COLUMNS = 50
_MOST_THREADS = 8


class _BlockColumns(NamedTuple):
    lines: Indices
    values: dict[str, Array | Strings]
    labels: dict[str, Strings]


class _ColumnBuilder:
    """Joins the blocks of a column. A bytearray grows in place, so no column is held twice."""

    def __init__(self) -> None:
        self.numbers = bytearray()
        self.texts: list[Strings] = []
        self.rows: list[Indices] = []

    def append(self, cells: Array | Strings) -> None:
        if not isinstance(cells, np.ndarray):
            self.texts.append(cells)
            self.rows.append(len(self.numbers) // 8 + np.arange(len(cells)))
            cells = np.full(len(cells), np.nan)
        self.numbers += cells.data

    def column(self) -> RawColumn:
        text, numbers = pa.concat_arrays(self.texts), np.frombuffer(self.numbers)
        if len(text) == len(numbers):
            return RawColumn(text)
        return RawColumn(text, np.concatenate(self.rows), numbers)


class DelimitedReader:
    def __init__(self, path: Path, name: str, spec: DatasetSpec, hints: Sequence[str]) -> None:
        self.name, self.spec = name, spec
        self.file = TextFile(path, name, spec.encoding)
        with closing(self.file.blocks()) as blocks:
            self.head, _ = next(blocks)
        self.separator, self.layout = self._choose_separator(hints)
        self.columns = self.layout.columns

    def read(self, wanted: ColumnRequest) -> RawTable:
        body = Body(self.name, self.layout, wanted)
        reader = CellReader(self.name, self.spec, self.separator == ";", self._proven_marks)
        line_numbers = bytearray()
        builders = {name: _ColumnBuilder() for name in body.values}
        texts: dict[str, list[Strings]] = {name: [] for name in body.labels}
        for block in islice(self._blocks(body, reader), 1 if wanted.sample else None):
            line_numbers += block.lines.data
            for name, cells in block.values.items():
                builders[name].append(cells)
            for name, cells in block.labels.items():
                texts[name].append(cells)
        lines = np.frombuffer(line_numbers, dtype=np.intp)
        labels = {name: labels_of(texts.pop(name)) for name in body.labels}
        columns = {name: builders.pop(name).column() for name in body.values}
        encoding = self.file.encoding.replace("_", "-").upper()
        between = SEPARATORS.get(self.separator, f"'{self.separator}'")
        how = f"as {encoding} text with {between} between the columns"
        return body.table(lines, reader.read(columns, lines), labels, how)

    def _choose_separator(self, hints: Sequence[str]) -> tuple[str, TableLayout]:
        if self.spec.separator is not None:
            candidates = [named_separator(self.spec.separator)]
        elif declared := _DECLARED.match(self.head):
            candidates = [declared[1]]
        else:
            # Tabs are always tried: a file of one column has no separator at all.
            candidates = [mark for mark in SEPARATORS if mark == "\t" or mark in self.head]
            candidates += [SPACES] if "\t" in self.head and SPACES not in candidates else []
        layouts = {
            mark: layout
            for mark in candidates
            if (layout := find_layout(self._head_rows(mark), hints)) is not None
        }
        if not layouts:
            raise InputError(
                f"{self.name} holds no rows of numbers. "
                "If it should, set `separator` or `encoding`."
            )
        return max(layouts.items(), key=lambda pair: _score(*pair))

    def _head_rows(self, separator: str) -> RowBlock:
        first = 1 if _DECLARED.match(self.head) else 0
        return split_rows(split_lines(self.head), separator).take(slice(first, ROWS))

    def _proven_marks(self) -> set[str]:
        rows, layout = self._head_rows(self.separator), self.layout
        rows = rows.take((rows.lines >= layout.start) & (rows.widths == layout.width))
        texts = (trimmed(rows.column(index)) for index in layout.numeric[:_SAMPLED_COLUMNS])
        return {mark for text in texts if (mark := Numerals(text).proven_mark())}

    def _blocks(self, body: Body, reader: CellReader) -> Iterator[_BlockColumns]:
        """In order. The first stays text, and settles the decimal marks for the others."""
        marks: dict[str, str | None] = {}
        threads = min(pa.cpu_count(), _MOST_THREADS)
        waiting: deque[Future[_BlockColumns]] = deque()
        with closing(self.file.blocks()) as blocks, ThreadPoolExecutor(threads) as pool:
            text, last = next(blocks)
            lines, line = split_lines(text), 1
            yield (head := self._columns(body, lines, line, last, {}))
            for text, last in blocks:
                marks = marks or {name: reader.settled_mark(c) for name, c in head.values.items()}
                line += len(lines)
                lines = split_lines(text)
                waiting.append(pool.submit(self._columns, body, lines, line, last, marks))
                if len(waiting) > threads:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _columns(
        self, body: Body, lines: Strings, line: int, last: bool, marks: Mapping[str, str | None]
    ) -> _BlockColumns:
        rows = body.data(split_rows(lines, self.separator, line), last)
        values = {name: rows.column(index) for name, index in body.values.items()}
        values |= {name: plain_floats(values[name], mark) for name, mark in marks.items() if mark}
        labels = {name: rows.column(index) for name, index in body.labels.items()}
        return _BlockColumns(rows.lines, values, labels)


def _score(separator: str, layout: TableLayout) -> tuple[Any, ...]:
    """How well a separator fits. Tabs, semicolons and bars seldom stand in a cell by chance."""
    agrees = layout.header is not None and len(layout.header.cells) >= layout.width
    agrees &= len(layout.columns) <= layout.width
    several = layout.width > 1
    return (
        layout.found,
        layout.found > 0 and agrees and layout.density > 0,
        several and separator in "\t;|" and layout.regularity > 0.8,
        several and layout.regularity > 0.5 and (agrees or not layout.above),
        several,
        layout.regularity * layout.density,
    )
