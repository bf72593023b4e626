"""A timed path: a demonstration, or what a model or the arm made of one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hilctl.errors import InputError

if TYPE_CHECKING:
    from spatialmath import SE3

Array: TypeAlias = NDArray[np.float64]

CHANNELS = ("position", "quat_xyzw", "joints", "gripper", "wrench")
LABELS = ("relative_to", "arm")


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
        if self.quat_xyzw is not None:
            length = np.sqrt(np.einsum("ij,ij->i", self.quat_xyzw, self.quat_xyzw))
            if (wrong := np.flatnonzero(abs(length - 1) > 0.05)).size:
                i = wrong[0]
                raise InputError(f"the quaternion of sample {i + 1} has length {length[i]:.3g}; it must be 1")

    @classmethod
    def of(cls, t: ArrayLike, channels: Mapping[str, Any], labels: Mapping[str, Any] = {}) -> Trajectory:
        """From what `channels()` and `labels()` give. Other keys of `labels` are ignored."""
        return cls(t, **channels, **{key: labels.get(key) for key in LABELS})

    @property
    def duration(self) -> float:
        return float(self.t[-1] - self.t[0])

    def channels(self) -> dict[str, Array]:
        """The channels that it has, by name."""
        return {name: values for name in CHANNELS if (values := getattr(self, name)) is not None}

    def labels(self) -> dict[str, str]:
        """`relative_to` and `arm`, where they are set."""
        return {key: name for key in LABELS if (name := getattr(self, key))}

    def replace(self, **changes: Any) -> Trajectory:
        """A copy with other stamps, channels, `relative_to` or `arm`; None drops one."""
        kept: dict[str, Any] = {"t": self.t, **self.channels(), **self.labels()}
        return Trajectory(**kept | changes)

    def between(self, start: float | None = None, end: float | None = None) -> Trajectory:
        """The part from `start` to `end`, in seconds since the first sample."""
        elapsed = self.t - self.t[0]
        kept = (elapsed >= (start or 0)) & (elapsed <= (np.inf if end is None else end))
        if not kept.any():
            raise InputError(
                f"no sample lies from {start} to {end} s of this {self.duration:.3f} s trajectory"
            )
        return self[kept]

    def pose(self, index: int) -> SE3:
        """`T_base_tool` at one sample; unrotated where no orientation was recorded."""
        from hilctl.geometry.poses import pose_from

        if self.position is None:
            raise InputError("this trajectory has joints only, and so no pose")
        return pose_from(self.position[index], None if self.quat_xyzw is None else self.quat_xyzw[index])

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, samples: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Trajectory:
        return self.replace(t=self.t[samples], **{name: v[samples] for name, v in self.channels().items()})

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


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        return np.ascontiguousarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
