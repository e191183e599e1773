"""From a dataset under any noise to the few weighted points that the search fits."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regpipe.fitting.fit import Fit
from regpipe.fitting.scatter.contrasts import independent_points
from regpipe.objective.likelihoods.stated import first_bars
from regpipe.objective.noise import Independent, Noise, numbered
from regpipe.proposal.axis import Axis
from regpipe.proposal.sums import Points
from regpipe.types import Dataset, Indices

BINS = 240
_FEWEST_FOR_BLUNDERS = 12
_MOST_ROWS, _MOST_IN_SEVERAL = 100_000, 600


def thinned(data: Dataset, correlated: bool) -> Dataset:
    """Points that cannot be averaged in bins are sampled instead."""
    most = BINS if correlated else _MOST_IN_SEVERAL if len(data.x) > 1 else _MOST_ROWS
    return data.thinned(most)


def first_points(data: Dataset) -> Points:
    """Before there is a curve. Bars at the readings are evened out, as some fell low by chance."""
    bars = first_bars(data)
    if bars is not None and data.stated.of_curve:
        bars = np.hypot(bars, np.quantile(bars, 0.25))
    return _points(data, Independent.from_errors(bars))


def working_points(fit: Fit) -> Points:
    """Least squares on these is a step towards the fit's own estimate, as in Fisher scoring."""
    data, noise = fit.data, fit.noise
    if fit.parametric and isinstance(noise, Independent):
        sd = noise.colour(np.ones(data.y.shape))
        if fit.likelihood.follows_curve:  # or one count, where none is expected, would rule
            sd = np.hypot(sd, 0.7 / (1 if data.trials is None else data.trials))
        # Squared by the search, these let an outlier count for no more than a point at the corner.
        discount = fit.likelihood.point_weights(fit.parametric, fit.scale)
        noise = Independent((1 if discount is None else discount) / sd)
    return _points(data, noise)


def alike(first: Points, second: Points) -> bool:
    """Whether a search of one stands for the other."""
    ones = np.ones((1, len(first.y)))
    ratios = np.log(first.noise.whiten(ones) / second.noise.whiten(ones))
    return bool(np.ptp(ratios) < 0.3)


def _points(data: Dataset, noise: Noise) -> Points:
    if data.limits is not None and len(rows := np.flatnonzero(data.limits == 0)) > 3:
        # A limit says little of the shape. The formula that is chosen must keep to it.
        data = data.points(rows[None])
        noise = Independent(None if noise.weights is None else noise.weights[:, rows])
    y = data.y[0]
    x = {name: column[0] for name, column in data.x.items() if np.ptp(column) > 0}
    if len(data.x) == 1 and (bins := _bins(data)) is not None:
        [(name, along)] = x.items()
        weights = np.ones(data.n) if noise.weights is None else noise.weights[0]
        total = np.bincount(bins, weights**2)
        y = np.bincount(bins, weights**2 * y) / total
        first = along[np.unique(bins, return_index=True)[1]]
        along = first + np.bincount(bins, weights**2 * (along - first[bins])) / total
        x, noise = {name: along}, Independent(np.sqrt(total)[None])
    return Points([Axis.of(name, column) for name, column in x.items()], y, noise)


def _bins(data: Dataset) -> Indices | None:
    """Of each point. The readings of a sample are one point to the curve."""
    if data.samples is not None:
        nested = independent_points(data)[0] < data.n
        return numbered(data.samples)[0] if nested else None
    if data.n <= BINS:
        return None
    ranks = np.empty(data.n, np.intp)
    ranks[data.order[0]] = np.arange(data.n) * BINS // data.n
    if data.places is None or data.places.max() >= BINS:
        return ranks
    # No bin may straddle two places, or its mean would lie off the curve.
    return np.unique(ranks * BINS + data.places[0], return_inverse=True)[1]


def without_blunders(data: Dataset) -> Dataset:
    """Less the lone points far from a smooth run of neighbours, where a spike would be fitted."""
    counted = data.stated.noise in ("poisson", "binomial")
    if len(data.x) > 1 or data.n < _FEWEST_FOR_BLUNDERS or counted or data.covariance is not None:
        return data
    order, bars = data.order[0], first_bars(data)
    far_left, left, own, right, far_right = sliding_window_view(data.y[0, order], 5).T
    jumps = np.abs(own - (left + right) / 2)
    bends = np.abs([3 * left - 2 * far_left - right, 3 * right - 2 * far_right - left]).max(axis=0)
    sizes = jumps if bars is None else jumps / bars[0, order[2:-2]]
    lone = (sizes > 7 * np.median(sizes)) & (jumps > bends) & (np.median(sizes) > 0)
    return (
        data.points(np.delete(np.arange(data.n), order[2:-2][lone])[None]) if lone.any() else data
    )
