"""Impedance, pressing, guarded moves, insertion and mechanisms, as in `benchmarks/in_contact.py`."""

import numpy as np
import pytest
import tasks
from motions_on_arm import begin, watch
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, RefusedError
from hilctl.models import model_from_bytes, sequence

pytestmark = pytest.mark.slow


@pytest.fixture(params=list(tasks.CELLS))
def cell(request):
    with tasks.cell_for(request.param, "typical", 1) as cell:
        yield cell


@pytest.fixture
def ur():
    with tasks.cell_for("ur5e", "typical", 1) as cell:
        yield cell


@pytest.fixture
def random():
    return np.random.default_rng(1)


def line(cell, offset=(0, 0.05, 0), seconds=1.0, start=(0, 0, 0)):
    return hilctl.PMDS.fit(tasks.through(cell.pose(), [start, np.add(start, offset)], [0, seconds]))


def stops_for_a_hand(cell, most):
    """Hold the tool for a while. The run must get no further, and press with no more than that."""
    cell.hand.hold()
    cell.sleep(1.5)
    phase = cell.status().phase
    cell.sleep(0.7)
    assert cell.status().phase - phase < 0.1 and cell.hand.peak_force < most
    cell.hand.release()


@pytest.mark.parametrize("asked", [100, 2000])
def test_the_hand_feels_the_stiffness_that_was_asked(cell, random, asked):
    figures = tasks.stiffness(cell, random, asked)
    assert figures["error"] < 15 and figures["back"] < 1.5


@pytest.mark.parametrize("asked", [100, 1000])
def test_a_spring_comes_to_rest_on_a_rigid_wall_after_one_blow(cell, random, asked):
    figures = tasks.rigid_wall(cell, random, asked)
    assert figures["outcome"] == "finished" and figures["ripple"] < 2 and figures["error"] < 15
    assert figures["beyond"] < 15 and figures["late"] < 4


def test_a_spring_waits_steadily_where_a_wall_would_take_more_than_its_strongest(cell):
    wall = cell.scene.add("wall", (0.2, 0.2, 0.02), np.add(cell.pose()[:3], [0, 0, -0.015]), stiffness=1e6)
    run = cell.run(line(cell, (0, 0, -0.03), 3).with_skill(impedance=(2000,) * 3))
    outcome, rows = tasks.watch(cell, run, lambda _: [wall.force], seconds=7)
    assert outcome == "running" and rows[-200:, 1] == pytest.approx(30, abs=2)
    assert "holds the spring 15 mm" in cell.status().waiting_for
    cell.scene.remove("wall")
    assert run.wait(5) == "finished"


def test_a_spring_slides_along_a_slope_that_it_has_met(cell):
    start, tip, slope = cell.pose(), cell.arm().tool.radius, Rotation.from_rotvec([-0.17, 0, 0])
    _, along, up = slope.as_matrix().T
    at = [*(np.add(start[:3], [0, 0, tip]) - (tip + 0.015) * up), *slope.as_quat()]
    cell.scene.add("wall", (0.2, 0.4, 0.02), at, stiffness=1e5)
    way = np.cumsum([0 * up, 0.02 * along - 0.015 * up, 0.1 * along, 0.03 * up], axis=0)
    model = hilctl.PMDS.fit(tasks.through(start, way, [0, 2, 5.5, 7])).with_skill(impedance=(2000, 2000, 800))
    outcome, rows = tasks.watch(cell, cell.run(model), lambda s: [s.phase, tasks.true_force(cell) @ up])
    assert outcome == "finished" and rows[abs(rows[:, 1] - 3.75) < 1.75, 2] == pytest.approx(8, abs=2.5)


def test_the_light_force_of_a_sliding_spring_is_not_taken_for_bias(ur):
    ur.scene.add("wall", (0.2, 0.4, 0.02), np.add(ur.pose()[:3], [0, 0, -0.015]))
    way = [[0, 0, 0], [0, 0.02, -0.015], [0, 0.12, -0.015], [0, 0.12, 0.015]]
    model = hilctl.PMDS.fit(tasks.through(ur.pose(), way, [0, 2, 5.5, 7])).with_skill(
        impedance=(2000, 2000, 100)
    )
    assert ur.run(model).wait(12) == "finished"
    assert ur.pose()[:3] == pytest.approx(model.path.position[-1], abs=0.002)


