"""The answering end of requests."""

import fcntl
import logging
import math
import os
import select
import socket
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, cast

import msgspec
import zmq

from hilctl.errors import HilctlError, InputError, RefusedError
from hilctl.link import Service
from hilctl.messages import LEASE, Ping, Request

from . import wire
from .presence import FIRST_TICKET, HANDLING, PLANNING, SERVING, Presence
from .sockets import bind, open_socket

log = logging.getLogger(__name__)


class Call(NamedTuple):
    """A request that waits for its answer."""

    ticket: int
    request: Request[Any]
    asker: wire.Frame | None
    """None if it came by letter: nobody waits then."""
    stamp: float | None


class Server:
    """It belongs to one thread, but a handler may report progress from any one thread at a time."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self.garbage = 0
        """How many requests could not be read."""
        wire.request_types.cache_clear()
        for kind in wire.request_types(name).values():
            msgspec.msgpack.Decoder(kind)  # analyses the type now, and not in a tick
        folder.mkdir(mode=0o700, exist_ok=True)
        self._presence = Presence(folder, name, create=True)
        if not self._presence.hold(SERVING):
            pid = self._presence.signature().decode(errors="replace")
            self._presence.close()
            raise RefusedError(f"{name} is already running for this HILCTL_HOME, as process {pid}")
        self._presence.sign()
        self._folder = os.open(folder, os.O_RDONLY)
        fcntl.flock(self._folder, fcntl.LOCK_SH)  # keeps systemd from tidying away a long-lived cell

        self._socket = open_socket("requests", zmq.ROUTER)
        self._socket.set(zmq.MAXMSGSIZE, wire.MAX_ARRAY)
        bind(self._socket, folder / f"{name}.ask")
        self._letterbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        (folder / f"{name}.late").unlink(missing_ok=True)
        self._letterbox.bind(str(folder / f"{name}.late"))
        self._poller = select.poll()
        self.descriptors = (self._socket.fileno(), self._letterbox.fileno())
        """Once `receive` has returned None, one of these becomes readable when there is more."""
        for descriptor in self.descriptors:
            self._poller.register(descriptor, select.POLLIN)
        self._drained = False
        """ZeroMQ signals its descriptor only for what arrives after the socket was seen empty."""
        self._depth = 0
        """A long handler may serve other requests while it waits."""
        self._stops_done: deque[int] = deque(maxlen=64)
        self._stopped_at = -math.inf

    def serve(self, service: Service, timeout: float = 0.0) -> bool:
        """Answer one request, waiting up to `timeout` seconds for it. Says whether one came."""
        if timeout <= 0 and self._drained and not self._poller.poll(0):
            return False
        deadline = monotonic() + timeout
        while (call := self.receive()) is None:
            left = deadline - monotonic()
            if left <= 0 or (self._drained and not self._poller.poll(1000 * left)):
                return False
        self._answer(service, call)
        return True

    def receive(self) -> Call | None:
        """Read one message. None if there is none, or it is garbage, withdrawn or too late."""
        self._drained = False
        if self._letterbox.fileno() in dict(self._poller.poll(0)):
            return self._read(None, wire.open_letter(self._letterbox.recv(wire.MAX_SAMPLE)))
        if cast(int, self._socket.get(zmq.EVENTS)) & zmq.POLLIN:
            asker, *frames = (frame.buffer for frame in self._socket.recv_multipart(copy=False))
            return self._read(asker, frames)
        self._drained = True
        return None

    def send(self, call: Call, kind: wire.Kind, body: Any) -> None:
        self._send(call.asker, call.ticket, kind, body)

    def awaited(self, ticket: int) -> bool:
        return ticket < FIRST_TICKET or self._presence.held(ticket)

    def stay_busy(self) -> None:
        """For a relay: askers keep waiting, and the far end decides when patience has run out."""
        self._presence.hold(HANDLING)
        self._presence.hold(PLANNING)

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.close()
            self._letterbox.close()
            self._presence.close()
            os.close(self._folder)

    def _answer(self, service: Service, call: Call) -> None:
        if isinstance(call.request, Ping):
            self.send(call, "reply", None)
            return
        self._presence.hold(HANDLING)
        if call.request.plans:
            self._presence.hold(PLANNING)
        self._depth += 1
        try:
            self.send(call, "reply", service.handle(call.request, partial(self._report, call)))
        except HilctlError as error:
            self.send(call, "error", wire.ErrorReply.of(error))
        except Exception as error:
            failed = f"{self.name} failed on {type(call.request).__name__}"
            log.exception(failed)
            bug = HilctlError(f"{failed} with {error!r}; `hilctl up` shows where")
            self.send(call, "error", wire.ErrorReply.of(bug))
        finally:
            self._depth -= 1
            if not self._depth:
                self._presence.release(PLANNING)
                self._presence.release(HANDLING)

    def _report(self, call: Call, doing: str) -> None:
        """Raises, to end the work on a move that nobody waits for any more."""
        if call.request.moves and not self.awaited(call.ticket):
            raise self._expired()
        self.send(call, "progress", doing)

    def _expired(self) -> RefusedError:
        return RefusedError(
            f"this request to {self.name} was held up for over {LEASE:g} s, so it is cancelled; ask again"
        )

    def _send(self, asker: wire.Frame | None, ticket: int, kind: wire.Kind, body: Any) -> None:
        if asker is not None:
            self._drained = False  # sending can use up the descriptor's signal
            self._socket.send_multipart([asker, *wire.encode(ticket, kind, body)], copy=False)

    def _read(self, asker: wire.Frame | None, frames: Sequence[wire.Frame]) -> Call | None:
        header = None
        try:
            header = wire.decode_header(frames)
            if self._still_wanted(header):
                request = wire.decode_request(header, frames, self.name)
                return Call(header.ticket, request, asker, header.stamp)
        except HilctlError as error:
            self.garbage += isinstance(error, InputError)
            if header:
                self._send(asker, header.ticket, "error", wire.ErrorReply.of(error))
        return None

    def _still_wanted(self, header: wire.MessageHeader) -> bool:
        """Raises for a request for motion that has come too late, since its asker may still be waiting."""
        if header.kind in wire.ALWAYS_CARRIED_OUT:
            if header.ticket >= FIRST_TICKET and header.ticket in self._stops_done:
                return False  # it came by the socket and by the letterbox
            self._stops_done.append(header.ticket)
            self._stopped_at = monotonic()
            return True
        if header.stamp is None:
            return self.awaited(header.ticket)
        if header.stamp < self._stopped_at:
            raise RefusedError("the arm was stopped since this was asked for, so it stays still")
        if not self.awaited(header.ticket):
            raise self._expired()
        return True
