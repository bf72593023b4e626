"""The base of a driver whose library blocks: it runs in a thread, and is started again when it fails."""

import logging
import threading
import time
from abc import abstractmethod
from collections import deque

from hilctl.errors import HilctlError
from hilctl.messages.trackers import Body

from .driver import Frame, Tracker

log = logging.getLogger(__name__)

RETRY = 0.5
TIMEOUT, FIRST_TIMEOUT = 2.0, 4.0
"""Seconds without a frame, or without a first one, after which a connection is made anew."""


class StreamingTracker(Tracker):
    """A subclass writes `stream`, and calls `start` at the end of its `__init__`."""

    def start(self, quiet: str) -> None:
        """`quiet` is the likeliest reason for a connection that brings no frames."""
        self.quiet = quiet
        self.cause: str | None = "it is connecting"
        self.closing = threading.Event()
        self._frames: deque[Frame] = deque(maxlen=4096)
        self._arrived = threading.Event()
        self._connection = 0
        self._deadline = 0.0
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)
        self._thread.start()

    @abstractmethod
    def stream(self) -> None:
        """Connect, and `deliver` frames while `alive()`. A HilctlError says what went wrong."""

    def deliver(self, stamp: float, bodies: dict[str, Body], space: str = "") -> None:
        self.cause, self._deadline = None, time.monotonic() + TIMEOUT
        self._frames.append(Frame(stamp, bodies, space, self._connection))
        self._arrived.set()

    def reconnected(self) -> None:
        self._connection += 1
        self._deadline = time.monotonic() + FIRST_TIMEOUT

    def alive(self) -> bool:
        if time.monotonic() > self._deadline:
            self.cause = self.quiet
            return False
        return not self.closing.is_set()

    def poll(self, now: float) -> list[Frame]:
        self._arrived.clear()
        return [self._frames.popleft() for _ in range(len(self._frames))]

    def wait(self, timeout: float) -> None:
        self._arrived.wait(timeout)

    def silence(self) -> str:
        return self.cause or self.quiet

    def close(self) -> None:
        self.closing.set()
        self._thread.join(TIMEOUT + 1)

    def _run(self) -> None:
        while not self.closing.is_set():
            self.reconnected()
            try:
                self.stream()
            except HilctlError as error:
                self.cause = str(error)
            except Exception as error:  # the libraries raise whatever a strange packet trips over
                log.debug("%s failed", self._thread.name, exc_info=True)
                self.cause = f"its data cannot be read ({error!r}); check the server's port and version"
            self.closing.wait(RETRY)
