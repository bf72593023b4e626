"""The verbs that need the library and no arm."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from msgspec import structs

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike, pose_numbers
from hilctl.link import Ask, Progress, silent
from hilctl.messages import Packed
from hilctl.messages.correcting import EditSkill, Revision
from hilctl.messages.moves import Move
from hilctl.messages.teach import (
    MAX_BUNDLE,
    AddBundle,
    AddDemo,
    Entry,
    Exported,
    GetBundle,
    GetDemo,
    GetModel,
    GetVideo,
    Imported,
    Kind,
    Learn,
    Learned,
    ListLibrary,
    ListRuns,
    ListVideos,
    Mark,
    PackedTrajectory,
    Remove,
    Rename,
    Restore,
    RunSummary,
    SaveSequence,
    SetNote,
)

if TYPE_CHECKING:
    from hilctl.files.recording.video import Video
    from hilctl.models import Model
    from hilctl.trajectory import Trajectory

File = str | os.PathLike[str]
SKILL_SUFFIX = ".skill"


class Skills:
    """The verbs of the library, which need no arm.

    A `ref` is "pour", for the newest version of that name, or "pour@2" for version 2.
    """

    def __init__(self, ask: Ask, close: Callable[[], None]) -> None:
        self.ask = ask
        self.close = close

    def import_demo(
        self,
        source: File | Trajectory,
        name: str,
        *,
        at: PoseLike | None = None,
        turn: bool = False,
        **read_options: Any,
    ) -> Imported:
        """Add a file or a Trajectory as the next version of `name`. Each episode becomes a version.

        With `at`, the motion starts at that pose, and with `turn` its path is turned along with the tool.
        `read_options` are those of `read_demo`. The result's notes say how a file was read.
        """
        from hilctl.files import read_with_account
        from hilctl.trajectory import Trajectory

        if turn and at is None:
            raise InputError("turning a motion needs a pose to turn it to; add --here, or `at` in Python")
        place = None if at is None else pose_numbers(at, "the place of the motion")
        demos, notes = (
            ([source], []) if isinstance(source, Trajectory) else read_with_account(source, **read_options)
        )
        added = [self.ask(AddDemo(name, PackedTrajectory.of(demo), place, turn)) for demo in demos]
        notes += dict.fromkeys(note for one in added for note in one.notes)
        return Imported(added[-1].ref, added[-1].samples, added[-1].duration, notes, [a.ref for a in added])

    @overload
    def export(self, ref: str, path: File) -> Entry: ...
    @overload
    def export(
        self,
        ref: str | Sequence[str],
        path: File,
        *,
        format: Literal["lerobot"],
        fps: int = 30,
        failures: bool = False,
        progress: Progress = silent,
    ) -> Exported: ...
    def export(
        self,
        ref: Any,
        path: File,
        *,
        format: str | None = None,
        fps: int = 30,
        failures: bool = False,
        progress: Progress = silent,
    ) -> Entry | Exported:
        """Write a demonstration in the format of the path's suffix, or takes as a dataset in a new folder.

        A file holds only the samples, and the result's `left_out` names what else the take has.
        For a dataset, "pour" is every version but those marked as failures, unless `failures` is set.
        """
        if format == "lerobot":
            from .datasets import export_dataset

            refs, folder = [ref] if isinstance(ref, str) else ref, Path(path).expanduser()
            return export_dataset(self.ask, self.videos, refs, folder, fps, failures, progress)
        if format is not None or fps != 30 or failures:
            raise InputError("the only format to name is 'lerobot', and `fps` and `failures` go with it")
        from hilctl.files import write_demo

        stored = self.ask(GetDemo(ref))
        entry = stored.entry
        has = {
            "pictures": self.ask(ListVideos(entry.ref)),
            "task": entry.task,
            "success": entry.success is not None,
            "note": entry.note,
        }
        write_demo(path, stored.samples.trajectory())
        return structs.replace(entry, left_out=tuple(what for what in has if has[what]))

    def export_skill(self, ref: str, path: File) -> Entries:
        """Write a skill with its takes as one file, for `import_skill`. Returns what it holds.

        "pour" is every demonstration and model of that name, and "pour@2" that one model. The
        demonstrations that the models were learned from go along, whatever their names. A saved
        sequence takes along the skills, poses and sequences that it names. Pictures stay behind, as each
        entry's `left_out` says.
        """
        from hilctl.files.atomic import replacing

        if not str(path).lower().endswith(SKILL_SUFFIX):
            raise InputError(f"cannot write {path}: the name of a skill's file must end in {SKILL_SUFFIX}")
        bundle = self.ask(GetBundle(ref))
        with replacing(Path(path).expanduser()) as file:
            file.write(bundle.file.data)
        return bundle.entries

    def import_skill(self, path: File, name: str | None = None) -> Entries:
        """Add all that a skill's file holds, each as the next version of its name, and return it.

        `name` takes the place of the skill's own. A damaged file adds nothing.
        """
        from hilctl.files.naming import reading

        with reading(path):
            if (file := Path(path).expanduser()).stat().st_size > MAX_BUNDLE or not file.is_file():
                raise InputError(f"a skill is a file of up to {MAX_BUNDLE:,} bytes")
            data = file.read_bytes()
            return self.ask(AddBundle(Packed([len(data)], memoryview(data)), name))

    def learn(
        self,
        *demos: str,
        model: str = "pmds",
        name: str | None = None,
        start: float | None = None,
        end: float | None = None,
        trim: bool = True,
        stiffness: float | None = None,
        yield_force: float | None = None,
        impedance: Sequence[float] | Mapping[float, Sequence[float]] | Literal["spread"] | None = None,
        press: float | Literal["recorded"] | None = None,
        pull: float | None = None,
        search: float | None = None,
        check_grasp: bool = True,
        relative_to: str | Sequence[str] | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> Learned:
        """Fit a model to the part from `start` to `end` of one or more demonstrations.

        It becomes the next version of `name`, by default the first demonstration's name. `trim` drops
        the idle head and tail. Without `check_grasp`, a run goes on if a grasp finds nothing.
        `relative_to` names the recorded bodies to tie it to, in place of those that the takes name.
        `options` are those of the model's `fit`. For tasks in contact:

        Args:
            impedance: N/m along the tool's axes, and perhaps N·m/rad about them; or those by phase; or
                "spread", which is soft where several demonstrations differ.
            press: N on the surface under the stroke, or "recorded" for the demonstration's own force.
            pull: N that a drawer or a door may resist with, while it leads the tool across the path.
            search: m from the end of the path, within which a blocked part feels for its opening.
        """
        if impedance is not None and not isinstance(impedance, str):
            from hilctl.models.settings import impedance_keys

            impedance = impedance_keys(impedance)  # type: ignore[assignment]
        skill = {
            "stiffness": stiffness,
            "yield_force": yield_force,
            "impedance": impedance,
            "press": press,
            "pull": pull,
            "search": search,
            "check_grasp": float(check_grasp),
        }
        given = {key: value for key, value in skill.items() if value is not None}
        names = [relative_to] if isinstance(relative_to, str) else relative_to
        request = Learn(
            demos=[*demos],
            name=name,
            model=model,
            start=start,
            end=end,
            trim=trim,
            relative_to=names if names is None else [*names],
            options=options,
            skill=given,
        )
        return self.ask(request, progress)

    def edit(
        self,
        ref: str,
        *,
        splice: str | None = None,
        speed: float | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Revision:
        """Make a model's next version, with the part from `start` to `end` seconds changed.

        Either the demonstration `splice` takes its place, by default where the path is nearest to that
        demonstration's ends; or it goes `speed` times as fast.
        """
        return self.ask(EditSkill(skill=ref, splice=splice, speed=speed, start=start, end=end))

    def demo(self, ref: str) -> Trajectory:
        """The samples of a demonstration."""
        return self.ask(GetDemo(ref)).samples.trajectory()

    def videos(self, ref: str) -> dict[str, Video]:
        """The pictures of a take, by camera."""
        from hilctl.files.naming import reading
        from hilctl.files.recording.video import read_video

        videos = {}
        for camera in self.ask(ListVideos(ref)):
            file = self.ask(GetVideo(ref, camera))
            with reading(f"{ref}, camera {camera}"):
                videos[camera] = read_video(file.data)
        return videos

    def model(self, ref: str) -> Model:
        """A model of the library as an object, which can be rolled out, changed, saved or run."""
        from hilctl.models import model_from_bytes

        return model_from_bytes(self.ask(GetModel(ref)).data)

    def plot(self, ref: str | None, path: File, what: str | None = None) -> str:
        """Draw a `demo`, a `model` against its demonstration, or a finished `run`. Says what it drew.

        By default, the model if there is one. A `ref` of None is the latest run.
        """
        from hilctl.teach.plots.command import plot

        return str(plot(self.ask, ref, path, what))

    def list(self, *, removed: bool = False) -> Entries:
        """Every version of every demonstration and model; or, if `removed`, those in the bin."""
        return self.ask(ListLibrary(removed))

    def save_sequence(self, name: str, *steps: str | Move) -> Entry:
        """Save skills, saved poses and plain moves as the next version of `name`, which `run` takes."""
        if not all(isinstance(step, str | Move) for step in steps):
            raise InputError(
                "give each step as an argument of its own: a name from the library or a plain move, "
                "and no model object"
            )
        return self.ask(SaveSequence(name, [*steps]))

    def remove(self, ref: str, *, kind: Kind | None = None) -> Entries:
        """Move "pour@2", or every version of "pour", into the bin. Returns what was moved.

        That is the demonstration and the model, unless `kind` is "demo" or "model". It must be given if
        one reference names a demonstration and a model that was not learned from it. An entry's
        `named_by` has the sequences that would have run it.
        """
        return self.ask(Remove(ref, kind))

    def restore(self, ref: str, *, kind: Kind | None = None) -> Entries:
        """Bring back what was last removed under this reference, with its old numbers."""
        return self.ask(Restore(ref, kind))

    def rename(self, name: str, new: str) -> Entries:
        """Give every version of `name` a name that is not in use, also in sequences. Returns them."""
        return self.ask(Rename(name, new))

    def note(self, ref: str, text: str, *, kind: Kind | None = None) -> Entries:
        """Replace the note of one version, by default the newest. `kind` is as for `remove`."""
        return self.ask(SetNote(ref, text, kind))

    def mark(self, ref: str, *, success: bool | None = None, task: str | None = None) -> Entry:
        """Say whether a demonstration succeeded, or what its task is. By default it is the newest version."""
        return self.ask(Mark(ref, None if success is None else bool(success), task))

    def runs(self, skill: str | None = None, *, last: int = 20) -> RunSummaries:
        """The errors and forces of the latest runs, oldest first: of any skill, "pour" or "pour@2"."""
        return self.ask(ListRuns(skill, last))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def omissions(exported: Entries) -> list[str]:
    """What to tell the user of the `left_out` of an export."""
    from hilctl.files.naming import listed

    notes = []
    if filmed := [entry.ref for entry in exported if "pictures" in entry.left_out]:
        notes.append(f"the file lacks the pictures of {listed(filmed)}; a LeRobot dataset holds them")
    for entry in exported:
        if labels := [what for what in entry.left_out if what != "pictures"]:
            notes.append(f"the file lacks the labels of {entry.ref} ({', '.join(labels)}); a .skill has them")
    return notes


Entries = list[Entry]
RunSummaries = list[RunSummary]
