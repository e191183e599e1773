"""Opening the file that a dataset names."""

from pathlib import Path

import numpy as np
import pandas as pd

from regpipe.config.schema import DatasetSpec
from regpipe.data.frames import Frame
from regpipe.data.table import Source
from regpipe.types import Array


def open_source(file: str, spec: DatasetSpec, folder: Path) -> Source:
    return Frame(pd.read_csv(folder / file), spec, file)


def read_matrix(file: str, spec: DatasetSpec, folder: Path) -> Array:
    return np.loadtxt(folder / file, delimiter=",")


def column_kinds(path: Path) -> dict[str, str]:
    kinds = pd.read_csv(path).dtypes.items()
    return {name: "number" if kind.kind in "if" else "text" for name, kind in kinds}
