"""All that a `gp` fit reports beyond its curve: the kernel's parameters, and doubts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from regpipe.config.schema import FitSpec
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.gp.kriging import Tuned, white_noise
from regpipe.gp.uncertainty import hyperparameters, uncertainty
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.base import Extra, OwnResults
from regpipe.types import Array, Dataset, Flags

FAR_BEYOND = 10.0  # a length, in ranges, at which the correlated part is just another trend

Members = Sequence[Tuned | None]


def kernel_results(
    data: Dataset, spec: FitSpec, members: Members, curve: ParametricCurve, confidence: float
) -> OwnResults:
    # The amplitude, the white noise, and a length for each numeric predictor.
    values, log_errors = np.full((2, data.batch, 2 + len(data.numeric)), np.nan)
    dof = np.full(curve.beta.shape, np.nan)
    transforms = np.broadcast_to(curve.model.transform, curve.covariance.root.shape)
    for i, tuned in enumerate(members):
        if tuned is None:
            continue
        placed, found = tuned.placement, hyperparameters(tuned.deviance, tuned.best.theta)
        errors, dof[i] = uncertainty(tuned.deviance, tuned.best, transforms[i])
        lengths = [2 + data.numeric.index(name) for name in placed.predictors]
        values[i, :2], values[i, lengths] = found[:2] * placed.unit, found[2:] * placed.ranges[:, 0]
        log_errors[i, :2], log_errors[i, lengths] = errors[:2], errors[2:]
    extras = _extras(data, values, log_errors, confidence)
    if not white_noise(data, spec)[1]:
        del extras["gp_noise"]
    return OwnResults(extras, _doubts(members, log_errors[:, 2:], curve.covariance.rank > 0), dof)


def _extras(data: Dataset, values: Array, log_errors: Array, confidence: float) -> dict[str, Extra]:
    unknown = np.isinf(log_errors)
    factor = np.exp(ndtri((1 + confidence) / 2) * log_errors)
    errors, upper = (np.where(unknown, np.inf, values * by) for by in (log_errors, factor))
    table = np.stack([values, errors, values / factor, upper]).transpose(2, 0, 1)
    several = len(data.numeric) > 1
    lengths = [f"gp_length[{name}]" if several else "gp_length" for name in data.numeric]
    places = {"gp_amplitude": 0, **{name: j for j, name in enumerate(lengths, 2)}, "gp_noise": 1}
    return {name: Extra("noise", *table[j]) for name, j in places.items()}


def given_errors(data: Dataset) -> Array | None:
    """Each point's standard deviation, as the error bars and any covariance state it."""
    bars = data.y_error
    if data.covariance is None:
        return bars
    return np.sqrt(data.covariance.diagonal() + (0 if bars is None else bars**2) + 0 * data.y)


def white_errors(data: Dataset, members: Members) -> Array:
    """Each point's independent noise, from the fitted `gp_noise` and any error bars."""
    fitted = np.full((data.batch, 1), np.nan)
    for i, one in enumerate(members):
        if one is not None:
            fitted[i] = hyperparameters(one.deviance, one.best.theta)[1] * one.placement.unit
    if (bars := given_errors(data)) is None:
        return np.broadcast_to(fitted, data.y.shape)
    typical = np.sqrt(np.mean(np.square(bars), axis=1, keepdims=True))
    return np.hypot(bars, fitted) if data.absolute else bars * (fitted / typical)


def _doubts(members: Members, length_errors: Array, has_trend: Flags) -> list[tuple[Flags, str]]:
    endless, unconverged, singular = np.zeros((3, len(members)), bool)
    for i, tuned in enumerate(members):
        if tuned is None:
            continue
        model = tuned.placement.model
        ranges = np.exp(tuned.best.theta[: model.lengths].min())
        undetermined = not np.isfinite(length_errors[i]).any()
        endless[i] = ranges > 1 if undetermined else ranges > FAR_BEYOND and has_trend[i]
        unconverged[i] = not tuned.best.converged
        singular[i] = not (model.known_scale or model.nugget) and _held_by_rounding(tuned)
    return [
        (
            endless,
            "The correlation reaches beyond the range of the data, so its length is "
            "undetermined, it cannot be told from the model, and the model's errors are not "
            "reliable. Give the `model` the trend that it lacks, or try another `kernel`.",
        ),
        (
            unconverged,
            "The search for the kernel's parameters stopped short of a maximum of the "
            "likelihood. Try another `kernel`.",
        ),
        (
            singular,
            "Without independent noise this covariance is singular to working precision, so "
            "rounding decides its length. Set `nugget: true`.",
        ),
    ]


def _held_by_rounding(tuned: Tuned) -> bool:
    """Whether a trace of white noise, a little over the least that is allowed, changes the fit."""
    deviance, best = tuned.deviance, tuned.best
    model = replace(deviance.model, nugget=True)
    with_trace = ProfiledDeviance(model, deviance.columns, deviance.restricted)
    return not abs(with_trace(np.append(best.theta, model.limits[1][-1])) - best.deviance) < 0.1
