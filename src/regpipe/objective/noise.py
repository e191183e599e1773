"""What a solver may ask of the noise, and the two kinds that need no fitting."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from regpipe.types import Array, Indices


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
        if self.weights is None or len(self.weights) == 1:
            return self
        return Independent(self.weights[members])


@dataclass(frozen=True)
class Dense:
    """One full covariance for all members, held as its lower Cholesky factor."""

    factor: Array

    @property
    def weights(self) -> Array:
        return 1 / np.linalg.norm(self.factor, axis=1)[None]

    def whiten(self, array: Array) -> Array:
        from scipy.linalg import solve_triangular

        rows = array.reshape(-1, len(self.factor))
        white = solve_triangular(self.factor, rows.T, lower=True, check_finite=False)
        return white.T.reshape(array.shape)

    def colour(self, array: Array) -> Array:
        return array @ self.factor.T

    def log_determinant(self) -> float:
        return 2 * float(np.log(np.diag(self.factor)).sum())

    def take(self, members: Indices) -> "Dense":
        return self


def _aligned(weights: Array, array: Array) -> Array:
    return weights[:, None, :] if array.ndim == 3 else weights
