"""Huber's regression: least squares for small residuals, absolute deviations for large ones."""

from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.inference.fit import Fit
from regpipe.methods.parametric import minimum, pose
from regpipe.methods.robust import robust_fit, robust_minimum
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.objective.noise import Independent
from regpipe.qr import invert, r_factor
from regpipe.solvers.huber import CORNER, huber_weights, solve_huber
from regpipe.solvers.robust_scale import least_scale, robust_scale
from regpipe.types import Array, Dataset, Indices


def huber(data: Dataset, task: Task) -> Fit:
    problem = pose(data, task, Independent.from_errors(data.y_error))
    descend = partial(solve_huber, max_iterations=task.spec.max_iterations, rough=task.refit)
    if isinstance(problem.model, Linear):
        solution = descend(problem, minimum(data, problem, task).beta)
    else:
        solution = robust_minimum(data, problem, task, descend)
    residuals, jacobian = problem.linearise(solution.beta)
    inverse, least = invert(r_factor(jacobian)), 10 * least_scale(problem)
    scale = np.maximum(robust_scale(residuals), least)
    weights = huber_weights(residuals, CORNER * scale)
    covariance = inverse.scaled(_effective_scatter(residuals, weights, inverse.rank))
    fit = robust_fit(data, task, problem, solution, covariance, scale)
    return replace(fit, details={"robust_weights": weights}).doubting(
        (scale <= 1e3 * least) & (np.abs(residuals).max(axis=1) > 1e6 * least) & (not task.refit),
        "More than half of the points lie exactly on the curve, so the scale is zero and the "
        "errors are not reliable. Use `method: lad`, or add data.",
    )


def _effective_scatter(residuals: Array, weights: Array, rank: Indices) -> Array:
    """What takes the place of least squares' scatter, with Huber's correction for few points."""
    n = residuals.shape[1]
    inside = (weights == 1).mean(axis=1)
    correction = 1 + rank * (1 - inside) / (inside * (n - 1))
    clipped = residuals * weights
    return np.sqrt(np.vecdot(clipped, clipped) / (n - rank)) * correction / inside
