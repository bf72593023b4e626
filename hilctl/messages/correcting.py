"""Mending a skill: by leading the arm while it runs, or by editing a part."""

from msgspec import Struct

from hilctl.messages import Motion, Request
from hilctl.messages.control import ControlRequest, Execute
from hilctl.messages.moves import Started
from hilctl.messages.options import RunOptions
from hilctl.messages.teach import LibraryRequest, TeachRequest


class ExecuteSoftly(Execute):
    """Start a correction run. With the id of the one under way, it is that rhythm's next version."""


class GripHere(Motion, ControlRequest, Request[None]):
    """Make the next grip of this correction run now, where the tool is."""

    run: int


class CorrectSkill(Motion, TeachRequest, Request[Started]):
    skill: str
    options: RunOptions
    interruptions: int


class Revision(Struct, kw_only=True):
    """What a correction run or an edit has made of a skill."""

    ref: str
    """The new version; or the old one, if nothing was saved."""
    notes: list[str] = []
    """What changed, and which forces were no hand's, as sentences."""
    problem: str | None = None
    """Why a correction was not saved."""


class GetCorrection(TeachRequest, Request[Revision]):
    run: int


class EditSkill(LibraryRequest, Request[Revision], kw_only=True):
    skill: str
    splice: str | None = None
    """A demonstration, to take the place of the part."""
    speed: float | None = None
    start: float | None = None
    end: float | None = None
    """Of the part, in seconds of the model's phase."""
