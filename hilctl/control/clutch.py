"""Teleoperation's clutch: which hand steers the tool, and when it no longer may. No I/O."""

import math

import numpy as np

from hilctl.control.hand_filter import HAND_FILTER, filtered_twist, first_pose, next_pose
from hilctl.messages.trackers import Body, Poses, Seven
from hilctl.runtime.compiled import boxed
from hilctl.trajectory import Array

PRESSED, RELEASED = 0.7, 0.3
"""Of a button, apart so that a wavering finger does not chatter."""
LATE = 0.1
"""Seconds after its capture at which a pose is too old to steer by."""
LET_GO = "the grip was let go"
"""The one cause of a release that the person chose."""


class Clutch:
    """The tool copies the hand's motion, not its pose, for as long as the grip is held."""

    def __init__(self, scale: float, body: str | None, period: float) -> None:
        self.engaged = False
        self.trigger: float | None = None
        """None unless engaged, and until it is squeezed: taking the clutch must not drop a held object."""
        self.released_because: str | None = None
        """Why the clutch is out, or why a press did not engage it."""
        self._wanted = body
        self._hand = boxed(HAND_FILTER, gain=scale, period=period)
        self._ready: dict[tuple[str, str], tuple[int, float]] = {}
        """Bodies seen with the grip open, and the origin and stamp of their last frame."""
        self._tracker = self._body = ""
        self._origin, self._stamp = 0, 0.0

    def observe(self, poses: Poses, now: float) -> None:
        """Take one frame of any tracker."""
        if not self.engaged:
            self._await_press(poses, now)
        elif poses.tracker == self._tracker:
            self._follow(poses, now)

    def steer(self, now: float, here: Array, twist: Array) -> None:
        """Fill `twist` with the wanted (v, ω) along the base's axes, for a reference tool pose `here`."""
        if self.engaged and now - self._stamp > LATE:
            self._release(f"no pose of {self._body} came for {LATE * 1e3:.0f} ms")
        if self.engaged:
            filtered_twist(self._hand, now, here, twist)
        else:
            twist.fill(0.0)

    def _await_press(self, poses: Poses, now: float) -> None:
        # A press is a grip seen open and then closed, with nothing wrong in between.
        was_ready = self._ready
        self._ready = {key: last for key, last in was_ready.items() if key[0] != poses.tracker}
        for name, body in poses.bodies.items():
            grip = body.buttons.get("grip")
            if grip is None or self._wanted not in (None, name, f"{poses.tracker}/{name}"):
                continue
            origin, stamp = was_ready.get((poses.tracker, name), (None, -math.inf))
            ready = origin == poses.origin and poses.stamp - stamp <= LATE
            if objection := _objection(poses, name, body, now):
                if grip >= PRESSED:
                    self.released_because = objection
            elif ready and grip >= PRESSED:
                self._engage(poses, name, now)
                return
            elif ready or grip <= RELEASED:
                self._ready[poses.tracker, name] = (poses.origin, poses.stamp)
            elif grip >= PRESSED and self.released_because is None:
                self.released_because = f"the grip of {name} was held already; let it go, and press it again"

    def _engage(self, poses: Poses, name: str, now: float) -> None:
        self.engaged, self.released_because, self._ready = True, None, {}
        self._tracker, self._body, self._origin, self._stamp = poses.tracker, name, poses.origin, poses.stamp
        first_pose(self._hand, _pose(poses.bodies[name]), float(poses.stamp), float(now))

    def _follow(self, poses: Poses, now: float) -> None:
        body = poses.bodies.get(self._body)
        if poses.origin != self._origin:
            self._release(f"{poses.tracker} was recentred, reconnected or calibrated")
        elif body is None:
            self._release(poses.problem or f"{self._body} is not tracked")
        elif objection := _objection(poses, self._body, body, now):
            self._release(objection)
        elif not RELEASED < body.buttons.get("grip", 0.0) <= 1:
            self._release(LET_GO)
            self._await_press(poses, now)
        elif not next_pose(self._hand, _pose(body), float(poses.stamp), float(now)):
            self._release(f"the pose of {self._body} jumped")
        else:
            self._stamp = poses.stamp
            trigger = body.buttons.get("trigger", 0.0)
            if 0 <= trigger <= 1 and (self.trigger is not None or trigger > PRESSED):
                self.trigger = trigger

    def _release(self, reason: str) -> None:
        self.engaged, self.trigger, self.released_because = False, None, reason


def warm_up() -> None:
    """Compile every kernel now, so that none compiles in a tick."""
    clutch = Clutch(1.0, None, 0.001)
    for seq, grip in enumerate([0.0, 1.0, 1.0]):
        hand = Body((0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0), True, {"grip": grip})
        clutch.observe(Poses("", seq, 0.0, {"": hand}, aligned=True), 0.0)
    clutch.steer(0.0, np.array([0.0, 0, 0, 0, 0, 0, 1]), np.zeros(6))


def _objection(poses: Poses, name: str, body: Body, now: float) -> str | None:
    if not body.tracked:
        return f"{name} is not tracked"
    if not poses.aligned:
        return f"{poses.tracker} is not lined up with the robot: make the alignment gesture, or calibrate it"
    if not abs(now - poses.stamp) <= LATE:
        return f"the pose of {name} came {(now - poses.stamp) * 1e3:.0f} ms late"
    return None


def _pose(body: Body) -> Seven:
    (x, y, z), (qx, qy, qz, qw) = body.position, body.quat_xyzw
    return x + 0.0, y + 0.0, z + 0.0, qx + 0.0, qy + 0.0, qz + 0.0, qw + 0.0  # an int would compile anew
