"""Cylinders, balls, holes, drawers and doors."""

import numpy as np
import pytest

from hilctl.drivers.sim import simulate
from hilctl.errors import ConfigError, InputError

PEG = {"size": (0.02, 0.02, 0.07), "shape": "cylinder", "mass": 0.1}


@pytest.mark.parametrize(("hole", "falls"), [(0.0202, True), (0.0198, False)])
def test_a_peg_falls_only_into_a_hole_that_it_fits(hole, falls):
    with simulate("franka") as cell:
        cell.scene.add("plate", (0.1, 0.14, 0.04), (0.6, 0.3, 0.02), hole=hole, stiffness=1e6)
        peg = cell.scene.add("peg", at=(0.6, 0.3, 0.075), **PEG)
        cell.sleep(0.25)
        assert peg.position[2] == pytest.approx(0.035 if falls else 0.075, abs=0.001)


def test_a_ball_bears_on_the_tool_at_its_radius():
    with simulate("franka") as cell:
        x, y, z = cell.status().position
        ball = cell.scene.add("dome", (0.4, 0.4, 0.4), (x, y, z - 0.21), shape="ball")
        cell.guide()
        cell.hand.push([0, 0, -0.015], 0.5, release=False)
        assert ball.force > 5 and z - cell.status().position[2] == pytest.approx(0.0105, abs=0.001)


@pytest.mark.parametrize("name", ["franka", "ur"])
def test_a_drawer_resists_through_the_fingers_and_stays_open(name):
    with simulate(name, realism="ideal") as cell:
        at = cell.status().position
        drawer = cell.scene.add("drawer", (0.02, 0.02, 0.02), at, slide=(-0.2, 0, 0), resistance=15)
        cell.gripper("close")
        cell.guide()
        cell.hand.push([-0.1, 0, 0], 1.5, release=False, wait=False)
        cell.sleep(0.75)
        assert drawer.held and drawer.force == pytest.approx(15, abs=3)
        cell.hand.wait()
        opening = drawer.opening
        assert opening == pytest.approx(0.095, abs=0.005)
        cell.scene.add("other", (0.1, 0.1, 0.1), (2, 0, 0))
        assert drawer.opening == pytest.approx(opening, abs=0.001)
        assert drawer.position == pytest.approx(np.subtract(at, (opening, 0, 0)), abs=0.001)


def test_a_door_keeps_its_handle_on_a_circle():
    with simulate("franka") as cell:
        at = np.array(cell.status().position)
        door = cell.scene.add("door", (0.02, 0.02, 0.02), at, hinge=(0, 0.3, 0), resistance=3)
        cell.gripper("close")
        cell.guide()
        cell.hand.press([15, 0, 0])
        cell.sleep(0.5)
        assert door.opening > 0.1
        assert cell.status().position == pytest.approx(door.position, abs=0.002)
        assert np.linalg.norm(door.position - at - (0, 0.3, 0)) == pytest.approx(0.3)


def test_a_cell_starts_with_the_scene_of_its_file():
    with simulate("sim", scene={"peg": {"at": [0.6, 0.3, 0.1], **PEG}}) as cell:
        assert list(cell.scene) == ["peg"]
    with pytest.raises(ConfigError, match=r"scene\.wall: .* inside the arm"):
        simulate("sim", scene={"wall": {"at": [0.3, 0, 0.5], "size": [0.3, 0.3, 0.3]}})


def test_what_cannot_be_built_is_refused():
    with simulate("sim") as cell:
        for arguments, words in [
            ({"shape": "cone"}, "shape"),
            ({"shape": "ball"}, "diameter three times"),
            ({"hole": 0.2}, "the hole is 0.2 m"),
            ({"hole": 0.02, "mass": 1}, "only a fixed box"),
            ({"slide": (0, 0, 0)}, "must travel"),
            ({"hinge": (0, 0, 1)}, "beside the handle"),
            ({"slide": (1, 0, 0), "hinge": (0, 1, 0)}, "not both"),
            ({"resistance": 5}, "only a drawer or a door"),
        ]:
            with pytest.raises(InputError, match=words):
                cell.scene.add("thing", (0.1, 0.1, 0.02), (1, 1, 1), **arguments)
