"""Numbers from text: decimal marks, thousands, minus signs, percent and currency."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.data.read.kinds import BELOW, LIMIT, SIGNS, SPACES
from regpipe.data.table import Limits, Values
from regpipe.types import Array, Flags

Strings = Any  # an Arrow array of strings; pyarrow has no type stubs

MARKS = {".": "point", ",": "comma"}
OTHER = {".": ",", ",": "."}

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
        self._plain: Array | None = None
        self._sides: Array | None = None
        try:
            self._plain = floats(text)
        except pa.ArrowInvalid:
            text = self._without_limits(text)
            text = self._without_signs(pc.replace_substring_regex(text, "[−–‐‑]", "-"))
        self.text = text
        if self._plain is not None and not pc.any(pc.match_substring(text, ".")).as_py():
            # Whole numbers read alike under both marks, and need no search.
            self.valid = dict.fromkeys(MARKS, present(text))
            self.ambiguous = dict.fromkeys(MARKS, np.zeros(len(text), dtype=bool))
            return
        self.valid = {mark: matching(text, _pattern(mark)) for mark in MARKS}
        # Cells such as 1,234, which each mark reads as another number.
        self.ambiguous = {
            mark: matching(text, rf"[-+]?[1-9]\d?\d?[{mark}]\d\d\d") for mark in MARKS
        }

    def proven_mark(self) -> str | None:
        """The mark that more cells need, if any do."""
        point, comma = (int((self.valid[m] & ~self.valid[OTHER[m]]).sum()) for m in MARKS)
        return None if point == comma == 0 else "." if point >= comma else ","

    def has_thousands(self, mark: str) -> bool:
        """Whether a cell such as 1,234.5 proves that the other mark groups thousands."""
        proving = self.text.filter(self.valid[mark] & ~self.valid[OTHER[mark]])
        return bool(pc.any(pc.match_substring(proving, OTHER[mark])).as_py())

    def points_look_like_thousands(self) -> bool:
        """Whoever writes 950 with no decimals writes neither 1.200 nor, far below it, 1.035."""
        whole, dotted = matching(self.text, r"[-+]?[1-9]\d\d?"), self.ambiguous["."]
        if not whole.any():
            return False
        largest, smallest = (np.abs(floats(self.text.filter(rows))) for rows in (whole, dotted))
        padded = (dotted & matching(self.text, ".*0")).any()
        return bool(padded or largest.max() > 10 * smallest.min())

    def values(self, mark: str) -> Values:
        notes = ["decimal commas"] if mark == "," else []
        if self.ambiguous[OTHER[mark]].any() or self.has_thousands(mark):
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
        text = pc.if_else(self.valid[mark], self.text, None)
        text = pc.replace_substring_regex(text, f"[{OTHER[mark]}'’{SPACES}]", "")
        text = pc.replace_substring_regex(pc.replace_substring(text, ",", "."), "[dD]", "e")
        return floats(text)

    def ambiguity(self) -> AmbiguousCellError:
        mark = "," if self.ambiguous[","].any() and self.proven_mark() != "," else "."
        row = int(np.argmax(self.ambiguous[mark]))
        return AmbiguousCellError(
            row,
            f'Set `decimal: "{mark}"` if the {MARKS[mark]} is a decimal mark, or `decimal: '
            f'"{OTHER[mark]}"` if the number is {self.text[row].as_py().replace(mark, "")}.',
            decimal=OTHER[mark] if matching(self.text, r"[-+]?[1-9]\d\d?").any() else mark,
        )

    def _without_limits(self, text: Strings) -> Strings:
        """The numbers of limits are read as the others are, and have a say in the decimal mark."""
        limited = matching(text, f"{LIMIT}.*")
        if not limited.any():
            return text
        self._sides = limited - 2.0 * matching(text, f"'?[{BELOW}].*")
        return pc.replace_substring_regex(text, f"^{LIMIT}", "", max_replacements=1)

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
    ambiguous = {mark for mark in MARKS if column.ambiguous[mark].any()}
    if own := column.proven_mark():
        # Among 1.52 and 1.63, 1,745 is as likely a slip as a thousand.
        return own if OTHER[own] not in ambiguous or column.has_thousands(own) else None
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
