"""What every method gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from regpipe.fitting.task import Task
from regpipe.objective.curve import Curve, ParametricCurve
from regpipe.objective.errors_in_x import ErrorsInX
from regpipe.objective.likelihoods.base import Extra, Likelihood, Scatter
from regpipe.objective.likelihoods.gaussian import EVEN
from regpipe.objective.noise import Noise
from regpipe.objective.prior import Prior
from regpipe.objective.robust_scale import robust_scale
from regpipe.objective.stack import Linearised
from regpipe.objective.terms import Objective
from regpipe.solvers.solution import Solution
from regpipe.types import Array, Dataset, Flags, Indices

# Which members, and a sentence for them or a way to word one for each.
Note = tuple[Flags, str | Callable[[int], str]]


@dataclass(frozen=True)
class SharingTest:
    """Of the shared parameters against separate fits: F, or chi-squared under a known scale."""

    statistic: float
    p_value: float


@dataclass(frozen=True)
class Parametric(ParametricCurve):
    """The curve of a fit with a model, and how it came about."""

    solution: Solution
    linearised: Linearised  # all the batches that were fitted with this one
    place: int  # among those
    dof: Array | None = None  # (batch, p), if the parameters do not all have the fit's
    # Of any m quantities, from their gradients, where the errors rest on several scales.
    dof_of: Callable[[Array], Array] | None = None

    @property
    def objective(self) -> Objective:
        """The term of the data, and that of any priors."""
        return self.linearised.stack.objectives[self.place]

    @property
    def prior(self) -> Prior | None:
        priors = self.linearised.stack.priors
        return priors[self.place] if priors else None

    @property
    def r_factor(self) -> Array:
        """R of the whitened Jacobian, (batch, p, p)."""
        return self.linearised.r_factors[self.place][:, :-1, :-1]


@dataclass(frozen=True)
class Part:
    """What ties one response's fit to the joint fit that it was cut from."""

    whole: "Fit"  # of the stacked responses
    leverage: Array
    refit: Callable[[Dataset, Indices], "Fit"]  # as `inference.resampling.refit`


@dataclass(frozen=True)
class Fit:
    """One method's answer for a batch. Arrays have the batch as their first axis."""

    data: Dataset
    task: Task
    likelihood: Likelihood
    curve: Curve  # what predicts
    scatter: Scatter
    complexity: Array  # the (effective) number of parameters of the curve
    parametric: Parametric | None = None  # a smoother has none
    log_evidence: Array | None = None
    sharing: SharingTest | None = None
    allows_uneven_scatter: bool = False  # in its standard errors
    extras: Mapping[str, Extra] = field(default_factory=dict)
    doubts: Mapping[int, str] = field(default_factory=dict)  # by member: the cause and a remedy
    failures: Mapping[int, str] = field(default_factory=dict)  # likewise; its numbers are void
    part: Part | None = None

    @property
    def whole(self) -> "Fit":
        """The fit that has all the parameters: this one, unless it is part of a joint fit."""
        return self.part.whole if self.part else self

    @property
    def scale(self) -> Array:
        return self.scatter.scale

    @property
    def dof(self) -> Array:
        return self.scatter.dof

    @cached_property
    def loglik(self) -> Array | None:
        if (curve := self.parametric) is None or self.task.refit:
            return None
        logliks = curve.linearised.log_likelihoods
        return logliks[curve.place] if logliks else None

    @property
    def criterion(self) -> str:
        """As the likelihood's; empty where the fit minimises something else, or nothing."""
        criterion, curve = self.likelihood.criterion, self.parametric
        if curve is None or self.task.spec.prior or not criterion:
            return ""
        return f"{criterion} and of x" if isinstance(curve.observed, ErrorsInX) else criterion

    @property
    def noise_kind(self) -> str:
        """As in the `noise` column."""
        data, likelihood = self.data, self.likelihood
        if self.task.growth or likelihood.label or likelihood.criterion == EVEN:
            return "growing" if self.task.growth else likelihood.label or EVEN
        if data.y_error is None and data.covariance is None and not likelihood.follows_curve:
            return EVEN
        as_typed = data.stated.noise == "auto" or self.task.method.weighs_by_readings
        return "given" if as_typed else data.stated.noise

    @cached_property
    def growth_scale(self) -> Array:
        """What multiplies the variance function that was found, to give y's standard deviation."""
        if self.data.y_error is not None or self.data.loss_unit is None:
            return self.scale
        return robust_scale(self.misses / self.data.loss_unit)

    @property
    def trend(self) -> Curve:
        """The model alone, without what a `gp` curve adds from neighbouring residuals."""
        return self.parametric or self.curve

    @cached_property
    def usable(self) -> Flags:
        return ~np.isin(np.arange(self.data.batch), list(self.failures))

    @cached_property
    def fitted(self) -> Array:
        return self.trend.values(self.data.x)

    @property
    def misses(self) -> Array:
        """y less the curve, in y's own units."""
        return self.data.misses(self.fitted)

    @cached_property
    def noise(self) -> Noise:
        """About the fitted curve."""
        if self.parametric is None:
            return self.likelihood.noise
        return self.parametric.observed.noise_at(self.parametric.beta)

    @cached_property
    def residuals(self) -> Array:
        """Whitened, but not divided by the scale."""
        if self.parametric is None:
            return self.noise.whiten(self.misses)
        if self.likelihood.quadratic or self.likelihood.robust:
            return self.parametric.linearised.pearson[self.parametric.place]
        # Dealt out along x, so that the order of the file does not matter.
        uniform, n = np.empty(self.data.y.shape), self.data.n
        shuffled = (np.random.default_rng(0).permutation(n)[None] + 0.5) / n
        np.put_along_axis(uniform, self.data.order, shuffled, axis=1)
        return self.likelihood.quantile_residuals(self.data.y, self.fitted, uniform)


def noted(notes: Iterable[Note], earlier: Mapping[int, str] | None = None) -> dict[int, str]:
    """By member, the sentences that apply to it."""
    found = dict(earlier or {})
    for members, message in notes:
        for member in np.flatnonzero(members).tolist():
            sentence = message if isinstance(message, str) else message(member)
            found[member] = f"{found.get(member, '')} {sentence}".strip()
    return found
