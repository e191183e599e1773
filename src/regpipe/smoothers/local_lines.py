"""A weighted line through the neighbours of each bin, and the curve that joins those lines."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from regpipe.smoothers.bins import Bins
from regpipe.smoothers.rows import locate, pick
from regpipe.types import Array, Indices

HALF_WINDOW = 12  # the bins on each side that a kernel can cover
OUTSIDE = 1e3  # the position of padding, which no kernel on [0, 1] covers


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


def _windows(array: Array, fill: float = 0.0) -> Array:
    """A view of each entry's neighbours, (batch, m, 2 * HALF_WINDOW + 1)."""
    padded = np.full((len(array), array.shape[1] + 2 * HALF_WINDOW), fill)
    padded[:, HALF_WINDOW:-HALF_WINDOW] = array
    return as_strided(
        padded, (*array.shape, 2 * HALF_WINDOW + 1), (*padded.strides, padded.itemsize)
    )


class Windows:
    """Each bin's neighbours, as seen from it. The kernel measures distance in x, or in its rank."""

    def __init__(self, bins: Bins, by_rank: bool) -> None:
        self.bins, self.by_rank = bins, by_rank
        position = bins.rank if by_rank else bins.x
        others = _windows(np.where(bins.count > 0, position, OUTSIDE), OUTSIDE)
        self.distance = (others - position[:, :, None]) ** 2  # squared, as is `least_radius`
        nearest = np.sort(self.distance[:, :, HALF_WINDOW - 2 : HALF_WINDOW + 3], axis=2)
        # A bin of replicates settles its own height, and needs a neighbour only for its slope.
        # Any other takes in its second neighbour, with a margin that gives it some weight.
        least = np.where(bins.count >= 3, 1.05**2 * nearest[:, :, 1], 1.5**2 * nearest[:, :, 2])
        self.least_radius = least[:, :, None]
        dx = _windows(bins.x) - bins.x[:, :, None]
        dy = _windows(bins.y) - bins.y[:, :, None]
        weight = _windows(bins.weight)
        wx = weight * dx
        second = (wx * dx + _windows(bins.xx), weight * dy, wx * dy + _windows(bins.xy))
        self.terms = np.stack([weight, wx, *second], axis=2)  # weight by 1, dx, dx^2, dy, dx dy


class WindowFit:
    """A line in each window, whose height is `offset` above its bin's mean."""

    def __init__(self, windows: Windows, radius: float) -> None:
        self.windows, self.radius, bins = windows, radius, windows.bins
        root = np.maximum(1 - windows.distance / np.maximum(radius**2, windows.least_radius), 0)
        self.kernel = root * root * root
        s0, s1, s2, t0, t1 = np.matvec(windows.terms, self.kernel).transpose(2, 0, 1)
        determinant = np.maximum(s0 * s2 - s1 * s1, 1e-13 * s0 * s2)  # its own rounding
        usable = (bins.count > 0) & (determinant > 0)
        scale = np.divide(1, determinant, out=np.zeros(s0.shape), where=usable)
        self.offset, self.slope = (s2 * t0 - s1 * t1) * scale, (s0 * t1 - s1 * t0) * scale
        self.inverse = s2 * scale, -s1 * scale, s0 * scale  # of the normal matrix: 00, 01 and 11
        self.trace = np.vecdot(bins.weight, self.inverse[0]) + np.vecdot(bins.xx, self.inverse[2])
        within = bins.yy + np.vecdot(self.slope, self.slope * bins.xx - 2 * bins.xy)
        self.squares = np.maximum(within, 0) + np.vecdot(bins.weight * self.offset, self.offset)

    def lines(self, n: int, known_scale: bool) -> LocalLines:
        """With their errors. A kernel in ranks has no one bandwidth, and reports its typical."""
        bins, terms, (i00, i01, i11) = self.windows.bins, self.windows.terms, self.inverse
        q0, q1, q2 = np.matvec(terms[:, :, :3], self.kernel**2).transpose(2, 0, 1)
        height_variance = np.maximum(i00 * i00 * q0 + 2 * i00 * i01 * q1 + i01 * i01 * q2, 0)
        slope_variance = np.maximum(i01 * i01 * q0 + 2 * i01 * i11 * q1 + i11 * i11 * q2, 0)
        of_square = np.vecdot(bins.weight, height_variance) + np.vecdot(bins.xx, slope_variance)
        dof = np.maximum(n - 2 * self.trace + of_square, 1e-3)  # the trace of (I - S)'(I - S)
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
            # A triweight's standard deviation is a third of its radius.
            bandwidth=typical if self.windows.by_rank else np.full(len(dof), self.radius / 3),
            complexity=self.trace,
            noise=noise,
        )
