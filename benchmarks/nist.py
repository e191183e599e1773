"""Correct digits on NIST's regression data sets: `python -m benchmarks.nist [FOLDER]`."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import regpipe

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "reference" / "nist"
UNITS = ((1e-9, 1e7), (1e8, 1e-11))  # factors on x and y
# These formulas hold a constant in the units of x, or of y.
FIXED_X, FIXED_Y = {"ENSO"}, {"Roszman1"}


@dataclass(frozen=True)
class Score:
    """The fewest correct digits among the estimates and among their standard errors."""

    estimates: float
    errors: float
    rss: float  # over the certified value, in the certified units
    status: str
    seconds: float


@dataclass(frozen=True)
class Certified:
    name: str
    facts: dict[str, Any]
    frame: pd.DataFrame

    def named_model(self) -> str | list[str]:
        """A linear set's model, with no expression."""
        terms = self.facts["terms"]
        if "1" not in terms:
            return terms
        return "linear" if len(self.facts["predictors"]) > 1 else f"poly({len(terms) - 1})"

    def score(self, units: tuple[float, float] = (1, 1), **keys: Any) -> Score:
        facts, frame = self.facts, self.frame.copy()
        y_unit = 1 if self.name in FIXED_Y else units[1]
        frame[facts["predictors"]] *= 1 if self.name in FIXED_X else units[0]
        frame["y"] *= y_unit
        keys = {
            "x": facts["predictors"],
            "y": facts["response"],
            "model": facts["expression"],
            "method": "ols",
        } | keys
        began = time.perf_counter()
        fit = regpipe.fit(frame, **keys)
        table = fit.coefficients
        seconds = time.perf_counter() - began

        values = np.array(list(facts["values"].values()))
        errors = np.array(list(facts["standard_errors"].values()))
        estimates, order = table["estimate"].to_numpy(), np.arange(len(values))
        if facts["kind"] == "nonlinear":
            # Terms may change places and signs; `rss` shows that the curve is the certified one.
            estimates, values = np.abs(estimates), np.abs(values)
            order = linear_sum_assignment(-digits(estimates, values[:, None]))[1]
        row = fit.statistics.iloc[0]
        rss = row["rss"] / (y_unit**2 if facts["response"] == "y" else 1)
        return Score(
            digits(estimates[order], values).min(),
            digits(table["std_error"].to_numpy()[order], errors).min(),
            rss / facts["rss"] if facts["rss"] else np.nan,
            row["status"],
            seconds,
        )


def digits(found: np.ndarray, certified: np.ndarray) -> np.ndarray:
    """NIST's log relative error, which is absolute where the certified value is zero."""
    error = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return np.nan_to_num(-np.log10(np.clip(error, 1e-15, 1e15)), nan=-15)


def load(folder: Path, kind: str) -> list[Certified]:
    every = json.loads((folder / "certified.json").read_text(encoding="utf-8"))
    return [
        Certified(name, facts, pd.read_csv(folder / facts["file"], dtype=float))
        for name, facts in every.items()
        if facts["kind"] == kind
    ]


def main(folder: Path = FOLDER) -> None:
    def shown(score: Score) -> str:
        return f"{score.estimates:4.1f} / {score.errors:4.1f}"

    print("Correct digits, in estimates / in standard errors")
    rows = {}
    for problem in load(folder, "nonlinear"):
        alone = problem.score()
        rows[problem.name] = {
            "start 1": shown(problem.score(start=problem.facts["start1"])),
            "start 2": shown(problem.score(start=problem.facts["start2"])),
            "no start": shown(alone),
            "seconds": round(alone.seconds, 3),
            "rss ratio in other units": max(problem.score(units).rss for units in UNITS),
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.to_string(), f"\nMedian time with no start: {table['seconds'].median():.3f} s\n")
    rows = {
        problem.name: {
            "named model": shown(problem.score(model=problem.named_model())),
            "expression": shown(problem.score()),
        }
        for problem in load(folder, "linear")
    }
    print(pd.DataFrame.from_dict(rows, orient="index").to_string())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
