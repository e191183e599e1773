"""How often default 95% intervals hold the truth under the noise that laboratories have.

    python -m benchmarks.noise [TRIALS] [WORD ...]

Each design gives the coverage of its worst parameter. Words choose designs by their names.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import regpipe
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.parse import parse

STATED, FOUND, FOUND_IN_FEW, EQUAL_TO_OLS = (0.93, 0.97), (0.90, 1), (0.88, 1), 0.96


@dataclass(frozen=True)
class Law:
    model: str
    truth: dict


LINE = Law("b0 + b1*x", {"b0": 0.1, "b1": 2})
DECAY = Law("A*exp(-x/tau) + c", {"A": 300, "tau": 12, "c": 20})
FALL = Law("A*exp(-x/tau)", {"A": 100, "tau": 2})
PEAK = Law("c + A*exp(-(x - m)^2/(2*s^2))", {"c": 0.6, "A": 6, "m": 30, "s": 4})
HILL = Law("lo + (hi - lo)/(1 + (K/x)^h)", {"lo": 5, "hi": 100, "K": 3, "h": 1.2})
ENZYME = Law("V*x/(K + x)", {"V": 200, "K": 4})
LOGISTIC = Law("1/(1 + exp(-(x - m)/w))", {"m": 4, "w": 1})
POWER = Law("a*x^k", {"a": 3, "k": 1.5})


@dataclass(frozen=True)
class Design:
    law: Law
    x: np.ndarray
    draw: Callable  # from the true curve, (trials, n), and a generator: y, or columns by name
    keys: dict = field(default_factory=dict)  # with none, regpipe has to find the noise

    @property
    def goal(self):
        return STATED if self.keys else FOUND if len(self.x) >= 10 else FOUND_IN_FEW

    def fit(self, trials, seed=2027, **more):
        curve = evaluate(parse(self.law.model), {"x": self.x, **self.law.truth})
        drawn = self.draw(np.tile(curve, (trials, 1)), np.random.default_rng(seed))
        columns = {"x": self.x, "trial": np.arange(trials)[:, None]}
        columns |= drawn if isinstance(drawn, dict) else {"y": drawn}
        shape = trials, len(self.x)
        frame = pd.DataFrame({k: np.broadcast_to(v, shape).ravel() for k, v in columns.items()})
        keys = {"x": "x", "y": "y", "group_by": "trial", "model": self.law.model} | self.keys
        return regpipe.fit(frame, **keys | more)

    def coverage(self, fit, trials):
        """By parameter. A trial with no interval counts as a miss."""
        table = fit.coefficients[fit.coefficients["parameter"].isin(self.law.truth)]
        truth = table["parameter"].map(self.law.truth)
        held = (table["lower"] <= truth) & (truth <= table["upper"])
        return held.groupby(table["parameter"]).sum() / trials


def gaussian(sd):
    return lambda curve, rng: curve + sd(curve) * rng.normal(size=curve.shape)


def share(of_curve, floor=0.0):
    return gaussian(lambda curve: np.hypot(floor, of_curve * curve))


def counts(curve, rng):
    return rng.poisson(curve)


def overdispersed(curve, rng):
    return rng.poisson(rng.gamma(curve / 3, 3))


def successes(trials):
    return lambda curve, rng: {"y": rng.binomial(trials, curve), "n": trials}


def common_scale(curve, rng):
    return curve * (1 + 0.1 * rng.normal(size=(len(curve), 1))) + 0.2 * rng.normal(size=curve.shape)


def in_samples(repeats, between, within):
    def draw(curve, rng):
        sample = np.arange(curve.shape[1]) // repeats
        shared = between * rng.normal(size=(len(curve), sample[-1] + 1))[:, sample]
        return {"y": curve + shared + within * rng.normal(size=curve.shape), "sample": sample}

    return draw


def detected_above(limit, sd):
    def draw(curve, rng):
        y = curve + sd * rng.normal(size=curve.shape)
        return np.where(y < limit, f"<{limit}", y.astype(str))

    return draw


def evenly(low, high, n):
    return np.linspace(low, high, n)


DOSES, STANDARDS = np.geomspace(0.03, 300, 8), np.geomspace(1, 1000, 8)
SAMPLES, POISSON = {"replicate_of": "sample"}, {"noise": "poisson"}
DESIGNS = {
    "stated: a decay's counts, sqrt(y)": Design(
        DECAY, evenly(0, 100, 200), counts, {"y_error": "sqrt(y)"}
    ),
    "stated: a peak of few counts": Design(PEAK, evenly(0, 60, 60), counts, POISSON),
    "stated: overdispersed counts": Design(
        DECAY, evenly(0, 100, 40), overdispersed, POISSON | {"errors": "relative"}
    ),
    "stated: 0.1*y": Design(
        Law("k*x", {"k": 3}), evenly(1, 10, 100), share(0.1), {"y_error": "0.1*y"}
    ),
    "stated: a floor and 3%": Design(
        ENZYME, np.geomspace(0.2, 50, 6), share(0.03, 1), {"y_error": [1, "3%"]}
    ),
    "stated: proportional": Design(FALL, evenly(0, 10, 12), share(0.08), {"noise": "proportional"}),
    "stated: a common scale": Design(
        LINE, evenly(1, 10, 20), common_scale, {"y_error": [0.2, {"common": "10%"}]}
    ),
    "stated: deaths out of 20": Design(LOGISTIC, evenly(0, 8, 9), successes(20), {"out_of": "n"}),
    "stated: single trials": Design(LOGISTIC, evenly(0, 8, 500), successes(1), {"out_of": 1}),
    "stated: triplicates of one series": Design(
        HILL, DOSES.repeat(3), in_samples(3, 2, 1), SAMPLES
    ),
    "stated: duplicates": Design(
        LINE, evenly(0, 10, 6).repeat(2), in_samples(2, 0.5, 0.5), SAMPLES
    ),
    "stated: detection limit": Design(
        FALL, evenly(0, 10, 24), detected_above(5, 2), {"noise": "even"}
    ),
    "found: 8 standards, 5%": Design(LINE, STANDARDS, share(0.05)),
    "found: 7 standards, 5%": Design(LINE, np.geomspace(1, 100, 7), share(0.05)),
    "found: 6 standards, 3%": Design(LINE, np.geomspace(1, 300, 6), share(0.03)),
    "found: a decay's counts": Design(DECAY, evenly(0, 100, 200), counts),
    "found: a decay's counts in 25 bins": Design(DECAY, evenly(0, 60, 25), counts),
    "found: dose-response in triplicate, 8%": Design(HILL, DOSES.repeat(3), share(0.08)),
    "found: calibration in triplicate, a floor and 4%": Design(
        LINE, np.r_[0, np.geomspace(1, 300, 6)].repeat(3), share(0.04, 0.2)
    ),
    "found: a decay of 12 points, 8%": Design(FALL, evenly(0, 10, 12), share(0.08)),
    "found: enzyme in duplicate, 5%": Design(
        ENZYME, np.geomspace(0.2, 50, 7).repeat(2), share(0.05)
    ),
    "found: a line of 15 points, 10%": Design(LINE, evenly(1, 20, 15), share(0.1)),
    "found: a power law, 10%": Design(POWER, np.geomspace(1, 100, 500), share(0.1)),
}
EVEN = {
    "even: 8 standards": Design(LINE, STANDARDS, gaussian(lambda _: 0.5)),
    "even: 7 standards": Design(LINE, np.geomspace(1, 100, 7), gaussian(lambda _: 0.5)),
    "even: a line of 8 points": Design(LINE, evenly(0, 10, 8), gaussian(lambda _: 1)),
    "even: a line of 25 points": Design(LINE, evenly(0, 10, 25), gaussian(lambda _: 1)),
    "even: 6 standards": Design(LINE, np.geomspace(1, 300, 6), gaussian(lambda _: 0.5)),
    "even: a line of 15 points": Design(LINE, evenly(0, 10, 15), gaussian(lambda _: 1)),
    "even: a line of 100 points": Design(LINE, evenly(0, 10, 100), gaussian(lambda _: 1)),
    "even: a decay of 12 points": Design(FALL, evenly(0, 10, 12), gaussian(lambda _: 1)),
    "even: a decay of 50 points": Design(FALL, evenly(0, 10, 50), gaussian(lambda _: 1)),
    "even: dose-response in triplicate": Design(HILL, DOSES.repeat(3), gaussian(lambda _: 3)),
    "even: a peak of 60 points": Design(PEAK, evenly(0, 60, 60), gaussian(lambda _: 0.2)),
}


def main(trials=2000, *words):
    trials = int(trials)
    print("| Design | Points | Worst parameter | Best | By `ols` | Taken as even | Not `ok` | |")
    print("| --- " * 8 + "|")
    for name, design in (DESIGNS | EVEN).items():
        if words and not any(word in name for word in words):
            continue
        fit = design.fit(trials)
        rates, table = design.coverage(fit, trials), fit.statistics
        worst, even = rates.min(), (table["method"] == "ols").mean()
        met = design.goal[0] <= worst <= design.goal[1] and (
            name in DESIGNS or even >= EQUAL_TO_OLS
        )
        plain = (
            ""
            if design.keys
            else f"{design.coverage(design.fit(trials, method='ols'), trials).min():.1%}"
        )
        cells = [name, len(design.x), f"{worst:.1%}", f"{rates.max():.1%}", plain]
        cells += ["" if design.keys else f"{even:.1%}"]
        cells += [f"{(table['status'] != 'ok').mean():.1%}", "" if met else "MISSED"]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
