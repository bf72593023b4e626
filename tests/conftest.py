import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Or each process that a test starts would compile numba and scipy from source, for seconds.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and makers' files."""
    if not (folder := os.environ.get("HILCTL_TEST_DATA")):
        pytest.skip("HILCTL_TEST_DATA does not name the folder of test data")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the user's own library and cell."""
    monkeypatch.setenv("HILCTL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is installed, a skip would hide a test that no longer runs."""
    report = yield
    if report.skipped and os.environ.get("HILCTL_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped although HILCTL_NO_SKIPS is set: {report.longrepr}"
    return report
