"""What one session with another machine knows, and how it sends."""

from collections.abc import Callable, Sequence
from time import monotonic

import msgspec

from hilctl.bus.wire import Frame

from .clock import ClockOffset
from .packets import Batch, Packet
from .transport import Traffic

SILENCE = 2.0
"""Seconds without a beat, after which a session is over."""
LEASE = 1.5
"""Seconds for which a request stays valid after its asker was last seen waiting."""
BULK_BYTES = 64 << 10


class MachineSession:
    """One unbroken connection with another machine of the cell."""

    def __init__(self, machine: str, send: Callable[[Traffic, Sequence[Frame]], bool]) -> None:
        self.machine = machine
        self.clock = ClockOffset()
        """On the arm's machine its offset stays zero."""
        self.heard = monotonic()
        self.established = False
        """Both sides know the time, and read the same cell file."""
        self.over = False
        self._send = send
        self._renewed: tuple[float, frozenset[int]] = (float("-inf"), frozenset())

    @property
    def up(self) -> bool:
        return self.established and not self.over

    def send(self, packet: Packet, frames: Sequence[Frame] = ()) -> None:
        """Never waits. A machine that cannot keep up loses samples; a lost request ends the session."""
        if self.over:
            return
        if isinstance(packet, Batch):
            traffic = Traffic.SAMPLES
        else:
            traffic = Traffic.BULK if sum(map(len, frames)) > BULK_BYTES else Traffic.PROMPT
        if not self._send(traffic, [msgspec.msgpack.encode(packet), *frames]) and traffic != Traffic.SAMPLES:
            self.over = True

    def grant_lease(self) -> float:
        return monotonic() + self.clock.offset + LEASE

    def renew(self, lease: float, wanted: list[int]) -> None:
        self._renewed = lease, frozenset(wanted)

    def wants(self, ticket: int, lease: float) -> bool:
        """Whether the other side still wants a request that it sent under `lease`."""
        renewed, wanted = self._renewed
        if self.over or (renewed > lease and ticket not in wanted):
            return False
        return monotonic() + self.clock.offset < max(lease, renewed)
