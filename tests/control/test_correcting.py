"""Correction runs on the simulated arm, and edits of a part."""

import math
import re

import numpy as np
import pytest
import serving
from correcting import FORCE, NEAR, SIZE, UNCHANGED, correction, lead, points, push, teach, turn, until
from picking import CENTRE, GRASP, PICK, PLACE, box_off, picking_cell
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skills import circles, distance, reach
from spatialmath import SE3

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import InputError, PreflightError, RefusedError

UP = np.array([0, 0, SIZE])


def versions(cell):
    return [entry.ref for entry in cell.list() if entry.kind == "model"]


def off(model, point):
    return KDTree(points(model)).query(point)[0].max()


@pytest.fixture
def cell():
    with simulate("ur") as cell:
        teach(cell)
        yield cell


@pytest.mark.parametrize("arm, how, speed", [("franka", push, 1.0), ("ur", lead, 1.0), ("ur", push, 0.39)])
def test_a_correction_replays_where_the_hand_led_and_nowhere_else(arm, how, speed):
    with simulate(arm) as cell:
        teach(cell)
        before = cell.model("arch").to_bytes()
        miss, change, force, _ = correction(cell, how, UP, speed)
        assert miss < NEAR and change < UNCHANGED and force < FORCE
        assert versions(cell) == ["arch@1", "arch@2"] and cell.model("arch@1").to_bytes() == before
        assert cell.list()[-1].note.startswith("corrected from version 1: the path from")


@pytest.mark.parametrize("arm", ["franka", "ur"])
@pytest.mark.slow
def test_with_no_touch_nothing_changes_on_a_poor_arm_with_a_bias(arm):
    with picking_cell(arm, realism="poor") as cell:
        cell.scene.bias((0, 6, -6))
        run = cell.correct("move")
        assert run.wait() == "finished" and run.ref == "move@1" and versions(cell) == ["move@1"]
        assert np.nanmax(abs(run.log()["correction"][:, :3])) < 0.001


def strayed(cell, run):
    log = run.log()
    return off(cell.model("arch@1"), log.position[log["phase"] > 0.01])


def test_a_ur_that_is_seized_at_speed_takes_the_correction_and_names_a_gentle_speed(cell):
    miss, change, force, _ = correction(cell, push, UP, 1.0)
    assert miss < NEAR and change < UNCHANGED and force < 27
    assert cell.correct("arch@1").notes[-1].endswith("to seize it, use speed 0.39")


def test_a_ur_that_is_seized_as_it_turns_takes_the_correction():
    with simulate("ur", realism="poor") as cell:
        t = np.linspace(0, 4, 401)
        share = (1 - np.cos(np.pi * t / 4)) / 2
        quats = Rotation.from_rotvec(np.outer(share, [0, 0, -1.3])) * Rotation.from_quat(cell.pose()[3:])
        position = np.outer(share, [0, 0.32, 0]) + np.array([0.42, -0.25, 0.16])
        cell.import_demo(hilctl.Trajectory(t, position, quats.as_quat()), "turn")
        cell.learn("turn", trim=False)
        run = cell.correct("turn")
        until(cell, 2.0)
        cell.hand.push([0, 0, 0.05], 1.5)
        assert run.wait() == "finished" and run.ref == "turn@2"
        assert points(cell.model(run.ref))[:, 2].max() == pytest.approx(0.21, abs=0.003)
        assert not any("nothing was learned" in note for note in run.revision().notes)


@pytest.mark.parametrize(
    "arm, force, seconds, most",
    [
        ("ur", (0, 0, 9), 0, 0.001),
        ("ur", (0, -9, 0), 0, 0.001),
        ("ur", (9, 0, 0), 0.3, 0.013),
        ("franka", (0, 0, 9), 0, 0.001),
    ],
)
def test_a_step_in_the_force_reading_is_neither_followed_nor_learned(arm, force, seconds, most):
    with simulate(arm) as cell:
        teach(cell, 4.0)
        run = cell.correct("arch")
        until(cell, 1.0)
        for share in np.linspace(0, 1, round(seconds / 0.004) + 2)[1:]:
            cell.scene.bias(share * np.array(force))
            cell.sleep(0.004)
        assert run.wait(5) == "finished" and run.ref == "arch@1" and strayed(cell, run) < most
        assert "a force that stayed the same" in run.revision().notes[0]


