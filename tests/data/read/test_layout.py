"""Every way of laying out a table gives the clean file's rows, with their true lines."""

import json

import numpy as np
import pytest

from regpipe.config.schema import DatasetSpec
from regpipe.data.load import check_columns, columns_of, load
from regpipe.errors import InputError

X, Y = [1, 2, 3], [2.5, -4.25, 6]
ROWS = "1,2.5\n2,-4.25\n3,6\n"
CLEAN = "x,y\n" + ROWS

FORMS = {
    "clean": (CLEAN, [2, 3, 4]),
    "no last line end": (CLEAN[:-1], [2, 3, 4]),
    "crlf": (CLEAN.replace("\n", "\r\n"), [2, 3, 4]),
    "cr": (CLEAN.replace("\n", "\r"), [2, 3, 4]),
    "doubled cr": (CLEAN.replace("\n", "\r\r\n"), [2, 3, 4]),
    "end-of-file mark": (CLEAN + "\x1a", [2, 3, 4]),
    "semicolons": (CLEAN.replace(",", ";"), [2, 3, 4]),
    "tabs": (CLEAN.replace(",", "\t"), [2, 3, 4]),
    "bars": (CLEAN.replace(",", "|"), [2, 3, 4]),
    "spaces": (CLEAN.replace(",", " "), [2, 3, 4]),
    "aligned": ("  x      y\n---- -----\n  1    2.5\n  2  -4.25 # low\n  3      6\n", [3, 4, 5]),
    "aligned by tabs": ("x\t\ty\n1\t2.5\n2\t-4.25\n3\t\t6\n", [2, 3, 4]),
    "words": ("the site  x  y\nNew York  1  2.5\nRome  2  -4.25\nSan Remo  3  6\n", [2, 3, 4]),
    "space after comma": (CLEAN.replace(",", ", "), [2, 3, 4]),
    "decimal commas": ("x;y\n1;2,5\n2;-4,25\n3;6\n", [2, 3, 4]),
    "decimal commas and spaces": ("x y\n1,0 2,5\n2,0 -4,25\n3,0 6,0\n", [2, 3, 4]),
    "quoted decimal commas": ('x,y\n1,"2,5"\n2,"-4,25"\n3,6\n', [2, 3, 4]),
    "all quoted": ('"x","y"\n"1","2.5"\n"2","-4.25"\n"3","6"\n', [2, 3, 4]),
    "declared separator": ("sep=;\n" + CLEAN.replace(",", ";"), [3, 4, 5]),
    "title": ("Run 5, March\n\n" + CLEAN, [4, 5, 6]),
    "settings": ("Gain,2\nDate,2026-01-02\nOperator,Ada\n" + CLEAN, [5, 6, 7]),
    "comments": ('# it\'s,"odd\nx,y\n1,2.5\n# pause\n#9,9\n2,-4.25\n3,6\n', [3, 6, 7]),
    "comment naming the columns": ("# x y\n# x,y\n" + CLEAN + "# end\n", [4, 5, 6]),
    "header in a comment": ("# made today\n# x,y\n" + ROWS, [3, 4, 5]),
    "spaced header in a comment": ("# x y\n" + ROWS.replace(",", " "), [2, 3, 4]),
    "units": ("x,y\ns,m\n" + ROWS, [3, 4, 5]),
    "no units": ("x,y\n-,-\n" + ROWS, [3, 4, 5]),
    "units in brackets": ("x,y\n[s],[m]\n" + ROWS, [3, 4, 5]),
    "empty rows": ("\nx,y\n\n1,2.5\n,\n2,-4.25\n   \n3,6\n\n,\n", [4, 6, 8]),
    "separator ends each line": (CLEAN.replace("\n", ",\n"), [2, 3, 4]),
    "separator ends each row": ("x,y\n" + ROWS.replace("\n", ",\n"), [2, 3, 4]),
    "separator ends the header": ("x,y,\n" + ROWS, [2, 3, 4]),
    "quoted line end": ('n,x,y\n"a\nb, c",1,2.5\n5" disc,2,-4.25\n,3,6\n', [2, 4, 5]),
    "pandas index": (",x,y\n0,1,2.5\n1,2,-4.25\n2,3,6\n", [2, 3, 4]),
    "R row names": ('"x" "y"\n"1" 1 2.5\n"2" 2 -4.25\n"3" 3 6\n', [2, 3, 4]),
    "numbered rows": ("#,x,y\n1,1,2.5\n2,2,-4.25\n3,3,6\n", [2, 3, 4]),
    "labels with a hash": ("id,x,y\n#1,1,2.5\n#2,2,-4.25\n#3,3,6\n", [2, 3, 4]),
    "repeated header": ("x,y\n1,2.5\nx,y\n2,-4.25\n3,6\n", [2, 4, 5]),
    "footer": (CLEAN + "\nEnd of data\nRows:,3\n", [2, 3, 4]),
    "total": (CLEAN + "Total,4.25\n", [2, 3, 4]),
    "summary": ("n,x,y\na,1,2.5\nb,2,-4.25\nc,3,6\nMean,2,1.4\nSD,1,5\n", [2, 3, 4]),
    "a sample called Max": ("n,x,y\na,1,2.5\nb,2,-4.25\nMax,3,6\n", [2, 3, 4]),
    "unicode minus": (CLEAN.replace("-", "−"), [2, 3, 4]),
    "duplicate unused headings": ("x,y,n,n\n1,2.5,a,b\n2,-4.25,c,d\n3,6,e,f\n", [2, 3, 4]),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_rows(read, describe, form):
    text, lines = FORMS[form]
    measured = read(text)
    assert measured.rows.x["x"].tolist() == [X]
    assert measured.rows.y.tolist() == [Y]
    assert measured.rows.lines.tolist() == [lines]
    assert measured.dropped == 0
    # The header is found without the config's names too.
    kinds = describe("data.csv")
    assert (kinds["x"], kinds["y"]) == ("number", "number")


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        ROWS.replace(",", " "),
        "1;2,5\n2;-4,25\n3;6\n",
        "1,0 2,5\n2,0 -4,25\n3,0 6,0\n",
        "# two words\n" + ROWS.replace(",", "\t"),
        "# two words\n" + ROWS.replace(",", " "),
        "Gain,2\n" + ROWS,
        ROWS.replace("\n", ",\n"),
    ],
)
def test_columns_are_numbered_where_there_is_no_header(read, text):
    measured = read(text, x=1, y=2)
    assert (measured.rows.x["1"].tolist(), measured.rows.y.tolist()) == ([X], [Y])
    assert measured.labels == {"1": "Column 1", "2": "Column 2"}


