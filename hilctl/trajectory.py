"""A timed path: a demonstration, or what a model or the arm made of one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hilctl.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from spatialmath import SE3

Array: TypeAlias = NDArray[np.float64]

CHANNELS = ("position", "quat_xyzw", "joints", "gripper", "wrench")
LABELS = ("relative_to", "arm")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")


class Trajectory:
    """Samples of a tool pose, of joints, or of both, as they were recorded.

    Nothing is resampled or smoothed. Stamps may start anywhere and repeat, and NaN marks a
    lost sample. A channel that was not recorded is None.

    Attributes:
        t: (n,) stamps, s.
        position: (n, 3) tool position in the base frame, m.
        quat_xyzw: (n, 4) tool orientation in the base frame.
        joints: (n, joints) joint angles, rad.
        gripper: (n,) width between the fingers, m.
        wrench: (n, 6) force and moment on the tool, along the base's axes, N and N·m.
        relative_to: the tracked body in whose frame the poses are; None for the base.
        arm: the arm model that it was recorded on, such as "ur5e"; None if that is not known.
        extra: further channels by name, each (n,) or (n, k). `log["phase"]` gives any channel.
    """

    def __init__(
        self,
        t: ArrayLike,
        position: ArrayLike | None = None,
        quat_xyzw: ArrayLike | None = None,
        *,
        joints: ArrayLike | None = None,
        gripper: ArrayLike | None = None,
        wrench: ArrayLike | None = None,
        relative_to: str | None = None,
        arm: str | None = None,
        extra: Mapping[str, ArrayLike | None] | None = None,
    ) -> None:
        for key, name in zip(LABELS, (relative_to, arm), strict=True):
            if not isinstance(name, str | None):
                raise InputError(f"{key} is {name!r}; it must be a name, or None")
        self.relative_to, self.arm = relative_to, arm
        self.t = _numbers("t", t)
        if self.t.ndim != 1 or not len(self.t):
            raise InputError(f"t has shape {self.t.shape}; it must be a list of one or more stamps")
        if not np.isfinite(self.t).all():
            raise InputError(f"the stamp of sample {np.isfinite(self.t).argmin() + 1} is not a finite number")
        if (backward := np.flatnonzero(np.diff(self.t) < 0)).size:
            i = backward[0] + 1
            raise InputError(f"time runs backward at sample {i + 1}: {self.t[i]} s follows {self.t[i - 1]} s")
        if position is None and joints is None:
            raise InputError("a trajectory needs positions or joints")
        if position is None and quat_xyzw is not None:
            raise InputError("quat_xyzw needs positions to go with it")
        self.position = self._channel("position", position, 3)
        self.quat_xyzw = self._channel("quat_xyzw", quat_xyzw, 4)
        self.joints = self._channel("joints", joints, -1)
        self.gripper = self._channel("gripper", gripper)
        self.wrench = self._channel("wrench", wrench, 6)
        self.extra: dict[str, Array] = {}
        for name, values in (extra or {}).items():
            if name in ("t", *CHANNELS, *LABELS) or not _NAME.fullmatch(str(name)):
                raise InputError(f"{name!r} cannot name a further channel; use a new word of a-z, 0-9 and _")
            columns = () if values is None or _numbers(name, values).ndim < 2 else (-1,)
            if (array := self._channel(name, values, *columns)) is not None and array.size:
                self.extra[name] = array
        if self.quat_xyzw is not None:
            length = np.sqrt(np.einsum("ij,ij->i", self.quat_xyzw, self.quat_xyzw))
            if (wrong := np.flatnonzero(abs(length - 1) > 0.05)).size:
                i = wrong[0]
                raise InputError(f"the quaternion of sample {i + 1} has length {length[i]:.3g}; it must be 1")

    @classmethod
    def of(cls, t: ArrayLike, channels: Mapping[str, Any], labels: Mapping[str, Any] = {}) -> Trajectory:
        """From what `channels()` and `labels()` give. Other keys of `labels` are ignored."""
        known = {name: channels.get(name) for name in CHANNELS} | {key: labels.get(key) for key in LABELS}
        return cls(
            t, **known, extra={name: values for name, values in channels.items() if name not in CHANNELS}
        )

    @property
    def duration(self) -> float:
        return float(self.t[-1] - self.t[0])

    def channels(self) -> dict[str, Array]:
        """The channels that it has, by name."""
        return {name: values for name in CHANNELS if (values := getattr(self, name)) is not None} | self.extra

    def bodies(self, role: str = "body|object") -> dict[str, Trajectory]:
        """By name, each tracked body's poses in the base frame, as a take recorded them."""
        return {
            re.sub(rb"__([0-9a-f]{2})", lambda m: bytes([int(m[1], 16)]), found[1].encode()).decode(
                errors="replace"
            ): Trajectory(self.t, poses[:, :3], poses[:, 3:])
            for channel, poses in self.extra.items()
            if poses.shape[1:] == (7,) and (found := re.fullmatch(f"(?:{role})_(.+)", channel))
        }

    def objects(self) -> dict[str, Trajectory]:
        """Those of its bodies that a model of it is tied to, unless `fit` is given `frames`."""
        return self.bodies("object")

    def labels(self) -> dict[str, str]:
        """`relative_to` and `arm`, where they are set."""
        return {key: name for key in LABELS if (name := getattr(self, key))}

    def replace(self, **changes: Any) -> Trajectory:
        """A copy with other stamps, channels or labels. None drops one, and a new name adds one."""
        t, labels = changes.pop("t", self.t), {key: changes.pop(key, getattr(self, key)) for key in LABELS}
        return Trajectory.of(t, self.channels() | changes, labels)

    def between(self, start: float | None = None, end: float | None = None) -> Trajectory:
        """The part from `start` to `end`, in seconds since the first sample."""
        elapsed = self.t - self.t[0]
        kept = (elapsed >= (start or 0)) & (elapsed <= (np.inf if end is None else end))
        if not kept.any():
            raise InputError(
                f"no sample lies from {start} to {end} s of this {self.duration:.3f} s trajectory"
            )
        return self[np.flatnonzero(kept)]

    def pose(self, index: int) -> SE3:
        """`T_base_tool` at one sample; unrotated where no orientation was recorded."""
        from hilctl.geometry.poses import pose_from

        if self.position is None:
            raise InputError("this trajectory has joints only, and so no pose")
        return pose_from(self.position[index], None if self.quat_xyzw is None else self.quat_xyzw[index])

    def __len__(self) -> int:
        return len(self.t)

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Trajectory: ...
    def __getitem__(self, key: str | slice | NDArray[Any]) -> Array | Trajectory:
        """The channel of that name, or those samples."""
        channels = self.channels()
        if not isinstance(key, str):
            return self.replace(t=self.t[key], **{name: values[key] for name, values in channels.items()})
        if key not in channels:
            raise NotFoundError(f"this trajectory has no channel {key!r}; it has {', '.join(channels)}")
        return channels[key]

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self)} samples over {self.duration:.2f} s: {', '.join(self.channels())}>"

    def _channel(self, name: str, values: ArrayLike | None, *columns: int) -> Array | None:
        if values is None:
            return None
        array = _numbers(name, values)
        shape = (len(self.t), *columns)
        if array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)):
            raise InputError(f"{name} has shape {array.shape}; it must be {str(shape).replace('-1', 'any')}")
        if np.isinf(array).any():
            raise InputError(f"{name} is infinite at sample {np.argwhere(np.isinf(array))[0, 0] + 1}")
        return array


def body_channel(role: str, name: str) -> str | None:
    """The channel of a "body" or an "object": `body_cup`, or `body___43up` for Cup; None if too long."""
    odd = rb"[^a-z0-9_]|(?<![a-z0-9])_|_(?![a-z0-9])"
    channel = f"{role}_{re.sub(odd, lambda m: b'__%02x' % m[0][0], name.encode(errors='replace')).decode()}"
    return channel if _NAME.fullmatch(channel) else None


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        return np.ascontiguousarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
