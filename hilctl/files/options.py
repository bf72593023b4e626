"""What a user can say about a file that does not say it itself."""

import math
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args, get_type_hints

import msgspec

from hilctl.errors import InputError

_ROTATION = re.compile(r"rotvec|rows|columns|(?!.*(.)\1)(?:[xyz]{3}|[XYZ]{3})")
_MOST_CHOICES = 16
WIDEST_GRIP = 0.3  # m


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read_demo` and of `hilctl import`.

    Attributes:
        topic: The bag's topic to read. Add joint-state topics after commas to bring their joints and
            fingers.
        episode: The number of the one episode to read, in a file that has several.
        part: A workbook's sheet. In a file of arrays, the only arrays or groups to read, between commas.
        body: Which of several to read: a rigid body, a marker, a tf frame, or a table's column or a word in
            its name. In a table, add the joints', orientation's or gripper's after commas. Where
            bodies take turns in the rows, a column and its value, as in marker_id=1.
        base: The tf frame in which the body's pose is wanted. By default, the root of its tree.
        columns: Names for a table's columns, as in t,x,y,z,qw,qx,qy,qz. `_` skips one, and `...` the rest.
            Or new names for some, by name or number, as in east=x,north=y,9=_.
        quat_order: The order of quaternion columns whose names do not give it.
        rotation: What three angles are: rotvec, or Euler angles about fixed axes such as xyz or moving
            axes such as ZYX. For a 3x3 matrix, whether it is written by rows or columns.
        length_unit: The unit of positions, where the file does not state it.
        angle_unit: The unit of joint and rotation angles, where the file does not state it.
        time_unit: The unit of time stamps, where the file does not state it.
        rate: Samples per second, for a file without stamps. It replaces any that the file has.
        up: The file's upward axis. With y, Motive's default, the motion is turned so that z is up.
            y-down and z-down name a downward axis, and y-left and z-left the upward one of left-handed axes.
        gripper_widths: For a gripper column that is a flag, an angle or a count: two of its values, each
            with the width in metres that it stands for. 1=0,0=0.08 is closed at 1, and 80 mm open at 0.
    """

    topic: str | None = None
    episode: int | None = None
    part: str | None = None
    body: str | None = None
    base: str | None = None
    columns: str | None = None
    quat_order: Literal["xyzw", "wxyz"] | None = None
    rotation: str | None = None
    length_unit: Literal["m", "cm", "mm", "in"] | None = None
    angle_unit: Literal["rad", "deg"] | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    rate: float | None = None
    up: Literal["y", "z", "y-down", "z-down", "y-left", "z-left"] | None = None
    gripper_widths: str | None = None

    def widths(self) -> tuple[float, float, float, float]:
        """The numbers of `gripper_widths`: a value and its width, then another value and its width."""
        with suppress(ValueError):
            (a, wide), (b, narrow) = (map(float, p.split("=")) for p in str(self.gripper_widths).split(","))
            if 0 < abs(a - b) < math.inf and all(0 <= width <= WIDEST_GRIP for width in (wide, narrow)):
                return a, wide, b, narrow
        raise InputError(
            f"--gripper-widths is {self.gripper_widths!r}; it must be two different values of the gripper's "
            f"column, each with its width of 0 to {WIDEST_GRIP} m, as in 1=0,0=0.08"
        )

    def refuse(self, what: str, *names: str) -> None:
        """Raises if one of these options was given, since it would have no effect on `what`."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} does not apply to {what}; leave it out")


def checked(options: dict[str, object]) -> ReadOptions:
    fields = get_type_hints(ReadOptions)
    if unknown := [name for name in options if name not in fields]:
        raise InputError(f"there is no option {unknown[0]!r}; the options are {', '.join(fields)}")
    if isinstance(columns := options.get("columns"), list | tuple):
        options = options | {"columns": ",".join(map(str, columns))}
    if hasattr(rate := options.get("rate"), "__float__"):
        options = options | {"rate": float(rate)}
    if hasattr(episode := options.get("episode"), "__index__"):
        options = options | {"episode": episode.__index__()}
    for name, kind in fields.items():
        try:
            msgspec.convert(value := options.get(name), kind)
        except msgspec.ValidationError as error:
            choices = get_args(get_args(kind)[0])
            fix = f"it must be {' or '.join(choices)}" if choices else error
            raise InputError(f"--{name.replace('_', '-')} is {value!r}; {fix}") from None
    result = msgspec.convert(options, ReadOptions)
    if result.rate is not None and not 0.001 <= result.rate <= 1e6:
        raise InputError(f"--rate is {result.rate:g}; it must be from 0.001 to 1,000,000 samples per second")
    if result.rotation is not None and not _ROTATION.fullmatch(result.rotation):
        raise InputError(
            f"--rotation is {result.rotation!r}; it must be rotvec, rows, columns, or three axes: "
            "fixed ones such as xyz, or moving ones such as ZYX"
        )
    return result


def question(doubt: str, choices: Mapping[str, Mapping[str, object]]) -> InputError:
    """The refusal of a file that can be read in several ways, with the options for each meaning."""
    lines = [f"{doubt}. Give" if choices else doubt]
    for meaning, options in list(choices.items())[:_MOST_CHOICES]:
        flags = " ".join(f"--{key.replace('_', '-')} {shlex.quote(str(v))}" for key, v in options.items())
        keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
        lines.append(f"  {flags}  (Python: {keywords})  for {meaning}")
    if len(choices) > _MOST_CHOICES:
        lines.append(f"  or the like for one of {len(choices) - _MOST_CHOICES} more")
    return InputError("\n".join(lines))
