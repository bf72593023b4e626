"""`hilctl calibrate`."""

import math
from typing import Annotated

from cyclopts import Parameter

from .output import say
from .terminal import treat_signals_as_ctrl_c


def calibrate(
    body: str | None = None,
    /,
    *,
    poses: int = 15,
    guide: Annotated[bool, Parameter(negative="--no-guide")] = True,
) -> None:
    """Find where a tracker stands, from a body that is fixed to the tool.

    Parameters
    ----------
    body
        BODY or TRACKER/BODY. Needed only if there are several.
    poses
        How many poses to take. One is taken each time the arm rests somewhere new.
    guide
        The arm is free to move by hand meanwhile. With --no-guide, move it by other means.
    """
    from hilctl.bus import Bus
    from hilctl.messages.control import GetStatus
    from hilctl.setup import calibration

    treat_signals_as_ctrl_c()
    with Bus() as bus:
        bus.ask(GetStatus())  # says so if no cell is running
        result = calibration.calibrate(bus, body, poses, guide, say)
    solution = result.solution
    for index in solution.rejected:
        say(f"Pose {index + 1} disagrees with the others, and was left out.")
    say(f"Residual: {solution.residual * 1e3:.2f} mm and {math.degrees(solution.residual_angle):.2f}° RMS")
    for name, pose in [("Tracker in base", solution.T_base_tracker), ("Tool in body", solution.T_body_tool)]:
        xyz = " ".join(f"{value:.4f}" for value in pose.t)
        rpy = " ".join(f"{value:.2f}" for value in pose.rpy(unit="deg"))
        say(f"{name}: xyz {xyz} m, rpy {rpy}°")
    say(f"The calibration of {result.body} is kept {result.kept}.")
