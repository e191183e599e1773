"""Numbers from text: decimal marks, thousands, minus signs, percent and currency."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.data.read.kinds import ABOVE, BELOW, LIMIT, SIGNS, SPACES
from regpipe.data.table import Limits, Values
from regpipe.types import Array, Flags

Strings = Any  # an Arrow array of strings; pyarrow has no type stubs

MARKS = {".": "point", ",": "comma"}
OTHER = {".": ",", ",": "."}

_HEAD = 200  # cells, which mostly settle what a search of all would
_EXPONENT = r"(?:[eEdD][-+]?\d+)?"


class AmbiguousCellError(Exception):
    """A row that reads two ways, and the sentences that say how to settle it."""

    def __init__(self, row: int, remedy: str, **guess: str) -> None:
        self.row, self.remedy, self.guess = row, remedy, guess


def flags(booleans: Any) -> Flags:
    """Arrow's booleans as numpy's, with False for null."""
    return booleans.fill_null(False).to_numpy(zero_copy_only=False)


def present(text: Strings) -> Flags:
    return flags(text.is_valid())


def literal(text: str) -> str:
    """As `re.escape`, for Arrow's patterns."""
    return "".join(rf"\x{{{ord(letter):x}}}" for letter in text)


def matching(text: Strings, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def floats(text: Strings) -> Array:
    """Correctly rounded values, with NaN for null."""
    return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)


class Numerals:
    """A column of trimmed text, null where missing, and how it reads under each decimal mark."""

    def __init__(self, text: Strings) -> None:
        self.unit = ""
        self._sides: Array | None = None
        self.text = text = self._without_limits(text)
        self._plain: Array | None = None
        self._matches: dict[str, Flags] = {}
        try:
            self._plain = floats(text)
        except pa.ArrowInvalid:
            self.text = self._without_signs(pc.replace_substring_regex(text, "[−–‐‑]", "-"))

    def valid(self, mark: str) -> Flags:
        # Whole numbers read alike under both marks, and need no search.
        whole = self._plain is not None and not self._has(".")
        return present(self.text) if whole else self._matching(_pattern(mark))

    def ambiguous(self, mark: str) -> Flags:
        """Cells such as 1,234, which each mark reads as another number."""
        if not self._has(mark):
            return np.zeros(len(self.text), bool)
        return self._matching(rf"[-+]?[1-9]\d?\d?[{mark}]\d\d\d")

    def _has(self, mark: str) -> bool:
        if self._plain is not None and mark == ",":
            return False
        return any(
            pc.any(pc.match_substring(t, mark)).as_py() for t in (self.text[:_HEAD], self.text)
        )

    def _matching(self, pattern: str) -> Flags:
        if pattern not in self._matches:
            self._matches[pattern] = matching(self.text, pattern)
        return self._matches[pattern]

    def proven_mark(self) -> str | None:
        """The mark that more cells need, if any do."""
        head = self.text[:_HEAD]
        if (
            self._plain is not None
            and (matching(head, _pattern(".")) > matching(head, _pattern(","))).any()
        ):
            return "."  # and no cell needs the comma
        point, comma = (int((self.valid(m) & ~self.valid(OTHER[m])).sum()) for m in MARKS)
        return None if point == comma == 0 else "." if point >= comma else ","

    def has_thousands(self, mark: str) -> bool:
        """Whether a cell such as 1,234.5 proves that the other mark groups thousands."""
        if not self._has(OTHER[mark]):
            return False
        proving = self.text.filter(self.valid(mark) & ~self.valid(OTHER[mark]))
        return bool(pc.any(pc.match_substring(proving, OTHER[mark])).as_py())

    def points_look_like_thousands(self) -> bool:
        """Whoever writes 950 with no decimals writes neither 1.200 nor, far below it, 1.035."""
        whole, dotted = matching(self.text, r"[-+]?[1-9]\d\d?"), self.ambiguous(".")
        if not whole.any():
            return False
        largest, smallest = (np.abs(floats(self.text.filter(rows))) for rows in (whole, dotted))
        padded = (dotted & matching(self.text, ".*0")).any()
        return bool(padded or largest.max() > 10 * smallest.min())

    def values(self, mark: str) -> Values:
        notes = ["decimal commas"] if mark == "," else []
        if self.ambiguous(OTHER[mark]).any() or self.has_thousands(mark):
            notes.append(f"{MARKS[OTHER[mark]]}s between thousands")
        if self.unit:
            notes.append(f"{self.unit} taken as its unit")
        note = f"was read with {' and '.join(notes)}" if notes else ""
        array, limits = self._read(mark), None
        if self._sides is not None:
            rows = np.flatnonzero((self._sides != 0) & np.isfinite(array))
            limits = Limits(rows, self._sides[rows], array[rows])
            array = np.where(self._sides != 0, np.nan, array)
        return Values(array, unit=self.unit, note=note, limits=limits)

    def _read(self, mark: str) -> Array:
        """The values, with NaN where a cell is no number under this mark."""
        if self._plain is not None and mark == ".":
            return self._plain
        text = pc.if_else(self.valid(mark), self.text, None)
        text = pc.replace_substring_regex(text, f"[{OTHER[mark]}'’{SPACES}]", "")
        text = pc.replace_substring_regex(pc.replace_substring(text, ",", "."), "[dD]", "e")
        return floats(text)

    def ambiguity(self) -> AmbiguousCellError:
        mark = "," if self.ambiguous(",").any() and self.proven_mark() != "," else "."
        row = int(np.argmax(self.ambiguous(mark)))
        return AmbiguousCellError(
            row,
            f'Set `decimal: "{mark}"` if the {MARKS[mark]} is a decimal mark, or `decimal: '
            f'"{OTHER[mark]}"` if the number is {self.text[row].as_py().replace(mark, "")}.',
            decimal=OTHER[mark] if matching(self.text, r"[-+]?[1-9]\d\d?").any() else mark,
        )

    def _without_limits(self, text: Strings) -> Strings:
        """The numbers of limits are read as the others are, and have a say in the decimal mark."""
        first = pc.utf8_slice_codeunits(text, 0, 1)
        suspects = flags(pc.is_in(first, pa.array(list(f"'{BELOW}{ABOVE}"))))
        cells = text.filter(suspects).dictionary_encode()  # a few limits, many times over
        limited = matching(cells.dictionary, f"{LIMIT}.*")
        if not limited.any():
            return text
        self._sides = np.zeros(len(text))
        sides = limited - 2.0 * matching(cells.dictionary, f"'?[{BELOW}].*")
        self._sides[suspects] = sides[cells.indices.to_numpy()]
        bare = pc.replace_substring_regex(cells.dictionary, f"^{LIMIT}", "", max_replacements=1)
        return pc.replace_with_mask(text, pa.array(suspects), bare.take(cells.indices))

    def _without_signs(self, text: Strings) -> Strings:
        """The commonest percent or currency sign becomes the unit. Any other stays, as text."""
        text = pc.replace_substring_regex(text, "^'", "")
        signs = pc.struct_field(pc.extract_regex(text, f"(?P<sign>[{SIGNS}])"), "sign").drop_null()
        sign = max(SIGNS, key=signs.to_pylist().count)
        if 2 * matching(signs, f"[{sign}]").sum() < len(text) - text.null_count:
            return text
        self.unit = sign
        pattern = f"^([-+]?)[{sign}][{SPACES}]?|[{SPACES}]?[{sign}]$"
        bare = pc.replace_substring_regex(text, pattern, r"\1", max_replacements=1)
        if sign not in "%‰":
            return bare
        # Among percentages, a bare 0.5 may be 50% or 0.5%, so it is made unreadable.
        signed = pc.or_(pc.match_substring(text, sign), pc.equal(text, "0"))
        return pc.if_else(signed, bare, pc.if_else(text.is_valid(), "no sign", None))


