"""The exponential and Matern 3/2 kernels along one predictor, in linear time.

Both are Markov: the value (with the slope, for Matern) holds all that the past says of the future.
Nothing here divides by a gap, so tied points need no care.
"""

from functools import cached_property

import numpy as np

from regpipe.gp.process import FARTHEST, Process, checked, solve_banded
from regpipe.types import Array, Indices

PIECE = 4096  # points whose arrays fit in the processor's cache
SIMILARITY = 2.0**100  # exact, and its powers across the band stay far from overflow
UNOBSERVED = 1e30  # the white variance of a point that was not measured


class Exponential(Process):
    """B, which takes from each point what the one before predicts, makes B C B' tridiagonal."""

    def __init__(self, points: Array, white: Array) -> None:
        self.x, self.white = points[0], white

    def likelihood_terms(self, rows: Array) -> tuple[float, Array]:
        """In pieces that stay in the cache. Each starts with the last point of the one before,
        already eliminated, whose share is then taken off again.
        """
        from scipy.linalg.lapack import dpttrs

        pivot, carried = 1 + self.white[0], rows[:, 0]
        log_determinant, gram = np.log(pivot), carried[:, None] * (carried / pivot)
        for start in range(0, len(self.x) - 1, PIECE):
            part = slice(start, start + PIECE + 1)
            decay, pivots, below = _tridiagonal(self.x[part], self.white[part], pivot)
            changes = _less_previous(rows[:, part], decay)
            changes[:, 0] = carried
            solved = dpttrs(pivots, below, changes.T)[0]
            gram += changes @ solved - carried[:, None] * (carried / pivot)
            log_determinant += np.log(pivots[1:]).sum()
            pivot, carried = pivots[-1], solved[-1] * pivots[-1]
        return log_determinant, gram

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array]:
        return _tridiagonal(self.x, self.white, 1 + self.white[0])

    def log_determinant(self) -> float:
        return np.log(self._factors[1]).sum()

    def whiten(self, rows: Array) -> Array:
        decay, pivots, below = self._factors
        return solve_banded(_bidiagonal(below), _less_previous(rows, decay), "U") / np.sqrt(pivots)

    def colour(self, rows: Array) -> Array:
        decay, pivots, below = self._factors
        return solve_banded(
            _bidiagonal(-decay), _less_previous(rows * np.sqrt(pivots), -below), "U"
        )

    def krige(self, at: Array, rows: Array, variance: bool) -> tuple[Array, Array]:
        return _two_filter_smoother(1, self.x, self.white, at[0], rows)


def _tridiagonal(x: Array, white: Array, first: float) -> tuple[Array, Array, Array]:
    """B's decay across each gap, and the D and L of B C B' = L D L', given its first entry."""
    from scipy.linalg.lapack import dpttrf

    decay_less_one = np.expm1(x[:-1] - x[1:])
    decay = decay_less_one + 1
    off_diagonal = decay * white[:-1]
    diagonal = white.copy()
    diagonal[0] = first
    # This holds 1 - decay^2, without cancellation.
    diagonal[1:] += (off_diagonal - decay_less_one) * decay - decay_less_one
    pivots, below, info = dpttrf(diagonal, -off_diagonal, overwrite_d=True, overwrite_e=True)
    return decay, checked(pivots, info), below


def _less_previous(rows: Array, share: Array) -> Array:
    result = np.empty(rows.shape)
    result[:, 0] = 0
    np.multiply(rows[:, :-1], share, out=result[:, 1:])
    return np.subtract(rows, result, out=result)


def _bidiagonal(below: Array) -> Array:
    band = np.ones((len(below) + 1, 2))
    band[:-1, 1] = below
    return band.T


