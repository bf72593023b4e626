"""A model keeps the frame and the arm that it was taught in."""

import shutil
import zlib

import msgspec
import numpy as np
import pytest
from skills import circles, distance, ease, reach, tracked_cell

from hilctl import DMP, PMDS, RhythmicDMP, Trajectory, load_model, sequence
from hilctl.arms.chain import tool_poses
from hilctl.arms.identification import other_arm
from hilctl.arms.tables import load_arm
from hilctl.config import ArmConfig, Tool
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, PreflightError
from hilctl.messages.packing import unpack
from hilctl.messages.teach import Part
from hilctl.teach.library import Library

START = [0.0, 0.0, 0.1, 1.0, 0.0, 0.0, 0.0]


def arm_named(name, **more):
    return load_arm(ArmConfig(driver="sim", model=name, **more))


def swing(arm, size=0.2):
    """Joints and poses of `arm`, as a file holds them: with no name."""
    t = np.linspace(0, 1, 100)
    joints = arm.home + size * np.outer(ease(t, 1), [1, 0.5, -0.8, 0.4, 0.3, 0.5, 0.2][: len(arm.home)])
    poses = tool_poses(arm, joints)
    return Trajectory(t, poses[:, :3], poses[:, 3:], joints=joints)


def as_format_1(data):
    keys = ("kind", "duration", "space", "periodic", "law", "skill", "table", "carried", "parameters")
    stored = msgspec.msgpack.decode(data[19:])
    body = msgspec.msgpack.encode({key: stored[key] for key in keys})
    return b"hilctl model 1\n" + zlib.crc32(body).to_bytes(4, "big") + body


def store_as_format_1(home, name, model, demo, metadata=None):
    library = Library(home)
    library.add_model(name, model, [Part(library.add_demo(name, demo, metadata), 0, demo.duration)])
    (library.root / "models" / name / "1" / "motion.model").write_bytes(as_format_1(model.to_bytes()))


@pytest.mark.parametrize("kind", [PMDS, DMP, RhythmicDMP])
def test_all_that_is_made_of_a_model_keeps_its_frame_and_arm(kind, tmp_path):
    demo = circles(START).replace(relative_to="mocap/cup", arm="ur5e")
    kind.fit([demo, demo]).with_skill(stiffness=0.5).save(tmp_path / "a.model")
    model = load_model(tmp_path / "a.model")
    made = [model, model.path, model.rollout(0.01), sequence([model, model])]
    for each in made + ([model.repeated(2)] if model.periodic else []):
        assert (each.relative_to, each.arm) == ("mocap/cup", "ur5e")
    assert model.rollout(0.01, frame=[0.4, 0, 0]).relative_to is None  # it is in the base frame now


@pytest.mark.parametrize("kind", [PMDS, DMP, RhythmicDMP])
def test_demonstrations_and_skills_that_disagree_are_refused(kind):
    demo = circles(START)
    demo = demo.replace(joints=demo.position * 10, arm="ur5e")
    for other, space, words in [
        (demo.replace(relative_to="cup"), "pose", "cup and the base"),
        (demo.replace(arm="ur10e"), "joint", "ur10e and the ur5e"),
    ]:
        with pytest.raises(InputError, match=words):
            kind.fit([demo, other], space=space)
        with pytest.raises(InputError, match=words):
            sequence([kind.fit(demo, space=space), kind.fit(other, space=space)])
    assert kind.fit([demo, demo.replace(arm="ur10e")]).arm is None  # poses are the same on any arm
    assert kind.fit([demo.replace(arm=None), demo], space="joint").arm == "ur5e"


def test_a_model_runs_in_its_frame_as_an_object_a_file_and_an_old_entry(home, tmp_path):
    cup = np.array([0.45, 0.05, 0.3])
    demo = reach(START, seconds=0.5)
    model = PMDS.fit(demo.replace(relative_to="mocap/cup"))
    store_as_format_1(home, "pick", model, demo, {"relative_to": "mocap/cup"})
    with simulate(tracked_cell(bodies={"cup": cup.tolist()}), home) as cell:
        cell.model("pick").save(tmp_path / "pick.model")
        for skill in model, "pick", load_model(tmp_path / "pick.model"):
            assert distance(unpack(cell.preview(skill).path)[-1, 1:], cup + demo.position[-1]) < 0.002
        assert cell.run(model).wait() == "finished"
        assert distance(cell.pose(), cup + demo.position[-1]) < 0.002


def test_a_joint_space_model_runs_on_no_other_arm(home):
    demo = swing(arm_named("ur5e"))
    unnamed, named = (PMDS.fit(each, space="joint") for each in (demo, demo.replace(arm="ur5e")))
    store_as_format_1(home, "old", unnamed, demo)
    with simulate("sim", home, "ur10e") as cell:
        for skill in named, unnamed, sequence([unnamed, unnamed]), "old", cell.model("old"):
            with pytest.raises(PreflightError, match=r"the ur5e.*this arm is the ur10e"):
                cell.run(skill)
            assert "ur5e" in cell.preview(skill).objection
        assert cell.status().mode == "hold"
        assert cell.preview(PMDS.fit(demo.replace(arm="ur5e")), confirmed=True).objection is None
        shutil.rmtree(home / "library" / "demos")  # nothing tells its arm now
        assert cell.preview("old").objection is None
    with simulate("sim", home, "ur5e") as cell:
        assert cell.preview(named).objection is None
        assert cell.run(unnamed).wait() == "finished"


@pytest.mark.parametrize("size", [0.02, 0.5])
def test_kinematics_tell_another_arm_from_another_tool_or_origin(size):
    ur5e = arm_named("ur5e")
    demo = swing(ur5e, size)
    for name in "ur3e", "ur10e", "ur20":
        assert other_arm(arm_named(name), demo.joints, demo.position) == "the ur5e or ur7e"
    assert other_arm(arm_named("ur7e"), demo.joints, demo.position) is None
    long_tool = swing(arm_named("ur5e", tool=Tool(xyz=(0.05, 0.0, 0.35))), size)
    for positions in long_tool.position, long_tool.position * [-1, -1, 1] + [1.0, 2.0, 0.7]:
        assert other_arm(ur5e, demo.joints, positions) is None


def test_kinematics_tell_an_arm_that_is_not_shipped():
    fr3 = arm_named("fr3")
    demo = swing(fr3, 0.5)
    assert other_arm(fr3, demo.joints, 5 * demo.position) == "another arm"
