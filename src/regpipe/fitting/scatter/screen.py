"""A quick test that clears most even scatter, so that the search for growth is seldom paid for."""

import numpy as np

from regpipe.batches import take_rows
from regpipe.types import Array, Dataset, Flags

_FEWEST = 20  # points; fewer bend an unweighted curve too much for its residuals to tell
# Standard errors of the rise, by points. With these, what it clears is almost never found to grow.
_RISES = {20: 1.0, 50: 1.7}
_LEAST_POWER = 0.05  # the weakest growth that is looked for has several times this
_PATTERN = 2.3  # standard deviations of the correlation between neighbouring residuals


def can_screen(data: Dataset) -> bool:
    return data.n >= _FEWEST and data.limits is None and data.samples is None


def plainly_even(data: Dataset, fitted: Array) -> Flags:
    """Whether the residuals show no pattern, and by Glejser's test do not grow with the curve."""
    misses = data.y - fitted
    along = take_rows(misses, data.order if len(data.x) == 1 else np.argsort(fitted, axis=1))
    pattern = np.vecdot(along[:, 1:], along[:, :-1]) / np.vecdot(misses, misses)
    even = pattern < _PATTERN / np.sqrt(data.n)
    sizes = np.abs(misses)
    sizes = sizes / sizes.mean(axis=1, keepdims=True) - 1
    noise = np.sqrt(np.vecdot(sizes, sizes) / data.n)
    noise *= np.interp(data.n, list(_RISES), list(_RISES.values()))
    low, high = fitted.min(axis=1, keepdims=True), fitted.max(axis=1, keepdims=True)
    top, level = np.maximum(high, -low), np.abs(fitted)
    for size in (level + 0.003 * top, level + 0.2 * top, fitted - low + 0.03 * (high - low)):
        logs = np.log(size)
        logs -= logs.mean(axis=1, keepdims=True)
        rise, spread = np.vecdot(logs, sizes), np.vecdot(logs, logs)
        even &= ~(rise > np.maximum(noise * np.sqrt(spread), _LEAST_POWER * spread))
    return even
