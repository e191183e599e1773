"""Regression with Gaussian-process errors, against nlme, dense algebra and simulation."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from regpipe.config.schema import FitSpec
from regpipe.errors import InputError, TooFewPointsError
from regpipe.fitting.run import run
from regpipe.fitting.task import Task
from regpipe.kernels import correlation
from regpipe.limits import DENSE_ROWS
from regpipe.models.build import build_model
from regpipe.tables.pictures import independent_errors
from regpipe.types import Dataset
from tests.fitting.arrays import refit, scatter

KERNELS = ("exponential", "gaussian", "matern32")


def dataset(x, y, y_error=None, **keys):
    y = np.atleast_2d(np.asarray(y, float))

    def batched(column):
        return np.broadcast_to(np.asarray(column, float), y.shape).copy()

    columns = {name: batched(v) for name, v in (x if isinstance(x, dict) else {"x": x}).items()}
    lines = batched(np.arange(y.shape[1]) + 2).astype(int)
    return Dataset(columns, y, lines, None if y_error is None else batched(y_error), **keys)


def task_for(data, model="line", **keys):
    spec = FitSpec(method="gp", model=model, **keys)
    return Task(spec, build_model(spec, list(data.x), data.levels, list(data.x)).model)


def fitted(data, model="line", **keys):
    return run(data, task_for(data, model, **keys))


def extras(fit):
    return [extra.estimate[0] for extra in fit.extras.values()]


def between(kernel, first, second, length):
    return correlation(kernel, np.abs(first[:, None] - second) / length)


def series(kernel, n=90, length=0.6, noise=0.3, batch=1, seed=1):
    """Unsorted x with some ties, and errors of amplitude 1."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n)
    x[:4] = x[-4:]
    matrix = between(kernel, x, x, length) + np.eye(n) * noise**2
    return x, rng.normal(size=(batch, n)) @ np.linalg.cholesky(matrix).T


def dense(matrix, design, y, restricted=True):
    """The log-likelihood, coefficients and their covariance, by the textbook's formulas."""
    precision = np.linalg.inv(matrix)
    covariance = np.linalg.inv(design.T @ precision @ design)
    beta = covariance @ design.T @ precision @ y
    loglik = stats.multivariate_normal.logpdf(y, design @ beta, matrix)
    return loglik + restricted * np.linalg.slogdet(2 * np.pi * covariance)[1] / 2, beta, covariance


def assert_is_maximum(fit, matrix_of, design, y):
    """The fit has the dense likelihood at its own parameters, and none nearby has more."""
    found = np.array(extras(fit))
    loglik, beta, covariance = dense(matrix_of(*found), design, y)
    assert not fit.doubts
    assert fit.loglik[0] == pytest.approx(loglik, abs=1e-6)
    assert fit.parametric.reported[0] == pytest.approx(beta, rel=1e-6)
    assert fit.parametric.errors[0] == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-6)
    for change in 1 + 2e-3 * np.concatenate([np.eye(len(found)), -np.eye(len(found))]):
        assert dense(matrix_of(*found * change), design, y)[0] < loglik + 1e-8


@pytest.mark.parametrize("name", ["exp_REML", "exp_ML", "gaus_nugget_REML", "gaus_nugget_ML"])
def test_lake_huron_agrees_with_nlme(reference, name):
    table = pd.read_csv(reference / "classic" / "lakehuron.csv")
    known = json.loads((reference / "classic" / "expected.json").read_text())
    expected = known["datasets"]["lakehuron"]["fits"][name]["precise"]
    nugget = "nugget" in name
    fit = fitted(
        dataset(table.t, table.level),
        kernel="gaussian" if nugget else "exponential",
        nugget=nugget,
        likelihood=name.split("_")[-1].lower(),
    )
    share, sigma = expected.get("nugget", 0), expected["sigma"]
    sizes = [
        sigma * (1 - share) ** 0.5,
        expected["range"] / (1 + nugget) ** 0.5,
        sigma * share**0.5,
    ]
    assert not fit.doubts
    assert fit.likelihood.count == 2 + nugget
    assert extras(fit) == pytest.approx(sizes[: 2 + nugget], rel=2e-5)
    assert fit.loglik[0] == pytest.approx(expected["loglik"], abs=1e-7)
    assert fit.parametric.reported[0] == pytest.approx([*expected["values"].values()], rel=2e-5)
    errors = [*expected["standard_errors"].values()]
    assert fit.parametric.errors[0] == pytest.approx(errors, rel=2e-5)


