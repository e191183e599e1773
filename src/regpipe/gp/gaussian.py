"""The Gaussian kernel along one predictor: a band for short lengths, a Fourier series for long."""

from functools import cached_property
from math import ceil, isqrt, pi

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from regpipe.batches import blocks
from regpipe.gp.process import (
    BLOCK_SIZE,
    Process,
    checked,
    cholesky,
    cross_correlation,
    solve_banded,
    solve_lower,
)
from regpipe.kernels import correlation
from regpipe.types import Array

CUTOFF = 8.3  # past this distance, or frequency, the kernel and its spectrum are under 1e-15
NEIGHBOURHOOD = 256  # points that share one dense block in banded kriging
Complex = NDArray[np.complex128]


def bandwidth(x: Array) -> int:
    """The most points that follow any one within the cutoff."""
    return int((np.searchsorted(x, x + CUTOFF) - np.arange(len(x))).max()) - 1


def harmonics(x: Array, margin: float = CUTOFF) -> int:
    return ceil(CUTOFF * (x[-1] - x[0] + margin) / (2 * pi))


class Banded(Process):
    def __init__(self, points: Array, white: Array, width: int) -> None:
        from scipy.linalg.lapack import dpbtrf

        self.points, x = points, points[0]
        ahead = sliding_window_view(np.concatenate([x, np.full(width, np.inf)]), width + 1)
        band = correlation("gaussian", np.minimum(ahead - x[:, None], 2 * CUTOFF))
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
        mean, remaining = np.zeros((len(rows), at.shape[1])), np.ones(at.shape[1])
        order = np.argsort(at[0])
        first, last = np.searchsorted(self.points[0], at[0, order] + [[-CUTOFF], [CUTOFF]])
        # New points that lie together are taken with the measured points within their cutoff.
        reached = np.flatnonzero(last > first)
        group = first[reached] // NEIGHBOURHOOD + reached // NEIGHBOURHOOD
        for part in np.split(reached, np.flatnonzero(np.diff(group, prepend=-1)))[1:]:
            chosen, near = order[part], slice(first[part[0]], last[part[-1]])
            cross = cross_correlation("gaussian", at[:, chosen], self.points[:, near])
            mean[:, chosen] = weights[:, near] @ cross.T
            if variance:
                remaining[chosen] -= self._explained(cross, near.start)
        return mean, remaining

    def _explained(self, cross: Array, start: int) -> Array:
        """The squared length of each whitened row. It is zero before `start`, and dies away."""
        width, n = self.root.shape
        extra = 4 * width
        while True:
            stop = min(start + cross.shape[1] + extra, n)
            padded = np.pad(cross, ((0, 0), (0, stop - start - cross.shape[1])))
            squares = np.square(solve_banded(self.root[:, start:stop], padded))
            if stop == n or squares[:, -width:].max() < 1e-18:  # below the rounding of 1
                return squares.sum(axis=1)
            extra *= 4


class Fourier(Process):
    """The kernel as A A', where A holds cos + sin of each harmonic, positive and negative.

    The period exceeds the span of the points by `margin`, so that it does not wrap round.
    """

    def __init__(self, points: Array, white: Array, margin: float = CUTOFF) -> None:
        self.points, self.white, x = points, white, points[0]
        self.highest = highest = harmonics(x, margin)
        self.step = 2 * pi / (x[-1] - x[0] + margin)
        frequencies = self.step * np.arange(-highest, highest + 1)
        self.amplitudes = np.sqrt(self.step / np.sqrt(2 * pi)) * np.exp(-(frequencies**2) / 4)
        self.root = cholesky(self._precision())

    def log_determinant(self) -> float:
        return np.log(self.white).sum() + 2 * np.log(self.root.diagonal()).sum()

    def likelihood_terms(self, rows: Array) -> tuple[float, Array]:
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
        padded, x = self._padded, self.points[0]
        inside = np.flatnonzero((at[0] > x[0] - CUTOFF) & (at[0] < x[-1] + CUTOFF))
        half = solve_lower(padded.root, padded._analyse(rows / self.white))
        mean, remaining = np.zeros((len(rows), at.shape[1])), np.ones(at.shape[1])
        mean[:, inside] = padded._synthesise(solve_lower(padded.root, half, True), at[0, inside])
        for part in blocks(len(inside) if variance else 0, BLOCK_SIZE // len(padded.root)):
            waves = _mirrored(_powers(padded._first(at[0, inside[part]]), padded.highest + 1).T)
            features = (waves.real + waves.imag) * padded.amplitudes
            remaining[inside[part]] = np.square(solve_lower(padded.root, features)).sum(axis=1)
        return mean, remaining

    @cached_property
    def _padded(self) -> "Fourier":
        """A series that also holds at new points up to the cutoff beyond the data."""
        return Fourier(self.points, self.white, 2 * CUTOFF)

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        values, axes = np.linalg.eigh(self._precision())
        return np.sqrt(np.maximum(values, 1)), axes

    def _precision(self) -> Array:
        """I + A' A / white. A product of two features is a cosine plus a sine of one harmonic."""
        sums = _mirrored(self._transform(1 / self.white[None], 2 * self.highest)[0])
        size = len(self.amplitudes)
        matrix = sliding_window_view(sums.real, size)[::-1] + sliding_window_view(sums.imag, size)
        matrix *= self.amplitudes
        matrix *= self.amplitudes[:, None]
        matrix.reshape(-1)[:: size + 1] += 1
        return matrix

    def _analyse(self, rows: Array) -> Array:
        """rows A."""
        sums = _mirrored(self._transform(rows, self.highest))
        return (sums.real + sums.imag) * self.amplitudes

    def _transform(self, rows: Array, highest: int) -> Complex:
        """The sum over the points of each row times harmonics 0 to `highest`.

        Harmonic j * count + k is coarse[j] * fine[k], so the sums become a matrix product.
        """
        total, count = np.zeros((len(rows), highest + 1), complex), isqrt(highest) + 1
        for part in blocks(len(self.white), max(64, BLOCK_SIZE // (8 * count * len(rows)))):
            first = self._first(self.points[0, part])
            fine = _powers(first, count)
            coarse = _powers(fine[-1] * first, highest // count + 1)
            weighted = (rows[:, None, part] * coarse).reshape(-1, len(first))
            total += (weighted @ fine.T).reshape(len(rows), -1)[:, : highest + 1]
        return total

    def _synthesise(self, coefficients: Array, x: Array) -> Array:
        """coefficients A', with A at these points."""
        scaled, highest = coefficients * self.amplitudes, self.highest
        folded = (1 - 1j) * scaled[:, highest:] + (1 + 1j) * scaled[:, highest::-1]
        folded[:, 0] /= 2
        result = np.empty((len(folded), len(x)))
        for part in blocks(len(x), 1024):
            result[:, part] = (folded @ _powers(self._first(x[part]), highest + 1)).real
        return result

    def _first(self, x: Array) -> Complex:
        """The first harmonic, of which the others are powers."""
        return np.exp(1j * self.step * (x - self.points[0, 0]))


def _powers(base: Complex, count: int) -> Complex:
    powers = np.ones((count, len(base)), complex)
    for k in range(1, count):
        np.multiply(powers[k - 1], base, out=powers[k])
    return powers


def _mirrored(sums: Complex) -> Complex:
    """With the negative harmonics put in front."""
    return np.concatenate([sums[..., :0:-1].conj(), sums], axis=-1)
