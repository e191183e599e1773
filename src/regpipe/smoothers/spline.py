"""A penalised cubic spline, with its knots and smoothness chosen by restricted likelihood."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe.smoothers import bsplines
from regpipe.smoothers.bins import Bins
from regpipe.smoothers.bsplines import SplineBasis
from regpipe.smoothers.rows import CACHED, assemble, pick, take
from regpipe.smoothers.univariate import fit_univariate
from regpipe.types import Array, Flags, Indices

MOST_SEGMENTS = 2048
# The log of the penalty's weight, relative to the data's. Beyond these, rounding takes over.
LEAST_LOG_PENALTY, MOST_LOG_PENALTY = -18.0, 18.0
# Two signs of too few knots, which only cause more to be tried: the fit uses this share of its
# basis, or its residuals' lag-one autocorrelation is this many standard errors.
SATURATED, AUTOCORRELATED = 0.55, 2.5
REFINEMENT = 0.6  # the step in the log penalty of the second parabola


@dataclass(frozen=True)
class SplineCurve:
    """Splines in a Scaling."""

    knots: Array
    segments: Indices
    coefficients: Array
    inverse: Array  # the band of (B' W B + penalty D' D)^-1: the posterior covariance over noise
    penalty: Array
    complexity: Array
    noise: Array
    score: Array  # -2 log restricted likelihood
    needs_knots: Flags  # more knots might do better

    def tuning(self, span: Array) -> Mapping[str, Array]:
        return {"knots": (self.segments + 1).astype(float)}

    def values(self, x: Array) -> Array:
        return self._basis(x)[0].combine(self.coefficients)

    def variance(self, x: Array) -> Array:
        basis, beyond = self._basis(x)
        # Past its ends the truth may go on bending as the penalty allowed it to within them: an
        # integrated random walk, whose variance is steps^3 / 3.
        end = np.where(beyond < 0, 3, self.segments[:, None] + 2)
        steps = np.abs(beyond) / (pick(self.knots, end + 1) - pick(self.knots, end))
        extrapolation = steps**3 / (3 * self.penalty[:, None])
        return self.noise[:, None] * (np.maximum(basis.quadratic(self.inverse), 0) + extrapolation)

    def _basis(self, x: Array) -> tuple[SplineBasis, Array]:
        """The basis, continued as lines past the data, and how far past them each x is."""
        inside = np.clip(x, 0, 1)
        basis, beyond = SplineBasis.at(self.knots, self.segments, inside), x - inside
        if beyond.any():
            slopes = SplineBasis.at(self.knots, self.segments, inside, slopes=True)
            for height, slope in zip(basis.heights, slopes.heights, strict=True):
                height += beyond * slope
        return basis, beyond


def _best_curve(bins: Bins, n: int, known_scale: bool) -> SplineCurve:
    score = np.full(len(bins.size), np.inf)
    parts = []
    for members, curve in _candidates(bins, n, known_scale):
        # Evenly spaced and fewer knots come first, and yield only to AIC's price of a parameter.
        better = np.flatnonzero(curve.score < score[members] - 2)
        score[members[better]] = curve.score[better]
        if len(better):
            parts.append((members[better], take(curve, better)))
    return assemble(parts, len(score))


def _candidates(bins: Bins, n: int, known_scale: bool) -> Iterator[tuple[Indices, SplineCurve]]:
    """Even knots, and knots at quantiles for uneven x; doubled for the members that need it."""
    # Without error bars some points must be left over to measure the noise.
    most = min(MOST_SEGMENTS, n if known_scale else max(1, min(n - 5, 2 * n // 3)))
    for by_rank in (False, True):
        members = np.flatnonzero(bins.uneven) if by_rank else np.arange(len(bins.size))
        segments = min(round(4 * n ** (1 / 3)), 100, most)
        while len(members):
            some = take(bins, members)
            curve = _penalised(some.as_points(), _knots(some, segments, by_rank), n, known_scale)
            yield members, curve
            members = members[curve.needs_knots & (segments < most)]
            segments = min(2 * segments, most)


def _knots(bins: Bins, segments: int, by_rank: bool) -> Array:
    knots = np.tile(np.linspace(0, 1, segments + 1), (len(bins.size), 1))
    if by_rank:  # of the distinct x, so that ties cannot make knots coincide
        place = knots[:, 1:-1] * (bins.size[:, None] - 1)
        index = place.astype(np.intp)
        below = pick(bins.x, index)
        knots[:, 1:-1] = below + (place - index) * (pick(bins.x, index + 1) - below)
    beyond = np.arange(1, 4)
    return np.hstack([-knots[:, 1:2] * beyond[::-1], knots, 1 + (1 - knots[:, -2:-1]) * beyond])


def _penalised(points: Bins, knots: Array, n: int, known_scale: bool) -> SplineCurve:
    """The spline on these knots, at the most likely weight of the penalty."""
    segments = np.full(len(knots), knots.shape[1] - 7)
    basis = SplineBasis.at(knots, segments, points.x)
    # The penalty leaves a line alone. Taking it out first keeps it from costing digits.
    centres = (knots[:, 1:-3] + knots[:, 2:-2] + knots[:, 3:-1]) / 3
    line, heights = _detrend(points, centres)
    system = _NormalEquations.build(
        basis, replace(points, y=heights), knots, points.rounding, n, known_scale
    )
    log_penalty = system.best_log_penalty()
    factor, half, score = system.solve(log_penalty)
    coefficients = bsplines.substitute(factor, half, transposed=True)[:, 0]
    inverse = bsplines.inverse_band(factor[:, 0])
    complexity = np.clip((inverse * system.gram).sum(axis=1) @ [1, 2, 2, 2], 2, n - 1e-3)
    residuals = np.sqrt(points.weight) * (heights - basis.combine(coefficients))
    squares = np.vecdot(residuals, residuals)
    lagged = np.vecdot(residuals[:, 1:], residuals[:, :-1]) * np.sqrt(points.size)
    return SplineCurve(
        *(knots, segments, coefficients + line, inverse),
        penalty=system.unit * np.exp(log_penalty[:, 0]),
        complexity=complexity,
        noise=np.ones(len(knots)) if known_scale else (squares + points.yy) / (n - complexity),
        score=score[:, 0],
        needs_knots=(complexity > SATURATED * basis.k)
        | (lagged > AUTOCORRELATED * squares + system.floor),
    )


def _detrend(points: Bins, at: Array) -> tuple[Array, Array]:
    """The weighted line at some places, and the points' heights above it."""
    share = points.weight / points.weight.sum(axis=1, keepdims=True)
    middle, level = np.vecdot(share, points.x)[:, None], np.vecdot(share, points.y)[:, None]
    dx, dy = points.x - middle, points.y - level
    slope = (np.vecdot(share * dx, dy) / np.vecdot(share * dx, dx))[:, None]
    return level + slope * (at - middle), dy - slope * dx


