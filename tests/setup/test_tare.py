import math

import numpy as np
import pytest

from hilctl.drivers.sim import simulate
from hilctl.errors import FaultError, RefusedError
from hilctl.messages.arm import TareArm


def felt(cell):
    """N that control takes for a force on the tool."""
    return np.linalg.norm(cell.link.controller._law.record["estimate"]["external"][:3])


@pytest.mark.parametrize("kind", ["franka", "ur"])
def test_a_bias_is_zeroed_and_nothing_moves(kind):
    with simulate(kind, realism="ideal") as cell:
        start = cell.pose()
        cell.scene.bias((0, 6, -6))
        assert cell.tare()[:3] == pytest.approx((0, 6, -6), abs=0.5)
        assert felt(cell) < 0.5
        assert math.dist(cell.pose(), start) < 1e-4


def test_the_step_of_a_drivers_own_tare_is_never_felt_as_a_force():
    with simulate("ur", realism="ideal") as cell:
        cell.scene.bias((0, 0, 9))
        cell.tare()
        cell.link.arm_host.driver.tare = lambda: cell.scene.bias((0, 0, 0))
        cell.ask(TareArm())
        assert max(cell.sleep(0.002) or felt(cell) for _ in range(100)) < 1
        assert abs(cell.status().wrench[2]) < 1


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (lambda cell: cell.hand.hang(1.15), "hilctl payload"),
        (lambda cell: cell.hand.press([25, 0, 0]), "the arm reads 25"),
        (lambda cell: cell.hand.push([0.002, 0, 0], 1.0, wait=False), "the force varies"),
        (lambda cell: cell.guide(), "guide mode"),
        (lambda cell: cell.gripper("close"), "holds something"),
        (lambda cell: cell.link.controller.fault("a test"), "hilctl recover"),
    ],
)
def test_it_is_refused_where_it_would_hide_something_or_the_arm_does_not_hold(trouble, words):
    with simulate("ur", realism="ideal", object_width=0.07) as cell:
        trouble(cell)
        with pytest.raises((RefusedError, FaultError), match=words):
            cell.tare()
        assert cell.link.arm_host._tares == 0


def test_the_driver_refuses_while_guided_and_an_arm_without_a_sensor_has_none():
    with simulate("ur-cb3") as cell:
        with pytest.raises(RefusedError, match="no force sensor"):
            cell.tare()
        cell.guide()
        cell.sleep(0.2)
        with pytest.raises(RefusedError, match="holds still"):
            cell.ask(TareArm())
