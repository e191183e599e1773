"""The same studies on a real Slurm."""

import shutil

import pytest

from tests.workflow.cluster import private_slurm, what_is_missing
from tests.workflow.project import (
    CHECKOUT,
    ONE_FILE,
    REGPIPE,
    SNAKEMAKE,
    Project,
    finish,
)

pytestmark = pytest.mark.slow

# The private cluster has no accounting database, and nobody to annoy by polling.
QUICKLY = (
    "--printshellcmds",  # puts the log on the screen
    *("--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "2"),
    *("--seconds-between-status-checks", "2"),
)


@pytest.fixture(scope="module")
def inside():
    if reason := what_is_missing():
        pytest.skip(reason)
    with private_slurm() as prefix:
        yield prefix


def test_the_example_study_gives_the_local_tables(inside, tmp_path):
    local = Project(tmp_path / "local", (CHECKOUT / "config.yaml").read_text(encoding="utf-8"))
    shutil.copytree(CHECKOUT / "data", local.folder / "data")
    remote = local.copy(tmp_path / "remote")
    remote.prefix = inside
    local.succeed()
    outcome = remote.call(
        *(SNAKEMAKE, "--profile", "profiles/slurm", *QUICKLY),
        *("--configfile", remote.folder / "config.yaml"),
        cwd=CHECKOUT,
    )
    assert outcome.code == 0, outcome
    heavy = [step for step in outcome.steps if step in ("fit", "conclude")]
    assert outcome.text.count("has been submitted") == len(heavy) > 0
    assert remote.tables() == local.tables()


def test_a_cancelled_shard_is_retried_whatever_the_config_has_become(inside, grouped, tmp_path):
    project = grouped.copy(tmp_path / "my study")
    project.prefix = inside
    project.inject("hold", "Fitting")
    command = [REGPIPE, "run", "--profile", "slurm", *QUICKLY, "--config", "shards=2"]
    with project.started(*command) as process:
        project.wait_until_held(process)
        project.edit("model: line", "model: constant")
        assert project.call("scancel", (project.folder / "faults/id").read_text()).code == 0
        outcome = finish(process)
    assert outcome.code == 0, outcome
    assert outcome.text.count("has been submitted") == 4  # two shards, one again, the conclusion
    assert project.tables() == grouped.tables()


def test_a_job_that_runs_out_of_memory_is_retried_with_twice_as_much(inside, tmp_path):
    project = Project(tmp_path, ONE_FILE)
    project.prefix = inside
    project.inject("hungry", "Fitting")
    project.succeed("--profile", "slurm", *QUICKLY)
    assert (project.folder / "faults/memory").read_text().split() == ["1000M", "2000M"]
    assert project.rows("fits", status="ok")
