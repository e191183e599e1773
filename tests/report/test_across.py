"""What the report says of the groups against the reference, and of their mean."""

import re
import subprocess
import sys

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

import regpipe
from benchmarks.verdicts import stacked
from regpipe.config.schema import Study
from regpipe.data.load import load
from regpipe.report.render import render
from regpipe.tables import assess
from regpipe.tables.conclude import conclude
from tests.report import samples
from tests.report.test_render import first_screen

X = np.linspace(0, 5, 30)
KEYS = {"x": "x", "y": "y", "group_by": "trial", "y_error": 0.3}


def lines(slopes, labels=None):
    y = np.random.default_rng(1).normal(np.array(slopes, float)[:, None] * X, 0.3)
    return stacked(y, x=X).replace({"trial": dict(enumerate(labels or ()))})


@pytest.fixture
def report(tmp_path):
    def run(frame, model="a + b*x", confidence=0.95, **keys):
        frame.to_csv(tmp_path / "data.csv", index=False)
        dataset = {"file": "data.csv", "fits": {"f": {"model": model}}} | KEYS | keys
        study = Study(datasets={"demo": dataset}, confidence=confidence)
        spec = study.datasets["demo"]
        [data] = load("demo", spec, tmp_path, 1)
        parts = [assess.assess(data, spec, study, ["f"], shard, 2)[0] for shard in range(2)]
        found = conclude(data, spec, parts, confidence)
        return found.tables, render(study, [samples.section(data, found)], samples.PROVENANCE)

    return run


def test_a_few_groups_get_a_sentence_each(report):
    frame = lines([2, 4.2, 3, 3], ["control", "drug", "B", "lost"]).drop(
        index=[61, *range(91, 120)]
    )
    tables, page = report(frame, reference="control", confidence=0.9)
    text = first_screen(page)
    assert re.search(r"In drug, a differs from the control’s by \S+ \(90%: \S+ to \S+\);", text)
    assert re.search(
        r"b is 2\.\d+ times the control’s \(90%: 2\.\d+ to 2\.\d+\)\. In group B,", text
    )
    assert "Group lost is not compared: its fit failed." in text
    fit = regpipe.fit(frame, **KEYS, model="a + b*x", reference="control", confidence=0.9)
    for name in ("contrasts", "population", "covariances"):
        assert_allclose(*(t.select_dtypes("number") for t in (tables[name], getattr(fit, name))))
    assert "times the control’s" in fit._repr_html_()
    text = first_screen(report(frame, reference="lost")[1])
    assert "Nothing is compared with the reference, lost: its fit failed." in text


def test_a_position_has_a_difference_and_no_ratio(report):
    frame = lines([2, 2]).assign(x=lambda rows: rows["x"] + 10 + 5 * rows["trial"])
    text = first_screen(report(frame, "b*(x - onset)", reference=0)[1])
    assert re.search(r"onset differs from that of group 0 by (4\.9|5\.0)", text)


def test_many_groups_are_summarised_without_the_odd_one(report):
    frame = lines([2, 2, 2, 2, 2, 1, 3, 4, 50])
    frame.loc[frame["trial"] == 8, "y"] += 30 * np.sin(X)
    tables, page = report(frame, reference=0)
    text = first_screen(page)
    assert tables["population"]["groups"].tolist() == [8, 8]
    assert re.search(r"Mean: a = .* b = 2\.2\d \(95%: 1\.\d+ to \d\.\d+; spread 0\.\d+\)", text)
    assert "Groups left out: 1 that the fit does not suit." in text
    assert "b is above that of group 0 in 2 of 7 groups, and below it in 1" in text
    assert "It differs most in group 7" in text
    ranges = page.partition("<h5>By group</h5>")[2].partition("</table>")[0]
    assert max(map(float, re.findall(r'data-value="(.*?)"', ranges))) == pytest.approx(4, abs=0.2)


def test_the_covariances_are_bounded_and_the_report_says_so(report, monkeypatch):
    monkeypatch.setattr(assess, "MOST_COVARIANCES", 9)
    tables, page = report(lines([2, 3, 4]))
    assert tables["covariances"]["group"].tolist() == ["0"] * 4 + ["1"] * 4
    assert "holds only the first 2 of 3 groups" in page


def test_check_names_a_reference_that_no_group_has(tmp_path):
    lines([2, 3], ["control", "drug"]).to_csv(tmp_path / "data.csv", index=False)
    dataset = {"file": "data.csv", "reference": "contol"} | KEYS
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"datasets": {"demo": dataset}}))
    command = [sys.executable, "-c", "from regpipe.cli import main; exit(main())", "check"]
    done = subprocess.run([*command, tmp_path / "config.yaml"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "demo.reference: No group is called 'contol'. Did you mean 'control'?" in done.stderr
