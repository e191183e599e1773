"""Saves and loads what jobs hand each other: dataclasses that hold arrays and tables.

A result is a JSON document, with its long arrays beside it in an npz archive. It names no class,
so loading runs no code: the caller says what it expects, and pydantic builds that by annotation.
"""

import base64
import dataclasses
import json
from collections.abc import Hashable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter, ValidationError

from regpipe.store.documents import StoreError, atomically, read_document, write_document

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]

MOST_INLINE = 5_000  # values; a member of an archive costs more than a short array is worth
_TAG = "\0"  # the key of what JSON has no form for, since a column may have any printable name


def save(path: Path, value: Any) -> None:
    arrays: Arrays = {}
    text = json.dumps(value, default=partial(_encode, arrays))
    # Python writes NaN and Infinity, which are not JSON.
    document = json.loads(text, parse_constant=lambda name: {_TAG: ["float", name]})
    archive = path.with_suffix(".npz")
    if arrays:
        with atomically(archive) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
    write_document(path, document, [archive] if arrays else [])


def load(path: Path, kind: type[T]) -> T:
    arrays: Arrays = {}
    if path.with_suffix(".npz").exists():
        with np.load(path.with_suffix(".npz"), allow_pickle=False) as archive:
            arrays = dict(archive)
    document = read_document(path, object_hook=partial(_decode, arrays))
    try:
        return _adapter(cast(Hashable, kind)).validate_python([document])[0]
    except ValidationError as error:
        raise StoreError(f"{path.name} holds another kind of result ({error}).") from error


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """For a list of that kind, since pydantic takes no config for a bare dataclass."""
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def _encode(arrays: Arrays, value: Any) -> Any:
    """One level of a value that `json` does not know, in terms nearer to those that it does."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case np.generic():
            return value.item()
        case Mapping():
            return dict(value)
        case bytes():
            return {_TAG: ["bytes", base64.b64encode(value).decode()]}
        case np.ndarray() if value.dtype == object:  # texts, which mostly repeat
            items = value.ravel().tolist()
            codes = {text: code for code, text in enumerate(dict.fromkeys(items))}
            places = np.fromiter(map(codes.__getitem__, items), np.int32, len(items))
            return {_TAG: ["texts", places.reshape(value.shape), list(codes)]}
        case np.ndarray() if value.size <= MOST_INLINE:
            return {_TAG: ["inline", value.tobytes(), value.dtype.str, value.shape]}
        case np.ndarray():
            # Several responses share their predictors, which are stored once.
            name = next((name for name, one in arrays.items() if one is value), str(len(arrays)))
            arrays[name] = value
            return {_TAG: ["archived", name]}
    return _encode_table(value)


def _encode_table(table: Any) -> Any:
    import pandas as pd  # a job that only fits has no table, and does not pay for this

    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"A {type(table).__name__} cannot be stored.")
    columns: dict[str, Any] = {}
    for name, column in table.items():
        if isinstance(column.dtype, np.dtype) and column.dtype != object:
            columns[name] = column.to_numpy()
        else:
            codes, values = column.factorize()
            parts = codes.astype(np.int32), values.tolist(), str(column.dtype)
            columns[name] = {_TAG: ["column", *parts]}
    return {_TAG: ["table", columns]}


def _decode(arrays: Arrays, entry: dict[str, Any]) -> Any:
    match entry.get(_TAG):
        case ["float", name]:
            return float(name)
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["inline", contents, dtype, shape]:
            return np.frombuffer(contents, dtype).reshape(shape).copy()
        case ["archived", name]:
            return arrays[name]
        case ["texts", places, texts]:
            return np.array(texts, dtype=object)[places]
        case ["column", codes, values, dtype]:
            import pandas as pd

            # The code of a missing value is -1, which picks the None.
            return pd.array([*values, None], dtype=dtype).take(codes)
        case ["table", columns]:
            import pandas as pd

            return pd.DataFrame(columns, copy=False)
    return entry
