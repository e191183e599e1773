"""Error bars in parts, bars that follow the curve, counts, proportions and samples."""

import numpy as np
import pytest

from regpipe.config.check import dataset_from_keys
from regpipe.data.load import from_frame
from regpipe.data.prepare.recognise import recognise
from regpipe.errors import InputError
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.parse import parse
from regpipe.types import StatedNoise

TABLE = {"t": [1, -2, 4], "v": [4, 100, 16], "s": [3, 4, 12], "n": [8, 200, 64]}
COUNTS = StatedNoise("poisson", "sqrt(y)")


def measured(columns=(), covariance=None, fresh=None, **keys):
    named = None if covariance is None else "an array"
    spec = dataset_from_keys({"x": "t", "y": "v", "covariance": named} | keys)
    return from_frame(TABLE | dict(columns), spec, covariance=covariance, fresh=fresh)[0]


def rows_of(columns=(), **keys):
    return measured(columns, **keys).rows


def at(text, rows, curve):
    values = evaluate(parse(text), {**rows.auxiliary, "y": np.full((1, rows.n), float(curve))})
    return np.broadcast_to(values, (1, rows.n))[0]


def test_independent_parts_add_in_quadrature_and_common_ones_stay_apart():
    rows = rows_of({"v": [400, 300, -500]}, y_error=["s", "1 %", {"common": "2%"}, {"common": 7}])
    assert rows.y_error[0] == pytest.approx([5, 5, 13])
    assert at(rows.stated.of_curve, rows, 0) == pytest.approx([3, 4, 12])
    assert (rows.stated.noise, rows.stated.common) == ("given", ("0.02*y", "7"))


def test_only_common_parts_leave_no_bars():
    rows = rows_of(y_error={"common": 1 / 3}, x_error={"common": "10%"})
    assert (rows.y_error, rows.x_error) == (None, {})
    assert float(rows.stated.common[0]) == 1 / 3
    ((name, text),) = rows.stated.x_common
    assert (name, at(text, rows, 0)) == ("t", pytest.approx([0.1, -0.2, 0.4]))


def test_errors_of_x_by_name():
    rows = rows_of(x=["t", "n"], y_error=1, x_error={"t": "50%", "n": [3, 4, {"common": 1}]})
    assert rows.x_error["t"].tolist() == [[0.5, 1, 2]]
    assert rows.x_error["n"].tolist() == [[5, 5, 5]]
    assert (rows.stated.x_common, rows.auxiliary) == ((("n", "1"),), {})


@pytest.mark.parametrize(
    ("y", "error", "curve", "expected"),
    [
        ("v", "0.1*y", 50, [5, 5, 5]),
        ("v", "V/10", -50, [5, 5, 5]),
        ("v/n", "sqrt(v)/n", 2, [0.5, 0.1, 0.1767767]),
        ("t/v", "v", 0.5, [2, 4, 8]),
        ("v - s", "sqrt(v)", 13, [4, 17**0.5, 5]),
        ("t - v", "v", -9, [10, 7, 13]),
        ("ln(v)", "1/sqrt(v)", np.log(25), [0.2, 0.2, 0.2]),
        ("-log10(v)", "v", -2, [100, 100, 100]),
        ("2*sqrt(v) + 1", "v", 7, [9, 9, 9]),
        ("exp(v/100)", "v", np.e, [100, 100, 100]),
        ("v^2", "10%", 30, [3, 3, 3]),
    ],
)
def test_the_response_in_an_error_means_the_curve(y, error, curve, expected):
    rows = rows_of(y=y, y_error=error)
    assert np.abs(at(rows.stated.of_curve, rows, curve)) == pytest.approx(expected)


@pytest.mark.parametrize("y", ["v^2", "v/(v + n)"])
def test_a_response_that_cannot_be_undone_leaves_the_bars_at_the_readings(y):
    rows = rows_of(y=y, y_error="sqrt(v)")
    assert (rows.stated, rows.y_error.tolist()) == (StatedNoise("given"), [[2, 10, 4]])


