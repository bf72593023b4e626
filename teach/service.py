"""Teach: all that is slow. It records, learns, keeps the library, and prepares moves for control."""

import zlib
from pathlib import Path
from typing import Any

from hilctl.config import CellConfig
from hilctl.errors import InputError, RefusedError
from hilctl.link import Link, Progress, silent
from hilctl.messages import Request
from hilctl.messages.options import RunOptions
from hilctl.messages.teach import (
    AdjustRun,
    CheckSkill,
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
from hilctl.models import Model, model_from_bytes, sequence

from .executor import Executor
from .library.service import LibraryService
from .recording.recorder import Recorder


class Teach:
    def __init__(self, config: CellConfig, link: Link, home: Path) -> None:
        self._library_service = LibraryService(home)
        self._library = self._library_service.library
        self._recorder = Recorder(config, link, self._library, self._library_service.runs, home)
        self._executor = Executor(config, link)

    def poll(self) -> None:
        """Drain the streams. Call it every few hundredths of a second, from any thread."""
        self._recorder.poll()

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        match request:
            case StartTake():
                return self._recorder.start(request)
            case GetTake():
                return self._recorder.report(request)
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
                name, model, options = self._assemble(request.skills, request.options)
                return self._executor.run(name, model, options, request.interruptions, progress)
            case CheckSkill():
                name, model, options = self._assemble(request.skills, request.options)
                return self._executor.preview(name, model, options, self._require_free_arm, progress)
            case ResumeRun():
                self._require_free_arm()
                return self._executor.resume(request.confirmed, request.interruptions, progress)
            case AdjustRun():
                return self._executor.adjust(request)
            case GoHome():
                self._require_free_arm()
                return self._executor.home(request.confirmed, request.interruptions, progress)
        return self._library_service.handle(request, progress)

    def _require_free_arm(self) -> None:
        self._recorder.poll()
        if (take := self._recorder.under_way) and take.has_arm:
            raise RefusedError(
                f"someone is teaching {take.plan.name!r} with the arm; finish that take, or `hilctl stop`"
            )

    def _assemble(self, skills: list[str | OwnModel], options: RunOptions) -> tuple[str, Model, RunOptions]:
        """One model and its name. A skill taught relative to a body runs in that body's frame.

        A model object that is a refit of the running motion is named as a version of it, and so takes over.
        """
        if not skills:
            raise InputError("name at least one skill to run; `hilctl list` shows them")
        names, models = zip(*map(self._load, skills), strict=True)
        name, model = names[0], models[0]
        if len(models) > 1:
            name, model = "+".join(name.partition("@")[0] for name in names), sequence(models)
        if any(isinstance(skill, OwnModel) for skill in skills):
            name = self._executor.version_name(name, model)
        if options.get("frame") is None:
            options = options | {"frame": model.relative_to}
        return name, model, options

    def _load(self, skill: str | OwnModel) -> tuple[str, Model]:
        if isinstance(skill, str):
            return self._library.model(skill)
        return f"model-{zlib.crc32(skill.data):08x}", model_from_bytes(skill.data)
