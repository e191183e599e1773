"""Which jobs a study gets."""

import json
import re

from regpipe.config.load import load_config
from regpipe.steps import fit, sizes
from regpipe.steps.jobs import Job
from regpipe.steps.plan import Plan, folder_names
from regpipe.store.digests import DigestCache

DATASET = {"file": "d.csv", "x": "t", "y": "v"}


def plan(tmp_path, datasets, **keys):
    (tmp_path / "config.yaml").write_text(json.dumps({"datasets": datasets} | keys))
    config = load_config(tmp_path / "config.yaml")
    assert not config.problems
    return Plan(config, DigestCache(tmp_path / "cache.json")).jobs


def test_cheap_fits_share_a_job_and_shared_ones_are_not_sharded(tmp_path):
    fits = {"slow": {"method": "gp"}, "common": {"shared": "b1"}, "robust": {"method": "lad"}}
    jobs = plan(
        tmp_path, {"d": DATASET | {"group_by": "g", "max_degree": 1, "fits": fits}}, shards=2
    )
    tasks = [job.task for job in jobs.values() if job.step == "fit"]
    assert [(task["fits"], task["shard"], task["shards"]) for task in tasks] == [
        (["slow"], 0, 2),
        (["slow"], 1, 2),
        (["common"], 0, 1),
        (["poly0", "poly1", "robust"], 0, 2),
        (["poly0", "poly1", "robust"], 1, 2),
    ]


def test_shards_and_memory_grow_with_the_file(tmp_path):
    def fits(size, **keys):
        with (tmp_path / "d.csv").open("wb") as file:
            file.truncate(size)
        return [job for job in plan(tmp_path, {"d": DATASET | keys}).values() if job.step == "fit"]

    small, large = fits(1_000, group_by="g"), fits(20_000_000, group_by="g")
    assert (len(small), len(large), len(fits(20_000_000))) == (1, 4, 1)
    assert large[0].mem_mb > small[0].mem_mb and large[0].minutes > small[0].minutes
    assert sizes.resources(1, slow=True)["mem_mb"] > 8 * 10_000**2 / 1e6  # one dense covariance


def test_every_file_that_a_dataset_reads_reaches_its_jobs_and_no_others(tmp_path):
    reads = {"file": "r*.csv", "fresh": "f*.csv", "covariance": "c.csv", "predict": "p.csv"}
    seen = [plan(tmp_path, {"d": DATASET | reads, "other": DATASET})]
    for name in ("r1.csv", "r2.csv", "f1.csv", "c.csv", "p.csv"):
        (tmp_path / name).write_text("1")
        seen.append(plan(tmp_path, {"d": DATASET | reads, "other": DATASET}))
        assert {job.split("-")[1] for job in seen[-1].keys() & seen[-2].keys()} == {"other"}


def test_names_become_safe_and_distinct_folders():
    plain, odd = (
        ["decay", "Misra1a", "run-1.5", "control"],
        ["a", "A", "..", ".x", "a/b", "a b", "温度", "x" * 300, "con", "NUL", "aux.1", "com1"],
    )
    folders = folder_names(plain + odd)
    assert [folders[name] for name in plain] == plain
    assert len({folder.casefold() for folder in folders.values()}) == len(folders)
    assert all(re.fullmatch(r"\w{1,40}~[0-9a-f]{8}", folders[name], re.ASCII) for name in odd)


def test_progress_is_recorded_only_once_work_is_long(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").mkdir()
    clock, job = iter([0, 0.1, 6, 6, 6.1]), Job("fit-a", "Fitting", {})
    monkeypatch.setattr(fit, "monotonic", lambda: next(clock))
    show = fit.progress(job)
    show(1, 8)
    assert not job.progress.exists()
    show(2, 8)
    show(3, 8)
    assert job.progress.read_text() == "0.25"
