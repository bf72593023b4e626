"""Someone at the console, in Chromium, with a real mouse."""

import io
import json
import os
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
from cells import until
from matplotlib.image import imread
from playwright.sync_api import expect
from scipy import ndimage
from websockets.sync.client import connect

import hilctl

expect.set_options(timeout=60_000)

INSIST = """
let last;
addEventListener("click", (event) => (last = event.target), true);
addEventListener("input", (event) => (last = event.target), true);
setInterval(() => {
  const error = document.querySelector("#error:not([hidden])");
  if (!/cancelled; (try|ask) again|was stopped since/.test(error?.textContent)) return;
  if (last?.localName === "button") last.click();
  else last?.dispatchEvent(new Event("input"));
}, 1000);
"""
"""On a loaded machine a command can take so long that it is cancelled. A person then gives it again."""

_ALONG = """(path, share) => {
  const { x, y } = path.getPointAtLength(share * path.getTotalLength()).matrixTransform(path.getScreenCTM());
  return [x, y];
}"""
_PIXEL = """async (point) => {
  const [x, y] = (await import("./camera.js")).camera().project(point);
  const { left, top } = document.getElementById("view").getBoundingClientRect();
  return [left + x, top + y];
}"""
_OVERLAY = "(visibility) => (document.getElementById('overlay').style.visibility = visibility)"


class User:
    def __init__(self, browser, link, size=(760, 560), scale=0.5, insists=True):
        """Software rendering costs by the pixel, so by default the screen is a coarse one."""
        viewport = {"width": size[0], "height": size[1]}
        self.page = browser.new_context(viewport=viewport, device_scale_factor=scale).new_page()
        self._scale = scale
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on(
            "console", lambda line: "Content Security" in line.text and self.errors.append(line.text)
        )
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("websocket", lambda socket: self.requests.append(socket.url))
        self.page.set_default_timeout(90_000)
        if insists:
            self.page.add_init_script(INSIST)
        self.page.goto(link)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def sees(self, id, text):
        expect(self.page.locator(f"#{id}")).to_contain_text(text, use_inner_text=True)

    def opens(self, step):
        self.page.locator(f"[data-step={step}]").click()
        expect(self.page.locator(f"#{step}-step")).to_be_visible()

    def handle(self, name):
        return self.page.locator(f'[data-handle="{name}"]')

    def find(self, name):
        """Where on the screen that handle is, once it is there."""
        box = until(self.handle(name).locator(".body").bounding_box)  # None while the page redraws it
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def find_axis(self, name, axis, share=0.3):
        """A point that far along the handle's arrow, or its ring, for that axis of the base."""
        (path := self.handle(name).locator(f".axis.{axis} .reach:not([d=''])")).wait_for(state="attached")
        return path.evaluate(_ALONG, share)

    def pixel(self, point):
        """Where on the screen a point of the base frame is."""
        self.page.locator("#heights[d]").wait_for(state="attached")
        return self.page.evaluate(_PIXEL, list(point))

    def find_ball(self):
        """Where the 3D picture, without the handles, has the largest purple patch; None if nowhere."""
        view = self.page.locator("#view").bounding_box()
        self.page.evaluate(_OVERLAY, "hidden")
        red, green, blue = imread(io.BytesIO(self.page.screenshot(clip=view)))[..., :3].transpose(2, 0, 1)
        self.page.evaluate(_OVERLAY, "")
        depth = ndimage.distance_transform_edt((red - green > 0.08) & (blue - green > 0.18))
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        return (view["x"] + x / self._scale, view["y"] + y / self._scale) if depth.max() >= 2 else None

    def reaches_for(self, name, hint):
        """Clicks an object's name until the hint shows. A loaded machine can cancel a click."""
        error = self.page.locator("#error:visible", has_text="try again")
        while True:
            self.page.mouse.click(*self.find(f"object-{name}"))
            expect(self.page.locator("#hint", has_text=hint).or_(error).first).to_be_visible()
            if not error.count():
                return

    def drag_to(self, name, point, steps=4, **options):
        """The handle across the screen, to where that point of the base frame is."""
        start = self.find(name)
        self.drag(start, np.linspace(0, np.subtract(self.pixel(point), start), steps + 1)[1:], **options)

    def drag(self, start, offsets, release=True, pause=50):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        for dx, dy in offsets:
            mouse.move(start[0] + dx, start[1] + dy)
            self.page.wait_for_timeout(pause)
        if release:
            mouse.up()


class WindowUser(User):
    """At a real window, where keys and clicks come through the X server."""

    def __init__(self, browser, link, display):
        super().__init__(browser, link, insists=False)
        self._env = os.environ | {"DISPLAY": display}
        self.page.evaluate("addEventListener('mousemove', (event) => (window.pointer = event), true)")
        self.sees("mode", "Holding")
        until(lambda: self.x("mousemove", 150, 300, "mousemove", 151, 301) or self._corner())
        self._left, self._top = self._corner()

    def x(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=self._env, check=True, timeout=60)

    def click(self, selector, button=1):
        time.sleep(0.6)  # or it could make a double click with the last one, which the page ignores
        target = self.page.locator(selector)
        expect(target).to_be_visible()
        box = target.bounding_box()
        x, y = self._left + box["x"] + box["width"] / 2, self._top + box["y"] + box["height"] / 2
        self.x("mousemove", round(x), round(y), "click", button)

    def _corner(self):
        """Of the page, on the screen."""
        return self.page.evaluate(
            "window.pointer && [pointer.x, pointer.y].map((at, n) => [151, 301][n] - at)"
        )


def dial(up):
    origin = f"http://{urlsplit(up.link).netloc}"
    return connect(up.link.replace("http", "ws", 1) + "panel", origin=origin, proxy=None, max_queue=None)


@contextmanager
def another_tab(up):
    """A second page, without the cost of drawing it."""
    with dial(up) as line:
        yield lambda type, **fields: line.send(
            json.dumps({"type": type, "stamp": time.monotonic(), **fields})
        )


def learn_line(cell, name, offset, seconds=20.0):
    start, t = cell.pose(), np.linspace(0, seconds, 200)
    path = start[:3] + np.outer(t / seconds, offset)
    cell.import_demo(hilctl.Trajectory(t, path, np.tile(start[3:], (len(t), 1))), name)
    return cell.learn(name).ref


def choose(user, ref):
    name = ref.partition("@")[0]
    user.opens("run")
    user.page.locator("#skill").select_option(name)
    user.page.locator("#version").select_option(ref)
    user.sees("run", ref)
