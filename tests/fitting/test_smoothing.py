import numpy as np
import pandas as pd
import pytest

from regpipe import limits
from regpipe.config.schema import FitSpec
from regpipe.errors import InputError, TooFewPointsError
from regpipe.fitting import smoothing
from regpipe.fitting.task import Task
from regpipe.types import Dataset

CURVES = ["spline", "local"]
KINDS = [("spline", 1), ("local", 1), ("local", 2), ("metric", 1), ("metric", 3)]


def columns(x):
    return {f"x{i}": np.atleast_2d(column) for i, column in enumerate(x)}


def fit(method, x, y, errors=None, absolute=True):
    """`x` is a sequence of predictors, each (n,) or (batch, n)."""
    y = np.atleast_2d(y)
    errors = None if errors is None else np.broadcast_to(errors, y.shape)
    lines = np.broadcast_to(np.arange(y.shape[1]), y.shape)
    data = Dataset(columns(x), y, lines, errors, absolute=absolute)
    return getattr(smoothing, method)(data, Task(FitSpec(method=method), None))


def rms(array):
    return np.sqrt(np.mean(np.square(array)))


def wave(x):
    return np.sin(5 * x[0]) + (x[1] ** 2 if len(x) > 1 else 0)


def sample(d, n, batch=1, noise=0.2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((d, batch, n))
    return x, wave(x) + noise * rng.normal(size=(batch, n))


@pytest.mark.parametrize(("method", "most"), [("spline", 23.5), ("local", 25)])
def test_mcycle_on_its_given_folds(reference, method, most):
    table, misses = pd.read_csv(reference / "classic" / "mcycle.csv"), []
    for fold, held in table.groupby("fold"):
        rest = table[table.fold != fold]
        curve = fit(method, [rest.times.to_numpy()], rest.accel.to_numpy()).curve
        misses.extend(curve.values(columns([held.times.to_numpy()]))[0] - held.accel)
    assert rms(misses) <= most


def test_metric_finds_two_useful_predictors_among_ten():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10, 1500))
    y = np.sin(2 * x[0]) + x[1] ** 2 / 2 + 0.1 * rng.normal(size=1500)
    learned = fit("metric", x[:, :500], y[:500])
    distances = ((x[:, 500:, None] - x[:, None, :500]) ** 2).sum(axis=0)
    kernels = (np.exp(-distances / (2 * width**2)) for width in np.geomspace(0.3, 3, 12))
    best_plain = min(rms(kernel @ y[:500] / kernel.sum(axis=1) - y[500:]) for kernel in kernels)
    assert rms(learned.curve.values(columns(x[:, 500:]))[0] - y[500:]) < best_plain / 2
    assert learned.curve.distances[0].relevance[:2].sum() > 0.98
    assert rms(learned.residuals) > 0.07


def test_metric_finds_an_oblique_direction():
    rng = np.random.default_rng(0)
    x, axis = rng.normal(size=(5, 300)), np.array([0.8, -0.6, 0, 0, 0])
    learned = fit("metric", x, np.sin(2 * axis @ x) + 0.2 * rng.normal(size=300))
    first, second = learned.curve.distances[0].directions[:2]
    assert first @ axis / np.linalg.norm(first) > 0.99
    assert np.linalg.norm(second) < 0.15 * np.linalg.norm(first)


def test_metric_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    learned = fit("metric", rng.normal(size=(8, 5, 150)), rng.normal(size=(5, 150)))
    assert np.median(learned.complexity) < 3


