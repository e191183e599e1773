"""The search through `regpipe.fit`, on laboratory formulas and on cases that others get wrong."""

import json

import numpy as np
import pandas as pd
import pytest

import regpipe
from benchmarks import formulas
from benchmarks.laboratory import HELD_OUT, TUNED


def test_laboratory_formulas_need_no_start():
    table = formulas.outcomes((*TUNED, *HELD_OUT), 2, formulas.by_regpipe)
    assert table.reached.all(), table[~table.reached]
    assert not table.silent.any(), table[table.silent]


@pytest.mark.parametrize("name", ["Gompertz over a baseline", "Fano line"])
def test_the_seed_does_not_matter(name):
    law = next(law for law in (*TUNED, *HELD_OUT) if law.name == name)
    table = formulas.by_seed(law, repeats=4, seeds=4)
    assert not (table.differs | table.doubted).any()


def fitted_case(reference, name, method="ols", **keys):
    cases = json.loads((reference / "cases" / "cases.json").read_text(encoding="utf-8"))
    case = next(case for case in cases if case["name"] == name)
    frame = pd.read_csv(reference / "cases" / case["file"])
    fit = regpipe.fit(frame, x="x", y="y", model=case["model"], method=method, **keys)
    return case["expected"], fit.coefficients.set_index("parameter"), fit.statistics.iloc[0]


@pytest.mark.parametrize(
    ("name", "keys"),
    [("formula_square", {}), ("decay_no_start", {"y_error": "sy", "method": "wls"})],
)
def test_cases_that_other_tools_get_wrong(reference, name, keys):
    expected, table, row = fitted_case(reference, name, **keys)
    assert row["status"] == "ok"
    assert table["estimate"].to_dict() == pytest.approx(expected["params"], rel=1e-6)
    assert table["std_error"].to_dict() == pytest.approx(expected["stderr"], rel=1e-5)


def test_parameters_that_cannot_be_told_apart_get_no_error(reference):
    expected, table, row = fitted_case(reference, "not_identifiable")
    A, b, k = table["estimate"]
    found = {"A_times_exp_b": A * np.exp(b), "k": k, "rss": row["rss"]}
    assert found == pytest.approx(expected["identifiable"], rel=1e-7)
    assert row["status"] == "doubtful"
    assert np.isfinite(table["std_error"]).tolist() == [False, False, True]
