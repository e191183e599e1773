"""Huber's regression: least squares for small residuals, absolute deviations for large ones."""

from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.inference.fit import Fit
from regpipe.methods.parametric import minimum, pose
from regpipe.methods.robust import robust_fit, robust_minimum, robust_scale
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.noise.base import Independent
from regpipe.solvers.direct import solve_directly
from regpipe.solvers.factor import invert, triangle
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.walk import RUNNING, State, walk
from regpipe.types import Array, Dataset, Indices

CORNER = 1.345  # scales; this keeps 95% of the efficiency of least squares on Gaussian data
_ITERATIONS = 1_000
_PRECISION, _ROUGH_PRECISION = 1e-9, 1e-4  # of the scale
_ROUNDING = 1e-14  # of the fitted values


def huber(data: Dataset, task: Task) -> Fit:
    problem = pose(data, task, Independent.from_errors(data.y_error))
    descend = partial(_reweigh, task=task)
    if isinstance(problem.model, Linear):
        solution = descend(problem, minimum(data, problem, task).beta)
    else:
        solution = robust_minimum(data, problem, task, descend)
    residuals, jacobian = problem.linearise(solution.beta)
    inverse, least = invert(triangle(jacobian)), _least_scale(problem)
    scale = np.maximum(robust_scale(residuals), least)
    weights = huber_weights(residuals, CORNER * scale)
    covariance = inverse.scaled(_effective_scatter(residuals, weights, inverse.rank))
    fit = robust_fit(data, task, problem, solution, covariance, scale)
    return replace(fit, details={"robust_weights": weights}).doubting(
        (scale <= 1e3 * least) & (np.abs(residuals).max(axis=1) > 1e6 * least) & (not task.refit),
        "More than half of the points lie exactly on the curve, so the scale is zero and the "
        "errors are not reliable. Use `method: lad`, or add data.",
    )


def huber_weights(residuals: Array, corner: Array) -> Array:
    return np.fmin(corner[:, None] / np.abs(residuals), 1.0)


def _least_scale(problem: Problem) -> Array:
    return _ROUNDING * robust_scale(
        problem.noise.whiten(problem.y)[:, :: 1 + problem.y.shape[1] // 999]
    )


def _effective_scatter(residuals: Array, weights: Array, rank: Indices) -> Array:
    """What takes the place of least squares' scatter, with Huber's correction for few points."""
    n = residuals.shape[1]
    inside = (weights == 1).mean(axis=1)
    correction = 1 + rank * (1 - inside) / (inside * (n - 1))
    clipped = residuals * weights
    return np.sqrt(np.vecdot(clipped, clipped) / (n - rank)) * correction / inside


def _reweigh(problem: Problem, start: Array, task: Task) -> Solution:
    """Weighted least squares again and again, with the scale and weights of the last residuals."""
    residuals = problem.residuals(start)
    state = {
        "beta": start,
        "residuals": residuals,
        "cost": np.abs(residuals).sum(axis=1),
        "least": _least_scale(problem),
        "pace": np.ones(len(start)),
        "last": np.zeros_like(residuals),
    }
    advance = partial(_advance, _ROUGH_PRECISION if task.refit else _PRECISION)
    solution = walk("irls", problem, state, task.spec.max_iterations or _ITERATIONS, advance)
    return replace(solution, trace=None)  # with the scale changing, there is no one cost


def _advance(precision: float, problem: Problem, state: State) -> Indices:
    beta, residuals = state["beta"], state["residuals"]
    scale = np.maximum(robust_scale(residuals), state["least"])
    weights = problem.noise.whiten(np.sqrt(huber_weights(residuals, CORNER * scale)))
    weighted = replace(problem, noise=Independent(weights))
    if isinstance(problem.model, Linear) and np.isinf([problem.lower, problem.upper]).all():
        solution = solve_directly(weighted)
    else:
        solution = levenberg_marquardt(weighted, beta, max_iterations=30)
    state["beta"], state["residuals"] = solution.beta, problem.residuals(solution.beta)
    state["steps"] += 1
    change = np.abs(state["residuals"] - residuals).max(axis=1)
    settled = change <= precision * scale + 10 * state["least"]
    return np.where(settled | (solution.stop == Stop.NOT_FINITE), solution.stop, RUNNING)
