"""The scatter around each point, judged from its neighbours so that a smooth misfit is left out.

Tests that assume even scatter take noise for structure where it is not even. This lets them allow
for that.
"""

import numpy as np

from regpipe.batches import take_rows
from regpipe.types import Array, Flags, Indices

FEWEST = 15
GLANCE = 3000  # points that are enough to tell whether the scatter is even


def local_variance(residuals: Array, order: Indices) -> Array | None:
    """Relative to its mean; 1 for a member whose scatter seems even, and None if all do."""
    n = order.shape[1]
    if n < FEWEST:
        return None
    uneven = _is_uneven(_bumps(residuals, order[:, :: -(-n // GLANCE)]))
    if not uneven.any():
        return None
    running = np.pad(np.cumsum(_bumps(residuals, order) ** 2, axis=1), ((0, 0), (1, 0)))
    # Windows narrow towards the ends, where the points have most say and the scatter most range.
    place = np.arange(n)
    half_width = np.clip(np.minimum(place, n - 1 - place) // 2, 2, max(3, n // 15))
    first, last = np.clip(place - 1 - half_width, 0, n - 3), np.clip(place + half_width, 1, n - 2)
    along = (running[:, last] - running[:, first]) / (last - first)
    along /= along.mean(axis=1, keepdims=True)
    variance = np.empty_like(along)
    np.put_along_axis(variance, order, np.maximum(along, 1e-6), axis=1)
    return np.where(uneven[:, None], variance, 1)


def _bumps(residuals: Array, order: Indices) -> Array:
    return np.diff(take_rows(residuals, order), n=2, axis=1)


def _is_uneven(bumps: Array) -> Flags:
    """Does the size differ between the thirds by more than chance gives about once in twenty?"""
    third = bumps.shape[1] // 3
    sizes = np.abs(bumps[:, -3 * third :]).reshape(len(bumps), 3, third).mean(axis=2)
    return np.log(sizes.max(axis=1) / sizes.min(axis=1)) > 3.6 / np.sqrt(third)
