"""Rows of a result table, kept as plain arrays until a DataFrame is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regpipe.results import KEYS, TABLES
from regpipe.types import Measurements

Rows = dict[str, NDArray[Any]]  # by column; NUMBER holds each row's group, counted from 0

NUMBER = "group_number"
TEXT = {
    *("fit", "model", "method", "solver", "status", "message", "verdict", "reason", "predictor"),
    *("summary", "parameter", "kind", "interval", "check", "level", "remedy"),
    *("family", "form", "rejection", "excess"),
}
FLAGS = {"selected", "extrapolated"}


def spread(groups: NDArray[np.intp], columns: Mapping[str, Any], width: int = 1) -> Rows:
    """`width` rows for each group, from values that broadcast to (groups, width).

    With a width of 1, a value may also be (groups,).
    """
    shape = (len(groups), width)
    rows = {NUMBER: np.repeat(groups, width)}
    for name, value in columns.items():
        array = np.asarray(value, dtype=object if name in TEXT else None)
        column = np.empty(shape, array.dtype)
        column[:] = array[:, None] if width == 1 and array.ndim == 1 else array
        rows[name] = column.ravel()
    return rows


def pick(rows: Rows, chosen: NDArray[Any]) -> Rows:
    return {name: column[chosen] for name, column in rows.items()}


def join(parts: Iterable[Rows]) -> Rows:
    """The rows of all the parts, by group and otherwise in order. A missing column is blank."""
    parts = [part for part in parts if len(part[NUMBER])]
    if len(parts) < 2:
        return parts[0] if parts else {NUMBER: np.zeros(0, int)}
    names = dict.fromkeys(name for part in parts for name in part)
    rows = {name: np.concatenate([column_of(part, name) for part in parts]) for name in names}
    return pick(rows, np.argsort(rows[NUMBER], kind="stable"))


def column_of(rows: Rows, name: str) -> NDArray[Any]:
    if name in rows:
        return rows[name]
    if name in TEXT:
        return np.full(len(rows[NUMBER]), "", dtype=object)
    return np.full(len(rows[NUMBER]), False if name in FLAGS else np.nan)


def to_frame(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame({name: _texts(v) if name in TEXT else v for name, v in rows.items()})


def from_frame(frame: pd.DataFrame) -> Rows:
    return {name: frame[name].to_numpy(object if name in TEXT else None) for name in frame}


def table(name: str, rows: Rows, measurements: Measurements) -> pd.DataFrame:
    """The rows as users see them, with the columns of `results.TABLES`."""
    numbers = rows[NUMBER]
    first = np.zeros_like(numbers)
    keys = [([measurements.dataset], first), ([measurements.response], first)]
    columns = {
        key: _texts(labels).take(positions)
        for key, (labels, positions) in zip(
            KEYS, [*keys, (measurements.groups, numbers)], strict=True
        )
    }
    for column in TABLES[name]:
        values = column_of(rows, column)
        columns[column] = _texts(values) if column in TEXT else values
        if (name, column) == ("predictions", "fit"):
            columns |= _predictors(rows, measurements)
    return pd.DataFrame(columns, copy=False)


def predictor_key(name: str) -> str:
    return f"at {name}"


def _predictors(rows: Rows, measurements: Measurements) -> dict[str, Any]:
    columns = {}
    for name in measurements.rows.x:
        values, levels = column_of(rows, predictor_key(name)), measurements.rows.levels.get(name)
        taken = name in (*KEYS, *TABLES["predictions"])
        columns[f"{name} (predictor)" if taken else name] = (
            values if levels is None else _texts(levels).take(values.astype(int))
        )
    return columns


def _texts(values: Sequence[str] | NDArray[Any]) -> Any:
    return pd.array(values, dtype="str")
