"""Numbers, dates and times, as people write them."""

import pytest

from regpipe.errors import InputError


def column(cells, separator=";"):
    rows = (f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells))
    return f"row{separator}x\n" + "".join(rows)


@pytest.fixture
def parsed(read):
    return lambda cells, separator=";", **keys: read(column(cells, separator), y="row", **keys)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["1,23,456.5", "1"], [123456.5, 1]),
        (["1 234,5", "2\u00a0000", "3\u202f000", "4\u2009000"], [1234.5, 2000, 3000, 4000]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["−1,5e−3", "+2", ",5", "1,0D+02"], [-0.0015, 2, 0.5, 100]),
        (["12.5%", "0", "7 %"], [12.5, 0, 7]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["1,5 €", "2 €"], [1.5, 2]),
        (["0.1", "0.30000000000000004", "5e-324"], [0.1, 0.1 + 0.2, 5e-324]),
    ],
)
def test_numbers(parsed, cells, values):
    assert parsed(cells).rows.x["x"].tolist() == [values]


def test_a_sign_becomes_the_unit(parsed):
    assert parsed(["5%", "6%"]).labels["x"] == "x (%)"


@pytest.mark.parametrize("missing", ["", " ", "NA", "n/a", "#N/A", "NaN", "null", "None", "-", "."])
def test_missing_values_drop_their_row(parsed, missing):
    measured = parsed(["1", missing, "3"])
    assert (measured.rows.lines.tolist(), measured.dropped) == ([[2, 4]], 1)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["12", "1,234"], ";"),
        (["12", "1,234"], ","),
        (["12", "1,234"], "\t"),
        (["12", "1.234"], ";"),
        (["950", "1.200"], "\t"),
        (["1.52", "1,745", "1.81"], "\t"),
    ],
)
def test_a_number_that_reads_two_ways_is_refused(parsed, cells, separator):
    with pytest.raises(InputError, match=f"line 3: '{cells[1]}' in column 'x'.*`decimal:"):
        parsed(cells, separator)


def test_the_decimal_mark_is_settled_by_its_key_or_another_column(read, parsed):
    assert parsed(["1,234"], decimal=",").rows.x["x"] == 1.234
    assert parsed(["1,234"], decimal=".").rows.x["x"] == 1234
    assert parsed(["1.234"], ",").rows.x["x"] == 1.234
    assert read("x;y\n0,5;1,234\n").rows.y == 1.234
    assert read("x;y\n0,5;1.234\n").rows.y == 1234
    assert read("x;y;z\n1;1,234;0,5\n").rows.y == 1.234
    with pytest.raises(InputError, match="two ways"):
        read("x;y;version\n1;1,234;2.1\n")


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "<0.5", "2"],
        ["1", "5 mg", "2"],
        ["1", "1.2.3", "2"],
        ["1", "12 34", "2"],
        ["1", "0x1F", "2"],
        ["1", "5%", "2"],
        ["5%", "0.5", "6%"],
        ["$5", "€6", "$7"],
        ["1.5", "2,5", "3.5"],
        ["1", "2026-01-02", "2"],
        ["2026-01-02", "7", "2026-01-03"],
        ["2026-01-02", "2026-02-30", "2026-01-03"],
        ["2026-01-02 10:00Z", "2026-01-02 11:00", "2026-01-02 12:00Z"],
        ["1", "inf", "2"],
        ["1", "1e999", "2"],
    ],
)
def test_an_odd_cell_is_refused_with_its_place(parsed, cells):
    with pytest.raises(InputError, match=r"data.csv, line 3: column 'x' holds"):
        parsed(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-13", "2024-03-01"],
        ["2024/2/13", "2024/3/1"],
        ["13/02/2024", "01/03/2024"],
        ["2/13/2024", "3/1/2024"],
        ["13.02.24", "01.03.24"],
        ["13 Feb 2024", "1 March 2024"],
        ["13-FEB-24", "01-MAR-24"],
        ["Tuesday, February 13th, 2024", "Fri, Mar 1, 2024"],
        ["2024-02-13T00:00:00", "2024-03-01"],
    ],
)
def test_dates_count_days_from_the_first(parsed, cells):
    measured = parsed(cells)
    assert measured.rows.x["x"].tolist() == [[0, 17]]
    assert measured.labels["x"] == "x (days since 2024-02-13)"
    assert "Column 'x' is counted in days since 2024-02-13." in measured.reading


