import os
from pathlib import Path

import pytest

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
