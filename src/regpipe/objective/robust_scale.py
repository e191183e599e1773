"""The size of residuals, as their median tells it."""

import numpy as np

from regpipe.objective.noise import Noise
from regpipe.qr import ROUNDING
from regpipe.types import Array

MEDIAN_DEVIATION = 0.6745  # of a standard Gaussian, to the digits that Huber's method is defined by


def median(values: Array, overwrite: bool = False) -> Array:
    """Along the rows. One partition, where numpy's own takes up to three."""
    middle, parted = values.shape[1] // 2, values if overwrite else values.copy()
    parted.partition(middle, axis=1)
    if values.shape[1] % 2:
        return parted[:, middle].copy()
    return (parted[:, :middle].max(axis=1) + parted[:, middle]) / 2


def robust_scale(residuals: Array) -> Array:
    """For Gaussian residuals, their standard deviation."""
    return median(np.abs(residuals), overwrite=True) / MEDIAN_DEVIATION


def typical(values: Array) -> Array:
    """The median size, or the mean size where most are zero."""
    sizes = np.abs(values)
    middle = median(sizes)
    return np.where(middle > 0, middle, sizes.mean(axis=1))


def least_scale(noise: Noise, y: Array) -> Array:
    """The scale of the residuals that rounding alone would leave."""
    sample = noise.whiten(y)[:, :: 1 + y.shape[1] // 1000]
    return ROUNDING * typical(sample)
