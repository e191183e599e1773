"""Verdicts across all the fits of a response, and the choice of the simplest adequate one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.analysis.finding import Finding
from regpipe.analysis.rows import NUMBER, column_of, join
from regpipe.analysis.validation import mean_and_error, stacked
from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.errors import listing
from regpipe.inference.distributions import chi2_tail, f_tail, two_sided
from regpipe.types import Array, Flags, Rows, Texts

# The deviance that one more parameter must gain. AIC's 2 lets noise in three times in ten; a 5%
# lack-of-fit test misses terms that are four standard errors from zero.
PENALTY = 5.5
HELD_OUT_ALPHA = 0.005


@dataclass(frozen=True)
class Candidate:
    spec: FitSpec
    rows: Rows  # of the `fits` table, with those of `standing`; at most one for each group
    losses: Array  # for each row

    @classmethod
    def of(cls, spec: FitSpec, rows: Sequence[Rows], losses: Sequence[Array]) -> "Candidate":
        """From batches or shards in any order, each with its rows and their losses."""
        numbers = np.concatenate([np.zeros(0, int), *(part[NUMBER] for part in rows)])
        return cls(spec, join(rows), stacked(losses)[np.argsort(numbers)])


class Contest:
    """Arrays are (fits, groups)."""

    def __init__(self, candidates: Mapping[str, Candidate], groups: int) -> None:
        self.candidates, self.groups = list(candidates.values()), groups
        self.names = np.array(list(candidates), dtype=object)
        specs = [candidate.spec for candidate in self.candidates]
        self.robust = [METHODS[spec.method].robust for spec in specs]
        self.smoother = np.array([METHODS[spec.method].smoother for spec in specs])[:, None]
        self.central = np.array([spec.quantile == 0.5 for spec in specs])[:, None]
        self.status, self.family = self._column("status"), self._column("family")
        self.complexity, self.squares = self._column("complexity"), self._column("squares")
        self.n, self.known_scale = self._column("n"), self._column("known_scale") == 1
        self.absorbed = self._column("absorbed")
        self.form = self._column("form")
        self.exact = self._column("exact") == 1
        self.present = (self.status == "ok") | (self.status == "doubtful")
        self.competes = self.present & self.central
        # A formula says more than a smoother, so any formula counts as the simpler. Among
        # smoothers, effective parameters are too rough a measure to choose by.
        self.size = np.where(self.smoother, 1e9, self.complexity)

    def _column(self, name: str) -> Array:
        blank = column_of({NUMBER: np.arange(self.groups)}, name)
        table = np.tile(blank, (len(self.candidates), 1))
        for row, candidate in zip(table, self.candidates, strict=True):
            row[candidate.rows[NUMBER]] = column_of(candidate.rows, name)
        return table

    def judge(self) -> tuple[Rows, Rows]:
        """The `fits` table with its verdicts, and the findings about the choice."""
        underfit, excess = self._column("rejection"), self._column("excess")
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
            candidate.rows
            | {name: table[k, candidate.rows[NUMBER]] for name, table in judged.items()}
            for k, candidate in enumerate(self.candidates)
        ]
        return join(fits), self._ambiguity(adequate, selected)

    def _beaten(self, loser: int) -> Texts:
        """Names the simplest rival that does clearly better, in each group that has one."""
        reason, simplest = np.full(self.groups, "", dtype=object), np.full(self.groups, np.inf)
        for rival in range(len(self.names)):
            open_ = self.competes[loser] & self.competes[rival] & (self.size[rival] < simplest)
            if rival == loser or not open_.any():
                continue
            alike = (self.family[loser] == self.family[rival]) & (self.family[loser] != "")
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
            self.squares[loser] - self.squares[rival],
            self.n[rival] - self.complexity[rival],
        )
        # Where the scatter is uneven, a parameter can take up far more than its share of noise.
        gain /= np.fmax((self.absorbed[rival] - self.absorbed[loser]) / added, 1)
        # With the scale estimated, the F test that matches the penalty stays right for few points.
        p_value = np.where(
            self.known_scale[rival],
            chi2_tail(gain, added),
            f_tail(gain, added, self.squares[rival], dof),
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
        candidate = self.candidates[fit]
        table = np.full((self.groups, max(c.losses.shape[2] for c in self.candidates)), np.nan)
        table[candidate.rows[NUMBER], : candidate.losses.shape[2]] = candidate.losses[:, kind]
        return table

    def _best(self, adequate: Flags) -> Flags:
        """Among equally simple fits: the trusted, then the cleanest, the plainest, the closest."""
        plain = np.isin(self.family, ("wls", "gls", "odr")) * 2 + (self.family == "ols")
        closeness = np.where(plain > 0, self.squares, self._column("cv_rmse"))
        left = adequate.copy()
        for key in (self.status != "ok", self._column("warnings"), -plain, closeness):
            key = np.where(left, np.nan_to_num(key.astype(float), nan=np.finfo(float).max), np.inf)
            best = key.min(axis=0)
            left &= key <= best + 1e-4 * np.abs(best)
        return left & (np.cumsum(left, axis=0) == 1)

    def _ambiguity(self, adequate: Flags, selected: Flags) -> Rows:
        models, winner = self.form, selected.argmax(axis=0)
        groups = np.arange(self.groups)
        same_curve = np.abs(self.squares / self.squares[winner, groups] - 1) < 1e-9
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
