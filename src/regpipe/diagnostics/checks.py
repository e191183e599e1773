"""All the checks on one fit, each run when first asked for."""

from functools import cached_property

import numpy as np

from regpipe.diagnostics import joint, noise, parameters, patterns, points
from regpipe.diagnostics.finding import Finding
from regpipe.diagnostics.pooled import Pooled, pooled
from regpipe.diagnostics.residuals import Residuals
from regpipe.diagnostics.swing import swing
from regpipe.fitting.fit import Fit
from regpipe.types import Array

_FURTHER = (
    noise.taken,
    noise.bias,
    noise.uneven_scatter,
    points.outlier,
    points.influence,
    points.heavy_tails,
)
_OF_PARAMETERS = (
    parameters.collinearity,
    parameters.better_than_start,
    parameters.equivalent,
    parameters.prior,
)


class Checks:
    def __init__(self, fit: Fit, leverage: Array | None = None) -> None:
        self.residuals = Residuals(fit, fit.part.leverage if fit.part else leverage)

    @cached_property
    def pooled(self) -> Pooled:
        return pooled(self.residuals)

    @cached_property
    def decisive(self) -> list[Finding]:
        """Those on which a verdict rests."""
        found = [
            joint.joint(self.residuals),
            patterns.lack_of_fit(self.residuals, self.pooled),
            noise.error_bars(self.residuals),
            patterns.autocorrelation(self.residuals),
            parameters.sharing(self.residuals),
        ]
        return [finding for finding in found if finding]

    @cached_property
    def swing(self) -> Finding | None:
        return swing(self.residuals)

    @cached_property
    def findings(self) -> list[Finding]:
        others = [self.swing, *(check(self.residuals) for check in _FURTHER)]
        fit = self.residuals.fit
        whole = Residuals(fit.whole) if fit.part else self.residuals
        others += [check(whole) for check in _OF_PARAMETERS]
        return self.decisive + [finding for finding in others if finding]

    @property
    def warnings(self) -> Array:
        raised = [finding.raised for finding in self.findings if finding.level == "warning"]
        return np.sum(raised, axis=0, dtype=float)
