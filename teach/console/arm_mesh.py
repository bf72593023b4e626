"""The arm, drawn from its description alone, so that any arm has a picture and no mesh is shipped."""

from collections import defaultdict

import numpy as np
from scipy.spatial.transform import Rotation
from viser import MeshHandle, SceneApi

from hilctl.arms.arm import Arm, Capsule
from hilctl.trajectory import Array

from .shapes import Mesh, block, capsule, joined, rod

Colour = tuple[int, int, int]
Parts = dict[Colour, list[Mesh]]

SHELL, GRAPHITE = (250, 251, 253), (44, 48, 56)
_SLIM = 0.8
"""The capsules keep a margin round the real links."""
_FINGER = 0.048
_Z = np.array([0.0, 0.0, 1.0])


class ArmMesh:
    """Each link hangs in the frame of the one before it, so the browser does the kinematics."""

    def __init__(self, scene: SceneApi, arm: Arm, table: float) -> None:
        self._scene = scene
        self._mounts = Rotation.from_euler("xyz", [joint.rpy for joint in arm.joints])
        self._q = np.full(len(arm.joints), np.inf)
        self._links = []
        name = "/arm"
        self._add(name, _base(arm, table))
        for link, joint in enumerate(arm.joints, 1):
            name += f"/{link}"
            self._links.append(scene.add_frame(name, show_axes=False, position=joint.xyz))
            self._add(name, _link(arm, link))
        flange = Rotation.from_euler("xyz", arm.flange_rpy)
        turn = (flange * Rotation.from_euler("xyz", arm.tool.rpy)).as_quat(scalar_first=True)
        self.tool = f"{name}/tool"
        """The name of the tool's frame."""
        position = arm.flange_xyz + flange.apply(arm.tool.xyz)
        scene.add_frame(self.tool, show_axes=False, position=position, wxyz=turn)
        self.hand = self._add(self.tool, _tool(arm))
        finger = [block((0, 0, 0.004 - _FINGER / 2), (0.02, 0.012, _FINGER + 0.01), 0.003)]
        sides = ("left", "right") if arm.gripper_width else ()
        self._fingers = [self._add(f"{self.tool}/{side}", {GRAPHITE: finger})[0] for side in sides]
        self.hand += self._fingers
        self.pose(arm.home, arm.gripper_width)

    def pose(self, q: list[float], width: float | None) -> None:
        """Noise is not passed on, so that the browser rests when the arm does."""
        if len(q) == len(self._q) and abs(self._q - q).max() > 1e-3:
            self._q = np.array(q)
            turns = self._mounts * Rotation.from_rotvec(np.outer(self._q, _Z))
            for link, turn in zip(self._links, turns.as_quat(scalar_first=True), strict=True):
                link.wxyz = turn
        for finger, side in zip(self._fingers, (1, -1), strict=False):
            finger.position = (0.0, side * round((width or 0.0) / 2 + 0.006, 3), 0.0)

    def _add(self, name: str, parts: Parts) -> list[MeshHandle]:
        return [
            self._scene.add_mesh_simple(f"{name}/part{n}", *joined(meshes), color=colour)
            for n, (colour, meshes) in enumerate(parts.items())
        ]


def _base(arm: Arm, table: float) -> Parts:
    parts: Parts = defaultdict(list)
    own = [each for each in arm.capsules if each.link == 0]
    radius = _SLIM * own[0].radius if own else 0.06
    top = max((max(each.start[2], each.end[2]) for each in own), default=arm.joints[0].xyz[2])
    top = min(top + 0.8 * radius, max(top, arm.joints[0].xyz[2] + radius))
    parts[GRAPHITE].append(rod(min(table, -0.002) * _Z, 0.014 * _Z, 1.5 * radius, 0.005))
    if top > 0.03:
        parts[SHELL].append(rod(0 * _Z, 0.45 * top * _Z, 1.2 * radius, 0.012, 0.84))
        parts[GRAPHITE].append(rod(0.4 * top * _Z, 0.55 * top * _Z, 0.9 * radius, 0.002))
        parts[SHELL].append(rod(0.49 * top * _Z, (top + 0.02) * _Z, 0.95 * radius, 0.012, 0.9))
    return parts


