"""Where groups lie on microplates, if their labels name wells."""

from typing import Any

import pandas as pd

from regpipe.report.packing import packed, packed_texts
from regpipe.types import Indices

_WELL = r"(?<![A-Za-z0-9])(?P<row>[A-Za-p]|A[A-F])(?P<column>\d{1,3})(?![A-Za-z0-9])"
_FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
_ROWS = pd.Index([*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", *(f"A{letter}" for letter in "ABCDEF")])
_LEAST_SHARE = 0.8  # of the labels; the rest may be blanks or controls
_FEWEST_WELLS = 6


def wells(labels: pd.Index) -> pd.DataFrame | None:
    """The plate, row and column of each label, from 0, and -1 for one that is no well."""
    # In "P1, A1" either part could be the well. It is the one that takes more values.
    readings = (_read(labels, f"^(?P<before>.*{lazy}){_WELL}(?P<after>.*)$") for lazy in ("", "?"))
    found = max(readings, key=lambda one: len(one.drop_duplicates(["row", "column"])))
    named = found[found["row"] >= 0]
    if len(named) < max(_FEWEST_WELLS, _LEAST_SHARE * len(labels)) or named.duplicated().any():
        return None
    # Patients P1, P2, ... would stand in one row, as would only the first row of a plate.
    spread = named["row"].nunique() > 1 or (named["row"].max() == 0)
    filled = len(named) >= _FEWEST_WELLS * named["plate"].nunique()
    return found if spread and filled else None


def _read(labels: pd.Index, pattern: str) -> pd.DataFrame:
    parts = labels.astype(object).str.extract(pattern)
    column = parts["column"].astype(float).fillna(0).astype(int) - 1
    row = _ROWS.get_indexer(parts["row"].fillna("").str.upper())
    plate = (parts["before"] + parts["after"]).fillna("").str.strip(" ,;:/_-.")
    found = pd.DataFrame({"plate": plate, "row": row, "column": column})
    found.loc[~column.between(0, _FORMATS[-1][1] - 1), "row"] = -1
    return found


def plate_map(found: pd.DataFrame, listed: Indices) -> dict[str, Any]:
    """The `listed` wells for templates/plates.js, on the smallest standard plate that holds all."""
    last = found.loc[found["row"] >= 0, ["row", "column"]].max().to_numpy()
    height, width = next(size for size in _FORMATS if (last < size).all())
    found = found.iloc[listed]
    return {
        "rowNames": _ROWS[:height].tolist(),
        "width": width,
        "plate": packed_texts(found["plate"]),
        "row": packed(found["row"].to_numpy(), "i2"),
        "column": packed(found["column"].to_numpy(), "i2"),
    }
