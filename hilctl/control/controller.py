"""Control without sockets or a clock: states and requests in, setpoints out."""

import math
from collections.abc import Callable
from typing import Any

from hilctl import models
from hilctl.arms.arm import Arm
from hilctl.arms.tuning import difference, tuned
from hilctl.config import CellConfig
from hilctl.control.bodies import UserBodies
from hilctl.control.gripper import TIMEOUT, Gripper
from hilctl.control.law import Law
from hilctl.control.modes import Modes
from hilctl.control.sources import SOURCES, warm_up
from hilctl.control.sources.hold import Hold
from hilctl.control.sources.path import PathFollowing
from hilctl.control.sources.source import Context, Source
from hilctl.errors import NotFoundError, RefusedError
from hilctl.link import Progress, silent
from hilctl.messages import Request
from hilctl.messages import control as asked
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.bodies import GetToolPose, SetBody
from hilctl.messages.commissioning import Commissioning
from hilctl.messages.control import Report, Snapshot, Status
from hilctl.messages.trackers import Poses

REMEMBERED_RUNS = 256
BRIDGED = 0.009  # s between two setpoints, over which a driver carries the motion on


class Controller:
    """Control's logic: answers each state with a setpoint, and serves requests. It is given the time."""

    def __init__(
        self, config: CellConfig, describe: Callable[[], Arm], commissioning: Commissioning | None = None
    ) -> None:
        """`describe` asks the driver for its arm. It is called only while the driver holds by itself."""
        self.config, self.modes, self._describe = config, Modes(), describe
        self.arm, self._commissioning = describe(), commissioning
        self.ticks = self.late_ticks = 0
        self._period = 1 / config.rate
        self._law = Law(config, self.arm)
        self._tune()
        self._gripper = Gripper(self.arm.gripper_width, config.gripper.force)
        self.source: Source = Hold(self._context)
        self._state: ArmState | None = None
        self._silence = self._now = 0.0
        self._last_run: PathFollowing | None = None
        self._bodies = UserBodies()
        self._reports: dict[int, Report] = {}
        self._recovering: int | None = None
        models.warm_up(playback=False)
        warm_up(self._context)

    def tick(self, now: float, state: ArmState | None) -> Setpoint | None:
        """The answer to a state. With None, at a deadline, it only times the arm's silence."""
        waited, self._now = now - self._now, now
        if state is None or not self._accept(now, state):
            self._silence += min(waited, 3 * self._period)  # a longer wait was this process's own stall
            if self._state is not None and self._silence > max(self.config.watchdog, 3 * self._period):
                self.fault(f"the arm's driver has sent no state for {1000 * self._silence:.0f} ms")
            return None
        self.ticks += 1
        law, source, gripper = self._law, self.source, self._gripper
        if gripper.busy:
            law.gripping[0], law.closing[0] = gripper.closed, gripper.has_narrowed(state)
        else:
            law.gripping[0] = state.grasping
        law.estimate()
        source.step(state, now)
        if (cause := law.command()) is not None:
            self.fault(cause)
        elif source.ended is not None:
            self.modes.finish()
            self._hold(source.ended)
        if self._gripper.busy:
            self._watch_gripper(state)
        setpoint = law.setpoint(self.ticks, now, state, self._gripper.command)
        source.annotate(setpoint)
        return setpoint

    def observe(self, poses: Poses) -> None:
        self.source.observe(poses, self._now)

    def user_poses(self) -> Poses | None:
        """A frame of the bodies that the user has set, if one is due. Publish it."""
        if self._now < self._bodies.due or not (poses := self._bodies.frame(self._now, self._state)):
            return None
        self.observe(poses)
        return poses

    def fault(self, cause: str) -> None:
        """Brake and hold until `hilctl recover`."""
        if self.modes.mode != "fault":
            self.modes.trip(cause)
            self._gripper.stop()
            self._hold(Report("fault", cause))

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        match request:
            case asked.GetStatus():
                return self.status()
            case asked.BeginMove():
                return self.modes.interruptions
            case asked.Stop():
                if request.interruptions is not None:
                    self.modes.check("hold", request.interruptions)
                self.modes.stop()
                if request.outcome == "stopped":
                    self._gripper.stop()
                self._hold(Report(request.outcome))
                return self.modes.interruptions
            case asked.GetOutcome(run=run):
                if run not in self._reports:
                    raise NotFoundError("control knows no such run; it may have been restarted")
                return self._reports[run]
            case asked.RecoverControl():
                self._recover(request.epoch)
            case asked.GetCommissioning():
                return self._commissioning
            case asked.Tune():
                self._take(request.commissioning)
            case _ if self._state is None:
                raise RefusedError("control has not heard from the arm yet")
            case asked.GetSnapshot():
                return self._snapshot()
            case SetBody():
                self._bodies.set(request, self._now)
            case GetToolPose():
                return self._bodies.tool_pose(self._now - request.age, self._state)
            case asked.MoveGripper():
                self.modes.check("hold")
                self._gripper.move(request.width, request.force)
            case _ if type(request) in SOURCES:
                self._start(request)
            case _:
                return self.source.handle(request, self._now)
        return None

    def status(self) -> Status:
        status = Status(
            stamp=self._now,
            mode=self.modes.mode,
            fault=self.modes.fault,
            gripper_busy=self._gripper.busy,
            ticks=self.ticks,
            late_ticks=self.late_ticks,
            interruptions=self.modes.interruptions,
        )
        if (state := self._state) is not None:
            status.seq, status.q, status.dq, status.wrench = state.seq, state.q, state.dq, state.wrench
            status.position, status.quat_xyzw = state.position, state.quat_xyzw
            status.gripper, status.grasping = state.gripper, state.grasping
        self._law.report(status)
        self.source.report(status)
        if self._last_run is not None and self._last_run.ended:
            self._last_run.report(status)
        return status

    def _accept(self, now: float, state: ArmState) -> bool:
        """Take in a state, unless it is old or unsound."""
        last = self._state
        same_epoch = last is not None and state.epoch == last.epoch
        if last is not None and (
            state.seq <= last.seq if same_epoch else not last.stamp <= state.stamp < now + 1
        ):
            return False
        finite = math.isfinite(sum(state.q) + sum(state.dq) + sum(state.wrench) + state.stamp)
        if not (finite and 0 <= state.speed_scale <= 1 and len(state.q) == len(state.dq) == len(self._law.q)):
            self.fault("the arm's driver sent a state with NaN, or with the wrong number of joints")
            return False
        if state.fault is not None:
            self.fault(state.fault)
            self.modes.halted(state.fault)
        if last is not None and same_epoch:
            self.late_ticks += state.seq - last.seq - 1 + (now - state.stamp > self._period)
            self._law.sense(state)
            if (state.seq - last.seq) * self._period > BRIDGED:
                self._law.stalled()
            if state.tares != last.tares:
                self._law.tare()
        else:
            self._rejoin(state)
        self._state, self._silence = state, 0.0
        return True

    def _rejoin(self, state: ArmState) -> None:
        """The driver has started or recovered, and holds the arm wherever it came to rest."""
        if self.modes.mode not in ("hold", "fault"):
            self.fault("the arm's driver restarted")
        if self._state is not None and (arm := self._describe()) != self.arm:
            self.arm, self._law = arm, Law(self.config, arm)
            self._tune()
            self.source = Hold(self._context)
        self._gripper.forget(state)
        self._law.sense(state)
        self._law.anchor()
        self._state = state
        if self._recovering == state.epoch:
            self._recover(state.epoch)

    def _take(self, commissioning: Commissioning) -> None:
        if self.modes.mode != "hold" or not self._law.at_rest:
            raise RefusedError("control takes a commissioning only while the arm holds still")
        if changed := difference(commissioning, self.config, self.arm):
            raise RefusedError(f"that commissioning is of another cell: {changed}")
        self._commissioning = commissioning
        self._tune()

    def _tune(self) -> None:
        self._law.tune(tuned(self.arm, self.config, self._commissioning))

    def _recover(self, epoch: int) -> None:
        self._recovering = None if self._state is not None and epoch == self._state.epoch else epoch
        if self._recovering is None and self.modes.mode == "fault":
            self.modes.recover()
            self._law.recover()

    def _watch_gripper(self, state: ArmState) -> None:
        self._gripper.observe(state, self._period)
        if self._gripper.waited > TIMEOUT:
            self._gripper.forget(state)
            self.fault(
                f"the gripper has not finished its move in {TIMEOUT:g} s; check that it is on and free"
            )

    def _snapshot(self) -> Snapshot:
        law, last_run = self._law, self._last_run.checkpoint(self._now) if self._last_run else None
        closed = self._gripper.closed or bool(self._state and self._state.grasping)
        return Snapshot(
            self.status(), law.q.tolist(), law.dq.tolist(), last_run, closed, law.resting_wrench.tolist()
        )

    @property
    def _context(self) -> Context:
        return Context(self.config, self.arm, self._law, self._gripper)

    def _start(self, request: Any) -> None:
        source = SOURCES[type(request)](self._context, request)
        self.modes.check(source.mode, request.interruptions)
        latest = self._last_run.request.run if self._last_run else 0
        if isinstance(request, asked.Execute) and request.after != latest:
            raise RefusedError("another run began while this one was being checked")
        self._switch(source, Report("replaced" if source.mode == "run" else "stopped"))
        self.modes.enter(source.mode)
        if isinstance(source, PathFollowing):
            self._last_run = source
        if source.id:
            self._reports[source.id] = Report("running")
            if len(self._reports) > REMEMBERED_RUNS:
                del self._reports[next(iter(self._reports))]

    def _hold(self, report: Report) -> None:
        self._switch(Hold(self._context), report)

    def _switch(self, source: Source, report: Report) -> None:
        """`report` is how the source in force ends."""
        if isinstance(self.source, PathFollowing):
            report.warnings = self._gripper.knocks.warnings
        source.start(self.source, self._now)
        self.source.ended = report
        if self.source.id:
            self._reports[self.source.id] = report
        self.source = source
