"""Any source, as the keys `missing`, `columns` and `timezone` have it read."""

from dataclasses import replace

import numpy as np

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import matches
from regpipe.data.read import clocks
from regpipe.data.read.codes import suspected_codes, without_codes
from regpipe.data.table import ColumnRequest, KeyNeededError, Labels, RawTable, TableReader, Values
from regpipe.errors import InputError
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Node, names
from regpipe.expressions.parse import parse
from regpipe.types import Flags

ROW = "row"  # under `columns`, counts the rows from 1


class KeyedReader:
    def __init__(self, source: TableReader, spec: DatasetSpec) -> None:
        self.source, self.spec, self.name = source, spec, source.name
        # A new column takes the place of one with its name, which its expression may use.
        self.columns = (*source.columns, *(c for c in spec.columns if c not in source.columns))

    def read(self, wanted: ColumnRequest) -> RawTable:
        new = {name: self._new_name(name) for name in (*wanted.values, *wanted.labels)}
        formulas, inputs = self._needed([name for name in new.values() if name])
        values = tuple(dict.fromkeys([*(name for name in wanted.values if not new[name]), *inputs]))
        labels = tuple(name for name in wanted.labels if not new[name])
        if not values and not labels:
            labels = tuple(filter(None, self.source.columns))[:1]  # for the number of rows
        table = self.source.read(wanted._replace(values=values, labels=labels))
        if codes := self.spec.missing:
            coded = {name: without_codes(column, codes) for name, column in table.values.items()}
            table = replace(table, values=coded)
        if self.spec.file and "" not in (codes or ()):
            table = self._filled_down(table)
        columns = dict(table.values)
        for name, node in formulas.items():
            columns[name] = self._computed(name, node, columns, len(table.lines))
        for name in wanted.values:
            if name in self.spec.predictors and not new[name]:
                columns[name] = self._as_times(table, name)
        numbered = {key: Labels.of(columns[new[key]].array) for key in wanted.labels if new[key]}
        return replace(
            table,
            columns=self.columns,
            values={name: columns[new[name] or name] for name in wanted.values},
            labels={**table.labels, **numbered},
            titles={name: title for name, title in table.titles.items() if not new.get(name)},
        )

    def _new_name(self, name: str) -> str:
        """The entry of `columns` that a name finds, if any."""
        found = [self.columns[i] for i in matches(name, self.columns)] if self.spec.columns else []
        return found[0] if len(found) == 1 and found[0] in self.spec.columns else ""

    def _needed(self, asked: list[str]) -> tuple[dict[str, Node], list[str]]:
        """The expressions behind these new columns, in order, and the source's columns in them."""
        formulas, needed = {}, dict.fromkeys(asked)
        for name, text in reversed(self.spec.columns.items()):
            if name in needed:
                del needed[name]
                formulas[name] = parse(text, euler="e" not in self.columns)
                needed |= dict.fromkeys(names(formulas[name]))
        inputs = [name for name in needed if name != ROW or ROW in self.source.columns]
        return dict(reversed(formulas.items())), inputs

    def _computed(self, name: str, node: Node, columns: dict[str, Values], count: int) -> Values:
        """A row lacks a value if an input does. It is unreadable if an input is, or is a code."""
        text = self.spec.columns[name]
        inputs = {key: columns.get(key) or Values(np.arange(1.0, count + 1)) for key in names(node)}
        empty, faults = np.zeros(count, dtype=bool), {}
        for key, column in inputs.items():
            if column.array.dtype.kind != "f":
                raise InputError(f"columns: '{name}' needs numbers, but '{key}' holds times.")
            empty |= np.isnan(column.array)
            checked = self.spec.missing != () and key in columns
            coded = np.isin(column.array, suspected_codes(column.array) if checked else [])
            cells = {row: f"{column.array[row]:g}" for row in np.flatnonzero(coded).tolist()}
            for row, cell in (cells | dict(column.unreadable)).items():
                faults[row] = f"{text} where {key} is {cell}"
        result = evaluate(node, {key: column.array for key, column in inputs.items()})
        array = np.where(empty, np.nan, np.asarray(result, dtype=np.float64))
        for row in np.flatnonzero(~np.isfinite(array) & ~empty).tolist():
            faults.setdefault(row, f"{text} = {array[row]}")
        array[list(faults)] = np.nan
        return Values(array, faults, note=f"was computed as {text}")

    def _filled_down(self, table: RawTable) -> RawTable:
        """A label that is written once for a block of rows belongs to each of them."""
        spec, labels, notes = self.spec, dict(table.labels), []
        for name in (*spec.group_by, *spec.categorical, spec.replicate_of or ""):
            if name in labels and _written_once((codes := labels[name].codes) >= 0, 0.5):
                above = np.maximum.accumulate(np.where(codes >= 0, np.arange(len(codes)), 0))
                labels[name] = labels[name]._replace(codes=codes[above])
                notes.append(f"Each empty cell of column '{name}' was given the label above it.")
        for name in spec.predictors:
            if name in table.values:
                self._refuse_written_once(table, name)
        return replace(table, labels=labels, reading=(*table.reading, *notes))

    def _refuse_written_once(self, table: RawTable, name: str) -> None:
        """Such a number may hold for the rows under it, or have been measured less often."""
        empty = np.isnan(table.values[name].array)
        if not empty.any() or table.values[name].unreadable:
            return
        others = [~np.isnan(column.array) for key, column in table.values.items() if key != name]
        rows = np.flatnonzero(np.any(others, axis=0))
        if np.count_nonzero(~empty[rows]) > 1 and _written_once(~empty[rows], 0.75):
            raise InputError(
                f"{table.place(rows[np.argmax(empty[rows])])}: column '{name}' is empty under "
                "each value, as it is under merged cells. Write the value in every row, or "
                'leave these rows out with `missing: [""]`.'
            )

    def _as_times(self, table: RawTable, name: str) -> Values:
        """A predictor, as dates if its digits are that. A clock that jumps is refused."""
        column, spec = table.values[name], self.spec
        if column.array.dtype.kind == "f" and not column.unit:
            if (dates := clocks.compact_dates(column.array, spec.date_format)) is not None:
                column = column._replace(array=dates, note="was read as dates written as digits")
            elif form := clocks.doubtful_format(column.array):
                raise KeyNeededError(
                    f"{self.name or 'The table'}: the numbers in column '{name}' may be dates. If "
                    f'so, set `date_format`, such as "{form}". If not, copy them to a new column '
                    f'with `columns: {{number: "`{name}`"}}`.',
                    date_format=form,
                )
        if column.array.dtype.kind == "f" or column.utc or spec.timezone:
            return column
        dated = column.array.dtype.kind == "M"
        if change := clocks.clock_change(column.array):
            verb = "Give" if dated else "Write the dates, and give"
            raise KeyNeededError(
                f"{table.place(change[0])}: the clock in column '{name}' jumps here, as it does "
                f"when summer time begins or ends. {verb}"
                f" its zone, as in `timezone: {change[1]}`, or `timezone: UTC` to take the times "
                "as they stand.",
                timezone=change[1],
            )
        # The times of each group may fill one day.
        one_series = not (dated or spec.date_format or spec.group_by or spec.categorical)
        if one_series and (row := clocks.midnight(column.array)):
            raise InputError(
                f"{table.place(row)}: the clock in column '{name}' seems to pass midnight. Write "
                "the date with each time, or set `date_format` to take the times as they stand."
            )
        return column


def _written_once(filled: Flags, share: float) -> bool:
    """Whether the first cell is filled, and empty cells follow at least this share of such."""
    if len(filled) < 3 or not filled[0] or np.count_nonzero(~filled) < 2:
        return False
    return bool(np.count_nonzero(filled[:-1] & ~filled[1:]) >= share * np.count_nonzero(filled))
