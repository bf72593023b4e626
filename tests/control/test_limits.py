import campaign
import numpy as np
import pytest
from monitor import force_violations, margins, violations
from motions_on_arm import begin, cell_with, through, watch
from msgspec.structs import replace
from skills import reach, tracked_cell

import hilctl
from hilctl.arms.tables import shipped_arms
from hilctl.cellfile import load_cell
from hilctl.config import Box
from hilctl.control.tracking import RATE
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.models import joint_move


@pytest.mark.parametrize(("seed", "arm"), list(enumerate(shipped_arms())))
def test_a_random_episode_breaks_no_limit(seed, arm):
    ticks, tally, found = campaign.run_episode(arm, seed, seconds=6)
    assert ticks > 500
    assert tally
    assert not found


@pytest.mark.slow
def test_a_ur_that_a_blow_has_put_astray_still_gives_way():
    _, tally, found = campaign.run_episode("ur12e", 144)
    assert not found and any(what.startswith("fault: the force") for what in tally)


def test_the_monitor_notices_each_kind_of_violation():
    with cell_with(keep_out=[Box((0.2, 0.22, 0.3), (0.4, 0.4, 0.6))]) as cell:
        arm, config = cell.arm(), cell.config()
    ramp = np.linspace(0, 1, 3000)[:, None]

    def broken(q, **how):
        return " ".join(violations(arm, config, arm.home + q, **how))

    assert not broken(0.1 * ramp)
    assert "jerk" in broken(0.001 * (ramp > 0.5))
    assert "joint position" in broken(ramp * [0, 0, 0, 0, 0, 0, 3])
    assert "joint speed" in broken(ramp[::5] * [0, 0, 0, 1.8, 0, 0, 0])
    assert "table" in broken(ramp * [0, 2, 0, 0, 0, 0, 0])
    assert "keep-out" in broken(ramp * [1.5, 0, 0, 0, 0, 0, 0])
    assert "self-collision" in broken(ramp * [0, 0.5, 0, -0.68, 0, -1, 0])
    inside = (0.9 + 0.1 * ramp) * [0, 0, 0, 0, 0, 0, 3]
    assert "joint position" in broken(inside, recovered=True) and "joint position" in broken(inside[::-1])
    assert not broken(inside[::-1], recovered=True)
    assert "unanswered" in force_violations(config, [(200, False, True)] * 60)[0]
    assert "for a second" in force_violations(config, [(20, True, False)] * 1100)[0]
    assert not force_violations(config, [(20, True, False)] * 900)


@pytest.mark.parametrize(
    ("goal", "limits", "name"),
    [
        ([0.4, 0, -0.3], {}, "table"),
        ([1.3, 0, 0.5], {}, "singularity"),
        ([0.3, 0.35, 0.48], {"keep_out": [Box((0, 0.25, 0), (0.8, 0.45, 0.9))]}, "keep-out box 1"),
    ],
)
@pytest.mark.slow
def test_the_arm_stops_at_a_limit_before_a_moving_goal_and_comes_back(goal, limits, name):
    config = tracked_cell(bodies={"puck": [0.35, 0.08, 0.48]})
    config.limits = replace(config.limits, **limits)
    with simulate(config) as cell:
        setpoints, start = cell.link.subscribe("setpoint"), cell.pose()
        run = begin(cell, hilctl.DMP.fit(reach(start)), 0.2, goal="puck")
        Puppet(cell.link, "mocap", "puck").place(goal)
        log = watch(cell, lambda _: cell.link.controller.source._tracking["blocked"] > 1.0, seconds=20)
        assert name in {status.limit for status in log[-50:]}
        assert np.ptp([status.position for status in log[-30:]], axis=0).max() < 0.003
        assert cell.run(hilctl.PMDS.fit(reach(start)), goal=start).wait(timeout=15) == "finished"
        assert run.outcome() == "replaced"
        assert not violations(cell.arm(), cell.config(), [setpoint.q for setpoint in setpoints.take()])


def test_an_arm_that_was_guided_into_a_box_can_be_run_out_of_it():
    with cell_with(keep_out=[Box((0.2, 0.15, 0.3), (0.5, 0.4, 0.6))]) as cell:
        cell.guide()
        cell.hand.push([0, 0.12, 0], 1.0)
        cell.stop()
        inside = cell.pose()
        cell.sleep(0.5)
        assert cell.pose() == pytest.approx(inside, abs=0.003)
        assert (
            cell.run(hilctl.PMDS.fit(through([[0.35, -0.1, 0.45], [0.35, -0.1, 0.4]], [0, 0.5]))).wait()
            == "finished"
        )


def test_the_speed_cap_holds_where_the_jacobian_changes_fast_within_a_long_tick():
    config = load_cell("sim")
    config.rate, config.arm.model, config.limits.tool_speed = 125, "ur5", 0.25
    config.arm.options = {"start": [0, -1.2, 0.1, -1.5, -1.57, 0]}  # all but stretched
    with simulate(config) as cell:
        setpoints, q = cell.link.subscribe("setpoint"), np.array(cell.status().q)
        cell.run(joint_move([q, q + np.array([0, 0.75, -1.5, 0.75, 0, 0])], 4.0), speed=0.01, confirmed=True)
        cell.link.controller.source.motion.retimed[:, RATE] = 100  # as if preflight had not slowed it
        cell.adjust(speed=20)
        watch(cell, seconds=3)
        used, _ = margins(cell.arm(), config, np.array([setpoint.q for setpoint in setpoints.take()]))
    assert 0.9 < used["tool speed"] <= 1


@pytest.mark.slow
def test_braking_from_fast_joints_that_cancel_at_the_tool_keeps_the_turn_rate():
    assert not campaign.run_episode("ur5", 198, seconds=26)[2]
