"""A folder of named, numbered entries that are added atomically and never overwritten."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from hilctl.errors import InputError, NotFoundError
from hilctl.files.atomic import write_error

_NAME = re.compile(r"\w[\w.-]{0,62}")
_VERSION = re.compile(r"[1-9][0-9]{0,8}")
_USED = ".used-"
"""An empty file of this name and a number says that the numbers up to there are spent."""


def check_name(name: str) -> None:
    """Refuses a name that is not safe as a folder's, or that a reference could not hold."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} cannot be a name; use up to 63 letters, digits, '_', '-' and '.', "
            "and start with a letter or digit"
        )


class VersionedStore:
    """Entry "pour@2" is the folder `pour/2`. No number is given twice, whatever becomes of its entry.

    Args:
        kind: What its errors call an entry.

    Attributes:
        rival: A store whose entries a user may mistake for this one's.
    """

    def __init__(self, root: Path, kind: str) -> None:
        self.root = root
        self.kind = kind
        self.rival: VersionedStore | None = None

    def names(self) -> list[str]:
        return sorted({name for name, _ in self.contents()})

    def versions(self, name: str) -> list[int]:
        return sorted(map(int, filter(_VERSION.fullmatch, _listing(f"{self.root}/{name}"))))

    def contents(self) -> list[tuple[str, int]]:
        """Each entry's name and version, in order."""
        names = sorted(filter(_NAME.fullmatch, _listing(self.root)))
        return [(name, version) for name in names for version in self.versions(name)]

    def refs(self) -> list[str]:
        return [f"{name}@{version}" for name, version in self.contents()]

    def matching(self, ref: str) -> list[str]:
        """Every version of a bare name, oldest first, or else the one that is stated. There may be none."""
        name, at, _ = ref.partition("@")
        check_name(name)
        refs = [f"{name}@{version}" for version in self.versions(name)]
        return [each for each in refs if not at or each == ref]

    def resolve(self, ref: str) -> str:
        """The reference with its version: the newest, unless it states one."""
        if refs := self.matching(ref):
            return refs[-1]
        if self.rival and self.rival.matching(ref):
            raise NotFoundError(f"{ref!r} is a {self.rival.kind}, and this needs a {self.kind}")
        raise not_found(ref, self.kind, self)

    def folder(self, ref: str) -> Path:
        """Where a resolved reference lives."""
        return self.root.joinpath(*ref.split("@"))

    def add(self, name: str, fill: Callable[[Path], object]) -> str:
        """Has `fill` put files in a hidden folder, which then becomes the next version of `name`."""
        check_name(name)
        with self._writing(name), tempfile.TemporaryDirectory(prefix=".", dir=self.root / name) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            fill(draft)
            self.put(draft, ref := f"{name}@{self.spend(name, 1) + 1}")
            return ref

    def spend(self, name: str, count: int) -> int:
        """Takes the next `count` numbers of `name` for good, and returns the last one before them."""
        with self._writing(name), locked(folder := self.root / name):
            marks = [entry for entry in _listing(folder) if entry.startswith(_USED)]
            numbers = filter(_VERSION.fullmatch, (mark.removeprefix(_USED) for mark in marks))
            last = max([0, *self.versions(name), *map(int, numbers)])
            (folder / (mark := f"{_USED}{last + count}")).touch()
            for old in set(marks) - {mark}:
                (folder / old).unlink()
        return last

    def put(self, folder: Path, ref: str) -> None:
        """Moves a folder in. One that holds files cannot be renamed over, so nothing is replaced."""
        with self._writing(ref.partition("@")[0]):
            folder.rename(self.folder(ref))

    def delete(self, ref: str) -> None:
        """For good, and at one stroke."""
        folder = self.folder(ref)
        try:
            shutil.rmtree(folder.rename(folder.with_name(f".removed-{os.getpid()}-{folder.name}")))
        except FileNotFoundError:
            pass  # another process was first
        except OSError as error:
            raise write_error(folder, error) from None

    @contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            (self.root / name).mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise write_error(self.root / name, error) from None


def not_found(ref: str, kind: str, *stores: VersionedStore) -> NotFoundError:
    """An error that says what the stores have in its place."""
    name = ref.partition("@")[0]
    if versions := sorted({version for store in stores for version in store.versions(name)}):
        recent = ", ".join(f"{name}@{version}" for version in versions[-8:])
        return NotFoundError(f"the library has no {kind} {ref[:80]!r}; it has {recent}")
    names = sorted({name for store in stores for name in store.names()})
    if near := get_close_matches(name.lower(), names):
        hint = f"did you mean {' or '.join(near)}?"
    else:
        hint = f"it has {', '.join(names[:12]) or 'none yet'}{', …' * (len(names) > 12)}"
    return NotFoundError(f"the library has no {kind} named {name!r}; {hint}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps out other threads and processes that lock this folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise write_error(folder, error) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _listing(folder: Path | str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (a Path for each would slow `list` down)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