@pytest.mark.parametrize(
    "arm, wall, stiffness",
    [
        ("ur", SE3(0.45, 0.03, 0.25), 20e3),
        ("franka", SE3(0.45, 0.03, 0.25), 20e3),
        ("franka", SE3(0.45, 0.05, 0.25) * SE3.Rz(0.8), 3e3),
        ("ur", SE3(0.45, 0.03, 0.278) * SE3.Rx(-1.3), 20e3),
    ],
    ids=["ur", "franka", "slanted and soft", "ramp"],
)
@pytest.mark.slow
def test_an_obstacle_is_waited_for_and_not_learned(arm, wall, stiffness):
    with simulate(arm) as cell:
        teach(cell)
        run = cell.correct("arch", speed=0.5)
        until(cell, 0.3)
        cell.scene.add("wall", (0.5, 0.02, 0.3), wall, stiffness=stiffness)
        assert run.wait(9) == "running" and cell.status().waiting_for.startswith("a force of")
        cell.scene.remove("wall")
        cell.adjust(speed=2)
        assert run.wait() == "finished" and versions(cell) == ["arch@1"] and strayed(cell, run) < 0.025
        assert "stood in the tool's way" in run.revision().notes[0]


@pytest.mark.slow
def test_a_hand_can_lead_the_tool_from_an_obstacle_and_over_it():
    with simulate("franka") as cell:
        teach(cell)
        run = cell.correct("arch", speed=0.5)
        cell.scene.add("wall", (0.2, 0.02, 0.3), (0.45, 0.0, 0.16))
        assert run.wait(run.approach + 7) == "running"
        x, y, _ = cell.status().position
        for place, seconds in ((y - 0.01, 0.35), 1.0), ((0.1, 0.35), 2.0):
            cell.hand.move_to((x, *place), seconds)
        cell.hand.release()
        assert run.wait() == "finished" and run.ref == "arch@2"
        cell.scene.remove("wall")
        cell.home().wait()
        wall = cell.scene.add("wall", (0.2, 0.02, 0.3), (0.45, 0.0, 0.16))
        assert cell.run("arch").wait() == "finished" and wall.peak_force == 0
        assert not any("nothing was learned" in note for note in run.revision().notes)


def test_a_hand_that_slows_the_tool_as_it_leads_is_no_obstacle(cell):
    old, run = cell.model("arch"), cell.correct("arch")
    track = lead(cell, old, UP, 1.5, 4.0, speed=0.5)
    assert run.wait() == "finished" and off(cell.model(run.ref), track) < NEAR


def test_a_turn_replays_as_it_was_led(cell):
    miss, angle, notes = turn(cell, (0, 1, 0), UP * 2 / 3)
    assert miss < 0.003 and angle < math.radians(2.5)
    assert re.search("moved by up to (19|20) mm and turned by up to 2[34]°", notes[0])


def test_neither_an_ordinary_run_nor_a_stopped_correction_learns(cell):
    run = cell.run("arch", speed=2)
    push(cell, None, UP, 1.0)
    assert run.wait() == "finished"
    run = cell.correct("arch")
    push(cell, None, UP, 1.0)
    cell.stop()
    assert run.wait() == "stopped" and run.ref == "arch@1"
    assert cell.resume().wait() == "finished" and versions(cell) == ["arch@1"]


