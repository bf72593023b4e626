"""Control without sockets or a clock: states and requests in, setpoints out."""

import math
from collections.abc import Callable
from typing import Any

from hilctl import models
from hilctl.arms.arm import Arm
from hilctl.arms.tuning import difference, tuned
from hilctl.config import CellConfig
from hilctl.control import teleop
from hilctl.control.gripper import PATIENCE, Gripper
from hilctl.control.law import NO_MODEL, Law
from hilctl.control.modes import Modes
from hilctl.control.move import Move
from hilctl.control.tick import Task
from hilctl.errors import InputError, NotFoundError, RefusedError
from hilctl.link import Progress, silent
from hilctl.messages import Request
from hilctl.messages import control as asked
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.commissioning import Commissioning
from hilctl.messages.control import Outcome, Report, Snapshot, Status
from hilctl.messages.trackers import Poses

REMEMBERED_RUNS = 256
DRIFTED = 0.15  # rad that the arm may have moved on since the beginning of another skill was checked


class Controller:
    def __init__(
        self, config: CellConfig, describe: Callable[[], Arm], commissioning: Commissioning | None = None
    ) -> None:
        """`describe` asks the driver for its arm. It is called only while the driver holds by itself."""
        self.config, self.modes, self._describe = config, Modes(), describe
        self.arm, self._commissioning = describe(), commissioning
        self.ticks = self.late_ticks = 0
        self.move: Move | None = None
        self._period = 1 / config.rate
        self._law = Law(config, self.arm)
        self._tune()
        self._gripper = Gripper(self.arm.gripper_width, config.gripper.force)
        self._teleop: teleop.Teleop | None = None
        self._state: ArmState | None = None
        self._silence = self._now = 0.0
        self._last_move: Move | None = None
        self._reports: dict[int, Report] = {}
        self._recovering: int | None = None
        models.warm_up(playback=False)
        teleop.warm_up()

    def tick(self, now: float, state: ArmState | None) -> Setpoint | None:
        """The answer to a state. With None, at a deadline, it only times the arm's silence."""
        waited, self._now = now - self._now, now
        if state is None or not self._accept(now, state):
            self._silence += min(waited, 3 * self._period)  # a longer wait was this process's own stall
            if self._state is not None and self._silence > max(self.config.watchdog, 3 * self._period):
                self.fault(f"the arm's driver has sent no state for {1000 * self._silence:.0f} ms")
            return None
        self.ticks += 1
        law, move, gripper = self._law, self.move, self._gripper
        law.gripping[0] = gripper.closed if gripper.busy else state.grasping
        if move is not None:
            move.update(now, law.tool)
            law.lost[0] = move.lost
            cause = law.step(move.stretch.arrays)
            if cause is None and move.arrived(law) and law.keeps_up:
                self._after_stretch(move)
        else:
            self._prepare_without_model(now)
            cause = law.step(NO_MODEL)
        if cause is not None:
            self.fault(cause)
        if self._gripper.busy:
            self._watch_gripper(state)
        setpoint = law.setpoint(self.ticks, now, state, self._gripper.command)
        if move is not None:
            move.annotate(setpoint)
        return setpoint

    def observe(self, poses: Poses) -> None:
        if self._teleop is not None:
            self._teleop.observe(poses, self._now)
        elif self.move is not None and self.move.follower is not None:
            self.move.follower.observe(poses, self._now)

    def fault(self, cause: str) -> None:
        """Brake and hold until `hilctl recover`."""
        if self.modes.mode != "fault":
            self.modes.trip(cause)
            self._gripper.stop()
            self._brake("fault")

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
                self._brake(request.outcome)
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
            case asked.Execute():
                self._execute(request)
            case asked.Adjust():
                if self.move is None:
                    raise RefusedError(f"nothing is running to adjust; the arm is in {self.modes.mode} mode")
                self.move.adjust(request)
            case asked.Guide():
                self._law.check_can_float()
                self.modes.enter("guide", request.interruptions)
                if self._law.task is not Task.GUIDE:
                    self._brake("stopped")
            case asked.Teleoperate():
                self._teleoperate(request)
            case asked.MoveGripper():
                self.modes.check("hold")
                self._gripper.move(request.width, request.force)
            case _:
                raise InputError(f"control knows no request {type(request).__name__}")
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
        if self._teleop is not None:
            status.clutch, status.released_because = self._teleop.engaged, self._teleop.released_because
        if self._last_move is not None:
            self._last_move.report(status, self.move is not None)
        self._law.report(status, self.move.stretch.run.state if self.move else None)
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
        if last is not None and same_epoch:
            self.late_ticks += state.seq - last.seq - 1 + (now - state.stamp > self._period)
            self._law.sense(state)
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
        if self._gripper.waited > PATIENCE:
            self._gripper.forget(state)
            self.fault(
                f"the gripper has not finished its move in {PATIENCE:g} s; check that it is on and free"
            )

    def _prepare_without_model(self, now: float) -> None:
        law, mode = self._law, self.modes.mode
        if law.task is Task.BRAKE and mode in ("guide", "teleop") and law.at_rest:
            law.begin(Task.GUIDE if mode == "guide" else Task.TELEOP)
        if law.task is Task.TELEOP and self._teleop is not None:
            self._teleop.steer(now, law.tool, law.operator)
            law.clutch[0] = self._teleop.engaged
            self._gripper.follow_trigger(self._teleop.trigger)

    def _teleoperate(self, request: asked.Teleoperate) -> None:
        scale = self.config.teleop.scale if request.scale is None else request.scale
        if not 0 < scale <= 3:
            raise InputError(f"a scale of {scale:g} is outside 0 to 3")
        if not self.config.trackers:
            raise RefusedError("this cell has no tracker to teleoperate with; add one to its cell file")
        self.modes.enter("teleop", request.interruptions)
        self._brake("stopped")
        self._teleop = teleop.Teleop(scale, request.body, self._period)

    def _snapshot(self) -> Snapshot:
        snapshot = Snapshot(self.status(), self._law.q.tolist(), self._law.dq.tolist())
        snapshot.resting_wrench = self._law.resting_wrench.tolist()
        if (move := self.move) is not None:
            snapshot.approaching = move.stretch is not move.motion
            snapshot.offset = move.motion.run.offset
            snapshot.held = move.follower.held() if move.follower else None
        return snapshot

    def _execute(self, request: asked.Execute) -> None:
        old, move, law = self.move, Move(request, self.arm, self._gripper, self._now), self._law
        self.modes.check("run", request.interruptions)
        if (request.after, request.blend) != (self._last_move.id if self._last_move else 0, old is not None):
            raise RefusedError("another run began or ended while this one was being checked")
        if old is not None and request.take_over:
            move.take_over(old, law.q, law.tool)
        elif len(request.q) != len(law.q) or not math.dist(request.q, law.q) < DRIFTED:
            raise RefusedError("the arm has moved on since this move was checked")
        self.modes.enter("run")
        self._end_move("replaced")
        self.move = self._last_move = move
        self._reports[move.id] = Report("running")
        if len(self._reports) > REMEMBERED_RUNS:
            del self._reports[next(iter(self._reports))]
        law.begin(Task.RUN, move.stretch.leg.stiffness, move.stretch.leg.yield_force, request.blend)

    def _after_stretch(self, move: Move) -> None:
        if move.next_stretch():
            self._law.begin(Task.RUN, move.stretch.leg.stiffness, move.stretch.leg.yield_force)
        else:
            self.modes.finish()
            self._brake("finished")

    def _brake(self, outcome: Outcome) -> None:
        self._end_move(outcome)
        self._teleop = None
        self._law.begin(Task.BRAKE)

    def _end_move(self, outcome: Outcome) -> None:
        if self.move is not None:
            self._reports[self.move.id] = Report(outcome, self.modes.fault)
            self.move = None
