"""A move that control has accepted."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from hilctl.errors import FaultError, NoAnswerError, NotFoundError, SkillError
from hilctl.link import Link
from hilctl.messages.control import GetOutcome, Outcome, Status
from hilctl.messages.moves import Started
from hilctl.messages.teach import GetRun

from . import health

if TYPE_CHECKING:
    from hilctl.trajectory import Trajectory

POLL_INTERVAL = 0.02
"""Seconds between looks at something that a client waits for."""


class Run:
    """A move that the arm has begun. `cell.run` and the plain moves return one.

    Attributes:
        name: What is running, with its version.
        duration: Expected seconds, the approach included; None if it repeats until stopped.
        approach: The seconds of that which are spent getting to the start.
        swapped: Whether it blended into a run that was under way.
        notes: What the user should know, such as that the limits slow it down.
    """

    def __init__(self, link: Link, started: Started) -> None:
        self._link = link
        self.id, self.name, self.notes = started.run, started.name, started.notes
        self.duration, self.approach, self.swapped = started.duration, started.approach, started.swapped

    def outcome(self) -> Outcome:
        """How it stands now: `running`, `finished`, `contact`, `stopped` or `replaced`.

        Raises FaultError if it ended on a fault, and SkillError if it did not do what was shown.
        """
        try:
            report = self._link.ask(GetOutcome(self.id))
        except (NoAnswerError, NotFoundError) as error:
            raise FaultError(f"{self.name} did not finish: {error}") from None
        if report.outcome == "fault":
            raise FaultError(f"{self.name} ended on a fault: {report.fault}")
        if report.reason:
            raise SkillError(f"{self.name} failed: {report.fault}", report.reason)
        return report.outcome

    def wait(self, timeout: float | None = None, watch: Callable[[Status], None] | None = None) -> Outcome:
        """Wait until it ends, and return its `outcome`; or return `running` after `timeout` seconds.

        Meanwhile `watch` is called with the status 50 times a second, and Ctrl-C stops the arm.
        """
        link, began = self._link, self._link.now()
        with health.stopping_if_interrupted(link):
            while (outcome := self.outcome()) == "running":
                if timeout is not None and link.now() - began >= timeout:
                    break
                if watch:
                    watch(health.status(link))
                link.sleep(POLL_INTERVAL)
        return outcome

    @property
    def contact(self) -> list[float] | None:
        """Where the tool met `until_force`: its position and `quat_xyzw` in the base frame; else None."""
        return self._link.ask(GetOutcome(self.id)).contact

    @property
    def warnings(self) -> list[str]:
        """Once it has ended: what may have gone wrong although the arm did all that was shown."""
        return self._link.ask(GetOutcome(self.id)).warnings

    def log(self) -> "Trajectory":
        """Every channel at the cell's rate, from the run's first tick to its last, or to now.

        Besides the measured ones it has the reference, the target, the phase and the yielding, as in
        `log["phase"]`. Of a long run, the last ten minutes are kept.
        """
        return self._link.ask(GetRun(id=self.id)).measured.trajectory()

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.name}>"
