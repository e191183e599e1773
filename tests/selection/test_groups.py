"""Groups choose one model between them."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from benchmarks.verdicts import stacked
from regpipe.config.check import dataset_from_keys
from regpipe.config.fits import fits_of
from regpipe.config.schema import Settings
from regpipe.data.load import from_frame
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude

X = np.linspace(0, 10, 20)
BEND = (X - 5) ** 2 - np.mean((X - 5) ** 2)
BEND /= np.linalg.norm(BEND)  # a multiple of this is so many standard errors of a parabola


def noise(groups, n=20, seed=0):
    return np.random.default_rng(seed).normal(size=(groups, n))


def compare(y, x=X, **keys):
    return regpipe.compare(stacked(y, x=x), x="x", y="y", group_by="trial", **keys)


def chosen(table):
    return table.loc[table["selected"], "fit"].value_counts().to_dict()


def tables(frame, **keys):
    spec = dataset_from_keys({"x": "x", "y": "y"} | keys)
    [data] = from_frame(frame, spec)
    return conclude(data, spec, assess(data, spec, Settings(), list(fits_of(spec)))).tables


def test_indomethacin_needs_two_compartments_in_every_subject():
    frame = pd.read_csv("data/indometh.csv")
    fits = {"one": {"model": "A*exp(-k*time)"}, "two": {"model": "A*exp(-k*time) + B*exp(-m*time)"}}
    keys = {"x": "time", "y": "conc", "group_by": "Subject", "fits": fits}
    assert chosen(regpipe.compare(frame, **keys)) == {"two": 6}
    assert "one" in chosen(regpipe.compare(frame, **keys, select="each"))


def test_groups_add_up_evidence_that_each_alone_lacks():
    y = X + 2 * BEND + noise(20)
    assert list(chosen(compare(y, max_degree=3))) == ["poly2"]
    assert chosen(compare(y, max_degree=3, select="each"))["poly1"] >= 8


@pytest.mark.parametrize("groups", [2, 3, 6, 30, 2000])
def test_no_number_of_groups_buys_a_needless_term(groups):
    trials = 40 if groups < 100 else 1
    choices = [chosen(compare(X + noise(groups, seed=k), max_degree=3)) for k in range(trials)]
    assert np.mean([list(choice) == ["poly1"] for choice in choices]) >= 0.9


def test_a_few_odd_groups_are_flagged_and_do_not_move_the_choice():
    y = X + noise(20)
    y[[3, 11]] += 60 * BEND
    found = tables(stacked(y, x=X), group_by="trial", max_degree=3)
    assert chosen(found["fits"]) == {"poly1": 18}
    odd = found["findings"].query("check == 'odd_group'")
    assert odd[["group", "fit"]].to_numpy().tolist() == [["3", "poly1"], ["11", "poly1"]]


@pytest.mark.parametrize("seed", range(4))
def test_a_dead_well_is_not_fine(seed):
    y = 20 / (1 + np.exp(5 - X)) + noise(12, seed=seed)
    y[7] = noise(1, seed=99 + seed)
    fits = {"line": {"model": "line"}, "growth": {"model": "c + A/(1 + exp((m - x)/w))"}}
    table = compare(y, fits=fits)
    assert list(chosen(table)) == ["growth"]
    assert not table.query("group == '7'")["selected"].any()


def test_a_model_that_most_groups_reject_is_selected_in_none():
    assert chosen(compare(X + 7 * BEND + noise(30), fits={"line": {}})) == {}


@pytest.mark.parametrize("select", ["together", "each"])
@pytest.mark.parametrize(("spread", "winner"), [(0, "common"), (0.3, "apart")])
def test_a_shared_fit_is_chosen_for_all_or_none(select, spread, winner):
    y = (1 + spread * noise(10, 1, seed=5)) * X + noise(10)
    fits = {"apart": {}, "common": {"shared": "b1"}}
    assert list(chosen(compare(y, fits=fits, select=select))) == [winner]


def test_the_p_value_of_a_correlation_is_qualified_where_the_errors_are_not_independent():
    frame = pd.read_csv("data/lake_huron.csv").set_axis(["x", "y"], axis=1)
    fits = {"plain": {}, "drift": {"method": "gp", "kernel": "exponential", "nugget": False}}
    assert "overstate" in tables(frame, fits=fits)["correlations"]["summary"].item()
    straight = pd.DataFrame({"x": X, "y": X + noise(1)[0]})
    assert "overstate" not in tables(straight, fits=fits)["correlations"]["summary"].item()
