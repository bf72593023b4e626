"""Python's handle on the compiled tick: what goes into its record, and what comes out."""

import math
from typing import Any

import numpy as np

from hilctl.arms.arm import GRAVITY, Arm
from hilctl.config import CellConfig
from hilctl.control.compliance.estimate import FIRST_READINGS
from hilctl.control.guard import DRIFT_FORCE, explain
from hilctl.control.limits.bounds import name_of
from hilctl.control.output import set_output
from hilctl.control.tick import anchor, command, estimate_forces, new_tick
from hilctl.control.waiting import describe_force
from hilctl.errors import RefusedError
from hilctl.messages import Six
from hilctl.messages.arm import ArmState, Grip, Setpoint
from hilctl.messages.control import Status
from hilctl.runtime.compiled import writer

RESTING_SPEED = 0.02  # rad/s
CATCHING_UP = 0.6  # s
SERVO_ERROR = 0.005  # m


class Law:
    """
    Attributes:
        q, dq, tool: The reference's joints, their speeds, and its tool pose.
        box, record, task: What the kernels work on, and in it what the source asks for.
        free: Whether a hand leads the arm.
        resting_wrench: The reading when the arm last came to rest.
        gripping: Holds True while the fingers hold something, or are closing on it.
    """

    def __init__(self, config: CellConfig, arm: Arm) -> None:
        self.box = box = new_tick(config, arm)
        self.record = t = box[0]
        self._compliant = arm.compliant
        # Views into the record, made once: looking a field up by name costs more than a tick may.
        joints, estimate, reference, output = len(arm.joints), t["estimate"], t["reference"], t["output"]
        self.q, self.dq, self.tool = (
            reference["q"][:joints],
            reference["dq"][:joints],
            reference["chain"]["tool"],
        )
        measured = estimate["q"][:joints], estimate["dq"][:joints], estimate["wrench"]
        self._write = tuple(map(writer, (*measured, estimate["torque"][:joints])))
        self._has_torque = box["estimate"]["has_torque"].data
        self.resting_wrench = t["resting_wrench"]
        self.gripping, self.closing = box["load"]["gripping"].data, box["load"]["closing"].data
        commanded = output["q"][:joints], output["dq"][:joints], output["tau"][:joints]
        levels = box["yielding"]["level"], box["stiffness"]
        # A memoryview gives up its numbers sooner than an array does.
        self._published: list[Any] = [view.data for view in (*commanded, self.tool, self.q, *levels)]
        self._speed_scale: Any = box["speed_scale"].data
        self._still = box["still"]
        self.task, self.free = t["task"], False
        self.anchor()
        estimate_forces(spare := box.copy())  # so that nothing is left to compile once the arm is enabled
        command(spare)

    def sense(self, state: ArmState) -> None:
        q, dq, wrench, torque = self._write
        q(*state.q)
        dq(*state.dq)
        wrench(*state.wrench)
        self._speed_scale[0] = state.speed_scale
        if state.external_torque:
            torque(*state.external_torque)
            self._has_torque[0] = True

    def stalled(self) -> None:
        """The driver has had to brake by itself. Until it has caught up, the arm's deflection is no touch."""
        self.record["estimate"]["catching_up"] = CATCHING_UP
        self.record["guard"]["skipped"] = 2  # the reference's speed shows it a tick late

    def estimate(self) -> None:
        """The first half of a tick."""
        estimate_forces(self.box)

    def command(self) -> str | None:
        """The second half. Returns the cause of a fault, if it found one."""
        if trip := command(self.box):
            return explain(trip, self.record)
        return None

    def setpoint(self, seq: int, now: float, state: ArmState, grip: Grip | None) -> Setpoint:
        q, dq, tau, tool, reference_q, yielding, stiffness = self._published
        return Setpoint(
            seq, now, state.epoch, state.seq, q.tolist(), dq.tolist(), tau.tolist(),
            self.free, stiffness[0], grip, tool.tobytes(), reference_q.tobytes(), yielding[0],
        )  # fmt: skip

    def release(self) -> None:
        """Forget what the last source asked for."""
        if self.free:
            anchor(self.box, self._compliant)  # a position servo stops by itself as freedrive ends
        self.box["task"], self.box["contact"]["guarding"], self.free = 0, 0, False
        self.task["stiffness"] = 1.0

    def drive(self, stiffness: float = 1.0, yield_force: float = 0.0, load_radius: float = 0.0) -> None:
        """A source begins to move the arm on purpose."""
        self.task["driven"], self.task["stiffness"], self.task["yield_force"] = True, stiffness, yield_force
        self.record["still"], self.record["reference"]["limits"]["load_radius"] = 0, load_radius

    def displace(self, offset: Six | None) -> None:
        """The reference is this far from where the source wants it, on purpose; or, with None, just there."""
        contact = self.record["contact"]
        contact["active"] |= offset is not None
        contact["offset"]["position"], contact["offset"]["speed"] = offset or 0.0, 0.0
        contact["here"], contact["joint_speeds"] = self.tool, 0.0

    def anchor(self) -> None:
        """Start afresh, at rest, where the arm was last sensed."""
        anchor(self.box, False)

    def tune(self, arm: Arm) -> None:
        """Take a measured delay and friction. What counts as a touch stays as the arm's table gives it."""
        set_output(self.record["output"], arm, float(self.record["dt"]))

    def tare(self) -> None:
        """Take the next readings as the bias, as at the start."""
        t, estimate = self.record, self.record["estimate"]
        estimate["age"], t["settling"] = 0.0, FIRST_READINGS
        # The next tick learns the bias from this, which would still be the reading before the tare.
        estimate["unloaded"][:6] = estimate["wrench"] / np.repeat([1.0, t["parameters"]["lever"]], 3)

    def check_can_float(self) -> None:
        """A position servo takes no torque, so in freedrive nothing would carry what it has picked up."""
        carried = float(self.record["load"]["carried"])
        if not self._compliant and not self.free and carried > DRIFT_FORCE:
            raise RefusedError(
                f"the gripper holds about {carried / GRAVITY:.1f} kg, under which a guided arm would sink; "
                "put it down, or set it with `hilctl payload`"
            )

    def recover(self) -> None:
        self.record["guard"]["allowance"] = math.inf

    @property
    def settled(self) -> bool:
        """Whether the reference is all but still, or rests against something."""
        return bool(self.yielding or math.hypot(*self.dq) < RESTING_SPEED)

    @property
    def touched(self) -> bool:
        """Whether something touches the arm, or did a moment ago."""
        return bool(self.record["yielding"]["touched"])

    @property
    def yielding(self) -> float:
        """From 0 to 1, how far the motion has given way to a hand."""
        return float(self.record["yielding"]["level"])

    @property
    def at_rest(self) -> bool:
        """Whether the smoothed setpoint has come to rest too, and the arm's delay has passed."""
        output = self.record["output"]
        return bool(self._still.item() > output["window"] + output["delay"])

    @property
    def keeps_up(self) -> bool:
        """Whether the arm is where the reference is. A springy arm that is not there yields instead."""
        return self._compliant or math.hypot(*self.record["estimate"]["deflection"]) < SERVO_ERROR

    def report(self, status: Status) -> None:
        t = self.record
        status.load = float(t["load"]["carried"]) / GRAVITY
        if not self.free:
            status.yielding = self.yielding
            status.limit = name_of(int(t["reference"]["limit"])) if self.task["driven"] else None
            status.waiting_for = describe_force(t) if status.yielding else None
