"""Bands and bootstrap intervals hold their level where the data are few, uneven or apart."""

import numpy as np
import pytest
from scipy import special, stats

import regpipe
from regpipe.inference import resampling
from tests.inference.trials import X, grouped

GAPPED = np.r_[np.linspace(0, 3, 30), np.linspace(7, 10, 30)]


def normal(*shape):
    return np.random.default_rng(5).normal(size=shape)


def bands(fit, at):
    table = fit.predict({"x": np.asarray(at, float)})
    columns = ["lower", "upper", "prediction_lower", "prediction_upper"]
    return table[columns].to_numpy().T.reshape(4, -1, len(at))


def least_coverage_of_zero(fit):
    table = fit.coefficients.query("kind == 'fitted'")
    return (table["lower"] * table["upper"] <= 0).groupby(table["parameter"]).mean().min()


def coverage(fit, at, truth, sd):
    """At each place: of the curve, and of a new Gaussian point."""
    lower, upper, *new = bands(fit, at)
    chances = np.diff(special.ndtr((np.array(new) - truth) / sd), axis=0)[0]
    return ((lower <= truth) & (truth <= upper)).mean(axis=0), chances.mean(axis=0)


@pytest.mark.parametrize(("n", "drift"), [(8, 0), (20, 0), (20, 2)])
def test_gp_bands_cover_though_the_noise_is_often_fitted_as_zero(n, drift):
    both, rng = np.linspace(0, 10, 2 * n - 1), np.random.default_rng(2)
    kernel = np.exp(-np.abs(both[:, None] - both))
    truth = 2 * both + drift * rng.multivariate_normal(0 * both, kernel, 50, method="cholesky")
    keys = {"method": "gp", "kernel": "exponential"}
    fit = grouped(truth[:, ::2] + rng.normal(size=(50, n)), keys, x=both[::2])
    assert (fit.coefficients.query("parameter == 'gp_noise'")["estimate"] < 0.01).sum() > 4
    for rates in coverage(fit, both, truth, 1):
        assert min(rates[::2].mean(), rates[1::2].mean()) > 0.9


@pytest.mark.parametrize(
    "keys", [{"method": "lad"}, {"method": "huber"}, {"method": "ols", "standard_errors": "hc3"}]
)
@pytest.mark.parametrize("sd", [lambda x: 0.2 + 0.2 * x, lambda x: 1.2 + np.cos(np.pi * x / 5)])
def test_prediction_bands_follow_the_scatter_along_a_flat_curve(keys, sd):
    x, at = np.linspace(0, 10, 200), np.linspace(0, 10, 5)
    rates = coverage(grouped(sd(x) * normal(60, 200), keys, x=x), at, 0, sd(at))[1]
    assert rates.min() > 0.92
    assert np.median(rates) < 0.98


def test_the_scatter_is_followed_along_whichever_predictor_sets_it():
    u, v = np.random.default_rng(1).uniform(size=(2, 600))
    data = {"u": u, "v": v, "y": 50 * u + (0.1 + v) * normal(600)}
    table = regpipe.fit(data, x=["u", "v"], y="y", method="lad").predict(
        {"u": [0.5, 0.5], "v": [0.2, 0.9]}
    )
    half = (table["prediction_upper"] - table["estimate"]).to_numpy()
    assert half == pytest.approx([1.96 * 0.3, 1.96], rel=0.2)


@pytest.mark.parametrize(
    ("keys", "x", "sd"),
    [
        ({"method": "lad"}, np.geomspace(0.01, 10, 8), lambda x: 1),
        ({"method": "lad"}, np.linspace(0, 10, 4).repeat(2), lambda x: 1),
        ({"method": "huber"}, np.linspace(0, 10, 8), lambda x: 1),
        ({"method": "huber", "standard_errors": "hc3"}, X[::2], lambda x: 0.05 + 0.03 * x * x),
    ],
)
def test_robust_fits_to_few_points_cover(keys, x, sd):
    fit = grouped(sd(x) * normal(600, len(x)), keys, x=x)
    assert least_coverage_of_zero(fit) > 0.9
    assert np.min(coverage(fit, x, 0, sd(x))) > 0.9


@pytest.mark.parametrize("method", ["spline", "local", "metric"])
@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1), (0, -1e-12)])
def test_a_smoother_flags_a_gap_and_widens_its_band_there(method, origin, unit):
    data = {"x": origin + unit * GAPPED, "y": np.sin(GAPPED) + 0.1 * normal(60)}
    fit = regpipe.fit(data, x="x", y="y", method=method)
    table = fit.predict({"x": origin + unit * np.array([1.55, 3, 5, 7])})
    assert table["extrapolated"].tolist() == [False, False, True, False]
    assert table["lower"][2] < np.sin(5) < table["upper"][2]


@pytest.mark.parametrize(("method", "flagged"), [("spline", True), ("ols", False)])
def test_an_inversion_in_a_gap_is_flagged_unless_a_model_spans_it(method, flagged):
    fit = grouped(GAPPED + 0.1 * normal(1, 60), {"method": method}, x=GAPPED)
    assert fit.invert([2, 5])["extrapolated"].tolist() == [False, flagged]