def test_a_number_names_a_column_of_error_bars_unless_that_is_x_or_y(read):
    text = "1 5 0.5\n2 6 0.25\n"
    assert read(text, x=1, y=2, y_error=3).rows.y_error.tolist() == [[0.5, 0.25]]
    assert read(text, x=1, y=2, y_error=3.0).rows.y_error.tolist() == [[3, 3]]
    assert read(text, x=1, y=2, y_error=2).rows.y_error.tolist() == [[2, 2]]


def test_a_long_preamble(read, tmp_path, describe):
    preamble = "".join(f"key{i},{i}\n" for i in range(300))
    assert read(preamble + CLEAN).rows.lines.tolist() == [[302, 303, 304]]
    # Without the config's names, the data must be long enough to show their shape.
    (tmp_path / "a.csv").write_text(preamble + CLEAN + 10 * ROWS)
    assert list(describe("a.csv")) == ["x", "y"]


def test_headings_may_be_numbers(read, describe):
    assert read("x,400,450\n1,5,6\n2,7,8\n", y=450).rows.y.tolist() == [[6, 8]]
    assert list(describe("data.csv")) == ["x", "400", "450"]


@pytest.mark.parametrize(
    "header",
    ["Time (s),Mass (µg)", " TIME (s) ,MASS (µg)", "Time,Mass\ns,µg", "Time,Mass\n(s),[µg]"],
)
def test_units_label_the_axes(read, header):
    labels = read(f"{header}\n{ROWS}", x="time", y="mass").labels
    assert [label.lower() for label in labels.values()] == ["time (s)", "mass (µg)"]


