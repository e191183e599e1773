"""The likelihood of y where x has errors too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.errors import InputError, TooFewPointsError
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.errors_in_x import ErrorsInX
from regpipe.objective.likelihoods.base import Extra, Likelihood, OwnResults
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.likelihoods.stated import stated
from regpipe.objective.noise import Independent
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised
from regpipe.qr import ROUNDING
from regpipe.types import Array, Dataset, Flags

_LEAST_SCATTER = 1e-3  # of the error that x gives y


def with_errors_in_x(data: Dataset, spec: FitSpec) -> Gaussian:
    if data.y_error is not None or data.covariance is not None:
        return stated(data, spec)
    if not data.absolute:
        raise InputError(
            "With `errors: relative`, odr needs `y_error` as well, since the fit depends on "
            "the ratio of the two errors. Give `y_error`, or remove `errors`."
        )
    return FittedScatter(known_scale=False)


@dataclass(frozen=True)
class FittedScatter(Gaussian):
    """With no error bars on y: its one error is that at which chi-squared equals n - p."""

    label: ClassVar[str] = "even"

    @property
    def criterion(self) -> str:
        return ""  # its weights depend on the model, so its deviance compares with no other's

    @property
    def precedence(self) -> int:
        return 0

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood]:
        stack, p = at.stack, at.stack.unknowns
        if stack.n <= p:
            raise TooFewPointsError(
                f"With no `y_error`, odr finds the error of y from the scatter, and {stack.n} "
                f"points leave none about a model with {p} parameters. Give `y_error`, or add data."
            )
        parts = [_misses(*pair) for pair in zip(stack.observed, at.betas, strict=True)]
        misses, from_x = (stack.pooled(arrays) for arrays in zip(*parts, strict=True))
        size = np.abs(stack.pooled([term.y for term in stack.observed])).max(axis=1)
        floor = _LEAST_SCATTER**2 * from_x.mean(axis=1) + (ROUNDING * size) ** 2
        variance = _variance(misses, from_x, stack.n - p, np.where(floor > 0, floor, 1.0)[:, None])
        return [
            FittedScatter(Independent(np.broadcast_to(weight, term.y.shape)), known_scale=False)
            for term, weight in zip(stack.observed, stack.spread(variance**-0.5), strict=True)
        ]

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        return OwnResults({"y_scatter": Extra("noise", self.noise.colour(np.ones((1, 1)))[:, 0])})


def _misses(term: Observed, beta: Array) -> tuple[Array, Array]:
    """How far each y lies from the curve's tangent, and the variance that x gives that."""
    assert isinstance(term, ErrorsInX)
    if (y_weights := term.likelihood.noise.weights) is not None:
        residuals, weights, _ = term.project(beta)
        return residuals / weights, np.maximum(weights**-2 - y_weights**-2, 0)
    misses = term.y - term.values(beta)
    from_x = np.zeros_like(misses)
    for name, errors in term.x_error.items():
        slope = term.model.slope(term.x, beta, name)
        from_x += np.nan_to_num(slope * errors, posinf=0, neginf=0) ** 2
    return misses, from_x


def _variance(misses: Array, from_x: Array, dof: int, floor: Array) -> Array:
    """By Newton's method on one over chi-squared, which is nearly straight."""
    variance = floor
    for _ in range(30):
        shares = misses**2 / (variance + from_x)
        total = shares.sum(axis=1, keepdims=True)
        slope = (shares / (variance + from_x)).sum(axis=1, keepdims=True)
        before, variance = variance, np.fmax(variance + (total / dof - 1) * total / slope, floor)
        if (np.abs(variance - before) <= 1e-10 * variance).all():
            break
    return variance
