"""Sorting the rows under a header into data, rows to pass over, and faults."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from regpipe.data.names import find
from regpipe.data.read.kinds import (
    COMMENT,
    TextRow,
    filled,
    is_datum,
    is_missing,
    is_text,
    is_time,
    is_wordy,
)
from regpipe.data.read.layout import TableLayout
from regpipe.data.read.numerals import Strings, flags, literal
from regpipe.data.read.summaries import MOST_ROWS, first_summary
from regpipe.data.table import ColumnRequest, Labels, RawTable, Values, place
from regpipe.errors import InputError, listing
from regpipe.types import Flags, Indices

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?|sum|summe|gesamt|somme|mean|average|avg|mittelwert|moyenne", re.I
)
_STATISTIC = re.compile(
    rf"{_TOTAL.pattern}|median|min(imum)?|max(imum)?|count|std?\.? ?dev|std|sd|sem", re.I
)
_STATISTIC_FIRST = re.compile(rf"({_STATISTIC.pattern})(?! ?\d)\b", re.I)
_SHEET_ERROR = re.compile(r"#(N/?A|DIV/0|VALUE|REF|NAME|NUM|NULL)[!?]?|#+$", re.I)
_NO_TIME = re.compile(r"0?0:00(:00(\.0+)?)?")


class InterruptedTableError(Exception):
    """Text stands amid the rows of a table whose end has not been looked for."""


class Body:
    """Keeps account of every row that is not data, so that none vanishes unreported."""

    def __init__(
        self, source: str, layout: TableLayout, wanted: ColumnRequest, measured: bool
    ) -> None:
        """Only `measured` rows may end in a summary: those of a matrix or of unknowns do not."""
        self.source, self.layout, self.measured = source, layout, measured
        self.values = {name: find(name, layout.columns, source) for name in wanted.values}
        self.labels = {name: find(name, layout.columns, source) for name in wanted.labels}
        self.wanted = sorted({*self.values.values(), *self.labels.values()})
        self.skipped: dict[str, list[int]] = defaultdict(list)
        # Pasting two exports together repeats what stood above the first.
        self._above = {row.key for row in layout.above}
        self._texts = [i for i in range(len(layout.columns)) if i not in layout.numeric]
        self._closing: list[TextRow] = []

    def doubtful(self, lines: Strings, initials: NDArray[np.uint8], separator: str) -> Flags:
        """The lines that may be blank, a comment, a second heading or a summary."""
        firsts = {re.split('["\n]', next(filter(None, key), ""))[0] for key in self._above}
        blank = rf'[\pC\pZ"{literal(separator)}]'
        words = "|".join([rf"(?i:{_STATISTIC.pattern})[:.]*", *map(literal, firsts)])
        pattern = rf"^{blank}*(?:\D*$|#|%|//|\x{{feff}}|(?:{words})(?:{blank}|$))"
        # Most lines begin with a number, which their first byte shows at little cost.
        numerals = set("+-.0123456789") - {separator, *(first[:1] for first in firsts)}
        found = np.isin(np.arange(256), list(map(ord, numerals)), invert=True).take(initials)
        found[found] = flags(pc.match_substring_regex(lines.filter(found), pattern))
        return found

    def data(self, rows: Iterable[TextRow], last: bool, others: int = 0) -> list[TextRow]:
        """The rows of data, beside so many others known to be. The last may end in a footer."""
        rows = list(rows)
        blanks = {row.line for row in rows if not filled(row.cells)}
        kept = [row for row in rows if row.line >= self.layout.start and not self._passed_over(row)]
        if last:
            self._take_footer(kept)
            self._closing = kept[-MOST_ROWS - 3 :]
        if not self.layout.bounded and any(self._interrupts(row, blanks) for row in kept):
            raise InterruptedTableError
        self._refuse_subtotals(kept, len(kept) + others)
        return [row._replace(cells=self._cells(row)) for row in kept]

    def table(
        self, lines: Indices, values: Mapping[str, Values], labels: Mapping[str, Labels], how: str
    ) -> RawTable:
        """The columns that were read, with their headings and the account of the other lines."""
        titles = {
            name: self.layout.title(index, values[name].unit if name in values else "")
            for name, index in (self.labels | self.values).items()
        }
        table = RawTable(self.source, self.layout.columns, lines, values, labels, titles)
        table = self._without_summary(table) if self.measured else table
        return replace(table, reading=(f"{self.source} was read {how}.", *self._sentences()))

    def _without_summary(self, table: RawTable) -> RawTable:
        """Whatever their labels, closing rows that sum up the others come off."""
        arrays = [column.array for column in table.values.values()]
        # A row with a date of its own is no summary.
        dated = any(not np.isnat(a[-1:]).all() for a in arrays if a.dtype.kind != "f")
        if dated or not arrays or not self._closing:
            return table
        numbers = [a if a.dtype.kind == "f" else np.full(len(a), np.nan) for a in arrays]
        last = table.lines[-len(self._closing) :].tolist()
        set_off = {last.index(line) - len(last) for line in self._set_off() if line in last}
        count = first_summary(numbers, set_off)
        self.skipped["a summary of the rows above"] += table.lines[count:].tolist()
        return table if count == len(table.lines) else table.head(count)

    def _set_off(self) -> list[int]:
        """The lines at which the closing rows first skip a line, and first lose their label."""
        rows = self._closing
        lines = [b.line for a, b in pairwise(rows) if b.line > a.line + a.span]
        lines = lines if len(lines) == 1 else []
        for index in self._texts:
            labels = ("".join(row.key[index : index + 1]) for row in rows)
            named = takewhile(lambda label: label and not _STATISTIC_FIRST.match(label), labels)
            if 3 <= (count := len(list(named))) < len(rows):
                lines.append(rows[count].line)
        return lines

    def _interrupts(self, row: TextRow, blanks: set[int]) -> bool:
        own = [row.cells[index] for index in self.layout.numeric[:1] if index < len(row.cells)]
        misfit = self.layout.fitted(row.cells) is None
        title = row.line - 1 in blanks and is_wordy(row.cells)
        return misfit or title or any(map(is_text, own))

    def _sentences(self) -> list[str]:
        header, units = self.layout.header, self.layout.units
        sentences = [
            f"The header is on line {header.line}"
            + (f", the units on line {units.line}." if units else ".")
            if header
            else "The columns are named by their numbers, and no line is taken as a header."
        ]
        used = {row.line for row in (header, units) if row}
        above = [row.line for row in self.layout.above if row.line not in used]
        skipped = {"text above the data": above, **self.skipped}
        for lines, what in sorted((sorted(lines), what) for what, lines in skipped.items()):
            if lines:
                noun, verb = ("Line", "was") if len(lines) == 1 else ("Lines", "were")
                sentences.append(f"{noun} {listing(lines)} {verb} left out as {what}.")
        if (place := self.layout.place) != (1, 1):
            sentences.append(f"This is table {place[0]} of {place[1]} with these columns.")
        if self.layout.end:
            sentences.append(f"From line {self.layout.end} on, all was left out as another block.")
        return sentences

    def _passed_over(self, row: TextRow) -> bool:
        if row.key in self._above:
            if not self.layout.bounded:
                raise InterruptedTableError
            self.skipped["a repeat of the heading"].append(row.line)
        elif COMMENT.match(row.text) and self._is_comment(row):
            self.skipped["a comment"].append(row.line)
        else:
            return not filled(row.cells)
        return True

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
        ending = list(takewhile(partial(may_be_footer, layout=self.layout), rows[:0:-1]))
        labels = set(map(_label, rows[: len(rows) - len(ending)]))
        words = [word for row in ending if (word := _word(row, _STATISTIC))]
        # A sample may be called Max, and a group `total`.
        summary = any(map(_TOTAL.fullmatch, words)) and not labels & set(words)
        summary &= len(set(words)) == len(words)
        for row in ending:
            if _is_unread(row, self.layout):
                what = "a time with no reading"
            elif _is_remark(row, self.layout):
                what = "a footer"
            elif summary:
                what = "a summary of the rows above"
            else:
                break
            self.skipped[what].append(rows.pop().line)

    def _refuse_subtotals(self, rows: list[TextRow], count: int) -> None:
        """Under a column that is not read, nothing else would tell them from data."""
        if not self._texts or self._texts[0] in self.labels.values():
            return
        totals = [row for row in rows if _word(row, _TOTAL)]
        if totals and 2 * len(totals) < count:
            row, column = totals[0], self.layout.columns[self._texts[0]]
            word = _label(row)
            if self._texts[0] < len(row.cells) and word in row.cells[self._texts[0]]:
                raise InputError(
                    f"{place(self.source, row.line)}: '{word}' looks like a summary of other rows. "
                    f"Delete such rows, or choose the rows with `where`, as in "
                    f'`{column}` != "{word}".'
                )

    def _cells(self, row: TextRow) -> list[str]:
        """A cell for each column. A row that does not fit is refused, unless it has no value."""
        layout, count = self.layout, len(row.cells)
        columns = len(layout.columns)
        if row.unclosed:
            raise InputError(
                f"{place(self.source, row.line)}: a quote opens here and does not close at the "
                'end of its cell. Remove it, or write it as "" inside a quoted cell.'
            )
        if (cells := layout.fitted(row.cells)) is not None:
            return cells
        if all(map(is_missing, row.cells)):
            return [""] * columns
        count = count if count < columns else max(filled(row.cells), columns + 1)
        at = (
            f"Column '{layout.columns[count]}' is the first without one."
            if count < columns
            else f"Column {columns + 1} is the first too many."
        )
        raise InputError(
            f"{place(self.source, row.line)}: the row has {count} cell{'s' * (count != 1)}, but "
            f"the table has {columns} columns. {at} Give each row one cell for each column, "
            "quote any cell that holds the separator, or set `separator`."
        )


def may_be_footer(row: TextRow, layout: TableLayout) -> bool:
    return _is_remark(row, layout) or _is_unread(row, layout) or bool(_word(row, _STATISTIC))


def _is_remark(row: TextRow, layout: TableLayout) -> bool:
    first = next(filter(None, row.key), "")
    if not is_text(first) or _SHEET_ERROR.match(first):
        return False
    misfit, wordy = len(row.cells) != layout.width, is_wordy(row.key)
    if 0 in layout.numeric and layout.width > 1:
        return misfit or wordy or first.endswith(":")
    return misfit and wordy


def _is_unread(row: TextRow, layout: TableLayout) -> bool:
    """An instrument that is stopped early still lists the times that it had planned, or zeros."""
    cells = list(filter(None, row.key))
    if len(cells) != 1 or len(layout.numeric) < 2 or not is_datum(cells[0]):
        return False
    stub = len(row.cells) == 1 and (layout.width > 2 or is_time(cells[0]))
    return stub or bool(_NO_TIME.fullmatch(cells[0]))


def _label(row: TextRow) -> str:
    """The first cell that holds anything, if it could be a word."""
    first = next(cell for cell in row.cells if cell.strip()).strip()
    return first.rstrip(":.") if first[0].isalpha() else ""


def _word(row: TextRow, words: re.Pattern[str]) -> str:
    label = _label(row)
    return label if words.fullmatch(label) else ""