def test_holding_back_and_urging_on_change_the_timing_alone(cell):
    old, run = cell.model("arch"), cell.correct("arch")
    until(cell, 1.0)
    cell.hand.hold(1.0)
    run.wait()
    assert cell.model(run.ref).duration == pytest.approx(old.duration + 1.0, abs=0.2)
    assert off(old, points(cell.model(run.ref))) < UNCHANGED
    assert re.fullmatch(r"it pauses for \S+ s at 1\.\d s", run.revision().notes[0])
    run = cell.correct("arch@1")
    lead(cell, old, (0, 0, 0), 1.0, 1.5, speed=1.6)
    run.wait()
    assert cell.model(run.ref).duration == pytest.approx(old.duration - 0.9, abs=0.25)


def test_a_correction_that_preflight_refuses_is_not_saved(cell, monkeypatch):
    def refuse(*_):
        raise PreflightError("it is out of reach")

    run = cell.correct("arch", speed=1.5)
    monkeypatch.setattr("hilctl.planning.planner.Planner.from_rest", refuse)
    push(cell, None, UP, 0.5)
    with pytest.raises(PreflightError, match="was not saved: it is out of reach"):
        run.wait()
    assert versions(cell) == ["arch@1"]


def test_the_grip_key_moves_a_grasp_and_its_release_goes_with_it():
    with picking_cell("ur") as cell:
        run = cell.correct("move", speed=0.5)
        until(cell, 0.05)
        while cell.status().position[2] > PICK[2] + 0.016:
            cell.sleep(0.002)
        run.grip()
        cell.sleep(0.1)
        height = cell.status().position[2]
        with pytest.raises(RefusedError, match="still moving"):
            run.grip()
        until(cell, GRASP + 0.7)
        with pytest.raises(RefusedError, match="farther on"):
            run.grip()
        assert run.wait() == "finished" and box_off(cell) < NEAR
        path = cell.model(run.ref).path
        closing = path.position[np.argmax(path.gripper < path.gripper[0] - 0.01)]
        assert distance(closing, [*PICK[:2], height]) < NEAR and height > PICK[2] + 0.01
        assert path.position[path.t > 4.1, 2].min() == pytest.approx(PLACE[2] + height - PICK[2], abs=0.001)


def grasp_higher(cell, run):
    """Press the grip key 15 mm early. Gives by how much the grasp was higher."""
    until(cell, 0.05)
    while cell.status().position[2] > PICK[2] + 0.016:
        cell.sleep(0.002)
    run.grip()
    cell.sleep(0.1)
    return cell.status().position[2] - PICK[2]


def release_heights(run):
    log = run.log()
    return log.position[np.flatnonzero(np.diff(1 * (log["grasping"] > 0.5)) < 0), 2] - PLACE[2]


@pytest.mark.parametrize("phase", [GRASP + 0.1, GRASP + 0.5, 3.5])
def test_a_resumed_correction_releases_as_it_grasped(phase):
    with picking_cell("ur") as cell:
        higher = grasp_higher(cell, cell.correct("move", speed=0.5))
        until(cell, phase)
        cell.stop()
        run = cell.resume()
        cell.adjust(speed=2)
        assert run.wait() == "finished" and box_off(cell) < NEAR
        assert release_heights(run) == pytest.approx([higher], abs=0.001) and higher > 0.01


def test_a_rhythm_releases_as_it_grasped_in_each_cycle():
    with picking_cell("ur") as cell:
        t = np.arange(0, 15.01, 0.01)
        height = 0.04 * np.clip(np.cos(2 * np.pi * t / 2.5) + 0.5, 0, None) ** 2
        widths = np.interp(t % 5, [1.05, 1.45, 3.55, 3.95], [0.085, 0.04, 0.04, 0.085])
        position = (
            PICK + np.outer(height, [0, 0, 1]) + np.outer(height * (abs(t % 5 - 2.5) < 1.25), [0, 1, 0])
        )
        demo = hilctl.Trajectory(t, position, np.tile(cell.pose()[3:], (len(t), 1)), gripper=widths)
        cell.import_demo(demo, "lift")
        cell.learn("lift", model="rhythmic")
        run = cell.correct("lift", speed=0.5, cycles=2)
        higher = grasp_higher(cell, run)
        cell.adjust(speed=1)
        assert run.wait() == "finished" and run.ref == "lift@2" and box_off(cell, PICK) < NEAR
        assert release_heights(run) == pytest.approx([higher] * 2, abs=0.0015) and higher > 0.01
        assert any(note.startswith("the release moved by") for note in run.revision().notes)


