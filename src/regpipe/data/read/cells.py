"""Columns of cells as values: numbers, dates or times, with the rest marked as unreadable."""

import datetime
import decimal
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.config.schema import DatasetSpec
from regpipe.data.read import dates, kinds
from regpipe.data.read.numerals import (
    AmbiguousCellError,
    Numerals,
    Strings,
    choose_mark,
    floats,
    present,
)
from regpipe.data.table import KeyNeededError, Values, place
from regpipe.types import Array, Indices

_SAMPLE = 50  # cells from which a column's kind is judged
_NUMBERS = (int, float, decimal.Decimal, np.integer, np.floating, np.bool_)
_TRUTHS = {bool, np.bool_}


@dataclass(frozen=True)
class RawColumn:
    """A column, of which some rows are text and the others are numbers already."""

    text: Strings
    rows: Indices  # those of the text
    numbers: Array  # for every row, with NaN in those of the text
    typed_dates: bool = False  # the text is ISO, written from true dates

    @classmethod
    def of_series(cls, series: pd.Series) -> "RawColumn":
        if pd.api.types.infer_dtype(series) != "string":
            return cls.of_objects(series.to_numpy(dtype=object, na_value=None).tolist())
        text = pa.table([series], ["text"])[0].cast(pa.string()).combine_chunks()
        return cls(text, np.arange(len(text)), np.full(len(text), np.nan))

    @classmethod
    def of_objects(cls, cells: Sequence[Any]) -> "RawColumn":
        """From a spreadsheet or a frame, where each cell has a type of its own."""
        types = set(map(type, cells))
        if types & _TRUTHS and any(issubclass(kind, _NUMBERS) for kind in types - _TRUTHS):
            # Among numbers, FALSE is what a formula left behind, and no 0.
            cells = [str(cell).upper() if type(cell) in _TRUTHS else cell for cell in cells]
        is_text = {kind: not issubclass(kind, _NUMBERS) for kind in set(map(type, cells))}
        rows = np.flatnonzero(list(map(is_text.__getitem__, map(type, cells))))
        numbers = np.fromiter(cells, object, len(cells))
        others, numbers[rows] = numbers[rows].tolist(), math.nan
        text = pa.array(list(map(as_text, others)), pa.string())
        typed = any(issubclass(kind, datetime.date | datetime.time) for kind in types)
        return cls(text, rows, numbers.astype(float), typed)


