"""The scatter about each part of a curve, for the fits that do not take it to be even."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from regpipe.batches import take_rows
from regpipe.smoothers.rows import flat, locate, pick, totals
from regpipe.types import Array, Columns, Indices

BINS = 64
MOST_POINTS = 20_000
MOST_PREDICTORS = 8
UNEVEN = 0.1  # a p-value; a lenient one, since scatter wrongly taken as uneven costs only width
# Residuals count up to this many standard deviations, which leaves this much of a Gaussian's
# variance and this share of its degrees of freedom.
CLIP, CLIPPED_VARIANCE, EFFICIENCY = 2.0, 0.9205, 0.73


class _Ranked(NamedTuple):
    places: Array  # in order, (batch, n)
    ranks: Array  # from 0 to 1; tied places share one
    sizes: Array  # of the residuals there


class LocalScatter:
    """A running robust standard deviation of the whitened residuals.

    It runs along the predictor, or the curve's height, that best tells their size.
    """

    def __init__(
        self, x: Columns, fitted: Array, residuals: Array, scale: Array, used: Array
    ) -> None:
        """`scale` is the residuals' overall size, and `used` the parameters that were fitted."""
        batch, n = residuals.shape
        self.names, rows = list(x)[:MOST_PREDICTORS], slice(None, None, -(-n // MOST_POINTS))
        sizes = np.abs(residuals[:, rows])
        ranked = [_ranked(one[:, rows], sizes) for one in self._places(x, fitted)]
        p_values = np.array([_evenness(one, scale) for one in ranked])
        self.along = p_values.argmin(axis=0), np.arange(batch)
        self.uneven = p_values[self.along] * len(ranked) < UNEVEN
        self.places, ranks, sizes = (np.array(one)[self.along] for one in zip(*ranked, strict=True))
        bins = np.minimum(ranks * BINS, BINS - 1).astype(np.intp)
        variance, points = _running_variance(bins, sizes, scale)
        left = 1 - used[:, None] / n
        self.sd, self.dof = np.sqrt(variance / left), np.maximum(EFFICIENCY * points * left, 1)
        self.overall = np.sqrt(_running_variance(0 * bins, sizes, scale)[0][:, :1] / left)

    def at(self, x: Columns, values: Array) -> tuple[Array, Array]:
        """The standard deviation and its degrees of freedom; of use where a member is `uneven`."""
        places = np.array(self._places(x, values))[self.along]
        return interpolate(places, self.places, self.sd), interpolate(places, self.places, self.dof)

    def _places(self, x: Columns, values: Array) -> list[Array]:
        predictors = [np.broadcast_to(x[name], values.shape) for name in self.names]
        return predictors if len(predictors) == 1 else [*predictors, values]


def interpolate(x: Array, places: Array, table: Array) -> Array:
    """As `np.interp`, for each member."""
    if places.shape[1] == 1:
        return np.broadcast_to(table, x.shape)
    left = locate(places, np.nan_to_num(x), np.full(len(places), places.shape[1] - 1))
    start, end = pick(places, left), pick(places, left + 1)
    share = np.clip(np.nan_to_num((x - start) / (end - start), nan=1), 0, 1)
    return (1 - share) * pick(table, left) + share * pick(table, left + 1)


def _ranked(places: Array, sizes: Array) -> _Ranked:
    order, n = np.argsort(places, axis=1), places.shape[1]
    places, index = take_rows(places, order), np.arange(n)
    first = np.maximum.accumulate(np.where(np.diff(places, prepend=-np.inf) > 0, index, 0), axis=1)
    ends = np.where(np.diff(places, append=np.inf) > 0, index, n)
    last = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    return _Ranked(places, (first + last + 1) / (2 * n), take_rows(sizes, order))


def _evenness(ranked: _Ranked, scale: Array) -> Array:
    """The p-value of a steady trend in the sizes, or of any slow one, by score tests."""
    sizes = np.minimum(ranked.sizes / scale[:, None], 3)
    sizes = (sizes - sizes.mean(axis=1, keepdims=True)) / sizes.std(axis=1, keepdims=True)
    waves = (np.cos(np.pi * k * ranked.ranks) for k in range(1, 5))
    scores = np.array([np.vecdot(wave, sizes) ** 2 * 2 / sizes.shape[1] for wave in waves])
    return np.nan_to_num(np.minimum(chdtrc(1, scores[0]), chdtrc(4, scores.sum(axis=0))), nan=1)


def _running_variance(bins: Indices, sizes: Array, scale: Array) -> tuple[Array, Array]:
    """Huber's second proposal under a Gaussian kernel in rank; and the points that it rests on."""
    width = 0.3 * sizes.shape[1] ** (-1 / 3)  # so that it spans about n^(2/3) points
    kernel = np.exp(-0.5 * ((np.arange(BINS)[:, None] - np.arange(BINS)) / (BINS * width)) ** 2)
    where = flat(bins, BINS)
    counts = totals(where, np.ones(sizes.shape), BINS)
    weight, variance = counts @ kernel, (CLIP * scale[:, None]) ** 2
    for _ in range(8):
        sums = totals(where, np.minimum(sizes**2, CLIP**2 * variance), BINS) @ kernel
        variance = (sums / weight).take(where) / CLIPPED_VARIANCE
    return variance, (weight**2 / (counts @ kernel**2)).take(where)