def test_a_spring_in_a_sequence_must_reach_its_own_goal(cell):
    start = cell.pose()
    down = line(cell, (0, 0, -0.03), 2).with_skill(impedance=(400,) * 3)
    both = sequence([down, line(cell, (0, 0, 0.02), start=(0, 0.05, 0.02))])
    cell.scene.add("wall", (0.2, 0.2, 0.02), np.add(start[:3], [0, 0, -0.02]))
    with pytest.raises(hilctl.SkillError, match=r"holds the spring (19|2[01]) mm"):
        cell.run(both).wait(8)
    assert cell.pose()[:2] == pytest.approx(start[:2], abs=0.002)
    cell.scene.remove("wall")
    outcome, rows = tasks.watch(cell, cell.resume(), lambda status: [status.position[2] - start[2]])
    assert outcome == "finished" and rows[:, 1].min() < -0.028


def test_a_guarded_move_feels_its_force_through_a_spring(cell):
    start = cell.pose()
    wall = cell.scene.add("wall", (0.2, 0.2, 0.02), np.add(start[:3], [0, 0, -0.015]))
    model = line(cell, (0, 0, -0.03), 5).with_skill(impedance=(1000,) * 3)
    run = cell.run(model, until_force=12)
    assert run.wait(10) == "contact" and run.contact[2] == pytest.approx(start[2] - 0.005, abs=0.0005)
    cell.sleep(1)
    assert 11 < wall.peak_force < 16
    assert (
        cell.run(line(cell, (0, 0, 0.02)).with_skill(impedance=(1000,) * 3), until_force=6).wait()
        == "finished"
    )


@pytest.fixture(params=["franka", "ur"])
def poor(request):
    with simulate(request.param, realism="poor") as cell:
        yield cell


def test_a_spring_that_is_held_off_its_goal_is_blocked_and_can_be_resumed(poor):
    poor.scene.add("wall", (0.2, 0.2, 0.02), np.add(poor.pose()[:3], [0, 0, -0.012]), stiffness=5e3)
    model = line(poor, (0, 0, -0.022), 2).with_skill(impedance=(400, 400, 400))
    with pytest.raises(hilctl.SkillError, match=r"holds the spring (1[789]|2[01]) mm") as failure:
        poor.run(model).wait(10)
    assert failure.value.reason == "blocked"
    poor.scene.remove("wall")
    assert poor.resume().wait(10) == "finished"
    assert poor.pose()[:3] == pytest.approx(model.path.position[-1], abs=0.002)


def test_a_spring_finishes_when_it_is_let_go_or_is_only_led_a_little(ur):
    model = line(ur).with_skill(impedance=(100, 100, 2000))
    run = begin(ur, model, 0.1)
    ur.hand.press([8, 0, 0])
    assert run.wait(2.2) == "running" and "holds the spring" in ur.status().waiting_for
    ur.hand.release()
    assert run.wait(10) == "finished"
    assert ur.pose()[:3] == pytest.approx(model.path.position[-1], abs=0.002)
    run = begin(ur, line(ur).with_skill(impedance=(1500, 1500, 1500)), 0.1)
    ur.hand.press([8, 0, 0])
    assert run.wait(3) == "finished"


def test_a_spring_comes_all_the_way_back_before_it_finishes_though_the_reading_is_noisy(poor):
    model = line(poor, (0, 0.06, 0), 1.5).with_skill(impedance=(150, 150, 150))
    run = begin(poor, model, 0.3)
    poor.hand.hold(2.5)
    assert run.wait(8) == "finished"
    assert poor.pose()[:3] == pytest.approx(model.path.position[-1], abs=0.0025)


def test_a_spring_that_is_held_turned_is_blocked(ur):
    turned = Rotation.from_rotvec([0, 0, 0.2]) * Rotation.from_quat(ur.pose()[3:])
    run = begin(ur, line(ur, (0, 0, 0.005), 2).with_skill(impedance=(1000, 1000, 1000, 5, 5, 5)), 0.1)
    ur.hand.move_to([*ur.pose()[:3], *turned.as_quat()], 1.0)
    with pytest.raises(hilctl.SkillError, match=r"mm and 1[01]° off"):
        run.wait(6)


def test_a_stream_that_is_held_off_its_last_target_does_not_finish(ur):
    stream = ur.stream(timeout=20, impedance=(400, 400, 400))
    stream.send(pose=ur.pose())
    ur.hand.press([0, 8, 0])
    ur.sleep(1.5)
    with pytest.raises(hilctl.SkillError, match=r"holds the spring (19|2[01]) mm"):
        stream.close()


