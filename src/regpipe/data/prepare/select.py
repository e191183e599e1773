"""From a table to the rows of each response: what is kept, dropped and refused."""

from dataclasses import replace

import numpy as np

from regpipe.data.covariance import cut_covariance
from regpipe.data.prepare.axes import log_axes
from regpipe.data.prepare.groups import group_labels, lookalikes, sorted_levels, without_empty
from regpipe.data.prepare.limits import admit_limits, limits_sentence, refuse_bare_limits
from regpipe.data.prepare.noise import NoiseReader, Readings
from regpipe.data.prepare.query import Query
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.data.prepare.samples import check_repeats, numbered_samples, sample_labels
from regpipe.data.prepare.where import check_labels, evaluate_where
from regpipe.data.prepare.wide import GROUP
from regpipe.data.table import Labels, RawTable
from regpipe.errors import InputError, TooFewPointsError
from regpipe.expressions.nodes import Call, Name, Node, names
from regpipe.types import Array, Columns, Dataset, Indices, Measurements


def select(
    name: str,
    table: RawTable,
    query: Query,
    covariance: Array | None = None,
    fresh: RawTable | None = None,
) -> list[Measurements]:
    """One set of measurements for each response."""
    result = []
    for response in query.responses:
        measured = _Selection(table, query, response).measurements(name, covariance)
        measured = replace(measured, log_axes=log_axes(measured, query.axes))
        if fresh is not None:
            again = _Selection(fresh, query, response, like=measured).measurements(name, None)
            measured = replace(measured, fresh=again)
        result.append(measured)
    return result


def new_predictors(table: RawTable, like: Measurements) -> Columns:
    """A table's predictors, coded as in the measurements. No row may be left out."""
    rows = RowFilter(table, like.origins)
    columns = {}
    for name in like.rows.x:
        if name in like.rows.levels:
            codes = rows.coded(table.labels[name], like.rows.levels[name], f"level of '{name}'")
            columns[name] = codes.astype(np.float64)
        else:
            rows.refuse_unreadable(name)
            columns[name] = rows.numbers[name]
            rows.refuse(np.isnan(columns[name]), f"column '{name}' is empty. Fill it in.")
    return {name: column[None] for name, column in columns.items()}


