"""Where a cell's sockets are, and the I/O threads that carry them."""

import os
import stat
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Literal, TypeAlias

import zmq

from hilctl.errors import HilctlError

Socket: TypeAlias = "zmq.Socket[bytes]"
Traffic: TypeAlias = Literal["streams", "requests"]

THREAD_PREFIX: dict[Traffic, int] = {"streams": 1, "requests": 2}
"""Its I/O thread is named `PREFIX/ZMQbg/IO/0`."""


def socket_folder(home: Path) -> Path:
    """A socket's path may have 107 bytes, so the home enters as a digest. The environment does not
    enter at all: `hilctl stop` has to find the cell from any shell."""
    root = Path(f"/tmp/hilctl-{os.geteuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    require_private(root)
    return root / sha256(os.fsencode(home.resolve())).hexdigest()[:16]


def require_private(folder: Path) -> None:
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise HilctlError(
            f"{folder} is {stat.filemode(found.st_mode)} and belongs to user {found.st_uid}, but the cell's "
            f"sockets need a drwx------ folder of user {os.geteuid()}; remove it and try again"
        )


@cache
def _context(traffic: Traffic, pid: int) -> "zmq.Context[Socket]":
    context = zmq.Context()
    context.set(zmq.THREAD_NAME_PREFIX, THREAD_PREFIX[traffic])
    return context


def open_socket(traffic: Traffic, kind: int) -> Socket:
    """Streams have their own I/O thread, so a large request never holds up a state or a setpoint."""
    socket = _context(traffic, os.getpid()).socket(kind)
    socket.set(zmq.LINGER, 0)
    socket.set(zmq.RECONNECT_IVL, 25)
    return socket


def bind(socket: Socket, path: Path) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    socket.bind(f"ipc://{path}")
