"""Opening the file that a dataset names, with the reader that its first bytes call for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regpipe.config.schema import DatasetSpec
from regpipe.data.covariance import check_size
from regpipe.data.names import find, matches
from regpipe.data.paths import is_glob, matching_files
from regpipe.data.read.delimited import DelimitedReader
from regpipe.data.read.frames import FrameReader
from regpipe.data.read.globs import GlobReader
from regpipe.data.read.keyed import KeyedReader
from regpipe.data.table import ColumnRequest, RawTable, TableReader
from regpipe.errors import InputError, suggest
from regpipe.types import Array

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAMPLED_ROWS = 2_000


def open_source(file: str, spec: DatasetSpec, folder: Path, hints: Sequence[str]) -> TableReader:
    """`hints` are names that the header probably holds."""

    def open_file(path: str) -> TableReader:
        return KeyedReader(FileReader(path, spec, folder, hints), spec)

    if not is_glob(file, folder):
        return open_file(file)
    if not (paths := matching_files(file, folder)):
        raise InputError(f"No file matches {file}. Paths are relative to the config file.")
    return GlobReader(file, paths, open_file)


def first_cells(path: Path, spec: DatasetSpec) -> dict[str, list[str]]:
    """The first rows, as text, of each column that can be named."""
    source = FileReader(str(path), spec, Path(), ())
    names = [name for name in source.columns if name and len(matches(name, source.columns)) == 1]
    labels = source.read(ColumnRequest((), tuple(names), sample=True)).labels if names else {}
    texts = {name: np.array([*column.names, ""], dtype=object) for name, column in labels.items()}
    return {name: texts[name][labels[name].codes[:_SAMPLED_ROWS]].tolist() for name in names}


def read_matrix(file: str, spec: DatasetSpec, folder: Path) -> Array:
    """A table of numbers, less any row and column that only label it."""
    source = FileReader(file, DatasetSpec(decimal=spec.decimal), folder, ("1",))
    check_size(len(source.columns) - 1, file)
    table = source.read(ColumnRequest(tuple(filter(None, source.columns))))
    columns = list(table.values.items())
    if len(columns) > 1 and np.isnan(columns[0][1].array).all():
        del columns[0]
    for name, values in columns:
        if values.unreadable or values.array.dtype.kind != "f":
            row = min(values.unreadable, default=0)
            raise InputError(f"{table.place(row)}: column {name} must hold a covariance.")
    matrix = np.column_stack([values.array for _, values in columns])
    # pandas numbers the columns, and the rows too unless it is told not to.
    if len(matrix) > 1 and np.isnan(matrix[0, 0]) and _is_numbering(matrix[0, 1:]):
        return matrix[1:, 1:]
    if len(matrix) == matrix.shape[1] + 1 and _is_numbering(matrix[0]):
        return matrix[1:]
    if matrix.shape[1] == len(matrix) + 1 and _is_numbering(matrix[:, 0]):
        return matrix[:, 1:]
    return matrix


def _is_numbering(values: Array) -> bool:
    return any(np.array_equal(values, np.arange(len(values)) + first) for first in (0, 1))


class FileReader:
    """One file of any format, whose faults all become an InputError."""

    def __init__(self, name: str, spec: DatasetSpec, folder: Path, hints: Sequence[str]) -> None:
        self.name, self.path = name, folder / name
        with self._faults():
            self.reader = self._open(spec, hints)
        self.columns = self.reader.columns

    def read(self, wanted: ColumnRequest) -> RawTable:
        with self._faults():
            return self.reader.read(wanted)

    def _open(self, spec: DatasetSpec, hints: Sequence[str]) -> TableReader:
        if not self.path.is_file():
            beside = self.path.parent.glob("*")
            hint = suggest(self.path.name, sorted(path.name for path in beside if path.is_file()))
            raise InputError(f"There is no file {self.name}. {hint}".strip())
        with self.path.open("rb") as stream:
            magic = stream.read(5)
        if magic[:4] in _WORKBOOKS:
            from regpipe.data.read.workbook import WorkbookReader

            return WorkbookReader(self.path, self.name, spec, hints)
        if magic == b"PAR1\x15":
            return ParquetReader(self.path, self.name, spec)
        return DelimitedReader(self.path, self.name, spec, hints)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self.name} cannot be read: {reason}") from None


class ParquetReader:
    """Its columns carry their own types, as those of a frame do."""

    def __init__(self, path: Path, name: str, spec: DatasetSpec) -> None:
        self.path, self.name, self.spec = path, name, spec
        self.columns = tuple(pq.read_schema(path).names)

    def read(self, wanted: ColumnRequest) -> RawTable:
        names = (*wanted.values, *wanted.labels)
        used = sorted({self.columns[find(name, self.columns, self.name)] for name in names})
        with pq.ParquetFile(self.path) as file:
            table = file.read(columns=used)
        # Without pandas' metadata an index stays a column, and integers with gaps stay integers.
        frame = table.replace_schema_metadata().to_pandas(types_mapper=pd.ArrowDtype)
        return replace(
            FrameReader(frame, self.spec, self.name).read(wanted),
            columns=self.columns,
            reading=(f"{self.name} was read as Parquet. Its lines are its rows, from 1.",),
        )
