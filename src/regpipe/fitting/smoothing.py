"""The methods with no model: `local`, `spline` and `metric`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe import limits
from regpipe.errors import InputError, TooFewPointsError
from regpipe.fitting.fit import Fit
from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.base import Extra, Scatter
from regpipe.objective.likelihoods.gaussian import weighted
from regpipe.results import LearnedDistance
from regpipe.smoothers.base import Smooth
from regpipe.smoothers.bins import Scaling
from regpipe.smoothers.local import fit_local
from regpipe.smoothers.spline import fit_spline
from regpipe.smoothers.surface import fit_surface
from regpipe.types import Array, Columns, Dataset, Flags

SPARE_POINTS = 4  # beyond one for each predictor: for the level, the smoothness and the noise


def spline(data: Dataset, task: Task) -> Fit:
    return _curve_fit(data, task, fit_spline)


def local(data: Dataset, task: Task) -> Fit:
    if len(data.x) == 1:
        return _curve_fit(data, task, fit_local)
    if len(data.x) > limits.LOCAL_BINNED_PREDICTORS:
        _check_size(data, task.spec.method, limits.LOCAL_ROWS, limits.LOCAL_PREDICTORS)
    return _surface_fit(data, task, planes=True)


def metric(data: Dataset, task: Task) -> Fit:
    _check_size(data, task.spec.method, limits.METRIC_ROWS, limits.METRIC_PREDICTORS)
    return _surface_fit(data, task, planes=False)


@dataclass(frozen=True)
class SmoothCurve:
    smooth: Smooth
    distances: Sequence[LearnedDistance] = ()  # by member, if they were learned

    def values(self, x: Columns) -> Array:
        return self.smooth.values(x)

    def std(self, x: Columns) -> Array:
        return np.sqrt(self.smooth.variance(x))


def _curve_fit(
    data: Dataset,
    task: Task,
    smoother: Callable[[str, Scaling, Array, Array, Array | None, bool], Smooth],
) -> Fit:
    method = task.spec.method
    _check_enough(data, method)
    ((name, x),) = data.x.items()
    scaling = Scaling.around(x, data.y)
    constant = scaling.span[:, 0] == 0
    failures = _constant_predictors({name: constant}, method)
    if failures:  # any x will do to keep those members out of the others' way
        x = np.where(constant[:, None], np.arange(data.n), x)
        scaling = Scaling.around(x, data.y)
    known_scale = weighted(data, task.spec).known_scale
    smooth = smoother(name, scaling, x, data.y, data.y_error, known_scale)
    return _fit(data, task, SmoothCurve(smooth), failures)


def _surface_fit(data: Dataset, task: Task, planes: bool) -> Fit:
    method = task.spec.method
    _check_enough(data, method)
    # A fold may lose the few rows in which a predictor varies, and does without it.
    checked = {} if task.refit else data.x
    failures = _constant_predictors({k: np.ptp(x, axis=1) == 0 for k, x in checked.items()}, method)
    surface = fit_surface(data, planes, weighted(data, task.spec).known_scale)
    learned = [] if planes else list(map(LearnedDistance, surface.relevance, surface.directions))
    return _fit(data, task, SmoothCurve(surface, learned), failures)


def _fit(data: Dataset, task: Task, curve: SmoothCurve, failures: Mapping[int, str]) -> Fit:
    likelihood, smooth = weighted(data, task.spec), curve.smooth
    scatter = Scatter.of(np.ones(data.batch), np.full(data.batch, np.inf))
    if not likelihood.known_scale:
        scatter = Scatter.of(np.sqrt(smooth.noise), data.n - smooth.complexity)
    scatter = task.growth.widened(scatter) if task.growth else scatter
    extras = {name: Extra("tuning", value) for name, value in smooth.tuning.items()}
    size = smooth.complexity
    return Fit(data, task, likelihood, curve, scatter, size, extras=extras, failures=failures)


def _check_enough(data: Dataset, method: str) -> None:
    needed = len(data.x) + SPARE_POINTS
    if data.n < needed:
        raise TooFewPointsError(
            f"`method: {method}` needs at least {needed} points to choose its smoothness, but "
            f"there are only {data.n}. Fit a `model` instead, or add data."
        )


def _check_size(data: Dataset, method: str, rows: int, predictors: int) -> None:
    if len(data.x) > predictors:
        raise InputError(
            f"`method: {method}` takes at most {predictors} predictors, but `x` names "
            f"{len(data.x)}. Name fewer, or fit a `model` instead."
        )
    if data.n > rows:
        raise InputError(
            f"With {len(data.x)} predictors `method: {method}` takes at most {rows:,} rows, but "
            f"there are {data.n:,}. Keep fewer with `where`, or fit a `model` instead."
        )


def _constant_predictors(constant: Mapping[str, Flags], method: str) -> dict[int, str]:
    """Why members fail, by number. If all do, the data are refused."""
    failures: dict[int, str] = {}
    for name, members in constant.items():
        message = (
            f"The predictor '{name}' has the same value in every row, so `method: {method}` has "
            "nothing to smooth along. Take it out of `x`, or use `model: constant`."
        )
        if members.all():
            raise InputError(message)
        failures |= dict.fromkeys(np.flatnonzero(members).tolist(), message)
    return failures
