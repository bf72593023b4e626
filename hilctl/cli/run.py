"""Commands that move the arm."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar, cast

from cyclopts import Group, Parameter, Token

from hilctl.client import Cell, Run, connect
from hilctl.client.health import stopping_if_interrupted
from hilctl.errors import ConfirmationError, InputError, PreflightError
from hilctl.link import Progress
from hilctl.messages.options import RunOptions

from .output import EXIT_CODES, say
from .state import activity
from .terminal import agrees, attended, progress, treat_signals_as_ctrl_c


def _number_groups(_: Any, tokens: Sequence[Token]) -> list[list[float]]:
    """The numbers after each mention of a repeatable option."""
    groups: list[list[float]] = []
    for token in tokens:
        if token.index == 0:
            groups.append([])
        groups[-1].append(float(token.value))
    return groups


WHERE, BENDING, RHYTHM = map(Group.create_ordered, ("Placing", "Bending the path", "For a rhythm"))
AnyRun = TypeVar("AnyRun", bound=Run)
_POSE = "X Y Z [QX QY QZ QW]"
Place = Annotated[list[str] | None, Parameter(consume_multiple=True, metavar=f"{_POSE} | BODY", group=WHERE)]
Pose = Annotated[list[float] | None, Parameter(consume_multiple=True, metavar=_POSE)]
Groups = Annotated[
    list[float] | None, Parameter(converter=_number_groups, consume_multiple=True, group=BENDING)
]
Obstacles = Annotated[Groups, Parameter(metavar="X Y Z R [VX VY VZ]")]
Yes = Annotated[bool, Parameter(alias="-y")]


def run(
    *names: Annotated[str, Parameter(required=True)],
    wait: bool = False,
    speed: float | None = None,
    nearest: bool = False,
    until_force: Annotated[float | None, Parameter(metavar="N")] = None,
    dry_run: bool = False,
    yes: Yes = False,
    goal: Place = None,
    frame: Place = None,
    via: Annotated[Groups, Parameter(metavar=_POSE)] = None,
    obstacle: Obstacles = None,
    goal_velocity: Annotated[
        tuple[float, float, float] | None, Parameter(metavar="VX VY VZ", group=BENDING)
    ] = None,
    arrive_in: Annotated[float | None, Parameter(metavar="SECONDS", group=BENDING)] = None,
    swing: Annotated[float | None, Parameter(metavar="SECONDS", group=BENDING)] = None,
    cycles: Annotated[float | None, Parameter(group=RHYTHM)] = None,
    amplitude: Annotated[float | None, Parameter(group=RHYTHM)] = None,
    centre: Annotated[Pose, Parameter(group=RHYTHM)] = None,
) -> int:
    """Perform a skill. While one is running, swap to another without stopping.

    The whole move is checked first, and the arm goes gently to its start. Lengths are metres in the
    robot's base frame.

    Parameters
    ----------
    names
        A model, such as `pour` or `pour@2`, or a saved pose or sequence. Several blend into one.
    wait
        Stay until it ends. Ctrl-C then stops the arm. The exit code is 3 if the run was stopped, 4
        if it was replaced, and 5 if it did not do what was shown.
    speed
        1 is as demonstrated.
    nearest
        Begin at the nearest point of the path at which the gripper was as it is now.
    until_force
        End as soon as the tool meets this many newtons, and say where. The exit code is then 6.
    dry_run
        Only check the move.
    yes
        Agree to a large change of the arm's configuration, if the move needs one.
    goal
        End at this pose, or at a tracked body, wherever that moves.
    frame
        Perform in this frame, or in a tracked body's. A skill taught relative to a body uses that one.
    via
        Pass through this point. Can be repeated.
    obstacle
        Go round this sphere. Can be repeated.
    goal_velocity
        Reach the goal with this velocity, as in a strike.
    arrive_in
        Reach the goal this long after the motion starts.
    swing
        How long a strike's back-swing takes, and its follow-through too.
    cycles
        Stop after so many. By default, go on until stopped.
    amplitude
        1 is as demonstrated.
    centre
        Move the rhythm to here.
    """
    how: RunOptions = {
        "speed": speed,
        "nearest": nearest,
        "until_force": until_force,
        "goal": place(goal, "--goal"),
        "frame": place(frame, "--frame"),
        "via": via,
        "obstacles": cast(list[list[float]] | None, obstacle),
        "goal_velocity": goal_velocity,
        "arrive_in": arrive_in,
        "swing": swing,
        "cycles": cycles,
        "amplitude": amplitude,
        "centre": centre,
    }
    with connect() as cell:
        if dry_run:
            return _check(cell, names, how | {"confirmed": yes})
        return perform(
            cell, lambda yes, report: cell.run(*names, progress=report, **how | {"confirmed": yes}), yes, wait
        )


def resume(*, wait: bool = False, yes: Yes = False) -> int:
    """Go on with the last run, from where it was stopped, with the same goal, frame, obstacles and grip.

    The rest of the move is checked first, and the arm goes gently back to where it left off.

    Parameters
    ----------
    wait
        Stay until it ends, as `run --wait` does.
    yes
        Agree to a large change of the arm's configuration, if the move needs one.
    """
    with connect() as cell:
        return perform(cell, lambda yes, report: cell.resume(confirmed=yes, progress=report), yes, wait)


def home(*, yes: Yes = False) -> int:
    """Move the arm gently to its home position, and wait. Ctrl-C stops it.

    Parameters
    ----------
    yes
        Agree to a large change of the arm's configuration, if the move needs one.
    """
    with connect() as cell:
        return perform(cell, lambda yes, report: cell.home(confirmed=yes, progress=report), yes, wait=True)


def adjust(
    *,
    speed: float | None = None,
    goal: Place = None,
    frame: Place = None,
    obstacle: Obstacles = None,
    no_obstacles: Annotated[bool, Parameter(group=BENDING)] = False,
    amplitude: Annotated[float | None, Parameter(group=RHYTHM)] = None,
    centre: Annotated[Pose, Parameter(group=RHYTHM)] = None,
    finish: Annotated[bool, Parameter(group=RHYTHM)] = False,
) -> None:
    """Change the running skill as it moves. A change that the arm cannot follow is refused.

    Parameters
    ----------
    speed
        1 is as demonstrated, and 0 pauses.
    goal
        End at this pose, or at a tracked body.
    frame
        Go on in this frame, or in a tracked body's.
    obstacle
        Go round this sphere, and forget the earlier ones. Can be repeated.
    no_obstacles
        Forget all obstacles.
    amplitude
        1 is as demonstrated.
    centre
        Move the rhythm to here.
    finish
        Bring the rhythm to a smooth end.
    """
    obstacles = cast(list[list[float]] | None, obstacle) or ([] if no_obstacles else None)
    with connect() as cell:
        notes = cell.adjust(
            speed=speed,
            goal=place(goal, "--goal"),
            frame=place(frame, "--frame"),
            obstacles=obstacles,
            amplitude=amplitude,
            centre=centre,
            finish=finish,
        )
    say("adjusted", notes)


def place(words: list[str] | None, option: str) -> list[float] | str | None:
    if words is None:
        return None
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    if len(numbers) > 2:
        return numbers
    if len(words) == 1 and "," not in words[0]:
        return words[0]
    raise InputError(f"{option} is {' '.join(words)!r}; give X Y Z, X Y Z QX QY QZ QW, or a name")


def _check(cell: Cell, names: Sequence[str], how: RunOptions) -> int:
    with progress("checking the move") as report:
        preview = cell.preview(*names, progress=report, **how)
    if preview.objection:
        raise PreflightError(preview.objection)
    say(f"the arm can make this move, {_length(preview.duration)}", preview.notes)
    return 0


def perform(cell: Cell, start: Callable[[bool, Progress], Run], yes: bool, wait: bool) -> int:
    treat_signals_as_ctrl_c()
    try:
        with stopping_if_interrupted(cell.link):
            run = started(start, yes)
            say(
                f"{'swapped to' if run.swapped else 'running'} {run.name}, {_length(run.duration)}", run.notes
            )
            if not wait:
                return 0
            with progress(run.name) as report:
                outcome = run.wait(watch=lambda status: report(activity(status)))
    except KeyboardInterrupt:
        say("interrupted; the arm was told to stop")
        raise
    if outcome == "contact" and (place := run.contact):
        say(f"{run.name} made contact at ({', '.join(f'{x:z.4f}' for x in place[:3])}) m")
    else:
        say(f"{run.name} {'finished' if outcome == 'finished' else f'was {outcome}'}", run.warnings)
    return EXIT_CODES[outcome]


def started(start: Callable[[bool, Progress], AnyRun], yes: bool) -> AnyRun:
    try:
        with progress("checking the move") as report:
            return start(yes, report)
    except ConfirmationError as error:
        if yes or not attended():
            raise
        if not agrees(f"{error.__cause__ or error}.\nGo ahead?"):
            raise ConfirmationError("the move was not made") from None
    return started(start, yes=True)


def _length(duration: float | None) -> str:
    return "until it is stopped" if duration is None else f"about {duration:.1f} s"