@pytest.mark.parametrize(("method", "d"), KINDS)
def test_bands_cover_the_truth_and_the_scale_is_the_noise(method, d):
    x, y = sample(d, 120, batch=200 if method in CURVES and d == 1 else 20)
    result, new = fit(method, x, y), sample(d, 50, seed=1)[0]
    misses = (result.curve.values(columns(new)) - wave(new)) / result.curve.std(columns(new))
    assert 0.92 < np.mean(np.abs(misses) < 1.96) < 0.997
    assert rms(result.scale) == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize(("method", "d", "n"), [*((*k, 90) for k in KINDS), ("local", 1, 20_000)])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_units_offsets_and_row_order_do_not_matter(method, d, n, x_unit, y_unit):
    x, y = sample(d, n)
    x, errors = np.round(x, 2 if n < 100 else 4), np.linspace(0.1, 0.3, n)
    order, new = np.random.default_rng(2).permutation(n), 1.4 * sample(d, 30, seed=1)[0] - 0.2
    plain = fit(method, x, y, errors)
    other = fit(
        method, (x[..., order] + 1e3) * x_unit, (y[:, order] - 1e3) * y_unit, errors[order] * y_unit
    )
    here, there = columns(new), columns((new + 1e3) * x_unit)
    expected = plain.curve.values(here)
    assert other.curve.values(there) / y_unit + 1e3 == pytest.approx(expected, abs=1e-6)
    assert other.curve.std(there) / y_unit == pytest.approx(plain.curve.std(here), rel=1e-5)
    for name, extra in plain.extras.items():
        unit = x_unit if name.startswith("bandwidth") else 1
        assert other.extras[name].estimate / unit == pytest.approx(extra.estimate, rel=1e-5)


@pytest.mark.parametrize("method", CURVES)
@pytest.mark.parametrize("n", [60, 17_000])
def test_a_member_does_not_depend_on_its_neighbours(method, n):
    rng = np.random.default_rng(0)
    even = rng.random(n)
    x = np.array([even, 10 ** (5 * even), np.round(4 * even), even + 9 * (even > 0.5), even])
    y = np.sin([[5], [9], [3], [7], [45]] * even) + 0.05 * rng.normal(size=x.shape)
    together = fit(method, [x], y)
    for member in range(len(x)):
        alone, grid = fit(method, [x[member]], y[member]), columns([np.linspace(-1, 11, 97)])
        assert together.fitted[member] == pytest.approx(alone.fitted[0], abs=1e-7)
        assert together.curve.std(grid)[member] == pytest.approx(alone.curve.std(grid)[0], rel=1e-5)


AWKWARD = {
    "log-spaced": (lambda u: 10 ** (8 * u), lambda x: np.sin(np.log(x)), 400),
    "log-spaced and binned": (lambda u: 10 ** (8 * u), lambda x: np.sin(np.log(x)), 30_000),
    "four levels": (lambda u: np.floor(4 * u), lambda x: (x - 1) ** 2, 80),
    "two levels": (np.round, lambda x: x, 40),
    "a gap": (lambda u: u + 5 * (u > 0.5), lambda x: np.sin(4 * x), 200),
    "far points": (lambda u: u + 1e6 * (u > 0.99), lambda x: np.sin(9 * x) * (x < 2), 400),
    "a hundred cycles": (lambda u: u, lambda x: np.sin(628 * x), 8000),
    "a narrow peak": (lambda u: u, lambda x: 2 * np.exp(-(((x - 0.4) / 0.004) ** 2)), 5000),
}


@pytest.mark.parametrize("method", CURVES)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_x_is_fitted_well_within_the_noise(method, case):
    (spacing, truth, n), rng = AWKWARD[case], np.random.default_rng(0)
    x = spacing(rng.random(n))
    result = fit(method, [x], truth(x) + 0.1 * rng.normal(size=n))
    assert rms(result.fitted - truth(x)) < 0.045
    assert result.scale[0] == pytest.approx(0.1, rel=0.25)


@pytest.mark.parametrize("method", CURVES)
def test_the_curve_goes_on_straight_and_its_band_widens_where_there_are_no_points(method):
    x, y = sample(1, 200)
    curve = fit(method, x + 2 * (x > 0.5), y).curve
    assert np.diff(curve.values(columns([[3.5, 4, 4.5]])), 2) == pytest.approx(0, abs=1e-9)
    among, gap, beyond = curve.std(columns([[0.25, 1.5, 4]]))[0]
    assert min(gap, beyond) > 5 * among


