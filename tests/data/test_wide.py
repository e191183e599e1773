import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regpipe
from regpipe.config.check import dataset_from_keys
from regpipe.errors import InputError

X = np.arange(1.0, 13)
NOISE = np.random.default_rng(3).normal(0, 0.2, (4, 12))
PLATE = pd.DataFrame({"x": X, **dict(zip("abcd", 1 + 2 * X + NOISE, strict=True))}).assign(
    b=lambda plate: plate["b"].mask(X == 3), day=["mon", "tue"] * 6, sd=0.1 + NOISE[0] ** 2
)
LONG = PLATE.melt(["x", "day", "sd"], var_name="well", value_name="y").dropna()
LONG["arm"] = np.where(LONG["well"] < "c", "control", "drug")
ARMS = {"groups": {"control": ["a", "b"], "drug": "c..d"}}
TEXT = "x,A1,A2,A3\n1,,5,\n2,2,6,\n3,3,7,\n"


@pytest.mark.parametrize(
    ("y", "groups", "keys"),
    [
        ({"replicates": ["a", "b..d"]}, [], {}),
        ({"replicates": "a..d"}, [], {"replicate_of": "x"}),
        ({"replicates": "a..d"}, [], {"y_error": "sd", "where": 'day == "mon" and y > 5'}),
        ({"replicates": "a..d"}, [], {"y_error": ["0.1 + 0.01*y", "2%"], "group_by": ["day"]}),
        ({"groups": "a..d"}, ["well"], {"noise": "proportional"}),
        (ARMS, ["arm"], {"shared": "a"}),
        (ARMS, ["arm"], {"group_by": ["day"]}),
    ],
)
def test_columns_side_by_side_fit_as_their_long_table_does(y, groups, keys):
    keys = {"x": "x", "model": "a*x + b"} | keys
    long_keys = keys | {"group_by": keys.get("group_by", []) + groups}
    found, expected = (
        fit.coefficients.set_index(["response", "group", "parameter"]).sort_index()
        for fit in (regpipe.fit(PLATE, y=y, **keys), regpipe.fit(LONG, y="y", **long_keys))
    )
    assert found.index.equals(expected.index)
    columns = ["estimate", "std_error"]
    assert_allclose(found[columns], expected[columns], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_every_format_is_stacked(read, tmp_path, suffix):
    write = {"csv": PLATE.to_csv, "xlsx": PLATE.to_excel, "parquet": PLATE.to_parquet}[suffix]
    write(tmp_path / f"p.{suffix}", index=False)
    measured = read(file=f"p.{suffix}", y=ARMS, fresh=f"p.{suffix}")
    assert (measured.groups, measured.sizes, measured.dropped) == (("control", "drug"), (23, 24), 0)
    assert measured.fresh.sizes == (23, 24)
    assert_allclose(measured.rows.y.sum(), LONG["y"].sum())


def test_wells_keep_their_order_and_an_empty_one_is_left_out_with_a_sentence(read):
    measured = read(TEXT, y={"groups": "A1..A3"})
    assert (measured.groups, measured.sizes, measured.dropped) == (("A1", "A2"), (2, 3), 0)
    assert "Column A3 is empty, and was left out." in measured.reading
    chosen = read(y={"groups": "A1..A3"}, where='group != "A1"')
    assert (chosen.groups, chosen.excluded) == (("A2",), 2)


def test_a_glob_groups_by_file_and_then_by_well(read, tmp_path):
    (tmp_path / "p1.csv").write_text(TEXT)
    (tmp_path / "p2.csv").write_text(TEXT.replace("7", "OVER"))
    measured = read(file="p*.csv", y={"groups": "A1..A2"})
    assert measured.groups == ("p1, A1", "p1, A2", "p2")
    assert "p2.csv, line 4: column 'A2' holds 'OVER'" in measured.refusals["p2"]


def test_limits_counts_and_numbered_columns(read):
    limited = read(TEXT.replace("6", "<6"), y={"replicates": "A1..A2"}).rows
    assert limited.y[limited.limits == -1].tolist() == [6]
    assert read(TEXT, y={"replicates": "A1..A2"}, out_of="10").rows.y.max() == 0.7
    assert read("1,2,3\n2,4,5\n3,6,7\n", x="1", y={"groups": "2..3"}).groups == ("2", "3")
    assert read("x,0.1,0.5\n2,4,5\n3,6,7\n", y={"groups": "0.1..0.5"}).groups == ("0.1", "0.5")


def test_an_outlier_is_named_by_its_cell():
    plate = PLATE.assign(c=PLATE["c"] + 5 * (X == 7))
    findings = regpipe.fit(plate, x="x", y={"replicates": "a..d"}, model="line").findings
    assert "row 7 in column 'c'" in findings.set_index("check")["message"]["outlier"]


def test_wells_may_be_shared_out_among_jobs():
    assert dataset_from_keys({"x": "x", "y": ARMS}).may_have_groups
    assert not dataset_from_keys({"x": "x", "y": {"replicates": "a..d"}}).may_have_groups


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"y": {"groups": "a..z"}}, "y: The range a..z does not exist. .* no column 'z'"),
        ({"y": {"groups": ["a", "q"]}}, "y: .* no column 'q'"),
        ({"y": {"groups": "d..a"}}, "runs backwards.* Write a..d"),
        ({"y": {"groups": {"one": "a..c", "two": "c..d"}}}, "'c' is used twice"),
        ({"y": {"replicates": "x..d"}}, "x: 'x' is also among the columns under `y`"),
        ({"y": {"replicates": ["a", "sd"]}, "y_error": "sd"}, "y_error: 'sd' is also among"),
        ({"y": {"replicates": "a..day"}}, "Row 1: column 'day' holds 'mon'"),
        ({"y": {"replicates": "a", "groups": "b"}}, "either `replicates` or `groups`"),
        ({"y": {"replicate": "a"}}, "^y.replicate: .* Did you mean 'replicates'\\?$"),
        ({"y": {"groups": {"one": []}}}, "y.groups.one: A group needs"),
        ({"y": "a..d"}, "write {groups: a..d}"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        regpipe.fit(PLATE, x="x", model="line", **keys)
