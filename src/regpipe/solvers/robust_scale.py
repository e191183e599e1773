"""The size of residuals, as their median tells it."""

import numpy as np

from regpipe.solvers.problem import Problem
from regpipe.types import Array

MEDIAN_DEVIATION = 0.6745  # of a standard Gaussian, to the digits that Huber's method is defined by
_ROUNDING = 1e-15


def median(values: Array) -> Array:
    """Along the rows. One partition, where numpy's own takes up to three."""
    middle = values.shape[1] // 2
    parted = np.partition(values, middle, axis=1)
    if values.shape[1] % 2:
        return parted[:, middle]
    return (parted[:, :middle].max(axis=1) + parted[:, middle]) / 2


def robust_scale(residuals: Array) -> Array:
    """For Gaussian residuals, their standard deviation."""
    return median(np.abs(residuals)) / MEDIAN_DEVIATION


def typical(values: Array) -> Array:
    """The median size, or the mean size where most are zero."""
    sizes = np.abs(values)
    middle = median(sizes)
    return np.where(middle > 0, middle, sizes.mean(axis=1))


def least_scale(problem: Problem) -> Array:
    """The scale of the residuals that rounding alone would leave."""
    sample = problem.noise.whiten(problem.y)[:, :: 1 + problem.y.shape[1] // 1000]
    return _ROUNDING * typical(sample)
