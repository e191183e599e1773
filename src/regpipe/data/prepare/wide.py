"""Readings that stand side by side, as replicates or as groups, made into one long column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.config.schema import WideSpec
from regpipe.data.names import find, matches, replicates, shared_heading, without_unit
from regpipe.data.table import ColumnRequest, Labels, Limits, RawTable, Stacked, TableReader, Values
from regpipe.errors import InputError, listing

GROUP = "group"  # the long column that holds each reading's group


@dataclass(frozen=True)
class WideColumns:
    response: str  # the name of the long column
    groups: Mapping[str, str]  # by heading; empty texts if all the columns are replicates

    @classmethod
    def of(
        cls, spec: WideSpec, response: str, columns: Sequence[str], source: str
    ) -> "WideColumns":
        pairs = [
            (heading, shared_heading(heading) if group is None else group)
            for group, entry in spec.entries
            for heading in _headings(entry, columns, source)
        ]
        heading, count = Counter(heading for heading, _ in pairs).most_common(1)[0]
        if count > 1:
            raise InputError(f"The column '{heading}' is used twice. List each column once.")
        return cls(response, dict(pairs))

    @property
    def grouped(self) -> bool:
        return any(self.groups.values())

    def holds(self, name: str, columns: Sequence[str]) -> bool:
        found = matches(name, columns)
        return name != self.response and len(found) == 1 and columns[found[0]] in self.groups

    def long_columns(self, columns: Sequence[str]) -> tuple[str, ...]:
        others = [name for name in columns if name not in self.groups and name != self.response]
        return (*others, self.response, *[GROUP] * self._adds_group(columns))

    def _adds_group(self, columns: Sequence[str]) -> bool:
        return self.grouped and not matches(GROUP, [c for c in columns if c not in self.groups])

    def read(self, source: TableReader, wanted: ColumnRequest) -> RawTable:
        """A row for each cell, line after line. The other columns repeat."""
        own = (self.response, *[GROUP] * self._adds_group(source.columns))
        values, labels = ([name for name in names if name not in own] for names in wanted[:2])
        if self.response in wanted.labels or set(own[1:]) & set(wanted.values):
            raise InputError(f"'{self.response}' holds numbers, and '{GROUP}' labels in quotes.")
        table = source.read(ColumnRequest((*values, *self.groups), tuple(labels)))
        width = len(self.groups)
        readings = _interleaved([self._readings(table, name) for name in self.groups])
        empty = np.isnan(readings.array)
        empty[list(readings.unreadable)] = False
        groups = Labels.of(np.array(list(self.groups.values()), dtype=object))
        groups = groups._replace(codes=np.tile(groups.codes, len(table.lines)))

        def repeated(column: Labels) -> Labels:
            return column._replace(codes=np.repeat(column.codes, width))

        return replace(
            table,
            columns=self.long_columns(table.columns),
            lines=np.repeat(table.lines, width),
            values={name: _repeated(table.values[name], width) for name in values}
            | {self.response: readings},
            labels=dict.fromkeys(own[1:], groups) | {k: repeated(table.labels[k]) for k in labels},
            titles={**table.titles, self.response: self._title(table)},
            reading=(*table.reading, *self._sentences(empty.reshape(-1, width).all(axis=0))),
            files=None if table.files is None else repeated(table.files),
            stacked=Stacked(
                self.response, tuple(self.groups), empty, groups if self.grouped else None
            ),
        )

    @staticmethod
    def _readings(table: RawTable, name: str) -> Values:
        if table.values[name].array.dtype.kind != "f":
            raise InputError(
                f"y: Column '{name}' holds dates or times, not readings. Leave it out."
            )
        return table.values[name]

    def _title(self, table: RawTable) -> str:
        """With the unit, if all the columns have the same."""
        titles = [shared_heading(table.titles.get(name, name)) for name in self.groups]
        units = {title.removeprefix(without_unit(title)) for title in titles}
        return self.response + (units.pop() if len(units) == 1 else "")

    def _sentences(self, empty: Sequence[bool]) -> list[str]:
        role = f"groups of {self.response}" if self.grouped else f"replicates of {self.response}"
        sentences = [
            f"The columns {listing(self.groups)} hold {role}. Each filled cell counts as a row."
        ]
        if unused := [name for name, none in zip(self.groups, empty, strict=True) if none]:
            verbs = ("Column", "is", "was") if len(unused) == 1 else ("Columns", "are", "were")
            sentences.append(
                f"{verbs[0]} {listing(unused, most=20)} {verbs[1]} empty, and {verbs[2]} left out."
            )
        return sentences


def ends(entry: str) -> list[str]:
    """The first and the last column of a range, or else the one column."""
    parts = [part.strip() for part in entry.split("..")]
    return parts if len(parts) == 2 and all(parts) else [entry]


def _headings(entry: str, columns: Sequence[str], source: str) -> Sequence[str]:
    if not matches(entry, columns) and (merged := replicates(entry, columns)):
        return merged
    if len(ends(entry)) == 1 or matches(entry, columns):
        return [columns[find(entry, columns, source)]]
    try:
        first, last = (find(end, columns, source) for end in ends(entry))
    except InputError as error:
        raise InputError(f"The range {entry} does not exist. {error}") from None
    if first > last:
        raise InputError(
            f"The range {entry} runs backwards: '{columns[last]}' stands before "
            f"'{columns[first]}'. Write {columns[last]}..{columns[first]}."
        )
    spanned = columns[first : last + 1]
    counts = Counter(columns)
    for number, name in enumerate(spanned, first + 1):
        if not name or counts[name] > 1:
            raise InputError(
                f"Column {number}, in the range {entry}, has no heading of its own. "
                "Give it one, or list the ranges on either side of it."
            )
    return spanned


def _repeated(column: Values, width: int) -> Values:
    if column.unreadable:
        return _interleaved([column] * width)._replace(note=column.note)
    return column._replace(array=np.repeat(column.array, width))


def _interleaved(parts: Sequence[Values]) -> Values:
    width, numbered = len(parts), list(enumerate(parts))
    limits = [p.limits._replace(rows=p.limits.rows * width + i) for i, p in numbered if p.limits]
    return Values(
        np.stack([part.array for part in parts], axis=1).ravel(),
        {row * width + i: text for i, part in numbered for row, text in part.unreadable.items()},
        note=next((part.note for part in parts if part.note), ""),
        limits=Limits(*map(np.concatenate, zip(*limits, strict=True))) if limits else None,
    )
