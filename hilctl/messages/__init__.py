"""What the processes of a cell say to each other: one module for each process that answers.

Importing these loads no numpy. Numbers are SI, vectors are along the base's axes, a pose is a
position then `quat_xyzw`, and a stamp is seconds on this machine's monotonic clock.
"""

from typing import ClassVar, Generic, TypeVar

from msgspec import Struct

Reply = TypeVar("Reply")

Triple = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
Six = tuple[float, float, float, float, float, float]

LEASE = 1.0
"""Seconds for which a request for motion stays valid while nobody works on it, or nobody waits for it."""


class Request(Struct, Generic[Reply], tag=True):
    """A question with one answer, of type `Reply`. It travels under its class's name."""

    patience: ClassVar[float] = 2.0
    """Seconds without an answer or a sign of work, after which the asker gives up."""
    moves: ClassVar[bool] = False
    """It can move the arm or the fingers, so the bus lets it outlive neither a stop nor `LEASE`."""
    plans: ClassVar[bool] = False
    """Its handler may be a long preflight, for which requests that move go on waiting."""

    @property
    def service(self) -> str:
        """The process that answers. Most requests name it in a class variable."""
        raise NotImplementedError


class Motion:
    """Marks a request for motion."""

    patience: ClassVar[float] = 2 * LEASE
    moves: ClassVar[bool] = True
    plans: ClassVar[bool] = True


class Ping(Request[None]):
    """Answered by the bus itself, whenever the process looks for requests."""

    process: str

    @property
    def service(self) -> str:
        return self.process


class Packed:
    """An array. Its bytes travel in a frame of their own, so that a large one is never copied."""

    __slots__ = ("data", "shape")

    def __init__(self, shape: list[int], data: memoryview) -> None:
        self.shape = shape
        self.data = data
        """Little-endian float64, in row order; or a file's bytes, where a message says so."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Packed) and self.shape == other.shape and self.data == other.data

    def __repr__(self) -> str:
        return f"Packed(shape={self.shape})"
