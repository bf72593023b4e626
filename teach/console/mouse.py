"""The mouse as the simulated cell's hand."""

import numpy as np

from hilctl.bus import Bus
from hilctl.config import CellConfig
from hilctl.errors import NoAnswerError, RefusedError
from hilctl.messages import LEASE, Triple
from hilctl.messages.control import BeginMove
from hilctl.messages.packing import pack
from hilctl.messages.sim import GetHand, MoveHand, ReleaseHand
from hilctl.trajectory import Array

from .jobs import Job, Notices
from .monitor import CellMonitor

_REACH = 0.12
"""Seconds in which the hand gets to each new aim. It smooths a mouse's jumps."""
_STAY = 1.0
"""Seconds after which the hand lets go by itself, should the console die."""
_GUIDING_LEAD = 0.05
_PUSHING_LEAD = 0.012 / 80
"""How far ahead of the tool the hand aims: m when guiding, and otherwise m for each N of the force limit.
The hand is a stiff spring, and a pointer that is far from the tool would pull with all its strength."""


class Mouse:
    def __init__(self, config: CellConfig, bus: Bus, monitor: CellMonitor, notices: Notices) -> None:
        self._bus, self._monitor, self._limits = bus, monitor, config.limits
        self._offset: Array | None = None
        self._aim = np.zeros(3)
        self._gripping = False
        self._pressed_at = self.stamp = 0.0
        """When the button went down in the view, and when the pointer last moved with it down."""
        self._job = Job(self._act, notices)
        try:
            bus.ask(GetHand())
            self.available = True
        except RefusedError:  # a real arm
            self.available = False

    @property
    def holding(self) -> bool:
        return self._offset is not None

    def note(self, stamp: float, pressed: bool) -> None:
        self.stamp = stamp
        if pressed:
            self._pressed_at = stamp

    def grab(self, point: Triple) -> None:
        self._aim = np.array(self._monitor.status.position)
        self._offset = self._aim - point

    def move(self, point: Triple) -> None:
        if (offset := self._offset) is not None and self._bus.now() - self.stamp < LEASE:
            self._aim = offset + point

    def let_go(self) -> None:
        """Until the next `grab`, even if the button stays down."""
        self._offset = None
        self._job.poke()

    def keep_up(self) -> None:
        if self.holding:
            self._job.poke()

    def _act(self) -> None:
        status = self._monitor.status
        if self.holding and self._stopped():
            self._offset = None
        if self.holding and status.mode != "fault":
            lead = _GUIDING_LEAD if status.mode == "guide" else _PUSHING_LEAD * self._limits.force
            pull = np.maximum(self._aim, (-np.inf, -np.inf, self._limits.table + 0.01)) - status.position
            aim = status.position + pull * lead / max(float(np.linalg.norm(pull)), lead)
            self._gripping = True
            self._bus.ask(MoveHand(_REACH, path=pack([[0.0, *aim]]), stay=_STAY))
        elif self._gripping:
            self._gripping, self._offset = False, None
            self._bus.ask(ReleaseHand())

    def _stopped(self) -> bool:
        """Whether anyone has stopped the arm since the button went down."""
        try:
            self._bus.ask(BeginMove(), stamp=self._pressed_at)
        except (RefusedError, NoAnswerError):
            return True
        return False
