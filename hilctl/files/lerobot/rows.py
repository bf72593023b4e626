"""Samples one take at a dataset's rate."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from ..recording.video import Video

LONGEST_GAP = 0.5
"""Seconds without a picture or a state, beyond which an episode would teach what never happened."""
STATE, ACTION = "observation.state", "action"
POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
_IN_OTHER_COLUMNS = ("position", "quat_xyzw", "joints", "gripper", "commanded_joints", "commanded_gripper")


class GapError(InputError):
    """An episode has too long a gap to be in a dataset."""


class Rows(NamedTuple):
    """An episode, with a row for each frame."""

    names: list[str]
    """Of the parts of the state, which are also the action's."""
    columns: dict[str, NDArray[Any]]
    pictures: dict[str, list[bytes]]
    offsets: dict[str, Array]
    """By camera, the seconds between each row's state and its picture."""


def sample(demo: Trajectory, videos: Mapping[str, Video], fps: int) -> Rows:
    """The state is taken at the capture of the first camera's picture, and the action one frame later."""
    motion, names = _motion(demo)
    known = np.isfinite(motion).all(axis=1)
    clocks = {"the motion": demo.t[known]} | {f"the camera {name}": each.t for name, each in videos.items()}
    for what, stamps in clocks.items():
        if (gap := np.diff(np.r_[demo.t[0], stamps, demo.t[-1]]).max()) > LONGEST_GAP or not len(stamps):
            raise GapError(f"{what} has a gap of {gap:.1f} s")
    t = _times(clocks["the motion"], [video.t for video in videos.values()], fps)
    now, then = _nearest(demo.t, t), _nearest(demo.t, t + 1 / fps)
    state = _between(demo.t[known], motion[known], t, names)
    action = _between(demo.t[known], motion[known], t + 1 / fps, names)
    if demo.joints is not None and "commanded_joints" in demo.extra:
        action = _or_else(demo["commanded_joints"][then], action)
    if demo.gripper is not None and (read := np.isfinite(demo.gripper)).any():
        width, coming = (demo.gripper[read][_nearest(demo.t[read], at)] for at in (t, t + 1 / fps))
        ordered = _or_else(demo.extra.get("commanded_gripper", demo.gripper)[then], coming)
        state, action, names = np.c_[state, width], np.c_[action, ordered], [*names, "gripper"]

    columns: dict[str, NDArray[Any]] = {STATE: state, ACTION: action}
    if demo.joints is not None and demo.position is not None and demo.quat_xyzw is not None:
        columns["tool_pose"] = np.c_[demo.position[now], demo.quat_xyzw[now]]
    for name, values in demo.channels().items():
        if name not in _IN_OTHER_COLUMNS:
            first = np.isfinite(values).reshape(len(values), -1).any(axis=1).argmax()
            columns[f"channels.{name}"] = values[np.maximum(now, first)]
    columns = {key: _float32(values) for key, values in columns.items()}
    columns["intervention"] = columns.pop("channels.intervention", np.zeros(len(t))) > 0
    chosen = {name: _nearest(video.t, t) for name, video in videos.items()}
    return Rows(
        [f"{name}.pos" for name in names],  # LeRobot's rollout drops a feature that ends otherwise
        columns,
        {name: [videos[name].packets[i] for i in indices] for name, indices in chosen.items()},
        {name: abs(videos[name].t[indices] - t) for name, indices in chosen.items()},
    )


def align_quaternions(rows: Rows, firsts: dict[str, Array]) -> None:
    """Gives each episode's quaternions the sign of the dataset's first, which `firsts` keeps.

    q and -q are one orientation, and a policy that is shown both learns their mean, which is none.
    """
    keys = [STATE, ACTION] if rows.names[: len(POSE)] == [f"{name}.pos" for name in POSE] else ["tool_pose"]
    for key in (key for key in keys if key in rows.columns):
        quats = rows.columns[key][:, 3:7]
        if (known := np.isfinite(quats).all(axis=1)).any():
            first = firsts.setdefault(key, quats[known][0].copy())
            # The action follows its own episode's state, however far that is from the dataset's first.
            lead = rows.columns[STATE][0, 3:7] if key == ACTION else first
            quats[known] = _one_sign(np.vstack([lead, quats[known]]))[1:]


def _one_sign(quats: Array) -> Array:
    flips = np.cumprod(np.where((quats[1:] * quats[:-1]).sum(axis=1) < 0, -1, 1))
    aligned: Array = quats * np.r_[1, flips][:, None]
    return aligned


def _motion(demo: Trajectory) -> tuple[Array, list[str]]:
    if demo.joints is not None:
        return demo.joints, [f"joint_{i + 1}" for i in range(demo.joints.shape[1])]
    pose = np.column_stack([part for part in (demo.position, demo.quat_xyzw) if part is not None])
    return pose, POSE[: pose.shape[1]]


def _times(motion: Array, cameras: list[Array], fps: int) -> Array:
    """Even steps, each moved to the first camera's picture if there is one within half a step."""
    start, end = (cameras[0][0], cameras[0][-1] + 0.5 / fps) if cameras else (motion[0], motion[-1])
    t: Array = start + np.arange(int((end - start) * fps + 1e-6) + 1) / fps
    if cameras:
        captured = cameras[0][_nearest(cameras[0], t)]
        t = np.where(abs(captured - t) <= 0.5 / fps + 0.002, captured, t)
    return t


def _nearest(stamps: Array, t: Array) -> NDArray[np.intp]:
    return np.searchsorted((stamps[1:] + stamps[:-1]) / 2, t)


def _between(stamps: Array, values: Array, t: Array, names: list[str]) -> Array:
    """Interpolated. A quaternion keeps one sign throughout, and its length."""
    if turns := names == POSE:
        values = np.c_[values[:, :3], _one_sign(values[:, 3:])]
    rows = np.column_stack([np.interp(t, stamps, column) for column in values.T])
    if turns:
        rows[:, 3:] /= np.linalg.norm(rows[:, 3:], axis=1, keepdims=True)
    return rows


def _or_else(values: Array, others: Array) -> Array:
    return np.where(np.isnan(values), others, values)


def _float32(values: Array) -> NDArray[np.float32]:
    """What is too large becomes NaN, since an infinity would spoil the statistics of all episodes."""
    return np.where(abs(values) <= np.finfo(np.float32).max, values, np.nan).astype(np.float32)
