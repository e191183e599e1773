"""Linear quantile regression in orthonormal coordinates, exactly, for few rows or very many."""

from dataclasses import dataclass

import numpy as np

from regpipe.batches import blocks
from regpipe.objective.basis import Basis
from regpipe.solvers.quantile.interior import interior_point
from regpipe.solvers.quantile.simplex import best_vertex
from regpipe.solvers.solution import Stop
from regpipe.types import Array, Indices

_CHUNK = 60_000  # cells of small problems that are solved together, within the cache
_MOST_FOR_PIVOTS = 5  # parameters; with more, an interior point makes the better start

Vertex = tuple[Array, Indices, Indices]  # the minimum, the reason for stopping, and the pivots


def is_long(columns: Array) -> bool:
    return columns.shape[2] > 3 * _pilot_size(columns)


def _pilot_size(columns: Array) -> int:
    return max(1_500, 60 * columns.shape[1])


@dataclass(frozen=True)
class _Constraints:
    """Rows, (batch, p, k), whose absolute residuals and pull keep a solution in its place."""

    columns: Array
    y: Array
    pull: Array

    def take(self, members: slice) -> "_Constraints":
        return _Constraints(self.columns[members], self.y[members], self.pull[members])


def linear_quantile(
    basis: Basis,
    y: Array,
    quantile: float,
    box: tuple[Array, Array] | None = None,
    start: Array | None = None,
) -> Vertex:
    """The minimum, in the basis's coordinates. `box` bounds the parameters, (batch, p) each."""
    columns = basis.columns
    batch, p, n = columns.shape
    if not p:
        return np.empty((batch, 0)), np.full(batch, Stop.CONVERGED), np.zeros(batch, np.intp)
    constraints = _constraints(basis, box)
    long, parts = is_long(columns), []
    for c in blocks(batch, 1 if long else _CHUNK // (n * p)):
        some = columns[c], y[c], quantile, constraints.take(c), None if start is None else start[c]
        parts.append(_solve_long(basis.leverage[c], *some) if long else _solve(*some))
    z, stop, pivots = (np.concatenate(part) for part in zip(*parts, strict=True))
    return z, stop, pivots


def _constraints(basis: Basis, box: tuple[Array, Array] | None) -> _Constraints:
    batch, p, n = basis.columns.shape
    rows = [basis.unused()] if (basis.inverse.rank < p).any() else [np.zeros((batch, p, 0))]
    targets, pull = [np.zeros((batch, rows[0].shape[2]))], np.zeros((batch, p))
    # A penalty steeper than the loss can ever fall along one parameter holds it exactly.
    steepness = 4 * np.sqrt(n) * basis.inverse.lengths
    normals = basis.inverse.root.mT * steepness[:, None, :]
    for bounds, inward in zip(box or (), (0.5, -0.5), strict=False):
        finite = np.isfinite(bounds).all(axis=0)
        rows.append(normals[:, :, finite])
        targets.append((bounds * steepness)[:, finite])
        pull += inward * rows[-1].sum(axis=2)
    return _Constraints(np.concatenate(rows, axis=2), np.concatenate(targets, axis=1), pull)


def _solve(
    columns: Array, y: Array, quantile: float, constraints: _Constraints, start: Array | None
) -> Vertex:
    if start is None:
        start = np.matvec(columns, y)
        if columns.shape[1] > _MOST_FOR_PIVOTS:
            start = interior_point(columns, y, quantile, start, gap=1e-2)
    return _within(columns, y, (quantile - 0.5) * columns.sum(axis=2), constraints, start)


def _within(
    columns: Array, y: Array, pull: Array, constraints: _Constraints, start: Array
) -> Vertex:
    if constraints.y.size:
        columns = np.concatenate([columns, constraints.columns], axis=2)
        y = np.concatenate([y, constraints.y], axis=1)
    return best_vertex(columns, y, pull + constraints.pull, start)


def _solve_long(
    leverage: Array,
    columns: Array,
    y: Array,
    quantile: float,
    constraints: _Constraints,
    start: Array | None,
) -> Vertex:
    """Portnoy and Koenker's preprocessing, for one member.

    Rows far from a good guess keep their side of the curve, and so add only a pull. The band of
    rows that remains is solved, and widened until no other row has changed sides.
    """
    p, n = columns.shape[1:]
    total = columns.sum(axis=2)
    nearness = 1 / np.sqrt(np.maximum(leverage, 1e-12 / n))  # the guess is unsure at high leverage
    z = _guess(columns, y, quantile, total) if start is None else start
    residuals = y - np.vecmat(z, columns)
    size, pivots = max(1.3 * np.sqrt(n * p), 30 * p), np.zeros(1, np.intp)
    kept = np.zeros(n, dtype=bool)
    while size < n / 2:
        distance = np.abs(residuals[0])
        distance *= nearness[0]
        kept |= distance <= _lowest(distance, size / n)
        sides = (residuals > 0) - 0.5
        sides[0, kept] = 0
        pull = (quantile - 0.5) * total + np.matvec(columns, sides)
        found, stop, count = _within(columns[:, :, kept], y[:, kept], pull, constraints, z)
        pivots += count
        if stop[0] != Stop.CONVERGED:
            size *= 3
            continue
        moved = y - np.vecmat(found, columns)
        crossed = (moved * sides < 0)[0]
        if not crossed.any():
            return found, stop, pivots
        if crossed.sum() < size:
            z, residuals = found, moved
            kept |= crossed
            size *= 1.2
        else:
            size *= 3
    z, stop, count = _within(columns, y, (quantile - 0.5) * total, constraints, z)
    return z, stop, pivots + count


def _lowest(values: Array, share: float) -> float:
    """About the value under which this share lies, from a sample that has a few hundred there."""
    sample = values[:: max(1, int(share * len(values)) // 300)]
    place = min(int(share * len(sample)), len(sample) - 1)
    return float(np.partition(sample, place)[place])


def _guess(columns: Array, y: Array, quantile: float, total: Array) -> Array:
    """The fit to a sample, then Newton steps on all rows, with the curvature of the nearest."""
    p, n = columns.shape[1:]
    tail = min(quantile, 1 - quantile)
    size = min(max(_pilot_size(columns), int(10 * p / tail)), n)
    rows = np.random.default_rng(0).integers(n, size=size)
    rows.sort()
    sample, sampled = columns[:, :, rows], y[:, rows]
    z = interior_point(sample, sampled, quantile, np.zeros((1, p)), gap=p / 4)
    share = min(4 * size / n, tail / 2)
    for _ in range(2):
        residuals = y - np.vecmat(z, columns)
        downhill = np.matvec(columns, (residuals > 0).astype(float)) - (1 - quantile) * total
        distance = np.abs(residuals[0], out=residuals[0])
        width = _lowest(distance, share)
        near = columns[0][:, np.flatnonzero(distance <= width)]
        # A little of the mean curvature steadies directions in which few rows are near.
        curvature = near @ near.T + np.eye(p) * (near.shape[1] / n / 20)
        z = z + 2 * width * np.linalg.solve(curvature, downhill[0])
    return z
