"""Limits that allow for the position of a step or a kink, from its profile over the gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from regpipe.batches import blocks
from regpipe.distributions import critical
from regpipe.fitting.fit import Fit
from regpipe.fitting.steps import has_steps
from regpipe.inference.quantities import Quantities, Wald
from regpipe.models.breaks import breaks_of
from regpipe.qr import invert
from regpipe.solvers.breaks import Scan
from regpipe.types import Array, Columns, Flags, Indices

_BESIDE = 1e-9  # of a gap: how near to a point a step is fitted
_MOST_POINTS = 2_000  # with more, the profile of a kink is smooth
_CELLS = 500_000
_NOTICEABLE = 0.1  # standard errors, by which a limit must move to be replaced
_SIDES = np.array([-1.0, 1.0])[:, None, None]


@dataclass(frozen=True)
class BreakProfile:
    """The fits with one break in each place that the data allow. Arrays are (batch, places)."""

    scan: Scan
    beta: Array  # (batch, p): the best
    betas: Array  # (batch, places, p); the best again where the place is rejected
    rise: Array  # of the deviance, in chi-squared
    endless: Flags  # (2, batch): it may lie below all the points, or above them
    scale: Array  # (batch,): what multiplies the errors at a scale of 1

    @classmethod
    @np.errstate(all="ignore")
    def each(cls, fit: Fit, kinks: bool = True) -> list["BreakProfile"]:
        curve = fit.parametric
        if curve is None or fit.task.spec.shared or not breaks_of(curve.model).each:
            return []
        objective, dispersion = curve.objective, fit.scatter.dispersion
        if fit.likelihood.quantile is not None:  # its loss is no deviance
            objective = curve.observed.approximation()
            dispersion = objective.squares(curve.beta) / (fit.data.n - fit.complexity)
        dispersion = np.fmax(dispersion, curve.observed.rounding)
        scans = Scan.each(curve.observed, objective, len(curve.beta))
        wanted = [scan for scan in scans if scan.may_jump or (kinks and fit.data.n <= _MOST_POINTS)]
        return [cls._of(fit, scan, curve.beta, dispersion) for scan in wanted]

    @classmethod
    def _of(cls, fit: Fit, scan: Scan, beta: Array, dispersion: Array) -> "BreakProfile":
        assert fit.parametric is not None
        gaps, shares = scan.gaps.scanned(scan.position(beta), everywhere=True), np.array([0.5])
        if scan.may_jump:
            shares = np.array([_BESIDE, 1 - _BESIDE])
        gaps, shares = np.repeat(gaps, len(shares), axis=1), np.tile(shares, gaps.shape[1])
        betas, squares = scan.fits(beta, scan.gaps.at(gaps, shares))
        if scan.may_jump:
            ends = scan.gaps.at(gaps, np.rint(shares)).ravel()
            betas = scan.moved(betas.reshape(len(ends), -1), ends).reshape(betas.shape)
        least = np.minimum(squares.min(axis=1), scan.objective.squares(beta))
        rise = (squares - least[:, None]) / dispersion[:, None]
        allowed = rise < _threshold(fit, scan.may_jump & has_steps(fit.parametric))[:, None]
        # A place that a bound kept it from was not tried.
        bounded = scan.objective.parameters.at_bound(betas)[:, :, scan.breaks.movers[scan.which]]
        outside = np.stack([gaps == 0, gaps == scan.gaps.count - 1]) & allowed & ~bounded
        betas = np.where(allowed[:, :, None], betas, beta[:, None])
        rise = np.where(allowed, rise, np.inf)
        return cls(scan, beta, betas, rise, outside.any(axis=2), np.sqrt(dispersion))

    def span(self, quantities: Quantities) -> Array:
        """The least and the greatest of each quantity among the allowed fits, (2, batch, m)."""
        values = self._values(quantities)
        return np.stack([np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)])

    def excess(self, quantities: Quantities, t: Array) -> Array:
        """How much farther each quantity can go than with the break held, (2, batch, m).

        In each place the other parameters may use what is left of the critical rise.
        """
        batch, places, p = self.betas.shape
        owners, flat = np.repeat(np.arange(batch), places), self.betas.reshape(-1, p)
        errors = np.zeros((batch * places, t.shape[1]))
        near = np.flatnonzero(self.rise < t.max(axis=1, keepdims=True) ** 2)
        for part in blocks(len(near), _CELLS // self.scan.objective.n):
            errors[near[part]] = self._errors(quantities, owners[near[part]], flat[near[part]])
        room = np.sqrt(np.maximum(t[:, None] ** 2 - self.rise[:, :, None], 0))
        margin = room * np.nan_to_num(errors, posinf=0).reshape(room.shape)
        held = t * np.nan_to_num(self.held_errors(quantities), posinf=0)
        change = self._values(quantities) - quantities.at(self.beta)[:, None]
        reach = [np.fmax.reduce(side * change + margin, axis=1) for side in (-1, 1)]
        return np.fmax(reach - held, 0)

    def held_errors(self, quantities: Quantities) -> Array:
        return self._errors(quantities, np.arange(len(self.beta)), self.beta)

    def unbounded(self, quantities: Quantities) -> Flags:
        """The limits that go with the break beyond the points, (2, batch, m)."""
        scan, position = self.scan, self.scan.position(self.beta)
        step = 1e-3 * (scan.gaps.ends[:, 1] - scan.gaps.ends[:, 0])
        change = quantities.at(scan.moved(self.beta, position + step)) - quantities.at(self.beta)
        rises, falls = (
            sign * change > 1e-12 * np.abs(quantities.at(self.beta)) for sign in (1, -1)
        )
        below, above = self.endless[:, :, None]
        return np.stack([(below & rises) | (above & falls), (above & rises) | (below & falls)])

    def shifts(self, fit: Fit, x: Columns) -> Array:
        """The change in the curve with the break at each end of its interval, (2, batch, m)."""
        assert fit.parametric is not None
        model = fit.parametric.model
        ends = [model.values(x, self.scan.moved(self.beta, end)) for end in self._interval]
        return (np.array(ends) - model.values(x, self.beta)) * has_steps(fit.parametric)[:, None]

    @cached_property
    def _interval(self) -> Array:
        """Just inside its ends, which are points that the break does not pass."""
        flat = self.betas.reshape(-1, self.beta.shape[1])
        positions = self.scan.position(flat).reshape(self.rise.shape)
        low, high = positions.min(axis=1), positions.max(axis=1)
        return np.array([np.nextafter(low, high), np.nextafter(high, low)])

    def _values(self, quantities: Quantities) -> Array:
        owners = np.repeat(np.arange(len(self.beta)), self.rise.shape[1])
        values = quantities.take(owners).at(self.betas.reshape(len(owners), -1))
        return values.reshape(*self.rise.shape, -1)

    def _errors(self, quantities: Quantities, owners: Indices, beta: Array) -> Array:
        """Standard errors with the breaks held."""
        scan = self.scan.take(owners)
        placed = scan.placed(beta)
        gradients = quantities.take(owners).gradients(beta)
        if not placed.free.any():
            return np.zeros((len(beta), gradients.shape[2]))
        covariance = invert(placed.r_factor(beta[:, placed.free])[:, :-1, :-1])
        return covariance.std(placed.along_free(beta, gradients)) * self.scale[owners, None]


def _threshold(fit: Fit, jumps: Flags) -> Array:
    """The rise that rejects a position. For a step it is Siegmund's, 7.35 at 95%, and not 3.84."""
    level = fit.task.confidence
    t = critical(fit.dof, level)
    return t**2 * np.where(jumps, -2 * np.log(1 - np.sqrt(level)) / ndtri((1 + level) / 2) ** 2, 1)


def allowing_for_breaks(fit: Fit, wald: Wald, limits: Array) -> tuple[Array, Array, Flags]:
    """The errors and the limits once each break may move, and which quantities that has changed."""
    quantities, t, value = wald.quantities, wald.critical, wald.value
    profiles, error, wider = BreakProfile.each(fit), wald.error, limits
    if steps := [profile for profile in profiles if profile.scan.may_jump]:
        excess = np.sum([step.excess(quantities, t) for step in steps], axis=0)
        excess *= has_steps(wald.curve)[:, None]
        # The error of a position alone only stands for its gap, which the excess has exactly.
        position = (steps[0].held_errors(quantities) < 1e-6 * error) & (excess > 0).any(axis=0)
        wider = np.where(position & np.isfinite(error), value, limits) + _SIDES * excess
        error = np.fmax(error, excess.mean(axis=0) / t)
    for profile in profiles:
        low, high = profile.span(quantities)
        wider = np.array([np.minimum(wider[0], low), np.maximum(wider[1], high)])
        wider = np.where(profile.unbounded(quantities), _SIDES * np.inf, wider)
    changed = (np.abs(wider - limits) > _NOTICEABLE * wald.error).any(axis=0)
    return error, np.where(changed, wider, limits), changed
