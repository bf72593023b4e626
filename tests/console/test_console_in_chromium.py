"""The console of a real simulated cell, used as a person would."""

import json
import math
import os
import re
import signal
import time
from contextlib import contextmanager

import numpy as np
import pytest
from browser import chromium, screen
from cells import until
from console_user import WindowUser, another_tab, choose, dial, learn_line
from playwright.sync_api import expect

import hilctl
from hilctl.bus.presence import STOPPED, run_state
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.messages import LEASE
from hilctl.messages.arm import HaltArm
from hilctl.messages.control import GetOutcome
from hilctl.messages.teach import GetTake

pytestmark = pytest.mark.console


@contextmanager
def stalled(up, name):
    os.kill(pid := up.pid(name), signal.SIGSTOP)
    try:
        until(lambda: run_state(pid) in STOPPED)
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class TestInAWindow:
    """These come first: Playwright runs only once at a time, and `user` lasts to the end."""

    @pytest.fixture(scope="class")
    @staticmethod
    def person(up):
        with hilctl.connect(up.home) as cell:
            for _ in range(2):
                learn_line(cell, "crawl", [0, 0.02, 0], 30)
        with screen() as display, chromium(display) as browser:
            person = WindowUser(browser, up.link, display)
            choose(person, "crawl@2")
            yield person
        assert not person.errors

    @pytest.mark.parametrize(
        ("popup", "stop"),
        [
            ("list", "Escape"),
            ("list", "space"),
            ("list", "click"),
            ("list by key", "Escape"),
            ("menu", "click"),
        ],
    )
    def test_stop_gets_through_whatever_was_opened(self, person, cell, popup, stop):
        run = cell.run("crawl", speed=0.1)
        person.sees("mode", "Running")
        if popup == "list by key":
            person.page.locator("#version").focus()
            person.x("key", "alt+Down")
        else:
            person.click("#version", button=3 if popup == "menu" else 1)
        time.sleep(0.3)  # for a popup of the browser's, which no page can see
        if stop == "click":
            person.click("#stop")
        else:
            person.x("key", stop)
        assert run.wait(15) == "stopped"
        expect(person.page.locator("#list")).to_be_hidden()

    def test_a_list_is_worked_with_the_mouse_and_with_keys(self, person):
        person.click("#version")
        person.click("#list :last-child")
        person.sees("run", "crawl@1")
        person.x("key", "Return", "Up", "Return")
        person.sees("run", "crawl@2")

    @pytest.mark.parametrize("end", ["stop", "time"])
    def test_a_click_on_a_stalled_console_outlives_neither_a_stop_nor_its_time(self, up, person, cell, end):
        before = cell.status().run
        expect(person.page.locator("#run")).to_be_enabled()
        with stalled(up, "console"):
            person.page.evaluate("window.clicked = false; onclick = () => (clicked = true); null")
            person.click("#run")
            until(lambda: person.page.evaluate("clicked"))
            cell.stop() if end == "stop" else time.sleep(1.2)
        until(lambda: person.page.locator("#error").is_visible() or cell.status().run != before)
        assert (cell.status().mode, cell.status().run) == ("hold", before)
        person.page.locator("#error button").click()
        expect(person.page.locator("#error")).to_be_hidden()


@pytest.mark.parametrize(
    ("command", "running"),
    [
        ({"type": "Guide"}, False),
        ({"type": "Teleop"}, False),
        ({"type": "Home"}, False),
        ({"type": "Record", "name": "late"}, False),
        ({"type": "SetGripper", "to": "close"}, False),
        ({"type": "Speed", "speed": 0.5}, True),
    ],
)
def test_a_command_from_before_a_stop_or_from_long_ago_moves_nothing(up, cell, command, running):
    def doing():
        status = cell.status()
        return status.mode, status.run, round(status.speed, 2), status.gripper

    ref = learn_line(cell, "late", [0, 0.02, 0], 60) if running else None
    given = time.monotonic()
    cell.stop()
    with dial(up) as line:

        def send(erring, **fields):
            line.send(json.dumps(fields))
            until(lambda: shown.update(json.loads(line.recv(30))) or bool(shown["error"]) == erring)

        shown = {}
        if ref:
            send(False, type="ChooseSkill", ref=ref)
            cell.run(ref)
        before = doing()
        for stamp, words in ((given, "was stopped|took over"), (given - 2 * LEASE, "took over")):
            send(False, type="Dismiss")
            send(True, **command, stamp=stamp)
            assert re.search(words, shown["error"])
            assert doing() == before
        if running:  # given again in time, it counts
            until(lambda: line.send(json.dumps(command | {"stamp": time.monotonic()})) or doing() != before)


def test_what_the_arm_waits_for_is_shown_as_text(up, user):
    with dial(up) as line:
        state = json.loads(line.recv(30))
    assert state["status"]["waiting_for"] is None
    show = """async (state) => {
      (await import("./render.js")).render(state);
      const card = document.getElementById("waiting");
      return card.checkVisibility() ? card.innerText : null;
    }"""
    state["status"]["waiting_for"] = "a <b>force</b> of 14 N"
    assert user.page.evaluate(show, state) == "Waiting: a <b>force</b> of 14 N"
    state["status"]["waiting_for"] = None
    assert user.page.evaluate(show, state) is None


