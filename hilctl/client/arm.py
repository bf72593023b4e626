"""The verbs that watch and move the arm, over any link."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack

from hilctl.arms.arm import Arm
from hilctl.config import CellConfig
from hilctl.errors import ConfirmationError, FaultError, InputError, NoAnswerError, NotFoundError
from hilctl.geometry.poses import PoseLike
from hilctl.link import Ask, Link, Progress, silent
from hilctl.messages import Request
from hilctl.messages.arm import DescribeArm, RecoverArm
from hilctl.messages.control import (
    Adjust,
    BeginMove,
    GetStatus,
    Guide,
    MoveGripper,
    RecoverControl,
    Status,
    Teleoperate,
)
from hilctl.messages.correcting import CorrectSkill
from hilctl.messages.moves import Move, MoveBy, MoveJoints, MoveTo, Preview, Started
from hilctl.messages.options import LiveOptions, RunOptions
from hilctl.messages.supervisor import GetConfig, GetProcesses, Process, Revive
from hilctl.messages.teach import AdjustRun, CheckSkill, GoHome, OwnModel, ResumeRun, RunSkill
from hilctl.messages.trackers import DescribeTracker
from hilctl.options import checked, shows

from . import health
from .correction import Correction
from .run import POLL_INTERVAL, Run

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from hilctl.models import Model

    from .stream import Stream

_SILENCE = 5.0
"""Seconds without a state, after which the arm counts as gone."""


class ArmClient:
    """The part of a `Cell` that setting up an arm is built from."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.ask: Ask = link.ask
        self._stream: Stream | None = None

    def status(self) -> Status:
        """The cell's state now. If control is dead or frozen, the mode is `fault` and `fault` says so."""
        status = health.status(self.link)
        try:
            processes = self.processes()
        except NoAnswerError:
            if not status.q:  # nothing of the cell is left
                raise
            return status
        status.processes = {
            name: each.pid for name, each in processes.items() if each.state not in ("dead", "unreachable")
        }
        if not status.ticks and (control := processes.get("control")) and control.problem:
            status.fault = f"control is {control.state} ({control.problem}); run `hilctl recover`"
        elif status.fault and (arm := processes.get("arm")) and arm.problem:
            status.fault += f": it is {arm.state} ({arm.problem})"
        return status

    def processes(self) -> dict[str, Process]:
        """The cell's processes by name, also dead and frozen ones, each with its pid, state and problem."""
        return self.ask(GetProcesses())

    def pose(self) -> list[float]:
        """The tool's measured pose as seven numbers: its position, then its `quat_xyzw`."""
        status = self.ask(GetStatus())
        return [*status.position, *status.quat_xyzw]

    def states(self, seconds: float | None = None) -> Iterator[Status]:
        """The status at every one of the arm's samples, for `seconds` or for ever.

        What the arm measures is fresh in each. The mode, phase and the like change 100 times a second.
        """
        link = self.link
        with closing(link.subscribe("status")) as statuses, closing(link.subscribe("state")) as states:
            status, later = health.status(link), []
            end = link.now() + (math.inf if seconds is None else seconds)
            while batch := states.take(_SILENCE):
                later += statuses.take()
                for state in batch:
                    while later and later[0].stamp <= state.stamp:
                        status = max(status, later.pop(0), key=lambda status: status.stamp)
                    if state.stamp > end:
                        return
                    sample = health.measured(status, state)
                    if state.fault:
                        sample.mode, sample.fault = "fault", status.fault or state.fault
                    yield sample
        raise NoAnswerError(f"the arm has sent no state for {_SILENCE:g} s; see `hilctl status`")

    @shows(RunOptions)
    def run(
        self, *skills: str | Model | Move, progress: Progress = silent, **options: Unpack[RunOptions]
    ) -> Run:
        """Check the move, and start it. While another runs, this is the hot swap.

        Several skills, saved poses and plain moves blend into one sequence.
        """
        return self._move(partial(RunSkill, _sendable(skills), checked(options)), progress)

    @shows(RunOptions)
    def preview(
        self, *skills: str | Model | Move, progress: Progress = silent, **options: Unpack[RunOptions]
    ) -> Preview:
        """Check the move as `run` would, without moving. A refusal is returned as `objection`."""
        return self.ask(CheckSkill(_sendable(skills), checked(options)), progress)

    def correct(
        self,
        skill: str,
        *,
        speed: float | None = None,
        frame: Any = None,
        cycles: float | None = None,
        confirmed: bool | None = None,
        progress: Progress = silent,
    ) -> Correction:
        """Run a model of the library softly. Where a person leads the tool becomes its next version."""
        options = checked({"speed": speed, "frame": frame, "cycles": cycles, "confirmed": confirmed})
        return Correction(self.link, self._start(partial(CorrectSkill, skill, options), progress))

    def resume(self, *, confirmed: bool = False, progress: Progress = silent) -> Run:
        """Go on with the last run where it ended early, with the options that it then had."""
        return self._move(partial(ResumeRun, confirmed), progress)

    def move_to(
        self,
        pose: PoseLike | str,
        speed: float = 0.1,
        until_force: float | None = None,
        *,
        straight: bool = True,
        confirmed: bool = False,
        progress: Progress = silent,
    ) -> Run:
        """Start a straight move at `speed` m/s: to a pose in the base frame, a position, or a saved pose.

        If it need not be `straight`, the joints take the shortest way that is free. With `until_force`, in
        N, it ends as `contact` when the tool meets that force.
        """
        return self.run(
            MoveTo(pose, speed, straight), until_force=until_force, confirmed=confirmed, progress=progress
        )

    def move_by(
        self,
        offset: ArrayLike = (0, 0, 0),
        frame: Literal["base", "tool"] = "base",
        *,
        turn: ArrayLike = (0, 0, 0),
        speed: float = 0.1,
        until_force: float | None = None,
        progress: Progress = silent,
    ) -> Run:
        """Start a straight move by `offset` m and `turn`, a rotation vector, from the last move's target."""
        return self.run(MoveBy(offset, frame, turn, speed), until_force=until_force, progress=progress)

    def move_joints(
        self,
        q: ArrayLike,
        *,
        until_force: float | None = None,
        confirmed: bool = False,
        progress: Progress = silent,
    ) -> Run:
        """Start a move to these joint angles, by the shortest way that is free."""
        return self.run(MoveJoints(q), until_force=until_force, confirmed=confirmed, progress=progress)

    def home(self, *, confirmed: bool = False, progress: Progress = silent) -> Run:
        """Start a checked move to the arm's home joints."""
        return self._move(partial(GoHome, confirmed), progress)

    @shows(LiveOptions)
    def adjust(self, *, finish: bool = False, **changes: Unpack[LiveOptions]) -> list[str]:
        """Change the running motion, or `finish` a repeating one. A refusal changes nothing.

        Returns notes on what the user should know, as a run has them.
        """
        if (changes := checked(changes, LiveOptions)).keys() - {"speed"}:
            return self.ask(AdjustRun(changes, self.ask(BeginMove()), finish))
        if not (changes or finish):
            raise InputError(f"name something to change: {', '.join(LiveOptions.__annotations__)} or finish")
        # The path stays as it was checked, and a pause must not wait for teach.
        self.ask(Adjust(changes.get("speed"), finish))
        return []

    def stream(self, timeout: float = 0.25, impedance: ArrayLike | None = None) -> Stream:
        """Take the arm, to `send` it targets. The stream ends `timeout` seconds after the last of them.

        An `impedance` makes the tool a spring about its targets, as `Stream.set_impedance` does.
        """
        from .stream import Stream

        self._stream = Stream(self.link, timeout, impedance)
        return self._stream

    def stop(self, wait: bool = True) -> None:
        """Brake and hold, and cancel any move that is being planned."""
        if self._stream:
            self._stream.known_to_have_ended = True
        if health.stop(self.link) and wait:
            self._wait_while(lambda status: status.stage == "stopping")

    def guide(self) -> None:
        """Let a hand move the arm, until `stop`."""
        self.ask(Guide())

    def teleop(self, body: str | None = None, scale: float | None = None) -> None:
        """Follow a tracked body while its grip button is held, until `stop`."""
        if body is not None:
            self._require_body(body)
        self.ask(Teleoperate(body, scale))

    def gripper(
        self, width: float | Literal["open", "close"], force: float | None = None, wait: bool = True
    ) -> Status:
        """Open, close on whatever is there with `force` newtons, or move to a width in metres."""
        if isinstance(width, str) and width not in ("open", "close"):
            raise InputError(f"the gripper cannot {width!r}; give open, close or a width in metres")
        self.ask(MoveGripper(None if width == "open" else 0.0 if width == "close" else float(width), force))
        status = self._wait_while(lambda status: wait and status.gripper_busy)
        if status.fault:
            raise FaultError(status.fault)
        return status

    def recover(self, progress: Progress = silent) -> list[str]:
        """Start again what has died, clear the fault, and hold. Names the processes that it started."""
        revived: list[str] = []
        with suppress(NoAnswerError):  # a fault can be cleared without the supervisor
            revived = self.ask(Revive(), progress)
        if (revived and {"arm", "control"} & {*revived}) or self.ask(GetStatus()).fault:
            progress("clearing the fault")
            self.ask(RecoverControl(self.ask(RecoverArm(), progress)))
            deadline = self.link.now() + _SILENCE
            while fault := self.ask(GetStatus()).fault:
                if self.link.now() > deadline:
                    raise FaultError(f"the fault remains: {fault}")
                self.sleep(POLL_INTERVAL)
        return revived

    def arm(self) -> Arm:
        """The arm's joints, limits and tool, as its driver describes them."""
        return self.ask(DescribeArm())

    def config(self) -> CellConfig:
        """The contents of the cell file, with every default filled in."""
        return self.ask(GetConfig())

    def now(self) -> float:
        """The cell's clock, in seconds. Stamps and a stream's times are on it."""
        return self.link.now()

    def sleep(self, seconds: float) -> None:
        """Let the cell run for a while, in real or in simulated time."""
        self.link.sleep(seconds)

    def _move(self, request: Callable[[int], Request[Started]], progress: Progress) -> Run:
        return Run(self.link, self._start(request, progress))

    def _start(self, request: Callable[[int], Request[Started]], progress: Progress) -> Started:
        """The request carries control's count of interruptions, so that a stop from now on cancels it."""
        try:
            with health.stopping_if_interrupted(self.link):
                return self.ask(request(self.ask(BeginMove())), progress)
        except ConfirmationError as error:
            advice = "If there is room for that, agree with --yes, or confirmed=True in Python"
            raise ConfirmationError(f"{error}. {advice}") from error

    def _require_body(self, name: str) -> None:
        """A silent tracker gets the benefit of the doubt: its headset may not be on yet."""
        shown = {tracker: self.ask(DescribeTracker(tracker)).bodies for tracker in self.config().trackers}
        known = [(body, f"{tracker}/{body}") for tracker, bodies in shown.items() for body in bodies]
        if known and all(shown.values()) and not any(name in names for names in known):
            listed = ", ".join(full for _, full in known)
            raise NotFoundError(f"no tracked body is named {name!r}; the trackers show {listed}")

    def _wait_while(self, condition: Callable[[Status], bool]) -> Status:
        while condition(status := health.status(self.link)) and not status.fault:
            self.sleep(POLL_INTERVAL)
        return status


def _sendable(skills: Sequence[str | Model | Move]) -> list[str | OwnModel | Move]:
    return [_one_sendable(skill) for skill in skills]


def _one_sendable(skill: str | Model | Move) -> str | OwnModel | Move:
    if isinstance(skill, str | Move):
        return skill
    if isinstance(skill, list | tuple):
        raise InputError(
            f"a {type(skill).__name__} cannot be run; give each step as an argument, as in run(*steps), "
            "and go to a pose with move_to"
        )
    if not (hasattr(skill, "to_bytes") and hasattr(skill, "rollout")):
        raise InputError(
            f"a {type(skill).__name__} cannot be run; give a name from the library, a model or a move"
        )
    return OwnModel(skill.to_bytes())
