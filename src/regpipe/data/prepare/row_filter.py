"""Leaving rows of a table out, and refusing a faulty cell with its file, line and column."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from regpipe.data.prepare import times
from regpipe.data.prepare.groups import recode
from regpipe.data.read.clocks import compact_dates
from regpipe.data.read.codes import suspected_codes
from regpipe.data.read.kinds import LIMIT
from regpipe.data.table import KeyNeededError, Labels, RawTable
from regpipe.errors import InputError, listing, suggest
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Name, Node, names
from regpipe.types import Array, Flags, Indices


class RowFilter:
    """A table's columns as numbers, and the rows that are kept so far."""

    def __init__(
        self, table: RawTable, origins: Mapping[str, times.Origin] | None, zone: str | None = None
    ) -> None:
        self.table, self.zone = table, zone
        self.notes: list[str] = []
        self.origins = dict(origins or {})
        self.numbers = {name: self._as_numbers(name, origins is None) for name in table.values}
        self.kept = np.ones(len(table.lines), dtype=bool)
        if table.stacked is not None:
            self.kept &= ~table.stacked.empty
        self.refusals = dict(table.refusals)
        self.dropped = 0
        self._limited: set[str] = set()
        for name in self.origins.keys() & table.values.keys():
            self.refuse(
                np.isnan(self.numbers[name]) & ~np.isnan(table.values[name].array),
                f"the time in column '{name}' never was in its `timezone`, or came twice and the "
                "order of the rows does not show which is meant. Write the times with their "
                "offsets, as in 02:30+01:00.",
            )

    def _as_numbers(self, name: str, choose_origin: bool) -> Array:
        array, utc = self.table.values[name].array, self.table.values[name].utc
        if name in self.origins and not times.is_time(array):
            dates = compact_dates(array)
            array = array if dates is None else dates
        if not times.is_time(array):
            return array
        if choose_origin:
            self.origins[name] = times.choose_origin(array, self.zone, utc)
        origin = self.origins.get(name)
        if origin is None or times.is_date(origin) != (array.dtype.kind == "M"):
            raise InputError(
                f"{self.table.source or 'The table'} has dates or times in column '{name}', "
                "where the fitted data have something else. Write both in the same way."
            )
        return times.since(array, origin, utc)

    def kept_rows(self) -> Indices | slice:
        """A slice if all are kept, so that no column is copied."""
        return slice(None) if self.kept.all() else np.flatnonzero(self.kept)

    def leave_out(self, rows: Flags) -> int:
        count = int(np.count_nonzero(rows & self.kept))
        self.kept &= ~rows
        return count

    def drop(self, rows: Flags) -> None:
        """Leave out rows that lack a value, and count them."""
        self.dropped += self.leave_out(rows)

    def admit_limits(self, name: str) -> None:
        """From now on a cell such as <0.05 in this column stands for its number."""
        self._limited.add(name)
        if (limits := self.table.values[name].limits) is not None:
            self.numbers[name] = self.numbers[name].copy()
            self.numbers[name][limits.rows] = limits.numbers

    def computed(self, node: Node, what: str) -> Array:
        if isinstance(node, Name):
            return self.numbers[node.name]
        result = np.asarray(evaluate(node, self.numbers), dtype=np.float64)
        if result.ndim == 0:
            result = np.full(len(self.table.lines), result)
        self.refuse(
            ~np.isfinite(result),
            lambda row: (
                f"{what} has no finite value{self.origin_of(node, row)}. "
                "Change the expression, or leave the row out with `where`."
            ),
        )
        return result

    def origin_of(self, node: Node, row: int) -> str:
        """The cells that give an expression its value, in words to follow that value."""
        if isinstance(node, Name):
            return f" in column '{node.name}'"
        cells = [f"column '{name}' is {self.numbers[name][row]:g}" for name in names(node)]
        return f" where {listing(cells)}" if cells else ""

    def refuse(self, faulty: Flags, fault: str | Callable[[int], str], **guess: object) -> None:
        """Stop at the first faulty row that is kept. In a glob only its file stops."""
        rows, files = np.flatnonzero(faulty & self.kept), self.table.files
        if not len(rows):
            return

        def message(row: int) -> str:
            return self.table.fault(row, fault if isinstance(fault, str) else fault(row))

        if files is None:
            also = self._also(np.unique(self.table.lines[rows])[1:])
            raise KeyNeededError(message(rows[0]) + also, **guess)
        codes, firsts = np.unique(files.codes[rows], return_index=True)
        for code, row in zip(codes, rows[firsts], strict=True):
            self.refusals[files.names[code]] = message(row)
        self.leave_out(np.isin(files.codes, codes))

    def _also(self, lines: Indices) -> str:
        noun, more = "line" if self.table.source else "row", ", among others" * (len(lines) > 6)
        others = listing(lines[:6])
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
        faulty &= np.isnan(self.numbers[name])
        words = dict.fromkeys(t for t in values.unreadable.values() if t[:1].isalpha() or "#" in t)
        self.refuse(
            faulty & among,
            lambda row: self._unreadable(name, values.unreadable[row]),
            missing=list(words) if len(words) < 4 else [],
        )

    def refuse_codes(self, name: str) -> None:
        column = self.numbers[name]
        if codes := suspected_codes(column[self.kept_rows()]):
            listed = ", ".join(f"{code:.12g}" for code in codes)
            self.refuse(
                np.isin(column, codes),
                lambda row: (
                    f"column '{name}' holds {column[row]:.12g}, far from its other values. If that "
                    f"stands for no value, set `missing: [{listed}]`, and if not, `missing: []`."
                ),
                missing=listed.split(", "),
            )

    def _unreadable(self, name: str, cell: str) -> str:
        values, holds = self.table.values[name], f"column '{name}' holds '{cell[:60]}'"
        if name in self._limited and re.match(LIMIT, cell):
            return f"{holds}, a limit with no plain number. Write the number, as in <0.05 or >3.5."
        kind = "a date or time like the others" if times.is_time(values.array) else "a number"
        remedy = "Correct or empty the cell, list it under `missing`, or use `where`."
        if np.isnan(self.numbers[name]).all():
            remedy = (
                "List a predictor that holds levels under `categorical`, "
                "and give `date_format` for one that holds dates."
            )
        return f"{holds}, which is not {kind}. {remedy}"

    def coded(self, labels: Labels, known: tuple[str, ...], what: str) -> Indices:
        def fault(row: int) -> str:
            label = [*labels.names, ""][labels.codes[row]]
            return f"'{label}' is not a {what} in the fitted data. {suggest(label, known)}"

        codes = recode(labels, known)
        self.refuse(codes < 0, fault)
        return codes
