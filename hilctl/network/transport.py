"""CURVE over TCP. The arm's machine is the hub, and every other machine dials it.

A session is three connections, so that a stop never queues behind samples or a large model. When
one breaks or the other side falls silent, all three are given up, and a new session begins.
"""

import os
import socket
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from hilctl.bus.sockets import Socket
from hilctl.bus.wire import MAX_ARRAY, Frame
from hilctl.config import CellConfig
from hilctl.errors import ConfigError

from .keys import Keys

BATCH = 256
"""Messages read from one socket before the others have their turn."""


class Traffic(IntEnum):
    PROMPT = 0
    SAMPLES = 1
    BULK = 2


def endpoint(config: CellConfig) -> str:
    hub = config.machines["arm"]
    try:
        found = socket.getaddrinfo(hub.address, hub.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"machines.arm.address is {hub.address!r}, which is no known host: {error}"
        ) from None
    family, *_, (address, *_) = min(found, key=lambda entry: entry[0])  # IPv4 first
    return f"tcp://[{address}]:{hub.port}" if family == socket.AF_INET6 else f"tcp://{address}:{hub.port}"


def _open(kind: int, keys: Keys, address: str) -> Socket:
    line: Socket = zmq.Context.instance().socket(kind)
    line.set(zmq.LINGER, 0)
    line.set(zmq.IPV6, "[" in address)
    line.set(zmq.MAXMSGSIZE, MAX_ARRAY + 1024)
    line.set(zmq.TCP_KEEPALIVE, 1)
    line.set(zmq.TCP_KEEPALIVE_IDLE, 10)
    line.set(zmq.TCP_MAXRT, 20_000)
    line.set(zmq.CURVE_SECRETKEY, keys.secret)
    line.set(zmq.CURVE_PUBLICKEY, keys.public)
    return line


def _waiting(line: Socket) -> Iterator[list[zmq.Frame]]:
    for _ in range(BATCH):
        if line.closed or not line.poll(0):
            return
        yield line.recv_multipart(copy=False)


def _try_send(line: Socket, frames: Sequence[Frame]) -> bool:
    try:
        line.send_multipart(frames, zmq.NOBLOCK, copy=False)
    except zmq.ZMQError:
        return False
    return True


class Hub:
    """Lets in the keys of the cell file, and nobody else."""

    def __init__(self, config: CellConfig, keys: Keys) -> None:
        self._machines = {
            z85.encode(bytes.fromhex(machine.key)).decode(): name
            for name, machine in config.machines.items()
            if name != "arm"
        }
        address = endpoint(config)
        self._gate = ThreadAuthenticator(zmq.Context.instance())
        self._gate.start()
        self._gate.configure_curve_callback("*", self)
        self._line = _open(zmq.ROUTER, keys, address)
        self._line.set(zmq.CURVE_SERVER, 1)
        self._line.set(zmq.ROUTER_MANDATORY, 1)
        self.sockets = [self._line]
        try:
            self._line.bind(address)
        except zmq.ZMQError as error:
            self.close()
            raise ConfigError(
                f"cannot listen on {address}: {os.strerror(error.errno or 0)}; "
                "machines.arm needs an address of this machine and a free port"
            ) from None

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator's question."""
        return key.decode() in self._machines

    def receive(self) -> Iterator[tuple[str, bytes, list[Frame]]]:
        """The machine, as its key proves, its session, and the frames."""
        for route, *frames in _waiting(self._line):
            sender: Any = frames[0].get("User-Id")
            if machine := self._machines.get(sender):
                yield machine, route.bytes[:-1], [frame.buffer for frame in frames]

    def send(self, session: bytes, traffic: Traffic, frames: Sequence[Frame]) -> bool:
        return _try_send(self._line, [session + bytes([traffic]), *frames])

    def close(self) -> None:
        self._line.close()
        self._gate.stop()


class Spoke:
    """One session with the hub, which must prove that it has the key of `machines.arm`."""

    def __init__(self, config: CellConfig, keys: Keys, address: str) -> None:
        self.broken = self.refused = False
        self._handshakes = 0
        session = os.urandom(8).hex().encode()
        self._lines = [_open(zmq.DEALER, keys, address) for _ in Traffic]
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
        self._monitors = [
            line.get_monitor_socket(events, f"inproc://{session.decode()}.{traffic}")
            for traffic, line in enumerate(self._lines)
        ]
        self.sockets = self._lines + self._monitors
        for traffic, line in enumerate(self._lines):
            line.set(zmq.ROUTING_ID, session + bytes([traffic]))
            line.set(zmq.CURVE_SERVERKEY, bytes.fromhex(config.machines["arm"].key))
            line.connect(address)

    @property
    def connected(self) -> bool:
        return self._handshakes == len(Traffic)

    def receive(self) -> Iterator[list[Frame]]:
        for monitor in self._monitors:
            while monitor.poll(0):
                event = recv_monitor_message(monitor)["event"]
                self._handshakes += event == zmq.EVENT_HANDSHAKE_SUCCEEDED
                self.refused |= event == zmq.EVENT_HANDSHAKE_FAILED_AUTH
                self.broken |= event != zmq.EVENT_HANDSHAKE_SUCCEEDED
        for line in self._lines:
            for frames in _waiting(line):
                yield [frame.buffer for frame in frames]

    def send(self, traffic: Traffic, frames: Sequence[Frame]) -> bool:
        return _try_send(self._lines[traffic], frames)

    def close(self) -> None:
        for line in self._lines:
            line.disable_monitor()
        for line in self.sockets:
            line.close()
