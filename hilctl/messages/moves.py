"""Plain moves, and what preflight makes of a run."""

from typing import Any, TypeAlias

from msgspec import Struct

from hilctl.geometry.poses import pose_numbers
from hilctl.messages import Packed, Triple


class MoveTo(Struct, tag=True):
    """To a pose in the base frame, a position alone, or a saved pose by its name."""

    pose: Any
    speed: float = 0.1
    """The tool's greatest, in m/s."""
    straight: bool = True
    """Otherwise the joints take the shortest way that is free, and no faster than an approach."""
    joints: list[float] = []
    """Those at which a saved pose was taken."""

    def __post_init__(self) -> None:
        self.pose = self.pose if isinstance(self.pose, str) else pose_numbers(self.pose)


class MoveBy(Struct, tag=True):
    """In a straight line by an `offset` in m, and a `turn` about the tool point, as a rotation vector."""

    offset: Any = (0.0, 0.0, 0.0)
    frame: str = "base"
    """Or `tool`: whose axes both are along."""
    turn: Any = (0.0, 0.0, 0.0)
    speed: float = 0.1


class MoveJoints(Struct, tag=True):
    """To these joint angles, by the shortest way that is free."""

    q: Any


Move: TypeAlias = MoveTo | MoveBy | MoveJoints


class Started(Struct, kw_only=True):
    run: int
    name: str
    duration: float | None
    """Expected seconds, the approach included; None if it repeats until stopped."""
    approach: float = 0.0
    swapped: bool = False
    """It blended into a run that was under way."""
    notes: list[str] = []
    """What the user should know, such as that the limits slow it down."""


class Preview(Struct, kw_only=True):
    """What a run would do."""

    path: Packed
    """Rows of phase, then the tool's pose."""
    duration: float | None = None
    notes: list[str] = []
    swapped: bool = False
    """It would blend into the run that is under way."""
    objection: str | None = None
    objection_position: Triple | None = None
    needs_confirmation: bool = False
    """The objection is only that a large change of configuration needs a yes."""
