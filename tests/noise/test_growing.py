"""Scatter that grows with the response is found, and nothing else is taken for it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regpipe
from benchmarks.noise import DESIGNS, EQUAL_TO_OLS, EVEN
from benchmarks.verdicts import stacked

TRIALS = 400
CHANCE = 2.6 * np.sqrt(0.05 * 0.95 / TRIALS)  # what so few trials may miss a rate by


@pytest.mark.parametrize("name", DESIGNS)
def test_intervals_cover(name):
    design = DESIGNS[name]
    worst = design.coverage(design.fit(TRIALS), TRIALS).min()
    assert design.goal[0] - CHANCE <= worst <= design.goal[1] + CHANCE


@pytest.mark.parametrize("name", EVEN)
def test_even_scatter_gets_ordinary_least_squares(name):
    default, plain = EVEN[name].fit(TRIALS), EVEN[name].fit(TRIALS, method="ols")
    even = default.statistics.query("noise == 'even' and method == 'ols'")["group"]
    assert len(even) / TRIALS >= EQUAL_TO_OLS - CHANCE
    found, expected = (
        f.coefficients.set_index("group").loc[even, ["estimate", "std_error"]]
        for f in (default, plain)
    )
    assert_allclose(found, expected, rtol=1e-9)


def growing(n=120, seed=0, share=0.08):
    x = np.geomspace(1, 300, n)
    return pd.DataFrame(
        {"x": x, "y": (1 + 2 * x) * (1 + share * np.random.default_rng(seed).normal(size=n))}
    )


def fitted(frame, **keys):
    return regpipe.fit(frame, x="x", y="y", **keys)


@pytest.mark.parametrize(("power", "n"), [(0.5, 3000), (1.0, 600)])
def test_the_power_is_found_and_stated(power, n):
    x = np.geomspace(1, 300, n)
    y = 50 * x + 0.1 * (50 * x) ** power * np.random.default_rng(1).normal(size=n)
    fit = fitted({"x": x, "y": y})
    noise = fit.coefficients.set_index("parameter")["estimate"]
    assert fit.statistics[["method", "noise"]].iloc[0].tolist() == ["ml", "growing"]
    assert noise["scatter_power"] == power
    assert noise["scatter_factor"] == pytest.approx(0.1, rel=0.08)
    assert "grows with the response" in fit.findings.set_index("check")["message"]["noise"]


@pytest.mark.parametrize(
    "keys", [{}, {"method": "spline"}, {"method": "huber", "noise": "growing"}]
)
def test_bands_and_calibration_follow_it(keys):
    fit = fitted(growing(300), **keys)
    at = np.array([2.0, 200.0])
    predicted = fit.predict({"x": at})
    widths = predicted["prediction_upper"] - predicted["prediction_lower"]
    assert_allclose(widths, 2 * 1.96 * 0.08 * (1 + 2 * at), rtol=0.25)
    inverse = fit.invert(1 + 2 * at)
    assert_allclose(inverse["upper"] - inverse["lower"], 1.96 * 0.08 * (1 + 2 * at), rtol=0.3)


@pytest.mark.parametrize("keys", [{"method": "ols"}, {"noise": "even"}])
def test_a_named_method_or_noise_is_kept(keys):
    fit = fitted(growing(), **keys)
    assert fit.statistics["noise"].item() == "even"
    assert "noise: growing" in fit.findings.set_index("check")["remedy"]["uneven_scatter"]


@pytest.mark.parametrize("method", ["huber", "lad"])
def test_a_robust_method_keeps_its_estimate_and_allows_for_it(method):
    frame = pd.concat([growing(60, seed).assign(g=seed) for seed in range(300)])
    fit, even = (fitted(frame, method=method, group_by="g", noise=n) for n in ("auto", "even"))
    table = fit.coefficients.query("kind == 'fitted'")
    assert set(fit.statistics["noise"]) == {"growing"}
    assert_allclose(table["estimate"], even.coefficients["estimate"], rtol=1e-9)
    truth = np.tile([1, 2], 300)
    assert ((table["lower"] < truth) & (truth < table["upper"]))[1::2].mean() > 0.9
    for x in (1.0, 300.0):
        new = (1 + 2 * x) * (1 + 0.08 * np.random.default_rng(0).normal(size=300))
        band = fit.predict({"x": [x]})
        assert ((band["prediction_lower"] < new) & (new < band["prediction_upper"])).mean() > 0.91


@pytest.mark.parametrize("n", [10, 25, 200])
@pytest.mark.parametrize("shape", [np.square, np.sqrt, lambda x: np.exp(x / 3)])
def test_misfit_does_not_pass_for_scatter(shape, n):
    x = np.linspace(0.1, 10, n)
    y = shape(x) + 0.005 * np.ptp(shape(x)) * np.random.default_rng(2).normal(size=(100, n))
    frame = {"x": np.tile(x, 100), "y": y.ravel(), "g": np.arange(100).repeat(n)}
    table = regpipe.compare(frame, x="x", y="y", group_by="g", fits={"line": {}})
    assert (table["noise"] == "growing").mean() <= 0.06
    assert (table["verdict"] == "underfit").mean() >= 0.95


def test_outliers_do_not_pass_for_scatter():
    rng, x = np.random.default_rng(3), np.linspace(0, 10, 60)
    y = 1 + 2 * x + 0.3 * rng.normal(size=(600, 60)) * np.where(rng.random((600, 60)) < 0.05, 12, 1)
    frame = {"x": np.tile(x, 600), "y": y.ravel(), "g": np.arange(600).repeat(60)}
    assert (fitted(frame, group_by="g").statistics["noise"] == "growing").mean() < 0.08


def test_rivals_share_it_and_the_true_degree_is_selected():
    frame = pd.concat([growing(30, seed).assign(g=seed) for seed in range(150)])
    table = regpipe.compare(frame, x="x", y="y", group_by="g", max_degree=4)
    assert (table.groupby("group")["noise"].nunique() == 1).all()
    assert table.loc[table["fit"] == "poly1", "selected"].mean() > 0.93


def test_units_row_order_and_other_groups_do_not_matter():
    frame, columns = growing(14), ["estimate", "std_error", "lower"]
    alone = fitted(frame).coefficients[columns][:2]
    shuffled = fitted(frame.sample(frac=1, random_state=0) * [1, -1e-12]).coefficients[:2]
    assert_allclose(shuffled[columns[:2]].abs() * 1e12, alone[columns[:2]].abs(), rtol=1e-8)
    even = frame.assign(y=frame["x"] + np.random.default_rng(4).normal(size=14))
    both = fitted(pd.concat([frame.assign(g="a"), even.assign(g="b")]), group_by="g")
    assert both.statistics["noise"].tolist() == ["growing", "even"]
    assert_allclose(both.coefficients[columns][:2], alone, rtol=1e-8)


def slope_coverage(y, x, **keys):
    frame = stacked(y, x=x, sample=np.unique(x, return_inverse=True)[1])
    slopes = fitted(frame, group_by="trial", **keys).coefficients.query("parameter == 'b1'")
    return ((slopes["lower"] <= 3) & (slopes["upper"] >= 3)).mean()


@pytest.mark.parametrize("offset", [100, 1000, 1e7, -1000])
def test_growth_is_found_on_a_baseline(offset):
    x = np.geomspace(1, 1000, 12)
    y = offset + 3 * x * np.random.default_rng(0).normal(1, 0.05, (200, 12))
    assert slope_coverage(y, x) >= 0.9


@pytest.mark.parametrize("noise", ["auto", "growing", "proportional"])
@pytest.mark.parametrize("key", ["x_error", "y_error"])
def test_growth_is_found_beside_a_common_error(key, noise):
    x, rng = np.geomspace(1, 1000, 12), np.random.default_rng(1)
    y = 3 * x * rng.normal(1, 0.05, (150, 12)) * rng.normal(1, 0.02, (150, 1))
    assert 0.9 <= slope_coverage(y, x, noise=noise, **{key: {"common": "2%"}}) <= 0.995


@pytest.mark.parametrize("readings_grow", [True, False])
def test_growth_is_found_between_samples(readings_grow):
    x, rng = np.geomspace(1, 1000, 8).repeat(3), np.random.default_rng(2)
    y = (1 + 3 * x) * rng.normal(1, 0.05, (200, 8)).repeat(3, axis=1)
    y += rng.normal(size=y.shape) * (0.05 * (1 + 3 * x) if readings_grow else 0.2)
    assert slope_coverage(y, x, replicate_of="sample") >= 0.88


def test_few_points_over_a_wide_range_are_said_to_leave_the_noise_open():
    def notes(x, **keys):
        frame = {"x": x, "y": 2 * x + np.resize([0.3, -0.3], len(x))}
        return fitted(frame, **keys).findings.query("check == 'noise'")["message"].tolist()

    assert "cannot rule out" in notes(np.geomspace(1, 100, 7))[0]
    assert not notes(np.geomspace(1, 100, 7), noise="even")
    assert not notes(np.geomspace(1, 100, 30))
    assert not notes(np.linspace(50, 100, 7))


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize(("n", "sets"), [(100, 60), (2000, 10)])
def test_readings_cut_off_by_a_limit_neither_fake_growth_nor_hide_it(n, sets, grows):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, n * sets)
    y = 1 + x + (0.5 + 0.3 * x if grows else 3) * rng.normal(size=len(x))
    cells = np.where(y < 4, "<4", y.astype(str))
    frame = pd.DataFrame({"x": x, "y": cells, "set": np.arange(sets).repeat(n)})
    found = regpipe.fit(frame, x="x", y="y", group_by="set", model="line").statistics["noise"]
    assert np.mean((found == "growing") == grows) > 0.85


@pytest.mark.parametrize("grows", [False, True])
def test_a_detector_that_saturates_neither_fakes_growth_nor_hides_it(grows):
    x = np.tile(np.linspace(0.5, 10, 200), 60)
    y = 1 + 2 * x + (0.15 + 0.3 * x if grows else 2) * np.random.default_rng(0).normal(size=len(x))
    frame = {"x": x, "y": np.where(y > 15, ">15", y.astype(str)), "set": np.arange(len(x)) // 200}
    fit = regpipe.fit(frame, x="x", y="y", group_by="set", model="line")
    assert np.mean((fit.statistics["noise"] == "growing") == grows) > 0.85
    slopes = fit.coefficients.query("kind == 'fitted'").groupby("group").nth(1)
    assert np.mean((slopes["lower"] < 2) & (slopes["upper"] > 2)) > 0.85
