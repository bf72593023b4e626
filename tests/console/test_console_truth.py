"""What the page shows is what the cell has, whoever gave it."""

import math
import os
import re
import shutil
import signal

import numpy as np
import pytest
from cells import until
from console_user import another_tab, choose, learn_line
from playwright.sync_api import expect

import hilctl
from hilctl.messages.teach import GetTake
from hilctl.options import sphere

pytestmark = pytest.mark.console

AWAY = (0.7, -0.3, 0.7, 0.05)


def in_force(cell):
    return [sphere(each) for each in cell.status().options.get("obstacles", ())]


def is_drawn_at(user, handle, point):
    until(lambda: math.dist(user.find(handle), user.pixel(point)) < 1.5)


def circles(cell, laps):
    t = np.linspace(0, laps, 100 * laps)
    return t, cell.pose()[:3] + 0.02 * np.c_[np.sin(2 * np.pi * t), np.cos(2 * np.pi * t) - 1, 0 * t]


def test_a_run_from_elsewhere_is_shown_and_changed_from_what_it_has(user, cell):
    ref = learn_line(cell, "theirs", [0, 0.1, 0], 60)
    user.opens("run")
    cell.run(ref, speed=0.1, obstacles=[AWAY])
    user.sees("options-title", f"In force in {ref}")
    user.sees("speed-now", "10%")
    assert math.dist(until(user.find_ball), user.pixel(AWAY[:3])) < 6

    user.page.locator("#speed").press("ArrowLeft")
    until(lambda: cell.status().options["speed"] == 0.05)
    user.press("Add")
    until(lambda: len(in_force(cell)) == 2)
    assert in_force(cell)[0] == sphere(AWAY)
    user.sees("obstacles", "2")

    cell.adjust(speed=0.5, obstacles=[])
    user.sees("speed-now", "50%")
    user.sees("obstacles", "none")
    until(lambda: not user.find_ball())


@pytest.mark.parametrize("obstacles", [[], [AWAY]])
def test_a_skill_that_a_script_learns_and_runs_at_once_becomes_the_chosen_one(user, cell, obstacles):
    choose(user, learn_line(cell, "earlier", [0, 0.1, 0], 60))
    cell.run(ref := learn_line(cell, "sudden", [0, 0.1, 0], 60), obstacles=obstacles)
    expect(user.page.locator("#version")).to_have_value(ref)


def test_a_moving_obstacle_is_drawn_and_kept_where_it_has_got_to(user, cell):
    cell.run(learn_line(cell, "drift", [0, 0.1, 0], 60), obstacles=[(*AWAY, 0, -0.01, 0)])
    until(lambda: math.dist(user.find("obstacle-0"), user.pixel(AWAY[:3])) > 6)
    user.press("Add")
    until(lambda: len(in_force(cell)) == 2)
    assert in_force(cell)[0].centre[1] < AWAY[1] - 0.01 and in_force(cell)[0].velocity == (0, -0.01, 0)


def test_edits_reach_the_run_while_another_version_is_chosen_and_outlast_the_swap(up, user, cell):
    first, second = (learn_line(cell, "pair", [0, side, 0], 90) for side in (-0.15, -0.16))
    goal = np.add(cell.pose()[:3], (0.05, -0.15, -0.1)).tolist()
    cell.run(first, goal=goal)
    user.sees("options-title", first)
    with another_tab(up) as send:
        send("ChooseSkill", ref=second)
        user.sees("verdict", f"{second} is not running yet")
    is_drawn_at(user, "goal", goal)
    user.press("Add")
    until(lambda: len(in_force(cell)) == 1)
    user.drag(user.find("goal"), [(0, 6), (0, 12)])
    until(lambda: cell.status().options["goal"][2] < goal[2] - 0.02)
    expect(user.handle("goal")).to_have_attribute("data-draft", "false")

    before = cell.status().options
    user.press(f"Swap to {second}")
    until(lambda: cell.status().model == second)
    assert [cell.status().options[name] for name in ("goal", "obstacles")] == [
        before["goal"],
        before["obstacles"],
    ]
    is_drawn_at(user, "goal", before["goal"])


