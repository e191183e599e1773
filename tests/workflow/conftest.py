import os

import pytest
from filelock import FileLock

from tests.workflow.project import GROUPED, STUDY, Project, wells_csv


def _once(factory, name, config, files):
    """A finished study, which parallel workers share. Tests change only copies of it."""
    base = factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(base / f"{name}.lock"):
        if (base / name / "reports/report.html").exists():
            return Project(base / name)
        project = Project(base / name, config)
        for file, text in files.items():
            project.write(file, text)
        project.succeed()
        return project


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    return _once(tmp_path_factory, "finished", STUDY, {})


@pytest.fixture(scope="session")
def grouped(tmp_path_factory):
    return _once(tmp_path_factory, "grouped", GROUPED, {"wells.csv": wells_csv(1_200)})


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy(tmp_path / "my study")
