"""The curve of a local linear regression: interpolated between its lines, and continued beyond."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regpipe.smoothers.rows import locate, pick
from regpipe.types import Array, Indices


@dataclass(frozen=True)
class LocalLines:
    """A line at each bin, in a Scaling. Arrays are (batch, m) or (batch,)."""

    size: Indices
    x: Array
    height: Array
    slope: Array
    width: Array  # the standard deviation of x under the kernel
    height_variance: Array
    slope_variance: Array
    signal: Array  # the variance of the curve itself
    bandwidth: Array
    complexity: Array
    noise: Array

    def tuning(self, span: Array) -> Mapping[str, Array]:
        return {"bandwidth": self.bandwidth * span}

    def values(self, x: Array) -> Array:
        at = _Interpolation(self, x)
        turn = pick(self.slope, at.left + 1) - pick(self.slope, at.left)
        # Across a gap the slopes at its edges say little, and the chord is the safer guess.
        quadratic = turn * np.minimum(at.gap, 2 * at.blend(self.width)) / 2
        inside = at.blend(self.height) - quadratic * at.share * (1 - at.share)
        return inside + at.beyond * at.blend(self.slope)

    def variance(self, x: Array) -> Array:
        at = _Interpolation(self, x)
        near, width = at.blend(self.height_variance), at.blend(self.width)
        # At the best bandwidth the truth bends by about half an error within one. Where there are
        # no points it may go on doing so, though hardly by more than it varies elsewhere.
        away = at.share * (1 - at.share) * at.gap**2 + at.beyond**2
        most = 2 * self.signal[:, None] * (1 + np.abs(at.beyond)) ** 2
        extrapolation = np.minimum(near / 4 * (away / width**2) ** 2, most)
        of_slope = np.abs(at.beyond) * np.sqrt(at.blend(self.slope_variance))
        return (np.sqrt(near) + of_slope) ** 2 + extrapolation


class _Interpolation:
    """Where points lie among the local lines."""

    def __init__(self, lines: LocalLines, x: Array) -> None:
        self.left = locate(lines.x, x, lines.size - 1)
        start, end = pick(lines.x, self.left), pick(lines.x, self.left + 1)
        inside, self.gap = np.clip(x, start, end), end - start
        self.share = (inside - start) / self.gap  # of the way from the left line to the next
        self.beyond = x - inside  # past the first or last

    def blend(self, table: Array) -> Array:
        return (1 - self.share) * pick(table, self.left) + self.share * pick(table, self.left + 1)
