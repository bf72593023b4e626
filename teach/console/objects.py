"""The simulated scene's objects: setting some out, moving them, and taking the tool to one."""

import math

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from hilctl.client import Cell
from hilctl.errors import NotFoundError, RefusedError
from hilctl.messages import Quaternion, Triple
from hilctl.messages.sim import SceneObject
from hilctl.trajectory import Array

from .monitor import CellMonitor
from .mouse import tool_depth

_STARTERS = {"cube": ((0.04, 0.04, 0.04), 0.05, -0.13), "tray": ((0.16, 0.16, 0.02), 0.5, 0.15)}
"""Size in m, mass in kg, and m to the left of the tool's home."""
_GAP, _CLEARANCE, _FINGERS = 0.001, 0.1, 0.025
"""m: above what a thing is put on; above the objects on the way; of an object's top that the fingers take."""
_NEAR = 0.012  # m
_HAND_SPEED = 0.3  # m/s


def set_out(cell: Cell, monitor: CellMonitor, table: float) -> None:
    """A cube and a tray on the table, to either side of where the tool is at home."""
    from hilctl.arms.chain import tool_poses

    x, y = tool_poses(monitor.arm, monitor.arm.home)[:2]
    ahead = Rotation.from_euler("z", np.arctan2(y, x))
    for name, (size, mass, left) in _STARTERS.items():
        if name not in monitor.objects:
            centre = ahead.apply([np.hypot(x, y) + 0.1, left, table + size[2] / 2 + _GAP])
            cell.scene.add(name, size, [*centre, *ahead.as_quat()], mass=mass)


def clear(cell: Cell) -> None:
    for name in cell.scene:
        cell.scene.remove(name)


def place(
    cell: Cell, monitor: CellMonitor, table: float, name: str, at: Triple, quat_xyzw: Quaternion | None
) -> None:
    """A loose object is put down on whatever is under that point."""
    moved = _named(monitor, name)
    turn = quat_xyzw or moved.state.quat_xyzw
    below = [_top(each) for other, each in monitor.objects.items() if other != name and _covers(each, at)]
    height = at[2] if moved.spec.mass is None else max([table, *below]) + _half_height(moved) + _GAP
    cell.scene.place(name, [at[0], at[1], height, *turn])


def way_to(monitor: CellMonitor, table: float, name: str) -> Array:
    """Rows of time and pose: up, across and down, to grasp that object or to put what is held on it."""
    status, target = monitor.status, _named(monitor, name)
    if status.mode != "guide":
        raise RefusedError(f"press Record or Guide first, and then {name}, to take the tool there")
    here, R = np.array(status.position), Rotation.from_quat(status.quat_xyzw)
    held = next((each for each in monitor.objects.values() if each.state.held), None)
    end, turned = np.array(target.state.position), R
    if held is target:
        raise RefusedError(f"the gripper holds {name}; pick what to put it on")
    if held:
        end[2] = _top(target) + _half_height(held) + _GAP
        end += here - held.state.position
    else:  # the fingers are squared to its sides by the least turn
        own, tool = Rotation.from_quat(target.state.quat_xyzw).apply([1.0, 0, 0]), R.apply([1.0, 0, 0])
        apart = np.arctan2(own[1], own[0]) - np.arctan2(tool[1], tool[0])
        turned = Rotation.from_euler("z", (apart + np.pi / 4) % (np.pi / 2) - np.pi / 4) * R
        fits = target.spec.mass is not None and min(target.spec.size[:2]) < monitor.arm.gripper_width
        end[2] = max(_top(target) - _FINGERS, end[2]) if fits else _top(target) + _GAP
    end[2] = max(end[2], table + tool_depth(monitor.arm, turned) + _GAP)
    over = max(end[2], *(_top(each) for each in monitor.objects.values() if each is not held)) + _CLEARANCE
    corners = [here, (*here[:2], max(here[2], over)), (*end[:2], over), end]
    t, points = _timed(np.array(corners))
    turns = Slerp([0, 1], Rotation.concatenate([R, turned]))(np.minimum(1.6 * t / t[-1], 1))
    return np.column_stack([t, points, turns.as_quat()])


def at_hand(monitor: CellMonitor) -> str | None:
    """The object that the open fingers are round, or that what they hold has been brought to."""
    status, things = monitor.status, monitor.objects
    held = next((each for each in things.values() if each.state.held), None)
    for name, each in things.items():
        if held and _covers(each, held.state.position):
            if held.state.position[2] - _half_height(held) - _top(each) < _NEAR:
                return name
        elif not held and each.spec.mass and math.dist(each.state.position, status.position) < _NEAR:
            put_away = any(
                _covers(other, each.state.position) for other in things.values() if other is not each
            )
            return None if put_away else name
    return None


def _timed(corners: Array) -> tuple[Array, Array]:
    """Each leg from rest to rest, and the next begun a little before its end, which rounds the corner."""
    legs = np.diff(corners, axis=0)
    seconds = np.sqrt(np.linalg.norm(legs, axis=1) / _HAND_SPEED) * 1.6 + 1e-3
    starts = np.r_[0, np.cumsum(0.75 * seconds[:-1])]
    t = np.linspace(0, (starts + seconds).max(), 200)
    u = np.clip((t[:, None] - starts) / seconds, 0, 1)
    return t, corners[0] + (u**3 * (10 - 15 * u + 6 * u**2)) @ legs


def _named(monitor: CellMonitor, name: str) -> SceneObject:
    if (found := monitor.objects.get(name)) is None:
        raise NotFoundError(f"the scene has no {name!r} any more")
    return found


def _half_height(thing: SceneObject) -> float:
    return float(abs(Rotation.from_quat(thing.state.quat_xyzw).as_matrix()[2]) @ thing.spec.size / 2)


def _top(thing: SceneObject) -> float:
    return thing.state.position[2] + _half_height(thing)


def _covers(thing: SceneObject, point: Triple) -> bool:
    offset = np.subtract(point, thing.state.position) * (1, 1, 0)
    local = Rotation.from_quat(thing.state.quat_xyzw).inv().apply(offset)
    return not thing.state.held and bool((2 * abs(local) < thing.spec.size).all())
