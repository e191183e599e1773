"""Estimates, errors and intervals of the parameters and of what is derived from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from regpipe.distributions import two_sided
from regpipe.expressions.nodes import Node, names
from regpipe.fitting.fit import Fit
from regpipe.fitting.steps import has_steps
from regpipe.inference.breaks import allowing_for_breaks
from regpipe.inference.profile import Profile
from regpipe.inference.quantities import Wald
from regpipe.inference.resampling import replicates, shared_replicates
from regpipe.inference.residual_sd import residual_sd, with_error_of_sd
from regpipe.inference.shared_profile import shared_limits
from regpipe.models.breaks import breaks_of
from regpipe.models.definitions import SCATTER
from regpipe.objective.parameters import Parameters
from regpipe.solvers.solution import Stop
from regpipe.types import Array, Flags, Texts


@dataclass(frozen=True)
class Intervals:
    """Arrays are (batch, m): the free parameters, then the derived quantities."""

    estimate: Array
    std_error: Array
    lower: Array
    upper: Array
    p_value: Array
    interval: Texts  # of which kind
    unbounded: Flags  # the profile shows that the data allow values without limit
    lost: Flags  # the search for a limit failed, so it is given as infinite


@dataclass(frozen=True)
class Inference:
    """For the fits that came from one minimum. They share their profiles and replicates."""

    fits: Sequence[Fit]
    derived: Mapping[str, Node]

    @cached_property
    def walds(self) -> list[Wald]:
        trees = tuple(self.derived.values())
        return [
            Wald.of(fit.whole, trees, sd) for fit, (sd, _) in zip(self.fits, self.sds, strict=True)
        ]

    @cached_property
    def intervals(self) -> list[Intervals]:
        walds = self.walds
        chosen = [_to_profile(f.whole, wald) for f, wald in zip(self.fits, walds, strict=True)]
        if self.fits[0].task.spec.shared:
            profiled = shared_limits(walds, chosen, self.fits[0].task.spec.intervals == "profile")
        else:
            profiled = [Profile(walds[0], walds[0].curve.objective).limits(chosen[0])]
        return [
            self._intervals(k, *parts)
            for k, parts in enumerate(zip(walds, chosen, profiled, strict=True))
        ]

    @cached_property
    def sds(self) -> list[tuple[Array, Array]]:
        """`residual_sd` and its degrees of freedom, if a derived value uses it."""
        used = any(SCATTER.name in names(tree) for tree in self.derived.values())
        return [residual_sd(fit) if used else (fit.scale, fit.dof) for fit in self.fits]

    @cached_property
    def _shared_replicates(self) -> list[Array]:
        return shared_replicates(self.fits)

    def _intervals(self, place: int, wald: Wald, chosen: Flags, profiled: Array) -> Intervals:
        fit, value, error = self.fits[place].whole, wald.value, wald.error
        spec, bayesian, bounds = (
            fit.task.spec,
            fit.task.method.bayesian,
            wald.curve.observed.parameters,
        )
        limits = np.stack([value - wald.critical * error, value + wald.critical * error])
        kind = np.full(value.shape, "credible" if bayesian else "wald", dtype=object)
        if spec.intervals == "bootstrap":
            kind[:] = "bootstrap"
            for member in np.flatnonzero(fit.usable).tolist():
                drawn = (
                    self._shared_replicates[place][member]
                    if spec.shared
                    else replicates(fit, member)
                )
                finite = np.isfinite(error[member])
                draws = wald.quantities.take(np.array([member])).values(drawn)
                found = _percentiles(draws, wald.critical[member], fit.task.confidence)
                limits[:, member, finite] = found[:, finite]
        lost = np.zeros(limits.shape, bool)
        if spec.intervals in (None, "profile"):
            limits[:, chosen], kind[chosen] = profiled[:, chosen], "profile"
            lost = np.isnan(profiled) & chosen
            limits[0, lost[0]], limits[1, lost[1]] = -np.inf, np.inf
        unbounded = np.isinf(profiled).any(axis=0)
        if breaks_of(wald.curve.model).each:
            error, limits, scanned = allowing_for_breaks(fit, wald, limits)
            every = scanned.any(axis=1, keepdims=True) & (spec.intervals in (None, "profile"))
            kind[(scanned | every) & (not bayesian)] = "profile"
            unbounded |= scanned & np.isinf(_within(limits, bounds)).any(axis=0)
        if wald.quantities.uses_sd.any():
            dof = self.sds[place][1]
            error, limits = with_error_of_sd(wald, dof, fit.task.confidence, error, limits)
        limits = _within(limits, bounds)
        error = np.where(unbounded & (error > np.abs(value)), np.inf, error)
        tested = np.isfinite(error) & (not bayesian)
        t = np.where(value == 0, 0, value / error)  # an exact fit has errors of 0 too
        p_value = np.where(tested, two_sided(t, wald.dof), np.nan)
        return Intervals(value, error, limits[0], limits[1], p_value, kind, unbounded, lost.any(0))


def _within(limits: Array, bounds: Parameters) -> Array:
    p = len(bounds)
    return np.concatenate([bounds.clip(limits[:, :, :p]), limits[:, :, p:]], axis=2)


def may_be_unbounded(fit: Fit) -> bool:
    """Whether a profile may find a parameter to have no limit."""
    if (curve := fit.parametric) is None or curve.objective.linear:
        return False
    return _profiled(fit) or bool(breaks_of(curve.model).each)


def _profiled(fit: Fit) -> bool:
    """Whether limits are taken from the deviance's own shape, or checked against it."""
    spec, likelihood = fit.task.spec, fit.likelihood
    by_default = likelihood.profiled and spec.standard_errors != "hc3"
    by_default &= not (spec.shared and likelihood.quadratic)
    return spec.intervals == "profile" or by_default


def _to_profile(fit: Fit, wald: Wald) -> Flags:
    curve, spec = wald.curve, fit.task.spec
    chosen = np.isfinite(wald.error) & (wald.error > 1e-12 * np.abs(wald.value)) & _profiled(fit)
    chosen &= ((curve.solution.stop == Stop.CONVERGED) & ~wald.exact)[:, None]
    # Along the position of a step the cost has no slope to follow. It is scanned instead.
    chosen &= ~has_steps(curve)[:, None]
    if spec.intervals == "profile" or not chosen.any():
        return chosen
    if curve.objective.linear and not spec.bounds:
        chosen[:, : curve.beta.shape[1]] = False  # Wald's are exact
    if spec.intervals is not None:
        chosen &= wald.error > np.abs(wald.value)  # only to learn if they are undetermined
    if spec.shared:  # one group's cost cannot show whether Wald's limits would do
        return chosen
    # One kind of interval for all of a fit's quantities is easier to read and to cite.
    return chosen & Profile(wald, curve.objective).bends(chosen).any(axis=1, keepdims=True)


def _percentiles(draws: Array, critical: Array, confidence: float) -> Array:
    """Percentile limits, stretched as Student's t stretches the normal, as small samples need."""
    tail = (1 - confidence) / 2
    found = np.full((3, len(critical)), np.nan)
    for j, column in enumerate(draws.T):
        usable = column[np.isfinite(column)]
        if len(usable) > len(column) / 2:
            found[:, j] = np.quantile(usable, [tail, 1 - tail, 0.5])
    return found[2] + (found[:2] - found[2]) * critical / -ndtri(tail)
