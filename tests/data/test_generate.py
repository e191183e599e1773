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


def again(spec, rows, count=4000):
    return redraw(spec, rows, np.random.default_rng(3), count, spec.responses[0])


def test_a_recipe_keeps_its_draws_beside_new_keys():
    plain = made({"noise": "0.05*y"})[1].y
    assert np.array_equal(plain, made({"noise": "5%", "limits": [None, 1e9]})[1].y)
    assert np.array_equal(plain, made({"noise": None}, y_error="5%")[1].y)


@pytest.mark.parametrize(("noise", "keys"), [("poisson", {}), (None, {"noise": "poisson"})])
def test_counts(noise, keys):
    spec, rows = made({"truth": 2, "n": 5, "noise": noise}, **keys)
    fresh = again(spec, rows)
    assert rows.stated.noise == "poisson"
    assert np.mean(fresh.y == 0) == pytest.approx(np.exp(-2), abs=0.01)
    assert np.array_equal(fresh.y_error, np.sqrt(fresh.y))


def test_proportions():
    spec, rows = made({"truth": 0.25, "n": 3, "noise": None}, out_of="2 + t")
    fresh = again(spec, rows)
    assert rows.trials.tolist() == [[2, 7, 12]]
    assert truth_at(spec, rows.x, "y").tolist() == [[0.25] * 3]
    assert fresh.y.var(axis=0) == pytest.approx(3 / 16 / rows.trials[0], rel=0.08)
    assert np.unique(fresh.y_error[:, 0].round(4)).tolist() == [0.2635, 0.3536]


def test_limits_censor_every_draw():
    spec, rows = made({"truth": 0, "noise": 1, "limits": [-1, None]}, y="-y")
    assert np.array_equal(rows.limits == 1, rows.y == 1)
    fresh = again(spec, rows)
    assert np.array_equal(fresh.limits == 1, fresh.y == 1)
    assert fresh.limits.mean() == pytest.approx(0.1587, abs=0.005)


def test_replicates_share_their_sample_noise():
    recipe = {"n": 3, "noise": 1, "replicates": 2, "sample_noise": 2}
    spec, rows = made(recipe, replicate_of="sample", where="sample > 1")
    assert (rows.x["t"].tolist(), rows.samples.tolist()) == ([[5, 5, 10, 10]], [[0, 0, 1, 1]])
    expected = np.kron(np.eye(2), [[5, 4], [4, 5]])
    assert np.cov(again(spec, rows).y.T) == pytest.approx(expected, abs=0.4)


@pytest.mark.parametrize(
    ("keys", "shift"),
    [
        ({"y_error": {"common": "10%"}}, [0.1, 1.1, 2.1]),
        ({"y": "ln(y)", "y_error": {"common": 0.3}}, [0.3, 0.3, 0.3]),
        ({"x_error": {"common": 0.5}}, [1, 1, 1]),
    ],
)
def test_a_common_error_is_drawn_once_for_each_set(keys, shift):
    spec, rows = made({"n": 3, "noise": 0}, **keys)
    first = (rows.y - truth_at(spec, rows.x, spec.responses[0]))[0] / shift
    assert first[0] != 0
    assert first == pytest.approx(first[0])
    assert np.cov(again(spec, rows).y.T) == pytest.approx(np.outer(shift, shift), rel=0.08)


@pytest.mark.parametrize(
    ("recipe", "keys", "message"),
    [
        ({"noise": None}, {}, "`noise` is missing"),
        ({"noise": None}, {"y": "ln(y)", "y_error": 1}, "give the `noise` of y itself"),
        ({"noise": "poisson", "truth": "t - 1"}, {}, "mean count, but is negative"),
        ({"noise": "poisson", "outliers": 0.1}, {}, "applies to Gaussian noise"),
        ({}, {"noise": "poisson"}, "sets the noise"),
        ({"noise": None}, {"out_of": 5}, "outside 0 to 1 at t = 0.25"),
        ({"noise": None, "truth": 0.5}, {"out_of": "t"}, "not a whole number of trials"),
        ({"noise": None}, {"out_of": "y"}, "an expression of the predictors"),
        ({"limits": [2, 1]}, {}, "low end, 2, must come first"),
        ({"limits": [1, 2]}, {"x_error": 1}, "do not combine with `x_error`"),
        ({"sample_noise": 1}, {}, "Give `replicates`"),
        ({"replicates": 2, "sample_noise": "-1"}, {}, "sample_noise, -1, is negative"),
        ({"replicates": "1e6"}, {}, "41,000,000 rows"),
        ({}, {"y": "y^2", "y_error": {"common": 1}}, "from which y can be found"),
    ],
)
def test_refusals_of_the_noise(recipe, keys, message):
    with pytest.raises(InputError, match=message):
        made(recipe, **keys)