def _link(arm: Arm, link: int) -> Parts:
    """A capsule round the link's own axis becomes a joint housing, and any other a shell."""
    parts: Parts = defaultdict(list)
    own = _shells(arm, link)
    for each in own:
        start, end, radius = np.array(each.start), np.array(each.end), _SLIM * each.radius
        if link == len(arm.joints) and _near_axis(start + end) and abs(start[2] - end[2]) < 0.001:
            start, end = 0 * _Z, end[2] * _Z  # it lies across the flange, to hold a grip and a plug
        if _near_axis(start) and _near_axis(end):
            _housing(parts, start[2], end[2], radius, capped=link < len(arm.joints))
        else:
            parts[SHELL].append(capsule(start, end, radius, 0.88))
    if link < len(arm.joints):
        following = arm.joints[link]
        origin, axis = np.array(following.xyz), Rotation.from_euler("xyz", following.rpy).apply(_Z)
        radius = _SLIM * min(
            (each.radius for each in arm.capsules if each.link in (link, link + 1)), default=0.05
        )
        if abs(axis[2]) < 0.9:  # an elbow piece, from this axis to the next
            foot = origin - axis * (origin @ axis)
            if np.linalg.norm(foot) > 0.02:
                parts[SHELL].append(capsule(0 * _Z, foot, 0.92 * radius))
            if np.linalg.norm(origin - foot) > 0.02:
                parts[SHELL].append(capsule(foot, foot + 0.22 * (origin - foot), 0.92 * radius))
        elif own and not _near_axis(origin):  # two shells side by side, joined along the next axis
            _housing(parts, origin[2], own[-1].end[2], 1.3 * radius, True, origin * (1 - _Z))
    return parts


def _shells(arm: Arm, link: int) -> list[Capsule]:
    """Without those beyond the flange, which are the tool's."""
    reach = np.linalg.norm(arm.flange_xyz) - 1e-3 if link == len(arm.joints) else np.inf
    return [each for each in arm.capsules[:-1] if each.link == link and each.start[2] < reach]


def _near_axis(point: Array) -> bool:
    return bool(np.hypot(point[0], point[1]) < 0.005)


def _housing(parts: Parts, one: float, other: float, radius: float, capped: bool, at: Array = 0 * _Z) -> None:
    """A drum along z between two heights, with a dark seam and dark lids."""
    low, high = min(one, other) - 0.8 * radius, max(one, other) + (0.8 if capped else 1.2) * radius
    middle = (low + high) / 2
    for colour, start, end, width, fillet in (
        (SHELL, low, high, radius, 0.3 * radius),
        (GRAPHITE, middle - 0.004, middle + 0.004, radius + 0.001, 0.001),
        (GRAPHITE, low - 0.003, high + 0.003 * capped, 0.66 * radius, 0.003),
    ):
        parts[colour].append(rod(at + start * _Z, at + end * _Z, width, fillet))


def _tool(arm: Arm) -> Parts:
    """In the tool's frame, whose origin is between the fingertips."""
    flange = -Rotation.from_euler("xyz", arm.tool.rpy).inv().apply(arm.tool.xyz)
    if np.linalg.norm(flange) < 0.01:
        return {GRAPHITE: [rod(-0.01 * _Z, 0 * _Z, 0.03, 0.002)]}
    if not arm.gripper_width:
        return {GRAPHITE: [rod(flange, 0 * _Z, min(arm.tool.radius, 0.03), 0.004, 0.3)]}
    palm = -(_FINGER + 0.02) * _Z
    return {
        SHELL: [block(palm, (0.052, arm.gripper_width + 0.09, 0.048), 0.014)],
        GRAPHITE: [rod(flange - 0.004 * _Z, palm, 0.03, 0.003)],
    }
