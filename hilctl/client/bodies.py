"""Poses from the user's own camera code, on their way into the base frame."""

import math
from typing import cast

from hilctl.config import HandEye
from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike, pose_from, pose_numbers
from hilctl.link import Link
from hilctl.messages.bodies import GetToolPose, SetBody
from hilctl.messages.trackers import Seven

EARLY = 0.1  # s by which a stamp may lie ahead, as two clocks may differ


def set_body(
    link: Link, name: str, pose: PoseLike, stamp: float | None, timeout: float, camera: HandEye | None
) -> None:
    now = link.now()
    stamp = now if stamp is None else stamp
    if not (isinstance(stamp, float | int) and -math.inf < stamp <= now + EARLY):
        raise InputError(f"the stamp is {stamp!r}, and the cell's time {now:.3f} s; take it from cell.now()")
    numbers = pose_numbers(pose, f"the pose of {name}")
    position, quat = numbers[:3], numbers[3:]
    if camera:
        T_base_camera = pose_from(camera.xyz, camera.quat_xyzw)
        if camera.on == "tool":
            tool = link.ask(GetToolPose(max(link.now() - stamp, 0.0)))
            T_base_camera = pose_from(tool[:3], tool[3:]) * T_base_camera
        numbers = pose_numbers(T_base_camera * pose_from(position, quat or None))
        position, quat = numbers[:3], quat and numbers[3:]
    seven = cast(Seven, (*position, *(quat or (0.0, 0.0, 0.0, 1.0))))
    link.ask(SetBody(name, seven, max(link.now() - stamp, 0.0), float(timeout)))
