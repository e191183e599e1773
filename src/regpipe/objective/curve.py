"""A fitted curve, which predicts and knows its own errors."""

from dataclasses import dataclass
from typing import Protocol

from regpipe.models.base import Model
from regpipe.objective.observed import Observed
from regpipe.qr import Covariance
from regpipe.types import Array, Columns


class Curve(Protocol):
    """Columns of `x` are (batch, m), or (1, m) for all members; results are (batch, m)."""

    def values(self, x: Columns) -> Array: ...

    def std(self, x: Columns) -> Array:
        """The standard error of `values`."""


@dataclass(frozen=True)
class ParametricCurve:
    """A model at its fitted parameters. `beta` and its covariance are in the model's coordinates,
    which may be centred.
    """

    observed: Observed
    beta: Array  # (batch, p)
    reported: Array  # the same in the user's terms
    covariance: Covariance

    @property
    def model(self) -> Model:
        return self.observed.model

    def values(self, x: Columns) -> Array:
        own = x is self.observed.x
        return self.observed.values(self.beta) if own else self.model.values(x, self.beta)

    def std(self, x: Columns) -> Array:
        return self.covariance.std(self.model.linearise(x, self.beta)[1])

    @property
    def errors(self) -> Array:
        """The standard errors of `reported`; infinite for an undetermined parameter."""
        return self.covariance.std(self.model.transform.mT)
