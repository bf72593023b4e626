"""Chooses a bag's topics, and makes channels of their messages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..joints import arm_joints, finger_joints
from ..naming import listed
from ..options import ReadOptions
from ..recording.layout import WRENCH
from ..units import Samples
from .series import Series, pose_numbers, resampled
from .sources import Bag
from .transforms import TF_KINDS, read_transforms

_JOINT_STATE = "sensor_msgs/JointState"
_POSES: dict[str, Callable[[Any], tuple[float, ...]]] = {
    "geometry_msgs/Pose": lambda m: pose_numbers(m.position, m.orientation),
    "geometry_msgs/PoseStamped": lambda m: pose_numbers(m.pose.position, m.pose.orientation),
    "geometry_msgs/PoseWithCovarianceStamped": lambda m: _POSES["geometry_msgs/PoseStamped"](m.pose),
    "nav_msgs/Odometry": lambda m: _POSES["geometry_msgs/PoseStamped"](m.pose),
    "geometry_msgs/Transform": lambda m: pose_numbers(m.translation, m.rotation),
    "geometry_msgs/TransformStamped": lambda m: _POSES["geometry_msgs/Transform"](m.transform),
    "geometry_msgs/Point": lambda m: (m.x, m.y, m.z),
    "geometry_msgs/PointStamped": lambda m: (m.point.x, m.point.y, m.point.z),
}
_Channels = dict[str, tuple[Array, Array]]
"""The stamps and the rows of each channel."""


def read_topics(bag: Bag, options: ReadOptions) -> Samples:
    topics = _choose(bag, options)
    channels: _Channels = {}
    sources: dict[str, str] = {}
    for topic in topics:
        found = _channels(bag, topic, options, is_main=topic == topics[0])
        if twice := found.keys() & channels.keys():
            raise InputError(f"more than one of {listed(topics)} has {min(twice)}; choose with --topic")
        channels |= found
        sources |= dict.fromkeys(found, repr(topic))
    main = channels.get("position") or channels.get("joints")
    if main is None:
        raise InputError(f"{listed(topics)} has neither poses nor an arm's joints; choose with --topic")
    t = main[0]
    values = {
        name: rows if np.array_equal(stamps, t) else resampled(t, stamps, rows)
        for name, (stamps, rows) in channels.items()
    }
    if "gripper" in values:
        values["gripper"] = values["gripper"].sum(axis=1)
    notes = (
        [f"left out: {listed(left)}"] if (left := [name for name in bag.kinds if name not in topics]) else []
    )
    units = {"t": "s", "gripper": "m"}
    return Samples({"t": t, **values}, units, is_metric=True, sources=sources, notes=notes)


def _choose(bag: Bag, options: ReadOptions) -> list[str]:
    """The topic that gives the stamps, then those that add to it."""
    poses = [topic for topic, kind in bag.kinds.items() if kind in _POSES]
    frames = [topic for topic, kind in bag.kinds.items() if kind in TF_KINDS and "tf_static" not in topic]
    joints = [topic for topic, kind in bag.kinds.items() if kind == _JOINT_STATE]
    wrench = [WRENCH.name] if bag.kinds.get(WRENCH.name) == WRENCH.kind else []
    if not (usable := poses + frames + joints):
        has = listed(f"{topic} ({kind})" for topic, kind in bag.kinds.items()) or "no messages"
        raise InputError(f"it has no ROS pose, odometry, transform or joint-state topic; it has {has}")
    if options.topic is not None:
        by_name = {topic.lstrip("/"): topic for topic in usable + wrench}
        names = [name.strip().lstrip("/") for name in options.topic.split(",")]
        if unknown := [name for name in names if name not in by_name]:
            raise InputError(
                f"it has no motion on {'/' + unknown[0]!r}; give --topic one of {listed(usable)}"
            )
        return [by_name[name] for name in dict.fromkeys(names)]
    if frames and (options.body or options.base):
        return frames[:1]
    if len(poses + frames) > 1:
        raise InputError(f"it has motion on the topics {listed(usable)}; choose one with --topic")
    return usable + wrench


def _channels(bag: Bag, topic: str, options: ReadOptions, is_main: bool) -> _Channels:
    kind = bag.kinds[topic]
    if kind == _JOINT_STATE:
        return _joint_states(bag, topic, options.body if is_main else None)
    if kind in TF_KINDS:
        t, rows = read_transforms(bag, topic, options.body, options.base)
    else:
        options.refuse(f"the topic {topic}", "body", "base")
        numbers = _POSES.get(kind, _wrench)
        series = Series()
        for logged, message in bag.messages(topic):
            series.add(logged, message, numbers(message))
        t, rows = series.arrays()
    if kind == WRENCH.kind:
        return {"wrench": (t, rows)}
    return {"position": (t, rows[:, :3])} | ({"quat_xyzw": (t, rows[:, 3:])} if rows.shape[1] == 7 else {})


def _wrench(message: Any) -> tuple[float, ...]:
    force, torque = message.wrench.force, message.wrench.torque
    return force.x, force.y, force.z, torque.x, torque.y, torque.z


def _joint_states(bag: Bag, topic: str, body: str | None) -> _Channels:
    """An arm and its gripper often publish on one topic, each in messages of its own."""
    by_names: dict[tuple[str, ...], Series] = {}
    for logged, message in bag.messages(topic):
        names = message.name or [f"q{i + 1}" for i in range(len(message.position))]
        if names and len(names) == len(message.position):
            by_names.setdefault(tuple(names), Series()).add(logged, message, message.position)
    every = [name for name in dict.fromkeys(n for names in by_names for n in names) if (body or "") in name]
    channels = {}
    for channel, wanted in (("joints", arm_joints(every)), ("gripper", finger_joints(every))):
        parts = []
        for listing, series in by_names.items():
            if wanted and set(wanted) <= set(listing):
                t, rows = series.arrays()
                parts.append(np.column_stack([t, rows[:, [listing.index(name) for name in wanted]]]))
        if parts:
            table = np.vstack(parts)
            table = table[np.argsort(table[:, 0], kind="stable")]
            channels[channel] = (table[:, 0], table[:, 1:])
    return channels
