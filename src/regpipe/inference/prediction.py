"""The curve at new points, with intervals for the curve and for a new measurement."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from regpipe.distributions import critical
from regpipe.fitting.covariance import points_behind
from regpipe.fitting.fit import Fit
from regpipe.fitting.sparsity import dof_of_points
from regpipe.gp.kriging import Kriging
from regpipe.gp.rivals import Envelope
from regpipe.gp.summary import given_errors
from regpipe.inference.breaks import BreakProfile
from regpipe.inference.gaps import OUTLINE, Spacing, outline
from regpipe.inference.local_scatter import LocalScatter, interpolate
from regpipe.objective.basis import Basis
from regpipe.objective.likelihoods.counts import Binomial, Poisson
from regpipe.qr import invert, r_factor
from regpipe.types import Array, Columns, Dataset, Flags

_SUPPORTS = {family.label: family.support for family in (Poisson, Binomial)}
_AMPLE = 2_000  # points, among which no part of a curve rests on few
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
        self.z = float(ndtri((1 + fit.task.confidence) / 2))
        weights = fit.likelihood.independent(fit.noise).weights
        self.error_bars = None if weights is None else _in_order(fit, 1 / weights)

    def __call__(self, x: Columns, share: Array | float = 1.0) -> Prediction:
        """The new measurement has this `share` of one reading's variance, as a mean may."""
        fit, values = self.fit, self.fit.curve.values(x)
        std, (scatter, dof) = self._std(x, values), self.new_point(x, values)
        scatter = scatter * np.sqrt(share)
        curve = self._critical(self._curve_dof(x), values) * std
        new = np.maximum(self._critical(dof, values) * np.hypot(std, scatter), curve)
        limits = fit.likelihood.bands(values, curve, new, scatter, self.z)
        if self._envelope is not None:
            bars = self._nearby(self._given_bars, x, values) * np.sqrt(share)
            limits = self._envelope.widened(x, limits, bars)
        for profile in self._steps:
            shifts = np.nan_to_num(profile.shifts(fit, x))
            down, up = np.minimum(shifts.min(axis=0), 0), np.maximum(shifts.max(axis=0), 0)
            limits = limits + np.array([down, up, down, up])
        # Counts keep their range even under a method that takes them as Gaussian.
        support = _SUPPORTS.get(fit.noise_kind, fit.likelihood.support)
        estimate = values if fit.parametric else np.clip(values, *support)
        return Prediction(estimate, *np.clip(limits, *support))

    def scatter(self, x: Columns, values: Array) -> Array:
        """The standard deviation of a new measurement, taken to be like its neighbours."""
        return self.new_point(x, values)[0]

    def in_gap(self, x: Columns) -> Flags:
        """Where a smoother has no points to follow. A model says what happens there."""
        none = np.zeros((self.fit.data.batch, next(iter(x.values())).shape[1]), bool)
        return np.any([none, *(one.in_gap(x[name]) for name, one in self._spacings.items())], 0)

    def _std(self, x: Columns, values: Array) -> Array:
        std = self.fit.curve.std(x)
        if len(self._spacings) != 1:
            return std
        [(name, spacing)] = self._spacings.items()
        return np.hypot(std, spacing.interpolation_error(x[name], values))

    def _curve_dof(self, x: Columns) -> Array:
        """A robust fit's errors are rough where the curve rests on few points."""
        fit, curve = self.fit, self.fit.parametric
        if curve is not None and curve.dof_of is not None:
            return curve.dof_of(curve.model.linearise(x, curve.beta)[1])
        if curve is None or self._basis is None:
            return fit.dof[:, None]
        directions = curve.model.linearise(x, curve.beta)[1].mT @ self._basis.inverse.root
        points = points_behind(directions, self._basis.columns)
        fewer = np.fmin(dof_of_points(points, fit.likelihood.quantile), fit.dof[:, None])
        return np.where(np.isnan(fit.dof)[:, None], np.nan, fewer)

    @cached_property
    def _basis(self) -> Basis | None:
        fit, curve = self.fit, self.fit.parametric
        rough = fit.likelihood.robust and fit.allows_uneven_scatter and fit.data.n <= _AMPLE
        if curve is None or not rough or curve.linearised.stack.coupled:
            return None
        return Basis.of(np.nan_to_num(curve.observed.whitened(curve.beta)[1], posinf=0, neginf=0))

    def _critical(self, dof: Array, values: Array) -> Array:
        task = self.fit.task
        return critical(task.growth.lessened(dof, values) if task.growth else dof, task.confidence)

    def new_point(self, x: Columns, values: Array) -> tuple[Array, Array]:
        """Its standard deviation, and the degrees of freedom of that."""
        fit, dof = self.fit, self.fit.dof[:, None]
        if fit.task.growth and not fit.task.method.correlated:
            scale, nearby = fit.growth_scale[:, None], fit.task.growth.sd(values)
        else:
            scale, nearby = fit.scale[:, None], self._nearby(self.error_bars, x, values)
        if (local := self._local) is not None:
            uneven, (sd, fewer) = local.uneven[:, None], local.at(x, values)
            # A median says too little of the tails, in which new points fall too.
            even = np.maximum(scale, local.overall) if fit.likelihood.robust else scale
            scale, dof = np.where(uneven, sd, even), np.where(uneven, np.fmin(fewer, dof), dof)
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
        residuals, scale = fit.residuals, fit.scale
        if fit.task.growth:  # what that leaves unexplained
            residuals, scale = fit.misses / fit.task.growth.sd(fit.fitted), fit.growth_scale
        return LocalScatter(fit.data.x, fit.fitted, residuals, scale, fit.complexity)

    @cached_property
    def _steps(self) -> list[BreakProfile]:
        return BreakProfile.each(self.fit, kinks=False)

    @cached_property
    def _spacings(self) -> dict[str, Spacing]:
        fit = self.fit
        names = () if fit.parametric else fit.data.numeric
        if len(fit.data.x) == 1 and names and fit.data.batch == 1 and fit.data.n > 4 * OUTLINE:
            data = fit.data.points(outline(fit.data.x[names[0]][0])[None])
            fitted = fit.curve.values(data.x)
            return {names[0]: Spacing(data.x[names[0]], fitted, data.misses(fitted))}
        return {name: Spacing(fit.data.x[name], fit.fitted, fit.misses) for name in names}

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
