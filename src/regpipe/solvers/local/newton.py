"""Newton's method on the full Hessian of the sum of squares, with a line search."""

import numpy as np

from regpipe.objective.terms import Objective
from regpipe.qr import invert, r_factor
from regpipe.solvers.iteration import RUNNING, Point, State, iterate, no_steps
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags, Indices

_ITERATIONS = 500
_PRECISION = 1e-9  # in standard errors
_HALVINGS = 50
_FLATTEST = 1e-3  # the least curvature that is trusted, as a share of Gauss-Newton's


def newton(objective: Objective, start: Array, max_iterations: int | None = None) -> Solution:
    state = State(Point.of(objective, start), no_steps(start))
    return iterate("newton", objective, state, max_iterations or _ITERATIONS, _advance)


def _advance(objective: Objective, state: State) -> Indices:
    point, parameters = state.point, objective.parameters
    # Those that have converged take one step more, which is not counted, for the last digits.
    done = point.converged(objective, objective.n, _PRECISION)
    curvature = objective.curvature(point.beta, point.residuals, point.jacobian)
    held = parameters.blocked(point.beta, point.downhill)
    while True:
        step = _step(point, curvature, held)
        blocked = parameters.blocked(point.beta, step) & ~held
        if not blocked.any():
            break
        held |= blocked
    state.point = _search_line(objective, point, step)
    moved = (state.point.beta != point.beta).any(axis=1)
    state.steps += moved & ~done
    return np.where(done, Stop.CONVERGED, np.where(moved, RUNNING, Stop.STALLED))


def _step(point: Point, curvature: Array, held: Flags) -> Array:
    """Solved where J'J is the identity. Negative curvature is turned over, to lead downhill."""
    root = invert(r_factor(point.jacobian * ~held[:, :, None])).root * ~held[:, :, None]
    excess = np.nan_to_num(root.mT @ curvature @ root, posinf=0, neginf=0)
    strengths, axes = np.linalg.eigh(np.eye(held.shape[1]) - excess)
    axes = root @ axes
    along = np.vecmat(point.downhill, axes) / np.maximum(np.abs(strengths), _FLATTEST)
    return np.matvec(axes, along)


def _search_line(objective: Objective, point: Point, step: Array) -> Point:
    """Moves along the step, no further than the first bound, halving it until the cost falls."""
    beta, ceiling = point.beta, point.cost + point.resolution
    bound = np.where(step > 0, objective.parameters.upper, objective.parameters.lower)
    to_bound = np.where(step != 0, (bound - beta) / step, np.inf)
    length = np.minimum(to_bound.min(axis=1, keepdims=True), 1.0)
    promise = np.vecdot(point.downhill, step)
    moved = np.zeros(len(beta), dtype=bool)
    for _ in range(_HALVINGS):
        trial = Point.of(objective, np.where(length >= to_bound, bound, beta + length * step))
        kept = ~moved & (trial.cost <= ceiling - 0.1 * length[:, 0] * promise)
        point, moved = point.where(kept, trial), moved | kept
        if moved.all():
            break
        length = length / 2
    return point
