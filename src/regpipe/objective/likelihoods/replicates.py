"""Repeated readings, which share their sample's own error: a random intercept, by REML."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.base import Extra, Likelihood, OwnResults, Scatter
from regpipe.objective.likelihoods.gaussian import log_likelihoods
from regpipe.objective.likelihoods.stated import Reweighted, bars_at, first_bars
from regpipe.objective.noise import Clustered, Independent, numbered
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised
from regpipe.qr import gram_schmidt, r_factor, stacked
from regpipe.types import Array, Dataset, Flags

_LOG_RATIOS = np.linspace(-16, 24, 21)  # that are scanned
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, kw_only=True)
class Replicated(Reweighted):
    tolerance: ClassVar[float] = 1e-10

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> "Replicated":
        return cls(Independent.from_errors(first_bars(data)), data.known_scale, data=data)

    @property
    def count(self) -> int:
        return 1 + (not self.known_scale)

    @property
    def clustered(self) -> Clustered:
        assert isinstance(self.noise, Clustered)
        return self.noise

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood]:
        stack = at.stack
        strata = list(map(_Strata.of, stack.data, stack.observed, at.betas))

        def deviance(ratio: Array) -> Array:
            parts = [one.terms(own) for one, own in zip(strata, stack.spread(ratio), strict=True)]
            volume, squares, dof = (stack.total(arrays) for arrays in zip(*parts, strict=True))
            return volume + (squares if self.known_scale else dof * np.log(squares))

        ratios = stack.spread(_lowest(deviance, stack.fits, 15 if stack.rough else 36))
        parts = zip(stack.likelihoods, strata, ratios, strict=True)
        return [replace(one, noise=replace(own.noise, ratio=ratio)) for one, own, ratio in parts]

    def settles_at_once(self, at: Linearised) -> bool:
        term, fixed = at.stack.observed[0], not self.data.stated.of_curve
        return fixed and term.model.linear and not (term.parameters.bounded or at.stack.coupled)

    def scatter(self, at: Linearised) -> Scatter:
        """The samples, and not the readings, are what the curve is known by."""
        plain, left = super().scatter(at), []
        for term, beta, covariance in zip(at.stack.observed, at.betas, at.covariances, strict=True):
            assert isinstance(term.likelihood, Replicated)
            between = term.likelihood.clustered.means(covariance.root.mT @ term.whitened(beta)[1])
            left.append(term.likelihood.samples - np.sum(between**2, axis=(1, 2)))
        dof = at.stack.total(left)
        return replace(plain, dof=np.where(dof > 0.5, dof, np.nan))

    def dispersion(self, at: Linearised) -> Array:
        return super().scatter(at).dispersion

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        noise, n = self.clustered, curve.observed.n
        size, weights = scale, noise.base.weights
        if self.data.stated.noise == "given" and weights is not None:  # at the usual error bar
            size = scale / np.median(weights, axis=1)
        extras = {"sample_scatter": Extra("noise", size * np.sqrt(noise.ratio))}
        extras |= {} if self.known_scale else {"reading_scatter": Extra("noise", size)}
        if curve.observed.parameters.shared.any():
            return OwnResults(extras)
        # Satterthwaite's degrees of freedom, from each estimate's variance between and within.
        root = curve.covariance.root / np.where(scale > 0, scale, 1)[:, None, None]
        basis = root.mT @ curve.observed.whitened(curve.beta)[1]
        between, directions = noise.means(basis), curve.model.transform @ root
        share = np.sum((directions @ between) ** 2, axis=2) / np.vecdot(directions, directions)
        used = np.sum(between**2, axis=(1, 2))
        outer, inner = self.samples - used, n - self.samples - (curve.covariance.rank - used)
        dof = 1 / (share**2 / outer[:, None] + (1 - share) ** 2 / np.maximum(inner, 1)[:, None])
        message = (
            "There are no more samples than parameters, so the samples' scatter is unknown. "
            "Simplify the `model`, measure more samples, or remove `replicate_of`."
        )
        return OwnResults(
            extras, [(outer < 0.5, message)], np.where(outer[:, None] > 0.5, dof, np.nan)
        )

    def log_likelihood(self, at: Linearised) -> Sequence[Array]:
        """The restricted one, as R's `lme` gives."""
        return at.restricted(log_likelihoods(at, self.dispersion(at)), self.dispersion(at))

    def comparable(self, at: Linearised) -> Sequence[Array] | None:
        return super().log_likelihood(at)

    @property
    def samples(self) -> Array:
        return np.rint((1 / self.clustered.sizes).sum(axis=1))

    def units(self, data: Dataset) -> Array:
        return np.where(self.clustered.nested(data.x), self.samples, data.n)

    def between(self, data: Dataset, scores: Array) -> Array:
        return np.where(
            self.clustered.nested(data.x)[:, None], self.clustered.means(scores), scores
        )

    def new_point(self, mean: Array, nearby: Array) -> Array:
        return super().new_point(mean, nearby) * np.sqrt(1 + self.clustered.ratio)[:, None]

    @property
    def sample_share(self) -> Array:
        return (self.clustered.ratio / (1 + self.clustered.ratio))[:, None]


