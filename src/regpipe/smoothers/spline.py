"""A penalised cubic spline, with its knots and smoothness chosen by restricted likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regpipe.smoothers import bsplines
from regpipe.smoothers.bins import Bins
from regpipe.smoothers.bsplines import SplineBasis
from regpipe.smoothers.rows import assemble, pick, take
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
        basis, beyond = SplineBasis(self.knots, self.segments, inside), x - inside
        if beyond.any():
            slopes = SplineBasis(self.knots, self.segments, inside, slopes=True)
            for height, slope in zip(basis.heights, slopes.heights, strict=True):
                height += beyond * slope
        return basis, beyond


def fit_spline(bins: Bins, n: int, known_scale: bool) -> SplineCurve:
    """Even knots, and knots at quantiles for uneven x; doubled for the members that need it."""
    # Without error bars some points must be left over to measure the noise.
    most = min(MOST_SEGMENTS, n if known_scale else max(1, min(n - 5, 2 * n // 3)))
    best, parts = np.full(len(bins.size), np.inf), []
    for by_rank, members in ((False, np.arange(len(best))), (True, np.flatnonzero(bins.uneven))):
        segments = min(round(4 * n ** (1 / 3)), 100, most)
        while len(members):
            some = take(bins, members)
            knots = _knots(some, segments, by_rank)
            curve, score, needs_knots = _Penalised(some.as_points(), knots, n, known_scale).fit()
            # Even and fewer knots come first, and yield only to AIC's price of a parameter.
            better = np.flatnonzero(score < best[members] - 2)
            best[members[better]] = score[better]
            if len(better):
                parts.append((members[better], take(curve, better)))
            members = members[needs_knots & (segments < most)]
            segments = min(2 * segments, most)
    return assemble(parts, len(best))


def _knots(bins: Bins, segments: int, by_rank: bool) -> Array:
    knots = np.tile(np.linspace(0, 1, segments + 1), (len(bins.size), 1))
    if by_rank:  # of the distinct x, so that ties cannot make knots coincide
        place = knots[:, 1:-1] * (bins.size[:, None] - 1)
        index = place.astype(np.intp)
        below = pick(bins.x, index)
        knots[:, 1:-1] = below + (place - index) * (pick(bins.x, index + 1) - below)
    beyond = np.arange(1, 4)
    return np.hstack([-knots[:, 1:2] * beyond[::-1], knots, 1 + (1 - knots[:, -2:-1]) * beyond])


def _detrend(points: Bins, at: Array) -> tuple[Array, Array]:
    """The weighted line at some places, and the points' heights above it."""
    share = points.weight / points.weight.sum(axis=1, keepdims=True)
    middle, level = np.vecdot(share, points.x)[:, None], np.vecdot(share, points.y)[:, None]
    dx, dy = points.x - middle, points.y - level
    slope = (np.vecdot(share * dx, dy) / np.vecdot(share * dx, dx))[:, None]
    return level + slope * (at - middle), dy - slope * dx


