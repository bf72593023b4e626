"""Answers the requests that need only the library: inside teach, or in a client when no cell is up."""

from pathlib import Path
from typing import Any

import numpy as np

from hilctl.errors import InputError
from hilctl.files import placed
from hilctl.link import Progress, silent
from hilctl.messages import Request
from hilctl.messages.teach import (
    AddDemo,
    GetDemo,
    GetModel,
    GetRun,
    Imported,
    Learn,
    ListLibrary,
    Samples,
    StoredDemo,
    StoredModel,
    StoredRun,
)
from hilctl.trajectory import Trajectory

from .library import Library


class Librarian:
    def __init__(self, home: Path) -> None:
        self.library = Library(home)

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        library = self.library
        match request:
            case ListLibrary():
                return library.entries()
            case AddDemo():
                return self._add(request)
            case GetDemo():
                entry = library.entry("demo", request.ref)
                return StoredDemo(entry, Samples.of(library.demo(entry.ref)))
            case GetModel():
                ref, model = library.model(request.ref)
                return StoredModel(library.entry("model", ref), model.to_bytes())
            case GetRun():
                ref, log = library.run(request.ref, request.id)
                return StoredRun(ref, Samples.of(log))
            case Learn():
                from .learning import learn  # the models take a second to load, and `list` needs none

                return learn(library, request, progress)
        raise InputError(f"teach knows no request {type(request).__name__}")

    def _add(self, request: AddDemo) -> Imported:
        demo, notes = request.samples.trajectory(), list[str]()
        if request.place_at is not None:
            demo, notes = without_filler(demo)
            if body := demo.relative_to:
                axes = "" if request.turn else ", with that body's axes along the base's"
                notes.append(f"it was relative to {body}, and is now fixed in the base frame{axes}")
            demo = placed(demo, request.place_at, request.turn)
        return Imported(self.library.add_demo(request.name, demo), len(demo), demo.duration, notes)


def without_filler(demo: Trajectory) -> tuple[Trajectory, list[str]]:
    """Files without orientation often fill its columns with the identity, which points a tool upward."""
    quats = demo.quat_xyzw
    if quats is None or not ((quats == (0, 0, 0, 1)) | np.isnan(quats)).all():
        return demo, []
    note = "its quaternion is 0,0,0,1 throughout, so it has no orientation; the tool will keep its own"
    return demo.replace(quat_xyzw=None), [note]
