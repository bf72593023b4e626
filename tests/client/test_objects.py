"""Skills that are tied to several objects, in a cell, and bodies from the user's own camera."""

import itertools
import math
import shutil

import numpy as np
import pytest
from cells import running_cell
from motions_on_arm import watch
from msgspec import structs
from serving import BOUND, USUAL, lay, on_tray, serve, shuffled, sideways, teach, truth
from skills import reach
from spatialmath import SE3

import hilctl
from hilctl.cellfile import load_cell
from hilctl.cli import main
from hilctl.config import HandEye
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, NotFoundError, RefusedError
from hilctl.geometry.poses import pose_from

MOVED = shuffled(np.random.default_rng(4))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A home with one hand-guided take of `serve`, and where on the tray that left the cup."""
    home = tmp_path_factory.mktemp("taught")
    with simulate("ur", home) as cell:
        cell.scene.add("Bowl 2", (0.05, 0.05, 0.02), (0.7, 0, 0.01), mass=0.1)
        return home, teach(cell, USUAL)


@pytest.fixture
def cell(taught, home):
    shutil.copytree(taught[0], home)
    with simulate("ur", home) as cell:
        cell.learned, cell.shown = cell.learn("serve"), taught[1]
        yield cell


def camera(cell, *names):
    """A `watch` that sets `seen_cup` and so on where the boxes truly are."""
    return lambda _=None: [cell.set_body(f"seen_{name}", truth(cell, name)) for name in names]


def test_both_objects_are_found_and_the_tray_may_move_on(cell):
    assert [note.split(" s) ")[1] for note in cell.learned.notes if " s) " in note] == [
        "stays where it was shown",
        *(f"goes with {name}" for name in ("cup", "tray", "tray")),
    ]
    outcome, place, run = serve(cell, MOVED, then=SE3(-0.08, 0.05, 0) * MOVED["tray"] * SE3.Rz(0.4))
    assert outcome == "finished" and math.dist(place, cell.shown) < BOUND and sideways(run) < 0.003
    assert cell.status().options["frame"] == {"cup": "cup", "tray": "tray"}
    cell.scene.remove("tray")
    with pytest.raises(NotFoundError, match="'tray'; in view: cup"):
        cell.run("serve")


def test_a_stale_object_pauses_only_the_part_that_needs_it(cell):
    lay(cell, MOVED)
    camera(cell, "cup", "tray")()
    run = cell.run("serve", frame={"cup": "seen_cup", "tray": "seen_tray"})
    while not cell.scene["cup"].held:  # from here on, nothing is seen
        assert run.wait(0.1, camera(cell, "cup")) == "running"
    assert run.wait(4) == "running"
    assert cell.status().waiting_for == "the tracked body seen_tray to come back into view"
    assert math.dist(cell.scene["cup"].position, MOVED["cup"].t + np.array([0, 0, 0.1])) < 0.02
    cell.scene.place("tray", USUAL["tray"])
    assert run.wait(None, camera(cell, "tray")) == "finished"
    assert math.dist(on_tray(cell), cell.shown) < BOUND


def test_a_noisy_camera_with_stray_frames_costs_no_time(cell):
    random, frames = np.random.default_rng(0), itertools.count(1)

    def look():
        low = SE3(0, 0, -0.05 * (next(frames) % 20 == 0))
        for name in "cup", "tray":
            shift, turn = random.normal(0, 0.002, 3), random.normal(0, math.radians(1), 3)
            cell.set_body(f"seen_{name}", low * SE3(shift) * truth(cell, name) * SE3.RPY(turn))

    def seconds(run):
        log = run.log()
        return log[log["approach"] < 0.5].duration

    usual = seconds(serve(cell, MOVED)[2])
    lay(cell, MOVED)
    look()
    run = cell.run("serve", frame={"cup": "seen_cup", "tray": "seen_tray"})
    deadline = cell.now() + 2 * usual
    while (outcome := run.wait(1 / 30)) == "running" and cell.now() < deadline:
        look()
    assert outcome == "finished" and seconds(run) < usual + 0.2
    assert math.dist(on_tray(cell), cell.shown) < BOUND


@pytest.mark.parametrize("low", [0.002, 0.004])
def test_coming_down_on_a_tray_that_is_seen_too_low_is_no_correction(cell, low):
    lay(cell, USUAL)
    run = cell.correct("serve", frame={"tray": SE3(0, 0, -low) * USUAL["tray"]})
    assert run.wait(30) == "finished" and run.ref == "serve@1"
    assert "stood in the tool's way" in run.revision().notes[0]


def test_a_run_with_the_cup_in_hand_is_swapped_adjusted_stopped_and_resumed(cell):
    cell.learn("serve", model="dmp")
    lay(cell, MOVED)
    cell.run("serve@1")
    watch(cell, lambda status: cell.scene["cup"].position[2] > 0.05)
    with pytest.raises(InputError, match="ends on tray"):
        cell.adjust(goal=[0.4, 0, 0.2])
    cell.adjust(frame={"tray": SE3(0.03, 0, 0) * MOVED["tray"]})
    assert cell.status().options["frame"]["cup"] == "cup"
    cell.adjust(frame={"tray": "tray"})
    assert cell.run("serve@2").swapped
    cell.sleep(0.3)
    assert math.dist(cell.scene["cup"].position[:2], MOVED["cup"].t[:2]) < 0.002
    cell.stop()
    cell.scene.place("tray", USUAL["tray"])
    assert cell.resume().wait() == "finished" and math.dist(on_tray(cell), cell.shown) < BOUND
    assert cell.runs()[-1].position_worst < 0.02


def test_a_run_that_is_stopped_on_its_way_to_the_start_has_no_error(cell, tmp_path):
    lay(cell, USUAL)
    cell.move_by([0, 0.1, 0]).wait()
    cell.run("serve")
    cell.sleep(0.3)
    assert cell.status().stage == "approach"
    cell.stop()
    row = cell.runs()[-1]
    assert row.position_rms is row.orientation_worst is None and row.force_worst > 0
    cell.plot("serve", tmp_path / "run.png", "run")
    assert (tmp_path / "run.png").stat().st_size


def test_a_cup_that_was_dropped_is_looked_for_again(cell):
    lay(cell, USUAL)
    run = cell.run("serve")
    watch(cell, lambda status: cell.scene["cup"].position[2] > 0.05)
    cell.scene.remove("cup")
    with pytest.raises(hilctl.SkillError, match="lost what it held"):
        run.wait()
    with pytest.raises(NotFoundError, match="no tracker sees a body named 'cup'"):
        cell.run("serve")


def test_every_body_is_recorded_and_the_user_chooses_among_them(cell, tmp_path, capsys):
    demo = cell.demo("serve")
    assert set(demo.bodies()) == {"cup", "tray", "Bowl 2"} and set(demo.objects()) == {"cup", "tray"}
    assert np.nanmax(demo.bodies()["cup"].position[:, 2]) == pytest.approx(0.17, abs=0.01)
    cell.export("serve", tmp_path / "serve.csv")
    assert [tie.frame for tie in hilctl.DMP.fit(hilctl.read_demo(tmp_path / "serve.csv")).ties][1:3] == [
        "cup",
        "tray",
    ]
    assert cell.model(cell.learn("serve", relative_to=[]).ref).ties == []
    with pytest.raises(InputError, match="no body named 'mug'"):
        cell.learn("serve", relative_to=["mug"])
    with pytest.raises(NotFoundError, match="'mug'"):
        cell.record("serve", relative_to=["mug", "cup"])
    cell.close()
    with pytest.raises(SystemExit):
        main(["learn", "serve", "--relative-to", "cup", "--relative-to", "Bowl 2", "--tie", "grasp=base"])
    said = " ".join(capsys.readouterr().out.split())
    assert said.count("stays where it was shown") == 4 and "nothing goes with cup or Bowl 2" in said


def test_a_camera_on_the_moving_tool_is_placed_by_its_stamp():
    T_tool_camera, T_base_cup = SE3(0.05, 0, -0.03) * SE3.Rz(math.pi / 2), SE3(0.5, 0.1, 0.02) * SE3.Rz(0.3)
    mount = {"xyz": (0.05, 0, -0.03), "quat_xyzw": (0, 0, math.sqrt(0.5), math.sqrt(0.5))}
    eyes = {"wrist": HandEye("tool", **mount), "post": HandEye("base", **mount)}
    with simulate(structs.replace(load_cell("sim"), hand_eye=eyes)) as cell:
        poses = cell.link.subscribe("poses")
        cell.guide()
        cell.hand.push([0, 0.15, 0], 1.0, wait=False)
        cell.sleep(0.403)
        stamp, T_base_camera = cell.now(), pose_from(cell.pose()[:3], cell.pose()[3:]) * T_tool_camera
        cell.sleep(0.2)
        cell.set_body("cup", T_base_camera.inv() * T_base_cup, stamp, camera="wrist")
        cell.set_body("cup", [9, 9, 9], stamp - 0.1)  # an older picture that comes late
        cell.set_body("mug", T_tool_camera.inv() * T_base_cup, camera="post", timeout=math.inf)
        cell.sleep(0.02)
        for body in poses.take()[-1].bodies.values():
            assert body.valid and np.allclose(
                pose_from(body.position, body.quat_xyzw).A, T_base_cup.A, atol=5e-4
            )
        cell.sleep(0.3)
        assert [body.valid for body in poses.take()[-1].bodies.values()] == [False, True]
        with pytest.raises(RefusedError, match="not being tracked"):
            cell.record("pick", relative_to=["cup"])
        for words, wrong in {
            "take it from cell.now": {"stamp": 1.7e9},
            "older than the tool's poses": {"stamp": -20.0, "camera": "wrist"},
            "it has wrist, post": {"camera": "head"},
            "timeout": {"timeout": 0},
        }.items():
            with pytest.raises(hilctl.HilctlError, match=words):
                cell.set_body("cup", T_base_cup, **wrong)


def test_a_running_cell_records_and_follows_a_body_that_is_set(home):
    with running_cell(home), hilctl.connect() as cell:
        start = np.array(cell.pose()[:3])
        cell.set_body("mark", start, timeout=math.inf)
        take = cell.record("look", relative_to=["mark"], seconds=0.3, countdown=0, guide=False)
        assert np.allclose(cell.demo(take.ref).objects()["mark"].position[-1], start)
        demo = reach(cell.pose(), by=(0.03, 0, 0), seconds=0.5)
        run = cell.run(hilctl.PMDS.fit(demo, frames={"mark": start}))
        cell.set_body("mark", start + np.array([0, 0.02, 0]), timeout=math.inf)
        assert run.wait() == "finished"
        assert math.dist(cell.pose()[:3], start + np.array([0.03, 0.02, 0])) < 0.003
