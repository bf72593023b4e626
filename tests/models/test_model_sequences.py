import numpy as np
import pytest
from models.model_kit import acceleration, degrees, distances, eight, line, longest, reach, shown

from hilctl import DMP, PMDS, HilctlError, RhythmicDMP, Trajectory, sequence
from hilctl.models import joint_move


def speeds(path):
    return np.linalg.norm(np.diff(path.position, axis=0), axis=1) / np.diff(path.t)


@pytest.mark.parametrize("gap", [0, 0.01, 0.3])
def test_skills_blend_without_stopping(gap):
    second = shown(lambda u: (0.4, gap + 0.3 * u, 0), lambda u: (0, 0, gap + u), seconds=3)
    skills = [PMDS.fit(line(seconds=3)), DMP.fit(second.replace(quat_xyzw=-second.quat_xyzw))]
    path = sequence(skills).rollout()
    assert speeds(path)[1000:-1000].min() > 0.015
    assert longest(acceleration(path.position, 0.001)) < 1.2
    assert degrees(path.quat_xyzw[1:], path.quat_xyzw[:-1]).sum() == pytest.approx(np.degrees(1 + gap), abs=1)
    assert distances(np.vstack([line().position, second.position]), path.position).max() < 0.012
    assert longest(path.position[-1] - second.position[-1]) < 1e-4


@pytest.mark.parametrize("order", [1, -1])
def test_a_join_beside_a_quick_shake_stays_where_the_skills_went(order):
    t = np.arange(0, 0.9, 0.005)
    shake = Trajectory(t, np.outer(np.sin(20 * t), [0.03, 0, 0]))
    lift = Trajectory(t, np.outer(t, [0, 0, 0.1]))
    path = sequence([PMDS.fit(shake), PMDS.fit(lift)][::order]).path
    assert abs(path.position[:, 0]).max() < 0.05
    # No step in velocity: only the shake's own 12 m/s², and a little more to end it.
    assert longest(acceleration(path.position, path.t[1])) < 20


def test_a_grasp_at_a_join_happens_where_it_was_shown_and_is_kept():
    t, there = np.arange(801) / 200, line(seconds=2).position
    pick = Trajectory(t, np.vstack([there, [there[-1]] * 400]), gripper=np.interp(t, [2.5, 3], [0.08, 0.02]))
    path = sequence([PMDS.fit(pick), PMDS.fit(reach())]).rollout()
    closing = (path.gripper < 0.079) & (path.gripper > 0.021)
    assert longest(path.position[closing] - there[-1]) < 1e-4
    assert path.gripper[-1] == pytest.approx(0.02, abs=1e-3)


def test_a_repeating_skill_takes_its_cycles_in_a_sequence():
    loop = RhythmicDMP.fit(eight(laps=3, eased=False, seconds=6))
    once, thrice = (sequence([PMDS.fit(reach()), skill]) for skill in (loop, loop.repeated(3)))
    assert thrice.duration - once.duration == pytest.approx(4, abs=0.05)


def test_joint_moves_pass_their_waypoints_from_rest_to_rest():
    waypoints = np.array([[0, 0], [1, 0.2], [1, 0.2], [1.5, 1]])
    q = joint_move(waypoints, 2).rollout().joints
    assert distances(waypoints, q).max() < 2e-3 and abs(np.diff(q, axis=0)[[0, -1]]).max() < 1e-6
    straight = joint_move([[0, 0], [1, 2]], 1)
    assert np.allclose(straight.path.joints[:, 1], 2 * straight.path.joints[:, 0])
    assert np.allclose(sequence([straight, joint_move([[1, 2], [1, 2]], 1)]).rollout().joints[-1], [1, 2])


def test_unlike_skills_are_refused():
    skill = PMDS.fit(line())
    for others, words in (
        ([joint_move([[0], [1]], 1)], "one space"),
        ([skill.with_skill(yield_force=5)], "one yield_force"),
    ):
        with pytest.raises(HilctlError, match=words):
            sequence([skill, *others])
    with pytest.raises(HilctlError, match="one or more"):
        sequence([])
