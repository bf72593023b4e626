"""What can ask the arm to move. A new source is a file here, and a row in `SOURCES`."""

from collections.abc import Callable
from typing import Any

from hilctl.messages import control, correcting, streaming

from . import correction, path, stream, teleop
from .correction import Correcting
from .guide import Guide
from .path import PathFollowing
from .source import Context, Source
from .stream import Streaming
from .teleop import Teleoperation

SOURCES: dict[type, Callable[[Context, Any], Source]] = {
    control.Guide: Guide,
    control.Teleoperate: Teleoperation,
    control.Execute: PathFollowing,
    correcting.ExecuteSoftly: Correcting,
    streaming.OpenStream: Streaming,
}
"""By the request that starts each."""


def warm_up(context: Context) -> None:
    """Compile each source's step now, so that none compiles in a tick."""
    for module in (correction, path, stream, teleop):
        module.warm_up(context)
