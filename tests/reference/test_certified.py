"""The digits on NIST's problems that the README and docs/measurements.md claim."""

import pytest

from benchmarks import nist


@pytest.fixture(scope="module")
def linear(reference):
    problems = nist.load(reference / "nist", "linear")
    assert len(problems) == 11
    return problems


@pytest.fixture(scope="module")
def nonlinear(reference):
    problems = nist.load(reference / "nist", "nonlinear")
    assert len(problems) == 27
    return problems


@pytest.mark.parametrize("named", [True, False], ids=["named", "formula"])
def test_linear_problems_have_13_digits(linear, named):
    for problem in linear:
        keys = {"model": problem.named_model()} if named else {}
        score = problem.score(**keys)
        assert score.status == "ok", problem.name
        assert score.estimates >= 13, problem.name
        assert score.errors >= 13, problem.name


@pytest.mark.parametrize("start", ["start1", "start2", None])
def test_nonlinear_problems_have_10_digits(nonlinear, start):
    for problem in nonlinear:
        score = problem.score(start=problem.facts[start] if start else {})
        assert score.status == "ok", problem.name
        assert score.estimates >= 10, problem.name
        if problem.name == "Lanczos1":  # its residuals are below the rounding of its data
            assert round(score.errors) >= 3
            continue
        # The manual's 10.0 is this one case, rounded from 9.95.
        rounded = (problem.name, start) == ("Misra1d", "start2")
        assert (round(score.errors, 1) if rounded else score.errors) >= 10, problem.name
        assert score.rss == pytest.approx(1, rel=1e-8), problem.name


@pytest.mark.parametrize("units", nist.UNITS)
def test_the_minima_are_the_same_in_other_units(nonlinear, units):
    for problem in nonlinear:
        tolerance = 0.02 if problem.name == "Lanczos1" else 1e-8
        rss = problem.score(units).rss
        assert rss == pytest.approx(1, rel=tolerance), problem.name
