"""Calibrates a tracker of a running cell, from wherever the arm is brought to rest."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np

from hilctl.calibration.solve import FEWEST, MOST, Solution, UndeterminedError, solve
from hilctl.errors import FaultError, HilctlError, InputError, NotFoundError, RefusedError
from hilctl.geometry.poses import pose_numbers
from hilctl.link import Link, Progress, silent
from hilctl.messages.control import GetStatus, Guide, Stop
from hilctl.messages.trackers import BodyReading, Calibrate, Calibration, ReadBody, Seven

LOOK_EVERY, LOOKS = 0.1, 7
"""The arm must rest for this many looks: longer than a reading, and than any tracker's delay."""
RESTING = (0.0005, math.radians(0.2))
DISTINCT = (0.05, math.radians(10))
STEADY = 0.005
"""Metres that a body may stray during a reading."""


@dataclass(frozen=True)
class CalibrationResult:
    body: str
    """`TRACKER/BODY`."""
    solution: Solution
    kept: str
    """Where, or for how long."""


def calibrate(
    link: Link, body: str | None = None, poses: int = 15, guide: bool = True, progress: Progress = silent
) -> CalibrationResult:
    """Take a pose each time the arm rests somewhere new, then solve and store.

    `body` is fixed to the tool. With `guide`, an arm that is holding goes limp meanwhile.
    """
    if not FEWEST <= poses <= MOST:
        raise InputError(f"{poses} poses were asked for; it must be from {FEWEST} to {MOST}")
    tracker, body = _choose(link, body)
    guiding = guide and link.ask(GetStatus()).mode == "hold"
    try:
        if guiding:
            link.ask(Guide())
        progress(f"Fix {body} to the tool. Move and tilt the arm, and let it rest a second at each pose.")
        solution, space = _gather(link, tracker, body, poses, progress)
    finally:
        with suppress(HilctlError):
            if guiding and link.ask(GetStatus()).mode == "guide":
                link.ask(Stop())
    calibration = Calibration(_seven(solution.T_base_tracker), {body: _seven(solution.T_body_tool)})
    return CalibrationResult(f"{tracker}/{body}", solution, link.ask(Calibrate(tracker, calibration, space)))


def _choose(link: Link, wanted: str | None) -> tuple[str, str]:
    with closing(link.subscribe("poses")) as stream:
        link.sleep(0.6)
        latest = {poses.tracker: poses for poses in stream.take()}
    if not latest:
        raise NotFoundError("this cell has no tracker; add one to its file, under [trackers.NAME]")
    known = [(tracker, body) for tracker, poses in latest.items() for body in poses.bodies]
    matches = [pair for pair in known if wanted in (None, *pair, "/".join(pair))]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(map("/".join, matches or known)) or "none"
    if matches:
        raise InputError(f"name the body that is on the tool: one of {names}")
    silences = "".join(
        f"; {name} is silent: {poses.problem}" for name, poses in latest.items() if poses.problem
    )
    raise NotFoundError(
        f"there is no body{f' {wanted!r}' if wanted else ''}; the trackers have {names}{silences}"
    )


def _gather(link: Link, tracker: str, body: str, count: int, progress: Progress) -> tuple[Solution, int]:
    tools: list[Seven] = []
    readings: list[BodyReading] = []
    complained_of: type[HilctlError] | None = None
    rests = _rests(link)
    while True:
        tool = next(rests)
        if any(_within(tool, taken, DISTINCT) for taken in tools):
            continue
        try:
            reading = link.ask(ReadBody(tracker, body))
            if reading.shift > STEADY:
                raise RefusedError(f"{body} moves by {reading.shift * 1e3:.0f} mm while the arm rests")
        except (RefusedError, NotFoundError) as error:
            if type(error) is not complained_of:
                progress(f"Waiting: {error}")
            complained_of = type(error)
            continue
        if readings and reading.space != readings[0].space:
            progress(f"{tracker} was recentred, so the poses so far no longer count.")
            tools, readings = [], []
        tools, readings, complained_of = [*tools, tool], [*readings, reading], None
        progress(f"Pose {len(tools)} of {max(count, len(tools))}")
        if len(tools) >= count:
            try:
                return solve(tools, [each.T_tracker_body for each in readings]), reading.space
            except UndeterminedError as error:
                progress(f"Go on: {error}")


def _rests(link: Link) -> Iterator[Seven]:
    """The tool's pose, at every look while the arm is at rest."""
    looks: deque[Seven] = deque(maxlen=LOOKS)
    while True:
        link.sleep(LOOK_EVERY)
        status = link.ask(GetStatus())
        if status.fault:
            raise FaultError(f"the arm has stopped, and the calibration is unchanged: {status.fault}")
        looks.append(status.position + status.quat_xyzw)
        if len(looks) == LOOKS and all(_within(look, looks[-1], RESTING) for look in looks):
            yield looks[-2]


def _within(a: Seven, b: Seven, bounds: tuple[float, float]) -> bool:
    return math.dist(a[:3], b[:3]) < bounds[0] and abs(np.dot(a[3:], b[3:])) > math.cos(bounds[1] / 2)


def _seven(pose: object) -> Seven:
    x, y, z, qx, qy, qz, qw = pose_numbers(pose)
    return x, y, z, qx, qy, qz, qw
