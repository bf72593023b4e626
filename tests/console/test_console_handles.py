"""Working in the view: turning, looking from a side, and the scene's objects."""

import math
import re

import numpy as np
import pytest
from cells import until
from console_user import choose, learn_line
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.console


def turn_since(before, after):
    return (Rotation.from_quat(after[3:]) * Rotation.from_quat(before[3:]).inv()).as_rotvec()


def turn_about_z(user, handle, **options):
    """By a twelfth of the ring."""
    user.press("Turn")
    start, end = (user.find_axis(handle, "z", share) for share in (0.82, 0.82 + 1 / 12))
    user.drag(start, np.outer([0.5, 1], np.subtract(end, start)), **options)


@pytest.mark.parametrize(("view", "across", "upright"), [("Front", 1, 2), ("Side", 0, 2), ("Top", 1, 0)])
def test_each_view_looks_along_an_axis_and_shows_the_height(user, cell, view, across, upright):
    def seen(axis):
        point = np.array([0.4, 0, 0.3])
        return np.subtract(user.pixel(point + 0.1 * np.eye(3)[axis]), user.pixel(point))

    user.find("tool")
    until(lambda: user.press(view) or (abs(seen(across)[1]) < 0.5 and abs(seen(upright)[0]) < 3))
    assert seen(across)[0] > 10 and abs(seen(upright)[1]) > 10
    until(lambda: math.dist(user.find("tool"), user.pixel(cell.pose()[:3])) < 1.5)
    expect(user.page.locator("#height")).to_have_text(f"{100 * (cell.pose()[2] + 0.05):.0f} cm")
    user.press("3D")


def test_the_tool_is_turned_on_the_spot(user, cell):
    user.press("Guide")
    user.sees("mode", "Guiding")
    before = cell.pose()
    turn_about_z(user, "tool")
    until(lambda: turn_since(before, cell.pose())[2] > 0.2 and not cell.hand.gripping)
    assert abs(turn_since(before, cell.pose())[:2]).max() < 0.03
    assert math.dist(before[:3], cell.pose()[:3]) < 0.003
    user.press("Move")


def test_a_turned_goal_is_reached_and_the_run_is_reviewed(user, cell):
    choose(user, ref := learn_line(cell, "turn", [0.05, 0.05, -0.1], 2))
    user.sees("verdict", "The path is clear")
    before = cell.pose()
    turn_about_z(user, "goal")
    user.press("Move")
    expect(user.page.locator("#reset-goal")).to_be_visible()
    user.press(f"Run {ref}")
    user.sees("ending", f"{ref} finished")
    assert turn_since(before, cell.pose())[2] > 0.2
    assert abs(turn_since(cell.status().options["goal"], cell.pose())).max() < 0.01

    user.press("Review")
    summary = cell.runs(ref)[-1]
    for id, figure in (("run-error", 1000 * summary.position_rms), ("run-force", summary.force_rms)):
        user.sees(id, "RMS")
        shown = re.search(r"[\d.]+", user.page.locator(f"#{id}").inner_text())[0]
        assert float(shown) == pytest.approx(figure, abs=0.06)
    user.press("Reset")
    user.sees("goal", "as shown")


def test_a_newcomer_teaches_a_pick_and_place_with_the_mouse(user, cell):
    cell.home().wait()
    user.opens("teach")
    user.press("Add a cube and a tray")
    user.find("object-tray")
    cube, tray = cell.scene["cube"], cell.scene["tray"]
    start = cube.position
    user.press("Record")
    user.sees("mode", "Recording")
    for name, verb in (("cube", "Close"), ("tray", "Open")):
        user.reaches_for(name, f"Now press {verb}")
        user.press(verb)
        until(lambda verb=verb: cube.held == (verb == "Close") and not cell.status().gripper_busy)
        user.sees("hint", "name")
    user.press("Finish and keep")
    user.sees("notice", "Kept motion@1")
    user.press("Learn")
    user.sees("verdict", "The path is clear")

    def move(thing, to):
        by = np.subtract(user.pixel([*to[:2], thing.position[2]]), user.pixel(thing.position))
        user.drag(user.find(f"object-{thing.name}"), [by / 2, by])
        until(lambda: math.dist(thing.position[:2], to[:2]) < 0.005)

    user.sees("traits", "Goes with cube and tray")
    move(cube, np.add(start, (0.07, -0.06, 0)))
    move(tray, np.add(tray.position, (0.08, 0.05, 0)))
    user.press("Run motion@1")
    user.sees("ending", "motion@1 finished")
    assert not cube.held and np.subtract(cube.position, tray.position) == pytest.approx(
        [0, 0, 0.03], abs=0.006
    )


def test_jogging_a_saved_pose_and_resuming_after_them(user, cell):
    cell.home().wait()
    choose(user, ref := learn_line(cell, "paused", [0, 0.1, 0], 60))
    user.press(f"Run {ref}")
    user.press("Jog")
    until(lambda: cell.status().model == ref and cell.status().phase > 1)
    expect(user.page.get_by_role("button", name="Z+", exact=True)).to_be_disabled()
    user.page.locator("#stop").click()
    user.sees("ending", f"{ref} stopped")

    def arrives(at):
        until(lambda: cell.status().mode == "hold" and math.dist(cell.pose()[:3], at) < 0.001)

    start = cell.pose()
    user.press("Z+")
    arrives(above := np.add(start[:3], (0, 0, 0.01)))
    user.page.locator("#jog-frame").select_option("tool")
    user.press("Rz+")  # the tool points down
    until(lambda: turn_since(start, cell.pose())[2] == pytest.approx(-math.radians(5), abs=0.005))
    arrives(above)
    user.page.locator("#pose-name").fill("above")
    user.press("Save")
    user.sees("poses", "above")

    user.press("Resume")
    until(lambda: cell.status().model == ref and cell.status().stage == "motion")
    assert cell.status().phase > 1
    cell.stop()
    user.press("Go there")
    arrives(above)
