"""Each kind of untidy file, as text and as a workbook, beside clean files that look like it."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import regpipe
from regpipe.data.read import delimited, text
from regpipe.errors import InputError

X, Y = [1, 2, 3, 4, 5, 6], [5.17, 7.41, 9.17, 10.35, 13.45, 15.22]
ROWS = [[x, y] for x, y in zip(X, Y, strict=True)]
TABLE = [["x", "y"], *ROWS]
TRIPLED = [["x", "y"], *([x, round(3 * y, 2)] for x, y in ROWS)]
LABELLED = [["id", "x", "y"], *([f"s{x}", x, y] for x, y in ROWS)]


def as_text(rows, width=0):
    padded = ([*row, *[None] * (width - len(row))] for row in rows)
    return "".join(",".join("" if c is None else str(c) for c in row) + "\n" for row in padded)


@pytest.fixture
def sheet(read, tmp_path):
    def sheet(rows, merge=(), **keys):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merge:
            book.active.merge_cells(cells)
        book.save(tmp_path / "a.xlsx")
        return read(file="a.xlsx", **keys)

    return sheet


@pytest.fixture(params=["text", "padded text", "workbook"])
def table(request, read, sheet):
    def table(rows, **keys):
        width = max(map(len, rows)) * (request.param == "padded text")
        return read(as_text(rows, width), **keys)

    return sheet if request.param == "workbook" else table


def ys(measured):
    return measured.rows.y[0].tolist()


def xs(measured):
    return next(iter(measured.rows.x.values()))[0].tolist()


def column(name, cells):
    pairs = ([cell, row] if name == "x" else [row, cell] for row, cell in enumerate(cells))
    return [["x", "y"], *pairs]


@pytest.mark.parametrize(
    "rows",
    [
        [*TABLE, [21, 60.77]],
        [*TABLE, [3.5, 10.13]],
        [*TABLE, [None, 60.77]],
        [*TABLE, ["Σ", 60.77]],
        [*TABLE, [], [3.5, 10.128], [1.871, 3.739]],
        [*LABELLED, [None, 21, 60.77]],
        [*LABELLED, ["Insgesamt", 21, 60.77], ["Mittel", 3.5, 10.13]],
        [*LABELLED, ["Mean (n=6)", 3.5, 10.13], ["SEM", 0.76, 1.53]],
    ],
)
def test_summary_rows_are_left_out_and_reported(table, rows):
    measured = table(rows)
    assert (ys(measured), measured.dropped) == (Y, 0)
    assert "left out as a summary" in " ".join(measured.reading)


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, [21, 45.3]],
        [*ROWS, [7, 60.77]],
        [*ROWS, [], [100, 203.1]],
        [[x, x / 50] for x in (10, 20, 30, 40, 100)],
        [[x, 2 * x] for x in (1, 1, 2, 4, 8, 16, 32)],
        [[1, 3.1], [1, 2.9], [3, 7.2], [3, 6.8], [2, 5]],
    ],
)
def test_a_last_row_that_only_resembles_a_summary_stays(table, rows):
    assert ys(table([["x", "y"], *rows])) == [row[1] for row in rows if row]


def test_a_total_that_counts_a_cell_since_emptied(table):
    assert ys(table([LABELLED[0], ["s1", 1, None], *LABELLED[2:], [None, 21, 60.77]])) == Y[1:]


def test_labels_typed_in_two_ways(read):
    measured = read("g,x,y\né,1,2\ne\u0301\0,2,3\nÉ,3,4\n", group_by="g")
    assert (measured.groups, measured.sizes) == (("é", "É"), (2, 1))
    assert "both 'é' and 'É'" in " ".join(measured.reading)


@pytest.mark.parametrize("code", [-999, -9999.0, 9999, -99.9, 999.9, -999.25, -32768, 9.9e37])
def test_a_code_is_refused_until_a_key_says_what_it_is(read, code):
    content = as_text([*TABLE[:3], [9, code], *TABLE[3:]])
    with pytest.raises(InputError, match=r"line 4: column 'y'.*`missing: \["):
        read(content)
    assert (ys(read(content, missing=[code])), read(content, missing=code).dropped) == (Y, 1)
    assert ys(read(content, missing=[]))[2] == code
    assert ys(read(content, where="x != 9")) == Y


@pytest.mark.parametrize(
    "values",
    [
        [-999, -640, -120, 310, 870],
        [-999, 1, 1001, 2001],
        [1, 10, 100, 999],
        [97.1, 97.2, 97.15, 99],
        [1, 2, 3, 998],
        [20, 250, 400, 999],
    ],
)
def test_nines_among_their_like_are_values(read, values):
    assert ys(read(as_text(column("y", values)))) == values


def test_a_code_that_repeats_need_not_be_as_far(read):
    with pytest.raises(InputError, match="holds 999"):
        read(as_text(column("y", [20, 999, 250, 400, 999])))


def test_words_may_be_codes_and_an_unlisted_code_is_still_refused(table):
    rows = [*TABLE[:3], [8, "n.d."], [9, -999], *TABLE[3:]]
    assert ys(table(rows, missing=["N.D.", -999])) == Y
    with pytest.raises(InputError, match="holds -999"):
        table(rows, missing="n.d.")


def test_compact_dates(table):
    days = column("x", [20251230, 20260106, 20260203])
    measured = table(days, predict=[20260101], where='x > "20251231"')
    assert (xs(measured), measured.predict_at["x"].tolist()) == ([7, 35], [[2]])
    assert xs(table(column("x", [202601312300, 202602010030]))) == [0, 5400]
    assert xs(table(days, columns={"n": "x"}, x="n"))[0] == 20251230
    with pytest.raises(InputError, match="date in quotes"):
        table(days, where="x > 20260101")


@pytest.mark.parametrize("form", ["%d%m%Y", "%y%m%d"])
def test_other_compact_dates_need_their_format(table, form):
    days = pd.date_range("2026-01-08", periods=6, freq="7D").strftime(form).astype(int).tolist()
    with pytest.raises(InputError, match="`date_format`"):
        table(column("x", days))
    assert xs(table(column("x", days), date_format=form)) == [0, 7, 14, 21, 28, 35]


@pytest.mark.parametrize(
    "values",
    [
        [20000000, 20001000, 20002000],
        [20260130, 20260131, 20260132],
        [10000101, 10000201, 10000301],
        [101201, 101205, 101210, 101215, 101220],
        [1790000000, 1790000060],
    ],
)
def test_long_numbers_that_are_no_dates(read, values):
    assert xs(read(as_text(column("x", values)))) == values


@pytest.mark.parametrize(
    ("start", "minutes", "zone"),
    [
        ("2025-10-25 22:00", 20, "Europe/Berlin"),
        ("2025-10-25 20:00", 60, "Europe/Berlin"),
        ("2026-03-08 03:00", 30, "America/New_York"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_clock_that_changes_needs_its_zone(table, start, minutes, zone, order):
    moments = pd.date_range(start, periods=16, freq=f"{minutes}min", tz="UTC").tz_convert(zone)
    local = moments.tz_localize(None).to_pydatetime().tolist()
    rows = column("x", local[::order])
    with pytest.raises(InputError, match=r"line \d+.*`timezone"):
        table(rows)
    hours = np.arange(16) * minutes / 60
    measured = table(rows, timezone=zone, predict=[str(local[-1])], where=f'x < "{local[-1]}"')
    assert xs(measured) == pytest.approx(hours[:-1][::order])
    assert measured.predict_at["x"][0] == pytest.approx(hours[-1:])


def test_clocks_that_need_no_zone(read):
    night = pd.date_range("2025-10-26 00:00", periods=12, freq="30min")
    assert xs(read(as_text(column("x", night)))) == [n / 2 for n in range(12)]
    again = [*pd.date_range("2025-06-02 10:00", periods=6, freq="10min")] * 2
    assert xs(read(as_text(column("x", again)))) == [0, 600, 1200, 1800, 2400, 3000] * 2
    zoned = as_text(column("x", night.tz_localize("UTC")))
    assert xs(read(zoned, timezone="Europe/Berlin")) == [n / 2 for n in range(12)]
    with pytest.raises(InputError, match="line 6: the time in column 'x'"):
        read(as_text(column("x", night)), timezone="Europe/Berlin")


@pytest.mark.parametrize(
    "cells",
    [
        [datetime.time(0), datetime.time(23), datetime.datetime(1900, 1, 1, 1)],
        ["0:00:00", "23:00:00", "1.01:00:00"],
        ["0 days 00:00:00", "0 days 23:00:00", "1 day 1:00:00"],
    ],
)
def test_durations_past_a_day(table, cells):
    assert xs(table(column("x", cells))) == [0, 23, 25]


def test_a_clock_that_wraps_each_day_is_refused(read):
    with pytest.raises(InputError, match=r"line 6.*midnight"):
        read(as_text(column("x", [f"{hour % 24}:00:00" for hour in range(0, 60, 6)])))


@pytest.mark.parametrize(
    "rows",
    [
        [*TABLE, [], ["Treated"], *TRIPLED],
        [*TABLE, [], *TRIPLED],
        [*TABLE, *TRIPLED],
        [*TABLE, ["Total", 60.77], [], ["Treated"], *(row[::-1] for row in TRIPLED)],
        [*TABLE, [], ["Treated"], *TRIPLED[1:]],
        [[*left, None, *right] for left, right in zip(TABLE, TRIPLED, strict=True)],
    ],
)
def test_several_tables_need_a_choice(table, rows):
    with pytest.raises(InputError, match=r"2 tables.*`table: 1`"):
        table(rows)
    assert ys(table(rows, table=1)) == Y
    assert ys(table(rows, table=2)) == pytest.approx(np.multiply(Y, 3))
    with pytest.raises(InputError, match="only 2"):
        table(rows, table=3)


def test_a_repeated_header_within_one_table(table):
    assert ys(table([*TABLE[:4], [], TABLE[0], *TABLE[4:]])) == Y
    assert ys(table([*TABLE, [], *TABLE], table="all")) == Y * 2
    groups = [row for g in "ab" for row in (["g", "x", "y"], *([g, *row] for row in ROWS), [])]
    assert table(groups, group_by="g").sizes == (6, 6)


@pytest.mark.parametrize(
    "rows",
    [
        [*TABLE, [], ["Results"], [None, 1, 2, 3], ["A", 0.6, 0.7, 0.8], [None, 1, 1, 1]],
        [*TABLE, ["CURVE", "TABLE"], ["f", "Z", "phi"], *[[9, 8, 7]] * 4],
        [*TABLE, [], ["Slope", 2.01], ["R2", 0.99]],
        [*TABLE, [], ["Freq", "Z"], [1, 20], [2, 30]],
        [*TABLE, ["EOC", "QUANT", -0.2], ["CURVE"], ["f", "Z", "phi"], *[[9, 8, 7]] * 40],
        [["f", "Z", "phi"], *[[9, 8, 7]] * 4, [], *TABLE],
        [[*TABLE[0], None, "Gain", 2], [*ROWS[0], None, "Mode", "AC"], *ROWS[1:]],
        [TABLE[0], ROWS[0], [*ROWS[1], None, "slope", 2.01], *ROWS[2:]],
        [["x", "y", "Start", "Increment"], ["Sequence", "Volt", -0.01, 1e-4], *ROWS],
    ],
)
def test_blocks_above_beside_and_below_are_left_out(table, rows):
    measured = table(rows)
    assert (xs(measured), ys(measured), measured.dropped) == (X, Y, 0)


@pytest.mark.parametrize("note", [["Note", "new sensor"], ["n.d.", "n.d."]])
def test_words_amid_a_series_do_not_end_it_in_silence(table, note):
    with pytest.raises(InputError, match="line 6: column 'x' holds"):
        table([*TABLE[:4], [], note, *TABLE[4:]])


def test_the_unread_times_of_a_plate_reader(table):
    rows = [[f"{hour}:00:22", hour, 1] for hour in range(20)]
    measured = table([["x", "y", "z"], *rows, *[["0:00:00"]] * 40, [], ["Results"], ["A", 1, 2]])
    assert (ys(measured), measured.dropped) == (list(range(20)), 0)


def test_a_table_may_end_in_any_block_of_a_long_file(read, monkeypatch):
    monkeypatch.setattr(text, "HEAD", 200)
    monkeypatch.setattr(text, "BLOCK", 300)
    for count in range(60, 130, 7):
        first = [["x", "y"], *([x, x % 7 + 0.5] for x in range(count))]
        total = np.sum(first[1:], axis=0).tolist()
        assert read(as_text([*first, total, [], ["Freq", "Z1"], *[[1, 2]] * 99])).rows.n == count
        with pytest.raises(InputError, match="2 tables"):
            read(as_text([*first, [], *TRIPLED]))
        assert read(as_text([*first, [], *TRIPLED]), table=2).rows.n == 6


def test_a_plain_file_is_not_searched_row_by_row(read, monkeypatch):
    monkeypatch.delattr(delimited, "choose_table")
    rows = [["id", "x", "y"], *([f"run{x}", x, x % 7] for x in range(9000)), ["End of data"]]
    rows[7000] = ["lost", "NA", "NA"]
    assert read(as_text(rows)).rows.n == 8999


@pytest.mark.parametrize("gap", [[], [[]]])
def test_a_faulty_last_row_is_no_block(table, gap):
    with pytest.raises(InputError, match="column 'x' holds 'lost'"):
        table([*LABELLED, *gap, ["s7", "lost", "high"]])


def test_nulls_that_pad_a_line_but_not_those_inside_a_number(read):
    assert ys(read("x,y\r\n\0s,m\r\n\x001,2\r\n2,3\r\n\0\0\0")) == [2, 3]
    with pytest.raises(InputError, match="line 3"):
        read("x,y\n1,2\n2,3\0\x004\n3,5\n")


def test_cells_merged_down(sheet):
    rows = [["x", "y"], [1, 2], [None, 3], [2, 4], [None, None]]
    assert xs(sheet(rows, ["A2:A3"])) == [1, 1, 2]
    assert ys(sheet(rows, ["A2:A3", "A4:A5", "B4:B5"])) == [2, 3, 4]


def test_a_merged_heading_is_over_replicates(sheet, table):
    rows = [["x", "y", None], *([x, y, y + 1] for x, y in ROWS)]
    both = [value for y in Y for value in (y, y + 1)]
    assert ys(sheet(rows, ["B1:C1"], y="2*y")) == pytest.approx(np.multiply(both, 2))
    assert ys(sheet([rows[0], [None, "Run 1", "Run 2"], *rows[1:]], ["B1:C1"])) == both
    assert ys(sheet([rows[0], [None, "Mean", "Max"], *rows[1:]], ["B1:C1"])) == Y
    with pytest.raises(InputError, match=r'replicates: "y\.\.y~2"'):
        table(rows)
    assert ys(table(rows, y={"replicates": "y..y~2"})) == both
    assert ys(table([rows[0], *([x, y, y / 100] for x, y in ROWS)])) == Y


def test_merged_headings_as_groups(sheet):
    rows = [["x", "A", None, "B", None], *([x, y, y, y, y] for x, y in ROWS)]
    measured = sheet(rows, ["B1:C1", "D1:E1"], y={"groups": ["A", "B"]})
    assert (measured.groups, measured.sizes) == (("A", "B"), (12, 12))


def test_what_is_written_once_for_a_block(table):
    def labelled(labels):
        return [["g", "x", "y"], *([g, *row] for g, row in zip(labels, ROWS, strict=True))]

    once = labelled(["A", None, None, None, "B", None])
    assert table(once, group_by="g").sizes == (4, 2)
    assert table(once, group_by="g", missing=[""]).sizes == (1, 1)
    assert table(labelled(["A", "A", None, "B", "B", "B"]), group_by="g").sizes == (2, 3)
    rows = column("x", [1, None, 2, None, 3, None])
    with pytest.raises(InputError, match=r"line 3.*merged cells"):
        table(rows)
    assert xs(table(rows, missing=[""])) == [1, 2, 3]


def test_typed_cells_that_do_not_mix(sheet):
    for cells in ([0.05, "16%", "19%"], [0.05, "16%", 0.19]):
        with pytest.raises(InputError, match=r"line 3: '16%'.*one scale"):
            sheet(column("y", cells))
    with pytest.raises(InputError, match="line 3: column 'y' holds 'FALSE'"):
        sheet(column("y", [5.1, False, 7.3]))
    assert ys(sheet(column("y", ["5%", "16%"]))) == [5, 16]
    assert ys(sheet(column("y", [True, False]))) == [1, 0]


def test_points_that_may_set_off_thousands(read):
    with pytest.raises(InputError, match="`decimal"):
        read("x\ty\n1\t517\n2\t1.035\n")
    for cells in ([1.035, 2.118], [1.414, 2, 3.162], [100, 112.125]):
        assert ys(read(as_text(column("y", cells)))) == cells


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("flag != 1", [1, 3]),
        ("not (flag == 1)", [1, 3]),
        ("not flag", [1, 3]),
        ("flag == 0", [3]),
        ("flag < 1", [3]),
    ],
)
def test_an_empty_cell_equals_nothing(read, where, kept):
    assert xs(read("flag,x,y\n,1,2\n1,2,3\n0,3,4\n", where=where)) == kept


def test_a_label_that_no_row_has(read):
    content = "g,x,y\nok,1,2\nBlank,2,3\n"
    with pytest.raises(InputError, match="Did you mean 'Blank'"):
        read(content, where='g != "blank"')
    assert "No row has the label 'spilt'" in read(content, where='g != "spilt"').reading[-1]


def test_new_columns(read, tmp_path):
    content = "a,b\n5,1\n\n7,\n9,2\n8,4\n"
    new = {"x": "10*(row - 1)", "net": "a - b", "y": "2*net", "half": "if(row > 2, 2, 1)"}
    measured = read(content, columns=new, group_by="half")
    assert (xs(measured), ys(measured), measured.sizes) == ([0, 20, 30], [8, 14, 8], (1, 2))
    assert xs(read(columns={"a": "1000*a"}, x="a", y="b")) == [5000, 9000, 8000]
    (tmp_path / "more.csv").write_text(content)
    assert xs(read(file="*.csv", columns=new)) == [0, 20, 30] * 2


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"y": "a - bb"}, "columns: .*no column 'bb'"),
        ({"y": "z", "z": "a"}, "Put 'z' above 'y'"),
        ({"y": "ln(a)"}, r"line 2: column 'y' holds 'ln\(a\) = -inf'"),
        ({"y": "a - b"}, "line 3: .*where b is -999.*`missing`"),
    ],
)
def test_faults_of_new_columns(read, new, message):
    with pytest.raises(InputError, match=message):
        read("x,a,b\n1,0,1\n2,3,-999\n3,4,2\n", columns=new)


def test_the_keys_in_python():
    local = pd.date_range("2025-10-25 22:00", periods=12, freq="30min", tz="UTC")
    frame = pd.DataFrame({"t": local.tz_convert("Europe/Berlin").tz_localize(None), "b": 1.0})
    frame["s"] = 1 + 1.5 * np.arange(12)
    frame.loc[3, "s"] = -999
    keys = {"x": "t", "y": "net", "columns": {"net": "s - b"}, "missing": [-999]}
    fit = regpipe.fit(frame, model="line", timezone="Europe/Berlin", **keys)
    assert fit.coefficients["estimate"].tolist() == pytest.approx([0, 3], abs=1e-9)
    assert fit.invert(pd.DataFrame({"s": [7.0], "b": [1.0]}))["estimate"].tolist() == pytest.approx(
        [2]
    )
    with pytest.raises(InputError, match="Did you mean 'Europe/Berlin'"):
        regpipe.compare(frame, timezone="Europe/Berlim", **keys)
