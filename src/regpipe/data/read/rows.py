"""Cutting lines of text into cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from regpipe.errors import InputError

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
COMMENT = re.compile(r"[ \t]*(#+|%+|//)[ \t]*")

_WORDS = {"tab": "\t", r"\t": "\t", "space": SPACES, "whitespace": SPACES}
_WORD = re.compile(r'"([^"]*)"(?=[ \t]|$)|([^ \t]+)')
_GAP = re.compile(r"[ \t]{2,}|\t")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


class TextRow(NamedTuple):
    line: int
    cells: list[str]
    text: str = ""  # the line as typed, in a text file
    unclosed: bool = False  # it opens a quote that does not close as a cell should


def named_separator(text: str) -> str:
    words = _WORDS | {word.removesuffix("s"): mark for mark, word in SEPARATORS.items()}
    separator = words.get(text.lower().removesuffix("s"), text)
    if separator not in SEPARATORS and not re.fullmatch(r"[!#-~]", separator):
        raise InputError(f"separator: '{text}' must be one character, `tab` or `space`.")
    return separator


def split_rows(text: str, separator: str, first_line: int = 1) -> Iterator[TextRow]:
    lines = io.StringIO(text, newline=None).readlines()
    index = 0
    while index < len(lines):
        line, span, unclosed = lines[index].rstrip("\n"), 1, False
        if separator == SPACES:
            cells = _words(line)
        elif separator == GAPS:
            cells = _GAP.split(line.strip())
        elif '"' in line:
            cells, span, unclosed = _quoted(lines, index, separator)
        else:
            cells = line.split(separator)
        yield TextRow(first_line + index, cells, line, unclosed)
        index += span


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


def _quoted(lines: list[str], index: int, separator: str) -> tuple[list[str], int, bool]:
    """The cells of a row with quotes, the lines that it spans, and whether a quote is stray."""
    line = lines[index]
    following = () if COMMENT.match(line) else range(index + 1, len(lines))
    source = chain([line], (lines[later] for later in following), ["\n"])
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    try:
        cells = next(reader)
        span = reader.line_num
        if span > 1:
            spanned = lines[index : index + min(span, len(following) + 1)]
            next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            # Two stray quotes, such as ditto marks, would swallow the rows between them.
            last = spanned[-1].split(separator)
            if len(last) == len(cells) > 2 and line.count(separator) + 1 == len(cells):
                raise csv.Error
    except csv.Error:
        return line.rstrip("\n").split(separator), 1, True
    return cells, span, False
