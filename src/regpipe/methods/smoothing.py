"""The methods with no model: `local`, `spline` and `metric`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from regpipe import limits
from regpipe.errors import InputError, TooFewPointsError
from regpipe.inference.fit import Extra, Fit
from regpipe.methods.task import Task
from regpipe.objective.noise import Independent
from regpipe.smoothers.base import Smooth
from regpipe.smoothers.bins import Scaling
from regpipe.smoothers.local import fit_local
from regpipe.smoothers.spline import fit_spline
from regpipe.smoothers.surface import Surface, fit_surface
from regpipe.types import Array, Columns, Dataset, Flags

SPARE_POINTS = 4  # beyond one for each predictor: for the level, the smoothness and the noise


def spline(data: Dataset, task: Task) -> Fit:
    return _curve_fit(data, "spline", fit_spline)


def local(data: Dataset, task: Task) -> Fit:
    if len(data.x) == 1:
        return _curve_fit(data, "local", fit_local)
    if len(data.x) > limits.LOCAL_BINNED_PREDICTORS:
        _check_size(data, "local", limits.LOCAL_ROWS, limits.LOCAL_PREDICTORS)
    return _surface_fit(data, task, "local")[0]


def metric(data: Dataset, task: Task) -> Fit:
    _check_size(data, "metric", limits.METRIC_ROWS, limits.METRIC_PREDICTORS)
    fit, surface = _surface_fit(data, task, "metric")
    return replace(fit, details={"relevance": surface.relevance, "directions": surface.directions})


@dataclass(frozen=True)
class _Curve:
    smooth: Smooth

    def values(self, x: Columns) -> Array:
        return self.smooth.values(x)

    def std(self, x: Columns) -> Array:
        return np.sqrt(self.smooth.variance(x))


def _curve_fit(
    data: Dataset,
    method: str,
    smoother: Callable[[str, Scaling, Array, Array, Array | None, bool], Smooth],
) -> Fit:
    _check_enough(data, method)
    ((name, x),) = data.x.items()
    scaling = Scaling.around(x, data.y)
    constant = scaling.span[:, 0] == 0
    failures = _constant_predictors({name: constant}, method)
    if failures:  # any x will do to keep those members out of the others' way
        x = np.where(constant[:, None], np.arange(data.n), x)
        scaling = Scaling.around(x, data.y)
    return _fit(
        data, smoother(name, scaling, x, data.y, data.y_error, _known_scale(data)), failures
    )


def _surface_fit(data: Dataset, task: Task, method: str) -> tuple[Fit, Surface]:
    _check_enough(data, method)
    # A fold may lose the few rows in which a predictor varies, and does without it.
    checked = {} if task.refit else data.x
    failures = _constant_predictors({k: np.ptp(x, axis=1) == 0 for k, x in checked.items()}, method)
    surface = fit_surface(data, planes=method == "local", known_scale=_known_scale(data))
    return _fit(data, surface, failures), surface


def _fit(data: Dataset, smooth: Smooth, failures: Mapping[int, str]) -> Fit:
    known_scale = _known_scale(data)
    return Fit(
        data=data,
        curve=_Curve(smooth),
        noise=Independent.from_errors(data.y_error),
        scale=np.ones(data.batch) if known_scale else np.sqrt(smooth.noise),
        dof=np.full(data.batch, np.inf) if known_scale else data.n - smooth.complexity,
        complexity=smooth.complexity,
        noise_parameters=int(not known_scale),
        extras={name: Extra("tuning", value) for name, value in smooth.tuning.items()},
        failures=failures,
    )


def _known_scale(data: Dataset) -> bool:
    return data.absolute and data.y_error is not None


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