@pytest.mark.slow
def test_a_cup_that_is_led_to_a_lower_grasp_is_put_down_as_before():
    with simulate("ur", realism="poor") as cell:
        shown, by = serving.teach(cell, serving.USUAL, 0.7), -0.015
        grasp = next(tie for tie in cell.model(cell.learn("serve").ref).ties if tie.event == "grasp")
        serving.lay(cell, serving.shuffled(np.random.default_rng(1)))
        run = cell.correct("serve")
        until(cell, grasp.start)
        while cell.status().position[2] > 0.055:
            cell.sleep(0.004)
        cell.hand.move_to([*cell.scene["cup"].position[:2], 0.04 + by], 1.0)
        cell.hand.release()
        assert run.wait() == "finished" and math.dist(serving.on_tray(cell), shown) < NEAR
        assert run.revision().notes[1].startswith("the release moved by")
        outcome, place, replay = serving.serve(cell, serving.USUAL)
        assert outcome == "finished" and math.dist(place, shown) < NEAR
        for log in run.log(), replay.log():
            released = log.position[np.flatnonzero(log["grasping"] > 0.5)[-1]]
            assert released[2] == pytest.approx(0.0605 + by, abs=0.003)


@pytest.mark.slow
def test_a_release_is_moved_by_hand_and_stays_in_the_trays_frame():
    with simulate("ur") as cell:
        shown = serving.teach(cell, serving.USUAL, 0.7)
        cell.learn("serve")
        release = next(tie for tie in cell.model("serve").ties if tie.event == "release")
        scene = serving.USUAL | {"tray": serving.USUAL["tray"] * SE3.Rz(0.7)}
        serving.lay(cell, scene)
        run = cell.correct("serve")
        until(cell, release.start)
        while cell.status().position[2] > 0.08:
            cell.sleep(0.004)
        cell.hand.push(scene["tray"].R @ (-SIZE, 0, 0))
        assert run.wait() == "finished" and run.ref == "serve@2"
        corrected = serving.on_tray(cell)
        assert math.dist(corrected, shown) > 0.025
        assert re.fullmatch(r"the release at \S+ s moved by (29|30|31) mm", run.revision().notes[1])
        outcome, place, _ = serving.serve(cell, serving.shuffled(np.random.default_rng(4)))
        assert outcome == "finished" and math.dist(place, corrected) < NEAR


def test_a_rhythm_takes_it_in_its_next_cycle_without_stopping():
    with simulate("ur") as cell:
        cell.import_demo(circles(cell.pose(), 3, 5.0, 0.05), "stir")
        cell.learn("stir", model="rhythmic")
        run = cell.correct("stir", cycles=3)
        place = push(cell, None, UP, 2.0)
        assert run.wait() == "finished" and run.ref == cell.status().model == "stir@2"
        log = run.log()
        period = cell.model("stir@2").duration
        assert log["phase"][-1] == pytest.approx(3 * period, abs=0.01)
        second = log[log["phase"] > period]
        assert KDTree(second.position[second["phase"] < 2 * period]).query(place)[0] < NEAR
        going = log[(log["phase"] > 2.8) & (log["phase"] < 2.8 * period)]
        assert np.linalg.norm(going.position[25:] - going.position[:-25], axis=1).min() > 0.001


