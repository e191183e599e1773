"""The published analyses of docs/measurements.md that are not linear least squares."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from benchmarks.nist import digits


def assert_digits(found, expected, claimed):
    expected = list(expected.values()) if isinstance(expected, dict) else expected
    assert digits(np.asarray(found), np.asarray(expected)).min() >= claimed


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("level", [0.1, 0.25, 0.5, 0.75, 0.9])
def test_engel_quantiles(classic, level):
    frame, fits = classic("engel")
    fit = regpipe.fit(
        frame, x="income", y="foodexp", model="line", method="quantile", quantile=level
    )
    assert_digits(fit.coefficients["estimate"], fits[f"tau_{level}"]["values"], 14)


def test_pearson_york(classic):
    frame, fits = classic("pearson_york")
    fit = regpipe.fit(frame, x="x", y="y", x_error="sx", y_error="sy", model="line", method="odr")
    assert_digits(fit.coefficients["estimate"], fits["york"]["values"], 12)
    assert_digits(fit.coefficients["std_error"], fits["york"]["standard_errors"], 12)


@pytest.mark.parametrize("intervals", ["profile", None])
def test_puromycin(classic, intervals):
    frame, fits = classic("puromycin")
    model, expected = "Vm*conc/(K + conc)", fits["michaelis_menten"]["precise"]
    fit = regpipe.fit(frame, x="conc", y="rate", model=model, method="ols", intervals=intervals)
    assert_digits(fit.coefficients["estimate"], expected["values"], 11)
    assert_digits(fit.coefficients[["lower", "upper"]], expected["profile95"], 6)


@pytest.mark.parametrize("likelihood", ["reml", "ml"])
@pytest.mark.parametrize(
    ("name", "kernel", "nugget"), [("exp", "exponential", False), ("gaus_nugget", "gaussian", True)]
)
def test_lake_huron(classic, name, kernel, nugget, likelihood):
    frame, fits = classic("lakehuron")
    expected = fits[f"{name}_{likelihood.upper()}"]["precise"]
    keys = {"kernel": kernel, "nugget": nugget, "likelihood": likelihood}
    fit = regpipe.fit(frame, x="t", y="level", model="line", method="gp", **keys)
    table = fit.coefficients.set_index("parameter")
    assert_digits(table["estimate"][["b0", "b1"]], expected["values"], 5)
    assert_digits(table["std_error"][["b0", "b1"]], expected["standard_errors"], 5)
    # nlme's Gaussian kernel is exp(-(d/range)^2), with no half.
    length = expected["range"] / (np.sqrt(2) if kernel == "gaussian" else 1)
    assert_digits(table["estimate"]["gp_length"], length, 5)


@pytest.mark.parametrize(("method", "claimed"), [("spline", 22.9), ("local", 23.9)])
def test_mcycle_on_its_given_folds(classic, method, claimed):
    frame, errors = classic("mcycle")[0], []
    for fold, held in frame.groupby("fold"):
        fit = regpipe.fit(
            frame[frame["fold"] != fold], x="times", y="accel", method=method, noise="even"
        )
        errors.extend(fit.predict(held[["times"]])["estimate"].to_numpy() - held["accel"])
    assert round(rms(errors), 1) <= claimed


def test_metric_with_two_useful_predictors_among_ten():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10, 1500))
    y = np.sin(2 * x[0]) + x[1] ** 2 / 2 + 0.1 * rng.normal(size=1500)
    frame = pd.DataFrame(x.T).add_prefix("x")
    fit = regpipe.fit(frame.assign(y=y)[:500], x=list(frame), y="y", method="metric")
    assert round(rms(fit.predict(frame[500:])["estimate"] - y[500:]), 2) <= 0.23
    distances = np.square(x[:, 500:, None] - x[:, None, :500]).sum(axis=0)
    kernels = (np.exp(-distances / (2 * width**2)) for width in np.geomspace(0.3, 3, 12))
    plain = min(rms(kernel @ y[:500] / kernel.sum(axis=1) - y[500:]) for kernel in kernels)
    assert round(plain, 2) == 0.76
