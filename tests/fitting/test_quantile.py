import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog, minimize
from scipy.stats import norm

from regpipe.errors import InputError
from tests.fitting.arrays import (
    classic,
    columns,
    coverage,
    dataset,
    errors,
    fit,
    is_ok,
    point_weights,
    scatter,
    values,
)


def loss(residuals, level):
    return np.maximum(level * residuals, (level - 1) * residuals).sum(axis=-1)


def least_loss(design, y, level):
    """From the dual linear programme."""
    dual = linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(level - 1, level))
    return -dual.fun


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


@pytest.mark.parametrize("level", [0.1, 0.25, 0.5, 0.75, 0.9])
def test_engel(reference, level):
    table, fits = classic(reference, "engel")
    expected = fits[f"tau_{level}"]
    result = fit(dataset(table.income, table.foodexp), "line", "quantile", quantile=level)
    assert is_ok(result)
    assert_allclose(values(result), [*expected["values"].values()], rtol=1e-11)
    assert_allclose(errors(result), [*expected["standard_errors_nid"].values()], rtol=1e-6)
    laplace = 235 * (np.log(level * (1 - level) * 235 / expected["check_loss"]) - 1)
    assert_allclose(result.loglik, laplace)


def test_nanoamps(reference):
    cases = json.loads((reference / "cases" / "cases.json").read_text())
    case = next(case for case in cases if case["name"] == "lad_nanoamps")
    table = pd.read_csv(reference / "cases" / case["file"])
    result = fit(dataset(table.x, table.y), case["model"], "lad")
    assert_allclose(values(result), [*case["expected"]["params"].values()], rtol=1e-8)


def hard_case(kind, n, p, random):
    x = random.normal(size=(n, p))
    if kind == "tied":
        x = random.integers(0, 3, (n, p)).astype(float)
        return x, x.sum(axis=1) + random.integers(-2, 3, n)
    if kind == "mostly exact":
        return x, x.sum(axis=1) + random.normal(size=n) * (random.random(n) < 0.3)
    if kind == "leverage":
        x = np.exp(2 * x)
    if kind == "rare level":
        x[:, -1] = np.arange(n) < 3
    if kind == "collinear":
        x[:, -1] = 2 * x[:, 0] + 1 if p > 1 else 1
    return x, x.sum(axis=1) + random.standard_cauchy(n) * (1 + np.abs(x[:, 0]))


@pytest.mark.parametrize("level", [0.5, 0.03, 0.8])
@pytest.mark.parametrize(("n", "p"), [(14, 1), (60, 3), (200, 8), (5000, 3)])
@pytest.mark.parametrize(
    "kind", ["plain", "tied", "mostly exact", "leverage", "rare level", "collinear"]
)
def test_reaches_the_minimum_of_the_linear_programme(kind, n, p, level):
    x, y = hard_case(kind, n, p, np.random.default_rng(n))
    result = fit(dataset(columns(x), y), "linear", "quantile", quantile=level)
    assert_allclose(loss(result.residuals[0], level), least_loss(with_ones(x), y, level), rtol=1e-9)
    assert not result.parametric.solution.stop.any()
    if kind == "collinear":
        assert "undetermined" in result.doubts[0]
        assert np.isinf(errors(result)[-1])
    else:
        assert (np.isfinite(errors(result)) & (errors(result) > 0)).all()


@pytest.mark.parametrize("method", ["lad", "huber"])
@pytest.mark.parametrize("model", ["constant", "line", "poly(2)", ("x^2", "x^3", "1")])
def test_units_and_row_order_do_not_matter_even_among_equal_minima(method, model):
    random = np.random.default_rng(1)
    x = np.repeat(np.arange(6.0), 4)
    y = np.round(x + 2 * random.normal(size=(100, 24)), 1)
    first, order = fit(dataset(x, y), model, method), random.permutation(24)
    for unit in (1e-9, 1e9):
        other = fit(dataset(x[order] * unit, y[:, order] / unit), model, method)
        assert_allclose(other.fitted * unit, first.fitted[:, order], atol=1e-7)
        bands = other.curve.std(other.data.x) * unit, first.curve.std(first.data.x)[:, order]
        assert_allclose(*bands, rtol=1e-6)


