"""What the simulated arm's process answers: the hand that guides, holds and pushes it, and the scene."""

from typing import ClassVar, Literal

from msgspec import Struct

from hilctl.messages import Motion, Packed, Quaternion, Request, Six, Triple

BOX_STIFFNESS = 20_000.0

Shape = Literal["box", "cylinder", "ball"]


class SimRequest:
    service: ClassVar[str] = "arm"


class MoveHand(Motion, SimRequest, Request[None]):
    """Grip the tool if the hand does not yet, reach a place, and follow a path from there."""

    seconds: float | None = None
    """For the reach. By default it goes at an easy pace."""
    offset: Triple = (0.0, 0.0, 0.0)
    """Without a path, the place to reach, from where the hand is."""
    path: Packed | None = None
    """Rows of rising time and a pose, or of time and a position."""
    stay: float | None = None
    """Seconds to keep hold at the end. None keeps hold until `ReleaseHand`."""
    link: int | None = None
    """The link to grip, in place of the tool."""


class PressHand(Motion, SimRequest, Request[None]):
    force: Triple
    link: int | None = None


class HangLoad(Motion, SimRequest, Request[None]):
    mass: float


class ReleaseHand(SimRequest, Request[None]):
    """Let go and stop pressing. A hung load stays."""


class HandState(Struct):
    gripping: bool
    remaining: float
    """Seconds until the hand has done what it was told."""
    force: float
    peak_force: float


class GetHand(SimRequest, Request[HandState]):
    pass


class AddBox(SimRequest, Request[None]):
    name: str
    size: Triple
    pose: list[float]
    """Of its centre: three or seven numbers."""
    mass: float | None = None
    """None for a fixed box."""
    stiffness: float = BOX_STIFFNESS
    """N/m at each point where the arm touches it."""
    shape: Shape = "box"
    hole: float | None = None
    """The diameter of a round hole through a fixed box, along its z axis."""
    slide: Triple | None = None
    """For a drawer: its whole travel, in its own frame."""
    hinge: Triple | None = None
    """For a door: a point of the hinge, in its own frame. It turns about its z axis."""
    resistance: float = 0.0
    """N of friction against either."""


class PlaceBox(SimRequest, Request[None]):
    name: str
    pose: list[float]


class RemoveBox(SimRequest, Request[None]):
    name: str


class BoxState(Struct):
    position: Triple
    quat_xyzw: Quaternion
    force: float
    """N between the box and the arm, or what the arm holds."""
    peak_force: float
    """The greatest since the box was added or placed."""
    held: bool
    opening: float = 0.0
    """m that a drawer has slid, or rad that a door has turned."""


class GetBox(SimRequest, Request[BoxState]):
    name: str


class ListBoxes(SimRequest, Request[list[str]]):
    pass


class DescribeScene(SimRequest, Request[list[AddBox]]):
    """Every box, at the pose where it was last put."""


class SceneObject(Struct):
    """As it was added, and as it is now."""

    spec: AddBox
    state: BoxState


class GetSceneObjects(SimRequest, Request[list[SceneObject]]):
    pass


class SetBias(SimRequest, Request[None]):
    """Add this to the wrench that the arm reports, in place of the last."""

    wrench: Six
