"""What every camera shares: checking, compressing and handing out its pictures."""

from typing import Any

from hilctl.bus.wire import MAX_SAMPLE
from hilctl.config import CameraConfig
from hilctl.errors import ConfigError, DeviceError, RefusedError
from hilctl.files.recording.h264 import Encoder
from hilctl.link import Link, Progress, silent
from hilctl.messages import Request
from hilctl.messages.cameras import GetPicture, Picture

from ..interface import convert_options, find_driver
from .driver import Camera

STALE = 0.5
"""Seconds beyond its period, after which a picture no longer shows the present."""


class CameraHost:
    """`capture` belongs to the thread that made this, and `handle` may be called from another."""

    def __init__(self, name: str, config: CameraConfig, link: Link) -> None:
        self._name, self._config, self._link = name, config, link
        kind = find_driver(config.driver)
        if not (isinstance(kind, type) and issubclass(kind, Camera)):
            raise ConfigError(f"cameras.{name}.driver is {config.driver!r}, which is not a camera's driver")
        self._encoder = Encoder(config.width, config.height)
        self._newest: Picture | None = None
        self._seq = 0
        self.driver: Camera = kind(config, convert_options(f"cameras.{name}", config, kind.Options), link)

    def capture(self) -> Picture | None:
        """The next picture, if the driver has one."""
        if (capture := self.driver.read()) is None:
            return None
        config, (stamp, image) = self._config, capture
        if image.shape != (config.height, config.width, 3):
            raise DeviceError(
                f"its pictures are {image.shape[1]}×{image.shape[0]}, and not {config.width}×{config.height} "
                f"in colour; give cameras.{self._name} a width and a height that the camera offers"
            )
        if not -0.1 < (age := self._link.now() - stamp) < 60:
            raise DeviceError(f"a picture is stamped {age:.1f} s ago, so its driver is on another clock")
        self._seq += 1
        data = self._encoder.encode(image)
        if len(data) > MAX_SAMPLE - 256:  # the encoder aims well below; the take reports the gap
            return None
        self._newest = Picture(self._name, self._seq, stamp - config.latency, data)
        return self._newest

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        if not isinstance(request, GetPicture):
            raise RefusedError(f"a camera does not answer {type(request).__name__}")
        if (picture := self._newest) is None:
            raise DeviceError(f"the camera {self._name} has given no picture yet")
        if (age := self._link.now() - picture.stamp) > STALE + self._config.latency + 1 / self._config.fps:
            raise DeviceError(f"the camera {self._name} has given no picture for {age:.1f} s")
        return picture

    def close(self) -> None:
        self.driver.close()
