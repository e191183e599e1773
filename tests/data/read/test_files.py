"""Workbooks, Parquet, globs, and the files beside the data: fresh, predict and covariance."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from regpipe.errors import InputError

TABLE = [["x", "y"], [1, 1.234], [2, 0.1 + 0.7]]


@pytest.fixture
def book(tmp_path, read):
    def book(sheets, merge=None, **keys):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
            if merge:
                sheet.merge_cells(merge)
        workbook.save(tmp_path / "a.xlsx")
        return read(file="a.xlsx", **keys)

    return book


def test_a_sheet_with_a_title_units_and_a_total(book):
    rows = [["Run 3"], [], [None, "x", "y"], [None, "s", "m"], [None, 1, 2.5], [None, "2", "3,5"]]
    measured = book({"A": [*rows, [], ["Total", 3, 6]]})
    assert (measured.rows.y.tolist(), measured.rows.lines.tolist()) == ([[2.5, 3.5]], [[5, 6]])
    assert measured.labels == {"x": "x (s)", "y": "y (m)"}
    assert "Line 8 was left out as a summary of the rows above." in measured.reading


def test_the_sheet_is_the_only_one_with_the_columns(book):
    measured = book({"Notes": [["gain", "x"], [1, 2]], "Empty": [], "Data": TABLE})
    assert measured.rows.y.tolist() == [[1.234, 0.1 + 0.7]]
    two = {"A": TABLE, "B": [["x", "y"], [5, 6]]}
    with pytest.raises(InputError, match=r"'A' and 'B'.*`sheet`"):
        book(two)
    assert book(two, sheet="b").rows.y == 6
    with pytest.raises(InputError, match="no sheet 'C'"):
        book(two, sheet="C")


def test_an_error_cell_is_refused_and_not_available_is_missing(book):
    assert book({"A": [*TABLE, [3, "#N/A"]]}).dropped == 1
    with pytest.raises(InputError, match="line 4: column 'y' holds '#DIV/0!'"):
        book({"A": [*TABLE, [3, "#DIV/0!"]]})


def test_dates_times_and_merged_labels_in_a_sheet(book):
    rows = [
        ["g", "x", "clock", "y"],
        [7, datetime.date(2026, 3, 4), datetime.time(0, 0, 30), 1],
        [None, datetime.datetime(2026, 3, 4, 12), datetime.timedelta(minutes=2), 2],
    ]
    measured = book({"A": rows}, merge="A2:A3", x=["x", "clock"], group_by="g")
    assert [x.tolist() for x in measured.rows.x.values()] == [[[0, 12]], [[30, 120]]]
    assert (measured.groups, measured.sizes) == (("7",), (2,))


@pytest.mark.parametrize("file", ["a.ods", "a.xlsx", "a.parquet"])
def test_typed_formats_agree(read, tmp_path, file):
    days = [datetime.date(2026, 3, day) for day in (4, 5, 7, 8)]
    groups = pd.array([1, 2, 1, None], dtype="Int64")
    frame = pd.DataFrame({"x": days, "y": [1.234, None, 3, 4], "g": groups})
    (frame.to_parquet if "parquet" in file else frame.to_excel)(tmp_path / file, index=False)
    measured = read(file=file, group_by="g")
    assert (measured.rows.x["x"].tolist(), measured.rows.y.tolist()) == ([[0, 3]], [[1.234, 3]])
    assert (measured.groups, measured.sizes, measured.dropped) == (("1", "2"), (2, 0), 2)


def test_each_file_of_a_glob_is_a_group_and_a_bad_one_stops_no_other(read, tmp_path):
    files = {
        "007": "x,y\n1,2\n2,3\n",
        "NA": "Title\nY;X\n4,5;1\n",
        "a text": "x,y\n1,2\n2,oops\n",
        "b ragged": "x,y\n1,2\n2,3,4\n3,4\n",
        "c other": "u,v\n1,2\n",
        "d dates": "x,y\n2026-01-01,2\n",
        "e": "x,y\n1,NA\n9,9\n",
        "~$lock": "",
    }
    for stem, content in files.items():
        (tmp_path / f"{stem}.csv").write_text(content)
    measured = read(file="*.csv", where="x < 5")
    assert measured.groups == tuple(files)[:-1]
    assert measured.sizes == (2, 1, 0, 0, 0, 0, 0)
    assert measured.rows.y.tolist() == [[2, 3, 4.5]]
    assert sorted(measured.refusals) == ["a text", "b ragged", "c other", "d dates"]
    assert measured.refusals["a text"].startswith("a text.csv, line 3: column 'y'")


def test_files_with_one_stem_are_told_apart_by_their_folders(read, tmp_path):
    for folder, day in (("a", 2), ("b", 1)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "run.csv").write_text(f"g,x,y\nu,2026-01-0{day},1\n")
    measured = read(file="*/run.csv", group_by="g")
    assert measured.groups == ("a/run, u", "b/run, u")
    assert measured.rows.x["x"].tolist() == [[1, 0]]
    with pytest.raises(InputError, match="No file matches"):
        read(file="*.txt")


def test_brackets_in_a_name_make_no_glob(read):
    assert not read("x,y\n1,2\n", file="run[1].csv").grouped


def test_fresh_and_predict_take_the_groups_levels_and_origin_of_the_data(read, tmp_path):
    (tmp_path / "fresh.csv").write_text("g,c,x,y\nb,v,2026-01-05,7\n")
    (tmp_path / "new.csv").write_text("c;x\nv;2026-01-11\nu;2025-12-31\n")
    text = "g,c,x,y\na,v,2026-01-01,1\nb,u,2026-01-02,2\n"
    keys = {"x": ["x", "c"], "categorical": "c", "group_by": "g", "fresh": "fresh.csv"}
    measured = read(text, predict="new.csv", **keys)
    fresh = measured.fresh
    assert (fresh.groups, fresh.sizes) == (("a", "b"), (0, 1))
    assert [x.tolist() for x in fresh.rows.x.values()] == [[[4]], [[1]]]
    assert [x.tolist() for x in measured.predict_at.values()] == [[[10, -1]], [[1, 0]]]
    (tmp_path / "fresh.csv").write_text("g,c,x,y\nb,w,2026-01-05,7\n")
    with pytest.raises(InputError, match=r"fresh.csv, line 2: 'w' is not a level"):
        read(text, **keys)


@pytest.mark.parametrize(
    "content", ["x\n1.5\n2\n", "x\n1,5\n2\n", "Wanted\nX\n1.5\n\n2\n", "1.5\n2\n"]
)
def test_a_predict_file_of_one_column(read, tmp_path, content):
    (tmp_path / "new.csv").write_text(content)
    assert read("x,y\n1,2\n", predict="new.csv").predict_at["x"].tolist() == [[1.5, 2]]


def test_a_predict_file_of_levels_alone(read, tmp_path):
    (tmp_path / "new.csv").write_text("x\nb\na\n")
    measured = read("x,y\na,2\nb,3\n", categorical="x", predict="new.csv")
    assert measured.predict_at["x"].tolist() == [[1, 0]]


MATRIX = np.array([[4, 1, 0.5], [1, 3, 0.25], [0.5, 0.25, 2]]) * 1e-20
LABELS = ["a", "b", "c"]


@pytest.mark.parametrize(
    "save",
    [
        lambda path: np.savetxt(path, MATRIX),
        lambda path: np.savetxt(path, MATRIX, delimiter=",", header="from the fit"),
        lambda path: pd.DataFrame(MATRIX).to_csv(path),
        lambda path: pd.DataFrame(MATRIX).to_csv(path, index=False, sep=";", decimal=","),
        lambda path: pd.DataFrame(MATRIX, LABELS, LABELS).to_csv(path),
        lambda path: pd.DataFrame(MATRIX, None, LABELS).to_csv(path),
    ],
)
def test_a_covariance_file_is_cut_with_the_rows(read, tmp_path, save):
    save(tmp_path / "c.csv")
    rows = read("x,y\n1,2\n2,NA\n3,5\n", covariance="c.csv").rows
    assert np.array_equal(rows.covariance, MATRIX[np.ix_([0, 2], [0, 2])])


def test_text_in_a_covariance_file_is_refused_with_its_line(read, tmp_path):
    (tmp_path / "c.csv").write_text("2,1,0\n1,oops,0\n0,0,1\n")
    with pytest.raises(InputError, match=r"c.csv, line 2: column 2"):
        read("x,y\n1,2\n2,3\n3,5\n", covariance="c.csv")


@pytest.mark.parametrize("file", ["a.xlsx", "a.parquet"])
def test_a_damaged_file_gives_a_result_or_an_input_error(read, tmp_path, file):
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 4]})
    (frame.to_parquet if "parquet" in file else frame.to_excel)(tmp_path / file)
    whole, refused = (tmp_path / file).read_bytes(), 0
    for at in range(0, len(whole), len(whole) // 80):
        try:
            read(whole[:at] + b"\xfc" + whole[at + 1 :], file=file)
        except InputError:
            refused += 1
    assert refused
