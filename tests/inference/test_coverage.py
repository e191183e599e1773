"""Intervals are neither too narrow nor too wide where each method is at home."""

import numpy as np
import pytest

import regpipe
from benchmarks.audit import of_fits
from benchmarks.cells import Cell
from benchmarks.verdicts import stacked

X = np.linspace(0, 10, 30)
DECAY = "A*exp(-x/tau) + c"
EXACT, APPROXIMATE = (0.93, 0.97), (0.90, 0.98)
TRIALS = 2000


def grouped(y, **keys):
    return regpipe.fit(stacked(y, x=X), x="x", y="y", group_by="trial", **keys)


def covered(table, truth):
    return np.mean((table["lower"] <= truth) & (truth <= table["upper"]))


@pytest.mark.parametrize(
    ("method", "noise", "law", "n", "trials", "limits"),
    [
        ("ml", "even", "line", 30, TRIALS, EXACT),
        ("ml", "even", "decay", 30, TRIALS, EXACT),
        ("wls", "bars", "line", 30, TRIALS, EXACT),
        ("gls", "covariance", "line", 30, TRIALS, EXACT),
        ("odr", "x_error", "line", 30, TRIALS, EXACT),
        ("bayes", "even", "line", 30, TRIALS, EXACT),
        ("lad", "tails", "line", 80, TRIALS, APPROXIMATE),
        ("quantile", "tails", "line", 80, TRIALS, APPROXIMATE),
        ("huber", "tails", "line", 80, TRIALS, APPROXIMATE),
        ("gp", "drift", "line", 100, 300, APPROXIMATE),
    ],
)
def test_default_intervals_cover(method, noise, law, n, trials, limits):
    cell = Cell(method, noise, "default", law, n, "spaced", "zero")
    outcomes = of_fits(cell, trials, np.random.default_rng(1))
    measures = ("parameter", "curve", "new") if method == "ml" else ("parameter",)
    rates = {key: np.nan_to_num(v).mean() for key, v in outcomes.items() if key[0] in measures}
    assert rates
    assert all(limits[0] <= rate <= limits[1] for rate in rates.values()), rates


def test_derived_values_are_covered_where_the_cost_is_far_from_a_parabola():
    y = 10 * np.exp(-X / 3) + 1 + np.random.default_rng(1).normal(size=(TRIALS, len(X)))
    table = grouped(y, model=DECAY, derived={"rate": "1/tau", "area": "A*tau"}).coefficients
    for name, truth in {"A": 10, "tau": 3, "c": 1, "rate": 1 / 3, "area": 30}.items():
        assert EXACT[0] <= covered(table[table["parameter"] == name], truth) <= EXACT[1], name


@pytest.mark.parametrize(
    ("curve", "model"), [(lambda x: 1 + 2 * x, "line"), (lambda x: 60 * np.exp(-x / 3), DECAY)]
)
def test_inversions_cover(curve, model):
    """Each trial's data are shifted so that its own noisy reading at x = 3 becomes 0."""
    rng = np.random.default_rng(1)
    reading = curve(3) + rng.normal(size=(TRIALS, 1))
    fit = grouped(curve(X) + rng.normal(size=(TRIALS, len(X))) - reading, model=model)
    assert EXACT[0] <= covered(fit.invert(0), 3) <= EXACT[1]
