"""Estimates, errors and intervals of the parameters and of what is derived from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from regpipe.config.schema import FitSpec
from regpipe.expressions.nodes import Node
from regpipe.inference.distributions import critical, two_sided
from regpipe.inference.fit import Fit
from regpipe.inference.profile import Profile
from regpipe.inference.quantities import Quantities
from regpipe.models.linear import Linear
from regpipe.solvers.problem import Stop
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


def intervals(
    fit: Fit,
    spec: FitSpec,
    derived: Mapping[str, Node],
    confidence: float,
    replicates: Callable[[int], Array],
) -> Intervals:
    """`replicates(member)` gives that member's bootstrap parameters, if they are needed."""
    estimate = fit.estimate
    assert estimate is not None
    problem, p = estimate.problem, estimate.reported.shape[1]
    quantities = Quantities(problem.model.parameters, tuple(derived.values()), estimate.transform)
    value = quantities.values(estimate.reported)
    error = estimate.covariance.std(quantities.gradients(estimate.solution.beta))
    dof = np.repeat(fit.dof[:, None], value.shape[1], axis=1)
    if estimate.dof is not None and p:
        dof[:, :p], dof[:, p:] = estimate.dof, estimate.dof.min(axis=1, keepdims=True)
    reach = critical(dof, confidence)
    limits = np.stack([value - reach * error, value + reach * error])
    kind = np.full(value.shape, "credible" if spec.method == "bayes" else "wald", dtype=object)
    if spec.intervals == "bootstrap":
        kind[:] = "bootstrap"
        for member in set(range(len(value))) - set(fit.failures):
            draws = quantities.values(replicates(member))
            finite = np.isfinite(error[member])
            limits[:, member, finite] = _percentiles(draws, reach[member])[:, finite]
    profile = Profile(estimate, quantities, fit.scale, value, error, reach)
    chosen = _to_profile(profile, fit, spec)
    profiled = profile.limits(chosen)
    if spec.intervals in (None, "profile"):
        limits[:, chosen], kind[chosen] = profiled[:, chosen], "profile"
    limits[:, :, :p] = np.clip(limits[:, :, :p], problem.lower, problem.upper)
    unbounded = np.isinf(profiled).any(axis=0)
    error = np.where(unbounded & (error > np.abs(value)), np.inf, error)
    tested = np.isfinite(error) & (spec.method != "bayes")
    p_value = np.where(tested, two_sided(value / error, dof), np.nan)
    return Intervals(value, error, limits[0], limits[1], p_value, kind, unbounded)


def _to_profile(profile: Profile, fit: Fit, spec: FitSpec) -> Flags:
    estimate = profile.estimate
    chosen = np.isfinite(profile.error) & (profile.error > 1e-12 * np.abs(profile.value))
    chosen &= (estimate.solution.stop == Stop.CONVERGED)[:, None]
    by_squares = fit.family == spec.method or spec.method == "odr"
    if not by_squares or spec.standard_errors == "hc3" or spec.shared:
        return np.zeros_like(chosen)  # these errors do not come from the cost's own shape
    if spec.intervals == "profile":
        return chosen
    if isinstance(estimate.problem.model, Linear) and spec.method != "odr" and not spec.bounds:
        chosen[:, : estimate.reported.shape[1]] = False  # Wald's are exact
    if spec.intervals is not None:
        chosen &= profile.error > np.abs(profile.value)  # only to learn if they are undetermined
    # One kind of interval for all of a fit's quantities is easier to read and to cite.
    return chosen & profile.bends(chosen).any(axis=1, keepdims=True)


def _percentiles(draws: Array, reach: Array) -> Array:
    """Percentile limits, widened as Student's t widens the normal, which small samples need."""
    tails = ndtr(-np.nan_to_num(reach))
    limits = np.full((2, len(reach)), np.nan)
    for j, column in enumerate(draws.T):
        usable = column[np.isfinite(column)]
        if len(usable) > len(column) / 2:
            limits[:, j] = np.quantile(usable, [tails[j], 1 - tails[j]])
    return limits
