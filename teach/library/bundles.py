"""A skill or a sequence with all it needs: a zip archive of the library's own files, with a manifest."""

import re
import shutil
import tempfile
import zipfile
from collections import Counter, defaultdict
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Annotated

import msgspec

from hilctl.errors import InputError, NotFoundError, RefusedError
from hilctl.files.atomic import replacing, write_error
from hilctl.files.naming import decoding, listed, reading
from hilctl.files.recording import read_recording
from hilctl.messages import Packed
from hilctl.messages.teach import MAX_BUNDLE, Bundle, Entry, Kind

from . import sequences
from .cards import MAX_NOTE, Card, read_card, write_card
from .catalog import FILES, Library, summarized
from .store import check_name, locked, not_found

VERSION = 1
MAX_VERSIONS = 10_000
_MANIFEST = "skill.json"
_MAX_MANIFEST = 1 << 26
_ORIGIN = re.compile(r"^(corrected|edited) from version (\d+):")


class _Version(msgspec.Struct):
    kind: Kind
    ref: Annotated[str, msgspec.Meta(pattern=r"^[^@]+@[1-9][0-9]{0,8}\Z")]
    card: Card

    @property
    def name(self) -> str:
        return self.ref.partition("@")[0]

    @property
    def member(self) -> str:
        return f"{self.kind}s/{self.ref.replace('@', '/')}/{FILES[self.kind]}"


class _Format(msgspec.Struct):
    format: int


class _Manifest(_Format):
    name: str
    versions: Annotated[list[_Version], msgspec.Meta(min_length=1, max_length=MAX_VERSIONS)]


def pack(library: Library, ref: str) -> Bundle:
    """Every version of a bare name, or else that one model or sequence; and all that those need."""
    name, at, _ = ref.partition("@")
    stores = library.stores
    own = [(kind, each) for kind, store in stores.items() for each in store.matching(name)]
    if not (own := [sequences.meaning(library, ref)] if at else own):
        raise not_found(name, "demonstration, model or sequence", *stores.values())
    wanted = _with_needs(library, own)
    entries = [
        library.entry(kind, each) for kind in stores for each in stores[kind].refs() if (kind, each) in wanted
    ]
    size = sum(entry.size for entry in entries)
    if size > 0.99 * MAX_BUNDLE or len(entries) > MAX_VERSIONS:  # the rest is for the manifest
        raise InputError(
            f"{ref} has {len(entries):,} versions of {size / 1e6:,.0f} MB, and a skill's file holds up to "
            f"{MAX_VERSIONS:,} of {0.99 * MAX_BUNDLE / 1e6:,.0f} MB; name one version, as in {name}@1"
        )
    versions = [_Version(e.kind, e.ref, read_card(stores[e.kind].folder(e.ref))) for e in entries]
    file = BytesIO()
    with reading(library.root), zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest(VERSION, name, versions)))
        for version in versions:
            archive.write(library.root / version.member, version.member)
    for i, entry in enumerate(entries):
        if entry.kind == "demo" and library.cameras(entry.ref):
            entries[i] = msgspec.structs.replace(entry, left_out=("pictures",))
    return Bundle(entries, Packed([file.tell()], file.getbuffer()))


def unpack(library: Library, data: memoryview, name: str | None) -> list[Entry]:
    """Adds each version as the next of its name, once all are known to be sound.

    `name` takes the place of the skill's own.
    """
    try:
        library.root.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".", dir=library.root)
    except OSError as error:
        raise write_error(library.root, error) from None
    with scratch:
        manifest, folders = _extract(data, Path(scratch.name))
        with locked(library.root):
            names = _names(library, manifest, manifest.name if name is None else name)
            added = [
                (v.kind, f"{names[v.name]}@{library.stores[v.kind].spend(names[v.name], 1) + 1}")
                for v in manifest.versions
            ]
            pairs = [(v.ref, *new) for v, new in zip(manifest.versions, added, strict=True)]
            demos: dict[str, str | None] = {old: ref for old, kind, ref in pairs if kind == "demo"}
            steps = names | {old: ref for old, kind, ref in pairs if kind != "demo"}
            for version, folder in zip(manifest.versions, folders, strict=True):
                # A take that did not come along must not be mistaken for one of this library's.
                card = version.card.relinked(dict.fromkeys(version.card.demos) | demos)
                note = _ORIGIN.sub(partial(_renumbered, version.name, steps), card.note)
                write_card(folder, msgspec.structs.replace(card, note=note[:MAX_NOTE]))
                if version.kind == "sequence":
                    sequences.write_steps(folder, sequences.relinked(sequences.read_steps(folder), steps))
            for (kind, ref), folder in zip(added, folders, strict=True):
                library.stores[kind].put(folder, ref)
    return [library.entry(*version) for version in added]


