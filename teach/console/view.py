"""The 3D view. `draw` makes it show the handler as it is now, and sends only what has changed."""

import math
from collections import deque
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from viser import SceneApi, ViserServer

from hilctl.config import Box, Limits
from hilctl.messages import Triple
from hilctl.messages.sim import AddBox
from hilctl.trajectory import Array

from .arm_mesh import ArmMesh
from .handler import CommandHandler
from .labels import drawn_bodies, shown_take
from .markers import DottedLine, Line, Markers, place
from .runs import obstacles
from .shapes import block, joined

# The legend in page/console.css has the same colours.
SHOWN, CUT, MODEL, DRAFT, MADE = (245, 158, 11), (176, 183, 194), (37, 99, 235), (125, 165, 250), (15, 23, 42)
GOAL, OBSTACLE, REFUSED = (22, 163, 74), (147, 51, 234), (220, 38, 38)
GRID, SHADE, LOOSE, FIXED = (176, 186, 200), (130, 142, 160), (224, 122, 95), (161, 140, 115)
_TRAIL_STEP, _TRAIL_POINTS = 0.004, 1500


class View:
    """What can be dragged is not here: page/handles.js lays that over the picture."""

    def __init__(self, server: ViserServer, handler: CommandHandler) -> None:
        self._server, self._scene, self._handler = server, server.scene, handler
        scene, arm, limits = server.scene, handler.monitor.arm, handler.config.limits
        reach = sum(float(np.linalg.norm(joint.xyz)) for joint in arm.joints)
        _frame_the_view(server, reach, handler.monitor.status.position[:2])
        _light(scene)
        _furnish(scene, limits, reach)
        self._arm = ArmMesh(scene, arm, limits.table)
        self._taught = scene.add_frame("/taught", show_axes=False)
        self._cut, self._shown = Line(scene, "/taught/cut", 2), DottedLine(scene, "/taught/shown", 0.009)
        self._learned = Line(scene, "/taught/model", 3.5)
        self._path, self._draft = Line(scene, "/path", 3.5), DottedLine(scene, "/draft", 0.005)
        self._made, self._shade = Line(scene, "/made", 5), Line(scene, "/shade", 2)
        self._goal = Markers(scene, "/goal", self._make_goal)
        self._obstacles = Markers(scene, "/obstacles", self._make_obstacle)
        self._bodies = Markers(scene, "/bodies", self._make_body)
        self._objects = Markers(scene, "/objects", self._make_object)
        self._trail: deque[Triple] = deque(maxlen=_TRAIL_POINTS)
        self._trail_of: tuple[str, int] | None = None

    def draw(self) -> None:
        monitor = self._handler.monitor
        with self._server.atomic():
            self._arm.pose(monitor.status.q, monitor.status.gripper)
            bodies = drawn_bodies(monitor).items()
            self._bodies.show({name: (None, (*body.position, *body.quat_xyzw)) for name, body in bodies})
            self._objects.show(
                {
                    name: (each.spec, (*each.state.position, *each.state.quat_xyzw))
                    for name, each in monitor.objects.items()
                }
            )
            self._draw_take()
            self._draw_run()
            self._draw_trail()

    def _draw_take(self) -> None:
        """Of the step's take or skill. What is trimmed off is grey."""
        handler = self._handler
        loaded, (start, end), body = shown_take(handler)
        take, model = loaded and loaded.take, loaded and loaded.model
        self._taught.visible = body is not None
        if body:
            place(self._taught, (*body.position, *body.quat_xyzw))
        self._cut.show(take.position if take else None, CUT)
        self._shown.show(take.between(start, end) if take else None, SHOWN)
        browsed = handler.step == "library" and model and not model.joint_space
        self._learned.show(
            model.table[:: 1 + len(model.table) // 500, :3] if model and browsed else None, MODEL
        )

    def _draw_run(self) -> None:
        """A run under way is drawn in every step. Beside it, a skill that is only chosen is dotted."""
        runs = self._handler.runs
        shown = runs.live or self._handler.step == "run"
        where = runs.next_path.refused_at
        points = runs.shown[1].points
        self._path.show(points, REFUSED if where and not runs.live else MODEL)
        self._draft.show(runs.next_path.points if runs.live else None, REFUSED if where else DRAFT)
        # Depth is hard to judge on a screen, so the path is also shown on the table.
        self._shade.show(None if points is None else self._on_table(points), SHADE)
        self._goal.show({"at": (None, goal)} if shown and (goal := runs.goal) else {})
        spheres = enumerate(obstacles(runs.options) if shown else ())
        self._obstacles.show({str(n): (each.radius, each.centre) for n, each in spheres})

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
        if point and not (self._trail and math.dist(point, self._trail[-1]) < _TRAIL_STEP):
            self._trail.append(point)
        record = self._handler.review.record if self._handler.step == "run" else None
        points = record.points if record else np.array(self._trail)
        self._made.show(points, SHOWN if take.stage == "recording" else MADE)

    def _on_table(self, points: ArrayLike) -> Array:
        return np.where([True, True, False], points, self._handler.config.limits.table)

    def _make_goal(self, node: str, _: None) -> None:
        """A small gripper, to show how the tool will be turned."""
        fingers = [block((0, side * 0.03, -0.02), (0.014, 0.008, 0.05), 0.002) for side in (1, -1)]
        mesh = joined([*fingers, block((0, 0, -0.05), (0.02, 0.09, 0.014), 0.003)])
        self._scene.add_mesh_simple(f"{node}/gripper", *mesh, color=GOAL)

    def _make_obstacle(self, node: str, radius: float) -> None:
        self._scene.add_icosphere(f"{node}/ball", radius, OBSTACLE, subdivisions=2, opacity=0.55)

    def _make_body(self, node: str, _: None) -> None:
        self._scene.add_frame(f"{node}/axes", axes_length=0.07, axes_radius=0.004)

    def _make_object(self, node: str, thing: AddBox) -> None:
        colour = LOOSE if thing.mass and max(thing.size) < 0.1 else FIXED
        scene, (width, _, height) = self._scene, thing.size
        if thing.shape == "ball":
            scene.add_icosphere(f"{node}/shape", width / 2, colour)
        elif thing.shape == "cylinder":
            scene.add_cylinder(f"{node}/shape", width / 2, height, colour)
        else:
            scene.add_box(f"{node}/shape", colour, thing.size)
        if thing.hole:
            scene.add_cylinder(f"{node}/hole", thing.hole / 2, height + 0.001, MADE)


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
