"""The bodies that the user's own code locates. Control passes them on as one more tracker would."""

import math
from collections import deque

from hilctl.config import USER
from hilctl.errors import InputError
from hilctl.messages.arm import ArmState
from hilctl.messages.bodies import SetBody
from hilctl.messages.trackers import Body, Poses, Seven

MOST_BODIES = 32
PERIOD = 0.01  # s between frames, unless a body is set sooner
HISTORY = 5.0  # s for which the tool's poses are kept


class UserBodies:
    def __init__(self) -> None:
        self._bodies: dict[str, Body] = {}
        self._taken: dict[str, tuple[float, float]] = {}
        """When each one's picture was taken, and when its pose is stale."""
        self._tool: deque[ArmState] = deque(maxlen=round(HISTORY / PERIOD))
        self._seq = 0
        self.due = 0.0
        """When the next frame is."""

    def set(self, request: SetBody, now: float) -> None:
        name, stamp, body = request.name, now - request.age, Body(request.pose[:3], request.pose[3:], True)
        if not body.tracked:
            raise InputError(f"the pose of {name} is {list(request.pose)}; give m and a unit quaternion")
        if name not in self._bodies and len(self._bodies) == MOST_BODIES:
            stalest = min(self._taken, key=lambda each: self._taken[each][1])
            if self._taken[stalest][1] >= now:
                raise InputError(f"{MOST_BODIES} bodies are set, which is the most; let one go stale first")
            del self._bodies[stalest], self._taken[stalest]
        if name not in self._taken or stamp >= self._taken[name][0]:
            self._bodies[name], self._taken[name] = body, (stamp, stamp + request.timeout)
            self.due = now

    def frame(self, now: float, state: ArmState | None) -> Poses | None:
        """Every body at its newest pose, and valid until that is stale. None if there is no body."""
        self.due = now + PERIOD
        if state is not None and (not self._tool or state.stamp - self._tool[-1].stamp > 0.99 * PERIOD):
            self._tool.append(state)
        if not self._bodies:
            return None
        for name, body in self._bodies.items():
            if body.valid and now > self._taken[name][1]:
                self._bodies[name] = Body(body.position, body.quat_xyzw, False)
        self._seq += 1
        return Poses(USER, self._seq, now, dict(self._bodies), calibrated=True, aligned=True)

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
