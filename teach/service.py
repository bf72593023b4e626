"""Teach: all that is slow. It records, learns, keeps the library, and prepares moves for control."""

import zlib
from pathlib import Path
from typing import Any

from hilctl.config import CellConfig
from hilctl.errors import InputError, RefusedError
from hilctl.link import Link, Progress, silent
from hilctl.messages import Request
from hilctl.messages.arm import DescribeArm
from hilctl.messages.correcting import CorrectSkill, GetCorrection
from hilctl.messages.moves import Move, MoveJoints, MoveTo
from hilctl.messages.options import RunOptions
from hilctl.messages.teach import (
    AddSample,
    AdjustRun,
    CheckSkill,
    EndReset,
    EndTake,
    GetRun,
    GetTake,
    GoHome,
    ListRuns,
    OwnModel,
    ResumeRun,
    RunSkill,
    StartTake,
)
from hilctl.models import Model, model_from_bytes

from .correcting.corrector import Corrector
from .executor import Executor
from .library import sequences
from .library.service import LibraryService
from .locating import Steps
from .recording.recorder import Recorder


class Teach:
    def __init__(self, config: CellConfig, link: Link, home: Path) -> None:
        self._library_service = LibraryService(home)
        self._library = self._library_service.library
        self._recorder = Recorder(config, link, self._library, self._library_service.runs, home)
        self._executor, self._link = Executor(config, link), link
        self._corrector = Corrector(link, self._library, self._executor)
        self._recorder.on_setpoints = self._corrector.see

    def poll(self) -> None:
        """Drain the streams. Call it every few hundredths of a second, from any thread."""
        self._recorder.poll()

    def attend(self) -> None:
        """Do what is due without a request. Call it as often, from the thread that calls `handle`."""
        if not self._recorder.busy:
            self._recorder.busy = True
            try:
                self._corrector.attend()
            finally:
                self._recorder.busy = False

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        match request:
            case StartTake():
                if request.reset:
                    self._assemble([request.reset])  # refuses a wrong name while someone is at the terminal
                return self._recorder.start(request)
            case GetTake():
                return self._recorder.report(request)
            case AddSample():
                return self._recorder.add(request)
            case EndReset():
                return self._recorder.end_reset(request)
            case EndTake():
                return self._recorder.end(request)
            case GetRun():
                self._recorder.catch_up(request.id)
            case ListRuns():
                self._recorder.catch_up(None)
        self._recorder.busy = True
        try:
            return self._work(request, progress)
        finally:
            self._recorder.busy = False

    def close(self) -> None:
        self._recorder.close()

    def _work(self, request: Request[Any], progress: Progress) -> Any:
        match request:
            case RunSkill():
                self._require_free_arm()
                name, steps = self._assemble(request.skills)
                return self._executor.run(name, steps, request.options, request.interruptions, progress)
            case CorrectSkill():
                self._require_free_arm()
                return self._corrector.start(request, progress)
            case GetCorrection():
                return self._corrector.revision(request.run)
            case CheckSkill():
                name, steps = self._assemble(request.skills)
                return self._executor.preview(name, steps, request.options, self._require_free_arm, progress)
            case ResumeRun():
                self._require_free_arm()
                return self._executor.resume(request.confirmed, request.interruptions, progress)
            case AdjustRun():
                return self._executor.adjust(request)
            case GoHome():
                self._require_free_arm()
                home: Steps = [MoveJoints(self._link.ask(DescribeArm()).home)]
                options: RunOptions = {"confirmed": request.confirmed}
                return self._executor.run("home", home, options, request.interruptions, progress)
        return self._library_service.handle(request, progress)

    def _require_free_arm(self) -> None:
        self._recorder.poll()
        if (take := self._recorder.under_way) and take.has_arm:
            raise RefusedError(
                f"someone is teaching {take.plan.name!r} with the arm; finish that take, or `hilctl stop`"
            )

    def _assemble(self, skills: list[str | OwnModel | Move]) -> tuple[str, Steps]:
        """The steps of a run, and its name.

        A model object that is a refit of the running motion is named as a version of it, and so takes over.
        """
        if not skills:
            raise InputError("name at least one skill to run; `hilctl list` shows them")
        names, parts = zip(*map(self._load, skills), strict=True)
        name = "+".join(name.partition("@")[0] for name in names) if len(names) > 1 else names[0]
        steps = [step for part in parts for step in part]
        if len(skills) == 1 and isinstance(skills[0], OwnModel) and isinstance(steps[0], Model):
            name = self._executor.version_name(name, steps[0])
        return name, steps

    def _load(self, skill: str | OwnModel | Move) -> tuple[str, Steps]:
        if isinstance(skill, OwnModel):
            return f"model-{zlib.crc32(skill.data):08x}", [model_from_bytes(skill.data)]
        steps = sequences.expanded(self._library, [skill])
        name = skill.pose if isinstance(skill, MoveTo) else skill
        if isinstance(name, str):
            store = self._library.stores["sequence"]
            name = store.resolve(name) if store.matching(name) else steps[0]
        loaded: Steps = [self._library.model(step)[1] if isinstance(step, str) else step for step in steps]
        return name if isinstance(name, str) else "move", loaded
