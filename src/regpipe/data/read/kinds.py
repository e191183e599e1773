"""A quick look at what one cell or row holds, enough to tell data from headings."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_MISSING = ("NA", "N/A", "#N/A", "#NA", "N.A.", "<NA>", "NaN", "-NaN", "NaT", "Null", "None")
_WORDS = (*_MISSING, "Nil", "Missing", "(blank)", r"\N", "", "-", "--", "---", "–", "—", ".", "?")
MISSING = frozenset(form(word) for word in _WORDS for form in (str, str.lower, str.upper))

COMMENT = re.compile(r"[ \t]*(#+|%+|//)[ \t]*")
SIGNS = "%‰$€£¥₹"
SPACES = " \u00a0\u2007\u2009\u202f"
BELOW, ABOVE = "<≤⩽", ">≥⩾"
LIMIT = f"'?[{BELOW}{ABOVE}]=?[{SPACES}]*"  # what stands before the number of a limit
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"

_NUMBER = (
    rf"['+\-−–]?[{SIGNS}]?[{SPACES}]?[-−]?"
    rf"(?:(?:\d+(?:[.,'’{SPACES}]\d{{3}})*(?:[.,]\d*)?|[.,]\d+)(?:[ed][-+−]?\d+)?|inf|infinity)"
    rf"[{SPACES}]?[{SIGNS}]?"
)
DAYS = r"(?:\.| days?,? )"  # what follows the days of a duration
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?"
_MONTH = rf"(?:{MONTHS})[a-z]*\.?"
_DAY = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d|\d\d?/\d{{4}}"
    rf"|(?:\d{{1,4}}(?:st|nd|rd|th)?[-/. ]+)?{_MONTH}[-/ ]+"
    r"(?:\d\d?(?:st|nd|rd|th)?[-/, ]+)?\d{2,4}"
)
ZONE = r"z|utc|gmt|[-+]\d\d(?::?\d\d)?"
_TIME = re.compile(
    rf"(?:{WEEKDAY})?(?:{_DAY})(?:(?:t|,? +){_CLOCK} ?(?:{ZONE})?)?|(?:\d+{DAYS})?{_CLOCK}",
    re.IGNORECASE,
)
_DATUM = re.compile(f"(?:{LIMIT})?{_NUMBER}|{_TIME.pattern}", re.IGNORECASE)
_LONGEST = 80  # characters


class TextRow(NamedTuple):
    line: int
    cells: list[str]
    text: str = ""  # its first line as typed, in a text file
    span: int = 1  # lines
    unclosed: bool = False  # it opens a quote that does not close as a cell should

    @property
    def key(self) -> tuple[str, ...]:
        """The cells, in the form in which two rows are compared."""
        return tuple(cell.strip().lstrip("\ufeff") for cell in self.cells[: filled(self.cells)])


def filled(cells: Sequence[str]) -> int:
    """The number of cells, up to the last that is not empty."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def is_missing(cell: str) -> bool:
    return cell.strip() in MISSING


def is_time(cell: str) -> bool:
    return len(cell) < _LONGEST and bool(_TIME.fullmatch(cell.strip()))


def is_datum(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time."""
    cell = cell.strip()
    return len(cell) < _LONGEST and bool(_DATUM.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_datum(cell)


def is_wordy(cells: Sequence[str]) -> bool:
    return not any(map(is_datum, cells)) and any(map(is_text, cells))


def rough_number(cell: str) -> float | None:
    """Enough to compare two cells, before the column's decimal mark is known."""
    try:
        return float(cell.replace(",", ".")) if is_datum(cell) else None
    except ValueError:
        return None


def kind_of(cells: Sequence[str]) -> str:
    """What most of a column holds: number, date or text."""
    known = [cell for cell in cells if not is_missing(cell)]
    if 2 * sum(map(is_datum, known)) <= len(known):
        return "text"
    return "date" if 2 * sum(map(is_time, known)) > len(known) else "number"
