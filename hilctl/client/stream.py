"""Targets streamed from a user's own code. See `docs/streaming.md`."""

import secrets
import threading
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hilctl.errors import HilctlError, InputError, RefusedError, StoppedError
from hilctl.geometry.poses import PoseLike, pose_numbers
from hilctl.link import Link
from hilctl.messages import Reply, Request
from hilctl.messages.control import GetOutcome, Outcome
from hilctl.messages.moves import Started
from hilctl.messages.packing import pack
from hilctl.messages.streaming import (
    Feedback,
    FinishStream,
    GetFeedback,
    KeepStream,
    Kind,
    OpenStream,
    SendTargets,
    SetImpedance,
)
from hilctl.trajectory import Array, Trajectory

from . import health
from .run import Run

LEASE = 0.25
"""Seconds for which this process may be dead or frozen while the arm goes on along a chunk."""


class Stream:
    """Sends your program's targets to the arm. `cell.stream` opens one.

    It has the arm until it is closed, or until its targets cease.
    """

    known_to_have_ended = False
    """This program has stopped it, or has been told. Leaving the `with` block then raises nothing."""

    def __init__(self, link: Link, timeout: float, impedance: ArrayLike | None = None) -> None:
        self._link, self._id, self._closed = link, 1 + secrets.randbits(48), threading.Event()
        self._run = Run(link, Started(run=self._id, name="the stream", duration=None))
        link.ask(OpenStream(self._id, timeout, LEASE if link.real_time else None, _stiffness(impedance)))
        if link.real_time:
            threading.Thread(target=self._keep_alive, daemon=True).start()

    def send(
        self,
        *,
        pose: PoseLike | None = None,
        joints: ArrayLike | None = None,
        twist: ArrayLike | None = None,
        gripper: ArrayLike | None = None,
        at: ArrayLike | None = None,
    ) -> Feedback:
        """Give the next target, or a chunk of them that replaces what was planned from its first time on.

        Args:
            pose: Of the tool in the base frame, or its position alone. A chunk is an (n, 7) or (n, 3) array.
            joints: In rad.
            twist: The tool's (v, ω) along the base's axes, in m/s and rad/s.
            gripper: A width in m, or one for each target. 0 grasps.
            at: When the arm is to be at each target, on the clock of `cell.now()`.
        """
        named: dict[Kind, Any] = {"pose": pose, "joints": joints, "twist": twist}
        if len(kinds := [kind for kind, value in named.items() if value is not None]) != 1:
            raise InputError("give one of pose, joints and twist")
        kind, stamp = kinds[0], self._link.now()
        targets = _numbers(getattr(named[kind], "A", named[kind]), kind)
        if kind == "pose" and targets.shape[-2:] == (4, 4):
            targets = np.array([pose_numbers(matrix) for matrix in targets.reshape(-1, 4, 4)])
        request = SendTargets(self._id, kind, pack(targets := np.atleast_2d(targets)), stamp)
        if at is not None:
            request.after = pack(np.atleast_1d(_numbers(at, "at")) - stamp)
        if gripper is not None:
            widths = _numbers(gripper, "gripper")
            request.gripper = pack(widths if widths.ndim else np.full(len(targets), widths))
        return self._ask(request)

    def set_impedance(self, impedance: ArrayLike | None) -> None:
        """Make the tool a spring about its pose or twist targets, from now on; None makes it firm again.

        Three numbers are N/m along the tool's axes. Three more are N·m/rad about them.
        """
        self._ask(SetImpedance(self._id, _stiffness(impedance)))

    def feedback(self) -> Feedback:
        """What has kept the arm from its targets since the last call of `feedback` or `send`."""
        return self._ask(GetFeedback(self._id))

    def stop(self) -> None:
        """Brake now, and hold. If the stream has ended already, whatever came after it goes on."""
        self._closed.set()
        self.known_to_have_ended = True
        with suppress(HilctlError):
            if self._run.outcome() == "running":
                health.stop(self._link)

    def close(self) -> Outcome:
        """Let the arm reach the last target, and hold. Raises as `Run.wait` does if it cannot get there."""
        try:
            with suppress(RefusedError):  # it has ended already
                self._link.ask(FinishStream(self._id))
            return self._run.wait()
        finally:
            self._closed.set()

    def log(self) -> Trajectory:
        """Every channel since the stream was opened, as `Run.log` gives them."""
        return self._run.log()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is not None:
            self.stop()
        elif self.close() != "finished" and not self.known_to_have_ended:
            raise StoppedError(f"the stream ended short of its last target, since {self._why_it_ended()}")

    def _ask(self, request: Request[Reply]) -> Reply:
        try:
            return self._link.ask(request)
        except RefusedError:
            if self._run.outcome() == "running":
                raise
        self.known_to_have_ended = True
        raise RefusedError(f"the stream has ended, since {self._why_it_ended()}; open another to go on")

    def _why_it_ended(self) -> str:
        report = self._link.ask(GetOutcome(self._id))
        return report.fault or (
            "it was closed" if report.outcome == "finished" else "the arm was stopped or taken over"
        )

    def _keep_alive(self) -> None:
        with suppress(HilctlError):
            while not self._closed.wait(LEASE / 5):
                self._link.ask(KeepStream(self._id))


def _stiffness(impedance: ArrayLike | None) -> list[float]:
    if impedance is not None and _numbers(impedance, "the impedance").shape not in ((3,), (6,)):
        raise InputError(f"the impedance is {impedance!r:.80}; give three or six numbers")
    return [] if impedance is None else list(_numbers(impedance, "the impedance").tolist())


def _numbers(values: Any, what: str) -> Array:
    try:
        if isinstance(values, list | tuple):
            values = [getattr(value, "A", value) for value in values]
        return np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{what} is {values!r:.80}, which is not an array of numbers") from None
