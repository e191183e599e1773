"""The plain path from a config to a report."""

import html
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from regpipe.results import KEYS, TABLES
from regpipe.store.documents import FORMAT
from tests.workflow.project import (
    CHECKOUT,
    ONE_FILE,
    REGPIPE,
    SNAKEMAKE,
    Project,
    line_csv,
    line_data,
)


def test_the_tables_hold_the_fit_at_full_precision(finished):
    slope, intercept = np.polyfit(*line_data(), 1)
    assert finished.slope() == pytest.approx(slope, rel=1e-13)
    (row,) = finished.rows("predictions", dataset="measured", fit="line")
    assert (row["time"], row["extrapolated"]) == ("2.5", "false")
    assert float(row["estimate"]) == pytest.approx(intercept + 2.5 * slope, rel=1e-13)
    (row,) = finished.rows("fits", dataset="measured", selected="true")
    assert (row["fit"], row["n"], row["group"], row["chi2"]) == ("line", "20", "", "")


def test_the_output_has_every_table_and_versioned_results(finished):
    for name, columns in TABLES.items():
        header = finished.tables()[f"{name}.csv"].decode().splitlines()[0].split(",")
        assert [column for column in header if column != "time"] == [*KEYS, *columns]
    assert "Two datasets" in finished.report()
    assert all(any(finished.output.glob(f"figures/{name}/*.svg")) for name in ("measured", "drawn"))
    results = list(finished.output.glob("results/*"))
    assert {path.suffix for path in results} <= {".json", ".npz"}
    documents = [json.loads(path.read_text()) for path in results if path.suffix == ".json"]
    assert {document["format"] for document in documents} == {FORMAT}


def test_snakemake_in_the_checkout_runs_a_config_from_anywhere(finished, tmp_path):
    project = Project(tmp_path / "else {where}")
    project.write("line.csv", line_csv())
    project.write("trial.yaml", ONE_FILE)
    project.output = project.folder / "reports/trial"
    command = [SNAKEMAKE, "--configfile", project.folder / "trial.yaml"]

    dry = project.call(*command, "-n", cwd=CHECKOUT)
    assert dry.code == 0 and "Reading measured" in dry.text, dry
    assert not (project.output / "results").exists()

    target = os.path.relpath(project.output / "report.html", CHECKOUT)
    outcome = project.call(SNAKEMAKE, target, *command[1:], cwd=CHECKOUT)
    assert outcome.code == 0, outcome
    assert outcome.text.splitlines()[-1] == f"Report: {project.output / 'report.html'}"
    assert "measured: selected line" in outcome.text and len(outcome.text.splitlines()) <= 7
    (row,) = project.rows("coefficients", parameter="b1")
    assert f"b1 = {project.slope():.3f} ± {float(row['std_error']):.3f}" in outcome.text
    assert {row["dataset"] for row in project.rows("fits")} == {"measured"}
    assert project.slope() == finished.slope()


@pytest.mark.slow
def test_forcing_every_job_on_one_core_gives_the_same_bytes(finished, study):
    outcome = study.succeed("-F", "--cores", "1")
    assert outcome.steps == ["conclude", "conclude", "data", "data", "fit", "fit", "report"]
    assert study.tables() == finished.tables()


@pytest.mark.slow
def test_shards_change_no_byte_and_finished_ones_are_not_run_again(grouped, tmp_path):
    project = grouped.copy(tmp_path / "study")
    assert project.succeed("--config", "shards=3").steps.count("fit") == 3
    assert project.tables() == grouped.tables()
    assert [row["group"] for row in project.rows("fits")] == [f"w{i}" for i in range(1_200)]

    for pattern in ("fit-*[0-9a-f].json", "conclude-*[0-9a-f].json"):
        next(p for p in project.output.glob(f"results/{pattern}") if ".job" not in p.name).unlink()
    (project.output / "report.html").unlink()
    assert project.succeed("--config", "shards=3").steps == ["conclude", "fit", "report"]
    assert project.tables() == grouped.tables()


def test_an_output_folder_of_version_0_1_0_is_taken_over_with_nothing_lost(finished, tmp_path):
    """The archive is what that version wrote for the same config and data."""
    project = Project(tmp_path, ONE_FILE)
    shutil.unpack_archive(Path(__file__).with_name("output-0.1.0.zip"), tmp_path)
    old = set(project.output.glob("results/*"))
    edited = (project.output / "tables/fits.csv").read_text() + "my note\n"
    own = ["notes.txt", "tables/mine.csv", "figures/measured/mine.svg", "results/mine.parquet"]
    for name, text in {"tables/fits.csv": edited, **dict(zip(own, own, strict=True))}.items():
        project.write(f"reports/{name}", text)
    assert "fits.edited-1.csv" in project.succeed().text
    assert [path.read_text() for path in project.output.rglob("*.edited-*")] == [edited]
    assert [(project.output / name).read_text() for name in own] == own
    assert project.slope() == finished.slope() and old and not any(map(Path.exists, old))


def test_a_first_config_runs_as_it_is_and_finds_the_law(tmp_path):
    project = Project(tmp_path)
    enzyme = (CHECKOUT / "data" / "puromycin.csv").read_text()
    project.write("run #1: it's.csv", enzyme.replace("conc,rate", "S (ppm),Rate: v [1/min]"))
    assert project.call(REGPIPE, "init", "run #1: it's.csv").code == 0
    project.succeed()
    (row,) = project.rows("fits", selected="true")
    assert (row["model"], row["response"]) == ("michaelis_menten", "Rate: v [1/min]")
    rows = project.rows("coefficients", fit=row["fit"], kind="fitted")
    found = {one["parameter"]: float(one["estimate"]) for one in rows}
    assert found == pytest.approx({"Vmax": 212.6837, "Km": 0.0641212}, rel=1e-5)  # R's nls


@pytest.mark.slow
def test_text_stays_text(tmp_path):
    names = ["../up {x} $(touch hit) `touch hit`; 'a\" <b>", "=SUM(A1) Größe 温度"]
    title, fit = "<script>alert(1)</script> & {{ 7*7 }} $x$", "@fit/../{y} $HOME"
    dataset = {"file": "a $b {c}.csv", "x": "time", "y": "volts", "fits": {fit: {"model": "line"}}}
    config = {"title": title, "output": "out {put} $x", "datasets": dict.fromkeys(names, dataset)}
    project = Project(tmp_path / "inner", json.dumps(config))
    project.write(dataset["file"], line_csv())
    project.output = project.folder / config["output"]
    project.succeed()

    assert [(row["dataset"], row["fit"]) for row in project.rows("fits")] == [
        (names[0], "'" + fit),
        ("'" + names[1], "'" + fit),
    ]
    assert "<script>alert" not in project.report()
    assert all(text in html.unescape(project.report()) for text in (title, fit, *names))
    assert len(list(project.output.glob("figures/*"))) == 2
    assert not list(tmp_path.rglob("hit"))
    assert [path.name for path in tmp_path.iterdir()] == ["inner"]
    written = {path.name for path in project.folder.iterdir()} - {".snakemake", "line.csv"}
    assert written == {"config.yaml", dataset["file"], config["output"]}