@pytest.mark.parametrize(
    "x",
    [
        10.0 ** np.arange(6),
        1e6 - 2.0 ** np.arange(12),
        np.r_[0, 3.0 ** np.arange(8)].repeat(3),
        np.outer([1, 10, 100], [1, 2, 5]).ravel(),
        np.delete(X, [7, 8, 20]),
        np.random.default_rng(1).uniform(size=300),
    ],
)
def test_ordinary_spacing_has_no_gap(x):
    places = np.unique(x)
    fit = grouped(normal(1, len(x)), {"method": "spline"}, x=x)
    assert not fit.predict({"x": (places[1:] + places[:-1]) / 2})["extrapolated"].any()


@pytest.mark.parametrize("method", ["spline", "local", "metric"])
def test_a_smoother_covers_between_replicates_or_is_doubtful(method):
    x = np.linspace(0, 10, 10).repeat(6)
    fit = grouped(np.sin(x) + 0.1 * normal(10, 60), {"method": method}, x=x)
    assert (fit.statistics["status"] == "ok").all()
    assert coverage(fit, X, np.sin(X), 0.1)[0].mean() > 0.9
    few = grouped(normal(1, 48), {"method": method}, x=x[:48])
    assert "only 8 places" in few.statistics["message"].item()


@pytest.mark.parametrize("keys", [{}, {"method": "ols", "standard_errors": "hc3"}])
@pytest.mark.parametrize("n", [3, 6])
def test_the_bootstrap_covers_on_few_points(n, keys):
    fit = grouped(normal(100, n), keys | {"intervals": "bootstrap"}, x=np.arange(n))
    assert least_coverage_of_zero(fit) >= 0.9


def test_a_batch_of_refits_is_bounded_by_its_jacobians(monkeypatch):
    cells, refit = [], resampling.refit

    def counted(fit, data, *others):
        cells.append(data.y.size * len(data.x))
        return refit(fit, data, *others)

    monkeypatch.setattr(resampling, "refit", counted)
    monkeypatch.setattr(resampling, "REPLICATES", 150)
    columns = {f"x{j}": column for j, column in enumerate(normal(201, 400))}
    fit = regpipe.fit(columns, x=list(columns)[1:], y="x0", method="ols", intervals="bootstrap")
    assert np.isfinite(fit.coefficients["lower"]).all()
    assert max(cells) <= resampling.JACOBIAN_CELLS < sum(cells)


LOGISTIC = "1/(1 + exp(-(a + b*x)))"


def test_a_new_yes_or_no_has_limits_that_hold_the_curve_and_the_likely_outcomes():
    x, at = np.linspace(-10, 10, 400), np.array([-8.0, -2, 0, 2, 8])
    y = np.random.default_rng(1).binomial(1, special.expit(x), (1, 400))
    lower, upper, least, most = bands(grouped(y, {"model": LOGISTIC, "out_of": 1}, x=x), at)[:, 0]
    assert least.tolist() == [0, 0, 0, 0, lower[-1]]
    assert most.tolist() == [upper[0], 1, 1, 1, 1]


@pytest.mark.parametrize("mean", [0.3, 3, 4, 30])
def test_a_new_count_has_poissons_quantiles(mean):
    y = stats.poisson.ppf((np.arange(2000) + 0.5) / 2000, mean)[None]
    fit = grouped(y, {"model": "constant", "noise": "poisson"}, x=np.arange(2000))
    assert bands(fit, [5])[2:].ravel().tolist() == list(stats.poisson.interval(0.95, mean))


def test_the_band_of_a_proportion_covers_at_the_end_doses():
    x = np.linspace(-3.5, 3.5, 8)
    y = np.random.default_rng(1).binomial(10, special.expit(x), (200, 8))
    fit = grouped(y, {"model": LOGISTIC, "out_of": 10}, x=x)
    assert coverage(fit, x, special.expit(x), 1)[0].min() > 0.9


def test_few_counts_get_profile_limits_when_shared_and_doubt_when_robust():
    y = np.random.default_rng(1).poisson(20 * np.exp(-X) + 0.2, (3, 30))
    keys = {"model": "A*exp(-x/tau) + c", "noise": "poisson"}
    assert set(grouped(y, keys | {"shared": ["tau"]}).coefficients["interval"]) == {"profile"}
    assert grouped(y, keys | {"method": "huber"}).statistics["message"].str.contains("Few").all()
    smooth = grouped(y, {"noise": "poisson", "method": "spline"})
    assert bands(smooth, X).min() == 0


def test_a_gap_among_very_many_points_is_flagged_and_nothing_else():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 60_000)
    x += 4 * (x > 3)
    fit = regpipe.fit({"x": x, "y": x + rng.normal(size=len(x))}, x="x", y="y", method="spline")
    flags = fit.predict({"x": [0.1, 2.9, 3.5, 5, 7.1, 9.9]})["extrapolated"]
    assert flags.tolist() == [False, False, True, True, False, False]
