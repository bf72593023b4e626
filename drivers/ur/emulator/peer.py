"""One client's connection to the emulator."""

import socket
from contextlib import suppress

from .robot import EmulatedRobot


class Peer:
    def __init__(self, link: socket.socket, robot: EmulatedRobot, peers: list["Peer"]) -> None:
        self.link, self.robot, self.peers = link, robot, peers
        self._received, self._unsent = bytearray(), bytearray()
        self.cut = False
        link.setblocking(False)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.greet()

    def greet(self) -> None:
        """The client has just connected."""

    def consume(self, received: bytearray) -> int:
        """Act on the first whole message, and return its length; 0 if there is none yet."""
        return len(received)

    def cycle(self) -> None:
        """The robot has made a step."""

    def send(self, data: bytes) -> None:
        self._unsent += data

    def receive(self) -> bool:
        """False once the client has gone."""
        try:
            data = self.link.recv(1 << 16)
        except OSError:
            return False
        self._received += data
        while self._received and (length := self.consume(self._received)):
            del self._received[:length]
        return bool(data) and len(self._received) < 1 << 20

    def flush(self) -> bool:
        """False if the link is cut, or the client has long stopped reading."""
        if self._unsent:
            with suppress(OSError):
                del self._unsent[: self.link.send(self._unsent)]
        return len(self._unsent) < 1 << 22 and not self.cut


class LinePeer(Peer):
    def answer(self, line: str) -> str:
        raise NotImplementedError

    def consume(self, received: bytearray) -> int:
        if length := received.find(b"\n") + 1:
            self.send(self.answer(received[:length].decode(errors="replace").strip()).encode())
        return length
