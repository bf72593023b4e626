"""Files on their way between a browser and the library."""

import re
import shutil
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from hilctl.client import Cell
from hilctl.client.skills import SKILL_SUFFIX, omissions
from hilctl.errors import HilctlError, InputError
from hilctl.link import Progress
from hilctl.messages.teach import Exported, Kind

LARGEST_FILE = 200_000_000
"""Bytes. page/library.js has the same figure, to refuse at once."""


class Upload:
    """One file, which arrives in pieces so that it never holds up a Stop."""

    def __init__(self, name: str, size: int) -> None:
        if size > LARGEST_FILE:
            raise InputError(f"{name} has over {LARGEST_FILE:,} bytes; add it with `hilctl import`")
        self._name, self._size, self._data = PurePath(name), size, bytearray()

    def add(self, piece: bytes) -> bool:
        """Says whether the file is now whole."""
        self._data += piece
        return len(self._data) >= self._size

    def add_to_library(self, cell: Cell) -> tuple[Kind, str, list[str]]:
        """The kind and reference of the last version that it added, and what to tell the user."""
        name = re.sub(r"[^\w.-]", "_", self._name.stem).lstrip(".-")[:63] or "imported"
        suffix = re.sub(r"[^\w.]", "", self._name.suffix)[:16]
        with TemporaryDirectory() as folder:
            (file := Path(folder, name + suffix)).write_bytes(self._data)
            try:
                if suffix.lower() == SKILL_SUFFIX:
                    added = cell.import_skill(file)
                    refs = ", ".join(dict.fromkeys(entry.ref for entry in added))
                    return added[-1].kind, added[-1].ref, [f"Imported {refs}"]
                demo = cell.import_demo(file, name)
            except HilctlError as error:
                raise InputError(str(error).replace(str(file), self._name.name)) from None
        return "demo", demo.ref, [f"Imported {demo.ref}, {demo.duration:.1f} s long", *demo.notes]


def exported(cell: Cell, kind: Kind, ref: str) -> tuple[str, bytes, list[str]]:
    """A take as CSV, or a model with its takes: the file's name, its content, and notes on what it lacks."""
    with TemporaryDirectory() as folder:
        file = Path(folder, ref.replace("@", "-") + (".csv" if kind == "demo" else SKILL_SUFFIX))
        entries = [cell.export(ref, file)] if kind == "demo" else cell.export_skill(ref, file)
        return file.name, file.read_bytes(), omissions(entries)


def exported_dataset(cell: Cell, name: str, progress: Progress) -> tuple[bytes, Exported]:
    """The takes of that name as a LeRobot dataset in a zip file."""
    with TemporaryDirectory() as folder:
        dataset = cell.export(name, Path(folder, "dataset"), format="lerobot", progress=progress)
        file = Path(shutil.make_archive(f"{folder}/dataset", "zip", Path(folder, "dataset")))
        if file.stat().st_size > LARGEST_FILE:
            raise InputError(f"the dataset has over {LARGEST_FILE:,} bytes; write it with `hilctl export`")
        return file.read_bytes(), dataset
