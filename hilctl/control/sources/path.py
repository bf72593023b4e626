"""Path following: the segments of a checked move in turn, with the grips of each."""

import math
from typing import Any

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.control.compliance.asking import COLUMNS, ask_for_contact, check_until_force
from hilctl.control.following import FollowedBody, with_option
from hilctl.control.gripping import GripSequence
from hilctl.control.tracking import JOINTS, SWAP_TIME, TRACKING, track
from hilctl.control.waiting import (
    describe_block,
    describe_force,
    describe_lift,
    describe_miss,
    describe_stall,
    describe_stretch,
    stretch_of,
)
from hilctl.errors import InputError, RefusedError
from hilctl.messages import Packed, Request
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.control import Adjust, Checkpoint, Execute, Report, Revise, Segment, Status
from hilctl.messages.packing import unpack
from hilctl.messages.trackers import Poses
from hilctl.models import Run
from hilctl.models.execution.state import RUN
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import boxed
from hilctl.trajectory import Array

from .source import Context, Source

TAKE_OVER_WINDOW = 1.5  # s of phase
DRIFTED = 0.15  # rad that the arm may have moved on since the beginning of another skill was checked
RESTING_ERROR = 0.003  # m, rad: a limit may keep the tool this far from the end of a finished path
RESTING_TIME = 0.3  # s
SLACK = 0.002  # m off its goal, at which a spring is there
SPRING_REST = 1.0  # s for which one that is farther off must have stood still
BLOCKED_TIME = 2.0  # s without progress, with nothing to wait for
LONGEST_WAIT = 45.0  # s without progress against a force, or for a body that is out of view


