"""What the trackers have shown lately, and which body a user's name for one means."""

from collections.abc import Iterable
from typing import NamedTuple

from hilctl.control.clutch import PRESSED, RELEASED
from hilctl.errors import DeviceError, InputError, NotFoundError
from hilctl.messages.trackers import Poses

BUTTONS = ("record", "good", "redo", "reset")


class BodyName(NamedTuple):
    tracker: str
    body: str

    def __str__(self) -> str:
        return f"{self.tracker}/{self.body}"


class PoseCache:
    """The latest frame of each tracker, as that tracker published it."""

    def __init__(self, trackers: Iterable[str]) -> None:
        self.latest: dict[str, Poses | None] = dict.fromkeys(trackers)
        self._down: dict[tuple[BodyName, str], bool] = {}

    def see(self, frame: Poses) -> list[tuple[BodyName, str]]:
        """Those of `BUTTONS` that went down in this frame, each with its body."""
        self.latest[frame.tracker] = frame
        pressed = []
        for name, body in frame.bodies.items():
            for button in BUTTONS if body.buttons and body.tracked else ():  # a lost body's may read 0
                if (value := body.buttons.get(button)) is not None:
                    key = BodyName(frame.tracker, name), button
                    was_down = self._down.get(key, True)
                    self._down[key] = value > (RELEASED if was_down else PRESSED)
                    if self._down[key] and not was_down:
                        pressed.append(key)
        return pressed

    def shows(self, name: str) -> bool:
        """Whether a body of that name is in view."""
        return any((body := frame.find(name)) and body.tracked for frame in self.latest.values() if frame)

    def check_tracker(self, tracker: str) -> None:
        if tracker not in self.latest:
            sources = ", ".join(["arm", *self.latest])
            raise NotFoundError(f"the cell has no tracker named {tracker!r}; its sources are {sources}")

    def frame(self, tracker: str) -> Poses:
        """The latest frame of a tracker that is working."""
        self.check_tracker(tracker)
        frame = self.latest[tracker]
        if frame is None or not frame.bodies:
            cause = frame.problem if frame and frame.problem else "check it with `hilctl doctor`"
            raise DeviceError(f"the tracker {tracker!r} shows no bodies: {cause}")
        return frame

    def source(self, name: str) -> BodyName:
        """The body meant by `TRACKER/BODY`, or by `TRACKER` if that has only one."""
        tracker, _, body = name.partition("/")
        bodies = self.frame(tracker).bodies
        return _only([BodyName(tracker, known) for known in bodies], body or None, name)

    def body(self, name: str) -> BodyName:
        """The body meant by `TRACKER/BODY` or `BODY`."""
        if "/" in name:
            return self.source(name)
        seen = [BodyName(t, body) for t, frame in self.latest.items() if frame for body in frame.bodies]
        return _only(seen, name, name)


def _only(seen: list[BodyName], body: str | None, asked: str) -> BodyName:
    matches = [known for known in seen if body in (None, known.body)]
    if not matches:
        known = ", ".join(map(str, seen)) or "no bodies"
        raise NotFoundError(f"no tracked body is named {asked!r}; the trackers show {known}")
    if len(matches) > 1:
        raise InputError(f"{asked!r} could be {' or '.join(map(str, matches))}; name one of them")
    return matches[0]
