"""regpipe as a module of another workflow, one of whose rules makes the data."""

import hashlib
import os

import numpy as np
import pytest

from tests.workflow.project import SNAKEMAKE, Project, line_csv, line_data

PARENT = """\
import regpipe

configfile: "parent.yaml"

rule everything:
    input: "slopes.csv", "reports/report.html"

module regression:
    snakefile: regpipe.SNAKEFILE
    config: config["regression"]

use rule * from regression as regression_*

use rule fit from regression as regression_fit with:
    priority: 1

rule measure:
    input: "raw.csv"
    output: "made here/line.csv"
    shell: "cp {input} {output:q}"

rule slopes:
    input: "reports/tables/coefficients.csv"
    output: "slopes.csv"
    shell: "cp {input} {output}"
"""

CONFIG = """\
regression:
  datasets:
    measured: {file: made here/line.csv, x: time, y: volts, fits: {line: {model: line}}}
    other: {file: other.csv, x: time, y: volts, fits: {line: {model: line}}}
"""

ONE_DATASET = [f"regression_{step}" for step in ("conclude", "data", "fit", "report")]


def snakemake(project, *options):
    outcome = project.call(SNAKEMAKE, "--cores", "2", "--scheduler", "greedy", *options)
    assert outcome.code == 0, outcome
    return outcome


def slope_of(true_slope):
    return pytest.approx(np.polyfit(*line_data(true_slope), 1)[0], rel=1e-12)


@pytest.fixture
def parent(tmp_path):
    project = Project(tmp_path / "their workflow")
    files = {"Snakefile": PARENT, "parent.yaml": CONFIG}
    for name, text in (files | dict.fromkeys(["raw.csv", "other.csv"], line_csv())).items():
        project.write(name, text)
    return project


@pytest.mark.slow
def test_a_module_fits_what_another_rule_makes_and_follows_its_changes(parent):
    assert "measured: selected line" in snakemake(parent).text
    assert parent.slope() == slope_of(2)
    assert hashlib.sha256(line_csv().encode()).hexdigest()[:12] in parent.report()
    assert not snakemake(parent).steps

    table = parent.output / "tables/coefficients.csv"
    table.write_text("my edits")
    others = parent.stamps("logs/*other*")
    parent.write("raw.csv", line_csv(slope=3.0))
    steps = set(snakemake(parent).steps) - {"regression_edited"}
    assert steps == {"everything", "measure", *ONE_DATASET, "slopes"}
    assert parent.stamps("logs/*other*") == others != {}
    assert parent.slope() == slope_of(3)
    assert (parent.folder / "slopes.csv").read_bytes() == table.read_bytes()
    assert table.with_stem("coefficients.edited-1").read_text() == "my edits"

    # Snakemake by itself would see neither an older file nor, with this option, a new title.
    parent.write("other.csv", line_csv(slope=4.0))
    os.utime(parent.folder / "other.csv", (1e9, 1e9))
    parent.edit("  datasets:", "  title: Another title\n  datasets:", "parent.yaml")
    steps = snakemake(parent, "--rerun-triggers", "mtime").steps
    assert steps == ["everything", *ONE_DATASET, "slopes"]
    assert parent.slope("other") == slope_of(4) and "Another title" in parent.report()

    table.write_text("more edits")
    snakemake(parent, "--delete-all-output", "everything", "regression_all")
    assert table.read_text() == "more edits" and not (parent.output / "report.html").exists()
    assert not list(parent.output.glob("figures/*/*"))


def test_a_module_moves_with_its_prefix_and_its_rule_all_fails_on_a_refusal(parent):
    parent.edit("    config: ", '    prefix: "part"\n    config: ', "Snakefile")
    parent.write("parent.yaml", "regression: {datasets: {a: {file: a.csv, x: time, y: vols}}}")
    parent.write("part/a.csv", line_csv())
    outcome = parent.call(SNAKEMAKE, "--cores", "1", "--scheduler", "greedy", "regression_all")
    assert outcome.code == 1 and "a: refused" in outcome.text, outcome
    assert "volts" in (parent.folder / "part/reports/report.html").read_text()


def test_a_mistake_in_the_modules_config_stops_only_what_needs_the_module(parent):
    parent.edit("  datasets:", "  sed: 4\n  datasets:", "parent.yaml")
    outcome = parent.call(SNAKEMAKE, "--cores", "1")
    assert outcome.code == 1 and "Did you mean 'seed'?" in outcome.text
    assert "Traceback" not in outcome.text
    assert snakemake(parent, "measure").steps == ["measure"]
