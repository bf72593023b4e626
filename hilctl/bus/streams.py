"""The two ends of a stream. A sample is one frame of msgpack."""

import threading
from collections.abc import Sequence
from pathlib import Path
from select import select
from time import monotonic
from typing import Any

import msgspec
import zmq
from zmq.backend import Socket as RawSocket

from .sockets import Socket, bind, open_socket
from .wire import GARBAGE, MAX_SAMPLE, check_size, plain

PUBLISHER_BACKLOG = 10_000
"""Samples that a publisher keeps for a frozen subscriber. That subscriber alone loses later ones."""
SUBSCRIBER_BACKLOG = 60_000
"""Samples that wait in a subscriber that is alive but does not take them."""

# Plain ints and the backend's methods: pyzmq's enums and wrappers cost a microsecond a call.
_NOBLOCK, _EVENTS = int(zmq.NOBLOCK), int(zmq.EVENTS)
_RCVMORE, _RCVTIMEO = int(zmq.RCVMORE), int(zmq.RCVTIMEO)
_send: Any = RawSocket.send
_receive: Any = RawSocket.recv
_get: Any = RawSocket.get


class Publisher:
    """Never waits for a subscriber. It belongs to one thread."""

    def __init__(self, path: Path) -> None:
        self._socket = open_socket("streams", zmq.PUB)
        self._socket.set(zmq.SNDHWM, PUBLISHER_BACKLOG)
        bind(self._socket, path)
        self._encode = msgspec.msgpack.Encoder(enc_hook=plain).encode

    def send(self, message: Any) -> None:
        sample = self._encode(message)
        if len(sample) > MAX_SAMPLE:
            check_size("a sample", len(sample), MAX_SAMPLE)
        _send(self._socket, sample)

    def close(self) -> None:
        self._socket.close()


class Latest:
    """The newest sample of one stream. It belongs to one thread."""

    def __init__(self, path: Path, expected: type[Any]) -> None:
        self.garbage = 0
        """How many samples could not be read."""
        self._path = path
        self._decode = msgspec.msgpack.Decoder(expected).decode
        self._open()

    def take(self, timeout: float = 0.0, wakers: Sequence[int] = ()) -> Any:
        """The newest sample not yet taken, waiting up to `timeout` seconds; None if there is none, or
        it is garbage. The same whole number of milliseconds each time is the fastest way to wait.
        The wait also ends when one of the descriptors `wakers` becomes readable."""
        if timeout != self._timeout:
            self._set_timeout(timeout)
        blocks = self._whole_milliseconds and not wakers
        if not (blocks or _get(self._socket, _EVENTS) or self._wait(timeout, wakers)):
            return None
        try:
            sample = _receive(self._socket)
            if _get(self._socket, _RCVMORE):
                self.close()  # libzmq would abort the process on reading the rest of a conflated message
                self._open()
            elif len(sample) <= MAX_SAMPLE:
                return self._decode(sample)
        except zmq.Again:
            return None
        except GARBAGE:
            pass
        self.garbage += 1
        return None

    def close(self) -> None:
        self._socket.close()

    def _open(self) -> None:
        self._socket: Socket = open_socket("streams", zmq.SUB)
        self._socket.set(zmq.CONFLATE, 1)
        self._socket.subscribe(b"")
        self._socket.connect(f"ipc://{self._path}")
        self._signal = [self._socket.fileno()]
        self._set_timeout(0.0)

    def _set_timeout(self, timeout: float) -> None:
        self._timeout: float = timeout
        milliseconds = round(timeout * 1000)
        self._whole_milliseconds: bool = milliseconds > 0 and abs(timeout * 1000 - milliseconds) < 1e-6
        if self._whole_milliseconds:
            self._socket.set(_RCVTIMEO, milliseconds)

    def _wait(self, timeout: float, wakers: Sequence[int]) -> bool:
        """ZeroMQ's own timeouts are whole milliseconds, which is a whole tick."""
        deadline = monotonic() + timeout
        while timeout > 0 and (ready := select([*self._signal, *wakers], (), (), timeout)[0]):
            if (arrived := _get(self._socket, _EVENTS)) or ready != self._signal:
                return bool(arrived)
            timeout = deadline - monotonic()
        return False


class Subscription:
    """Every sample of a topic, from all its publishers."""

    _POLL_INTERVAL = 0.05
    """Seconds between looks for a new tracker, and for a `close` from another thread."""

    def __init__(self, folder: Path, pattern: str, expected: type[Any]) -> None:
        self.garbage = 0
        self._folder, self._pattern = folder, pattern
        self._decode = msgspec.msgpack.Decoder(expected).decode
        self._lock = threading.Lock()
        self._closing = False
        self._connected: set[Path] = set()
        self._socket = open_socket("streams", zmq.SUB)
        self._socket.set(zmq.RCVHWM, SUBSCRIBER_BACKLOG)
        self._socket.subscribe(b"")
        with self._socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_CLOSED) as monitor:
            self._connect()
            _await_attempts(monitor, len(self._connected))
            self._socket.disable_monitor()

    def take(self, timeout: float = 0.0) -> list[Any]:
        """What has arrived, oldest first. Waits up to `timeout` seconds if that is nothing."""
        deadline = monotonic() + timeout
        with self._lock:
            while not self._closing:
                if monotonic() > self._next_search:
                    self._connect()
                samples = self._drain()
                left = deadline - monotonic()
                if samples or left <= 0:
                    return samples
                self._socket.poll(int(1000 * min(left, self._POLL_INTERVAL)) + 1)
        return []

    def fileno(self) -> int:
        """After a `take`, this becomes readable when there is more."""
        return self._socket.fileno()

    def close(self) -> None:
        self._closing = True
        with self._lock:
            self._socket.close()

    def _connect(self) -> None:
        self._next_search = monotonic() + self._POLL_INTERVAL
        paths = self._folder.glob(self._pattern) if "*" in self._pattern else [self._folder / self._pattern]
        for path in set(paths) - self._connected:
            self._socket.connect(f"ipc://{path}")
            self._connected.add(path)

    def _drain(self) -> list[Any]:
        samples = []
        for _ in range(SUBSCRIBER_BACKLOG):
            if not _get(self._socket, _EVENTS):
                break
            sample = _receive(self._socket, _NOBLOCK)
            try:
                check_size("a sample", len(sample), MAX_SAMPLE)
                samples.append(self._decode(sample))
            except GARBAGE:
                self.garbage += 1
        return samples


def _await_attempts(monitor: Socket, count: int) -> None:
    """ZeroMQ connects in the background, and what is published meanwhile would be lost."""
    settled: set[bytes] = set()
    deadline = monotonic() + 0.5
    while len(settled) < count and monitor.poll(max(0, int(1000 * (deadline - monotonic())))):
        settled.add(monitor.recv_multipart()[1])
