"""Cutting lines of text into cells."""

import csv
import re
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from regpipe.data.read.rows import COMMENT, RowBlock, Strings, flags, may_hold, strings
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

_WORDS = {"tab": "\t", r"\t": "\t", "space": SPACES, "whitespace": SPACES}
_WORD = re.compile(r'"([^"]*)"(?=[ \t]|$)|([^ \t]+)')
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


def named_separator(text: str) -> str:
    words = _WORDS | {word.removesuffix("s"): mark for mark, word in SEPARATORS.items()}
    separator = words.get(text.lower().removesuffix("s"), text)
    if separator not in SEPARATORS and not re.fullmatch(r"[!#-~]", separator):
        raise InputError(f"separator: '{text}' must be one character, `tab` or `space`.")
    return separator


def split_lines(text: str) -> Strings:
    lines = pc.split_pattern(strings([text]), "\n").values
    return lines[:-1] if text.endswith("\n") else lines


def split_rows(lines: Strings, separator: str, first_line: int = 1) -> RowBlock:
    if separator == GAPS:
        cells = pc.split_pattern_regex(pc.utf8_trim_whitespace(lines), r"[ \t]{2,}|\t")
        return RowBlock.of_lists(cells, lines, first_line)
    if separator == SPACES:
        cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        block = RowBlock.of_lists(cells, lines, first_line)
        return _with_words(block) if may_hold(lines, b'"#([') else block
    if not may_hold(lines, b'"'):
        return RowBlock.of_lists(pc.split_pattern(lines, separator), lines, first_line)
    cells = pc.split_pattern(pc.replace_substring(lines, '"', ""), separator)
    return _with_escapes(RowBlock.of_lists(cells, lines, first_line), separator)


def _with_words(block: RowBlock) -> RowBlock:
    """The block, put right where a quote, a bracket or a comment takes in spaces."""
    marked = np.flatnonzero(flags(pc.match_substring_regex(block.texts, r'["#(\[]'))).tolist()
    return block.with_cells(marked, [_words(block.texts[index].as_py()) for index in marked])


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


def _with_escapes(block: RowBlock, separator: str) -> RowBlock:
    """The block, put right where quotes do more than stand round a plain cell."""
    mark = rf"\x{ord(separator):02x}"
    cell = f'(?: *"[^"{mark}]*"|[^"{mark}]*)'
    escaped = ~flags(pc.match_substring_regex(block.texts, f"^{cell}(?:{mark}{cell})*$"))
    if not escaped.any():
        return block
    lines = [f"{line}\n" for line in block.texts.to_pylist()]
    starts_row = np.ones(len(lines), dtype=bool)
    indices, rows, unclosed = [], [], set()
    for index in np.flatnonzero(escaped).tolist():
        if not starts_row[index]:
            continue
        try:
            cells, span = _quoted_row(lines, index, separator)
        except csv.Error:
            cells, span = lines[index][:-1].split(separator), 1
            unclosed.add(block.first_line + index)
        starts_row[index + 1 : index + span] = False
        indices.append(index)
        rows.append(cells)
    return replace(block.with_cells(indices, rows), unclosed=frozenset(unclosed)).take(starts_row)


def _quoted_row(lines: list[str], index: int, separator: str) -> tuple[list[str], int]:
    """The cells of a row and the number of lines that it spans. A stray quote raises."""
    line = lines[index]
    end = index + 1 if COMMENT.match(line) else len(lines)
    source = chain(map(lines.__getitem__, range(index, end)), ["\n"])
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    cells, span = next(reader), reader.line_num
    if span > 1:
        spanned = lines[index : min(index + span, end)]
        next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
        # Two stray quotes, such as ditto marks, would swallow the rows between them.
        if line.count(separator) == spanned[-1].count(separator) == len(cells) - 1 > 1:
            raise csv.Error
    return cells, span