def test_units_stay_with_their_headings_between_spaces(read):
    measured = read("Time [s] Mass (g)\n1 2\n3 4\n", x="Time", y="Mass", labels={"Mass": "m"})
    assert measured.labels == {"Time": "Time [s]", "Mass": "m"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["°C", "€", "Größe", "t (µs)", "durée"])
def test_usual_encodings(read, encoding, name):
    assert read(f"{name},y\n{ROWS}".encode(encoding), x=name).columns == (name, "y")


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le"])
def test_other_encodings_are_settled_by_their_key(read, encoding):
    content = f"Время,y\n{ROWS}".encode(encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read(content, x="Время")
    assert read(content, x="Время", encoding=encoding).rows.y.tolist() == [Y]


def test_the_reading_accounts_for_every_line(read):
    reading = " ".join(read("Title\nx;y\ns;m\n1;2,5\n# no\n2;3\nx;y\n3;4\nSum;9,5\nEnd\n").reading)
    for words in (
        "semicolons",
        "header is on line 2, the units on line 3",
        "Line 1 was left out",
        "Line 5 was left out as a comment",
        "Line 7 was left out as a repeat",
        "Line 9 was left out as a summary",
        "Line 10 was left out as a footer",
        "decimal commas",
    ):
        assert words in reading


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("x,y\n1,2\n2,3,4\n3,4\n", {}, "data.csv, line 3: the row has 3 cells"),
        ("x,y,z\n1,2,3\n2,3\n3,4,5\n", {}, "line 3: the row has 2 cells.*Column 'z'"),
        ("x,y\n1,2\n2,3\n3\n", {}, "line 4: the row has 1 cell"),
        ("g,x,y\na,1,2\na,2,3\nb,3", {}, "line 4: the row has 2 cells"),
        ("x,y\n1,2,5\n2,3,5\n3,4,5\n", {}, "line 2: the row has 3 cells"),
        ("x,y,note\n1,2,a\n2,3,5,\n3,4,b\n", {}, "line 3: the row has 4 cells"),
        ("x y z\n1 2 3\n2  4\n3 4 5\n", {}, "line 3: the row has 2 cells"),
        ("1,2\n1,2,3\n2,3,4\n3,4,5\n", {"x": 1, "y": 2}, "line 1: the row has 2 cells"),
        ("1,oops\n2,3\n3,4\n", {"x": 1, "y": 2}, "line 1: column '2' holds 'oops'"),
        ("x,y\n1,oops\n2,3\n3,4\n", {}, "line 2: column 'y' holds 'oops'"),
        ("g,x,y\na,1,2\nb,2,3\nc,oops,4\n", {}, "line 4: column 'x' holds 'oops'"),
        ("x,y\n1,2\n2,3\noops,4\n", {}, "line 4: column 'x' holds 'oops'"),
        ("x,y,n\n1,2,a\n2,3,b\noops,4,\n", {}, "line 4: column 'x' holds 'oops'"),
        ("x,y\n1,2\n#DIV/0!,3\n3,4\n", {}, "line 3: column 'x' holds '#DIV/0!'"),
        ("x,y\n1,2\n2,3\n\na,b\n5,6\n", {}, "line 5: column 'x' holds 'a'"),
        ('x,y,n\n1,2,"a\n2,3,b\n3,4,c\n', {}, "line 2: a quote opens"),
        ('x,y,n\n1,2,"\n2,3,"\n3,4,c\n', {}, "line 2: a quote opens"),
        ("n,x,y\na,1,2\nb,2,3\nTotal,3,5\nc,4,5\nd,5,6\nTotal,9,11\n", {}, "line 4: 'Total'"),
        ("x y n\n1 2 a\nTotal 1\n2 3 b\n3 4 c\n", {}, "line 3: the row has 2 cells"),
        ("x,y,y\n1,2,3\n", {}, "more than one column for 'y'"),
        ("x,y (m),y (ft)\n1,2,3\n", {}, "more than one column for 'y'"),
        (ROWS, {}, "no header, so name a column by its number, from 1 to 2"),
        ("x,y\n", {}, "no rows of data"),
        ("", {}, "no rows of numbers"),
        (CLEAN, {"separator": "ab"}, "separator: 'ab'"),
        (CLEAN, {"encoding": "klingon"}, "not a known encoding"),
        (b"PK\x03\x04 cut short", {}, "cannot be opened as a workbook"),
        (b"PAR1\x15 cut short", {}, "cannot be read"),
        (None, {}, "There is no file data.csv"),
    ],
)
def test_refusals(read, text, keys, message):
    with pytest.raises(InputError, match=message):
        read(text, **keys)


