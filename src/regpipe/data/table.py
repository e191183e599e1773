"""What every kind of source hands over: the wanted columns, with nothing yet dropped."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regpipe.errors import InputError
from regpipe.types import Array, Flags, Indices


class KeyNeededError(InputError):
    """A refusal that a key settles. `guess` holds its likeliest value, for `regpipe init`."""

    def __init__(self, message: str, **guess: Any) -> None:
        super().__init__(message)
        self.guess = guess


class Limits(NamedTuple):
    """The cells of a column that read like <0.05 or >3.5."""

    rows: Indices
    sides: Array  # -1 for below, and 1 for above
    numbers: Array

    def among(self, kept: Flags) -> "Limits":
        return Limits(self.rows[kept], self.sides[kept], self.numbers[kept])


class Values(NamedTuple):
    """A column of floats, dates or durations. A missing or unreadable cell is NaN or NaT."""

    array: NDArray[Any]
    unreadable: Mapping[int, str] = {}  # the rows that hold other text, and that text
    unit: str = ""  # a sign that stood beside the numbers, such as %
    note: str = ""  # how the cells were read, where that is not plain
    limits: Limits | None = None  # these are unreadable too, except as a response
    utc: bool = False  # the times came with their zone

    def head(self, count: int) -> "Values":
        limits = self.limits and self.limits.among(self.limits.rows < count)
        unreadable = {row: text for row, text in self.unreadable.items() if row < count}
        return self._replace(array=self.array[:count], unreadable=unreadable, limits=limits)


class Labels(NamedTuple):
    """A column of text, as indices into its distinct labels. An empty cell is -1."""

    codes: Indices
    names: Sequence[str]

    @classmethod
    def of(cls, column: Any) -> "Labels":
        codes, distinct = pd.factorize(column)
        names = list(map(str, distinct.tolist()))
        if distinct.dtype.kind == "f":  # a file's 2 becomes 2.0 beside a 0.5 or a gap
            names = [name.removesuffix(".0") for name in names]
        return cls.tidied(codes, names)

    @classmethod
    def tidied(cls, codes: Indices, names: Sequence[str]) -> "Labels":
        """Labels that differ only by the spaces around them made one, and blanks made -1."""
        stripped = [unicodedata.normalize("NFC", name.strip("\0").strip()) for name in names]
        distinct = dict.fromkeys(filter(None, stripped))
        if len(distinct) == len(stripped):
            return cls(codes, stripped)
        number = {name: code for code, name in enumerate(distinct)}
        recode = np.array([*(number.get(name, -1) for name in stripped), -1])
        return cls(recode[codes], list(distinct))


class ColumnRequest(NamedTuple):
    """The columns to read, by the names that the config gives them."""

    values: tuple[str, ...]
    labels: tuple[str, ...] = ()
    sample: bool = False  # the first rows of a long file will do


class Stacked(NamedTuple):
    """How one column was made of several: each line gave a row for each heading, in turn."""

    name: str
    headings: tuple[str, ...]
    empty: Flags  # the rows whose cell held nothing
    groups: Labels | None  # None if the columns are all replicates


@dataclass(frozen=True)
class RawTable:
    source: str  # the file as the config names it; empty for a frame
    columns: tuple[str, ...]  # all that the source has
    lines: Indices
    values: Mapping[str, Values]
    labels: Mapping[str, Labels]
    titles: Mapping[str, str] = field(default_factory=dict)  # headings with units, by wanted name
    reading: tuple[str, ...] = ()
    # For a glob: each row's file, each file's path, and why some files gave no rows.
    files: Labels | None = None
    paths: tuple[str, ...] = ()
    refusals: Mapping[str, str] = field(default_factory=dict)
    stacked: Stacked | None = None

    @property
    def cells(self) -> Indices:
        """As `Dataset.lines`."""
        if self.stacked is None:
            return self.lines
        width = len(self.stacked.headings)
        return self.lines * width + np.arange(len(self.lines)) % width

    def fault(self, row: int, sentence: str) -> str:
        """A sentence about a row, with its place and the heading that its cell has in the file."""
        if self.stacked is not None:
            name, headings = self.stacked[:2]
            heading = headings[row % len(headings)]
            sentence = sentence.replace(f"column '{name}'", f"column '{heading}'")
        return f"{self.place(row)}: {sentence}"

    def head(self, count: int) -> "RawTable":
        """The first rows of one file."""
        labels = {}
        for name, (codes, names) in self.labels.items():
            # Labels are numbered as they first appear, so those of the last rows come last.
            labels[name] = Labels(codes[:count], names[: codes[:count].max(initial=-1) + 1])
        values = {name: column.head(count) for name, column in self.values.items()}
        return replace(self, lines=self.lines[:count], values=values, labels=labels)

    def place(self, row: int) -> str:
        source = self.source if self.files is None else self.paths[self.files.codes[row]]
        return place(source, int(self.lines[row]))


class TableReader(Protocol):
    """A table whose header has been read."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[str, ...]: ...

    def read(self, wanted: ColumnRequest) -> RawTable: ...


def place(source: str, line: int) -> str:
    return f"{source}, line {line}" if source else f"Row {line}"
