import pytest

from regpipe.config.schema import DatasetSpec
from regpipe.data.load import load
from regpipe.data.read.files import first_cells
from regpipe.data.read.kinds import kind_of


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file, and loads its first response."""

    def read(content=None, **keys):
        keys = {"file": "data.csv", "x": "x", "y": "y"} | keys
        if content is not None:
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / keys["file"]).write_bytes(data)
        return load("data", DatasetSpec(**keys), tmp_path, 1)[0]

    return read


@pytest.fixture
def describe(tmp_path):
    """The kind of each column of a file, which is read with no names to go by."""

    def describe(file):
        cells = first_cells(tmp_path / file, DatasetSpec())
        return {name: kind_of(column) for name, column in cells.items()}

    return describe
