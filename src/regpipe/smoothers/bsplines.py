"""Cubic B-splines on any knots, and the symmetric band matrices that they lead to.

A band matrix is (batch, k, 4): entry [i, d] stands in row i + d and column i.
"""

import numpy as np

from regpipe.smoothers.rows import flat, locate, totals
from regpipe.types import Array, Indices

PAIRS = [(first, second) for first in range(4) for second in range(first, 4)]


class SplineBasis:
    """At each of (batch, m) points, the four B-splines that are not zero there."""

    def __init__(self, knots: Array, segments: Indices, x: Array, slopes: bool = False) -> None:
        """By de Boor's recurrence. `knots` go on for three more beyond each end."""
        segment = locate(knots[:, 3:-3], x, segments)
        where, line = flat(segment, knots.shape[1]), knots.ravel()
        left = [x - line[3 - step :].take(where) for step in range(3)]
        right = [line[4 + step :].take(where) - x for step in range(3)]
        heights = [np.ones(x.shape)]
        for degree in (1, 2, 3):
            raised, carried = [], np.zeros(x.shape)
            for place, height in enumerate(heights):
                behind, ahead = left[degree - 1 - place], right[place]
                share = height / (behind + ahead)
                fall, rise = (-3.0, 3.0) if slopes and degree == 3 else (ahead, behind)
                raised.append(carried + fall * share)
                carried = rise * share
            heights = [*raised, carried]
        self.heights, self.k = heights, knots.shape[1] - 4
        self.first = flat(segment, self.k)  # the index of the first of the four, among (batch, k)

    def combine(self, coefficients: Array) -> Array:
        line = coefficients.ravel()
        return np.asarray(sum(h * line[i:].take(self.first) for i, h in enumerate(self.heights)))

    def quadratic(self, band: Array) -> Array:
        """b' M b at each point."""
        line, result = band.ravel(), np.zeros(self.first.shape)
        for i, j in PAIRS:
            entry = line[4 * i + j - i :].take(4 * self.first)
            result += (1 if i == j else 2) * self.heights[i] * self.heights[j] * entry
        return result

    def project(self, values: Array) -> Array:
        """B' v, (batch, k)."""
        terms = (totals(self.first + i, h * values, self.k) for i, h in enumerate(self.heights))
        return np.asarray(sum(terms))

    def gram(self, weight: Array) -> Array:
        """B' W B."""
        band = np.zeros((len(weight), self.k, 4))
        weighted = [weight * height for height in self.heights]
        for i, j in PAIRS:
            sums = totals(self.first, weighted[i] * self.heights[j], self.k)
            band[:, i:, j - i] += sums[:, : self.k - i]
        return band


def roughness(knots: Array) -> tuple[Array, Array]:
    """The penalty D' D, which is zero for a line alone, and its share of -2 log likelihood.

    D takes second differences of the coefficients, divided for uneven knots and scaled to their
    local spacing, so that the curve may bend faster where they lie closer. The share is the
    Jacobian from coefficients to (level, slope, differences), which makes bases comparable.
    """
    steps = (knots[:, 4:-1] - knots[:, 1:-4]) / 3
    before = 2 * steps[:, 1:] / (steps[:, 1:] + steps[:, :-1])
    after = 2 * steps[:, :-1] / (steps[:, 1:] + steps[:, :-1])
    row = (before, np.full(before.shape, -2.0), after)
    band = np.zeros((len(knots), knots.shape[1] - 4, 4))
    for i, j in PAIRS:
        if j < 3:
            band[:, i : i + before.shape[1], j - i] += row[i] * row[j]
    return band, 2 * (np.log(steps[:, 0]) - np.log(after).sum(axis=1))


def factorise(band: Array) -> Array:
    """Cholesky factors, in place. Laid end to end the matrices are one band, and one call."""
    from scipy.linalg.lapack import dpbtrf

    band[..., 0] *= 1 + 2e-14  # more than rounding can take from a semidefinite matrix
    factor, failed = dpbtrf(band.reshape(-1, 4).T, lower=1, overwrite_ab=1)
    if failed:
        raise np.linalg.LinAlgError("The spline's equations are singular.")
    return np.asarray(factor.T.reshape(band.shape))


def substitute(factor: Array, right: Array, transposed: bool = False) -> Array:
    """The solution of L z = right, or of L' z = right."""
    from scipy.linalg.blas import dtbsv

    solved = dtbsv(3, factor.reshape(-1, 4).T, right.ravel(), lower=1, trans=int(transposed))
    return np.asarray(solved.reshape(right.shape))


def inverse_band(factor: Array) -> Array:
    """The band of the inverse of L L', by Takahashi's recurrence."""
    batch, k, _ = factor.shape
    pivots = factor[:, :, 0].T
    below, own = -factor[:, :, 1:].transpose(1, 2, 0) / pivots[:, None], pivots**-2.0
    inverse = np.zeros((4 * (k + 3), batch))
    block = np.array([[4, 5, 6], [5, 8, 9], [6, 9, 12]])  # the next three rows and columns
    for i in reversed(range(k)):
        rest = inverse[4 * i :]
        rest[1:4] = (rest[block] * below[i]).sum(axis=1)
        rest[0] = own[i] + (rest[1:4] * below[i]).sum(axis=0)
    return np.ascontiguousarray(inverse[: 4 * k].T).reshape(batch, k, 4)
