"""The fast smoothers against the plain matrix formulas that define them."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.linalg import null_space

from regpipe.config.schema import FitSpec
from regpipe.fitting import smoothing
from regpipe.fitting.task import Task
from regpipe.smoothers.bins import BINNED_ABOVE, Scaling, summarise
from regpipe.smoothers.kernel import RIDGE, KernelRegression, Sample
from regpipe.types import Dataset


def curve_data(n, power=1, seed=0):
    rng = np.random.default_rng(seed)
    x = np.r_[0, 1, rng.random(n - 2)] ** power
    errors = rng.uniform(0.1, 0.3, n)
    return x, np.sin(7 * x ** (1 / power)) + errors * rng.normal(size=n), errors


def fitted(method, x, y, errors, known_scale=False):
    lines = np.arange(len(y))[None]
    data = Dataset({"x": x[None]}, y[None], lines, errors[None], absolute=known_scale)
    return getattr(smoothing, method)(data, Task(FitSpec(method=method), None))


def spline_matrices(spline, x):
    knots = spline.scaled.knots[0, : spline.scaled.segments[0] + 7]
    design = BSpline.design_matrix(x, knots, 3, extrapolate=True).toarray()
    centres = np.convolve(knots[1:-1], np.ones(3) / 3, "valid")
    slopes = np.diff(np.eye(len(centres)), axis=0) / np.diff(centres)[:, None]
    differences = np.diff(slopes, axis=0)
    return design, differences * (-2 / np.diag(differences, 1))[:, None]


@pytest.mark.parametrize(("n", "power"), [(80, 1), (80, 6), (BINNED_ABOVE + 1, 1), (30_000, 6)])
def test_the_spline_solves_its_penalised_normal_equations(n, power):
    x, y, errors = curve_data(n, power)
    spline = fitted("spline", x, y, errors).curve
    design, differences = spline_matrices(spline, x)
    gram = design.T / errors**2 @ design
    inverse = np.linalg.inv(gram + spline.scaled.penalty[0] * differences.T @ differences)
    values = design @ (inverse @ (design.T @ (y / errors**2)))
    trace = np.trace(inverse @ gram)
    noise = np.sum(((y - values) / errors) ** 2) / (n - trace)
    tolerance = 1e-8 if n <= BINNED_ABOVE else 1e-4  # bins keep the first two moments alone
    assert spline.values({"x": x[None]})[0] == pytest.approx(values, abs=tolerance)
    assert spline.scaled.complexity[0] == pytest.approx(trace, rel=tolerance)
    assert spline.scaled.noise[0] == pytest.approx(noise, rel=tolerance)
    variance = noise * np.vecdot(design @ inverse, design)
    assert spline.std({"x": x[None]})[0] ** 2 == pytest.approx(variance, rel=10 * tolerance)


@pytest.mark.parametrize("known_scale", [False, True])
@pytest.mark.parametrize("power", [1, 3])
def test_the_penalty_maximises_the_likelihood_of_the_contrasts(known_scale, power):
    x, y, errors = curve_data(60, power)
    spline = fitted("spline", x, y, errors, known_scale).curve
    design, differences = spline_matrices(spline, x)
    contrasts = null_space(np.vander(x, 2).T).T
    bends = contrasts @ design @ np.linalg.pinv(differences)

    def deviance(penalty):
        covariance = contrasts * errors**2 @ contrasts.T + bends @ bends.T / penalty
        squares = contrasts @ y @ np.linalg.solve(covariance, contrasts @ y)
        return np.linalg.slogdet(covariance)[1] + (squares if known_scale else 58 * np.log(squares))

    chosen = spline.scaled.penalty[0]
    assert deviance(chosen) < min(map(deviance, chosen * np.geomspace(1e-4, 1e4, 161))) + 0.02


@pytest.mark.parametrize("n", [300, 50_000])
def test_local_is_the_weighted_line_under_a_triweight_of_its_bandwidth(n):
    x, y, errors = curve_data(n)
    fit = fitted("local", x, y, errors)
    local, bandwidth = fit.curve, fit.extras["bandwidth"].estimate[0]
    grid, expected = np.linspace(0, 1, 41), []
    for at in grid:
        kernel = np.maximum(1 - ((x - at) / (3 * bandwidth)) ** 2, 0) ** 3
        expected.append(np.polyfit(x - at, y, 1, w=np.sqrt(kernel) / errors)[1])
    standard_error = local.std({"x": grid[None]})[0]
    assert np.abs((local.values({"x": grid[None]})[0] - expected) / standard_error).max() < 0.25


@pytest.mark.parametrize("n", [500, 40_000])
@pytest.mark.parametrize("power", [1, 8])
def test_bins_keep_the_weighted_moments_of_their_points(n, power):
    x, y, errors = curve_data(n, power)
    x[: n // 4] = x[n // 4 : n // 2]
    scaling = Scaling.around(x[None], y[None])
    bins = summarise(scaling, x[None], y[None], errors[None])
    x, y, weight = scaling.unit(x)[0], y - scaling.level[0], errors**-2
    kept = [
        bins.count.sum(),
        (bins.weight * bins.x**2 + bins.xx).sum(),
        (bins.weight * bins.x * bins.y + bins.xy).sum(),
        (bins.weight * bins.y**2).sum() + bins.yy[0],
    ]
    assert kept == pytest.approx([n, weight @ x**2, weight @ (x * y), weight @ y**2], rel=1e-10)


def regression(planes):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(70, 3))
    y = np.sin(x[:, 0]) * x[:, 1] + 0.1 * rng.normal(size=70)
    transform = np.diag([1.5, 0.7, 0.3]) if planes else rng.normal(size=(3, 3))
    return KernelRegression(Sample(x, y, rng.uniform(0.5, 2, 70), planes), transform)


def plain_left_out(sample, transform):
    squares = 0.0
    for i, at in enumerate(sample.x):
        z = (sample.x - at) @ transform.T
        weight = sample.weight * np.exp(-(z**2).sum(axis=1) / 2) * (np.arange(70) != i)
        design = np.column_stack([np.ones(70), z])[:, : 4 if sample.planes else 1]
        normal = design.T * weight @ design + np.diag([0, RIDGE, RIDGE, RIDGE][: design.shape[1]])
        value = np.linalg.solve(normal, design.T @ (weight * sample.y))[0]
        squares += sample.weight[i] * (value - sample.y[i]) ** 2
    return squares


@pytest.mark.parametrize("planes", [False, True])
def test_the_leave_one_out_error_and_its_gradient(planes):
    fit = regression(planes)
    squares, gradient = fit.left_out(np.arange(70))
    assert squares == pytest.approx(plain_left_out(fit.sample, fit.transform), rel=1e-10)
    for entry in [(0, 0), (1, 1), (2, 2)] + [(0, 2), (2, 1)] * (not planes):
        step = np.zeros((3, 3))
        step[entry] = 1e-6
        up, down = (plain_left_out(fit.sample, fit.transform + s) for s in (step, -step))
        assert gradient[entry] == pytest.approx((up - down) / 2e-6, rel=1e-5)
