"""The fast path through delimited text: Arrow's parser, for stretches of plain rows."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from regpipe.data.read.body import Body
from regpipe.data.read.cells import CellReader, holds_times, trimmed
from regpipe.data.read.kinds import MISSING
from regpipe.data.read.numerals import Numerals
from regpipe.data.read.rows import GAPS, SPACES

_BLOCK = 1 << 18  # bytes that are parsed while they are in the cache
_COMMENT_MARKS = (b"#", b"%", b"/")
_COMMENT_LINE = re.compile(rb"\n[ \t]*(?:#|%|//)")


class Piece(NamedTuple):
    lines: Sequence[int]
    columns: dict[int, Any]  # Arrow strings or floats, by position in the file


class PlainRows:
    """Reads a piece in which every line is one row of data, and declines any other."""

    def __init__(self, separator: str, body: Body, reader: CellReader, head: Piece) -> None:
        self.separator, self.layout = separator, body.layout
        self.strings = {str(index): pa.string() for index in head.columns}
        marks = {
            index: _settled_mark(trimmed(head.columns[index]), reader)
            for index in set(body.values.values()) - set(body.labels.values())
        }
        self.mark = "," if "," in marks.values() and separator != "," else "."
        self.floats = {str(i): pa.float64() for i, mark in marks.items() if mark == self.mark}
        # Cells beyond the header are read only to see that they are empty.
        self.spare = [str(index) for index in range(len(self.layout.columns), self.layout.width)]

    def read(self, data: bytes) -> dict[int, Any] | None:
        quoted = b'"' in data
        if self.separator == GAPS or (self.separator == SPACES and quoted) or _has_comment(data):
            return None
        if self.separator == SPACES:
            data = _single_spaced(data)
        table = self._parse(data, quoted, self.floats)
        if table is None and self.floats:
            table = self._parse(data, quoted, {})
        if table is None or (quoted and table.num_rows != data.count(b"\n")):
            return None
        if not self._all_data(table):
            return None
        return {int(key): table[key] for key in self.strings}

    def _parse(self, data: bytes, quoted: bool, floats: dict[str, Any]) -> Any:
        types = self.strings | floats | dict.fromkeys(self.spare, pa.string())
        names = list(map(str, range(max(self.layout.width, len(self.layout.columns)))))
        try:
            return csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
                csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                ),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=list(MISSING),
                    decimal_point=self.mark,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _all_data(self, table: Any) -> bool:
        """No row is blank or a repeated heading, and no cell has a quote left or lies beyond."""
        if any(pc.any(pc.not_equal(table[key], "")).as_py() for key in self.spare):
            return False
        columns = {int(key): table[key] for key in self.strings}
        if any(column.type != pa.string() and not column.null_count for column in columns.values()):
            texts = [column for column in columns.values() if column.type == pa.string()]
            return not any(pc.any(pc.starts_with(text, ' "')).as_py() for text in texts)
        blank = True
        for index, column in columns.items():
            if column.type != pa.string():
                blank = pc.and_(blank, column.is_null())
                continue
            text = pc.utf8_trim(column, " \t\ufeff")
            above = [row.cells[index].strip() for row in self.layout.above if row.cells[index:]]
            odd = pc.or_(pc.is_in(text, strings(filter(None, above))), pc.starts_with(text, '"'))
            if pc.any(odd).as_py():
                return False
            blank = pc.and_(blank, pc.equal(text, ""))
        return not pc.any(blank).as_py()


def _settled_mark(text: Any, reader: CellReader) -> str | None:
    """The decimal mark of a column of plain numbers, if its head leaves no doubt."""
    if holds_times(text) or reader.spec.date_format:
        return None
    column = Numerals(text)
    if column.unit:
        return None
    if mark := reader.spec.decimal or column.proven_mark():
        return mark
    return None if reader.semicolons or "," in reader.other_marks() else reader.mark(column, set())


def _has_comment(data: bytes) -> bool:
    if not any(mark in data for mark in _COMMENT_MARKS):
        return False
    return bool(_COMMENT_LINE.search(b"\n" + data))


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ").replace(b"\r\n", b"\n")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").lstrip(b" ")


def strings(cells: Any) -> Any:
    return pa.array(cells, pa.string())