def test_a_length_far_from_one_is_found(reference):
    table = pd.read_csv(reference / "cases" / "gp_length_scale.csv")
    fit = fitted(dataset(table.x, table.y), "0", kernel="gaussian", likelihood="ml")
    assert not fit.doubts
    assert extras(fit) == pytest.approx([34.806679, 495.30446, 3.5062793], rel=1e-4)
    assert fit.loglik[0] == pytest.approx(-100.2445748, abs=1e-6)
    assert fit.curve.values({"x": np.array([[450.0]])})[0, 0] == pytest.approx(38.141127, rel=1e-5)


@pytest.mark.parametrize(("n", "length"), [(90, 0.6), (300, 0.6), (300, 0.04)])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_fit_and_its_curve_agree_with_dense_algebra(kernel, n, length):
    x, errors = series(kernel, n, length)
    y, design = 1 + 2 * x + errors[0], np.vander(x, 2, increasing=True)
    fit = fitted(dataset(x, y), kernel=kernel)

    def matrix_of(amplitude, length, noise):
        return amplitude**2 * between(kernel, x, x, length) + noise**2 * np.eye(n)

    assert_is_maximum(fit, matrix_of, design, y)
    amplitude, length, noise = extras(fit)
    matrix, at = matrix_of(amplitude, length, noise), np.append(np.linspace(-3, 13, 40), x[:3])
    _, beta, covariance = dense(matrix, design, y)
    cross = amplitude**2 * between(kernel, at, x, length)
    weights, new = np.linalg.solve(matrix, cross.T).T, np.vander(at, 2, increasing=True)
    lever = new - weights @ design
    variance = amplitude**2 - np.vecdot(weights, cross) + np.vecdot(lever @ covariance, lever)
    values = fit.curve.values({"x": at[None]})
    assert values[0] == pytest.approx(new @ beta + weights @ (y - design @ beta), abs=1e-7)
    assert fit.curve.std({"x": at[None]})[0] == pytest.approx(np.sqrt(variance), rel=1e-6)
    assert scatter(fit, {"x": at[None]}, values) == pytest.approx(noise)
    roots = fit.noise.colour(np.eye(n)[None])[0]
    assert np.abs(roots.T @ roots - matrix).max() < 1e-9


@pytest.mark.parametrize("kind", ["known_scale", "with nugget", "relative", "covariance"])
def test_error_bars_are_the_white_noise(kind):
    bars = np.random.default_rng(2).uniform(0.1, 0.3, 90)
    x, errors = series("matern32", noise=1.6 * bars)
    y, given = 1 + 2 * x + errors[0], np.diag(bars**2)
    data = dataset(x, y, bars, absolute=kind != "relative")
    if kind == "covariance":
        given = given + 0.01
        data = dataset(x, y, covariance=given)
    fit = fitted(data, nugget=kind == "with nugget")

    def white(noise):
        if kind == "relative":
            return given * noise**2 / np.mean(bars**2)
        return given + noise**2 * np.eye(len(x))

    def matrix_of(amplitude, length, noise=0.0):
        return amplitude**2 * between("matern32", x, x, length) + white(noise)

    assert_is_maximum(fit, matrix_of, np.vander(x, 2, increasing=True), y)
    expected = np.sqrt(white([*extras(fit), 0][2]).diagonal())
    assert scatter(fit, data.x, data.y)[0, 4:-4] == pytest.approx(expected[4:-4])


def test_each_numeric_predictor_has_its_length_and_a_categorical_one_has_none():
    rng = np.random.default_rng(3)
    u, v, batch = rng.uniform(0, 1, 120), rng.uniform(0, 1e6, 120), np.arange(120) % 2

    def matrix_of(amplitude, along_u, along_v, noise):
        apart = np.hypot((u[:, None] - u) / along_u, (v[:, None] - v) / along_v)
        return amplitude**2 * correlation("matern32", apart) + noise**2 * np.eye(120)

    y = u + batch + np.linalg.cholesky(matrix_of(1, 0.15, 4e5, 0.2)) @ rng.normal(size=120)
    data = dataset({"u": u, "v": v, "batch": batch}, y, levels={"batch": ("a", "b")})
    fit = fitted(data, "linear")
    assert list(fit.extras) == ["gp_amplitude", "gp_length[u]", "gp_length[v]", "gp_noise"]
    assert_is_maximum(fit, matrix_of, np.column_stack([np.ones(120), u, v, batch]), y)
    assert np.std(fit.curve.values(data.x) - y) < 0.2
    assert np.isfinite(fit.curve.correlogram(0).fitted).all()


def test_many_predictors_share_one_standardised_length():
    rng = np.random.default_rng(4)
    x = rng.uniform(size=(5, 80)) * 10.0 ** np.arange(5)[:, None]
    y = np.sin(4 * x[0]) + 0.1 * rng.normal(size=80)
    fit = fitted(dataset(dict(zip("abcde", x, strict=True)), y), "constant")
    shares = np.array(extras(fit)[1:6]) / np.ptp(x, axis=1)
    assert shares == pytest.approx(shares[0])
    assert fit.likelihood.count == 3


