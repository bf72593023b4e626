"""`correct` and `edit`."""

from typing import Annotated

from cyclopts import Parameter

from hilctl.client import connect, open_library
from hilctl.client.correction import Correction
from hilctl.client.health import stopping_if_interrupted
from hilctl.errors import RefusedError

from .output import EXIT_CODES, say
from .record import FINISH, GRIP
from .run import Place, Yes, place, started
from .state import activity
from .terminal import attended, keys, progress, treat_signals_as_ctrl_c


def correct(
    name: str,
    /,
    *,
    speed: float | None = None,
    cycles: float | None = None,
    yes: Yes = False,
    frame: Place = None,
) -> int:
    """Run a skill softly, and make its next version from where you lead the tool.

    Lead it by hand, or with a VR grip. Holding it back or urging it on changes the timing. Space makes
    the next grip where the tool is, and Enter ends a rhythm. Ctrl-C stops the arm, and saves no more.

    Parameters
    ----------
    name
        A model, such as `pour` or `pour@2`. That version stays as it is.
    speed
        1 is as demonstrated. A slower run is easier to lead, and its speed is not learned.
    cycles
        End a rhythm after so many.
    yes
        Agree to a large change of the arm's configuration, if the move needs one.
    frame
        Perform in this frame, or in a tracked body's.
    """
    treat_signals_as_ctrl_c()
    where = place(frame, "--frame")
    with connect() as cell, stopping_if_interrupted(cell.link):
        run = started(
            lambda yes, report: cell.correct(
                name, speed=speed, cycles=cycles, frame=where, confirmed=yes, progress=report
            ),
            yes,
        )
        say(f"correcting {run.name}: lead the tool where it should go", run.notes)
        if attended():
            say("Space: grip here   Enter: end a rhythm   Ctrl-C: stop")
        told = _Told(run)
        with keys() as key, progress(run.name) as report:
            while (outcome := run.outcome()) == "running":
                report(activity(cell.status()))
                told.news()
                try:
                    if (pressed := key(0.05)) in GRIP:
                        run.grip()
                    elif pressed in FINISH and run.duration is None:
                        cell.adjust(finish=True)
                except RefusedError as error:  # no reason to end the run
                    say(str(error))
        told.news()
    if outcome != "finished":
        say(f"{told.ref} was {outcome}, and nothing{' more' * (told.ref != run.name)} was saved")
    elif told.ref == run.name:
        say(f"nothing was corrected, so {run.name} stays as it is")
    else:
        say(f"next: hilctl run {told.ref.partition('@')[0]}")
    return EXIT_CODES[outcome]


class _Told:
    """What the user has been told of a correction. A rhythm makes several versions."""

    def __init__(self, run: Correction) -> None:
        self._run, self.ref, self._notes, self._problem = run, run.name, 0, ""

    def news(self) -> None:
        revision = self._run.revision()
        notes = revision.notes[self._notes :]
        if revision.ref != self.ref:
            say(f"saved {revision.ref}", notes)
        elif notes:
            say("\n".join(notes))
        self.ref, self._notes = revision.ref, len(revision.notes)
        if revision.problem and revision.problem != self._problem:
            say(f"that correction was not saved: {revision.problem}")
        self._problem = revision.problem or ""


def edit(
    name: str,
    /,
    *,
    splice: Annotated[str | None, Parameter(metavar="DEMO")] = None,
    speed: float | None = None,
    start: float | None = None,
    end: float | None = None,
) -> None:
    """Make a skill's next version, with one part recorded again or at another speed. Nothing moves.

    Parameters
    ----------
    name
        A model, such as `pour` or `pour@2`. That version stays as it is.
    splice
        A demonstration of the part alone. It goes in where the path is nearest to its two ends.
    speed
        How many times as fast the part is to go.
    start
        Where the part begins, in seconds of the model.
    end
        Where it ends.
    """
    with open_library() as library:
        revision = library.edit(name, splice=splice, speed=speed, start=start, end=end)
    say(f"saved {revision.ref}", revision.notes)
