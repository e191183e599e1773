"""Leaving rows of a table out, and refusing a faulty cell with its file, line and column."""

from collections.abc import Callable, Mapping

import numpy as np

from regpipe.data.prepare import times
from regpipe.data.prepare.groups import recode
from regpipe.data.table import Labels, RawTable
from regpipe.errors import InputError, listing, suggest
from regpipe.types import Array, Flags, Indices


class RowFilter:
    """A table's columns as numbers, and the rows that are still in play."""

    def __init__(self, table: RawTable, origins: Mapping[str, times.Origin] | None) -> None:
        self.table = table
        self.origins = dict(origins or {})
        self.numbers = {name: self._as_numbers(name, origins is None) for name in table.values}
        self.kept: Flags | None = None  # None while every row is
        self.refusals = dict(table.refusals)

    def _as_numbers(self, name: str, choose_origin: bool) -> Array:
        array = self.table.values[name].array
        if not times.is_time(array):
            return array
        if choose_origin:
            self.origins[name] = times.choose_origin(array)
        if name not in self.origins or times.is_date(self.origins[name]) != (
            array.dtype.kind == "M"
        ):
            raise InputError(
                f"{self.table.source or 'The table'} has dates or times in column '{name}', "
                "where the fitted data have something else. Write both in the same way."
            )
        return times.since(array, self.origins[name])

    def leave_out(self, rows: Flags) -> int:
        if self.kept is not None:
            rows = rows & self.kept
        count = int(np.count_nonzero(rows))
        if count:
            self.kept = ~rows if self.kept is None else self.kept & ~rows
        return count

    def refuse(self, faulty: Flags, fault: Callable[[int], str]) -> None:
        """Stop at the first faulty row that is in play. In a glob only its file stops."""
        if not faulty.any():
            return
        rows = np.flatnonzero(faulty if self.kept is None else faulty & self.kept)
        files = self.table.files
        if files is None:
            if len(rows):
                others = listing(self.table.lines[rows[1:7]], most=6)
                more = ", among others" if len(rows) > 7 else ""
                also = f" The same goes for line {others}{more}." if others else ""
                if not self.table.source:
                    also = also.replace("line", "row")
                raise InputError(f"{self.table.place(rows[0])}: {fault(rows[0])}{also}")
            return
        codes, firsts = np.unique(files.codes[rows], return_index=True)
        for code, row in zip(codes, rows[firsts], strict=True):
            self.refusals[files.names[code]] = f"{self.table.place(row)}: {fault(row)}"
        self.leave_out(np.isin(files.codes, codes))

    def refuse_unreadable(self, name: str, among: Flags | bool = True) -> None:
        values = self.table.values[name]
        self.refuse(
            np.isinf(self.numbers[name]) & among,
            lambda _: (
                f"column '{name}' holds an infinite value. "
                "Empty the cell, or leave the row out with `where`."
            ),
        )
        if values.unreadable is None:
            return
        unreadable = values.unreadable
        faulty = np.zeros(len(values.array), dtype=bool)
        faulty[unreadable] = True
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
                f"column '{name}' holds '{values.texts[int(unreadable.searchsorted(row))][:60]}', "
                f"which is not {kind}. {remedy}"
            ),
        )

    def refuse_missing(self, name: str) -> None:
        self.refuse(
            np.isnan(self.numbers[name]), lambda _: f"column '{name}' is empty. Fill it in."
        )

    def coded(self, name: str, known: tuple[str, ...], what: str) -> Indices:
        return self.coded_labels(self.table.labels[name], known, f"{what} of '{name}'")

    def coded_labels(self, labels: Labels, known: tuple[str, ...], what: str) -> Indices:
        def fault(row: int) -> str:
            label = [*labels.names, ""][labels.codes[row]]
            return f"'{label}' is not a {what} in the fitted data. {suggest(label, known)}"

        codes = recode(labels, known)
        self.refuse(codes < 0, fault)
        return codes
