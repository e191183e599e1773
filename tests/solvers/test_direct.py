import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import regpipe


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([8, 200, 20_000]), st.booleans())
def test_random_designs_agree_with_statsmodels_in_any_units(seed, p, n, weighted):
    rng = np.random.default_rng(seed)
    x, bars = rng.normal(size=(n, p)) + rng.normal(size=p), rng.uniform(0.5, 2, n) ** weighted
    y = x @ rng.normal(size=p) + bars * rng.normal(size=n)
    expected = sm.WLS(y, sm.add_constant(x), weights=bars**-2).fit()
    units, names = 10.0 ** rng.uniform(-12, 12, p), [f"x{j}" for j in range(p)]
    frame = pd.DataFrame(x * units, columns=names).assign(y=y, bars=bars)
    keys = {"y_error": "bars", "errors": "relative"} if weighted else {}
    fit = regpipe.fit(frame, x=names, y="y", model="linear", **keys)
    assert_allclose(fit.coefficients["estimate"] * [1, *units], expected.params, rtol=1e-8)
    assert_allclose(fit.coefficients["std_error"] * [1, *units], expected.bse, rtol=1e-9)
    assert fit.statistics["loglik"].item() == pytest.approx(expected.llf, rel=1e-10)


def test_a_covariance_agrees_with_statsmodels():
    rng, x = np.random.default_rng(1), np.arange(25.0)
    covariance = 0.8 ** np.abs(x[:, None] - x)
    y = rng.multivariate_normal(x, covariance)
    expected = sm.GLS(y, sm.add_constant(x), sigma=covariance).fit()
    fit = regpipe.fit({"x": x, "y": y}, x="x", y="y", covariance=covariance, errors="relative")
    assert_allclose(fit.coefficients[["estimate", "std_error"]].T, [expected.params, expected.bse])
    assert fit.statistics["loglik"].item() == pytest.approx(expected.llf)


def test_a_cubic_in_a_timestamp_predicts_as_it_does_in_seconds():
    seconds = np.arange(50.0)
    y = (seconds - 20) ** 3 / 1000 + np.random.default_rng(2).normal(size=50)
    clock = {"x": 1.79e12 + 1000 * seconds, "y": y}
    predicted = regpipe.fit(clock, x="x", y="y", model="a + b*x + c*x^2 + d*x^3").predict(clock)
    assert_allclose(
        predicted["estimate"], np.polyval(np.polyfit(seconds, y, 3), seconds), atol=1e-10
    )


def test_collinear_columns_are_named_and_the_rest_keep_their_errors():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["a", "c", "y"]).eval("b = 1e-7 * a")
    fit = regpipe.fit(frame, x=["a", "b", "c"], y="y")
    reduced = sm.OLS(frame["y"], sm.add_constant(frame[["a", "c"]])).fit()
    expected = [reduced.bse["const"], np.inf, np.inf, reduced.bse["c"]]
    assert_allclose(fit.coefficients["std_error"], expected)
    assert "a and b undetermined" in fit.statistics["message"].item()