@dataclass(frozen=True)
class _NormalEquations:
    """The penalised normal equations."""

    gram: Array
    roughness: Array
    right: Array
    squares: Array  # y' W y
    floor: Array  # what rounding leaves of it
    unit: Array  # the weight of the data on a typical coefficient
    constant: Array
    dof: int | None  # None where the noise is known

    @classmethod
    def build(
        cls,
        basis: SplineBasis,
        points: Bins,
        knots: Array,
        rounding: Array,
        n: int,
        known_scale: bool,
    ) -> "_NormalEquations":
        gram, weighted = basis.gram(points.weight), points.weight * points.y
        roughness, constant = bsplines.roughness(knots)
        squares = points.yy + np.vecdot(weighted, points.y)
        # A geometric mean, since error bars may span many decades.
        ones = np.ones(points.weight.shape)
        each = np.divide(points.weight, points.count, out=ones, where=points.count > 0)
        typical = np.vecdot(points.count, np.log(each)) / n
        # The floor keeps a few very heavy points from rounding the penalty away.
        unit = np.maximum(np.exp(typical) * n / basis.k, 1e-4 * gram[:, :, 0].mean(axis=1))
        right, floor = basis.project(weighted), 1e-12 * squares + rounding
        dof = None if known_scale else n - 2
        return cls(gram, roughness, right, squares, floor, unit, constant, dof)

    def solve(self, log_penalty: Array) -> tuple[Array, Array, Array]:
        """L, L^-1 B' W y and the score, for (batch, trials) weights of the penalty."""
        penalty = self.unit[:, None] * np.exp(log_penalty)
        band = penalty[:, :, None, None] * self.roughness[:, None]
        band += self.gram[:, None]
        factor = bsplines.factorise(band)
        half = bsplines.substitute(factor, np.broadcast_to(self.right[:, None], band.shape[:3]))
        squares = np.maximum(self.squares[:, None] - np.vecdot(half, half), self.floor[:, None])
        score = squares if self.dof is None else self.dof * np.log(squares)
        score += 2 * np.log(factor[..., 0]).sum(axis=2) - (band.shape[2] - 2) * np.log(penalty)
        return factor, half, score + self.constant[:, None]

    def best_log_penalty(self) -> Array:
        """A scan, since the likelihood may have two peaks, and then two parabolas; (batch, 1)."""
        most = min(4 * np.log(self.gram.shape[1]), MOST_LOG_PENALTY)  # there the fit is a line
        scan, step = np.linspace(LEAST_LOG_PENALTY, most, 13, retstep=True)
        best = self._vertex(np.tile(scan, (len(self.unit), 1)), step)
        best = np.clip(best, LEAST_LOG_PENALTY + REFINEMENT, most - REFINEMENT)
        return self._vertex(best + REFINEMENT * np.array([-1, 0, 1]), REFINEMENT)

    def _vertex(self, trials: Array, step: float) -> Array:
        """The lowest point of the parabola through the best of evenly spaced trials."""
        # The slight tilt settles on a line where the data cannot tell, as with two distinct x.
        score = self.solve(trials)[2] - 0.01 * trials
        lowest = score.argmin(axis=1)[:, None]
        middle = np.clip(lowest, 1, trials.shape[1] - 2)
        before, at, after = (pick(score, middle + shift) for shift in (-1, 0, 1))
        curvature = np.maximum(before - 2 * at + after, 1e-9)
        return pick(trials, middle) + step * np.clip((before - after) / (2 * curvature), -1, 1)


fit_spline = partial(fit_univariate, _best_curve, CACHED)
