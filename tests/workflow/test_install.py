"""regpipe as others get it: installed in a new environment, far from the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.workflow.project import CHECKOUT, Project, line_data

pytestmark = pytest.mark.slow

FIVE_LINES = "datasets:\n  measured:\n    file: line.csv\n    x: time\n    y: volts\n"
UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def install_and_run(requirement, tmp_path):
    environment = tmp_path / "new environment"
    call(UV, "venv", "--python", sys.executable, environment)
    call(UV, "pip", "install", "--no-compile-bytecode", "--python", environment, requirement)
    project = Project(tmp_path / "my study", FIVE_LINES)
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        project.environment.pop(name, None)
    outcome = project.call(environment / "bin/regpipe", "run")
    assert outcome.code == 0, outcome
    assert f"Snakefile: {environment}" in project.logs().pop().read_text()
    (row,) = project.rows("coefficients", fit="poly1", parameter="b1")
    assert float(row["estimate"]) == pytest.approx(np.polyfit(*line_data(), 1)[0], rel=1e-12)
    assert "<svg" in project.report()


@pytest.mark.skipif(not UV, reason="uv is not installed")
def test_a_wheel_turns_five_lines_into_a_report(tmp_path):
    call(UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", CHECKOUT)
    (wheel,) = tmp_path.glob("dist/*.whl")
    install_and_run(wheel, tmp_path)


@pytest.mark.skipif(not (UV and (CHECKOUT / ".git").exists()), reason="needs uv and a git clone")
def test_an_install_from_git_turns_five_lines_into_a_report(tmp_path):
    install_and_run(f"git+{CHECKOUT.as_uri()}", tmp_path)
