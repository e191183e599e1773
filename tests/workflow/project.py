"""A study in a scratch folder, driven as a user would drive it."""

import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).resolve().parents[2]
REGPIPE = str(Path(sys.executable).with_name("regpipe"))
SNAKEMAKE = str(Path(sys.executable).with_name("snakemake"))
PATIENCE = 900  # seconds

STUDY = """\
title: Two datasets
seed: 4
datasets:
  measured:
    file: line.csv
    x: time
    y: volts
    predict: [2.5]
    fits:
      flat: {model: constant}
      line: {model: line}
  drawn:
    generate: {truth: 1 + 2*x, ranges: {x: [0, 10]}, n: 20, noise: 0.5}
    fits:
      line: {model: line}
"""

ONE_FILE = """\
datasets:
  measured:
    file: line.csv
    x: time
    y: volts
    fits:
      line: {model: line}
"""

GROUPED = """\
datasets:
  wells:
    file: wells.csv
    x: time
    y: volts
    group_by: well
    fits:
      line: {model: line}
"""

# Found by every Python that a run starts. It acts only on the jobs whose titles a test names.
FAULTS = """\
import os, pathlib, re, signal, subprocess, sys, time

fault, _, title = os.environ.get("FAULT", "").partition(":")
snapshot = pathlib.Path(sys.orig_argv[-1].removesuffix(".json") + ".job.json")
if fault and "regpipe.steps" in sys.orig_argv and re.search(title, snapshot.read_text()):
    here = pathlib.Path(__file__).parent
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "hold" and not (here / "held").exists():
        (here / "id").write_text(os.environ.get("SLURM_JOB_ID", ""))
        (here / "held").touch()
        deadline = time.time() + 900
        while not (here / "released").exists() and time.time() < deadline:
            time.sleep(0.05)
    if fault == "hungry":
        memory = subprocess.check_output(["squeue", "-ho", "%m", "-j", os.environ["SLURM_JOB_ID"]])
        with (here / "memory").open("ab") as file:
            file.write(memory)
        if int(memory.strip(b"M\\n")) < 1500:
            os.kill(os.getpid(), signal.SIGKILL)
"""


def line_data(slope=2.0):
    x = np.arange(20.0)
    y = 1 + slope * x + np.random.default_rng(0).normal(0, 0.3, 20)
    return x, y.round(6)


def line_csv(slope=2.0):
    return "time,volts\n" + "".join(
        f"{x},{y:011.6f}\n" for x, y in zip(*line_data(slope), strict=True)
    )


def wells_csv(groups):
    random = np.random.default_rng(1)
    return "well,time,volts\n" + "".join(
        f"w{group},{x},{1 + group * x / 10 + random.normal():.6f}\n"
        for group in range(groups)
        for x in range(10 + group % 2)
    )


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class Outcome:
    def __init__(self, code, text, log):
        self.code, self.text = code, text
        finished = re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", log or text)
        self.steps = sorted(rule for rule in finished if rule not in ("all", "verdict"))

    def __repr__(self):
        return f"exit code {self.code}\n{self.text}"


class Project:
    def __init__(self, folder, config=None):
        self.folder, self.output = folder, folder / "reports"
        self.environment = dict(os.environ)
        self.prefix = []  # what each command is run through
        folder.mkdir(parents=True, exist_ok=True)
        if config is not None:
            self.write("config.yaml", config)
            self.write("line.csv", line_csv())

    def copy(self, folder):
        shutil.copytree(self.folder, folder)
        return Project(folder)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def edit(self, old, new, name="config.yaml"):
        text = (self.folder / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def import_first(self, folder):
        paths = [str(folder), self.environment.get("PYTHONPATH")]
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def inject(self, fault, title):
        self.write("faults/sitecustomize.py", FAULTS)
        self.import_first(self.folder / "faults")
        self.environment["FAULT"] = f"{fault}:{title}"

    def heal(self):
        del self.environment["FAULT"]

    @contextmanager
    def started(self, *command, cwd=None):
        """The command in a process group of its own, none of which outlives the block."""
        earlier = self.logs()
        with subprocess.Popen(
            [*self.prefix, *map(str, command)],
            cwd=cwd or self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
            # A test runner in the background ignores Ctrl-C, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            process.logs = lambda: self.logs() - earlier
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def logs(self):
        return set(self.folder.glob(".snakemake/log/*"))

    def call(self, *command, cwd=None):
        with self.started(*command, cwd=cwd) as process:
            return finish(process)

    def run(self, *options):
        return self.call(REGPIPE, "run", *options)

    def succeed(self, *options):
        outcome = self.run(*options)
        assert outcome.code == 0, outcome
        return outcome

    def wait_until_held(self, process):
        wait_for(lambda: (self.folder / "faults/held").exists() or process.poll() is not None)
        assert process.poll() is None, finish(process)

    def tables(self):
        tables = {path.name: path.read_bytes() for path in self.output.glob("tables/*.csv")}
        assert tables
        return tables

    def rows(self, table, **where):
        with (self.output / "tables" / f"{table}.csv").open(encoding="utf-8", newline="") as file:
            return [row for row in csv.DictReader(file) if where.items() <= row.items()]

    def slope(self, dataset="measured"):
        (row,) = self.rows("coefficients", dataset=dataset, fit="line", parameter="b1")
        return float(row["estimate"])

    def report(self):
        return (self.output / "report.html").read_text(encoding="utf-8")

    def stamps(self, pattern):
        return {path.name: path.stat().st_mtime_ns for path in self.output.glob(pattern)}


def finish(process):
    text = process.communicate(timeout=PATIENCE)[0]
    log = "".join(path.read_text(errors="replace") for path in process.logs())
    return Outcome(process.returncode, text, log)
