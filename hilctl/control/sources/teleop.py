"""Teleoperation: the tool copies the motion of a tracked body while its grip button is held."""

import math

import numpy as np

from hilctl.control import clutch
from hilctl.control.clutch import Clutch
from hilctl.control.limits.bounds import JOINT_MARGIN, closing_speed, joint_speed_toward
from hilctl.control.limits.ik import EXACT, solve_ik
from hilctl.errors import InputError, RefusedError
from hilctl.geometry.lie import clip, norm, vector_at
from hilctl.geometry.linalg import copy
from hilctl.messages.arm import ArmState
from hilctl.messages.control import Status, Teleoperate
from hilctl.messages.trackers import Poses
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, kernel
from hilctl.trajectory import Array

from .source import Context, Source

GENTLE = 2.0  # rad/s² toward the end of a joint's range


class Teleoperation(Source):
    """Brakes, and follows the operator once the arm is at rest."""

    mode = "teleop"

    def __init__(self, context: Context, request: Teleoperate) -> None:
        super().__init__(context)
        scale = self.config.teleop.scale if request.scale is None else request.scale
        if not 0 < scale <= 3:
            raise InputError(f"a scale of {scale:g} is outside 0 to 3")
        if not self.config.trackers:
            raise RefusedError("this cell has no tracker to teleoperate with; add one to its cell file")
        self._clutch = Clutch(scale, request.body, 1 / self.config.rate)
        self._twist, self._home, self._braking = np.zeros(6), np.array(self.arm.home), True

    @property
    def engaged(self) -> bool:
        """Whether an operator holds the grip."""
        return self._clutch.engaged

    def observe(self, poses: Poses, now: float) -> None:
        self._clutch.observe(poses, now)

    def step(self, state: ArmState, now: float) -> None:
        self._braking = self._braking and not self.law.at_rest
        if not self._braking:
            self._clutch.steer(now, self.law.tool, self._twist)
            self.gripper.follow_trigger(self._clutch.trigger)
            follow_twist(self.law.box, self._twist, self._home, self._clutch.engaged)

    def report(self, status: Status) -> None:
        status.clutch, status.released_because = self._clutch.engaged, self._clutch.released_because
        if self._braking:
            super().report(status)


def warm_up(context: Context) -> None:
    """Compile the step now, so that it does not compile in a tick."""
    clutch.warm_up()
    follow_twist(context.law.box.copy(), np.zeros(6), np.zeros(6), False)


@kernel
def follow_twist(box: Boxed, twist: Array, home: Array, engaged: bool) -> None:
    """Ask for the tool's `twist`, along the base's axes."""
    box[0].task.driven = engaged
    if engaged:
        ask_for_twist(box[0].reference, twist, home)


@kernel
def ask_for_twist(reference: Record, twist: Array, posture: Array) -> None:
    """The elbow drifts toward `posture` only while the tool moves, so that a still tool means a still arm."""
    copy(twist, reference.command, len(reference.command))
    travel = math.hypot(norm(vector_at(twist, 0)), LEVER * norm(vector_at(twist, 3)))
    for i in range(reference.chain.joints):
        reference.posture[i] = 2 * travel * clip(posture[i] - reference.q[i], -1.0, 1.0)
    reference.cartesian = True
    solve_ik(reference, EXACT)
    share = 1.0
    for i in range(reference.chain.joints):
        share = min(share, share_within_range(reference, i))
    for i in range(reference.chain.joints):
        reference.wanted[i] *= share


@kernel
def share_within_range(reference: Record, joint: int) -> float:
    """How much of its wanted speed a joint may make toward the end of its range.

    The solver would make up for the rest with other joints, and so turn or shift the tool in a way that
    nobody asked for. A trace is left over, by which it still names the limit.
    """
    limits, q, speed = reference.limits, reference.q[joint], reference.wanted[joint]
    room = limits.upper[joint] - q if speed > 0 else q - limits.lower[joint]
    # More gently than the joint could, since the whole tool must slow down with it.
    allowed = min(joint_speed_toward(limits, joint, room), closing_speed(room - JOINT_MARGIN, GENTLE))
    return min((allowed + 1e-5) / (abs(speed) + 1e-12), 1.0) if allowed < limits.velocity[joint] else 1.0
