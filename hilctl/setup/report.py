"""What commissioning tells its user: a few lines, a plot, and one file to attach to a bug report."""

import io
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.tuning import setup_of, tuned
from hilctl.config import CellConfig
from hilctl.files.atomic import replacing, write_atomically
from hilctl.files.commissionings import encode
from hilctl.messages.commissioning import Commissioning

from .move_log import MoveLog
from .plot import draw


class CommissioningReport(NamedTuple):
    measured: Commissioning
    text: str
    plot: Path
    file: Path
    """The text, the plot, the cell's settings and every sample, as a zip archive."""


def write(
    folder: Path,
    config: CellConfig,
    arm: Arm,
    measured: Commissioning,
    sweeps: list[MoveLog],
    moves: dict[str, MoveLog],
) -> CommissioningReport:
    text, picture = describe(config, arm, measured), draw(arm, measured, sweeps)
    file = _archive(folder, config, arm, text, moves, {"result.json": encode(measured), "plot.png": picture})
    write_atomically(plot := file.with_suffix(".png"), picture)
    return CommissioningReport(measured, text, plot, file)


def write_failure(folder: Path, config: CellConfig, arm: Arm, cause: str, moves: dict[str, MoveLog]) -> Path:
    return _archive(folder, config, arm, cause, moves, {})


def describe(config: CellConfig, arm: Arm, measured: Commissioning) -> str:
    used = tuned(arm, config, measured)
    lines = {"delay": _beside(measured.delay, used.delay, arm.delay, 1000, "ms")}
    if arm.compliant:
        for number, (found, now, before) in enumerate(
            zip(measured.friction, used.joints, arm.joints, strict=True), 1
        ):
            lines[f"friction, joint {number}"] = _beside(found, now.friction, before.friction, 1, "N·m")
    else:
        lines["friction"] = "not measured: the robot's own position servo hides it"
    if (force := measured.force) is None:
        lines["force reading"] = "not measured: the robot reports none"
    else:
        pair = "{:.2f} N, {:.2f} N·m".format
        lines["force sign"] = (
            "not measured: no known force showed clearly. Push the holding tool gently: it must give way"
            if measured.force_gain is None
            else f"right: it read {measured.force_gain:.2f} times a known force"
        )
        lines["force noise"] = pair(*force.noise)
        lines["bias at rest"] = pair(*force.at_rest)
        lines["bias over postures"] = f"up to {pair(*force.over_postures)}"
        lines["bias with direction"] = f"up to ±{pair(*force.with_direction)}"
    rms, most = measured.tracking
    lines["tracking error"] = f"{1000 * rms:.2f} mm RMS, {1000 * most:.2f} mm at most, during these moves"
    lines["wrist vibration"] = f"{measured.buzz[0]:.4f} rad/s at most"
    return "\n".join(f"{name:21} {value}" for name, value in lines.items())


def _beside(found: float | None, used: float, assumed: float, scale: float, unit: str) -> str:
    if found is None:
        return f"not measured; control keeps {scale * assumed:.2f} {unit}"
    words = f"{scale * found:.2f} {unit} (uncommissioned: {scale * assumed:.2f})"
    return words if used == found else f"{words}; control goes no further than {scale * used:.2f}"


def _archive(
    folder: Path, config: CellConfig, arm: Arm, text: str, moves: dict[str, MoveLog], more: dict[str, bytes]
) -> Path:
    cell = {
        "hilctl": version("hilctl"),
        "python": platform.python_version(),
        "system": platform.platform(),
        "setup": setup_of(config, arm),
        "watchdog": config.watchdog,
        "limits": config.limits,
        "arm": arm,
    }
    arrays = {
        f"{name}/{field}": np.asarray(values, np.float32)
        for name, samples in moves.items()
        for field, values in vars(samples).items()
    }
    np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
    members = {"report.txt": text.encode(), "cell.json": encode(cell), "samples.npz": packed.getvalue()}
    path = folder / f"commissioning-{time.strftime('%Y%m%d-%H%M%S')}.zip"
    with replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in (members | more).items():
            archive.writestr(name, content)
    return path
