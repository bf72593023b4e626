"""A recording that is under way."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from hilctl.errors import (
    ConfirmationError,
    FaultError,
    HilctlError,
    InputError,
    NoAnswerError,
    PreflightError,
    RefusedError,
)
from hilctl.link import Link
from hilctl.messages.control import BeginMove, GetStatus, MoveGripper
from hilctl.messages.teach import AddSample, EndReset, EndTake, GetTake, Mark, RunSkill, TakeState

from . import health
from .run import POLL_INTERVAL, Run

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Take:
    """A recording, as `cell.record` returns it.

    Leaving its `with` block finishes it, so an exception keeps what was recorded.

    Attributes:
        state: Its `TakeState`, as it was at the last `refresh`.
    """

    def __init__(self, link: Link, state: TakeState, reset: str | None = None) -> None:
        self._link, self._reset = link, reset
        self.state = state
        self._closed: bool | None = None

    @property
    def ref(self) -> str | None:
        """`name@version`, once it is kept."""
        return self.state.saved

    def refresh(self) -> TakeState:
        """Fetch the take's present state, and renew its lease if it has one."""
        return self._ask(GetTake(self.state.id))

    def attend(self) -> TakeState:
        """As `refresh`, but if the `reset` button has been pressed, it first moves the arm and waits."""
        if (interruptions := self.refresh().resetting) is None or not self._reset:
            return self.state
        problem = ""
        try:
            with health.stopping_if_interrupted(self._link):
                run = Run(self._link, self._link.ask(RunSkill([self._reset], {}, interruptions)))
            if run.wait(watch=self._renew) != "finished":
                raise RefusedError("the arm was stopped during its reset")
            interruptions = self._link.ask(BeginMove())
        except (ConfirmationError, PreflightError) as error:
            problem = str(error)
        except HilctlError:
            self._ask(EndTake(self.state.id))
            raise
        return self._ask(EndReset(self.state.id, interruptions, problem))

    def grip(self) -> bool:
        """Close the gripper if it is open, or else open it. Says whether it is closing."""
        status = self._link.ask(GetStatus())
        if self._closed is None:
            self._closed = status.grasping or (status.gripper or 0.0) < 0.005
        self._link.ask(MoveGripper(None if self._closed else 0.0))
        self._closed = not self._closed
        return self._closed

    def add(self, channel: str, value: ArrayLike, stamp: float | None = None) -> None:
        """Record a number or a vector in a channel of your own. It holds until the channel's next value.

        `stamp` is when it was measured, on the clock of `cell.now()`; by default now.
        """
        stamp = self._link.now() if stamp is None else float(stamp)
        self._link.ask(AddSample(self.state.id, channel, _numbers(channel, value), stamp))

    def started(self) -> Self:
        """Wait until the countdown is over and recording has begun."""
        return self._wait_while("waiting", "countdown")

    def wait(self) -> Self:
        """Wait until it ends by itself. Ctrl-C meanwhile ends it, and keeps it."""
        return self._wait_while("waiting", "countdown", "recording")

    def finish(self, success: bool | None = None) -> Self:
        """End it and keep it. Raises if nothing was recorded, or a fault ended it early.

        `success` says whether it achieved its task, also of a take that has ended by itself.
        """
        self._ask(EndTake(self.state.id))
        self._checked()
        if success is not None and self.ref:
            self._link.ask(Mark(self.ref, bool(success)))
        return self

    def discard(self) -> None:
        """End it, and keep nothing."""
        if self._ask(EndTake(self.state.id, keep=False)).saved:
            raise RefusedError(f"the take had already ended, and is kept as {self.ref}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self.state.under_way:
            with suppress(*([HilctlError] if failure else [])):
                self.finish()

    def __repr__(self) -> str:
        return f"<Take of {self.ref or self.state.name}: {self.state.stage}, {self.state.seconds:.2f} s>"

    def _renew(self, _: object) -> None:
        self.refresh()

    def _ask(self, request: GetTake | EndReset | EndTake) -> TakeState:
        try:
            self.state = self._link.ask(request)
        except NoAnswerError as error:
            with suppress(HilctlError):  # nobody else is left to take the arm out of guide mode
                if self._link.ask(GetStatus()).mode in ("guide", "teleop"):
                    health.stop(self._link)
            raise NoAnswerError(f"{error}. What it had recorded is kept; see `hilctl list`") from None
        return self.state

    def _wait_while(self, *stages: str) -> Self:
        try:
            while self.attend().stage in stages:
                self._link.sleep(POLL_INTERVAL)
        except (KeyboardInterrupt, SystemExit):
            with suppress(HilctlError):
                self.finish()
            raise
        return self._checked()

    def _checked(self) -> Self:
        state = self.state
        if state.faulted:
            kept = (
                f"its first {state.seconds:.1f} s are kept as {state.saved}" if state.saved else "it is empty"
            )
            raise FaultError(f"the take ended early, and {kept}: {state.ending}")
        if state.stage == "discarded":
            raise RefusedError(
                f"nothing was kept: {state.ending or 'the take ended before its first sample'}"
            )
        return self


def _numbers(channel: str, value: ArrayLike) -> Any:
    import numpy as np

    with suppress(ValueError):  # rows of different lengths
        if (numbers := np.asarray(value)).ndim < 2 and numbers.dtype.kind in "biuf":
            return numbers.astype(float).tolist()
    raise InputError(f"{channel} is {value!r:.80}; give a number, or a flat list of them")
