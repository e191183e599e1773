"""Gaussian errors as the dataset's keys state them, where they depend on the fitted curve.

Weights from the readings would favour the points that fell low. Those from the curve do not, if
they are held fixed while it is fitted, so the two are found in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.parse import parse
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.base import Extra, Likelihood, OwnResults
from regpipe.objective.likelihoods.gaussian import Gaussian, given_noise
from regpipe.objective.noise import Common, Dense, Independent, Noise
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised
from regpipe.types import Array, Dataset, Flags

# Where a wrong curve passes through zero, its error bar would vanish. So it is at least:
_OF_THE_READINGS = 0.05  # bar
_OF_THE_LARGEST = 1e-9


def error_at(text: str, data: Dataset, curve: Array) -> Array:
    """One of the expressions in `data.stated`, with the curve for the response."""
    values = evaluate(parse(text), {**data.auxiliary, "y": curve})
    return np.nan_to_num(np.broadcast_to(values, curve.shape), posinf=0, neginf=0)


def bars_at(data: Dataset, curve: Array) -> Array | None:
    """The independent error of each point, were this the truth."""
    if not data.stated.of_curve or data.y_error is None:
        return data.y_error
    least = np.maximum(
        _OF_THE_READINGS * data.y_error, _OF_THE_LARGEST * data.y_error.max(1, keepdims=True)
    )
    return np.maximum(np.abs(error_at(data.stated.of_curve, data, curve)), least)


def first_bars(data: Dataset) -> Array | None:
    """Before there is a curve. A reading of zero may have no error bar, and gets the next least."""
    bars = data.y_error
    if bars is None or bars.all():
        return bars
    least = np.where(bars > 0, bars, np.inf).min(axis=1, keepdims=True)
    return np.maximum(bars, np.where(np.isfinite(least), least, 1))


@dataclass(frozen=True, kw_only=True)
class Reweighted(Gaussian):
    """`data` is of the whole batch, whichever members a solver takes."""

    data: Dataset

    by_likelihood: ClassVar[bool] = True

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> "Reweighted":
        return cls(given_noise(data, first_bars(data)), data.known_scale, data=data)

    @property
    def criterion(self) -> str:
        return type(self).__name__

    @property
    def precedence(self) -> int:
        return 2

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood]:
        stack, found = at.stack, []
        # A common error is believed, so it is measured against the fitted scale of the others.
        scales = np.ones(stack.fits)
        if self.data.stated.has_common:
            scales = np.nan_to_num(self.scatter(at).scale, nan=1)
        for data, term, beta, scale in zip(
            stack.data, stack.observed, at.betas, stack.spread(scales), strict=True
        ):
            curve = term.values(beta)
            noise: Noise = given_noise(data, bars_at(data, curve))
            if shifts := _common_shifts(data, term, beta, curve):
                assert isinstance(noise, Independent | Dense)
                noise = Common(noise, np.stack(shifts, axis=1) / scale[:, None, None])
            found.append(replace(term.likelihood, noise=noise))
        return found

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        proportional = self.data.stated.noise == "proportional"
        return OwnResults({"scatter_share": Extra("noise", scale)} if proportional else {})

    def independent(self, noise: Noise) -> Noise:
        return Independent(noise.weights)

    def new_point(self, mean: Array, nearby: Array) -> Array:
        data = self.data
        if (
            not data.stated.of_curve
            or data.auxiliary
            or data.covariance is not None
            or data.x_error
        ):
            return nearby
        return np.abs(error_at(data.stated.of_curve, data, mean))


def _common_shifts(data: Dataset, term: Observed, beta: Array, curve: Array) -> list[Array]:
    """Built from the readings, a common scale error would pull the curve below them all."""
    shifts = [error_at(text, data, curve) for text in data.stated.common]
    for name, text in data.stated.x_common:
        slope = np.nan_to_num(term.model.slope(term.x, beta, name), posinf=0, neginf=0)
        shifts.append(slope * error_at(text, data, curve))
    return shifts


def stated(data: Dataset, spec: FitSpec) -> Gaussian:
    """By the error bars, the covariance and the common errors together."""
    if data.stated.of_curve or data.stated.has_common:
        return Reweighted.of(data, spec)
    return Gaussian(given_noise(data, data.y_error), data.known_scale)
