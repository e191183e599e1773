"""Losses that resist outliers: Huber's, and that of a quantile."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import ClassVar, Self

import numpy as np
from scipy.special import erf

from regpipe.batches import take
from regpipe.config.schema import FitSpec
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.base import Likelihood, OwnResults, Scatter
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.noise import Independent
from regpipe.objective.robust_scale import least_scale, median, robust_scale
from regpipe.objective.stack import Linearised
from regpipe.types import Array, Dataset, Flags, Indices

CORNER = 1.345  # scales; this keeps 95% of the efficiency of least squares on Gaussian data
_OUTSIDE = 1e-9  # the hold of a point beyond the corner: none, but as a weight must be
_CHECKED = 1.5  # scales; to the checks for a pattern, no residual is larger
_DISCOUNTED = 3.0  # scales; in a quantile fit all count by side alone, but only these are marked
_LEAST_BEYOND = 2.0  # points expected beyond a quantile; and at least one for each parameter
_WIDEST = 0.65  # of the tail beyond a quantile; further out the density falls away


@np.errstate(all="ignore")
def huber_weights(residuals: Array, corner: Array) -> Array:
    weights = np.abs(residuals)
    return np.fmin(np.divide(corner[:, None], weights, out=weights), 1.0, out=weights)


def check_loss(residuals: Array, quantile: float) -> Array:
    """Of each point."""
    return residuals * (quantile - (residuals < 0))


def robust_dof(spare: Array) -> Array:
    """Under ten spare points count as fewer, by a rule that is calibrated on coverage."""
    return np.minimum(spare, np.maximum(spare**2 / 10, 1))


def hall_sheather(quantile: float, n: int) -> float:
    """The bandwidth: the density at a quantile is that between those this far to either side."""
    normal = NormalDist()
    z = normal.inv_cdf(quantile)
    half = (1.5 * (normal.inv_cdf(0.975) * normal.pdf(z)) ** 2 / (2 * z * z + 1) / n) ** (1 / 3)
    return min(half, _WIDEST * min(quantile, 1 - quantile))


@dataclass(frozen=True)
class Robust(Gaussian):
    """A loss on the whitened errors. It says nothing of their distribution."""

    known_scale: bool = False

    quadratic: ClassVar[bool] = False
    robust: ClassVar[bool] = True
    centred: ClassVar[bool] = False
    profiled: ClassVar[bool] = False

    def loss(self, errors: Array) -> Array:
        """Of each point, on the scale of a deviance."""
        raise NotImplementedError

    def residuals(self, y: Array, mean: Array) -> Array:
        errors = self.noise.whiten(y - mean)
        return np.copysign(np.sqrt(self.loss(errors)), errors)

    @property
    def criterion(self) -> str:
        return ""

    @property
    def precedence(self) -> int:
        return 0

    def scores(self, residuals: Array, scale: Array) -> Array:
        return np.clip(residuals / scale, -_CHECKED, _CHECKED)


@dataclass(frozen=True)
class Huber(Robust):
    """Least squares for small errors, absolute deviations for large ones. As R's `rlm`."""

    scale: Array = field(default_factory=lambda: np.full(1, np.inf))  # (batch,)

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> Self:
        return cls(Independent.from_errors(data.y_error))

    def take(self, members: Indices) -> Self:
        return replace(super().take(members), scale=take(self.scale, members))

    def loss(self, errors: Array) -> Array:
        clipped = self.clipped(errors)
        return clipped * (2 * errors - clipped)

    def linearise(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        residuals = self.residuals(y, mean)
        slopes = np.fmin(CORNER * self.scale[:, None] / np.abs(residuals), 1.0)
        return residuals, jacobian * self.noise.whiten(slopes)[:, None, :]

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood]:
        scales = zip(at.stack.likelihoods, at.stack.spread(_huber_scale(at)), strict=True)
        return [Huber(one.noise, scale=scale) for one, scale in scales]

    def scatter(self, at: Linearised) -> Scatter:
        """With Huber's correction for few points."""
        residuals, scale = at.residuals, _huber_scale(at)
        weights = huber_weights(residuals, CORNER * scale)
        inside, clipped = (weights == 1).mean(axis=1), residuals * weights
        correction = 1 + (at.stack.n - at.dof) * (1 - inside) / (inside * (at.stack.n - 1))
        effective = np.sqrt(np.vecdot(clipped, clipped) / at.dof) * correction / inside
        scale = np.where(at.dof > 0, scale, np.nan)
        return Scatter(scale, robust_dof(at.dof), effective, effective**2 * inside)

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        least = least_scale(self.noise, curve.observed.y)
        degenerate = self.scale <= 1e3 * least
        if degenerate.any():
            degenerate &= np.abs(curve.observed.pearson(curve.beta)).max(axis=1) > 1e6 * least
        message = (
            "More than half of the points lie exactly on the curve, so the scale is zero and the "
            "errors are not reliable. Use `method: lad`, or add data."
        )
        return OwnResults(doubts=[(degenerate, message)])

    def log_likelihood(self, at: Linearised) -> None:
        return None

    def influence(self, residuals: Array, scatter: Scatter) -> Array:
        inside = scatter.dispersion / scatter.error_scale**2
        return self.clipped(residuals) / inside[:, None]

    def point_weights(self, curve: ParametricCurve, scale: Array) -> Array:
        return huber_weights(curve.observed.pearson(curve.beta), CORNER * self.scale)

    def sensitivity(self, residuals: Array, sd: Array | None) -> Array:
        """Each point's chance of lying inside the corner, if its scatter is in proportion to `sd`.

        With none, it is whether the point does.
        """
        corner = CORNER * self.scale[:, None]
        if sd is None:
            return np.where(np.abs(residuals) <= corner, 1.0, _OUTSIDE)
        return erf(corner / (np.sqrt(2) * sd * robust_scale(residuals / sd)[:, None]))

    def clipped(self, errors: Array) -> Array:
        corner = CORNER * self.scale[:, None]
        return np.clip(errors, -corner, corner)


