"""A DataFrame, or a mapping of columns, as a source. Float columns are not copied."""

from typing import Any

import numpy as np
import pandas as pd

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import find
from regpipe.data.table import ColumnRequest, Labels, RawTable, Values
from regpipe.errors import InputError


class FrameReader:
    def __init__(self, frame: Any, spec: DatasetSpec, name: str = "") -> None:
        if not hasattr(frame, "keys") or isinstance(frame, pd.Series):
            raise InputError(
                f"The data must be a DataFrame or a mapping of columns, not {type(frame).__name__}."
            )
        self.frame, self.spec, self.name = frame, spec, name
        self.keys = frame.columns.tolist() if isinstance(frame, pd.DataFrame) else list(frame)
        self.columns = tuple(map(str, self.keys))

    def read(self, wanted: ColumnRequest) -> RawTable:
        values = {name: self._values(name) for name in wanted.values}
        labels = {name: self._labels(name) for name in wanted.labels}
        lengths = {name: len(column.array) for name, column in values.items()}
        lengths |= {name: len(column.codes) for name, column in labels.items()}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"'{name}' has {length}" for name, length in lengths.items())
            raise InputError(f"The columns must be equally long, but {counts}.")
        lines = np.arange(1, max(lengths.values()) + 1)
        return RawTable(self.name, self.columns, lines, values, labels)

    def _column(self, name: str) -> Any:
        column = self.frame[self.keys[find(name, self.columns, self.name)]]
        if isinstance(column, list | tuple | range):
            return pd.Series(column)
        if getattr(column, "ndim", 0) != 1:
            raise InputError(f"The column '{name}' must hold one value for each row.")
        return pd.Series(column) if np.ma.isMaskedArray(column) else column

    def _values(self, name: str) -> Values:
        column = self._column(name)
        if column.dtype.kind in "fiub" and isinstance(column.dtype, np.dtype):
            return Values(np.ascontiguousarray(column, dtype=np.float64))
        series = pd.Series(column)
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.astype(object).infer_objects()
        kind = series.dtype.kind
        if kind in "fiub":
            return Values(series.to_numpy(dtype=np.float64, na_value=np.nan))
        if kind == "M":
            times = pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy()
            return Values(times, utc=pd.to_datetime(series[:1]).dt.tz is not None)
        if kind == "m":
            return Values(pd.to_timedelta(series).to_numpy())
        from regpipe.data.read.cells import CellReader, RawColumn

        cells = RawColumn.of_series(series)
        reader = CellReader(self.name, self.spec)
        return reader.read({name: cells}, np.arange(1, len(series) + 1))[name]

    def _labels(self, name: str) -> Labels:
        try:
            return Labels.of(self._column(name))
        except TypeError:
            raise InputError(f"The column '{name}' must hold one label for each row.") from None
