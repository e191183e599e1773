"""Which rows are kept, dropped and refused, from frames and files alike."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from regpipe.config.check import dataset_from_keys
from regpipe.config.schema import DatasetSpec
from regpipe.data.load import from_frame, load, predictors_of
from regpipe.errors import InputError, TooFewPointsError

NAN = float("nan")


def chosen(frame, covariance=None, fresh=None, **keys):
    spec = DatasetSpec(**{"x": "x", "y": "y"} | keys)
    return from_frame(frame, spec, covariance=covariance, fresh=fresh)[0]


def test_float_columns_are_not_copied():
    frame = pd.DataFrame({"g": list("aabb"), "x": [1.0, 2, 3, 4], "y": [5.0, 6, 7, 8]})
    for measured in (chosen(frame), chosen(frame, group_by="g")):
        assert measured.rows.y.shape == (1, 4)
        assert np.shares_memory(measured.rows.y, frame["y"].to_numpy())
        assert np.shares_memory(measured.rows.x["x"], frame["x"].to_numpy())
    assert chosen(frame).sizes == (4,)


def test_a_frame_loads_no_file_reader():
    code = (
        "import sys; from regpipe.data.load import DatasetSpec, from_frame;"
        "from_frame({'x': [1], 'y': [2]}, DatasetSpec(x='x', y='y'));"
        "print({'regpipe.data.read.files', 'charset_normalizer', 'pyarrow.csv'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "x",
    [
        [0, None, 2],
        np.array([0, NAN, 2], dtype=np.float32),
        np.ma.array([0, 1, 2], mask=[0, 1, 0]),
        pd.array([0, None, 2], dtype="Int64"),
        pd.array([0, None, 2], dtype="float64[pyarrow]"),
        pd.Categorical([0, None, 2]),
        pd.Series([0, pd.NA, "2"], dtype=object),
        pd.Series(["0", None, "2.0"], index=[9, 8, 7]),
        pd.to_datetime(["2026-01-01", None, "2026-01-03"]),
        pd.to_datetime(["2026-01-01", None, "2026-01-03"]).tz_localize("UTC"),
        pd.to_timedelta([0, None, 2], unit="s"),
    ],
)
def test_any_dtype(x):
    measured = chosen({"x": x, "y": np.arange(3)})
    assert measured.rows.x["x"].dtype == measured.rows.y.dtype == np.float64
    assert measured.rows.x["x"].tolist() == [[0, 2]]
    assert (measured.rows.lines.tolist(), measured.dropped) == ([[1, 3]], 1)


def test_rows_drop_for_each_response_apart():
    frame = {"t": [1, 2, 3], "a": [1, NAN, 3], "b": [1, 10, 100], "a-b": [7, 8, 9], "n": [NAN] * 3}
    a, log, named = from_frame(frame, DatasetSpec(x="t", y=["a", "log10(b) + x", "a-b"]))
    assert (a.dropped, log.dropped) == (1, 0)
    assert (log.rows.y.tolist(), named.rows.y.tolist()) == ([[1, 3, 5]], [[7, 8, 9]])


def test_where_comes_before_refusals():
    frame = {"x": [1, 2, "?!", 4, NAN], "y": [0, 4, "oops", 9, 1], "n": ["", None, "bad", "ok", ""]}
    measured = chosen(frame, where='n != "bad" and x > 1', y_error="sqrt(y)")
    assert (measured.excluded, measured.dropped) == (2, 1)
    assert measured.rows.y_error.tolist() == [[2, 3]]
    with pytest.raises(InputError, match="Row 3: column 'x'"):
        chosen(frame, where="x > 1")


def test_groups_keep_their_labels_and_order(read):
    labels = ["None", "NA", "007", "7", "1.0", "NA", "gone", "out", ""]
    rows = (f"{g},{i},{'' if g == 'gone' else i}\n" for i, g in enumerate(labels))
    measured = read("g,x,y\n" + "".join(rows), group_by="g", where="x != 7")
    assert measured.groups == ("None", "NA", "007", "7", "1.0", "gone")
    assert (measured.sizes, measured.dropped) == ((1, 2, 1, 1, 1, 0), 2)
    assert measured.rows.y.tolist() == [[0, 1, 5, 2, 3, 4]]


def test_grouping_agrees_with_pandas():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"a": rng.integers(40, size=3000), "b": rng.choice(list("uvwxyz12"), 3000)}
    )
    frame["x"] = frame["y"] = np.arange(3000.0)
    measured = chosen(frame, group_by=["a", "b"])
    expected = list(frame.groupby(["a", "b"], sort=False))
    assert measured.groups == tuple(f"{a}, {b}" for (a, b), _ in expected)
    assert measured.sizes == tuple(len(part) for _, part in expected)
    assert measured.rows.y[0].tolist() == [y for _, part in expected for y in part.y]


def test_levels_are_sorted_and_new_rows_get_their_codes():
    frame = {"x": ["10", "9", "0.50"], "c": ["b", "C", "a"], "y": [1, 2, 3]}
    measured = chosen(frame, x=["x", "c"], categorical=["x", "c"])
    assert measured.rows.levels == {"x": ("0.50", "9", "10"), "c": ("a", "b", "C")}
    assert measured.rows.x["x"].tolist() == [[2, 1, 0]]
    new = predictors_of({"x": [0.5, 10], "c": ["C", "a"]}, measured)
    assert [column.tolist() for column in new.values()] == [[[0, 2]], [[2, 0]]]
    with pytest.raises(InputError, match="Row 1: 'd' is not a level of 'c'"):
        predictors_of({"x": [9], "c": ["d"]}, measured)


def test_new_dates_count_from_the_same_origin():
    measured = chosen({"x": pd.to_datetime(["2026-01-01", "2026-01-03"]), "y": [1, 2]})
    assert predictors_of({"x": ["2026-02-01"]}, measured)["x"] == 31
    with pytest.raises(InputError, match="Row 2: column 'x' is empty"):
        predictors_of({"x": [1, NAN]}, measured)


def test_errors_fresh_and_predict():
    frame = {"x": [1, 2], "y": [3, 4], "s": [0, 0.5]}
    measured = chosen(frame, fresh=frame, x_error="s", y_error=2, errors="relative", predict=[7])
    rows = measured.fresh.rows
    assert (rows.x_error["x"].tolist(), rows.y_error.tolist()) == ([[0, 0.5]], [[2, 2]])
    assert not rows.absolute
    assert measured.predict_at["x"].tolist() == [[7]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"y": "ln(s)"}, r"Row 2: the response ln\(s\) has no finite value where column 's' is 0"),
        ({"y_error": "s"}, "Row 2: y_error is 0 in column 's'"),
        ({"y_error": "s - 2"}, "Row 1: y_error is -1 where column 's' is 1"),
        ({"x_error": "-s"}, "Row 1: x_error is -1"),
        ({"x": "c"}, "Row 1: column 'c' holds 'u'.*`categorical`"),
        ({"x": "big"}, "Row 2: column 'big' holds an infinite"),
        ({"x": "short"}, "equally long"),
        ({"y": "day"}, "only be a predictor"),
        ({"y": "3"}, "no column '3'"),
        ({"x": ["x", "c"], "categorical": "c", "x_error": {"c": 1}}, "'c' holds levels"),
        ({"x": "c", "categorical": "c", "x_error": 1}, "'c' holds levels"),
        ({"where": 'x > "3"'}, "without quotes"),
        ({"where": "x > 0 and c == treated"}, "put it in quotes: 'treated'"),
    ],
)
def test_refusals(keys, message):
    frame = {"x": [1, 2], "y": [3, 4], "s": [1, 0], "c": ["u", "v"], "big": [1, np.inf]}
    frame |= {"short": [1], "day": ["2026-01-01", "2026-01-02"]}
    with pytest.raises(InputError, match=message):
        chosen(frame, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"categorical": "c"}, "categorical: 'c' is not under `x`"),
        ({"x": ["x", "s"], "x_error": 1}, "x_error: Say whose error this is"),
        ({"x": ["x", "s"], "predict": [1]}, "predict: .*name a file"),
    ],
)
def test_keys_that_clash_are_refused_before_any_data(keys, message):
    with pytest.raises(InputError, match=message):
        dataset_from_keys({"x": "x", "y": "y"} | keys)


def test_no_rows_left():
    with pytest.raises(TooFewPointsError, match="`where` leaves out 1"):
        chosen({"x": [1], "y": [2]}, where="x > 1")


def test_the_zero_sigma_case_is_counts_with_an_empty_bin(reference):
    spec = DatasetSpec(file="zero_sigma.csv", x="x", y="y", y_error="sy")
    rows = load("a", spec, reference / "cases", 1)[0].rows
    assert (rows.stated.noise, rows.n) == ("poisson", 10)


@pytest.mark.parametrize("scale", [1e-24, 1, 1e24])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(2), "is 2 x 2, but the data have 3 rows"),
        (np.ones((3, 2)), "must be square"),
        ([[2, 1, 0], [0, 2, 0], [0, 0, 2]], "not symmetric: row 1, column 2"),
        ([[1, 2, 0], [2, 1, 0], [0, 0, 1]], "not positive definite"),
        (np.outer([0.1, 0.2, 0.3], [0.1, 0.2, 0.3]), "not positive definite"),
        (np.diag([1, 0, 1]), "variance in row 2"),
        (np.diag([1, NAN, 1]), "no finite number in row 2, column 2"),
    ],
)
def test_a_bad_covariance_is_refused_in_any_units(matrix, message, scale):
    with pytest.raises(InputError, match=message):
        chosen({"x": [1, 2, 3], "y": [1, 2, 3]}, covariance=np.multiply(matrix, scale))


def test_groups_share_a_covariance_of_their_size():
    frame = {"g": list("abab"), "x": [1, 1, 2, 2], "y": [1, 2, 3, 4]}
    matrix = np.diag([1e-20, 1e20])
    assert np.array_equal(chosen(frame, matrix, group_by="g").rows.covariance, matrix)
    with pytest.raises(InputError, match="Every group shares it"):
        chosen(frame, np.eye(4), group_by="g")