class _Penalised:
    """The penalised normal equations on some knots."""

    def __init__(self, points: Bins, knots: Array, n: int, known_scale: bool) -> None:
        self.points, self.knots, self.n, self.known_scale = points, knots, n, known_scale
        self.segments = np.full(len(knots), knots.shape[1] - 7)
        self.basis = basis = SplineBasis(knots, self.segments, points.x)
        # The penalty leaves a line alone. Taking it out first keeps it from costing digits.
        centres = (knots[:, 1:-3] + knots[:, 2:-2] + knots[:, 3:-1]) / 3
        self.line, self.heights = _detrend(points, centres)
        weighted = points.weight * self.heights
        self.gram, self.right = basis.gram(points.weight), basis.project(weighted)
        self.roughness, self.constant = bsplines.roughness(knots)
        self.squares = points.yy + np.vecdot(weighted, self.heights)
        self.floor = 1e-12 * self.squares + points.rounding  # what rounding leaves of them
        # The weight of the data on a typical coefficient: a geometric mean, since error bars may
        # span many decades. Its floor keeps a few very heavy points from rounding the penalty away.
        ones = np.ones(points.weight.shape)
        each = np.divide(points.weight, points.count, out=ones, where=points.count > 0)
        typical = np.exp(np.vecdot(points.count, np.log(each)) / n)
        self.unit = np.maximum(typical * n / basis.k, 1e-4 * self.gram[:, :, 0].mean(axis=1))

    def fit(self) -> tuple[SplineCurve, Array, Flags]:
        """The most likely spline, its -2 log likelihood, and whether more knots might do better."""
        points, n, log_penalty = self.points, self.n, self._best_log_penalty()
        factor, half, score = self._solve(log_penalty)
        coefficients = bsplines.substitute(factor, half, transposed=True)[:, 0]
        inverse = bsplines.inverse_band(factor[:, 0])
        complexity = np.clip((inverse * self.gram).sum(axis=1) @ [1, 2, 2, 2], 2, n - 1e-3)
        residuals = np.sqrt(points.weight) * (self.heights - self.basis.combine(coefficients))
        squares = np.vecdot(residuals, residuals)
        noise = np.where(self.known_scale, 1.0, (squares + points.yy) / (n - complexity))
        penalty = self.unit * np.exp(log_penalty[:, 0])
        curve = SplineCurve(
            self.knots, self.segments, coefficients + self.line, inverse, penalty, complexity, noise
        )
        lagged = np.vecdot(residuals[:, 1:], residuals[:, :-1]) * np.sqrt(points.size)
        autocorrelated = lagged > AUTOCORRELATED * squares + self.floor
        return curve, score[:, 0], autocorrelated | (complexity > SATURATED * self.basis.k)

    def _solve(self, log_penalty: Array) -> tuple[Array, Array, Array]:
        """L, L^-1 B' W y and the score, for (batch, trials) weights of the penalty."""
        penalty = self.unit[:, None] * np.exp(log_penalty)
        band = penalty[:, :, None, None] * self.roughness[:, None]
        band += self.gram[:, None]
        factor = bsplines.factorise(band)
        half = bsplines.substitute(factor, np.broadcast_to(self.right[:, None], band.shape[:3]))
        squares = np.maximum(self.squares[:, None] - np.vecdot(half, half), self.floor[:, None])
        score = squares if self.known_scale else (self.n - 2) * np.log(squares)
        score += 2 * np.log(factor[..., 0]).sum(axis=2) - (band.shape[2] - 2) * np.log(penalty)
        return factor, half, score + self.constant[:, None]

    def _best_log_penalty(self) -> Array:
        """A scan, since the likelihood may have two peaks, and then two parabolas; (batch, 1)."""
        most = min(4 * np.log(self.gram.shape[1]), MOST_LOG_PENALTY)  # there the fit is a line
        scan, step = np.linspace(LEAST_LOG_PENALTY, most, 13, retstep=True)
        best = self._vertex(np.tile(scan, (len(self.unit), 1)), step)
        best = np.clip(best, LEAST_LOG_PENALTY + REFINEMENT, most - REFINEMENT)
        return self._vertex(best + REFINEMENT * np.array([-1, 0, 1]), REFINEMENT)

    def _vertex(self, trials: Array, step: float) -> Array:
        """The lowest point of the parabola through the best of evenly spaced trials."""
        # The slight tilt settles on a line where the data cannot tell, as with two distinct x.
        score = self._solve(trials)[2] - 0.01 * trials
        lowest = score.argmin(axis=1)[:, None]
        middle = np.clip(lowest, 1, trials.shape[1] - 2)
        before, at, after = (pick(score, middle + shift) for shift in (-1, 0, 1))
        curvature = np.maximum(before - 2 * at + after, 1e-9)
        return pick(trials, middle) + step * np.clip((before - after) / (2 * curvature), -1, 1)
