"""Timing regpipe beside a peer."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Race:
    work: str
    peer: str
    ours: float  # seconds
    theirs: float
    goal: float  # times faster
    as_good: bool  # regpipe's answer is at least as good as the peer's
    remark: str = ""

    def __str__(self):
        ratio = self.theirs / self.ours
        verdict = "WORSE ANSWER" if not self.as_good else "met" if ratio >= self.goal else "MISSED"
        cells = [self.work, self.peer, f"{self.ours:.3g} s", f"{self.theirs:.3g} s", f"{ratio:.3g}"]
        return "| " + " | ".join([*cells, f"{self.goal:.3g}", verdict, self.remark]) + " |"


def best_of(call, repeats=5, budget=8.0):
    """The shortest time of a few calls, and the result. A slow call is repeated less often."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


def in_r(matrix, setup, work, answer):
    """Times `work` in R, with the matrix as `m`. Gives the best of five, and `answer`'s numbers."""
    with tempfile.TemporaryDirectory() as folder:
        np.asarray(matrix).T.tofile(Path(folder) / "m")
        script = f"""
            m <- matrix(readBin("m", "double", {matrix.size}), {len(matrix)})
            suppressMessages({{ {setup} }})
            seconds <- Inf
            for (i in 1:5) seconds <- min(seconds, system.time({{ {work} }})[["elapsed"]])
            writeBin(as.double(c(seconds, {answer})), "out")"""
        (Path(folder) / "race.R").write_text(script)
        subprocess.run(["Rscript", "race.R"], cwd=folder, check=True)
        seconds, *numbers = np.fromfile(Path(folder) / "out")
    return seconds, np.array(numbers)


def command(arguments, folder):
    """A command's time in seconds, and the peak memory of its largest process in MB."""
    # A child starts with its parent's peak, so a small process goes between us and the command.
    probe = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    tools = Path(sys.executable).parent
    done = subprocess.run(
        [sys.executable, "-c", probe, *arguments],
        cwd=folder,
        env=os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-3000:])
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1024
