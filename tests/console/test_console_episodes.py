"""Episodes and their cameras in the console."""

import json
import os
import re
import signal
from zipfile import ZipFile

import pytest
from cells import until
from playwright.sync_api import expect

pytestmark = pytest.mark.console

CELL = 'cameras.front = { driver = "sim-camera", width = 160, height = 120, fps = 10 }'


def picture(user):
    """The one that is shown, once the browser has decoded it."""
    expect(image := user.page.locator("#pictures img")).to_have_js_property("naturalWidth", 160)
    return image.get_attribute("src")


def test_episodes_are_recorded_in_a_row_marked_looked_at_and_exported(user, cell):
    def marks():
        return [(entry.task, entry.success) for entry in cell.list()]

    live = picture(user)
    user.page.locator("#name").fill("stack")
    user.page.get_by_text("Episodes for training").click()
    user.page.locator("#task").fill("stack the cups")
    for version, verdict in enumerate(("Succeeded", "Failed", "Failed"), 1):
        user.press("Record")
        user.sees("mode", "Recording")
        cell.hand.push([0, 0.08, 0])
        user.press(verdict)
        user.sees("notice", f"Kept stack@{version}")
    until(lambda: marks() == [("stack the cups", success) for success in (True, False, False)])
    assert picture(user) != live

    user.opens("library")
    user.page.locator("#entries button", has_text="stack@2").click()
    expect(user.page.locator("#entries [aria-selected=true]")).to_contain_text(re.compile("stack@2.*failed"))
    expect(user.page.locator("#pictures img")).to_have_count(0)
    user.press("Mark as succeeded")
    user.sees("entries [aria-selected=true]", "succeeded")
    user.page.locator("#moment").fill("0.01")
    first = picture(user)
    user.page.locator("#moment").fill("1")
    until(lambda: picture(user) != first)

    with user.page.expect_download() as download:
        user.press("Dataset")
    assert json.loads(ZipFile(download.value.path()).read("meta/info.json"))["total_episodes"] == 2


def test_a_camera_that_has_died_is_not_shown_as_live(up, user):
    user.opens("teach")
    picture(user)
    os.kill(up.pid("camera.front"), signal.SIGKILL)
    user.sees("pictures", "front gives no pictures")
    expect(user.page.locator("#pictures img")).to_have_count(0)
