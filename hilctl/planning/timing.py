"""How fast each part of a path may be run. Too fast is slowed along the path, never cut short."""

import math
from typing import Literal

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from hilctl.arms.chain import tool_twist
from hilctl.control.limits.bounds import joint_speed_toward
from hilctl.control.limits.clearance import add_clearances
from hilctl.control.limits.ik import EXACT, add_singularity, solve_ik
from hilctl.control.reference import reset_to
from hilctl.control.tracking import PHASE, RATE
from hilctl.geometry.lie import norm, store, vector_at
from hilctl.geometry.linalg import copy, inner
from hilctl.models.execution.steering import EASING
from hilctl.models.tables import resample
from hilctl.runtime.compiled import Boxed, kernel
from hilctl.trajectory import Array

FASTEST = 10.0  # times the demonstrated speed
SPEED_SHARE = 0.97  # of each limit: the rest is for correcting errors
BEND_SHARE = 0.75  # of the acceleration, for the path's own bends and changes of speed
SLOWING_SHARE = 0.3  # and for changing the rate
SPREAD = 0.1  # s of phase on either side, over which a slow stretch is eased in
SWING_LEVER = 0.4
"""m: each rad/s of a spare joint's swing counts as this much of the tool's speed limit. The tool does not
show that motion, but the elbow hits with the momentum of the whole arm."""
CREEP = 0.03  # m/s or rad/s that is always allowed, as along a limit that the path touches


def fastest_rates(
    reference: Boxed, joints: Array, positions: Array, step: float, cartesian: bool, ends: bool
) -> Array:
    """The greatest rate of phase at each sample. If the path `ends`, the arm comes to rest there."""
    limits = reference[0]["limits"]
    speeds = np.gradient(joints, step, axis=0)
    rates = np.empty(len(joints))
    _speed_rates(reference, joints, speeds, cartesian, rates)

    def effort(of_joints: Array, of_tool: Array) -> Array:
        """The share of the tightest acceleration limit that a change of these takes."""
        shares = abs(of_joints) / limits["acceleration"][: joints.shape[1]]
        tool = np.linalg.norm(of_tool, axis=1) / limits["tool_acceleration"]
        return np.asarray(np.maximum(shares.max(axis=1), tool) + 1e-12)

    velocity = np.gradient(positions, step, axis=0)
    bends = effort(np.gradient(speeds, step, axis=0), np.gradient(velocity, step, axis=0))
    rates = np.minimum(rates, np.sqrt(BEND_SHARE / bends))
    width = 2 * round(SPREAD / step) + 1
    mode: Literal["nearest", "wrap"] = "nearest" if ends else "wrap"
    rates = uniform_filter1d(minimum_filter1d(rates, width, mode=mode), width, mode=mode)
    if ends:
        rates[-1] = min(
            rates[-1], CREEP / (np.linalg.norm(velocity[-1]) + 0.3 * abs(speeds[-1]).max() + 1e-9)
        )

    # d(rate²)/ds is bounded, so rate² lies under a cone from every other sample.
    climb = np.cumsum(np.minimum(2 * step * SLOWING_SHARE / effort(speeds, velocity), FASTEST**2))
    from_before = np.minimum.accumulate(rates**2 - climb) + climb
    from_after = np.minimum.accumulate((rates**2 + climb)[::-1])[::-1] - climb
    return np.asarray(np.sqrt(np.maximum(np.minimum(from_before, from_after), 1e-6)))


@kernel
def _speed_rates(box: Boxed, joints: Array, speeds: Array, cartesian: bool, rates: Array) -> None:
    reference = box[0]
    limits, qp, twist = reference.limits, reference.qp, reference.spare_twist
    for row in range(len(joints)):
        q, speed = joints[row], speeds[row]
        reset_to(reference, q, speed)
        tool_twist(reference.chain, speed, twist)
        excess = max(
            norm(vector_at(twist, 0)) / limits.tool_speed, norm(vector_at(twist, 3)) / limits.turn_rate
        )
        for i in range(qp.size):
            room = limits.upper[i] - q[i] if speed[i] > 0 else q[i] - limits.lower[i]
            allowed = min(limits.velocity[i], max(joint_speed_toward(limits, i, room), CREEP))
            excess = max(excess, abs(speed[i]) / allowed)
        if qp.size > 6:
            copy(speed, reference.posture, qp.size)
            store(reference.command, 0, (0.0,) * 6)
            solve_ik(reference, EXACT)
            swing = math.sqrt(inner(reference.wanted, reference.wanted, qp.size))
            excess = max(excess, SWING_LEVER * swing / limits.tool_speed)
        rate = SPEED_SHARE / max(excess, SPEED_SHARE / FASTEST)
        # With no time to change speed, the rows that are kept are those that this rate would break.
        for i in range(qp.size):
            reference.dq[i] *= rate
        qp.rows = 0
        if cartesian:
            solve_ik(reference, EXACT)
            add_singularity(reference, 0.0)
        add_clearances(reference, 0.0)
        for k in range(qp.rows):
            closing = -inner(qp.normal[k], speed, qp.size)
            rate = min(rate, max(-SPEED_SHARE * qp.bound[k], CREEP) / closing if closing > 0 else math.inf)
        rates[row] = rate


def travel_time(retimed: Array, speed: float) -> float:
    """Seconds along a retimed path, at up to this rate of the phase."""
    rates = np.minimum(retimed[:, RATE], speed)
    return float((np.diff(retimed[:, PHASE]) * 2 / (rates[1:] + rates[:-1])).sum())


def easing_time(cycle: Array, speed: float, phase: float) -> float:
    """What a repeating motion loses by starting from rest at this phase, and by coming to rest there."""
    period, u = float(cycle[-1, PHASE]), (np.arange(50) + 0.5) / 50
    easing = min(EASING, period / 2)
    # At u³ of the way through the easing, the rate has u² (2 − u²) of its full value.
    rates = np.interp((phase + np.outer([1, -1], easing * u**3)) % period, cycle[:, PHASE], cycle[:, RATE])
    return float(easing * ((3 / (2 - u**2) - 3 * u**2) / np.minimum(rates, speed)).mean(axis=1).sum())


def one_cycle(retimed: Array, period: float) -> Array:
    """The middle cycle, at the slowest rate that any cycle needs, with its phase counted from 0."""
    phases = retimed[:, PHASE]
    within = np.linspace(0, period, max(round(period / (phases[1] - phases[0])), 2) + 1)
    starts = period * np.arange(phases[0] // period, phases[-1] // period + 1)
    middle = starts[(len(starts) - 1) // 2]
    cycle = resample(middle + within, phases, retimed)
    cycle[:, PHASE] = within
    cycle[:, RATE] = np.min(
        [np.interp(start + within, phases, retimed[:, RATE], FASTEST, FASTEST) for start in starts], axis=0
    )
    return cycle
