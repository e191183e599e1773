"""A penalised cubic spline, with its knots and smoothness chosen by restricted likelihood."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from regpipe.batches import blocks
from regpipe.smoothers import bsplines
from regpipe.smoothers.bins import Bins, Scaling, summarise
from regpipe.smoothers.bsplines import SplineBasis
from regpipe.smoothers.rows import CACHED, assemble, in_blocks, pick, take
from regpipe.types import Array, Columns, Flags, Indices

MOST_SEGMENTS = 2048
# The log of the penalty's weight, relative to the data's. Beyond these, rounding takes over.
LIGHTEST, HEAVIEST = -18.0, 18.0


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
    cramped: Flags  # more knots might do better


@dataclass(frozen=True)
class Spline:
    predictor: str
    scaling: Scaling
    curve: SplineCurve

    @property
    def complexity(self) -> Array:
        return self.curve.complexity

    @property
    def noise(self) -> Array:
        return self.curve.noise

    @property
    def tuning(self) -> Mapping[str, Array]:
        return {"knots": (self.curve.segments + 1).astype(float)}

    def values(self, x: Columns) -> Array:
        return in_blocks(self._values, x[self.predictor], len(self.noise))

    def variance(self, x: Columns) -> Array:
        return in_blocks(self._variance, x[self.predictor], len(self.noise))

    def _values(self, x: Array) -> Array:
        return self.scaling.level + self._basis(x)[0].combine(self.curve.coefficients)

    def _variance(self, x: Array) -> Array:
        curve, (basis, beyond) = self.curve, self._basis(x)
        # Past its ends the truth may go on bending as the penalty allowed it to within them.
        end = np.where(beyond < 0, 3, curve.segments[:, None] + 2)
        steps = np.abs(beyond) / (pick(curve.knots, end + 1) - pick(curve.knots, end))
        unseen = steps**3 / (3 * curve.penalty[:, None])
        return curve.noise[:, None] * (np.maximum(basis.quadratic(curve.inverse), 0) + unseen)

    def _basis(self, x: Array) -> tuple[SplineBasis, Array]:
        """The basis, continued as lines past the data, and how far past them each x is."""
        unit = self.scaling.unit(x)
        inside = np.clip(unit, 0, 1)
        basis, beyond = SplineBasis.at(self.curve.knots, self.curve.segments, inside), unit - inside
        if beyond.any():
            slopes = SplineBasis.at(self.curve.knots, self.curve.segments, inside, slopes=True)
            for height, slope in zip(basis.heights, slopes.heights, strict=True):
                height += beyond * slope
        return basis, beyond


def fit_spline(
    predictor: str, scaling: Scaling, x: Array, y: Array, errors: Array | None, known_scale: bool
) -> Spline:
    batch, n = y.shape
    bins = summarise(scaling, x, y, errors)
    parts = [
        (block, _best_curve(take(bins, block), n, known_scale))
        for block in blocks(batch, CACHED // bins.x.shape[1])
    ]
    return Spline(predictor, scaling, assemble(parts, batch))


def _best_curve(bins: Bins, n: int, known_scale: bool) -> SplineCurve:
    score = np.full(len(bins.size), np.inf)
    parts = []
    for members, curve in _candidates(bins, n, known_scale):
        # Evenly spaced and fewer knots come first, and yield only to clear evidence.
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
            curve = penalised(some.as_points(), _knots(some, segments, by_rank), n, known_scale)
            yield members, curve
            members = members[curve.cramped & (segments < most)]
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


def penalised(points: Bins, knots: Array, n: int, known_scale: bool) -> SplineCurve:
    """The spline on these knots, at the most likely weight of the penalty."""
    segments = np.full(len(knots), knots.shape[1] - 7)
    basis = SplineBasis.at(knots, segments, points.x)
    # The penalty leaves a line alone. Taking it out first keeps it from costing digits.
    centres = (knots[:, 1:-3] + knots[:, 2:-2] + knots[:, 3:-1]) / 3
    line, heights = _detrend(points, centres)
    system = _System.build(
        basis, replace(points, y=heights), knots, points.rounding, n, known_scale
    )
    log_penalty = system.best_log_penalty()
    factor, half, score = system.solve(log_penalty)
    coefficients = bsplines.substitute(factor, half, transposed=True)[:, 0]
    inverse = bsplines.inverse_band(factor[:, 0])
    complexity = np.clip((inverse * system.gram).sum(axis=1) @ [1, 2, 2, 2], 2, n - 1e-3)
    misfit = np.sqrt(points.weight) * (heights - basis.combine(coefficients))
    squares = np.vecdot(misfit, misfit)
    runs = np.vecdot(misfit[:, 1:], misfit[:, :-1]) * np.sqrt(points.size)
    return SplineCurve(
        *(knots, segments, coefficients + line, inverse),
        penalty=system.unit * np.exp(log_penalty[:, 0]),
        complexity=complexity,
        noise=np.ones(len(knots)) if known_scale else (squares + points.yy) / (n - complexity),
        score=score[:, 0],
        cramped=(complexity > 0.55 * basis.k) | (runs > 2.5 * squares + system.floor),
    )


def _detrend(points: Bins, at: Array) -> tuple[Array, Array]:
    """The weighted line at some places, and the points' heights above it."""
    share = points.weight / points.weight.sum(axis=1, keepdims=True)
    middle, level = np.vecdot(share, points.x)[:, None], np.vecdot(share, points.y)[:, None]
    dx, dy = points.x - middle, points.y - level
    slope = (np.vecdot(share * dx, dy) / np.vecdot(share * dx, dx))[:, None]
    return level + slope * (at - middle), dy - slope * dx


