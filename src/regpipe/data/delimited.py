"""Delimited text.

The head and the tail, where a file is untidy, are read row by row. The pieces between go through
Arrow's parser, and are read row by row only if they turn out to hold more than plain rows.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from regpipe.config.schema import DatasetSpec
from regpipe.data.body import Body
from regpipe.data.cells import CellReader, Cells, holds_times, trimmed
from regpipe.data.kinds import MISSING
from regpipe.data.layout import ROWS, Layout, find_layout
from regpipe.data.numerals import Numerals
from regpipe.data.rows import GAPS, SEPARATORS, SPACES, Row, named_separator, split_rows
from regpipe.data.table import Labels, Table, Wanted
from regpipe.data.text import TextFile
from regpipe.errors import InputError

_DECLARED = re.compile(r'"?sep=([!#-~\t])"?[,;\t ]*[\r\n]', re.IGNORECASE)
_COMMENT_MARKS = (b"#", b"%", b"/")
_COMMENT_LINE = re.compile(rb"\n[ \t]*(?:#|%|//)")
_SAMPLED_COLUMNS = 50


class _Piece(NamedTuple):
    lines: Sequence[int]
    columns: dict[int, Any]  # Arrow strings or floats, by position in the file


class Delimited:
    def __init__(self, path: Path, name: str, spec: DatasetSpec, hints: Sequence[str]) -> None:
        self.name, self.spec = name, spec
        self.file = TextFile(path, name, spec.encoding)
        with closing(self.file.pieces()) as pieces:
            self.head = self.file.decode(next(pieces))
        self.separator, self.layout = self._choose_separator(hints)
        self.columns = self.layout.columns

    def read(self, wanted: Wanted) -> Table:
        body = Body(self.name, self.layout, wanted)
        reader = CellReader(self.name, self.spec, self.separator == ";", self._proven_marks)
        pieces = list(self._pieces(body, reader))
        lines = _joined_lines(pieces)
        labels = {name: _labels(pieces, index) for name, index in body.labels.items()}
        cells = {index: _take_cells(pieces, index) for index in set(body.values.values())}
        values = reader.read({name: cells[index] for name, index in body.values.items()}, lines)
        encoding = self.file.encoding.replace("_", "-").upper()
        between = SEPARATORS.get(self.separator, f"'{self.separator}'")
        reading = (
            f"{self.name} was read as {encoding} text with {between} between the columns.",
            *body.sentences(),
        )
        return Table(self.name, self.columns, lines, values, labels, body.titles(values), reading)

    def _choose_separator(self, hints: Sequence[str]) -> tuple[str, Layout]:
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
            if (layout := find_layout(list(self._head_rows(mark)), hints)) is not None
        }
        if not layouts:
            raise InputError(
                f"{self.name} holds no rows of numbers. If it should, set `separator`."
            )
        return max(layouts.items(), key=lambda pair: _merit(*pair))

    def _head_rows(self, separator: str) -> Iterator[Row]:
        rows = islice(split_rows(self.head, separator), ROWS)
        return islice(rows, 1, None) if _DECLARED.match(self.head) else rows

    def _proven_marks(self) -> set[str]:
        layout = self.layout
        rows = [
            row.cells
            for row in self._head_rows(self.separator)
            if row.line >= layout.start and len(row.cells) == layout.width
        ]
        texts = (_strings([row[i] for row in rows]) for i in layout.numeric[:_SAMPLED_COLUMNS])
        return {mark for text in texts if (mark := Numerals(trimmed(text)).proven_mark())}

    def _pieces(self, body: Body, reader: CellReader) -> Iterator[_Piece]:
        used = {*body.values.values(), *body.labels.values()}
        line, plain = 1, None
        with closing(self.file.pieces()) as stream:
            for data, following in pairwise(_then_none(stream)):
                assert data is not None
                piece = plain.read(data, line) if plain and following else None
                if piece is not None:
                    line += len(piece.lines)
                else:
                    text = self.file.decode(data).rstrip("\x1a")
                    rows = body.data(split_rows(text, self.separator, line), last=not following)
                    columns = {i: _strings([row.cells[i] for row in rows]) for i in used}
                    piece = _Piece([row.line for row in rows], columns)
                    line += text.count("\n") + text.count("\r") - text.count("\r\n")
                if plain is None and following:
                    plain = _PlainRows(self.separator, body, reader, piece)
                yield piece


class _PlainRows:
    """Reads a piece in which every line is one row of data, and declines any other."""

    def __init__(self, separator: str, body: Body, reader: CellReader, head: _Piece) -> None:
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

    def read(self, data: bytes, line: int) -> _Piece | None:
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
        columns = {int(key): table[key] for key in self.strings}
        return _Piece(range(line, line + table.num_rows), columns)

    def _parse(self, data: bytes, quoted: bool, floats: dict[str, Any]) -> Any:
        types = self.strings | floats | dict.fromkeys(self.spare, pa.string())
        names = list(map(str, range(max(self.layout.width, len(self.layout.columns)))))
        try:
            return csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names),
                csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=quoted, ignore_empty_lines=False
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
            odd = pc.or_(pc.is_in(text, _strings(filter(None, above))), pc.starts_with(text, '"'))
            if pc.any(odd).as_py():
                return False
            blank = pc.and_(blank, pc.equal(text, ""))
        return not pc.any(blank).as_py()


def _merit(separator: str, layout: Layout) -> tuple[Any, ...]:
    """How well a separator fits. Tabs, semicolons and bars seldom stand in a cell by chance."""
    agrees = layout.header is not None and len(layout.header.cells) >= layout.width
    agrees &= len(layout.columns) <= layout.width
    several = layout.width > 1
    return (
        layout.found,
        layout.found > 0 and agrees and layout.density > 0,
        several and separator in "\t;|" and layout.regularity > 0.8,
        several and layout.regularity > 0.5 and (agrees or not layout.above),
        layout.regularity * layout.density,
        several,
    )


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


def _then_none(pieces: Iterator[bytes]) -> Iterator[bytes | None]:
    yield from pieces
    yield None


def _strings(cells: Any) -> Any:
    return pa.array(cells, pa.string())


def _text(columns: list[Any]) -> Any:
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.concat_arrays(chunks)


def _joined_lines(pieces: list[_Piece]) -> Any:
    lines = np.empty(sum(len(piece.lines) for piece in pieces), dtype=np.intp)
    start = 0
    for own in (piece.lines for piece in pieces):
        filling = np.arange(own.start, own.stop) if isinstance(own, range) else own
        lines[start : start + len(own)] = filling
        start += len(own)
    return lines


def _labels(pieces: list[_Piece], index: int) -> Labels:
    encoded = _text([piece.columns[index] for piece in pieces]).dictionary_encode()
    return Labels.tidied(encoded.indices.to_numpy().astype(np.intp), encoded.dictionary.to_pylist())


def _take_cells(pieces: list[_Piece], index: int) -> Cells:
    """One whole column. The pieces give theirs up, so that no two copies of the table are held."""
    if all(piece.columns[index].type == pa.string() for piece in pieces):
        return Cells(_text([piece.columns.pop(index) for piece in pieces]))
    numbers = np.empty(sum(len(piece.lines) for piece in pieces))
    texts, rows, start = [], [], 0
    for piece in pieces:
        column = piece.columns.pop(index)
        end = start + len(column)
        if column.type == pa.string():
            texts.append(column)
            rows.append(np.arange(start, end))
            numbers[start:end] = np.nan
        else:
            numbers[start:end] = column.to_numpy()
        start = end
    pa.default_memory_pool().release_unused()
    return Cells(_text(texts), np.concatenate(rows), numbers)
