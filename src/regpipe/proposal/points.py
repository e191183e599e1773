"""From a dataset under any noise to the few weighted points that the search fits."""

import numpy as np

from regpipe.fitting.fit import Fit
from regpipe.objective.likelihoods.stated import first_bars
from regpipe.objective.noise import Independent, Noise
from regpipe.proposal.axis import Axis
from regpipe.proposal.sums import Points
from regpipe.types import Array, Dataset

BINS = 240
_MOST_ROWS, _MOST_IN_SEVERAL = 100_000, 600


def thinned(data: Dataset, correlated: bool) -> Dataset:
    """Points that cannot be averaged in bins are sampled instead."""
    most = BINS if correlated else _MOST_IN_SEVERAL if len(data.x) > 1 else _MOST_ROWS
    if data.n <= most:
        return data
    rows = np.linspace(0, data.n - 1, most).astype(int)
    # Sorted, the sample does not depend on the order of the file; but a long sort takes too long.
    return data.points(data.order[:, rows] if data.n <= 2 * _MOST_ROWS else rows[None])


def first_points(data: Dataset) -> Points:
    """Before there is a curve. Bars at the readings are evened out, as some fell low by chance."""
    bars = first_bars(data)
    if bars is not None and data.stated.of_curve:
        bars = np.hypot(bars, np.quantile(bars, 0.25))
    return _points(data, data.y[0], Independent.from_errors(bars))


def working_points(fit: Fit) -> Points:
    """Least squares on these is a step towards the fit's own estimate, as in Fisher scoring."""
    data, noise, y = fit.data, fit.noise, fit.data.y
    if data.limits is not None:
        y = np.where(data.limits == 0, y, fit.fitted + noise.colour(fit.residuals))
    if fit.parametric and isinstance(noise, Independent):
        sd = noise.colour(np.ones(y.shape))
        if fit.likelihood.follows_curve:  # or one count, where none is expected, would rule
            sd = np.hypot(sd, 0.7 / (1 if data.trials is None else data.trials))
        discount = fit.likelihood.point_weights(fit.parametric, fit.scale)
        noise = Independent((1 if discount is None else np.sqrt(discount)) / sd)
    return _points(data, y[0], noise)


def alike(first: Points, second: Points) -> bool:
    """Whether a search of one stands for the other."""
    ones = np.ones((1, len(first.y)))
    ratios = np.log(first.noise.whiten(ones) / second.noise.whiten(ones))
    return bool(np.ptp(ratios) < 0.3) and np.array_equal(first.y, second.y)


def _points(data: Dataset, y: Array, noise: Noise) -> Points:
    x = {name: column[0] for name, column in data.x.items() if np.ptp(column) > 0}
    if len(data.x) == 1 and data.n > BINS:
        order, [(name, along)] = data.order[0], x.items()
        weights = noise.whiten(np.ones((1, data.n)))[0, order] ** 2
        starts = np.arange(BINS) * data.n // BINS
        if data.places is not None and data.places.max() < BINS:
            # No bin may straddle two places, or its mean would lie off the curve.
            starts = np.union1d(starts, 1 + np.flatnonzero(np.diff(along[order])))
        total = np.add.reduceat(weights, starts)
        y, mean = (np.add.reduceat(weights * v[order], starts) / total for v in (y, along))
        first, last = along[order][starts], along[order][np.append(starts[1:], data.n) - 1]
        x, noise = {name: np.clip(mean, first, last)}, Independent(np.sqrt(total)[None])
    return Points([Axis.of(name, column) for name, column in x.items()], y, noise)
