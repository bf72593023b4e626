"""Tells what comes of a correction run, whoever started it."""

from hilctl.client import Cell
from hilctl.errors import NoAnswerError
from hilctl.messages.control import GetOutcome
from hilctl.messages.correcting import GetCorrection, Revision

from .jobs import Job, Notices
from .monitor import CellMonitor
from .selection import Selection

_PERIOD = 0.5  # s between looks, since a rhythm makes versions as it goes


class CorrectionNews:
    """Each new version is announced, and becomes the chosen `skill`."""

    def __init__(self, cell: Cell, monitor: CellMonitor, notices: Notices, skill: Selection) -> None:
        self._cell, self._monitor, self._notices, self._skill = cell, monitor, notices, skill
        self._run, self._original, self._told = 0, "", Revision(ref="")
        self._concluded, self._due = 0, 0.0
        self._job = Job(self._tell, notices)

    def update(self) -> None:
        """Never waits."""
        status, now = self._monitor.status, self._cell.link.now()
        if self._run == self._concluded and status.correcting and status.run != self._run:
            self._original, self._told = status.model or "", Revision(ref=status.model or "")
            self._run = status.run
        if self._run != self._concluded and now >= self._due:
            self._due = now + _PERIOD
            self._job.poke()

    def _tell(self) -> None:
        if (run := self._run) == self._concluded:
            return
        over = True  # also if the cell has restarted, and knows the run no more
        try:
            outcome = self._cell.ask(GetOutcome(run)).outcome
            revision, told = self._cell.ask(GetCorrection(run)), self._told
            self._told, over = revision, outcome != "running"
            if revision.ref != told.ref:
                self._skill.pick(revision.ref)
                self._notices.say(f"Saved {revision.ref}", *revision.notes[len(told.notes) :])
            elif outcome == "finished" and revision.ref == self._original and not revision.problem:
                self._notices.say(f"Nothing was corrected, so {revision.ref} stays as it is", *revision.notes)
            elif over and outcome != "finished":
                more = " more" if revision.ref != self._original else ""
                self._notices.say(f"The correction ended early, so nothing{more} was saved")
            if revision.problem and revision.problem != told.problem:
                self._notices.say(f"That correction was not saved: {revision.problem}", bad=True)
        except NoAnswerError:  # the page says which process is down
            over = False
        finally:
            self._concluded = run if over else self._concluded
