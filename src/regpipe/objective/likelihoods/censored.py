"""Gaussian errors where some readings are only limits, such as `<0.05`: Tobit regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from regpipe.batches import take, take_rows
from regpipe.config.schema import FitSpec
from regpipe.errors import InputError
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.base import Extra, Likelihood, OwnResults, Scatter
from regpipe.objective.likelihoods.stated import Reweighted, bars_at, first_bars
from regpipe.objective.noise import Independent
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised
from regpipe.qr import ROUNDING, Covariance
from regpipe.types import Array, Dataset, Flags, Indices

# Maximum likelihood's scale is too small by sqrt(dof / n). At 95%, Student's t makes up for that if
# its degrees of freedom are divided by 1 + 2 p / (1 + 1.96^2).
_PER_PARAMETER = 2 / (1 + 1.96**2)


def _limit_places(sides: Array, shape: tuple[int, ...]) -> Indices:
    return np.flatnonzero(np.broadcast_to(sides != 0, shape))


def _of_limits(function: Callable[[Array], Array], t: Array, sides: Array) -> Array:
    """0 for a measured point. These functions are slow, and most points need none."""
    values, places = np.zeros(t.size), _limit_places(sides, t.shape)
    values[places] = function(t.take(places))
    return values.reshape(t.shape)


def log_beyond(t: Array, sides: Array) -> Array:
    return _of_limits(special.log_ndtr, t, sides)


def _mills(t: Array) -> Array:
    return np.sqrt(2 / np.pi) / special.erfcx(-t / np.sqrt(2))


def _hazard(t: Array, sides: Array | None = None) -> tuple[Array, Array]:
    """The slope of log Phi(t), and minus its curvature; with `sides`, of the limits alone."""
    slope = _mills(t) if sides is None else _of_limits(_mills, t, sides)
    return slope, np.clip(slope * (slope + t), 0, 1)


@dataclass(frozen=True, kw_only=True)
class Censored(Reweighted):
    sides: Array  # as `Dataset.limits`
    scale: Array  # (batch,)
    information: Array  # (batch,): of the scale's logarithm
    last_step: Array | None = None  # (2, fits): that logarithm, and what its curve then called for

    quadratic: ClassVar[bool] = False
    tolerance: ClassVar[float] = 1e-10  # the secant leaves far less than the last move

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> "Censored":
        assert data.limits is not None
        if not spec.shared and data.limits.all(axis=1).any():
            raise InputError(
                "Every response is a limit, so nothing places the curve. Add measured values, or "
                "leave this group out with `where`."
            )
        noise, one = Independent.from_errors(first_bars(data)), np.ones(data.batch)
        spread = noise.whiten(data.y - data.y.mean(axis=1, keepdims=True)).std(axis=1)
        # Under too large a scale, the limits would pull the first curve away without end.
        scale = one if data.known_scale else np.where(spread > 0, spread / 100, 1)
        return cls(
            noise, data.known_scale, data=data, sides=data.limits, scale=scale, information=one
        )

    @property
    def provisional(self) -> bool:
        return not self.known_scale and self.last_step is None

    def take(self, members: Indices) -> Self:
        sides, scale = take(self.sides, members), take(self.scale, members)
        return replace(super().take(members), sides=sides, scale=scale, last_step=None)

    def rows(self, rows: Indices | slice) -> Self:
        return replace(super().rows(rows), sides=take_rows(self.sides, rows))

    def residuals(self, y: Array, mean: Array) -> Array:
        errors, t = self._margins(y, mean)
        roots = self.sides * self.scale[:, None] * np.sqrt(-2 * log_beyond(t, self.sides))
        return np.where(self.sides == 0, errors, roots)

    def linearise(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        residuals = self.residuals(y, mean)
        slope = _of_limits(_mills, self._margins(y, mean)[1], self.sides)
        rates = np.where(residuals == 0, 0, slope * self.scale[:, None] / np.abs(residuals))
        return residuals, jacobian * self.noise.whiten(np.where(self.sides == 0, 1, rates))[:, None]

    def whitened(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        """A limit counts by the curvature of its log-likelihood."""
        errors, t = self._margins(y, mean)
        weights, limits = np.ones(t.shape), _limit_places(self.sides, t.shape)
        slope, curvature = _hazard(t.take(limits))
        roots = np.sqrt(curvature)
        pulls = np.broadcast_to(self.sides * self.scale[:, None], t.shape).take(limits)
        weights.put(limits, roots)
        errors.put(limits, np.where(roots > 0, pulls * slope / roots, 0))
        return errors, jacobian * self.noise.whiten(weights)[:, None]

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood]:
        stack, found, errors = at.stack, [], []
        for data, term, beta in zip(stack.data, stack.observed, at.betas, strict=True):
            curve = term.values(beta)
            found.append(
                replace(term.likelihood, noise=Independent.from_errors(bars_at(data, curve)))
            )
            errors.append(found[-1].noise.whiten(term.y - curve))
        if self.known_scale:
            return found
        least = ROUNDING * np.abs(stack.pooled([term.y for term in stack.observed])).max(axis=1)
        used = self.scale.reshape(stack.fits, -1)[:, 0]
        scale, information = likeliest_scale(
            stack.pooled(errors), _pooled_sides(at), least, None if self.provisional else used
        )
        step = np.log([used, scale])
        scale = np.maximum(_extrapolated(self.last_step, step), least)
        parts = zip(found, stack.spread(scale), stack.spread(information), strict=True)
        return [
            replace(one, scale=own, information=known, last_step=step)  # type: ignore[call-arg]
            for one, own, known in parts
        ]

    def scatter(self, at: Linearised) -> Scatter:
        if self.known_scale:
            return super().scatter(at)
        stack, sides = at.stack, _pooled_sides(at)
        scale = self.scale.reshape(stack.fits, -1)[:, 0]
        shares = _hazard(-sides * at.residuals / scale[:, None], sides)[1]
        n, used = np.where(sides == 0, 1, shares).sum(axis=1), stack.n - at.dof
        dof = np.where(n - used > 0.5, n - used, np.nan)
        if stack.shared.any():  # with parameters for each group, the bias would never fade
            return Scatter.of(scale * np.sqrt(n / dof), dof)
        return Scatter.of(scale + 0 * dof, dof / (1 + _PER_PARAMETER * used))

    def dispersion(self, at: Linearised) -> Array:
        return self.scale.reshape(at.stack.fits, -1)[:, 0] ** 2

    def allowing_for_own(self, term: Observed, beta: Array, covariance: Covariance) -> Covariance:
        """Limits tie the curve to the scale, so that the error of one adds to the other's."""
        if self.known_scale or term.parameters.shared.any():  # all groups then settle the scale
            return covariance
        values, jacobian = term.model.linearise(term.x, beta)
        errors, t = self._margins(term.y, values)
        (slope, curvature), scale = _hazard(t, self.sides), self.scale[:, None]
        ties = np.where(self.sides == 0, 2 * errors / scale, self.sides * (slope - t * curvature))
        u = np.vecmat(np.matvec(jacobian, self.noise.whiten(ties / scale)), covariance.root)
        share = np.clip(np.vecdot(u, u) / self.information, 0, 0.99)
        growth = np.nan_to_num(((1 - share) ** -0.5 - 1) / np.vecdot(u, u))[:, None, None]
        added = growth * np.matvec(covariance.root, u)[:, :, None] * u[:, None, :]
        return replace(covariance, root=covariance.root + added)

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        few = (self.sides == 0).sum(axis=1) < (~curve.observed.parameters.shared).sum() + self.count
        message = (
            "Too few responses are measured values, and not limits, to place the curve. Add data, "
            "or simplify the `model`."
        )
        plain = self.noise.weights is None
        extras = (
            {"y_scatter": Extra("noise", scale)}
            if plain
            else super().own_results(curve, scale, level).extras
        )
        return OwnResults(extras, [(few, message)])

    def log_likelihood(self, at: Linearised) -> Sequence[Array]:
        pairs = zip(at.stack.observed, at.betas, strict=True)
        return [
            t.likelihood.log_density(t.y, t.values(beta), self.scale).sum(1) for t, beta in pairs
        ]

    def log_density(self, y: Array, mean: Array, scale: Array) -> Array:
        (errors, t), scale = self._margins(y, mean), self.scale[:, None]
        heights = np.log(self.noise.whiten(np.ones_like(errors)) / (np.sqrt(2 * np.pi) * scale))
        return np.where(
            self.sides == 0, heights - (errors / scale) ** 2 / 2, log_beyond(t, self.sides)
        )

    def quantile_residuals(self, y: Array, mean: Array, uniform: Array) -> Array:
        """A limit gets an error drawn from beyond it."""
        errors, t = self._margins(y, mean)
        drawn = special.ndtri_exp(np.log(uniform) + special.log_ndtr(t))
        return np.where(self.sides == 0, errors, -self.sides * self.scale[:, None] * drawn)

    def _margins(self, y: Array, mean: Array) -> tuple[Array, Array]:
        """The whitened errors, and how many standard deviations the curve lies beyond a limit."""
        errors = self.noise.whiten(y - mean)
        return errors, -self.sides * errors / self.scale[:, None]


