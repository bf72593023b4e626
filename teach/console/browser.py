"""The library, as the page browses and tidies it."""

from hilctl.client import Cell
from hilctl.link import Progress
from hilctl.messages.teach import Kind

from .jobs import Notices
from .monitor import CellMonitor
from .selection import Selection
from .transfers import Upload, exported, exported_dataset


class LibraryBrowser:
    """Its verbs wait for the cell.

    Attributes:
        selection: The version that is previewed.
        removed: What `undo` would bring back.
    """

    def __init__(self, cell: Cell, monitor: CellMonitor, notices: Notices, others: list[Selection]) -> None:
        self._cell, self._monitor, self._notices = cell, monitor, notices
        self.selection = Selection(cell, monitor, notices, "demo")
        self.removed: tuple[Kind, str] | None = None
        self._selections = [self.selection, *others]

    def show(self, kind: Kind, ref: str) -> None:
        self.selection.kind = kind
        self.selection.pick(ref)

    def note(self, kind: Kind, ref: str, text: str) -> None:
        self._cell.note(ref, text, kind=kind)
        self._monitor.library.poke()

    def mark(self, ref: str, success: bool | None, task: str | None) -> None:
        self._cell.mark(ref, success=success, task=task)
        self._monitor.library.poke()

    def rename(self, name: str, new: str) -> None:
        chosen = [(each, (each.ref or "").partition("@")) for each in self._selections]
        self._cell.rename(name, new)
        self._monitor.library.poke()
        for selection, (was, _, version) in chosen:
            if was == name:
                selection.pick(f"{new}@{version}")

    def remove(self, kind: Kind, ref: str) -> None:
        users = [name for entry in self._cell.remove(ref, kind=kind) for name in entry.named_by]
        self.removed = kind, ref
        self._monitor.library.poke()
        if users:
            self._notices.say(f"{ref} is in the bin, and was a step of {', '.join(users)}")

    def undo(self) -> None:
        if removed := self.removed:
            self.removed = None
            self._cell.restore(removed[1], kind=removed[0])
            self.show(*removed)

    def add(self, upload: Upload) -> None:
        kind, ref, news = upload.add_to_library(self._cell)
        self.show(kind, ref)
        self._notices.say(*news)

    def export(self, kind: Kind, ref: str) -> tuple[str, bytes]:
        """A file's name and content."""
        name, content, notes = exported(self._cell, kind, ref)
        if notes:
            self._notices.say(f"Exported {ref}", *notes)
        return name, content

    def dataset(self, name: str, progress: Progress) -> tuple[str, bytes]:
        """A file's name and content."""
        content, dataset = exported_dataset(self._cell, name, progress)
        self._notices.say(f"Exported {len(dataset.refs)} of the takes of {name} for LeRobot", *dataset.notes)
        return f"{name}.zip", content
