"""Whether the intervals and verdicts of every method are true, by simulation.

    python -m benchmarks.audit [WORD ...]

With no words it takes a balanced fraction of the cells. Words choose from all of them those that
have every word in their name, as in `lad found 30`; `all` chooses every cell.

| Measure | The share of trials in which |
| --- | --- |
| parameter | The 95% interval holds the truth, for the worst parameter |
| curve, new | A band holds the curve, or a new point, at the worst place (smoothers: the mean) |
| warned | The right model gets any warning |
| rejected | It is underfit, beside a rival with more terms (smoothers and slow methods: alone) |
| passed | The model, on data with a wave that it lacks, is adequate, `ok` and not warned of |
| excused | The status is not `ok`, `bias` warns, or a prediction is flagged; not judged |

A cell FAILS if it misses a limit by more than chance allows, and is `near` if it misses by less.
"""

import sys
import zlib
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import regpipe
from benchmarks.cells import LAWS, balanced_cells, every_cell

COVERAGE, EXACT_COVERAGE, FALSE_ALARMS = 0.90, 0.93, 0.08
COVERED, ALARMS = ("parameter", "curve", "new"), ("warned", "rejected")
MEASURES = (*COVERED, *ALARMS, "passed", "excused")
# Standard errors beyond a limit. A cell fails only at many, since thousands of rates are judged.
SUSPECT, SURE = 0.7, 3.3
ROUNDS = (1, 2, 5)  # trials, as multiples of the first round's


class Rate(NamedTuple):
    value: float
    trials: float  # as many yes-or-no trials as would give its precision
    of: str

    @classmethod
    def from_outcomes(cls, outcomes, of):
        """Each is from 0 to 1, or NaN where the trial is excused."""
        outcomes = outcomes[~np.isnan(outcomes)]
        if not len(outcomes):
            return cls(np.nan, 0, of)
        mean, variance = outcomes.mean(), outcomes.var()
        return cls(mean, len(outcomes) * (mean * (1 - mean) / variance if variance else 1), of)