def test_a_large_change_of_configuration_waits_for_a_yes(user, cell):
    turned, t = [*cell.status().q[:6], -2.85], np.linspace(0, 2, 20)
    cell.import_demo(hilctl.Trajectory(t, joints=turned + 0.02 * t[:, None]), "turned")
    choose(user, cell.learn("turned").ref)
    user.press("Run turned@1")
    user.sees("question", "joint 7 turns by")
    assert "--yes" not in user.page.locator("#question").inner_text()
    assert cell.status().mode == "hold"
    user.page.locator("#yes").click()
    until(lambda: cell.status().mode == "run")


def test_teach_by_dragging_learn_move_the_goal_and_run(user, cell):
    user.page.locator("[data-step=teach]").click()
    gripper, start = user.find("tool"), cell.pose()[:3]
    user.page.locator("#name").fill("reach")
    user.press("Record")
    user.sees("mode", "Recording")
    user.drag(gripper, [(10, 5), (30, 20), (45, 50)], release=False)
    until(lambda: math.dist(cell.pose()[:3], start) > 0.1 and max(map(abs, cell.status().dq)) < 0.05)
    user.page.mouse.up()
    user.press("Finish and keep")
    user.sees("notice", "Kept reach@1")
    shown = cell.demo("reach").position[-1]
    assert shown[2] < start[2] - 0.05  # down the screen is down in the cell

    user.press("Learn")
    user.sees("verdict", "The path is clear")
    user.sees("fit", "mm RMS")
    user.drag(user.find("goal"), [(0, 8), (-10, 30)])
    user.sees("goal", " m")
    user.page.locator("#speed").fill("2")
    user.sees("speed-now", "200%")
    goal = [float(each) for each in user.page.locator("#goal").inner_text().removesuffix(" m").split(",")]
    assert math.dist(goal, shown) > 0.04
    user.press("Run reach@1")
    until(lambda: cell.status().model == "reach@1" and cell.status().mode == "hold", 90)
    assert math.dist(cell.pose()[:3], goal) < 0.005


def test_swap_back_to_an_earlier_version_push_and_stop(user, cell):
    first, second = (learn_line(cell, "line", [0, side, 0.2], 60) for side in (-0.3, -0.28))
    cell.run(second)
    choose(user, first)
    user.press(f"Swap to {first}")
    until(lambda: cell.status().model == first)
    user.page.locator("#speed").fill("0.1")
    until(lambda: cell.status().speed < 0.11)

    user.drag(user.find("tool"), [(0, -10), (0, -40)], release=False)
    user.sees("activity", "yielding to a hand")
    user.page.keyboard.press("Escape")  # with the button still down, and the focus in the 3D view
    until(lambda: cell.status().mode == "hold" and not cell.hand.gripping)
    user.page.mouse.up()


def test_a_stopped_run_is_resumed(user, cell):
    choose(user, ref := learn_line(cell, "halted", [0, 0.05, 0], 60))
    run = cell.run(ref)
    until(lambda: cell.status().phase > 1)
    cell.stop()
    user.sees("ending", f"{ref} stopped")
    user.press("Resume")
    until(lambda: cell.status().mode == "run")
    assert cell.status().run != run.id and cell.status().phase > 1


def test_a_stop_from_elsewhere_ends_a_drag(user, cell):
    user.page.locator("[data-step=teach]").click()
    user.drag(user.find("tool"), [(5, 5), (10, 10)], release=False)
    until(lambda: cell.hand.gripping)
    cell.stop()
    until(lambda: not cell.hand.gripping)
    user.page.mouse.up()


def test_only_the_trimmed_part_is_learned(user, cell):
    learn_line(cell, "long", [0, 0.1, 0], 10)
    user.page.locator("[data-step=learn]").click()
    user.page.locator("#demo").select_option("long@1")
    user.sees("trimmed", "0.0 to 10.0 s")
    user.page.locator("#start").fill("6")
    user.sees("trimmed", "6.0 to 10.0 s")
    user.press("Learn")
    user.sees("run", "long@2")
    assert cell.model("long@2").duration == pytest.approx(4, abs=0.2)


def test_a_rhythmic_skill_counts_its_cycles_and_finishes_one(user, cell):
    start, t = cell.pose(), np.linspace(0, 4, 400)
    radius = np.linspace(0.008, 0.014, len(t))[:, None]  # no cycle is like another
    circles = start[:3] + radius * np.c_[np.sin(2 * np.pi * t), np.cos(2 * np.pi * t), 0 * t] - (0, 0.011, 0)
    cell.import_demo(hilctl.Trajectory(t, circles), "stir")
    user.page.locator("[data-step=learn]").click()
    user.page.locator("#demo").select_option("stir@1")
    user.page.locator("#kind").select_option("rhythmic")
    user.press("Learn")
    user.sees("verdict", "It repeats until you end it")
    rms = cell.model("stir").error(cell.demo("stir")).position_rms
    user.sees("fit", f"{1000 * rms:.1f} mm RMS")
    user.page.locator("#speed").fill("2")
    user.sees("speed-now", "200%")
    user.press("Run stir@1")
    user.sees("activity", re.compile(r"(0\.\d|1\.0) of 1\.0 s in cycle"))
    user.press("Finish the cycle")
    until(lambda: cell.status().mode == "hold")
    assert cell.ask(GetOutcome(cell.status().run)).outcome == "finished"