def test_a_zero_bar_is_legal_if_the_curve_or_a_covariance_gives_another():
    assert rows_of({"v": [0, -2, 1]}, y_error="0.5*v").y_error.tolist() == [[0, 1, 0.5]]
    rows = rows_of({"s": [0, 1, 1]}, y_error="s", covariance=np.eye(3))
    assert (rows.y_error.tolist(), rows.covariance.shape) == ([[0, 1, 1]], (3, 3))


@pytest.mark.parametrize(
    ("keys", "noise"),
    [
        ({}, "auto"),
        ({"noise": "growing"}, "growing"),
        ({"noise": "poisson"}, "poisson"),
        ({"y_error": "sqrt(v)"}, "poisson"),
        ({"y_error": "y^0.5", "errors": "relative"}, "poisson"),
        ({"y_error": "2*sqrt(v)"}, "given"),
        ({"y": "v/3", "y_error": "sqrt(y)"}, "given"),
        ({"y_error": "sqrt(v)", "x_error": 1}, "given"),
        ({"y_error": ["sqrt(v)", {"common": 1}]}, "given"),
        ({"y": "v/n"}, "binomial"),
        ({"y": "v/(s + v)"}, "binomial"),
        ({"y": "v/(s + n)"}, "auto"),
        ({"y": "n/v"}, "auto"),
        ({"y": "v/200"}, "auto"),
        ({"y": "v/n", "noise": "even"}, "even"),
        ({"y": "v/n", "y_error": 1}, "given"),
    ],
)
def test_the_kind_of_noise(keys, noise):
    rows = rows_of(**keys)
    assert (rows.stated.noise, rows.absolute) == (noise, "errors" not in keys)


def test_counts_and_proportional_noise_have_bars_at_the_readings():
    rows = rows_of({"v": [0, 9, 4]}, noise="poisson")
    assert (rows.stated, rows.y_error.tolist()) == (COUNTS, [[0, 3, 2]])
    rows = rows_of({"v": [0, -9, 4]}, noise="proportional")
    assert (rows.stated.of_curve, rows.absolute) == ("abs(y)", False)
    assert rows.y_error.tolist() == [[0, 9, 4]]


@pytest.mark.parametrize(("keys", "label"), [({"out_of": "n"}, "v / n"), ({"y": "v/n"}, "v/n")])
def test_proportions(keys, label):
    result = measured({"v": [0, 0, 2], "n": [4, 0, 4]}, **keys)
    rows = result.rows
    assert (rows.y.tolist(), rows.trials.tolist(), result.dropped) == ([[0, 0.5]], [[4, 4]], 1)
    assert rows.y_error[0] == pytest.approx([0.15, 0.25])
    assert at(rows.stated.of_curve, rows, 0.2) == pytest.approx([0.2, 0.2])
    assert result.labels[result.response] == label
    assert any("noise: even" in sentence for sentence in result.reading) == ("y" in keys)


def test_fresh_data_take_the_noise_of_the_fitted_data():
    assert measured(y="v/n", fresh=TABLE).fresh.rows.stated.noise == "binomial"
    assert measured({"v": [0.5, 1, 2]}, y="v/n", fresh=TABLE).fresh.rows.stated.noise == "auto"


def test_samples_count_within_a_group():
    columns = {"t": range(6), "v": range(6), "g": list("ababab"), "id": [*"ppp", "", "q", "p"]}
    result = measured(columns, group_by="g", replicate_of="id")
    assert (result.rows.samples.tolist(), result.dropped) == ([[0, 0, 1, 2, 2]], 1)
    assert result.rows.samples.dtype == np.intp


