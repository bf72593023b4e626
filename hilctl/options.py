"""A user's run options, checked by name and put as they travel."""

import inspect
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, cast

from hilctl.errors import InputError
from hilctl.geometry.poses import pose_numbers
from hilctl.geometry.vectors import triple
from hilctl.messages.options import LiveOptions, RunOptions, Sphere

Function = TypeVar("Function", bound=Callable[..., Any])


def checked(options: Mapping[str, Any], kind: type[LiveOptions] = RunOptions) -> RunOptions:
    """The options that are not None, as plain numbers and strings. Their ranges are the model's to check."""
    for name in options.keys() - (known := kind.__annotations__):
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, 1))
        raise InputError(f"there is no option {name!r} here; there are {', '.join(known)}.{near}")
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"goal", "frame", "centre", "goal_velocity"}:
        if name == "frame" and isinstance(given[name], Mapping):
            given[name] = {
                key: pose if isinstance(pose, str) else _numbers(pose, f"the pose of {key}")
                for key, pose in given[name].items()
            }
        elif not (isinstance(given[name], str) and name in ("goal", "frame")):
            given[name] = _numbers(given[name], f"the {name}")
    for name, convert in (("via", _via_point), ("obstacles", sphere)):
        if name in given:
            if not hasattr(given[name], "__iter__"):
                raise InputError(f"{name} is {given[name]!r}; give a list")
            given[name] = [convert(item) for item in given[name]]
    return cast(RunOptions, given)


def shows(kind: type[LiveOptions]) -> Callable[[Function], Function]:
    """Let `help` list the options that a function takes as `**options`."""

    def decorate(function: Function) -> Function:
        signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        *own, _ = signature.parameters.values()
        options = [inspect.Parameter(name, keyword, default=None) for name in kind.__annotations__]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *options])
        live, others = (inspect.cleandoc(each.__doc__ or "") for each in (LiveOptions, RunOptions))
        function.__doc__ = f"{inspect.getdoc(function)}\n\n{live}\n{others if kind is RunOptions else ''}"
        return function

    return decorate


def sphere(given: Any) -> Sphere:
    """From a `Sphere`, or from `x y z radius` and perhaps a velocity."""
    try:
        parts = [*given.centre, given.radius, *given.velocity] if isinstance(given, Sphere) else given
        numbers = [float(number) for number in parts]
    except (TypeError, ValueError):
        raise InputError(f"an obstacle is {given!r}; give a list of them, each as x y z radius") from None
    if len(numbers) not in (4, 7):
        raise InputError(
            f"an obstacle has {len(numbers)} numbers; give x y z radius, and vx vy vz if it moves"
        )
    velocity = triple(numbers[4:] or (0, 0, 0), "an obstacle's velocity")
    return Sphere(triple(numbers[:3], "an obstacle's centre"), numbers[3], velocity)


def is_timed(via: Any) -> bool:
    """Whether a via-point is given as `(phase, point)`."""
    return isinstance(via, tuple | list) and len(via) == 2 and hasattr(via[1], "__len__")


def _via_point(via: Any) -> Any:
    return [via[0], _numbers(via[1], "a via-point")] if is_timed(via) else _numbers(via, "a via-point")


def _numbers(point: Any, what: str) -> list[float]:
    """Seven numbers may be a pose or joints, so a flat list stays as it is."""
    import numpy as np

    try:
        values = np.asarray(getattr(point, "A", point), float)
    except (TypeError, ValueError):
        values = np.empty(())
    if not values.ndim:
        raise InputError(f"{what} is {point!r}, which is not a list of numbers")
    return list(values.tolist()) if values.ndim == 1 else pose_numbers(values, what)