def test_a_refused_change_leaves_the_goal_where_the_arm_has_it(user, cell):
    cell.run(ref := learn_line(cell, "firm", [0, 0.1, 0], 90))
    user.sees("options-title", ref)
    end = cell.model(ref).path.position[-1]
    is_drawn_at(user, "goal", end)
    user.drag_to("goal", np.add(end, (0, 0, -0.75)), steps=1, release=False)
    expect(user.page.locator("#error")).to_be_visible()
    expect(user.handle("goal")).to_have_attribute("data-draft", "true")
    user.page.mouse.up()
    is_drawn_at(user, "goal", end)
    user.sees("goal", "as shown")
    assert "goal" not in cell.status().options

    user.page.wait_for_timeout(1100)
    cell.stop()  # the error was about that run
    expect(user.page.locator("#error")).to_be_hidden()


def test_an_obstacle_on_the_goal_does_not_move_it(up, user, cell):
    first, second = (learn_line(cell, "covered", [0, -0.15, z], 3) for z in (-0.1, -0.11))
    end = cell.model(second).path.position[-1]
    choose(user, first)
    with another_tab(up) as send:
        send("AddObstacle")
        send("MoveObstacle", index=0, position=end.tolist())
        is_drawn_at(user, "obstacle-0", end)
    choose(user, second)
    is_drawn_at(user, "goal", end)
    user.press("Remove obstacle 1")
    user.sees("verdict", "The path is clear")
    is_drawn_at(user, "goal", end)


def test_a_double_click_on_run_starts_one_run_and_no_error(up, user, cell):
    choose(user, ref := learn_line(cell, "twice", [0, 0.05, 0], 60))
    with another_tab(up) as send:
        for _ in range(2):
            send("StartRun", ref=ref)
        user.sees("run", "Running")
        run = cell.status().run
        send("StartRun", ref=ref)
        user.page.wait_for_timeout(700)
    assert cell.status().run == run and user.page.locator("#error").is_hidden()


def test_a_failed_run_says_why(user, cell):
    t = np.linspace(0, 2, 100)
    path = cell.pose()[:3] + np.outer(np.minimum(t, 1), (0, 0.02, 0))
    cell.import_demo(hilctl.Trajectory(t, path, gripper=np.interp(t, [1, 1.5], [0.08, 0.04])), "snatch")
    choose(user, ref := cell.learn("snatch").ref)
    user.press(f"Run {ref}")
    user.sees("failure", until(lambda: cell.status().failure, 60))
    user.sees("ending", "failed")
    user.press("Open")
    expect(user.page.locator("#failure")).to_be_hidden()


def test_a_trimmed_rhythm_is_measured_against_the_part_that_was_learned(user, cell):
    t, points = circles(cell, 6)
    points[:, 2] -= 0.3 * np.maximum(t - 5, 0)
    cell.import_demo(hilctl.Trajectory(t, points), "stray")
    user.opens("learn")
    user.page.locator("#demo").select_option("stray@1")
    user.sees("trimmed", "0.0 to 6.0 s")
    user.page.locator("#end").fill("5")
    user.sees("trimmed", "0.0 to 5.0 s")
    user.page.locator("#kind").select_option("rhythmic")
    user.press("Learn")
    user.sees("run", "stray@1")
    user.sees("fit", re.compile(r"\s0\.\d+ mm RMS"))


