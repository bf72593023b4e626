"""The process that joins this machine's bus to the other machines'."""

import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from time import monotonic
from typing import Any

import msgspec
import zmq

from hilctl.bus import Bus, wire
from hilctl.bus.sockets import Socket
from hilctl.bus.topics import BRIDGED
from hilctl.config import USER, CellConfig
from hilctl.errors import InputError

from . import packets
from .clock import restamp
from .keys import read_keys
from .packets import Batch, Beat, RelayedAnswer, RelayedRequest
from .placement import places
from .requests import Incoming, Outgoing
from .session import SILENCE, MachineSession
from .transport import Hub, Spoke, endpoint

log = logging.getLogger(__name__)

PERIOD = 0.005
"""The arm's streams travel in batches this long. Poses and requests go at once."""
BEAT = 0.1
REDIAL = 0.25


def serve(config: CellConfig, bus: Bus, name: str) -> None:
    machine = name.removeprefix("bridge.")
    with closing((HubBridge if machine == "arm" else SpokeBridge)(config, bus, machine)) as bridge:
        while not bridge.ready:
            bridge.turn()
        server = bus.server(name)
        while True:
            bridge.turn()
            if call := server.receive():  # only a ping is addressed to a bridge
                server.send(call, "reply", None)


class Bridge(ABC):
    def __init__(self, config: CellConfig, bus: Bus, machine: str) -> None:
        self._config, self._keys, self._cell = config, read_keys(bus.home), packets.fingerprint(config)
        self._sessions: dict[str, MachineSession] = {}
        self._said: dict[str, str] = {}
        self._places = places(config)
        hub = machine == "arm"
        away = {name: place if hub else "arm" for name, place in self._places.items() if place != machine}
        self._outgoing = Outgoing(bus, away)
        self._incoming = Incoming(bus, {name for name in self._places if hub or name not in away})
        self._trackers_away = {
            tracker: bus.publisher("poses", tracker)
            for tracker in config.trackers
            if f"tracker.{tracker}" in away
        }
        self._wakers = [self._incoming.bell.fileno()]
        self._wakers += [descriptor for server in self._outgoing.servers for descriptor in server.descriptors]
        self.ready = hub

    def turn(self) -> None:
        sources: list[Any] = [*self._sockets(), *self._wakers]
        zmq.zmq_poll([(source, zmq.POLLIN) for source in sources], round(1000 * PERIOD))
        self._exchange()
        self._outgoing.forward(self._sessions)
        self._incoming.flush()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _sockets(self) -> list[Socket]: ...

    @abstractmethod
    def _exchange(self) -> None:
        """Read from the network, look after the sessions, and send this machine's samples."""

    @abstractmethod
    def _on_beat(self, session: MachineSession, beat: Beat) -> None: ...

    @abstractmethod
    def _on_samples(self, session: MachineSession, samples: Batch) -> None: ...

    def _dispatch(self, session: MachineSession, frames: Sequence[wire.Frame]) -> None:
        with suppress(InputError):
            match packet := packets.decode(frames):
                case Beat():
                    session.heard = monotonic()
                    self._on_beat(session, packet)
                case Batch() if session.up:
                    self._on_samples(session, packet)
                case RelayedRequest():
                    self._incoming.begin(session, packet, frames[1:])
                case RelayedAnswer():
                    self._outgoing.answer(session, packet, frames[1:])

    def _accept(self, session: MachineSession, beat: Beat, timed: bool) -> None:
        if beat.cell != self._cell:
            self._say(session.machine, "has another cell file or version of hilctl; give both the same")
        elif timed and beat.lease is not None:
            session.renew(beat.lease, beat.wanted)
            session.established = self.ready = True
            self._say(session.machine, "is linked")

    def _beat(self, session: MachineSession, timed: bool, echo: float = 0.0) -> None:
        lease, wanted = (session.grant_lease(), self._outgoing.renew(session)) if timed else (None, [])
        session.send(Beat(cell=self._cell, sent=monotonic(), echo=echo, lease=lease, wanted=wanted))

    def _say(self, machine: str, news: str) -> None:
        if self._said.get(machine) != news:
            self._said[machine] = news
            log.warning("machine %s %s", machine, news)


