"""The asking end of requests."""

import os
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import zmq

from hilctl.errors import NoAnswerError, RefusedError
from hilctl.link import Progress
from hilctl.messages import LEASE, Ping, Request

from . import wire
from .presence import FIRST_TICKET, HANDLING, PLANNING, SERVING, Presence, holds
from .sockets import Socket, open_socket

POLL_INTERVAL = 0.05
"""Seconds between looks at whether the process is still there."""


class Ticket:
    """An asker's lock. That of a request for motion expires unless it is renewed, and then for good."""

    def __init__(self, presence: Presence, number: int, expires: bool) -> None:
        self._presence, self._number = presence, number
        self._until = monotonic() + LEASE if expires else None
        presence.hold(number, self._until)

    def renew(self) -> None:
        if self._until is not None and (now := monotonic()) < self._until:
            self._until = now + LEASE
            self._presence.hold(self._number, self._until)


class Asker:
    """Each request has a socket to itself, so threads never wait for each other."""

    def __init__(self, folder: Path, home: Path) -> None:
        self._folder, self._home = folder, home
        self._idle: dict[str, list[Socket]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def ask(
        self, request: Request[Any], progress: Progress, waiting: Callable[[], None] | None, stamp: float
    ) -> Any:
        name = request.service
        number = FIRST_TICKET + (int.from_bytes(os.urandom(8)) >> 3)
        frames = wire.encode(number, type(request).__name__, request, stamp if request.moves else None)
        if "/" in name or not name.isprintable() or len(name) > 60 or not holds(self._folder, name):
            raise self._absent(name)
        with closing(Presence(self._folder, name)) as presence:
            ticket = Ticket(presence, number, expires=request.moves)
            line = self._borrow(name)
            try:
                line.send_multipart(frames, copy=False)
                outcome, answer = self._await_answer(line, presence, ticket, request, progress, waiting)
            except BaseException:
                line.close()
                if wire.always_carried_out(request):
                    self._leave_letter(name, frames)
                raise
        if outcome == "error":
            line.close()  # if that was garbage, more may follow
            raise answer.exception()
        self._give_back(name, line)
        return answer

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                for line in self._idle.popitem()[1]:
                    line.close()

    def _await_answer(
        self,
        line: Socket,
        presence: Presence,
        ticket: Ticket,
        request: Request[Any],
        progress: Progress,
        waiting: Callable[[], None] | None,
    ) -> tuple[str, Any]:
        name, server = request.service, presence.signature()
        # Whoever stops the arm has other means to try, and must not be kept waiting.
        prompt = isinstance(request, Ping) or wire.always_carried_out(request)
        deadline = monotonic() + request.patience
        while not self._closed:
            overdue = monotonic() > deadline  # before the poll, in case this process was the one to stall
            gone = not presence.held(SERVING) or presence.signature() != server
            if line.poll(int(1000 * POLL_INTERVAL)):
                frames = [frame.buffer for frame in line.recv_multipart(copy=False)]
                outcome, answer = wire.decode_answer(frames, request)
                if outcome != "progress":
                    return outcome, answer
                ticket.renew()
                progress(answer)
                deadline = monotonic() + request.patience
            elif gone:
                raise NoAnswerError(f"{name} ended before it answered; `hilctl recover` starts it again")
            elif not prompt and presence.working(PLANNING if request.moves else HANDLING):
                ticket.renew()
                deadline = monotonic() + request.patience
            elif overdue and request.moves and presence.working():
                raise RefusedError(
                    f"{name} is busy, and a request for motion may wait only {LEASE:g} s; ask again"
                )
            elif overdue:
                raise NoAnswerError(
                    f"{name} has not answered for {request.patience:g} s; "
                    "if it stays frozen, `hilctl recover` starts it again"
                )
            if waiting:
                waiting()
        raise NoAnswerError("this connection to the cell has been closed")

    def _absent(self, name: str) -> NoAnswerError:
        if holds(self._folder, "supervisor"):
            return NoAnswerError(
                f"{name} is not running in this cell; if it has died, `hilctl recover` starts it again"
            )
        return NoAnswerError(f"no cell is running for {self._home}; start one with `hilctl up`")

    def _leave_letter(self, name: str, frames: Sequence[wire.Frame]) -> None:
        """ZeroMQ sends nothing before a handshake, which a frozen process does not give. A datagram
        waits for it in the kernel, even after this process has ended."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as post, suppress(OSError):
            post.sendto(wire.seal_letter(frames), socket.MSG_DONTWAIT, str(self._folder / f"{name}.late"))

    def _borrow(self, name: str) -> Socket:
        with self._lock:
            if self._closed:
                raise NoAnswerError("this connection to the cell has been closed")
            if self._idle.get(name):
                return self._idle[name].pop()
        line = open_socket("requests", zmq.DEALER)
        line.connect(f"ipc://{self._folder / name}.ask")
        return line

    def _give_back(self, name: str, line: Socket) -> None:
        with self._lock:
            if self._closed:
                line.close()
            else:
                self._idle.setdefault(name, []).append(line)
