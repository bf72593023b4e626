"""Show a robot arm a motion once, and have it performed.

Names load on first use, so that a command such as `hilctl stop` never pays for numpy or numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import FaultError, HilctlError, SkillError
from .runtime.garbage import uncollected

if TYPE_CHECKING:
    from .client import connect as connect
    from .files import read_demo as read_demo
    from .files import read_demos as read_demos
    from .files import write_demo as write_demo
    from .messages.moves import MoveBy as MoveBy
    from .messages.moves import MoveJoints as MoveJoints
    from .messages.moves import MoveTo as MoveTo
    from .models import DMP as DMP
    from .models import PMDS as PMDS
    from .models import RhythmicDMP as RhythmicDMP
    from .models import load_model as load_model
    from .models import sequence as sequence
    from .trajectory import Trajectory as Trajectory

_MODULE_OF = {
    "connect": "client",
    "read_demo": "files",
    "read_demos": "files",
    "write_demo": "files",
    "MoveTo": "messages.moves",
    "MoveBy": "messages.moves",
    "MoveJoints": "messages.moves",
    "DMP": "models",
    "PMDS": "models",
    "RhythmicDMP": "models",
    "load_model": "models",
    "sequence": "models",
    "Trajectory": "trajectory",
}
__all__ = ["FaultError", "HilctlError", "SkillError", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'hilctl' has no attribute {name!r}")
    with uncollected():
        return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
