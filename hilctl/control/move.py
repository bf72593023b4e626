"""A checked move as it plays out: its legs in turn, and the gripper events of each."""

import math
from collections.abc import Iterator
from itertools import count

from hilctl.arms.arm import Arm
from hilctl.control.course import JOINTS
from hilctl.control.following import Follower
from hilctl.control.gripper import Gripper
from hilctl.control.law import Law
from hilctl.errors import InputError
from hilctl.messages.arm import Setpoint
from hilctl.messages.control import Adjust, Execute, GripEvent, Leg, Status
from hilctl.messages.packing import unpack
from hilctl.models import Run
from hilctl.trajectory import Array

TAKE_OVER_WINDOW = 1.5  # s of phase
RESTING_ERROR = 0.003  # m, rad: a limit may keep the tool this far from the end of a finished path
RESTING_TIME = 0.3  # s
_NEVER = GripEvent(math.inf, math.inf, 0.0, 0.0)


class Stretch:
    """A leg, unpacked."""

    def __init__(self, leg: Leg, arm: Arm) -> None:
        self.leg = leg
        self.run = Run.restore(leg.state, unpack(leg.table))
        course = unpack(leg.course)
        if course.ndim != 2 or len(course) < 2 or course.shape[1] != JOINTS + len(arm.joints):
            raise InputError(
                f"a course of shape {course.shape} does not fit this {len(arm.joints)}-joint arm"
            )
        if not (0.1 <= leg.stiffness <= 1.5 and 0 <= leg.yield_force <= 100):
            raise InputError("a leg's stiffness must be 0.1 to 1.5, and its yield force 0 to 100 N")
        self.arrays = self.run.state, self.run.table, course
        self.state, self.phase, self.done = self.run.state[0], self.run.state["phase"], self.run.state["done"]
        self.stop, self.arrival = self.run.state["stop"], self.run.state["plan"]["arrival"]

    def grips_from(self, phase: float) -> Iterator[GripEvent]:
        """The events that begin at or after `phase`. Those of a repeating motion come again in each cycle."""
        period = float(self.state["duration"])
        cycles = (
            count(max(math.floor(phase / period), 0)) if self.state["periodic"] and self.leg.grips else [0]
        )
        for cycle in cycles:
            for grip in self.leg.grips:
                if (start := cycle * period + grip.start) >= phase:
                    yield GripEvent(start, cycle * period + grip.end, grip.width, grip.force)


def take_over(run: Run, phase: float, offset: list[float], here: Array) -> None:
    """Join a new version of the running skill at its nearest pose around the present phase."""
    fits = len(offset) == len(run.offset)  # the old version may have been learned in another space
    run.join(phase, offset if fits else [0.0] * len(run.offset), here, TAKE_OVER_WINDOW)


