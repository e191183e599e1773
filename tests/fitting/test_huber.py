import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from tests.fitting.arrays import (
    columns,
    coverage,
    dataset,
    errors,
    fit,
    is_ok,
    numbers_from_r,
    point_weights,
    values,
)


def test_agrees_with_rlm():
    random = np.random.default_rng(1)
    code, found = [], []
    for n, p in [(12, 1), (21, 3), (50, 1), (200, 5)] * 5:
        x, y_error = random.normal(size=(n, p)), random.uniform(1, 3, n)
        y = 1 + x.sum(axis=1) + y_error * random.standard_t(2, n)
        result = fit(dataset(columns(x), y, y_error), "linear", "huber")
        assert is_ok(result)
        found += [values(result), errors(result), result.scale]
        cells = ",\n".join(map(str, np.column_stack([y, y_error, x]).ravel()))
        code.append(
            f"d <- matrix(c({cells}), {n}, byrow = TRUE)\n"
            "f <- MASS::rlm(d[, 1] ~ d[, -(1:2)], weights = d[, 2]^-2, maxit = 5000, acc = 1e-13)\n"
            "cat(format(c(coef(summary(f))[, 1:2], f$s), digits = 15), '')\n"
        )
    assert_allclose(np.concatenate(found), numbers_from_r("".join(code)), rtol=1e-6)


@pytest.mark.parametrize("ceiling", [np.inf, 1.7])
def test_nonlinear_fit_minimises_the_loss_at_its_own_scale(ceiling):
    x = np.linspace(0, 10, 50)
    y = 5 * np.exp(-x / 2) + 1 + 0.1 * np.random.default_rng(2).standard_t(2, 50)
    bounds = {} if np.isinf(ceiling) else {"tau": (None, ceiling)}
    result = fit(dataset(x, y), "A*exp(-x/tau) + c", "huber", bounds=bounds)
    best = least_squares(
        lambda b: y - b[0] * np.exp(-x / b[1]) - b[2],
        [5, 1.5, 1],
        "cs",
        bounds=(-np.inf, [np.inf, ceiling, np.inf]),
        loss="huber",
        f_scale=1.345 * result.scale[0],
        ftol=1e-15,
        xtol=1e-15,
        gtol=1e-15,
    )
    assert_allclose(values(result), best.x, rtol=1e-6)
    assert_allclose(result.scale, np.median(np.abs(best.fun)) / 0.6745, rtol=1e-5)
    weights = np.minimum(1.345 * result.scale / np.abs(best.fun), 1)
    assert_allclose(point_weights(result)[0], weights, rtol=1e-5)


@pytest.mark.parametrize("outliers", [0, 0.1])
def test_coverage(outliers):
    random = np.random.default_rng(3)
    x = random.uniform(0, 1, (1500, 30))
    y = 1 + 2 * x + random.normal(size=x.shape) * np.where(random.random(x.shape) < outliers, 10, 1)
    result = fit(dataset(x, y), "line", "huber")
    assert is_ok(result)
    assert (np.abs(coverage(result, [1, 2]) - 0.945) < 0.025).all()


def test_a_scale_of_zero_is_doubtful():
    x = np.arange(20.0)
    result = fit(dataset(x, 1 + 2 * x + 9 * (x == 4)), "line", "huber")
    assert_allclose(values(result), [1, 2])
    assert "scale is zero" in result.doubts[0]
    assert "scale is zero" in fit(dataset(x, x % 5 == 2), "line", "huber").doubts[0]


def test_the_size_of_the_outliers_does_not_matter():
    x = np.linspace(0, 1, 40)
    y = np.tile(1 + x + 0.1 * np.random.default_rng(4).normal(size=40), (2, 1))
    y[:, 2::5] = [[50], [1e15]]
    result = fit(dataset(x, y), "line", "huber")
    assert is_ok(result)
    assert_allclose(*result.parametric.reported, rtol=1e-8)
