"""Linear least squares by QR."""

import numpy as np

from regpipe.batches import BLOCK, blocks
from regpipe.expressions.evaluate import evaluate
from regpipe.models.linear import Linear
from regpipe.objective.noise import Independent
from regpipe.qr import blocked_r, invert, r_factor
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.types import Array


def solve_directly(problem: Problem) -> Solution:
    return from_r(data_r(problem))


def from_r(factor: Array) -> Solution:
    """The least-squares solution, from R of the whitened [X, y]."""
    design, target = factor[:, :-1, :-1], factor[:, :-1, -1]
    beta = np.matvec(invert(design).root, target)
    at_minimum = factor.copy()
    at_minimum[:, :-1, -1] -= np.matvec(design, beta)
    stop = np.where(np.isfinite(factor).all(axis=(1, 2)), Stop.CONVERGED, Stop.NOT_FINITE)
    return Solution("direct", beta, stop, np.ones(len(beta), int), r_factor=at_minimum)


def data_r(problem: Problem) -> Array:
    """R of the whitened [X, y]. A long X is never held whole."""
    batch, n = problem.y.shape
    if n <= 2 * BLOCK or not isinstance(problem.noise, Independent):
        return r_factor(problem.noise.whiten(_columns(problem, slice(None))))
    size = len(problem.model.parameters) + 1
    members = (problem.take(np.array([member])) for member in range(batch))
    return np.stack(
        [blocked_r((_weighted(one, rows) for rows in blocks(n)), size) for one in members]
    )


def _weighted(problem: Problem, rows: slice) -> Array:
    block = _columns(problem, rows)[0]
    if problem.noise.weights is not None:
        block *= problem.noise.weights[:, rows]
    return block


def _columns(problem: Problem, rows: slice) -> Array:
    model, y = problem.model, problem.y[:, rows]
    assert isinstance(model, Linear)
    x = {name: column[:, rows] for name, column in problem.x.items()}
    columns = np.empty((len(y), len(model.terms) + 1, y.shape[1]))
    model.design(x, columns[:, :-1])
    np.subtract(y, evaluate(model.offset, x), out=columns[:, -1])
    return columns
