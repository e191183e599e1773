"""The command on Windows' Python, under the Wine that .ci/wine sets up."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.workflow.project import CHECKOUT, ONE_FILE, Project, finish, line_csv
from tests.workflow.test_install import UV

WINE = Path(os.environ.get("REGPIPE_WINE", Path.home() / ".cache/regpipe-wine"))
PYTHON = WINE / "my python/python.exe"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (UV and (WINE / "ready").exists()), reason="run .ci/wine first"),
]

# `con` is a device on Windows, and λ is not in the code page of its pipes.
STUDY = ONE_FILE.replace("measured", "con") + "      λ: {model: A*exp(-λ*time) + c*time}\n"

HOLD_OPEN = "import sys; file = open(sys.argv[1]); print('open', flush=True); sys.stdin.read()"
REWRITE = """\
import os, pathlib
from regpipe.store import digests

digests.WORTH_REMEMBERING = digests.SETTLED = 0
path, cache = pathlib.Path("large"), digests.DigestCache(pathlib.Path("cache"))
path.write_text("abc")
status, first = path.stat(), cache.digest(path)
path.write_text("abd")
os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
assert cache.digest(path) != first
"""


def on_windows(*paths):
    return ";".join("Z:" + str(path).replace("/", "\\") for path in paths)


@pytest.fixture
def windows(tmp_path):
    project, packages = Project(tmp_path / "my study λ", STUDY), tmp_path / "my packages"
    project.prefix = ["wine"]
    project.environment.pop("PYTHONDONTWRITEBYTECODE", None)
    project.environment |= {
        "WINEPREFIX": str(WINE / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b",
        "WINEPATH": on_windows(PYTHON.parent, PYTHON.parent / "Library/bin"),
        "PYTHONPATH": on_windows(packages, project.folder / "faults"),
        "LC_ALL": "C.UTF-8",
    }
    build = [UV, "build", "-q", "--wheel", "--python", sys.executable, "-o", tmp_path, CHECKOUT]
    subprocess.run(build, check=True)
    # Started apart, Wine's own processes neither hold a command's pipe nor end with it.
    quietly = {
        "env": project.environment,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.STDOUT,
    }
    subprocess.run(["wineserver", "-p"], check=False, **quietly)
    subprocess.run(["wineboot"], check=True, **quietly)
    (wheel,) = tmp_path.glob("*.whl")
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target"]
    outcome = project.call(PYTHON, *install, on_windows(packages), on_windows(wheel))
    assert outcome.code == 0, outcome
    yield project, packages / "bin/regpipe.exe"
    subprocess.run(["wineserver", "-k"], check=False, **quietly)


def test_a_study_is_interrupted_resumed_rerun_and_refused_as_on_linux(windows, tmp_path):
    project, regpipe = windows
    separate = project.environment["PYTHONPATH"]
    project.inject("hold", "Fitting")
    project.environment["PYTHONPATH"] = separate
    with project.started(regpipe, "run") as process:
        project.wait_until_held(process)
        assert "Another run is writing" in project.call(regpipe, "run").text
        os.killpg(process.pid, signal.SIGINT)
        outcome = finish(process)
    assert outcome.code != 0 and "Interrupted" in outcome.text, outcome
    project.heal()

    outcome = project.call(regpipe, "run")
    assert (outcome.code, outcome.steps) == (0, ["conclude", "fit", "report"]), outcome
    assert "con: selected line" in outcome.text and "Traceback" not in outcome.text
    assert list(project.output.glob("figures/con~*/*.svg"))
    linux = Project(tmp_path / "linux", STUDY)
    linux.succeed()
    for name, table in linux.tables().items():
        ours, theirs = (pd.read_csv(io.BytesIO(one)) for one in (project.tables()[name], table))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6, atol=1e-12, obj=name)

    again = project.call(regpipe, "run")
    assert again.code == 0 and not again.steps and "con: selected line" in again.text, again

    project.write("line.csv", line_csv().replace("\n3.0,", "\nλ,"))
    tables = project.tables()
    command = ["wine", PYTHON, "-c", HOLD_OPEN, on_windows(project.output / "tables/fits.csv")]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=project.environment, **pipes) as spreadsheet:
        assert spreadsheet.stdout.readline().strip() == b"open"
        outcome = project.call(regpipe, "run")
    assert outcome.code == 1 and "fits.csv cannot be replaced" in outcome.text, outcome
    assert project.tables() == tables and project.report()

    outcome = project.call(regpipe, "run")
    assert outcome.code == 1 and "con: refused" in outcome.text, outcome
    assert "\\u03bb" in outcome.text and "λ" in project.report() and not project.rows("fits")

    project.write("rewrite.py", REWRITE)
    outcome = project.call(PYTHON, "rewrite.py")
    assert outcome.code == 0, outcome
