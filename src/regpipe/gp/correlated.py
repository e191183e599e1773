"""Noise with a kernel's correlation: the quickest factor for each member, and a batch of them."""

from dataclasses import dataclass

import numpy as np

from regpipe.errors import InputError
from regpipe.gp.gaussian import Banded, Fourier, bandwidth, harmonics
from regpipe.gp.markov import Exponential, KalmanFilter
from regpipe.gp.process import Dense, Process, White
from regpipe.limits import DENSE_ROWS
from regpipe.types import Array, Indices

ALWAYS_DENSE = 128  # points so few that a cleverer factor cannot repay its set-up


def is_markov(kernel: str, points: Array, white: Array) -> bool:
    return kernel != "gaussian" and len(points) == 1 and white.ndim == 1


def jitter(kernel: str, points: Array, white: Array) -> float:
    """The share of white noise below which rounding would decide the factor. A Cholesky factor's
    error grows with n, while the Markov recursions do not cancel.
    """
    return 1e-20 if is_markov(kernel, points, white) else 1e-14 * len(white)


def factorise(kernel: str, points: Array, white: Array) -> Process:
    """The kernel's correlation at sorted points, in lengths, plus these white variances."""
    if white.ndim == 1:
        white = np.maximum(white, jitter(kernel, points, white))
    if is_markov(kernel, points, white):
        return (
            Exponential(points, white)
            if kernel == "exponential"
            else KalmanFilter(2, points, white)
        )
    if len(points) > 1 or white.ndim == 2 or len(white) <= ALWAYS_DENSE:
        return Dense(kernel, points, white)
    return _cheapest_gaussian(points, white)


def _cheapest_gaussian(points: Array, white: Array) -> Process:
    n, width, size = len(white), bandwidth(points[0]), 2 * harmonics(points[0]) + 1
    # Operation counts, weighted by rough times in nanoseconds. They affect only the speed.
    banded = n * (width + 1) * (15 + 0.08 * width)
    fourier = 2e5 + n * (150 + 1.5 * size) + size**2 * (5 + 0.012 * size)
    if n <= DENSE_ROWS and n**2 * (5 + 0.012 * n) < min(banded, fourier):
        return Dense("gaussian", points, white)
    if n * width <= DENSE_ROWS**2 and (banded < fourier or size > DENSE_ROWS):
        return Banded(points, white, width)
    if size <= DENSE_ROWS:
        return Fourier(points, white)
    raise InputError(
        f"{n:,} points are too many for `kernel: gaussian` at the lengths that these data call "
        "for. Use `kernel: matern32` or `kernel: exponential`, which take any number."
    )


@dataclass(frozen=True)
class KernelCovariance:
    """One member's covariance: `unit` squared times a process in the sorted order of its rows."""

    process: Process
    unit: float
    order: Indices
    variances: Array  # (n,), sorted, in units squared

    @classmethod
    def identity(cls, n: int) -> "KernelCovariance":
        return cls(White(np.ones(n)), 1.0, np.arange(n), np.ones(n))


@dataclass(frozen=True)
class Correlated:
    """The `Noise` of a batch. A single covariance serves every member."""

    members: tuple[KernelCovariance, ...]

    @property
    def weights(self) -> Array:
        weights = np.empty((len(self.members), len(self.members[0].order)))
        for own, member in zip(weights, self.members, strict=True):
            own[member.order] = 1 / (member.unit * np.sqrt(member.variances))
        return weights

    def whiten(self, array: Array) -> Array:
        return self._apply(array, whiten=True)

    def colour(self, array: Array) -> Array:
        return self._apply(array, whiten=False)

    def log_determinant(self) -> Array:
        return np.array(
            [m.process.log_determinant() + 2 * len(m.order) * np.log(m.unit) for m in self.members]
        )

    def take(self, members: Indices) -> "Correlated":
        if len(self.members) == 1:
            return self
        return Correlated(tuple(self.members[i] for i in np.arange(len(self.members))[members]))

    def _apply(self, array: Array, whiten: bool) -> Array:
        if len(self.members) > 1:
            array = np.broadcast_to(array, (len(self.members), *array.shape[1:]))
        rows = array.reshape(len(self.members), -1, array.shape[-1])
        result = np.empty(rows.shape)
        for i, member in enumerate(self.members if array.size else ()):
            action = member.process.whiten if whiten else member.process.colour
            factor = 1 / member.unit if whiten else member.unit
            result[i][:, member.order] = action(rows[i].take(member.order, axis=1)) * factor
        return result.reshape(array.shape)
