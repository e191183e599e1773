"""Linear fits against R and 80-digit arithmetic."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import regpipe


@pytest.fixture(scope="module")
def case(reference):
    cases = {c["name"]: c for c in json.loads((reference / "cases" / "cases.json").read_text())}
    return lambda name: (pd.read_csv(reference / "cases" / f"{name}.csv"), cases[name]["expected"])


def assert_like_r(fit, r, statistics=("rss", "r2", "loglik", "aic", "bic")):
    table = fit.coefficients
    assert_allclose(table["estimate"], list(r["values"].values()), rtol=1e-11)
    assert_allclose(table["std_error"], list(r["standard_errors"].values()), rtol=1e-11)
    assert_allclose(table["p_value"], list(r["p_values"].values()), rtol=1e-9)
    critical = stats.t.ppf(0.975, r["df"])
    values, errors = (np.array(list(r[key].values())) for key in ("values", "standard_errors"))
    assert_allclose(table["lower"], values - critical * errors, rtol=1e-11)
    assert_allclose(table["upper"], values + critical * errors, rtol=1e-11)
    for name in statistics:
        assert fit.statistics[name].item() == pytest.approx(r[name], rel=1e-11)


def test_cars_with_intervals_and_predictions(classic):
    cars, fits = classic("cars")
    r, fit = fits["ols"], regpipe.fit(cars, x="speed", y="dist", model="line", method="ols")
    assert_like_r(fit, r)
    assert_allclose(fit.coefficients[["lower", "upper"]], list(r["confint95"].values()), rtol=1e-11)
    curve, new = pd.DataFrame(r["confidence95"]), pd.DataFrame(r["prediction95"])
    predicted = fit.predict(curve[["speed"]])
    assert_allclose(
        predicted[["estimate", "lower", "upper"]], curve[["fit", "lwr", "upr"]], rtol=1e-11
    )
    assert_allclose(
        predicted[["prediction_lower", "prediction_upper"]], new[["lwr", "upr"]], rtol=1e-11
    )
    assert predicted["extrapolated"].tolist() == [False] * 5 + [True]


def test_cars_hc3_and_leave_one_out(classic):
    cars, fits = classic("cars")
    robust = regpipe.fit(
        cars, x="speed", y="dist", method="ols", standard_errors="hc3"
    ).coefficients
    expected = fits["ols"]["robust_standard_errors"]["HC3"]
    assert_allclose(robust["std_error"], list(expected.values()), rtol=1e-11)
    ladder = regpipe.compare(cars, x="speed", y="dist", max_degree=3)
    # Cars of one speed are held out together, so R's leave-one-out needs speeds that differ.
    apart = cars.assign(speed=cars["speed"] + 1e-13 * cars.index)
    found = regpipe.compare(apart, x="speed", y="dist", max_degree=1, noise="even")["cv_rmse"][1]
    assert found**2 == pytest.approx(fits["ols"]["loo_mse"], rel=1e-11)
    assert ladder["selected"].tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("dataset", "name", "keys"),
    [
        (
            "cars",
            "wls",
            {
                "x": "speed",
                "y": "dist",
                "y_error": "sqrt(speed)",
                "errors": "relative",
                "method": "wls",
            },
        ),
        ("cars", "percentage", {"x": "speed", "y": "dist", "method": "percentage"}),
        ("engel", "percentage", {"x": "income", "y": "foodexp", "method": "percentage"}),
    ],
)
def test_weighted_fits(classic, dataset, name, keys):
    frame, fits = classic(dataset)
    fit = regpipe.fit(frame, model="line", **keys)
    assert_like_r(fit, fits[name], ("loglik", "aic", "bic"))
    assert fit.statistics["chi2"].item() == pytest.approx(fits[name]["rss"], rel=1e-11)


@pytest.mark.parametrize(
    ("name", "check"), [("I", None), ("II", "lack_of_fit"), ("III", "outlier"), ("IV", "influence")]
)
def test_only_anscombes_first_set_is_clean(classic, name, check):
    frame, fits = classic("anscombe")
    fit = regpipe.fit(frame[frame["set"] == name], x="x", y="y", model="line", method="ols")
    assert_like_r(fit, fits[name])
    findings = fit.findings.set_index("check")
    warnings = findings.index[findings["level"] == "warning"].tolist()
    assert check in warnings if check else not warnings
    cook = np.nanmax(np.array(fits[name]["cooks_distance"], dtype=float))
    assert findings["statistic"]["influence"] == pytest.approx(cook, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "categorical", "last"),
    [
        ("numeric_dose", ["supp"], "supp[VC]*dose"),
        ("factor_dose", ["supp", "dose"], "supp[VC]*dose[2]"),
    ],
)
def test_tooth_growth(classic, name, categorical, last):
    frame, fits = classic("toothgrowth")
    terms = [1, "supp", "dose", "supp*dose"]
    fit = regpipe.fit(
        frame, x=["supp", "dose"], y="len", categorical=categorical, model=terms, method="ols"
    )
    assert_like_r(fit, fits[name])
    assert fit.coefficients["parameter"].iloc[[0, 1, -1]].tolist() == ["1", "supp[VC]", last]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("timestamp_line", {"model": "line"}),
        ("timestamp_line", {"model": "a + b*x"}),
        ("known_sigma", {"model": "line", "y_error": "sy", "method": "wls"}),
        ("r2_no_intercept", {"model": "b*x"}),
        ("formula_square", {"model": "a + b*x + c*x^2"}),
    ],
)
def test_cases_that_other_tools_get_wrong(case, name, keys):
    frame, expected = case(name)
    fit = regpipe.fit(frame, x="x", y="y", **{"method": "ols"} | keys)
    assert_allclose(fit.coefficients["estimate"], list(expected["params"].values()), rtol=1e-10)
    assert_allclose(fit.coefficients["std_error"], list(expected["stderr"].values()), rtol=1e-10)
    for theirs, ours in (("rss", "rss"), ("chi2", "chi2"), ("r2_centered", "r2")):
        if theirs in expected:
            assert fit.statistics[ours].item() == pytest.approx(expected[theirs], rel=1e-10)


def test_a_zero_error_bar_is_refused(case):
    with pytest.raises(regpipe.InputError, match=r"(?s)(?=.*\bsy\b)(?=.*\b8\b)"):
        regpipe.fit(
            case("zero_sigma")[0], x="x", y="y", y_error="sy", method="wls", model="A*exp(-x/tau)"
        )


def test_parameters_that_only_act_together_get_no_finite_error(case):
    frame, expected = case("not_identifiable")
    fit = regpipe.fit(
        frame, x="x", y="y", model="A*exp(b - k*x)", method="ols", derived={"size": "A*exp(b)"}
    )
    table, row = fit.coefficients.set_index("parameter"), fit.statistics.iloc[0]
    assert np.isfinite(table["std_error"]).tolist() == [False, False, True, True]
    assert table["estimate"]["size"] == pytest.approx(expected["identifiable"]["A_times_exp_b"])
    assert row["status"] == "doubtful"
    assert "A and b undetermined" in row["message"]
