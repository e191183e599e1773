"""A table of unknowns, as the mean reading of each sample and the group whose curve it meets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from regpipe.data.names import matches
from regpipe.data.prepare import counts
from regpipe.data.prepare.bars import Bars
from regpipe.data.prepare.limits import carried, sides_in
from regpipe.data.prepare.query import Query
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.data.prepare.wide import GROUP, WideColumns
from regpipe.data.read.kinds import kind_of
from regpipe.data.table import ColumnRequest, Labels, RawTable, TableReader
from regpipe.errors import InputError, listing
from regpipe.expressions.nodes import Name, Node, Number, names
from regpipe.types import Array, Flags, Indices, Measurements, Unknowns


def read_unknowns(
    source: TableReader, by: str | None, query: Query, like: Measurements
) -> Unknowns:
    """`query` and `like` are those of the standards."""
    try:
        return _UnknownsReader(source, by, query, like).read()
    except InputError as error:
        # The checks are those of the standards, but `where` does not apply here.
        message = str(error).replace("leave the row out with `where`", "delete the row")
        raise InputError(f"invert: {message}") from None


class _UnknownsReader:
    def __init__(
        self, source: TableReader, by: str | None, query: Query, like: Measurements
    ) -> None:
        self.source, self.by, self.query, self.like = source, by, query, like
        self.keys = [key for key in like.group_keys if self._has(key)]
        self.wide = self._wide()
        self.response, self.trials = query.responses[like.response], query.out_of
        ratio = counts.written_ratio(query, like.response)
        if ratio and self.trials is None and like.rows.trials is not None:
            self.response, self.trials = ratio
        # Bars that were measured for each standard may have been for the unknowns too.
        data, used = like.rows, query.y_error.columns
        measured = not (data.stated.of_curve or data.x_error) and data.covariance is None
        self.with_bars = bool(measured and query.y_error.own and used and all(map(self._has, used)))

    def read(self) -> Unknowns:
        node = self._node()
        used = [*names(node), *names(self.trials or Number(0))]
        used = list(dict.fromkeys(used + self.query.y_error.columns * self.with_bars))
        labels = tuple(dict.fromkeys([*self.keys, *filter(None, [self.by])]))
        wanted = ColumnRequest(tuple(used), labels)
        table = self.wide.read(self.source, wanted) if self.wide else self.source.read(wanted)
        rows = self._readable(table, used, names(node)[0])
        y, weights = self._readings(rows, node)
        if not rows.kept.any():
            raise InputError(f"{table.source or 'The table'} holds no reading of an unknown.")
        parts, samples = self._group_parts(rows), self._samples(rows)
        keys = pd.DataFrame(parts).assign(sample=samples.codes)
        # A sample with no reading keeps its row in the results, but an empty well has none.
        listed = rows.kept if table.stacked and table.stacked.groups else (keys >= 0).all(axis=1)
        keys = keys[listed]
        which = np.full(len(y), -1)
        which[listed] = keys.groupby(list(keys), sort=False).ngroup()
        keys = keys.drop_duplicates()
        found = self._averaged(rows, node, y, weights, which[rows.kept], len(keys))
        found = replace(found, samples=np.array(samples.names, dtype=object)[keys["sample"]])
        return self._paired(found, keys) if parts else found

    def _has(self, name: str) -> bool:
        return bool(matches(name, self.source.columns))

    def _wide(self) -> WideColumns | None:
        """Those of the standards' columns that the table has: it may hold fewer replicates."""
        if (wide := self.query.wide) is None:
            return None
        there = {name: group for name, group in wide.groups.items() if self._has(name)}
        return replace(wide, groups=there) if there else None

    def _node(self) -> Node:
        """The response in this table's columns."""
        node, text = self.response, self.like.response
        if self.wide or all(map(self._has, names(node))):
            return node
        if self.trials is None and self._has(text):
            return Name(text)
        # Under an expression, another column could be the reading or the response.
        lone = isinstance(node, Name) and len(self.query.responses) == 1
        if lone and len(found := self._numeric_columns()) == 1:
            return Name(found[0])
        needed = self.query.wide.groups if self.query.wide else names(node)
        raise InputError(
            f"{self.source.name or 'The table'} needs the readings under "
            f"{listing(map(repr, needed))}, as the standards have them"
            f"{', or in its only column of numbers' * lone}. "
            f"It has {listing(map(repr, self.source.columns), most=20)}."
        )

    def _numeric_columns(self) -> list[str]:
        columns, spec = self.source.columns, self.query.spec
        others = [*self.keys, *spec.predictors, *names(self.trials or Number(0)), self.by or ""]
        others += self.query.y_error.columns
        taken = {index for name in others for index in matches(name, columns)}
        free = tuple(name for index, name in enumerate(columns) if name and index not in taken)
        labels = self.source.read(ColumnRequest((), free, sample=True)).labels if free else {}
        return [name for name in free if kind_of(labels[name].names[:1000]) == "number"]

    def _readable(self, table: RawTable, used: list[str], measured: str) -> RowFilter:
        rows = RowFilter(table, {})
        rows.admit_limits(measured)
        for name in used:
            rows.refuse_unreadable(name)
        rows.drop(np.isnan(rows.numbers[measured]))
        for name in used:
            rows.refuse(np.isnan(rows.numbers[name]), f"column '{name}' is empty. Fill it in.")
        return rows

    def _readings(self, rows: RowFilter, node: Node) -> tuple[Array, Array]:
        """Each row's response, and its weight in the mean of its sample."""
        if self.trials is not None:
            return counts.shares(rows, node, self.trials)
        y = rows.computed(node, f"the response {self.like.response}")
        return y, np.ones(len(y))

    def _samples(self, rows: RowFilter) -> Labels:
        table = rows.table
        if self.by is None:
            codes, lines = pd.factorize(table.lines)
            return Labels(codes, [f"{'line' if table.source else 'row'} {n}" for n in lines])
        samples = table.labels[self.by]
        rows.refuse(samples.codes < 0, f"column '{self.by}' is empty. Name the sample.")
        return samples

    def _group_parts(self, rows: RowFilter) -> dict[int, Indices]:
        """By position in the groups' labels, each row's code for that part of its label."""
        keys, stacked = self.like.group_keys, rows.table.stacked
        given = {keys.index(key): rows.table.labels[key] for key in self.keys}
        if stacked and stacked.groups:
            given[len(keys) - 1] = stacked.groups
        return {i: rows.coded(one, tuple(self._known(i).names), GROUP) for i, one in given.items()}

    def _known(self, position: int) -> Labels:
        count = len(self.like.group_keys)
        parts = [label.split(", ", count - 1) + [""] * count for label in self.like.groups]
        return Labels.of(np.array([own[position] for own in parts], dtype=object))

    def _averaged(
        self, rows: RowFilter, node: Node, y: Array, weights: Array, which: Indices, count: int
    ) -> Unknowns:
        def total(values: Array | Flags) -> Array:
            return np.bincount(which, values, count).astype(np.float64)

        sides = sides_in(rows, names(node)[0])
        sides = 0 * weights if sides is None else carried(sides, node, names(node)[0], rows.numbers)
        y, weights, sides = y[rows.kept], weights[rows.kept], sides[rows.kept]
        n, weight = np.bincount(which, minlength=count), total(weights)
        below, above = total(sides < 0) > 0, total(sides > 0) > 0
        precision = None if self.trials is None else weight
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = total(weights * y) / weight
            spread = total(weights * (y - mean[which]) ** 2) / weight
            if self.with_bars:
                bars = Bars(rows, self.query, self.like.response)
                own = bars.at_readings(self.query.y_error.own, "y_error")
                bars.refuse_zeros(own, self.query.y_error.own)
                precision = n**2 / total(own[rows.kept] ** 2)
        side = np.where(below & above, np.nan, 1.0 * above - below)
        return Unknowns(np.full(count, "", dtype=object), mean, n, spread, side, precision)

    def _paired(self, found: Unknowns, keys: pd.DataFrame) -> Unknowns:
        """Each unknown once for each group whose label has the parts that its own has."""
        parts = list(keys)[:-1]
        groups = pd.DataFrame({i: self._known(i).codes for i in parts}).reset_index(names=GROUP)
        pairs = keys.assign(unknown=np.arange(len(keys))).merge(groups, "left", on=parts)
        if len(lost := pairs[pairs[GROUP].isna()]):
            label = ", ".join(self._known(i).names[lost[i].iloc[0]] for i in parts)
            raise InputError(f"'{label}' is not a group in the fitted data. Correct the label.")
        return replace(
            found.take(pairs["unknown"].to_numpy()), groups=pairs[GROUP].to_numpy(np.intp)
        )
