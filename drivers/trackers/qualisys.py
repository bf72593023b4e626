"""Qualisys Track Manager, through the maker's `qtm-rt` client."""

import asyncio
import time
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.errors import DeviceError
from hilctl.messages.trackers import Body

from ..extras import require
from .driver import DeviceClock, Port, TrackerOptions, TrackerSetup, Up
from .frames import lost
from .streaming import TIMEOUT, StreamingTracker

PROTOCOL = "1.18"
"""Old enough for any QTM since 2018; later versions add nothing that is read here."""


class QualisysOptions(TrackerOptions, kw_only=True):
    up: Up = "z"
    port: Port = 22223


class QualisysTracker(StreamingTracker):
    Options = QualisysOptions
    unit = 0.001

    def __init__(self, setup: TrackerSetup, options: QualisysOptions) -> None:
        self.up, self._host, self._port = options.up, setup.address(), options.port
        self._qtm = require("qtm_rt", "qualisys")
        self.start(f"QTM at {self._host} sends no frames; start a preview or a capture, with 6DOF bodies on")

    def stream(self) -> None:
        asyncio.run(self._stream())

    async def _stream(self) -> None:
        self._clock, self._changed = DeviceClock(), False
        connecting = self._qtm.connect(self._host, self._port, PROTOCOL, self._on_event, timeout=TIMEOUT)
        try:
            connection = await asyncio.wait_for(connecting, TIMEOUT)
        except TimeoutError:
            connection = None
        if connection is None:
            raise DeviceError(
                f"QTM does not answer at {self._host}:{self._port}; check the address, and that it runs"
            )
        try:
            self._read_settings(ElementTree.fromstring(await connection.get_parameters(["3d", "6d"])))
            await connection.stream_frames(components=["6d"], on_packet=self._on_packet)
            while self.alive():
                if not connection.has_transport():
                    raise DeviceError(f"QTM at {self._host} has closed the connection")
                if self._changed:
                    raise DeviceError("QTM's list of bodies has changed, and is being read again")
                await asyncio.sleep(0.05)
        except (TimeoutError, self._qtm.QRTCommandException) as error:
            raise DeviceError(f"{self.quiet} ({str(error) or 'timed out'})") from None
        finally:
            if connection.has_transport():
                connection.disconnect()

    def _read_settings(self, settings: ElementTree.Element) -> None:
        self._names = [(name.text or "").strip() for name in settings.iterfind("The_6D/Body/Name")]
        self._changed = False
        upwards, expected = settings.findtext("The_3D/AxisUpwards"), f"+{self.up.upper()}"
        if upwards not in (None, expected):
            raise DeviceError(f"QTM has {upwards} upwards, not {expected}; change that, or the option `up`")

    def _on_event(self, event: Any) -> None:
        self._changed |= event == self._qtm.QRTEvent.EventCameraSettingsChanged

    def _on_packet(self, packet: Any) -> None:
        _, bodies = packet.get_6d() or (None, [])
        # Bodies come by position alone, so with a stale list of names one would pass for another.
        self._changed |= len(bodies) != len(self._names)
        if not self._changed:
            named = {name: _body(*body) for name, body in zip(self._names, bodies, strict=True)}
            self.deliver(self._clock.stamp(packet.timestamp * 1e-6, time.monotonic()), named)


def _body(position: Any, rotation: Any) -> Body:
    R = np.reshape(rotation.matrix, (3, 3), order="F")
    if not (np.isfinite(R).all() and abs(np.linalg.det(R) - 1) < 0.05):
        return lost()
    return Body(tuple(position), tuple(Rotation.from_matrix(R).as_quat().tolist()), True)
