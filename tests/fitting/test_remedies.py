"""Each message of a fit's status is provoked, and its remedy applied as written."""

import re

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.fitting import minimum

X = np.linspace(0, 10, 80)
NOISE = np.random.default_rng(0).normal(0, 0.05, len(X))
LINE, DECAY, WAVE = 1 + 2 * X, 5 * np.exp(-X / 2) + 1, np.sin(3 * X)
EXPONENTIAL = "A*exp(-x/tau) + c"


def outcome(curve, keys):
    frame = pd.DataFrame({"x": X, "y": curve + NOISE, "half": np.arange(len(X)) % 2})
    row = regpipe.fit(frame, **{"x": "x", "y": "y", "intervals": "wald"} | keys).statistics.iloc[0]
    return row["status"], row["message"]


def provoked(curve, keys, trouble):
    status, message = outcome(curve, keys)
    assert status != "ok"
    assert trouble in message
    return message


def without_named(keys, message):
    named = re.findall(r"`(\w+)`", re.search(r"[Rr]emove [^.]*", message)[0])
    assert set(named) <= set(keys)
    return {key: value for key, value in keys.items() if key not in named}


def test_plain_descent_that_stops_early_on_nearly_parallel_terms():
    keys = {"x": "x", "y": "y", "model": ["1", "x", "x^2", "exp(x)", "exp(2*x)"], "solver": "gd"}
    keys |= {"learning_rate": 0.054, "tolerance": 0.001, "precondition": False}
    x = X / 10
    frame = pd.DataFrame({"x": x, "y": 1 + x + x**2 + np.exp(x) + np.exp(2 * x) + 2 * NOISE})
    message = regpipe.fit(frame, **keys).statistics["message"][0]
    assert "under the tolerance" in message
    assert regpipe.fit(frame, **without_named(keys, message)).statistics["status"][0] == "ok"


@pytest.mark.parametrize(
    ("curve", "keys", "trouble"),
    [
        (LINE, {"solver": "sgd", "tolerance": 0.1, "batch_size": 4}, "under the tolerance"),
        (LINE, {"solver": "gd", "max_iterations": 2, "precondition": False}, "limit of 2"),
        (LINE, {"solver": "gd", "learning_rate": 5, "tolerance": 1e-3}, "diverged"),
        (LINE, {"solver": "sgd", "learning_rate": 5, "search": False}, "diverged"),
        *(
            (DECAY, {"model": EXPONENTIAL, "max_iterations": 1} | more, "stopped short")
            for more in (
                {"method": "lad"},
                {"solver": "newton"},
                {"solver": "lm"},
                {"solver": "gd", "group_by": "half", "shared": ["tau", "c"]},
                {"search": False, "start": {"A": 1, "tau": 9, "c": 0}},
            )
        ),
        (
            WAVE,
            {"model": "sin(w*x)", "solver": "gd", "precondition": True, "start": {"w": 2.25}},
            "local minimum",
        ),
        *(
            (np.log(X + 1), {"model": "ln(x - m)", "start": {"m": 5}} | more, "at the start")
            for more in ({"search": False}, {"solver": "newton"})
        ),
    ],
)
def test_removing_the_keys_that_are_named(curve, keys, trouble):
    message = provoked(curve, keys, trouble)
    assert outcome(curve, without_named(keys, message)) == ("ok", "")


def peak(centre):
    return np.exp(-4 * (X - centre) ** 2)


# The curve, the keys, words of the trouble, and for each remedy its words and the keys that follow.
CHANGES = {
    "no minimum": (
        np.exp(-(X**2) / 9),
        {"model": "A*(1 + x/(n*s))^(-n)", "bounds": {"n": [0, None]}},
        "stopped short",
        {
            "under `fixed`": {"fixed": {"n": 100}},
            "simplify the `model`": {"model": "A*exp(-x/s)", "bounds": {}},
        },
    ),
    "a row with no value": (
        np.sqrt(X),
        {"model": "a*sqrt(x - 0.1)^b"},
        "no finite value",
        {"with `where`": {"where": "x > 0.1"}},
    ),
    "values too rare to be drawn": (
        X / 2,
        {"model": "100*x*sqrt(1e-4 - (a^3 + a - 64040)^2)"},
        "no finite value",
        {"give a `start`": {"start": {"a": 40.000001}}},
    ),
    "bounds with no value": (
        np.log(X + 1),
        {"model": "ln(x - m)", "bounds": {"m": [1, 5]}},
        "no finite value",
        {"Widen `bounds`": {"bounds": {"m": [-5, 5]}}},
    ),
    "a bound": (
        LINE,
        {"bounds": {"b1": [0, 1.5]}, "start": {"b1": 1}},
        "at a bound",
        {"Widen `bounds`": {"bounds": {"b1": [0, 5]}}, "under `fixed`.": {"fixed": {"b1": 1.5}}},
    ),
    "a shared bound": (
        LINE,
        {"bounds": {"b1": [0, 1.5]}, "group_by": "half", "shared": ["b1"]},
        "at a bound",
        {"`fixed` and no longer under `shared`": {"fixed": {"b1": 1.5}, "shared": []}},
    ),
    "one too many": (
        LINE,
        {"model": "a*b*x + c"},
        "undetermined",
        {"Set one under": {"fixed": {"a": 1}}, "remove it": {"model": "b*x + c"}},
    ),
    "two too many": (
        LINE,
        {"model": "a*b*d*x + c"},
        "undetermined",
        {"Set 2 under": {"fixed": {"a": 1, "d": 3}}, "remove them": {"model": "b*x + c"}},
    ),
    "left to the default prior": (
        LINE,
        {"model": "(a + b)*x + c", "method": "bayes"},
        "default prior",
        {
            "Give a `prior`": {"prior": {"a": {"mean": 1, "sd": 0.1}}},
            "simplify the `model`": {"model": "b*x + c"},
        },
    ),
    "a rival": (
        peak(2) + peak(8) - NOISE / 2,
        {"model": "A*exp(-4*(x - m)^2)"},
        "rival minimum",
        {"with `bounds`": {"bounds": {"m": [0, 5]}}},
    ),
    "a search in doubt": (
        2 * np.sin(6 * X + 5 * np.sin(1.3 * X)),
        {"model": "A*sin(w*x + b*sin(v*x))"},
        "may have missed",
        {"Give a `start`": {"start": {"w": 6, "b": 5, "v": 1.3}}},
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_each_change_that_is_offered(case):
    curve, keys, trouble, remedies = CHANGES[case]
    message = provoked(curve, keys, trouble)
    for words, change in remedies.items():
        assert words in message
        assert outcome(curve, keys | change) == ("ok", "")


def test_a_named_solver_is_not_blamed_where_there_is_no_minimum():
    curve, keys, _, remedies = CHANGES["no minimum"]
    keys = keys | {"solver": "gd", "max_iterations": 5}
    message = provoked(curve, keys, "That alone will not do")
    assert outcome(curve, without_named(keys, message) | remedies["under `fixed`"]) == ("ok", "")


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "gp", "kernel": "exponential"},
        {"method": "huber", "prior": {"tau": {"mean": 1, "sd": 0.02}}},
    ],
)
def test_noise_that_does_not_settle(keys, monkeypatch):
    monkeypatch.setattr(minimum, "_ROUNDS", 1)
    curve, keys = DECAY + 0.3 * WAVE, keys | {"model": EXPONENTIAL}
    message = provoked(curve, keys, "did not settle")
    assert "set `method: ols`" in message
    assert outcome(curve, without_named(keys, message) | {"method": "ols"}) == ("ok", "")
