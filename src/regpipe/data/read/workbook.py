"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import python_calamine as calamine

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import folded
from regpipe.data.read.body import Body
from regpipe.data.read.cells import CellReader, RawColumn, as_text
from regpipe.data.read.kinds import TextRow
from regpipe.data.read.layout import ROWS, TableLayout, find_layout
from regpipe.data.table import ColumnRequest, Labels, RawTable
from regpipe.errors import InputError, listing, suggest

_CELLS = 100_000_000  # one stray cell far away makes a small file a vast sheet


class WorkbookReader:
    def __init__(self, path: Path, name: str, spec: DatasetSpec, hints: Sequence[str]) -> None:
        self.name, self.spec = name, spec
        try:
            with path.open("rb") as stream:
                book = calamine.CalamineWorkbook.from_filelike(stream)
            self.sheet, self.layout = self._choose_sheet(book, hints)
        except calamine.CalamineError as error:
            raise InputError(
                f"{name} cannot be opened as a workbook ({error}). "
                "Save it again as xlsx, without a password."
            ) from None
        self.columns = self.layout.columns

    def read(self, wanted: ColumnRequest) -> RawTable:
        body = Body(self.name, self.layout, wanted)
        grid = _grid(self.sheet, None)
        for index in body.labels.values():
            _fill_merged(grid, self.sheet, index)
        rows = body.data(_rows(grid), last=True)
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
            raise InputError(f"{self.name} has tables on {sheets}. Choose one with `sheet`.")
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


def _fill_merged(grid: list[list[Any]], sheet: Any, column: int) -> None:
    """A label merged down over several rows belongs to each of them."""
    try:
        ranges = sheet.merged_cell_ranges or ()
    except (calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        return
    for (top, left), (bottom, _) in ranges:
        if left == column:
            for cells in grid[top + 1 : bottom + 1]:
                cells[column] = grid[top][column]
