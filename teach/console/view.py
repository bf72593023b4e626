"""The 3D view. `draw` makes it show the handler as it is now, and sends only what has changed."""

from collections import deque
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from viser import FrameHandle, SceneApi, SceneNodeDragEvent, ViserServer

from hilctl.config import Box, Limits
from hilctl.messages import Triple
from hilctl.messages.trackers import Body
from hilctl.trajectory import Array

from .arm_mesh import ArmMesh
from .choices import MOST_OBSTACLES
from .handler import CommandHandler
from .markers import Ball, DottedLine, Line

# The legend in page/console.css has the same colours.
SHOWN, CUT, MODEL, MADE = (245, 158, 11), (176, 183, 194), (37, 99, 235), (15, 23, 42)
GOAL, OBSTACLE, REFUSED, HANDLE = (22, 163, 74), (147, 51, 234), (220, 38, 38), (6, 182, 212)
GRID, SHADE = (176, 186, 200), (130, 142, 160)
_MOST_BODIES = 32
_TRAIL_STEP, _TRAIL_POINTS = 0.004, 1500


class View:
    def __init__(self, server: ViserServer, handler: CommandHandler) -> None:
        self._server, self._scene, self._handler = server, server.scene, handler
        scene, arm, limits, skills = server.scene, handler.monitor.arm, handler.config.limits, handler.skills
        reach = sum(float(np.linalg.norm(joint.xyz)) for joint in arm.joints)
        _frame_the_view(server, reach, handler.monitor.status.position[:2])
        _light(scene)
        _furnish(scene, limits, reach)
        self._arm = ArmMesh(scene, arm, limits.table)
        self._handle = scene.add_icosphere(f"{self._arm.tool}/handle", 0.025, HANDLE, subdivisions=2)
        mouse = handler.mouse
        if mouse.available:
            for part in (self._handle, *self._arm.hand):
                part.on_drag(self._drag_tool)
        self._taught = scene.add_frame("/taught", show_axes=False)
        self._cut, self._shown = Line(scene, "/taught/cut", 2), DottedLine(scene, "/taught/shown", 0.009)
        self._model, self._made = Line(scene, "/model", 3.5), Line(scene, "/made", 5)
        self._shade, self._plumb = Line(scene, "/shade", 2), Line(scene, "/plumb", 1)
        self._goal = Ball(scene, "/goal", GOAL, None, lambda to: skills.change(mouse.stamp, goal=to))
        self._obstacles = [
            Ball(scene, f"/obstacle{n}", OBSTACLE, 0.55, partial(self._drag_obstacle, n))
            for n in range(MOST_OBSTACLES)
        ]
        self._objection = scene.add_icosphere("/objection", 0.016, REFUSED, subdivisions=2, visible=False)
        scene.add_label(
            "/objection/label", "Refused here", position=(0, 0, 1.5 * 0.016), anchor="bottom-center"
        )
        self._bodies: dict[str, FrameHandle] = {}
        self._trail: deque[tuple[float, float, float]] = deque(maxlen=_TRAIL_POINTS)
        self._trail_of: tuple[str, int] | None = None

    def draw(self) -> None:
        status = self._handler.monitor.status
        with self._server.atomic():
            self._arm.pose(status.q, status.gripper)
            # After a take the tool rests on the goal, and then the goal is the thing to drag.
            useful = status.mode in ("guide", "run") or self._handler.step == "teach"
            self._handle.visible = self._handler.mouse.available and useful
            self._draw_bodies()
            self._draw_demo()
            self._draw_path()
            self._draw_trail()

    def _drag_obstacle(self, index: int, centre: Triple) -> None:
        self._handler.skills.move_obstacle(index, self._handler.mouse.stamp, centre)

    async def _drag_tool(self, event: SceneNodeDragEvent[Any]) -> None:
        mouse = self._handler.mouse
        if event.phase == "start":
            mouse.grab(event.start_position)
        mouse.move(event.end_position)
        if event.phase == "end":
            mouse.let_go()

    def _draw_bodies(self) -> None:
        bodies = dict(islice(self._handler.monitor.bodies().items(), _MOST_BODIES))
        for name in bodies.keys() - self._bodies.keys():
            node = f"/bodies/{name.encode().hex()}"
            self._bodies[name] = self._scene.add_frame(node, axes_length=0.07, axes_radius=0.004)
            self._scene.add_label(f"{node}/label", name, anchor="top-right", font_screen_scale=0.8)
        for name, frame in self._bodies.items():
            frame.visible = name in bodies
            if name in bodies:
                _place(frame, bodies[name])

    def _draw_demo(self) -> None:
        handler, whole, part, relative_to = self._handler, None, None, None
        if handler.step == "learn" and (demo := handler.demos.demo):
            whole, relative_to = demo.curve.position, demo.relative_to
            part = demo.curve.between(*handler.demos.trim or (0, np.inf))
        elif handler.step == "run" and (skill := handler.skills.skill) and skill.demo:
            part, relative_to = skill.demo.position, skill.relative_to
        body = handler.monitor.body(relative_to) if relative_to else Body((0, 0, 0), (0, 0, 0, 1), True)
        self._taught.visible = body is not None
        if body:
            _place(self._taught, body)
        self._cut.show(whole, CUT)
        self._shown.show(part, SHOWN)

    def _draw_path(self) -> None:
        skills, shown = self._handler.skills, self._handler.step == "run"
        draft, checked, path = skills.draft, skills.checked, skills.path if shown else None
        checked = checked if shown and checked and checked.draft == draft else None
        refused = checked and checked.preview.objection and not checked.preview.needs_confirmation
        self._model.show(path, REFUSED if refused else MODEL)
        # Depth is hard to judge on a screen, so the path and the goal are also shown on the table.
        goal = skills.goal if shown else None
        self._shade.show(None if path is None else self._on_table(path), SHADE)
        self._plumb.show(np.array([goal, self._on_table(goal)]) if goal else None, SHADE)
        where = checked.preview.objection_position if checked else None
        self._objection.visible = where is not None
        if where:
            self._objection.position = where
        self._goal.show(goal, 0.027)
        for n, ball in enumerate(self._obstacles):
            ball.show(draft.obstacles[n] if shown and n < len(draft.obstacles) else None, draft.radius)

    def _on_table(self, points: ArrayLike) -> Array:
        return np.where([True, True, False], points, self._handler.config.limits.table)

    def _draw_trail(self) -> None:
        """Where the tool, or the body that is being recorded, has been in this take or run."""
        monitor = self._handler.monitor
        status, take, point, of = monitor.status, monitor.take, None, None
        if take.stage == "recording":
            source = status if take.source == "arm" or status.mode == "teleop" else monitor.body(take.source)
            point, of = source.position if source else None, ("take", take.id)
        elif status.mode == "run" and status.stage != "approach":
            point, of = status.position, ("run", status.run)
        if of != self._trail_of:
            self._trail_of = of
            self._trail.clear()
        if point and not (self._trail and np.linalg.norm(np.subtract(point, self._trail[-1])) < _TRAIL_STEP):
            self._trail.append(point)
        self._made.show(np.array(self._trail), SHOWN if take.stage == "recording" else MADE)


