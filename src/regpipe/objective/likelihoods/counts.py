"""Counts and proportions: the Poisson and binomial likelihoods, and their quasi forms."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from regpipe.batches import take
from regpipe.config.schema import FitSpec
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.base import Extra, Likelihood, OwnResults
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.noise import Independent, Noise
from regpipe.objective.stack import Linearised
from regpipe.qr import invert, r_factor
from regpipe.types import Array, Dataset, Flags, Indices

# Added to readings and curve alike, so that the deviance is smooth where an empty bin draws the
# curve to zero. Beyond that edge the residuals are Pearson's, whose steepness walls it off.
_MARGIN = 1e-10
_AT_THE_EDGE = 1e-6  # a variance
_FAR = 6.0  # standard deviations; beyond, tail areas add nothing to the deviance residual
_AMPLE = 20.0  # expected counts in each bin, from which the deviance is chi-squared
_IMPOSSIBLE = (
    "The curve rules out a count that was measured, as where it is exactly 0. "
    "Add a background to the `model`."
)


@dataclass(frozen=True)
class Discrete(Likelihood):
    """`noise` holds the root of each point's trials."""

    # (batch or 1, 1). Where the curve rests on zero, the information would be infinite without it.
    least_variance: Array = field(default_factory=lambda: np.zeros((1, 1)))

    def tails(self, y: Array, mean: Array) -> tuple[Array, Array]:
        """The chances of less than y, and of more."""
        raise NotImplementedError

    def skewness(self, mean: Array) -> Array:
        """Times the standard deviation, for one trial."""
        raise NotImplementedError

    @property
    def trials(self) -> Array:
        return np.ones((1, 1)) if self.noise.weights is None else np.rint(self.noise.weights**2)

    def noise_at(self, mean: Array) -> Noise:
        variance = np.maximum(self.variance(mean), self.least_variance)
        return Independent(self.noise.whiten(variance**-0.5))

    @property
    def scorable(self) -> bool:
        return not self.least_variance.any()

    def take(self, members: Indices) -> Self:
        return replace(super().take(members), least_variance=take(self.least_variance, members))

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood] | None:
        stack, found = at.stack, []
        for term, beta in zip(stack.observed, at.betas, strict=True):
            own = term.likelihood
            assert isinstance(own, Discrete)
            edge = own.variance(term.values(beta)) < _AT_THE_EDGE
            if edge.any():  # the curve rests there if those points pin a parameter
                jacobian = term.whitened(beta)[1]
                basis = invert(r_factor(jacobian)).root.mT @ jacobian
                pinned = np.einsum("bpn,bpn,bn->b", basis, basis, edge) > 0.5
                least = np.maximum(
                    own.least_variance,
                    pinned[:, None] / np.sum(own.trials + 0 * term.y, 1, keepdims=True),
                )
                own = replace(own, least_variance=least)
            found.append(own)
        return found if any(one.least_variance.any() for one in found) else None

    def settles_at_once(self, at: Linearised) -> bool:
        return not at.stack.priors

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        y, values, (low, high) = curve.observed.y, curve.observed.values(curve.beta), self.support
        outside = ((values < low - 1e-3) | (values > high + 1e-3)).any(axis=1)
        impossible = (self.variance(values) <= 2 * _MARGIN) & (np.abs(y - values) > 1e-6)
        allowed = "at or above 0" if np.isinf(high) else "between 0 and 1"
        message = (
            f"No parameters were found that keep the curve {allowed} at every point, as it must "
            "be. Change the `model`, or give a `start`."
        )
        extras = {} if self.known_scale else {"dispersion": Extra("noise", scale**2)}
        return OwnResults(
            extras, [(outside, message), (impossible.any(axis=1) & ~outside, _IMPOSSIBLE)]
        )

    def log_likelihood(self, at: Linearised) -> Sequence[Array] | None:
        return super().log_likelihood(at) if self.known_scale else None  # a quasi family has none

    def quantile_residuals(self, y: Array, mean: Array, uniform: Array) -> Array:
        roots = self.residuals(y, mean)
        if not self.known_scale:  # as if each count stood for as many as the dispersion
            return roots
        less, more = self.tails(y, np.clip(mean, *self.support))
        spread = special.ndtri(less + uniform * (1 - less - more))
        return np.where(np.abs(roots) < _FAR, np.clip(spread, -_FAR, _FAR), roots)

    def deviance_is_chi2(self, mean: Array) -> Flags:
        return (self.trials * self.variance(mean) >= _AMPLE).all(axis=1)

    def new_point(self, mean: Array, nearby: Array) -> Array:
        return nearby * np.sqrt(self.variance(mean))

    def independent(self, noise: Noise) -> Noise:
        return self.noise

    def bands(self, mean: Array, curve: Array, new: Array, sd: Array, z: float) -> Array:
        inside, variance = np.clip(mean, *self.support), self.variance(mean)
        # Wilson's limits, for as many trials as the curve's error is worth, and at least a point's.
        k = np.minimum(curve, z * sd) ** 2 / variance
        middle, half = inside + k / 2, np.sqrt(k**2 / 4 + k * variance)
        lower = np.minimum(mean - curve, (middle - half) / (1 + k / self.support[1]))
        upper = np.maximum(mean + curve, (middle + half) / (1 + k / self.support[1]))
        # Cornish and Fisher's first term: a skewed distribution has both limits on its long side.
        step = sd**2 / variance
        centre = mean + np.clip(self.skewness(inside) * step * (z * z - 1) / 6, -new, new)
        limits = np.array([centre - new, centre + new])
        if self.known_scale:  # a count is whole
            trials = np.maximum(np.rint(1 / step), 1)
            limits = np.rint(limits * trials) / trials
        return np.array([lower, upper, np.minimum(limits[0], lower), np.maximum(limits[1], upper)])


