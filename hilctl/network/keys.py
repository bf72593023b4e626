"""This machine's CURVE key, and its place in a cell."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import zmq
from zmq.utils import z85

from hilctl.config import CellConfig
from hilctl.errors import ConfigError

FILE = "machine.key"


class _KeyFile(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    secret: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Keys(NamedTuple):
    public: bytes
    secret: bytes


def make_keys(home: Path) -> Keys:
    """The machine's keys, made if it has none. They are never replaced."""
    if not (home / FILE).exists():
        stored = _KeyFile(1, z85.decode(zmq.curve_keypair()[1]).hex())
        try:
            home.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=home) as draft, suppress(FileExistsError):
                draft.write(msgspec.json.encode(stored))
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, home / FILE)
        except OSError as error:
            raise ConfigError(f"cannot write {home / FILE}: {error.strerror}") from None
    return read_keys(home)


def read_keys(home: Path) -> Keys:
    path = home / FILE
    try:
        with path.open("rb") as file:
            stored = msgspec.json.decode(file.read(1024), type=_KeyFile)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}; `hilctl keys` makes it") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise ConfigError(
            f"{path} is no key that this hilctl reads ({error}); remove it and run `hilctl keys`"
        ) from None
    if path.stat().st_mode & 0o077:
        raise ConfigError(f"other users can read {path}, and so move the arm; run `chmod 600` on it")
    secret = bytes.fromhex(stored.secret)
    return Keys(z85.decode(zmq.curve_public(z85.encode(secret))), secret)


def identify(config: CellConfig, home: Path, claimed: str | None = None) -> str:
    """Which of the cell's machines this is, by its key."""
    if claimed is not None and claimed not in config.machines:
        listed = ", ".join(config.machines) or "none"
        raise ConfigError(f"the cell file has no [machines.{claimed}]; its machines are: {listed}")
    public = read_keys(home).public.hex()
    for name, machine in config.machines.items():
        if machine.key == public and claimed in (None, name):
            return name
    raise ConfigError(
        f"this machine's key is {public}, which is not "
        + (f"machines.{claimed}.key" if claimed else "under [machines]")
        + " in the cell file; put it there, in every machine's copy"
    )
