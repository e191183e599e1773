"""How often 95% intervals hold the true difference, ratio and mean across groups.

    python -m benchmarks.groups [TRIALS] [WORD ...]

Words choose designs by their names. Trials with no interval (a doubtful fit) are counted apart.
"""

import sys
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import regpipe
from benchmarks.verdicts import stacked
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.parse import parse
from regpipe.inference.contrasts import Contrast
from regpipe.inference.estimates import Estimates
from regpipe.inference.population import population
from regpipe.rows import NUMBER, join

GOAL = (0.93, 0.97)
HILL = "top/(1 + (ec50/x)^slope)"
DOSES = np.geomspace(0.03, 100, 8)


def curve(model, truth, x):
    return evaluate(parse(model), truth | {"x": x})


def estimates_of(fit, parameter, groups):
    """As one column for each trial, so that one call compares or pools them all."""
    rows = join(batch.estimates() for batch in fit._batches[0][1])
    at = rows["parameter"][0].tolist().index(parameter)
    parts = {}
    for name in Estimates.__dataclass_fields__:
        own = rows[name][:, at]
        every = np.full((len(fit.statistics), *own.shape[1:]), np.nan)  # NaN where a fit failed
        every[rows[NUMBER]] = own
        parts[name] = every.reshape(groups, len(every) // groups, *own.shape[1:])
    return Estimates(**parts)


def held(lower, upper, truth):
    given = ~np.isnan(lower)
    return ((lower <= truth) & (truth <= upper))[given].mean()


@dataclass(frozen=True)
class Pair:
    model: str
    control: dict
    parameter: str
    ratio: float
    x: np.ndarray
    sds: tuple
    keys: dict = field(default_factory=dict)
    common: float = 0  # a relative error of both groups

    def coverage(self, trials):
        """Of the difference and of the ratio, and the share of trials with no interval."""
        rng, base = np.random.default_rng(1), self.control[self.parameter]
        truths = self.control, self.control | {self.parameter: base * self.ratio}
        y = np.array([curve(self.model, truth, self.x) for truth in truths])[:, None]
        y = y * (1 + self.common * rng.normal(size=(trials, 1)))
        y = y + np.reshape(self.sds, (2, 1, 1)) * rng.normal(size=y.shape)
        found = self._shared(y) if "shared" in self.keys else self._separate(y)
        return (
            held(found["lower"], found["upper"], base * (self.ratio - 1)),
            held(found["ratio_lower"], found["ratio_upper"], self.ratio),
            np.isnan(found["lower"]).mean(),
        )

    def _fit(self, y, **keys):
        frame = stacked(y.reshape(-1, len(self.x)), x=self.x)
        keys |= {"x": "x", "y": "y", "group_by": "trial", "model": self.model} | self.keys
        return regpipe.fit(frame, **keys)

    @np.errstate(all="ignore")
    def _separate(self, y):
        found = estimates_of(self._fit(y), self.parameter, 2)
        return Contrast(found.take([1]), found.take([0]), False, 0.95).columns()

    def _shared(self, y):
        keys = {"reference": 0, "method": "ols"}
        if self.model == HILL:  # a search in every trial would take most of the time
            keys |= {"start": self.control, "search": False}
        tables = (self._fit(pair, **keys).contrasts for pair in y.swapaxes(0, 1))
        rows = [table[table["parameter"] == self.parameter].iloc[0] for table in tables]
        limits = ("lower", "upper", "ratio_lower", "ratio_upper")
        return {name: np.array([row[name] for row in rows]) for name in limits}


@dataclass(frozen=True)
class Sample:
    model: str
    mean: dict
    parameter: str
    x: np.ndarray
    sd: float
    groups: int
    spread: float
    shared: tuple = ()

    @np.errstate(all="ignore")
    def coverage(self, trials):
        rng, mean = np.random.default_rng(2), self.mean[self.parameter]
        own = rng.normal(mean, self.spread, (self.groups * trials, 1))
        y = rng.normal(curve(self.model, self.mean | {self.parameter: own}, self.x), self.sd)
        keys = {"x": "x", "y": "y", "group_by": "trial", "model": self.model, "method": "ols"}
        if self.model != LINE[0]:
            keys |= {"start": self.mean, "search": False}
        if self.shared:
            frames = (stacked(one, x=self.x) for one in np.split(y, trials))
            tables = (regpipe.fit(one, **keys, shared=self.shared).population for one in frames)
            found = pd.concat(tables).query("parameter == @self.parameter")
        else:
            fit = regpipe.fit(stacked(y, x=self.x), **keys)
            found = population(estimates_of(fit, self.parameter, self.groups), False, 0.95)
        return held(found["lower"], found["upper"], mean)


LINE = "a + b*x", {"a": 1, "b": 2}, "b"
DOSE = HILL, {"top": 100, "ec50": 1, "slope": 1}, "ec50"
DECAY = "A*exp(-x/tau)", {"A": 100, "tau": 3}, "tau"
SIX, TWELVE = np.linspace(0, 5, 6), np.linspace(0, 10, 12)
SHARED, PROFILE = {"shared": ["top", "slope"]}, {"intervals": "profile"}
CALIBRATED = {"y_error": [0.3, {"common": "5%"}]}
PAIRS = {
    "separate: lines of 6 points": Pair(*LINE, 2, SIX, (1, 1)),
    "separate: lines, one 4 times as noisy": Pair(*LINE, 2, SIX, (0.5, 2)),
    "separate: lines, known errors": Pair(*LINE, 2, SIX, (1, 1), {"y_error": 1}),
    "separate: lines, a common error": Pair(*LINE, 2, SIX, (0.3, 0.3), CALIBRATED, 0.05),
    "separate: ec50 from 8 points": Pair(*DOSE, 3, DOSES, (5, 5)),
    "separate: ec50 from 8 points, profile": Pair(*DOSE, 3, DOSES, (5, 5), PROFILE),
    "separate: ec50 in triplicate": Pair(*DOSE, 3, DOSES.repeat(3), (8, 8)),
    "shared: lines with one intercept": Pair(*LINE, 2, SIX, (1, 1), {"shared": "a"}),
    "shared: ec50 from 8 points": Pair(*DOSE, 3, DOSES, (5, 5), SHARED),
    "shared: ec50 from 8 points, profile": Pair(*DOSE, 3, DOSES, (5, 5), SHARED | PROFILE),
}
# One group's own error is about 0.1 in each.
SAMPLES = {
    f"mean: {name}, {groups} groups, {size} spread": Sample(*law, TWELVE, sd, groups, spread)
    for name, law, sd in (("slope", LINE, 1), ("lifetime", DECAY, 2))
    for groups in (4, 6, 12, 50)
    for size, spread in (("no", 0), ("small", 0.1), ("large", 0.5))
}
SAMPLES |= {
    f"mean: one intercept, {groups} groups": Sample(*LINE, TWELVE, 1, groups, 0.05, ("a",))
    for groups in (4, 12)
}
SAMPLES |= {  # an error that grows with the estimate, and so biases the weights
    f"mean: ec50, {groups} groups": Sample(*DOSE, DOSES.repeat(2), 5, groups, 0.2)
    for groups in (4, 12, 50)
}


def main(trials=2000, *words):
    def show(name, rates, *others):
        met = all(GOAL[0] <= rate <= GOAL[1] for rate in rates)
        cells = [name, *(f"{rate:.1%}" for rate in (*rates, *others)), "" if met else "MISSED"]
        print("| " + " | ".join(cells) + " |", flush=True)

    def chosen(designs):
        return {k: v for k, v in designs.items() if not words or any(word in k for word in words)}

    print("| Design | Difference | Ratio | No interval | |\n" + "| --- " * 5 + "|")
    for name, pair in chosen(PAIRS).items():
        *rates, blank = pair.coverage(int(trials))
        show(name, rates, blank)
    print("\n| Design | Mean | |\n" + "| --- " * 3 + "|")
    for name, sample in chosen(SAMPLES).items():
        show(name, [sample.coverage(int(trials))])


if __name__ == "__main__":
    main(*sys.argv[1:])