def _place(frame: FrameHandle, body: Body) -> None:
    frame.position, frame.wxyz = np.round(body.position, 3), np.round(np.roll(body.quat_xyzw, 1), 3)


def _frame_the_view(server: ViserServer, reach: float, tool_xy: tuple[float, ...]) -> None:
    """From the front and to one side of where the tool is."""
    heading = np.arctan2(tool_xy[1], tool_xy[0])
    centre = reach * np.array([0.27 * np.cos(heading), 0.27 * np.sin(heading), 0.23])
    away = reach * np.array([1.35 * np.cos(heading - 1.0), 1.35 * np.sin(heading - 1.0), 0.5])
    camera = server.initial_camera
    camera.look_at, camera.position, camera.fov = centre, centre + away, 0.69
    server.gui.configure_theme(show_logo=False, show_share_button=False)


def _light(scene: SceneApi) -> None:
    """No shadow maps or reflections: without a graphics card they would starve the cell of CPU."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(False, cast_shadow=False)
    scene.add_light_ambient("/fill", intensity=0.8)
    scene.add_light_directional("/key", intensity=2.3, position=(2.0, -0.2, 2.2))
    scene.add_light_directional("/rim", intensity=0.5, position=(-2.0, -1.0, 0.8))


def _furnish(scene: SceneApi, limits: Limits, reach: float) -> None:
    """The table is a grid of 10 cm."""
    ticks = 0.1 * np.arange(-round(7 * reach), round(7 * reach) + 1)
    along = np.array([[(x, ticks[0], limits.table), (x, ticks[-1], limits.table)] for x in ticks])
    grid = np.vstack([along, along[..., [1, 0, 2]]])
    scene.add_line_segments("/table", grid, GRID, thickness=1, thickness_units="screen")
    if limits.workspace:
        _outline(scene, "/workspace", limits.workspace, (100, 116, 139))
    for n, box in enumerate(limits.keep_out):
        size, centre = np.subtract(box.max, box.min), np.add(box.max, box.min) / 2
        scene.add_box(f"/keep_out{n}", REFUSED, size, opacity=0.18, position=centre)
        _outline(scene, f"/keep_out{n}_edges", box, REFUSED)


def _outline(scene: SceneApi, name: str, box: Box, colour: tuple[int, int, int]) -> None:
    corners = np.array(list(product(*zip(box.min, box.max, strict=True))))
    edges = [(n, n | bit) for n in range(8) for bit in (1, 2, 4) if not n & bit]
    scene.add_line_segments(name, corners[np.array(edges)], colour, thickness=1.2, thickness_units="screen")
