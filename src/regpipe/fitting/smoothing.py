"""The methods with no model: `local`, `spline` and `metric`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe import limits
from regpipe.batches import blocks
from regpipe.errors import InputError, TooFewPointsError
from regpipe.fitting.fit import Fit, Note, noted
from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.base import Extra, Scatter
from regpipe.objective.likelihoods.gaussian import weighted
from regpipe.results import LearnedDistance
from regpipe.smoothers.binned_planes import BinnedPlanes
from regpipe.smoothers.bins import Bins, Scaling, summarise
from regpipe.smoothers.kernel_fit import KernelFit
from regpipe.smoothers.local import fit_local
from regpipe.smoothers.local_lines import LocalLines
from regpipe.smoothers.rows import CACHED, assemble, take
from regpipe.smoothers.spline import SplineCurve, fit_spline
from regpipe.types import Array, Columns, Dataset, Flags, Indices

SPARE_POINTS = 4  # beyond one for each predictor: for the level, the smoothness and the noise
PLACES_PER_TERM = 5  # distinct x for the level and for each predictor, for a band that holds
PLANES_BINNED_ABOVE = 4_000  # rows; unbinned, a fit costs their square

Scaled = SplineCurve | LocalLines


@dataclass(frozen=True)
class Univariate:
    """The curves of a batch along one predictor, back in the data's units."""

    predictor: str
    scaling: Scaling
    scaled: Scaled
    distances = ()  # none is learned

    def values(self, x: Columns) -> Array:
        return self.scaling.level + self._evaluate(self.scaled.values, x[self.predictor])

    def std(self, x: Columns) -> Array:
        return np.sqrt(self._evaluate(self.scaled.variance, x[self.predictor]))

    def _evaluate(self, function: Callable[[Array], Array], x: Array) -> Array:
        """A few columns at a time, so that the temporaries stay small."""
        result = np.empty((len(self.scaling.span), x.shape[1]))
        for block in blocks(x.shape[1], CACHED // len(result)):
            result[:, block] = function(self.scaling.unit(x[:, block]))
        return result


@dataclass(frozen=True)
class Surface:
    """A kernel regression for each member: local planes, or means under a learned distance."""

    predictors: Sequence[str]
    members: Sequence[KernelFit]
    distances: Sequence[LearnedDistance]  # by member, if they were learned

    def values(self, x: Columns) -> Array:
        return np.array([member.values(points) for member, points in self._paired(x)])

    def std(self, x: Columns) -> Array:
        return np.sqrt([member.variance(points) for member, points in self._paired(x)])

    def _paired(self, x: Columns) -> Iterator[tuple[KernelFit, Array]]:
        points = np.stack(np.broadcast_arrays(*(x[name] for name in self.predictors)), axis=2)
        points = np.broadcast_to(points, (len(self.members), *points.shape[1:]))
        return zip(self.members, points, strict=True)


SmoothCurve = Univariate | Surface  # its `std` allows for the bias of smoothing


def spline(data: Dataset, task: Task) -> Fit:
    return _curve_fit(data, task, fit_spline, CACHED)


def local(data: Dataset, task: Task) -> Fit:
    if len(data.x) == 1:
        return _curve_fit(data, task, fit_local, CACHED // 4)  # a window to each bin is large
    if len(data.x) > limits.LOCAL_BINNED_PREDICTORS:
        _check_size(data, task.spec.method, limits.LOCAL_ROWS, limits.LOCAL_PREDICTORS)
    elif data.n > PLANES_BINNED_ABOVE:
        return _surface_fit(data, task, BinnedPlanes)
    return _surface_fit(data, task, partial(KernelFit, planes=True))


def metric(data: Dataset, task: Task) -> Fit:
    _check_size(data, task.spec.method, limits.METRIC_ROWS, limits.METRIC_PREDICTORS)
    return _surface_fit(data, task, partial(KernelFit, planes=False))


def _curve_fit(
    data: Dataset, task: Task, smoother: Callable[[Bins, int, bool], Scaled], block_bins: int
) -> Fit:
    """The smoother takes members that have about `block_bins` bins in all."""
    _check_enough(data, task.spec.method)
    ((name, x),) = data.x.items()
    scaling = Scaling.around(x, data.y)
    constant = scaling.span[:, 0] == 0
    failures = _constant_predictors({name: constant}, task.spec.method)
    if failures:  # any x will do to keep those members out of the others' way
        x = np.where(constant[:, None], np.arange(data.n), x)
        scaling = Scaling.around(x, data.y)
    bins = summarise(scaling, x, data.y, data.y_error)
    known_scale = weighted(data, task.spec).known_scale
    parts = [
        (block, smoother(take(bins, block), data.n, known_scale))
        for block in blocks(data.batch, block_bins // bins.x.shape[1])
    ]
    scaled = assemble(parts, data.batch)
    curve, tuning = Univariate(name, scaling, scaled), scaled.tuning(scaling.span[:, 0])
    return _fit(data, task, curve, scaled.complexity, scaled.noise, tuning, failures)


def _surface_fit(
    data: Dataset, task: Task, smoother: Callable[[Array, Array, Array, bool], KernelFit]
) -> Fit:
    method, known_scale = task.spec.method, weighted(data, task.spec).known_scale
    _check_enough(data, method)
    # A fold may lose the few rows in which a predictor varies, and does without it.
    checked = {} if task.refit else data.x
    failures = _constant_predictors({k: np.ptp(x, axis=1) == 0 for k, x in checked.items()}, method)
    x = np.stack(list(data.x.values()), axis=2)
    weights = np.ones(data.y.shape) if data.y_error is None else data.y_error**-2.0
    fits = [smoother(*points, known_scale) for points in zip(x, data.y, weights, strict=True)]
    learned = [_described(fit.transform) for fit in fits if not fit.sample.planes]
    names = [f"bandwidth[{name}]" for name in data.x] if len(data.x) > 1 else ["bandwidth"]
    tuning = dict(zip(names, np.array([fit.bandwidths for fit in fits]).T, strict=True))
    size, noise = np.array([(fit.complexity, fit.unit_noise) for fit in fits]).T
    return _fit(data, task, Surface(list(data.x), fits, learned), size, noise, tuning, failures)


def _described(transform: Array) -> LearnedDistance:
    """Each predictor's share of the distance, and its axes, the heaviest first."""
    squares = (transform**2).sum(axis=0) + np.finfo(float).tiny
    _, weights, axes = np.linalg.svd(transform)
    leading = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    return LearnedDistance(squares / squares.sum(), (weights * np.sign(leading))[:, None] * axes)


def _fit(
    data: Dataset,
    task: Task,
    curve: SmoothCurve,
    size: Array,  # the effective number of parameters
    noise: Array,  # the variance of a point of weight one
    tuning: Mapping[str, Array],
    failures: Mapping[int, str],
) -> Fit:
    likelihood = weighted(data, task.spec)
    scatter = Scatter.of(np.ones(data.batch), np.full(data.batch, np.inf))
    if not likelihood.known_scale:
        scatter = Scatter.of(np.sqrt(noise), data.n - size)
    extras = {name: Extra("tuning", value) for name, value in tuning.items()}
    fit = Fit(data, task, likelihood, curve, scatter, size, extras=extras, failures=failures)
    return fit if task.refit else replace(fit, doubts=noted([_too_sparse(data)]))


def _too_sparse(data: Dataset) -> Note:
    needed, places = PLACES_PER_TERM * (len(data.x) + 1), np.full(data.batch, data.n)
    if len(data.x) == 1:
        (x,) = data.x.values()
        if (places := _distinct(x[:, : 10 * needed])).min() < needed:  # a glance is often enough
            places = _distinct(x)
    message = (
        "With points at only {} places, a smoother cannot tell a bend from noise or see one "
        "between them, so its band is not reliable. Fit a `model`, or measure at {} or more."
    )
    return places < needed, lambda i: message.format(places[i], needed)


def _distinct(x: Array) -> Indices:
    return 1 + np.count_nonzero(np.diff(np.sort(x, axis=1)), axis=1)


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