class KalmanFilter(Process):
    """The Kalman filter of a state of `size` 1 (exponential) or 2 (Matern), run inside LAPACK.

    Each point has a state z and a multiplier u, with F the transition and Q the process noise:

        z - F z[previous] - Q u = 0
        z[0] + white * (u - F' u[next])[0] = y
        (u - F' u[next])[1] = 0

    Eliminating these in order is the filter: the second pivot is the innovation's variance, and
    forward substitution gives the innovation. Scaling each diagonal by a power of SIMILARITY
    rounds nothing, and stops LAPACK's banded LU from exchanging rows.
    """

    def __init__(self, size: int, points: Array, white: Array) -> None:
        from scipy.linalg.lapack import dgbtrf

        self.size, self.points, self.white = size, points, white
        n, width = len(white), 2 * size
        band = np.zeros((n, width, 3 * width + 1))

        def put(row: int, column: int, values: Array | float, part: slice = slice(None)) -> None:
            entries = band[part, column % width, 2 * width + row - column]
            np.multiply(values, -(SIMILARITY ** (column - row)), out=entries)

        gaps = np.full(n, FARTHEST)
        np.minimum(points[0, 1:] - points[0, :-1], FARTHEST, out=gaps[1:])
        transition, process_noise = _steps(size, gaps)
        band[:, :, 2 * width] = 1
        band[:, size, 2 * width] = white
        put(size, 0, -1.0)
        for (i, j), values in process_noise.items():
            put(i, size + j, values)
        for (i, j), values in transition.items():
            put(width + i, j, values[1:], slice(-1))
            carried = values[1:] if j else values[1:] * white[:-1]
            put(size + j, width + size + i, carried, slice(1, None))
        factor, _, info = dgbtrf(band.reshape(n * width, -1).T, width, width, overwrite_ab=True)
        self.factor = factor.T.reshape(band.shape)
        pivots = self.factor[:, size, 2 * width]
        self.innovation_sd = np.sqrt(checked(pivots, info or not pivots.min() > 0))
        self.lower = factor[2 * width :] * SIMILARITY ** np.arange(width + 1.0)[:, None]

    def log_determinant(self) -> float:
        return 2 * np.log(self.innovation_sd).sum()

    def whiten(self, rows: Array) -> Array:
        return self._substitute(self.lower, rows)[:, :, self.size] / self.innovation_sd

    def colour(self, rows: Array) -> Array:
        lower = self.lower.copy(order="F")
        lower[self.size, :: 2 * self.size] = 0  # the innovation is given, not found
        solved = self._substitute(lower, rows * self.innovation_sd)
        return solved[:, :, self.size] + solved[:, :, 0]

    def krige(self, at: Array, rows: Array, variance: bool) -> tuple[Array, Array]:
        return _two_filter_smoother(self.size, self.points[0], self.white, at[0], rows)

    def forecast(self, rows: Array, places: Indices) -> tuple[Array, Array]:
        """From the points before each of m places: the value and scaled slope, (m, size, q), and
        their covariance, (m, size, size). With no such points that is the identity.
        """
        size = self.size
        mean = self._substitute(self.lower, rows)[:, places, :size].transpose(1, 2, 0)
        i, j = np.indices((size, size))
        above = size + j - i
        covariance = -self.factor[places][:, size + j, 4 * size - above] / SIMILARITY**above
        basis = np.array([[1.0, 0.0], [-1.0, 1.0]])[:size, :size]
        return basis @ mean, basis @ covariance @ basis.T

    def _substitute(self, lower: Array, rows: Array) -> Array:
        right = np.zeros((*rows.shape, 2 * self.size))
        right[:, :, self.size] = rows
        return solve_banded(lower, right.reshape(len(rows), -1), "U").reshape(right.shape)


Entries = dict[tuple[int, int], Array]


def _steps(size: int, gaps: Array) -> tuple[Entries, Entries]:
    """F and Q across each gap. Matern's state is f and f + f'/sqrt(3), so F is triangular."""
    if size == 1:
        return {(0, 0): np.exp(-gaps)}, {(0, 0): -np.expm1(-2 * gaps)}
    u = np.sqrt(12.0) * gaps
    decay = np.exp(-0.5 * u)
    # Q holds the chances that a Poisson count with mean u is at least 3, 2 and 1.
    one = decay * decay * u
    two = 0.5 * one * u
    some = -np.expm1(-u)
    series = two * u * (1 / 3 + u * (1 / 12 + u * (1 / 60 + u * (1 / 360 + u / 2520))))
    # For a small mean the difference cancels, and five terms of its series hold 12 digits.
    three = np.where(u < 0.02, series, some - one - two)
    cross = three + two
    transition = {(0, 0): decay, (0, 1): 0.5 * u * decay, (1, 1): decay}
    return transition, {(0, 0): three, (0, 1): cross, (1, 0): cross, (1, 1): 2 * some}


def _two_filter_smoother(
    size: int, x: Array, white: Array, at: Array, rows: Array
) -> tuple[Array, Array]:
    """Kriging, by joining the forecasts from the left and from the right of each new point."""
    merged = np.concatenate([x, at])
    order = np.argsort(merged, kind="stable")
    places = np.argsort(order, kind="stable")[len(x) :]
    points = merged[None, order]
    white = np.concatenate([white, np.full(len(at), UNOBSERVED)])[order]
    rows = np.concatenate([rows, np.zeros((len(rows), len(at)))], axis=1)[:, order]
    left, before = KalmanFilter(size, points, white).forecast(rows, places)
    right, after = KalmanFilter(size, -points[:, ::-1], white[::-1]).forecast(
        rows[:, ::-1], ~places
    )
    mirror = np.array([[1.0], [-1.0]])[:size]
    right, after = right * mirror, after * mirror * mirror.T
    # Precisions add, less the prior's that both sides hold; in this form none is inverted.
    joint = before + after - after @ before
    gain = np.linalg.solve(joint.mT, before[:, 0, :, None])[:, :, 0]
    mean = left[:, 0] + np.vecmat(gain, right - left + after @ left)
    return mean.T, np.vecdot(gain, after[:, :, 0])