def test_a_soft_arm_keeps_its_path_while_nothing_touches_it_and_stops_for_a_hand(cell):
    model = line(cell, (0, 0.25, 0.05), 5).with_skill(impedance=(100, 1000, 1000))
    run = begin(cell, model)
    log = watch(cell, lambda status: status.phase > 2.5)
    assert max(np.linalg.norm(np.subtract(s.position, s.target[:3])[[0, 2]]) for s in log) < 0.003
    cell.hand.hold(3)
    assert cell.hand.peak_force < 45 and run.outcome() == "running"
    assert run.wait(10) == "finished"
    assert cell.pose()[:3] == pytest.approx(model.path.position[-1], abs=0.002)


def test_the_impedance_changes_along_a_skill_and_between_skills(ur):
    first = line(ur, (0, 0, 0.02), 2).with_skill(impedance={0.6: (2000,) * 3, 1.0: (250,) * 3})
    second = line(ur, (0, 0, 0.02), 2, (0, 0, 0.02)).with_skill(impedance=(700,) * 3)
    both = model_from_bytes(sequence([first, second, line(ur, (0, 0, 0.02), 2, (0, 0, 0.04))]).to_bytes())
    x = ur.pose()[0]
    ur.run(both)
    ur.sleep(0.05)
    for phase, stiffness in [(0.2, 2000), (1.1, 250), (3.0, 700), (5.5, np.inf)]:
        watch(ur, lambda status, phase=phase: status.phase > phase)
        ur.adjust(speed=0)
        ur.hand.press([8, 0, 0])
        ur.sleep(2)
        assert ur.pose()[0] - x == pytest.approx(8 / stiffness, rel=0.15, abs=0.0003)
        ur.hand.release()
        ur.adjust(speed=1)


def test_a_turn_has_its_own_stiffness(ur):
    tasks.paused(ur, (2000, 2000, 2000, 10, 10, 10))
    turned = Rotation.from_rotvec([0, 0, 0.2]) * Rotation.from_quat(ur.pose()[3:])
    ur.hand.move_to([*ur.pose()[:3], *turned.as_quat()], 1.0)
    ur.sleep(2)
    moment = ur.link.arm_host.driver.plant.box[0]["external"]["wrench"][5]
    assert abs(moment) == pytest.approx(0.2 / (1 / 10 + 1 / 80), rel=0.15)  # the hand is a spring too


def test_several_takes_make_it_soft_where_they_differ(ur):
    for wide in (-0.02, 0.0, 0.02):
        ur.import_demo(tasks.through(ur.pose(), [[0, 0, wide], [0, 0.1, 0], [0, 0.2, 0]], [0, 1, 2]), "reach")
    ur.learn("reach@1", "reach@2", "reach@3", impedance="spread")
    keys = np.array(ur.model("reach").skill.impedance)
    assert keys[0, 3] == pytest.approx(200, rel=0.1) and keys[-1, 3] == 2000 and keys[:, 1:3].min() > 1000
    with pytest.raises(InputError, match="two or more"):
        ur.learn("reach", impedance="spread")


@pytest.mark.parametrize(
    ("surface", "press", "off"),
    [("flat", 10, 0.02), ("tilted", "recorded", -0.02), ("curved", "recorded", 0.02)],
)
def test_a_wipe_keeps_its_force_on_a_surface_that_has_moved(cell, random, surface, press, off):
    figures = tasks.wipe(cell, random, surface, press, off, length=0.15)
    assert figures["outcome"] == "finished"
    assert figures["rms"] < 1.5 and figures["least"] > 1 and figures["landing"] < 30


def test_a_light_wipe_lands_lightly_on_a_surface_that_is_higher_than_shown(cell, random):
    figures = tasks.wipe(cell, random, "flat", 7, 0.015, length=0.05)
    assert figures["outcome"] == "finished" and cell.scene["surface"].peak_force < 9


@pytest.mark.parametrize("surface", ["tilted", "curved"])
def test_a_wipe_keeps_contact_though_the_reading_drifts(random, surface):
    with tasks.cell_for("ur5e", "poor", 1) as cell:
        assert tasks.wipe(cell, random, surface)["least"] > 1


def test_a_wipe_with_no_surface_fails(cell, random):
    take = tasks.stroke(cell, random, None, length=0.05)[0]
    with pytest.raises(hilctl.SkillError, match="no surface") as failure:
        cell.run(hilctl.PMDS.fit(take).with_skill(press=10)).wait()
    assert failure.value.reason == "blocked"


