"""Answers the requests that need only the library: inside teach, or in a client when no cell is up."""

from pathlib import Path
from typing import Any

from hilctl.errors import InputError
from hilctl.link import Progress, silent
from hilctl.messages import Request
from hilctl.messages.teach import (
    AddDemo,
    GetDemo,
    GetModel,
    GetRun,
    Learn,
    ListLibrary,
    PackedTrajectory,
    StoredDemo,
    StoredModel,
    StoredRun,
)

from .catalog import Library


class LibraryService:
    """It imports numpy and the models only for the requests that need them, since `list` does not."""

    def __init__(self, home: Path) -> None:
        self.library = Library(home)

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        library = self.library
        match request:
            case ListLibrary():
                return library.entries()
            case AddDemo():
                from .importing import add_demo

                return add_demo(library, request)
            case GetDemo():
                entry = library.entry("demo", request.ref)
                return StoredDemo(entry, PackedTrajectory.of(library.demo(entry.ref)))
            case GetModel():
                ref, model = library.model(request.ref)
                return StoredModel(library.entry("model", ref), model.to_bytes())
            case GetRun():
                ref, log = library.run(request.ref, request.id)
                return StoredRun(ref, PackedTrajectory.of(log))
            case Learn():
                from .learning import learn

                return learn(library, request, progress)
        raise InputError(f"teach knows no request {type(request).__name__}")