@pytest.mark.parametrize(
    ("key", "mark"), [(":", ":"), ("tab", "\t"), (r"\t", "\t"), ("space", " ")]
)
def test_the_separator_key(read, key, mark):
    assert read(CLEAN.replace(",", mark), separator=key).rows.y.tolist() == [Y]


def test_every_absent_column_is_listed_with_the_nearest_name(tmp_path):
    (tmp_path / "a.csv").write_text("Title\ntime,counts,sigma,run\n1,2,3,4\n1,2\n")
    spec = DatasetSpec(
        file="a.csv", x="tme", y="ln(count)", y_error="sigm", where="rn > 1", group_by="runs"
    )
    problems = dict(check_columns(spec, tmp_path))
    nearest = {"x": "time", "y": "counts", "y_error": "sigma", "where": "run", "group_by": "run"}
    assert {key: message.split("'")[-2] for key, message in problems.items()} == nearest
    assert columns_of(spec, tmp_path) == ("time", "counts", "sigma", "run")


def test_kinds_of_columns(tmp_path, describe):
    (tmp_path / "a.csv").write_text("day;site;mass\n03/04/2026;a;1,234\n04/04/2026;b;NA\n")
    assert describe("a.csv") == {"day": "date", "site": "text", "mass": "number"}


@pytest.mark.parametrize(
    ("file", "x", "y"), [("avimeca3_comma.txt", "t", "x"), ("1V_m1V_R470.csv", "1", "2")]
)
def test_instrument_exports(reference, file, x, y):
    known = json.loads((reference / "files" / "SOURCES.json").read_text())[file]
    rows = load("a", DatasetSpec(file=file, x=x, y=y), reference / "files", 1)[0].rows
    assert rows.n == known["rows"]
    assert rows.lines[0, 0] == known["lines_before_data"] + 1
    assert [rows.x[x][0, -1], rows.y[0, -1]] == known["last_row"][:2]
    line = [known["ols"]["slope"], known["ols"]["intercept"]]
    assert np.polyfit(rows.x[x][0], rows.y[0], 1) == pytest.approx(line, rel=1e-10)


def test_the_decimal_comma_case(reference):
    spec = DatasetSpec(file="decimal_comma.csv", x="x", y="y")
    rows = load("a", spec, reference / "cases", 1)[0].rows
    assert rows.y.tolist() == [[1.63, 2.84, 4.18, 5.34, 6.75, 7.95, 9.13, 10.43]]


@pytest.mark.parametrize("name", ["% yield", "# of cells"])
def test_a_heading_may_begin_like_a_comment(read, name):
    assert read(f"{name},y\n{ROWS}", x=name).rows.x[name].tolist() == [X]
