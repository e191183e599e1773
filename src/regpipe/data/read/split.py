"""Lines of text into cells: the plain ones in bulk by Arrow, any other by the `csv` module."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regpipe.data.read.body import Body
from regpipe.data.read.kinds import COMMENT, TextRow
from regpipe.data.read.numerals import flags, literal, matching
from regpipe.errors import InputError
from regpipe.types import Flags

SPACES = " "  # any run of spaces and tabs
GAPS = "  "  # a run of two or more, between aligned columns whose cells hold single spaces
# In order of preference, where two fit a file equally well.
SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    SPACES: "spaces",
    GAPS: "wide spaces",
}

_WORDS = {"tab": "\t", r"\t": "\t", "space": SPACES, "whitespace": SPACES}
_WORD = re.compile(r'"([^"]*)"(?=[ \t]|$)|([^ \t]+)')
_GAP = r"[ \t]{2,}|\t"
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


def named_separator(text: str) -> str:
    words = _WORDS | {word.removesuffix("s"): mark for mark, word in SEPARATORS.items()}
    separator = words.get(text.lower().removesuffix("s"), text)
    if separator not in SEPARATORS and not re.fullmatch(r"[!#-~]", separator):
        raise InputError(f"separator: '{text}' must be one character, `tab` or `space`.")
    return separator


def split_plain(text: str, separator: str, body: Body) -> tuple[Flags, pa.Table]:
    """Which lines are beyond doubt a row of data, and their cells in the wanted columns."""
    named = len(body.layout.columns)
    width = max(body.layout.width, named)
    data = np.frombuffer(text.encode(), np.uint8)
    starts = np.append(0, np.flatnonzero(data == ord("\n")) + 1).astype(np.int32)
    lines = pa.StringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(data))
    plain = ~body.doubtful(lines, data[starts[:-1]], separator)
    columns = [*body.wanted, *range(named, width)]
    names = list(map(str, columns))
    if separator in (SPACES, GAPS):
        lines = pc.utf8_trim_whitespace(lines)
        if separator == SPACES:
            plain &= matching(lines, r'[^"#(\[]*')
            cells = pc.ascii_split_whitespace(lines)
        else:
            cells = pc.split_pattern_regex(lines, _GAP)
        plain &= cells.value_lengths().to_numpy() == width
        cells = cells.filter(plain)
        table = pa.table([pc.list_element(cells, index) for index in columns], names)
    else:
        if '"' in text or "\0" in text:
            # Arrow would let a stray quote swallow later lines, and can stumble on a null.
            mark = literal(separator)
            cell = rf'(?:"(?:[^"\0]|"")*"| *(?:[^" \0{mark}][^\0{mark}]*)?)'
            plain &= matching(lines, rf"{cell}(?:{mark}{cell})*\n")
        misfits: list[int] = []
        chosen = data if plain.all() else data[plain.repeat(np.diff(starts))]
        table = _parsed(pa.py_buffer(chosen), separator, width, names, misfits)
        plain[np.flatnonzero(plain)[misfits]] = False
    for spare in names[len(body.wanted) :]:
        empty = flags(pc.equal(pc.utf8_trim_whitespace(table[spare]), ""))
        plain[np.flatnonzero(plain)] = empty
        table = table.filter(empty).drop_columns(spare)
    return plain, table


def _parsed(
    lines: pa.Buffer, separator: str, width: int, names: list[str], misfits: list[int]
) -> pa.Table:
    """The lines that have `width` cells. The positions of the others are added to `misfits`."""

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row.number - 1)
        return "skip"

    types = pa.schema(dict.fromkeys(names, pa.string()))
    if not len(lines):
        return types.empty_table()
    return pyarrow.csv.read_csv(
        lines,
        # Only a single thread numbers the rows that it skips.
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(width))), use_threads=False, block_size=len(lines)
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=skip),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=names, check_utf8=False),
    )


def split_rows(
    lines: list[str], separator: str, starts: Iterable[int], first_line: int = 1
) -> Iterator[TextRow]:
    """The rows that begin at these of the lines, which ascend. A quoted cell may span several."""
    following = 0
    for index in starts:
        if index < following:
            continue
        line, span, unclosed = lines[index], 1, False
        if separator == SPACES:
            cells = _words(line)
        else:
            cells = re.split(_GAP, line.strip()) if separator == GAPS else line.split(separator)
        if '"' in line and separator not in (SPACES, GAPS):
            try:
                cells, span = _quoted_row(lines, index, separator)
            except csv.Error:
                unclosed = True
        following = index + span
        yield TextRow(first_line + index, cells, line, span, unclosed)


def _words(line: str) -> list[str]:
    """A unit in brackets stays with the heading before it. A comment may end the line."""
    words: list[str] = []
    for quoted, bare in _WORD.findall(line):
        if bare == "#" and words and words[-1][-1:].isdigit():
            break
        if _BRACKETED.fullmatch(bare) and words and words[-1][-1:].isalpha():
            words[-1] += f" {bare}"
        else:
            words.append(quoted or bare)
    return words


def _quoted_row(lines: list[str], index: int, separator: str) -> tuple[list[str], int]:
    """The cells of a row and the number of lines that it spans. A stray quote raises."""
    line = lines[index]
    end = index + 1 if COMMENT.match(line) else len(lines)
    source = chain((f"{lines[at]}\n" for at in range(index, end)), ["\n"])
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    cells, span = next(reader), reader.line_num
    if span > 1:
        spanned = lines[index : min(index + span, end)]
        next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
        # Two stray quotes, such as ditto marks, would swallow the rows between them.
        if line.count(separator) == spanned[-1].count(separator) == len(cells) - 1 > 1:
            raise csv.Error
    return cells, span
