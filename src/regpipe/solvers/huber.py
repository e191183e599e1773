"""Huber's estimate, together with its scale, which is that of the median absolute residual.

Once it is known which points lie beyond the corner and which is the median, the equations of both
are linear, and one jump solves them. Where that guess is still too wrong to help, a step of
reweighted least squares improves it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.models.linear import Linear
from regpipe.objective.noise import Independent
from regpipe.solvers.basis import Basis
from regpipe.solvers.batches import is_unbounded
from regpipe.solvers.direct import solve_directly
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.robust_scale import MEDIAN_DEVIATION, least_scale, robust_scale
from regpipe.solvers.walk import EPSILON, RUNNING, State, accept, walk
from regpipe.types import Array, Indices

CORNER = 1.345  # scales; this keeps 95% of the efficiency of least squares on Gaussian data
_ITERATIONS = 300
_PRECISION, _ROUGH_PRECISION = 1e-9, 1e-4  # in standard errors, about
_PROGRESS = 0.5  # a jump must cut the equations' imbalance to this share


def huber_weights(residuals: Array, corner: Array) -> Array:
    return np.fmin(corner[:, None] / np.abs(residuals), 1.0)


def solve_huber(
    problem: Problem, start: Array, max_iterations: int | None = None, rough: bool = False
) -> Solution:
    state = {"least": least_scale(problem)}
    state |= _state_at(problem, start, state)
    advance = partial(_advance, _ROUGH_PRECISION if rough else _PRECISION)
    solution = walk("huber", problem, state, max_iterations or _ITERATIONS, advance)
    return replace(solution, trace=None)  # with the scale changing, there is no one cost


def _state_at(problem: Problem, beta: Array, last: State) -> State:
    """Its cost is the imbalance of the equations. A linear model keeps the last state's basis."""
    if isinstance(problem.model, Linear) and "columns" in last:
        state = {"residuals": problem.residuals(beta)}
    else:
        residuals, jacobian = problem.linearise(beta)
        basis = Basis.of(jacobian)
        state = {"residuals": residuals, "columns": basis.columns, "root": basis.inverse.root}
        state["lengths"] = basis.inverse.lengths
    scale = np.maximum(robust_scale(state["residuals"]), last["least"])
    corner = CORNER * scale[:, None]
    force = np.matvec((last | state)["columns"], np.clip(state["residuals"], -corner, corner))
    return state | {"beta": beta, "scale": scale, "cost": np.linalg.norm(force, axis=1)}


def _advance(precision: float, problem: Problem, state: State) -> Indices:
    trial = _state_at(problem, _jump(state), state)
    inside = ((trial["beta"] > problem.lower) & (trial["beta"] < problem.upper)).all(axis=1)
    jumped = inside & (trial["cost"] < _PROGRESS * state["cost"])
    accept(state, trial, jumped)
    state["steps"] += 1
    rounding = EPSILON * np.vecdot(np.abs(state["beta"]), state["lengths"])
    allowed = precision * state["scale"] + state["least"] + rounding
    stop = np.where(state["cost"] <= allowed, Stop.CONVERGED, RUNNING)
    rest = ~jumped & (stop == RUNNING)
    if rest.any():
        members = np.flatnonzero(rest)
        solution = _reweighted(problem.take(members), state, members)
        beta, before = state["beta"].copy(), state["residuals"]
        beta[members] = solution.beta
        accept(state, _state_at(problem, beta, state), rest)
        # At a bound the equations never balance, but the steps die out.
        still = np.abs(state["residuals"] - before).max(axis=1) <= allowed
        stop[members] = np.where((still | np.isnan(state["cost"]))[members], solution.stop, RUNNING)
    return stop


def _jump(state: State) -> Array:
    """The solution, were no point to cross the corner or the median. NaN if it is unstable."""
    columns, residuals = state["columns"], state["residuals"]
    batch, p, n = columns.shape
    sizes = np.abs(residuals)
    inside = sizes <= CORNER * state["scale"][:, None]
    inner = columns * inside[:, None, :]
    normal = np.nan_to_num(inner @ columns.mT) + 1e-10 * np.eye(p)
    beyond = np.copysign(CORNER * ~inside, residuals)
    forces = np.stack([np.matvec(inner, residuals), np.matvec(columns, beyond)], axis=2)
    fixed, per_scale = np.linalg.solve(normal, forces).transpose(2, 0, 1)
    middle = slice((n - 1) // 2, n // 2 + 1)
    each = np.arange(batch)[:, None]
    rows = np.argpartition(sizes, [middle.start, n // 2], axis=1)[:, middle]
    pull = (columns[each, :, rows] * np.sign(residuals[each, rows, None])).mean(axis=1)
    stiffness = MEDIAN_DEVIATION + np.vecdot(pull, per_scale)
    scale = (sizes[each, rows].mean(axis=1) - np.vecdot(pull, fixed)) / stiffness
    scale = np.where(stiffness > 0, np.maximum(scale, 0), np.nan)
    return state["beta"] + np.matvec(state["root"], fixed + scale[:, None] * per_scale)


def _reweighted(problem: Problem, state: State, members: Indices) -> Solution:
    weights = huber_weights(state["residuals"][members], CORNER * state["scale"][members])
    weighted = replace(problem, noise=Independent(problem.noise.whiten(np.sqrt(weights))))
    if isinstance(problem.model, Linear) and is_unbounded(problem):
        return solve_directly(weighted)
    return levenberg_marquardt(weighted, state["beta"][members], max_iterations=8)
