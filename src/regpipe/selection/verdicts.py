"""Verdicts across all the fits of a response, and the choice of the simplest adequate one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.diagnostics.finding import Finding
from regpipe.distributions import chi2_tail, f_tail, two_sided
from regpipe.errors import listing
from regpipe.results import Assessment, Evidence
from regpipe.rows import NUMBER, column_of, join
from regpipe.selection.validation import mean_and_error
from regpipe.types import Array, Flags, Rows, Texts

# The deviance that one more parameter must gain. AIC's 2 lets noise in three times in ten; a 5%
# lack-of-fit test misses terms that are four standard errors from zero.
PENALTY = 5.5
HELD_OUT_ALPHA = 0.005


class Contest:
    """Arrays are (fits, groups)."""

    def __init__(
        self, assessments: Sequence[Assessment], specs: Mapping[str, FitSpec], groups: int
    ) -> None:
        self.assessments, self.groups = assessments, groups
        self.names = np.array([one.fit for one in assessments], dtype=object)
        methods = [METHODS[specs[name].method] for name in self.names]
        self.robust = [method.robust for method in methods]
        self.smoother = np.array([method.smoother for method in methods])[:, None]
        self.central = np.array([specs[name].quantile == 0.5 for name in self.names])[:, None]
        self.status, self.n = self._column("status"), self._gathered(lambda e: e.units, np.nan)
        self.complexity = self._gathered(lambda e: e.complexity, np.nan)
        self.deviance = self._gathered(lambda e: e.deviance, np.nan)
        self.absorbed = self._gathered(lambda e: e.absorbed, np.nan)
        self.known_scale = self._gathered(lambda e: e.known_scale, False)
        self.exact = self._gathered(lambda e: e.exact, False)
        self.criterion = self._gathered(lambda e: e.criterion, "")
        self.form = self._gathered(lambda e: e.form, "")
        self.present = (self.status == "ok") | (self.status == "doubtful")
        self.competes = self.present & self.central
        # A formula says more than a smoother, so any formula counts as the simpler. Among
        # smoothers, effective parameters are too rough a measure to choose by.
        self.size = np.where(self.smoother, 1e9, self.complexity)

    def _column(self, name: str) -> Array:
        """Of the `fits` table."""
        blank = column_of({NUMBER: np.arange(self.groups)}, name)
        table = np.tile(blank, (len(self.names), 1))
        for row, one in zip(table, self.assessments, strict=True):
            row[one.tables["fits"][NUMBER]] = column_of(one.tables["fits"], name)
        return table

    def _gathered(self, field: Callable[[Evidence], Any], blank: float | str) -> Any:
        table = np.full((len(self.names), self.groups), blank, object if blank == "" else None)
        for row, one in zip(table, self.assessments, strict=True):
            for evidence in one.evidence:
                row[evidence.groups] = field(evidence)
        return table

    def judge(self) -> tuple[Rows, Rows]:
        """The `fits` table with its verdicts, and the findings about the choice."""
        underfit = self._gathered(lambda e: e.rejection, "")
        excess = self._gathered(lambda e: e.excess, "")
        for loser in range(len(self.names)):
            underfit[loser] = np.where(underfit[loser] == "", self._beaten(loser), underfit[loser])
        sound = self.competes & (underfit == "") & (excess == "")
        least = np.where(sound, self.size, np.inf).min(axis=0)
        adequate = sound & (self.size <= least + 1e-9)
        selected = self._best(adequate)
        chosen = self.names[selected.argmax(axis=0)]
        cases = [
            (~self.present, "", ""),
            (excess != "", "overfit", excess),
            (underfit != "", "underfit", underfit),
            (~self.competes, "adequate", "A quantile away from the median does not compete."),
            (selected, "adequate", "It is the simplest fit that these data need."),
            (adequate, "adequate", "It does as well as '" + chosen + "', and is as simple."),
        ]
        conditions, verdicts, reasons = zip(*cases, strict=True)
        verdict = _select(conditions, verdicts, "overfit")
        reason = _select(conditions, reasons, "The simpler '" + chosen + "' does as well.")
        judged = {"verdict": verdict, "reason": reason, "selected": selected}
        fits = [
            rows | {name: table[k, rows[NUMBER]] for name, table in judged.items()}
            for k, rows in enumerate(one.tables["fits"] for one in self.assessments)
        ]
        return join(fits), self._ambiguity(adequate, selected)

    def _beaten(self, loser: int) -> Texts:
        """Names the simplest rival that does clearly better, in each group that has one."""
        reason, simplest = np.full(self.groups, "", dtype=object), np.full(self.groups, np.inf)
        for rival in range(len(self.names)):
            open_ = self.competes[loser] & self.competes[rival] & (self.size[rival] < simplest)
            if rival == loser or not open_.any():
                continue
            alike = (self.criterion[loser] == self.criterion[rival]) & (self.criterion[loser] != "")
            wins = open_ & alike & self._fits_better(rival, loser)
            reason[wins] = f"'{self.names[rival]}' fits clearly better."
            # Another method may estimate the same model better; that is no fault of the model.
            unlike = open_ & ~alike & (self.form[loser] != self.form[rival])
            if unlike.any():
                predicts = unlike & self._predicts_better(rival, loser)
                reason[predicts] = f"'{self.names[rival]}' predicts held-out points clearly better."
                wins |= predicts
            simplest[wins] = self.size[rival, wins]
        return reason

    def _fits_better(self, rival: int, loser: int) -> Flags:
        added = self.complexity[rival] - self.complexity[loser]
        added = np.where(added > 0, added, 1)  # a rival that is no richer must still gain clearly
        gain, dof = (
            self.deviance[loser] - self.deviance[rival],
            self.n[rival] - self.complexity[rival],
        )
        # Where the scatter is uneven, a parameter can take up far more than its share of noise.
        gain /= np.fmax((self.absorbed[rival] - self.absorbed[loser]) / added, 1)
        # With the scale estimated, the F test that matches the penalty stays right for few points.
        p_value = np.where(
            self.known_scale[rival],
            chi2_tail(gain, added),
            f_tail(gain, added, self.deviance[rival], dof),
        )
        return (p_value < chi2_tail(PENALTY * added, added)) & (dof > 0.5)

    def _predicts_better(self, rival: int, loser: int) -> Flags:
        # Squared errors would let the outliers decide whether a robust fit is good.
        kind = int(self.robust[rival] or self.robust[loser])
        own, other = self._losses(loser, kind), self._losses(rival, kind)
        gain, error, count = mean_and_error(own - other)
        # Nearly equal curves can differ very little, yet consistently.
        matters = gain > 0.01 * mean_and_error(own)[0]
        return matters & ~self.exact[loser] & (two_sided(gain / error, count - 1) < HELD_OUT_ALPHA)

    def _losses(self, fit: int, kind: int) -> Array:
        width = max(e.losses.shape[2] for one in self.assessments for e in one.evidence)
        table = np.full((self.groups, width), np.nan)
        for evidence in self.assessments[fit].evidence:
            table[evidence.groups, : evidence.losses.shape[2]] = evidence.losses[:, kind]
        return table

    def _best(self, adequate: Flags) -> Flags:
        """Among equally simple fits: the trusted, then the cleanest, the plainest, the closest."""
        plain = self._gathered(lambda e: e.precedence, 0.0)
        warnings = self._gathered(lambda e: e.warnings, np.nan)
        closeness = np.where(plain > 0, self.deviance, self._column("cv_rmse"))
        left = adequate.copy()
        for key in (self.status != "ok", warnings, -plain, closeness):
            key = np.where(left, np.nan_to_num(key.astype(float), nan=np.finfo(float).max), np.inf)
            best = key.min(axis=0)
            left &= key <= best + 1e-4 * np.abs(best)
        return left & (np.cumsum(left, axis=0) == 1)

    def _ambiguity(self, adequate: Flags, selected: Flags) -> Rows:
        models, winner = self.form, selected.argmax(axis=0)
        groups = np.arange(self.groups)
        same_curve = np.abs(self.deviance / self.deviance[winner, groups] - 1) < 1e-9
        others = adequate & (models != models[winner, groups]) & ~same_curve & ~self.smoother
        finding = Finding(
            "ambiguous",
            applies=others.any(axis=0),
            found=others.any(axis=0),
            statistic=np.nan,
            p_value=np.nan,
            message=lambda i: (
                f"These data cannot tell {listing(repr(n) for n in self.names[others[:, i]])} "
                f"apart from '{self.names[winner[i]]}'."
            ),
            remedy="Measure where the curves differ most, or let theory choose among the `fits`.",
            passed="",
            level="note",
        )
        rows = finding.rows(groups)
        return rows | {"fit": self.names[winner[rows[NUMBER]]]}


def _select(conditions: tuple[Flags, ...], choices: tuple[object, ...], default: object) -> Texts:
    as_objects = [np.asarray(choice, dtype=object) for choice in (*choices, default)]
    return np.select(conditions, as_objects[:-1], as_objects[-1])
