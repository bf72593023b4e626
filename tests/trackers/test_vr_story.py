"""Real processes and a real browser: teleoperate, record from the headset, learn and run."""

import re

import numpy as np
import pytest
from browser import chromium
from cells import running_cell, until
from tracker_headset import Headset

import hilctl

pytestmark = pytest.mark.webxr


def steer(headset, cell, target):
    """Bring the tool to `target` as a person would. A stall of this machine releases the clutch."""
    for _ in range(40):
        left = target - cell.status().position
        if np.linalg.norm(left) < 0.003:
            return
        if not cell.status().clutch:
            headset.release("grip")
            headset.press("grip")
        headset.glide((-left[1], left[2], -left[0]), 0.8)
        until(lambda: abs(np.array(cell.status().dq)).max() < 0.01)
    raise AssertionError(f"the tool stays {left} from its target: {headset.state}")


def test_a_motion_shown_in_vr_is_learned_and_run(home):
    with chromium() as browser, running_cell(home, "sim-vr") as up, hilctl.connect() as cell:
        link = until(lambda: re.search(r"http://localhost:\d+/#\w+", up.output()))[0]
        with Headset(browser, link).start() as headset:
            until(lambda: "Hold Align" in headset.state)
            until(lambda: "hilctl teleop" in headset.state or headset.align())  # a stall voids a stroke
            cell.teleop()
            until(lambda: "Hold the grip" in headset.state)

            start = np.array(cell.status().position)
            corner, end = start + np.array([0.1, 0, -0.05]), start + np.array([0.1, -0.1, -0.05])
            headset.click("record")
            until(lambda: "Recording vr" in headset.state)
            steer(headset, cell, corner)
            steer(headset, cell, end)
            headset.click("record")
            until(lambda: "Kept vr@1" in headset.state)

            until(lambda: cell.status().clutch or headset.release("grip") or headset.press("grip"))
            before = cell.status().position
            headset.run("device.position.set(0.4, 1.6, 0.3); device.recenter()")
            until(lambda: "Hold Align" in headset.state and not cell.status().clutch)
            cell.sleep(0.3)
            assert np.linalg.norm(np.subtract(cell.status().position, before)) < 0.001

        cell.stop()
        cell.learn("vr")
        cell.run("vr", speed=2).wait()
        assert cell.status().position == pytest.approx(end, abs=0.005)
        path = cell.model("vr").rollout().position
        assert max(np.linalg.norm(path - point, axis=1).min() for point in (start, corner)) < 0.005
        assert "Traceback" not in up.output()
