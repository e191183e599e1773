"""Small jobs run in workers, and by themselves whenever that fails."""

import os
from pathlib import Path

import pytest

from regpipe.config.load import load_config
from regpipe.results import LoadedData
from regpipe.steps.plan import Plan
from regpipe.steps.workers import ADDRESS_VARIABLE, Workers, delegated
from regpipe.store import results
from regpipe.store.digests import DigestCache

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows has no workers")


@pytest.fixture
def workers():
    started = Workers()
    started.start(1)
    started.close()
    yield started
    started.dismiss()


def reading(folder):
    """The result of the job that reads a small file, which is not yet made."""
    (folder / "d.csv").write_text("x,y\n1,2\n2,4\n3,7\n")
    (folder / "config.yaml").write_text("datasets: {d: {file: d.csv, x: x, y: y}}")
    job, *_ = Plan(load_config(folder / "config.yaml"), DigestCache(folder / "none")).jobs.values()
    (folder / "results").mkdir()
    job.write(folder)
    return folder / job.result


def test_a_worker_makes_the_result_and_outlives_a_job_that_fails(workers, tmp_path):
    result = reading(tmp_path)
    good = (tmp_path / "d.csv").read_text()
    (tmp_path / "d.csv").write_text(good + "4,9\n")  # which is not the file that was planned for
    assert not delegated(result) and not result.exists()
    (tmp_path / "d.csv").write_text(good)
    assert delegated(result)
    assert results.load(result, LoadedData).responses[0].rows.y.tolist() == [[2, 4, 7]]


def test_a_job_does_not_wait_for_a_dead_worker(workers, tmp_path):
    workers.processes[0].kill()
    assert not delegated(reading(tmp_path))


def test_only_the_user_can_reach_a_worker_and_it_ends_with_the_run(workers):
    folder, (process,) = Path(os.environ[ADDRESS_VARIABLE]).parent, workers.processes
    assert folder.stat().st_mode & 0o077 == 0
    process.stdin.close()  # as when the run is killed
    process.wait(timeout=60)
    assert not folder.exists()
