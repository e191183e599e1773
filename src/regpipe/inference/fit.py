"""What every method gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from regpipe.models.linear import Linear
from regpipe.objective.noise import Noise
from regpipe.qr import Covariance
from regpipe.solvers.problem import Problem, Solution
from regpipe.types import Array, Columns, Dataset, Flags


class Curve(Protocol):
    """Columns of `x` are (batch, m), or (1, m) for all members; results are (batch, m)."""

    def values(self, x: Columns) -> Array: ...

    def std(self, x: Columns) -> Array:
        """The standard error of `values`."""


@dataclass(frozen=True)
class Estimate:
    """Fitted parameters, and the curve that they give.

    The solution and covariance are in the coordinates of `problem.model`, which may be centred.
    """

    problem: Problem
    solution: Solution
    covariance: Covariance
    reported: Array  # (batch, p): the parameters in the user's terms
    dof: Array | None = None  # (batch, p), if the parameters do not all have the fit's

    def values(self, x: Columns) -> Array:
        return self.problem.model.values(x, self.solution.beta)

    def std(self, x: Columns) -> Array:
        return self.covariance.std(self.problem.model.linearise(x, self.solution.beta)[1])

    @cached_property
    def transform(self) -> Array:
        return transform_of(self.problem)

    @property
    def errors(self) -> Array:
        """The standard errors of `reported`; infinite for an undetermined parameter."""
        return self.covariance.std(self.transform.mT)


def transform_of(problem: Problem) -> Array:
    """T, (batch or 1, p, p): the user's parameters are T times those of the problem's model."""
    model = problem.model
    if isinstance(model, Linear) and model.centre is not None:
        return model.transform(model.centre)
    return np.eye(len(model.parameters))[None]


@dataclass(frozen=True)
class Extra:
    """A fitted quantity that is not a parameter of the model. Arrays are (batch,)."""

    kind: str  # "noise" or "tuning"
    estimate: Array
    std_error: Array | None = None
    lower: Array | None = None
    upper: Array | None = None


@dataclass(frozen=True)
class Fit:
    """One method's answer for a batch. Arrays have the batch as their first axis."""

    data: Dataset
    curve: Curve  # what predicts
    noise: Noise
    scale: Array  # the standard deviation of whitened errors: 1 where they are believed
    dof: Array  # for Student's t; infinite where the errors are believed
    complexity: Array  # the (effective) number of parameters of the curve
    estimate: Estimate | None = None  # a smoother has none
    loglik: Array | None = None
    noise_parameters: int = 0  # fitted too, the scale included; AIC and BIC count them
    # Fits with the same family minimise the same sum of squares, and compare by it.
    family: str = ""
    # The standard deviation of a new measurement, from x and the curve there, where that is not
    # the scale times the nearby error bars.
    scatter: Callable[[Columns, Array], Array] | None = None
    extras: Mapping[str, Extra] = field(default_factory=dict)
    details: Mapping[str, Array] = field(default_factory=dict)  # as in `Picture`, by member
    doubts: Mapping[int, str] = field(default_factory=dict)  # by member: the cause and a remedy
    failures: Mapping[int, str] = field(default_factory=dict)  # likewise; its numbers are void

    @property
    def trend(self) -> Curve:
        """The model alone, without what a `gp` curve adds from neighbouring residuals."""
        return self.estimate or self.curve

    @cached_property
    def fitted(self) -> Array:
        return self.trend.values(self.data.x)

    @cached_property
    def residuals(self) -> Array:
        """Whitened, but not divided by the scale."""
        if self.estimate is None or type(self.estimate.problem) is Problem:
            return self.noise.whiten(self.data.y - self.fitted)
        return self.estimate.problem.residuals(self.estimate.solution.beta)

    def with_estimate(self, estimate: Estimate) -> "Fit":
        """With other parameters or errors, which then predict too."""
        return replace(self, curve=estimate, estimate=estimate)

    def doubting(self, members: Flags, message: str | Callable[[int], str]) -> "Fit":
        return replace(self, doubts=noted(self.doubts, members, message))

    def failing(self, members: Flags, message: str | Callable[[int], str]) -> "Fit":
        return replace(self, failures=noted(self.failures, members, message))


def noted(
    notes: Mapping[int, str], members: Flags, message: str | Callable[[int], str]
) -> dict[int, str]:
    """The notes, with a sentence added for each of these members."""
    longer = dict(notes)
    for member in np.flatnonzero(members).tolist():
        sentence = message if isinstance(message, str) else message(member)
        longer[member] = f"{longer.get(member, '')} {sentence}".strip()
    return longer
