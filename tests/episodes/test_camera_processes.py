"""Cameras in a running cell, where they and teach are frozen and killed."""

import os
import signal
from contextlib import suppress

import pytest
from cells import running_cell, until

import hilctl
from hilctl.errors import HilctlError

pytestmark = pytest.mark.cameras

CELL = """
watchdog = 2.0
arm = { driver = "sim", model = "fr3" }
cameras.front = { driver = "sim-camera", width = 320, height = 240 }
cameras.side = { driver = "sim-camera", width = 320, height = 240, options.position = [0.3, 1.2, 0.5] }
cameras.absent = { driver = "opencv", options.device = "%s" }
"""


def sees(cell, camera):
    with suppress(HilctlError):
        return cell.picture(camera).any()


def test_no_camera_disturbs_control_and_a_killed_teach_keeps_the_pictures(home, tmp_path):
    (tmp_path / "cell.toml").write_text(CELL % (tmp_path / "video9"))
    with running_cell(home, tmp_path / "cell.toml") as up, hilctl.connect() as cell:
        up.wait_for("does not open as a camera")
        until(lambda: sees(cell, "front") and sees(cell, "side"), 120)
        assert "camera.absent" in up.hilctl("doctor", tmp_path / "cell.toml", check=False).stdout
        with cell.record("go", guide=False, countdown=0) as take:
            run = cell.move_by((0, 0.15, 0))
            os.kill(up.pid("camera.front"), signal.SIGSTOP)
            os.kill(up.pid("camera.side"), signal.SIGKILL)
            assert run.wait() == "finished"
            assert take.refresh().silent_cameras == ["front", "side", "absent"]
        assert all(f"camera {name} gave no picture" in str(take.state.notes) for name in ("front", "side"))

        assert {"camera.front", "camera.side"} <= set(cell.recover())
        until(lambda: sees(cell, "front") and sees(cell, "side"), 120)
        take, teach = cell.record("cut", guide=False, countdown=0), up.pid("teach")
        until(lambda: take.refresh().seconds > 2)
        os.kill(teach, signal.SIGKILL)
        up.wait_for("teach is dead")
        cell.recover()
        assert cell.demo("cut").t[-1] > take.state.seconds - 0.2
        video = cell.videos("cut")["front"]
        assert video.t[-1] > take.state.seconds - 1 and video[-1].shape == (240, 320, 3)
        assert "Traceback" not in up.output()
