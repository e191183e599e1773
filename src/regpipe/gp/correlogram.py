"""The correlation of residuals by distance, beside the one that was fitted."""

import numpy as np

from regpipe.gp.kernel_model import KernelModel
from regpipe.gp.process import distances
from regpipe.kernels import correlation
from regpipe.types import Array

BINS = 20
MOST_POINTS = 1500  # about a million pairs
FEWEST_PAIRS = 5  # in a bin that is shown


def correlogram(model: KernelModel, theta: Array, residuals: Array) -> Array:
    """(3, BINS): the lag, in ranges of the first predictor; the fitted correlation there; and the
    residuals' own, which is NaN where too few pairs lie that far apart.
    """
    part, rows = model.thinned(MOST_POINTS)
    signal, white = model.variances(theta)
    lengths = np.exp(theta[: model.lengths])
    points = model.scaled(part.points, theta)
    span = np.linalg.norm(np.ptp(points, axis=1))
    gap = max(model.spacing, model.n ** (-1 / len(points)))
    # Four lengths show the decay and ten gaps give the bins pairs; few lie beyond half the span.
    farthest = min(max(4, 10 * gap / lengths.min()), span / 2)
    first, second = np.triu_indices(len(rows), 1)
    distance = distances(points, points)[first, second]
    # The nudge keeps evenly spaced lags, which fall on the bins' edges, to one side.
    bins = np.minimum(distance * (BINS / farthest) * (1 - 1e-9), BINS).astype(int)
    products = residuals[rows][first] * residuals[rows][second] / np.mean(np.square(residuals))
    pairs, total, observed = (
        np.bincount(bins, weights, BINS)[:BINS] for weights in (None, distance, products)
    )
    lag = np.where(pairs > 0, total / pairs, (np.arange(BINS) + 0.5) * farthest / BINS)
    share = signal / (signal + white + model.known_scale)
    observed = np.where(pairs >= FEWEST_PAIRS, observed / pairs, np.nan)
    return np.stack([lag * lengths[0], share * correlation(model.kernel, lag), observed])