class HubBridge(Bridge):
    """On the arm's machine. It takes no sample from the network but a machine's own trackers' poses."""

    def __init__(self, config: CellConfig, bus: Bus, machine: str) -> None:
        super().__init__(config, bus, machine)
        self._streams = {topic: bus.subscribe(topic) for topic in BRIDGED}
        self._next_batch = 0.0
        self._names: dict[str, bytes] = {}
        self._retired: deque[bytes] = deque(maxlen=256)
        self._hub = Hub(config, self._keys)

    def close(self) -> None:
        self._hub.close()

    def _sockets(self) -> list[Socket]:
        return self._hub.sockets

    def _exchange(self) -> None:
        for machine, name, frames in self._hub.receive():
            if name not in self._retired:
                if name != self._names.get(machine):
                    self._retire(machine)
                    self._names[machine] = name
                    self._sessions[machine] = MachineSession(machine, partial(self._hub.send, name))
                self._dispatch(self._sessions[machine], frames)
        for machine, session in list(self._sessions.items()):
            if session.over or monotonic() - session.heard > SILENCE:
                self._retire(machine)
                self._say(machine, "is out of reach")
        if monotonic() >= self._next_batch:
            self._next_batch = monotonic() + PERIOD
            self._send_samples(Batch(**{topic: stream.take() for topic, stream in self._streams.items()}))

    def _send_samples(self, samples: Batch) -> None:
        for machine, session in self._sessions.items():
            poses = [frame for frame in samples.poses if self._place_of(frame.tracker) != machine]
            if session.up and (batch := msgspec.structs.replace(samples, poses=poses)) != Batch():
                session.send(batch)

    def _retire(self, machine: str) -> None:
        if session := self._sessions.pop(machine, None):
            session.over = True
            self._retired.append(self._names.pop(machine))

    def _on_beat(self, session: MachineSession, beat: Beat) -> None:
        self._accept(session, beat, timed=True)
        self._beat(session, timed=True, echo=beat.sent)

    def _on_samples(self, session: MachineSession, samples: Batch) -> None:
        for frame in samples.poses:
            if self._place_of(frame.tracker) == session.machine:
                self._trackers_away[frame.tracker].send(frame)

    def _place_of(self, tracker: str) -> str | None:
        return self._places.get(f"tracker.{tracker}")


class SpokeBridge(Bridge):
    """On every other machine. It alone converts between the two clocks."""

    def __init__(self, config: CellConfig, bus: Bus, machine: str) -> None:
        super().__init__(config, bus, machine)
        self._address = endpoint(config)
        self._publishers = {topic: bus.publisher(topic) for topic in BRIDGED if topic != "poses"}
        self._trackers = [
            bus.subscribe("poses", name) for name in config.trackers.keys() - self._trackers_away
        ]
        self._trackers_away[USER] = bus.publisher("poses", USER)
        self._wakers += [tracker.fileno() for tracker in self._trackers]
        self._dial()

    def close(self) -> None:
        self._spoke.close()

    def _sockets(self) -> list[Socket]:
        return self._spoke.sockets

    def _dial(self) -> None:
        self._spoke = Spoke(self._config, self._keys, self._address)
        self._sessions["arm"] = MachineSession("arm", self._spoke.send)
        self._dialled = self._next_beat = monotonic()

    def _exchange(self) -> None:
        session = self._sessions["arm"]
        for frames in self._spoke.receive():
            self._dispatch(session, frames)
        session.over |= self._spoke.broken or monotonic() - session.heard > SILENCE
        if session.over and monotonic() - self._dialled > REDIAL:
            self._say("arm", self._trouble(session))
            self._spoke.close()
            self._dial()
        elif self._spoke.connected and monotonic() >= self._next_beat:
            self._next_beat = monotonic() + (BEAT if session.clock.settled else BEAT / 10)
            self._beat(session, timed=session.clock.settled)
        poses = [frame for tracker in self._trackers for frame in tracker.take()]
        if poses and session.up:
            for frame in poses:
                restamp(frame, session.clock.offset)
            session.send(Batch(poses=poses))

    def _trouble(self, session: MachineSession) -> str:
        if self._spoke.refused:
            return "refuses this machine's key; add it to the cell file there, and start that again"
        if self._spoke.broken and not session.established:
            return (
                f"hangs up at {self._address}; check that machines.arm.key is what `hilctl keys` prints there"
            )
        return f"is out of reach at {self._address}; trying again"

    def _on_beat(self, session: MachineSession, beat: Beat) -> None:
        was_settled = session.clock.settled
        session.clock.observe(beat.echo, beat.sent, monotonic())
        if session.clock.settled and not was_settled:
            self._beat(session, timed=True)
        self._accept(session, beat, timed=session.clock.settled)

    def _on_samples(self, session: MachineSession, samples: Batch) -> None:
        for topic in BRIDGED:
            for sample in getattr(samples, topic):
                restamp(sample, -session.clock.offset)
                publisher = self._publishers.get(topic) or self._trackers_away.get(sample.tracker)
                if publisher:
                    publisher.send(sample)
