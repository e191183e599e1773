"""A likelihood of four small methods gets everything, with no other change."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize

import regpipe
from regpipe.config.methods import METHODS, Method
from regpipe.config.schema import Study
from regpipe.objective.likelihoods.base import Likelihood
from regpipe.report.render import render
from tests.report import samples
from tests.report.study import analyse


class Lifetimes(Likelihood):
    """Waiting times, which are exponential about their mean."""

    def variance(self, mean):
        return mean**2

    def deviance(self, y, mean):
        return 2 * (y / mean - 1 - np.log(y / mean))

    def log_density(self, y, mean, scale):
        return -np.log(mean) - y / mean

    def draw(self, mean, scale, rng):
        return rng.exponential(mean)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    method = Method("maximum likelihood for lifetimes", f"{__name__}:Lifetimes.of")
    monkeypatch.setitem(METHODS, "lifetimes", method)


PEAK = "c + A*exp(-((x - m)/w)^2)"


def peak(x, c, height, centre, width):
    return c + height * np.exp(-(((x - centre) / width) ** 2))


def wells(count=3, n=400):
    g, x = np.repeat(np.arange(count), n), np.tile(np.linspace(0, 1e-6, n), count)
    y = np.random.default_rng(1).exponential(peak(x, 2, 30 + 10 * g, 4e-7, 1e-7))
    return pd.DataFrame({"g": g, "x": x, "y": y})


def fitted(frame, model=PEAK, **keys):
    return regpipe.fit(frame, x="x", y="y", model=model, method="lifetimes", **keys)


def lowest(frame, places, start, held=None):
    """scipy's minimum of minus the log-likelihood. `places` puts the unknowns into each group."""

    def cost(shares):
        unknown = start * shares
        if held:
            unknown[held[0]] = held[1]
        mean = peak(frame["x"].to_numpy(), *unknown[places][frame["g"]].T)
        return -stats.expon.logpdf(frame["y"], scale=np.abs(mean)).sum()

    found = minimize(cost, np.ones(len(start)), method="BFGS", jac="3-point", tol=1e-7)
    return start * found.x, found.fun


def test_the_manual_shows_this_class():
    manual = Path(__file__).parents[2] / "docs" / "internals" / "architecture.md"
    assert inspect.getsource(Lifetimes) in manual.read_text()


def test_it_agrees_with_a_generalised_linear_model():
    x = np.linspace(0, 3, 80)
    y = np.random.default_rng(2).exponential(np.exp(1 + 0.8 * x))
    family = sm.families.Gamma(sm.families.links.Log())
    expected = sm.GLM(y, sm.add_constant(x), family).fit(scale=1.0, tol=1e-14)
    fit = fitted({"x": x, "y": y}, "exp(a + b*x)")
    assert_allclose(fit.coefficients["estimate"], expected.params, rtol=1e-7)
    assert_allclose(fit.coefficients["std_error"], expected.bse, rtol=1e-7)
    assert_allclose(fit.statistics[["chi2", "loglik"]], [[expected.deviance, expected.llf]])


def test_the_search_and_groups():
    frame = wells()
    fit = fitted(frame, group_by="g")
    start = np.array([[2, 30 + 10 * g, 4e-7, 1e-7] for g in range(3)]).ravel()
    expected, cost = lowest(frame, np.arange(12).reshape(3, 4), start)
    assert set(fit.statistics["status"]) == {"ok"}
    assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-5)
    assert_allclose(fit.statistics["loglik"].sum(), -cost, rtol=1e-10)


def test_shared_parameters_and_their_profile():
    frame, places = wells(), np.array([[0, 3 + g, 1, 2] for g in range(3)])
    fit = fitted(frame, group_by="g", shared=["c", "m", "w"], intervals="profile")
    expected, cost = lowest(frame, places, np.array([2, 4e-7, 1e-7, 30, 40, 50]))
    assert_allclose(fit.coefficients["estimate"], expected[places].ravel(), rtol=1e-5)
    for row, place in ((0, 0), (5, 4)):
        for limit in fit.coefficients.loc[row, ["lower", "upper"]]:
            rise = 2 * (lowest(frame, places, expected, (place, limit))[1] - cost)
            assert rise == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-3)


def test_the_bootstrap_and_a_prior():
    frame = wells(1)
    wald, drawn = (fitted(frame, intervals=kind).coefficients for kind in ("wald", "bootstrap"))
    assert_allclose(drawn["upper"] - drawn["lower"], wald["upper"] - wald["lower"], rtol=0.1)
    value, error = wald.loc[0, ["estimate", "std_error"]]
    both = fitted(frame, prior={"c": {"mean": value, "sd": error}}).coefficients
    assert_allclose(both.loc[0, ["estimate", "std_error"]].tolist(), [value, error / np.sqrt(2)])


def test_the_findings_see_its_own_scatter_and_a_wrong_model():
    def warnings(fit):
        return set(fit.findings.query("level == 'warning'")["check"])

    frame = wells(1)
    assert not warnings(fitted(frame)) & {"lack_of_fit", "uneven_scatter", "error_bars"}
    assert "uneven_scatter" in warnings(regpipe.fit(frame, x="x", y="y", model=PEAK, method="ols"))
    assert "lack_of_fit" in warnings(fitted(frame, "line"))


def test_the_verdicts_and_the_report(tmp_path):
    wells(1).to_csv(tmp_path / "wells.csv", index=False)
    models = {"flat": "constant", "peak": PEAK, "sloping": f"{PEAK} + s*x"}
    fits = {name: {"model": model, "method": "lifetimes"} for name, model in models.items()}
    dataset = {"file": "wells.csv", "x": "x", "y": "y", "invert": [10], "fits": fits}
    study = Study.model_validate({"datasets": {"wells": dataset}})
    ((data, found),) = analyse(study, "wells", tmp_path)
    assert found.tables["fits"]["verdict"].tolist() == ["underfit", "adequate", "overfit"]
    page = render(study, [samples.section(data, found, drawn=True)], samples.PROVENANCE)
    assert "maximum likelihood for lifetimes" in page
    assert page.count("<svg") > 3
