"""A skill with its takes as one file: a zip archive of the library's own files, with a manifest."""

import shutil
import tempfile
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Annotated

import msgspec

from hilctl.errors import InputError
from hilctl.files.atomic import replacing, write_error
from hilctl.files.naming import decoding, reading
from hilctl.files.recording import read_recording
from hilctl.messages import Packed
from hilctl.messages.teach import MAX_BUNDLE, Bundle, Entry, Kind

from .cards import Card, read_card, write_card
from .catalog import FILES, Library, summarized
from .store import check_name, not_found

VERSION = 1
MAX_VERSIONS = 10_000
_MANIFEST = "skill.json"
_MAX_MANIFEST = 1 << 26


class _Version(msgspec.Struct):
    kind: Kind
    ref: Annotated[str, msgspec.Meta(pattern=r"^[^@]+@[1-9][0-9]{0,8}\Z")]
    card: Card

    @property
    def member(self) -> str:
        return f"{self.kind}s/{self.ref.replace('@', '/')}/{FILES[self.kind]}"


class _Format(msgspec.Struct):
    format: int


class _Manifest(_Format):
    name: str
    versions: Annotated[list[_Version], msgspec.Meta(min_length=1, max_length=MAX_VERSIONS)]


def pack(library: Library, ref: str) -> Bundle:
    """Every version of a bare name, or else that one model; and the takes that the models came from."""
    name, at, _ = ref.partition("@")
    stores = library.stores
    refs = [library.model_ref(ref)] if at else stores["model"].matching(name)
    models = [library.entry("model", each) for each in refs]
    if not (wanted := set() if at else set(stores["demo"].matching(name))) and not models:
        raise not_found(name, "demonstration or model", *stores.values())
    cards = {model.ref: read_card(stores["model"].folder(model.ref)) for model in models}
    wanted.update(*(card.demos for card in cards.values()))
    entries = [library.entry("demo", each) for each in stores["demo"].refs() if each in wanted] + models
    size = sum(entry.size for entry in entries)
    if size > 0.99 * MAX_BUNDLE or len(entries) > MAX_VERSIONS:  # the rest is for the manifest
        raise InputError(
            f"{ref} has {len(entries):,} versions of {size / 1e6:,.0f} MB, and a skill's file holds up to "
            f"{MAX_VERSIONS:,} of {0.99 * MAX_BUNDLE / 1e6:,.0f} MB; name one model, as in {name}@1"
        )
    versions = [_Version(e.kind, e.ref, read_card(stores[e.kind].folder(e.ref))) for e in entries]
    file = BytesIO()
    with reading(library.root), zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest(VERSION, name, versions)))
        for version in versions:
            archive.write(library.root / version.member, version.member)
    return Bundle(entries, Packed([file.tell()], file.getbuffer()))


def unpack(library: Library, data: memoryview, name: str | None) -> list[Entry]:
    """Adds each version as the next of its name, once all are known to be sound.

    `name` takes the place of the skill's own. Takes of other names keep theirs.
    """
    try:
        library.root.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".", dir=library.root)
    except OSError as error:
        raise write_error(library.root, error) from None
    with scratch:
        manifest, folders = _extract(data, Path(scratch.name))
        names = [version.ref.partition("@")[0] for version in manifest.versions]
        names = [name if name is not None and each == manifest.name else each for each in names]
        for each in names:
            check_name(each)
        demos: dict[str, str | None] = {}
        added: list[tuple[Kind, str]] = []
        for version, folder, each in zip(manifest.versions, folders, names, strict=True):
            store = library.stores[version.kind]
            # A take that did not come along must not be mistaken for one of this library's.
            write_card(folder, version.card.relinked(dict.fromkeys(version.card.demos) | demos))
            store.put(folder, ref := f"{each}@{store.spend(each, 1) + 1}")
            added.append((version.kind, ref))
            if version.kind == "demo":
                demos[version.ref] = ref
    return [library.entry(*version) for version in added]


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
                else:
                    model_from_bytes(path.read_bytes())
            write_card(folder, version.card)
            read_card(folder)  # refuses a newer format
    return manifest, folders
