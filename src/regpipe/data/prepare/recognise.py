"""Telling a column of error bars that was worked out from the readings from a measured one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regpipe.data.prepare.response import RESPONSE
from regpipe.expressions.nodes import Node, Number, substitute
from regpipe.expressions.parse import parse
from regpipe.types import Array

_FEWEST_ROWS = 4
_FEWEST_VALUES = 3  # two may be an instrument's two ranges
_SAMPLE = 200  # rows
_SINGLE_PRECISION = 3e-7  # the arithmetic may have been done in it
# Measured bars scatter about any rule. Even from 20 readings each, they fill a band this wide,
# as a share of their size. They must be this unlikely to have all come within rounding of it.
_MEASURED_BAND = 0.5
_CHANCE = 0.01


class Rule(NamedTuple):
    """Bars of factor * |y|^power."""

    factor: float
    power: float

    @property
    def node(self) -> Node:
        shape = "abs(y)" if self.power == 1 else "sqrt(abs(y))"
        text = shape if self.factor == 1 else f"c*{shape}"
        return substitute(parse(text), {"c": Number(self.factor), "y": RESPONSE})

    def __str__(self) -> str:
        if self.power == 1:
            return f"{100 * self.factor:.6g}% of"
        return f"{self.factor:.6g} times " * (self.factor != 1) + "the square root of"


@dataclass(frozen=True)
class _Digits:
    """How a column was printed: to so many decimals, or to so many significant digits."""

    decimals: int
    significant: int

    @classmethod
    def of(cls, values: Array) -> "_Digits":
        printed = [f"{value:.11e}".split("e") for value in values.tolist() if value]
        counts = [(len(digits.rstrip("0")) - 1, int(power)) for digits, power in printed]
        decimals = max((count - 1 - power for count, power in counts), default=0)
        return cls(decimals, max((count for count, _ in counts), default=1))

    def rounding(self, values: Array) -> Array:
        """The most that each value can have been moved, whichever way it was printed."""
        with np.errstate(divide="ignore"):
            last = np.floor(np.log10(values)) + 1 - self.significant
        return 0.5 * 10.0 ** np.maximum(last, -self.decimals)


@dataclass(frozen=True)
class _Pairs:
    """Readings and their bars, each with how far rounding may have moved it."""

    y: Array
    y_slack: Array
    bars: Array
    slack: Array

    @classmethod
    def of(cls, y: Array, bars: Array, of_y: _Digits | None, of_bars: _Digits | None) -> "_Pairs":
        """A column with no digits is taken to be exact."""
        y_slack = of_y.rounding(y) if of_y else np.zeros(len(y))
        slack = _SINGLE_PRECISION * bars + (of_bars.rounding(bars) if of_bars else 0)
        return cls(y, y_slack, bars, slack)

    def factors(self, power: float) -> tuple[float, float]:
        """The least and the greatest factor that gives every bar. They cross if none does."""
        # An empty bin is often given the bar of one count.
        y = np.where((self.y == 0) & (self.bars > 0), 1, self.y) if power < 1 else self.y
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            low = (self.bars - self.slack) / (y + self.y_slack) ** power
            high = (self.bars + self.slack) / np.maximum(y - self.y_slack, 0) ** power
        return float(np.fmax.reduce(low, initial=0)), float(np.fmin.reduce(high, initial=np.inf))

    def convincing(self, rule: Rule) -> bool:
        """Whether the bars vary, and are printed finely enough for their agreement to tell."""
        some = (self.y > 0) & (self.bars > 0)
        bars = self.bars[some]
        slack = self.slack[some] + rule.power * bars * self.y_slack[some] / self.y[some]
        if not some.any() or (bars - slack).max() <= (bars + slack).min():
            return False
        surprise = np.log(np.maximum(_MEASURED_BAND * bars / (2 * slack), 1))
        spent = 0 if rule.factor == 1 else surprise.max()  # one bar only sets the factor
        return bool(surprise.sum() - spent >= -math.log(_CHANCE))


def recognise(y: Array, bars: Array) -> Rule | None:
    """The rule that gives the bars from y, to within the rounding of both."""
    if len(y) < _FEWEST_ROWS:
        return None
    some = np.linspace(0, len(y) - 1, min(len(y), _SAMPLE)).astype(np.intp)
    few_y, few_bars = np.abs(y[some]), bars[some]
    if len(np.unique(few_bars)) < _FEWEST_VALUES or few_bars.min() < 0:
        return None
    of_y, of_bars = _Digits.of(few_y), _Digits.of(few_bars)
    # Round numbers may well be exact, and the tighter match is the more convincing.
    for digits in ((None, None), (None, of_bars), (of_y, of_bars)):
        if _rule(_Pairs.of(few_y, few_bars, *digits)) is None or bars.min() < 0:
            continue
        if rule := _rule(_Pairs.of(np.abs(y), bars, *digits)):
            return rule
    return None


def _rule(pairs: _Pairs) -> Rule | None:
    rules = []
    for power in (1.0, 0.5):
        low, high = pairs.factors(power)
        if 0 < low <= high < np.inf:
            rules.append(Rule(_roundest(low, high), power))
    rules.sort(key=lambda rule: rule.factor != 1)
    return next(filter(pairs.convincing, rules), None)


def _roundest(low: float, high: float) -> float:
    middle = (low + high) / 2
    candidates = (1.0, *(float(f"{middle:.{digits}e}") for digits in range(17)))
    return next(value for value in candidates if low <= value <= high)
