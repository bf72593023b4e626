"""The bodies that the user's own code locates. Control passes them on as one more tracker would."""

import math
from collections import deque

import numpy as np

from hilctl.config import USER
from hilctl.control.pose_filter import filter_pose, new_filter, warm_up
from hilctl.errors import InputError
from hilctl.messages.arm import ArmState
from hilctl.messages.bodies import SetBody
from hilctl.messages.trackers import Body, Poses, Seven

MOST_BODIES = 32
PERIOD = 0.01  # s between frames, unless a body is set sooner
HISTORY = 5.0  # s for which the tool's poses are kept
LONGEST_GAP = 0.5  # s between two poses that are filtered together
SAME_PICTURE = 0.005  # s by which two stamps of one picture may differ, as they are sent as ages


class _UserBody:
    """What is published of one body: its filtered pose, until that is `stale`."""

    def __init__(self) -> None:
        self.body = Body((0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0), False)
        self.stale = -math.inf
        self._filter = new_filter()
        self._pose = self._filter[0]["pose"]
        self._newest, self._stamp, self._timeout, self._doubted = (0.0,) * 7, -math.inf, 0.0, False

    def set(self, pose: Seven, stamp: float, timeout: float) -> None:
        gap = stamp - self._stamp
        if gap < 0 or (gap < SAME_PICTURE and (pose, timeout) == (self._newest, self._timeout)):
            return
        alone = gap > min(LONGEST_GAP, self._timeout) or timeout == math.inf
        self._newest, self._stamp, self._timeout = pose, stamp, timeout
        self._take(alone)

    def at(self, now: float) -> Body:
        if self._doubted and now > self._stamp + LONGEST_GAP:  # no frame has contradicted it
            self._take(True)
        if self.body.valid and now > self.stale:
            self.body = Body(self.body.position, self.body.quat_xyzw, False)
        return self.body

    def _take(self, afresh: bool) -> None:
        self._doubted = not filter_pose(self._filter, np.array([*self._newest, self._stamp]), afresh)
        if not self._doubted:
            x, y, z, qx, qy, qz, qw = self._pose.tolist()
            self.body, self.stale = Body((x, y, z), (qx, qy, qz, qw), True), self._stamp + self._timeout


class UserBodies:
    def __init__(self) -> None:
        self._bodies: dict[str, _UserBody] = {}
        self._tool: deque[ArmState] = deque(maxlen=round(HISTORY / PERIOD))
        self._seq = 0
        self.due = 0.0
        """When the next frame is."""
        warm_up()

    def set(self, request: SetBody, now: float) -> None:
        name, pose = request.name, request.pose
        if not Body(pose[:3], pose[3:], True).tracked:
            raise InputError(f"the pose of {name} is {list(pose)}; give m and a unit quaternion")
        if name not in self._bodies:
            if len(self._bodies) == MOST_BODIES:
                stalest = min(self._bodies, key=lambda each: self._bodies[each].stale)
                if self._bodies[stalest].stale >= now:
                    raise InputError(
                        f"{MOST_BODIES} bodies are set, which is the most; let one go stale first"
                    )
                del self._bodies[stalest]
            self._bodies[name] = _UserBody()
        self._bodies[name].set(pose, now - request.age, request.timeout)
        self.due = now

    def frame(self, now: float, state: ArmState | None) -> Poses | None:
        """Every body at its filtered pose, and valid until that is stale. None if there is no body."""
        self.due = now + PERIOD
        if state is not None and (not self._tool or state.stamp - self._tool[-1].stamp > 0.99 * PERIOD):
            self._tool.append(state)
        if not self._bodies:
            return None
        self._seq += 1
        bodies = {name: each.at(now) for name, each in self._bodies.items()}
        return Poses(USER, self._seq, now, bodies, calibrated=True, aligned=True)

    def tool_pose(self, stamp: float, after: ArmState) -> Seven:
        """Interpolated between the states up to `after`, which is the newest."""
        for before in reversed(self._tool):
            if before.stamp <= stamp:
                break
            after = before
        else:
            raise InputError(f"the stamp is older than the tool's poses, which are kept for {HISTORY:g} s")
        share = min((stamp - before.stamp) / max(after.stamp - before.stamp, 1e-9), 1.0)
        side = math.copysign(1, sum(a * b for a, b in zip(before.quat_xyzw, after.quat_xyzw, strict=True)))
        start, end = (
            (*before.position, *before.quat_xyzw),
            (*after.position, *(side * q for q in after.quat_xyzw)),
        )
        x, y, z, qx, qy, qz, qw = (a + share * (b - a) for a, b in zip(start, end, strict=True))
        return x, y, z, qx, qy, qz, qw