def _huber_scale(at: Linearised) -> Array:
    stack = at.stack
    least = stack.pooled([least_scale(term.likelihood.noise, term.y) for term in stack.observed])
    return np.maximum(robust_scale(at.residuals), least.max(axis=1))


@dataclass(frozen=True)
class Quantile(Robust):
    """Its loss has a kink at every point, so it has solvers of its own."""

    level: float = 0.5

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> Self:
        return cls(Independent.from_errors(data.y_error), level=spec.quantile)

    @property
    def quantile(self) -> float:
        return self.level

    def loss(self, errors: Array) -> Array:
        return 2 * check_loss(errors, self.level)

    def linearise(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        raise NotImplementedError("A quantile's loss has no slope at its minimum.")

    def settles_at_once(self, at: Linearised) -> bool:
        return True  # its scatter moves in jumps, and need never settle

    def scale_of(self, residuals: Array, fitted: int) -> Array:
        """From the median residual, leaving out the zeros of the rows that are fitted exactly."""
        sizes, zeros = np.abs(self._centred(residuals)), fitted if self.level == 0.5 else 1
        n = sizes.shape[1]
        matter = zeros > 0 and zeros < n < 1e4 * max(zeros / 100, 1)
        others = np.partition(sizes, zeros - 1, axis=1)[:, zeros:] if matter else sizes
        scale, mean = robust_scale(others), sizes.mean(axis=1) * np.sqrt(np.pi / 2)
        # Where most values are tied on the curve, the median says nothing of the others.
        tied = scale < 1e-9 * np.quantile(sizes[:, :: 1 + n // 1000], 0.9, axis=1)
        return np.where(tied | (scale == 0), mean, scale)

    def scatter(self, at: Linearised) -> Scatter:
        """With one density for all points, from Siddiqui's quotient of the residuals' quantiles."""
        n, q, residuals = at.stack.n, self.level, at.residuals
        zeros = int(np.clip(n - np.nanmax(at.dof, initial=0), 0, n - 1).round())
        # The rows that are fitted exactly say nothing of the density.
        others = np.take_along_axis(residuals, np.abs(residuals).argsort(axis=1)[:, zeros:], 1)
        half, scale = hall_sheather(q, n - zeros), self.scale_of(residuals, zeros)
        gap = np.ptp(np.quantile(others, [q - half, q + half], axis=1, method="weibull"), axis=0)
        # Among tied values the two may coincide. A Gaussian's density then stands in.
        gaussian = scale / NormalDist().pdf(NormalDist().inv_cdf(q))
        sparsity = np.where(gap > 1e-6 * scale, gap / (2 * half), gaussian)
        spare = np.where(at.dof > 0, 1.0, np.nan)
        dof = np.minimum(at.dof, np.maximum(2 * half * at.dof, 1))
        variance = q * (1 - q)
        return Scatter(
            scale * spare, dof, np.sqrt(variance) * sparsity * spare, variance * sparsity
        )

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        n, q = curve.observed.n, self.level
        few = n * min(q, 1 - q) < np.maximum(curve.covariance.rank, _LEAST_BEYOND) - 1e-9
        message = (
            f"Of {n} points, too few lie beyond the quantile {q:g} to place it, so its "
            "errors are not reliable. Choose a `quantile` nearer 0.5, or add data."
        )
        return OwnResults(doubts=[(few & (q != 0.5), message)])

    def log_likelihood(self, at: Linearised) -> list[Array]:
        """That of the asymmetric Laplace distribution."""
        stack, q = at.stack, self.level
        losses = [check_loss(residuals, q).sum(axis=1) for residuals in at.pearson]
        widths = stack.spread(stack.total(losses) / stack.n)
        return [
            term.n * np.log(q * (1 - q) / width)
            - loss / width
            - term.likelihood.noise.log_determinant() / 2
            for term, loss, width in zip(stack.observed, losses, widths, strict=True)
        ]

    def new_point(self, mean: Array, nearby: Array) -> Array:
        return nearby if self.level == 0.5 else np.full_like(mean, np.nan)

    def scores(self, residuals: Array, scale: Array) -> Array:
        if self.level == 0.5:
            return super().scores(residuals, scale)
        return self.level - (1 - np.sign((residuals / scale).round(7))) / 2

    def influence(self, residuals: Array, scatter: Scatter) -> Array:
        size, q = scatter.error_scale[:, None], self.level
        sides = np.where(np.abs(residuals) > 1e-7 * size, q - (residuals < 0), 0)
        return sides * size / np.sqrt(q * (1 - q))

    def point_weights(self, curve: ParametricCurve, scale: Array) -> Array:
        scale = np.fmax(scale, least_scale(self.noise, curve.observed.y))
        return huber_weights(self._centred(curve.observed.pearson(curve.beta)), _DISCOUNTED * scale)

    def _centred(self, residuals: Array) -> Array:
        return residuals if self.level == 0.5 else residuals - median(residuals)[:, None]
