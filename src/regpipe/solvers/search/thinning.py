"""The few rows on which candidates are tried."""

import numpy as np

from regpipe.solvers.search.projection import Projected
from regpipe.types import Indices

_NEIGHBOURS = 64
_STANDING_OUT = 32  # rows


def spread_rows(n: int, most: int, random: np.random.Generator) -> Indices:
    """One row at random from each of `most` stretches, (1, m). Even steps would alias a wave."""
    if n <= most:
        return np.arange(n)[None]
    edges = np.linspace(0, n, most + 1).astype(np.intp)
    return random.integers(edges[:-1], edges[1:])[None]


def thinned(problem: Projected, most: int, random: np.random.Generator) -> Projected:
    """A sorted problem on rows spread through it, and on any that stand far out from their
    neighbours: a narrow line in a long spectrum would fall between the others.
    """
    n = problem.y.shape[1]
    if n <= most:
        return problem
    rows = spread_rows(n, most, random)
    edges = np.linspace(0, n, n // _NEIGHBOURS + 1).astype(np.intp)
    usual = np.add.reduceat(problem.y, edges[:-1], axis=1) / np.diff(edges)
    apart = np.abs(problem.noise.whiten(problem.y - np.repeat(usual, np.diff(edges), axis=1)))
    farthest = np.argpartition(apart, -_STANDING_OUT, axis=1)[:, -_STANDING_OUT:]
    typical = np.median(apart[:, rows[0]], axis=1, keepdims=True)
    stands_out = np.take_along_axis(apart, farthest, axis=1) > 8 * typical
    added = np.where(stands_out, farthest, spread_rows(n, _STANDING_OUT, random))
    rows = np.hstack([np.broadcast_to(rows, (len(added), most)), added])
    return problem.rows(np.sort(rows, axis=1))
