"""Sorting the rows under a header into data, rows to pass over, and faults."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from regpipe.data.names import find
from regpipe.data.read.kinds import is_datum, is_missing, is_text
from regpipe.data.read.layout import TableLayout, filled
from regpipe.data.read.rows import COMMENT, TextRow
from regpipe.data.table import ColumnRequest, Values, place
from regpipe.errors import InputError, listing

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?|sum|summe|gesamt|somme|mean|average|avg|mittelwert|moyenne", re.I
)
_STATISTIC = re.compile(
    rf"{_TOTAL.pattern}|median|min(imum)?|max(imum)?|count|std?\.? ?dev|std|sd|sem", re.I
)
_SHEET_ERROR = re.compile(r"#(N/?A|DIV/0|VALUE|REF|NAME|NUM|NULL)[!?]?|#+$", re.I)


class Body:
    """Keeps account of every row that is not data, so that none vanishes unreported."""

    def __init__(self, source: str, layout: TableLayout, wanted: ColumnRequest) -> None:
        self.source, self.layout = source, layout
        self.values = {name: find(name, layout.columns, source) for name in wanted.values}
        self.labels = {name: find(name, layout.columns, source) for name in wanted.labels}
        self.skipped: dict[str, list[int]] = defaultdict(list)
        # Pasting two exports together repeats what stood above the first.
        self._above = {_key(row) for row in layout.above}
        self._firsts = {key[0] for key in self._above}
        self._texts = [i for i in range(len(layout.columns)) if i not in layout.numeric]

    def data(self, rows: Iterable[TextRow], last: bool) -> list[TextRow]:
        """The rows of data, each as wide as the header. The last rows may be a footer."""
        kept = []
        for row in rows:
            if row.line < self.layout.start or not filled(row.cells):
                continue
            if row.cells[0].strip(" \t\ufeff") in self._firsts and _key(row) in self._above:
                self.skipped["a repeat of the heading"].append(row.line)
            elif COMMENT.match(row.text) and self._is_comment(row):
                self.skipped["a comment"].append(row.line)
            else:
                kept.append(row)
        if last:
            self._take_footer(kept)
        self._refuse_subtotals(kept)
        return [self._checked(row) for row in kept]

    def titles(self, values: Mapping[str, Values]) -> dict[str, str]:
        """The heading and unit of each column that is read."""
        return {
            name: self.layout.title(index, values[name].unit if name in values else "")
            for name, index in (self.labels | self.values).items()
        }

    def sentences(self) -> list[str]:
        layout = self.layout
        header, units = layout.header, layout.units
        sentences = [
            f"The header is on line {header.line}"
            + (f", the units on line {units.line}." if units else ".")
            if header
            else "The columns are named by their numbers, and no line is taken as a header."
        ]
        used = {row.line for row in (header, units) if row}
        above = [row.line for row in layout.above if row.line not in used]
        for what, lines in {"text above the data": above, **self.skipped}.items():
            if lines:
                noun = "Line" if len(lines) == 1 else "Lines"
                verb = "was" if len(lines) == 1 else "were"
                sentences.append(f"{noun} {listing(sorted(lines))} {verb} left out as {what}.")
        return sentences

    def _is_comment(self, row: TextRow) -> bool:
        """A full row may begin with a label such as #3, or with a spreadsheet's #N/A."""
        first = row.cells[0].strip()
        if len(row.cells) != self.layout.width or not any(map(is_datum, row.cells[1:])):
            return True
        if 0 in self.layout.numeric:
            return not (_SHEET_ERROR.match(first) and first.strip("#"))
        return not re.match(r"#\S" if 0 in self.labels.values() else r"#\d", first)

    def _take_footer(self, rows: list[TextRow]) -> None:
        """Closing text, and summary rows such as a total, come off the end."""
        end = len(rows)
        while end > 1 and (self._is_remark(rows[end - 1]) or self._word(rows[end - 1], _STATISTIC)):
            end -= 1
        labels = {self._label(row) for row in rows[:end]}
        ending = rows[end:]
        words = [word for row in ending if (word := self._word(row, _STATISTIC))]
        # A sample may be called Max, and a group `total`.
        summary = any(map(_TOTAL.fullmatch, words)) and not labels & set(words)
        summary &= len(set(words)) == len(words)
        while len(rows) > end and (summary or self._is_remark(rows[-1])):
            row = rows.pop()
            what = "a footer" if self._is_remark(row) else "a summary of the rows above"
            self.skipped[what].append(row.line)

    def _is_remark(self, row: TextRow) -> bool:
        cells = [cell.strip() for cell in row.cells[: filled(row.cells)]]
        first = next(filter(None, cells))
        if not is_text(first) or _SHEET_ERROR.match(first):
            return False
        misfit, wordy = len(row.cells) != self.layout.width, not any(map(is_datum, cells))
        if 0 in self.layout.numeric and self.layout.width > 1:
            return misfit or wordy or first.endswith(":")
        return misfit and wordy

    def _label(self, row: TextRow) -> str:
        """The first cell that holds anything, if it could be a word."""
        first = next(cell for cell in row.cells if cell.strip()).strip()
        return first.rstrip(":.") if first[0].isalpha() else ""

    def _word(self, row: TextRow, words: re.Pattern[str]) -> str:
        label = self._label(row)
        return label if words.fullmatch(label) else ""

    def _refuse_subtotals(self, rows: list[TextRow]) -> None:
        """Under a column that is not read, nothing else would tell them from data."""
        if not self._texts or self._texts[0] in self.labels.values():
            return
        totals = [row for row in rows if self._word(row, _TOTAL)]
        if totals and 2 * len(totals) < len(rows):
            row, column = totals[0], self.layout.columns[self._texts[0]]
            word = self._label(row)
            if row.cells[self._texts[0]].strip().startswith(word):
                raise InputError(
                    f"{place(self.source, row.line)}: '{word}' looks like a summary of other rows. "
                    f"Delete such rows, or choose the rows with `where`, as in "
                    f'`{column}` != "{word}".'
                )

    def _checked(self, row: TextRow) -> TextRow:
        layout, count = self.layout, len(row.cells)
        columns = len(layout.columns)
        if row.unclosed:
            raise InputError(
                f"{place(self.source, row.line)}: a quote opens here and does not close at the "
                'end of its cell. Remove it, or write it as "" inside a quoted cell.'
            )
        if count == columns:
            return row
        # Spare separators are harmless only where no cell can have moved into a gap.
        spare = count == layout.width or columns - 1 in layout.numeric
        if count > columns and filled(row.cells) <= columns and spare:
            return row
        if all(map(is_missing, row.cells)):
            return row._replace(cells=[""] * columns)
        count = count if count < columns else max(filled(row.cells), columns + 1)
        at = (
            f"Column '{layout.columns[count]}' is the first without one."
            if count < columns
            else f"Column {columns + 1} is the first too many."
        )
        raise InputError(
            f"{place(self.source, row.line)}: the row has {count} cell{'s' * (count != 1)}, but "
            "the table has "
            f"{columns} columns. {at} Give each row one cell for each column, quote any cell "
            "that holds the separator, or set `separator`."
        )


def _key(row: TextRow) -> tuple[str, ...]:
    return tuple(cell.strip().lstrip("\ufeff") for cell in row.cells[: filled(row.cells)])