@pytest.mark.parametrize("n", [40, 6000])
def test_the_size_of_an_outlier_does_not_matter(n):
    x = np.linspace(0, 1, n)
    y = np.tile(1 + x + 0.1 * np.random.default_rng(2).normal(size=n), (2, 1))
    y[:, 7] = 50, 1e15
    result = fit(dataset(x, y), "line", "lad")
    assert_allclose(*result.parametric.reported, rtol=1e-10)
    assert_allclose(*result.parametric.errors, rtol=1e-8)
    weights = point_weights(result)[0]
    assert weights[7] < 0.01
    assert (weights < 1).mean() < 0.08


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize("bounds", [{"b1": (None, 1.5)}, {"b0": (2.5, 9), "b2": (0, None)}])
def test_bounds_and_error_bars(n, bounds):
    random = np.random.default_rng(3)
    x, y_error = np.linspace(-1, 2, n), random.uniform(0.1, 1, n)
    y = 1 + 2 * x - 0.5 * x**2 + y_error * random.normal(size=n)
    result = fit(dataset(x, y, y_error), "poly(2)", "quantile", quantile=0.3, bounds=bounds)
    rows = sparse.hstack([np.vander(x, 3, True), sparse.eye(n), -sparse.eye(n)])
    limits = [bounds.get(f"b{j}", (None, None)) for j in range(3)] + [(0, None)] * (2 * n)
    costs = np.concatenate([np.zeros(3), 0.3 / y_error, 0.7 / y_error])
    best = linprog(costs, A_eq=rows, b_eq=y, bounds=limits, method="highs-ipm")
    assert_allclose(values(result), best.x[:3], rtol=1e-7)
    assert "at a bound" in result.doubts[0]


@pytest.mark.parametrize("level", [0.5, 0.25, 0.9])
@pytest.mark.parametrize("n", [30, 150])
@pytest.mark.parametrize("uneven", [0, 3])
def test_coverage(level, n, uneven):
    random = np.random.default_rng(4)
    x = random.uniform(0, 1, (1500, n))
    y = 1 + 2 * x + (1 + uneven * x) * (random.normal(size=x.shape) - norm.ppf(level))
    covered = coverage(fit(dataset(x, y), "line", "quantile", quantile=level), [1, 2])
    assert ((covered >= 0.9) & (covered <= 0.98)).all(), covered


@pytest.mark.parametrize("level", [0.5, 0.8])
def test_coverage_of_a_parameter_that_rests_on_few_points(level):
    x = np.linspace(0, 10, 40)
    y = (
        5 * np.exp(-x / 2)
        + 1
        + np.random.default_rng(10).normal(-norm.ppf(level), 1, (600, 40)) / 5
    )
    keys = {"quantile": level, "start": {"A": 5, "tau": 2, "c": 1}, "search": False}
    covered = coverage(fit(dataset(x, y), "A*exp(-x/tau) + c", "quantile", **keys), [5, 2, 1])
    assert ((covered >= 0.9) & (covered <= 0.98)).all(), covered


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_errors_of_a_long_fit_are_the_asymptotic_ones(level):
    random = np.random.default_rng(5)
    x = random.uniform(0, 1, (60_000, 2))
    design, spread = with_ones(x), 1 + 4 * x[:, 0]
    y = x.sum(axis=1) + spread * random.normal(size=len(x))
    result = fit(dataset(columns(x), y), "linear", "quantile", quantile=level)
    bread = np.linalg.inv(design.T * norm.pdf(norm.ppf(level)) / spread @ design)
    covariance = level * (1 - level) * bread @ design.T @ design @ bread
    assert_allclose(errors(result), np.sqrt(np.diag(covariance)), rtol=0.1)
    assert (np.abs(result.residuals) < 1e-12).sum() == 3


