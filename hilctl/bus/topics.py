"""Every stream of a cell, and what is recorded of it."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from hilctl.errors import NotFoundError
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.cameras import Picture
from hilctl.messages.control import Status
from hilctl.messages.trackers import Poses

STATUS_RATE = 100


class Topic(NamedTuple):
    """One stream: its message, the kind of process that publishes it, and how often."""

    type: type[Struct]
    publisher: str
    rate: str
    channels: Mapping[str, str] = {}
    """What run logs and flight records keep of it: each channel's name, and the field that holds it."""
    in_takes: Mapping[str, str] = {}
    """Likewise, what takes keep of it."""


def _fields(*same: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in same} | renamed


_MEASURED = _fields("position", "quat_xyzw", "gripper", "wrench", joints="q", grasping="grasp_reading")

TOPICS = {
    "state": Topic(ArmState, "arm", "the cell's rate", _MEASURED, _MEASURED),
    "setpoint": Topic(
        Setpoint,
        "control",
        "the cell's rate",
        _fields("reference_pose", "target_pose", "phase", "yielding", "approach", "correction")
        | _fields(reference_joints="reference_q", target_joints="target_q", commanded_joints="q"),
        _fields("reference_pose", commanded_joints="q", commanded_gripper="grip_width"),
    ),
    "status": Topic(Status, "control", f"{STATUS_RATE} Hz", in_takes=_fields("steering", "intervention")),
    "poses": Topic(Poses, "tracker", "each tracker's own"),
    "pictures": Topic(Picture, "camera", "each camera's own"),
}
DEVICES = ("tracker", "camera")
"""The kinds of publisher that a cell may have several of."""
BRIDGED = [name for name, topic in TOPICS.items() if topic.publisher != "camera"]
"""What every machine of a cell hears. Pictures stay on teach's, where the cameras are."""


def find_topic(name: str) -> Topic:
    if name not in TOPICS:
        raise NotFoundError(f"there is no topic {name!r}; the topics are {', '.join(TOPICS)}")
    return TOPICS[name]


def stream_name(topic: str, source: str | None) -> str:
    """`state`, or `poses.NAME`: each tracker and each camera has a stream of its own."""
    if (find_topic(topic).publisher in DEVICES) != (source is not None):
        raise NotFoundError(f"topic {topic!r} has no source {source!r}; only a tracker or camera is one")
    return topic if source is None else f"{topic}.{source}"
