"""The Franka Hand's driver and the unmodified franky, against fingers that take time."""

import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from cells import until
from devices import loopback
from franka_rig import PYTHON

from hilctl.drivers.franka.gripper import FrankaGripper
from hilctl.messages.arm import Grip

pytestmark = pytest.mark.franka
pytest.importorskip("franky")

SERVER = Path(__file__).parents[1] / "franka_hand_server.py"


@contextmanager
def franka_hand(stops, object_width, speed):
    """Afterwards, `heard` is how many stops the hand was sent."""
    if not PYTHON.exists():
        pytest.skip(f"franka-sim is not at {PYTHON}: run .ci/install-franka")
    command = [PYTHON, SERVER, host := loopback(), stops, str(object_width)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline() == "ready\n"
        with closing(FrankaGripper(host, speed)) as hand:
            yield hand
            assert hand.fault is None
        hand.heard = server.communicate()[0].count("stop")


def test_fingers_on_their_way_stop_and_then_obey_again():
    with franka_hand("prompt", 0.01, speed=0.01) as hand:
        for grip in (Grip(1, 0.0, 20.0), Grip(2, 0.02)):
            width = hand.width
            hand.grip(grip)
            until(lambda width=width: hand.width < width - 0.001)
            hand.stop()
            until(lambda grip=grip: hand.done == grip.id)
            assert hand.width > 0.03 and not hand.grasping


def test_a_grasp_that_touches_or_holds_is_sent_no_stop():
    with franka_hand("prompt", 0.075, speed=0.1) as hand:
        hand.grip(Grip(1, 0.0, 20.0))
        until(lambda: hand.width == pytest.approx(0.075))
        time.sleep(0.15)  # half of the time in which the force builds up
        hand.stop()
        until(lambda: hand.done == 1)
        hand.grip(Grip(2, 0.0, 20.0))
        hand.stop()
        until(lambda: hand.done == 2)
        assert hand.grasping
    assert hand.heard == 0


@pytest.mark.parametrize("stops", ["late", "ignored"])
def test_a_hand_that_does_not_stop_in_time_ends_up_holding_the_object(stops):
    with franka_hand(stops, 0.05, speed=0.05) as hand:
        hand.grip(Grip(1, 0.0, 20.0))
        until(lambda: hand.width < 0.079)
        hand.stop()
        until(lambda: hand.done == 1)
        assert hand.grasping and hand.width == pytest.approx(0.05)
