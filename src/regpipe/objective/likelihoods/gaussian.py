"""Gaussian errors under weights that are known beforehand: the least-squares methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.errors import InputError
from regpipe.objective.likelihoods.base import Likelihood
from regpipe.objective.noise import Dense, Independent, Noise
from regpipe.objective.stack import Linearised
from regpipe.types import Array, Dataset

EVEN, ERROR_BARS = "even", "error bars"  # criteria


@dataclass(frozen=True)
class Gaussian(Likelihood):
    follows_curve: ClassVar[bool] = False
    quadratic: ClassVar[bool] = True

    def noise_at(self, mean: Array) -> Noise:
        return self.noise

    def residuals(self, y: Array, mean: Array) -> Array:
        return self.noise.whiten(y - mean)

    def linearise(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        return self.noise.whiten(y - mean), self.noise.whiten(jacobian)

    def approximation(self, y: Array) -> Likelihood:
        return self if type(self) is Gaussian else Gaussian(self.noise, self.known_scale)

    @property
    def criterion(self) -> str:
        if isinstance(self.noise, Dense):
            return "covariance"
        return EVEN if self.noise.weights is None else ERROR_BARS

    @property
    def precedence(self) -> int:
        return 1 if self.criterion == EVEN else 2

    def log_likelihood(self, at: Linearised) -> Sequence[Array] | None:
        variance = np.where(at.dof > 0, at.total_squares / at.stack.n, np.nan)
        return log_likelihoods(at, np.ones(at.stack.fits) if self.known_scale else variance)

    def new_point(self, mean: Array, nearby: Array) -> Array:
        return nearby

    def simulate(
        self, mean: Array, scale: Array, resampled: Array | None, rng: np.random.Generator
    ) -> Array:
        errors = scale * rng.standard_normal(mean.shape) if resampled is None else resampled
        return mean + self.noise.colour(errors)


@dataclass(frozen=True)
class Percentage(Gaussian):
    """Each error is a share of the reading."""

    label: ClassVar[str] = "proportional"
    centred: ClassVar[bool] = False

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> "Percentage":
        if not data.y.all():
            raise InputError(
                f"The response is 0 on {data.naming(data.lines[data.y == 0])}, so it has no "
                "percentage error. Leave that row out with `where`, or use `method: ols`."
            )
        return cls(Independent.from_errors(np.abs(data.y)), known_scale=False)

    @property
    def criterion(self) -> str:
        return "percentage"

    @property
    def precedence(self) -> int:
        return 0

    def new_point(self, mean: Array, nearby: Array) -> Array:
        return np.abs(mean)

    def simulate(
        self, mean: Array, scale: Array, resampled: Array | None, rng: np.random.Generator
    ) -> Array:
        assert resampled is not None
        return mean / (1 - resampled * np.sign(mean))


def even(data: Dataset, spec: FitSpec) -> Gaussian:
    return Gaussian(known_scale=False)


def weighted(data: Dataset, spec: FitSpec) -> Gaussian:
    """By the error bars, if there are any."""
    noise = Independent.from_errors(data.y_error)
    return Gaussian(noise, data.absolute and data.y_error is not None)


def given_noise(data: Dataset, bars: Array | None) -> Independent | Dense:
    """These error bars, added to any covariance."""
    if data.covariance is None:
        return Independent.from_errors(bars)
    return Dense.of(data.covariance, None if bars is None else bars**2)


def log_likelihoods(at: Linearised, variance: Array) -> list[Array]:
    """Of each member of each batch, where each fit's whitened errors have this variance."""
    found = []
    parts = at.stack.observed, at.betas, at.squares, at.stack.spread(variance)
    for term, beta, squares, own in zip(*parts, strict=True):
        deviance = term.n * np.log(2 * np.pi * own) + squares / own
        found.append(-(deviance + term.noise_at(beta).log_determinant()) / 2)
    return found
