"""`learn`."""

import inspect
import json
import math
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from hilctl.client import open_library
from hilctl.client.skills import Skills
from hilctl.errors import InputError
from hilctl.messages.teach import Learned

from .output import say
from .terminal import progress

PART, OBJECTS, CONTACT, FIT = map(Group.create_ordered, ("Which part", "Objects", "In contact", "The fit"))


@Parameter(name="*", group=FIT)
@dataclass(kw_only=True)
class FitOptions:
    space: Literal["pose", "joint"] | None = None
    """Learn the tool's pose or the joints. By default the pose, if the demonstration has it."""
    gain: float | None = None
    """How fast the tool is drawn back to the path, in 1/s. By default 3."""
    smoothing: float | None = None
    """PMDS: seconds to smooth over. By default the most that stays within 0.2 mm RMS."""
    weight: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None
    """PMDS: the diagonal of W, as six numbers or one for each joint."""
    repeat: bool | None = None
    """PMDS: the path is closed, and runs round until it is stopped."""
    weights: int | None = None
    """DMPs: the number of basis functions. By default as few as meet the tolerance."""
    tolerance: float | None = None
    """DMPs: the RMS error to aim for, in metres. By default 0.0005, and 0.0001 for a rhythm."""
    method: Literal["position", "lwr"] | None = None
    """DMPs: fit the path, or fit the force by locally weighted regression."""
    scaling: Literal["blend", "talk", "rotate"] | None = None
    """DMP: how the shape meets a new goal. Keep it, scale each axis, or turn and dilate it."""
    coupling: Annotated[bool | None, Parameter(negative="--no-coupling")] = None
    """DMPs: without coupling, the phase runs on while the arm is held."""
    period: float | None = None
    """Rhythmic: seconds of one cycle. By default it is found in the demonstration."""
    max_spread: float | None = None
    """How far one of several demonstrations may be from their mean, in metres. By default 0.02 at a grip."""


def learn(
    *demos: Annotated[str, Parameter(required=True)],
    model: str = "pmds",
    name: str | None = None,
    start: Annotated[float | None, Parameter(group=PART)] = None,
    end: Annotated[float | None, Parameter(group=PART)] = None,
    trim: Annotated[bool, Parameter(negative="--no-trim", group=PART)] = True,
    relative_to: Annotated[list[str] | None, Parameter(metavar="BODY", group=OBJECTS)] = None,
    tie: Annotated[list[str] | None, Parameter(metavar="EVENT=BODY", group=OBJECTS)] = None,
    stiffness: Annotated[float | None, Parameter(group=CONTACT)] = None,
    yield_force: Annotated[float | None, Parameter(group=CONTACT)] = None,
    impedance: Annotated[
        list[str] | None, Parameter(group=CONTACT, consume_multiple=True, metavar="X Y Z [RX RY RZ] | spread")
    ] = None,
    press: Annotated[str | None, Parameter(group=CONTACT, metavar="N | recorded")] = None,
    pull: Annotated[float | None, Parameter(group=CONTACT)] = None,
    search: Annotated[float | None, Parameter(group=CONTACT)] = None,
    check_grasp: Annotated[bool, Parameter(negative="--no-check-grasp", group=CONTACT)] = True,
    fit: FitOptions | None = None,
    option: Annotated[list[str] | None, Parameter(metavar="NAME=VALUE", group=FIT)] = None,
) -> None:
    """Fit a model to a demonstration, and report how close it is.

    Parameters
    ----------
    demos
        A demonstration, such as `pour` or `pour@2`. From several, their mean is learned.
    model
        `pmds` retraces the path, and can be dragged back along it. `dmp` is a spring with few weights,
        which also bends to a new start. `rhythmic` finds a cycle and repeats it. Or name a plug-in.
    name
        What to call the model; by default as the demonstration. A name in use gets a new version.
    start
        Leave out what comes before this many seconds.
    end
        Leave out what comes after this many seconds.
    trim
        Drop the idle time at both ends.
    relative_to
        Tie the skill to this recorded body. Give it once for each. By default, those that the take names.
    tie
        Overrule what an event goes with, as in `release=tray` or `end=base`. Give it once for each.
    stiffness
        A share of a torque-controlled arm's joint stiffness, from 0.1 to 1.5. By default 1.
    yield_force
        Newtons of contact, in any direction, that are not taken for a hand.
    impedance
        N/m along the tool's axes, and perhaps N·m/rad about them. `spread` is soft where takes differ.
    press
        Newtons to press on the surface with, or `recorded` for the take's own force.
    pull
        Newtons that a drawer or a door may resist with, while it leads the tool across the path.
    search
        Metres from the end, within which a blocked part feels for its opening.
    check_grasp
        End a run as failed if a grasp finds nothing, or if the object is lost.
    option
        An option of a plug-in's own. The value is JSON, or else text. Give it once for each.
    """
    options = {key: value for key, value in asdict(fit or FitOptions()).items() if value is not None}
    options |= dict(map(_named_value, option or []))
    if tie:
        options["ties"] = {event: body for event, _, body in (each.partition("=") for each in tie)}
    with open_library() as library, progress("learning") as report:
        learned = library.learn(
            *demos,
            model=model,
            name=name,
            start=start,
            end=end,
            trim=trim,
            relative_to=relative_to,
            stiffness=stiffness,
            yield_force=yield_force,
            impedance=_numbers_or("spread", "--impedance", impedance),
            press=_numbers_or("recorded", "--press", press),
            pull=pull,
            search=search,
            check_grasp=check_grasp,
            progress=report,
            **options,
        )
    say(summary(learned), learned.notes)
    say(f"next: hilctl run {learned.ref.partition('@')[0]}")


def _numbers_or(word: str, option: str, given: list[str] | str | None) -> Any:
    words = [given] if isinstance(given, str) else given
    if words is None or words == [word]:
        return words and word
    try:
        return float(given) if isinstance(given, str) else [float(number) for number in words]
    except ValueError:
        raise InputError(f"{option} is {' '.join(words)!r}; give numbers, or `{word}`") from None


def _named_value(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or name in inspect.signature(Skills.learn).parameters:
        raise InputError(
            f"--option is {text!r}; give NAME=VALUE, with the name of an option of the model's fit"
        )
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def summary(learned: Learned) -> str:
    scale, unit = (math.degrees(1), "°") if learned.joint_space else (1000, " mm")
    angle = f" and {math.degrees(learned.worst_angle):.2f}°" if learned.worst_angle else ""
    return (
        f"learned {learned.ref}, a {learned.kind} model of {learned.duration:.1f} s: "
        f"{learned.rms * scale:.2f}{unit} RMS from {', '.join(learned.demos)}, "
        f"and {learned.worst * scale:.2f}{unit}{angle} at worst"
    )
