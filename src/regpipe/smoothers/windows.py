"""A weighted line through the neighbours of each cell, under a triweight kernel."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from regpipe.smoothers.cells import Cells
from regpipe.types import Array, Indices

REACH = 12  # the cells on each side that a kernel can cover


@dataclass(frozen=True)
class Lines:
    """The local lines, in a Frame. Arrays are (batch, m) or (batch,)."""

    size: Indices
    x: Array
    height: Array
    slope: Array
    width: Array  # the kernel's root mean square reach
    height_variance: Array
    slope_variance: Array
    signal: Array  # the variance of the curve itself
    bandwidth: Array
    complexity: Array
    noise: Array


def _windows(array: Array, fill: float = 0.0) -> Array:
    """A view of each entry's neighbours, (batch, m, 2 * REACH + 1)."""
    padded = np.full((len(array), array.shape[1] + 2 * REACH), fill)
    padded[:, REACH:-REACH] = array
    return as_strided(padded, (*array.shape, 2 * REACH + 1), (*padded.strides, padded.itemsize))


@dataclass(frozen=True)
class Windows:
    """Each cell's neighbours, as seen from it."""

    cells: Cells
    distance: Array  # squared, in what the kernel measures: x or its rank
    least: Array  # the squared radius that takes in enough points for a line
    terms: Array  # (batch, m, 5, window): weight times 1, dx, dx^2, dy and dx dy

    @classmethod
    def around(cls, cells: Cells, by_rank: bool) -> "Windows":
        position = cells.rank if by_rank else cells.x
        others = _windows(np.where(cells.count > 0, position, 1e3), 1e3)
        distance = (others - position[:, :, None]) ** 2
        nearest = np.sort(distance[:, :, REACH - 2 : REACH + 3], axis=2)
        dx = _windows(cells.x) - cells.x[:, :, None]
        dy = _windows(cells.y) - cells.y[:, :, None]
        weight = _windows(cells.weight)
        wx = weight * dx
        second = (wx * dx + _windows(cells.xx), weight * dy, wx * dy + _windows(cells.xy))
        terms = np.stack([weight, wx, *second], axis=2)
        # A cell of replicates settles its own height, and needs a neighbour only for its slope.
        least = np.where(cells.count >= 3, 1.05**2 * nearest[:, :, 1], 1.5**2 * nearest[:, :, 2])
        return cls(cells, distance, least[:, :, None], terms)

    def fit(self, radius: float) -> "_WindowFit":
        root = np.maximum(1 - self.distance / np.maximum(radius**2, self.least), 0)
        kernel = root * root * root
        sums = np.matvec(self.terms, kernel)
        s0, s1, s2, t0, t1 = sums.transpose(2, 0, 1)
        determinant = np.maximum(s0 * s2 - s1 * s1, 1e-13 * s0 * s2)
        usable = (self.cells.count > 0) & (determinant > 0)
        scale = np.divide(1, determinant, out=np.zeros(s0.shape), where=usable)
        rise, slope = (s2 * t0 - s1 * t1) * scale, (s0 * t1 - s1 * t0) * scale
        return _WindowFit(self, kernel, (s2 * scale, -s1 * scale, s0 * scale), rise, slope)


@dataclass(frozen=True)
class _WindowFit:
    windows: Windows
    kernel: Array
    inverse: tuple[Array, Array, Array]  # of each line's normal matrix: entries 00, 01 and 11
    rise: Array  # of each line above its cell's mean
    slope: Array

    @property
    def squares(self) -> Array:
        cells = self.windows.cells
        within = cells.yy + np.vecdot(self.slope, self.slope * cells.xx - 2 * cells.xy)
        return np.maximum(within, 0) + np.vecdot(cells.weight * self.rise, self.rise)

    @property
    def trace(self) -> Array:
        cells = self.windows.cells
        return np.vecdot(cells.weight, self.inverse[0]) + np.vecdot(cells.xx, self.inverse[2])

    def lines(self, n: int, known_scale: bool, bandwidth: float | None) -> Lines:
        """With their errors. A kernel in ranks has no one `bandwidth`, and reports its typical."""
        cells, terms, (i00, i01, i11) = self.windows.cells, self.windows.terms, self.inverse
        q0, q1, q2 = np.matvec(terms[:, :, :3], self.kernel**2).transpose(2, 0, 1)
        height_spread = np.maximum(i00 * i00 * q0 + 2 * i00 * i01 * q1 + i01 * i01 * q2, 0)
        slope_spread = np.maximum(i01 * i01 * q0 + 2 * i01 * i11 * q1 + i11 * i11 * q2, 0)
        kept = np.vecdot(cells.weight, height_spread) + np.vecdot(cells.xx, slope_spread)
        dof = np.maximum(n - 2 * self.trace + kept, 1e-3)
        noise = np.ones(len(dof)) if known_scale else self.squares / dof
        # Smoothing the residuals shows the bias at a peak. Elsewhere the leverage, which exceeds
        # the variance by about the usual squared bias, stands for both.
        influence = self.kernel * (
            i00[..., None] * terms[:, :, 0] + i01[..., None] * terms[:, :, 1]
        )
        bias = np.vecdot(influence, _windows(self.rise))
        error = np.maximum(noise[:, None] * i00, noise[:, None] * height_spread + 2 * bias**2)
        real, height = cells.count > 0, cells.y + self.rise
        width = np.sqrt(np.divide(i00, i11, out=np.ones(i00.shape), where=real))
        steps = np.diff(np.where(real, cells.x, np.nan), prepend=np.nan, append=np.nan)
        width = np.fmax(width, np.fmin(steps[:, 1:], steps[:, :-1]) / 3)
        typical = np.exp(np.vecdot(cells.count, np.log(width)) / n)
        deviation = height - np.vecdot(cells.count, height)[:, None] / n
        return Lines(
            *(cells.size, cells.x, height, self.slope, width, error, noise[:, None] * slope_spread),
            signal=np.vecdot(cells.count * deviation, deviation) / n,
            bandwidth=typical if bandwidth is None else np.full(len(dof), bandwidth),
            complexity=self.trace,
            noise=noise,
        )