@dataclass(frozen=True)
class _Strata:
    """The Jacobian and the residuals within the samples and between them."""

    noise: Clustered
    within: Array  # (q, batch, q): as R
    means: Array  # (q, batch, samples)
    sizes: Array  # (batch, samples); 0 pads

    @classmethod
    def of(cls, data: Dataset, term: Observed, beta: Array) -> "_Strata":
        assert data.samples is not None
        values, jacobian = term.model.linearise(term.x, beta)
        # One group's scatter cannot move a parameter that a bound or the other groups hold.
        jacobian[term.parameters.at_bound(beta) | term.parameters.shared] = 0
        samples, base = numbered(data.samples), Independent.from_errors(bars_at(data, values))
        noise, columns = (
            Clustered(base, samples, np.zeros(data.batch)),
            base.whiten(stacked(term.y - values, jacobian)),
        )
        means, each = noise.means(columns), np.arange(data.batch)[:, None]
        sizes, by_sample = (
            np.zeros((data.batch, samples.max() + 1)),
            np.zeros((data.batch, samples.max() + 1, columns.shape[1])),
        )
        sizes[each, samples], by_sample[each, samples] = noise.sizes, means.mT
        return cls(
            noise, r_factor(columns - means).transpose(2, 0, 1), by_sample.transpose(2, 0, 1), sizes
        )

    def terms(self, ratio: Array) -> tuple[Array, Array, Array]:
        """Of the restricted deviance: its log-determinants, squares and degrees of freedom."""
        variances = 1 + ratio[:, None] * self.sizes
        columns = np.concatenate(
            [self.within, self.means * np.sqrt(self.sizes / variances)], axis=2
        )
        *design, length = gram_schmidt(columns).diagonal(axis1=1, axis2=2).T
        pivots = np.reshape(design, (-1, len(ratio)))
        volume = np.log(variances).sum(axis=1) + 2 * np.log(np.where(pivots > 0, pivots, 1)).sum(
            axis=0
        )
        return volume, length**2, self.sizes.sum(axis=1) - (pivots > 0).sum(axis=0)


def _lowest(deviance: Callable[[Array], Array], fits: int, steps: int) -> Array:
    """The ratio at which each fit's is lowest, by a scan and golden sections; 0 if that ties."""
    scan = np.nan_to_num([deviance(np.full(fits, np.exp(log))) for log in _LOG_RATIOS], nan=np.inf)
    width = 2 * (_LOG_RATIOS[1] - _LOG_RATIOS[0])
    far = _LOG_RATIOS[scan.argmin(axis=0)] + width / 2
    near, best = far - width, far - _GOLDEN * width
    lowest = deviance(np.exp(best))
    for _ in range(steps):  # `best` is the golden section next to `near`
        trial = near + _GOLDEN * (far - near)
        value = deviance(np.exp(trial))
        better = value < lowest
        near, far = np.where(better, best, trial), np.where(better, far, near)
        best, lowest = np.where(better, trial, best), np.where(better, value, lowest)
    return np.where(deviance(np.zeros(fits)) > lowest + 1e-9, np.exp(best), 0)
