"""Long files, whose middle goes through Arrow, and files of any bytes at all."""

import contextlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from regpipe.data.load import describe
from regpipe.data.read import delimited, text
from regpipe.errors import InputError

N = 600
PROPERTY = settings(
    deadline=None,
    derandomize=True,
    database=None,
    max_examples=250,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def short_pieces(monkeypatch):
    """Cuts small files as large ones are cut, and counts the rows that Arrow reads."""
    for name, size in (("HEAD", 600), ("PIECE", 900), ("TAIL", 200)):
        monkeypatch.setattr(text, name, size)
    counts, read = [], delimited.PlainRows.read

    def counting(self, data):
        columns = read(self, data)
        counts.append(max(map(len, columns.values())) if columns else 0)
        return columns

    monkeypatch.setattr(delimited.PlainRows, "read", counting)
    return counts


def long_file(row="{g},{x},{y}", header="g,x,y"):
    y = np.random.default_rng(0).normal(size=N) * 10.0 ** (np.arange(N) % 40 - 20)
    return [header, *(row.format(g="a", x=x, y=repr(float(y[x]))) for x in range(N))], y


@pytest.mark.parametrize(
    "change",
    [
        lambda line: line,
        lambda line: line + "\r",
        lambda line: line + ",",
        lambda line: line.replace(",", ";").replace(".", ","),
        lambda line: "  " + line.replace(",", "   "),
        lambda line: line.replace(",", ", "),
        lambda line: '"' + line.replace(",", '","') + '"',
    ],
)
def test_plain_rows_go_through_arrow_and_are_exact(read, short_pieces, change):
    lines, y = long_file()
    measured = read("\n".join(map(change, lines)), group_by="g")
    assert measured.rows.y.tolist() == [y.tolist()]
    assert measured.rows.x["x"].tolist() == [list(range(N))]
    assert measured.rows.lines.tolist() == [list(range(2, N + 2))]
    assert measured.groups == ("a",)
    assert sum(short_pieces) > 0.85 * N


@pytest.mark.parametrize("extra", ["", ",,", "  ", "# note", "#a,1,2", "g,x,y"])
@pytest.mark.parametrize("keys", [{}, {"where": 'g != "b"'}])
def test_an_untidy_line_in_the_middle_shifts_nothing(read, short_pieces, extra, keys):
    lines, y = long_file()
    lines.insert(300, extra.replace("#a", "# a") if keys else extra)
    measured = read("\n".join(lines), **keys)
    assert measured.rows.y.tolist() == [y.tolist()]
    assert measured.rows.lines.tolist() == [[n for n in range(2, N + 3) if n != 301]]
    assert measured.dropped == 0


def test_quoted_line_ends_across_pieces(read, short_pieces):
    lines, y = long_file('"one\ntwo",{x},{y}')
    rows = read("\n".join(lines)).rows
    assert rows.y.tolist() == [y.tolist()]
    assert rows.lines.tolist() == [list(range(2, 2 * N + 2, 2))]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,1,oops", "column 'y' holds 'oops'"),
        ("a,1,inf", "column 'y' holds an infinite"),
        ("a,1,2,3", "the row has 4 cells"),
        ("a,1", "the row has 2 cells"),
        ('a,1,"2', "a quote opens"),
    ],
)
def test_a_fault_in_the_middle_is_refused_with_its_line(read, short_pieces, row, message):
    lines, _ = long_file()
    lines[100], lines[300] = "", row
    with pytest.raises(InputError, match=f"line 301: {message}"):
        read("\n".join(lines))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(read, short_pieces, encoding):
    lines, _ = long_file()
    lines[300], lines[400] = "é,1,2", "a,1,NA"
    measured = read("\n".join(lines).encode(encoding), group_by="g")
    assert (measured.groups, measured.dropped) == (("a", "é"), 1)


def test_a_late_decimal_comma_is_noticed(read, short_pieces):
    text = "x;y\n" + "1;2\n" * 1000 + "1;1.500\n" * 300 + "1;2,5\n" + "1.500,5;1.000,5\n"
    assert read(text).rows.y[0, [0, 1100, -2]].tolist() == [2, 1500, 2.5]


def test_the_file_is_never_held_whole(read, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "PIECE", 1 << 18)
    content = b"x,y,note\n" + (b"1.5,2.5," + b"n" * 200 + b"\n") * 50_000
    (tmp_path / "data.csv").write_bytes(content)
    read()
    tracemalloc.start()
    assert read().rows.n == 50_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(content) / 3


TOKENS = [
    *"xyg,,,;\t \n\n\n\r\"#%-.:/()e0112\x00\ufeffé−$",
    *("1.5", "1,234", "NA", "2024-01-02", "3/4/26", "12:30", " PM", "Total", "sep=", "inf", "Jan"),
]  # fmt: skip
NOISE = st.lists(st.sampled_from(TOKENS), max_size=40).map("".join)
CELL = st.lists(st.sampled_from(TOKENS), max_size=3).map("".join)
TABLES = st.lists(st.tuples(CELL, CELL).map(";".join), max_size=5).map("\n".join)
CONTENT = st.binary(max_size=60) | NOISE | NOISE.map("x,y\n".__add__) | TABLES.map("x;y\n".__add__)


@PROPERTY
@given(content=CONTENT, keys=st.sampled_from([{}, {"x": 1, "y": 2}, {"categorical": "x"}]))
def test_any_bytes_give_a_result_or_an_input_error(read, tmp_path, content, keys):
    with contextlib.suppress(InputError):
        rows = read(content, **keys).rows
        assert np.isfinite([rows.y, *rows.x.values()]).all()
    with contextlib.suppress(InputError):
        assert set(describe(tmp_path / "data.csv").values()) <= {"number", "date", "text"}


@settings(PROPERTY, max_examples=60)
@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    style=st.sampled_from([",.", "\t.", " .", ";,", "\t,", " ,"]),
)
def test_any_floats_come_back_exactly(read, rows, style):
    separator, mark = style
    body = "".join(f"{x:.16e}{separator}{y:.16e}\n" for x, y in rows).replace(".", mark)
    found = read(f"x{separator}y\n{body}").rows
    assert list(zip(found.x["x"][0], found.y[0], strict=True)) == rows
