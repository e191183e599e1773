"""Smoothers of several predictors: local planes, and local means under a learned distance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.smoothers.distance import learn_bandwidths, learn_metric, learned_parameters
from regpipe.smoothers.kernel import Regression, Sample
from regpipe.types import Array, Columns, Dataset


@dataclass(frozen=True)
class Member:
    """One member's fit: a trend, plus a regression in standard units of what that leaves."""

    centre: Array
    spread: Array
    trend: Array  # the coefficients of the sample's design
    scale: float
    regression: Regression
    residuals: Array  # in standard units, as is `noise`
    noise: float
    typical_weight: float
    complexity: float

    def values(self, x: Array) -> Array:
        x = (x - self.centre) / self.spread
        trend = self.regression.sample.design(x) @ self.trend
        return trend + self.scale * self.regression.values(x)

    def variance(self, x: Array) -> Array:
        sample, result = self.regression.sample, np.empty(len(x))
        signal = np.mean((sample.y - self.residuals) ** 2)
        x = (x - self.centre) / self.spread
        for block, rows, support in self.regression.influence(x):
            spread = self.noise * ((rows * rows) @ (1 / sample.weight))
            # Smoothing the residuals shows the bias at a peak, and a third of the variance stands
            # for it elsewhere. With no point near, the truth may be anything that it is elsewhere.
            bias = np.maximum(2 * (rows @ self.residuals) ** 2, spread / 3)
            result[block] = spread + bias + signal / (1 + 1e3 * support)
        if sample.planes:  # the trend's own error, where it is carried past the data
            outside = x - np.clip(x, sample.x.min(axis=0), sample.x.max(axis=0))
            result += (signal + self.noise / len(sample.y)) * np.vecdot(outside, outside)
        return self.scale**2 * result


@dataclass(frozen=True)
class Surface:
    predictors: Sequence[str]
    members: Sequence[Member]

    @property
    def complexity(self) -> Array:
        return np.array([member.complexity for member in self.members])

    @property
    def noise(self) -> Array:
        return np.array([m.noise * m.scale**2 * m.typical_weight for m in self.members])

    @property
    def tuning(self) -> Mapping[str, Array]:
        """The kernel's standard deviation along each predictor, the others held still."""
        weights = np.maximum(np.linalg.norm(self._transforms, axis=1), 1e-2)
        widths = np.array([member.spread for member in self.members]) / weights
        if len(self.predictors) == 1:
            return {"bandwidth": widths[:, 0]}
        return {f"bandwidth[{name}]": widths[:, i] for i, name in enumerate(self.predictors)}

    @property
    def relevance(self) -> Array:
        """Each predictor's share of the distance, (batch, d)."""
        squares = (self._transforms**2).sum(axis=1) + np.finfo(float).tiny
        return np.asarray(squares / squares.sum(axis=1, keepdims=True))

    @property
    def directions(self) -> Array:
        """The distance's axes in standardised predictors, the heaviest first, (batch, d, d)."""
        _, weights, axes = np.linalg.svd(self._transforms)
        leading = np.take_along_axis(axes, np.abs(axes).argmax(axis=2)[:, :, None], axis=2)
        return np.asarray(weights[:, :, None] * np.sign(leading) * axes)

    @property
    def _transforms(self) -> Array:
        return np.array([member.regression.transform for member in self.members])

    def values(self, x: Columns) -> Array:
        return self._each(Member.values, x)

    def variance(self, x: Columns) -> Array:
        return self._each(Member.variance, x)

    def _each(self, function: Callable[[Member, Array], Array], x: Columns) -> Array:
        points = np.stack(np.broadcast_arrays(*(x[name] for name in self.predictors)), axis=2)
        points = np.broadcast_to(points, (len(self.members), *points.shape[1:]))
        return np.array([function(*pair) for pair in zip(self.members, points, strict=True)])


def fit_surface(data: Dataset, planes: bool, believed: bool) -> Surface:
    x = np.stack(list(data.x.values()), axis=2)
    weights = np.ones(data.y.shape) if data.y_error is None else data.y_error**-2.0
    members = [_fit(*points, planes, believed) for points in zip(x, data.y, weights, strict=True)]
    return Surface(list(data.x), members)


def _fit(x: Array, y: Array, weight: Array, planes: bool, believed: bool) -> Member:
    order = np.lexsort([weight, y, *x.T])  # so that the order of the rows cannot matter
    x, y, weight = x[order], y[order], weight[order]
    centre, spread, typical = x.mean(axis=0), x.std(axis=0), np.exp(np.log(weight).mean())
    spread[np.ptp(x, axis=0) == 0] = np.inf
    x, weight = (x - centre) / spread, weight / typical
    design, root = Sample(x, y, weight, planes).design(x), np.sqrt(weight)
    trend = np.linalg.lstsq(design * root[:, None], (y - y[0]) * root, rcond=1e-9)[0]
    rest = y - y[0] - design @ trend
    trend[0] += y[0]
    # What is left of an exact plane is rounding, which is not to be magnified and fitted.
    scale = max(np.sqrt(np.mean(weight * rest**2)), 1e-6 * y.std()) or typical**-0.5
    sample = Sample(x, rest / scale, weight, planes)
    regression = Regression(sample, learn_bandwidths(sample) if planes else learn_metric(sample))
    residuals, trace, kept = _smooth(regression, design)
    n, learned = len(y), learned_parameters(regression.transform, planes)
    dof = max(n - 2 * trace + kept, 1e-9) * max(1 - learned / n, 1 / n)
    noise = 1 / (typical * scale**2) if believed else (weight * residuals) @ residuals / dof
    complexity = min(trace + learned * (1 - trace / n), n - 1e-3)
    return Member(centre, spread, trend, scale, regression, residuals, noise, typical, complexity)


def _smooth(regression: Regression, design: Array) -> tuple[Array, float, float]:
    """The residuals, tr S and tr S'S, for the whitened smoothing matrix S with the trend in it."""
    sample = regression.sample
    root = np.sqrt(sample.weight)
    axes, sizes, _ = np.linalg.svd(design * root[:, None], full_matrices=False)
    axes = axes[:, sizes > 1e-9 * sizes[0]]
    residuals, trace, kept = sample.y.copy(), 0.0, 0.0
    for block, rows, _ in regression.influence(sample.x):
        residuals[block] -= rows @ sample.y
        rows *= root[block, None] / root
        rows += (axes[block] - rows @ axes) @ axes.T
        trace += np.trace(rows[:, block])
        kept += np.vdot(rows, rows)
    return residuals, trace, kept
