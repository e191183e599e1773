"""Rows as the DataFrames that users see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regpipe.results import KEYS, TABLES, TEXTS
from regpipe.rows import NUMBER, column_of, predictor_key
from regpipe.types import Measurements, Rows


def table(name: str, rows: Rows, measurements: Measurements) -> pd.DataFrame:
    """The rows as users see them, with the columns of `results.TABLES`."""
    numbers = rows[NUMBER]
    first = np.zeros_like(numbers)
    keys = [([measurements.dataset], first), ([measurements.response], first)]
    columns = {
        key: _texts(labels).take(positions)
        for key, (labels, positions) in zip(
            KEYS, [*keys, ((*measurements.groups, ""), numbers)], strict=True
        )
    }
    for column in TABLES[name]:
        values = column_of(rows, column)
        columns[column] = _texts(values) if column in TEXTS else values
        if (name, column) == ("predictions", "fit"):
            columns |= _predictors(rows, measurements)
    return pd.DataFrame(columns, copy=False)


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