class ColumnBuilder:
    """Joins blocks of text. A bytearray grows in place, so no column is held twice."""

    def __init__(self, reader: "CellReader") -> None:
        self.reader = reader
        self.numbers = bytearray()
        self.texts: list[Strings] = []
        self.rows: list[Indices] = []

    @cached_property
    def mark(self) -> str | None:
        return self.reader.settled_mark(self.texts[0])

    def append(self, text: Strings) -> None:
        """The first block stays text, and settles the decimal mark for the others."""
        numbers = _plain_floats(text, self.mark) if self.texts and self.mark else None
        if numbers is None:
            self.texts.append(text)
            self.rows.append(len(self.numbers) // 8 + np.arange(len(text)))
            numbers = np.full(len(text), np.nan)
        self.numbers += numbers.data

    def column(self) -> RawColumn:
        text, rows = pa.concat_arrays(self.texts), np.concatenate(self.rows)
        return RawColumn(text, rows, np.frombuffer(self.numbers))


def as_text(cell: Any) -> str:
    """A typed cell as a spreadsheet shows it."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return "" if cell is None else str(cell)


def trimmed(text: Strings) -> Strings:
    """The text without the spaces around it, and null where it spells a missing value."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(kinds.MISSING)), None, text)


def _plain_floats(text: Strings, mark: str) -> Array | None:
    """The cells as floats, if all are plain numbers under the mark or missing."""
    if mark == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    with suppress(pa.ArrowInvalid):
        floats(text[:1])  # a cast goes on to the end after a failure, and slowly
        return floats(text)
    with suppress(pa.ArrowInvalid):
        return floats(trimmed(text))
    return None


def holds_times(text: Strings) -> bool:
    sample = text.drop_null()[:_SAMPLE].to_pylist()
    times = sum(map(kinds.is_time, sample))
    return times > sum(map(kinds.is_datum, sample)) - times


@dataclass(frozen=True)
class CellReader:
    source: str
    spec: DatasetSpec
    semicolons: bool = False  # they separate the columns, as they do where commas are decimal
    other_marks: Callable[[], set[str]] = set  # the decimal marks that unused columns prove

    def read(self, columns: Mapping[str, RawColumn], lines: Indices) -> dict[str, Values]:
        texts = {name: trimmed(cells.text) for name, cells in columns.items()}
        values, numeric = {}, {}
        try:
            for name, cells in columns.items():
                if (times := self._times(name, texts[name], cells)) is not None:
                    values[name] = times
                else:
                    numeric[name] = Numerals(texts[name])
            in_use = {mark for column in numeric.values() if (mark := column.proven_mark())}
            for name, column in numeric.items():
                if (mark := self._mark(column, in_use)) is None:
                    raise column.ambiguity()
                values[name] = column.values(mark)
                _refuse_two_scales(values[name], columns[name])
        except AmbiguousCellError as error:
            raise KeyNeededError(
                f"{place(self.source, lines[columns[name].rows[error.row]])}: "
                f"'{texts[name][error.row]}' in column '{name}' can be read two ways. "
                f"{error.remedy}",
                **error.guess,
            ) from None
        return {name: _whole_column(values[name], columns[name], texts[name]) for name in columns}

    def _mark(self, column: Numerals, in_use: set[str]) -> str | None:
        return self.spec.decimal or choose_mark(column, in_use, self.other_marks, self.semicolons)

    def settled_mark(self, head: Strings) -> str | None:
        """The decimal mark of a column of plain numbers, if its first rows leave no doubt."""
        text = trimmed(head)
        if holds_times(text) or self.spec.date_format or (column := Numerals(text)).unit:
            return None
        if mark := self.spec.decimal or column.proven_mark():
            return mark
        return None if self.semicolons or "," in self.other_marks() else self._mark(column, set())

    def _times(self, name: str, text: Strings, cells: RawColumn) -> Values | None:
        if np.isfinite(cells.numbers).sum() > len(text):
            return None
        timed = holds_times(text)
        if self.spec.date_format and not cells.typed_dates and (timed or name in self.spec.x):
            times = dates.formatted_times(text, self.spec.date_format)
            if timed or 2 * np.count_nonzero(~np.isnat(times)) > len(text) - text.null_count:
                return Values(times, note=f"was read as {self.spec.date_format}")
        return dates.inferred_times(text) if timed else None


def _refuse_two_scales(values: Values, cells: RawColumn) -> None:
    """A sheet holds 12% as 0.12 if the cell is a number, and as typed if it is text."""
    if values.unit in ("%", "‰") and np.nan_to_num(cells.numbers).any():
        raise AmbiguousCellError(
            int(np.argmax(np.isfinite(values.array))),
            "It is text among numbers, which may be shares or percentages. "
            "Make all the cells of the column numbers, on one scale.",
        )


def _whole_column(values: Values, cells: RawColumn, text: Strings) -> Values:
    """The values of the text among the numbers. Text that gave no value is unreadable."""
    failed = np.isnan(values.array) & present(text)
    texts = dict(zip(cells.rows[failed].tolist(), text.filter(failed).to_pylist(), strict=True))
    array = cells.numbers
    if values.array.dtype.kind != "f":
        # A bare number among dates is no date.
        texts |= {row: as_text(array[row]) for row in np.flatnonzero(~np.isnan(array)).tolist()}
        array = np.full(len(array), "NaT", dtype=values.array.dtype)
    array[cells.rows] = values.array
    limits = values.limits and values.limits._replace(rows=cells.rows[values.limits.rows])
    return values._replace(array=array, unreadable=texts, limits=limits)
