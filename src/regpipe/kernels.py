"""How the correlation of two errors falls with the distance between their points."""

import numpy as np

from regpipe.types import Array


def correlation(kernel: str, distance_over_length: Array) -> Array:
    """The correlation under the `exponential`, `gaussian` or `matern32` kernel."""
    if kernel == "exponential":
        return np.exp(-distance_over_length)
    if kernel == "gaussian":
        return np.exp(-0.5 * np.square(distance_over_length))
    scaled = np.sqrt(3.0) * distance_over_length
    return (1 + scaled) * np.exp(-scaled)
