"""The flight recorder: keeps the last seconds of every stream, and saves them when the arm faults.

It lives outside control, which must never wait on a file and may itself be what failed.
"""

import logging
import shutil
import time
from collections import defaultdict, deque
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from hilctl.bus.topics import TOPICS
from hilctl.errors import HilctlError
from hilctl.files.recording import RecordingWriter

from .stream_writer import Messages, StreamWriter

SAMPLES = 6000  # six seconds at 1 kHz
AFTER = 1.0  # s that it goes on after a fault, to show the stop
KEPT = 50
_FILES = {"measured.mcap": None, "commanded.mcap": {"setpoint": {"joints": "q"}}}

log = logging.getLogger(__name__)


class FlightRecorder:
    """Writes a folder in `faults/` for each fault. A failure to save is logged, and never raised."""

    def __init__(self, home: Path, metadata: dict[str, str]) -> None:
        self._folder, self._metadata = home / "faults", metadata
        self._history: dict[str, deque[Any]] = defaultdict(lambda: deque(maxlen=SAMPLES))
        self._status: Any = None
        self._faulted = False
        self._notes: dict[str, str] | None = None
        self._since = 0.0

    def add(self, messages: Messages, now: float) -> None:
        """Takes what has arrived by `now`, in seconds on the cell's clock."""
        statuses = messages["status"]
        for topic, batch in messages.items():
            self._history[topic].extend(batch if TOPICS[topic].channels else ())
        fault = next((message.fault for message in (*statuses, *messages["state"]) if message.fault), None)
        if fault and not self._faulted and self._notes is None:
            self._notes, self._since = {"fault": fault}, now
            if before := self._status:
                self._notes |= {
                    "mode": before.mode,
                    "model": before.model or "",
                    "phase": f"{before.phase:.3f}",
                }
        self._status, states = statuses[-1] if statuses else self._status, self._history["state"]
        self._faulted = bool(fault or (self._status and self._status.fault) or (states and states[-1].fault))
        if now - self._since > AFTER:
            self.save(now)

    def save(self, now: float) -> None:
        """Saves what followed a fault so far, if there was one. Its stamps are the time of day."""
        notes, self._notes = self._notes, None
        if notes is None or not self._history["state"]:
            return
        folder, origin = self._folder / f"{datetime.now():%Y-%m-%dT%H-%M-%S.%f}", now - time.time()
        try:
            folder.mkdir(parents=True)
            for name, channels in _FILES.items():
                file = RecordingWriter(folder / name, self._metadata | notes)
                with closing(StreamWriter(file, origin, channels)) as writer:
                    writer.add(self._history)
            for old in sorted(self._folder.glob("????-??-??T*"))[:-KEPT]:
                shutil.rmtree(old)
        except (HilctlError, OSError) as error:
            log.error("the flight recorder could not save %s: %s", folder, error)
