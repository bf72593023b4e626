"""The `[arm.options]` of a simulated arm."""

from typing import Annotated, Literal

from msgspec import Meta, field

from hilctl.config import Angle, Section
from hilctl.messages import Triple
from hilctl.messages.sim import BOX_STIFFNESS, Shape

Level = Literal["ideal", "typical", "poor"]
Share = Annotated[float, Meta(ge=0, le=10)]
Mass = Annotated[float, Meta(ge=0, le=50)]


class Thing(Section):
    """The arguments of `cell.scene.add`."""

    size: Triple
    at: list[float]
    mass: float | None = None
    stiffness: float = BOX_STIFFNESS
    shape: Shape = "box"
    hole: float | None = None
    slide: Triple | None = None
    hinge: Triple | None = None
    resistance: float = 0.0


class SimOptions(Section, kw_only=True):
    start: list[Angle] | None = None
    """The joints at the start; by default the arm's home."""
    realism: Level = "typical"
    seed: Annotated[int, Meta(ge=0)] = 0
    noise: Share = 1.0
    friction: Share = 1.0
    latency: Annotated[float, Meta(ge=0, le=0.1)] = 0.002
    lag: Annotated[float, Meta(ge=0.01, le=0.2)] = 0.03
    """Of a position servo."""
    table_friction: Annotated[float, Meta(gt=0, le=2)] = 0.3
    gripper: bool = True
    object_width: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """Of what stands between the fingers whenever they close; 0 for nothing."""
    object_mass: Mass = 0.0
    tool_mass: Mass | None = None
    """What the tool really weighs, where the configured mass is to be wrong."""
    scene: dict[str, Thing] = field(default_factory=dict)
    """What stands there from the start, by name."""
