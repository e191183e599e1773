"""The search through `regpipe.fit`, against certified values and laboratory formulas."""

import json

import numpy as np
import pandas as pd
import pytest

import regpipe
from benchmarks import formulas, nist
from benchmarks.laboratory import HELD_OUT, TUNED


@pytest.fixture(scope="module")
def nonlinear(reference):
    problems = nist.load(reference / "nist", "nonlinear")
    assert len(problems) == 27
    return problems


@pytest.mark.parametrize("start", ["start1", "start2", None])
def test_nist_nonlinear_problems_reach_the_certified_values(nonlinear, start):
    for problem in nonlinear:
        score = problem.score(start=problem.facts[start] if start else {})
        assert score.status == "ok", problem.name
        assert score.estimates >= 9, problem.name
        # Lanczos1's residuals are smaller than the rounding of its data to 64 bits.
        if problem.name != "Lanczos1":
            assert score.errors >= 6, problem.name
            assert score.rss == pytest.approx(1, rel=1e-8), problem.name


@pytest.mark.parametrize("units", nist.UNITS)
def test_nist_minima_are_the_same_in_other_units(nonlinear, units):
    for problem in nonlinear:
        tolerance = 0.02 if problem.name == "Lanczos1" else 1e-8
        assert problem.score(units).rss == pytest.approx(1, rel=tolerance), problem.name


def test_nist_linear_sets_as_expressions(reference):
    scores = {p.name: p.score().estimates for p in nist.load(reference / "nist", "linear")}
    assert len(scores) == 11
    assert min(scores.values()) >= 7, scores


def test_laboratory_formulas_need_no_start():
    table = formulas.outcomes((*TUNED, *HELD_OUT), 2, formulas.by_regpipe)
    assert table.reached.mean() >= 0.98, table[~table.reached]
    assert not table.silent.any(), table[table.silent]


def fitted_case(reference, name, **keys):
    cases = json.loads((reference / "cases" / "cases.json").read_text(encoding="utf-8"))
    case = next(case for case in cases if case["name"] == name)
    frame = pd.read_csv(reference / "cases" / case["file"])
    fit = regpipe.fit(frame, x="x", y="y", model=case["model"], **keys)
    return case["expected"], fit.coefficients.set_index("parameter"), fit.statistics.iloc[0]


@pytest.mark.parametrize(
    ("name", "keys"), [("formula_square", {}), ("decay_no_start", {"y_error": "sy"})]
)
def test_cases_that_other_tools_get_wrong(reference, name, keys):
    expected, table, row = fitted_case(reference, name, **keys)
    assert row["status"] == "ok"
    assert table["estimate"].to_dict() == pytest.approx(expected["params"], rel=1e-6)
    assert table["std_error"].to_dict() == pytest.approx(expected["stderr"], rel=1e-5)


def test_parameters_that_cannot_be_told_apart_get_no_error(reference):
    expected, table, row = fitted_case(reference, "not_identifiable")
    A, b, k = table["estimate"]
    found = {"A_times_exp_b": A * np.exp(b), "k": k, "rss": row["rss"]}
    assert found == pytest.approx(expected["identifiable"], rel=1e-7)
    assert row["status"] == "doubtful"
    assert np.isfinite(table["std_error"]).tolist() == [False, False, True]
