"""Things in the view that come and go."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np
from viser import FrameHandle, SceneApi

from hilctl.trajectory import Array

from .arm_mesh import Colour

Look = TypeVar("Look")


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


class Markers(Generic[Look]):
    """Named things that come and go. `make` adds the nodes of one under a frame, from how it is to look."""

    def __init__(self, scene: SceneApi, name: str, make: Callable[[str, Look], object]) -> None:
        self._scene, self._name, self._make = scene, name, make
        self._drawn: dict[str, tuple[Look, FrameHandle]] = {}

    def show(self, things: Mapping[str, tuple[Look, Sequence[float]]]) -> None:
        """Each with its look, and its position or pose."""
        for key, (look, frame) in list(self._drawn.items()):
            if key not in things or things[key][0] != look:
                frame.remove()
                del self._drawn[key]
        for key, (look, pose) in things.items():
            if key not in self._drawn:
                node = f"{self._name}/{key.encode().hex()}"
                self._drawn[key] = (
                    look,
                    self._scene.add_frame(node, show_axes=False, position=np.array(pose[:3])),
                )
                self._make(node, look)
            place(self._drawn[key][1], pose)


def place(frame: FrameHandle, pose: Sequence[float]) -> None:
    """Noise is not passed on, so that the browser rests when the cell does."""
    frame.position = np.round(pose[:3], 3)
    if len(pose) == 7:
        frame.wxyz = np.round(np.roll(pose[3:], 1), 3)
