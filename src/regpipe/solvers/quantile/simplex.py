"""The exact minimum of sum(|y - z'columns|) / 2 - pull'z, by descent along edges.

Every quantile loss has this form. The minimum lies at a vertex, where p rows are fitted exactly.
Each pivot frees one of them and follows that edge to its lowest point, a weighted median.
"""

import numpy as np

from regpipe.objective.robust_scale import typical
from regpipe.solvers.solution import Stop
from regpipe.types import Array, Indices

_JITTER = 1e-10  # of the residuals; it parts ties, on which pivots could go round in circles
_TILT = 1e-8  # among equal minima this picks one, the same in any units and order of the rows
_LEVEL = 1e-11  # an edge that falls less steeply is flat
_SHRUNK = 1e-3
_ROUNDS = 5


def best_vertex(
    columns: Array, y: Array, pull: Array, start: Array
) -> tuple[Array, Indices, Indices]:
    """The minimum (batch, p), the reason for stopping, and the number of pivots.

    `columns`, (batch, p, n), should be roughly orthonormal. A problem with no minimum diverges.
    """
    z = start.copy()
    members: Indices = np.arange(len(start))
    stop, pivots = np.zeros_like(members), np.zeros_like(members)
    pull = pull + _TILT * np.sin(1 + np.arange(z.shape[1]))
    residuals = y - np.vecmat(z, columns)
    size = typical(residuals)
    for _ in range(_ROUNDS):
        step, stop[members], count = _descend(columns, residuals, pull, size)
        z[members] += step
        pivots[members] += count
        # The jitter was set by the start. If that was far off, it has hidden the minimum.
        residuals = y - np.vecmat(z[members], columns)
        before, size = size, typical(residuals)
        again = (size < _SHRUNK * before) & (size > 1e-14 * typical(y))
        if not again.any():
            break
        members, columns, y, pull = members[again], columns[again], y[again], pull[again]
        residuals, size = residuals[again], size[again]
    return z, stop, pivots


def _descend(columns: Array, y: Array, pull: Array, size: Array) -> tuple[Array, Indices, Indices]:
    batch, p, n = columns.shape
    jitter = _JITTER * np.random.default_rng(0).uniform(-1, 1, n)
    residuals = y + jitter * (np.abs(y) + np.where(size > 0, size, 1.0)[:, None])
    # Row k of `edges` moves the kth fitted row by one and no other. At first none is fitted,
    # which -1 marks, and the edges are the axes.
    edges, fitted = np.tile(np.eye(p), (batch, 1, 1)), np.full((batch, p), -1)
    sides = np.where(residuals > 0, 0.5, -0.5)  # zero for a fitted row
    z, stop, pivots = np.zeros((batch, p)), np.empty(batch, np.intp), np.empty(batch, np.intp)
    members, limit = np.arange(batch), 100 * p + 200
    lost = np.zeros(batch, dtype=bool)
    for count in range(limit + 1):
        gains = np.matvec(edges, np.matvec(columns, sides) + pull)
        fall = np.abs(gains) - 0.5 * (fitted >= 0)
        steepness = fall / np.sqrt(np.vecdot(edges, edges)) + 1e6 * (fitted < 0)
        level = ~(steepness.max(axis=1) > _LEVEL)
        done = level | lost | (count == limit)
        if done.any():
            ended = members[done]
            z[ended] = _vertex(columns, y, edges, fitted, np.flatnonzero(done))
            why = np.where(level, Stop.CONVERGED, Stop.ITERATION_LIMIT)
            stop[ended], pivots[ended] = np.where(lost, Stop.DIVERGED, why)[done], count
            if done.all():
                break
            state = members, columns, y, pull, residuals, sides, edges, fitted
            members, columns, y, pull, residuals, sides, edges, fitted = (a[~done] for a in state)
            gains, fall, steepness = gains[~done], fall[~done], steepness[~done]
        each, k = np.arange(len(members)), steepness.argmax(axis=1)
        sense = np.where(gains[each, k] > 0, 1.0, -1.0)
        rates = np.vecmat(sense[:, None] * edges[each, k], columns)
        row, length = _lowest_on_edge(residuals, rates, sides, fall[each, k])
        lost = ~np.isfinite(length)
        residuals -= np.where(lost, 0, length)[:, None] * rates
        fitted[each, k] = row
        sides = (residuals > 0) - 0.5
        sides[each[:, None], np.where(fitted < 0, row[:, None], fitted)] = 0
        along = np.matvec(edges, columns[each, :, row])
        freed = edges[each, k] / along[each, k, None]
        edges -= along[:, :, None] * freed[:, None, :]
        edges[each, k] = freed
    return z, stop, pivots


def _lowest_on_edge(
    residuals: Array, rates: Array, sides: Array, fall: Array
) -> tuple[Indices, Array]:
    """The row at which the cost stops falling, and the way to it; infinite if there is none."""
    ahead = sides * rates > 0
    ways = np.where(ahead, np.abs(residuals / rates), np.inf)
    each, order = np.arange(len(ways)), ways.argsort(axis=1)
    climb = np.abs(rates[each[:, None], order]).cumsum(axis=1)
    passed = (climb < fall[:, None]).sum(axis=1)
    row = order[each, np.minimum(passed, ways.shape[1] - 1)]
    return row, np.where(passed < ways.shape[1], ways[each, row], np.inf)


def _vertex(columns: Array, y: Array, edges: Array, fitted: Indices, members: Indices) -> Array:
    """The point that fits these rows of the true y, free of the jitter."""
    rows, edges = fitted[members], edges[members]
    matrix, target = columns[members[:, None], :, rows], y[members[:, None], rows]
    z = np.vecmat(target, edges)
    return z + np.vecmat(target - np.matvec(matrix, z), edges)
