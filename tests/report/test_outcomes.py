"""The conclusion where there is no one selected fit: several winners, quantiles, or failure."""

import re

import numpy as np
import pandas as pd
import pytest

from regpipe.config.schema import Study
from regpipe.report.render import render
from regpipe.report.summary import summary_lines
from tests.report import samples, study
from tests.report.test_render import first_screen

X = np.linspace(0.5, 10, 24)
RIVALS = {"straight": {"model": "line"}, "decay": {"model": "A*exp(-x/tau)"}}


def analysed(folder, curves, x=X, **keys):
    rng = np.random.default_rng(2)
    parts = [
        pd.DataFrame({"g": f"s{at}", "x": x, "y": rng.normal(y, 0.3)})
        for at, y in enumerate(curves)
    ]
    pd.concat(parts).to_csv(folder / "d.csv", index=False)
    keys |= {"group_by": "g"} if len(curves) > 1 else {}
    config = Study(datasets={"d": {"file": "d.csv", "x": "x", "y": "y", "noise": "even"} | keys})
    data, found = next(study.analyse(config, "d", folder))
    sections = [samples.section(data, found)]
    page = render(config, sections, samples.PROVENANCE)
    return found.tables, page, "\n".join(summary_lines(sections))


def test_each_winner_is_summarised_over_the_groups_that_it_suits(tmp_path):
    curves = [2 * X, 50 * np.exp(-X / 3)] * 4
    tables, page, lines = analysed(tmp_path, curves, fits=RIVALS, select="each")
    means = tables["population"].set_index("parameter").loc[["b1", "tau"]]
    assert means["groups"].tolist() == [4, 4]
    assert means["mean"].tolist() == pytest.approx([2, 3], abs=0.05)
    medians = [float(re.search(rf"{name} = (\S+)", lines)[1]) for name in ("b1", "tau")]
    assert medians == pytest.approx([2, 3], abs=0.05)
    text = first_screen(page)
    assert text.count("selected in 4 groups") == text.count("4 that the fit does not suit") == 2


def test_a_group_is_quoted_with_its_own_winner_alone(tmp_path):
    _, page, lines = analysed(tmp_path, [2 * X, 50 * np.exp(-X / 3)], fits=RIVALS, select="each")
    assert re.findall(r"(\w+) in (s\d):", lines) == [("straight", "s0"), ("decay", "s1")]
    assert re.findall(r"(straight|decay) ?,|(s\d):", first_screen(page)) == [
        ("straight", ""),
        ("", "s0"),
        ("decay", ""),
        ("", "s1"),
    ]


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("levels", [[0.8], [0.2, 0.8]])
def test_outer_quantiles_by_themselves_are_a_result(tmp_path, levels, groups):
    fits = {f"q{at}": {"method": "quantile", "quantile": q} for at, q in enumerate(levels)}
    _, page, lines = analysed(tmp_path, [2 * X] * groups, fits=fits)
    assert lines.count("b1 = ") == groups * len(levels)
    assert not re.search("No candidate|not adequate|no adequate fit<|result needs", page)


def test_where_every_group_fails_the_summary_names_no_fit(tmp_path):
    *_, lines = analysed(tmp_path, [X[:2]] * 2, X[:2], fits={"f": {"model": "hill"}})
    assert lines.splitlines()[1].startswith("  failed. In 2 groups")
