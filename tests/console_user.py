"""Someone at the console, in Chromium, with a real mouse."""

import io

import numpy as np
from matplotlib.image import imread
from playwright.sync_api import expect
from scipy import ndimage

expect.set_options(timeout=60_000)


class User:
    def __init__(self, browser, link, size=(760, 560), scale=0.5):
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
        self.page.goto(link)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def sees(self, id, text):
        expect(self.page.locator(f"#{id}")).to_contain_text(text, use_inner_text=True)

    def find(self, thing):
        """Where on the screen the largest round patch of that thing's colour is; None if nowhere."""
        view = self.page.locator("#view").bounding_box()
        view["height"] -= 90  # the legend has the same colours
        red, green, blue = imread(io.BytesIO(self.page.screenshot(clip=view)))[..., :3].transpose(2, 0, 1)
        coloured = {
            "gripper": (green - red > 0.18) & (abs(blue - green) < 0.13),
            "goal": (green - red > 0.25) & (green - blue > 0.12) & (blue > red),
            "obstacle": (red - green > 0.08) & (blue - green > 0.18),
        }[thing]
        depth = ndimage.distance_transform_edt(coloured)
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        return (view["x"] + x / self._scale, view["y"] + y / self._scale) if depth.max() >= 2 else None

    def drag(self, start, offsets, release=True, pause=50):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        for dx, dy in offsets:
            mouse.move(start[0] + dx, start[1] + dy)
            self.page.wait_for_timeout(pause)
        if release:
            mouse.up()
