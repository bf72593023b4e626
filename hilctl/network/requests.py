"""Requests between machines. One that was held up on the way is never carried out late."""

import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from queue import SimpleQueue
from time import monotonic
from typing import Any

from hilctl.bus import Bus, wire
from hilctl.bus.server import Call, Server
from hilctl.errors import HilctlError, InputError, NoAnswerError, RefusedError
from hilctl.messages import Request

from .clock import restamp
from .packets import RelayedAnswer, RelayedRequest
from .session import LEASE, MachineSession

MAX_WORKERS = 64
MARGIN = 0.25
"""Seconds that cover the error of the clocks, and the far side's delay in withdrawing a request."""


@dataclass
class _Pending:
    server: Server
    call: Call
    session: MachineSession
    expires: float


class Outgoing:
    """Stands in for the processes of other machines, under their own names."""

    def __init__(self, bus: Bus, routes: dict[str, str]) -> None:
        """`routes` gives, for each process, the machine to send its requests to."""
        self._routes = routes
        self.servers = [bus.server(name) for name in routes]
        for server in self.servers:
            server.stay_busy()
        self._tickets = count(1)
        self._pending: dict[int, _Pending] = {}
        self._undelivered: dict[Server, Call] = {}
        """The last stop for each process that could not be reached. It goes out when it can."""

    def forward(self, sessions: dict[str, MachineSession]) -> None:
        for server in self.servers:
            session = sessions.get(self._routes[server.name])
            if session and session.up and (stop := self._undelivered.pop(server, None)):
                self._send(server, stop._replace(asker=None), session)
            while call := server.receive():
                if session and session.up:
                    self._send(server, call, session)
                else:
                    self._give_up(server, call)
        for ticket, pending in list(self._pending.items()):
            # Only once the lease has run out is it certain that the request will not start after all.
            if pending.session.over and monotonic() > pending.expires + MARGIN:
                del self._pending[ticket]
                self._give_up(pending.server, pending.call)

    def renew(self, session: MachineSession) -> list[int]:
        """The tickets that are still wanted."""
        wanted = []
        for ticket, pending in self._pending.items():
            if pending.session is session and pending.server.awaited(pending.call.ticket):
                pending.expires = monotonic() + LEASE
                wanted.append(ticket)
        return wanted

    def answer(self, session: MachineSession, packet: RelayedAnswer, frames: Sequence[wire.Frame]) -> None:
        if (pending := self._pending.get(packet.ticket)) and pending.session is session:
            kind, body = wire.decode_answer(frames, pending.call.request)
            restamp(body, -session.clock.offset)
            pending.server.send(pending.call, kind, body)
            if kind != "progress":
                del self._pending[packet.ticket]

    def _send(self, server: Server, call: Call, session: MachineSession) -> None:
        ticket = next(self._tickets)
        self._pending[ticket] = _Pending(server, call, session, monotonic() + LEASE)
        stamp = None if call.stamp is None else call.stamp + session.clock.offset
        restamp(call.request, session.clock.offset)
        frames = wire.encode(ticket, type(call.request).__name__, call.request, stamp)
        session.send(RelayedRequest(server.name, session.grant_lease()), frames)

    def _give_up(self, server: Server, call: Call) -> None:
        if wire.always_carried_out(call.request):
            self._undelivered[server] = call
        error = NoAnswerError(
            f"{server.name} is out of reach: there is no link to machine {self._routes[server.name]}; "
            "check the network, and `hilctl up` there"
        )
        server.send(call, "error", wire.ErrorReply.of(error))


class Incoming:
    """Asks this machine's bus on behalf of others, with a thread for each request."""

    def __init__(self, bus: Bus, services: set[str]) -> None:
        self._bus, self._services = bus, services
        self._workers = threading.Semaphore(MAX_WORKERS)
        self._answers: SimpleQueue[tuple[MachineSession, RelayedAnswer, list[wire.Frame]]] = SimpleQueue()
        self.bell, self._bell_push = socket.socketpair()
        """Readable when `flush` has something to send."""

    def begin(self, session: MachineSession, packet: RelayedRequest, frames: Sequence[wire.Frame]) -> None:
        header = wire.decode_header(frames)

        def answer(kind: wire.Kind, body: Any) -> None:
            restamp(body, session.clock.offset)
            self._answers.put((session, RelayedAnswer(header.ticket), wire.encode(header.ticket, kind, body)))
            with suppress(BlockingIOError):
                self._bell_push.send(b"!", socket.MSG_DONTWAIT)

        def check_wanted() -> None:
            if not session.wants(header.ticket, packet.lease):
                raise NoAnswerError(f"the link from machine {session.machine} held this request up too long")

        try:
            if packet.service not in self._services:
                raise InputError(f"{packet.service[:80]!r} is no process that can be reached from there")
            request = wire.decode_request(header, frames, packet.service)
            if request.service != packet.service:
                raise InputError(f"this {header.kind} is not for {packet.service}")
            stopping = wire.always_carried_out(request)
            if not stopping:
                check_wanted()
            if not (counted := self._workers.acquire(blocking=False)) and not stopping:
                raise RefusedError(f"{MAX_WORKERS} requests from other machines are waiting; try again later")
        except HilctlError as error:
            answer("error", wire.ErrorReply.of(error))
            return
        stamp = None if header.stamp is None else header.stamp - session.clock.offset
        work = (request, stamp, answer, None if stopping else check_wanted, counted)
        threading.Thread(target=self._carry_out, args=work, daemon=True).start()

    def flush(self) -> None:
        with suppress(BlockingIOError):
            self.bell.recv(4096, socket.MSG_DONTWAIT)
        while not self._answers.empty():
            session, packet, frames = self._answers.get()
            session.send(packet, frames)

    def _carry_out(
        self,
        request: Request[Any],
        stamp: float | None,
        answer: Callable[[wire.Kind, Any], None],
        check_wanted: Callable[[], None] | None,
        counted: bool,
    ) -> None:
        try:
            answer("reply", self._bus.ask(request, partial(answer, "progress"), check_wanted, stamp))
        except HilctlError as error:
            answer("error", wire.ErrorReply.of(error))
        finally:
            if counted:
                self._workers.release()
