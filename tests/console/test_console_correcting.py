"""Correcting a skill from the page."""

import numpy as np
import pytest
from cells import until
from console_user import choose, learn_line
from playwright.sync_api import expect

pytestmark = pytest.mark.console


def test_a_drag_during_a_correction_makes_the_next_version_and_that_is_chosen(user, cell):
    ref, height = learn_line(cell, "mend", [0, 0.15, 0], 12), cell.pose()[2]
    choose(user, ref)
    user.press("Correct")
    until(lambda: (status := cell.status()).correcting and status.phase > 1)
    cell.adjust(speed=0)  # or a slow browser would come when the run is over
    user.sees("mode", "Correcting")
    user.drag_to("tool", cell.pose()[:3] + np.array([0, 0.02, 0.05]), release=False)
    until(lambda: cell.pose()[2] > height + 0.035)
    user.page.wait_for_timeout(1000)
    led = cell.pose()[2]
    user.page.mouse.up()
    until(lambda: not cell.hand.gripping)
    cell.adjust(speed=1)

    user.sees("notice", "Saved mend@2")
    user.sees("run", "Run mend@2")
    user.sees("traits", "corrected from version 1")
    assert cell.model("mend@2").rollout().position[:, 2].max() == pytest.approx(led, abs=0.01)


def test_the_page_says_why_a_correction_does_not_start_or_saves_nothing(user, cell):
    ref = learn_line(cell, "same", [0, -0.1, 0], 60)
    choose(user, ref)
    user.press("Add")
    user.sees("obstacles", "1")
    user.press("Correct")
    user.sees("error", "remove the obstacles")
    assert cell.status().mode == "hold"
    user.press("Remove obstacle 1")

    cell.correct(ref)
    user.sees("mode", "Correcting")
    until(lambda: cell.status().stage == "motion")
    user.press("Grip here")
    user.sees("error", "moves the fingers no more")
    cell.stop()
    user.sees("notice", "ended early, so nothing was saved")
    user.sees("verdict", "From the start: ")

    cell.correct(learn_line(cell, "brief", [0, 0.02, 0], 4))
    user.sees("notice", "Nothing was corrected, so brief@1 stays")

    choose(user, cell.learn("brief", press=5).ref)
    user.sees("traits", "Presses")
    expect(user.page.locator("#correct")).to_be_hidden()
