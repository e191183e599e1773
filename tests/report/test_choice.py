"""The methods name the rule that really chose, from the real analysis."""

import numpy as np
import pandas as pd
import pytest

from regpipe.config.schema import Study
from regpipe.report import choice
from regpipe.report.render import render
from regpipe.selection import verdicts
from regpipe.selection.evidence import REJECTED_BY
from tests.report import samples, study
from tests.report.test_render import words

LINE, FLAT, BENT = ({"model": model} for model in ("line", "constant", "poly(2)"))
RULES = ("only candidate", "lack-of-fit", "5.5 per", "held-out error", "as simple", "trimmed mean")


@pytest.mark.parametrize(
    ("keys", "said", "rules"),
    [
        ({"fits": {"a": LINE}}, "independent Gaussian scatter of even size", ["only candidate"]),
        ({"fits": {"a": FLAT}}, "so no model was selected", ["only candidate", "lack-of-fit"]),
        ({"fits": {"a": LINE, "b": FLAT}}, "A constant failed a lack-of-fit", ["lack-of-fit"]),
        ({"fits": {"a": LINE, "b": BENT}}, "degree 2 did not lower the deviance", ["5.5 per"]),
        ({"fits": {"a": LINE, "b": {"method": "spline"}}}, "did not beat", ["held-out error"]),
        ({"fits": {"a": LINE, "b": LINE}}, "the selected fit was listed first", ["as simple"]),
        (
            {"fits": {"a": LINE, "b": BENT}, "group_by": "g", "y_error": 1},
            "Gaussian, with errors as given",
            ["5.5 per", "trimmed mean"],
        ),
        (
            {"fits": {"a": LINE, "b": FLAT}, "group_by": "g", "select": "each"},
            "for each group separately: a straight line in 2.",
            ["lack-of-fit"],
        ),
        (
            {"fits": {"a": LINE | {"shared": "b1"}, "b": LINE}, "group_by": "g"},
            "passed a test against separate values for each group",
            ["trimmed mean"],
        ),
    ],
)
def test_only_the_rules_that_decided_are_stated(tmp_path, keys, said, rules):
    x = np.linspace(0, 10, 40)
    y = 1 + 2 * x + np.random.default_rng(1).normal(size=40)
    pd.DataFrame({"x": x, "y": y, "g": np.arange(40) % 2}).to_csv(tmp_path / "d.csv", index=False)
    config = Study(datasets={"demo": {"file": "d.csv", "x": "x", "y": "y"} | keys})
    ((data, found),) = study.analyse(config, "demo", tmp_path)
    page = render(config, [samples.section(data, found)], samples.PROVENANCE)
    text = words(page, 'id="methods"', "</section>")
    assert said in text
    assert [rule for rule in RULES if rule in text] == rules


def test_every_rejection_and_tie_break_has_its_words():
    reasons = [*REJECTED_BY.values(), *(f"chosen as {tie}." for tie in verdicts._TIE_BREAKS)]
    assert len(set(map(choice._ground, reasons)) - {""}) == len(reasons)
