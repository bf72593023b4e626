"""A running hilctl cell as LeRobot's robot `hilctl`, and its trackers as the teleoperator `hilctl`."""

from .robot import Hilctl, HilctlConfig
from .teleoperator import HilctlTeleoperator, HilctlTeleoperatorConfig

__all__ = ["Hilctl", "HilctlConfig", "HilctlTeleoperator", "HilctlTeleoperatorConfig"]
