"""What every method in the table must do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regpipe
from regpipe.config.methods import METHODS
from regpipe.results import KEYS, TABLES

every_method = pytest.mark.parametrize("method", METHODS)
AT = np.array([1.0, 2.5, 4.0])
LIMITS = ["estimate", "lower", "upper"]


def sample(n=60, seed=0):
    """Unsorted, and with tied x."""
    rng = np.random.default_rng(seed)
    x = rng.choice(np.linspace(0.2, 5, 45), n)
    bars = 0.2 + 0.03 * x
    y = 3 + 2 * x - 0.3 * x**2 + bars * rng.normal(size=n) + 0.2 * np.sin(4 * x)
    return pd.DataFrame({"x": x, "y": y, "sy": bars, "sx": 0.02})


def keys_for(method, frame):
    """The dataset keys and the fit keys."""
    x, bars = frame["x"].to_numpy(), frame["sy"].to_numpy()
    nearness = np.exp(-np.abs(x[:, None] - x) / (np.abs(x).max() / 20))
    dataset = {
        "y_error": {"y_error": "sy"},
        "x_error": {"y_error": "sy", "x_error": "sx"},
        "covariance": {"covariance": np.outer(bars, bars) * (np.eye(len(x)) + nearness)},
        "": {},
    }[METHODS[method].needs]
    fit = {"method": method} | ({} if METHODS[method].smoother else {"model": "poly(2)"})
    fit |= {"quantile": 0.7} if "quantile" in METHODS[method].keys else {}
    return {"x": "x", "y": "y"} | dataset, fit


def fitted(method, frame, **more):
    dataset, fit = keys_for(method, frame)
    return regpipe.fit(frame, **dataset | fit | more)


@every_method
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1), (1e9, 1e-9), (1, 1e9)])
def test_units_do_not_matter(method, x_unit, y_unit):
    frame = sample()
    rescaled = frame * [x_unit, y_unit, y_unit, x_unit]
    before = fitted(method, frame).predict({"x": AT})[LIMITS]
    after = fitted(method, rescaled).predict({"x": AT * x_unit})[LIMITS] / y_unit
    assert_allclose(after, before, rtol=0, atol=1e-4 * frame["y"].std())


@every_method
def test_the_order_of_rows_does_not_matter(method):
    frame = sample()
    shuffled = frame.sample(frac=1, random_state=1)
    before, after = (fitted(method, rows).predict({"x": AT})[LIMITS] for rows in (frame, shuffled))
    assert_allclose(after, before, rtol=0, atol=1e-4 * frame["y"].std())


@every_method
def test_tables_are_complete(method):
    frame = sample()
    fit, (dataset, keys) = fitted(method, frame), keys_for(method, frame)
    assert list(fit.coefficients) == [*KEYS, *TABLES["coefficients"]]
    assert list(fit.findings) == [*KEYS, *TABLES["findings"]]
    assert len(fit.findings) >= 4
    parameters = fit.coefficients[fit.coefficients["kind"] == "fitted"]
    assert len(parameters) == (0 if METHODS[method].smoother else 3)
    assert np.isfinite(parameters[[*LIMITS, "std_error"]]).all(axis=None)
    predicted = fit.predict({"x": AT})
    assert (predicted["lower"] < predicted["estimate"]).all()
    assert_allclose(predicted["estimate"], 3 + 2 * AT - 0.3 * AT**2, atol=0.5)
    row = regpipe.compare(frame, **dataset, fits={"one": keys}).iloc[0]
    assert row["status"] == "ok"
    assert row["verdict"] in ("adequate", "underfit", "overfit")
    assert np.isfinite(
        row[["rss", "r2", "parameters", "train_rmse", "cv_rmse"]].astype(float)
    ).all()
    assert "<svg" in fit._repr_html_()


@pytest.mark.parametrize("method", [m for m in METHODS if METHODS[m].needs != "covariance"])
def test_each_group_comes_out_as_it_would_alone(method):
    frames = [sample(n, seed).assign(well=f"w{seed}") for seed, n in enumerate([40, 50, 40])]
    frames[2]["y"] *= 30
    together = fitted(method, pd.concat(frames), group_by="well")
    predicted = together.predict({"x": AT})
    for frame in frames:
        alone = fitted(method, frame)
        own = predicted["group"] == frame["well"].iloc[0]
        assert_allclose(predicted[own][LIMITS], alone.predict({"x": AT})[LIMITS], rtol=1e-7)


@every_method
def test_too_few_points_are_refused(method):
    with pytest.raises(regpipe.InputError, match="points"):
        fitted(method, sample(2))


@every_method
def test_an_option_that_does_not_apply_is_refused(method):
    key, value = ("quantile", 0.2) if method == "gp" else ("kernel", "gaussian")
    with pytest.raises(regpipe.InputError, match=key):
        fitted(method, sample(), **{key: value})
