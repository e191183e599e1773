"""Where the header, the units and the data stand among the first rows of a file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice, takewhile
from statistics import median

from regpipe.data.names import folded, matches, numbered, replicate_name, without_unit
from regpipe.data.read.kinds import (
    COMMENT,
    TextRow,
    filled,
    is_datum,
    is_missing,
    is_text,
    is_wordy,
    rough_number,
)

ROWS = 2_000  # the header must stand among the first so many
SAMPLE = 30  # rows from which the shape of the data is judged
_UNDER_HEADER = 3  # rows of units, descriptions and rules
_BRACKETS = re.compile(r"\((.*)\)|\[(.*)\]")
# Needed only to tell a header over units from a title over a header, when no name is known.
_UNIT = re.compile(
    rf"{_BRACKETS.pattern}|.*[/°%^²³·].*|[pnuµμmckMG]?(s|m|g|[lL]|V|A|W|J|N|K|M|Pa|Hz|eV|mol|Ω|bar)"
    r"|(?i:sec|min|h|d|days?|seconds?|volts?|deg ?[CF]?|#|rad|ohm|ppm|rpm|dB|counts|a\.?u\.?)"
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
    # What stands below them, once that has been looked for.
    bounded: bool = False
    end: int | None = None  # the first line that is not the table's
    place: tuple[int, int] = (1, 1)  # which it is, of how many tables with the columns

    @property
    def numeric_span(self) -> int:
        """The number of columns up to the last numeric one."""
        return max(self.numeric, default=-1) + 1

    def fitted(self, cells: list[str]) -> list[str] | None:
        """A row's cells if they fit the header. What stands beyond an empty column is no part."""
        count, columns = len(cells), len(self.columns)
        if count == columns:
            return cells
        if count < columns:
            parted = count > 1 and "" in self.columns[count - 1 : count + 1]
            return cells + [""] * (columns - count) if parted else None
        # Spare separators are harmless only where no cell can have moved into a gap.
        spare = count == self.width or columns - 1 in self.numeric
        if filled(cells) <= columns:
            return cells if spare else None
        return cells if not cells[columns].strip() and (spare or cells[columns - 1]) else None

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
    words = [name for name in names or _longest_table(rows) if not is_datum(name)]
    named = _named_header(rows, words)
    below = rows if named is None else _first_block(rows[named + 1 :])
    shape = _shape(below, from_end=named is None)
    if shape is None:
        if named is None:
            return None
        shape = TableLayout(len(below[0].cells if below else rows[named].cells))
    if named is not None:
        layout = _with_header(rows, named, shape, words)
        return layout if names else replace(layout, found=0)
    first = _first_data(rows, shape)
    header = _nearest_header(rows[:first], shape)
    if header is None:
        return _headerless(replace(shape, start=rows[first].line, above=tuple(rows[:first])), rows)
    layout = _with_header(rows, header, shape, words)
    by_number = all(name.isdigit() for name in names) and not set(names) <= set(layout.columns)
    return _headerless(layout, rows) if by_number else layout


def _is_full(row: TextRow) -> bool:
    return len(list(islice(filter(is_datum, row.cells[:SAMPLE]), 2))) == 2


def _first_block(rows: Sequence[TextRow]) -> Sequence[TextRow]:
    """The rows up to the first text or stub under the data, which may begin another block."""
    full = 0
    for index, row in enumerate(rows[: 2 * SAMPLE]):
        if _is_full(row):
            full += 1
        elif full > 2 and not COMMENT.match(row.text):
            before = rows[index - 1].cells
            stub, words = len(row.cells) != len(before), sum(map(is_text, row.cells))
            if stub or is_wordy(row.cells) or words > sum(map(is_text, before)) + 1:
                return rows[:index]
    return rows


def _longest_table(rows: Sequence[TextRow]) -> list[str]:
    """With no names to go by, the headings over the longest of several blocks of numbers."""
    runs = groupby(range(len(rows)), lambda i: _is_full(rows[i]) and len(rows[i].cells))
    blocks = [list(run) for width, run in runs if width]
    if len(blocks) < 2:
        return []
    block = max(blocks, key=len)
    shape = _shape([rows[index] for index in block], from_end=True)
    header = _nearest_header(rows[: block[0]], shape) if shape else None
    if shape is None or header is None or not is_wordy(rows[header].cells):
        return []
    names = list(filter(None, _names(rows[header], shape.width)))[:SAMPLE]
    return names if len(set(names)) > 1 else []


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
        count = count_names(row, words)
        if count > most or (
            count == most > 0 and not data_seen and not COMMENT.match(row.cells[0])
        ):
            best, most, data_seen = index, count, False
    return best


def count_names(row: TextRow, words: Sequence[str]) -> int:
    cells = [*_headings(row), row.cells[0]]
    return sum(bool(matches(word, cells)) for word in words)


