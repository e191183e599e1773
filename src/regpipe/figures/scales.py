"""The range, spacing and ticks of an axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from regpipe.figures.style import text_width
from regpipe.types import Array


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

    def fraction(self, value: Any) -> Any:
        """How far along the axis a value lies, from 0 to 1; likewise for an array."""
        low, here, high = self.low, value, self.high
        if self.log:
            low, here, high = math.log(low), np.log(here), math.log(high)
        return (here - low) / (high - low)

    def confine(self, values: ArrayLike) -> Array:
        """The values, with those far off the axis brought near it, where renderers can cope."""
        if self.log:
            return np.clip(values, self.low / 1e3, self.high * 1e3)
        margin = 20 * abs(self.high - self.low)
        return np.clip(values, self.low - margin, self.high + margin)

    def ticks(self, length: float, upright: bool) -> Ticks:
        """As many ticks as read easily along `length` inches."""
        if self.names:
            step = math.ceil(len(self.names) * (0.18 if upright else 0.24) / length)
            places = list(range(0, len(self.names), step))
            return Ticks([*places], [self.names[place] for place in places], self.label)
        for count in range(min(7, max(3, int(length / 0.32))), 0, -1):
            ticks = self._log_ticks(count) if self.log else self._even_ticks(count)
            widest = max(map(text_width, ticks.texts), default=0.0)
            nearest = min(np.diff(self.fraction(np.array(ticks.places))), default=1)
            room = 0.19 if upright else widest + 0.16
            if nearest * length >= room:
                return ticks
        # The locator never gives fewer than two, and may give three.
        step = math.ceil((room - 0.08) / (nearest * length))
        return Ticks(ticks.places[::step], ticks.texts[::step], ticks.label)

    def _even_ticks(self, count: int) -> Ticks:
        span, origin, label = self.high - self.low, 0.0, self.label
        if max(abs(self.low), abs(self.high)) > 2e4 * span:  # such as timestamps
            unit = math.ceil(math.log10(span))
            origin = round(self.low, -unit)
            label = f"{label} {'−' if origin > 0 else '+'} {abs(origin):.15g}"
        # The locator has absolute limits of its own, so it is given a range near 1.
        unit_size = 1.0 if self.whole else 10.0 ** math.floor(math.log10(span))
        locator = MaxNLocator(count, steps=[1, 2, 5, 10], integer=self.whole)
        low, high = (self.low - origin) / unit_size, (self.high - origin) / unit_size
        places = [
            round(float(place), 9) * unit_size
            for place in locator.tick_values(low, high)
            if low <= place <= high
        ]
        return Ticks([origin + place for place in places], _texts(places), label)

    def _log_ticks(self, count: int) -> Ticks:
        first, last = math.floor(math.log10(self.low)), math.ceil(math.log10(self.high))
        for multiples in ((1, 1.5, 2, 3, 4, 6), (1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
            places = [m * 10.0**power for power in range(first, last + 1) for m in multiples]
            places = [place for place in places if self.low <= place <= self.high]
            if len(places) <= count + 1:
                break
        if len(places) < 2:
            return self._even_ticks(count)
        places = places[:: math.ceil(len(places) / (count + 1))]
        return Ticks(places, [_texts([place])[0] for place in places], self.label)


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


def spans_decades(values: Array) -> bool:
    """Whether an even axis would squeeze most of the values into its first tenth."""
    low, high = values.min(), values.max()
    return bool(low > 0 and high > 200 * low and np.median(values) < 0.08 * high)


def _texts(places: list[float]) -> list[str]:
    largest = max(map(abs, places), default=0.0)
    if largest == 0 or 1e-3 <= largest < 1e6:
        decimals = max((len(f"{p:.9f}".rstrip("0").split(".")[1]) for p in places), default=0)
        texts = [f"{place + 0.0:.{decimals}f}" for place in places]
    else:
        parts = [f"{place:.6e}".split("e") for place in places]
        texts = [f"{float(lead):.7g}e{int(power)}" if float(lead) else "0" for lead, power in parts]
    return [text.replace("-", "−") for text in texts]
