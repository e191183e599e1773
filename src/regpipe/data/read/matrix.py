"""A covariance matrix from a file."""

from pathlib import Path

import numpy as np

from regpipe.config.schema import DatasetSpec
from regpipe.data.covariance import check_size
from regpipe.data.read.files import FileReader
from regpipe.data.table import ColumnRequest
from regpipe.errors import InputError
from regpipe.types import Array


def read_matrix(file: str, spec: DatasetSpec, folder: Path) -> Array:
    """A table of numbers, less any row and column that only label it."""
    source = FileReader(file, DatasetSpec(decimal=spec.decimal), folder, ("1",))
    check_size(len(source.columns) - 1, file)
    table = source.read(ColumnRequest(tuple(filter(None, source.columns))))
    columns = list(table.values.items())
    if len(columns) > 1 and np.isnan(columns[0][1].array).all():
        del columns[0]
    for name, values in columns:
        if len(values.unreadable) or values.array.dtype.kind != "f":
            row = min(values.unreadable, default=0)
            raise InputError(f"{table.place(row)}: column {name} must hold a covariance.")
    matrix = np.column_stack([values.array for _, values in columns])
    # pandas numbers the columns, and the rows too unless it is told not to.
    if len(matrix) > 1 and np.isnan(matrix[0, 0]) and _is_numbering(matrix[0, 1:]):
        return matrix[1:, 1:]
    if len(matrix) == matrix.shape[1] + 1 and _is_numbering(matrix[0]):
        return matrix[1:]
    return (
        matrix[:, 1:]
        if matrix.shape[1] == len(matrix) + 1 and _is_numbering(matrix[:, 0])
        else matrix
    )


def _is_numbering(values: Array) -> bool:
    return any(np.array_equal(values, np.arange(len(values)) + first) for first in (0, 1))
