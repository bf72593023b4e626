"""Films the simulator for the README's animation and the tutorial's pictures. It needs the `cameras` extra.

uv run python docs/scripts/pictures.py
"""

import re
from contextlib import chdir, closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import mujoco
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from hilctl.cli.scenario import Scenario
from hilctl.drivers.cameras.rendering import Renderer, View
from hilctl.drivers.sim import simulate
from hilctl.messages.sim import GetSceneObjects

DOCS = Path(__file__).resolve().parents[1]
VIEW = View(position=(1.9, -0.4, 0.85), look_at=(0.4, 0.0, 0.24), fov=0.62)
WIDTH, HEIGHT, FINER = 560, 400, 2
"""Pixels. Each picture is drawn finer and then shrunk, which smooths its edges."""
PERIOD, SPEED = 0.32, 4
"""Simulated seconds between frames, and how many times as fast the animation plays."""
INK, GREY, ORANGE, BLUE = "#1c2433", "#8792a2", "#ea7500", "#2563eb"


class Studio(Renderer):
    """The simulated camera, with a bright table that has squares of 10 cm."""

    def _specification(self):
        spec = super()._specification()
        spec.add_material(name="bright", emission=0.5, specular=0)
        table = next(geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
        table.material, table.rgba = "bright", (0.78, 0.82, 0.88, 1)
        for at in np.linspace(-0.8, 0.8, 17):
            for centre, half in ((at + 0.3, 0), (0.001, 0.8)), ((0.3, at), (0.8, 0.001)):
                line = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=(*half, 0.0002))
                line.pos, line.material, line.rgba = (*centre, self._table), "bright", (0.7, 0.74, 0.8, 1)
        return spec


class Film:
    """Notes where everything is as a simulated cell runs, and draws any of those moments."""

    def __init__(self, cell):
        self._cell, self._step = cell, cell.link.step
        self._renderer = Studio(cell.arm(), cell.config().limits.table, VIEW, FINER * WIDTH, FINER * HEIGHT)
        self._font = ImageFont.truetype(findfont("DejaVu Sans"), 15 * FINER)
        self._ticks, self._run, self._trail, self._earlier = 0, None, [], []
        self.caption, self.moments = "", []
        cell.link.step = self._watch

    def now(self):
        objects = self._cell.ask(GetSceneObjects())
        status, gripping = self._cell.status(), self._cell.hand.gripping
        return status, objects, gripping, self.caption, self._earlier, [*self._trail]

    def draw(self, moment):
        status, objects, gripping, caption, earlier, trail = moment
        self._renderer.set_scene([each.spec for each in objects])
        pixels = self._renderer.render(
            status.q, status.gripper, {each.spec.name: each.state for each in objects}
        )
        picture = Image.fromarray(pixels)
        pen = ImageDraw.Draw(picture)
        for path, colour in (earlier, GREY), (trail, None):
            for (start, _), (end, by_hand) in pairwise(path):
                pen.line([start, end], colour or (ORANGE if by_hand else BLUE), 3 * FINER)
        if gripping:
            x, y = project(status.position)
            pen.circle((x, y), 20 * FINER, outline=ORANGE, width=3 * FINER)
            pen.text((x + 26 * FINER, y), "hand", ORANGE, self._font, "lm")
        if caption:
            pen.rectangle((0, FINER * (HEIGHT - 32), *picture.size), INK)
            pen.text((12 * FINER, FINER * (HEIGHT - 16)), caption, "white", self._font, "lm")
            pen.text((FINER * (WIDTH - 12), 18 * FINER), f"simulated, {SPEED}× speed", INK, self._font, "rm")
        return picture.reduce(FINER)

    def close(self):
        self._renderer.close()

    def _watch(self):
        self._step()
        self._ticks += 1
        if self._ticks % 20 == 0:
            status = self._cell.status()
            if status.mode == "guide" or (status.mode == "run" and status.grasping):
                if status.run != self._run:  # the last trail stays, in grey
                    self._run, self._earlier, self._trail = status.run, self._trail, []
                self._trail.append((project(status.position), self._cell.hand.gripping))
        if self._ticks % round(PERIOD * self._cell.link.config.rate) == 0:
            self.moments.append(self.now())


def project(point):
    """The pixel at which `VIEW` sees a point of the base frame."""
    ahead = np.subtract(VIEW.look_at, VIEW.position)
    right = np.cross(ahead, VIEW.up)
    axes = np.array([right, np.cross(ahead, right), ahead])
    x, y, depth = axes @ np.subtract(point, VIEW.position) / np.linalg.norm(axes, axis=1)
    focal = HEIGHT / 2 / np.tan(VIEW.fov / 2)
    return FINER * (WIDTH / 2 + focal * x / depth), FINER * (HEIGHT / 2 + focal * y / depth)


def animation():
    """The scenes of `hilctl demo`."""
    with simulate("sim") as cell, closing(Film(cell)) as film:
        for number, (title, scene) in enumerate(Scenario(cell, Path("run.png")).scenes().items(), 1):
            film.caption = f"{number}. {title}"
            assert all(measurement.ok for measurement in scene()), title
        frames = [film.draw(moment) for moment in film.moments]
    frames[0].save(
        DOCS / "images/demo.webp",
        save_all=True,
        append_images=frames[1:],
        duration=round(1000 * PERIOD / SPEED),
        quality=45,
        method=6,
        minimize_size=True,
    )


def tutorial():
    """Runs the page's code, and takes each picture where the page shows it."""
    page, namespace, film = (DOCS / "tutorial.md").read_text(), {}, None
    for code, picture in re.findall(r"```python\n(.*?)```|\]\((images/.*?)\)", page, re.DOTALL):
        if picture:
            film.draw(film.now()).save(DOCS / picture, optimize=True)
        else:
            exec(code, namespace)
            film = film or Film(namespace["cell"])
    film.close()
    namespace["cell"].close()


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        tutorial()
        animation()
