"""Quantile regression, and least absolute deviations as its median."""

from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.expressions.nodes import ONE
from regpipe.inference.fit import Fit
from regpipe.inference.sparsity import quantile_covariance, quantile_dof
from regpipe.methods.parametric import minimum, pose
from regpipe.methods.robust import robust_fit, robust_minimum
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.objective.noise import Independent
from regpipe.solvers.basis import Basis
from regpipe.solvers.huber import huber_weights
from regpipe.solvers.quantile import check_loss, look_nearby, solve_linear, solve_nonlinear
from regpipe.solvers.robust_scale import least_scale, median, robust_scale
from regpipe.types import Array, Dataset

_DISCOUNTED = (
    3.0  # scales; every point counts by its side alone, but only one further off is marked
)
_LEAST_BEYOND = 2.0  # points expected beyond the curve; and at least one for each parameter


def quantile(data: Dataset, task: Task) -> Fit:
    spec = task.spec
    level = 0.5 if spec.method == "lad" else spec.quantile
    problem = pose(data, task, Independent.from_errors(data.y_error))
    if isinstance(problem.model, Linear):
        y, design = problem.linearise(np.zeros((data.batch, len(problem.model.terms))))
        if not np.isfinite(y).all():
            minimum(data, problem, task)  # which refuses the term that has no value
        basis = _basis(problem.model, design)
        solution, residuals = solve_linear(problem, basis, y, level)
    else:
        descend = partial(solve_nonlinear, quantile=level, max_iterations=spec.max_iterations)
        solution = robust_minimum(data, problem, task, descend, level)
        if spec.search and not task.refit and not spec.max_iterations:
            look_nearby(problem, solution, level)
        residuals, jacobian = (
            np.nan_to_num(part, posinf=0, neginf=0) for part in problem.linearise(solution.beta)
        )
        basis = Basis.of(jacobian)
    if task.refit:
        return robust_fit(data, task, problem, solution, basis.inverse, np.ones(data.batch))
    centred = residuals if level == 0.5 else residuals - median(residuals)[:, None]
    scale = _scale(centred, solution.beta.shape[1] if level == 0.5 else 1)
    covariance = quantile_covariance(basis, residuals, level, scale)
    fit = robust_fit(data, task, problem, solution, covariance, scale)
    assert fit.estimate is not None
    dof, by_parameter = quantile_dof(basis, level, fit.estimate.transform)
    estimate = replace(fit.estimate, dof=np.minimum(by_parameter, fit.dof[:, None]))
    mean_loss = check_loss(residuals, level).mean(axis=1)
    laplace = data.n * (np.log(level * (1 - level) / mean_loss) - 1)
    fit = replace(
        fit.with_estimate(estimate),
        dof=np.minimum(fit.dof, dof),
        loglik=np.where(fit.dof > 0, laplace - problem.noise.log_determinant() / 2, np.nan),
        scatter=None if level == 0.5 else lambda _, values: np.full_like(values, np.nan),
        details={
            "quantile": np.full(data.batch, level),
            "robust_weights": huber_weights(
                centred, _DISCOUNTED * np.maximum(scale, 10 * least_scale(problem))
            ),
        },
    )
    beyond = data.n * min(level, 1 - level)
    return fit.doubting(
        (beyond < np.maximum(fit.complexity, _LEAST_BEYOND) - 1e-9) & (level != 0.5),
        f"Of {data.n} points, too few lie beyond the quantile {level:g} to place it, so its "
        "errors are not reliable. Choose a `quantile` nearer 0.5, or add data.",
    )


def _basis(model: Linear, design: Array) -> Basis:
    """With the constant first, it is the same wherever the terms are centred, and so is the
    choice among equal minima."""
    if ONE not in model.terms[1:]:
        return Basis.of(design)
    order = np.argsort([term != ONE for term in model.terms], kind="stable")
    basis, back = Basis.of(design[:, order]), np.argsort(order)
    moved = {name: getattr(basis.inverse, name)[:, back] for name in ("root", "null", "lengths")}
    return replace(basis, inverse=replace(basis.inverse, **moved))


def _scale(residuals: Array, fitted: int) -> Array:
    """From the median residual, leaving out the zeros of the rows that are fitted exactly."""
    sizes = np.abs(residuals)
    n = sizes.shape[1]
    others = np.partition(sizes, fitted - 1, axis=1)[:, fitted:] if 0 < fitted < n < 1e4 else sizes
    scale, mean = robust_scale(others), sizes.mean(axis=1) * np.sqrt(np.pi / 2)
    # Where most values are tied on the curve, the median says nothing of the others.
    tied = scale < 1e-9 * np.quantile(sizes[:, :: 1 + n // 1000], 0.9, axis=1)
    return np.where(tied | (scale == 0), mean, scale)