class PathFollowing(Source):
    """Performs a model. It ends as finished, or as failed with the reason."""

    mode = "run"

    def __init__(self, context: Context, request: Execute) -> None:
        super().__init__(context)
        if not request.segments:
            raise InputError("a move needs at least one segment")
        self.id, self.request, self._options = request.run, request, request.options
        self._until = request.options.get("until_force") or 0.0
        if self._until:
            check_until_force(self.arm, self.config.limits, self._until)
        self._met, self._busy = (
            self.law.box["contact"]["guarding"]["met"],
            self.law.box["contact"]["offset"]["busy"],
        )
        self._ahead = [_Segment(segment, self.arm) for segment in request.segments]
        self.motion = self._ahead[-1]
        motion = self.motion.state
        self._speed, self._joint_space = float(motion["speed_wanted"]), bool(motion["joint_space"])
        self._phase, self._target = (
            self.motion.run.state["phase"].data,
            motion["target"][: motion["size"]].data,
        )
        self._grips = GripSequence(self.gripper, self.motion.grips, request.check_grasp, request.ready)
        self._bodies: list[FollowedBody] = []
        self._lost, self._last_step = "", 0.0  # the body that it waits for
        self._box = boxed(TRACKING)
        self._tracking = self._box[0]

    def start(self, previous: Source, now: float) -> None:
        request, law, run = self.request, self.law, self.motion.run
        old = previous if isinstance(previous, PathFollowing) else None
        if request.blend != (old is not None):
            raise RefusedError("another run began or ended while this one was being checked")
        if old and request.take_over:
            here = law.q if self._joint_space else law.tool
            was = old.motion
            take_over(run, was.run.phase, float(was.state["duration"]), was.run.offset, here)
        elif len(request.q) != len(law.q) or not math.dist(request.q, law.q) < DRIFTED:
            raise RefusedError("the arm has moved on since this move was checked")
        self._bodies = [FollowedBody(each, run, now) for each in request.following]
        self._ahead[0].take_obstacles(self.motion)
        if not (request.take_over or run.phase > 0):
            self.gripper.knocks.forget()
        if not request.blend:
            law.displace(None)
        self._next_segment(request.blend)
        if old and request.take_over:
            self._grips.take_over(old._grips, TAKE_OVER_WINDOW)

    def observe(self, poses: Poses, now: float) -> None:
        for body in self._bodies:
            body.observe(poses, now)

    def handle(self, request: Request[Any], now: float) -> None:
        """All of a change or, if any part is wrong, none."""
        if not isinstance(request, Adjust):
            super().handle(request, now)
            return
        motion, changes, retimed = self.motion, {}, self.motion.retimed
        if isinstance(request, Revise):
            if request.run != self.request.run:
                raise RefusedError("another run began while this change was being checked")
            changes, retimed = dict(request.changes), _retimed(request.retimed, self.arm)
        if request.speed is not None:
            changes["speed"] = request.speed
        if request.finish:
            motion.run.copy().finish()
        motion.run.change(changes)  # type: ignore[arg-type]
        if request.finish:
            motion.run.finish()
        motion.retimed, self._speed = retimed, request.speed or self._speed
        if isinstance(frames := changes.get("frame"), dict):
            changes["frame"] = (self._options.get("frame") or {}) | frames
        self._options = self._options | changes  # type: ignore[assignment]
        if isinstance(request, Revise):
            self._bodies = [FollowedBody(each, motion.run, now) for each in request.following]
            for each in request.following:
                self._options = with_option(self._options, each, each.body)
        if self._segment is not motion:
            if "obstacles" in changes:
                self._segment.take_obstacles(motion)
            if request.speed is not None:
                self._segment.run.set_speed(min(request.speed, 1.0))
                motion.state["speed"] = motion.state["speed_halfway"] = request.speed

    def step(self, state: ArmState, now: float) -> None:
        segment, grips, tracking, lost = self._segment, self._grips, self._tracking, ""
        for body in self._bodies:
            lost = body.name if body.lost(now) else lost
        if lost != self._lost:
            tracking["lost"], self._lost = bool(lost), lost
        due = track(self.law.box, self._box, segment.run.state, segment.run.table, segment.retimed)
        self._last_step = now
        if segment.contact is not None and ask_for_contact(self.law.box, segment.run.state, segment.contact):
            due = True
        if self._until and self._met[0] and self._is_contact():
            self.ended = Report("contact", contact=self.law.record["contact"]["guarding"]["place"].tolist())
            return
        # The rest is skipped in most ticks: reading a record from Python costs more than the kernel does.
        if due or grips.needs_a_look(state):
            self.ended = grips.update(state, now, self.law.touched) or self._blocked()
            if grips.moving and grips.moving.grasp:
                for body in self._bodies:
                    body.grasped(self.law.tool)
            if not self.ended and self._arrived():
                if self._ahead:
                    self._ahead[0].take_obstacles(segment)
                    self._next_segment()
                else:
                    self.ended = Report("finished")

    def annotate(self, setpoint: Setpoint) -> None:
        setpoint.run, setpoint.model, setpoint.phase = self.request.run, self.request.name, self._phase[0]
        setpoint.approach = self._segment.stage == "approach"
        if self._joint_space:
            setpoint.target_q = self._target.tobytes()
        else:
            setpoint.target_pose = self._target.tobytes()

    def report(self, status: Status) -> None:
        motion = self.motion.state
        status.model, status.run, status.phase = self.request.name, self.request.run, self.motion.run.phase
        status.duration, status.speed = float(motion["duration"]), float(motion["speed"])
        status.options = self._options
        if self.ended:
            status.failure = self.ended.fault if self.ended.reason else None
            return
        now = self._segment.state
        waiting = self._grips.moving and now["phase"] >= now["ceiling"] - 1e-3
        status.stage = "lost" if self._lost else "gripper" if waiting else self._segment.stage
        status.target = now["target"][: now["size"]].tolist()
        status.waiting_for = status.waiting_for or describe_stall(
            self.law.record, self._tracking, now, status, self._lost
        )

    def checkpoint(self, now: float) -> Checkpoint:
        """All that it takes to change this run, or to go on with it."""
        approaching, run = self._segment is not self.motion, self.motion.run
        if approaching:
            self.motion.take_obstacles(self._segment)
        return Checkpoint(
            outcome=self.ended.outcome if self.ended else "running",
            state=run.state.tobytes(),
            offset=run.offset,
            speed=self._speed,
            approaching=approaching,
            next_grip=float(self.motion.state["phase"]) if approaching else self._grips.unmade,
            following=[body.following() for body in self._bodies],
            displaced=tuple(self._tracking["offset"].tolist())
            if self._tracking["displaced"]
            else self.motion.offset
            if approaching
            else None,
            idle=now - self._last_step if self.ended and self._last_step else 0.0,
        )

    def _next_segment(self, blend: bool = False) -> None:
        self._segment = segment = self._ahead.pop(0)
        self.law.release()
        self.law.drive(segment.stiffness, segment.yield_force, self.request.load_radius)
        self.law.task["until_force"] = self._until
        if segment.offset:
            self.law.displace(segment.offset)
        if segment.contact is not None:  # the run's target is not placed yet
            segment.state["target"][:7] = self.law.tool
            ask_for_contact(self.law.box, segment.run.state, segment.contact)
        active = self._tracking["rejoining"]["active"]
        self._box[:] = boxed(TRACKING, swap_time=0.0 if blend else SWAP_TIME, stiffness=segment.stiffness)
        self._tracking["lost"], rejoining = bool(self._lost), self._tracking["rejoining"]
        rejoining["active"], rejoining["last_on_path"] = active, math.inf
        self._grips.begin(segment.grips, segment.state, self._tracking)

    def _is_contact(self) -> bool:
        """Whether the force is new, or stands against the path.

        A reference that rests on something, or is giving way to it, does not head the way that its path does.
        """
        guarding, tangent = self.law.record["contact"]["guarding"], self._tracking["rejoining"]["tangent"][:3]
        force = guarding["force"]
        new = math.hypot(*force) - guarding["least"] >= self._until
        return bool(new or -(force @ tangent) > self._until * math.hypot(*tangent))

    def _arrived(self) -> bool:
        """Whether the present segment is over: the model says so, or a limit has stopped it at its end."""
        state, tracking = self._segment.state, self._tracking
        if (
            self._lost
            or self._busy[0]
            or not (self._grips.done and self.law.keeps_up and tracking["frame_lag"] < RESTING_ERROR)
            or not self._spring_rests()
        ):
            return False
        if state["done"]:
            return True
        resting = tracking["stalled"] >= RESTING_TIME and self.law.settled
        if not resting or state["phase"] < max(state["stop"], state["plan"]["arrival"]):
            return False
        # A repeating motion has no goal, so it may end where an obstacle leaves it.
        detour = 0.0 if state["periodic"] else abs(state["obstacles"]["detour"]).max()
        return bool(max(abs(state["error"]).max(), detour) < RESTING_ERROR)

    def _spring_rests(self) -> bool:
        """At its place, or still and near it: a noisy reading can hide that it is on its way back."""
        distance, angle = stretch_of(self.law.record)
        if math.hypot(distance, LEVER * angle) < SLACK:
            return True
        return self._tracking["waited"] > SPRING_REST and not describe_stretch(self.law.record)

    def _held_aside(self) -> str | None:
        """What keeps a spring from a skill's end or a grip. A force beyond the spring's is waited for."""
        state, tracking = self._segment.state, self._tracking
        due = state["phase"] >= min(tracking["gate"], state["stop"]) or self.law.task["ending"]
        waiting = self._lost or tracking["gripping"] or self.law.touched
        return describe_stretch(self.law.record) if due and not waiting else None

    def _blocked(self) -> Report | None:
        tracking, record = self._tracking, self.law.record
        if miss := describe_miss(record):
            why = miss
        elif tracking["waited"] > BLOCKED_TIME and (stretch := self._held_aside()):
            why = stretch
        elif tracking["blocked"] > BLOCKED_TIME:
            why = describe_block(tracking, self._segment.state)
        elif tracking["chasing"] > LONGEST_WAIT:
            why = f"the place of the next grip kept moving for {LONGEST_WAIT:g} s"
        elif tracking["waited"] > LONGEST_WAIT:
            force = describe_force(record)
            why = f"it could not pass {force or 'something that touches the arm'}"
            why = describe_lift(record) or (why if force else describe_stretch(record) or why)
            why = (
                f"the tracked body {self._lost} was out of view for {LONGEST_WAIT:g} s" if self._lost else why
            )
        else:
            return None
        return Report("failed", f"it was blocked at {self.motion.run.phase:.1f} s: {why}", "blocked")


