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
from regpipe.objective.noise import Independent
from regpipe.solvers.batches import overwrite, squares
from regpipe.solvers.direct import solve_directly
from regpipe.solvers.errors_in_x import ErrorsInX
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.types import Array, Dataset, Flags, Indices

_TILTS = np.tan(np.pi * (np.arange(48) + 0.5) / 48)  # slopes at even angles all round
_SCANNED_ROWS = 500
_SLIGHT = 0.1  # errors in x that add only this share to the variances make no new minimum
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
        start = np.matvec(np.linalg.inv(transform_of(problem)), task.start)
    elif task.start is not None:
        start = task.start
    solution = levenberg_marquardt(problem, start, limit, rough=task.refit)
    if task.refit or not task.spec.search or not start.size:
        return solution
    weights = problem.project(solution.beta)[1]
    members = np.flatnonzero(_x_matters(problem, weights) | (solution.stop != Stop.CONVERGED))
    rival = np.full_like(start, np.nan) if y_only.rival is None else y_only.rival.copy()
    if members.size:
        some = problem.take(members)
        if linear:
            others = _tilted(some, y_only.beta[members], solution.beta[members])
        else:
            usable = np.nan_to_num(weights[members], nan=1.0)
            search = minimum(data.take(members), _in_y(some, usable), task)
            others, rival[members] = [search.beta], np.nan if search.rival is None else search.rival
        for other in others:
            offered = np.isfinite(other).all(axis=1)
            _try_start(problem, solution, members[offered], other[offered], limit)
    return replace(solution, rival=rival)


def _x_matters(problem: ErrorsInX, weights: Array) -> Flags:
    """Whether errors in x rival those in y, on this curve or on a diagonal through the points."""
    shares = problem.noise.colour(weights) ** -2 - 1
    for name, errors in problem.x_error.items():
        slope = problem.y.std(axis=1, keepdims=True) / problem.x[name].std(axis=1, keepdims=True)
        shares = np.fmax(shares, problem.noise.whiten(slope * errors) ** 2)
    return np.asarray(~(shares <= _SLIGHT).all(axis=1))


def _try_start(
    problem: Problem, solution: Solution, members: Indices, start: Array, limit: int | None
) -> None:
    if members.size:
        some = problem.take(members)
        other = levenberg_marquardt(some, start, limit)
        lower = squares(some, other.beta) < (1 - 1e-8) * squares(some, solution.beta[members])
        overwrite(solution, members, other, lower)


def _in_y(problem: Problem, weights: Array | None) -> Problem:
    noise = Independent(weights)
    return Problem(problem.model, problem.x, problem.y, noise, problem.lower, problem.upper)


def _tilted(problem: ErrorsInX, y_only: Array, found: Array) -> list[Array]:
    """Starts among the curves that are `y_only` stretched about its mean, or turned over.

    For a line those are all there are. A start is NaN where it would only lead to `found`.
    """
    problem = problem.of_rows(slice(None, None, 1 + problem.y.shape[1] // _SCANNED_ROWS))
    x, y, model = problem.x, problem.y, problem.model
    mean, spread = y.mean(axis=1, keepdims=True), y.std(axis=1, keepdims=True)
    flat, raised = (
        solve_directly(replace(_in_y(problem, None), y=np.broadcast_to(level, y.shape))).beta
        for level in (mean, mean + spread)
    )
    lift = model.values(x, raised) - model.values(x, flat)
    shape = model.values(x, y_only).std(axis=1, keepdims=True)
    unit = (y_only - flat) * spread / shape
    starts, costs = np.empty((len(_TILTS), *found.shape)), np.empty((len(_TILTS), len(found)))
    for k, tilt in enumerate(_TILTS):
        residuals, weights, _ = problem.project(flat + tilt * unit)
        column = weights * lift
        rise = np.nan_to_num(np.vecdot(column, residuals) / np.vecdot(column, column))[:, None]
        starts[k] = flat + tilt * unit + rise * (raised - flat)
        costs[k] = ((residuals - rise * column) ** 2).sum(axis=1)
    dips = (costs < np.roll(costs, 1, axis=0)) & (costs <= np.roll(costs, -1, axis=0))
    dips &= (dips.sum(axis=0) > 1) | (costs < squares(problem, found))
    starts[~dips] = np.nan
    lowest = np.where(dips, costs, np.inf).argsort(axis=0)[:3]
    return list(starts[lowest, np.arange(len(found))])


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
    fit = least_squares_fit(data, task, problem, solution, known_scale=known and data.absolute)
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
