import json

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def classic(reference):
    """A published dataset by name, with its reference fits."""
    folder = reference / "classic"
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["datasets"]
    return lambda name: (pd.read_csv(folder / f"{name}.csv"), expected[name]["fits"])
