"""The colour pictures of a RealSense camera."""

import time
from contextlib import suppress

import numpy as np

from hilctl.config import CameraConfig, Section
from hilctl.errors import DeviceError
from hilctl.link import Link

from ..extras import require
from ..trackers.driver import DeviceClock
from .driver import Camera, Capture

TIMEOUT_MS = 5000


class RealSenseOptions(Section):
    serial: str = ""
    """By default, the first that is found."""


class RealSenseCamera(Camera):
    Options = RealSenseOptions

    def __init__(self, config: CameraConfig, options: RealSenseOptions, link: Link) -> None:
        rs = self._rs = require("pyrealsense2", "realsense")
        self._link, self._clock = link, DeviceClock()
        wanted = rs.config()
        if options.serial:
            wanted.enable_device(options.serial)
        wanted.enable_stream(rs.stream.color, config.width, config.height, rs.format.rgb8, config.fps)
        try:
            self._pipeline = rs.pipeline()
            self._pipeline.start(wanted)
        except RuntimeError as error:
            raise DeviceError(
                f"no RealSense {options.serial or 'camera'} starts with {config.width}×{config.height} at "
                f"{config.fps} Hz: {error}. `rs-enumerate-devices` shows what is there"
            ) from None

    def read(self) -> Capture:
        try:
            frame = self._pipeline.wait_for_frames(TIMEOUT_MS).get_color_frame()
        except RuntimeError as error:
            raise DeviceError(f"the RealSense gives no more pictures: {error}") from None
        now, seconds = self._link.now(), frame.get_timestamp() / 1000
        if frame.get_frame_timestamp_domain() == self._rs.timestamp_domain.hardware_clock:
            stamp = self._clock.stamp(seconds, now)
        else:  # the library has put it on the time of day
            stamp = min(now, seconds + now - time.time())
        return Capture(stamp, np.array(frame.get_data()))

    def close(self) -> None:
        with suppress(RuntimeError):  # it is unplugged
            self._pipeline.stop()
