"""A weighted line through the neighbours of each bin, under a triweight kernel."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from regpipe.smoothers.bins import Bins
from regpipe.smoothers.local_lines import LocalLines
from regpipe.types import Array

HALF_WINDOW = 12  # the bins on each side that a kernel can cover
OUTSIDE = 1e3  # the position of padding, which no kernel on [0, 1] covers


def _windows(array: Array, fill: float = 0.0) -> Array:
    """A view of each entry's neighbours, (batch, m, 2 * HALF_WINDOW + 1)."""
    padded = np.full((len(array), array.shape[1] + 2 * HALF_WINDOW), fill)
    padded[:, HALF_WINDOW:-HALF_WINDOW] = array
    return as_strided(
        padded, (*array.shape, 2 * HALF_WINDOW + 1), (*padded.strides, padded.itemsize)
    )


@dataclass(frozen=True)
class Windows:
    """Each bin's neighbours, as seen from it."""

    bins: Bins
    distance: Array  # squared, in what the kernel measures: x or its rank
    least_radius: Array  # the squared radius that takes in enough points for a line
    terms: Array  # (batch, m, 5, window): weight times 1, dx, dx^2, dy and dx dy

    @classmethod
    def around(cls, bins: Bins, by_rank: bool) -> "Windows":
        position = bins.rank if by_rank else bins.x
        others = _windows(np.where(bins.count > 0, position, OUTSIDE), OUTSIDE)
        distance = (others - position[:, :, None]) ** 2
        nearest = np.sort(distance[:, :, HALF_WINDOW - 2 : HALF_WINDOW + 3], axis=2)
        dx = _windows(bins.x) - bins.x[:, :, None]
        dy = _windows(bins.y) - bins.y[:, :, None]
        weight = _windows(bins.weight)
        wx = weight * dx
        second = (wx * dx + _windows(bins.xx), weight * dy, wx * dy + _windows(bins.xy))
        terms = np.stack([weight, wx, *second], axis=2)
        # A bin of replicates settles its own height, and needs a neighbour only for its slope.
        # Any other takes in its second neighbour, with a margin that gives it some weight.
        least_radius = np.where(
            bins.count >= 3, 1.05**2 * nearest[:, :, 1], 1.5**2 * nearest[:, :, 2]
        )
        return cls(bins, distance, least_radius[:, :, None], terms)

    def fit(self, radius: float) -> "_WindowFit":
        root = np.maximum(1 - self.distance / np.maximum(radius**2, self.least_radius), 0)
        kernel = root * root * root
        sums = np.matvec(self.terms, kernel)
        s0, s1, s2, t0, t1 = sums.transpose(2, 0, 1)
        determinant = np.maximum(s0 * s2 - s1 * s1, 1e-13 * s0 * s2)  # its own rounding
        usable = (self.bins.count > 0) & (determinant > 0)
        scale = np.divide(1, determinant, out=np.zeros(s0.shape), where=usable)
        offset, slope = (s2 * t0 - s1 * t1) * scale, (s0 * t1 - s1 * t0) * scale
        return _WindowFit(self, kernel, (s2 * scale, -s1 * scale, s0 * scale), offset, slope)


@dataclass(frozen=True)
class _WindowFit:
    windows: Windows
    kernel: Array
    inverse: tuple[Array, Array, Array]  # of each line's normal matrix: entries 00, 01 and 11
    offset: Array  # of each line above its bin's mean
    slope: Array

    @property
    def squares(self) -> Array:
        bins = self.windows.bins
        within = bins.yy + np.vecdot(self.slope, self.slope * bins.xx - 2 * bins.xy)
        return np.maximum(within, 0) + np.vecdot(bins.weight * self.offset, self.offset)

    @property
    def trace(self) -> Array:
        bins = self.windows.bins
        return np.vecdot(bins.weight, self.inverse[0]) + np.vecdot(bins.xx, self.inverse[2])

    def lines(self, n: int, known_scale: bool, bandwidth: float | None) -> LocalLines:
        """With their errors. A kernel in ranks has no one `bandwidth`, and reports its typical."""
        bins, terms, (i00, i01, i11) = self.windows.bins, self.windows.terms, self.inverse
        q0, q1, q2 = np.matvec(terms[:, :, :3], self.kernel**2).transpose(2, 0, 1)
        height_variance = np.maximum(i00 * i00 * q0 + 2 * i00 * i01 * q1 + i01 * i01 * q2, 0)
        slope_variance = np.maximum(i01 * i01 * q0 + 2 * i01 * i11 * q1 + i11 * i11 * q2, 0)
        trace_of_square = np.vecdot(bins.weight, height_variance) + np.vecdot(
            bins.xx, slope_variance
        )
        dof = np.maximum(n - 2 * self.trace + trace_of_square, 1e-3)
        noise = np.ones(len(dof)) if known_scale else self.squares / dof
        # Smoothing the residuals shows the bias at a peak. Elsewhere the leverage, which exceeds
        # the variance by about the usual squared bias, stands for both.
        influence = self.kernel * (
            i00[..., None] * terms[:, :, 0] + i01[..., None] * terms[:, :, 1]
        )
        bias = np.vecdot(influence, _windows(self.offset))
        error = np.maximum(noise[:, None] * i00, noise[:, None] * height_variance + 2 * bias**2)
        real, height = bins.count > 0, bins.y + self.offset
        width = np.sqrt(np.divide(i00, i11, out=np.ones(i00.shape), where=real))
        steps = np.diff(np.where(real, bins.x, np.nan), prepend=np.nan, append=np.nan)
        width = np.fmax(width, np.fmin(steps[:, 1:], steps[:, :-1]) / 3)
        typical = np.exp(np.vecdot(bins.count, np.log(width)) / n)
        deviation = height - np.vecdot(bins.count, height)[:, None] / n
        return LocalLines(
            *(bins.size, bins.x, height, self.slope, width, error),
            slope_variance=noise[:, None] * slope_variance,
            signal=np.vecdot(bins.count * deviation, deviation) / n,
            bandwidth=typical if bandwidth is None else np.full(len(dof), bandwidth),
            complexity=self.trace,
            noise=noise,
        )
