"""The Gaussian kernel along one predictor: a band for short lengths, a Fourier series for long."""

from collections.abc import Iterator
from functools import cached_property
from math import ceil, isqrt, pi

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from regpipe.batches import blocks
from regpipe.gp.process import (
    CELLS,
    Process,
    between,
    checked,
    cholesky,
    solve_banded,
    solve_lower,
)
from regpipe.kernels import correlation
from regpipe.types import Array, Indices

REACH = 8.3  # past this distance, or frequency, the kernel and its spectrum are under 1e-15
Waves = NDArray[np.complex128]


def bandwidth(x: Array) -> int:
    """The most points that follow any one within the kernel's reach."""
    return int((np.searchsorted(x, x + REACH) - np.arange(len(x))).max()) - 1


def harmonics(x: Array, margin: float = REACH) -> int:
    return ceil(REACH * (x[-1] - x[0] + margin) / (2 * pi))


class Banded(Process):
    def __init__(self, points: Array, white: Array, width: int) -> None:
        from scipy.linalg.lapack import dpbtrf

        self.points, x = points, points[0]
        ahead = sliding_window_view(np.concatenate([x, np.full(width, np.inf)]), width + 1)
        band = correlation("gaussian", np.minimum(ahead - x[:, None], 2 * REACH))
        band[:, 0] += white
        self.root = checked(*dpbtrf(band.T, lower=True, overwrite_ab=True))

    def log_determinant(self) -> float:
        return 2 * np.log(self.root[0]).sum()

    def whiten(self, rows: Array) -> Array:
        return solve_banded(self.root, rows)

    def colour(self, rows: Array) -> Array:
        result = rows * self.root[0]
        for k in range(1, len(self.root)):
            result[:, k:] += rows[:, :-k] * self.root[k, :-k]
        return result

    def krige(self, at: Array, rows: Array, variance: bool) -> tuple[Array, Array]:
        weights = solve_banded(self.root, self.whiten(rows), transposed=True)
        mean, left = np.zeros((len(rows), at.shape[1])), np.ones(at.shape[1])
        for chosen, near in self._neighbourhoods(at[0]):
            cross = between("gaussian", at[:, chosen], self.points[:, near])
            mean[:, chosen] = weights[:, near] @ cross.T
            if variance:
                left[chosen] -= self._explained(cross, near.start)
        return mean, left

    def _neighbourhoods(self, at: Array) -> Iterator[tuple[Indices, slice]]:
        """New points that lie together, with the measured points in their reach."""
        order = np.argsort(at)
        first, last = np.searchsorted(self.points[0], [at[order] - REACH, at[order] + REACH])
        cuts = np.flatnonzero(np.diff(first // 256) | np.diff(np.arange(len(at)) // 256)) + 1
        for part in np.split(np.arange(len(at)), cuts):
            if len(part) and last[part[-1]] > first[part[0]]:
                yield order[part], slice(first[part[0]], last[part[-1]])

    def _explained(self, cross: Array, start: int) -> Array:
        """The squared length of each whitened row. It is zero before `start`, and dies away."""
        width, n = self.root.shape
        extra = 4 * width
        while True:
            stop = min(start + cross.shape[1] + extra, n)
            padded = np.pad(cross, ((0, 0), (0, stop - start - cross.shape[1])))
            squares = np.square(solve_banded(self.root[:, start:stop], padded))
            if stop == n or squares[:, -width:].max() < 1e-18:
                return squares.sum(axis=1)
            extra *= 4


class Fourier(Process):
    """The kernel as A A', where A holds cos + sin of each harmonic, positive and negative.

    The period exceeds the span of the points by `margin`, so that its repeats are out of reach.
    """

    def __init__(self, points: Array, white: Array, margin: float = REACH) -> None:
        self.points, self.white, x = points, white, points[0]
        self.top = top = harmonics(x, margin)
        self.step = 2 * pi / (x[-1] - x[0] + margin)
        frequencies = self.step * np.arange(-top, top + 1)
        self.heights = np.sqrt(self.step / np.sqrt(2 * pi)) * np.exp(-(frequencies**2) / 4)
        self.root = cholesky(self._precision())

    def log_determinant(self) -> float:
        return np.log(self.white).sum() + 2 * np.log(self.root.diagonal()).sum()

    def measure(self, rows: Array) -> tuple[float, Array]:
        weighted = rows / self.white
        explained = solve_lower(self.root, self._analyse(weighted))
        return self.log_determinant(), weighted @ rows.T - explained @ explained.T

    def whiten(self, rows: Array) -> Array:
        """The symmetric root of the inverse, after dividing by the white noise."""
        roots, axes = self._spectrum
        along = self._analyse(rows / self.white) @ axes / (roots * (1 + roots))
        return (rows - self._synthesise(along @ axes.T, self.points[0])) / np.sqrt(self.white)

    def colour(self, rows: Array) -> Array:
        roots, axes = self._spectrum
        along = self._analyse(rows / np.sqrt(self.white)) @ axes / (1 + roots)
        return rows * np.sqrt(self.white) + self._synthesise(along @ axes.T, self.points[0])

    def krige(self, at: Array, rows: Array, variance: bool) -> tuple[Array, Array]:
        wide, x = self._wide, self.points[0]
        inside = np.flatnonzero((at[0] > x[0] - REACH) & (at[0] < x[-1] + REACH))
        half = solve_lower(wide.root, wide._analyse(rows / self.white))
        mean, left = np.zeros((len(rows), at.shape[1])), np.ones(at.shape[1])
        mean[:, inside] = wide._synthesise(solve_lower(wide.root, half, True), at[0, inside])
        for part in blocks(len(inside) if variance else 0, CELLS // len(wide.root)):
            angles = np.outer(at[0, inside[part]] - x[0], np.arange(-wide.top, wide.top + 1))
            features = np.sqrt(2) * np.sin(wide.step * angles + pi / 4) * wide.heights
            left[inside[part]] = np.square(solve_lower(wide.root, features)).sum(axis=1)
        return mean, left

    @cached_property
    def _wide(self) -> "Fourier":
        """A series that also holds at new points as far as the kernel reaches."""
        return Fourier(self.points, self.white, 2 * REACH)

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        values, axes = np.linalg.eigh(self._precision())
        return np.sqrt(np.maximum(values, 1)), axes

    def _precision(self) -> Array:
        """I + A' A / white. A product of two features is a cosine plus a sine of one harmonic."""
        sums = _mirrored(self._transform(1 / self.white[None], 2 * self.top)[0])
        size = len(self.heights)
        matrix = sliding_window_view(sums.real, size)[::-1] + sliding_window_view(sums.imag, size)
        matrix *= self.heights
        matrix *= self.heights[:, None]
        matrix.reshape(-1)[:: size + 1] += 1
        return matrix

    def _analyse(self, rows: Array) -> Array:
        """rows A."""
        sums = _mirrored(self._transform(rows, self.top))
        return (sums.real + sums.imag) * self.heights

    def _transform(self, rows: Array, top: int) -> Waves:
        """The sum over the points of each row times harmonics 0 to `top`."""
        total = np.zeros((len(rows), top + 1), complex)
        for part, coarse, fine in self._waves(self.points[0], top, len(rows)):
            weighted = (rows[:, None, part] * coarse).reshape(-1, fine.shape[1])
            total += (weighted @ fine.T).reshape(len(rows), -1)[:, : top + 1]
        return total

    def _synthesise(self, coefficients: Array, x: Array) -> Array:
        """coefficients A', with A at these points."""
        q, top = len(coefficients), self.top
        scaled = coefficients * self.heights
        folded = (1 - 1j) * scaled[:, top:] + (1 + 1j) * scaled[:, top::-1]
        folded[:, 0] /= 2
        result = np.empty((q, len(x)))
        for part, coarse, fine in self._waves(x, top, q):
            table = np.zeros((q, len(coarse) * len(fine)), complex)
            table[:, : top + 1] = folded
            inner = (table.reshape(-1, len(fine)) @ fine).reshape(q, *coarse.shape)
            result[:, part] = (inner * coarse).real.sum(axis=1)
        return result

    def _waves(self, x: Array, top: int, q: int) -> Iterator[tuple[slice, Waves, Waves]]:
        """Harmonic j * len(fine) + k is coarse[j] * fine[k], so sums become matrix products."""
        count = isqrt(top) + 1
        for part in blocks(len(x), max(64, CELLS // (8 * count * q))):
            first = np.exp(1j * self.step * (x[part] - self.points[0, 0]))
            fine = _powers(first, count)
            yield part, _powers(fine[-1] * first, top // count + 1), fine


def _powers(base: Waves, count: int) -> Waves:
    powers = np.ones((count, len(base)), complex)
    for k in range(1, count):
        np.multiply(powers[k - 1], base, out=powers[k])
    return powers


def _mirrored(sums: Waves) -> Waves:
    """With the negative harmonics put in front."""
    return np.concatenate([sums[..., :0:-1].conj(), sums], axis=-1)