@pytest.mark.parametrize("longest", [None, 2.0])
def test_a_nonlinear_mean_reaches_the_joint_maximum(longest):
    x, errors = series("matern32", 60, length=0.4)
    y = 5 * np.exp(-x / 3) + 0.2 * errors[0]
    bounds = {"tau": (0.1, longest)}
    fit = fitted(dataset(x, y), "A*exp(-x/tau)", likelihood="ml", bounds=bounds)

    def cost(values):
        height, tau, amplitude, length, noise = values
        matrix = amplitude**2 * between("matern32", x, x, length) + noise**2 * np.eye(60)
        return -stats.multivariate_normal.logpdf(y, height * np.exp(-x / tau), matrix)

    limits = [(1, 9), bounds["tau"], (0.05, 3), (0.05, 5), (0.01, 1)]
    peer = optimize.minimize(cost, [5, 2, 0.2, 0.4, 0.06], bounds=limits, tol=1e-13)
    assert fit.loglik[0] == pytest.approx(-peer.fun, abs=1e-6)
    assert [*fit.parametric.reported[0], *extras(fit)] == pytest.approx(peer.x, rel=1e-3)
    assert (fit.parametric.reported[0, 1] == longest) == (longest is not None)
    assert not fit.doubts  # the data do not clearly pull past that bound


def test_a_fixed_mean_is_the_same_as_none():
    x, errors = series("matern32")
    fixed = fitted(dataset(x, 7 + errors), "constant", fixed={"b0": 7})
    none = fitted(dataset(x, errors), "0")
    assert extras(fixed) == pytest.approx(extras(none), rel=1e-6)
    at = {"x": np.array([[2.0, 1e6]])}
    assert fixed.curve.values(at) == pytest.approx(7 + none.curve.values(at))
    assert fixed.curve.std(at)[0, 1] == pytest.approx(extras(none)[0])


@pytest.mark.parametrize(("across", "up"), [(1e-12, 1e12), (1e12, 1e-12)])
@pytest.mark.parametrize("kernel", KERNELS)
def test_units_origin_and_row_order_do_not_matter(kernel, across, up):
    x, errors = series(kernel)
    y, order, at = 2 * x + errors[0], np.argsort(errors[0]), np.linspace(0, 12, 9)[None]
    plain = fitted(dataset(x, y), kernel=kernel)
    other = fitted(dataset((x[order] + 1e4) * across, y[order] * up), kernel=kernel)
    moved = {"x": (at + 1e4) * across}
    assert np.divide(extras(other), [up, across, up]) == pytest.approx(extras(plain), rel=1e-6)
    assert other.curve.values(moved) / up == pytest.approx(plain.curve.values({"x": at}), abs=1e-6)
    assert other.curve.std(moved) / up == pytest.approx(plain.curve.std({"x": at}), rel=1e-6)
    assert other.parametric.dof[0, 1] == pytest.approx(plain.parametric.dof[0, 1], rel=1e-4)


def test_members_are_fitted_apart_and_a_bad_one_fails_alone():
    x, errors = series("matern32", batch=2)
    data = dataset([x, x, 0 * x, x], [errors[0], 3 * x, errors[0], errors[1]])
    fit, alone = fitted(data), fitted(data.take(slice(3, 4)))
    assert sorted(fit.failures) == [1, 2]
    assert "every point" in fit.failures[1]
    assert "one place" in fit.failures[2]
    at = {"x": np.array([[1.0, 5.0]])}
    assert fit.curve.values(at)[3] == pytest.approx(alone.curve.values(at)[0])
    assert fit.curve.correlogram(3).lag == pytest.approx(alone.curve.correlogram(0).lag)


def test_a_refit_gives_the_same_curve():
    x, errors = series("matern32")
    data = dataset(x, 5 * np.exp(-x / 3) + 0.2 * errors)
    task = task_for(data, "A*exp(-x/tau)")
    full, again = run(data, task), refit(data, task, np.array([[4.0, 2.0]]))
    assert again.curve.values(data.x) == pytest.approx(full.curve.values(data.x), abs=1e-3)


def test_errors_with_no_correlation_give_least_squares():
    x = np.arange(40.0)
    y = x + (-1) ** x * np.random.default_rng(5).uniform(0.5, 1, 40)
    fit, line = fitted(dataset(x, y)), stats.linregress(x, y)
    assert not fit.doubts
    assert fit.extras["gp_amplitude"].estimate == 0
    assert fit.extras["gp_length"].std_error == np.inf
    assert fit.parametric.errors[0] == pytest.approx([line.intercept_stderr, line.stderr])
    assert fit.parametric.dof == pytest.approx(38)