def choose_mark(
    column: Numerals, in_use: set[str], elsewhere: Callable[[], set[str]], semicolons: bool
) -> str | None:
    """A column's decimal mark, or None if it can be read two ways.

    The column's own cells decide, then the marks proven by the columns in use. The file's other
    columns may confirm a decimal mark, but are not trusted to turn one into thousands.
    """
    if own := column.proven_mark():
        # Among 1.52 and 1.63, 1,745 is as likely a slip as a thousand.
        return own if not column.ambiguous(OTHER[own]).any() or column.has_thousands(own) else None
    ambiguous = {mark for mark in MARKS if column.ambiguous(mark).any()}
    if not ambiguous:
        return "."
    if len(ambiguous) > 1:
        return None
    if len(in_use) == 1 and (semicolons or ambiguous == {","} or in_use == ambiguous):
        return next(iter(in_use))
    if proven := in_use or elsewhere():
        return ambiguous.pop() if proven == ambiguous else None
    if ambiguous == {"."} and not semicolons and not column.points_look_like_thousands():
        return "."
    return None


def _pattern(mark: str) -> str:
    other = OTHER[mark]
    grouped = rf"[1-9]\d?\d?(?:(?:[{other}]\d\d)*(?:[{other}]\d\d\d)+|(?:['’{SPACES}]\d\d\d)+)"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[-+]?(?:(?:{digits}){_EXPONENT}|(?i:inf|infinity))"
