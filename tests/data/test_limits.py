"""Readings such as <0.05."""

import pandas as pd
import pytest

from regpipe.config.schema import DatasetSpec
from regpipe.data.load import from_frame
from regpipe.errors import InputError

TEXT = "x,y,s\n1,<0.05,1\n2,0.5,1\n3,>4,1\n"
EXPECTED = ([[0.05, 0.5, 4]], [[-1, 0, 1]])


def seen(measurements):
    return measurements.rows.y.tolist(), measurements.rows.limits.tolist()


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "x;y\n1;< 0,05\n2;0,5\n3;>= 4\n",
        "x\ty\n1\t≤0.05\n2\t0.5\n3\t≥4\n",
        "x,y\n1,<=5e-2\n2,.5\n3,'>4\n",
        "x,y\n1,<0.05%\n2,0.5%\n3,>4%\n",
        "Run 7\nx,y\ns,mg/L\n1,<0.05\n2,0.5\n3,>4\n4,<NA>\n",
    ],
)
def test_spellings(read, text):
    assert seen(read(text)) == EXPECTED


def test_frames_and_parquet(read, tmp_path):
    mixed = {"x": [1, 2, 3], "y": ["<0.05", 0.5, ">4"]}
    assert seen(from_frame(mixed, DatasetSpec(x="x", y="y"))[0]) == EXPECTED
    pd.DataFrame(mixed).astype({"y": str}).to_parquet(tmp_path / "data.parquet")
    assert seen(read(file="data.parquet")) == EXPECTED


def test_workbooks(read, tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "y": ["<0.05", 0.5, ">4"]})
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    assert seen(read(file="data.xlsx")) == EXPECTED


def test_globs_and_fresh_files(read, tmp_path):
    (tmp_path / "a1.csv").write_text("x,y\n1,2\n2,3\n")
    (tmp_path / "a2.csv").write_text(TEXT)
    assert read(file="a*.csv").rows.limits.tolist() == [[0, 0, -1, 0, 1]]
    assert seen(read(file="a1.csv", fresh="a2.csv").fresh) == EXPECTED


def test_a_column_of_mostly_limits_is_numeric_even_with_no_header(read):
    rows = read("1,<1\n2,<1\n3,<1\n4,2\n", x="1", y="2").rows
    assert rows.limits.tolist() == [[-1, -1, -1, 0]]


def test_a_limit_far_down_a_long_file(read):
    rows = read("x,y\n" + "1,2.5\n" * 400_000 + "2,<0.5\n").rows
    assert (rows.y[0, -1], rows.limits[0, -1], rows.limits.sum()) == (0.5, -1, -1)


def test_an_expression_carries_the_limit_and_turns_it_where_it_falls(read):
    assert seen(read(TEXT, y="1/y")) == ([[20, 2, 0.25]], [[1, 0, -1]])
    assert seen(read(TEXT, y="(x - 2)*y")) == ([[-0.05, 0, 4]], [[1, 0, 1]])


def test_where_sees_the_number(read):
    assert seen(read(TEXT, where="y > 0.1")) == ([[0.5, 4]], [[0, 1]])
    assert read(TEXT, where="x == 2").rows.limits is None


def test_limits_are_never_counts(read):
    assert read("x,y\n1,<1\n2,4\n", y_error="sqrt(y)").rows.stated.noise == "given"


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("x,y\n1,<LOD\n2,1\n", {}, "line 2: column 'y' holds '<LOD'.* Write the number"),
        ("x,y\n1,1\n2,<\n", {}, "line 3: column 'y' holds '<'.* Write the number"),
        ("x,y\n1,<1\n2,>2\n", {}, "only limits in column 'y'"),
        ("x,y\n1,1\n<2,2\n", {}, "line 3: column 'x' holds '<2', which is not a number"),
        ("x,y,s\n1,<1,\n2,2,1\n", {"y_error": "s"}, "line 2: .* no error bar for it"),
        (TEXT, {"y": "s - y"}, "holds '<0.05', which is not a number"),
        (TEXT, {"y": "s", "y_error": "y"}, "holds '<0.05', which is not a number"),
        (TEXT, {"y": "(x - 1)*y"}, "line 2: .* neither rises nor falls"),
        (TEXT, {"noise": "poisson"}, "line 2: .* do not combine with `noise: poisson`"),
        (TEXT, {"out_of": 9}, "with `out_of`"),
        (TEXT, {"x_error": 1}, "with `x_error`"),
        (TEXT, {"replicate_of": "s"}, "with `replicate_of`"),
        (TEXT, {"y_error": {"common": 1}}, "with a common error"),
    ],
)
def test_refusals(read, text, keys, message):
    with pytest.raises(InputError, match=message):
        read(text, **keys)


def test_limits_do_not_combine_with_a_covariance():
    frame, spec = {"x": [1, 2], "y": ["<1", 2]}, DatasetSpec(x="x", y="y", covariance="given")
    with pytest.raises(InputError, match="with `covariance`"):
        from_frame(frame, spec, covariance=[[1, 0], [0, 1]])