def _has_data(cells: Sequence[str]) -> bool:
    return any(map(is_datum, cells[:SAMPLE])) and not COMMENT.match(cells[0])


def _shape(rows: Sequence[TextRow], from_end: bool) -> TableLayout | None:
    """The usual width and the numeric columns. Far from the top, no preamble misleads."""
    ordered = reversed(rows) if from_end else iter(rows)
    with_data = (row.cells for row in ordered if any(map(is_datum, row.cells)))
    sample = list(islice((c for c in with_data if not re.match(r"\s*(#\D|%|//)", c[0])), SAMPLE))
    if not sample:
        return None
    count, width = max((n, width) for width, n in Counter(map(len, sample)).items())
    numeric: list[int] = []
    data, top = 0, sample[-1 if from_end else 0]
    for index, column in enumerate(zip(*(c for c in sample if len(c) == width), strict=True)):
        known = [is_datum(cell) for cell in column if not is_missing(cell)]
        data += sum(known)
        lone = count > 3 and len(known) == 1 and any(top[index : index + 1])
        if lone and numeric and is_wordy(top[: numeric[-1] + 1]):
            continue  # a setting beside the units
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
    settings = len(above) > 1 and any(map(is_datum, above[-1].cells[needed:]))
    if settings and _is_units(above[-1], shape) and is_wordy(above[-2].cells):
        return len(above) - 2

    def naming(row: TextRow, strictly: bool) -> bool:
        cells = _names(row, shape.width)
        if row.text.startswith('"') and len(cells) == shape.width - 1:
            cells = ["", *cells]
        if len(cells) < needed or filled(cells) > shape.width or _is_rule(row):
            return False
        named = [cells[index] for index in shape.numeric if index or cells[0]]
        if strictly:
            return bool(named) and all(cell and not is_datum(cell) for cell in named)
        # A merged heading leaves empty cells to its right.
        merged = sum(map(is_text, named)) > 1 and row is above[-1]
        return bool(named) and is_text(named[0]) and (all(named) or merged)

    for strictly in (True, False):
        candidates = [index for index, row in enumerate(above) if naming(row, strictly)]
        if candidates:
            last = candidates[-1]
            cells = _names(above[last], shape.width)
            words = [cell for cell in cells if not is_missing(cell)]
            units = 3 * sum(not _UNIT.fullmatch(cell) for cell in words) < max(len(words), 1)
            return last - 1 if units and last - 1 in candidates else last
    return None


def _is_rule(row: TextRow) -> bool:
    return all(_RULE.fullmatch(cell.strip()) for cell in row.cells if cell.strip())


def _is_units(row: TextRow, shape: TableLayout) -> bool:
    """Whether a row under the header describes the columns, and is not a faulty row of data."""
    cells = _names(row, shape.width)
    if shape.numeric and not any(map(is_text, cells[shape.numeric_span :])):
        cells = cells[: shape.numeric_span]  # less an instrument's settings
    own = [cells[index] for index in shape.numeric if index < len(cells)]
    if filled(cells) > shape.width or any(is_datum(c) or re.match("#.", c) for c in own):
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
    span = shape.numeric_span
    if units and span and any(map(is_datum, units.cells[span:])) and len(columns) > shape.width:
        columns = columns[:span]  # the others head settings, which no row of data reaches
    elif "" in columns[shape.width - 1 : shape.width + 1] and shape.width > 1:
        columns = columns[: shape.width]
    columns = columns[: max(filled(columns), min(len(columns), span))]
    return replace(
        shape,
        columns=_with_followers(columns, shape, rows[last + 1 :][:SAMPLE]),
        start=rows[last].line + 1,
        header=header,
        units=units,
        above=tuple(rows[: last + 1]),
        found=count_names(header, words),
    )


def _with_followers(
    columns: list[str], shape: TableLayout, rows: Sequence[TextRow]
) -> tuple[str, ...]:
    """Names for unnamed columns whose numbers are like those of the named one before them."""
    names = list(columns)
    for index, name in enumerate(columns[:-1]):
        if name and not columns[index + 1] and index in shape.numeric:
            after = range(index + 1, len(columns))
            unnamed = takewhile(lambda i: not columns[i] and i in shape.numeric, after)
            for other in takewhile(partial(are_alike, rows, index), unnamed):
                names[other] = replicate_name(name, other - index + 1)
    return tuple(names)


def are_alike(rows: Sequence[TextRow], *columns: int) -> bool:
    """Whether columns hold numbers of one size, as replicates do."""
    sizes = []
    for index in columns:
        numbers = [rough_number(row.cells[index]) for row in rows if index < len(row.cells)]
        sizes.append(median([abs(number) for number in numbers if number] or [0]))
    return 0 < max(sizes) <= 3 * min(sizes)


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