def test_a_predictor_marks_samples_by_its_value(read):
    rows = read("dose,y\n1,5\n1.0,6\n2,7\n", x="dose", replicate_of="Dose").rows
    assert rows.samples.tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"y": "a", "noise": "poisson"}, "data.csv, line 3: the response is -1 in column 'a'"),
        ({"y": "b", "noise": "poisson"}, "line 2: the response is 0.5 .* Give the raw counts"),
        ({"y": "b", "out_of": 9}, "line 2: the number of successes is 0.5"),
        ({"out_of": "b"}, "line 2: the number of trials is 0.5 in column 'b'"),
        ({"out_of": "a"}, "line 3: the number of trials is -1"),
        ({"out_of": "3"}, "line 4: there are more successes, 4 in column 'y', than trials, 3"),
        ({"out_of": "0"}, "line 2: there are more successes"),
        ({"y_error": "z"}, "line 3: y_error is 0 in column 'z'"),
        ({"y_error": ["a", 1]}, "line 3: y_error is -1 in column 'a'"),
        ({"y_error": "-0.1*y"}, "line 2: y_error is -0.1"),
        ({"y_error": "-3%"}, "line 2: y_error is -0.03"),
        ({"y_error": {"common": -1}}, "y_error is -1"),
        ({"y": "a", "y_error": "sqrt(a)"}, "line 3: y_error has no finite value"),
        ({"y_error": "3% + 1"}, "A percentage stands alone"),
        ({"y_error": [0.1, 0.2, 0.1]}, "put the bars in a column"),
        ({"replicate_of": "x"}, "No label in column 'x' repeats"),
        ({"replicate_of": "well"}, "replicate_of: data.csv has no column 'well'"),
    ],
)
def test_refusals(read, keys, message):
    with pytest.raises(InputError, match=message):
        read("x,y,a,b,z\n1,1,2,0.5,1\n2,2,-1,2,0\n3,4,5,4,1\n", **keys)


def printed(values, form):
    return np.array([float(format(value, form)) for value in values])


DECAY = np.array([812.0, 455, 260, 131, 77, 41, 18, 11, 5, 0, 2, 0])


@pytest.mark.parametrize("form", [".1f", ".2f", ".3g", ".6g", ".17g"])
@pytest.mark.parametrize(
    ("bars", "rule"),
    [
        (np.sqrt(DECAY), (1, 0.5)),
        (np.sqrt(np.maximum(DECAY, 1)), (1, 0.5)),
        (2.5 * np.sqrt(DECAY), (2.5, 0.5)),
        (0.05 * DECAY, (0.05, 1)),
    ],
)
def test_bars_worked_out_from_y_are_recognised(bars, rule, form):
    assert recognise(DECAY, printed(bars, form)) == rule


@pytest.mark.parametrize("scale", [1e-20, -1, 1e20])
def test_recognition_allows_for_the_rounding_of_y_in_any_unit(scale):
    y = scale * np.geomspace(1.2345, 987, 9)
    assert recognise(printed(y, ".3g"), printed(0.03 * abs(y), ".4g")) == (0.03, 1)


@pytest.mark.parametrize(
    ("y", "bars"),
    [
        ([4, 9, 16], [2, 3, 4]),
        ([100, 101, 102, 103], [10, 10, 10, 10]),
        ([1, 1.3, 2.2, 2.9], [0.1, 0.1, 0.2, 0.3]),
        ([10, 10, 100, 100], [1, 1, 10, 10]),
        (DECAY, np.sqrt(DECAY + 1)),
        (DECAY, 0.05 * DECAY + 0.5),
    ],
)
def test_other_bars_are_not(y, bars):
    assert recognise(np.array(y, dtype=float), np.array(bars, dtype=float)) is None


@pytest.mark.parametrize("form", [".1g", ".2g", ".1f"])
def test_measured_bars_that_grow_with_y_are_hardly_ever_recognised(form):
    rng, y = np.random.default_rng(0), np.geomspace(3, 100, 6)
    draws = y * (1 + 0.05 * rng.standard_normal((300, 5, len(y))))
    pairs = zip(draws.mean(axis=1), draws.std(axis=1, ddof=1), strict=True)
    assert sum(bool(recognise(printed(m, ".2f"), printed(s, form))) for m, s in pairs) <= 1


def test_one_row_outside_the_sample_spoils_the_rule():
    y = np.arange(1.0, 100_000)
    bars = np.sqrt(y).round(2)
    assert recognise(y, bars) == (1, 0.5)
    bars[7] += 0.1
    assert recognise(y, bars) is None


def test_a_recognised_column_is_reported_and_stays_as_typed():
    bars = np.sqrt(np.maximum(DECAY, 1)).round(2)
    result = measured({"t": range(12), "v": DECAY, "s": bars}, y_error="s")
    assert (result.rows.stated, result.rows.y_error[0].tolist()) == (COUNTS, bars.tolist())
    assert "Column 's' is just the square root of v" in result.reading[0]