def test_a_wipe_on_a_surface_that_is_too_high_waits_and_does_not_press_harder(cell, random):
    take = tasks.stroke(cell, random, "flat", 0.029, length=0.05)[0]
    run = cell.run(hilctl.PMDS.fit(take).with_skill(press=10))
    assert run.wait(8) == "running" and "25 mm above its path" in cell.status().waiting_for
    assert cell.scene["surface"].peak_force < 17


def test_a_wipe_stops_for_a_hand_and_lands_again_when_it_is_resumed(cell, random):
    take = tasks.stroke(cell, random, "flat", 0.015, length=0.15)[0]
    begin(cell, hilctl.PMDS.fit(take).with_skill(press=10), 2.0)
    stops_for_a_hand(cell, 35)
    cell.stop()
    outcome, rows = tasks.watch(
        cell, cell.resume(), lambda status: [status.phase, cell.scene["surface"].force]
    )
    assert outcome == "finished"
    assert rows[(rows[:, 1] > 3) & (rows[:, 1] < 4), 2] == pytest.approx(10.5, abs=2.5)


def test_a_guarded_move_says_where_it_met_the_wall(cell, random):
    figures = tasks.touch(cell, random)
    assert figures["outcome"] == "contact" and figures["force"] < 20 and figures["place"] < 0.5
    cell.sleep(8)  # the force that stays is no bias
    assert cell.move_by((0, 0, -0.005), speed=0.01, until_force=6).wait() == "contact"
    away = cell.move_by((0, 0, 0.02), until_force=6)
    assert (away.wait(), away.contact) == ("finished", None)


@pytest.mark.parametrize(("pause", "way"), [(0, (-0.03, 0, 0)), (1, (-0.04, 0.02, 0.02))])
def test_a_guarded_move_backs_off_what_the_last_one_met(poor, pause, way):
    poor.scene.add(
        "wall", (0.02, 0.2, 0.05), np.add(poor.pose()[:3], [0.022 + poor.arm().tool.radius, 0, 0.02])
    )
    assert poor.move_by((0.04, 0, 0), speed=0.015, until_force=6).wait() == "contact"
    poor.sleep(pause)
    goal = np.add(poor.pose()[:3], way)
    assert poor.move_by(way, until_force=6).wait() == "finished"
    assert poor.pose()[:3] == pytest.approx(goal, abs=0.002)


def test_a_guarded_move_can_wait_for_more_than_a_touch(cell):
    wall = cell.scene.add("wall", (0.2, 0.2, 0.02), np.add(cell.pose()[:3], [0, 0, -0.012]), stiffness=5e3)
    assert cell.run(line(cell, (0, 0, -0.03), 4), until_force=30).wait() == "contact"
    assert 28 < wall.peak_force < 40


def test_a_peg_finds_its_hole(cell, random):
    figures = tasks.insert(cell, random)
    assert (
        figures["in"]
        and figures["seconds"] < (2.9 if cell.arm().compliant else 3.5)
        and figures["force"] < 25
    )


@pytest.mark.parametrize("hole", [{"hole": None}, {"off": 0.009}])
def test_a_peg_with_no_hole_within_reach_backs_off(ur, random, hole):
    peg = tasks.take_peg(ur)
    plate, mouth = tasks.add_plate(ur, random, **hole)
    with pytest.raises(hilctl.SkillError, match="no opening within 4 mm"):
        ur.run(tasks.insertion(ur.pose())).wait(30)
    assert peg.position[2] - 0.03 - mouth[2] > 0.005 and plate.peak_force < 30


def test_a_hand_stops_a_search(cell, random):
    tasks.take_peg(cell)
    tasks.add_plate(cell, random, off=0.002)
    run = cell.run(tasks.insertion(cell.pose()))
    watch(cell, lambda status: "opening" in (status.waiting_for or ""))
    cell.hand.hold()
    outcome, _ = tasks.watch(cell, run, lambda _: [], seconds=4)
    assert outcome != "finished" and cell.hand.peak_force < 35


def test_a_hand_that_has_gone_is_not_taken_for_the_rim_of_the_hole(poor, random):
    peg = tasks.take_peg(poor)
    _, mouth = tasks.add_plate(poor, random, off=0.003)
    run = poor.run(tasks.insertion(poor.pose()))
    watch(poor, lambda _: peg.position[2] - 0.03 - mouth[2] < 0.012)
    poor.hand.hold(0.5)
    assert run.wait(30) == "finished"
    assert mouth[2] + 0.03 - peg.position[2] == pytest.approx(tasks.DEPTH, abs=0.001)


