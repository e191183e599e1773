"""Mistakes, crashes and interruptions."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from tests.workflow.project import (
    ONE_FILE,
    REGPIPE,
    STUDY,
    Project,
    finish,
    line_csv,
)


def visible(project):
    patterns = ("report.html", "tables/*", "figures/*/*")
    return [path for pattern in patterns for path in project.output.glob(pattern)]


def test_config_errors_stop_the_run_before_any_job_and_take_the_old_report(finished, study):
    study.edit("y: volts", "y: vols")
    study.edit("seed: 4", "sed: 4")
    study.edit("flat: {model: constant}", "flat: {model: a*time, start: {b: 1}}")
    outcome = study.run()
    assert outcome.code == 1 and not outcome.steps and "Traceback" not in outcome.text
    problems = outcome.text[outcome.text.index("There are 3 problems") :].splitlines()[1:]
    assert "line 2" in problems[0] and "Did you mean 'seed'?" in problems[0]
    assert "line 7" in problems[1] and "Did you mean 'volts'?" in problems[1]
    assert "line 10" in problems[2] and "'b'" in problems[2]
    assert not visible(study)

    study.write("config.yaml", STUDY)
    assert study.succeed().steps == ["report"]
    assert study.tables() == finished.tables()


def test_a_syntax_error_takes_the_old_report_from_the_folder_that_the_config_names(study):
    study.output = study.output.rename(study.folder / "elsewhere")
    study.write("config.yaml", STUDY + "  oops: [\noutput: elsewhere\n")
    outcome = study.run()
    assert outcome.code == 1 and "not valid YAML" in outcome.text
    assert not visible(study)


@pytest.mark.slow
def test_refusals_and_failed_fits_stop_nothing_else_and_fail_every_run(finished, study):
    study.write("typo.csv", line_csv().replace("\n3.0,", "\nthree,"))
    study.edit("      flat:", "      greedy: {model: poly(25)}\n      flat:")
    study.edit(
        "  drawn:",
        "  absent: {file: later.csv, x: time, y: volts, max_degree: 0}\n"
        "  typo: {file: typo.csv, x: time, y: volts}\n  drawn:",
    )
    first, again = study.run(), study.run()
    assert first.code == again.code == 1 and not again.steps
    for words in ("absent: refused", "typo: refused", "greedy: failed", "drawn: selected"):
        assert words in first.text and words in again.text
    assert "three" in study.report() and "later.csv" in study.report()
    assert [row["fit"] for row in study.rows("fits", status="failed")] == ["greedy"]
    assert study.slope() == finished.slope() and study.slope("drawn") == finished.slope("drawn")

    study.write("later.csv", line_csv())
    assert study.run().steps == ["conclude", "data", "fit", "report"]
    assert study.rows("fits", dataset="absent", status="ok")


@pytest.mark.slow
def test_a_crashed_job_shows_in_the_report_beside_all_that_finished(finished, study):
    study.edit("      flat:", "      wavy: {model: line, method: gp}\n      flat:")
    study.edit("  drawn:", "  lost: {file: line.csv, x: time, y: volts, max_degree: 0}\n  drawn:")
    study.inject("crash", "wavy on|Reading lost")
    outcome = study.run()
    assert outcome.code == 1 and "did not finish" in outcome.text
    assert "did not finish" in study.report()
    assert {row["dataset"] for row in study.rows("fits")} == {"measured", "drawn"}
    assert [row["fit"] for row in study.rows("fits", status="failed")] == ["wavy"]
    assert study.slope() == finished.slope()

    study.heal()
    assert study.succeed().steps == ["conclude", "conclude", "data", "fit", "fit", "report"]
    assert "did not finish" not in study.report()
    assert study.slope() == finished.slope()


def test_a_second_run_is_refused_and_ctrl_c_needs_no_unlocking(finished, study):
    study.edit("Two datasets", "Another title")
    study.inject("hold", "Writing")
    with study.started(REGPIPE, "run") as first:
        study.wait_until_held(first)
        assert not visible(study)
        second = study.run()
        assert second.code == 1 and "Another run is writing" in second.text
        os.killpg(first.pid, signal.SIGINT)
        outcome = finish(first)
    assert outcome.code != 0 and "Interrupted" in outcome.text and not visible(study)
    study.succeed()
    assert study.tables() == finished.tables() and "Another title" in study.report()


def test_a_study_runs_on_a_file_system_without_locks(finished, study):
    refuse = "def refuse(*_): raise OSError(errno.ENOLCK, 'No locks available')"
    study.write("mount/sitecustomize.py", f"import errno, fcntl\n{refuse}\nfcntl.flock = refuse\n")
    study.import_first(study.folder / "mount")
    (study.output / "report.html").unlink()
    assert study.succeed().steps == ["report"] and study.tables() == finished.tables()
    assert not list(study.output.glob(".regpipe/*@*"))


def test_a_job_that_outlives_its_run_cannot_publish_over_a_later_one(study):
    study.edit("Two datasets", "Older title")
    study.inject("hold", "Writing")
    with study.started(REGPIPE, "run") as first:
        study.wait_until_held(first)
        first.kill()
        first.wait()
        study.edit("Older title", "Newer title")
        study.succeed()
        study.write("faults/released", "")
        finish(first)  # the orphan holds the pipe until it ends
    assert "Newer title" in study.report()


def test_data_changed_during_a_run_is_not_taken_for_what_was_planned(tmp_path):
    project = Project(tmp_path, ONE_FILE)
    project.inject("hold", "Reading")
    with project.started(REGPIPE, "run") as process:
        project.wait_until_held(process)
        project.write("line.csv", line_csv(slope=3.0))
        project.write("faults/released", "")
        outcome = finish(process)
    assert outcome.code == 1 and "data changed" in outcome.text
    assert not project.rows("fits")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("undisturbed"), ONE_FILE)
    started = time.monotonic()
    project.succeed()
    return project.tables(), time.monotonic() - started


@pytest.mark.slow
@pytest.mark.parametrize("trial", range(8))
def test_after_a_kill_the_same_command_gives_the_same_tables(undisturbed, tmp_path, trial):
    tables, duration = undisturbed
    project = Project(tmp_path, ONE_FILE)
    with project.started(REGPIPE, "run") as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(duration * (trial + random.Random(trial).random()) / 8)
        with suppress(ProcessLookupError):
            # Killing Snakemake alone leaves its job running beside the next run.
            (os.kill if trial % 2 else os.killpg)(process.pid, signal.SIGKILL)
        process.wait()
        project.succeed()
    assert project.tables() == tables
    assert project.report().rstrip().endswith("</html>")


@pytest.mark.slow
def test_after_a_full_disk_the_same_command_finishes(undisturbed, tmp_path):
    project = Project(tmp_path, ONE_FILE)
    # Python ignores the signal for this limit, so writes fail as they do on a full disk.
    project.prefix = ["bash", "-c", 'ulimit -f 16 && exec "$@"', "bash"]
    outcome = project.run()
    assert outcome.code == 1 and "File too large" in outcome.text, outcome
    assert not (project.output / "report.html").exists() or "not finish" in project.report()
    project.prefix = []
    project.succeed()
    assert project.tables() == undisturbed[0]
    assert not list(project.output.rglob("*.tmp"))


def test_the_users_own_files_in_the_output_folder_are_kept(study):
    own = ["notes.txt", "tables/mine.csv", "figures/drawn/mine.svg", "results/a.json", "logs/a.log"]
    for name in own:
        study.write(f"reports/{name}", name)
    study.write("reports/tables/fits.csv", "my edits")
    study.write("config.yaml", STUDY[: STUDY.index("  drawn:")])
    assert "fits.edited-1.csv" in study.succeed().text
    assert [(study.output / name).read_text() for name in own] == own
    assert (study.output / "tables/fits.edited-1.csv").read_text() == "my edits"
    assert [path.name for path in study.output.glob("figures/drawn/*")] == ["mine.svg"]


@pytest.mark.parametrize("name", ["report.html", "tables/fits.csv"])
def test_a_file_of_the_users_in_the_way_is_refused(tmp_path, name):
    project = Project(tmp_path, ONE_FILE + "output: .\n")
    project.write(name, "mine")
    outcome = project.run("-F")
    assert outcome.code == 1 and f"regpipe did not write {tmp_path / name}" in outcome.text
    assert (tmp_path / name).read_text() == "mine"