def _renumbered(name: str, refs: dict[str, str], origin: re.Match[str]) -> str:
    ref = refs.get(f"{name}@{origin[2]}")
    which = f"version {ref.partition('@')[2]}" if ref else "a version that was not imported"
    return f"{origin[1]} from {which}:"


def _with_needs(library: Library, versions: list[tuple[Kind, str]]) -> set[tuple[Kind, str]]:
    """With the takes of each model, and with what each sequence would run now."""
    found: set[tuple[Kind, str]] = set()
    waiting = list(versions)
    while waiting:
        if (version := waiting.pop()) in found:
            continue
        found.add(version)
        kind, ref = version
        if kind == "model":
            waiting += [("demo", take) for take in read_card(library.stores[kind].folder(ref)).demos]
        for step in sequences.named(sequences.read(library, ref)) if kind == "sequence" else ():
            try:
                waiting.append(sequences.meaning(library, step))
            except NotFoundError as error:
                raise NotFoundError(f"the sequence {ref} names {step!r}, but {error}") from None
    return found


def _names(library: Library, manifest: _Manifest, own: str) -> dict[str, str]:
    """This library's name for each in the file.

    What a sequence brings along must not become the newest version of something that the cell runs
    already. So if its name is or was in use, it gets the sequence's name in front, as in `job.ready`.
    """
    kinds: dict[str, set[Kind]] = defaultdict(set)
    for version in manifest.versions:
        kinds[version.name].add(version.kind)

    def here(name: str) -> str:
        if name == manifest.name:
            return own
        rivals: list[Kind] = ["sequence"] if kinds[name] == {"demo"} else [*FILES]
        stores = [each[kind] for each in (library.stores, library.bins) for kind in rivals]
        is_taken = name == own or any(store.matching(name) for store in stores)
        return f"{own}.{name}" if is_taken else name

    check_name(own)
    names = {name: here(name) for name in kinds}
    fix = "import it under another name, with --name"
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise RefusedError(f"two of the things in it would be named {name!r}; {fix}")
    for old, name in names.items():
        if "sequence" in kinds[old] and len(kinds[old]) > 1:
            raise InputError(f"the file is damaged: {old!r} is both a skill and a sequence")
        library.require_free_name(name, min(kinds[old]), fix)
    return names


def _extract(data: memoryview, scratch: Path) -> tuple[_Manifest, list[Path]]:
    """Each version in a numbered folder, so that no path comes from the file."""
    from hilctl.models import model_from_bytes

    with decoding("skill's file"), zipfile.ZipFile(BytesIO(data)) as archive:
        if archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST:
            raise InputError(f"its manifest has over {_MAX_MANIFEST:,} bytes")
        text = archive.read(_MANIFEST)
        if (found := msgspec.json.decode(text, type=_Format).format) > VERSION:
            raise InputError(f"it has format {found}, and this hilctl reads up to {VERSION}; upgrade it")
        manifest = msgspec.json.decode(text, type=_Manifest)
        if sum(archive.getinfo(version.member).file_size for version in manifest.versions) > MAX_BUNDLE:
            raise InputError(f"it holds over {MAX_BUNDLE:,} bytes, the limit")
        runnable = {ref for v in manifest.versions if v.kind != "demo" for ref in (v.name, v.ref)}
        folders = [scratch / str(number) for number in range(len(manifest.versions))]
        for version, folder in zip(manifest.versions, folders, strict=True):
            folder.mkdir()
            with (
                archive.open(version.member) as member,
                replacing(path := folder / FILES[version.kind]) as file,
            ):
                shutil.copyfileobj(member, file)
            with reading(version.ref):
                if version.kind == "demo":
                    read_recording(path)
                    version.card = summarized(folder, version.card)
                elif version.kind == "sequence":
                    # Or it would run whatever has that name in this library.
                    if absent := set(sequences.named(sequences.read_steps(folder))) - runnable:
                        raise InputError(f"it names {listed(sorted(absent))}, which the file does not hold")
                else:
                    model_from_bytes(path.read_bytes())
            write_card(folder, version.card)
            read_card(folder)  # refuses a newer format
    return manifest, folders