@dataclass(frozen=True)
class Poisson(Discrete):
    label: ClassVar[str] = "poisson"
    support: ClassVar[tuple[float, float]] = (0.0, np.inf)

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> Self:
        return cls(known_scale=data.absolute)

    def variance(self, mean: Array) -> Array:
        return np.maximum(mean, 0) + _MARGIN

    def deviance(self, y: Array, mean: Array) -> Array:
        return _divergence(y, mean)

    def log_density(self, y: Array, mean: Array, scale: Array) -> Array:
        return special.xlogy(y, self.variance(mean)) - np.maximum(mean, 0) - special.gammaln(y + 1)

    def draw(self, mean: Array, scale: Array, rng: np.random.Generator) -> Array:
        """Overdispersed counts come in lumps."""
        return scale**2 * rng.poisson(np.nan_to_num(np.maximum(mean, 0) / scale**2))

    def approximation(self, y: Array) -> Likelihood:
        return Gaussian(Independent((y + 0.1 * y.mean(axis=1, keepdims=True) + 2) ** -0.5))

    def tails(self, y: Array, mean: Array) -> tuple[Array, Array]:
        return np.where(y > 0, special.pdtr(y - 1, mean), 0), special.pdtrc(y, mean)

    def skewness(self, mean: Array) -> Array:
        return np.ones_like(mean)


@dataclass(frozen=True)
class Binomial(Discrete):
    """y is the share of the trials that succeeded."""

    label: ClassVar[str] = "binomial"
    support: ClassVar[tuple[float, float]] = (0.0, 1.0)

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> Self:
        assert data.trials is not None
        return cls(Independent(np.sqrt(data.trials)), data.absolute)

    def variance(self, mean: Array) -> Array:
        share = np.clip(mean, 0, 1)
        return (share + _MARGIN) * (1 - share + _MARGIN) / (1 + 2 * _MARGIN)

    def deviance(self, y: Array, mean: Array) -> Array:
        return _divergence(y, mean) + _divergence(1 - y, 1 - mean)

    def log_density(self, y: Array, mean: Array, scale: Array) -> Array:
        n, share = self.trials, np.clip(mean, 0, 1)
        k = np.rint(y * n)
        ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
        return ways + special.xlogy(k, share + _MARGIN) + special.xlogy(n - k, 1 - share + _MARGIN)

    def draw(self, mean: Array, scale: Array, rng: np.random.Generator) -> Array:
        """Overdispersed trials count as fewer."""
        trials = np.fmax(np.rint(np.nan_to_num(self.trials / scale**2, posinf=0)), 1).astype(int)
        return rng.binomial(trials, np.clip(np.nan_to_num(mean), 0, 1)) / trials

    def approximation(self, y: Array) -> Likelihood:
        share = (y * self.trials + 2) / (self.trials + 4)
        return Gaussian(Independent(np.sqrt(self.trials / (share * (1 - share)))))

    def tails(self, y: Array, mean: Array) -> tuple[Array, Array]:
        n, k = self.trials, np.rint(y * self.trials)
        less = np.where(k > 0, special.betainc(n - k + 1, np.maximum(k, 1), 1 - mean), 0)
        return less, np.where(k < n, special.betainc(k + 1, np.maximum(n - k, 1), mean), 0)

    def skewness(self, mean: Array) -> Array:
        return 1 - 2 * mean


def _divergence(y: Array, mean: Array) -> Array:
    """Poisson's deviance, in a form that keeps its digits near the curve."""
    gap, shifted = mean - y, y + _MARGIN
    ratio = (mean + _MARGIN) / shifted
    logs = np.where(ratio > 0.5, np.log1p(gap / shifted), np.log(ratio))
    return np.where(mean < 0, gap**2 / _MARGIN, 2 * (gap - shifted * logs))