@pytest.mark.parametrize("off", [0.0, 0.002])
def test_a_peg_in_a_hole_that_is_too_shallow_is_not_levered(cell, random, off):
    tasks.take_peg(cell)
    plate, mouth = tasks.add_plate(cell, random, off=off)
    cell.scene.add("bottom", (0.01, 0.01, 0.01), mouth - [0, 0, 0.015])
    with pytest.raises(hilctl.SkillError, match=r"(9|10) mm short .* stuck in the opening"):
        cell.run(tasks.insertion(cell.pose())).wait(30)
    assert plate.peak_force < 25


def test_a_peg_is_let_go_where_it_went_in(ur, random):
    peg = tasks.take_peg(ur)
    _, mouth = tasks.add_plate(ur, random, off=0.003)
    way = [[0, 0, 0], [0, 0, -0.035], [0, 0, -0.035], [0, 0, -0.035], [0, 0, 0.05]]
    take = tasks.through(ur.pose(), way, [0, 1, 1.2, 1.7, 2.7], gripper=[0.02, 0.02, 0.02, 0.06, 0.06])
    assert (
        ur.run(hilctl.PMDS.fit(take).with_skill(search=0.004, impedance=(300, 300, 2000))).wait()
        == "finished"
    )
    ur.sleep(0.1)  # the arm is its delay behind the run
    assert not peg.held and peg.position[2] - 0.03 < mouth[2] - 0.018
    assert ur.pose()[:3] == pytest.approx(take.position[-1], abs=0.001)


@pytest.mark.parametrize("kind", ["drawer", "door"])
def test_a_drawer_and_a_door_open_though_they_stand_off(cell, random, kind):
    figures = tasks.open_up(cell, random, kind)
    assert figures["outcome"] == "finished" and figures["short"] < 2 and figures["sideways"] < 15


def test_a_drawer_whose_end_stop_comes_a_little_early_is_open(cell, random):
    figures = tasks.end_stop(cell, random, 0.005)
    assert figures["outcome"] == "finished" and figures["force"] < 45 and figures["short"] < 0.5


def test_an_end_stop_in_mid_stroke_is_waited_for_within_the_force_limit(cell, random):
    figures = tasks.end_stop(cell, random, 0.06)
    assert figures["outcome"] == "running" and figures["force"] < 60
    assert "a force of" in cell.status().waiting_for


def test_a_drawer_is_opened_to_an_early_end_stop_and_shut_again(cell):
    start = cell.pose()
    drawer = cell.scene.add("drawer", (0.03,) * 3, start[:3], slide=(0, 0.074, 0), resistance=15)
    cell.gripper("close")
    take = tasks.through(start, [[0, 0, 0], [0, 0.08, 0], [0, 0, 0]], [0, 1, 2])
    run = cell.run(hilctl.PMDS.fit(take).with_skill(pull=20))
    outcome, rows = tasks.watch(cell, run, lambda _: [drawer.opening])
    assert outcome == "finished"
    assert (rows[:, 1].max(), rows[-1, 1]) == pytest.approx((0.074, 0), abs=0.001)


def drawer_in_line(cell, resistance):
    start, way = cell.pose(), [-0.1 * np.sign(cell.pose()[0]), 0, 0]
    cell.scene.add("drawer", (0.02,) * 3, start[:3], slide=np.multiply(way, 2), resistance=resistance)
    offsets, widths = np.outer([0, 0, 1, 1], way), [0.08, 0.02, 0.02, 0.08]
    take = tasks.through(start, offsets, [0, 0.6, 3.6, 4.2], gripper=widths)
    return hilctl.PMDS.fit(take).with_skill(pull=20)


def test_the_tool_stays_where_it_is_as_it_lets_go_of_a_drawer():
    with simulate("franka", realism="poor", seed=3) as cell:
        model = drawer_in_line(cell, 12)
        assert cell.run(model).wait(30) == "finished"
        assert cell.pose()[:3] == pytest.approx(model.path.position[-1], abs=0.002)


def test_a_drawer_that_only_creeps_blocks_the_run(ur):
    with pytest.raises(hilctl.SkillError, match="beyond what the task expects"):
        ur.run(drawer_in_line(ur, 40)).wait(70)


