"""For each file of browser tests: a simulated cell, a client of it, and someone at its console."""

from urllib.parse import urlsplit

import pytest
from cells import running_cell

import hilctl
from hilctl.messages.console import GetConsoleLink

CELL = """
rate = 250
watchdog = 5
arm = { driver = "sim", model = "fr3" }
limits = { table = -0.05, tool_speed = 1.0, keep_out = [{ min = [0.3, 0.4, 0.0], max = [0.6, 0.6, 0.3] }] }
trackers.mocap = { driver = "sim-tracker", options = { rate = 50, bodies = { wand = [0, -0.6, 0.1] } } }
"""


@pytest.fixture(scope="module")
def up(request, tmp_path_factory):
    """A test file's `CELL` adds to the cell file."""
    folder = tmp_path_factory.mktemp("console")
    (folder / "cell.toml").write_text(CELL + getattr(request.module, "CELL", ""))
    with running_cell(folder / "home", folder / "cell.toml", console=True) as up:
        up.link = up.bus.ask(GetConsoleLink())
        assert f"Console: {up.link}" in up.output()
        yield up
        assert "Traceback" not in up.output()


@pytest.fixture
def cell(up):
    with hilctl.connect(up.home) as cell:
        yield cell
        cell.stop()
        cell.recover()


@pytest.fixture(scope="module")
def user(up):
    from browser import chromium
    from console_user import User

    with chromium() as browser:
        user = User(browser, up.link)
        yield user
    own = urlsplit(up.link).netloc
    assert {urlsplit(url).netloc for url in user.requests if not url.startswith(("data:", "blob:"))} == {own}
    assert not user.errors
