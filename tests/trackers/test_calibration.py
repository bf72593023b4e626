import re
from contextlib import nullcontext

import numpy as np
import pytest
from spatialmath import SE3
from tracker_rig import SimulatedRig
from tracker_sessions import T_BASE_TRACKER, T_BODY_TOOL, error, seen, session_with_a_bad_pose, tool_poses

from hilctl.calibration.solve import UndeterminedError, solve
from hilctl.cli import main
from hilctl.errors import FaultError, InputError, NotFoundError, RefusedError
from hilctl.geometry.poses import pose_numbers
from hilctl.messages.control import GetStatus, Guide, Status, Stop
from hilctl.messages.trackers import Calibrate, Calibration, ReadBody
from hilctl.setup.calibration import calibrate

IDENTITY = (0, 0, 0, 0, 0, 0, 1)


@pytest.mark.parametrize("seed", range(9))
def test_fifteen_noisy_poses_with_a_bad_one_give_a_millimetre_and_a_fifth_of_a_degree(seed):
    solution = solve(*session_with_a_bad_pose(seed, bad=seed))
    assert solution.rejected == [seed]
    assert 0.0003 < solution.residual < 0.0007
    for found, true in [(solution.T_base_tracker, T_BASE_TRACKER), (solution.T_body_tool, T_BODY_TOOL)]:
        assert np.less(error(found, true), (1, 0.2)).all()


def test_exact_poses_give_the_exact_answer():
    random = np.random.default_rng(0)
    tools = tool_poses(random, 6)
    solution = solve(tools, seen(tools, random, noise=0))
    assert error(solution.T_base_tracker, T_BASE_TRACKER) == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.parametrize(
    ("count", "tilt", "why"),
    [
        (15, (0, 0, 0), "one axis"),
        (15, (0.03, 0.03, 2), "one axis"),
        (5, (1, 1, 1), "too few"),
        (0, 0, "too few"),
    ],
)
def test_poses_that_do_not_determine_the_answer_are_refused(count, tilt, why):
    random = np.random.default_rng(0)
    tools = tool_poses(random, count, tilt) if count else []
    with pytest.raises(UndeterminedError, match=why):
        solve(tools, seen(tools, random))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda bodies: bodies[::-1],
        lambda bodies: [bodies[0]] * 15,
        lambda bodies: [SE3.Rt(body.R, body.t * 1000) for body in bodies],
        lambda bodies: bodies[:8] + [body * SE3(0.02, 0, 0) for body in bodies[8:]],
    ],
    ids=["other moments", "another body", "millimetres", "slipped"],
)
def test_poses_that_disagree_are_refused(spoil):
    random = np.random.default_rng(0)
    tools = tool_poses(random)
    with pytest.raises(InputError, match="do not agree"):
        solve(tools, spoil(seen(tools, random)))


class GuidedArm(SimulatedRig):
    """A person takes the arm, with the body on it, to a new pose every second."""

    def __init__(self, home, tools, **options):
        self.tools, self.mode, self.fault, self.at = tools, "hold", None, None
        frame = pose_numbers(T_BASE_TRACKER)
        super().__init__(home, frame=frame, up="y", noise=0.0003, rate=30, **options)
        self.hand.place((0, 0, 0))

    def ask(self, request, progress=None):
        match request:
            case Guide() | Stop():
                self.mode = "guide" if isinstance(request, Guide) else "hold"
            case GetStatus():
                if self.at is not (tool := self.tools[int(self.time - 100)]):
                    self.at = tool
                    self.hand.place(tool * T_BODY_TOOL.inv())
                pose = tuple(pose_numbers(tool))
                return Status(mode=self.mode, fault=self.fault, position=pose[:3], quat_xyzw=pose[3:])
            case _:
                return super().ask(request)
        return None

    def subscribe(self, topic):
        return self

    def take(self):
        return self.frames

    def close(self):
        pass


def test_a_session_asks_for_more_until_it_can_solve_and_the_result_lasts(home):
    random = np.random.default_rng(1)
    tools = tool_poses(random, 8, (0, 0, 1)) + tool_poses(random, 8)
    arm, said = GuidedArm(home, tools), []
    result = calibrate(arm, poses=6, progress=lambda line: said.append((arm.mode, line)))
    assert any(mode == "guide" and "tilt it forward" in line for mode, line in said)
    assert (arm.mode, result.body) == ("hold", "t/hand")

    for rig in (arm, GuidedArm(home, tools)):
        rig.hand.place(tools[-1] * T_BODY_TOOL.inv())
        poses = rig.frames[-1]
        body = poses.bodies["hand"]
        assert poses.calibrated
        assert np.less(error(body.position + body.quat_xyzw, tools[-1]), (3, 1)).all()
    assert not SimulatedRig(home, frame=list(IDENTITY), up="z").frames[-1].calibrated


def test_the_command_reports_the_residual_and_where_the_result_is(home, monkeypatch, capsys):
    arm = GuidedArm(home, tool_poses(np.random.default_rng(0)))
    monkeypatch.setattr("hilctl.bus.Bus", lambda: nullcontext(arm))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as ended:
        main(["calibrate", "hand", "--poses", "6", "--no-guide"])
    assert not ended.value.code
    assert re.search(
        r"Pose 6 of 6\nResidual: 0\.\d\d mm.*kept in .*\.json", capsys.readouterr().out, re.DOTALL
    )


def test_a_session_names_the_bodies_and_ends_on_a_fault(home):
    arm = GuidedArm(home, tool_poses(np.random.default_rng(0)), bodies={"cup": [0, 0, 0]})
    with pytest.raises(InputError, match="one of t/cup, t/hand"):
        calibrate(arm)
    with pytest.raises(NotFoundError, match=r"no body 'wand'.*t/cup, t/hand"):
        calibrate(arm, "wand")
    arm.fault = "it hit the table"
    with pytest.raises(FaultError, match="hit the table"):
        calibrate(arm, "hand")


def test_ctrl_c_just_as_the_arm_goes_limp_leaves_it_holding(home):
    class Interrupted(GuidedArm):
        def ask(self, request, progress=None):
            reply = super().ask(request)
            if isinstance(request, Guide):
                raise KeyboardInterrupt
            return reply

    arm = Interrupted(home, tool_poses(np.random.default_rng(0)))
    with pytest.raises(KeyboardInterrupt):
        calibrate(arm)
    assert arm.mode == "hold"


def test_readings_from_before_a_recentre_are_refused(home):
    rig = SimulatedRig(home, bodies={"hand": [0, 0, 0]})
    space = rig.ask(ReadBody("t", "hand")).space
    rig.hand.recentre()
    with pytest.raises(RefusedError, match="recentred"):
        rig.ask(Calibrate("t", Calibration(IDENTITY, {}), space))


@pytest.mark.parametrize("damage", [("1,", "2,"), ("{", "["), ("    1\n", "    7\n")], ids=str)
def test_a_newer_or_damaged_file_is_refused_by_name(home, damage):
    options = {"bodies": {"hand": [0, 0, 0]}, "frame": list(IDENTITY)}
    rig = SimulatedRig(home, **options)
    rig.ask(Calibrate("t", Calibration(IDENTITY, {}), rig.ask(ReadBody("t", "hand")).space))
    [path] = (home / "calibration").iterdir()
    path.write_text(path.read_text().replace(*damage, 1))
    with pytest.raises(InputError, match=path.name):
        SimulatedRig(home, **options)