@dataclass(frozen=True)
class _System:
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
    ) -> "_System":
        gram, weighted = basis.gram(points.weight), points.weight * points.y
        roughness, constant = bsplines.roughness(knots)
        squares = points.yy + np.vecdot(weighted, points.y)
        # A geometric mean, since error bars may span many decades.
        typical = np.vecdot(points.count, np.log(_ratio(points.weight, points.count))) / n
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
        misfit = np.maximum(self.squares[:, None] - np.vecdot(half, half), self.floor[:, None])
        score = misfit if self.dof is None else self.dof * np.log(misfit)
        score += 2 * np.log(factor[..., 0]).sum(axis=2) - (band.shape[2] - 2) * np.log(penalty)
        return factor, half, score + self.constant[:, None]

    def best_log_penalty(self) -> Array:
        """A scan, since the likelihood may have two peaks, and then two parabolas; (batch, 1)."""
        heaviest = min(4 * np.log(self.gram.shape[1]), HEAVIEST)  # there the fit is a line
        scan, step = np.linspace(LIGHTEST, heaviest, 13, retstep=True)
        best = self._vertex(np.tile(scan, (len(self.unit), 1)), step)
        best = np.clip(best, LIGHTEST + 0.6, heaviest - 0.6)
        return self._vertex(best + np.array([-0.6, 0, 0.6]), 0.6)

    def _vertex(self, trials: Array, step: float) -> Array:
        """The lowest point of the parabola through the best of evenly spaced trials."""
        # The slight tilt settles on a line where the data cannot tell, as with two distinct x.
        score = self.solve(trials)[2] - 0.01 * trials
        lowest = score.argmin(axis=1)[:, None]
        middle = np.clip(lowest, 1, trials.shape[1] - 2)
        before, at, after = (pick(score, middle + shift) for shift in (-1, 0, 1))
        bend = np.maximum(before - 2 * at + after, 1e-9)
        return pick(trials, middle) + step * np.clip((before - after) / (2 * bend), -1, 1)


def _ratio(weight: Array, count: Array) -> Array:
    return np.divide(weight, count, out=np.ones(weight.shape), where=count > 0)
