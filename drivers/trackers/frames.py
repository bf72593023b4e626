"""From a device's axes and units to the robot's. No driver converts anything itself."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.geometry.poses import PoseLike, pose_numbers
from hilctl.messages import Triple
from hilctl.messages.trackers import Body, Calibration, Seven

from .driver import Up

IDENTITY: Seven = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)
STROKE = 0.15
"""The least horizontal length of the alignment gesture, m."""


def lost(buttons: dict[str, float] | None = None) -> Body:
    return Body(IDENTITY[:3], IDENTITY[3:], False, buttons or {})


def full_pose(pose: PoseLike, what: str = "the pose") -> list[float]:
    """Seven numbers. A position alone is unturned."""
    numbers = pose_numbers(pose, what)
    return [*numbers, *IDENTITY[len(numbers) :]]


def upright(body: Body, up: Up, unit: float) -> Body:
    """`body` in metres and Z up, and not valid unless its numbers make a pose."""
    (x, y, z), (qx, qy, qz, qw) = body.position, body.quat_xyzw
    buttons = {name: float(value) if 0 <= value <= 1 else 0.0 for name, value in body.buttons.items()}
    size = math.hypot(qx, qy, qz, qw)
    size = size if abs(size - 1) < 0.05 else 1.0  # only rounding is put right
    if up == "y":
        y, z, qy, qz = -z, y, -qz, qy
    quaternion = qx / size, qy / size, qz / size, qw / size
    body = Body((x * unit, y * unit, z * unit), quaternion, body.valid, buttons)
    return body if body.tracked else lost(buttons)


def in_base(bodies: dict[str, Body], calibration: Calibration) -> dict[str, Body]:
    """T_base_tracker · T_tracker_body · T_body_tool, for every body at once."""
    if not bodies:
        return bodies
    tracker = np.array(calibration.T_base_tracker)
    seen = np.array([body.position + body.quat_xyzw for body in bodies.values()])
    tool = np.array([calibration.T_body_tool.get(name, IDENTITY) for name in bodies])
    R_base_tracker, R_tracker_body = Rotation.from_quat(tracker[3:]), Rotation.from_quat(seen[:, 3:])
    positions = tracker[:3] + R_base_tracker.apply(seen[:, :3] + R_tracker_body.apply(tool[:, :3]))
    quaternions = (R_base_tracker * R_tracker_body * Rotation.from_quat(tool[:, 3:])).as_quat()
    return {
        name: Body(tuple(position), tuple(quaternion), True, body.buttons) if body.valid else body
        for (name, body), position, quaternion in zip(
            bodies.items(), positions.tolist(), quaternions.tolist(), strict=True
        )
    }


class AlignmentGesture:
    """Hold `align`, draw a level stroke the way that the robot's x axis points, and let go.

    A stroke means the same on every device, whichever way its own axes lie in the hand, and a
    button that is brushed by mistake does nothing.
    """

    def __init__(self) -> None:
        self._starts: dict[str, Triple] = {}

    def observe(self, bodies: dict[str, Body]) -> Calibration | None:
        """The turn about the vertical, in the frame that ends a stroke."""
        starts, self._starts = self._starts, {}
        for name, body in bodies.items():
            if not body.valid or body.buttons.get("grip", 0) > 0.5:
                continue
            if body.buttons.get("align", 0) > 0.5:
                self._starts[name] = starts.get(name, body.position)
            elif name in starts:
                x, y, z = np.subtract(body.position, starts[name])
                if math.hypot(x, y) >= max(STROKE, abs(z)):
                    half = -math.atan2(y, x) / 2
                    return Calibration((0.0, 0.0, 0.0, 0.0, 0.0, math.sin(half), math.cos(half)), {})
        return None