def _pooled_sides(at: Linearised) -> Array:
    return at.stack.pooled([data.limits for data in at.stack.data if data.limits is not None])


def _extrapolated(last: Array | None, step: Array) -> Array:
    """The scale at which the rounds would end, by the secant. Each round alone goes part way."""
    if last is None:
        return np.exp(step[1])
    rate = np.nan_to_num((step[1] - last[1]) / (step[0] - last[0]))
    farther = (step[1] - step[0]) * np.where((rate > 0) & (rate < 0.999), rate / (1 - rate), 0)
    return np.exp(step[1] + np.clip(farther, -0.5, 0.5))


def likeliest_scale(
    errors: Array, sides: Array, least: Array, near: Array | None = None
) -> tuple[Array, Array]:
    """And the information on its logarithm. Newton's method on 1/scale, in which it is concave."""
    measured, margins = sides == 0, -sides * errors
    count, squares = measured.sum(axis=1), np.sum(errors**2 * measured, axis=1)
    # Only the limits are needed from here on.
    columns = np.flatnonzero(~measured.all(axis=0))
    margins, sides = margins[:, columns], sides[:, columns]
    missed = np.sum(np.minimum(margins, 0) ** 2, axis=1)
    precision = 1 / np.maximum(np.sqrt((squares + missed) / np.maximum(count, 1)), least)
    precision = precision if near is None else 1 / near
    for _ in range(30):
        slope, curvature = _hazard(margins * precision[:, None], sides)
        gradient = count / precision - squares * precision + np.vecdot(slope, margins)
        bend = count / precision**2 + squares + np.vecdot(curvature, margins**2)
        step = np.clip(gradient / bend / precision, -0.5, 1)
        precision = np.minimum(precision * (1 + step), 1 / least)
        if not (np.abs(step) > 1e-7).any():  # the next would be its square
            break
    return 1 / precision, bend * precision**2


def censored_like(data: Dataset, y: Array) -> Dataset:
    """Other y as they would have been reported.

    A point keeps its own limit. One that was measured has the nearest limit that it cleared.
    """
    assert data.limits is not None
    limits = np.zeros(y.shape)
    for side in (-1, 1):
        own, signed = data.limits == side, side * data.y
        loosest = np.where(own, signed, -np.inf).max(axis=1, keepdims=True)
        tightest = np.where(own, signed, np.inf).min(axis=1, keepdims=True)
        usual = np.where(signed <= tightest, tightest, np.where(signed <= loosest, loosest, np.inf))
        limit = np.where(own, signed, usual)
        limits[side * y > limit] = side
        y = side * np.minimum(side * y, limit)
    return replace(data, y=y, limits=limits)
