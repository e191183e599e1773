"""The curve at new points, with intervals for the curve and for a new measurement."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from regpipe.distributions import critical
from regpipe.fitting.fit import Fit
from regpipe.qr import invert, r_factor
from regpipe.types import Array, Columns, Dataset, Flags


class Prediction(NamedTuple):
    estimate: Array
    lower: Array
    upper: Array
    prediction_lower: Array
    prediction_upper: Array


class Predictor:
    """Predicts from one fit. Columns of `x` are (batch or 1, m); results are (batch, m)."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.skew = (ndtri((1 + fit.task.confidence) / 2) ** 2 - 1) / 6
        self.error_bars = _error_bars(fit)

    def __call__(self, x: Columns) -> Prediction:
        values, std = self.fit.curve.values(x), self.fit.curve.std(x)
        likelihood, scatter, t = (
            self.fit.likelihood,
            self.scatter(x, values),
            self._critical(values),
        )
        curve, new = t * std, t * np.hypot(std, scatter)
        # Cornish and Fisher's first term: a skewed distribution has both limits on its long side.
        middle = values + likelihood.lopsidedness(values, scatter) * self.skew
        limits = values - curve, values + curve, middle - new, middle + new
        return Prediction(values, *(np.clip(limit, *likelihood.support) for limit in limits))

    def _critical(self, values: Array) -> Array:
        task, dof = self.fit.task, self.fit.dof[:, None]
        return critical(task.growth.lessened(dof, values) if task.growth else dof, task.confidence)

    def scatter(self, x: Columns, values: Array) -> Array:
        """The standard deviation of a new measurement, taken to be like its neighbours."""
        fit, nearby = self.fit, np.ones(values.shape)
        if fit.task.growth and not fit.task.method.correlated:
            nearby = fit.task.growth.sd(values)
            return fit.growth_scale[:, None] * fit.likelihood.new_point(values, nearby)
        if self.error_bars is not None:
            places = np.broadcast_to(_place(fit.data, x, values), values.shape)
            nearby[:] = [np.interp(*parts) for parts in zip(places, *self.error_bars, strict=True)]
        return fit.scale[:, None] * fit.likelihood.new_point(values, nearby)


def _error_bars(fit: Fit) -> tuple[Array, Array] | None:
    """Each point's place and standard deviation, in order of place."""
    if (weights := fit.likelihood.independent(fit.noise).weights) is None:
        return None
    places = _place(fit.data, fit.data.x, None if len(fit.data.x) == 1 else fit.fitted)
    errors = np.broadcast_to(1 / weights, places.shape)
    order = fit.data.order if len(fit.data.x) == 1 else np.argsort(places, axis=1)
    return np.take_along_axis(places, order, 1), np.take_along_axis(errors, order, 1)


def _place(data: Dataset, x: Columns, values: Array | None) -> Array:
    """Neighbours are near in x, or with several predictors, near in the response."""
    return next(iter(x.values())) if len(data.x) == 1 or values is None else values


def extrapolated(data: Dataset, x: Columns) -> Flags:
    """Outside the range of a predictor, or a combination farther out than any that was measured."""
    outside = np.zeros((data.batch, next(iter(x.values())).shape[1]), bool)
    for name in data.numeric:
        column = data.x[name]
        outside |= (x[name] < column.min(1, keepdims=True)) | (
            x[name] > column.max(1, keepdims=True)
        )
    if len(data.numeric) < 2:
        return outside
    measured, new = (np.stack([part[name] for name in data.numeric], 1) for part in (data.x, x))
    middle = measured.mean(axis=2, keepdims=True)
    shape = invert(r_factor(measured - middle))
    farthest = shape.std(measured - middle).max(axis=1, keepdims=True)
    return outside | (shape.std(new - middle) > farthest * (1 + 1e-9))
