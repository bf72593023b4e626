"""What bridges say to each other. Stamps and leases are on the clock of the arm's machine."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import TypeAlias

import msgspec
from msgspec import Struct

from hilctl.bus import wire
from hilctl.config import CellConfig
from hilctl.errors import InputError
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.control import Status
from hilctl.messages.trackers import Poses


class Beat(Struct, tag=True, kw_only=True):
    """Sent to the arm's machine ten times a second, and answered at once."""

    cell: str
    sent: float
    """On the sender's own clock."""
    echo: float = 0.0
    """The `sent` of the beat that this answers."""
    lease: float | None = None
    """Until then, `wanted` may be carried out. None while the sender does not yet know the time."""
    wanted: list[int] = []


class Batch(Struct, tag=True, omit_defaults=True):
    """One field for each topic."""

    state: list[ArmState] = []
    setpoint: list[Setpoint] = []
    status: list[Status] = []
    poses: list[Poses] = []


class RelayedRequest(Struct, tag="Ask"):
    """The frames of a request follow."""

    service: str
    lease: float


class RelayedAnswer(Struct, tag="Answer"):
    """The frames of an answer follow."""

    ticket: int


Packet: TypeAlias = Beat | Batch | RelayedRequest | RelayedAnswer

_DECODER = msgspec.msgpack.Decoder(Packet)


def decode(frames: Sequence[wire.Frame]) -> Packet:
    try:
        wire.check_size("a packet", len(frames[0]), wire.MAX_BODY)
        packet: Packet = _DECODER.decode(frames[0])
    except wire.GARBAGE as error:
        raise InputError(f"a packet is damaged: {error}") from None
    return packet


def fingerprint(config: CellConfig) -> str:
    """Equal on machines that read the same cell file, wherever it lies and whatever `--host` says."""
    arm = msgspec.structs.replace(config.arm, host=None, model=Path(config.arm.model).name)
    shared = msgspec.to_builtins([wire.VERSION, msgspec.structs.replace(config, arm=arm)], order="sorted")
    return sha256(repr(shared).encode()).hexdigest()[:16]
