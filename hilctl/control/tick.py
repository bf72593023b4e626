"""The control law: one compiled call takes the measured arm to the next setpoint."""

import math
from enum import IntEnum

from hilctl.arms.arm import MAX_JOINTS, Arm
from hilctl.compiled import Boxed, Record, boxed, kernel, layout
from hilctl.config import CellConfig
from hilctl.control.course import DAMPED, EXACT, PILOT, follow
from hilctl.control.guard import GUARD, Trip, check, set_guard
from hilctl.control.ik import advance, resolve
from hilctl.control.load import LOAD, weigh
from hilctl.control.output import OUTPUT, feed_forward, restart, set_output, smooth
from hilctl.control.pressing import PRESSING, TABLE_GIVE, press
from hilctl.control.qp import copy, inner
from hilctl.control.reference import REFERENCE, put, set_reference
from hilctl.control.yielding import SENSES, feel, give_way, set_senses
from hilctl.lie import add, clip, norm, scale, store, vector_at
from hilctl.models.state import LEVER
from hilctl.trajectory import Array

FRICTION = 0.6  # of the pressing force, which drags on the tool and is no hand
FASTEST_SINKING = 0.15  # m/s, under a force that may yet turn out to be a load
STIFFENING = 2.0  # 1/s: how fast the stiffness may change


class Task(IntEnum):
    BRAKE = 0
    GUIDE = 1
    TELEOP = 2
    RUN = 3


TICK = layout(
    dt=float,
    task=int,
    operator=6,  # the twist that teleoperation asks for
    clutch=bool,
    speed_scale=float,  # the robot's own speed slider
    lost=bool,  # the body that the run follows is out of view
    tripped=bool,
    yield_force=float,
    wanted_stiffness=float,
    stiffness=float,
    relief=float,  # m that a braked arm may still give way, to take a force off
    still=int,  # ticks since the reference last moved
    home=MAX_JOINTS,
    senses=SENSES,
    load=LOAD,
    pressing=PRESSING,
    pilot=PILOT,
    reference=REFERENCE,
    output=OUTPUT,
    guard=GUARD,
)


def new_tick(config: CellConfig, arm: Arm) -> Boxed:
    box = boxed(TICK, dt=1 / config.rate, speed_scale=1, stiffness=1, wanted_stiffness=1)
    t = box[0]
    t["home"][: len(arm.home)] = arm.home
    set_senses(t["senses"], arm)
    set_reference(t["reference"], arm, config.limits)
    t["reference"]["timed"] = True
    set_output(t["output"], arm, t["dt"])
    set_guard(t["guard"], arm, config.limits)
    return box


@kernel
def tick(box: Boxed, run_box: Boxed, table: Array, course: Array) -> int:
    """Advance by one period. Returns a `Trip`, which is 0 when all is well."""
    t, run = box[0], run_box[0]
    senses, reference, pilot, pressing, dt = t.senses, t.reference, t.pilot, t.pressing, t.dt
    running, guided = t.task == Task.RUN, t.task == Task.GUIDE
    driven = running or (t.task == Task.TELEOP and t.clutch)

    # 1. Yield: tell a hand from a load and from the task's own contact.
    feel(senses, t.output, dt)
    weigh(
        t.load,
        senses,
        t.guard.heaviest,
        (driven or (guided and senses.compliant)) and pressing.force == 0,
        dt,
    )
    press(pressing, senses, t.load.weight, pilot.press if running else 0.0, dt)
    tolerance = t.yield_force + FRICTION * pressing.force
    give_way(senses, t.load.weight, tolerance, t.stiffness, vector_at(pressing.axis, 0), dt)
    if t.load.vertical:
        senses.give[2] = 0.0 if t.load.trial > 0 else max(senses.give[2], -FASTEST_SINKING)

    # 2. Steer: u = (1 − β) γ m + c + give, as joint speeds.
    if running:
        pilot.drive = 0.0 if t.lost else t.speed_scale * (1 - senses.yielding)
        pilot.yielding = senses.yielding
        copy(senses.give, pilot.give, len(pilot.give))
        store(pilot.offset, 0, scale(vector_at(pressing.normal, 0), pressing.depth))
        store(pilot.offset_speed, 0, scale(vector_at(pressing.normal, 0), pressing.speed))
        follow(pilot, reference, run, table, course, dt)
    elif driven:
        _teleoperate(t)
    else:
        _brake(t)
    trip = check(t.guard, t, run, running, driven, guided)
    if trip == Trip.NOT_A_NUMBER:
        _brake(t)

    # 3. Scale and solve: the nearest step that keeps every limit. In guide mode the hand leads.
    if guided:
        put(reference, senses.q, senses.dq)
        restart(t.output, reference, dt)
    else:
        reference.limits.table_give = TABLE_GIVE if pressing.force > 0 else 0.0
        reference.urgent, reference.slowed = senses.yielding > 0 or not driven, 1 - t.speed_scale
        advance(reference, dt)
    t.still = t.still + 1 if inner(reference.dq, reference.dq, reference.chain.joints) < 1e-10 else 0

    # 4. Smooth, and 5. add the torque that the motion, the load and the pressing take.
    smooth(t.output, reference, dt)
    force = add((0.0, 0.0, t.load.weight), scale(vector_at(pressing.axis, 0), pressing.force))
    feed_forward(t.output, reference.chain, force, 0.0 if guided else 1.0)
    t.stiffness += clip(t.wanted_stiffness - t.stiffness, -STIFFENING * dt, STIFFENING * dt)
    return trip


@kernel
def _teleoperate(t: Record) -> None:
    reference, senses = t.reference, t.senses
    for k in range(6):
        reference.command[k] = (1 - senses.yielding) * t.operator[k] + senses.give[k]
    # The elbow drifts toward home only while the tool moves, so that a still hand means a still arm.
    travel = math.hypot(norm(vector_at(t.operator, 0)), LEVER * norm(vector_at(t.operator, 3)))
    for i in range(reference.chain.joints):
        reference.posture[i] = 2 * travel * clip(t.home[i] - reference.q[i], -1.0, 1.0)
    reference.cartesian = True
    resolve(reference, EXACT)


@kernel
def _brake(t: Record) -> None:
    reference = t.reference
    reference.cartesian = False
    for i in range(reference.chain.joints):
        reference.wanted[i] = reference.posture[i] = 0.0
    if t.relief > 0:
        copy(t.senses.give, reference.command, len(reference.command))
        resolve(reference, DAMPED)
        # It also runs out by itself, so that a later touch finds an arm that holds.
        t.relief -= max(norm(vector_at(t.senses.give, 0)), 0.02) * t.dt


@kernel
def anchor(box: Boxed, moving: bool) -> None:
    """Start the reference afresh where the arm is measured, at rest or at its measured speed."""
    t = box[0]
    reference, share = t.reference, 1.0 if moving else 0.0
    for i in range(reference.chain.joints):
        share = min(share, reference.limits.velocity[i] / (abs(t.senses.dq[i]) + 1e-9))
    for i in range(reference.chain.joints):
        reference.wanted[i] = share * t.senses.dq[i]
    put(reference, t.senses.q, reference.wanted)
    restart(t.output, reference, t.dt)
    copy(reference.q, t.output.q, reference.chain.joints)
    t.senses.yielding = t.relief = 0.0
    t.guard.allowance = math.inf
