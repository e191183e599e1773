import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regpipe

T = np.arange(1.0, 13)
FRAME = pd.DataFrame({"t": T, "y": 1 + 2 * T + np.cos(T), "kind": list("abc") * 4, "other": T**2})


def fit(**keys):
    return regpipe.fit(FRAME, **{"x": "t", "y": "y"} | keys)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("linear", ["intercept", "t", "kind[b]", "kind[c]"]),
        (["kind", "t"], ["kind[a]", "kind[b]", "kind[c]", "t"]),
        ([1, "kind*t"], ["1", "kind[a]*t", "kind[b]*t", "kind[c]*t"]),
        ([1, "t", "t*kind"], ["1", "t", "t*kind[b]", "t*kind[c]"]),
    ],
)
def test_a_baseline_is_left_out_only_where_another_term_stands_for_it(model, names):
    result = fit(x=["t", "kind"], categorical="kind", model=model)
    assert result.coefficients["parameter"].tolist() == names
    assert result.statistics["status"].item() == "ok"


def test_terms_keep_their_order_and_spelling():
    table = fit(model=["x^2", 1, "x"]).coefficients
    assert table["parameter"].tolist() == ["x^2", "1", "x"]
    assert_allclose(table["estimate"], np.polyfit(T, FRAME["y"], 2)[[0, 2, 1]])


@pytest.mark.parametrize(("model", "name"), [("line", "b0"), ("a + b*t", "a")])
def test_a_fixed_parameter_is_reported_and_not_counted(model, name):
    result = fit(model=model, fixed={name: 1})
    assert_allclose(result.coefficients["estimate"], [1, T @ (FRAME["y"] - 1) / (T @ T)])
    assert np.isnan(result.coefficients["std_error"][0])
    assert result.statistics["parameters"].item() == 1


def test_a_bound_that_holds_makes_the_fit_doubtful():
    result = fit(model="line", bounds={"b1": [None, 1.5]})
    assert_allclose(result.coefficients["estimate"], [np.mean(FRAME["y"] - 1.5 * T), 1.5])
    assert result.coefficients["upper"][1] == 1.5
    assert "bound of b1" in result.statistics["message"].item()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"model": "other*t"}, "ambiguous"),
        ({"intervals": "profile", "standard_errors": "hc3"}, "^intervals: A profile assumes"),
        ({"model": "a + b"}, "uses no predictor"),
        ({"model": "lien"}, "Did you mean 'line'"),
        ({"model": "A*exp(-t/tau)", "start": {"tua": 1}}, "Did you mean 'tau'"),
        ({"model": "line", "derived": {"d": "b2"}}, "not a parameter"),
        ({"model": [1, "a*t"]}, "not under `x`"),
        ({"model": [1, "t", "x"]}, "twice"),
        ({"model": [1, "ln(t - 1)"]}, r"ln\(t - 1\).* 1\b"),
        ({"model": "poly(12)"}, r"more parameters \(13\) than there are points \(12\)"),
        ({"model": "poly(31)"}, "30"),
        ({"model": "exp(a*t)", "solver": "direct"}, "linear in its parameters"),
        ({"model": "a*kind", "x": "kind", "categorical": "kind"}, "categorical"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(regpipe.InputError, match=words):
        fit(**keys)