def test_a_wand_leads_the_arm_only_once_it_has_a_grip_button(user, cell):
    user.page.locator("[data-step=teach]").click()
    user.page.locator("#source").select_option("mocap/wand")
    user.press("Record")
    user.sees("clock", "Starting in")
    assert cell.status().mode == "hold"  # were it to follow, the take would be of an arm standing still
    user.press("Discard")

    user.press("Teleop")
    user.sees("activity", "No tracked body has a grip button")
    wand, height = Puppet(cell.link, "mocap", "wand"), cell.pose()[2]
    wand.release("grip")
    expect(user.page.locator("#follow")).to_be_visible()

    def lift():
        """A busy computer delays poses, which releases the clutch."""
        wand.release("grip")
        wand.press("grip")
        wand.move((0, 0, 0.02), seconds=0.3)
        return cell.pose()[2] > height + 0.01

    until(lift)
    user.press("Teleop")
    until(lambda: cell.status().mode == "hold")


def test_a_discarded_take_leaves_nothing_and_the_arm_holding(user, cell):
    user.page.locator("[data-step=teach]").click()
    user.page.locator("#source").select_option("arm")
    before = cell.list()
    user.press("Record")
    until(lambda: (take := cell.ask(GetTake())).stage == "recording" and take.samples)
    user.press("Discard")
    user.sees("notice", "Nothing was kept")
    assert (cell.list(), cell.status().mode) == (before, "hold")


def test_an_objection_is_shown_and_run_moves_nothing(user, cell):
    ref = learn_line(cell, "boxed", np.subtract([0.45, 0.5, 0.15], cell.pose()[:3]), 2)
    choose(user, ref)
    user.sees("verdict", cell.preview(ref).objection[1:15])
    before = cell.status().run
    user.press(f"Run {ref}")
    expect(user.page.locator("#error")).to_be_visible()
    assert cell.status().run == before


def test_stop_works_while_teach_is_frozen_and_cancels_a_run_that_waits(up, user, cell):
    ref = learn_line(cell, "slow", [0, 0.1, 0], 60)
    choose(user, ref)
    run = cell.run(ref)
    with stalled(up, "teach"), another_tab(up) as send:
        # The console gives up on a frozen teach by itself, which a slow browser might not see in time.
        until(lambda: send("StartRun", ref=ref) or user.page.locator("#home").is_disabled())
        user.page.locator("#stop").click()
        assert run.wait(30) == "stopped"
        expect(user.page.locator("#home")).to_be_enabled()
    cell.list()
    assert (cell.status().mode, cell.status().run) == ("hold", run.id)


def test_a_fault_is_shown_as_text_and_recovered(user, cell):
    cell.ask(HaltArm("some <img src=x> **cause**; clear it"))
    user.sees("fault", "<img src=x> **cause**; clear it")
    assert not user.page.locator("img").count()
    user.press("Recover")
    user.sees("mode", "Holding")
    assert cell.status().fault is None


def test_an_error_and_later_news_are_both_shown_until_dismissed(up, user, cell):
    with another_tab(up) as send:
        send("Speed", speed="fast")
        user.sees("error", "no command")
    cell.record("elsewhere", seconds=0.2, countdown=0, guide=False)
    user.sees("notice", "Kept elsewhere@1")
    user.sees("error", "no command")
    user.page.locator("#error button").click()
    expect(user.page.locator("#error:visible, #notice:visible")).to_have_count(0)


def test_a_tab_that_closes_keeps_its_take_and_leaves_the_arm_holding(up, user, cell):
    with another_tab(up) as send:
        send("Record", name="left")
        until(lambda: cell.ask(GetTake()).name == "left" and cell.ask(GetTake()).samples)
        assert cell.status().mode == "guide"
    user.sees("notice", "Kept left@1")
    until(lambda: cell.status().mode == "hold")


def test_a_tab_that_closes_ends_only_its_own_guiding(up, user, cell):
    with another_tab(up) as send:
        send("Guide")
        user.sees("mode", "Guiding")
        with another_tab(up) as bystander:
            bystander("Speed", speed="fast")
            user.sees("error", "no command")
        cell.sleep(0.3)
        assert cell.status().mode == "guide"
    user.sees("mode", "Holding")


def test_a_tab_that_closes_in_a_drag_lets_go(user, cell):
    user.page.locator("[data-step=teach]").click()
    user.press("Guide")
    user.sees("mode", "Guiding")
    user.drag(user.find("tool"), [(5, 5), (10, 10)], release=False)
    until(lambda: cell.hand.gripping)
    user.page.close()
    until(lambda: not cell.hand.gripping and cell.status().mode == "hold")
