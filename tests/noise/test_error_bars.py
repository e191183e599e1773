"""Error bars that follow the curve, and errors made of several parts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import regpipe

X = np.linspace(1, 10, 20)
DESIGN = np.column_stack([np.ones(20), X])
COVARIANCE = 0.04 * 0.6 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
FRAME = pd.DataFrame({"x": X, "y": 2 + 0.5 * X + 0.2 * np.random.default_rng(0).normal(size=20)})


def case(reference, name, **keys):
    frame = pd.read_csv(reference / "faults" / f"{name}.csv")
    fit = regpipe.fit(frame, **{"x": "x", "y": "y"} | keys)
    assert fit.statistics["status"].item() == "ok"
    assert "warning" not in set(fit.findings["level"])
    return fit.coefficients.query("kind == 'fitted'")


def test_the_case_of_counts(reference):
    keys = {"x": "t", "y": "n", "y_error": "sqrt(n)", "model": "A*exp(-t/tau) + c"}
    table = case(reference, "counts_sqrt_bias", **keys)
    assert_allclose(table["estimate"], [301.7623, 11.97554, 19.92383], rtol=1e-6)
    assert table["std_error"][2] == pytest.approx(0.2646, abs=5e-5)


def test_the_case_of_a_share_of_the_reading(reference):
    table = case(reference, "percent_of_reading", y_error="0.1*y", model="k*x")
    assert_allclose(table[["estimate", "std_error"]], [[2.981008, 0.02981008]], rtol=1e-6)


def test_the_case_of_a_common_scale(reference):
    table = case(reference, "common_scale", y_error=["5%", {"common": "10%"}])
    assert_allclose(table[["estimate", "std_error"]], [[1.96, 0.21], [0.494, 0.053]], rtol=0.025)


def test_the_case_of_a_calibration(reference):
    table = case(reference, "calibration")
    assert_allclose(table["std_error"], [0.16, 0.065], rtol=0.25)
    assert (np.abs(table["estimate"] - [-0.06, 1.97]) < 0.25 * table["std_error"]).all()


def generalised(covariance, y=FRAME["y"]):
    spread = np.linalg.inv(DESIGN.T @ np.linalg.solve(covariance, DESIGN))
    return np.column_stack(
        [spread @ DESIGN.T @ np.linalg.solve(covariance, y), np.diag(spread) ** 0.5]
    )


def table(frame=FRAME, **keys):
    fit = regpipe.fit(frame, x="x", y="y", **keys)
    assert fit.statistics["status"].item() == "ok"
    return fit.coefficients.query("kind == 'fitted'")[["estimate", "std_error"]].to_numpy()


@pytest.mark.parametrize("method", [None, "gls"])
def test_error_bars_add_to_a_covariance(method):
    keys = {"method": method} if method else {}
    found = table(covariance=COVARIANCE, y_error=[0.1, 0.05], **keys)
    assert_allclose(found, generalised(COVARIANCE + 0.0125 * np.eye(20)), rtol=1e-10)


@pytest.mark.parametrize("covariance", [None, COVARIANCE])
def test_common_errors_widen_and_move_nothing(covariance):
    own = {"y_error": 0.2} | ({} if covariance is None else {"covariance": covariance})
    (b0, b0_error), (b1, b1_error) = table(**own)
    common = {"y_error": [0.2, {"common": "10%"}, {"common": 0.3}], "x_error": {"common": 0.5}}
    errors = np.linalg.norm([b0_error, 0.1 * b0, 0.3, 0.5 * b1]), np.hypot(b1_error, 0.1 * b1)
    assert_allclose(table(**own | common), np.column_stack([[b0, b1], errors]), rtol=1e-8)


def test_a_common_error_alone_adds_to_the_fitted_scatter():
    (b0, b0_error), slope = table(method="ols")
    assert_allclose(
        table(y_error={"common": 0.3}), [[b0, np.hypot(b0_error, 0.3)], slope], rtol=1e-7
    )


@pytest.mark.parametrize("model", ["line", "a*x^b"])
def test_errors_in_x_beside_a_covariance(model):
    curve = {"line": lambda x, a, b: a + b * x, "a*x^b": lambda x, a, b: a * x**b}[model]
    whitener = np.linalg.inv(np.linalg.cholesky(COVARIANCE + 0.01))

    def residuals(unknown):
        misses = FRAME["y"].to_numpy() - curve(X + 0.03 * X * unknown[2:], *unknown[:2])
        return np.r_[whitener @ misses, unknown[2:]]

    best = least_squares(residuals, np.r_[2, 0.5, 0 * X], "cs", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    errors = np.sqrt(np.diag(np.linalg.inv(best.jac.T @ best.jac)))[:2]
    found = table(model=model, covariance=COVARIANCE, y_error={"common": 0.1}, x_error="3%")
    assert_allclose(found, np.column_stack([best.x[:2], errors]), rtol=1e-6)


@pytest.mark.parametrize("bars", ["5%", "0.05*y", "bars"])
def test_bars_come_from_the_curve_unless_wls_is_named(bars):
    frame = FRAME.assign(bars=(0.05 * FRAME["y"]).round(3))
    found = table(frame, y_error=bars)
    assert_allclose(found, generalised(np.diag((0.05 * DESIGN @ found[:, 0]) ** 2)), rtol=1e-7)
    textbook = generalised(np.diag((frame["bars"] if bars == "bars" else 0.05 * frame["y"]) ** 2))
    assert_allclose(table(frame, y_error=bars, method="wls"), textbook, rtol=1e-10)


def test_wls_cannot_weigh_an_empty_bin_and_says_what_can():
    frame = {"x": X[:6], "y": [0, 2, 3, 7, 9, 14]}
    with pytest.raises(regpipe.InputError, match=r"0 on row 1.*Remove `method`"):
        regpipe.fit(frame, x="x", y="y", y_error="sqrt(y)", method="wls")


@pytest.mark.parametrize("method", ["huber", "lad", "spline", "bayes"])
def test_other_methods_take_their_bars_from_the_curve_too(method):
    x = np.linspace(0, 10, 1500)
    y = np.random.default_rng(1).poisson(12 + x)
    fit = regpipe.fit({"x": x, "y": y}, x="x", y="y", y_error="sqrt(y)", method=method)
    # Bars from the readings would put the curve a whole count too low.
    assert abs(np.mean(fit.predict({"x": x})["estimate"] - (12 + x))) < 0.35
