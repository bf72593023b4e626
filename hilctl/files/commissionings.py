"""Commissionings on disk: one file for each robot, on the machine that runs control."""

import hashlib
import logging
from pathlib import Path

import msgspec

from hilctl.config import CellConfig
from hilctl.errors import InputError
from hilctl.files.atomic import write_atomically, write_error
from hilctl.messages.commissioning import Commissioning

VERSION = 1

_log = logging.getLogger(__name__)


class _Header(msgspec.Struct):
    version: int


def path_for(home: Path, config: CellConfig) -> Path:
    """A rehearsal on the simulator must not replace the robot's own file."""
    arm = config.arm
    digest = hashlib.sha256(f"{arm.driver} {arm.model} {arm.host}".encode()).hexdigest()[:8]
    return home / "commissioning" / f"{'sim' if arm.driver == 'sim' else 'robot'}-{digest}.json"


def load(home: Path, config: CellConfig) -> Commissioning | None:
    path = path_for(home, config)
    try:
        content = path.read_bytes()
        if (version := msgspec.json.decode(content, type=_Header).version) != VERSION:
            raise ValueError(f"it has format {version}, and this hilctl reads {VERSION}")
        return msgspec.json.decode(content, type=Commissioning)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} is not a commissioning that this hilctl can read ({error}); "
            "run `hilctl commission` again, or delete it"
        ) from None


def load_or_warn(home: Path, config: CellConfig) -> Commissioning | None:
    """A cell is safe without it, and has to start in order to be commissioned again."""
    try:
        return load(home, config)
    except InputError as error:
        _log.warning("%s. Until then, control uses the arm's table", error)
        return None


def save(home: Path, config: CellConfig, commissioning: Commissioning) -> None:
    path = path_for(home, config)
    make_folder(path.parent)
    write_atomically(path, encode(commissioning))


def encode(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value))


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(folder, error) from None
