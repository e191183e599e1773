"""One sheet of an Excel or OpenDocument workbook."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import python_calamine as calamine

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import folded, replicate_name
from regpipe.data.read.body import Body
from regpipe.data.read.cells import CellReader, RawColumn, as_text
from regpipe.data.read.kinds import TextRow
from regpipe.data.read.layout import ROWS, SAMPLE, TableLayout, are_alike, find_layout
from regpipe.data.read.tables import choose_table
from regpipe.data.table import ColumnRequest, KeyNeededError, Labels, RawTable
from regpipe.errors import InputError, listing, suggest

_CELLS = 100_000_000  # one stray cell far away makes a small file a vast sheet


class WorkbookReader:
    def __init__(self, path: Path, name: str, spec: DatasetSpec, hints: Sequence[str]) -> None:
        self.name, self.spec = name, spec
        try:
            with path.open("rb") as stream:
                book = calamine.CalamineWorkbook.from_filelike(stream)
            self.sheet, layout = self._choose_sheet(book, hints)
        except calamine.CalamineError as error:
            raise InputError(
                f"{name} cannot be opened as a workbook ({error}). "
                "Save it again as xlsx, without a password."
            ) from None
        self.grid = _grid(self.sheet, None)
        self.rows = list(_rows(self.grid))
        self.layout = self._with_merged_headings(choose_table(self.rows, layout, hints, spec, name))
        self.columns = self.layout.columns

    def read(self, wanted: ColumnRequest) -> RawTable:
        body = Body(self.name, self.layout, wanted, bool(self.spec.y))
        grid, rows = list(self.grid), list(self.rows)
        for line in _fill_merged(grid, self.sheet, body):
            rows[line - 1] = TextRow(line, list(map(as_text, grid[line - 1])))
        rows = body.data(rows[: self.layout.end - 1 if self.layout.end else None], last=True)
        lines = np.array([row.line for row in rows], dtype=np.intp)
        columns = {
            name: RawColumn.of_objects([grid[row.line - 1][index] for row in rows])
            for name, index in body.values.items()
        }
        labels = {
            name: Labels.of(np.array([row.cells[index] for row in rows], dtype=object))
            for name, index in body.labels.items()
        }
        values = CellReader(self.name, self.spec).read(columns, lines)
        return body.table(lines, values, labels, f"from its sheet '{self.sheet.name}'")

    def _with_merged_headings(self, layout: TableLayout) -> TableLayout:
        """The columns of numbers under one merged heading are numbered as its replicates."""
        columns, data = list(layout.columns), self.rows[layout.start - 1 :][:SAMPLE]
        for (top, left), (_, right) in _merged_ranges(self.sheet):
            under = [index for index in layout.numeric if left <= index <= right]
            if not (layout.header and layout.header.line == top + 1 and len(under) > 1):
                continue
            # Under `Mean` and `SD` they are no replicates, as they are under `Run 1` and `Run 2`.
            kinds = {layout.units.cells[index] if layout.units else "" for index in under}
            if len({re.sub(r"\d+|\b\w\b|\bI+\b", "", kind) for kind in kinds}) > 1:
                columns[left + 1 : right + 1] = [""] * len(columns[left + 1 : right + 1])
            elif heading := columns[left]:
                # With the first left as it is, a config must say what the others are.
                skip = not are_alike(data, *under)
                for number, index in list(enumerate(under, 1))[skip:]:
                    columns[index] = replicate_name(heading, number)
        return replace(layout, columns=tuple(columns))

    def _choose_sheet(self, book: Any, hints: Sequence[str]) -> tuple[Any, TableLayout]:
        """The sheet that is named, or else the only one that holds the most of the columns."""
        names = [s.name for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        if (asked := self.spec.sheet) is not None:
            named = [name for name in names if folded(name) == folded(asked)]
            if not named:
                raise InputError(f"{self.name} has no sheet '{asked}'. {suggest(asked, names)}")
            names = named
        tables = []
        for sheet in (_sheet(book, name) for name in names):
            if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > _CELLS:
                raise InputError(
                    f"Sheet '{sheet.name}' of {self.name} spans over {_CELLS:,} cells. "
                    "Delete the stray cells far from the table, or save it as CSV."
                )
            if layout := find_layout(_rows(_grid(sheet, ROWS)), hints):
                tables.append((sheet, layout))
        if not tables:
            raise InputError(f"{self.name} holds no rows of numbers.")
        most = max(layout.found for _, layout in tables)
        best = [(sheet, layout) for sheet, layout in tables if layout.found == most]
        if len(best) > 1:
            sheets = listing(f"'{sheet.name}'" for sheet, _ in best)
            message = f"{self.name} has tables on {sheets}. Choose one with `sheet`."
            raise KeyNeededError(message, sheet=best[0][0].name)
        return best[0]


def _sheet(book: Any, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _grid(sheet: Any, rows: int | None) -> list[list[Any]]:
    """The cells from A1 on, with an error such as #DIV/0! as its text."""
    grid = sheet.to_python(skip_empty_area=False, nrows=rows, preserve_errors=True)
    return [[c.value if isinstance(c, calamine.CellError) else c for c in row] for row in grid]


def _rows(grid: list[list[Any]]) -> Iterator[TextRow]:
    return (TextRow(line, list(map(as_text, cells))) for line, cells in enumerate(grid, 1))


def _merged_ranges(sheet: Any) -> Sequence[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges or ()
    except (calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        return ()


def _fill_merged(grid: list[list[Any]], sheet: Any, body: Body) -> set[int]:
    """A cell merged down belongs to each row with a reading of its own. Returns their lines."""
    copies = [
        (row, left, grid[top][left])
        for (top, left), (bottom, _) in _merged_ranges(sheet)
        if left in body.wanted and top + 1 >= body.layout.start
        for row in range(top + 1, min(bottom + 1, len(grid)))
        if not body.values or any(grid[row][index] != "" for index in body.values.values())
    ]
    for row, column, cell in copies:
        grid[row] = [*grid[row][:column], cell, *grid[row][column + 1 :]]
    return {row + 1 for row, _, _ in copies}
