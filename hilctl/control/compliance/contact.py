"""Tasks in contact: which behaviour moves the offset, and what the source sees. See `docs/contact.md`."""

from enum import IntEnum

from hilctl.arms.arm import MAX_JOINTS
from hilctl.control.compliance.guarding import GUARDING, watch_for_contact
from hilctl.control.compliance.impedance import SPRING, be_springy, relax
from hilctl.control.compliance.offset import OFFSET, UNFELT, returning
from hilctl.control.compliance.pressing import PRESSING, press
from hilctl.control.compliance.pulling import PULLING, pull
from hilctl.control.compliance.searching import SEARCHING, forget, search
from hilctl.control.compliance.signals import MOMENT, length
from hilctl.control.limits.ik import EXACT, solve_ik
from hilctl.geometry.lie import (
    add,
    capped,
    compose,
    dot,
    exp,
    norm,
    quaternion_at,
    scale,
    store,
    subtract,
    vector_at,
)
from hilctl.geometry.linalg import copy
from hilctl.runtime.compiled import Record, kernel, layout

GONE = 2e-5  # m and rad of offset, which the source takes over as an error of its own
LEFT = 0.005  # m from where a task ended in contact


class Behaviour(IntEnum):
    NONE = 0
    PRESS = 1
    PULL = 2
    SEARCH = 3
    KEEP = 4  # the offset stays, while the fingers let go and withdraw


CONTACT = layout(
    active=bool,  # the offset is in use, so a source steers from
    here=7,  # this pose
    realised=6,  # and this twist, in place of the reference's
    joint_speeds=MAX_JOINTS,  # of the offset
    offset=OFFSET,
    spring=SPRING,
    pressing=PRESSING,
    pulling=PULLING,
    searching=SEARCHING,
    guarding=GUARDING,
    resting=bool,  # on what a task has met, whose force must not be taken for bias,
    rested_at=3,  # at this place
)


@kernel
def make_contact(t: Record) -> None:
    """Move the offset on, and take the task's own force out of the external one."""
    contact, task, estimate = t.contact, t.task, t.estimate
    offset, tool = contact.offset, vector_at(estimate.chain.tool, 0)
    asked = task.behaviour != Behaviour.NONE or task.impedance[0] > 0
    if contact.resting:
        near = norm(subtract(tool, vector_at(contact.rested_at, 0))) < LEFT
        contact.resting = near and norm(vector_at(estimate.external, 0)) > UNFELT and not asked
    if asked or (contact.active and task.driven and length(offset.position, 0, 6) > GONE):
        _move_offset(t)
    elif contact.active:
        drop_offset(contact)
    if task.until_force > 0:
        force = add(vector_at(estimate.external, 0), vector_at(contact.spring.force, 0))
        heading = vector_at(offset.path_velocity, 0) if contact.active else vector_at(t.reference.twist, 0)
        watch_for_contact(contact.guarding, estimate, t.parameters, force, heading, task.until_force)
    if offset.felt or (task.until_force > 0 and contact.guarding.met):
        contact.resting = True
        store(contact.rested_at, 0, tool)


@kernel
def drop_offset(contact: Record) -> None:
    """The reference stays where it is, and is the source's own again."""
    offset = contact.offset
    contact.active = offset.busy = offset.felt = contact.pulling.active = False
    offset.pace = 1.0
    relax(contact.spring)
    store(offset.position, 0, (0.0,) * 6)
    store(offset.speed, 0, (0.0,) * 6)
    for row in offset.mobility:
        store(row, 0, (0.0,) * 4)
    _stop_pressing(contact.pressing)
    forget(contact.searching)


@kernel
def _move_offset(t: Record) -> None:
    contact, task, reference, lever = t.contact, t.task, t.reference, t.parameters.lever
    offset, tool = contact.offset, reference.chain.tool
    for k in range(6):
        offset.position[k] += offset.speed[k] * t.dt
        contact.realised[k] = reference.twist[k] - offset.speed[k]
    position, turn = vector_at(offset.position, 0), vector_at(offset.position, MOMENT)
    straight = compose(exp(scale(turn, -1.0)), quaternion_at(tool, 3))
    store(contact.here, 0, subtract(vector_at(tool, 0), position) + straight)
    store(offset.measured, 0, add(position, vector_at(t.estimate.deflection, 0)))
    store(offset.path_velocity, 0, vector_at(contact.realised, 0))
    contact.active, offset.pace, offset.busy, offset.felt = True, 1.0, False, False

    behaviour = task.behaviour
    springy = task.impedance[0] > 0 and (behaviour == Behaviour.NONE or behaviour == Behaviour.PRESS)
    if not springy:
        relax(contact.spring)
    back = 1.0 * (behaviour == Behaviour.NONE and t.yielding.level == 0)
    store(
        offset.wanted,
        0,
        scale(returning(position), back) + scale(returning(scale(turn, lever)), back / lever),
    )
    if behaviour == Behaviour.PULL:
        pull(contact.pulling, offset, t)
    elif behaviour == Behaviour.SEARCH:
        search(contact.searching, offset, t)
    elif springy:
        taken = scale(vector_at(task.axis, 0), 1.0 * (behaviour == Behaviour.PRESS))
        be_springy(contact.spring, offset, t, taken)
    elif behaviour == Behaviour.NONE:
        offset.busy = True
    if behaviour == Behaviour.PRESS:
        press(contact.pressing, offset, t)
    else:
        _stop_pressing(contact.pressing)
    if behaviour != Behaviour.SEARCH:
        forget(contact.searching)
    contact.pulling.active &= behaviour == Behaviour.PULL

    for start, unit in ((0, 1.0), (MOMENT, 1 / lever)):
        wanted, speed = vector_at(offset.wanted, start), vector_at(offset.speed, start)
        if t.yielding.level > 0 and dot(wanted, vector_at(t.estimate.external, start)) < 0:
            wanted = scale(wanted, 1 - t.yielding.level)  # never into a hand
        most = unit * reference.limits.tool_acceleration / 2 * t.dt
        store(offset.speed, start, add(speed, capped(subtract(wanted, speed), most)))
    copy(offset.speed, reference.command, len(offset.speed))
    for i in range(reference.chain.joints):
        reference.posture[i] = 0.0
    solve_ik(reference, EXACT)
    copy(reference.wanted, contact.joint_speeds, reference.chain.joints)


@kernel
def _stop_pressing(pressing: Record) -> None:
    pressing.found = pressing.firm = pressing.missing = pressing.lifted = False
    pressing.force = pressing.borne = pressing.spared = 0.0
