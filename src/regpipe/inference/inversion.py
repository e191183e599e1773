"""Calibration: the x at which the curve takes a measured y.

The interval holds every x whose prediction interval contains that y (Fieller's construction).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regpipe.batches import take_rows
from regpipe.distributions import chi2_tail, f_tail
from regpipe.inference.local_scatter import interpolate
from regpipe.inference.prediction import Predictor
from regpipe.types import Array, Flags, Indices, Unknowns

MOST_SOLUTIONS = 12


class Inversion(NamedTuple):
    """Arrays broadcast to (batch, unknowns, k), with the solutions first and NaN after them."""

    estimate: Array
    lower: Array
    upper: Array
    extrapolated: Flags
    beyond: Array  # -1 below the standards' x, 1 above, and else 0
    slope: Array  # its sign
    solutions: Indices
    off: Array  # 1 if y lies above the whole curve, -1 if below, and else 0
    excess: Array  # the replicates' standard deviation, over what the noise gives
    agreement: Array  # the p-value of that
    central: Flags  # as the likelihood's


class Inverter:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.fit = predictor, predictor.fit
        [(self.name, x)] = predictor.fit.data.x.items()
        self.low, self.high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
        # Both even and quantile steps, so that data crowded at one end are resolved too.
        share, beyond = np.linspace(0, 1, 201), np.geomspace(1e-3, 1e4, 120)
        even = self.low + (self.high - self.low) * np.concatenate([-beyond, share, 1 + beyond])
        towards_zero = self.low * np.geomspace(1e-9, 0.9, 30)
        self.grid = np.sort(
            np.hstack([even, np.quantile(x, share, axis=1).T, towards_zero]), axis=1
        )
        self.along = self._curve(self.grid)[:, None]
        self.bars = self._stated_bars()
        # A covariance does not say how much of an error replicates share, so all of it is kept.
        dense = self.fit.data.covariance is not None
        self.lasting = 1.0 if dense else self.fit.likelihood.sample_share

    def __call__(self, unknowns: Unknowns) -> Inversion:
        """The arrays of the unknowns are (batch, m)."""
        y, precision = unknowns.y[..., None], unknowns.precision if self.bars else None
        own = precision is not None
        weight = np.where(unknowns.n > 0, unknowns.n if precision is None else precision, 1.0)[
            ..., None
        ]
        roots, slope = self._roots(y)
        lower, upper = self._limits(y, roots, weight, own)
        beyond = self._beyond(roots)
        gap = self.predictor.in_gap({self.name: _flat(roots)}).reshape(roots.shape)
        above = y > np.fmax.reduce(self.along, axis=2, keepdims=True)
        below = y < np.fmin.reduce(self.along, axis=2, keepdims=True)
        return Inversion(
            *(roots, lower, upper, (beyond != 0) | gap, beyond, slope),
            np.isfinite(roots).sum(axis=2, keepdims=True),
            1.0 * above - below,
            *self._agreement(unknowns, roots, weight, own),
            np.array(self.fit.likelihood.central),
        )

    def _stated_bars(self) -> tuple[Array, Array] | None:
        """Along x, one over the root of the standards' precision, as `Unknowns` has it."""
        data = self.fit.data
        bars = data.y_error if data.trials is None else data.trials**-0.5
        if bars is None or (data.trials is None and self.predictor.error_bars is None):
            return None
        return take_rows(data.x[self.name], data.order), take_rows(bars, data.order)

    def _readings(self, x: Array, weight: Array, own: bool) -> Array:
        """How many of the standards' readings at x an unknown is worth, (batch, m * k).

        Its `weight` is its `own` precision, or else the number of its readings.
        """
        weight = _flat(np.broadcast_to(weight, x.shape))
        return weight * interpolate(_flat(x), *self.bars) ** 2 if own and self.bars else weight

    def _band(self, x: Array, weight: Array, own: bool) -> Array:
        """The lower and upper limits of the mean reading of an unknown at x."""
        share = self.lasting + (1 - self.lasting) / self._readings(x, weight, own)
        there = self.predictor({self.name: _flat(x)}, share)
        return np.reshape([there.prediction_lower, there.prediction_upper], (2, *x.shape))

    def _agreement(
        self, unknowns: Unknowns, roots: Array, weight: Array, own: bool
    ) -> tuple[Array, Array]:
        x = self._known(roots)
        values = _flat(self._curve(x))
        sd, dof = self.predictor.new_point({self.name: _flat(x)}, values)
        if growth := self.fit.task.growth:
            dof = growth.lessened(dof, values)
        variance = sd**2 * (1 - self.lasting) / self._readings(x, weight, own)
        variance, dof = (np.broadcast_to(a, values.shape).reshape(x.shape) for a in (variance, dof))
        squares = unknowns.spread[..., None] / np.where(variance > 0, variance, np.nan)
        free = unknowns.n[..., None].astype(np.float64) - 1
        tail = np.where(np.isinf(dof), chi2_tail(squares, free), f_tail(squares, free, dof, dof))
        return np.sqrt(squares / free), tail

    def _beyond(self, x: Array) -> Array:
        low, high = self.low[..., None], self.high[..., None]
        slack = 1e-12 * (high - low)
        return 1.0 * (x > high + slack) - (x < low - slack)

    def _known(self, roots: Array) -> Array:
        return np.where(np.isfinite(roots), roots, self.low[..., None])

    def _curve(self, x: Array) -> Array:
        return self.fit.curve.values({self.name: _flat(x)}).reshape(x.shape)

    def _roots(self, y: Array) -> tuple[Array, Array]:
        """The solutions among the data, or else the nearest on each side; and their slopes."""
        gap = self.along - y
        finite = np.isfinite(gap)
        crossing = np.diff(gap > 0) & finite[..., :-1] & finite[..., 1:]
        count = max(1, crossing.sum(axis=2).max())
        cells = np.argsort(~crossing, axis=2, kind="stable")[..., :count]
        left, right = (np.take_along_axis(self.grid[:, None], cells + k, axis=2) for k in (0, 1))
        before, after = (np.take_along_axis(gap, cells + k, axis=2) for k in (0, 1))
        roots = _bisect(lambda x: (self._curve(x) > y) == (before > 0), left, right)
        # The sign also changes at a pole or a step, where the curve never takes the value.
        real = np.abs(self._curve(roots) - y) <= 1e-6 * np.abs(after - before) + 1e-12 * abs(y)
        roots = np.where(np.take_along_axis(crossing, cells, axis=2) & real, roots, np.nan)
        beyond = self._beyond(roots)
        among = np.isfinite(roots) & (beyond == 0)
        below = np.fmax.reduce(np.where(beyond < 0, roots, np.nan), axis=2, keepdims=True)
        above = np.fmin.reduce(np.where(beyond > 0, roots, np.nan), axis=2, keepdims=True)
        nearest = (roots == below) | (roots == above)
        kept = np.where(among.any(axis=2, keepdims=True), among, nearest)
        roots = np.where(kept, roots, np.nan)
        order = np.argsort(roots, axis=2)[..., : np.clip(kept.sum(axis=2).max(), 1, MOST_SOLUTIONS)]
        slope = np.sign(after - before)
        return np.take_along_axis(roots, order, axis=2), np.take_along_axis(slope, order, axis=2)

    def _limits(self, y: Array, roots: Array, weight: Array, own: bool) -> list[Array]:
        def allowed(x: Array) -> Flags:
            low, high = self._band(x, weight, own)
            return (low <= y) & (y <= high)

        # Unknowns of one weight have one band along the grid.
        distinct, which = np.unique(weight, axis=1, return_inverse=True)
        grid = np.repeat(self.grid[:, None], distinct.shape[1], axis=1)
        low, high = self._band(grid, distinct, own)[:, :, which.ravel()]
        rejected, start, limits = ~((low <= y) & (y <= high)), self._known(roots), []
        known = np.isfinite(roots) & ~np.isnan(self._band(start, weight, own)[0])
        for side in (-1, 1):
            distance = side * (self.grid[:, None, None] - roots[..., None])
            nearest = np.where(rejected[:, :, None] & (distance > 0), distance, np.inf).min(axis=3)
            found = _bisect(allowed, start, start + side * np.where(np.isinf(nearest), 0, nearest))
            limits.append(
                np.where(known, np.where(np.isinf(nearest), side * np.inf, found), np.nan)
            )
        return limits


def _flat(x: Array) -> Array:
    return x.reshape(len(x), -1)


def _bisect(holds: Callable[[Array], Flags], inside: Array, outside: Array) -> Array:
    for _ in range(48):
        middle = inside + (outside - inside) / 2
        good = holds(middle)
        inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
    # A curve often ends at zero, which should not read as 1e-16.
    return np.where(np.sign(inside) * np.sign(outside) <= 0, 0, inside + (outside - inside) / 2)
