"""The zero of an e-Series' force sensor, kept through all that would move it. The worker runs this.

The robot zeroes its sensor whenever a program starts, whatever then presses on the tool. Left so, the end
of that press would read as a pull, and the arm would give way to it. So the step is measured and added back.
"""

import math
import os
import threading
from collections import deque
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Wrench = NDArray[np.float64]
"""Two rows, the force and the moment, along the tool's axes, since a sensor's offset turns with it."""

WINDOW = 50
"""Packets before and after a program's start, within which the robot is taken to zero."""
_AVERAGED, _BLOCK = 20, 5
"""Packets whose mean is a level, and whose mean is one moment's reading."""
SMALL = 10.0
"""N that noise and drift can explain, and to which control does not give way."""
UNZEROED = 15.0
"""N that a free sensor may show before its first tare."""
_LEVER = 0.2
"""m at which a moment counts as a force."""
_ALIGNED = 0.7
"""The cosine of the angle within which two forces count as one contact."""
_RECORD_SIZE = 13 * 8

_REMEDY = "free the tool, and restart the cell with nothing touching it"
LOST = f"the force sensor's zero was lost when a program started on the robot; {_REMEDY}"


class SensorZero:
    """The offset and the last force are kept in `record`, for the worker that follows this one."""

    def __init__(self, record: Path) -> None:
        self._lock = threading.Lock()
        self._file = os.open(record, os.O_RDWR | os.O_CREAT, 0o600)
        saved = os.pread(self._file, _RECORD_SIZE, 0)
        known = np.frombuffer(saved) if len(saved) == _RECORD_SIZE else np.full(13, math.nan)
        self._offset: Wrench = known[:6].reshape(2, 3)
        """NaN once it is lost."""
        self._felt: Wrench = known[6:12].reshape(2, 3)
        self._told = bool(known[12] == 1)
        """Whether the last worker ended in doubt, and so told the user to start again with a free tool."""
        self._steps: Wrench = np.zeros((2, 3))
        """What the robot has zeroed away since this worker began."""
        self._vouched = True
        self._readings = deque[Wrench](maxlen=WINDOW)
        self._around_start: list[Wrench] = []
        self._running = True
        self._watched = False
        """Whether no zeroing can have been missed since the last check."""
        self._start_left = self._tare_left = self._tares_asked = 0
        self.tares = 0
        """How many are done."""
        self.starting = False
        """Whether a program is about to start."""
        self.doubt: str | None = None
        """Why the reading is not to be trusted, and what to do."""

    @property
    def settled(self) -> bool:
        return len(self._readings) == WINDOW and not (self._start_left or self._tare_left)

    def expect_start(self) -> None:
        """It is `settled` again once it has a fresh reading to measure the step from."""
        with self._lock:
            self._readings.clear()
            self.starting = True

    def tare(self, vouched: bool = True) -> None:
        """It needs no program on the robot, and so works in a protective stop too.

        Unless someone has `vouched` that the tool is free, a large reading is doubted, not zeroed.
        """
        with self._lock:
            self._vouched = vouched or self._told
            self._tare_left, self._tares_asked = 2 * _AVERAGED, self._tares_asked + 1

    def correct(self, reading: list[float], turn: list[float], running: bool, powered: bool) -> list[float]:
        """Takes each packet's wrench and rotation vector, and whether a program runs or is paused.

        Gives zeros while it does not know better.
        """
        axes = _rotation(turn)
        with self._lock:
            if powered:
                self._take(np.reshape(reading, (2, 3)) @ axes, running)
            else:
                self._readings.clear()
                self._watched = False
            known = self._watched and not (self.doubt or self._tare_left)
            return (self._felt @ axes.T).ravel().tolist() if known else [0.0] * 6

    def save(self) -> None:
        """A worker that dies across a program's start leaves a lost zero, not a wrong one."""
        with self._lock:
            offset = self._offset * math.nan if self.starting or self._start_left else self._offset
            record = np.append([offset, self._felt], bool(self.doubt)).tobytes()
        os.pwrite(self._file, record, 0)

    def _take(self, reading: Wrench, running: bool) -> None:
        self._readings.append(reading)
        if self._start_left:
            self._around_start.append(reading)
            self._start_left -= 1
            if not self._start_left:
                self._add_step_back()
        if running and not self._running:
            self._around_start = self._around_start or list(self._readings)
            self._start_left, self.starting = WINDOW, False
        self._running = running
        if self._start_left:
            return
        if self._tare_left:
            self._tare_left -= 1
            if self._tare_left:
                return
            self._finish_tare()
        elif not self._watched and len(self._readings) >= _AVERAGED:
            self._watched, self.doubt = True, self._objection(self._level() + self._offset)
        if self._watched and not self.doubt:
            self._felt = reading + self._offset

    def _finish_tare(self) -> None:
        offset = self._steps if np.isnan(self._offset).any() else self._offset
        felt, self.tares, self._watched = self._level() + offset, self._tares_asked, True
        if self._vouched or _size(felt) <= UNZEROED:
            self._offset, self.doubt = -self._level(), None
        else:
            self._offset, self._felt = offset, np.zeros((2, 3))
            self.doubt = _doubt(felt, "as the cell starts")

    def _level(self) -> Wrench:
        return _mean(list(self._readings)[-_AVERAGED:])

    def _add_step_back(self) -> None:
        readings, self._around_start = self._around_start, []
        before, after = _mean(readings[:_AVERAGED]), self._level()
        self._offset, self._steps = self._offset + before - after, self._steps + before - after
        # A force that changed meanwhile cannot be told from the step. The step itself may blur two blocks.
        blocks = [_mean(readings[at : at + _BLOCK]) for at in range(0, len(readings), _BLOCK)]
        strays = sum(min(_size(block - before), _size(block - after)) > SMALL / 2 for block in blocks)
        if strays > 2 or min(_size(after), _size(after - before)) > SMALL / 2:
            self._offset, self.doubt = self._offset * math.nan, LOST

    def _objection(self, felt: Wrench) -> str | None:
        """A zeroing that nobody saw shows as a force that was not there before, once the tool is free."""
        if np.isnan(felt).any():
            return LOST
        now, before = _size(felt), _size(self._felt)
        same_contact = before > SMALL and _forces(felt) @ _forces(self._felt) > _ALIGNED * now * before
        if now <= SMALL or _size(felt - self._felt) <= SMALL or same_contact:
            return None
        return _doubt(felt, "that it did not show when hilctl last read it")


def _doubt(felt: Wrench, when: str) -> str:
    return (
        f"the force sensor shows {math.hypot(*felt[0]):.0f} N and {math.hypot(*felt[1]):.1f} N·m {when}; if "
        "something touches the tool, take it away and run `hilctl recover`; if nothing does, the sensor's "
        "zero has moved, so restart the cell"
    )


def _mean(wrenches: list[Wrench]) -> Wrench:
    return np.asarray(np.mean(wrenches, axis=0))


def _forces(wrench: Wrench) -> Wrench:
    return (wrench / [[1.0], [_LEVER]]).ravel()


def _size(wrench: Wrench) -> float:
    (fx, fy, fz), (mx, my, mz) = wrench.tolist()
    return math.hypot(fx, fy, fz, mx / _LEVER, my / _LEVER, mz / _LEVER)


def _rotation(vector: list[float]) -> NDArray[np.float64]:
    """Rodrigues' formula: the worker must start quickly, so it loads neither scipy nor the kernels."""
    angle = math.hypot(*vector)
    x, y, z = (part / (angle or 1.0) for part in vector)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross)
