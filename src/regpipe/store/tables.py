"""The CSV files of tables/."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regpipe.results import KEYS, TABLES

ROWS_AT_ONCE = 50_000

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_table(path: Path, name: str, frames: Sequence[pd.DataFrame]) -> None:
    """The frames, one below the other, under the columns of the table called `name`."""
    frames = [frame for frame in frames if len(frame)]
    columns = _columns(name, frames)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(",".join(map(_cell, columns)) + "\n")
        for frame in frames:
            for start in range(0, len(frame), ROWS_AT_ONCE):
                rows = frame.iloc[start : start + ROWS_AT_ONCE]
                cells = [_cells(rows[c]) if c in rows else [""] * len(rows) for c in columns]
                file.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")


def _columns(name: str, frames: Sequence[pd.DataFrame]) -> list[str]:
    columns = [*KEYS, *TABLES[name]]
    if name == "predictions":
        predictors = dict.fromkeys(c for frame in frames for c in frame if c not in columns)
        after_fit = columns.index("fit") + 1
        columns[after_fit:after_fit] = predictors
    return columns


def _cells(column: pd.Series) -> list[str]:
    if column.dtype == np.float64:
        texts = map(repr, column.tolist())
        return ["" if text == "nan" else text.removesuffix(".0") for text in texts]
    codes, values = column.factorize()
    return np.array([*map(_cell, values.tolist()), ""], dtype=object)[codes].tolist()


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    if _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        value = "'" + value  # a spreadsheet then shows the text and does not run it
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value
