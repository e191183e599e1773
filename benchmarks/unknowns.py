"""How often the 95% interval of an unknown holds its true x, with no key for the noise.

    python -m benchmarks.unknowns [TRIALS]

Each trial is a plate with its own standards and its own unknowns, low, middling and high.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

import regpipe

GOAL = (0.93, 0.97)


@dataclass(frozen=True)
class Assay:
    model: str
    curve: Callable
    standards: np.ndarray
    unknowns: np.ndarray


ASSAYS = {
    "line": Assay("line", lambda x: 2 + 10 * x, np.linspace(0.5, 10, 8), np.array([1.5, 5, 9])),
    "sigmoid": Assay(
        "hill",
        lambda x: 5 + 95 / (1 + (3 / x) ** 1.2),
        np.geomspace(0.1, 100, 8),
        np.array([1, 3, 8]),
    ),
}
SCATTERS = {"even": lambda y: 2.0, "growing": lambda y: 0.05 * y}


def plates(assay, scatter, x, replicates, trials, rng):
    table = pd.DataFrame(
        product(range(trials), x, range(replicates)), columns=["plate", "x", "replicate"]
    )
    truth = assay.curve(table["x"].to_numpy())
    return table.assign(y=rng.normal(truth, SCATTERS[scatter](truth)))


def coverage(name, scatter, trials, seed=2027):
    """By the number of replicates and the true x. An unknown with no interval is a miss."""
    assay, rng, found = ASSAYS[name], np.random.default_rng(seed), {}
    standards = plates(assay, scatter, assay.standards, 3, trials, rng)
    fit = regpipe.fit(standards, x="x", y="y", group_by="plate", model=assay.model)
    for replicates in (1, 3):
        unknowns = plates(assay, scatter, assay.unknowns, replicates, trials, rng)
        table = fit.invert(unknowns, by="x")
        truth = table["sample"].astype(float)
        held = (table["lower"] <= truth) & (truth <= table["upper"])
        found[replicates] = held.groupby(truth).sum() / trials
    return pd.DataFrame(found)


def main(trials=2000):
    missed = False
    for name, scatter in product(ASSAYS, SCATTERS):
        for replicates, shares in coverage(name, scatter, trials).items():
            miss = not shares.between(*GOAL).all()
            missed |= miss
            cells = "  ".join(f"{share:.1%}" for share in shares)
            print(f"{name:8} {scatter:8} n = {replicates}  {cells}{'  MISS' * miss}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
