"""A Parquet file, whose columns carry their own types."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import find
from regpipe.data.read.frames import FrameReader
from regpipe.data.table import ColumnRequest, RawTable


class ParquetReader:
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