@pytest.mark.parametrize(
    ("cells", "values", "origin"),
    [
        (["14:00:00", "14:00:01,5"], [0, 1.5], ("14:00:00", "seconds")),
        (["0:00:30", "0:10:00"], [30, 600], ("00:00:00", "seconds")),
        (["0:00:00", "30:30:00"], [0, 30.5], ("00:00:00", "hours")),
        (["11:30 AM", "12:30 PM"], [0, 3600], ("11:30:00", "seconds")),
        (["1/13/2024 12:00 AM", "1/13/2024 6:00 PM"], [0, 18], ("2024-01-13 00:00:00", "hours")),
        (
            ["2024-03-31T01:30:00+01:00", "2024-03-31T03:30:00+02:00"],
            [0, 3600],
            ("2024-03-31 00:30:00", "seconds"),
        ),
    ],
)
def test_times(parsed, cells, values, origin):
    measured = parsed(cells)
    assert (measured.rows.x["x"].tolist(), measured.origins["x"]) == ([values], origin)


@pytest.mark.parametrize(
    ("cells", "date_format", "values"),
    [
        (["03/04/2026", "03/05/2026"], "%d/%m/%Y", [0, 30]),
        (["03/04/2026", "03/05/2026"], "%m/%d/%Y", [0, 1]),
        (["24-01-15", "24-01-16"], "%y-%m-%d", [0, 1]),
        (["00:10", "45:00"], "%M:%S", [10, 2700]),
        (["22:00", "23:00", "01:00"], "%H:%M", [22, 23, 1]),
    ],
)
def test_a_time_that_reads_two_ways_needs_its_format(parsed, cells, date_format, values):
    with pytest.raises(InputError, match=r"data.csv, line \d.*`date_format`"):
        parsed(cells)
    assert parsed(cells, date_format=date_format).rows.x["x"].tolist() == [values]


def test_a_format_makes_dates_of_digits(parsed):
    assert parsed(["20240131", "20240201"], date_format="%Y%m%d").rows.x["x"].tolist() == [[0, 1]]
    with pytest.raises(InputError, match="date_format"):
        parsed(["20240131"], date_format="%Q")


@pytest.mark.parametrize("where", ["x < 2024-01-31", "x > 0 and 31/01/2024 <= x"])
def test_where_refuses_a_date_that_would_count_as_arithmetic(parsed, where):
    with pytest.raises(InputError, match="date in quotes"):
        parsed(["2024-01-30", "2024-02-01"], where=where)


def test_predict_takes_dates(parsed):
    days = ["2024-01-30", "2024-02-20"]
    for given, counts in (("2024-02-01", [2]), (["2024-01-29", "2024-01-30 12:00"], [-1, 0.5])):
        assert parsed(days, predict=given).predict_at["x"].tolist() == [counts]
    assert parsed(days, predict=[3]).predict_at["x"].tolist() == [[3]]
    assert parsed(["9:00", "9:30"], predict=["9:15"]).predict_at["x"].tolist() == [[900]]
    with pytest.raises(InputError, match="`predict` has dates"):
        parsed(["1", "2"], predict=["2024-02-01"])


def test_where_takes_dates(parsed):
    days = ["2024-01-30", "2024-01-31", "2024-02-01"]
    assert parsed(days, where='x >= "2024-01-31"').rows.lines.tolist() == [[3, 4]]
    assert parsed(days, where='x != "2024-01-31"').rows.lines.tolist() == [[2, 4]]
    assert parsed(["9:00", "9:30"], where='x > "9:15"').rows.lines.tolist() == [[3]]