def test_a_wipe_that_begins_with_the_way_down_is_learned_as_a_rhythm(user, cell):
    t, points = circles(cell, 6)
    points[:200] = points[200] + np.outer(np.linspace(1, 0, 200), (0, 0, 0.2))
    cell.import_demo(hilctl.Trajectory(t, points - (0, 0, 0.2)), "wipe")
    user.opens("learn")
    user.page.locator("#demo").select_option("wipe@1")
    user.page.locator("#kind").select_option("rhythmic")
    user.press("Learn")
    user.sees("run", "wipe@1")
    assert cell.model("wipe").duration == pytest.approx(1, abs=0.02)
    user.sees("fit", re.compile(r"\s0\.\d+ mm RMS"))


def test_a_skill_that_is_deleted_and_learned_anew_is_shown_as_the_new_one(up, user, cell):
    choose(user, learn_line(cell, "again", [0, 0.1, 0], 2))
    user.sees("verdict", "It takes")
    for kind in ("models", "demos"):
        shutil.rmtree(up.home / "library" / kind / "again")
    cell.import_demo(hilctl.Trajectory(*circles(cell, 4)), "again")
    ref = cell.learn("again", model="rhythmic").ref
    user.sees("verdict", "It repeats until you end it")
    user.press(f"Run {ref}")
    expect(user.page.locator("#finish")).to_be_visible()


def test_grips_are_marked_and_a_trim_that_cuts_one_off_says_so(user, cell):
    t = np.linspace(0, 10, 500)
    path = cell.pose()[:3] + np.outer(np.minimum(t, 6), (0, 0.03, 0))
    widths = np.interp(t, [2, 2.5, 8, 8.5], [0.08, 0.04, 0.04, 0.08])
    cell.import_demo(hilctl.Trajectory(t, path, gripper=widths), "place")
    user.opens("learn")
    user.page.locator("#demo").select_option("place@1")
    expect(user.page.locator("#grips li")).to_have_text(["Grasp", "Release"])
    expect(user.page.locator("#labels text").filter(has_not_text="/")).to_have_text(["Grasp", "Release"])
    user.page.locator("#end").fill("7")
    user.sees("cut-off", "cuts off a release")
    expect(user.page.locator("#labels .warns")).to_have_text("Release, cut off")


@pytest.mark.parametrize(
    ("side", "there", "back"), [(0, "10.0 to 10.0", r"^[3-6]\.\d to 10"), (1, "0.0 to 0.0", r"^0.0 to [3-6]")]
)
def test_a_trim_handle_comes_back_from_the_far_end(user, cell, side, there, back):
    ref = cell.import_demo(cell.demo(learn_line(cell, "stuck", [0, 0.1, 0], 10)), "stuck").ref
    user.opens("learn")
    user.page.locator("#demo").select_option(ref)
    user.sees("trimmed", "0.0 to 10.0 s")
    expect(user.page.locator("#start")).to_have_value("0")  # also if the last take's was just moved
    expect(user.page.locator("#end")).to_have_value(re.compile(r"^(10|9\.9)"))
    box = user.page.locator("#trim").bounding_box()
    ends = [(x, box["y"] + 30) for x in (box["x"] + 5, box["x"] + box["width"] - 5)]
    across = box["width"] * (1 - 2 * side)
    user.drag(ends[side], [(across / 2, 0), (across, 0)])
    user.sees("trimmed", there)
    user.drag(ends[1 - side], [(-across / 4, 0), (-across / 2, 0)])
    user.sees("trimmed", re.compile(back))


def test_a_take_is_not_offered_while_it_is_recorded(user, cell):
    with cell.record("unfinished", countdown=0):
        marker = cell.import_demo(hilctl.Trajectory(*circles(cell, 2)), "marker").ref
        user.opens("learn")
        user.sees("demo", marker)
        assert "unfinished" not in user.page.locator("#demo").inner_text()
    expect(user.page.locator("#demo")).to_have_value("unfinished@1")


