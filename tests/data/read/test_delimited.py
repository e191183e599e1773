"""Long files, which are read in blocks, and files of any bytes at all."""

import contextlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from regpipe.data.read import text
from regpipe.data.read.body import Body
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
def short_blocks(monkeypatch):
    """Cuts small files as large ones are cut, and counts the rows that need no second look."""
    monkeypatch.setattr(text, "HEAD", 600)
    monkeypatch.setattr(text, "BLOCK", 900)
    counts, data = [], Body.data

    def counting(self, rows, last, others):
        counts.append(others)
        return data(self, rows, last, others)

    monkeypatch.setattr(Body, "data", counting)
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
def test_plain_rows_are_read_in_bulk_and_are_exact(read, short_blocks, change):
    lines, y = long_file()
    measured = read("\n".join(map(change, lines)), group_by="g")
    assert measured.rows.y.tolist() == [y.tolist()]
    assert measured.rows.x["x"].tolist() == [list(range(N))]
    assert measured.rows.lines.tolist() == [list(range(2, N + 2))]
    assert measured.groups == ("a",)
    assert sum(short_blocks) > 0.85 * N


def test_quoted_separators_are_read_in_bulk(read, short_blocks):
    lines, y = long_file('"a, ""b""",{x},{y}')
    measured = read("\n".join(lines), group_by="g")
    assert (measured.rows.y.tolist(), measured.groups) == ([y.tolist()], ('a, "b"',))
    assert sum(short_blocks) > 0.85 * N


@pytest.mark.parametrize("extra", ["", ",,", "  ", "# note", "#a,1,2", "g,x,y"])
@pytest.mark.parametrize("keys", [{}, {"where": 'g != "b"'}])
def test_an_untidy_line_in_the_middle_shifts_nothing(read, short_blocks, extra, keys):
    lines, y = long_file()
    lines.insert(300, extra.replace("#a", "# a") if keys else extra)
    measured = read("\n".join(lines), **keys)
    assert measured.rows.y.tolist() == [y.tolist()]
    assert measured.rows.lines.tolist() == [[n for n in range(2, N + 3) if n != 301]]
    assert measured.dropped == 0


def test_quoted_line_ends_across_blocks(read, short_blocks):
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
def test_a_fault_in_the_middle_is_refused_with_its_line(read, short_blocks, row, message):
    lines, _ = long_file()
    lines[100], lines[300] = "", row
    with pytest.raises(InputError, match=f"line 301: {message}"):
        read("\n".join(lines))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(read, short_blocks, encoding):
    lines, _ = long_file()
    lines[300], lines[400] = "é,1,2", "a,1,NA"
    measured = read("\n".join(lines).encode(encoding), group_by="g")
    assert (measured.groups, measured.dropped) == (("a", "é"), 1)


@pytest.mark.parametrize("end", ["\r\n", "\r", "\r\r\n"])
def test_a_line_end_is_never_cut_between_blocks(read, short_blocks, end):
    lines, _ = long_file()
    assert read(end.join(lines)).rows.lines.tolist() == [list(range(2, N + 2))]


def test_a_subtotal_in_the_middle_is_refused(read, short_blocks):
    lines, _ = long_file()
    lines[300] = "Total,1,2"
    with pytest.raises(InputError, match="line 301: 'Total' looks like a summary"):
        read("\n".join(lines))


def test_a_repeated_header_may_begin_with_a_digit(read, short_blocks):
    lines, y = long_file("{x},{y}", header="2theta,y")
    lines.insert(300, lines[0])
    assert read("\n".join(lines), x="2theta").rows.y.tolist() == [y.tolist()]


def test_a_footer_is_never_cut_between_blocks(read, short_blocks):
    lines, _ = long_file()
    for count in range(20, 70):
        assert read("\n".join([*lines[: count + 1], "Mean,1,2", "SD,1,2", "End"])).rows.n == count


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("sign", ["µ", "°"])
def test_a_lone_sign_reads_wherever_it_stands(read, short_blocks, encoding, sign):
    for before in (0, *range(592, 598)):
        label = "a" * before + sign
        assert read(f"g,x,y\n{label},1,2\n".encode(encoding), group_by="g").groups == (label,)


def test_a_late_decimal_comma_is_noticed(read, short_blocks):
    text = "x;y\n" + "1;2\n" * 1000 + "1;1.500\n" * 300 + "1;2,5\n" + "1.500,5;1.000,5\n"
    assert read(text).rows.y[0, [0, 1100, -2]].tolist() == [2, 1500, 2.5]


def test_the_file_is_never_held_whole(read, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1 << 18)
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
def test_any_bytes_give_a_result_or_an_input_error(read, describe, content, keys):
    with contextlib.suppress(InputError):
        rows = read(content, **keys).rows
        assert np.isfinite([rows.y, *rows.x.values()]).all()
    with contextlib.suppress(InputError):
        assert set(describe("data.csv").values()) <= {"number", "date", "text"}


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