def first_round(cell):
    """Fewer trials where each costs more."""
    preset = cell.preset
    cost = 3 if cell.n > 30 else 1
    if cell.law != "line" and not preset.smoother:
        cost *= 8 if preset.robust or cell.noise == "limits" else 3
    if preset.slow or cell.interval == "bootstrap":
        cost *= 4
    return max(300 // cost, 24)


def _by_trial(table, column, trials):
    """(trials, rows of each), with NaN for a trial that has no rows."""
    groups = table["group"].to_numpy(int)
    place = table.groupby("group").cumcount().to_numpy()
    values = np.full((trials, place.max(initial=0) + 1), np.nan)
    values[groups, place] = table[column].to_numpy(float)
    return values


def _holds(table, truth, trials, prefix=""):
    """A missing limit is a miss."""
    lower, upper = (_by_trial(table, prefix + side, trials) for side in ("lower", "upper"))
    return (lower <= truth) & (truth <= upper)


def _among(rows, trials):
    return np.isin(np.arange(trials), rows["group"].to_numpy(int))


def _warnings(fit):
    return fit.findings[fit.findings["level"] == "warning"]


def of_fits(cell, trials, rng):
    """The outcome of each trial, by measure and by what is measured."""
    frame, keys, drawn = cell.draw(trials, rng)
    fit = regpipe.fit(frame, **keys, **cell.fit_keys(LAWS[cell.law].model))
    trusted = _among(fit.statistics[fit.statistics["status"] == "ok"], trials)
    found, warnings = {}, _warnings(fit)
    trusted &= ~_among(warnings[warnings["check"] == "bias"], trials)
    for name, truth in cell.truth.items():
        rows = fit.coefficients[fit.coefficients["parameter"] == name]
        found["parameter", name] = np.where(trusted, _holds(rows, truth, trials)[:, 0], np.nan)
    found["warned", ""] = np.where(trusted, _among(warnings, trials), np.nan)
    for check, rows in warnings.groupby("check"):
        found["check", check] = trusted & _among(rows, trials)
    return found | _of_bands(cell, fit, drawn, trusted)


def _of_bands(cell, fit, drawn, trusted):
    trials, table = len(trusted), fit.predict({"x": cell.offsets[0] + cell.places})
    counted = trusted[:, None] & (_by_trial(table, "extrapolated", trials) == 0)
    held = {"curve": _holds(table, drawn.curve, trials)}
    if cell.level == 0.5:  # another quantile has no band for new points
        held["new"] = _holds(table, drawn.new, trials, "prediction_").mean(axis=0)
    found = {("excused", ""): 1 - counted.mean(axis=1)}
    for measure, shares in held.items():
        shares = np.ma.array(shares, float, mask=~counted)
        if cell.preset.smoother:
            found[measure, ""] = shares.mean(axis=1).filled(np.nan)
        else:
            places = (f"x={x:.2g}" for x in cell.places)
            found |= {(measure, x): v for x, v in zip(places, shares.filled(np.nan).T, strict=True)}
    return found


def _warned(frame, keys, trials):
    return _among(_warnings(regpipe.fit(frame, **keys)), trials)


def _judged(frame, keys, fits, condition, trials):
    """In which trials the first of the fits meets a condition on its row of `regpipe.compare`."""
    if frame.empty:
        return np.zeros(trials, bool)
    table = regpipe.compare(frame, **keys, select="each", fits=fits)
    return _among(table[table["fit"] == next(iter(fits))].query(condition), trials)


def of_verdicts(cell, trials, rng):
    law, (frame, keys, _) = LAWS[cell.law], cell.draw(trials, rng)
    fits = {"right": cell.fit_keys(law.model)}
    if cell.preset.slow:  # alone, so that only a fit that fails a check needs validating
        frame = frame[_warned(frame, keys | fits["right"], trials)[frame["trial"]]]
    elif not cell.preset.smoother:
        fits["rival"] = cell.fit_keys(law.rival)
    rejected = "verdict == 'underfit' and status == 'ok'"
    return {("rejected", ""): _judged(frame, keys, fits, rejected, trials)}


def of_wrong_model(cell, trials, rng):
    frame, keys, _ = cell.draw(trials, rng, wrong=True)
    wrong = cell.fit_keys(LAWS[cell.law].model)
    silent = frame[~_warned(frame, keys | wrong, trials)[frame["trial"]]]
    accepted = "verdict == 'adequate' and status == 'ok'"
    return {("passed", ""): _judged(silent, keys, {"wrong": wrong}, accepted, trials)}


class Audit:
    """Of one cell. It runs more trials while a rate misses its limit by no more than chance."""

    def __init__(self, cell, effort=1):
        self.cell, self.outcomes = cell, defaultdict(list)
        self.rng = np.random.default_rng(zlib.crc32(str(cell).encode()))
        trials = int(effort * first_round(cell))
        self._run(of_fits, trials, (*COVERED, "warned"))
        if cell.interval == "default":  # the verdicts do not depend on the intervals
            self._run(of_verdicts, max(trials // 4, 6), ("rejected",))
            if not cell.preset.smoother:
                self._run(of_wrong_model, max(trials // 8, 4), ())

    def _run(self, measure, trials, judged):
        for multiple in ROUNDS:
            for key, outcomes in measure(self.cell, multiple * trials, self.rng).items():
                self.outcomes[key].append(outcomes.astype(float))
            if not SUSPECT < max(map(self.shortfall, judged), default=0) < SURE:
                return

    def rates(self, measure):
        found = [
            Rate.from_outcomes(np.concatenate(parts), of)
            for (name, of), parts in self.outcomes.items()
            if name == measure
        ]
        return [rate for rate in found if rate.trials]

    def worst(self, measure):
        return (min if measure in COVERED else max)(self.rates(measure), default=None)

    def shortfall(self, measure):
        """By how many standard errors the measure misses its limit."""
        if measure in COVERED:
            limit, sign = EXACT_COVERAGE if self.cell.exact else COVERAGE, 1
        else:
            limit, sign = FALSE_ALARMS, -1
        gaps = [sign * (limit - r.value) * np.sqrt(r.trials) for r in self.rates(measure)]
        return max(gaps, default=0) / np.sqrt(limit * (1 - limit))

    @property
    def failures(self):
        return [measure for measure in (*COVERED, *ALARMS) if self.shortfall(measure) >= SURE]

    @property
    def outcome(self):
        if self.failures:
            return "FAILS " + ", ".join(self.failures)
        return "near" if max(map(self.shortfall, (*COVERED, *ALARMS))) > 0 else "passes"

    def shown(self, measure):
        if (rate := self.worst(measure)) is None:
            return ""
        of = rate.of
        if measure == "warned" and rate.value > FALSE_ALARMS:
            counts = {k[1]: sum(map(sum, v)) for k, v in self.outcomes.items() if k[0] == "check"}
            of = max(counts, key=counts.get)
        return f"{rate.value:.1%} {of}".strip()

    def __str__(self):
        trials = sum(map(len, self.outcomes["warned", ""]))
        return _row(self.cell, trials, *map(self.shown, MEASURES), self.outcome)


def _row(*entries):
    return "| " + " | ".join(map(str, entries)) + " |"


def chosen(words):
    if not words:
        return balanced_cells()
    return [cell for cell in every_cell() if set(words) <= {"all", *str(cell).split()}]


def main(*words):
    if not (cells := chosen(words)):
        sys.exit(f"No cell has all of these words. One is named '{every_cell()[0]}'.")
    print(_row("cell", "trials", *MEASURES, ""), _row(*["---"] * (len(MEASURES) + 3)), sep="\n")
    audits = []
    for cell in cells:
        audits.append(Audit(cell))
        print(audits[-1], flush=True)
    failing = sum(bool(audit.failures) for audit in audits)
    near = sum(audit.outcome == "near" for audit in audits)
    print(f"\nOf {len(audits)} cells, {failing} fail and {near} are near a limit. The worst:")
    for measure in MEASURES:
        if measured := [audit for audit in audits if audit.worst(measure)]:
            audit = (min if measure in COVERED else max)(measured, key=lambda a: a.worst(measure))
            print(f"{measure}: {audit.shown(measure)}, in {audit.cell}")
    return int(failing > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
