"""The fits of a response side by side, and how each compares with each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.distributions import chi2_tail, f_tail, two_sided
from regpipe.results import Assessment, Evidence
from regpipe.rows import NUMBER, column_of
from regpipe.selection.validation import mean_and_error
from regpipe.types import Array, Flags, Texts

# The deviance that one more parameter must gain. AIC's 2 lets noise in three times in ten; a 5%
# lack-of-fit test misses terms that are four standard errors from zero.
PENALTY = 5.5
HELD_OUT_ALPHA = 0.005
# A formula says more than a smoother, so any formula counts as the simpler. Among smoothers,
# effective parameters are too rough a measure to choose by.
SMOOTHER_SIZE = 1e9


@dataclass(frozen=True)
class Rivals:
    """What the verdicts rest on. Arrays are (fits, groups), or (rival, fit, groups) for pairs."""

    names: Texts  # (fits,)
    present: Flags  # it has numbers
    competes: Flags
    size: Array
    rejection: Texts  # as in `Evidence`
    excess: Texts
    tie_breaks: Array  # (4, fits, groups), the lowest first: doubt, warnings, precedence, distance
    scores: Array  # of pairs: the rival's advantage as a normal deviate; NaN if it is not tested
    needed: Array  # of pairs: the score from which that is clear
    by_deviance: Flags  # of pairs: and not by held-out error
    pooled: bool = False  # the one column stands for all the groups


class Assessed:
    """The assessments of all the fits, as arrays of (fits, groups)."""

    def __init__(
        self, assessments: Sequence[Assessment], specs: Mapping[str, FitSpec], groups: int
    ) -> None:
        self.assessments, self.groups = assessments, groups
        self.specs = [specs[one.fit] for one in assessments]
        self.methods = [METHODS[spec.method] for spec in self.specs]
        self.shared = np.array([bool(spec.shared) for spec in self.specs])
        self.joint = np.array([spec.joint for spec in self.specs])
        self.n = self.gathered(lambda e: e.units, np.nan)
        self.complexity = self.gathered(lambda e: e.complexity, np.nan)
        self.deviance = self.gathered(lambda e: e.deviance, np.nan)
        self.absorbed = self.gathered(lambda e: e.absorbed, np.nan)
        self.known_scale = self.gathered(lambda e: e.known_scale, False)
        self.exact = self.gathered(lambda e: e.exact, False)
        self.criterion = self.gathered(lambda e: e.criterion, "")
        self.form = self.gathered(lambda e: e.form, "")

    def column(self, name: str) -> Array:
        """Of the `fits` table."""
        blank = column_of({NUMBER: np.arange(self.groups)}, name)
        table = np.tile(blank, (len(self.specs), 1))
        for row, one in zip(table, self.assessments, strict=True):
            row[one.tables["fits"][NUMBER]] = column_of(one.tables["fits"], name)
        return table

    def gathered(self, field: Callable[[Evidence], Any], blank: float | str) -> Any:
        table = np.full((len(self.specs), self.groups), blank, object if blank == "" else None)
        for row, one in zip(table, self.assessments, strict=True):
            for evidence in one.evidence:
                row[evidence.groups] = field(evidence)
        return table

    def rivals(self) -> Rivals:
        status = self.column("status")
        present = (status == "ok") | (status == "doubtful")
        competes = present & np.array([spec.quantile == 0.5 for spec in self.specs])[:, None]
        smoother = np.array([method.smoother for method in self.methods])[:, None]
        precedence = self.gathered(lambda e: e.precedence, 0.0)
        distance = np.where(precedence > 0, self.deviance, self.column("cv_rmse"))
        warnings = self.gathered(lambda e: e.warnings, np.nan)
        return Rivals(
            np.array([one.fit for one in self.assessments], dtype=object),
            present,
            competes,
            np.where(smoother, SMOOTHER_SIZE, self.complexity),
            self.gathered(lambda e: e.rejection, ""),
            self.gathered(lambda e: e.excess, ""),
            np.array([status != "ok", warnings, -precedence, distance], float),
            *self._pairs(competes),
        )

    def _pairs(self, competes: Flags) -> tuple[Array, Array, Flags]:
        shape = (len(competes), *competes.shape)
        p_values, levels = np.full(shape, np.nan), np.full(shape, HELD_OUT_ALPHA / 2)
        by_deviance = np.zeros(shape, bool)
        for rival in range(len(competes)):
            both, other_model = competes[rival] & competes, self.form[rival] != self.form
            both[rival] = False
            # The test of sharing has compared a shared fit with its own model already.
            both &= other_model | (self.shared[rival] | ~self.shared)[:, None]
            alike = both & (self.criterion[rival] == self.criterion) & (self.criterion != "")
            by_deviance[rival] = alike
            if alike.any():
                p_values[rival][alike], levels[rival][alike] = self._deviance_test(rival)[:, alike]
            # Another method may estimate the same model better; that is no fault of the model.
            unlike = both & ~alike & other_model
            for fit in np.flatnonzero(unlike.any(axis=1)).tolist():
                p_values[rival, fit, unlike[fit]] = self._held_out_test(rival, fit)[unlike[fit]]
        return -ndtri(p_values), -ndtri(levels), by_deviance

    def _deviance_test(self, rival: int) -> Array:
        """Against each fit: the p-value, and the level that the penalty sets."""
        added = self.complexity[rival] - self.complexity
        added = np.where(added > 0, added, 1)  # a rival that is no richer must still gain clearly
        # In a joint fit, a response may have a mere sliver of a parameter.
        added = np.maximum(added, (self.joint[rival] | self.joint)[:, None])
        gain = self.deviance - self.deviance[rival]
        dof = self.n[rival] - self.complexity[rival]
        # Where the scatter is uneven, a parameter can take up far more than its share of noise.
        gain /= np.fmax((self.absorbed[rival] - self.absorbed) / added, 1)
        # With the scale estimated, the F test that matches the penalty stays right for few points.
        p_value = np.where(
            self.known_scale[rival],
            chi2_tail(gain, added),
            f_tail(gain, added, self.deviance[rival], dof),
        )
        return np.stack([np.where(dof > 0.5, p_value, np.nan), chi2_tail(PENALTY * added, added)])

    def _held_out_test(self, rival: int, fit: int) -> Array:
        # Squared errors would let the outliers decide whether a robust fit is good.
        kind = int(self.methods[rival].robust or self.methods[fit].robust)
        own, other = self._losses(fit, kind), self._losses(rival, kind)
        gain, error, count = mean_and_error(own - other)
        tail = two_sided(gain / error, count - 1) / 2
        # Nearly equal curves can differ very little, yet consistently.
        matters = (gain > 0.01 * mean_and_error(own)[0]) & ~self.exact[fit]
        return np.where(matters, tail, np.where(gain > 0, 0.5, 1 - tail))

    def _losses(self, fit: int, kind: int) -> Array:
        width = max(e.losses.shape[2] for one in self.assessments for e in one.evidence)
        table = np.full((self.groups, width), np.nan)
        for evidence in self.assessments[fit].evidence:
            table[evidence.groups, : evidence.losses.shape[2]] = evidence.losses[:, kind]
        return table
