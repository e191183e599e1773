"""A spread of the audit's cells, and the audit's own power to find a fault."""

from dataclasses import replace
from itertools import combinations

import pytest

from benchmarks import cells
from benchmarks.audit import Audit, chosen
from benchmarks.cells import Cell, balanced_cells, every_cell, subjects
from regpipe.config.methods import METHODS

# One cell of each subject, whose twelve designs take turns.
SPREAD = [cell for k, cell in enumerate(balanced_cells()) if k % 12 == 5 * (k // 12) % 12]
# Designs that are hard for one method or noise.
HARD = [
    "ml x_error default line 30 spaced zero",
    "ml limits default line 300 replicated zero",
    "ml poisson default decay 8 logarithmic zero",
    "ml growing default line 8 logarithmic zero",
    "ml even default root 30 logarithmic offset",
    "gp even default line 30 spaced zero",
    "lad even default line 8 logarithmic zero",
    "spline even default peak 30 gapped zero",
]
# A stated limit: eight points often cannot show that their scatter grows.
SPREAD = [cell for cell in SPREAD if (cell.noise, cell.n) != ("found", 8)]
QUICK = dict.fromkeys([*SPREAD, *(cell for name in HARD for cell in chosen(name.split()))])


@pytest.mark.parametrize("cell", QUICK, ids=str)
def test_intervals_cover_and_right_models_pass(cell):
    audit = Audit(cell, effort=0.25)
    assert not audit.failures, str(audit)


def test_every_name_chooses_one_cell():
    assert [str(cell) for name in HARD for cell in chosen(name.split())] == HARD


def test_a_new_method_joins_the_audit(monkeypatch):
    monkeypatch.setitem(METHODS, "another", replace(METHODS["huber"], title="another loss"))
    assert {cell.method for cell in balanced_cells()} == set(METHODS)
    assert ("another", "tails", "default") in subjects()


def test_any_two_factors_meet_at_all_their_levels():
    def pairs(some):
        return {(cell[:3], pair) for cell in some for pair in combinations(cell[3:], 2)}

    assert pairs(balanced_cells()) == pairs(every_cell())


def test_bars_that_are_half_the_scatter_fail(monkeypatch):
    monkeypatch.setitem(cells.NOISES, "bars", cells.Noise(cells.even, {"y_error": 1}))
    audit = Audit(Cell("wls", "bars", "default", "line", 30, "spaced", "zero"))
    assert audit.failures == ["parameter", "curve", "new", "warned", "rejected"]
    # An interval of 1.96 halved standard errors holds 67.3%.
    assert audit.worst("new").value == pytest.approx(0.673, abs=0.02)


def test_a_plainly_wrong_model_does_not_pass():
    audit = Audit(Cell("ml", "even", "default", "line", 30, "spaced", "zero"))
    assert audit.worst("passed").value == 0
