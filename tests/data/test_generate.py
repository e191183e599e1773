from pathlib import Path

import numpy as np
import pytest

from regpipe.config.check import dataset_from_keys
from regpipe.config.schema import DatasetSpec
from regpipe.data.load import check_columns, load
from regpipe.data.simulate.generate import redraw, truth_at
from regpipe.errors import InputError
from regpipe.kernels import correlation

RECIPE = {"truth": "1 + 2*x", "ranges": {"t": [0, 10]}, "n": 41, "noise": 0.5}


def made(recipe=(), name="a", seed=1, **keys):
    spec = dataset_from_keys({"generate": RECIPE | dict(recipe), **keys})
    return spec, load(name, spec, Path(), seed)[0].rows


def fresh_noise(spec, rows, count):
    fresh = redraw(spec, rows, np.random.default_rng(2), count, "y")
    return fresh.y - truth_at(spec, fresh.x, "y")


def test_draws_depend_on_the_seed_and_the_name_alone():
    y = made()[1].y
    assert np.array_equal(y, made(max_degree=3)[1].y)
    assert not np.array_equal(y, made(seed=2)[1].y)
    assert not np.array_equal(y, made(name="b")[1].y)


def test_without_noise_the_data_are_the_truth():
    spec, rows = made({"noise": 0}, y="ln(y)", where="x >= 5")
    x = np.arange(20, 41) / 4
    assert rows.x["t"].tolist() == [x.tolist()]
    assert rows.y[0] == pytest.approx(np.log(1 + 2 * x))
    assert truth_at(spec, rows.x, "ln(y)") == pytest.approx(rows.y)


def test_a_constant_truth_has_the_shape_of_x():
    spec, rows = made({"truth": 3})
    assert truth_at(spec, rows.x, "y").tolist() == [[3] * 41]


@pytest.mark.parametrize("spacing", [None, "even"])
def test_several_predictors_are_not_collinear(spacing):
    ranges = {"a": [0, 1], "b": [0, 1]}
    _, rows = made({"truth": "a + b", "ranges": ranges, "n": 400, "spacing": spacing})
    assert abs(np.corrcoef(rows.x["a"][0], rows.x["b"][0])[0, 1]) < 0.2


def test_noise_may_follow_the_truth():
    spec, rows = made({"noise": "0.1*y"})
    assert fresh_noise(spec, rows, 4000).std(axis=0) == pytest.approx(
        0.1 + 0.2 * rows.x["t"][0], rel=0.05
    )


def test_outliers_replace_their_share_and_leave_the_rest():
    plain, (spec, rows) = made({"n": 200})[1], made({"n": 200, "outliers": 0.1})
    assert np.count_nonzero(rows.y != plain.y) == 20
    assert ((np.abs(fresh_noise(spec, rows, 5)) > 2.9).sum(axis=1) == 20).all()


def test_x_error_blurs_the_recorded_x():
    spec, rows = made({"n": 4000, "noise": 0}, x_error=0.2)
    assert np.std(rows.x["t"] - np.linspace(0, 10, 4000)) == pytest.approx(0.2, rel=0.05)
    assert fresh_noise(spec, rows, 2).std() == pytest.approx(0.4, rel=0.05)


def test_fresh_draws_are_finite_and_carry_their_own_error_bars():
    spec, rows = made({"truth": 1}, y_error="sqrt(y)", where="y > 0")
    fresh = redraw(spec, rows, np.random.default_rng(0), 200, "y")
    assert (fresh.batch, fresh.n) == (200, rows.n)
    assert (fresh.y > 0).all()
    assert fresh.y_error == pytest.approx(np.sqrt(fresh.y))


def test_the_kernels():
    distance = np.array([0.0, 2.0])
    assert correlation("exponential", distance) == pytest.approx([1, 0.1353352832])
    assert correlation("gaussian", distance / 2) == pytest.approx([1, 0.6065306597])
    assert correlation("matern32", distance / 2) == pytest.approx([1, 0.4833577246])


@pytest.mark.parametrize("kernel", ["exponential", "gaussian", "matern32"])
@pytest.mark.parametrize(
    ("n", "spacing", "length"), [(30, "random", 2), (501, "even", 0.2), (501, "even", 8)]
)
def test_correlated_noise_has_the_covariance_of_its_kernel(kernel, n, spacing, length):
    recipe = {"n": n, "spacing": spacing, "noise": 1}
    spec, rows = made(recipe | {"correlation": {"kernel": kernel, "length": length}})
    some = np.array([0, 1, 5, 10, n // 2, n - 1])
    x, noise = rows.x["t"][0, some], fresh_noise(spec, rows, 1000)[:, some]
    expected = correlation(kernel, np.abs(x[:, None] - x) / length)
    # Four standard errors of a variance from 1,000 draws.
    assert noise.T @ noise / 1000 == pytest.approx(expected, abs=4 * np.sqrt(2 / 1000))


@pytest.mark.parametrize(("kernel", "spacing"), [("exponential", "random"), ("gaussian", "even")])
def test_correlated_noise_at_many_points(kernel, spacing):
    noise = {"kernel": kernel, "length": 2e-4}
    _, rows = made({"truth": 0, "n": 200_000, "spacing": spacing, "correlation": noise})
    expected = correlation(kernel, np.diff(rows.x["t"][0]) / 2e-4).mean()
    assert np.mean(rows.y[0, 1:] * rows.y[0, :-1]) / 0.25 == pytest.approx(expected, abs=0.03)


def test_a_lone_point_may_have_correlated_noise():
    assert np.isfinite(made({"n": 1, "correlation": {"length": 1}})[1].y).all()


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"truth": "ln(t)"}, "no finite value at t = 0"),
        ({"truth": "a*t"}, "uses 'a', which has no range"),
        ({"noise": "5 - t"}, "negative or not finite at t = 5.25"),
        ({"ranges": {"t": [1, 1]}}, "low end, 1, must come first"),
        ({"ranges": {"t": [-1e308, 1e308]}}, "too wide"),
        (
            {"n": 20_000, "spacing": "random", "correlation": {"kernel": "gaussian", "length": 1}},
            "limit is 10,000",
        ),
    ],
)
def test_refusals(recipe, message):
    with pytest.raises(InputError, match=message):
        made(recipe)


def test_a_recipe_is_checked_without_drawing():
    spec = DatasetSpec(generate=RECIPE | {"truth": "tt"}, y_error="sigma")
    assert [key for key, _ in check_columns(spec, Path())] == ["generate", "y_error"]
