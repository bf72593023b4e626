"""OptiTrack Motive, through the `natnet` client. NatNet 3.0 and later."""

import math
import socket
import time
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Any

from hilctl.errors import DeviceError
from hilctl.messages.trackers import Body

from ..extras import require
from .driver import DeviceClock, Port, TrackerOptions, TrackerSetup, Up
from .natnet_descriptions import body_names
from .streaming import StreamingTracker

POLL = 0.002
ASK_AGAIN = 0.5
"""Seconds between keep-alives, and between requests for the bodies' names."""


class OptiTrackOptions(TrackerOptions, kw_only=True):
    up: Up = "y"
    """Motive's streaming setting "Up Axis"."""
    port: Port = 1510
    multicast: str | None = None
    """The group to join. Without one, Motive must be set to unicast."""
    data_port: Port = 1511
    interface: str | None = None
    """This machine's address on Motive's network. By default, the one that routes to it."""

    def __post_init__(self) -> None:
        if self.multicast and not IPv4Address(self.multicast).is_multicast:
            raise ValueError(f"multicast is {self.multicast}; give the group that Motive shows")


class OptiTrackTracker(StreamingTracker):
    Options = OptiTrackOptions

    def __init__(self, setup: TrackerSetup, options: OptiTrackOptions) -> None:
        self.up, self._options, self._host = options.up, options, setup.address()
        self._natnet = require("natnet", "optitrack")
        transport = "Multicast" if options.multicast else "Unicast"
        self.start(
            f"Motive at {self._host} sends no frames; check that it is live, that it streams by {transport} "
            "on the right Local Interface, and the firewall"
        )

    def stream(self) -> None:
        self._clock = DeviceClock()
        self._names: dict[int, str] | None = None
        self._renamed = True
        client = None
        try:
            client = self._client()
            client.connect(timeout=0.5)
            if client.protocol_version < self._natnet.Version(3):
                raise DeviceError(f"Motive speaks NatNet {client.protocol_version}; 3.0 or later is needed")
            asked = -math.inf
            while self.alive():
                if self._renamed and time.monotonic() > asked + ASK_AGAIN:
                    asked = time.monotonic()
                    client.request_modeldef()
                client.update_sync()
                time.sleep(POLL)
        except self._natnet.NatNetNetworkError as error:  # only ever from binding a socket
            raise DeviceError(
                f"this machine cannot listen for Motive ({error.inner_error}); "
                "the option `interface` must be one of its IPv4 addresses, and `data_port` free"
            ) from None
        except OSError as error:
            raise DeviceError(
                f"Motive does not answer at {self._host}:{self._options.port} "
                f"({str(error) or 'timed out'}); check the address, and that streaming is enabled"
            ) from None
        finally:
            if client:
                with suppress(OSError, AttributeError):  # it may never have connected
                    client.send_request(client.NAT_DISCONNECT)
                client.shutdown()

    def _client(self) -> Any:
        on_names = self._on_names

        class Client(self._natnet.NatNetClient):  # type: ignore[name-defined,misc]
            kept_alive = -math.inf

            def _NatNetClient__process_message(self, buffer: Any) -> None:
                """The library has no public way to take over one kind of packet."""
                if buffer.read("<HH")[0] != self.NAT_MODELDEF:
                    buffer.pointer = 0
                    super()._NatNetClient__process_message(buffer)
                elif self.protocol_version is not None:
                    on_names(body_names(buffer, self.protocol_version))

            def send_request(self, command: int, text: str = "") -> Any:
                """The library sends a keep-alive with every look at its socket."""
                if command == self.NAT_KEEPALIVE:
                    if time.monotonic() < self.kept_alive + ASK_AGAIN:
                        return 0
                    self.kept_alive = time.monotonic()
                return super().send_request(command, text)

        options = self._options
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
            route.connect((self._host, options.port))  # sends nothing
            server, local = route.getpeername()[0], options.interface or route.getsockname()[0]
        client = Client(
            server, local, options.multicast, options.port, options.data_port, bool(options.multicast)
        )
        client.on_data_frame_received_event.handlers.append(self._on_frame)
        return client

    def _on_names(self, names: dict[int, str]) -> None:
        self._names, self._renamed = names, False

    def _on_frame(self, frame: Any) -> None:
        if self._names is None:
            return
        # A body that is not tracked still carries a plausible pose.
        bodies = {
            self._names[body.id_num]: Body(body.pos, body.rot, body.tracking_valid)
            for body in frame.rigid_bodies
            if body.id_num in self._names
        }
        self._renamed |= frame.suffix.tracked_models_changed or len(bodies) < len(frame.rigid_bodies)
        self.deliver(self._clock.stamp(frame.suffix.timestamp, time.monotonic()), bodies)
