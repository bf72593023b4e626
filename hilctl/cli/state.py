"""`stop` and `status`, which must be quick: nothing here may load numpy, rich or the parser."""

import math
from contextlib import suppress

import msgspec

from hilctl.client import Cell, connect, health
from hilctl.errors import NoAnswerError
from hilctl.messages.console import GetConsoleLink
from hilctl.messages.control import Status

from .output import say

NOTABLE_LOAD = 0.3  # kg, more than the reading's noise
_STAGES = {
    "approach": "moving to the start",
    "stopping": "braking",
}


def stop() -> None:
    """Brake the arm and hold it.

    This ends a run, guiding, teleoperation and a take by hand, which is kept. It also cancels a move
    that is still being checked. It is no substitute for the robot's emergency stop.
    """
    with connect(wait=False) as cell:
        by_control = health.stop(cell.link)
    say("stopped" if by_control else "control did not answer, so the driver braked; run `hilctl recover`")


def status(*, json: bool = False) -> None:
    """Show the mode, the pose, the running skill and any fault.

    Parameters
    ----------
    json
        Print every field as one line of JSON, in SI units.
    """
    with connect() as cell:
        now = cell.status()
        if json:
            print(msgspec.json.encode(now).decode())
            return
        rows = _rows(now)
        unwell = [(name, p) for name, p in cell.processes().items() if p.problem] if now.processes else []
        link = _console_link(cell) if "console" in now.processes.keys() - dict(unwell).keys() else None
    rows["trouble"] = "; ".join(f"{name} is {p.state} ({p.problem})" for name, p in unwell)
    rows["console"] = link
    say("\n".join(f"{label:<11}{value}" for label, value in rows.items() if value))


def _console_link(cell: Cell) -> str | None:
    """None if the console does not answer, as while it starts."""
    with suppress(NoAnswerError):
        return cell.ask(GetConsoleLink())
    return None


def activity(status: Status) -> str:
    """How far a run has come, and what holds it up."""
    cycle, phase = (
        divmod(status.phase, status.duration) if status.phase > status.duration > 0 else (0, status.phase)
    )
    progress = f"{phase:.1f} of {status.duration:.1f} s" + (f" in cycle {cycle + 1:.0f}" if cycle else "")
    parts = [_STAGES.get(status.stage or "") or progress]
    if (speed := round(status.speed, 3)) != 1:
        parts.append(f"speed {speed:g}" if speed else "paused")
    if status.load > NOTABLE_LOAD:  # it may be a hand, whose owner should know
        parts.append(f"carrying {status.load:.1f} kg")
    if status.waiting_for:
        parts = [parts[0], f"waiting: {status.waiting_for}"]
    elif status.limit:
        parts.append(f"limited by {status.limit}")
    return f"{status.model}: {', '.join(parts)}"


def _rows(status: Status) -> dict[str, str | None]:
    def numbers(values: tuple[float, ...] | list[float]) -> str:
        return " ".join(f"{value:z.4f}" for value in values)

    running = status.mode == "run"
    rows = {
        "mode": status.mode + (" (clutch in)" if status.clutch else ""),
        "clutch": status.released_because and f"out: {status.released_because}",
        "fault": status.fault,
        "running" if running else "ran last": activity(status) if running else status.model,
        "failed": status.failure,
        "touched by": None if running else status.waiting_for,
        "limit": None if running else status.limit,
    }
    if status.q:
        rows["position"] = f"{numbers(status.position)} m"
        rows["quat_xyzw"] = numbers(status.quat_xyzw)
        rows["joints"] = f"{numbers(status.q)} rad"
        rows["force"] = f"{math.hypot(*status.wrench[:3]):.1f} N"
    if status.gripper is not None:
        rows["gripper"] = f"{status.gripper * 1000:.1f} mm" + (", grasping" if status.grasping else "")
    if status.load:
        rows["load"] = f"{status.load:.2f} kg beyond the configured payload"
    if status.ticks:
        rows["ticks"] = f"{status.ticks:,}, with {status.late_ticks:,} late or missed"
    rows["processes"] = ", ".join(f"{name} {pid}" for name, pid in status.processes.items())
    return rows
