"""How far the arm's machine's monotonic clock is ahead of this one's."""

from collections import deque
from typing import Any

from msgspec import Struct

PROBES = 8
"""Round trips before the first estimate counts."""
WINDOW = 40
SLEW = 2.5e-4
"""The most that one round trip corrects, so that stamps a tick apart stay in order."""


class ClockOffset:
    """The quickest recent round trip was queued least, and its error is under half its length."""

    def __init__(self) -> None:
        self.offset = 0.0
        self._trips: deque[tuple[float, float]] = deque(maxlen=WINDOW)

    @property
    def settled(self) -> bool:
        return len(self._trips) >= PROBES

    def observe(self, sent: float, remote: float, returned: float) -> None:
        """A probe left at `sent`, found the other clock at `remote`, and was back at `returned`."""
        slewing = self.settled
        self._trips.append((returned - sent, remote - (sent + returned) / 2))
        trip, offset = min(self._trips)
        error = offset - self.offset
        if slewing and abs(error) < trip / 2 + 0.005:  # beyond that, the old estimate is certainly wrong
            error = max(-SLEW, min(SLEW, error))
        self.offset += error


def restamp(message: Any, shift: float) -> None:
    """Move the `stamp` of a message, and of the messages in its fields, to another clock."""
    if shift and isinstance(message, Struct):
        for field in message.__struct_fields__:
            value = getattr(message, field)
            if field == "stamp":
                setattr(message, field, value + shift)
            elif isinstance(value, Struct):
                restamp(value, shift)
