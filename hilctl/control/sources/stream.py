"""A stream: the arm follows targets that a client sends, until they cease. See `docs/streaming.md`."""

import math
from typing import Any

import numpy as np

from hilctl.arms.arm import MAX_JOINTS
from hilctl.control.compliance.asking import check_impedance
from hilctl.control.limits.bounds import name_of
from hilctl.control.streaming.checks import check_near, chunk_of, fault_of
from hilctl.control.streaming.curve import CURVE, MOST_TARGETS, TIME, WIDTH, X, append, schedule
from hilctl.control.streaming.tracker import TRACKER, admit, begin, follow_curve
from hilctl.control.waiting import describe_stretch
from hilctl.errors import InputError, RefusedError
from hilctl.messages import Request
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.control import Report, Status, Teleoperate
from hilctl.messages.streaming import (
    Feedback,
    FinishStream,
    GetFeedback,
    Kind,
    OpenStream,
    SendTargets,
    SetImpedance,
    StreamRequest,
)
from hilctl.messages.trackers import Poses
from hilctl.models.settings import impedance_keys
from hilctl.runtime.compiled import boxed
from hilctl.trajectory import Array

from .source import Context, Source
from .teleop import Teleoperation

KINDS: tuple[Kind, ...] = ("pose", "joints", "twist")
LONGEST_TIMEOUT = FARTHEST_AHEAD = 600.0  # s
FINISHING = 5.0  # s that the arm may take to reach the last target
ARRIVED = 0.001  # m
_NOT_FOR_JOINTS = "an impedance needs pose or twist targets, and this stream is of joints"


