"""Tells a hand that leads a correction run from an obstacle, and from an error of the force reading.

An error stays the same as the tool gives way, and a hand's force changes. An obstacle only resists, and a
hand carries the tool the way that it pushes.
"""

import math

from hilctl.arms.arm import MAX_JOINTS
from hilctl.control.compliance.estimate import on_joint
from hilctl.control.compliance.signals import JOINTS, SIGNAL, apart, approach, length
from hilctl.geometry.lie import dot, norm, scale, store, subtract, vector_at
from hilctl.geometry.linalg import copy
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Record, kernel, layout
from hilctl.trajectory import Array

LIGHT = 2.5  # N down to which the tool goes with a hand
LEAST_OFFSET = 0.002  # m: less is a brush, or the arm's own error

FIRST, SMOOTHING = 0.02, 0.03  # s over which the first force is averaged, and the later one smoothed
PROBES = 0.0005, 0.01  # m that the tool gives way to an unchanged force that came at once, and gradually
PLAY = 2.0  # N of change that the arm's own motion explains. As much again is a hand's
NOISE_SHARE, NOISE_TIME = 0.7, 0.3  # a noisy reading's play is this share of its noise over so many s
OPENING = 0.002  # m more that the tool gives way, times the cube of the newtons beyond the play

SOFTEST = 2000.0  # N/m of an obstacle, which gives back as much way as it was pressed in
CARRIED = 0.002  # m along the force, beyond that, which only a hand moves the tool
SLID = 0.015  # m that the tool is turned aside without being carried, before that counts as an obstacle
HEADWAY = 0.005  # m along the path: a tool that goes aside with less was not turned aside by its own motion
RIGID = 5500.0  # N/m: more than the firmest grip
REBOUND = 0.3  # s from meeting something that rigid, by when a hand would have pushed the tool back

ATTRIBUTION = layout(
    # Does the force change?
    noise=float,  # N by which a single reading is off the smoothed one
    felt_for=float,  # seconds, before the lead
    earliest=SIGNAL,  # the reading as the force was first felt,
    first=SIGNAL,  # as the lead began,
    smooth=SIGNAL,  # and now
    least=float,  # N
    most=float,
    change=float,  # N, the greatest so far
    given=float,  # m
    # Does it carry the tool?
    dq=MAX_JOINTS,  # smoothed as the reading is
    carried=float,  # m along the force
    hand=bool,  # it has, in this lead. Since it last did,
    slid=6,  # the offset has gained this,
    headway=float,  # and the tool has gone so many m along its path,
    pressed=float,  # of which at least so many only into a grip
    # Is it a wall's?
    place=6,  # of the tool as the lead began, and the direction of its path there
    depth=float,  # m that the tool has gone on against the force
    peak=float,  # N
    stopped=bool,  # the force has stopped it,
    rigid=bool,  # and had by then risen as against a wall,
    wall=bool,  # which has stayed in its place
)


@kernel
def await_force(it: Record, estimate: Record, p: Record, felt: bool, dt: float) -> None:
    """Call it in each tick between two leads."""
    _carry(it, estimate, p, True, dt)
    if it.felt_for < FIRST / 2:
        approach(it.earliest, estimate.raw, dt / (it.felt_for + dt), math.inf, math.inf)
    it.carried, it.depth, it.felt_for = it.carried * felt, it.depth * felt, (it.felt_for + dt) * felt
    it.noise += (apart(estimate.raw, estimate.reading, 0, JOINTS) - it.noise) * dt / NOISE_TIME * (not felt)
    it.change = it.given = it.peak = 0.0
    it.hand = it.stopped = it.rigid = it.wall = False
    _start_afresh(it)


