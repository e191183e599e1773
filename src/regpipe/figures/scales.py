"""The range, spacing and ticks of an axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regpipe.figures.style import NAME_WIDTH, text_height, text_width, wrapped
from regpipe.types import Array

# Shares of a logarithmic axis with a zero control: where that stands, and where the axis breaks.
ZERO_AT, ZERO_HALF_WIDTH, BREAK_AT = 0.05, 0.028, 0.115
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Ticks:
    places: list[float]
    texts: list[str]
    label: str


@dataclass(frozen=True)
class Scale:
    label: str
    low: float
    high: float
    log: bool = False
    names: tuple[str, ...] = ()  # shown at 0, 1, ... in place of numbers
    whole: bool = False  # counts, which have no ticks between whole numbers
    zero: bool = False  # it is logarithmic, with zero set off at its start

    def at(self, fraction: Any) -> Any:
        """The value so far along a logarithmic axis."""
        return self.low * np.exp(fraction * (math.log(self.high) - math.log(self.low)))

    def place(self, values: Any) -> Any:
        """Where points are drawn. What has no logarithm goes to the start of the axis."""
        return np.where(values <= 0, self.at(ZERO_AT * self.zero), values) if self.log else values

    def fraction(self, value: Any) -> Any:
        """How far along the axis a value lies, from 0 to 1; likewise for an array."""
        low, here, high = self.low, value, self.high
        if self.log:
            low, here, high = math.log(low), np.log(self.place(here)), math.log(high)
        return (here - low) / (high - low)

    def confine(self, values: ArrayLike) -> Array:
        """The values, with those far off the axis brought near it, where renderers can cope."""
        if self.log:
            values = np.where(self.zero & np.equal(values, 0), self.at(ZERO_AT), values)
            return np.clip(values, self.low / 1e3, self.high * 1e3)
        margin = 20 * abs(self.high - self.low)
        return np.clip(values, self.low - margin, self.high + margin)

    def ticks(self, length: float, upright: bool) -> Ticks:
        """As many ticks as read easily along `length` inches."""
        if self.names:
            step = math.ceil(len(self.names) * self.name_pitch / length - 1e-9)
            places = list(range(0, len(self.names), step))
            return Ticks([*places], [self.names[place] for place in places], self.label)
        if self.zero:
            return self._ticks_with_zero(length)
        for count in range(min(7, max(3, int(length / 0.32))), 0, -1):
            ticks = self._log_ticks(count) if self.log else self._even_ticks(count)
            widest = max(map(text_width, ticks.texts), default=0.0)
            nearest = min(np.diff(self.fraction(np.array(ticks.places))), default=1)
            room = 0.19 if upright else widest + 0.16
            if nearest * length >= room:
                return ticks
        # There are never fewer than two round numbers, and there may be three.
        step = math.ceil((room - 0.08) / (nearest * length))
        return Ticks(ticks.places[::step], ticks.texts[::step], ticks.label)

    @cached_property
    def name_pitch(self) -> float:
        """The inches from one name to the next, if they are stacked."""
        longest = sorted(self.names, key=len)[-30:]
        return 0.02 + max(text_height(wrapped(name or " ", NAME_WIDTH)) for name in longest)

    def minor_ticks(self, length: float) -> list[float]:
        """The unlabelled ones, by which a logarithmic axis is known at a glance."""
        if not self.log:
            return []
        first, last = math.floor(math.log10(self.low)), math.ceil(math.log10(self.high))
        decade = length / (math.log10(self.high) - math.log10(self.low))
        multiples = range(1, 10 if decade > 0.6 else 2 if decade > 0.1 else 1)
        places = [m * 10.0**power for power in range(first, last) for m in multiples]
        start = self.at((BREAK_AT + 0.015) * self.zero)
        return [place for place in places if start <= place <= self.high]

    def _ticks_with_zero(self, length: float) -> Ticks:
        start = min(max(BREAK_AT + 0.015, ZERO_AT + 0.27 / length), 0.5)
        rest = replace(self, low=self.at(start), zero=False)
        ticks = rest.ticks(length * (1 - start), upright=False)
        clear = [
            (place, text)
            for place, text in zip(ticks.places, ticks.texts, strict=True)
            if (self.fraction(place) - ZERO_AT) * length > text_width(text) / 2 + 0.1
        ]
        return Ticks([0.0, *(at for at, _ in clear)], ["0", *(t for _, t in clear)], ticks.label)

    def _even_ticks(self, count: int) -> Ticks:
        span, origin, label = self.high - self.low, 0.0, self.label
        if max(abs(self.low), abs(self.high)) > 2e4 * span:  # such as timestamps
            unit = math.ceil(math.log10(span))
            origin = round(self.low, -unit)
            label = f"{label} {'−' if origin > 0 else '+'} {abs(origin):.15g}"
        places = _round_numbers(self.low - origin, self.high - origin, count, self.whole)
        return Ticks([origin + place for place in places], _texts(places), label)

    def _log_ticks(self, count: int) -> Ticks:
        first, last = math.floor(math.log10(self.low)), math.ceil(math.log10(self.high))
        decades = math.floor(math.log10(self.high)) - math.ceil(math.log10(self.low)) + 1
        for multiples in ((1, 1.5, 2, 3, 4, 6), (1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
            places = [m * 10.0**power for power in range(first, last + 1) for m in multiples]
            places = [place for place in places if self.low <= place <= self.high]
            if len(places) <= count + 1 and (decades < 4 or multiples == (1,)):
                break
        if len(places) < 2:
            return self._even_ticks(count)
        places = places[:: math.ceil(len(places) / (count + 1))]
        plain = places[0] >= 1e-3 and places[-1] < 1e6
        texts = [_texts([place])[0] if plain else _power_of_ten(place) for place in places]
        return Ticks(places, texts, self.label)


def scale_of(label: str, *values: ArrayLike, log: bool = False, whole: bool = False) -> Scale:
    """An axis that holds all the finite values, with a margin."""
    every = np.concatenate([np.ravel(part) for part in values]).astype(float, copy=False)
    every = every[np.isfinite(every) & (every > 0)] if log else every[np.isfinite(every)]
    if not every.size:
        return Scale(label, 0.0, 1.0)
    low, high = float(every.min()), float(every.max())
    if high - low <= 1e-14 * abs(high):
        margin = abs(high) / 10 or 1.0
        return Scale(label, low - margin, high + margin, whole=whole)
    if log:
        factor = math.exp(0.05 * (math.log(high) - math.log(low)))
        return Scale(label, low / factor, high * factor, log=True)
    return Scale(label, low - 0.05 * (high - low), high + 0.05 * (high - low), whole=whole)


def named_scale(label: str, names: Sequence[str], downward: bool = False) -> Scale:
    ends = (-0.5, len(names) - 0.5)
    return Scale(label, ends[downward], ends[not downward], names=tuple(names))


def log_scale(label: str, values: Array, control: bool) -> Scale:
    """With `control`, any zeros are set off at the start."""
    positive = values[values > 0]
    if not positive.size:
        return scale_of(label, values)
    low, high = positive.min(), positive.max()
    scale = scale_of(label, [low, high] if high > 1.01 * low else [low / 3, high * 3], log=True)
    if not control or values.min() > 0:
        return scale
    start = BREAK_AT + 0.01
    return replace(scale, low=float(scale.at(-start / (1 - start))), zero=True)


def _round_numbers(low: float, high: float, count: int, whole: bool) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten: at least two, and about `count` steps."""
    unit = 10.0 ** math.floor(math.log10((high - low) / count))
    steps = [0.1, 0.2, 0.5, 1, 2, 5, 10]
    widest = min(step for step in steps if step * unit * count >= (high - low) * (1 - 1e-9))
    least = 1.0 if whole and math.floor(high) > math.ceil(low) else 0.0
    for multiple in reversed(steps[: steps.index(widest) + 1]):
        step = max(multiple * unit, least)
        first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
        if last > first:
            break
    return [float(f"{index * step:.12g}") for index in range(first, last + 1)]


def _power_of_ten(place: float) -> str:
    lead, power = f"{place:.1e}".split("e")
    return f"{float(lead):g}×" * (lead != "1.0") + "10" + str(int(power)).translate(_RAISED)


def _texts(places: list[float]) -> list[str]:
    largest = max(map(abs, places), default=0.0)
    if largest == 0 or 1e-3 <= largest < 1e6:
        decimals = max((len(f"{p:.9f}".rstrip("0").split(".")[1]) for p in places), default=0)
        texts = [f"{place + 0.0:.{decimals}f}" for place in places]
    else:
        parts = [f"{place:.6e}".split("e") for place in places]
        texts = [f"{float(lead):.7g}e{int(power)}" if float(lead) else "0" for lead, power in parts]
    return [text.replace("-", "−") for text in texts]
