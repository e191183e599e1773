import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import regpipe
from regpipe.errors import InputError
from regpipe.fitting.run import run
from tests.fitting.arrays import (
    classic,
    coverage,
    dataset,
    errors,
    fit,
    is_ok,
    refit,
    task_for,
    values,
)


@pytest.mark.parametrize("solver", ["auto", "lm", "newton", "gd"])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_york(reference, solver, unit):
    table, fits = classic(reference, "pearson_york")
    table, york = table.sample(frac=1, random_state=1), fits["york"]
    arrays = table.x * unit, table.y / unit, table.sy / unit, table.sx * unit
    units = np.array([unit, unit**2])
    result = fit(dataset(*arrays), "line", "odr", solver=solver)
    assert is_ok(result)
    assert_allclose(values(result) * units, [*york["values"].values()], rtol=1e-9)
    assert_allclose(errors(result) * units, [*york["standard_errors"].values()], rtol=1e-8)
    assert_allclose((result.residuals**2).sum(), york["chi2"], rtol=1e-10)
    relative = fit(dataset(*arrays, absolute=False), "line", "odr", solver=solver)
    expected = [*york["standard_errors_scaled_by_reduced_chi2"].values()]
    assert_allclose(errors(relative) * units, expected, rtol=1e-8)


def stacked(curve, truth, x, y, y_error, x_error):
    """The parameters and their errors, fitted together with every true x."""
    p = len(truth)

    def residuals(unknown):
        shifts = unknown[p:].reshape(x.shape)
        return np.append((y - curve(x + x_error * shifts, *unknown[:p])) / y_error, shifts)

    start = np.append(truth, np.zeros(x.size))
    best = least_squares(residuals, start, "cs", ftol=None, xtol=1e-14, gtol=1e-13)
    return best.x[:p], np.sqrt(np.diag(np.linalg.inv(best.jac.T @ best.jac)))[:p]


@pytest.mark.parametrize(
    ("model", "curve", "truth"),
    [
        ("a*exp(-x/b) + c", lambda x, a, b, c: a * np.exp(-x[0] / b) + c, [9, 2, 1]),
        ("poly(2)", lambda x, a, b, c: a + b * x[0] + c * x[0] ** 2, [1, -3, 0.5]),
        ("a + b*ln(x)", lambda x, a, b: a + b * np.log(x[0]), [1, 2]),
        ("a*sin(b*x)", lambda x, a, b: a * np.sin(b * x[0]), [2, 1.3]),
        ("a*x*exp(-b*t)", lambda x, a, b: a * x[0] * np.exp(-b * x[1]), [2, 0.3]),
    ],
)
def test_curves_agree_with_the_stacked_problem(model, curve, truth):
    random = np.random.default_rng(1)
    names = ["x", "t"] if "*t" in model else ["x"]
    true_x = random.uniform(0.5, 7, (len(names), 25))
    x_error = random.uniform(0.05, 0.2, true_x.shape) * (np.arange(25) > 2)  # three are exact
    x = true_x + x_error * random.normal(size=true_x.shape)
    y = curve(true_x, *truth) + 0.1 * random.normal(size=25)
    x_by_name, errors_by_name = (dict(zip(names, part, strict=True)) for part in (x, x_error))
    result = fit(dataset(x_by_name, y, 0.1, errors_by_name), model, "odr")
    expected, expected_errors = stacked(curve, truth, x, y, 0.1, x_error)
    assert is_ok(result)
    assert_allclose(values(result), expected, rtol=1e-6)
    assert_allclose(errors(result), expected_errors, rtol=1e-5)


@pytest.mark.parametrize(("model", "x_error"), [("constant", 0.3), ("poly(2)", 0.0)])
def test_is_weighted_least_squares_where_x_does_not_matter(model, x_error):
    random = np.random.default_rng(2)
    data = dataset(np.arange(12), random.normal(size=12), random.uniform(1, 2, 12), x_error)
    result, weighted = fit(data, model, "odr"), fit(data, model, "wls")
    assert_allclose(values(result), values(weighted), rtol=1e-9)
    assert_allclose(errors(result), errors(weighted), rtol=1e-9)
    assert_allclose(result.loglik, weighted.loglik)


