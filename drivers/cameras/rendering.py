"""Draws the arm's capsules, the table and the scene with MuJoCo, without a screen."""

import colorsys
import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import mujoco
import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from hilctl.arms.arm import Arm
from hilctl.config import Point, Section
from hilctl.errors import DeviceError
from hilctl.messages.sim import AddBox
from hilctl.messages.trackers import Body

from ..extras import require
from ..sim.boxes import add_boxes, place_fingers
from ..sim.model import mjcf
from ..sim.shapes import add_geoms

MARKER_RADIUS = 0.015
_UNSEEN = 3  # a group that MuJoCo does not draw


class View(Section):
    """Where the camera is and what it looks at, in m: in the base frame, or with `on_tool` the tool's."""

    position: Point = (1.5, 0.0, 0.8)
    look_at: Point = (0.3, 0.0, 0.25)
    up: Point = (0.0, 0.0, 1.0)
    on_tool: bool = False
    fov: Annotated[float, Meta(ge=0.05, le=2.8)] = 0.9
    """From the picture's top to its bottom, rad."""
    marker: bool = False
    """Draw a pure red ball at the tool point."""

    def __post_init__(self) -> None:
        if np.linalg.norm(np.cross(np.subtract(self.look_at, self.position), self.up)) < 1e-6:
            raise ValueError("look_at must differ from position, and up must not lie along the line of sight")


class Renderer:
    """It belongs to one thread."""

    def __init__(self, arm: Arm, table: float, view: View, width: int, height: int) -> None:
        self._arm, self._table, self._view, self._size = arm, table, view, (width, height)
        egl = require("mujoco.egl", "cameras")
        try:
            self._gl = egl.GLContext(width, height)
        except Exception as error:  # PyOpenGL raises many kinds
            raise DeviceError(
                f"the simulated camera has no OpenGL ({error}); install libegl1 and libgl1-mesa-dri"
            ) from None
        self._context: Any = None
        self._boxes: list[AddBox] = []
        self._build()

    def set_scene(self, boxes: list[AddBox]) -> None:
        old, self._boxes = self._boxes, boxes
        if [replace(box, pose=[]) for box in boxes] != [replace(box, pose=[]) for box in old]:
            self._build()

    def render(self, q: Sequence[float], opening: float, bodies: Mapping[str, Body]) -> NDArray[np.uint8]:
        """RGB. `bodies` has the poses of the things that can move."""
        model, data = self._model, self._data
        data.qpos[:] = q
        place_fingers(model, opening, solid=False)
        for i, box in enumerate(self._boxes):
            body = bodies.get(box.name) if box.mass else None
            x, y, z, qx, qy, qz, qw = body.position + body.quat_xyzw if body else box.pose
            data.mocap_pos[i], data.mocap_quat[i] = (x, y, z), (qw, qx, qy, qz)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        self._gl.make_current()
        everything, area = mujoco.mjtCatBit.mjCAT_ALL, mujoco.MjrRect(0, 0, *self._size)
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, self._camera, everything, self._scene)
        mujoco.mjr_render(area, self._scene, self._context)
        image = np.empty((area.height, area.width, 3), np.uint8)
        mujoco.mjr_readPixels(image, None, area, self._context)
        return np.ascontiguousarray(image[::-1])

    def close(self) -> None:
        self._free()
        self._gl.free()

    def _free(self) -> None:
        self._gl.make_current()
        if self._context:
            self._context.free()

    def _build(self) -> None:
        model = self._model = self._specification().compile()
        self._data, self._scene = mujoco.MjData(model), mujoco.MjvScene(model, model.ngeom + 16)
        self._camera = mujoco.MjvCamera()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        self._free()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def _specification(self) -> mujoco.MjSpec:
        spec, view = mujoco.MjSpec.from_string(mjcf(self._arm)), self._view
        add_boxes(spec, self._arm, self._table, [])
        for i, base in enumerate(shape for shape in self._arm.capsules if shape.link == 0):
            ends, kind = [*base.start, *np.add(base.end, 1e-6)], mujoco.mjtGeom.mjGEOM_CAPSULE
            spec.worldbody.add_geom(name=f"capsule.base{i}", type=kind, fromto=ends, size=(base.radius, 0, 0))
        for geom in spec.geoms:
            geom.rgba = (0.9, 0.9, 0.9, 1) if geom.name.startswith("capsule") else (0.35, 0.37, 0.4, 1)
        if self._arm.gripper_width:  # the tool's capsule, which is the last, would hide the fingers
            spec.geom(f"capsule{len(self._arm.capsules) - 1}").group = _UNSEEN
        spec.site("tool").group = _UNSEEN
        for i, box in enumerate(self._boxes):
            hue = 0.1 + 0.7 * zlib.crc32(box.name.encode()) / 2**32  # never the marker's red
            for geom in add_geoms(spec, spec.worldbody.add_body(name=f"box{i}", mocap=True), box):
                geom.rgba = (*colorsys.hsv_to_rgb(hue, 0.7, 0.9), 1)
        if view.marker:
            spec.add_material(name="marker", rgba=(1, 0, 0, 1), emission=1, specular=0)
            ball = mujoco.mjtGeom.mjGEOM_SPHERE
            spec.body("load").add_geom(type=ball, size=(MARKER_RADIUS, 0, 0), material="marker", mass=0)
        sight = np.subtract(view.look_at, view.position)
        right = np.cross(sight, view.up)
        camera = (spec.body("load") if view.on_tool else spec.worldbody).add_camera(
            pos=view.position, xyaxes=[*right, *np.cross(right, sight)]
        )
        camera.fovy = np.degrees(view.fov)
        # Shadows and smoothing take fifteen times as long without a graphics card.
        visual, spec.stat.extent = spec.visual, 1.0
        visual.global_.offwidth, visual.global_.offheight = self._size
        visual.quality.offsamples = visual.quality.shadowsize = 0
        visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 16, 8, 1
        visual.headlight.ambient, visual.headlight.diffuse = (0.35,) * 3, (0.6,) * 3
        return spec
