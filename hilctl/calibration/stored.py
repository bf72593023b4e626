"""Calibrations on disk: one file for each pairing of a tracker with an arm."""

import hashlib
import math
from pathlib import Path
from typing import Literal

import msgspec

from hilctl.config import CellConfig
from hilctl.errors import InputError
from hilctl.files.atomic import write_atomically, write_error
from hilctl.messages.trackers import Calibration


class _Content(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    setup: str
    calibration: Calibration


class CalibrationFile:
    """Where one tracker's T_base_tracker, and each of its bodies' T_body_tool, are kept."""

    def __init__(self, home: Path, config: CellConfig, tracker: str, up: str) -> None:
        source, arm = config.trackers[tracker], config.arm
        self._setup = (
            f"{source.driver} at {source.host or 'this machine'}, {up} up, "
            f"for {arm.model} on {arm.driver} at {arm.host or 'this machine'}"
        )
        # Two cells may give their trackers one name. Neither must ever get the other's calibration.
        digest = hashlib.sha256(self._setup.encode()).hexdigest()[:8]
        self.path = home / "calibration" / f"{tracker}-{digest}.json"

    def load(self) -> Calibration | None:
        try:
            calibration = msgspec.json.decode(self.path.read_bytes(), type=_Content).calibration
            check(calibration)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise InputError(
                f"{self.path} is not a calibration that this hilctl can read ({error}); "
                "delete it and run `hilctl calibrate`"
            ) from None
        return calibration

    def save(self, calibration: Calibration) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise write_error(self.path, error) from None
        content = msgspec.json.encode(_Content(1, self._setup, calibration))
        write_atomically(self.path, msgspec.json.format(content))

    def retire(self) -> None:
        """Stop using it, but keep it: the user may know that it still holds."""
        if self.path.exists():
            self.path.replace(self.path.with_suffix(".old"))


def check(calibration: Calibration) -> None:
    for name, pose in [("the tracker", calibration.T_base_tracker), *calibration.T_body_tool.items()]:
        if not (math.hypot(*pose[:3]) < 1000 and abs(math.hypot(*pose[3:]) - 1) < 1e-3):
            raise InputError(f"the pose of {name} is {list(pose)}; it needs metres and a unit quaternion")
