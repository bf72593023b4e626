"""A folder of named, numbered entries that are added atomically and never overwritten."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

from hilctl.errors import InputError, NotFoundError
from hilctl.files.atomic import write_error

_NAME = re.compile(r"\w[\w.-]{0,62}")
_VERSION = re.compile(r"[1-9][0-9]{0,8}")


def check_name(name: str) -> None:
    """Refuses a name that is not safe as a folder's, or that a reference could not hold."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} cannot be a name; use up to 63 letters, digits, '_', '-' and '.', "
            "and start with a letter or digit"
        )


class VersionedStore:
    """Entry "pour@2" is the folder `pour/2`."""

    def __init__(self, root: Path, kind: str) -> None:
        self.root = root
        self.kind = kind

    def names(self) -> list[str]:
        return sorted(name for name in _listing(self.root) if _NAME.fullmatch(name) and self.versions(name))

    def versions(self, name: str) -> list[int]:
        return sorted(int(entry) for entry in _listing(self.root / name) if _VERSION.fullmatch(entry))

    def refs(self) -> list[str]:
        return [f"{name}@{version}" for name in self.names() for version in self.versions(name)]

    def resolve(self, ref: str) -> str:
        """The reference with its version: the newest, unless it states one."""
        name, at, version = ref.partition("@")
        check_name(name)
        if not (versions := self.versions(name)):
            names = self.names()
            if near := get_close_matches(name.lower(), names):
                hint = f"did you mean {' or '.join(near)}?"
            else:
                hint = f"it has {', '.join(names[:12]) or 'none yet'}{', …' * (len(names) > 12)}"
            raise NotFoundError(f"the library has no {self.kind} named {name!r}; {hint}")
        if at and version not in map(str, versions):
            recent = ", ".join(f"{name}@{version}" for version in versions[-8:])
            raise NotFoundError(f"the library has no {self.kind} {ref!r}; it has {recent}")
        return f"{name}@{version or versions[-1]}"

    def folder(self, ref: str) -> Path:
        """Where a resolved reference lives."""
        return self.root.joinpath(*ref.split("@"))

    def add(self, name: str, fill: Callable[[Path], object]) -> str:
        """Has `fill` put files in a hidden folder, which then becomes the next version of `name`."""
        check_name(name)
        try:
            (self.root / name).mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=self.root / name) as scratch:
                draft = Path(scratch, "draft")
                draft.mkdir()
                fill(draft)
                return self._claim(name, draft)
        except OSError as error:
            raise write_error(self.root / name, error) from None

    def remove(self, ref: str) -> None:
        folder = self.folder(ref)
        try:
            shutil.rmtree(folder.rename(folder.with_name(f".removed-{os.getpid()}-{folder.name}")))
        except FileNotFoundError:
            pass  # another process was first
        except OSError as error:
            raise write_error(folder, error) from None

    def _claim(self, name: str, draft: Path) -> str:
        version = max(self.versions(name), default=0) + 1
        while True:
            try:
                # A folder that holds files cannot be renamed over, so of two processes only one wins.
                draft.rename(self.root / name / str(version))
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
                version += 1
            else:
                return f"{name}@{version}"


def _listing(folder: Path) -> list[str]:
    try:
        return [entry.name for entry in folder.iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
