"""All that a `gp` fit reports beyond its curve: errors, the kernel's parameters and doubts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from regpipe.gp.correlogram import BINS, correlogram
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.gp.uncertainty import hyperparameters, uncertainty
from regpipe.inference.fit import Estimate, Extra, Fit
from regpipe.inference.prediction import Predictor
from regpipe.methods.kriging import Kriging, Tuned, white_noise
from regpipe.methods.least_squares import noise_of
from regpipe.methods.parametric import least_squares_fit, minimum
from regpipe.methods.task import Task
from regpipe.objective.noise import Independent
from regpipe.qr import SINGULAR
from regpipe.types import Array, Columns, Dataset

FAR_BEYOND = 10.0  # a length, in ranges, at which the correlated part is just another trend

Members = Sequence[Tuned | None]


def summarised(fit: Fit, task: Task, members: Members) -> Fit:
    data, estimate, loglik = fit.data, fit.estimate, fit.loglik
    assert estimate is not None
    assert loglik is not None
    known_scale, nugget = white_noise(data, task.spec)
    values, log_errors, dof = _kernel_parameters(data, estimate, members)
    covariance = estimate.covariance
    if task.spec.likelihood == "reml":
        loglik = loglik + _restriction(estimate)
    elif not known_scale:  # as nlme does: the plain likelihood's scale is too small
        covariance = covariance.scaled(np.sqrt(data.n / (data.n - covariance.rank)))
    estimate = replace(estimate, covariance=covariance, dof=dof)
    extras = _extras(data, values, log_errors, task.confidence)
    if not nugget:
        del extras["gp_noise"]
    fit = replace(
        fit,
        estimate=estimate,
        curve=Kriging(estimate, members),
        dof=data.n - fit.complexity - fit.noise_parameters,
        loglik=loglik,
        scatter=_white_scatter(fit, task, values[:, 1:2]),
        extras=extras,
        details=_Details(fit, task, members),
    )
    return _with_doubts(fit, members, log_errors[:, 2:])


def _kernel_parameters(
    data: Dataset, estimate: Estimate, members: Members
) -> tuple[Array, Array, Array]:
    """Amplitude, white noise and a length for each numeric predictor; the errors of their logs;
    and the degrees of freedom of the mean's parameters.
    """
    values, log_errors = np.full((2, data.batch, 2 + len(data.numeric)), np.nan)
    dof = np.full(estimate.reported.shape, np.nan)
    transforms = np.broadcast_to(estimate.transform, estimate.covariance.root.shape)
    for i, tuned in enumerate(members):
        if tuned is None:
            continue
        layout, found = tuned.layout, hyperparameters(tuned.likelihood, tuned.best.theta)
        errors, dof[i] = uncertainty(tuned.likelihood, tuned.best, transforms[i])
        lengths = [2 + data.numeric.index(name) for name in layout.predictors]
        values[i, :2], values[i, lengths] = found[:2] * layout.unit, found[2:] * layout.ranges[:, 0]
        log_errors[i, :2], log_errors[i, lengths] = errors[:2], errors[2:]
    return values, log_errors, dof


def _extras(data: Dataset, values: Array, log_errors: Array, confidence: float) -> dict[str, Extra]:
    from scipy.special import ndtri

    unknown = np.isinf(log_errors)
    factor = np.exp(ndtri((1 + confidence) / 2) * log_errors)
    errors, upper = (np.where(unknown, np.inf, values * by) for by in (log_errors, factor))
    table = np.stack([values, errors, values / factor, upper]).transpose(2, 0, 1)
    several = len(data.numeric) > 1
    lengths = [f"gp_length[{name}]" if several else "gp_length" for name in data.numeric]
    places = {"gp_amplitude": 0, **{name: j for j, name in enumerate(lengths, 2)}, "gp_noise": 1}
    return {name: Extra("noise", *table[j]) for name, j in places.items()}


def _restriction(estimate: Estimate) -> Array:
    """What turns the log-likelihood into the restricted one, in the user's parameters."""
    factor, lengths = estimate.solution.r_factor, estimate.covariance.lengths
    assert factor is not None
    strength = np.linalg.svdvals(np.nan_to_num(factor[:, :-1, :-1] / lengths[:, None]))
    kept = strength > SINGULAR * strength[:, :1]
    stretch = np.abs(estimate.transform.diagonal(axis1=1, axis2=2))  # it is triangular
    logs = np.where(kept, np.log(strength / np.sqrt(2 * np.pi)), 0) + np.log(lengths / stretch)
    return -logs.sum(axis=1)


