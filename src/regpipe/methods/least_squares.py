"""Least squares under each kind of known noise."""

from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.errors import InputError
from regpipe.inference.fit import Fit
from regpipe.methods.iterative import fit_by_solver
from regpipe.methods.parametric import least_squares_fit, minimum, pose
from regpipe.methods.task import Task
from regpipe.objective.noise import Dense, Independent, Noise
from regpipe.types import Dataset


def least_squares(data: Dataset, task: Task) -> Fit:
    noise, known_scale = noise_of(data, task.spec.method)
    problem = pose(data, task, noise)
    sum_up = partial(least_squares_fit, data, task, problem, known_scale=known_scale)
    return fit_by_solver(problem, minimum(data, problem, task), task, sum_up)


def percentage(data: Dataset, task: Task) -> Fit:
    return with_percentage_scatter(least_squares(data, task))


def with_percentage_scatter(fit: Fit) -> Fit:
    return replace(fit, scatter=lambda _, values: fit.scale[:, None] * np.abs(values))


def noise_of(data: Dataset, method: str) -> tuple[Noise, bool]:
    """The noise that a method assumes, and whether its size is believed."""
    if method == "percentage":
        if not data.y.all():
            raise InputError(
                f"The response is 0 on {data.naming(data.lines[data.y == 0])}, so it has no "
                "percentage error. Leave that row out with `where`, or use `method: ols`."
            )
        return Independent.from_errors(np.abs(data.y)), False
    if method == "ols":
        return Independent(), False
    if data.covariance is not None and method != "wls":
        return Dense(np.asarray(np.linalg.cholesky(data.covariance), float)), data.absolute
    return Independent.from_errors(data.y_error), data.absolute and data.y_error is not None
