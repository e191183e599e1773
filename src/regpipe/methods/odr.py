"""Orthogonal distance regression: least squares with errors in x as well as in y."""

from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.errors import InputError, TooFewPointsError
from regpipe.inference.fit import Extra, Fit, transform_of
from regpipe.methods.iterative import fit_by_solver
from regpipe.methods.parametric import least_squares_fit, minimum, pose
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.noise.base import Independent
from regpipe.solvers.direct import solve_directly
from regpipe.solvers.errors_in_x import ErrorsInX
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.types import Array, Dataset

_TILTS = np.tan(np.pi * (np.arange(16) + 0.5) / 16)  # slopes at even angles all round
_SLIGHT = 0.9  # errors in x that leave every point this share of its weight make no new minimum
_LEAST_SCATTER = 1e-3  # of the error that x gives y


def odr(data: Dataset, task: Task) -> Fit:
    if data.y_error is None and not data.absolute:
        raise InputError(
            "With `errors: relative`, odr needs `y_error` as well, since the fit depends on the "
            "ratio of the two errors. Give `y_error`, or remove `errors`."
        )
    plain = pose(data, task, Independent.from_errors(data.y_error))
    y_only = minimum(data, plain, task)
    problem = ErrorsInX(**vars(plain), x_error=data.x_error)
    if data.y_error is None:
        problem = _with_scatter(problem, y_only.beta)
    solution = _lowest_minimum(data, problem, y_only, task)
    if data.y_error is None:
        problem, solution = _settle_scatter(problem, solution)
    return fit_by_solver(problem, solution, task, partial(_sum_up, data, task, problem))


def _lowest_minimum(data: Dataset, problem: ErrorsInX, y_only: Solution, task: Task) -> Solution:
    """Large errors in x can put the lowest minimum far from the fit that ignores them."""
    limit = task.spec.max_iterations if task.spec.solver == "auto" else None
    linear = isinstance(problem.model, Linear)
    start = y_only.beta
    if linear and task.start is not None:
        start = np.linalg.solve(transform_of(problem), task.start[:, :, None])[:, :, 0]
    elif task.start is not None:
        start = task.start
    solution = levenberg_marquardt(problem, start, limit, rough=task.refit)
    if task.refit or not task.spec.search:
        return solution
    weights = problem.project(solution.beta)[1]
    slight = (weights >= _SLIGHT * problem.noise.weights).all(axis=1)
    members = np.flatnonzero(~slight | (solution.stop != Stop.CONVERGED))
    rival = (
        y_only.rival if y_only.rival is None else np.where(slight[:, None], y_only.rival, np.nan)
    )
    if not members.size:
        return replace(solution, rival=rival)
    some = problem.take(members)
    if linear:
        start = _best_tilt(some, y_only.beta[members])
    else:
        usable = np.where(weights > 0, weights, problem.noise.weights)[members]
        search = minimum(data.take(members), _in_y(some, usable), task)
        start = search.beta
        if search.rival is not None:
            rival = np.full_like(y_only.beta, np.nan) if rival is None else rival
            rival[members] = search.rival
    other = levenberg_marquardt(some, start, limit)
    lower = ~(_squares(some, solution.beta[members]) <= (1 + 1e-8) * _squares(some, other.beta))
    lower &= other.stop != Stop.NOT_FINITE
    for name in ("beta", "stop", "iterations"):
        getattr(solution, name)[members[lower]] = getattr(other, name)[lower]
    return replace(solution, rival=rival)


def _in_y(problem: Problem, weights: Array | None) -> Problem:
    noise = Independent(weights)
    return Problem(problem.model, problem.x, problem.y, noise, problem.lower, problem.upper)


def _squares(problem: Problem, beta: Array) -> Array:
    residuals = problem.residuals(beta)
    return np.vecdot(residuals, residuals)


def _best_tilt(problem: ErrorsInX, beta: Array) -> Array:
    """The best of the curves that are this one stretched about the mean, or turned over."""
    plain = _in_y(problem, None)
    level = np.broadcast_to(problem.y.mean(axis=1, keepdims=True), problem.y.shape)
    flat = solve_directly(replace(plain, y=level)).beta
    shape = problem.model.values(problem.x, beta).std(axis=1, keepdims=True)
    unit = (beta - flat) * np.where(shape > 0, problem.y.std(axis=1, keepdims=True) / shape, 0)
    starts = np.clip(flat + _TILTS[:, None, None] * unit, problem.lower, problem.upper)
    costs = np.nan_to_num([_squares(problem, start) for start in starts], nan=np.inf)
    return starts[costs.argmin(axis=0), np.arange(len(beta))]


def _with_scatter(problem: ErrorsInX, beta: Array) -> ErrorsInX:
    """With the one error of y at which chi-squared, about this curve, equals its expectation."""
    n, p = problem.y.shape[1], beta.shape[1]
    if n <= p:
        raise TooFewPointsError(
            f"With no `y_error`, odr finds the error of y from the scatter, and {n} points "
            f"leave none about a model with {p} parameters. Give `y_error`, or add data."
        )
    if problem.noise.weights is None:
        misses = problem.y - problem.model.values(problem.x, beta)
        from_x = sum(
            np.nan_to_num(problem.model.slope(problem.x, beta, name) * errors, posinf=0, neginf=0)
            ** 2
            for name, errors in problem.x_error.items()
        ) + np.zeros_like(misses)
    else:
        residuals, weights, _ = problem.project(beta)
        misses = residuals / weights
        from_x = np.maximum(weights**-2 - problem.noise.weights**-2, 0)
    floor = _LEAST_SCATTER**2 * from_x.mean(axis=1) + (1e-15 * np.abs(problem.y).max(axis=1)) ** 2
    variance = floor = np.where(floor > 0, floor, 1.0)[:, None]
    for _ in range(30):  # Newton's method on one over chi-squared, which is nearly straight
        shares = misses**2 / (variance + from_x)
        total = shares.sum(axis=1, keepdims=True)
        slope = (shares / (variance + from_x)).sum(axis=1, keepdims=True)
        before, variance = (
            variance,
            np.fmax(variance + (total / (n - p) - 1) * total / slope, floor),
        )
        if (np.abs(variance - before) <= 1e-10 * variance).all():
            break
    return replace(problem, noise=Independent(np.broadcast_to(variance**-0.5, misses.shape)))


def _settle_scatter(problem: ErrorsInX, solution: Solution) -> tuple[ErrorsInX, Solution]:
    for _ in range(50):
        before, problem = problem.noise, _with_scatter(problem, solution.beta)
        again = levenberg_marquardt(problem, solution.beta)
        steps = solution.iterations + again.iterations
        solution = replace(again, iterations=steps, rival=solution.rival)
        change = before.colour(problem.noise.whiten(np.ones((1, 1)))) - 1
        if not (np.abs(change) > 1e-7).any():
            break
    return problem, solution


def _sum_up(data: Dataset, task: Task, problem: ErrorsInX, solution: Solution) -> Fit:
    known = data.y_error is not None
    fit = least_squares_fit(data, task, problem, solution, believed=known and data.absolute)
    if task.refit:
        return fit
    assert fit.loglik is not None
    noise = Independent(problem.project(solution.beta)[1])
    widening = (noise.log_determinant() - problem.noise.log_determinant()) / 2
    fit = replace(fit, noise=noise, loglik=fit.loglik - widening)
    if known:
        return fit
    scatter = problem.noise.colour(np.ones((1, 1)))[:, 0]
    # Its weights depend on the model, so its sum of squares compares with no other fit's.
    return replace(fit, family="", extras={"y_scatter": Extra("noise", scatter)})