def test_a_nugget_that_is_not_needed_is_zero(reference):
    table = pd.read_csv(reference / "classic" / "lakehuron.csv")
    fit = fitted(dataset(table.t, table.level), kernel="exponential")
    assert not fit.doubts
    assert extras(fit) == pytest.approx([1.260554, 5.190656, 0], rel=2e-5)
    assert fit.extras["gp_noise"].std_error == np.inf


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_trend_that_the_model_lacks_is_doubtful(kernel):
    x = np.linspace(0, 10, 120)
    y = x**2 + 0.1 * np.random.default_rng(6).normal(size=120)
    assert "beyond the range" in fitted(dataset(x, y), kernel=kernel).doubts[0]


def test_a_covariance_that_only_rounding_keeps_regular_is_doubtful():
    x = np.linspace(0, 10, 100)
    fit = fitted(dataset(x, np.sin(x)), kernel="gaussian", nugget=False)
    assert "nugget: true" in fit.doubts[0]


def test_ties_need_white_noise():
    fit = fitted(dataset(*series("exponential")), nugget=False)
    assert "same place" in fit.failures[0]


def test_data_that_cannot_be_fitted_are_refused():
    with pytest.raises(TooFewPointsError, match="only 5 points"):
        fitted(dataset(np.arange(5), [1, 3, 2, 5, 4]))
    rows = np.arange(DENSE_ROWS + 1)
    with pytest.raises(InputError, match="several numeric predictors"):
        fitted(dataset({"u": rows, "v": rows % 7}, rows % 5), "linear")
    levels = replace(dataset(rows % 2, rows % 5), levels={"x": ("a", "b")})
    with pytest.raises(InputError, match="needs a numeric predictor"):
        fitted(levels, "linear")


@pytest.mark.parametrize("seed", range(8))
def test_no_point_of_a_wide_grid_is_more_likely(seed):
    """Errors at two lengths give the likelihood of one kernel several peaks."""
    x, slow = series("gaussian", 40, length=2, noise=0.05, seed=seed)
    y, design = slow[0] + 0.3 * np.sin(9 * x), np.ones((40, 1))
    fit = fitted(dataset(x, y), "constant", kernel="gaussian")
    for length in np.geomspace(0.03, 10, 16):
        for ratio in np.geomspace(1e-4, 10, 8):
            shape = between("gaussian", x, x, length) + ratio * np.eye(40)
            residuals = y - dense(shape, design, y)[1]
            scale = residuals @ np.linalg.solve(shape, residuals) / 39
            assert dense(scale * shape, design, y)[0] < fit.loglik[0] + 1e-6


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_long_series_recovers_its_kernel(kernel):
    """The errors are drawn by filtering white noise with the root of the kernel's spectrum."""
    n, rng = 20_000, np.random.default_rng(7)
    x = np.arange(n, dtype=float)
    spectrum = np.fft.rfft(correlation(kernel, np.minimum(x, n - x) / 5)).real + 0.5**2
    y = np.fft.irfft(np.fft.rfft(rng.normal(size=n)) * np.sqrt(spectrum))
    fit = fitted(dataset(x, y), kernel=kernel)
    for extra, truth in zip(fit.extras.values(), (1, 5, 0.5), strict=True):
        assert abs(extra.estimate[0] - truth) < 3.5 * extra.std_error[0] < 0.15 * truth
    assert abs(np.corrcoef(fit.residuals[0, 1:], fit.residuals[0, :-1])[0, 1]) < 0.03
    lags = fit.curve.correlogram(0)
    assert np.nanmax(np.abs(lags.observed - lags.fitted)) < 0.25
    line = stats.linregress(x, y)
    errors = independent_errors(fit, fit.parametric)[0]
    assert errors == pytest.approx([line.intercept_stderr, line.stderr])


@pytest.mark.parametrize(("kernel", "length"), list(zip(KERNELS, (1.0, 0.2, 0.5), strict=True)))
def test_intervals_cover(kernel, length):
    x, errors = series(kernel, 80, length, batch=200)
    fit = fitted(dataset(x, 1 + 2 * x + errors), kernel=kernel)
    estimate, noise = fit.parametric, fit.extras["gp_noise"]
    reach = stats.t.ppf(0.975, estimate.dof) * estimate.errors
    assert 0.9 <= np.mean(np.abs(estimate.reported - [1, 2]) < reach) <= 0.98
    assert np.mean((noise.lower < 0.3) & (noise.upper > 0.3)) > 0.88