def test_a_take_that_a_reload_ends_is_announced_and_selected(user, cell):
    user.opens("teach")
    user.page.locator("#name").fill("reloaded")
    user.press("Record")
    until(lambda: (take := cell.ask(GetTake())).name == "reloaded" and take.samples)
    link = user.page.url
    user.page.goto("about:blank")
    until(lambda: cell.ask(GetTake()).saved)
    user.page.goto(link)
    user.sees("notice", "Kept reloaded@1")
    expect(user.page.locator("#demo")).to_have_value("reloaded@1")


def test_after_a_reload_a_handle_appears_where_it_stays(user):
    user.opens("teach")
    user.page.reload(wait_until="commit")
    place = """() => {
      const at = document.querySelector("[data-handle=tool]")?.getCTM();
      return at && [at.e, at.f];
    }"""
    first = user.page.wait_for_function(place, polling=5).json_value()
    user.page.wait_for_timeout(2000)
    assert math.dist(first, user.page.evaluate(place)) < 1.5


def test_another_tab_that_goes_leaves_the_tool_held(up, user, cell):
    user.opens("teach")
    user.drag(user.find("tool"), [(3, 3), (6, 6)], release=False)
    until(lambda: cell.hand.gripping)
    with another_tab(up) as send:
        send("ReleaseTool")
    user.page.wait_for_timeout(1500)
    assert cell.hand.gripping
    user.page.mouse.up()
    until(lambda: not cell.hand.gripping)


def test_a_quick_drag_to_the_table_stops_there(user, cell):
    cell.home().wait()
    user.opens("teach")
    user.page.locator("#name").fill("down")
    user.press("Record")
    user.sees("mode", "Recording")
    table = cell.config().limits.table
    user.drag(user.find_axis("tool", "z"), [(0, 30 * n) for n in range(1, 9)])
    until(lambda: cell.pose()[2] < table + 0.02 and not cell.hand.gripping)
    cell.sleep(1.0)
    user.press("Finish and keep")
    user.sees("notice", "Kept down@1")
    height = cell.demo("down").position[:, 2] - table
    assert height.min() > -0.001 and height[(height < 0.004).argmax() :].max() < 0.005
    cell.home().wait()


@pytest.mark.parametrize("size", [(1280, 720), (960, 600), (768, 1024)])
def test_nothing_is_cut_off_or_out_of_sight(user, cell, size):
    cell.run(ref := learn_line(cell, "fitting", [0, 0.05, 0], 60), obstacles=[AWAY])
    user.opens("run")
    user.sees("options-title", ref)
    user.sees("run", "Running")
    expect(user.page.locator("#fit")).to_be_visible()
    user.page.set_viewport_size({"width": size[0], "height": size[1]})
    hidden = """async () => {
      const { state } = await import("./line.js");
      const status = { ...state.status, limit: "the clearance between links" };
      (await import("./render.js")).render({ ...state, status });
      return [...document.querySelectorAll("#limit, button, select, input")].filter((node) => {
        const { left, right, top, bottom } = node.getBoundingClientRect();
        const within = node.closest(".fields, body").getBoundingClientRect();
        const outside = left < 0 || right > within.right || top < within.top || bottom > within.bottom;
        return node.checkVisibility() && (outside || node.scrollWidth > node.clientWidth + 1);
      }).map((node) => node.id || node.textContent);
    }"""
    assert user.page.evaluate(hidden) == []

    choose(user, newer := learn_line(cell, "fitting", [0, 0.05, 0], 60))
    user.sees("verdict", f"{newer} is not running yet")
    expect(user.page.locator("#fit")).to_be_visible()
    assert user.page.evaluate(hidden) == []


def test_status_shows_the_link_of_a_console_that_was_restarted(up, cell):
    assert up.link in up.hilctl("status").stdout
    os.kill(up.pid("console"), signal.SIGKILL)
    up.wait_for("console is dead")
    assert "new link" in up.hilctl("recover").stdout
    link = until(lambda: re.search(r"console +(http\S+)", up.hilctl("status").stdout), 90)[1]
    assert link != up.link
    up.wait_for(f"Console: {link}")
