"""Normal priors: each is one more measurement, of a parameter."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.batches import take
from regpipe.objective.observed import Observed
from regpipe.objective.terms import Penalty
from regpipe.types import Array, Flags, Indices


@dataclass(frozen=True)
class Prior:
    """On the parameters in the user's terms. Arrays are (batch or 1, p)."""

    mean: Array
    sd: Array  # infinite where there is none
    given: Flags  # (p,): by the user; the others are defaults
    groups: int  # that divide among them the prior of a shared parameter
    agreement: Array  # the p-value of each given mean, against the fit without priors

    def take(self, members: Indices) -> "Prior":
        mean, sd = take(self.mean, members), take(self.sd, members)
        return replace(self, mean=mean, sd=sd, agreement=self.agreement[members])

    def penalty(self, observed: Observed, weight: Array) -> Penalty:
        """The term to add to `observed`, where a standard deviation counts for `weight`."""
        parameters, rows = observed.parameters, np.isfinite(self.sd).any(axis=0)
        shares = np.where(parameters.shared, self.groups**-0.5, 1)
        weights = (weight[:, None] * shares / self.sd)[:, rows]
        design = observed.model.transform[:, rows].mT * weights[:, None, :]
        return Penalty(parameters, design, self.mean[:, rows] * weights)
