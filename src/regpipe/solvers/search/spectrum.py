"""The frequencies that stand out in unevenly spaced data."""

import numpy as np

from regpipe.types import Array

_CELLS_PER_POINT = 8
_PADDING = 4
_FAST_WAVE_DISCOUNT = 0.8  # so that a wave ranks above its near aliases


def strongest_turns(position: Array, signal: Array, count: int) -> Array:
    """A periodogram's highest peaks, as radians over the range of `position`: (members, count).

    Uneven points can show a wave shorter than their usual gap, so the scan runs to half a turn per
    small gap. On an even grid all gaps are alike, and it finds the lowest alias.
    """
    members, n = signal.shape
    position = np.broadcast_to(position, signal.shape)
    place = np.nan_to_num((position - position.min(1)[:, None]) / np.ptp(position, axis=1)[:, None])
    gaps = np.sort(np.diff(np.sort(place, axis=1), axis=1, prepend=0), axis=1)
    ties = (gaps == 0).sum(axis=1, keepdims=True)
    quantiles = ties + np.floor((n - 1 - ties) * np.array([0.1, 0.5])).astype(np.intp)
    small, usual = np.take_along_axis(gaps, quantiles, 1).T[..., None]

    cells = 1 << int(_CELLS_PER_POINT * n).bit_length()
    cell = np.rint(place * (cells - 1)).astype(np.intp) + cells * np.arange(members)[:, None]
    centred = place - place.mean(axis=1, keepdims=True)
    slope = np.vecdot(centred, signal) / np.vecdot(centred, centred)
    level = np.nan_to_num(signal - signal.mean(axis=1, keepdims=True) - slope[:, None] * centred)
    grid = np.bincount(cell.ravel(), level.ravel(), members * cells).reshape(members, cells)
    power = np.abs(np.fft.rfft(grid, _PADDING * cells)[:, : _PADDING * cells // 4])
    turns = 2 * np.pi * (cells - 1) / (_PADDING * cells) * np.arange(1, power.shape[1] - 1)

    inner = power[:, 1:-1]
    peak = (inner >= power[:, :-2]) & (inner > power[:, 2:]) & (turns * small <= np.pi)
    height = inner * peak * np.where(turns * usual <= np.pi, 1.0, _FAST_WAVE_DISCOUNT)
    return turns[np.argsort(-height, axis=1, kind="stable")[:, :count]]
