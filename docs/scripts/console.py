"""Takes docs/images/console.png during a pick-and-place on a simulated cell. It needs Chromium.

uv run python docs/scripts/console.py
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hilctl.cli.demo import simulated_cell
from hilctl.cli.scenario import MOVED, NAME, Scenario
from hilctl.messages.console import GetConsoleLink

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests"))
from browser import chromium  # noqa: E402
from console_user import User  # noqa: E402

with (
    TemporaryDirectory() as home,
    simulated_cell(Path(home), console=True) as cell,
    chromium() as browser,
):
    scenario = Scenario(cell, Path(home) / "run.png")
    scenario.teach()
    scenario.set_out(MOVED)
    user = User(browser, cell.ask(GetConsoleLink()), size=(1280, 720), scale=1)
    user.opens("run")
    user.sees("verdict", "The path is clear")
    cell.run(NAME, speed=0.5, obstacles=[(0.75, 0.3, 0.25, 0.05)])
    next(state for state in cell.states() if state.grasping and state.position[1] > -0.05)
    cell.adjust(speed=0)  # software rendering is slow, and the picture must catch up with the arm
    user.sees("speed-now", "paused")
    user.page.wait_for_timeout(6000)
    user.page.screenshot(path=ROOT / "docs/images/console.png")
