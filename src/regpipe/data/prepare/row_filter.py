"""Leaving rows of a table out, and refusing a faulty cell with its file, line and column."""

from collections.abc import Callable, Mapping

import numpy as np

from regpipe.data.prepare import times
from regpipe.data.prepare.groups import recode
from regpipe.data.table import Labels, RawTable
from regpipe.errors import InputError, listing, suggest
from regpipe.types import Array, Flags, Indices


class RowFilter:
    """A table's columns as numbers, and the rows that are kept so far."""

    def __init__(self, table: RawTable, origins: Mapping[str, times.Origin] | None) -> None:
        self.table = table
        self.origins = dict(origins or {})
        self.numbers = {name: self._as_numbers(name, origins is None) for name in table.values}
        self.kept = np.ones(len(table.lines), dtype=bool)
        self.refusals = dict(table.refusals)

    def _as_numbers(self, name: str, choose_origin: bool) -> Array:
        array = self.table.values[name].array
        if not times.is_time(array):
            return array
        if choose_origin:
            self.origins[name] = times.choose_origin(array)
        origin = self.origins.get(name)
        if origin is None or times.is_date(origin) != (array.dtype.kind == "M"):
            raise InputError(
                f"{self.table.source or 'The table'} has dates or times in column '{name}', "
                "where the fitted data have something else. Write both in the same way."
            )
        return times.since(array, origin)

    def kept_rows(self) -> Indices | slice:
        """A slice if all are kept, so that no column is copied."""
        return slice(None) if self.kept.all() else np.flatnonzero(self.kept)

    def leave_out(self, rows: Flags) -> int:
        count = int(np.count_nonzero(rows & self.kept))
        self.kept &= ~rows
        return count

    def refuse(self, faulty: Flags, fault: str | Callable[[int], str]) -> None:
        """Stop at the first faulty row that is kept. In a glob only its file stops."""
        rows, files = np.flatnonzero(faulty & self.kept), self.table.files
        if not len(rows):
            return

        def message(row: int) -> str:
            return f"{self.table.place(row)}: {fault if isinstance(fault, str) else fault(row)}"

        if files is None:
            raise InputError(message(rows[0]) + self._also(rows[1:]))
        codes, firsts = np.unique(files.codes[rows], return_index=True)
        for code, row in zip(codes, rows[firsts], strict=True):
            self.refusals[files.names[code]] = message(row)
        self.leave_out(np.isin(files.codes, codes))

    def _also(self, rows: Indices) -> str:
        noun, more = "line" if self.table.source else "row", ", among others" * (len(rows) > 6)
        others = listing(self.table.lines[rows[:6]])
        return f" The same goes for {noun} {others}{more}." if others else ""

    def refuse_unreadable(self, name: str, among: Flags | bool = True) -> None:
        values = self.table.values[name]
        self.refuse(
            np.isinf(self.numbers[name]) & among,
            f"column '{name}' holds an infinite value. "
            "Empty the cell, or leave the row out with `where`.",
        )
        if not values.unreadable:
            return
        faulty = np.zeros(len(values.array), dtype=bool)
        faulty[list(values.unreadable)] = True
        kind = "a date or time like the others" if times.is_time(values.array) else "a number"
        remedy = "Correct or empty the cell, or leave the row out with `where`."
        if np.isnan(values.array).all():
            remedy = (
                "List a predictor that holds levels under `categorical`, "
                "and give `date_format` for one that holds dates."
            )
        self.refuse(
            faulty & among,
            lambda row: (
                f"column '{name}' holds '{values.unreadable[row][:60]}', "
                f"which is not {kind}. {remedy}"
            ),
        )

    def coded(self, labels: Labels, known: tuple[str, ...], what: str) -> Indices:
        def fault(row: int) -> str:
            label = [*labels.names, ""][labels.codes[row]]
            return f"'{label}' is not a {what} in the fitted data. {suggest(label, known)}"

        codes = recode(labels, known)
        self.refuse(codes < 0, fault)
        return codes
