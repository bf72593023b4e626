"""franky, and what it raises in plain words.

One exception of libfranka stands for many causes, which only its text tells apart. No other file reads that.
"""

import re
from typing import Any

from hilctl.errors import DeviceError

_WHEELS = {
    3: "0.7.1",
    4: "0.8.0",
    5: "0.9.2",
    6: "0.12.1",
    7: "0.13.3",
    8: "0.14.2",
    9: "0.17.0",
    10: "0.21.2",
}
"""For each version of the FCI's server, the libfranka that franky's matching wheel is built on."""
_COLLISION = "it hit something, or was pushed too hard. Free it, and check the payload"
_GUIDE_OUT = "Move it clear with the guiding buttons on its wrist; on a Panda, press the user stop first"
USER_STOPPED = (
    'the robot is in the mode "User stopped". Release its stop button; if that is not pressed, look in Desk '
    "for locked joints, for Programming in place of Execution, and for an active Watchman rule"
)
_IN_REFLEX = r'current mode \("?Reflex'

_REFLEXES = {
    "cartesian_reflex": _COLLISION,
    "joint_reflex": _COLLISION,
    "communication_constraints_violation": (
        "this computer answered it too late, or the link dropped packets. "
        "`hilctl doctor` checks the kernel, the scheduling and the network's interrupts"
    ),
    "joint_velocity_violation": (
        "a joint turned too fast. Guide more slowly, above all near the end of a joint's range"
    ),
    "cartesian_velocity_violation": "its tool moved too fast. Guide more slowly, or lower limits.tool_speed",
    "joint_position_limits_violation": f"a joint reached the end of its range. {_GUIDE_OUT}",
    "cartesian_position_limits_violation": f"it crossed a virtual wall that is set in Desk. {_GUIDE_OUT}",
    "self_collision_avoidance_violation": f"it was about to hit itself. {_GUIDE_OUT}",
    "controller_torque_discontinuity": "the torque changed too fast, as after lost packets. Check the link",
    "tau_j_range_violation": "a joint's torque sensor was overloaded. Free it, and check the payload",
    "power_limit_violation": "it drew too much power. Lower the speed or the payload",
    "instability_detected": "it began to oscillate. Check the payload, and that the base is rigid",
    "force_control_safety_violation": _COLLISION,
}

_SYMPTOMS = {
    "Connection to FCI refused": "the robot at {host} refuses the connection. Activate FCI in Desk",
    "Connection timeout|Connection error|Host not found|DNS error|No address found": (
        "no robot answers at {host} ({detail}). Check the address and the cable to the control box"
    ),
    "User Stop pressed": "the robot's stop button is pressed. Release it",
    "User ?[Ss]top": USER_STOPPED,
    "manual error recovery": "the robot needs a person to recover it. Follow the steps that Desk shows",
    "safety function": "a safety function of the robot is active. Check the Watchman rules in Desk",
    r'current mode \("?Guiding': "the robot is being guided by its own buttons. Let go of them",
    _IN_REFLEX: (
        "the robot is stopped by a reflex, and refuses commands. "
        "Free the arm; then press and release the stop button, or acknowledge the error in Desk"
    ),
    "current mode": (
        "the robot does not accept commands ({detail}). In Desk, unlock the joints, "
        "choose Execution and activate FCI"
    ),
    "Move command (aborted|preempted)!": (
        "the robot ended the motion itself. Check its stop buttons, and that Desk shows FCI as active"
    ),
    "UDP receive": (
        "no state comes from the robot at {host}. Check the cable, and that no firewall drops UDP from it"
    ),
}


class ReflexError(DeviceError):
    """The robot refuses commands until an earlier reflex is cleared."""


def error_type(error: Exception) -> type[DeviceError]:
    return ReflexError if re.search(_IN_REFLEX, str(error)) else DeviceError


def load_franky() -> Any:
    try:
        import franky
    except ImportError as error:
        raise DeviceError(
            f"franky does not load ({error}). Install hilctl with its extra: pip install '.[franka]'"
        ) from None
    return franky


def explain(error: Exception, host: str) -> str:
    """The cause, then a full stop, then what to do."""
    kind, text = type(error).__name__, str(error)
    detail = text.removeprefix("libfranka: ").partition("\n")[0]
    if versions := re.search(r"server version: (\d+), library version: (\d+)", text):
        server, library = map(int, versions.groups())
        wheel = f"libfranka {_WHEELS[server]}" if server in _WHEELS else f"robot server version {server}"
        return (
            f"the robot speaks FCI version {server}, and the installed franky {library}. "
            f"Install franky 2's wheel for {wheel}, from its releases at github.com/TimSchneider42/franky"
        )
    if "aborted by reflex" in text:
        names = re.findall(r'"(\w+)"', detail)
        known = next((_REFLEXES[name.lower()] for name in names if name.lower() in _REFLEXES), None)
        cause = known or "it found a fault. Read the message in Desk"
        return f"the robot stopped on a reflex ({', '.join(names) or 'unnamed'}): {cause}"
    for symptom, words in _SYMPTOMS.items():
        if re.search(symptom, text):
            return words.format(host=host, detail=detail)
    if kind == "NetworkException":
        return f"the link to the robot at {host} was cut ({detail}). Check the cable, and that FCI is active"
    return f"the robot's library failed with {kind}: {detail}"
