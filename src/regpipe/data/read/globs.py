"""Many files as one table, in which each file is a group."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import PurePath
from typing import TypeVar

import numpy as np

from regpipe.data.table import ColumnRequest, Labels, Limits, RawTable, TableReader, Values
from regpipe.errors import InputError

T = TypeVar("T")
_SAMPLED = 20  # files among which the usual header is sought


class GlobReader:
    def __init__(
        self, name: str, paths: Sequence[str], open_file: Callable[[str], TableReader]
    ) -> None:
        self.name, self.paths, self.open_file = name, tuple(paths), open_file
        self.stems = _stems(paths)
        self.refusals: dict[str, str] = {}
        # The commonest header, so that one odd file does not speak for the rest.
        opened = islice(self._readable(open_file), _SAMPLED)
        counts = Counter(source.columns for _, source in opened)
        self.columns = max(counts, key=lambda header: (counts[header], len(header)))

    def read(self, wanted: ColumnRequest) -> RawTable:
        tables = dict(self._readable(lambda path: self._read_file(path, wanted)))
        usual = Counter(map(_signature, tables.values())).most_common(1)[0][0]
        first = next(table for table in tables.values() if _signature(table) == usual)
        for code in [code for code, table in tables.items() if _signature(table) != usual]:
            self.refusals[self.stems[code]] = (
                f"{tables.pop(code).source} has dates or numbers where {first.source} has not. "
                "Write the columns of all the files in the same way."
            )
        parts = list(tables.values())
        sizes = [len(table.lines) for table in parts]
        return RawTable(
            self.name,
            self.columns,
            np.concatenate([table.lines for table in parts]),
            {name: _joined_values([t.values[name] for t in parts]) for name in wanted.values},
            {name: _joined_labels([t.labels[name] for t in parts]) for name in wanted.labels},
            first.titles,
            self._reading(parts),
            files=Labels(np.repeat(list(tables), sizes), self.stems),
            paths=self.paths,
            refusals=self.refusals,
        )

    def _read_file(self, path: str, wanted: ColumnRequest) -> RawTable:
        table = self.open_file(path).read(wanted)
        if not len(table.lines):
            raise InputError(f"{path} has no rows of data.")
        return table

    def _readable(self, attempt: Callable[[str], T]) -> Iterator[tuple[int, T]]:
        """What each file gives, with its position. The others are noted as refused."""
        self.refusals = {}
        for code, path in enumerate(self.paths):
            try:
                yield code, attempt(path)
            except InputError as error:
                self.refusals[self.stems[code]] = str(error)
        if len(self.refusals) == len(self.paths):
            raise InputError(f"No file of {self.name} can be read. {self.refusals[self.stems[0]]}")

    def _reading(self, tables: list[RawTable]) -> tuple[str, ...]:
        """The account of the first file, and what the others add to it."""
        first = tables[0]
        sentences = [f"{self.name} matches {len(self.paths):,} files.", *first.reading]
        others = [
            f"{table.source}: {sentence}"
            for table in tables[1:]
            for sentence in (*table.reading[1:], *_other_units(table, first))
            if sentence not in first.reading
        ]
        if len(others) > _SAMPLED:
            others[_SAMPLED:] = [f"There are {len(others) - _SAMPLED:,} more such remarks."]
        return (*sentences, *others)


def _other_units(table: RawTable, first: RawTable) -> list[str]:
    return [
        f"The heading is '{title}', not '{first.titles[name]}'. No unit was converted."
        for name, title in table.titles.items()
        if title.casefold() != first.titles.get(name, title).casefold()
    ]


def _stems(paths: Sequence[str]) -> list[str]:
    """Each file's stem, or as much more of its path as tells the files apart."""
    pure = [PurePath(path) for path in paths]
    for labels in ([p.stem.strip() for p in pure], [f"{p.parent.name}/{p.stem}" for p in pure]):
        if len(set(labels) - {""}) == len(labels):
            return labels
    return list(paths)


def _signature(table: RawTable) -> tuple[str, ...]:
    return tuple(values.array.dtype.kind + "z" * values.utc for values in table.values.values())


def _joined_values(parts: list[Values]) -> Values:
    starts = np.cumsum([0, *(len(part.array) for part in parts[:-1])])
    pairs = zip(parts, starts, strict=True)
    limits = [p.limits._replace(rows=p.limits.rows + s) for p, s in pairs if p.limits]
    return Values(
        np.concatenate([part.array for part in parts]),
        {s + row: t for p, s in zip(parts, starts, strict=True) for row, t in p.unreadable.items()},
        note=parts[0].note,
        utc=parts[0].utc,
        limits=Limits(*map(np.concatenate, zip(*limits, strict=True))) if limits else None,
    )


def _joined_labels(parts: list[Labels]) -> Labels:
    starts = np.cumsum([0, *(len(part.names) for part in parts[:-1])])
    codes = [np.where(p.codes < 0, -1, p.codes + s) for p, s in zip(parts, starts, strict=True)]
    return Labels.tidied(np.concatenate(codes), [name for part in parts for name in part.names])
