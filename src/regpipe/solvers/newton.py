"""Newton's method on the full Hessian of the sum of squares, with a line search."""

import numpy as np

from regpipe.objective.noise import Dense
from regpipe.qr import invert, r_factor
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.walk import RUNNING, State, accept, arrived, blur, pressed, state_at, walk
from regpipe.types import Array, Flags, Indices

_ITERATIONS = 500
_PRECISION = 1e-9  # in standard errors
_HALVINGS = 50
_FLATTEST = 1e-3  # the least curvature that is believed, as a share of Gauss-Newton's


def newton(problem: Problem, start: Array, max_iterations: int | None = None) -> Solution:
    return walk(
        "newton", problem, state_at(problem, start), max_iterations or _ITERATIONS, _advance
    )


def _advance(problem: Problem, state: State) -> Indices:
    # Those that have arrived take one step more, which is not counted, for the last digits.
    done = arrived(problem, state, problem.y.shape[1], _PRECISION)
    curvature = _curvature(problem, state)
    held = pressed(problem, state["beta"], state["downhill"])
    while True:
        step = _step(state, curvature, held)
        blocked = pressed(problem, state["beta"], step) & ~held
        if not blocked.any():
            break
        held |= blocked
    moved = _search_line(problem, state, step)
    state["steps"] += moved & ~done
    return np.where(done, Stop.CONVERGED, np.where(moved, RUNNING, Stop.STALLED))


def _curvature(problem: Problem, state: State) -> Array:
    """What the Hessian lacks of J'J, (batch, p, p)."""
    if type(problem) is not Problem:
        return _curvature_by_differences(problem, state)
    if isinstance(problem.noise, Dense):
        from scipy.linalg import solve_triangular

        factor, residuals = problem.noise.factor, state["residuals"]
        weights = solve_triangular(factor, residuals.T, trans="T", lower=True).T
    else:
        weights = problem.noise.whiten(state["residuals"])
    return problem.model.curvature(problem.x, state["beta"], weights)


def _curvature_by_differences(problem: Problem, state: State) -> Array:
    """For residuals that are not the model's own, and so have no formula for it."""
    beta, jacobian = state["beta"], state["jacobian"]
    lengths = np.linalg.norm(jacobian, axis=2)
    nudges = 1e-5 * np.sqrt(2 * state["cost"])[:, None] / lengths + 1e-10 * np.abs(beta)
    columns = []
    for nudge, axis in zip(nudges.T[:, :, None], np.eye(beta.shape[1]), strict=True):
        change = problem.linearise(beta + nudge * axis)[1] - jacobian
        columns.append(np.matvec(change, state["residuals"]) / nudge)
    curvature = np.stack(columns, axis=1)
    return (curvature + curvature.mT) / 2


def _step(state: State, curvature: Array, held: Flags) -> Array:
    """Solved where J'J is the identity. Negative curvature is turned over, to lead downhill."""
    root = invert(r_factor(state["jacobian"] * ~held[:, :, None])).root * ~held[:, :, None]
    excess = np.nan_to_num(root.mT @ curvature @ root, posinf=0, neginf=0)
    strengths, axes = np.linalg.eigh(np.eye(held.shape[1]) - excess)
    axes = root @ axes
    along = np.vecmat(state["downhill"], axes) / np.maximum(np.abs(strengths), _FLATTEST)
    return np.matvec(axes, along)


def _search_line(problem: Problem, state: State, step: Array) -> Flags:
    """Moves along the step, no further than the first bound, halving it until the cost falls."""
    beta, ceiling = state["beta"], state["cost"] + blur(state)
    wall = np.where(step > 0, problem.upper, problem.lower)
    reach = np.where(step != 0, (wall - beta) / step, np.inf)
    length = np.minimum(reach.min(axis=1, keepdims=True), 1.0)
    promise = np.vecdot(state["downhill"], step)
    moved = np.zeros(len(beta), dtype=bool)
    for _ in range(_HALVINGS):
        trial = state_at(problem, np.where(length >= reach, wall, beta + length * step))
        kept = ~moved & (trial["cost"] <= ceiling - 0.1 * length[:, 0] * promise)
        accept(state, trial, kept)
        moved |= kept
        if moved.all():
            break
        length = length / 2
    return (state["beta"] != beta).any(axis=1)
