import os
from pathlib import Path

import pytest

# The workers of `pytest -n` fill the cores already, and more threads would only contend.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data, which is kept beside the checkout."""
    if not REFERENCE.is_dir():
        pytest.skip("the reference data are not in ../shared/reference")
    return REFERENCE


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs everything, so there a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("REGPIPE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, although REGPIPE_NO_SKIPS is set: {report.longrepr}"
    return report


def pytest_collection_modifyitems(items):
    """Slurm's tests mostly wait, so they go first, while other workers have plenty to do."""
    items.sort(key=lambda item: item.path.name != "test_slurm.py")
