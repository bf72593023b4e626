"""Vicon DataStream and VRPN, through `motioncapture`, in a process of its own."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import msgspec

from hilctl.errors import DeviceError
from hilctl.messages.trackers import Body, Seven

from ..extras import require
from .driver import Port, TrackerOptions, TrackerSetup, Up
from .frames import lost
from .streaming import TIMEOUT, StreamingTracker

READER = Path(__file__).with_name("vicon_reader.py")
LARGEST_FRAME = 1 << 18

_decode = msgspec.msgpack.Decoder(tuple[float, dict[str, Seven]]).decode


class ViconOptions(TrackerOptions, kw_only=True):
    port: Port = 801


class VRPNOptions(TrackerOptions, kw_only=True):
    port: Port = 3883
    up: Up = "z"


class ViconTracker(StreamingTracker):
    """The library turns Vicon's frames to metres and Z up, and leaves out a body that is hidden."""

    Options: ClassVar[type[TrackerOptions]] = ViconOptions
    backend = "vicon"
    address = "{}:{}"
    memory = 0.0
    """Seconds for which a body that is left out still counts as tracked."""

    def __init__(self, setup: TrackerSetup, options: ViconOptions | VRPNOptions) -> None:
        self._server = (setup.address(), options.port)
        self._seen: dict[str, tuple[float, Body]] = {}
        require("motioncapture", "vicon")
        self.start(
            f"the {self.backend} server at {setup.host} sends no poses; "
            "check that it is live, and that a body is enabled and in view"
        )

    def stream(self) -> None:
        try:
            # The library would retry for ever, as fast as it can.
            socket.create_connection(self._server, TIMEOUT / 2).close()
        except OSError as error:
            raise DeviceError(
                f"no {self.backend} server answers at {self._server[0]}:{self._server[1]} ({error}); "
                "check the address, and that it is running"
            ) from None
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, self._reader(theirs) as reader:
            ours.settimeout(0.1)
            try:
                while self.alive():
                    with suppress(TimeoutError):
                        if not (frame := ours.recv(LARGEST_FRAME)):
                            raise DeviceError(f"the {self.backend} library ended with status {reader.wait()}")
                        self._on_frame(*_decode(frame))
            finally:
                reader.kill()

    def _reader(self, output: socket.socket) -> subprocess.Popen[bytes]:
        arguments = [self.backend, self.address.format(*self._server), str(output.fileno()), str(os.getpid())]
        with output:
            return subprocess.Popen(
                [sys.executable, "-P", READER, *arguments],
                pass_fds=[output.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def _on_frame(self, stamp: float, poses: dict[str, Seven]) -> None:
        self._seen |= {name: (stamp, Body(pose[:3], pose[3:], True)) for name, pose in poses.items()}
        oldest = stamp - self.memory
        self.deliver(
            stamp, {name: body if at >= oldest else lost() for name, (at, body) in self._seen.items()}
        )


class VRPNTracker(ViconTracker):
    """VRPN has no frames. Each body reports by itself, and is lost once it has not done so for a while."""

    Options = VRPNOptions
    backend = "vrpn"
    address = "tcp://{}:{}"
    memory = 0.05

    def __init__(self, setup: TrackerSetup, options: VRPNOptions) -> None:
        self.up = options.up
        super().__init__(setup, options)

    def _on_frame(self, stamp: float, poses: dict[str, Seven]) -> None:
        if poses:  # a healthy server also gives empty polls
            super()._on_frame(stamp, poses)
