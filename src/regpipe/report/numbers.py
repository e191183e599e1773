"""Numbers as a paper would print them."""

import math
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, Context, Decimal

_PLAIN_POWERS = range(-3, 6)  # outside these, a power of ten is written
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_EXACT = Context(prec=800, rounding=ROUND_HALF_EVEN)  # room for any float at any decimal place
_DIGITS_WITHOUT_ERROR = 5
_MERE_ROUNDING = 1e-14  # a relative error that only says that the fit is exact


@dataclass(frozen=True)
class Rounding:
    """A last decimal place and a power of ten, which a value shares with its error and limits."""

    place: int
    power: int

    def __call__(self, value: float) -> str:
        return self.digits(value) + (self.factor if math.isfinite(value) else "")

    @property
    def factor(self) -> str:
        return f"×10{str(self.power).translate(_RAISED)}" if self.power else ""

    def digits(self, value: float) -> str:
        if not math.isfinite(value):
            return "" if math.isnan(value) else "∞" if value > 0 else "−∞"
        rounded = Decimal(float(value)).quantize(Decimal(1).scaleb(self.place), context=_EXACT)
        return f"{rounded.scaleb(-self.power, _EXACT):zf}".replace("-", "−")


def rounding(value: float, error: float, digits: int = _DIGITS_WITHOUT_ERROR) -> Rounding:
    """Two digits of the error; with no error, `digits` of the value."""
    size = _power(value, digits) if math.isfinite(value) and value else None
    if _counts(error, value):
        size = _power(error, 2) if size is None else max(size, _power(error, 2))
        place = _power(error, 2) - 1
    elif size is None:
        return Rounding(0, 0)
    else:
        place = size + 1 - digits
    plain = size in _PLAIN_POWERS or (size > 0 and place <= 0)
    return Rounding(place, 0 if plain else size)


def number(value: float, digits: int = 4) -> str:
    return rounding(value, math.nan, digits)(value)


def trimmed(value: float, digits: int) -> Rounding:
    """To at most `digits`, with no zeros at the end that were never given."""
    mantissa = f"{abs(value):.{digits - 1}e}".partition("e")[0]
    return rounding(value, math.nan, max(1, len(mantissa.rstrip("0")) - 1))


def with_error(value: float, error: float, rounded: Rounding) -> str:
    if not _counts(error, value):
        return rounded(value)
    pair = f"{rounded.digits(value)} ± {rounded.digits(error)}"
    return f"({pair}){rounded.factor}" if rounded.power else pair


def fixed(value: float, decimals: int) -> str:
    return number(value) if abs(value) >= 1e9 else Rounding(-decimals, 0)(value)


def from_limits(value: float, lower: float, upper: float) -> Rounding:
    """For a value with an interval and no standard error: an interval is about four errors wide."""
    width = upper - lower
    return rounding(
        value, min(value - lower, upper - value) / 2 if math.isinf(width) else width / 4
    )


def near_one(value: float) -> str:
    """A correlation or an R², which reads 1 only if it is 1 to nine decimals."""
    if abs(value) > 100:
        return number(value, 3)
    gap = 1 - abs(value)
    return fixed(value, max(3, 1 - math.floor(math.log10(gap))) if 1e-9 < gap < 0.01 else 3)


def probability(value: float) -> str:
    return "<0.0001" if value < 1e-4 else fixed(value, 4) if value < 1e-3 else number(value, 2)


def count(value: float) -> str:
    if not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if value == round(value) else f"{value:,.1f}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def percent(fraction: float) -> str:
    return f"{100 * fraction:.6g}%"


def _counts(error: float, value: float) -> bool:
    return math.isfinite(error) and error > 0 and not error < _MERE_ROUNDING * abs(value)


def _power(value: float, digits: int) -> int:
    """The power of ten of the first digit, once the value is rounded to `digits`."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])
