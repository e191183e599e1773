"""Delimited text.

The head and the tail, where a file is untidy, are read row by row. The pieces between go through
Arrow's parser, and are read row by row only if they turn out to hold more than plain rows.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from regpipe.config.schema import DatasetSpec
from regpipe.data.read.body import Body
from regpipe.data.read.cells import CellReader, RawColumn, trimmed
from regpipe.data.read.layout import ROWS, TableLayout, find_layout
from regpipe.data.read.numerals import Numerals
from regpipe.data.read.plain import Piece, PlainRows, strings
from regpipe.data.read.rows import SEPARATORS, SPACES, TextRow, named_separator, split_rows
from regpipe.data.read.text import TextFile
from regpipe.data.table import ColumnRequest, Labels, RawTable
from regpipe.errors import InputError

_DECLARED = re.compile(r'"?sep=([!#-~\t])"?[,;\t ]*[\r\n]', re.IGNORECASE)
_SAMPLED_COLUMNS = 50


class DelimitedReader:
    def __init__(self, path: Path, name: str, spec: DatasetSpec, hints: Sequence[str]) -> None:
        self.name, self.spec = name, spec
        self.file = TextFile(path, name, spec.encoding)
        with closing(self.file.pieces()) as pieces:
            self.head = self.file.decode(next(pieces))
        self.separator, self.layout = self._choose_separator(hints)
        self.columns = self.layout.columns

    def read(self, wanted: ColumnRequest) -> RawTable:
        body = Body(self.name, self.layout, wanted)
        reader = CellReader(self.name, self.spec, self.separator == ";", self._proven_marks)
        pieces = list(islice(self._pieces(body, reader), 1 if wanted.sample else None))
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
        return RawTable(
            self.name, self.columns, lines, values, labels, body.titles(values), reading
        )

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
            if (layout := find_layout(list(self._head_rows(mark)), hints)) is not None
        }
        if not layouts:
            raise InputError(
                f"{self.name} holds no rows of numbers. If it should, set `separator`."
            )
        return max(layouts.items(), key=lambda pair: _score(*pair))

    def _head_rows(self, separator: str) -> Iterator[TextRow]:
        rows = islice(split_rows(self.head, separator), ROWS)
        return islice(rows, 1, None) if _DECLARED.match(self.head) else rows

    def _proven_marks(self) -> set[str]:
        layout = self.layout
        rows = [
            row.cells
            for row in self._head_rows(self.separator)
            if row.line >= layout.start and len(row.cells) == layout.width
        ]
        texts = (strings([row[i] for row in rows]) for i in layout.numeric[:_SAMPLED_COLUMNS])
        return {mark for text in texts if (mark := Numerals(trimmed(text)).proven_mark())}

    def _pieces(self, body: Body, reader: CellReader) -> Iterator[Piece]:
        with closing(self.file.pieces()) as stream:
            pieces = ((data, after is None) for data, after in pairwise(chain(stream, [None])))
            data, last = next(pieces)
            head, line = self._row_by_row(body, data, 1, last)
            yield head
            if last:
                return
            plain = PlainRows(self.separator, body, reader, head)
            for data, last, columns in _parsed_ahead(plain, pieces):
                if columns is None:
                    piece, line = self._row_by_row(body, data, line, last)
                else:
                    count = len(next(iter(columns.values())))
                    piece, line = Piece(range(line, line + count), columns), line + count
                yield piece

    def _row_by_row(self, body: Body, data: Any, line: int, last: bool) -> tuple[Piece, int]:
        """The piece that starts on this line, and the line after it."""
        text = self.file.decode(data).rstrip("\x1a")
        rows = body.data(split_rows(text, self.separator, line), last)
        used = {*body.values.values(), *body.labels.values()}
        columns = {i: strings([row.cells[i] for row in rows]) for i in used}
        after = line + text.count("\n") + text.count("\r") - text.count("\r\n")
        return Piece([row.line for row in rows], columns), after


def _parsed_ahead(
    plain: PlainRows, pieces: Iterable[tuple[Any, bool]]
) -> Iterator[tuple[bytes, bool, dict[int, Any] | None]]:
    """The pieces in order, each with its columns if it is plain. A few are parsed at once."""

    def parsed(data: bytes, last: bool) -> tuple[bytes, bool, dict[int, Any] | None]:
        return data, last, None if last else plain.read(data)

    workers = min(pa.cpu_count(), 8)
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Any]] = deque()
        for piece in pieces:
            waiting.append(pool.submit(parsed, *piece))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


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


def _text(columns: list[Any]) -> Any:
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.concat_arrays(chunks)


def _joined_lines(pieces: list[Piece]) -> Any:
    lines = np.empty(sum(len(piece.lines) for piece in pieces), dtype=np.intp)
    start = 0
    for own in (piece.lines for piece in pieces):
        filling = np.arange(own.start, own.stop) if isinstance(own, range) else own
        lines[start : start + len(own)] = filling
        start += len(own)
    return lines


def _labels(pieces: list[Piece], index: int) -> Labels:
    encoded = _text([piece.columns[index] for piece in pieces]).dictionary_encode()
    return Labels.tidied(encoded.indices.to_numpy().astype(np.intp), encoded.dictionary.to_pylist())


def _take_cells(pieces: list[Piece], index: int) -> RawColumn:
    """One whole column. The pieces give theirs up, so that no two copies of the table are held."""
    if all(piece.columns[index].type == pa.string() for piece in pieces):
        return RawColumn(_text([piece.columns.pop(index) for piece in pieces]))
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
            parts = [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
            np.concatenate(parts, out=numbers[start:end])
        start = end
    pa.default_memory_pool().release_unused()
    return RawColumn(_text(texts), np.concatenate(rows), numbers)
