"""Python's handle on the compiled tick: what goes into its record, and what comes out."""

import math
from typing import Any

import numpy as np

from hilctl.arms.arm import GRAVITY, Arm
from hilctl.compiled import Boxed, boxed
from hilctl.config import CellConfig
from hilctl.control.compliance.estimate import FIRST_READINGS
from hilctl.control.course import SWAP_TIME
from hilctl.control.guard import DRIFT_FORCE, explain
from hilctl.control.limits import name_of
from hilctl.control.output import set_output
from hilctl.control.tick import Task, anchor, new_tick, tick
from hilctl.control.waiting import describe_force, describe_stall
from hilctl.errors import RefusedError
from hilctl.messages.arm import ArmState, Grip, Setpoint
from hilctl.messages.control import Status
from hilctl.models.steering import RUN
from hilctl.trajectory import Array

RESTING_SPEED = 0.02  # rad/s
SERVO_ERROR = 0.005  # m
NO_MODEL = boxed(RUN), np.zeros((2, 2)), np.zeros((2, 2))


class Law:
    """
    Attributes:
        q, dq, tool: The reference's joints, their speeds, and its tool pose.
        operator: The twist that teleoperation asks for.
        lost: Holds True while a run must wait for the body that it follows.
        resting_wrench: The reading when the arm last came to rest.
        gripping: Holds True while the fingers hold something, or are closing on it.
    """

    def __init__(self, config: CellConfig, arm: Arm) -> None:
        self._box = box = new_tick(config, arm)
        self._t = t = box[0]
        self._compliant = arm.compliant
        # Views into the record, made once: looking a field up by name costs more than a tick may.
        joints, estimate, reference, output = len(arm.joints), t["estimate"], t["reference"], t["output"]
        self.q, self.dq, self.tool = (
            reference["q"][:joints],
            reference["dq"][:joints],
            reference["chain"]["tool"],
        )
        self.operator, self.clutch, self.lost = t["operator"], box["clutch"], box["lost"]
        self._measured = estimate["q"][:joints], estimate["dq"][:joints], estimate["wrench"]
        self._torque, self._has_torque = estimate["torque"][:joints], box["estimate"]["has_torque"]
        self.resting_wrench = t["resting_wrench"]
        self.gripping = box["load"]["gripping"]
        commanded = output["q"][:joints], output["dq"][:joints], output["tau"][:joints]
        levels = box["yielding"]["level"], box["stiffness"]
        # A memoryview gives up its numbers sooner than an array does.
        self._published: list[Any] = [view.data for view in (*commanded, self.tool, self.q, *levels)]
        self._speed_scale, self._still = box["speed_scale"], box["still"]
        self.task = Task.BRAKE
        self.anchor()
        tick(box.copy(), *NO_MODEL)  # so that nothing is left to compile once the arm is enabled

    def sense(self, state: ArmState) -> None:
        q, dq, wrench = self._measured
        q[:], dq[:], wrench[:], self._speed_scale[0] = state.q, state.dq, state.wrench, state.speed_scale
        if state.external_torque:
            self._torque[:], self._has_torque[0] = state.external_torque, True

    def step(self, model: tuple[Boxed, Array, Array]) -> str | None:
        """One tick. Returns the cause of a fault, if it found one."""
        if trip := tick(self._box, *model):
            return explain(trip, self._t)
        return None

    def setpoint(self, seq: int, now: float, state: ArmState, grip: Grip | None) -> Setpoint:
        q, dq, tau, tool, reference_q, yielding, stiffness = self._published
        guide = self.task is Task.GUIDE
        return Setpoint(
            seq, now, state.epoch, state.seq, q.tolist(), dq.tolist(), tau.tolist(),
            guide, stiffness[0], grip, tool.tobytes(), reference_q.tobytes(), yielding[0],
        )  # fmt: skip

    def begin(
        self, task: Task, stiffness: float = 1.0, yield_force: float = 0.0, blend: bool = False
    ) -> None:
        t = self._t
        if self.task is Task.GUIDE:
            anchor(self._box, self._compliant)  # a position servo stops by itself as freedrive ends
        self.task = t["task"] = task
        t["wanted_stiffness"], t["yield_force"] = stiffness, yield_force
        t["pilot"]["swap_time"] = 0.0 if blend else SWAP_TIME
        if task is Task.RUN:
            t["still"], t["stalled"] = 0, 0.0
            rejoining = t["pilot"]["rejoining"]
            rejoining["waiting"], rejoining["last_on_path"] = False, math.inf

    def anchor(self) -> None:
        """Start afresh, at rest, where the arm was last sensed."""
        anchor(self._box, False)

    def tune(self, arm: Arm) -> None:
        """Take a measured delay and friction. What counts as a touch stays as the arm's table gives it."""
        set_output(self._t["output"], arm, float(self._t["dt"]))

    def tare(self) -> None:
        """Take the next readings as the bias, as at the start."""
        t, estimate = self._t, self._t["estimate"]
        estimate["age"], t["settling"] = 0.0, FIRST_READINGS
        # The next tick learns the bias from this, which would still be the reading before the tare.
        estimate["unloaded"][:6] = estimate["wrench"] / np.repeat([1.0, t["parameters"]["lever"]], 3)

    def check_can_float(self) -> None:
        """A position servo takes no torque, so in freedrive nothing would carry what it has picked up."""
        carried = float(self._t["load"]["carried"])
        if not self._compliant and self.task is not Task.GUIDE and carried > DRIFT_FORCE:
            raise RefusedError(
                f"the gripper holds about {carried / GRAVITY:.1f} kg, under which a guided arm would sink; "
                "put it down, or set it with `hilctl payload`"
            )

    def recover(self) -> None:
        self._t["guard"]["allowance"] = math.inf

    @property
    def resting(self) -> float:
        """Seconds for which a run has got no further: it is all but still, or rests against something."""
        return float(self._t["stalled"]) if self.yielding or math.hypot(*self.dq) < RESTING_SPEED else 0.0

    @property
    def touched(self) -> bool:
        """Whether something touches the arm, or did a moment ago."""
        return bool(self._t["yielding"]["touched"])

    @property
    def yielding(self) -> float:
        """From 0 to 1, how far the motion has given way to a hand."""
        return float(self._t["yielding"]["level"])

    @property
    def at_rest(self) -> bool:
        """Whether the smoothed setpoint has come to rest too."""
        return bool(self._still.item() > self._t["output"]["window"])

    @property
    def keeps_up(self) -> bool:
        """Whether the arm is where the reference is. A springy arm that is not there yields instead."""
        return self._compliant or math.hypot(*self._t["estimate"]["deflection"]) < SERVO_ERROR

    def report(self, status: Status, run: Boxed | None) -> None:
        """Call it last: the reason for waiting draws on the rest of the status."""
        t = self._t
        status.load = float(t["load"]["carried"]) / GRAVITY
        if self.task is Task.GUIDE:
            return
        status.yielding = self.yielding
        if self.task is not Task.BRAKE:
            status.limit = name_of(int(t["reference"]["limit"]))
        elif status.ticks and not self.at_rest:
            status.stage = "stopping"
        if status.yielding:
            status.waiting_for = describe_force(t)
        if run is not None and not status.waiting_for:
            status.waiting_for = describe_stall(t, run[0], status)
