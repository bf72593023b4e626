"""Plain moves, and the poses and sequences that are saved for them."""

from typing import Annotated

from cyclopts import Parameter

from hilctl.client import connect, open_library
from hilctl.errors import InputError
from hilctl.messages.moves import Move, MoveBy, MoveJoints, MoveTo

from .output import say
from .run import Yes, perform, place

Three = tuple[float, float, float] | None


def move(
    *where: Annotated[str, Parameter(allow_leading_hyphen=True, metavar="X Y Z [QX QY QZ QW] | NAME")],
    by: Annotated[Three, Parameter(metavar="DX DY DZ")] = None,
    turn: Annotated[Three, Parameter(metavar="RX RY RZ")] = None,
    tool: bool = False,
    joints: Annotated[list[float] | None, Parameter(consume_multiple=True, metavar="Q...")] = None,
    speed: float = 0.1,
    around: bool = False,
    until_force: Annotated[float | None, Parameter(metavar="N")] = None,
    yes: Yes = False,
) -> int:
    """Move the tool in a straight line, or the joints, and wait. Ctrl-C stops it.

    Parameters
    ----------
    where
        A pose or a position in the base frame, in metres, or a saved pose.
    by
        Go so far from the last move's target.
    turn
        Turn the tool by this rotation vector, in radians.
    tool
        Take `--by` and `--turn` along the tool's axes, and not the base's.
    joints
        Go to these angles, by the shortest way that is free.
    speed
        The tool's greatest, in m/s. It does not apply to `--joints`.
    around
        The move to `where` need not be straight, and goes round what is in the way.
    until_force
        End as soon as the tool meets this many newtons, and say where. The exit code is then 6.
    yes
        Agree to a large change of the arm's configuration, if the move needs one.
    """
    step: Move
    if bool(where) + bool(by or turn) + bool(joints) != 1 or (tool and not (by or turn)):
        raise InputError("give one of a pose, --joints, and --by or --turn; --tool goes with the last two")
    if where:
        step = MoveTo(place(list(where), "the pose"), speed, not around)
    elif joints:
        step = MoveJoints(joints)
    else:
        step = MoveBy(by or (0, 0, 0), "tool" if tool else "base", turn or (0, 0, 0), speed)
    with connect() as cell:
        return perform(
            cell,
            lambda yes, report: cell.run(step, until_force=until_force, confirmed=yes, progress=report),
            yes,
            wait=True,
        )


def save_pose(name: str, /) -> None:
    """Save where the arm is now, for `hilctl move NAME` and for sequences.

    Parameters
    ----------
    name
        A pose of that name gets a new version.
    """
    with connect() as cell:
        say(f"saved the pose {cell.save_pose(name).ref}")


def save_sequence(name: str, /, *steps: Annotated[str, Parameter(required=True)]) -> None:
    """Save a sequence, for `hilctl run NAME`.

    Parameters
    ----------
    name
        A sequence of that name gets a new version.
    steps
        Skills, saved poses and other sequences. A name without `@` means its newest version at each run.
    """
    with open_library() as library:
        say(f"saved the sequence {library.save_sequence(name, *steps).ref}")
