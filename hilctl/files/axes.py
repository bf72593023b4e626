"""From a file's axes to a robot's, which are right-handed with z up."""

from typing import NamedTuple

from hilctl.errors import InputError
from hilctl.trajectory import Trajectory

from .options import question
from .placing import turned


class _Axes(NamedTuple):
    meaning: str
    becomes: str
    about_x: float  # degrees
    is_mirrored: bool = False


_AXES = {
    "y": _Axes("y up, Motive's default", "x, −z, y", 90),
    "y-down": _Axes("y down, as in a camera's frame", "x, z, −y", -90),
    "z-down": _Axes("z down, as in NED", "x, −y, −z", 180),
    "y-left": _Axes("left-handed axes with y up, as in Unity", "x, z, y", 90, True),
    "z-left": _Axes("left-handed axes with z up, as in Unreal", "x, −y, z", 180, True),
}


def axes_question(likely: str) -> InputError:
    """`likely` has the values of `up` that the file hints at, between spaces."""
    choices = {axes.meaning: {"up": up} for up, axes in _AXES.items() if up in likely.split()}
    return question(
        "its axes may not be a robot's, which are right-handed with z as the upward axis",
        choices | {"z up, or to keep the axes": {"up": "z"}},
    )


def upright(demo: Trajectory, up: str | None) -> Trajectory:
    if (axes := _AXES.get(up or "z")) is None:
        return demo
    from scipy.spatial.transform import Rotation

    if axes.is_mirrored:  # in z; the axis of a rotation or a moment changes sign as well
        signs = {"position": (1, 1, -1), "quat_xyzw": (-1, -1, 1, 1), "wrench": (1, 1, -1, -1, -1, 1)}
        demo = demo.replace(**{n: v * signs[n] for n, v in demo.channels().items() if n in signs})
    return turned(demo, Rotation.from_euler("x", axes.about_x, degrees=True))


def change_of_axes(up: str | None) -> str | None:
    """What `upright` does, in words."""
    axes = _AXES.get(up or "z")
    return axes and f"{axes.meaning.partition(',')[0]}, so the file's (x, y, z) became ({axes.becomes})"
