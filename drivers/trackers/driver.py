"""What a tracker's driver has to do: pass on frames as the device gives them."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from hilctl.config import Section
from hilctl.errors import ConfigError, RefusedError
from hilctl.link import Link
from hilctl.messages import Request
from hilctl.messages.trackers import Body

from .pedal import PedalOptions

Up = Literal["y", "z"]
Port = Annotated[int, Meta(ge=1, le=65535)]


class Frame(Struct):
    """One capture, in the device's own axes and units."""

    stamp: float
    """When it was captured, on this machine's monotonic clock."""
    bodies: dict[str, Body]
    space: str = ""
    """Names the device's frame of reference. A new name means that it was recentred."""
    connection: int = 0


class TrackerOptions(Section, kw_only=True):
    """What every tracker takes under `options`. A driver extends this."""

    pedal: PedalOptions | None = None


class Invitation(Struct):
    """The link that connects a device, with what to do, and the link as a QR code."""

    link: str
    advice: str
    qr: str = ""


@dataclass(frozen=True)
class TrackerSetup:
    """What a driver is told of its tracker: the name and host from the cell file, and the home folder."""

    name: str
    host: str | None
    home: Path
    link: Link | None = None
    """To the rest of the cell, for a device that shows its state. None in simulated time."""

    def address(self) -> str:
        if not self.host:
            raise ConfigError(f"trackers.{self.name}.host is missing; give the address of the mocap server")
        try:
            self.host.encode("idna")  # as every socket call does, raising what no driver expects
        except UnicodeError:
            raise ConfigError(
                f"trackers.{self.name}.host is {self.host!r}, which is no address; give one like 192.0.2.30"
            ) from None
        return self.host


class Tracker(ABC):
    """A device that tracks bodies. The host converts, calibrates and publishes what it polls."""

    Options: ClassVar[type[TrackerOptions]] = TrackerOptions
    up: Up = "z"
    unit = 1.0
    """Metres in the device's unit of length."""
    anchored = True
    """Its frame is fixed in the room, so a calibration outlasts the session."""
    in_base_frame = False
    """Its frame is known to be the robot's, so it needs no calibration."""
    aligned = False
    """The host keeps this up to date, for a device that tells its user."""

    @abstractmethod
    def __init__(self, setup: TrackerSetup, options: Any) -> None: ...

    @abstractmethod
    def poll(self, now: float) -> list[Frame]:
        """The frames that have arrived, oldest first. Never blocks."""

    @abstractmethod
    def silence(self) -> str:
        """The likeliest reason why no frames come, and what to do."""

    def wait(self, timeout: float) -> None:
        """Sleep until there may be a frame."""
        time.sleep(min(timeout, 0.002))

    def invitation(self) -> Invitation | None:
        """How a user connects the device, if that takes a link."""
        return None

    def handle(self, request: Request[Any]) -> Any:
        raise RefusedError(f"{type(self).__name__} does not take {type(request).__name__}")

    def close(self) -> None:
        return


class DeviceClock:
    """Turns a device's time into ours. The quickest frame so far shows how the two clocks differ."""

    DRIFT = 5e-4
    """The most that two crystals differ by."""

    def __init__(self) -> None:
        self._offset = math.inf
        self._last = -math.inf

    def stamp(self, device_time: float, arrival: float) -> float:
        passed = device_time - self._last
        # Time that stands or runs backward is a clock that was restarted, or a recording that loops.
        allowed = self._offset + self.DRIFT * passed if passed > 0 else math.inf
        self._offset, self._last = min(allowed, arrival - device_time), device_time
        return device_time + self._offset