class _Segment:
    """A `Segment`, unpacked."""

    def __init__(self, packed: Segment, arm: Arm) -> None:
        if not (0.1 <= packed.stiffness <= 1.5 and 0 <= packed.yield_force <= 100):
            raise InputError("a segment's stiffness must be 0.1 to 1.5, and its yield force 0 to 100 N")
        self.stage, self.grips = packed.stage, packed.grips
        self.stiffness, self.yield_force = packed.stiffness, packed.yield_force
        self.run, self.retimed = (
            Run.restore(packed.state, unpack(packed.table)),
            _retimed(packed.retimed, arm),
        )
        self.state, self.offset = self.run.state[0], packed.offset
        self.contact = None if packed.contact is None else unpack(packed.contact)
        if self.contact is not None and (
            self.contact.shape != (len(self.run.table), COLUMNS) or self.state["joint_space"]
        ):
            raise InputError(f"a contact table of shape {self.contact.shape} does not fit this model")

    def take_obstacles(self, other: "_Segment") -> None:
        for field in ("count", "centre", "velocity", "radius"):
            self.state["obstacles"][field] = other.state["obstacles"][field]


def take_over(run: Run, phase: float, duration: float, offset: list[float], here: Array) -> None:
    """Join a new version of the running skill at its nearest pose around the present phase."""
    if run.state[0]["periodic"]:  # its phase counts on, so another period would put it anywhere in the cycle
        phase *= float(run.state[0]["duration"]) / duration
    fits = len(offset) == len(run.offset)  # the old version may have been learned in another space
    run.join(phase, offset if fits else [0.0] * len(run.offset), here, TAKE_OVER_WINDOW)


def warm_up(context: Context) -> None:
    """Compile the step now, so that it does not compile in a tick."""
    track(context.law.box.copy(), boxed(TRACKING), boxed(RUN), np.zeros((2, 2)), np.zeros((2, 2)))
    ask_for_contact(context.law.box.copy(), boxed(RUN), np.zeros((2, COLUMNS)))


def _retimed(packed: Packed, arm: Arm) -> Array:
    rows = unpack(packed)
    if rows.ndim != 2 or len(rows) < 2 or rows.shape[1] != JOINTS + len(arm.joints):
        raise InputError(
            f"a retimed path of shape {rows.shape} does not fit this {len(arm.joints)}-joint arm"
        )
    return rows
