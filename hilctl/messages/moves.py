"""What preflight makes of a run."""

from msgspec import Struct

from hilctl.messages import Packed, Triple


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
