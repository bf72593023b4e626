import numpy as np
import pytest
from monitor import violations
from motions_on_arm import cell_with, through, watch
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.config import Box
from hilctl.errors import ConfirmationError, PreflightError, RefusedError

START = [0.4, 0.0, 0.4]
WALL = Box((0.25, 0.25, -0.05), (0.8, 0.3, 0.3))


@pytest.mark.parametrize(
    ("end", "limits", "why", "axis", "near"),
    [
        ([1.2, 0, 0.4], {}, "out of reach", 0, 0.8),
        ([0.4, 0, -0.2], {}, "hit the table", 2, -0.05),
        ([0.5, 0.28, 0.1], {"keep_out": [WALL]}, "enter keep-out box 1", 1, 0.2),
        ([0.4, 0.5, 0.4], {"workspace": Box((-1, -1, -1), (1, 0.4, 1.5))}, "leave the workspace", 1, 0.33),
    ],
)
def test_a_path_past_a_limit_is_refused_with_where_and_why(end, limits, why, axis, near):
    with cell_with(**limits) as cell:
        before = cell.pose()
        with pytest.raises(PreflightError, match=rf"at \d\.\d\d s, at \(.*\) m: .*{why}") as refusal:
            cell.run(hilctl.PMDS.fit(through([START, end], [0, 3])))
        assert refusal.value.position[axis] == pytest.approx(near, abs=0.08)
        cell.sleep(0.2)
        assert cell.status().mode == "hold"
        assert cell.pose() == pytest.approx(before, abs=0.001)


def test_the_approach_goes_over_a_box_in_its_way():
    with cell_with(keep_out=[Box((0.35, -0.02, -0.05), (0.7, 0.02, 0.15))]) as cell:
        setpoints = cell.link.subscribe("setpoint")
        for y in (-0.25, 0.25):
            demo = through([[0.5, y, 0.05], [0.5, y, 0.06]], [0, 0.3])
            assert cell.run(hilctl.PMDS.fit(demo)).wait(timeout=20) == "finished"
        assert not violations(cell.arm(), cell.config(), [setpoint.q for setpoint in setpoints.take()])


def test_a_long_turn_starts_from_a_wound_up_wrist_only_after_a_yes():
    with cell_with("ur5e") as cell:
        pose, t = cell.pose(), np.linspace(0, 6, 601)
        turn = Rotation.from_rotvec(np.outer(np.sin(np.pi * t / 12) ** 2, [0, 0, 2.7 * np.pi]))
        demo = hilctl.Trajectory(t, [pose[:3]] * len(t), (turn * Rotation.from_quat(pose[3:])).as_quat())
        with pytest.raises(ConfirmationError, match="joint 6 turns by 360°"):
            cell.run(hilctl.PMDS.fit(demo))
        assert cell.status().mode == "hold"
        assert cell.run(hilctl.PMDS.fit(demo), confirmed=True).wait() == "finished"


def test_nothing_starts_while_someone_may_be_guiding():
    with cell_with() as cell:
        cell.guide()
        with pytest.raises(RefusedError, match="guide mode"):
            cell.home()


def test_a_model_of_another_arms_joints_is_refused():
    t = np.linspace(0, 1, 50)
    with cell_with() as cell, pytest.raises(PreflightError, match="6 joints, and this arm has 7"):
        cell.run(hilctl.DMP.fit(hilctl.Trajectory(t, joints=np.outer(t, np.ones(6)))))


def test_a_skill_that_begins_empty_handed_does_not_drop_what_is_held():
    with cell_with(options={"object_width": 0.03}) as cell:
        cell.gripper("close")
        pick = through([START, [0.4, 0, 0.3], [0.4, 0, 0.3]], [0, 1, 2], [0.08, 0.08, 0.03])
        with pytest.raises(RefusedError, match="gripper holds something"):
            cell.run(hilctl.PMDS.fit(pick))
        assert cell.status().grasping


def test_a_goal_inside_an_obstacle_is_refused():
    with (
        cell_with() as cell,
        pytest.raises(PreflightError, match="mm from the goal"),
    ):
        cell.run(
            hilctl.DMP.fit(through([START, [0.4, 0.2, 0.4]], [0, 2])), obstacles=[(0.4, 0.21, 0.4, 0.05)]
        )


def test_the_approach_keeps_out_of_an_obstacle_and_can_be_paused():
    with cell_with() as cell:
        start = np.add(cell.pose()[:3], [0.2, 0, 0])
        centre = start - [0.1, 0, 0]
        cell.run(hilctl.DMP.fit(through([start, start + 0.05], [0, 1])), obstacles=[(*centre, 0.04)])
        cell.adjust(speed=0)
        cell.sleep(1.5)
        assert max(map(abs, cell.status().dq)) < 0.02
        cell.adjust(speed=1)
        assert min(np.linalg.norm(status.position - centre) for status in watch(cell)) > 0.04


def test_flipping_the_wrist_needs_a_yes():
    with cell_with("ur5e") as cell:
        flipped = np.array(cell.arm().home) * [1, 1, 1, 1, -0.5, 1]
        t = np.linspace(0, 1, 50)
        with pytest.raises(ConfirmationError, match="flips to its other side"):
            cell.run(hilctl.DMP.fit(hilctl.Trajectory(t, joints=flipped + 0.05 * t[:, None])))
