"""The shapes of a scene's things, as MuJoCo's geoms."""

import mujoco
import numpy as np

from hilctl.errors import InputError
from hilctl.messages.sim import AddBox

HOLE_SIDES = 32
"""MuJoCo's shapes are convex, so a plate is that many wedges. Each touches the hole's circle."""

_KINDS = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "ball": mujoco.mjtGeom.mjGEOM_SPHERE,
}


def add_geoms(spec: mujoco.MjSpec, body: mujoco.MjsBody, box: AddBox) -> list[mujoco.MjsGeom]:
    """A thing of one piece has a geom with its body's name."""
    half = np.divide(box.size, 2)
    if box.hole is None:
        size = half[[0, 2, 2]] if box.shape == "cylinder" else half
        return [body.add_geom(name=body.name, type=_KINDS[box.shape], size=size)]
    angles = np.linspace(0, 2 * np.pi, HOLE_SIDES + 1)
    rays = np.c_[np.cos(angles), np.sin(angles)]
    inner = rays * box.hole / 2 / np.cos(np.pi / HOLE_SIDES)
    outer = rays / abs(rays).max(axis=1, keepdims=True) * half[:2]
    geoms = []
    for i in range(HOLE_SIDES):
        corners = [[*xy, z] for xy in (*inner[i : i + 2], *outer[i : i + 2]) for z in (-half[2], half[2])]
        name = f"{body.name}.{i}"
        spec.add_mesh(name=name, uservert=np.ravel(corners))
        geoms.append(body.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name))
    return geoms


def check_shape(box: AddBox) -> None:
    if box.shape == "cylinder" and box.size[0] != box.size[1]:
        raise InputError(f"the size is {list(box.size)}; a cylinder's is its diameter twice, then its length")
    if box.shape == "ball" and len(set(box.size)) > 1:
        raise InputError(f"the size is {list(box.size)}; a ball's is its diameter three times")
    if box.hole is None:
        return
    if box.shape != "box" or box.mass is not None or box.slide or box.hinge:
        raise InputError("only a fixed box can have a hole")
    if not 0.001 <= box.hole <= (widest := 0.9 * min(box.size[:2])):
        raise InputError(f"the hole is {box.hole:g} m wide; in this box, give 0.001 to {widest:g} m")
