"""What the stand-ins for robots and headsets share."""

import os
import secrets
import signal
from contextlib import contextmanager
from pathlib import Path

INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hilctl-test"
"""Where the scripts in `.ci/` put them."""


def loopback():
    """A robot's ports are fixed, so each run takes an address of its own."""
    return ".".join(["127", *(str(1 + secrets.randbelow(254)) for _ in range(3))])


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)
