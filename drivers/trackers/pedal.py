"""Buttons for a body that has none: a USB foot pedal or a clicker, read as a Linux input device."""

import fcntl
import logging
import os
import struct
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta

from hilctl.config import Section
from hilctl.messages.trackers import Body

log = logging.getLogger(__name__)

KeyCode = Annotated[int, Meta(ge=1, le=767)]
Button = Literal["grip", "trigger", "record", "align"]

EVENT = struct.Struct("llHHi")
SYNC, KEY = 0, 1
EVENTS_DROPPED = 3
RELEASE, PRESS = 0, 1
EVIOCGRAB = 0x40044590


class PedalOptions(Section):
    device: str
    body: str
    keys: dict[Button, KeyCode]


class Pedal:
    """Whenever its state is in doubt, every button reads as released."""

    def __init__(self, options: PedalOptions) -> None:
        self.problem: str | None = None
        self._options = options
        self._file: int | None = None
        self._down: set[int] = set()

    def lend_buttons(self, bodies: dict[str, Body]) -> None:
        """Put the keys' present state on the pedal's body."""
        options, problem = self._options, self._poll()
        if body := bodies.get(options.body):
            body.buttons.update({button: float(code in self._down) for button, code in options.keys.items()})
        elif bodies and not problem:
            problem = f"the pedal's body is {options.body!r}, but the tracker shows only {list(bodies)}"
        if problem and problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
        self._file = None
        self._down.clear()

    def _poll(self) -> str | None:
        """Why the device cannot be read, if it cannot."""
        try:
            if self._file is None:
                self._file = os.open(self._options.device, os.O_RDONLY | os.O_NONBLOCK)
                with suppress(OSError):  # a pedal is a keyboard, and would also type into the terminal
                    fcntl.ioctl(self._file, EVIOCGRAB, 1)
            with suppress(BlockingIOError):
                self._read(self._file)
        except (OSError, EOFError, struct.error) as error:
            self.close()
            return (
                f"the pedal {self._options.device} cannot be read ({error}); "
                "plug it in, and join the group `input`"
            )
        return None

    def _read(self, file: int) -> None:
        if not (events := os.read(file, 1024 * EVENT.size)):
            raise EOFError("it has ended")
        for _, _, kind, code, value in EVENT.iter_unpack(events):
            if (kind, code) == (SYNC, EVENTS_DROPPED):
                self._down.clear()
            elif (kind, value) == (KEY, PRESS):
                self._down.add(code)
            elif (kind, value) == (KEY, RELEASE):
                self._down.discard(code)
