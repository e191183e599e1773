"""Where a table ends, and which of a file's tables is meant."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import matches
from regpipe.data.read.body import may_be_footer
from regpipe.data.read.kinds import (
    COMMENT,
    TextRow,
    filled,
    is_datum,
    is_text,
    is_wordy,
    rough_number,
)
from regpipe.data.read.layout import SAMPLE, TableLayout, count_names, find_layout
from regpipe.data.table import KeyNeededError
from regpipe.errors import InputError, listing


def choose_table(
    rows: Iterable[TextRow], first: TableLayout, names: Sequence[str], spec: DatasetSpec, file: str
) -> TableLayout:
    """The table that `table` asks for, or else the only one with the columns, with its end."""
    if spec.table == "all" or not first.numeric:
        return replace(first, bounded=True)
    kept = list(_Table(first, names, spec).thinned(rows))
    tables: list[TableLayout] = []
    layout: TableLayout | None = first
    while layout is not None:
        kept = [row for row in kept if row.line >= layout.start]
        end, following = _Table(layout, names, spec).end(kept)
        tables += _side_by_side(replace(layout, end=end, bounded=True), names)
        layout = following
    if spec.table is None and len(tables) > 1:
        lines = list(dict.fromkeys(table.start for table in tables))
        pooled = ", or pool them with `table: all`" * (len(lines) == len(tables))
        raise KeyNeededError(
            f"{file} has {len(tables)} tables with these columns, from line{'s' * (len(lines) > 1)}"
            f" {listing(lines)}. Choose one with `table: 1`{pooled}.",
            table=1,
        )
    number = spec.table or 1
    if number > len(tables):
        raise InputError(f"table: {file} has only {len(tables)} with these columns, not {number}.")
    return replace(tables[number - 1], place=(number, len(tables)))


def _side_by_side(layout: TableLayout, names: Sequence[str]) -> list[TableLayout]:
    """Each part of the header that holds the names, with the other headings blanked."""
    columns = layout.columns
    first = next(filter(None, columns), "")
    names = names or [name for name, count in Counter(columns).items() if name and count > 1]
    starts = [i for i, name in enumerate(columns) if not i or not columns[i - 1] or name == first]
    parts = [
        part
        for part in (range(*ends) for ends in pairwise([*starts, len(columns)]))
        if sum(bool(matches(name, columns[part.start : part.stop])) for name in names)
        >= max(layout.found, 2)
    ]
    if len(parts) < 2:
        return [layout]
    return [
        replace(layout, columns=tuple(name * (i in part) for i, name in enumerate(columns)))
        for part in parts
    ]


class _Table:
    """Tells a table's rows from the gaps between them, and which gap is its end."""

    def __init__(self, layout: TableLayout, names: Sequence[str], spec: DatasetSpec) -> None:
        self.layout, self.names = layout, names
        self.words = [name for name in names if not is_datum(name)]
        predictors = [i for name in spec.predictors for i in matches(name, layout.columns)]
        self.predictor = next(i for i in (*predictors, *layout.numeric) if i in layout.numeric)
        labels = (*spec.group_by, *spec.categorical)
        self.labels = [i for name in labels for i in matches(name, layout.columns)]

    def thinned(self, rows: Iterable[TextRow]) -> Iterator[TextRow]:
        """Without the middle of each long run of data, so that a large file is not held."""
        for is_data, run in groupby(rows, self._is_data):
            last = None
            for count, row in enumerate(run):
                if is_data and count >= SAMPLE:
                    last = row
                else:
                    yield row
            yield from filter(None, [last])

    def end(self, rows: list[TextRow]) -> tuple[int | None, TableLayout | None]:
        """The first line that is no longer the table's, and the next table with its columns."""
        runs = [(is_data, list(run)) for is_data, run in groupby(rows, self._is_data)]
        runs = runs[1:] if runs and not runs[0][0] else runs
        for index in range(1, len(runs), 2):
            gap, below = runs[index][1], runs[index + 1][1][0] if index + 1 < len(runs) else None
            if not (strangers := self._strangers(gap)):
                continue
            ends = (runs[0][1][0], runs[index - 1][1][-1], below)
            line = strangers[0].line
            if any(map(self._is_header, strangers)):
                if self._is_page_break(gap, strangers, *ends):
                    continue
            elif below is None:
                return self._closing_block(gap, strangers), None
            elif self._is_title(gap, strangers, below):
                return line, replace(self.layout, start=below.line)
            elif not self._has_other_header(strangers, *ends):
                continue
            return line, self._next_table([row for row in rows if row.line >= line])
        return None, None

    def _is_data(self, row: TextRow) -> bool:
        cells = self.layout.fitted(row.cells)
        if cells is None or self.predictor >= len(cells) or not is_datum(cells[self.predictor]):
            return False
        if is_datum(cells[0]):
            return not (self.layout.header and row.cells == self.layout.header.cells)
        return not self._mostly_text(cells)

    def _mostly_text(self, cells: Sequence[str]) -> bool:
        own = [cells[index] for index in self.layout.numeric[:SAMPLE] if index < len(cells)]
        return sum(map(is_text, own)) > sum(map(is_datum, own))

    def _strangers(self, gap: list[TextRow]) -> list[TextRow]:
        """The rows of a gap from the first that cannot be a row of data with a fault."""
        rows = [row for row in gap if filled(row.cells) and not self._is_comment(row)]
        for index, row in enumerate(rows):
            first = next(i for i, cell in enumerate(row.cells) if cell.strip())
            foreign = self.layout.fitted(row.cells) is None or first == self.predictor
            foreign |= self._mostly_text(row.cells) or (_set_off(row, gap) and is_wordy(row.cells))
            if (foreign and is_text(row.cells[first])) or self._is_header(row):
                return rows[index:]
        return []

    def _is_comment(self, row: TextRow) -> bool:
        header = self.layout.header
        return bool(COMMENT.match(row.text)) and not (header and row.key == header.key)

    def _is_header(self, row: TextRow) -> bool:
        if (header := self.layout.header) is None or not filled(row.cells):
            return False
        found = max(self.layout.found, 2)
        return row.key == header.key or (
            not self._is_comment(row) and count_names(row, self.words) >= found
        )

    def _is_page_break(
        self,
        gap: list[TextRow],
        strangers: list[TextRow],
        top: TextRow,
        above: TextRow,
        below: TextRow | None,
    ) -> bool:
        """Whether the heading merely repeats, and the same series goes on under it."""
        if not {row.key for row in strangers} <= {row.key for row in self.layout.above}:
            return False
        if below is None or any(above.key[i : i + 1] != below.key[i : i + 1] for i in self.labels):
            return True
        if _set_off(strangers[0], gap):
            return self._runs_on(top, above, below)
        first, last, following = (row.cells[self.predictor] for row in (top, above, below))
        return following != first or last == first

    def _runs_on(self, *rows: TextRow) -> bool:
        """Whether the predictor keeps its direction through these rows."""
        cells = [row.cells[self.predictor] for row in rows]
        numbers = [rough_number(cell) for cell in cells]
        keys = [
            list(map(float, re.findall(r"\d+", cell))) if None in numbers else [number or 0.0]
            for cell, number in zip(cells, numbers, strict=True)
        ]
        return keys[0] != keys[-1] and keys in (sorted(keys), sorted(keys, reverse=True))

    def _closing_block(self, gap: list[TextRow], strangers: list[TextRow]) -> int | None:
        """A block that is set off from the data. A plain footer is left to the body."""
        if all(may_be_footer(row, self.layout) for row in strangers):
            return None
        # Labelled rows with words for their numbers are faults, wherever they stand.
        words = [row for row in strangers if is_wordy(row.cells)]
        numbers = len(words) < len(strangers)
        titled = any(numbers or filled(row.cells) == 1 for row in words)
        block = 0 in self.layout.numeric or (numbers and len(strangers) > 1)
        return strangers[0].line if titled or (block and _set_off(strangers[0], gap)) else None

    def _is_title(self, gap: list[TextRow], strangers: list[TextRow], below: TextRow) -> bool:
        """A lone cell under an empty row, over more rows of the same columns."""
        cells = list(filter(None, strangers[-1].key))
        lone = len(strangers) == len(cells) == 1 and cells[0] not in below.key
        return lone and _set_off(strangers[0], gap)

    def _has_other_header(
        self, strangers: list[TextRow], top: TextRow, above: TextRow, below: TextRow | None
    ) -> bool:
        """Whether the rows below, which would fit this table, stand under headings of their own."""
        assert below is not None
        under = [index for index, cell in enumerate(below.cells) if is_datum(cell)]
        for row in strangers:
            headings = [row.key[index] for index in under if index < len(row.key)]
            if len(set(filter(is_text, headings))) == len(under) > 1:
                # One row of words amid a series is a note or a fault, and is refused as such.
                parted = strangers[0].line > above.line + above.span
                return len(strangers) > 1 or (parted and not self._runs_on(top, above, below))
        return False

    def _next_table(self, rows: list[TextRow]) -> TableLayout | None:
        index = next((i for i, row in enumerate(rows) if self._is_header(row)), None)
        layout = None if index is None else find_layout(rows[index:], self.names)
        return layout if layout and layout.numeric and layout.header else None


def _set_off(row: TextRow, gap: list[TextRow]) -> bool:
    """Whether an empty row stands between the data and this row."""
    return any(other.line < row.line and not filled(other.cells) for other in gap)
