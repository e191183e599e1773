"""Saves and loads what jobs hand each other: regpipe's dataclasses, arrays and tables.

A result is one JSON document, in which every object is `{kind: contents}`. Long arrays lie beside
it in Parquet files, one for each length.
"""

import base64
import dataclasses
import importlib
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regpipe.store.documents import StoreError, atomically, read_document, write_document

MOST_INLINE = 1_000  # below this, importing pyarrow costs more than it saves
_MODULES = ("regpipe.types", "regpipe.results", "regpipe.figures.draw", "regpipe.report.inputs")


def save(path: Path, value: Any) -> None:
    encoder = _Encoder()
    encoded = encoder.encode(value)
    for length, arrays in encoder.long.items():
        from regpipe.store.parquet import write_columns

        with atomically(_part(path, length)) as scratch:
            write_columns(scratch, arrays)
    write_document(path, encoded, [_part(path, length) for length in encoder.long])


def load(path: Path) -> Any:
    return _Decoder(path).decode(read_document(path))


def _part(path: Path, length: int) -> Path:
    return path.with_suffix(f".{length}.parquet")


class _Encoder:
    def __init__(self) -> None:
        self.long: dict[int, list[NDArray[Any]]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": repr(value)}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        return self._object(value)

    def _object(self, value: Any) -> dict[str, Any]:
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, Mapping):
            return {"mapping": [self.encode([key, item]) for key, item in value.items()]}
        if isinstance(value, bytes):
            return {"bytes": base64.b64encode(value).decode()}
        if isinstance(value, np.ndarray):
            return self._array(value)
        kind = type(value)
        if dataclasses.is_dataclass(value) and kind.__module__ in _MODULES:
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
            return {"record": [kind.__module__, kind.__name__, self.encode(fields)]}
        if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame):
            return {"table": [len(value), [self._column(*item) for item in value.items()]]}
        raise TypeError(f"A {kind.__name__} cannot be stored.")

    def _array(self, array: NDArray[Any]) -> dict[str, Any]:
        numeric = array.dtype.kind in "biuf"
        if numeric and array.size > MOST_INLINE:
            columns = self.long.setdefault(array.size, [])
            # Several responses share their predictors, which are stored once.
            column = next((i for i, other in enumerate(columns) if other is array), len(columns))
            columns[column : column + 1] = [array]
            return {"column": [array.dtype.str, array.shape, column]}
        items = array.ravel().tolist()
        if not numeric:  # texts, which mostly repeat
            codes = {text: code for code, text in enumerate(dict.fromkeys(items))}
            places = np.fromiter(map(codes.__getitem__, items), np.int32, len(items))
            return {"texts": [self._array(places.reshape(array.shape)), self.encode(list(codes))]}
        if not np.isfinite(array).all():  # JSON has no NaN, and numpy reads "nan" and "inf"
            items = [item if math.isfinite(item) else repr(item) for item in items]
        return {"array": [array.dtype.str, array.shape, items]}

    def _column(self, name: str, column: Any) -> list[Any]:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return [name, self._array(column.to_numpy()), None, None]
        codes, values = column.factorize()
        return [
            name,
            self._array(codes.astype(np.int32)),
            self.encode(values.tolist()),
            str(column.dtype),
        ]


class _Decoder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.read: dict[tuple[int, int], NDArray[Any]] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, contents),) = value.items()
        simple: dict[str, Any] = {
            "float": float,
            "tuple": tuple,
            "mapping": dict,
            "bytes": base64.b64decode,
        }
        if kind in simple:
            return simple[kind](self.decode(contents))
        return getattr(self, f"_{kind}")(*(contents if kind == "array" else self.decode(contents)))

    def _array(self, dtype: str, shape: list[int], items: list[Any]) -> NDArray[Any]:
        return np.array(items, dtype).reshape(shape)

    def _texts(self, places: NDArray[Any], texts: list[Any]) -> NDArray[Any]:
        return np.array(texts, dtype=object)[places]

    def _column(self, dtype: str, shape: list[int], column: int) -> NDArray[Any]:
        from regpipe.store.parquet import read_column

        length = math.prod(shape)
        if (length, column) not in self.read:
            array = read_column(_part(self.path, length), column, np.dtype(dtype))
            self.read[length, column] = array.reshape(shape)
        return self.read[length, column]

    def _record(self, module: str, name: str, fields: dict[str, Any]) -> Any:
        kind = getattr(importlib.import_module(module), name, None) if module in _MODULES else None
        if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
            raise StoreError(f"{self.path.name} holds an unknown record, {name}.")
        return kind(**fields)

    def _table(self, rows: int, columns: list[Any]) -> Any:
        import pandas as pd

        contents = {}
        for position, (_, array, values, dtype) in enumerate(columns):
            if values is None:
                contents[position] = array
            else:  # the code of a missing value is -1, which picks the None
                cells = np.array([*values, None], dtype=object)[array]
                contents[position] = pd.Series(cells, dtype=dtype)
        table = pd.DataFrame(contents, index=pd.RangeIndex(rows))
        table.columns = [column[0] for column in columns]
        return table