class _Selection(RowFilter):
    """The rows of one response. With `like`, they take its groups, levels and origins."""

    def __init__(
        self, table: RawTable, query: Query, response: str, like: Measurements | None = None
    ) -> None:
        super().__init__(table, like.origins if like else None, query.spec.timezone)
        query = query.for_response(response)
        self.query, self.spec, self.response, self.like = query, query.spec, response, like
        self.excluded = 0
        admit_limits(self, query, response)

    def measurements(self, name: str, covariance: Array | None) -> Measurements:
        if self.query.where is not None:
            self._apply_where(self.query.where)
        groups = self._groups()
        self._drop_missing()
        samples = sample_labels(self, self.query)
        if samples is not None:
            self.drop(samples < 0)
        like = self.like.rows.stated if self.like else None
        noise = NoiseReader(self, self.query, self.response, like)
        readings = noise.read()
        levels, codes = self._levels()
        rows, labels, sizes = self._arranged(groups)
        x = {key: (self.numbers | codes)[key] for key in self.spec.predictors}
        data = self._dataset(x, readings, levels).map(lambda column: column[None, rows])
        if covariance is not None:
            covariance = cut_covariance(
                covariance, len(self.kept), rows, sizes, self.spec.covariance
            )
            data = replace(data, covariance=covariance)
        if samples is not None:
            samples = numbered_samples(samples[rows], sizes)
            data = replace(data, samples=samples[None])
            if self.like is None:
                check_repeats(samples, self.spec.replicate_of, len(sizes) > 1)
        limited = [] if data.limits is None else [limits_sentence(data.limits)]
        return Measurements(
            name,
            self.response,
            data,
            groups=labels,
            sizes=sizes,
            refusals={label: why for label, why in self.refusals.items() if label in labels},
            columns=self.table.columns,
            labels={key: self._axis_label(key) for key in (*x, self.response)},
            dropped=self.dropped,
            excluded=self.excluded,
            reading=(*self._reading(), *limited, *noise.notes),
            origins=self.origins,
            group_keys=self._group_keys(),
        )

    def _dataset(
        self, x: Columns, readings: Readings, levels: dict[str, tuple[str, ...]]
    ) -> Dataset:
        """Of every row of the table, and with no batch axis yet."""
        return Dataset(
            x=x,
            lines=self.table.cells,
            headings=self.table.stacked.headings if self.table.stacked else (),
            absolute=self.spec.errors == "absolute" and self.spec.noise != "proportional",
            levels=levels,
            numbered="line" if self.spec.file else "row",
            **vars(readings),
        )

    def _apply_where(self, where: Node) -> None:
        if self.like is None:
            check_labels(where, self)
        holds, fails = evaluate_where(where, self)
        self.excluded = self.leave_out(fails)
        for name in names(where):
            if name in self.numbers:
                self.refuse_unreadable(name, among=~holds)
        self.drop(~holds)

    def _groups(self) -> Labels | None:
        parts = [self.table.labels[name] for name in self.spec.group_by]
        for part in parts:
            self.drop(part.codes < 0)
        files, stacked = self.table.files, self.table.stacked
        if stacked and stacked.groups:
            # Empty cells count towards the order, so that it stays that of the columns.
            parts = [*filter(None, [files]), *parts, stacked.groups]
            labelled = np.all([part.codes >= 0 for part in parts], axis=0)
            return without_empty(group_labels(parts, labelled), self.kept, keep=())
        if files is not None:
            if not parts:
                return without_empty(files, self.kept, keep=self.refusals)
            parts.insert(0, files)
        return group_labels(parts, self.kept) if parts else None

    def _group_keys(self) -> tuple[str, ...]:
        files, stacked = self.table.files, self.table.stacked
        wide = bool(stacked and stacked.groups)
        return (*["file"] * (files is not None), *self.spec.group_by, *[GROUP] * wide)

    def _drop_missing(self) -> None:
        used = self.query.values_for(self.response)
        for name in used:
            if name in self.origins and name not in self.spec.predictors:
                raise InputError(
                    f"Column '{name}' holds dates or times, which can only be a predictor."
                )
        gaps = [name for name in used if not np.isfinite(self.numbers[name]).all()]
        for name in gaps:
            self.refuse_unreadable(name)
        refuse_bare_limits(self, self.query, self.response)
        if self.spec.missing != () and self.spec.generate is None:
            for name in (name for name in used if name not in self.origins):
                self.refuse_codes(name)
        for name in gaps:
            self.drop(np.isnan(self.numbers[name]))
        for name in self.spec.categorical:
            self.drop(self.table.labels[name].codes < 0)

    def _levels(self) -> tuple[dict[str, tuple[str, ...]], dict[str, Array]]:
        levels, codes = {}, {}
        for name in self.spec.categorical:
            rows = self.kept_rows()
            labels = self.table.labels[name]
            levels[name] = self.like.rows.levels[name] if self.like else sorted_levels(labels, rows)
            codes[name] = self.coded(labels, levels[name], f"level of '{name}'").astype(np.float64)
        return levels, codes

    def _arranged(
        self, groups: Labels | None
    ) -> tuple[Indices | slice, tuple[str, ...], tuple[int, ...]]:
        """The rows to keep, group after group; each group's label; each group's size."""
        if groups is not None and self.like is not None:
            known = self.like.groups
            groups = Labels(self.coded(groups, known, "group"), known)
        elif groups is not None and self.refusals:  # such a file fails once, not in each part
            parts = tuple(f"{stem}, " for stem in self.refusals)
            keep = {name for name in groups.names if not name.startswith(parts)}
            groups = without_empty(groups, self.kept, keep)
        rows = self.kept_rows()
        count = len(self.table.lines[rows])
        if not count:
            raise TooFewPointsError(self._nothing_left())
        if groups is None:
            return rows, ("",), (count,)
        codes = groups.codes[rows]
        if (codes[1:] < codes[:-1]).any():
            # numpy's stable sort of 16-bit integers is a radix sort, in linear time.
            order = np.argsort(codes.astype(np.min_scalar_type(len(groups.names))), kind="stable")
            rows = order if isinstance(rows, slice) else rows[order]
        sizes = np.bincount(codes, minlength=len(groups.names)).tolist()
        known_groups = set(groups.names) if self.refusals else ()
        refused = [] if self.like else [stem for stem in self.refusals if stem not in known_groups]
        return rows, (*groups.names, *refused), (*sizes, *[0] * len(refused))

    def _nothing_left(self) -> str:
        owner = self.table.source or "The table"
        if self.refusals:
            return f"No file of {owner} has usable rows. {next(iter(self.refusals.values()))}"
        if not len(self.table.lines):
            return f"{owner} has no rows of data."
        for name, column in self.numbers.items():
            if np.isnan(column).all():
                return f"{owner} has no values in column '{name}'."
        return (
            f"{owner} has no usable row for {self.response}: `where` leaves out {self.excluded}, "
            f"and {self.dropped} lack a value in a column that is used."
        )

    def _axis_label(self, name: str) -> str:
        title = self.spec.labels.get(name, self.table.titles.get(name, name))
        if name == self.response and self.spec.out_of and name not in self.spec.labels:
            return self._share_label(self.spec.out_of)
        if name not in self.origins:
            return title
        start, unit = self.origins[name]
        return f"{title} ({unit} since {start})"

    def _share_label(self, out_of: str) -> str:
        sides = ((self.response, self.query.responses[self.response]), (out_of, self.query.out_of))
        return " / ".join(f"({text})" if isinstance(node, Call) else text for text, node in sides)

    def _reading(self) -> tuple[str, ...]:
        notes = [f"Column '{name}' {v.note}." for name, v in self.table.values.items() if v.note]
        notes += [note for pair in self.table.labels.items() for note in lookalikes(*pair)]
        counted = [
            f"Column '{name}' is counted in {unit} since {start}."
            for name, (start, unit) in self.origins.items()
        ]
        for key, parts in ((self.response, self.query.y_error), *self.query.x_error.items()):
            notes += [
                f"The error bars of {key} are column {node.name}; "
                f"write {node.name}.0 to mean the number."
                for node in (*parts.own, *parts.common)
                if isinstance(node, Name) and node.name.isdigit()
            ]
        if isinstance(trials := self.query.out_of, Name) and trials.name.isdigit():
            notes.append(
                f"The trials are column {trials.name}; write {trials.name}.0 to mean the number."
            )
        if self.spec.date_format and not self.origins:
            notes.append("`date_format` fits none of the columns in use, so it had no effect.")
        return (*self.table.reading, *notes, *counted, *self.notes)