def test_a_tracked_grip_leads_it_too():
    with simulate("sim-mocap") as cell:
        teach(cell, 3.0)
        wand, run = Puppet(cell.link, "mocap", "wand"), cell.correct("arch")
        wand.release()
        until(cell, 1.0)
        wand.press()
        wand.move(by=(SIZE, 0, 0), seconds=0.6)
        cell.sleep(0.2)
        status = cell.status()
        wand.release()
        assert status.clutch and status.correcting and run.wait() == "finished"
        assert status.position[0] == pytest.approx(0.45 + SIZE, abs=NEAR)
        assert off(cell.model(run.ref), [status.position]) < NEAR


def test_what_cannot_be_corrected_is_refused(cell):
    cell.learn("arch", impedance=(300, 300, 2000))
    with pytest.raises(InputError, match="setting impedance"):
        cell.correct("arch")
    for wrong, words in (
        ({}, "either"),
        ({"speed": 0}, "speed"),
        ({"speed": 2, "start": 3, "end": 1}, "after"),
    ):
        with pytest.raises(InputError, match=words):
            cell.edit("arch", **wrong)
    cell.import_demo(reach([0.7, 0, 0.5, 1, 0, 0, 0]), "elsewhere")
    with pytest.raises(InputError, match=r"elsewhere@1: the new part begins 0\.3\d m from the path"):
        cell.edit("arch", splice="elsewhere")


def test_a_part_gets_another_speed(cell):
    old, new = cell.model("arch"), cell.model(cell.edit("arch", speed=0.5, start=2, end=3).ref)
    assert new.duration == pytest.approx(7.0, abs=0.02) and off(old, points(new)) < 1e-4
    assert distance(new.rollout(0.01).position[600], old.rollout(0.01).position[500]) < 0.001