class Move:
    def __init__(self, request: Execute, arm: Arm, gripper: Gripper, now: float) -> None:
        if not request.legs:
            raise InputError("a move needs at least one leg")
        self.id, self.name = request.run, request.name
        self._ahead = [Stretch(leg, arm) for leg in request.legs]
        self.motion = self._ahead[-1]
        self.follower = Follower(request.following, self.motion.run, now) if request.following else None
        self.lost = False
        self._gripper, self._ready = gripper, request.ready
        self._gripping = False
        motion = self.motion.state
        self._phase, self._target = self.motion.phase.data, motion["target"][: motion["size"]].data
        self._joint_space = bool(motion["joint_space"])
        self.next_stretch()

    def next_stretch(self) -> bool:
        if not self._ahead:
            return False
        self.stretch = self._ahead.pop(0)
        self._grips = self.stretch.grips_from(self.stretch.phase.item())
        self._next_grip = next(self._grips, _NEVER)
        return True

    def take_over(self, old: "Move", q: Array, tool: Array) -> None:
        """Go on from where the old version of the skill is, with no grip left out and none made twice."""
        new = self.motion
        take_over(
            new.run, old.motion.run.phase, old.motion.run.offset, q if new.state["joint_space"] else tool
        )
        phase = new.phase.item()
        self._grips = new.grips_from(phase - TAKE_OVER_WINDOW)
        grip = next(self._grips, _NEVER)
        while grip.start < phase and (grip.force > 0) == self._gripper.closed:
            made, grip = grip, next(self._grips, _NEVER)
            if self._gripper.busy:
                self._wait_for_gripper(made.end)
        self._next_grip = grip

    def update(self, now: float, tool: Array) -> None:
        """What happens between ticks."""
        if self._gripping:
            if not self._gripper.busy:
                self._gripping, self.stretch.state["ceiling"] = False, math.inf
        elif self._ready is not None:
            grip, self._ready = self._ready, None
            self._gripper.move(grip.width, grip.force)
            self._wait_for_gripper(grip.end)
        elif self.stretch.phase.item() >= self._next_grip.start:
            grip, self._next_grip = self._next_grip, next(self._grips, _NEVER)
            self._gripper.move(grip.width, grip.force)
            self._wait_for_gripper(grip.end)
            self.stretch.state["floor"] = grip.start  # dragging the arm back does not undo a grip
            if grip.force > 0 and self.follower:
                self.follower.grasped(tool)
        self.lost = self.follower is not None and self.follower.lost(now)

    def _wait_for_gripper(self, by_phase: float) -> None:
        self._gripping, self.stretch.state["ceiling"] = True, max(by_phase, self.stretch.phase.item())

    def arrived(self, law: Law) -> bool:
        """Whether the present stretch is over: the model says so, or a limit has stopped it at its end."""
        if self._gripping or self.lost:
            return False
        if self.stretch.done.item():
            return True
        stretch, state = self.stretch, self.stretch.state
        if (
            stretch.phase.item() < max(stretch.stop.item(), stretch.arrival.item())
            or law.resting < RESTING_TIME
        ):
            return False
        if state["periodic"] and not law.touched:  # it has no goal to fall short of
            return True
        return bool(max(abs(state["error"]).max(), abs(state["obstacles"]["detour"]).max()) < RESTING_ERROR)

    def adjust(self, request: Adjust) -> None:
        """All of it or, if any part is wrong, none."""
        for run in (self.motion.run.copy(), self.motion.run):
            if request.speed is not None:
                run.set_speed(request.speed)
            if request.goal is not None:
                run.set_goal(request.goal)
            if request.obstacles is not None:
                run.set_obstacles(request.obstacles)
            if request.amplitude is not None:
                run.set_amplitude(request.amplitude)
            if request.centre is not None:
                run.set_centre(request.centre)
            if request.finish:
                run.finish()
        if request.speed is not None and self.stretch is not self.motion:
            self.stretch.run.set_speed(min(request.speed, 1.0))
            self.motion.state["speed"] = self.motion.state["speed_halfway"] = request.speed

    def annotate(self, setpoint: Setpoint) -> None:
        """Say where the run is, for its log."""
        setpoint.run, setpoint.model, setpoint.phase = self.id, self.name, self._phase[0]
        setpoint.approach = self.stretch.leg.stage == "approach"
        if self._joint_space:
            setpoint.target_q = self._target.tobytes()
        else:
            setpoint.target_pose = self._target.tobytes()

    def report(self, status: Status, running: bool) -> None:
        motion, now = self.motion.state, self.stretch.state
        status.model, status.run, status.phase = self.name, self.id, self.motion.run.phase
        status.duration, status.speed = float(motion["duration"]), float(motion["speed"])
        if running:
            waiting = self._gripping and now["phase"] >= now["ceiling"] - 1e-3
            status.stage = "lost" if self.lost else "gripper" if waiting else self.stretch.leg.stage
            status.target = now["target"][: now["size"]].tolist()
