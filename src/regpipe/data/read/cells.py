"""Columns of cells as values: numbers, dates or times, with the rest marked as unreadable."""

import datetime
import decimal
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.config.schema import DatasetSpec
from regpipe.data.read import dates, kinds
from regpipe.data.read.numerals import MARKS, OTHER, Numerals, choose_mark, floats
from regpipe.data.read.rows import Strings, may_hold, present, strings
from regpipe.data.table import Labels, Values, place
from regpipe.errors import InputError
from regpipe.types import Array, Indices

_SAMPLE = 50  # cells from which a column's kind is judged
_NUMBERS = (int, float, decimal.Decimal, np.integer, np.floating, np.bool_)


@dataclass(frozen=True)
class RawColumn:
    """A column, of which some rows are text and the others are numbers already."""

    text: Strings
    rows: Indices | None = None  # the rows of the text; None if it is the whole column
    numbers: Any = None  # floats for every row, to which those of the text are added
    typed_dates: bool = False  # the text is ISO, written from true dates

    @classmethod
    def of_objects(cls, cells: Sequence[Any]) -> "RawColumn":
        """From a spreadsheet or a frame, where each cell has a type of its own."""
        rows = [row for row, cell in enumerate(cells) if not isinstance(cell, _NUMBERS)]
        numbers = np.array([c if isinstance(c, _NUMBERS) else math.nan for c in cells], dtype=float)
        text = strings(as_text(cells[row]) for row in rows)
        typed = any(isinstance(cells[row], datetime.date | datetime.time) for row in rows)
        return cls(text, np.array(rows, dtype=np.intp), numbers, typed)


def labels_of(parts: Sequence[Strings]) -> Labels:
    encoded = pa.concat_arrays(parts).dictionary_encode()
    return Labels.tidied(encoded.indices.to_numpy().astype(np.intp), encoded.dictionary.to_pylist())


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


def plain_floats(text: Strings, mark: str) -> Array | Strings:
    """The cells as floats if all are plain numbers under the mark or missing, else unchanged."""
    if mark == "," and may_hold(text, b"."):
        return text
    cells = pc.replace_substring(text, ",", ".") if mark == "," else text
    if may_hold(cells, b" "):
        cells = pc.ascii_trim_whitespace(cells)
    with suppress(pa.ArrowInvalid):
        return floats(cells)
    with suppress(pa.ArrowInvalid):
        return floats(trimmed(cells))
    return text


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
        values, numerals = {}, {}
        for name, cells in columns.items():
            own_lines = lines if cells.rows is None else lines[cells.rows]
            if (times := self._times(name, texts[name], cells, own_lines)) is not None:
                values[name] = times
            else:
                numerals[name] = Numerals(texts[name])
        in_use = {mark for column in numerals.values() if (mark := column.proven_mark())}
        for name, column in numerals.items():
            rows = columns[name].rows
            mark = self.mark(column, in_use)
            if mark is None:
                raise self._two_numbers(name, column, lines if rows is None else lines[rows])
            values[name] = _numbers(column, mark, texts[name])
        return {name: _whole_column(values[name], columns[name]) for name in columns}

    def mark(self, column: Numerals, in_use: set[str]) -> str | None:
        return self.spec.decimal or choose_mark(column, in_use, self.other_marks, self.semicolons)

    def settled_mark(self, head: Strings) -> str | None:
        """The decimal mark of a column of plain numbers, if its first rows leave no doubt."""
        text = trimmed(head)
        if holds_times(text) or self.spec.date_format or (column := Numerals(text)).unit:
            return None
        if mark := self.spec.decimal or column.proven_mark():
            return mark
        return None if self.semicolons or "," in self.other_marks() else self.mark(column, set())

    def _times(self, name: str, text: Strings, cells: RawColumn, lines: Indices) -> Values | None:
        if cells.numbers is not None and np.isfinite(cells.numbers).sum() > len(text):
            return None
        timed = holds_times(text)
        if self.spec.date_format and not cells.typed_dates and (timed or name in self.spec.x):
            times = dates.formatted_times(text, self.spec.date_format)
            if timed or 2 * np.count_nonzero(~np.isnat(times)) > len(text) - text.null_count:
                return _marked(Values(times, note=f"was read as {self.spec.date_format}"), text)
        if not timed:
            return None
        try:
            times, note = dates.inferred_times(text)
        except dates.AmbiguousTimeError as error:
            raise InputError(
                f"{place(self.source, lines[error.row])}: '{text[error.row]}' in column '{name}' "
                f"can be read two ways: {error.ways}. Give `date_format` for the whole cell."
            ) from None
        self._refuse_midnight(name, times, lines)
        return _marked(Values(times, note=note), text)

    def _refuse_midnight(self, name: str, times: Any, lines: Indices) -> None:
        """A clock that runs on through midnight would put the last rows before the first."""
        known = ~np.isnat(times)
        if times.dtype.kind != "m" or not known.any():
            return
        clock = times[known]
        back = np.flatnonzero(clock[1:] < clock[:-1]) + 1
        within_a_day = clock.max() < np.timedelta64(1, "D") and clock[-1] < clock[0]
        if len(back) == 1 and within_a_day and np.ptp(clock) > np.timedelta64(12, "h"):
            raise InputError(
                f"{place(self.source, lines[known][back[0]])}: the clock in column '{name}' seems "
                "to pass midnight. Write the date with each time, or set `date_format` to take "
                "the times as they stand."
            )

    def _two_numbers(self, name: str, column: Numerals, lines: Indices) -> InputError:
        commas = column.ambiguous[","].any() and column.proven_mark() != ","
        mark = "," if commas else "."
        row = int(np.argmax(column.ambiguous[mark]))
        cell = column.text[row].as_py()
        return InputError(
            f"{place(self.source, lines[row])}: '{cell}' in column '{name}' can be read two ways. "
            f'Set `decimal: "{mark}"` if the {MARKS[mark]} is a decimal mark, or '
            f'`decimal: "{OTHER[mark]}"` if the number is {cell.replace(mark, "")}.'
        )


def _numbers(column: Numerals, mark: str, text: Strings) -> Values:
    notes = ["decimal commas"] if mark == "," else []
    if column.ambiguous[OTHER[mark]].any() or column.has_thousands(mark):
        notes.append(f"{MARKS[OTHER[mark]]}s between thousands")
    if column.unit:
        notes.append(f"{column.unit} taken as its unit")
    note = f"was read with {' and '.join(notes)}" if notes else ""
    return _marked(Values(column.read(mark), unit=column.unit, note=note), text)


def _marked(values: Values, text: Strings) -> Values:
    """The values, with the cells that hold something but gave nothing marked as unreadable."""
    rows = np.flatnonzero(np.isnan(values.array) & present(text))
    return values._replace(unreadable=rows, texts=text.take(rows).to_numpy(zero_copy_only=False))


def _whole_column(values: Values, cells: RawColumn) -> Values:
    if cells.rows is None:
        return values
    rows = cells.rows[values.unreadable]
    texts, array = values.texts, cells.numbers
    if values.array.dtype.kind != "f":
        # A bare number among dates is no date.
        bare = np.flatnonzero(~np.isnan(array))
        rows = np.concatenate([rows, bare])
        texts = np.array([*texts, *map(as_text, array[bare])], dtype=object)[np.argsort(rows)]
        rows.sort()
        array = np.full(len(array), "NaT", dtype=values.array.dtype)
    array[cells.rows] = values.array
    return values._replace(array=array, unreadable=rows, texts=texts)
