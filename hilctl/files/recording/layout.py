"""Which ROS message carries each channel, and a chunk of such messages as one numpy array.

All records of a topic have the same size, and differ only in their stamps and numbers. So `rosbags` and
`mcap` encode one of them, and numpy fills in copies of it. Decoding each would put over a second between
a 30 s take and its run; `benchmarks/file_io.py` compares the two ways.
"""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from mcap import records
from mcap.data_stream import RecordBuilder
from numpy.typing import NDArray

from hilctl.trajectory import CHANNELS, Array

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

VERSION = 2
LIBRARY = "hilctl recording "
"""The MCAP header's `library` is this, then the version."""
MAGIC = b"\x89MCAP0\r\n"
METADATA = "hilctl"
SPAN = "hilctl.span"
TIME_ORIGIN = "hilctl.time_origin"
"""Names a metadata record: seconds to add to stamps that would not have fitted a ROS time."""
FURTHER = "/channels/"
"""The topic of a further channel is this, then its name."""


class RosTopic(NamedTuple):
    """A topic in the file. It carries one channel, or both of a pose's."""

    name: str
    kind: str
    """The ROS message type, without its `/msg`."""

    @property
    def type(self) -> str:
        return self.kind.replace("/", "/msg/")

    def channels(self, numbers: Array) -> dict[str, Array]:
        """Views of its messages' numbers, by channel."""
        if self == POSE:
            return {"position": numbers[:, :3], "quat_xyzw": numbers[:, 3:]}
        name = self.name.removeprefix(FURTHER) if self.name.startswith(FURTHER) else _CHANNEL_OF[self]
        return {name: numbers[:, 0] if self == GRIPPER or self.kind == _SCALAR else numbers}


POSE = RosTopic("/tool/pose", "geometry_msgs/PoseStamped")
POINT = RosTopic("/tool/point", "geometry_msgs/PointStamped")
JOINTS = RosTopic("/joint_states", "sensor_msgs/JointState")
GRIPPER = RosTopic("/gripper/width", "sensor_msgs/JointState")
WRENCH = RosTopic("/tool/wrench", "geometry_msgs/WrenchStamped")
_CHANNEL_OF = {POINT: "position", JOINTS: "joints", GRIPPER: "gripper", WRENCH: "wrench"}
_SCALAR, _VECTOR = "std_msgs/Float64", "std_msgs/Float64MultiArray"

# What stands for each field in the record that is copied. None can occur in a frame's name.
_MARKS: dict[str, Any] = {
    "sequence": np.uint32(0xF1F8F9FA),
    "log_time": np.uint64(0xF2F8F9FAFBFCFDFE),
    "publish_time": np.uint64(0xF3F8F9FAFBFCFDFE),
    "sec": np.int32(0x74F9FAF8),
    "nanosec": np.uint32(0x35FAF8F9),
    "values": np.float64(np.pi),
}


def topics_of(channels: Mapping[str, Array]) -> dict[RosTopic, int]:
    """The topics that carry these channels, each with its count of numbers."""
    topics = {POSE: 7} if "quat_xyzw" in channels else {}
    for topic, name in _CHANNEL_OF.items():
        if name in channels and not (topic == POINT and topics):
            topics[topic] = channels[name][0].size
    for name, values in channels.items():
        if name not in CHANNELS:
            topics[RosTopic(FURTHER + name, _SCALAR if values.ndim == 1 else _VECTOR)] = values[0].size
    return topics


@cache
def blank_sample(topics: tuple[tuple[int, RosTopic, int], ...], frame: str) -> NDArray[Any]:
    """One record for each (id, topic, count of numbers), as a structured array with a field for each."""
    fields, whole = [], b""
    for id, topic, count in topics:
        marks = _MARKS | {"values": np.full(count, _MARKS["values"])}
        data = bytes(typestore().serialize_cdr(_message(topic, frame, marks), topic.type))
        times = {name: int(marks[name]) for name in ("sequence", "log_time", "publish_time")}
        record = encode(records.Message(channel_id=id, data=data, **times))
        found = {name: mark for name, mark in marks.items() if mark.tobytes() in record}
        places = {
            "names": list(found),
            "formats": [(mark.dtype, mark.shape) for mark in found.values()],
            "offsets": [record.index(mark.tobytes()) for mark in found.values()],
            "itemsize": len(record),
        }
        fields.append((topic.name, places))
        whole += record
    return np.frombuffer(whole, fields)


def describe(topic: RosTopic, data: bytes) -> tuple[int, str]:
    """How many numbers a message has, and its frame if it has one."""
    message: Any = typestore().deserialize_cdr(data, topic.type)
    if topic.name.startswith(FURTHER):
        return np.size(message.data), ""
    return {POSE: 7, POINT: 3, WRENCH: 6}.get(topic) or len(message.position), message.header.frame_id


def encode(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return bytes(builder.end())


@cache
def typestore() -> "Typestore":
    from rosbags.typesys import Stores, get_typestore  # slow to load, and `hilctl list` needs none

    return get_typestore(Stores.ROS2_HUMBLE)


def _message(topic: RosTopic, frame: str, marks: dict[str, Any]) -> object:
    def new(kind: str, *fields: Any) -> object:
        return typestore().types[kind.replace("/", "/msg/")](*fields)

    x, none = marks["values"], np.empty(0)
    header = new("std_msgs/Header", new("builtin_interfaces/Time", marks["sec"], marks["nanosec"]), frame)
    if topic.kind == _SCALAR:
        return new(_SCALAR, x[0])
    if topic.kind == _VECTOR:
        return new(_VECTOR, new("std_msgs/MultiArrayLayout", [], 0), x)
    if topic in (JOINTS, GRIPPER):
        names = ["width"] if topic == GRIPPER else [f"q{i + 1}" for i in range(len(x))]
        return new(topic.kind, header, names, x, none, none)
    if topic == WRENCH:
        parts = (new("geometry_msgs/Vector3", *part) for part in (x[:3], x[3:]))
        return new(topic.kind, header, new("geometry_msgs/Wrench", *parts))
    place = new("geometry_msgs/Point", *x[:3])
    if topic == POSE:
        place = new("geometry_msgs/Pose", place, new("geometry_msgs/Quaternion", *x[3:]))
    return new(topic.kind, header, place)
