"""Commands that change what the arm is ready for."""

from typing import Literal

from hilctl.client import connect

from .output import say
from .terminal import progress


def guide() -> None:
    """Let a hand move the arm freely, until `hilctl stop`.

    The arm carries its own weight and its configured payload, and nothing more.
    """
    with connect() as cell:
        cell.guide()
    say("the arm can be moved by hand; `hilctl stop` makes it hold again")


def teleop(body: str | None = None, /, *, scale: float | None = None) -> None:
    """Have the arm follow a VR controller or a tracked wand, until `hilctl stop`.

    The arm moves only while the grip button is held. The trigger works the gripper.

    Parameters
    ----------
    body
        BODY or TRACKER/BODY. By default, the first whose grip button is pressed.
    scale
        Metres of the tool for each metre of the hand. By default, as in the cell file.
    """
    with connect() as cell:
        cell.teleop(body, scale)
    say("the arm follows while the grip button is held; `hilctl stop` ends this")


def gripper(width: Literal["open", "close"] | float, /, *, force: float | None = None) -> None:
    """Open or close the gripper, and wait until it is done.

    Parameters
    ----------
    width
        `open`, `close` to grasp whatever is there, or a width in metres.
    force
        Newtons to grasp with. By default, as in the cell file.
    """
    with connect() as cell:
        status = cell.gripper(width, force)
    say(f"the gripper is at {(status.gripper or 0) * 1000:.1f} mm{', grasping' if status.grasping else ''}")


def recover() -> None:
    """Clear a fault, and start again whatever has died.

    The arm then holds where it is. Nothing that was running resumes.
    """
    with connect() as cell, progress("recovering") as report:
        fault = cell.status().fault
        revived = cell.recover(report)
    if revived:
        say(f"started again: {', '.join(revived)}")
    if "console" in revived:
        say("the console has a new link, which `hilctl status` shows")
    say("recovered; the arm holds where it is" if fault else "the arm has no fault")
