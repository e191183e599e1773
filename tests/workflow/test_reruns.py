"""A change reruns what depends on it, and nothing else; nothing stale stays."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import regpipe
from regpipe.store.documents import FORMAT
from tests.workflow.project import CHECKOUT, SNAKEMAKE, line_csv, line_data

ONE_DATASET = ["conclude", "data", "fit", "report"]


def test_nothing_changed_runs_no_job_and_imports_nothing_numerical(study):
    (study.folder / "line.csv").touch()
    shutil.rmtree(study.output / ".snakemake")
    before = study.stamps("report.html")
    study.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    outcome = study.succeed()
    assert (
        not outcome.steps
        and "Nothing to be done" in outcome.text
        and "measured: selected line" in outcome.text
    )
    imported = {line.split("|")[-1].strip() for line in outcome.text.splitlines()}
    # Snakemake imports numpy itself; every numerical module of regpipe imports regpipe.types.
    assert "regpipe.steps.plan" in imported and "regpipe.types" not in imported
    assert study.stamps("report.html") == before


def test_data_changed_under_its_old_size_and_timestamp_is_fitted_again(finished, study):
    path, others = study.folder / "line.csv", study.stamps("logs/*drawn*")
    old = path.stat()
    study.write("line.csv", line_csv(slope=3.0))
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert path.stat().st_size == old.st_size
    assert study.succeed().steps == ONE_DATASET
    assert study.slope() == pytest.approx(np.polyfit(*line_data(3.0), 1)[0], rel=1e-12)
    assert study.stamps("logs/*drawn*") == others != {}
    assert study.rows("fits", dataset="drawn") == finished.rows("fits", dataset="drawn")


def test_a_seed_from_the_command_line_draws_again_and_is_recorded(finished, study):
    assert study.succeed("--config", "seed=3").steps.count("data") == 1
    assert study.slope("drawn") != finished.slope("drawn")
    assert study.slope("measured") == finished.slope("measured")
    assert "seed=3" in study.report()


def test_nothing_of_a_removed_dataset_or_fit_stays(finished, study):
    config = (study.folder / "config.yaml").read_text()
    study.write("config.yaml", config[: config.index("  drawn:")])
    study.edit("      flat: {model: constant}\n", "")
    assert any(study.output.glob("figures/measured/*flat*"))
    assert study.succeed().steps == ["conclude", "fit", "report"]
    assert not [
        path for word in ("drawn", "flat") for path in study.output.glob(f"[a-z]*/**/*{word}*")
    ]
    assert {(row["dataset"], row["fit"]) for row in study.rows("coefficients")} == {
        ("measured", "line")
    }
    assert study.slope() == finished.slope()


def test_a_new_title_or_a_deleted_figure_needs_only_the_report(finished, study):
    study.edit("Two datasets", "Another title")
    assert study.succeed().steps == ["report"]
    assert "Another title" in study.report()
    shutil.rmtree(study.output / "figures/drawn")
    assert study.succeed().steps == ["report"]
    assert study.stamps("figures/*/*").keys() == finished.stamps("figures/*/*").keys()


def test_results_of_another_format_are_computed_again(finished, study):
    for path in study.output.glob("results/*drawn*.json"):
        path.write_text(path.read_text().replace(f'"format": {FORMAT}', '"format": 0', 1))
    study.edit("Two datasets", "Another title")
    assert study.succeed().steps == ONE_DATASET
    assert study.tables() == finished.tables()


@pytest.mark.parametrize(
    ("module", "refits"), [("figures/draw.py", False), ("models/base.py", True)]
)
def test_a_change_to_the_code_reruns_what_depends_on_it(study, tmp_path, module, refits):
    copy = tmp_path / "code/regpipe"
    shutil.copytree(Path(regpipe.__file__).parent, copy)
    study.import_first(copy.parent)
    with (copy / module).open("a") as file:
        file.write("# changed\n")
    outcome = study.call(SNAKEMAKE, "-n", "-s", CHECKOUT / "Snakefile")
    assert "drawing measured" in outcome.text, outcome
    assert ("Fitting" in outcome.text) == refits
