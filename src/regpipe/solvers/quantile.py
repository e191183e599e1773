"""The minimum of a quantile loss, for any model: linear problems in a trust region."""

from dataclasses import replace

import numpy as np

from regpipe.qr import invert, r_factor
from regpipe.solvers.basis import Basis
from regpipe.solvers.batches import is_unbounded
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.quantile_linear import linear_quantile
from regpipe.solvers.walk import EPSILON, RUNNING, State, accept, walk
from regpipe.types import Array, Indices

_ITERATIONS = 500
_PRECISION = 1e-10  # of a typical residual: a loss that can fall by no more is at its minimum
_NEARBY = np.array([-2.0, -0.7, 0.7, 2.0])  # standard errors
_NEARBY_ITERATIONS = 30
_RIDGED_ROWS = 2_000  # with more, the errors are too small for a valley to curve within them


def check_loss(residuals: Array, quantile: float) -> Array:
    """Of each point."""
    return residuals * (quantile - (residuals < 0))


def solve_linear(
    problem: Problem, basis: Basis, y: Array, quantile: float
) -> tuple[Solution, Array]:
    """The minimum and its residuals. `basis` and `y` are those where all parameters are zero."""
    zero = np.zeros(basis.columns.shape[:2])
    box = None if is_unbounded(problem) else (problem.lower + zero, problem.upper + zero)
    z, stop, pivots = linear_quantile(basis, y, quantile, box)
    solution = Solution("simplex", _moved(problem, zero, basis, z), stop, pivots)
    return solution, y - np.vecmat(z, basis.columns)


def _moved(problem: Problem, beta: Array, basis: Basis, z: Array) -> Array:
    """The parameters after a step. One that is at a bound but for rounding is put on it."""
    root = basis.inverse.root
    rounding = 1e-12 * (np.matvec(np.abs(root), np.abs(z)) + np.abs(beta))
    beta = beta + np.matvec(root, z)
    beta = np.where(beta <= problem.lower + rounding, problem.lower, beta)
    return np.where(beta >= problem.upper - rounding, problem.upper, beta)


def solve_nonlinear(
    problem: Problem, start: Array, quantile: float, max_iterations: int | None = None
) -> Solution:
    """The minimum downhill of each start."""

    def advance(problem: Problem, state: State) -> Indices:
        return _advance(problem, state, quantile)

    state = _state_at(problem, np.clip(start, problem.lower, problem.upper), quantile)
    state["scale"] = np.zeros_like(start)
    state["radius"] = 10 * _spread(state["residuals"]) * np.sqrt(problem.y.shape[1])
    solution = walk("simplex", problem, state, max_iterations or _ITERATIONS, advance)
    return replace(solution, trace=None)  # its cost is no sum of squares


def look_nearby(problem: Problem, solution: Solution, quantile: float) -> None:
    """Moves each solution to a lower minimum close by, if there is one.

    The loss is ridged, so along a valley that curves it can dip more than once within the errors.
    """
    members = np.flatnonzero(solution.stop == Stop.CONVERGED)
    if not members.size or problem.y.shape[1] > _RIDGED_ROWS:
        return
    some, beta = problem.take(members), solution.beta[members]
    residuals, jacobian = some.linearise(beta)
    inverse = invert(r_factor(jacobian))
    weakest = np.linalg.svd(inverse.root * inverse.lengths[:, :, None]).Vh[:, 0]
    error = np.matvec(inverse.root, weakest) * _spread(residuals)[:, None]
    starts = beta + np.multiply.outer(_NEARBY, error)
    each = np.tile(np.arange(len(members)), len(_NEARBY))
    tried = solve_nonlinear(some.take(each), np.concatenate(starts), quantile, _NEARBY_ITERATIONS)
    moved = some.take(each).residuals(tried.beta)
    gains = (check_loss(residuals[each], quantile) - check_loss(moved, quantile)).sum(axis=1)
    # A large gain is another curve altogether, such as one that chases an outlier.
    small = gains / _spread(residuals)[each]
    gains = np.where((tried.stop == Stop.CONVERGED) & (small > 1e-7) & (small < 2), gains, 0)
    best = gains.reshape(len(_NEARBY), -1).argmax(axis=0) * len(members) + np.arange(len(members))
    lower = gains[best] > 0
    solution.beta[members[lower]] = tried.beta[best[lower]]


def _state_at(problem: Problem, beta: Array, quantile: float) -> State:
    residuals, jacobian = problem.linearise(beta)
    finite = np.isfinite(np.vecdot(jacobian, jacobian)).all(axis=1)
    cost = np.where(finite, check_loss(residuals, quantile).sum(axis=1), np.inf)
    return {"beta": beta, "residuals": residuals, "jacobian": jacobian, "cost": cost}


def _spread(residuals: Array) -> Array:
    return np.quantile(np.abs(residuals), 0.8, axis=1)


def _advance(problem: Problem, state: State, quantile: float) -> Indices:
    beta, residuals, jacobian = state["beta"], state["residuals"], state["jacobian"]
    basis, loss = Basis.of(jacobian.copy()), check_loss(residuals, quantile)
    lengths = np.linalg.norm(jacobian, axis=2)
    rounding = 8 * EPSILON * np.vecdot(np.abs(beta), np.abs(jacobian).sum(axis=2))
    state["scale"] = np.maximum(lengths, state["scale"] / 2)
    radius = np.maximum(state["radius"], rounding)
    reach = radius[:, None] / np.where(state["scale"] > 0, state["scale"], 1.0)
    box = np.maximum(problem.lower - beta, -reach), np.minimum(problem.upper - beta, reach)

    def gain_of(after: Array) -> Array:
        # Point by point, so that a gross outlier does not round away what the others gain.
        return (loss - check_loss(after, quantile)).sum(axis=1)

    def attempt(target: Array) -> tuple[State, Array]:
        z = linear_quantile(basis, target, quantile, box, np.zeros_like(beta))[0]
        return _state_at(problem, _moved(problem, beta, basis, z), quantile), z

    trial, z = attempt(residuals)
    change = np.vecmat(z, basis.columns)
    promise, gain = gain_of(residuals - change), gain_of(trial["residuals"])
    poor = ~(gain > 0.75 * promise) & np.isfinite(trial["cost"])
    if poor.any():
        # The rows that should be fitted exactly have curved away: aim off by as much.
        second = attempt(np.where(poor[:, None], trial["residuals"] + change, residuals))[0]
        better = poor & (gain_of(second["residuals"]) > gain) & np.isfinite(second["cost"])
        accept(trial, second, better)
        gain = gain_of(trial["residuals"])
    blur = rounding + 8 * EPSILON * state["cost"]
    flat = promise <= _PRECISION * _spread(residuals) + blur
    kept = np.isfinite(trial["cost"]) & np.where(flat, gain >= -blur, gain > 1e-3 * promise)
    size = np.abs((trial["beta"] - beta) * state["scale"]).max(axis=1)
    size = np.fmin(size, radius)
    good, fair = kept & (gain > 0.75 * promise), kept & (gain > 0.25 * promise)
    state["radius"] = np.where(good, np.maximum(radius, 3 * size), np.where(fair, size, size / 4))
    accept(state, trial, kept)
    state["steps"] += 1
    return np.where(flat, Stop.CONVERGED, RUNNING)