def test_a_part_is_spliced_in_among_moved_objects():
    with picking_cell("ur", box=False) as cell:
        demo, things = cell.demo("move"), {"cup": PICK + CENTRE, "tray": PLACE + CENTRE}
        old = cell.model(cell.learn("move", trim=False, frames=[{k: [*v] for k, v in things.items()}]).ref)
        moved = {"cup": SE3(things["cup"]), "tray": SE3(things["tray"] + (0.05, 0.05, 0)) * SE3.Rz(0.6)}
        way = old.with_frames(moved).path.between(3.0, 3.9)
        arch = np.outer(np.sin(np.linspace(0, np.pi, len(way))) ** 2, [0, 0, 0.05])
        bodies = {
            hilctl.trajectory.body_channel("body", name): np.tile(
                [*T.t, *T.UnitQuaternion().vec_xyzs], (len(way), 1)
            )
            for name, T in moved.items()
        }
        cell.import_demo(way.replace(position=way.position + arch, **bodies), "over")
        new = cell.model(cell.edit("move", splice="over").ref)
        assert off(new.with_frames(moved), (way.position + arch)[len(way) // 2][None]) < NEAR
        assert [tie.frame for tie in new.ties] == [tie.frame for tie in old.ties]
        assert off(new, demo.position[(demo.t < 2.5) | (demo.t > 4.4)]) < UNCHANGED
        assert cell.preview("move", frame=moved).objection is None


@pytest.mark.parametrize("by", [0.012, -0.012])
def test_a_release_goes_with_a_grasp_that_is_spliced_in_at_another_height(by):
    with picking_cell("ur") as cell:
        cell.import_demo(regrasp(cell, by), "regrasp")
        assert cell.edit("move", splice="regrasp").notes[1].startswith("the release moved by 12 mm")
        run = cell.run("move")
        assert run.wait() == "finished" and box_off(cell) < NEAR
        log = run.log()
        released = log.position[np.flatnonzero(log["grasping"] > 0.5)[-1]]
        assert distance(released, np.add(PLACE, [0, 0, by])) < NEAR


def regrasp(cell, by):
    """The first part of `move`, with the grasp so much higher."""
    way = cell.demo("move").between(0.2, 3.0)
    lift = np.interp(way.t - way.t[0], [0, 0.7, 2.0, 2.8], [0, by, by, 0])
    return way.replace(position=way.position + np.outer(lift, [0, 0, 1]))


def test_a_release_goes_with_a_grasp_that_is_spliced_into_joints():
    with picking_cell("ur", box=False) as cell:
        cell.import_demo(regrasp(cell, 0.012), "regrasp")
        cell.learn("regrasp", trim=False, check_grasp=False)
        cell.learn("move", trim=False, check_grasp=False)
        for name in "move", "regrasp":
            (run := cell.run(name)).wait()
            log = run.log()
            log = log[log["approach"] < 0.5]
            widths = cell.model(name).carried["gripper"]
            widths = np.interp(log["phase"], cell.model(name).phases, widths)
            cell.import_demo(
                hilctl.Trajectory(log.t, joints=log.joints, gripper=widths, arm="ur5e"), f"{name}_q"
            )
        cell.learn("move_q", space="joint", trim=False)
        assert cell.edit("move_q", splice="regrasp_q").notes[1].startswith("the release moved by 12 mm")
        cell.gripper("open")
        cell.scene.add("box", (0.04, 0.04, 0.06), PICK + CENTRE, mass=0.2)
        run = cell.run("move_q")
        assert run.wait() == "finished" and box_off(cell) < NEAR
        assert release_heights(run) == pytest.approx([0.012], abs=0.001)


def test_a_release_goes_with_a_grasp_that_is_spliced_in_a_tilted_frame():
    with picking_cell("ur") as cell:
        T = SE3(0.4, 0.1, 0.2) * SE3.Rx(1.0) * SE3.Rz(0.4)

        def relative(take):
            quats = Rotation.from_matrix(T.R).inv() * Rotation.from_quat(take.quat_xyzw)
            position = (T.inv() * take.position.T).T
            return take.replace(position=position, quat_xyzw=quats.as_quat(), relative_to="mocap/shelf")

        cell.import_demo(relative(cell.demo("move")), "tilted")
        cell.learn("tilted", trim=False)
        cell.import_demo(take := relative(regrasp(cell, 0.012)), "regrasp")
        with pytest.raises(InputError, match="up is not known in the frame of mocap/shelf"):
            cell.edit("tilted", splice="regrasp")
        shelf = np.tile([*T.t, *T.UnitQuaternion().vec_xyzs], (len(take), 1))
        cell.import_demo(take.replace(body_shelf=shelf), "regrasp")
        cell.edit("tilted", splice="regrasp")
        run = cell.run("tilted", frame=T)
        assert run.wait() == "finished" and box_off(cell) < NEAR
        assert release_heights(run) == pytest.approx([0.012], abs=0.001)


def test_a_lead_that_ends_before_a_bend_does_not_fold_the_path_over():
    with simulate("ur") as cell:
        t = np.linspace(0, 4, 401)
        way = 0.15 * (1 - np.cos(np.pi * t / 4)) - 0.15
        rise = 0.006 * np.logaddexp(0, way / 0.006)  # level, and then straight up
        position = np.column_stack([0.45 + 0 * t, way - rise, 0.2 + rise])
        cell.import_demo(hilctl.Trajectory(t, position, np.tile(cell.pose()[3:], (len(t), 1))), "corner")
        cell.learn("corner", trim=False)
        run = cell.correct("corner", speed=0.5)
        place = push(cell, None, UP, 1.8)
        run.wait()
        new = points(cell.model(run.ref))
        assert off(cell.model(run.ref), place) < NEAR
        told = float(re.search(r"moved by up to (\d+) mm", run.revision().notes[0])[1]) / 1000
        old = cell.model("corner@1")
        assert told == pytest.approx(max(off(old, new), off(cell.model(run.ref), points(old))), abs=0.001)
        assert (np.maximum.accumulate(new[:, 2]) - new[:, 2]).max() < UNCHANGED
