"""Covariances, as the ways to whiten errors that have them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from regpipe.batches import take, take_rows
from regpipe.types import Array, Columns, Flags, Indices


class Noise(Protocol):
    """A covariance C, up to a scale, as a matrix W with W C W' = I.

    W acts along the last axis of an array of shape (batch, n) or (batch, p, n).
    """

    @property
    def weights(self) -> Array | None:
        """One over each point's standard deviation, (batch or 1, n); None if all are 1."""

    def whiten(self, array: Array) -> Array:
        """W times the array. May return the array itself."""

    def colour(self, array: Array) -> Array:
        """The inverse of `whiten`."""

    def log_determinant(self) -> Array | float:
        """log det C, for each member."""

    def take(self, members: Indices) -> "Noise": ...


@dataclass(frozen=True)
class Independent:
    weights: Array | None = None

    @classmethod
    def from_errors(cls, errors: Array | None) -> "Independent":
        return cls(None if errors is None else 1 / errors)

    def whiten(self, array: Array) -> Array:
        return array if self.weights is None else array * _aligned(self.weights, array)

    def colour(self, array: Array) -> Array:
        return array if self.weights is None else array / _aligned(self.weights, array)

    def log_determinant(self) -> Array | float:
        return 0.0 if self.weights is None else -2 * np.log(self.weights).sum(axis=1)

    def take(self, members: Indices) -> "Independent":
        return self if self.weights is None else Independent(take(self.weights, members))

    def transposed(self, array: Array) -> Array:
        """W' times the array."""
        return self.whiten(array)

    def plus(self, variances: Array) -> "Independent":
        """With independent errors added."""
        return Independent((self.colour(np.ones_like(variances)) ** 2 + variances) ** -0.5)


@dataclass(frozen=True)
class Dense:
    """A full covariance, held as its lower Cholesky factor, (batch or 1, n, n)."""

    factor: Array

    @classmethod
    def of(cls, covariance: Array, variances: Array | None = None) -> "Dense":
        """Of one matrix or a batch, with any independent variances added."""
        n = covariance.shape[-1]
        if variances is not None:
            alike = (variances == variances[0]).all()
            added = np.nan_to_num(variances[: 1 if alike else None], posinf=0)
            covariance = covariance + added[:, None, :] * np.eye(n)
        return cls(np.asarray(np.linalg.cholesky(covariance), float).reshape(-1, n, n))

    @property
    def weights(self) -> Array:
        return 1 / np.linalg.norm(self.factor, axis=2)

    def whiten(self, array: Array) -> Array:
        return self._solve(array, "N")

    def colour(self, array: Array) -> Array:
        return array @ self.factor.mT if array.ndim == 3 else np.matvec(self.factor, array)

    def log_determinant(self) -> Array:
        return 2 * np.log(self.factor.diagonal(axis1=1, axis2=2)).sum(axis=1)

    def take(self, members: Indices) -> "Dense":
        return Dense(take(self.factor, members))

    def transposed(self, array: Array) -> Array:
        return self._solve(array, "T")

    def plus(self, variances: Array) -> "Dense":
        return Dense.of(self.factor @ self.factor.mT, variances)

    def _solve(self, array: Array, trans: str) -> Array:
        from scipy.linalg import solve_triangular

        count, n = self.factor.shape[:2]
        array = np.broadcast_to(array, (max(count, len(array)), *array.shape[1:]))
        solved = [
            solve_triangular(factor, rows.T, trans, lower=True, check_finite=False).T
            for factor, rows in zip(self.factor, array.reshape(count, -1, n), strict=True)
        ]
        return np.reshape(solved, array.shape)


@dataclass(frozen=True)
class Common:
    """Another noise, plus a few errors that all points share."""

    base: Independent | Dense
    shifts: Array  # (batch, k, n): what one standard deviation of each does to the points

    @property
    def weights(self) -> Array | None:
        return self.base.weights  # a shared error makes no point better than another

    def whiten(self, array: Array) -> Array:
        return self._stretched(self.base.whiten(array), -0.5)

    def colour(self, array: Array) -> Array:
        return self.base.colour(self._stretched(array, 0.5))

    def log_determinant(self) -> Array:
        return self.base.log_determinant() + np.log(self._spectrum[0]).sum(axis=1)

    def take(self, members: Indices) -> "Common":
        return Common(self.base.take(members), take(self.shifts, members))

    def transposed(self, array: Array) -> Array:
        return self.base.transposed(self._stretched(array, -0.5))

    def plus(self, variances: Array) -> "Common":
        return replace(self, base=self.base.plus(variances))

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """Once the base is whitened: the variances that are not 1, and their directions."""
        white = np.nan_to_num(self.base.whiten(self.shifts), posinf=0, neginf=0)
        _, sizes, directions = np.linalg.svd(white, full_matrices=False)
        return 1 + sizes**2, directions

    def _stretched(self, array: Array, power: float) -> Array:
        (variances, directions), rows = self._spectrum, array[:, None] if array.ndim == 2 else array
        rows = rows + (rows @ directions.mT * (variances**power - 1)[:, None]) @ directions
        return rows[:, 0] if array.ndim == 2 else rows


@dataclass(frozen=True)
class Clustered:
    """Independent errors, plus one that the readings of each sample share."""

    base: Independent
    samples: Indices  # (batch, n): numbered from 0 in each member
    ratio: Array  # (batch,): of the samples' variance to that of a reading

    @property
    def weights(self) -> Array | None:
        return self.base.weights

    def nested(self, x: Columns) -> Flags:
        """Whether the readings of each sample are all at one place."""
        gaps = [np.abs(one - self.means(one)) <= 1e-12 * np.abs(one) for one in x.values()]
        return np.all(gaps, axis=(0, 2))

    @cached_property
    def sizes(self) -> Array:
        """Of each point's sample."""
        return self._sums(np.ones(self.samples.shape))

    def whiten(self, array: Array) -> Array:
        return self._stretched(self.base.whiten(array), -0.5)

    def colour(self, array: Array) -> Array:
        return self.base.colour(self._stretched(array, 0.5))

    def log_determinant(self) -> Array:
        each = np.log1p(self.ratio[:, None] * self.sizes) / self.sizes
        return self.base.log_determinant() + each.sum(axis=1)

    def take(self, members: Indices) -> "Clustered":
        return Clustered(
            self.base.take(members), *(take(a, members) for a in (self.samples, self.ratio))
        )

    def means(self, array: Array) -> Array:
        """Each point's value replaced by the mean of its sample."""
        if array.ndim == 2:
            return self._sums(array) / self.sizes
        means = np.empty(array.shape)
        for j in range(array.shape[1]):
            means[:, j] = self.means(array[:, j])
        return means

    def _sums(self, array: Array) -> Array:
        places = self.samples + array.shape[1] * np.arange(len(array))[:, None]
        return np.bincount(places.ravel(), array.ravel())[places]

    def _stretched(self, array: Array, power: float) -> Array:
        stretch = (1 + self.ratio[:, None] * self.sizes) ** power - 1
        return array + self.means(array) * _aligned(stretch, array)


def _aligned(weights: Array, array: Array) -> Array:
    return weights[:, None, :] if array.ndim == 3 else weights


def numbered(labels: Indices) -> Indices:
    """From 0 in each member, with none left out."""
    order = np.argsort(labels, axis=1)
    ordered, numbers = take_rows(labels, order), np.empty_like(order)
    np.put_along_axis(
        numbers, order, np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) != 0, 1), 1
    )
    return numbers
