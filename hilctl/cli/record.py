"""`record`, for one person with both hands on the arm."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from cyclopts import Group, Parameter

from hilctl.client import Take, connect
from hilctl.errors import InputError, RefusedError
from hilctl.link import Progress
from hilctl.messages.teach import EndTake, TakeState

from .output import say
from .terminal import attended, keys, progress, treat_signals_as_ctrl_c

GRIP, FINISH, DISCARD = (" ", "g", "b"), ("\n", "\r", "f", "c"), ("d",)
"""Pedals that act as a keyboard usually come set to a, b and c."""
LEASE = 5.0
"""Seconds after which teach ends, and keeps, an open-ended take whose command has been killed."""
TRACKER = Group("With a tracker")


def record(
    name: Annotated[str, Parameter(show_default=False)] = "",
    /,
    *,
    task: str = "",
    seconds: float | None = None,
    countdown: float = 3.0,
    guide: Annotated[bool, Parameter(negative="--no-guide")] = True,
    finish: bool = False,
    source: Annotated[str, Parameter(metavar="arm|TRACKER", group=TRACKER)] = "arm",
    follow: Annotated[bool, Parameter(group=TRACKER)] = False,
    button: Annotated[bool, Parameter(group=TRACKER)] = False,
    reset: Annotated[str | None, Parameter(metavar="POSE", group=TRACKER)] = None,
    relative_to: Annotated[list[str] | None, Parameter(metavar="BODY", group=TRACKER)] = None,
) -> None:
    """Record a demonstration, by hand or with a tracker.

    After a countdown the arm becomes free to move. Space works the gripper, Enter finishes and D
    discards; a pedal that sends B or C does the first two. Ctrl-C keeps the take too. Then the arm holds.

    Parameters
    ----------
    name
        What to call it. A name that is in use gets a new version.
    task
        What is shown, in words, for a dataset.
    seconds
        Finish after this long.
    countdown
        Seconds to get to the arm.
    guide
        With --no-guide, record whatever the arm does, such as a run.
    finish
        End and keep a take that was started elsewhere.
    source
        Record a tracked body in place of the arm. Name it as TRACKER/BODY if there are several.
    follow
        The arm follows the body while its grip button is held, and is itself recorded.
    button
        Start and end takes with the body's record button, as many as you like.
    reset
        With --follow and --button: the saved pose or sequence that the reset button sends the arm to.
    relative_to
        Record in this tracked body's frame, so that the skill goes wherever the body is. Given
        several times, it names the objects that the parts of the skill go with.
    """
    if not (name or finish):
        raise InputError("name the demonstration, as in `hilctl record wipe`")
    treat_signals_as_ctrl_c()
    with connect() as cell:
        if finish:
            return _report(cell.ask(EndTake()))
        with keys() as key:
            while True:
                take = cell.record(
                    name,
                    task=task,
                    source=source,
                    seconds=seconds,
                    countdown=countdown,
                    guide=guide,
                    follow=follow,
                    relative_to=relative_to[0] if relative_to and len(relative_to) == 1 else relative_to,
                    on_button=button,
                    reset=reset,
                    wait=False,
                    lease=None if seconds and not button else LEASE,
                )
                say(_instructions(seconds))
                by_itself = _attend(take, key)
                if not (button and by_itself and take.ref and not take.state.ending):
                    return None


def _instructions(seconds: float | None) -> str:
    if attended():
        return "Space: gripper   Enter: finish   D: discard"
    return (
        f"the take lasts {seconds:g} s"
        if seconds
        else "the take lasts until Ctrl-C or `hilctl record --finish`"
    )


def _attend(take: Take, key: Callable[[float], str]) -> bool:
    """See one take through and report it. Says whether it ended without a key."""
    pressed = "ctrl-c"
    with suppress(KeyboardInterrupt), progress("") as report:
        pressed = _watch(take, key, report)
    if pressed in DISCARD:
        take.discard()
        say("discarded")
    elif pressed and take.state.stage == "waiting" and not take.refresh().samples:
        take.discard()
    else:
        _report(take.finish().state)
    return not pressed


def _watch(take: Take, key: Callable[[float], str], report: Progress) -> str:
    """The key that is to end the take, or "" if it has ended."""
    stage = ""
    while (state := take.attend()).under_way:
        if state.stage == "recording" != stage:
            say("recording")
            if attended():
                print("\a", end="", file=sys.stderr, flush=True)  # the user is looking at the arm
        stage = state.stage
        report(
            {
                "waiting": "press the record button to start",
                "countdown": f"starting in {math.ceil(state.countdown)}",
                "recording": f"{state.name}: {state.seconds:.1f} s",
            }[stage]
        )
        if (pressed := key(0.05)) in FINISH + DISCARD:
            return pressed
        if pressed in GRIP:
            try:
                say("gripper closing" if take.grip() else "gripper opening")
            except (InputError, RefusedError) as error:  # no reason to end the take
                say(str(error))
    return ""


def _report(state: TakeState) -> None:
    if not state.saved:
        raise RefusedError("nothing was kept: the take ended before its first sample")
    ending = [f"it ended because {state.ending}"] if state.ending else []
    ending += [f"it is {state.verdict}"] if state.verdict else []
    say(f"kept {state.saved}: {state.seconds:.1f} s, {state.samples:,} samples", ending + state.notes)
    say(f"next: hilctl learn {state.name}")