class Streaming(Source):
    """While an operator holds a tracker's grip, it is teleoperation, and targets are dropped."""

    mode = "stream"

    def __init__(self, context: Context, request: OpenStream) -> None:
        super().__init__(context)
        if not (0 < request.timeout <= LONGEST_TIMEOUT and request.id > 0):
            raise InputError(f"a stream needs an id above 0, and a timeout of up to {LONGEST_TIMEOUT:g} s")
        self.id, self._timeout = request.id, request.timeout
        self._lease = math.inf if request.lease is None else request.lease
        self._operator = Teleoperation(context, Teleoperate()) if self.config.trackers else None
        self._tracker, self._curve = boxed(TRACKER), boxed(CURVE)
        self._knots = np.empty((2 * MOST_TARGETS, X + MAX_JOINTS))
        self._record, self._wanted = self._tracker[0], self._curve["wanted"][0, 0]
        ticks = float(self.law.record["output"]["delay"]) - 0.5  # the smoothed target leads by a step
        self._delay = ticks / self.config.rate
        self._kind: Kind | None = None
        self._latest, self._heard, self._due = -math.inf, 0.0, math.inf
        self._finishing = self._steered = False
        self._impedance = self._checked(request.impedance)

    def start(self, previous: Source, now: float) -> None:
        super().start(previous, now)
        self._heard = now

    def observe(self, poses: Poses, now: float) -> None:
        if self._operator:
            self._operator.observe(poses, now)

    def handle(self, request: Request[Any], now: float) -> Any:
        if not isinstance(request, StreamRequest) or request.id != self.id:
            return super().handle(request, now)
        self._heard = now
        if isinstance(request, FinishStream):
            self._finishing, self._due = True, max(self._due, now) if self._kind else now
            self._kind = self._kind if self._kind != "twist" or self._curve["timed"] else None
        elif isinstance(request, SetImpedance):
            self._impedance = self._checked(request.impedance)
            self.law.task["impedance"] = self._impedance if self._kind else 0.0
        elif isinstance(request, SendTargets):
            return self._feedback(dropped=not self._take(request, now))
        return self._feedback(dropped=False) if isinstance(request, GetFeedback) else None

    def step(self, state: ArmState, now: float) -> None:
        if self._operator and (self._operator.engaged or self._steered):
            if self._kind:  # the operator steers from where the tool is
                self.law.task["impedance"] = 0.0
                self.law.displace(None)
            self._operator.step(state, now)
            self._kind, self._steered = None, self._steered or self._operator.engaged
        grips = self._kind and follow_curve(self.law.box, self._tracker, self._curve, self._knots, now)
        if grips and self.gripper.follow_width(float(self._record["width"]), state):
            self._record["width"] = math.nan
        if now - self._heard > self._lease:
            self.ended = Report("stopped", f"its client was not heard for {self._lease:g} s")
        elif now > self._due:
            self.ended = self._finished(now) if self._finishing else self._timed_out(now)

    def annotate(self, setpoint: Setpoint) -> None:
        setpoint.run, setpoint.model = self.id, "stream"
        if self._kind == "pose":
            setpoint.target_pose = self._wanted[:7].tobytes()
        elif self._kind == "joints":
            setpoint.target_q = self._wanted[: len(self.law.q)].tobytes()

    def report(self, status: Status) -> None:
        if self._operator:
            status.clutch = self._operator.engaged
        if self._kind in ("pose", "joints"):
            status.target = self._wanted[: int(self._curve["size"].item())].tolist()
        elif not (self._kind or status.clutch):
            super().report(status)

    def _take(self, request: SendTargets, now: float) -> bool:
        """All of the targets or, if any is wrong, none. False if they are dropped."""
        if self._finishing:
            raise RefusedError("this stream has been told that no more targets will come")
        if self._kind not in (None, request.kind):
            raise InputError(f"this stream is of {self._kind} targets; open another for {request.kind}")
        if request.kind == "joints" and any(self._impedance):
            raise InputError(_NOT_FOR_JOINTS)
        chunk, timed = self._chunk(request), request.after is not None
        if self._kind is None:
            self._tracker["kind"], self._curve["size"] = KINDS.index(request.kind), chunk.shape[1] - X
            begin(self.law.box, self._tracker, self._curve, self._knots, now)
        if (bad := admit(self._tracker, self._curve, self._knots, chunk)) >= 0:
            raise fault_of(chunk, bad)
        end = float(chunk[-1, TIME]) if timed else now
        if end - now > FARTHEST_AHEAD or not request.stamp < now + 1:
            raise InputError(f"a target is over {FARTHEST_AHEAD:g} s ahead; take its time from cell.now()")
        if self._operator and self._operator.engaged:
            self._due = now  # the client is still there
            return False
        if (
            request.stamp < self._latest
            or end + self._delay < now
            or now - request.stamp > self._timeout + end - now
        ):
            return False
        if self._kind is None:
            check_near(request.kind, chunk, now, self.law.q, self.law.tool)
            self.law.drive()
            self.law.displace(None)
            self.law.task["impedance"] = self._impedance
        if not timed:
            append(self._curve, self._knots, chunk[0], now)
            self._record["width"] = self._record["width"] if request.gripper is None else chunk[0, WIDTH]
        elif not schedule(self._curve, self._knots, chunk, now):
            raise InputError(f"over {MOST_TARGETS:,} targets are waiting; send them when they are nearer")
        self._kind, self._latest, self._due, self._steered = request.kind, request.stamp, end, False
        return True

    def _checked(self, impedance: list[float]) -> tuple[float, ...]:
        if not impedance:
            return (0.0,) * 6
        if self._kind == "joints":
            raise InputError(_NOT_FOR_JOINTS)
        check_impedance(self.arm, stiffness := impedance_keys(impedance)[0][1:])
        return stiffness

    def _chunk(self, request: SendTargets) -> Array:
        last = self._knots[self._curve["knots"].item() - 1, X : X + 7] if self._kind else self.law.tool
        chunk = chunk_of(request, len(self.law.q), last[3:], self._delay)
        if request.gripper is not None:
            self.gripper.check(float(chunk[:, WIDTH].min()))
            self.gripper.check(float(chunk[:, WIDTH].max()))
        return chunk

    def _feedback(self, dropped: bool) -> Feedback:
        record, error = self._record, float(self._record["away"])
        feedback = Feedback(name_of(int(record["limit"])), None, dropped, error if self._kind else 0.0)
        if self._operator and self._operator.engaged:
            feedback.intervention = "teleop"
        elif record["touched"] or self.law.yielding:
            feedback.intervention = "hand"
        record["limit"], record["touched"] = 0, False
        return feedback

    def _is_short(self) -> bool:
        return bool(self._kind and (self._record["away"] > ARRIVED or describe_stretch(self.law.record)))

    def _timed_out(self, now: float) -> Report | None:
        if now - self._due <= self._timeout:
            return None
        return Report(
            "stopped" if self._is_short() else "finished", f"no target came for {self._timeout:g} s"
        )

    def _finished(self, now: float) -> Report | None:
        record, waited = self._record, now - self._due
        short, stretch = self._is_short(), describe_stretch(self.law.record)
        under_way = min(waited, record["resting"]) < 0.1 or (short and (self.law.touched or stretch))
        if self.gripper.busy or (self._kind and under_way and waited < FINISHING):
            return None
        if not short:
            return Report("finished")
        if stretch:
            return Report("failed", f"it did not reach its last target: {stretch}", "blocked")
        limit = name_of(int(self.law.record["reference"]["limit"]))
        why = "something touches the arm" if self.law.touched else f"the {limit} limit is in its way"
        distance, turn = np.linalg.norm(self.law.task["error"].reshape(2, 3), axis=1)
        off = f"{1000 * distance:.0f} mm and {math.degrees(turn):.0f}°"
        return Report("failed", f"it ended {off} from its last target: {why}", "blocked")


def warm_up(context: Context) -> None:
    """Compile the step now, so that it does not compile in a tick."""
    box, tracker, curve = context.law.box.copy(), boxed(TRACKER), boxed(CURVE, size=7)
    knots, chunk = np.zeros((4, X + MAX_JOINTS)), np.zeros((1, X + 7))
    begin(box, tracker, curve, knots, 0.0)
    admit(tracker, curve, knots, chunk)
    schedule(curve, knots, chunk, 0.0)
    append(curve, knots, chunk[0], 0.0)
    follow_curve(box, tracker, curve, knots, 0.0)
