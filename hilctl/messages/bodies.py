"""To control, from the user's own camera code. Times are ages, so they hold on any machine's clock."""

from typing import Annotated, ClassVar

from msgspec import Meta

from hilctl.messages import Request
from hilctl.messages.trackers import Seven

Age = Annotated[float, Meta(ge=0)]
"""Seconds since the picture was taken."""


class SetBody(Request[None]):
    """Where a body is, in the base frame. It counts as lost once the pose is `timeout` seconds old."""

    service: ClassVar[str] = "control"
    name: Annotated[str, Meta(pattern=r"^[^/\x00-\x1f]{1,64}\Z")]
    pose: Seven
    age: Age = 0.0
    timeout: Annotated[float, Meta(gt=0)] = 0.5


class GetToolPose(Request[Seven]):
    """`T_base_tool` as it was measured a moment ago, for a camera that the tool carries."""

    service: ClassVar[str] = "control"
    age: Age
