"""Points along one predictor, summarised in bins, so that tuning costs the same for any n."""

from dataclasses import dataclass

import numpy as np

from regpipe.batches import blocks
from regpipe.smoothers.rows import CACHED, assemble, flat, take, totals
from regpipe.types import Array, Flags, Indices

BINS = 8192  # four to each segment of the finest spline
BINNED_ABOVE = 2 * BINS
# Bins start at an irrational phase. Were evenly spaced x on their edges, the bin of each would
# hang on its rounding, and so on its units.
PHASE = (3 - 5**0.5) / 2
TIE = 1e-12  # a relative difference in x that is only rounding


@dataclass(frozen=True)
class Scaling:
    """Takes x to [0, 1] and y to near 0. Each is (batch, 1)."""

    low: Array
    span: Array
    level: Array

    @classmethod
    def around(cls, x: Array, y: Array) -> "Scaling":
        low = x.min(axis=1, keepdims=True)
        some = np.sort(y[:, :31], axis=1)  # the median of a few is near enough
        return cls(low, x.max(axis=1, keepdims=True) - low, some[:, some.shape[1] // 2, None])

    def unit(self, x: Array) -> Array:
        return (x - self.low) / self.span


@dataclass(frozen=True)
class Bins:
    """Bins in order of x, in a Scaling. Arrays are (batch, m), padded with weightless bins."""

    count: Array
    weight: Array
    x: Array  # the weighted means
    y: Array
    xx: Array  # the weighted sums of products about those means
    xy: Array
    yy: Array  # (batch,): likewise, over all bins
    size: Indices  # (batch,): the bins before the padding

    @property
    def rank(self) -> Array:
        """The share of the points that lie before the middle of each bin."""
        before = np.cumsum(self.count, axis=1)
        return (before - self.count / 2) / before[:, -1:]

    @property
    def uneven(self) -> Flags:
        """Whether x is further from evenly spread than chance would leave it, by the
        Kolmogorov-Smirnov distance. It only decides whether a fit in ranks is tried too.
        """
        distance = np.abs(self.rank - self.x).max(axis=1)
        return distance > 0.15 + 0.5 / np.sqrt(self.count.sum(axis=1))

    @property
    def rounding(self) -> Array:
        """A sum of squared residuals too small to be told from zero: residuals of 1e-10 of y."""
        total = self.yy + np.vecdot(self.weight * self.y, self.y)
        return 1e-20 * total + np.finfo(float).tiny ** 0.75

    def merged(self, apart: Flags) -> "Bins":
        """Each bin joined to the next, except where they are to stay `apart`, (batch, m - 1)."""
        real = self.count[:, 1:] > 0
        if (apart | ~real).all():
            return self
        label = np.zeros(self.x.shape, np.intp)
        np.cumsum(apart & real, axis=1, out=label[:, 1:])
        size = label[:, -1] + 1
        width = int(size.max())
        where = flat(label, width)
        weight = totals(where, self.weight, width)
        divisor = np.where(weight > 0, weight, 1)
        x = np.where(weight > 0, totals(where, self.weight * self.x, width) / divisor, 1)
        y = totals(where, self.weight * self.y, width) / divisor
        dx, dy = self.x - x.take(where), self.y - y.take(where)
        dx[np.abs(dx) < TIE * self.x] = 0
        return Bins(
            totals(where, self.count, width),
            *(weight, x, y),
            xx=totals(where, self.xx + self.weight * dx * dx, width),
            xy=totals(where, self.xy + self.weight * dx * dy, width),
            yy=self.yy + np.vecdot(self.weight * dy, dy),
            size=size,
        )

    def as_points(self) -> "Bins":
        """Each bin as two points with the same moments, where any bin has a width."""
        if not self.xx.any():
            return self
        sd = np.sqrt(self.xx / np.where(self.weight > 0, self.weight, 1))
        slope = self.xy / np.where(self.xx > 0, self.xx, np.inf)

        def pairs(middle: Array, step: Array | float) -> Array:
            return np.stack([middle - step, middle + step], axis=2).reshape(len(middle), -1)

        weight = pairs(self.weight / 2, 0)
        return Bins(
            *(pairs(self.count / 2, 0), weight, pairs(self.x, sd), pairs(self.y, slope * sd)),
            *(np.zeros_like(weight), np.zeros_like(weight)),
            yy=np.maximum(self.yy - np.vecdot(slope, self.xy), 0),
            size=2 * self.size,
        )


def summarise(scaling: Scaling, x: Array, y: Array, errors: Array | None) -> Bins:
    """One bin to each distinct x, or narrow bins of very many points."""
    batch, n = y.shape
    if n > BINNED_ABOVE:
        parts = [
            (one, _bin(take(scaling, one), x[one], y[one], None if errors is None else errors[one]))
            for one in blocks(batch, 1)
        ]
        return assemble(parts, batch)
    order = flat(x.argsort(axis=1), n)
    unit, ones, zeros = scaling.unit(x.take(order)), np.ones(y.shape), np.zeros(y.shape)
    weight = ones if errors is None else errors.take(order) ** -2.0
    heights = y.take(order) - scaling.level
    points = Bins(ones, weight, unit, heights, zeros, zeros, np.zeros(batch), np.full(batch, n))
    return points.merged(np.diff(unit) > TIE * unit[:, 1:])


def _bin(scaling: Scaling, x: Array, y: Array, errors: Array | None) -> Bins:
    """One member in even bins, which are cut again at quantiles if any is crowded."""
    bins = _accumulate(scaling, x, y, errors, None)
    if bins.count[bins.xx > 0].max(initial=0) < x.size / 256:
        return bins
    quantiles = scaling.unit(np.sort(x)[:, :: x.size // (BINS // 2)])
    edges = np.union1d(quantiles, (np.arange(0, BINS, 2) + PHASE) / BINS)
    return _accumulate(scaling, x, y, errors, edges)


def _accumulate(
    scaling: Scaling, x: Array, y: Array, errors: Array | None, edges: Array | None
) -> Bins:
    """One pass over the points. Within it, x is measured from the left edge of its bin."""
    size = BINS + 1 if edges is None else len(edges)
    sums, squares = np.zeros((6, size)), 0.0
    for block in blocks(x.size, CACHED):
        if edges is None:  # in bin widths
            dx = x[0, block] - scaling.low[0]
            dx *= BINS / scaling.span[0]
            dx += PHASE
            whole = np.floor(dx)
            dx -= whole
            index = whole.astype(np.intp)
        else:
            dx = scaling.unit(x[:, block])[0]
            index = edges.searchsorted(dx, "right") - 1
            dx -= edges[index]
        dy = y[0, block] - scaling.level[0]
        weight = None if errors is None else errors[0, block] ** -2.0
        wx, wy = (dx, dy) if weight is None else (weight * dx, weight * dy)
        terms = (None, wx, wy, wx * dx, wx * dy, *([] if weight is None else [weight]))
        for total, term in zip(sums, terms, strict=False):
            total += np.bincount(index, term, size)
        squares += wy @ dy
    used = np.flatnonzero(sums[0])
    count, sx, sy, sxx, sxy, sw = sums[:, None, used]
    sw = count if errors is None else sw
    left, unit = ((used - PHASE) / BINS, 1 / BINS) if edges is None else (edges[used], 1.0)
    xx, xy = sxx - sx * sx / sw, sxy - sx * sy / sw
    wide = xx > 1e-9 * sxx  # or else its x are tied, and xx is what cancellation left
    yy = np.maximum(squares - np.vecdot(sy, sy / sw), 0)
    moments = [count, sw, left + unit * sx / sw, sy / sw, wide * xx * unit**2, wide * xy * unit]
    padding = np.reshape([0, 0, 1, 0, 0, 0], (6, 1, 1))  # weightless, for `assemble` to repeat
    count, sw, x, y, xx, xy = np.append(np.array(moments), padding, axis=2)
    return Bins(count, sw, x, y, xx, xy, yy, np.array([len(used)]))
