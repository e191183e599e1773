"""The curve at new points, with intervals for the curve and for a new measurement."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from regpipe.distributions import critical
from regpipe.fitting.fit import Fit
from regpipe.gp.kriging import Kriging
from regpipe.gp.rivals import Envelope
from regpipe.gp.summary import given_errors
from regpipe.inference.gaps import Spacing
from regpipe.fitting.local_scatter import LocalScatter, interpolate
from regpipe.qr import invert, r_factor
from regpipe.types import Array, Columns, Dataset, Flags

_MEDIAN_EFFICIENCY = 0.5  # of the residuals' degrees of freedom, which a robust scale is worth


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
        weights = fit.likelihood.independent(fit.noise).weights
        self.error_bars = None if weights is None else _in_order(fit, 1 / weights)

    def __call__(self, x: Columns) -> Prediction:
        fit, values = self.fit, self.fit.curve.values(x)
        std, (scatter, dof) = self._std(x, values), self._new_point(x, values)
        curve = self._critical(fit.dof[:, None], values) * std
        new = np.maximum(self._critical(dof, values) * np.hypot(std, scatter), curve)
        # Cornish and Fisher's first term: a skewed distribution has both limits on its long side.
        middle = values + fit.likelihood.lopsidedness(values, scatter) * self.skew
        limits = np.array([values - curve, values + curve, middle - new, middle + new])
        if self._envelope is not None:
            limits = self._envelope.widened(x, limits, self._nearby(self._given_bars, x, values))
        return Prediction(values, *np.clip(limits, *fit.likelihood.support))

    def scatter(self, x: Columns, values: Array) -> Array:
        """The standard deviation of a new measurement, taken to be like its neighbours."""
        return self._new_point(x, values)[0]

    def in_gap(self, x: Columns) -> Flags:
        """Where a smoother has no points to follow. A model says what happens there."""
        none = np.zeros((self.fit.data.batch, next(iter(x.values())).shape[1]), bool)
        return np.any([none, *(one.in_gap(x[name]) for name, one in self._spacings.items())], 0)

    def _std(self, x: Columns, values: Array) -> Array:
        std = self.fit.curve.std(x)
        if len(self._spacings) != 1:
            return std
        [(name, spacing)] = self._spacings.items()
        return np.fmax(std, spacing.interpolation_error(x[name], values, self.fit.fitted))

    def _critical(self, dof: Array, values: Array) -> Array:
        task = self.fit.task
        return critical(task.growth.lessened(dof, values) if task.growth else dof, task.confidence)

    def _new_point(self, x: Columns, values: Array) -> tuple[Array, Array]:
        """Its standard deviation, and the degrees of freedom of that."""
        fit, scale, dof = self.fit, self.fit.scale[:, None], self.fit.dof[:, None]
        if fit.task.growth and not fit.task.method.correlated:
            scale, nearby = fit.growth_scale[:, None], fit.task.growth.sd(values)
        else:
            nearby = self._nearby(self.error_bars, x, values)
            if self._local is not None:
                uneven, (sd, fewer) = self._local.uneven[:, None], self._local.at(x, values)
                scale, dof = np.where(uneven, sd, scale), np.where(uneven, np.fmin(fewer, dof), dof)
        if fit.likelihood.robust:
            dof = np.minimum(dof, _MEDIAN_EFFICIENCY * (fit.data.n - fit.complexity[:, None]))
        return scale * fit.likelihood.new_point(values, nearby), dof

    def _nearby(self, bars: tuple[Array, Array] | None, x: Columns, values: Array) -> Array:
        if bars is None:
            return np.ones(values.shape)
        return interpolate(np.broadcast_to(_place(self.fit.data, x, values), values.shape), *bars)

    @cached_property
    def _local(self) -> LocalScatter | None:
        fit = self.fit
        if fit.task.method.correlated or not (fit.allows_uneven_scatter or fit.likelihood.robust):
            return None
        local = LocalScatter(fit.data.x, fit.fitted, fit.residuals, fit.scale, fit.complexity)
        return local if local.uneven.any() else None

    @cached_property
    def _spacings(self) -> dict[str, Spacing]:
        names = () if self.fit.parametric else self.fit.data.numeric
        return {name: Spacing(self.fit.data.x[name]) for name in names}

    @cached_property
    def _envelope(self) -> Envelope | None:
        fit = self.fit
        if not isinstance(fit.curve, Kriging):
            return None
        parameters = fit.curve.trend.observed.parameters
        held = parameters.shared | np.isin(parameters.names, list(fit.task.spec.prior))
        held = held | parameters.at_bound(fit.curve.trend.beta)
        return Envelope(fit.curve, critical(fit.dof, fit.task.confidence), held)

    @cached_property
    def _given_bars(self) -> tuple[Array, Array] | None:
        if (bars := given_errors(self.fit.data)) is None:
            return None
        return _in_order(self.fit, bars / np.sqrt(np.mean(bars**2, axis=1, keepdims=True)))


def _in_order(fit: Fit, errors: Array) -> tuple[Array, Array]:
    """Each point's place and error, in order of place."""
    places = _place(fit.data, fit.data.x, None if len(fit.data.x) == 1 else fit.fitted)
    errors = np.broadcast_to(errors, places.shape)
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
