"""Equally long numeric arrays as the columns of a Parquet file, a slab at a time.

Buffers are handed over directly, since pyarrow's conversions import pandas and copy the data.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

SLAB = 1 << 19


def write_columns(path: Path, arrays: Sequence[NDArray[Any]]) -> None:
    # Arrow packs booleans into bits, so they go as bytes.
    columns = [
        array.reshape(-1).view("u1" if array.dtype == bool else array.dtype) for array in arrays
    ]
    schema = pa.schema([(str(i), pa.from_numpy_dtype(c.dtype)) for i, c in enumerate(columns)])
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with path.open("wb") as file, pq.ParquetWriter(file, schema, **options) as writer:
        for start in range(0, len(columns[0]), SLAB):
            slabs = [np.ascontiguousarray(column[start : start + SLAB]) for column in columns]
            chunks = [
                pa.Array.from_buffers(kind, len(slab), [None, pa.py_buffer(slab)])
                for kind, slab in zip(schema.types, slabs, strict=True)
            ]
            writer.write_table(pa.Table.from_arrays(chunks, schema=schema), row_group_size=SLAB)


def read_column(path: Path, column: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    with path.open("rb") as file:
        table = pq.ParquetFile(file)
        array, start = np.empty(table.metadata.num_rows, dtype), 0
        for group in range(table.num_row_groups):
            for chunk in table.read_row_group(group, [str(column)], use_threads=False)[0].chunks:
                offset, end = chunk.offset * dtype.itemsize, start + len(chunk)
                array[start:end] = np.frombuffer(chunk.buffers()[1], dtype, len(chunk), offset)
                start = end
    return array
