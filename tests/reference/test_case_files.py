"""Cases whose fault lies between the file and the tables, read from the files themselves."""

import json

import pytest
from numpy.testing import assert_allclose

from regpipe.config.schema import DatasetSpec, Settings
from regpipe.data.load import load
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude


def analysed(reference, name, **keys):
    folder = reference / "cases"
    cases = {case["name"]: case for case in json.loads((folder / "cases.json").read_text())}
    spec = DatasetSpec(
        file=f"{name}.csv", x="x", y="y", fits={"f": {"model": "a + b*x", "method": "ols"}}, **keys
    )
    [measured] = load(name, spec, folder, 1)
    conclusion = conclude(measured, spec, assess(measured, spec, Settings(), ["f"]))
    return conclusion.tables, cases[name]["expected"]


def test_groups_named_none_and_na_are_fitted(reference):
    tables, expected = analysed(reference, "group_named_none", group_by="g")
    assert tables["fits"]["group"].tolist() == ["None", "NA", "drug"]
    for group, rows in tables["coefficients"].groupby("group"):
        right = expected["groups"][group]
        assert_allclose(rows["estimate"], list(right["params"].values()), rtol=1e-9)
        assert_allclose(rows["std_error"], list(right["stderr"].values()), rtol=1e-9)


def test_spearman_on_five_points_is_exact(reference):
    tables, expected = analysed(reference, "spearman_small_n")
    row = tables["correlations"].iloc[0]
    assert row["spearman"] == pytest.approx(expected["rho"])
    assert row["spearman_p"] == pytest.approx(expected["p_two_sided"])
