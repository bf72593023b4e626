"""Why a run stands still, in words that follow "waiting for"."""

import math

import numpy as np

from hilctl.arms.arm import GRAVITY
from hilctl.control.compliance.contact import Behaviour
from hilctl.control.compliance.impedance import STRETCHED, TWISTED
from hilctl.control.compliance.pressing import DEEPEST
from hilctl.control.compliance.searching import Step
from hilctl.control.compliance.signals import PARTS
from hilctl.control.limits.bounds import name_of
from hilctl.messages.control import Status
from hilctl.runtime.compiled import Record
from hilctl.trajectory import Array

STALLED = 0.5  # s without progress, before a run counts as standing still
STEADY = 1.5  # s for which a vertical force has not changed, before it is suspected of being a load


def describe_force(t: Record) -> str | None:
    """What touches the arm, such as "a force of 14 N along +z, for 5 s"."""
    yielding, watch, p = t["yielding"], t["yielding"]["steadiness"]["force"], t["parameters"]
    if yielding["since"] > 0.2:
        return None
    force, moment, torques = (watch["smooth"][start:end] for start, end in PARTS)
    sizes = [math.hypot(*part) for part in (force, moment, torques)]
    lasting = f"for {yielding['duration']:.0f} s"
    if sizes[2] > max(sizes[0], sizes[1]) / 3 and sizes[2] > p["give_force"] / 3:
        return f"a push on one of the arm's links, {lasting}"
    if sizes[1] > sizes[0] < p["give_force"] / 2:
        return f"a moment of {sizes[1] * p['lever']:.1f} N·m about {_direction(moment)}, {lasting}"
    words = f"a force of {sizes[0]:.0f} N along {_direction(force)}"
    if t["contact"]["offset"]["felt"]:
        return f"{words} beyond what the task expects, {lasting}"
    words += f", {lasting}"
    if watch["unchanged"] > STEADY and abs(force[2]) > max(0.9 * sizes[0], p["stop_force"]):
        off = f"{abs(force[2]) / GRAVITY:.1f} kg {'more' if force[2] < 0 else 'less'}"
        words += f". If the load is {off} than the payload, stop, and set it with `hilctl payload`"
    return words


def describe_stall(t: Record, tracking: Record, run: Record, status: Status, lost: str) -> str | None:
    """The reason when no force is felt; None while the run makes progress."""
    if lost:
        return f"the tracked body {lost} to come back into view"
    if status.stage == "gripper":
        return "the gripper to finish"
    if run["speed_wanted"] == 0:
        return "a speed above 0"
    if t["speed_scale"] == 0:
        return "the robot, whose own speed setting is 0"
    if t["contact"]["spring"]["halted"]:
        return f"the tool to come free: {describe_stretch(t)}"
    if lifted := describe_lift(t):
        return f"the tool to come down: {lifted}"
    if t["contact"]["offset"]["pace"] == 0:
        return (
            "the surface, which it feels for"
            if t["task"]["behaviour"] == Behaviour.PRESS
            else "the opening, which it feels for"
        )
    rejoining = tracking["rejoining"]
    millimetres = 1000 * rejoining["distance"]
    blocked = tracking["stalled"] > STALLED and status.limit is not None
    if rejoining["waiting"] and not blocked:
        return f"the tool to get back to its path, {millimetres:.0f} mm away"
    if tracking["stalled"] <= STALLED:
        return None
    if stretch := describe_stretch(t):
        return f"the tool to come free: {stretch}"
    if blocked:
        return f"a way past the {status.limit} limit"
    if tracking["chasing"] > STALLED and not tracking["in_place"]:
        return f"the place of the next grip: {describe_block(tracking, run)}"
    if (detour := math.hypot(*run["obstacles"]["detour"])) > 0.001:
        return f"an obstacle to move, which keeps the tool {1000 * detour:.0f} mm off its path"
    if (behind := math.hypot(*t["estimate"]["deflection"])) > rejoining["distance"]:
        return f"the arm to reach its setpoint, {1000 * behind:.0f} mm away"
    return f"the tool to reach its target, {millimetres:.0f} mm away"


def describe_block(tracking: Record, run: Record) -> str:
    """What keeps a run from going on, when nothing touches the arm."""
    if limit := name_of(int(tracking["limit"])):
        return f"the {limit} limit is in its way"
    if (detour := math.hypot(*run["obstacles"]["detour"])) > 0.001:
        return f"an obstacle keeps the tool {1000 * detour:.0f} mm from its place"
    distance, angle = tracking["misplaced"]
    distance = max(distance, tracking["rejoining"]["distance"])
    return f"the tool stays {1000 * distance:.1f} mm and {math.degrees(angle):.1f}° from its place"


def stretch_of(t: Record) -> tuple[float, float]:
    """The m and rad by which an impedance has let the tool off its path; zeros if there is none."""
    task, offset = t["task"], t["contact"]["offset"]
    if not task["impedance"][0] or task["behaviour"] not in (Behaviour.NONE, Behaviour.PRESS):
        return 0.0, 0.0
    pressing = task["axis"] * (task["behaviour"] == Behaviour.PRESS)  # that way, the surface gives the place
    stretch = offset["measured"] - pressing * (offset["measured"] @ pressing)
    return math.hypot(*stretch), math.hypot(*offset["position"][3:])


def describe_stretch(t: Record) -> str | None:
    """How far something holds a tool with an impedance off its place; None if that is near enough."""
    distance, angle = stretch_of(t)
    if distance < STRETCHED and angle < TWISTED and not t["contact"]["spring"]["halted"]:
        return None
    return f"something holds the spring {1000 * distance:.0f} mm and {math.degrees(angle):.0f}° off its place"


def describe_lift(t: Record) -> str | None:
    if not t["contact"]["pressing"]["lifted"]:
        return None
    return f"a hand or the surface keeps it over {1000 * DEEPEST:.0f} mm above its path"


def describe_miss(t: Record) -> str | None:
    """What a task in contact has felt for in vain."""
    searching, task = t["contact"]["searching"], t["task"]
    if t["contact"]["pressing"]["missing"]:
        return f"there is no surface to press on within {1000 * DEEPEST:.0f} mm of the path"
    if searching["step"] != Step.FAILED:
        return None
    short = f"{1000 * (task['remaining'] - searching['surface']):.0f} mm short of its end"
    if not searching["free"]:
        return f"it was stopped {short}, and the part is stuck in the opening or held"
    return f"it was stopped {short}, and found no opening within {1000 * task['search']:g} mm"


def _direction(vector: Array) -> str:
    """The nearest axis of the base, or the unit vector if none is near."""
    unit = vector / np.linalg.norm(vector)
    axis = int(abs(unit).argmax())
    if abs(unit[axis]) > 0.9:
        return f"{'+' if unit[axis] > 0 else '-'}{'xyz'[axis]}"
    return "({:z.1f}, {:z.1f}, {:z.1f})".format(*unit)
