"""A correction run, and what comes of it."""

from hilctl.errors import PreflightError
from hilctl.messages.control import Outcome
from hilctl.messages.correcting import GetCorrection, GripHere, Revision

from .run import Run


class Correction(Run):
    """A run that learns from where a person leads it."""

    _final: Revision | None = None

    @property
    def ref(self) -> str:
        """The corrected version. Until one is saved, and if none is, it is the version that was run."""
        return self.revision().ref

    def revision(self) -> Revision:
        """`ref`, with `notes` on what has changed so far, and the `problem` if a change was not saved."""
        return self._final or self._link.ask(GetCorrection(self.id))

    def grip(self) -> None:
        """Make the skill's next grip now, where the tool is. It must be within 10 cm of path."""
        self._link.ask(GripHere(self.id))

    def outcome(self) -> Outcome:
        """As for any run. It also raises PreflightError if the run has finished and its change is refused."""
        if (outcome := super().outcome()) == "finished":
            self._final = self.revision()
            if self._final.problem:
                raise PreflightError(f"the correction of {self.name} was not saved: {self._final.problem}")
        return outcome
