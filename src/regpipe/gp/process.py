"""A kernel's correlation plus white noise, at one member's points, and its two plainest forms.

Points are sorted, and measured in kernel lengths. The correlated part has variance 1.
"""

from typing import Protocol

import numpy as np

from regpipe.batches import blocks
from regpipe.kernels import correlation
from regpipe.types import Array

BLOCK_SIZE = 1_000_000  # numbers in a temporary array, where the work can be done in pieces
# Distances, in lengths, at which the correlation is under 1e-26. Smaller correlations would only
# bring slow subnormal numbers into a factor.
FARTHEST, FARTHEST_GAUSSIAN = 60.0, 11.0


class Process(Protocol):
    """A factored covariance C. `rows` is (q, n). A singular one raises `LinAlgError`."""

    def log_determinant(self) -> float: ...

    def whiten(self, rows: Array) -> Array: ...

    def colour(self, rows: Array) -> Array: ...

    def krige(self, at: Array, rows: Array, variance: bool) -> tuple[Array, Array]:
        """The correlated part at (d, m) new points: its expectation given each row, (q, m), and
        its remaining variance, (m,), which may be left at 1 unless `variance` is set.
        """

    def likelihood_terms(self, rows: Array) -> tuple[float, Array]:
        """log det C, and rows C^-1 rows'."""
        white = self.whiten(rows)
        return self.log_determinant(), white @ white.T


class White(Process):
    """No correlated part at all. `white` is (n,), or (n, n) for a given covariance."""

    def __init__(self, white: Array) -> None:
        self.root = np.sqrt(white) if white.ndim == 1 else cholesky(white.copy())

    def log_determinant(self) -> float:
        return 2 * np.log(self.root if self.root.ndim == 1 else self.root.diagonal()).sum()

    def whiten(self, rows: Array) -> Array:
        return rows / self.root if self.root.ndim == 1 else solve_lower(self.root, rows)

    def colour(self, rows: Array) -> Array:
        return rows * self.root if self.root.ndim == 1 else rows @ self.root.T

    def krige(self, at: Array, rows: Array, variance: bool) -> tuple[Array, Array]:
        return np.zeros((len(rows), at.shape[1])), np.zeros(at.shape[1])


class Dense(White):
    """Any kernel in any number of predictors, by a dense Cholesky factor."""

    def __init__(self, kernel: str, points: Array, white: Array) -> None:
        self.kernel, self.points = kernel, points
        n = points.shape[1]
        matrix = np.empty((n, n))
        for part in blocks(n, 64):  # the factor reads only the upper triangle
            rest = slice(part.start, n)
            matrix[part, rest] = cross_correlation(kernel, points[:, part], points[:, rest])
            if white.ndim == 2:
                matrix[part, rest] += white[part, rest]
        if white.ndim == 1:
            matrix.reshape(-1)[:: n + 1] += white
        self.root = cholesky(matrix)

    def krige(self, at: Array, rows: Array, variance: bool) -> tuple[Array, Array]:
        weights = solve_lower(self.root, self.whiten(rows), transposed=True)
        mean, remaining = np.empty((len(rows), at.shape[1])), np.ones(at.shape[1])
        for part in blocks(at.shape[1], BLOCK_SIZE // len(self.root)):
            cross = cross_correlation(self.kernel, at[:, part], self.points)
            mean[:, part] = weights @ cross.T
            if variance:
                remaining[part] -= np.square(self.whiten(cross)).sum(axis=1)
        return mean, remaining


def cross_correlation(kernel: str, first: Array, second: Array) -> Array:
    """(j, k), between the points (d, j) and (d, k)."""
    from scipy.spatial.distance import cdist

    farthest = FARTHEST_GAUSSIAN if kernel == "gaussian" else FARTHEST
    return correlation(kernel, np.minimum(cdist(first.T, second.T), farthest))


def cholesky(matrix: Array) -> Array:
    """The lower factor, from the upper triangle of a matrix that is overwritten."""
    from scipy.linalg.lapack import dpotrf

    return checked(*dpotrf(matrix.T, lower=True, overwrite_a=True))


def solve_lower(root: Array, rows: Array, transposed: bool = False) -> Array:
    from scipy.linalg.blas import dtrsm

    return dtrsm(1.0, root, rows.T, lower=True, trans_a=transposed).T


def solve_banded(band: Array, rows: Array, diagonal: str = "N", transposed: bool = False) -> Array:
    """As `solve_lower`, for a factor in LAPACK's band form; `diagonal` is "U" if it is all ones."""
    from scipy.linalg.lapack import dtbtrs

    return dtbtrs(band, rows.T, uplo="L", trans="NT"[transposed], diag=diagonal)[0].T


def checked(factor: Array, info: int) -> Array:
    if info:
        raise np.linalg.LinAlgError("The covariance is singular to working precision.")
    return factor
