"""Each finding's remedy, applied as it is printed, removes the finding."""

import numpy as np
import pandas as pd
import pytest

import regpipe

N = 60
X = np.linspace(1, 10, N)
NOISE, OTHER = np.random.default_rng(2).normal(size=(2, N))
DRIFT = np.convolve(np.random.default_rng(3).normal(size=N + 7), np.ones(8) / 3, "valid")
SERIES, SAMPLE = (2.0 ** np.arange(6)).repeat(10), np.arange(N) // 5
COUNTS = np.random.default_rng(4).poisson(40 * np.exp(-X / 4) + 4)
BLUNDER = X + NOISE + 9 * (np.arange(N) == 20)
FAR = np.append(X[:-1], 60)
PERCENT = {"x": X, "y": X * (1 + 0.1 * NOISE)}

# The check, the data and keys that provoke it, and for each remedy its words and the changed keys.
CASES = [
    (
        "lack_of_fit",
        {"y": X**2 + NOISE},
        {},
        {"richer `model`": {"model": "poly(2)"}, "`method: local`": {"method": "local"}},
    ),
    (
        "lack_of_fit",
        {"x": SAMPLE, "y": SAMPLE + OTHER[SAMPLE] + 0.05 * NOISE, "tube": SAMPLE},
        {},
        {"`replicate_of`": {"replicate_of": "tube"}},
    ),
    (
        "swing",
        {"x": SERIES, "y": SERIES / (SERIES + 5) + 0.03 * NOISE},
        {"model": "poly(5)"},
        {
            "suits the shape": {"model": "a*x/(K + x)"},
            "`method: spline`": {"model": None, "method": "spline"},
        },
    ),
    (
        "error_bars",
        {"y": X + NOISE},
        {"y_error": 0.3},
        {"Check `y_error`": {"y_error": 1}, "`errors: relative`": {"errors": "relative"}},
    ),
    (
        "error_bars",
        {"y": 5 * COUNTS},
        {"noise": "poisson", "model": "A*exp(-x/tau) + c"},
        {"`errors: relative`": {"errors": "relative"}},
    ),
    ("autocorrelation", {"y": X + DRIFT}, {}, {"`method: gp`": {"method": "gp"}}),
    (
        "uneven_scatter",
        {"y": X**2 * (1 + 0.1 * NOISE)},
        {"model": "poly(2)", "method": "ols"},
        {
            "`noise: growing`": {"noise": "growing", "method": None},
            "Remove `method`, and give a `y_error`": {"y_error": "10%", "method": None},
        },
    ),
    (
        "outlier",
        {"y": BLUNDER, "row": np.arange(N)},
        {},
        {"`where`": {"where": "row != 20"}, "`method: huber`": {"method": "huber"}},
    ),
    (
        "heavy_tails",
        {"y": X + NOISE**3},
        {},
        {"`method: huber`": {"method": "huber"}, "`method: lad`": {"method": "lad"}},
    ),
    (
        "influence",
        {"x": FAR, "y": np.minimum(FAR, 20) + NOISE},
        {"noise": "even"},
        {"`where`": {"where": "x < 60"}},
    ),
    (
        "collinearity",
        {"y": X + NOISE, "twin": X + 0.1 * OTHER},
        {"x": ["x", "twin"]},
        {"Drop one from `x`": {"x": "x"}, "`fixed`": {"fixed": {"twin": 0}}},
    ),
    (
        "prior",
        {"y": X + NOISE},
        {"prior": {"b1": {"mean": 2, "sd": 0.05}}},
        {"widen its `sd`": {"prior": {"b1": {"mean": 2, "sd": 2}}}},
    ),
    (
        "sharing",
        {"y": X * (1 + SAMPLE % 2) + NOISE, "run": SAMPLE % 2},
        {"group_by": "run", "shared": ["b0", "b1"]},
        {"out of `shared`": {"shared": "b0"}},
    ),
    (
        "noise",
        {"y": COUNTS},
        {"noise": "poisson", "method": "ols", "model": "A*exp(-x/tau) + c"},
        {"Remove `method`": {"method": None}},
    ),
    (
        "bias",
        {"y": COUNTS},
        {"y_error": "sqrt(y)", "method": "wls", "model": "A*exp(-x/tau) + c"},
        {"Remove `method`": {"method": None}},
    ),
    (
        "bias",
        PERCENT,
        {"method": "percentage"},
        {"`noise: proportional`": {"method": None, "noise": "proportional"}},
    ),
]


def warning(check, columns, keys):
    keys = {key: value for key, value in ({"x": "x", "y": "y"} | keys).items() if value is not None}
    fit = regpipe.fit(pd.DataFrame({"x": X} | columns), **keys)
    rows = fit.findings.query("check == @check and level == 'warning'")
    return rows["remedy"].iloc[0] if len(rows) else None


@pytest.mark.parametrize(("check", "columns", "keys", "remedies"), CASES, ids=[c[0] for c in CASES])
def test_the_remedy_removes_the_warning(check, columns, keys, remedies):
    printed = warning(check, columns, keys)
    for words, change in remedies.items():
        assert words in printed
        assert warning(check, columns, keys | change) is None, words
