"""Chooses the takes of a dataset, and fetches them one at a time."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hilctl.errors import InputError
from hilctl.files.lerobot.dataset import Episode, write_dataset
from hilctl.files.naming import listed
from hilctl.files.recording.video import Video
from hilctl.link import Ask, Progress
from hilctl.messages.teach import Entry, Exported, GetDemo, ListLibrary


def export_dataset(
    ask: Ask,
    videos: Callable[[str], dict[str, Video]],
    refs: Sequence[str],
    folder: Path,
    fps: int,
    failures: bool,
    progress: Progress,
) -> Exported:
    """A bare name is its versions, but for failures and unfinished takes. A stated one always goes in."""
    demos = [entry for entry in ask(ListLibrary()) if entry.kind == "demo"]
    chosen: dict[str, Entry] = {}
    left: dict[str, list[str]] = {}
    for ref in refs:
        # Asking for one that is not there raises the library's own error, with its advice.
        for entry in [each for each in demos if ref in (each.name, each.ref)] or [ask(GetDemo(ref)).entry]:
            if ref != entry.ref and (why := _objection(entry, failures)):
                left.setdefault(why, []).append(entry.ref)
            else:
                chosen[entry.ref] = entry
    notes = [f"left out as {why}: {listed(which)}" for why, which in left.items()]
    if not chosen:
        raise InputError("; ".join(["there is no episode to write", *notes]))

    def episodes() -> Iterator[Episode]:
        for number, (ref, entry) in enumerate(chosen.items(), 1):
            progress(f"{ref}, {number} of {len(chosen)}")
            yield Episode(entry, ask(GetDemo(ref)).samples.trajectory(), videos(ref))

    exported = write_dataset(folder, episodes(), fps)
    exported.notes[:0] = notes
    return exported


def _objection(entry: Entry, failures: bool) -> str | None:
    if entry.success is False and not failures:
        return "failures"
    return None if entry.finished or entry.success else "unfinished"