def test_finds_the_lowest_of_several_minima():
    random = np.random.default_rng(3)
    x, y = random.normal(size=(2, 300, 8))
    x_error, y_error = np.exp(random.normal(-0.7, 1, (2, 300, 8)))
    result = fit(dataset(x, y, y_error, x_error), "line", "odr")
    slopes = np.tan(np.linspace(-1.57, 1.57, 1001))[:, None, None]
    weights, misses = 1 / (y_error**2 + slopes**2 * x_error**2), y - slopes * x
    misses -= np.average(misses, axis=2, weights=weights, keepdims=True)
    lowest = (weights * misses**2).sum(axis=2).min(axis=0)
    assert ((result.residuals**2).sum(axis=1) <= lowest * (1 + 1e-9)).all()


@pytest.mark.parametrize("given", ["absolute", "relative", "x alone"])
@pytest.mark.parametrize("model", ["a + b*x", "a*exp(x/b)"])
def test_coverage(given, model):
    random = np.random.default_rng(4)
    true_x = np.linspace(0, 10, 30)
    truth = [3, 5] if "exp" in model else [1, 2]
    curve = 3 * np.exp(true_x / 5) if "exp" in model else 1 + 2 * true_x
    x, y = true_x + random.normal(0, 0.2, (1500, 30)), curve + random.normal(0, 0.5, (1500, 30))
    told = 3 if given == "relative" else 1
    y_error = None if given == "x alone" else 0.5 * told
    data = dataset(x, y, y_error, 0.2 * told, absolute=given != "relative")
    start = dict(zip("ab", truth, strict=True))
    result = fit(data, model, "odr", start=start, search=False)
    assert is_ok(result)
    assert (np.abs(coverage(result, truth) - 0.95) <= 0.02).all()
    if y_error is None:
        assert_allclose(np.median(result.extras["y_scatter"].estimate), 0.5, rtol=0.05)


def test_with_exact_y_a_line_is_the_regression_of_x_on_y():
    y = np.linspace(0, 10, 20)
    x = 1 + y / 2 + 0.1 * np.random.default_rng(5).normal(size=20)
    slope, intercept = np.polyfit(y, x, 1)
    result = fit(dataset(x, y, None, 0.3), "line", "odr")
    assert_allclose(values(result), [-intercept / slope, 1 / slope], rtol=1e-6)


def test_relative_errors_need_both():
    with pytest.raises(InputError, match="Give `y_error`"):
        fit(dataset(np.arange(5), np.arange(5) ** 2, None, 0.1, absolute=False), "line", "odr")


@pytest.mark.parametrize("model", ["poly(2)", "a*exp(x/b)"])
def test_refit_returns_to_the_minimum(model):
    x = np.linspace(1, 10, 20)
    data = dataset(x, np.exp(x / 4) + np.random.default_rng(6).normal(0, 0.3, (3, 20)), 0.2, 0.2)
    task = task_for(data, model, "odr")
    first = run(data, task).parametric
    again = refit(data, task, 1.05 * first.reported).parametric
    assert (np.abs(again.reported - first.reported) < 0.01 * first.errors).all()


def test_the_bootstrap_counts_the_errors_in_x_once():
    rng, x = np.random.default_rng(5), np.linspace(0, 10, 60)
    frame = {"x": x + 0.3 * rng.normal(size=60), "y": 1 + 2 * x + 0.1 * rng.normal(size=60)}
    wald, drawn = (
        regpipe.fit(frame, x="x", y="y", x_error=0.3, y_error=0.1, intervals=kind).coefficients
        for kind in ("wald", "bootstrap")
    )
    assert_allclose(drawn["upper"] - drawn["lower"], wald["upper"] - wald["lower"], rtol=0.07)
