"""Numbers that cannot be trusted are never `ok`."""

import numpy as np
import pandas as pd
import pytest

import regpipe

X = np.linspace(0, 10, 120)
NOISE = np.random.default_rng(0).normal(0, 0.05, len(X))
MODULATED = "A*sin(w*x + b*sin(v*x))"


def fitted(y, model, **keys):
    return regpipe.fit(pd.DataFrame({"x": X, "y": y}), x="x", y="y", model=model, **keys)


@pytest.mark.parametrize(("w", "b", "v"), [(11.8, 2.5, 2.5), (7.8, 3.85, 2.1), (5, 0.8, 1)])
def test_a_modulated_wave_is_found_or_doubted(w, b, v):
    row = fitted(2 * np.sin(w * X + b * np.sin(v * X)) + NOISE, MODULATED).statistics.iloc[0]
    found = row["rss"] <= NOISE @ NOISE
    assert row["status"] == ("ok" if found else "doubtful")
    assert ("may have missed" in row["message"]) != found


@pytest.mark.parametrize(
    ("y", "model"),
    [
        (np.exp(-4 * (X - 3) ** 2) + 0.7 * np.exp(-4 * (X - 7) ** 2), "A*exp(-((x - m)/w)^2) + c"),
        (np.sign(np.sin(3 * X)), "A*sin(w*x + phi) + c"),
    ],
)
def test_the_best_that_a_wrong_model_can_do_is_not_doubted(y, model):
    row = fitted(y + NOISE, model).statistics.iloc[0]
    assert row["r2"] < 0.9
    assert row["status"] == "ok"


@pytest.mark.parametrize("method", ["ols", "percentage", "lad", "huber"])
def test_a_flat_response_has_no_time_constant(method):
    fit = fitted(np.full(len(X), 3.0), "A*exp(-x/tau) + c", method=method)
    assert fit.statistics["status"][0] == "doubtful"
    assert not np.isfinite(fit.coefficients.set_index("parameter")["std_error"]["tau"])


@pytest.mark.parametrize("unit", [1e-170, 1e160])
@pytest.mark.parametrize(("model", "method"), [("line", "ols"), (None, "spline")])
def test_a_response_whose_squares_leave_the_range_of_floats_is_refused(unit, model, method):
    with pytest.raises(regpipe.InputError, match="other units"):
        fitted(unit * (X + NOISE), model, method=method)
