"""Replicates, dilution series and errors in x, where the usual tests of a model mislead."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from benchmarks.verdicts import stacked, warning_rate

SERIES = (2.0 ** np.arange(8)).repeat(2) / 128
LADDER = {"max_degree": 5, "fits": {"smooth": {"method": "spline"}}}
RNG = np.random.default_rng


def selected(y, x=SERIES, **keys):
    table = regpipe.compare(stacked(y, x=x), x="x", y="y", group_by="trial", select="each", **keys)
    return table.loc[table["selected"], "fit"].value_counts() / len(y)


def test_no_polynomial_is_selected_for_a_run_of_the_dnase_assay():
    frame = pd.read_csv("data/dnase.csv")
    table = regpipe.compare(frame, x="conc", y="density", group_by="Run", select="each", **LADDER)
    assert table.loc[table["selected"], "fit"].tolist() == ["smooth"] * 11
    assert "swings" in table.query("group == '1' and fit == 'poly5'")["reason"].item()


@pytest.mark.parametrize(
    ("curve", "right"),
    [(SERIES, "poly1"), (SERIES - 0.4 * SERIES**2, "poly2"), (SERIES / (SERIES + 0.25), "smooth")],
)
def test_a_dilution_series_gets_a_polynomial_only_if_it_is_one(curve, right):
    assert selected(curve + 0.01 * RNG(0).normal(size=(100, 16)), **LADDER)[right] >= 0.9


def test_a_law_may_turn_between_the_points_where_the_data_hold_it():
    x = np.r_[np.linspace(0, 3, 15), np.linspace(7, 10, 15)]
    y = 5 * np.sin(1.3 * x) + 0.2 * RNG(1).normal(size=(100, 30))
    assert selected(y, x, fits={"wave": {"model": "A*sin(k*x + p)"}})["wave"] >= 0.95


@pytest.mark.parametrize("others", [{}, {"refitted": {"method": "huber"}}])
@pytest.mark.parametrize("weighted", [False, True])
def test_validation_holds_out_the_replicates_of_an_x_together(others, weighted):
    rng = RNG(2)
    x = rng.permutation(np.repeat(np.arange(7.0), [1, 3, 2, 4, 2, 1, 3]))
    y, bars = x**2 + rng.normal(size=16), rng.uniform(1, 2, 16) if weighted else np.ones(16)
    errors = np.empty(16)
    for test in x == np.arange(7)[:, None]:
        curve = np.polyfit(x[~test], y[~test], 2, w=1 / bars[~test])
        errors[test] = y[test] - np.polyval(curve, x[test])
    fits = {"parabola": {"model": "poly(2)"}} | others
    table = regpipe.compare({"x": x, "y": y, "s": bars}, x="x", y="y", y_error="s", fits=fits)
    assert table["cv_rmse"][0] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("n", [12, 40, 300])
@pytest.mark.parametrize("y_error", [0.3, None])
def test_errors_in_x_are_no_pattern_and_hide_none(n, y_error):
    rng, x = RNG(3), np.linspace(0, 10, n)
    read, noise = x + 0.2 * rng.normal(size=(200, n)), 0.3 * rng.normal(size=(200, n))
    keys = {"x_error": 0.2, "y_error": y_error}
    assert warning_rate(stacked(1 + 2 * x + noise, x=read), keys) <= 0.08
    bent = stacked(1 + 2 * x + 0.5 * (x - 5) ** 2 + noise, x=read)
    assert warning_rate(bent, keys, "lack_of_fit") >= 0.9


def test_reasons_give_the_evidence_and_own_up_to_a_tie_break():
    x = np.linspace(0, 10, 30)
    frame = {"x": x, "y": x + RNG(4).normal(size=30)}
    fits = {"first": {}, "again": {"model": "a + b*x"}, "richer": {"model": "poly(2)"}}
    first, again, richer = regpipe.compare(frame, x="x", y="y", fits=fits)["reason"]
    slope = regpipe.fit(frame, x="x", y="y", model="poly(2)").coefficients["p_value"][2]
    assert "listed first" in first and "listed first" in again
    assert f"(p = {slope:.2g})" in richer


def test_a_shape_that_could_not_be_tested_says_so():
    frame = {"x": [1, 1, 2, 2], "y": [1, 1.1, 2, 2.2]}
    assert "not tested" in regpipe.compare(frame, x="x", y="y", fits={"f": {}})["reason"].item()
    assert "lack_of_fit" not in regpipe.fit(frame, x="x", y="y").findings["check"].tolist()