def test_a_door_stops_for_a_hand_and_goes_on_when_it_is_resumed(ur, random):
    door, take, shown, lever, _ = tasks.opening(ur, random, "door")
    begin(ur, hilctl.PMDS.fit(take).with_skill(pull=10), 3.5)
    stops_for_a_hand(ur, 60)
    ur.stop()
    assert ur.resume().wait(20) == "finished"
    assert door.opening * lever == pytest.approx(shown, abs=0.003)


@pytest.mark.parametrize(
    ("arm", "skill", "options", "words"),
    [
        ("fr3", {"impedance": (300, 9000, 300)}, {}, "along the tool's y axis is 9000 N/m.* at most 4000"),
        ("ur5", {"impedance": (300,) * 3}, {}, "impedance needs a force sensor"),
        ("ur5", {"search": 0.004}, {}, "search needs a force sensor"),
        ("ur5", {}, {"until_force": 8}, "until_force needs a force sensor"),
        ("ur5e", {}, {"until_force": 0}, "until_force is 0"),
        ("ur5e", {}, {"until_force": 4}, "give from 6 N"),
        ("fr3", {"impedance": (1000,) * 3}, {"until_force": 35}, "at most 25 N"),
        ("ur5e", {"stiffness": 0.5}, {}, "stiffness is 0.5, and the ur5e has no joint springs"),
        ("ur5e", {"press": "recorded"}, {}, "shows no force"),
        ("ur5e", {"pull": 90}, {}, "limits.force"),
    ],
)
def test_what_an_arm_cannot_do_is_refused_by_name(arm, skill, options, words):
    with simulate("sim", arm=arm) as cell, pytest.raises((RefusedError, InputError), match=words):
        cell.run(line(cell).with_skill(**skill), **options)


def test_a_recorded_force_is_not_learned_from_a_take_that_has_none(ur):
    ur.import_demo(tasks.through(ur.pose(), [[0, 0, 0], [0, 0.1, 0]], [0, 2]), "wipe")
    with pytest.raises(InputError, match="shows no force"):
        ur.learn("wipe", press="recorded")


def test_settings_that_mean_nothing_are_refused(ur):
    for settings, words in [
        ({"impedance": (300, 300)}, "give 3 or 6"),
        ({"impedance": (300, 300, np.nan)}, "NaN"),
        ({"impedance": (300, 300, -1)}, "along z is -1"),
        ({"impedance": "soft"}, "not a list of numbers"),
        ({"press": "hard"}, "press is 'hard'"),
        ({"search": 5}, "search is 5"),
        ({"press": 5, "search": 0.004}, "cannot both press and search"),
    ]:
        with pytest.raises(InputError, match=words):
            line(ur).with_skill(**settings)


def test_a_stream_is_a_spring_about_its_targets(cell):
    start = cell.pose()
    with cell.stream(timeout=20, impedance=(400, 400, 400)) as stream:
        stream.send(pose=start)
        cell.hand.press([0, 8, 0])
        for stiffness in (400, 1600, None):
            stream.set_impedance(stiffness and [stiffness] * 3)
            cell.sleep(2)
            aside = cell.pose()[1] - start[1]
            assert aside == pytest.approx(8 / stiffness, rel=0.15) if stiffness else aside < 0.003
        assert stream.feedback().intervention is None
        cell.hand.release()
        with pytest.raises(InputError, match="along x is 1"):
            stream.set_impedance([1, 1, 1])
    with cell.stream(impedance=(400, 400, 400)) as stream, pytest.raises(InputError, match="of joints"):
        stream.send(joints=cell.status().q)


def test_plain_moves_are_firm_between_skills_in_contact(ur, random):
    take = tasks.stroke(ur, random, "flat", length=0.05)[0]
    wipe, start = hilctl.PMDS.fit(take).with_skill(press=10), ur.pose()
    assert ur.run(hilctl.MoveBy((0, 0, -0.02)), wipe, hilctl.MoveTo(start)).wait() == "finished"
    assert ur.scene["surface"].peak_force > 9 and ur.pose() == pytest.approx(start, abs=0.001)


def test_a_peg_comes_straight_out_of_its_hole_in_the_next_step(ur, random):
    tasks.take_peg(ur)
    plate, _ = tasks.add_plate(ur, random, off=0.003)
    assert ur.run(tasks.insertion(ur.pose()), hilctl.MoveBy((0, 0, 0.06), speed=0.05)).wait(15) == "finished"
    assert plate.peak_force < 25
