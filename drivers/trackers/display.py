"""What a person in a headset needs to know of the cell."""

import threading
import time

from msgspec import Struct

from hilctl.errors import HilctlError
from hilctl.link import Link
from hilctl.messages.control import Status
from hilctl.messages.teach import GetTake, TakeState

STALE = 1.0
"""Seconds after which the last status no longer counts."""
LINGER = 0.15
"""Seconds for which the hand is told of a limit, so that a brief one does not fall between two views."""


class HeadsetView(Struct):
    state: str
    hint: str
    take: str = ""
    last: str = ""
    """What became of the take before, or what is wrong with this one."""
    recording: int = 0
    """The id of the take whose path is being drawn, or 0."""
    clutch: bool = False
    limit: bool = False
    alarm: bool = False


def hindrance(status: Status) -> str | None:
    """Why the arm does not keep up with the hand that steers it."""
    if not status.clutch:
        return None
    if status.yielding > 0.5:
        return "Something pushes on the arm"
    return status.limit and f"At a limit: {status.limit}"


def view_of(
    status: Status | None, take: TakeState, aligned: bool, hindered: str | None = None
) -> HeadsetView:
    if status is None:
        return HeadsetView("No robot", "The cell's controller does not answer", alarm=True)
    view = HeadsetView(status.mode.capitalize(), "", _take_line(take), take.last, clutch=status.clutch)
    if take.stage == "recording":
        view.alarm = bool(take.silent_cameras)
        view.last = f"No picture from {', '.join(take.silent_cameras)}" * view.alarm
    view.recording = take.id if take.stage == "recording" else 0
    if status.fault:
        view.hint, view.alarm = status.fault, True
    elif take.resetting is not None:
        view.state, view.hint = "Resetting", "Stand clear. Record (A or X) stops the arm"
    elif not aligned:
        view.hint = "Hold Align (B or Y), draw 20 cm the way the robot faces, and let go"
    elif status.mode != "teleop":
        view.hint = "Run `hilctl teleop` to take the arm"
    elif not status.clutch:
        why = f" ({status.released_because})" if status.released_because else ""
        view.hint = f"Hold the grip to move the arm{why}"
        view.hint += ". Click the stick to reset it" * (take.can_reset and take.stage == "waiting")
    else:
        view.state, view.limit, view.hint = "Following", bool(hindered), hindered or ""
    return view


def _take_line(take: TakeState) -> str:
    return {
        "none": "Record (A or X) starts a take",
        "waiting": f"Record (A or X) starts {take.name}",
        "countdown": f"Recording {take.name} in {take.countdown:.0f} s",
        "recording": f"Recording {take.name}: {take.seconds:.0f} s",
        "kept": f"Kept {take.saved}",
        "discarded": f"Discarded {take.name}: {take.ending}" if take.ending else f"Discarded {take.name}",
    }[take.stage]


class Display:
    """Follows the cell from threads of its own, because teach may be slow to answer."""

    def __init__(self, link: Link | None) -> None:
        self._status: Status | None = None
        self._heard = 0.0
        self._hindered: tuple[str | None, float] = None, 0.0
        self._take = TakeState()
        self._closing = threading.Event()
        for watch in (self._watch_status, self._watch_take) if link else ():
            threading.Thread(target=watch, args=(link,), daemon=True).start()

    def view(self, aligned: bool) -> HeadsetView:
        now, (hindered, when) = time.monotonic(), self._hindered
        status = self._status if now - self._heard < STALE else None
        return view_of(status, self._take, aligned, hindered if now - when < LINGER else None)

    def close(self) -> None:
        self._closing.set()

    def _watch_status(self, link: Link) -> None:
        stream = link.subscribe("status")
        while not self._closing.is_set():
            if statuses := stream.take(0.1):
                self._status, self._heard = statuses[-1], time.monotonic()
                for hindered in filter(None, map(hindrance, statuses)):
                    self._hindered = hindered, self._heard
        stream.close()

    def _watch_take(self, link: Link) -> None:
        while not self._closing.wait(0.2):
            try:
                self._take = link.ask(GetTake())
            except HilctlError:
                self._take = TakeState()
