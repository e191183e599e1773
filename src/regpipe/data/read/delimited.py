"""Delimited text, read a block of lines at a time.

A column becomes floats block by block once its decimal mark is known, since as text it is three
times the size.
"""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import matches
from regpipe.data.read.body import Body, InterruptedTableError, may_be_footer
from regpipe.data.read.cells import CellReader, ColumnBuilder, trimmed
from regpipe.data.read.kinds import TextRow
from regpipe.data.read.layout import ROWS, TableLayout, find_layout
from regpipe.data.read.numerals import Numerals
from regpipe.data.read.split import SEPARATORS, SPACES, named_separator, split_plain, split_rows
from regpipe.data.read.summaries import MOST_ROWS
from regpipe.data.read.tables import choose_table
from regpipe.data.read.text import TextFile
from regpipe.data.table import ColumnRequest, Labels, RawTable
from regpipe.errors import InputError
from regpipe.types import Flags

_DECLARED = re.compile(r'"?sep=([!#-~\t])"?[,;\t ]*\n', re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]{2}")
_SAMPLED_COLUMNS = 50


class DelimitedReader:
    def __init__(self, path: Path, name: str, spec: DatasetSpec, hints: Sequence[str]) -> None:
        self.name, self.spec, self.hints = name, spec, hints
        self.file = TextFile(path, name, spec.encoding)
        self.head, whole = next(self.file.blocks())
        self.separator, self.layout = self._choose_separator(hints)
        columns = self.layout.columns
        twice = any(len(matches(name, columns)) > 1 for name in hints or filter(None, columns))
        rows = self.head.split("\n", self.layout.start - 1)[-1]
        if spec.table or twice or (whole and _WORD.search(rows)):
            self._choose_table()
        self.columns = self.layout.columns

    def read(self, wanted: ColumnRequest) -> RawTable:
        try:
            return self._read(wanted)
        except InterruptedTableError:
            # Looking for a table's end takes every row in turn, which a plain file is spared.
            self._choose_table()
            return self._read(wanted)

    def _choose_table(self) -> None:
        self.layout = choose_table(self._rows(), self.layout, self.hints, self.spec, self.name)

    def _rows(self) -> Iterator[TextRow]:
        first = 1
        for text, _ in self.file.blocks():
            lines = text.split("\n")[:-1]
            yield from split_rows(lines, self.separator, range(len(lines)), first)
            first += len(lines)

    def _read(self, wanted: ColumnRequest) -> RawTable:
        body = Body(self.name, self.layout, wanted, bool(self.spec.y))
        reader = CellReader(self.name, self.spec, self.separator == ";", cache(self._proven_marks))
        line_numbers = bytearray()
        builders = {name: ColumnBuilder(reader) for name in body.values}
        labelled = []
        with ThreadPoolExecutor() as pool:
            for block in islice(self._blocks(body, pool), 1 if wanted.sample else None):
                line_numbers += block["line"].to_numpy().data
                cells = [block[str(index)].combine_chunks() for index in body.values.values()]
                list(pool.map(ColumnBuilder.append, builders.values(), cells))
                labelled.append(pa.table({name: block[str(i)] for name, i in body.labels.items()}))
        lines = np.frombuffer(line_numbers, dtype=np.intp)
        columns = {name: builders.pop(name).column() for name in body.values}
        texts = pa.concat_tables(labelled)
        labels = {name: Labels.of(texts[name].to_pandas()) for name in body.labels}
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

    def _head_rows(self, separator: str) -> Iterator[TextRow]:
        lines, first = self.head.split("\n"), 1 if _DECLARED.match(self.head) else 0
        return islice(split_rows(lines, separator, range(first, len(lines))), ROWS)

    def _proven_marks(self) -> set[str]:
        start, width = self.layout.start, self.layout.width
        rows = [r.cells for r in self._head_rows(self.separator) if r.line >= start]
        texts = (
            trimmed(pa.array([cells[index] for cells in rows if len(cells) == width], pa.string()))
            for index in self.layout.numeric[:_SAMPLED_COLUMNS]
        )
        return {mark for text in texts if (mark := Numerals(text).proven_mark())}

    def _blocks(self, body: Body, pool: ThreadPoolExecutor) -> Iterator[pa.Table]:
        """The data of each block: their lines, and the wanted columns under their positions."""
        first = 1
        started = (
            (text, last, pool.submit(split_plain, text, self.separator, body))
            for text, last in self.file.blocks(self.layout.end)
        )
        # Looking at pairs has the next block parsed while this one is used.
        for (text, last, split), _ in pairwise(chain(started, [("", True, Future())])):
            plain, table = split.result()
            parsed = np.flatnonzero(plain)
            table = table.append_column("line", pa.array(first + parsed))
            rows = self._other_rows(body, text, plain, first, last)
            if not plain.all():
                others = [[row.cells[index] for row in rows] for index in body.wanted]
                lines = [row.line for row in rows]
                more = pa.table([*others, lines], schema=table.schema)
                table = pa.concat_tables([table.filter(plain[parsed]), more]).sort_by("line")
            yield table
            first += len(plain)

    def _other_rows(
        self, body: Body, text: str, plain: Flags, first: int, last: bool
    ) -> list[TextRow]:
        """The data that are not on plain lines. Any line that these take in ceases to be plain."""
        if not self.layout.bounded:
            plain[1:] &= plain[:-1].copy()  # another header may follow an empty line
        plain[: max(self.layout.start - first, 0)] = False
        lines = text.split("\n")[:-1] if last or not plain.all() else []
        # A footer may look plain, so the end is examined as far back as a row that is surely data.
        for index in np.flatnonzero(plain)[::-1] if last else ():
            plain[index] = False
            if not may_be_footer(next(split_rows(lines, self.separator, [index])), self.layout):
                plain[max(index - MOST_ROWS - 3, 0) :] = False  # a summary is told by its context
                break
        rows = list(split_rows(lines, self.separator, np.flatnonzero(~plain).tolist(), first))
        for row in rows:
            plain[row.line - first :][: row.span] = False
        return body.data(rows, last, int(plain.sum()))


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
