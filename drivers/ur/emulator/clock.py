"""The emulated controller's own clock, and how well `servoJ` targets keep step with it."""

import time
from collections import deque

from hilctl.runtime.realtime import Pacer

USUAL_ERROR = 50
"""Parts per million, as between two ordinary crystals."""


class ControllerClock:
    def __init__(self, rate: int) -> None:
        self._rate = rate
        self.slips = deque[tuple[float, int, bool]](maxlen=100_000)
        """For each cycle that got no target or several: the computer's time, how many it got, and whether
        the emulator itself had just been late, as a real controller never is."""
        self._late_until = 0.0
        self.set_error(USUAL_ERROR)

    def set_error(self, ppm: int) -> None:
        """Positive is fast. It starts the counts anew."""
        self._pacer = Pacer(self._rate * (1 + ppm / 1e6))
        self.slips.clear()
        self.cycles = self.longest_streak = self._streak = 0

    def wait(self) -> None:
        due, period = self._pacer.deadline, self._pacer.period
        self._pacer.wait()
        if (now := time.monotonic()) > due + period / 2:
            self._late_until = now + 3 * period

    def count(self, targets: int) -> None:
        """One cycle of servoing."""
        self.cycles += 1
        self._streak = self._streak + 1 if targets == 1 else 0
        self.longest_streak = max(self.longest_streak, self._streak)
        if targets != 1:
            now = time.monotonic()
            self.slips.append((now, targets, now < self._late_until))
