"""Where the header, the units and the data stand among the first rows of a file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from regpipe.data.names import folded, matches, numbered, without_unit
from regpipe.data.read.kinds import COMMENT, TextRow, filled, is_datum, is_missing, is_text

ROWS = 2_000  # the header must stand among the first so many
_SAMPLE = 30  # rows from which the shape of the data is judged
_UNDER_HEADER = 3  # rows of units, descriptions and rules
_BRACKETS = re.compile(r"\((.*)\)|\[(.*)\]")
# Needed only to tell a header over units from a title over a header, when no name is known.
_UNIT = re.compile(
    rf"{_BRACKETS.pattern}|.*[/°%^²³·].*|[pnuµμmckMG]?(s|m|g|[lL]|V|A|W|J|N|K|M|Pa|Hz|eV|mol|Ω|bar)"
    r"|(?i:sec|min|h|d|days?|deg[CF]?|rad|ohm|ppm|rpm|dB|counts|a\.?u\.?)"
)
_RULE = re.compile(r"[-=_:+|]{3,}")


@dataclass(frozen=True)
class TableLayout:
    # The shape of the data, which is found first.
    width: int  # the cells of a usual row, empty ones at its end included
    numeric: tuple[int, ...] = ()  # the columns that hold numbers, dates or times
    regularity: float = 0.0  # the share of rows that have the usual width
    density: float = 0.0  # the share of their cells that are numbers, dates or times
    # What stands above them.
    columns: tuple[str, ...] = ()
    start: int = 0  # the first line that may hold data
    header: TextRow | None = None
    units: TextRow | None = None
    above: tuple[TextRow, ...] = ()  # everything before `start` that is not blank
    found: int = 0  # how many of the config's names the header holds

    @property
    def numeric_span(self) -> int:
        """The number of columns up to the last numeric one."""
        return max(self.numeric, default=-1) + 1

    def title(self, index: int, sign: str = "") -> str:
        """A column's heading, with its unit."""
        heading = self.columns[index] if self.header else f"Column {index + 1}"
        unit = sign
        if self.units and index < len(self.units.cells):
            cell = self.units.cells[index].strip()
            unit = cell[1:-1].strip() if _BRACKETS.fullmatch(cell) else cell
        if is_missing(unit) or without_unit(heading) != heading:
            return heading
        return f"{heading} ({unit})"


def find_layout(block: Iterable[TextRow], names: Sequence[str]) -> TableLayout | None:
    """The layout, or None if no row holds data. The config's names point to the header."""
    rows = [row for row in islice(block, ROWS) if filled(row.cells)]
    words = [name for name in names if not is_datum(name)]
    named = _named_header(rows, words)
    below = rows if named is None else rows[named + 1 :]
    shape = _shape(below, from_end=named is None)
    if shape is None:
        if named is None:
            return None
        shape = TableLayout(len(below[0].cells if below else rows[named].cells))
    if named is not None:
        return _with_header(rows, named, shape, words)
    first = _first_data(rows, shape)
    header = _nearest_header(rows[:first], shape)
    if header is None:
        return _headerless(replace(shape, start=rows[first].line, above=tuple(rows[:first])), rows)
    layout = _with_header(rows, header, shape, words)
    by_number = all(name.isdigit() for name in names) and not set(names) <= set(layout.columns)
    return _headerless(layout, rows) if by_number else layout


def _headings(row: TextRow) -> list[str]:
    """A row's cells as names, without the mark of a comment that they may stand in."""
    cells = [" ".join(cell.split("\n")).strip().lstrip("\ufeff") for cell in row.cells]
    if cells and (mark := COMMENT.match(cells[0])):
        cells[0] = cells[0][mark.end() :].strip('"')
    return cells if cells[0] or not COMMENT.match(row.cells[0]) else cells[1:]


def _names(row: TextRow, width: int) -> list[str]:
    """The headings. A lone # may head a column of row numbers, and a sheet has no comments."""
    plain = [cell.strip() for cell in row.cells]
    cells = _headings(row)
    whole = len(cells) < len(plain) and filled(plain) == width
    return plain if whole or not row.text else cells


def _named_header(rows: Sequence[TextRow], words: Sequence[str]) -> int | None:
    """The row that holds most of the names: of several, the last before the data."""
    best, most, data_seen = None, 0, False
    keys = [folded(word) for word in words]
    for index, row in enumerate(rows if words else ()):
        if most and _has_data(row.cells):
            if most == len(words):
                break
            data_seen = True
            continue
        line = folded(" ".join(row.cells))
        if not any(key in line for key in keys):
            continue
        count = _found(row, words)
        if count > most or (
            count == most > 0 and not data_seen and not COMMENT.match(row.cells[0])
        ):
            best, most, data_seen = index, count, False
    return best


def _found(row: TextRow, words: Sequence[str]) -> int:
    cells = [*_headings(row), row.cells[0]]
    return sum(bool(matches(word, cells)) for word in words)


def _has_data(cells: Sequence[str]) -> bool:
    return any(map(is_datum, cells[:_SAMPLE])) and not COMMENT.match(cells[0])


