"""Races of whole runs, from files to a report."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import lmfit
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import yaml

from benchmarks.calls import DECAY, DECAY_START, DECAY_X, decay, decay_groups
from benchmarks.timing import Race, best_of, command
from regpipe.config.schema import DatasetSpec
from regpipe.data.load import load

ROOT = Path(__file__).resolve().parents[1]
SNAKEMAKE = ["snakemake", "-s", str(ROOT / "Snakefile"), "--configfile", "config.yaml"]


@contextmanager
def study(frames, **keys):
    """A folder with a CSV file for each frame, and a config that treats them all alike."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for dataset, frame in frames.items():
            pa.csv.write_csv(pa.Table.from_pandas(frame), folder / f"{dataset}.csv")
        datasets = {name: {"file": f"{name}.csv", "x": "x", "y": "y"} | keys for name in frames}
        (folder / "config.yaml").write_text(yaml.safe_dump({"datasets": datasets}))
        yield folder


def parabola(rng, n):
    x = rng.uniform(-2, 2, n)
    return pd.DataFrame({"x": x, "y": 1 + x + x**2 + rng.normal(size=n)})


def empty_run(folder):
    (folder / "empty.smk").write_text("rule all:\n    input: 'config.yaml'\n")
    return min(command(["snakemake", "-c", "all", "-s", "empty.smk"], folder)[0] for _ in range(5))


def small_files(rng):
    two = {"fits": {"line": {"model": "line"}, "decay": {"model": DECAY}}}
    for work, count, keys, times in (
        ("One small file, two fits", 1, two, 2),
        ("One small file, the default fits", 1, {}, 3),
        ("40 small files, two fits each", 40, two, 8),
    ):
        with study({f"d{k}": decay_groups(rng, 1)[1] for k in range(count)}, **keys) as folder:
            theirs = empty_run(folder)
            for name, arguments in (("snakemake", SNAKEMAKE), ("regpipe run", ["regpipe", "run"])):
                seconds = []
                for _ in range(3):
                    shutil.rmtree(folder / "reports", ignore_errors=True)
                    seconds.append(command(arguments, folder)[0])
                fits = pd.read_csv(folder / "reports/tables/fits.csv")
                good = fits["selected"].sum() >= 0.9 * count
                peer = "an empty Snakemake run"
                yield Race(f"{work}, by `{name}`", peer, min(seconds), theirs, 1 / times, good)


def workflow(rng):
    with study({f"d{k}": parabola(rng, 100) for k in range(6)}, max_degree=7) as folder:
        ours, _ = command(SNAKEMAKE, folder)
        theirs, _ = command(
            ["snakemake", "-c", "all", "-s", ROOT / "benchmarks/plain/Snakefile"], folder
        )
        found = pd.read_csv(folder / "reports/tables/coefficients.csv")["estimate"]
        plain = [pd.read_csv(path).iloc[:, 1] for path in sorted(folder.glob("plain/*.csv"))]
        same = np.allclose(found, np.concatenate(plain))
        peer = "Snakemake with a script for each fit"
        yield Race("6 datasets x 8 fits, config to report", peer, ours, theirs, 4, same)
        theirs = empty_run(folder)
        for name, arguments in (("snakemake", SNAKEMAKE), ("regpipe run", ["regpipe", "run"])):
            ours = min(command(arguments, folder)[0] for _ in range(5))
            yield Race(
                f"`{name}` with nothing to do",
                "an empty Snakemake run",
                ours,
                theirs,
                1 / 1.5,
                True,
            )


def reading(rng):
    frame = parabola(rng, 2_000_000)
    with study({"d": frame}) as folder:
        spec = DatasetSpec(file="d.csv", x="x", y="y")
        ours, [measurements] = best_of(lambda: load("d", spec, folder, 1))
        theirs, _ = best_of(lambda: pd.read_csv(folder / "d.csv"))
    exact = (measurements.rows.y == frame["y"].to_numpy()).all()
    yield Race("Reading 2e6 rows of CSV", "`pandas.read_csv`", ours, theirs, 1 / 3, exact)


def groups(rng):
    def run(count):
        y, frame = decay_groups(rng, count)
        fits = {"decay": {"model": DECAY, "method": "ols"}}
        with study({"d": frame}, group_by="well", fits=fits) as folder:
            seconds, memory = command(["regpipe", "run"], folder)
            page = (folder / "reports/report.html").stat().st_size / 1e6
            rss = pd.read_csv(folder / "reports/tables/fits.csv")["rss"]
        return y, seconds, rss, f"largest process {memory:.0f} MB, report {page:.1f} MB"

    y, ours, rss, remark = run(10_000)
    model = lmfit.Model(decay)
    theirs, least = best_of(lambda: [model.fit(row, x=DECAY_X, **DECAY_START).chisqr for row in y])
    good = (rss <= np.array(least) * (1 + 1e-12)).all()
    peer = "a bare lmfit loop, with starts"
    yield Race("10,000 groups, CSV to report, no starts", peer, ours, theirs, 1, good, remark)
    _, tenfold, _, remark = run(100_000)
    yield Race("100,000 groups", "12 times the time of 10,000", tenfold, 12 * ours, 1, True, remark)


def rows(rng):
    three = {"line": {"model": "line"}, "huber": {"method": "huber"}, "local": {"method": "local"}}
    allowed = 4 * 160 + 500  # MB: four times the data, and the libraries

    def run(n, keys):
        with study({"d": parabola(rng, n)}, **keys) as folder:
            return command(["regpipe", "run"], folder)

    for name, keys in (("`line`, `huber` and `local`", {"fits": three}), ("default fits", {})):
        (ours, _), (tenfold, memory) = run(1_000_000, keys), run(10_000_000, keys)
        work, peer = f"1e7 rows, {name}, CSV to report", "12 times the time of 1e6"
        remark = f"largest process {memory:.0f} MB"
        yield Race(work, peer, tenfold, 12 * ours, 1, memory <= allowed, remark)


RACES = [small_files, workflow, reading, groups, rows]