def _white_scatter(fit: Fit, task: Task, fitted: Array) -> Callable[[Columns, Array], Array]:
    """The white noise of a new measurement, from `gp_noise`, (batch, 1), and any error bars."""
    data = fit.data
    bars = data.y_error if data.covariance is None else np.sqrt(data.covariance.diagonal())[None]
    if bars is None:
        return lambda _, values: np.broadcast_to(fitted, values.shape)
    typical = np.sqrt(np.mean(np.square(bars), axis=1, keepdims=True))
    white = np.hypot(bars, fitted) if data.absolute else bars * (fitted / typical)
    return Predictor(replace(fit, noise=Independent.from_errors(white)), task.confidence).scatter


def _with_doubts(fit: Fit, members: Members, length_errors: Array) -> Fit:
    endless, unsettled, singular = np.zeros((3, len(members)), bool)
    for i, tuned in enumerate(members):
        if tuned is None:
            continue
        model = tuned.layout.model
        ranges = np.exp(tuned.best.theta[: model.lengths].min())
        undetermined = not np.isfinite(length_errors[i]).any()
        endless[i] = ranges > 1 if undetermined else ranges > FAR_BEYOND and fit.complexity[i] > 0
        unsettled[i] = not tuned.best.converged
        singular[i] = not (model.known_scale or model.nugget) and _held_by_rounding(tuned)
    return (
        fit.doubting(
            endless,
            "The correlation reaches beyond the range of the data, so its length is "
            "undetermined, it cannot be told from the model, and the model's errors are not "
            "reliable. Give the `model` the trend that it lacks, or try another `kernel`.",
        )
        .doubting(
            unsettled,
            "The search for the kernel's parameters stopped short of a maximum of the "
            "likelihood. Try another `kernel`.",
        )
        .doubting(
            singular,
            "Without independent noise this covariance is singular to working precision, so "
            "rounding decides its length. Set `nugget: true`.",
        )
    )


def _held_by_rounding(tuned: Tuned) -> bool:
    """Whether a trace of white noise, a little over the least that is allowed, changes the fit."""
    likelihood, best = tuned.likelihood, tuned.best
    model = replace(likelihood.model, nugget=True)
    with_trace = ProfiledDeviance(model, likelihood.columns, likelihood.restricted)
    return not abs(with_trace(np.append(best.theta, model.limits[1][-1])) - best.deviance) < 0.1


class _Details(Mapping[str, Array]):
    """What only the figures need, computed when it is first read."""

    NAMES = ("lag", "lag_fitted", "lag_observed", "independent_errors")

    def __init__(self, fit: Fit, task: Task, members: Members) -> None:
        self.fit, self.task, self.members = fit, task, members

    def __getitem__(self, name: str) -> Array:
        if name not in self.NAMES:
            raise KeyError(name)
        return self._arrays[self.NAMES.index(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.NAMES)

    def __len__(self) -> int:
        return len(self.NAMES)

    @cached_property
    def _arrays(self) -> list[Array]:
        with np.errstate(all="ignore"):
            return [*self._correlograms(), self._independent_errors()]

    def _correlograms(self) -> Array:
        residuals = self.fit.data.y - self.fit.fitted
        table = np.full((3, len(self.members), BINS), np.nan)
        for i, tuned in enumerate(self.members):
            if tuned is not None:
                layout = tuned.layout
                table[:, i] = correlogram(
                    layout.model, tuned.best.theta, residuals[i, layout.order]
                )
                table[0, i] *= layout.ranges[0]
        return table

    def _independent_errors(self) -> Array:
        data, estimate = self.fit.data, self.fit.estimate
        assert estimate is not None
        noise, known_scale = noise_of(data, "wls")
        problem = replace(estimate.problem, noise=noise)
        task = self.task.again(estimate.solution.beta)
        plain = least_squares_fit(data, task, problem, minimum(data, problem, task), known_scale)
        assert plain.estimate is not None
        return plain.estimate.errors
