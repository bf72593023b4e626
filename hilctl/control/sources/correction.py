"""A correction run: path following that goes with a hand or a tracked grip. See `docs/correcting.md`."""

import math
from typing import Any

import numpy as np

from hilctl.control.clutch import PRESSED, RELEASED, Clutch
from hilctl.control.compliance.leading import (
    LEADING,
    STATE,
    Lead,
    begin_step,
    end_step,
    fade_length,
    move_grip,
)
from hilctl.control.regrasping import Carry, carries
from hilctl.control.tracking import TRACKING
from hilctl.errors import RefusedError
from hilctl.messages import Request
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.control import Checkpoint, Execute, GripEvent, Report, Status
from hilctl.messages.correcting import GripHere
from hilctl.messages.packing import pack
from hilctl.messages.trackers import Poses
from hilctl.models.execution.state import RUN
from hilctl.runtime.compiled import boxed
from hilctl.trajectory import Array

from .path import LONGEST_WAIT, PathFollowing
from .source import Context, Source

NEAR_GRIP = 0.1  # m of path before a grip, within which the key can make it


class Correcting(PathFollowing):
    """Its setpoints say how it was led, and teach makes the next version from those."""

    def __init__(self, context: Context, request: Execute) -> None:
        super().__init__(context, request)
        self._leading = boxed(LEADING, pace=1.0, kept_until=-math.inf, tolerance=self.motion.yield_force)
        self._lead = self._leading[0]
        self._sample, self._engaged = self._lead["sample"].data, self._leading["engaged"].data
        self._clutch = Clutch(self.config.teleop.scale, None, 1 / self.config.rate)
        self._steered = self._squeezed = False
        run, state = self.motion.run, self.motion.state
        self._table, run.table = run.table, run.table.copy()  # a moved grasp changes it
        phases, self._spacing = np.linspace(0, state["duration"], len(run.table), retstep=True)
        self._carries = carries(phases, run.table, self.motion.grips, bool(state["periodic"]))
        self._grasps: dict[Carry, tuple[Array, Array]] = {}
        """The offset of each grasp that was made elsewhere, and its target's orientation."""

    def start(self, previous: Source, now: float) -> None:
        if previous.id == self.id and isinstance(previous, Correcting):  # a rhythm takes its next version
            if previous._sample[STATE] not in (Lead.NONE, Lead.GRIPPING):
                raise RefusedError("the tool is being led again")
            self._clutch = previous._clutch
        super().start(previous, now)

    def observe(self, poses: Poses, now: float) -> None:
        super().observe(poses, now)
        if self._segment is self.motion:
            self._clutch.observe(poses, now)

    def handle(self, request: Request[Any], now: float) -> None:
        if not isinstance(request, GripHere) or request.run != self.id:
            super().handle(request, now)
        elif objection := self._grip_here():
            raise RefusedError(objection)

    def step(self, state: ArmState, now: float) -> None:
        if self._segment is not self.motion:
            super().step(state, now)
            return
        if self._clutch.engaged or self._steered:
            self._steer(now)
        run = self.motion.run
        self._tracking["lost"] = bool(self._lost)
        begin_step(self.law.box, self._leading, self._box, run.state, run.table)
        grip = self._grips.moving
        super().step(state, now)
        end_step(self.law.box, self._leading)
        if grip and not self._grips.moving and self._note_grasp(grip):
            run.table[:] = self._carried(False)

    def annotate(self, setpoint: Setpoint) -> None:
        super().annotate(setpoint)
        setpoint.correction = self._sample.tobytes()

    def report(self, status: Status) -> None:
        super().report(status)
        if not self.ended:
            status.correcting, status.clutch = True, self._clutch.engaged
            status.released_because = self._clutch.released_because
            if self._engaged[0]:
                status.yielding = 1.0
                status.waiting_for = "the hand that leads the tool" if status.waiting_for else None

    def checkpoint(self, now: float) -> Checkpoint:
        """A run that goes on from here has no offset, so its table has the height of the grasp too."""
        checkpoint = super().checkpoint(now)
        if self._grips.moving:
            self._note_grasp(self._grips.moving)
        if self._grasps:
            checkpoint.table = pack(self._carried(True))
        return checkpoint

    def _note_grasp(self, grip: GripEvent) -> bool:
        """Keep where this grip is made. True if that changes how something is carried."""
        offset, state = self._lead["sample"][:3].copy(), self.motion.state
        for carry in self._carries:
            if abs(math.remainder(grip.start - carry.grasp.start, state["duration"])) < 1e-6:
                had = self._grasps.pop(carry, None)
                if offset.any():
                    self._grasps[carry] = offset, state["target"][3:7].copy()
                return had is not None or carry in self._grasps
        return False

    def _carried(self, with_grasp: bool) -> Array:
        """The table as teach will change the next version's. Without that, the thing would meet the table."""
        table = self._table.copy()
        for carry, grasp in self._grasps.items():
            shifts = carry.shifts(*grasp, with_grasp)
            table[:, :3] += shifts
            table[:, 7:10] += np.gradient(shifts, self._spacing, axis=0)
        return table

    def _steer(self, now: float) -> None:
        clutch = self._clutch
        clutch.steer(now, self.law.tool, self._lead["twist"])
        self._lead["steered"] = self._steered = clutch.engaged
        squeezed = (clutch.trigger or 0.0) > (RELEASED if self._squeezed else PRESSED)
        if squeezed and not self._squeezed:
            self._grip_here()
        self._squeezed = squeezed

    def _grip_here(self) -> str | None:
        """Make the next move of the fingers now, or say why not."""
        phase, run = self._grips.unmade, self.motion.run
        if self._segment is not self.motion or self._lost:
            return "the motion is not under way yet, or waits for a tracked body"
        if self.gripper.busy or self._grips.moving:
            return "the fingers are still moving"
        if phase == math.inf:
            return "the skill moves the fingers no more; to add a grip, record that part again"
        way = move_grip(self.law.box, self._leading, run.state, run.table, phase, NEAR_GRIP)
        if way > NEAR_GRIP:
            return f"the next grip is {way:.2f} m farther on; press the key within {NEAR_GRIP:g} m of it"
        self._grips.make_now()
        return None

    def _arrived(self) -> bool:
        return not self._engaged[0] and super()._arrived()

    def _blocked(self) -> Report | None:
        if self._engaged[0] and self._tracking["waited"] <= LONGEST_WAIT:
            self._tracking["blocked"] = 0.0
        return super()._blocked()


def warm_up(context: Context) -> None:
    """Compile the step now, so that it does not compile in a tick."""
    box, lead, table = context.law.box.copy(), boxed(LEADING), np.zeros((2, 14))
    run = boxed(RUN, duration=1.0, size=7, axes=6)
    begin_step(box, lead, boxed(TRACKING), run, table)
    end_step(box, lead)
    move_grip(box, lead, run, table, math.inf, 0.0)
    fade_length(0.0)
