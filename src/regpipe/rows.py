"""Rows of a result table, as plain arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regpipe.results import FLAGS, TEXTS
from regpipe.types import Rows

NUMBER = "group_number"  # the column of each row's group, counted from 0
NO_GROUP = -1  # of a row about all the groups


def spread(groups: NDArray[np.intp], columns: Mapping[str, Any], width: int = 1) -> Rows:
    """`width` rows for each group, from values that broadcast to (groups, width).

    With a width of 1, a value may also be (groups,).
    """
    shape = (len(groups), width)
    rows = {NUMBER: np.repeat(groups, width)}
    for name, value in columns.items():
        array = np.asarray(value, dtype=object if name in TEXTS else None)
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
    if name in TEXTS:
        return np.full(len(rows[NUMBER]), "", dtype=object)
    return np.full(len(rows[NUMBER]), False if name in FLAGS else np.nan)


def predictor_key(name: str) -> str:
    return f"at {name}"
