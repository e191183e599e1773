"""Calibration: the x at which the curve takes a measured y.

The interval holds every x whose prediction interval contains that y (Fieller's construction).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regpipe.inference.prediction import Predictor
from regpipe.types import Array, Flags

MOST_SOLUTIONS = 12


class Inversion(NamedTuple):
    """Arrays are (batch, k), with the solutions first and NaN after them."""

    estimate: Array
    lower: Array
    upper: Array
    extrapolated: Flags


class Inverter:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        [(self.name, x)] = predictor.fit.data.x.items()
        self.low, self.high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
        # Both even and quantile steps, so that data crowded at one end are resolved too.
        share, beyond = np.linspace(0, 1, 201), np.geomspace(1e-3, 1e4, 120)
        even = self.low + (self.high - self.low) * np.concatenate([-beyond, share, 1 + beyond])
        towards_zero = self.low * np.geomspace(1e-9, 0.9, 30)
        self.grid = np.sort(
            np.hstack([even, np.quantile(x, share, axis=1).T, towards_zero]), axis=1
        )
        self.along = predictor({self.name: self.grid})

    def __call__(self, y: float) -> Inversion:
        roots = self._roots(y)
        along = self.along
        rejected = ~((along.prediction_lower <= y) & (y <= along.prediction_upper))
        lower, upper = (self._limit(y, roots, rejected, side) for side in (-1, 1))
        unmeasured = self._outside(roots) | self.predictor.in_gap({self.name: roots})
        return Inversion(roots, lower, upper, unmeasured)

    def _outside(self, x: Array) -> Flags:
        slack = 1e-12 * (self.high - self.low)
        return (x < self.low - slack) | (x > self.high + slack)

    def _curve(self, x: Array) -> Array:
        return self.predictor.fit.curve.values({self.name: x})

    def _roots(self, y: float) -> Array:
        """The solutions among the data, or if there is none, the nearest on each side."""
        gap = self.along.estimate - y
        crossing = ((gap[:, :-1] > 0) != (gap[:, 1:] > 0)) & np.isfinite(gap[:, :-1] + gap[:, 1:])
        count = max(1, crossing.sum(axis=1).max())
        cells = np.argsort(~crossing, axis=1, kind="stable")[:, :count]
        left, right = (np.take_along_axis(self.grid, cells + k, axis=1) for k in (0, 1))
        before, after = (np.take_along_axis(gap, cells + k, axis=1) for k in (0, 1))
        roots = _bisect(lambda x: (self._curve(x) > y) == (before > 0), left, right)
        # The sign also changes at a pole or a step, where the curve never takes the value.
        real = np.abs(self._curve(roots) - y) <= 1e-6 * np.abs(after - before) + 1e-12 * abs(y)
        roots = np.where(np.take_along_axis(crossing, cells, axis=1) & real, roots, np.nan)
        among = np.isfinite(roots) & ~self._outside(roots)
        below = np.fmax.reduce(np.where(roots < self.low, roots, np.nan), axis=1, keepdims=True)
        above = np.fmin.reduce(np.where(roots > self.high, roots, np.nan), axis=1, keepdims=True)
        kept = np.where(
            among.any(axis=1, keepdims=True), among, (roots == below) | (roots == above)
        )
        roots = np.sort(np.where(kept, roots, np.nan), axis=1)
        return roots[:, : np.clip(kept.sum(axis=1).max(), 1, MOST_SOLUTIONS)]

    def _limit(self, y: float, roots: Array, rejected: Flags, side: int) -> Array:
        distance = side * (self.grid[:, None, :] - roots[:, :, None])
        nearest = np.where(rejected[:, None, :] & (distance > 0), distance, np.inf).min(axis=2)
        start = np.where(np.isfinite(roots), roots, self.low)

        def allowed(x: Array) -> Flags:
            there = self.predictor({self.name: x})
            return (there.prediction_lower <= y) & (y <= there.prediction_upper)

        found = _bisect(allowed, start, start + side * np.where(np.isinf(nearest), 0, nearest))
        found = np.where(np.isinf(nearest), side * np.inf, found)
        known = np.isfinite(roots) & ~np.isnan(self.predictor({self.name: start}).prediction_lower)
        return np.where(known, found, np.nan)


def _bisect(holds: Callable[[Array], Flags], inside: Array, outside: Array) -> Array:
    for _ in range(48):
        middle = inside + (outside - inside) / 2
        good = holds(middle)
        inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
    return inside + (outside - inside) / 2
