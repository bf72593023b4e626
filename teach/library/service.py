"""Answers the requests that need only the library: inside teach, or in a client when no cell is up."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hilctl.errors import InputError
from hilctl.link import Progress, silent
from hilctl.messages import Packed, Request
from hilctl.messages import teach as asked
from hilctl.messages.correcting import EditSkill
from hilctl.messages.teach import PackedTrajectory, StoredDemo, StoredModel, StoredRun

from . import sequences, tidying
from .catalog import Library

if TYPE_CHECKING:
    from .runs import RunStore


class LibraryService:
    """It imports numpy and the models only for the requests that need them, since `list` does not."""

    def __init__(self, home: Path) -> None:
        self.library = Library(home)

    @cached_property
    def runs(self) -> "RunStore":
        from .runs import RunStore

        return RunStore(self.library.root)

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        library = self.library
        match request:
            case asked.ListLibrary():
                return library.entries(request.removed)
            case asked.Remove():
                return tidying.remove(library, request.ref, request.kind)
            case asked.Restore():
                return tidying.restore(library, request.ref, request.kind)
            case asked.Rename():
                return tidying.rename(library, request.name, request.new)
            case asked.SetNote():
                return tidying.note(library, request.ref, request.text, request.kind)
            case asked.Mark():
                return tidying.mark(library, request.ref, request.success, request.task)
            case asked.SaveSequence():
                return sequences.save(library, request.name, request.steps)
            case asked.GetBundle():
                from .bundles import pack

                return pack(library, request.ref)
            case asked.AddBundle():
                from .bundles import unpack

                return unpack(library, request.file.data, request.name)
            case asked.AddDemo():
                from .importing import add_demo

                return add_demo(library, request)
            case asked.GetDemo():
                entry = library.entry("demo", request.ref)
                return StoredDemo(entry, PackedTrajectory.of(library.demo(entry.ref)))
            case asked.ListVideos():
                return library.cameras(request.ref)
            case asked.GetVideo():
                data = library.video_file(request.ref, request.camera)
                return Packed([len(data)], memoryview(data))
            case asked.GetModel():
                ref, model = library.model(request.ref)
                return StoredModel(library.entry("model", ref), model.to_bytes())
            case asked.GetRun():
                run = self.runs.with_id(request.id) if request.id else request.ref
                ref, log = self.runs.read(self.runs.latest() if run is None else run)
                return StoredRun(ref, PackedTrajectory.of(log))
            case asked.ListRuns():
                return self.runs.table(request.skill, request.last)
            case EditSkill():
                from .editing import edit

                return edit(library, request)
            case asked.Learn():
                from .learning import learn

                return learn(library, request, progress)
        raise InputError(f"teach knows no request {type(request).__name__}")