def _shape(rows: Sequence[TextRow], from_end: bool) -> TableLayout | None:
    """The usual width and the numeric columns. Far from the top, no preamble misleads."""
    ordered = reversed(rows) if from_end else iter(rows)
    with_data = (row.cells for row in ordered if any(map(is_datum, row.cells)))
    sample = list(islice((c for c in with_data if not re.match(r"\s*(#\D|%|//)", c[0])), _SAMPLE))
    if not sample:
        return None
    count, width = max((n, width) for width, n in Counter(map(len, sample)).items())
    numeric, data = [], 0
    for index, column in enumerate(zip(*(c for c in sample if len(c) == width), strict=True)):
        known = [is_datum(cell) for cell in column if not is_missing(cell)]
        data += sum(known)
        if 2 * sum(known) > len(known) or (2 * sum(known) == len(known) > 0 and known[0]):
            numeric.append(index)
    return TableLayout(width, tuple(numeric), count / len(sample), data / (count * width))


def _first_data(rows: Sequence[TextRow], shape: TableLayout) -> int:
    """The first row like the data, passing over settings such as `Gain,2` above a header."""

    def like_data(row: TextRow) -> bool:
        cells = [row.cells[index] for index in shape.numeric if index < len(row.cells)]
        enough = sum(map(is_datum, cells)) >= min(2, len(shape.numeric))
        return enough and not any(map(is_text, cells)) and not re.match(r"\s*#\D", row.cells[0])

    first = next((index for index, row in enumerate(rows) if like_data(row)), 0)
    for index in range(first, (len(rows) + first) // 2):
        row = rows[index]
        if len(row.cells) == shape.width and all(map(is_text, row.cells)) and index > first:
            repeated = any(row.cells == earlier.cells for earlier in rows[:first])
            return first if repeated else index + 1
        if is_datum(row.cells[0]) and len(row.cells) == shape.width:
            break
    return first


def _nearest_header(above: Sequence[TextRow], shape: TableLayout) -> int | None:
    """The last row above the data that names each numeric column, units aside."""
    needed = max(shape.numeric_span, 1)

    def naming(row: TextRow, strictly: bool) -> bool:
        cells = _names(row, shape.width)
        if row.text.startswith('"') and len(cells) == shape.width - 1:
            cells = ["", *cells]
        if len(cells) < needed or filled(cells) > shape.width or _is_rule(row):
            return False
        named = [cells[index] for index in shape.numeric if index or cells[0]]
        if strictly:
            return bool(named) and all(cell and not is_datum(cell) for cell in named)
        return bool(named) and is_text(named[0]) and all(named)

    for strictly in (True, False):
        candidates = [index for index, row in enumerate(above) if naming(row, strictly)]
        if candidates:
            last = candidates[-1]
            cells = _names(above[last], shape.width)
            units = all(is_missing(cell) or _UNIT.fullmatch(cell) for cell in cells)
            return last - 1 if units and last - 1 in candidates else last
    return None


def _is_rule(row: TextRow) -> bool:
    return all(_RULE.fullmatch(cell.strip()) for cell in row.cells if cell.strip())


def _is_units(row: TextRow, shape: TableLayout) -> bool:
    """Whether a row under the header describes the columns, and is not a faulty row of data."""
    cells = _names(row, shape.width)
    own = [cells[index] for index in shape.numeric if index < len(cells)]
    if filled(cells) > shape.width or any(is_datum(c) or c.startswith("#") for c in own):
        return False
    if COMMENT.match(row.cells[0]) and len(cells) < shape.width:
        return False
    others = [cell for index, cell in enumerate(cells) if index not in shape.numeric]
    unlabelled = all(is_missing(cell) or _BRACKETS.fullmatch(cell) for cell in others)
    dashes = all(cell in ("-", "") for cell in cells)
    return dashes or sum(map(is_text, own)) > (0 if unlabelled else 1)


def _with_header(
    rows: Sequence[TextRow], index: int, shape: TableLayout, words: Sequence[str]
) -> TableLayout:
    """The layout in which this row is the header."""
    header, units, last = rows[index], None, index
    for row in rows[index + 1 : index + 1 + _UNDER_HEADER]:
        if not _is_rule(row) and row.cells != header.cells:
            if not _is_units(row, shape):
                break
            units = units or row._replace(cells=_names(row, shape.width))
        last += 1
    columns = _names(header, shape.width)
    if COMMENT.match(first := header.cells[0].strip()) and any(matches(w, [first]) for w in words):
        # The config shows that this is a heading such as `% yield`, and no comment.
        columns = [cell.strip() for cell in header.cells]
    following = rows[last + 1].text if last + 1 < len(rows) else ""
    if len(columns) == shape.width - 1 and header.text[:1] == following[:1] == '"':
        # R writes no heading over its row names.
        columns = ["", *columns]
    return replace(
        shape,
        columns=tuple(columns[: max(filled(columns), min(len(columns), shape.numeric_span))]),
        start=rows[last].line + 1,
        header=header,
        units=units,
        above=tuple(rows[: last + 1]),
        found=_found(header, words),
    )


def _headerless(layout: TableLayout, rows: Sequence[TextRow]) -> TableLayout:
    """Rows just above that begin with a number are data, however faulty."""
    above, start = list(layout.above), layout.start
    while above and is_datum(above[-1].cells[0]) and filled(above[-1].cells) > 1:
        start = above.pop().line
    usual = (row.cells for row in rows if row.line >= start and len(row.cells) == layout.width)
    columns = numbered(max(map(filled, usual), default=layout.width))
    return replace(
        layout, columns=columns, start=start, header=None, units=None, above=tuple(above)
    )
