"""Opening the file that a dataset names, with the reader that its first bytes call for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import matches
from regpipe.data.paths import is_glob, matching_files
from regpipe.data.read.delimited import DelimitedReader
from regpipe.data.read.globs import GlobReader
from regpipe.data.read.kinds import is_datum, is_missing, is_time
from regpipe.data.table import ColumnRequest, RawTable, TableReader
from regpipe.errors import InputError, suggest

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(file: str, spec: DatasetSpec, folder: Path, hints: Sequence[str]) -> TableReader:
    """`hints` are names that the header probably holds."""
    if not is_glob(file, folder):
        return FileReader(file, spec, folder, hints)
    if not (paths := matching_files(file, folder)):
        raise InputError(f"No file matches {file}. Paths are relative to the config file.")
    return GlobReader(file, paths, lambda path: FileReader(path, spec, folder, hints))


def column_kinds(path: Path) -> dict[str, str]:
    source = FileReader(str(path), DatasetSpec(), Path(), ())
    names = [name for name in source.columns if name and len(matches(name, source.columns)) == 1]
    labels = source.read(ColumnRequest((), tuple(names), sample=True)).labels
    return {name: _kind(labels[name].names[:1000]) for name in names}


def _kind(cells: Sequence[str]) -> str:
    known = [cell for cell in cells if not is_missing(cell)]
    if 2 * sum(map(is_datum, known)) <= len(known):
        return "text"
    return "date" if 2 * sum(map(is_time, known)) > len(known) else "number"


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
            from regpipe.data.read.parquet import ParquetReader

            return ParquetReader(self.path, self.name, spec)
        return DelimitedReader(self.path, self.name, spec, hints)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self.name} cannot be read: {reason}") from None
