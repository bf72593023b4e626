"""Things in the view that come and go: lines, and balls that can be dragged."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from viser import SceneApi, SceneNodeDragEvent

from hilctl.messages import Triple
from hilctl.trajectory import Array

from .arm_mesh import Colour
from .shapes import joined, rod

_AXES = (225, 75, 85), (132, 190, 40), (60, 130, 235)


class Line:
    """`size` is in pixels."""

    def __init__(self, scene: SceneApi, name: str, size: float) -> None:
        self._scene, self._name, self._size = scene, name, size
        self._drawn: tuple[Array, Colour] | None = None

    def show(self, points: Array | None, colour: Colour) -> None:
        if points is None or len(points) < 2:
            if self._drawn:
                self._drawn = None
                self._scene.remove_by_name(self._name)
        elif not (self._drawn and self._drawn[1] == colour and np.array_equal(self._drawn[0], points)):
            self._drawn = points, colour
            self._draw(points, colour)

    def _draw(self, points: Array, colour: Colour) -> None:
        segments = np.stack([points[:-1], points[1:]], axis=1)
        self._scene.add_line_segments(
            self._name, segments, colour, thickness=self._size, thickness_units="screen"
        )


class DottedLine(Line):
    """A path as dots, so that a line along the very same path shows between them. `size` is in m."""

    def _draw(self, points: Array, colour: Colour) -> None:
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
        even = np.linspace(0, along[-1], min(int(along[-1] / (2.4 * self._size)) + 2, 5000))
        dots = np.column_stack([np.interp(even, along, axis) for axis in points.T])
        self._scene.add_point_cloud(
            self._name,
            dots,
            colour,
            point_size=self._size,
            point_shape="circle",
            precision="float32",
            point_shading="flat",
        )


class Ball:
    """Dragged by its body, it moves across the screen, and by an arrow, along that axis of the base.

    viser's own arrows start at the centre, where they would catch a drag that is meant for the body.
    """

    def __init__(
        self,
        scene: SceneApi,
        name: str,
        colour: Colour,
        opacity: float | None,
        moved: Callable[[Triple], None],
    ) -> None:
        self._moved = moved
        self._from = self._grabbed = np.zeros(3)
        self._frame = scene.add_frame(name, show_axes=False, visible=False)
        self._body = scene.add_icosphere(f"{name}/body", 1.0, colour, subdivisions=2, opacity=opacity)
        self._body.on_drag(partial(self._drag, None))
        self._arrows = []
        for n, axis in enumerate(np.eye(3)):
            mesh = joined(
                [
                    rod(0 * axis, 0.04 * axis, 0.005, 0.001),
                    rod(0.035 * axis, 0.065 * axis, 0.013, 0.001, 0.05),
                ]
            )
            self._arrows.append(scene.add_mesh_simple(f"{name}/arrow{n}", *mesh, color=_AXES[n]))
            self._arrows[n].on_drag(partial(self._drag, axis))

    def show(self, centre: Triple | None, radius: float) -> None:
        self._frame.visible = centre is not None
        if centre is not None:
            self._frame.position = centre
        if radius != self._body.scale:
            self._body.scale = radius
            for arrow, axis in zip(self._arrows, np.eye(3), strict=True):
                arrow.position = (radius + 0.006) * axis

    async def _drag(self, axis: Array | None, event: SceneNodeDragEvent[Any]) -> None:
        """A coroutine, because viser then calls it in the order of the events."""
        if event.phase == "start":
            self._from, self._grabbed = self._frame.position.copy(), np.array(event.start_position)
            return
        shift = event.end_position - self._grabbed
        if axis is not None:  # to the point of the axis that is nearest to the pointer's line of sight
            sight = event.end_position - event.client.camera.position
            across = axis - sight * (sight @ axis) / (sight @ sight)
            shift = axis * (shift @ across) / max(float(across @ across), 0.05)
        x, y, z = (self._from + shift).tolist()
        self._moved((x, y, z))
