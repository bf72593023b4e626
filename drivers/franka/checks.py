"""What `hilctl doctor` finds out about a Franka. It reads, and starts no motion."""

import math
import os
import re
from contextlib import closing
from importlib.metadata import version
from typing import Any

from hilctl.config import CellConfig
from hilctl.errors import HilctlError

from ..interface import Finding
from ..kinematics import Kinematics
from .connection import Connection
from .description import describe
from .gripper import find_gripper
from .library import USER_STOPPED, ReflexError, load_franky
from .options import checked_options

_UNEXPLAINED_FORCE = 5.0


def _problem(message: str) -> Finding:
    what, _, fix = message.partition(". ")
    return Finding("problem", what, fix)


_MODES = {
    "Idle": Finding("ok", "FCI is active, and the robot is ready"),
    "Reflex": Finding(
        "warning",
        "the robot has stopped on a reflex",
        "Free the arm; `hilctl up` clears it. Then check again",
    ),
    "UserStopped": _problem(USER_STOPPED),
    "Guiding": Finding(
        "problem", "the robot is in its own guiding mode", "Let go, and choose Execution in Desk"
    ),
    "Move": Finding("problem", "another program is moving the robot", "Stop that program"),
}
_LOCKED = Finding("problem", "the robot is not ready to move", "Unlock its joints in Desk")


def diagnose(config: CellConfig) -> list[Finding]:
    findings = [_kernel()]
    try:
        load_franky()
        findings.append(Finding("ok", f"franky {version('franky-control')} is installed"))
        options = checked_options(config)
        with closing(Connection(config)) as connection:
            state = connection.state
        findings.append(Finding("ok", f"the robot at {config.arm.host} answers, in franky's FCI version"))
        findings.append(_MODES.get(state.robot_mode.name, _LOCKED))
        findings += _tool(config, state, connection.urdf)
        if gripper := find_gripper(str(config.arm.host), options.gripper_speed, options.gripper):
            gripper.close()
            findings.append(Finding("ok", f"the gripper opens {1000 * gripper.max_width:.0f} mm"))
        elif options.gripper is None:
            advice = "Choose it as the end effector in Desk, or set arm.options.gripper = false"
            findings.append(Finding("warning", "no Franka Hand answers", advice))
    except HilctlError as error:
        findings.append(_MODES["Reflex"] if isinstance(error, ReflexError) else _problem(str(error)))
    return findings


def _kernel() -> Finding:
    # Mainline kernels lack the /sys/kernel/realtime that libfranka looks for.
    if re.search("PREEMPT[ _]RT", os.uname().version):
        return Finding("ok", "the kernel is PREEMPT_RT")
    return Finding(
        "warning",
        "the kernel is not PREEMPT_RT, so the robot may stop on late packets",
        "Boot a real-time kernel, such as Debian's linux-image-rt-amd64",
    )


def _tool(config: CellConfig, state: Any, urdf: str | None) -> list[Finding]:
    arm = describe(config.arm, state, urdf, 0.0)
    pose = [*state.O_T_EE.translation, *state.O_T_EE.quaternion]
    if mismatch := Kinematics(arm).mismatch(state.q.tolist(), pose):
        return [_problem(mismatch)]
    tool = f"{1000 * math.hypot(*arm.tool.xyz):.1f} mm from the flange, with {arm.tool.mass:.2f} kg"
    findings = [Finding("ok", f"the robot and the {arm.name}'s model agree on the tool: {tool}")]
    if (force := math.hypot(*state.K_F_ext_hat_K[:3])) > _UNEXPLAINED_FORCE:
        what = (
            f"the robot feels {force:.0f} N that its payload does not explain, so it would drift when guided"
        )
        findings.append(Finding("warning", what, "Correct the end effector in Desk, or run `hilctl payload`"))
    return findings