@pytest.mark.parametrize(("d", "n"), [(2, 60_000), (3, 30_000)])
def test_local_takes_very_many_rows_in_a_few_predictors(d, n):
    x, y = sample(d, n)
    result, new = fit("local", x, y), sample(d, 500, seed=1)[0]
    misses = result.curve.values(columns(new)) - wave(new)
    assert rms(misses) < 0.015
    assert np.mean(np.abs(misses) < 1.96 * result.curve.std(columns(new))) > 0.88
    assert result.scale[0] == pytest.approx(0.2, rel=0.02)


def test_local_resolves_a_factorial_design_with_many_replicates():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (2, 16_000)) / 3
    result = fit("local", x, wave(x) + 0.2 * rng.normal(size=16_000))
    assert rms(result.fitted - wave(x)) < 2 * 0.2 / np.sqrt(1000)


@pytest.mark.parametrize(("method", "d"), KINDS)
def test_error_bars_weigh_the_points_and_are_believed_unless_relative(method, d):
    x, _ = sample(d, 200)
    errors = np.where(np.arange(200) % 4, 0.05, 5.0)
    y = wave(x) + errors * np.random.default_rng(1).normal(size=200)
    known_scale, relative = (
        fit(method, x, y, errors),
        fit(method, x, y, 10 * errors, absolute=False),
    )
    assert rms(known_scale.fitted - wave(x)) < 0.1
    assert (known_scale.scale[0], known_scale.dof[0]) == (1, np.inf)
    assert relative.scale[0] == pytest.approx(0.1, rel=0.3)


@pytest.mark.parametrize(("method", "d"), KINDS)
@pytest.mark.parametrize("level", [0, 0.1, 3e-20])
def test_a_constant_response_is_kept_exactly(method, d, level):
    x, _ = sample(d, 30)
    result = fit(method, x, np.full(30, float(level)))
    assert result.curve.values(columns(2 * x)) == pytest.approx(level, rel=1e-14, abs=0)
    assert not result.curve.std(columns(x)).any()


@pytest.mark.parametrize(("method", "d"), KINDS[:3])
def test_an_exact_line_or_plane_is_kept(method, d):
    x, _ = sample(d, 30)
    result = fit(method, x, 2 + 3 * x.sum(axis=0))
    assert result.curve.values(columns(2 * x)) == pytest.approx(2 + 6 * x.sum(axis=0), abs=1e-9)
    assert result.complexity[0] < d + 2


@pytest.mark.parametrize(("method", "d"), KINDS)
def test_the_fewest_points_are_fitted_and_fewer_refused(method, d):
    x, y = sample(d, d + 4, batch=20)
    result = fit(method, x, y)
    assert np.isfinite(result.curve.std(columns(3 * x))).all()
    assert (result.dof > 0).all()
    with pytest.raises(TooFewPointsError, match=f"at least {d + 4} points"):
        fit(method, x[..., 1:], y[:, 1:])


@pytest.mark.parametrize(("method", "d"), KINDS)
def test_a_constant_predictor_fails_its_own_member_alone(method, d):
    x, y = sample(d, 30, batch=2)
    x[0, 1] = 7
    result = fit(method, x, y)
    assert list(result.failures) == [1]
    assert result.fitted[0] == pytest.approx(fit(method, x[:, :1], y[:1]).fitted[0])
    with pytest.raises(InputError, match="'x0' has the same value in every row"):
        fit(method, x[:, 1:], y[1:])


@pytest.mark.parametrize(
    ("method", "d", "n"),
    [
        ("metric", 2, limits.METRIC_ROWS + 1),
        ("metric", limits.METRIC_PREDICTORS + 1, 200),
        ("local", limits.LOCAL_BINNED_PREDICTORS + 1, limits.LOCAL_ROWS + 1),
        ("local", limits.LOCAL_PREDICTORS + 1, 200),
    ],
)
def test_too_much_is_refused(method, d, n):
    with pytest.raises(InputError, match="takes at most"):
        fit(method, *sample(d, n))


@pytest.mark.parametrize(("method", "d"), KINDS)
def test_a_point_with_almost_no_error_pins_the_curve(method, d):
    x, y = sample(d, 30, batch=5)
    result = fit(method, x, y, np.where(np.arange(30) == 0, 1e-10, 0.2))
    assert result.fitted[:, 0] == pytest.approx(y[:, 0], abs=0.05)
