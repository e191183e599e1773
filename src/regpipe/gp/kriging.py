"""One member of a `gp` fit: its points, its tuned covariance, and the curve that they predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.batches import take
from regpipe.config.schema import FitSpec
from regpipe.gp.correlated import KernelCovariance
from regpipe.gp.descent import Minimum
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.gp.kernel_model import KernelModel
from regpipe.kernels import correlation
from regpipe.objective.curve import ParametricCurve
from regpipe.results import Correlogram
from regpipe.types import Array, Columns, Dataset, Indices

BINS = 20  # of a correlogram
MOST_POINTS = 1500  # that it takes: about a million pairs
FEWEST_PAIRS = 5  # in a bin that is shown


@dataclass(frozen=True)
class Placement:
    """How a member's rows and units map to those of its kernel model."""

    model: KernelModel
    order: Indices
    predictors: tuple[str, ...]  # the numeric ones that vary
    origin: Array  # (d, 1)
    ranges: Array  # (d, 1)
    unit: float  # of the response

    def points(self, x: Columns, member: int) -> Array:
        columns = [take(x[name], np.array([member]))[0] for name in self.predictors]
        return (np.stack(np.broadcast_arrays(*columns)) - self.origin) / self.ranges


def place(data: Dataset, member: int, spec: FitSpec, scatter: float) -> Placement | None:
    """None if no numeric predictor varies. `scatter` is about the size of the residuals."""
    predictors = tuple(name for name in data.numeric if np.ptp(data.x[name][member]) > 0)
    if not predictors:
        return None
    x = np.stack([data.x[name][member] for name in predictors])
    order = np.lexsort(x[::-1]) if len(x) > 1 else np.argsort(x[0])
    origin, ranges = x.min(axis=1, keepdims=True), np.ptp(x, axis=1, keepdims=True)
    if data.covariance is not None:
        bars, typical = data.covariance[np.ix_(order, order)], data.covariance.diagonal().mean()
        if data.y_error is not None:
            bars = bars + np.diag(data.y_error[member, order] ** 2)
            typical = bars.diagonal().mean()
    else:
        bars = np.ones(data.n) if data.y_error is None else data.y_error[member, order] ** 2
        typical = bars.mean()
    known_scale, nugget = white_noise(data, spec)
    points = (x.take(order, axis=1) - origin) / ranges
    model = KernelModel(spec.kernel, points, bars / typical, known_scale, nugget)
    unit = np.sqrt(typical) if known_scale else scatter
    return Placement(model, order, predictors, origin, ranges, unit)


def white_noise(data: Dataset, spec: FitSpec) -> tuple[bool, bool]:
    """Whether error bars give a known scale, and whether a white variance is fitted.

    Absolute bars stand as they are, and a nugget adds to them. Relative ones shape the nugget.
    """
    given = data.y_error is not None or data.covariance is not None
    return given and data.absolute, spec.nugget or (given and not data.absolute)


@dataclass(frozen=True)
class Tuned:
    placement: Placement
    deviance: ProfiledDeviance
    best: Minimum

    @cached_property
    def covariance(self) -> KernelCovariance:
        placement, theta = self.placement, self.best.theta
        unit = placement.unit * np.sqrt(self.deviance.at(theta).scale)
        return placement.model.covariance(theta, unit, placement.order)

    def krige(self, x: Columns, member: int, rows: Array, variance: bool) -> tuple[Array, Array]:
        """As `Process.krige`, in the data's order and units."""
        placement, covariance, (q, n) = self.placement, self.covariance, rows.shape
        at = placement.model.scaled(placement.points(x, member), self.best.theta)
        known = np.isfinite(at).all(axis=0)
        given = rows.take(placement.order, axis=1) if q else np.zeros((1, n))
        expected, share = covariance.process.krige(at[:, known], given, variance)
        mean, left = np.full((q, at.shape[1]), np.nan), np.full(at.shape[1], np.nan)
        mean[:, known], left[known] = expected[:q], np.maximum(share, 0) * covariance.unit**2
        return mean, left


@dataclass(frozen=True)
class Kriging:
    """The mean model, plus what the residuals nearby say of the correlated part."""

    trend: ParametricCurve
    members: Sequence[Tuned | None]  # None for one that failed

    def values(self, x: Columns) -> Array:
        return self.trend.values(x) + self._krige(x, self._misses[:, None], False)[0][:, 0]

    def std(self, x: Columns) -> Array:
        model, beta = self.trend.model, self.trend.beta
        carried, variance = self._krige(x, model.linearise(self.trend.observed.x, beta)[1], True)
        # An error in the mean also shifts the residuals, which makes up for part of it.
        of_mean = self.trend.covariance.std(model.linearise(x, beta)[1] - carried)
        return np.sqrt(variance + np.square(of_mean))

    @np.errstate(all="ignore")
    def correlogram(self, member: int) -> Correlogram | None:
        """The correlation of the residuals by distance, beside the one that was fitted."""
        if (tuned := self.members[member]) is None:
            return None
        placement, model, theta = tuned.placement, tuned.placement.model, tuned.best.theta
        misses = self._misses[member, placement.order]
        part, rows = model.thinned(MOST_POINTS)
        signal, white = model.variances(theta)
        lengths = np.exp(theta[: model.lengths])
        points = model.scaled(part.points, theta)
        span = np.linalg.norm(np.ptp(points, axis=1))
        gap = max(model.spacing, model.n ** (-1 / len(points)))
        # Four lengths show the decay and ten gaps fill the bins; few pairs span over half the data.
        farthest = min(max(4, 10 * gap / lengths.min()), span / 2)
        first, second = np.triu_indices(len(rows), 1)
        distance = np.linalg.norm(points[:, first] - points[:, second], axis=0)
        # The nudge keeps evenly spaced lags, which fall on the bins' edges, to one side.
        bins = np.minimum(distance * (BINS / farthest) * (1 - 1e-9), BINS).astype(int)
        products = misses[rows][first] * misses[rows][second] / np.mean(np.square(misses))
        pairs, total, summed = (
            np.bincount(bins, weights, BINS)[:BINS] for weights in (None, distance, products)
        )
        lag = np.where(pairs > 0, total / pairs, (np.arange(BINS) + 0.5) * farthest / BINS)
        share = signal / (signal + white + model.known_scale)
        observed = np.where(pairs >= FEWEST_PAIRS, summed / pairs, np.nan)
        fitted = share * correlation(model.kernel, lag)
        return Correlogram(lag * lengths[0] * placement.ranges[0], fitted, observed)

    @cached_property
    def _misses(self) -> Array:
        return self.trend.observed.y - self.trend.observed.values(self.trend.beta)

    def _krige(self, x: Columns, rows: Array, variance: bool) -> tuple[Array, Array]:
        batch, q, _ = rows.shape
        m = next(iter(x.values())).shape[1]
        mean, left = np.full((batch, q, m), np.nan), np.full((batch, m), np.nan)
        for i, tuned in enumerate(self.members):
            if tuned is not None:
                mean[i], left[i] = tuned.krige(x, i, rows[i], variance)
        return mean, left