@pytest.mark.parametrize("method", ["lad", "huber"])
def test_scale_is_the_standard_deviation_of_gaussian_data(method):
    y = 3 * np.random.default_rng(6).normal(size=(500, 40))
    assert_allclose(fit(dataset(np.arange(40), y), "line", method).scale.mean(), 3, rtol=0.04)


@pytest.mark.parametrize("level", [0.5, 0.8])
def test_nonlinear_minimum_cannot_be_lowered(level):
    x = np.linspace(0, 10, 30)
    y = 5 * np.exp(-x / 2) + 1 + 0.3 * np.random.default_rng(7).laplace(size=(20, 30))
    result = fit(dataset(x, y), "A*exp(-x/tau) + c", "quantile", quantile=level)
    assert is_ok(result)
    for beta, row in zip(result.parametric.reported, y, strict=True):

        def cost(b, row=row):
            return loss(row - b[0] * np.exp(-x / b[1]) - b[2], level)

        options = {"xatol": 1e-9, "fatol": 1e-12, "initial_simplex": beta + 1e-3 * np.eye(4, 3, -1)}
        assert cost(beta) <= minimize(cost, beta, method="Nelder-Mead", options=options).fun + 1e-9


@pytest.mark.parametrize("method", ["lad", "huber"])
@pytest.mark.parametrize("size", [20, 1e6])
@pytest.mark.parametrize(
    ("model", "curve", "truth"),
    [
        ("A*exp(-x/tau) + c", lambda x: 5 * np.exp(-x / 2) + 1, [5, 2, 1]),
        ("A*exp(-(x-m)^2/(2*s^2))", lambda x: 4 * np.exp(-((x - 6) ** 2) / 0.5), [4, 6, 0.5]),
    ],
)
def test_gross_outliers_do_not_mislead_the_search(method, size, model, curve, truth):
    x = np.linspace(0, 10, 80)
    y = curve(x) + 0.05 * np.random.default_rng(8).normal(size=80)
    y[[9, 22, 23, 70, 79]] += size * np.array([1, 2, 1, -1, 3])
    result = fit(dataset(x * 1e6, y * 1e-9), model, method)
    assert is_ok(result)
    assert_allclose(values(result) / [1e-9, 1e6, 1e6 if "m" in model else 1e-9], truth, rtol=0.05)


def test_a_far_quantile_of_few_points_is_doubtful_and_predicts_no_single_point():
    data = dataset(np.arange(20), np.random.default_rng(9).normal(size=20))
    result = fit(data, "line", "quantile", quantile=0.99)
    assert "too few lie beyond" in result.doubts[0]
    assert np.isnan(scatter(result, data.x, result.fitted)).all()


@pytest.mark.parametrize("method", ["lad", "huber"])
def test_exact_fits(method):
    through_two = fit(dataset([0, 1], [1, 3]), "line", method)
    assert_allclose(values(through_two), [1, 2])
    assert np.isnan(errors(through_two)).all()
    on_a_line = fit(dataset(np.arange(9), 1 + 2 * np.arange(9)), "line", method)
    assert is_ok(on_a_line)
    assert_allclose(values(on_a_line), [1, 2])
    assert (errors(on_a_line) < 1e-12).all()
    assert (point_weights(on_a_line) == 1).all()
    assert not values(fit(dataset(np.arange(9), np.zeros(9)), "line", method)).any()


@pytest.mark.parametrize("method", ["lad", "huber"])
def test_a_model_without_values(method):
    data = dataset(np.arange(9), np.arange(9))
    with pytest.raises(InputError, match="line 2"):
        fit(data, ("1", "ln(x)"), method)
    assert "no finite value" in fit(data, "a*sqrt(-1 - x - b^2)", method).failures[0]