@kernel
def share_on_trust(it: Record, estimate: Record, strong: bool, age: float, given: float, dt: float) -> float:
    """1 while the tool may give way, and 0 once it has gone as far as the force's change warrants.

    A `strong` force is more than the reading's error can be.
    """
    if age < FIRST:
        approach(it.first, estimate.raw, dt / (age + dt), math.inf, math.inf)
        copy(it.first, it.smooth, len(it.first))
        it.least = it.most = apart(it.first, estimate.bias, 0, JOINTS)
    else:
        approach(it.smooth, estimate.raw, dt / (SMOOTHING + dt), math.inf, math.inf)
        size = apart(it.smooth, estimate.bias, 0, JOINTS)
        it.least, it.most = min(it.least, size), max(it.most, size)
        it.change = max(it.change, apart(it.smooth, it.first, 0, JOINTS), it.most - it.least)
    it.given += 0.0 if strong else given
    play = max(PLAY, NOISE_SHARE * it.noise)
    grown = apart(it.first, estimate.bias, 0, JOINTS) - apart(it.earliest, estimate.bias, 0, JOINTS)
    probe, beyond = PROBES[1] if grown > (PLAY + play) / 2 else PROBES[0], max(it.change - play, 0.0)
    return 1.0 if strong or beyond > PLAY or it.given < probe + OPENING * beyond**3 else 0.0


@kernel
def watch_work(
    it: Record, estimate: Record, p: Record, tangent: Array, force: float, age: float, dt: float
) -> None:
    """Call it in each tick of a lead. `force` is in N."""
    tool, heading = vector_at(estimate.chain.tool, 0), vector_at(tangent, 0)
    heading = scale(heading, 1 / (norm(heading) + 1e-9))
    if age == 0:
        store(it.place, 0, tool + heading)
    it.headway += dot(vector_at(estimate.velocity, 0), heading) * dt * (force > LIGHT)
    it.peak = max(it.peak, force)
    it.pressed = max(-dot(vector_at(estimate.external, 0), heading), 0.0) / RIGID
    if _carry(it, estimate, p, force > LIGHT / 2, dt) > 0 and not it.stopped:
        against = -dot(vector_at(estimate.external, 0), heading) > force / 2
        it.stopped, it.rigid = True, against and 0 < RIGID * it.depth < it.peak - LIGHT
        if it.rigid:
            suspect(it, estimate)
    if it.rigid and age > REBOUND and force > LIGHT:
        it.rigid, it.wall = (
            False,
            dot(subtract(tool, vector_at(it.place, 0)), vector_at(it.place, 3)) > -CARRIED,
        )
    if it.carried > CARRIED:
        vouch(it)


@kernel
def watch_offset(it: Record, offset: Array, rate: Array, dt: float) -> None:
    """Add to `slid`. What brings the tool back toward its path does not stand in its way."""
    outward = 0.0
    for k in range(6):
        it.slid[k] += rate[k] * dt
        outward += it.slid[k] * offset[k] * (1.0 if k < 3 else LEVER**2)
    if outward < 0:
        _start_afresh(it)


@kernel
def vouch(it: Record) -> None:
    """A hand has led the tool up to here."""
    it.carried, it.hand, it.rigid = 0.0, True, False
    _start_afresh(it)


@kernel
def suspect(it: Record, estimate: Record) -> None:
    """The tool may be about to spring back from an obstacle, and that is not being carried."""
    it.carried = -CARRIED - length(estimate.external, 0, JOINTS) / SOFTEST


@kernel
def in_the_way(it: Record, resting: bool, gone: bool) -> bool:
    """Whether the force is an obstacle's. If it moves the tool no farther, or has gone, no more will show."""
    most = SLID / 2 if it.hand and gone else LEAST_OFFSET if not it.hand and (resting or gone) else SLID
    return bool(it.wall or turned_aside(it, most))


@kernel
def turned_aside(it: Record, most: float) -> bool:
    """Whether the tool has gone over `most` m off its path as it went on, since it was last carried."""
    slid = norm(vector_at(it.slid, 0)) + LEVER * norm(vector_at(it.slid, 3))
    return bool(slid > most and it.headway - it.pressed > HEADWAY)


@kernel
def _carry(it: Record, estimate: Record, p: Record, felt: bool, dt: float) -> float:
    """Count, and give, how far the tool has gone along the force in this tick: its work for each newton."""
    power, size = 0.0, length(estimate.external, 0, JOINTS)
    for i in range(estimate.chain.joints):
        it.dq[i] += (estimate.dq[i] - it.dq[i]) * dt / (p.filter_time + dt)
        power += on_joint(estimate, p, i) * it.dq[i]
    way = felt * power * dt / (size + 1e-9)
    it.carried, it.depth = max(it.carried + way, min(it.carried, -size / SOFTEST)), it.depth - way
    return float(way)


@kernel
def _start_afresh(it: Record) -> None:
    store(it.slid, 0, (0.0,) * 6)
    it.headway = 0.0
