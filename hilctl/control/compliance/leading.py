"""A correction run: a person leads the tool, and the path goes with them. See `docs/correcting.md`.

    u = pace · r m + v_hand,    ṡ = ⟨m, u⟩ / ⟨m, m⟩,    ḋ = u − ṡ m

What of the tool's velocity u lies along the path's tangent m moves the phase s. The rest moves the offset d.
The model is shown neither, so it finds the tool on its path, and does not pull it back.
"""

import math
from enum import IntEnum

from hilctl.control.compliance.attribution import (
    ATTRIBUTION,
    CARRIED,
    LIGHT,
    await_force,
    in_the_way,
    share_on_trust,
    suspect,
    turned_aside,
    vouch,
    watch_offset,
    watch_work,
)
from hilctl.control.compliance.estimate import AT_REST, on_joint
from hilctl.control.compliance.signals import FORCE, JOINTS, MOMENT, SIGNAL, length
from hilctl.control.compliance.steadiness import STEADINESS, share_to_give
from hilctl.control.limits.ik import DAMPED, solve_ik
from hilctl.geometry.lie import (
    add,
    capped,
    clip,
    compose,
    dot,
    exp,
    inverse,
    norm,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from hilctl.geometry.linalg import copy
from hilctl.models.execution.state import difference, inner
from hilctl.models.execution.target import locate
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, kernel, layout
from hilctl.trajectory import Array

TAKE_HOLD = 7.0  # N that begin a lead: more than the errors that the bias estimate leaves in free motion
LIGHT_SLOPE = 4.0  # N more than `LIGHT` for each radian of a lead, as the bias may have changed unseen
FIRM = 8.0  # N by which the ordinary law, which stops the task, sets in later during a lead
BLOW = 0.1  # s at the start of a lead, in which a collision stops the tool and is met as in any run
LINGER = 0.5  # s without a force that end a lead; and for which a steady one must stay to prove no hand's
PACE_TIME, PACE_RECOVERY = 0.12, 0.5  # s
GLIDE, GLIDE_TIME = 2.0, 0.25  # a lasting force moves the tool so many times faster again, after so many s
COASTING = 0.04  # s in which that ends once the force has gone
SERVO_TURN = 0.4  # rad/s before the glide: a position servo that gives way faster rocks in a firm hand
PROBING = 0.15  # of the usual rate, at which an offset fades while the hand may still be there
WRIST = 0.04  # m of giving way that a radian counts as: a hand turns the tool far with a steady moment
STANDING = 0.005  # m/s: a path that is this slow has no direction to be led along
ARRIVING = 0.003  # m from a grip or the end, from where a hand moves the place and not the phase
KEPT = 0.04  # m from there, within which an offset does not fade
STILL, STILL_TIME = 0.001, 1.0  # m and s: the fingers and the end wait for the hand to rest
FADE, USUAL = 0.045, 0.03  # m of path over which an offset of the usual size fades
FARTHEST, FARTHEST_TURN = 0.25, 1.0  # m and rad

# The columns of `Setpoint.correction`, after the offset's six.
STATE, CLOCK, SAMPLE = 6, 7, 8


class Lead(IntEnum):
    """What a tick's sample says."""

    NONE = 0
    LINGERING = 1  # the hand may have let go
    LED = 2
    KEPT = 3  # the hand has let go so near a grip or the end that the offset stays
    GRIPPING = 4
    STEADY = 5  # this lead was no hand, but a force that stays the same,
    OBSTACLE = 6  # or something in the way


LEADING = layout(
    armed=bool,  # it has felt no force since the start, or since one that was no hand's
    engaged=bool,
    steered=bool,  # by a tracked grip, with
    twist=6,  # this velocity; or else the hand's
    glide=6,
    tolerance=float,  # N that the skill itself explains
    light=float,
    age=float,  # seconds
    unfelt=float,
    struck=bool,
    steady=float,
    void=int,  # `Lead.STEADY` or `Lead.OBSTACLE`, until it is armed again; or 0
    proven=bool,  # a hand or the key has had a part in the offset
    arrived=bool,  # the force has acted at a grip or the end,
    landed=bool,  # and was that of what the tool came down on
    bias=SIGNAL,  # from before the hand came
    steadiness=STEADINESS,
    attribution=ATTRIBUTION,
    given=float,  # m in the last tick,
    withheld=float,  # and those that the springs did not bear out
    share=float,  # of `twist`, that the tool goes with
    pace=float,
    offset=6,  # m and a rotation vector, along the base's axes
    left_at=6,  # the offset as the hand left it,
    faded=float,  # m of path ago
    spare=float,  # m by which that may be put off, and still be over before the next grip
    kept_until=float,  # a phase
    rested_at=6,
    rested=float,  # seconds for which the hand has not moved the offset
    velocity=6,  # that this adds to the task's
    true_tool=7,
    true_twist=6,
    points=(2, 17),
    sample=SAMPLE,
)


@kernel
def fade_length(size: float) -> float:
    """Over how many metres of path an offset of this size fades: a small one bends it no more sharply."""
    return FADE * max(math.sqrt(size / USUAL), size / USUAL, 0.05)


@kernel
def begin_step(box: Boxed, lead_box: Boxed, tracking_box: Boxed, run_box: Boxed, table: Array) -> None:
    """Go with the hand, and hide that from the path's own step. `end_step` must follow."""
    t, lead, tracking, run = box[0], lead_box[0], tracking_box[0], run_box[0]
    reference, place = t.reference, min(tracking.gate, run.stop)
    copy(reference.chain.tool, lead.true_tool, len(lead.true_tool))
    copy(reference.twist, lead.true_twist, len(lead.true_twist))
    for k in range(6):
        reference.twist[k] -= lead.velocity[k]
    led = _feel(lead, t, run, tracking.gripping)
    if lead.engaged and lead.void:
        _give_up(lead, t, tracking)
    _hide(reference, lead.offset)
    if led := led and lead.engaged:
        remaining = _way_to(lead, run, table, place)
        _go_with(lead, t, run, min(place, run.ceiling), remaining > ARRIVING)
        lead.arrived |= remaining <= ARRIVING
        copy(lead.offset, lead.left_at, len(lead.offset))
        lead.faded, lead.kept_until = 0.0, place if remaining < KEPT else -math.inf
        lead.spare = remaining - fade_length(math.sqrt(inner(run, lead.offset, lead.offset)))
        tracking.rejoining.active, tracking.rejoining.last_on_path = False, run.phase
    else:
        _let_go(lead, run, run.phase <= lead.kept_until or tracking.gripping, t.dt)
    lead.rested += t.dt
    if _apart(lead.left_at, lead.rested_at) > STILL or not lead.engaged:
        copy(lead.left_at, lead.rested_at, len(lead.rested_at))
        lead.rested = 0.0
    # As for a body that is out of view, the path and the fingers then wait.
    tracking.lost |= lead.engaged and run.phase > place - 0.02 and (lead.steered or lead.rested < STILL_TIME)
    firm = lead.engaged and not (lead.struck and lead.age < BLOW)
    if firm and t.yielding.size < t.parameters.give_force:  # or the ordinary law would set the pace
        t.yielding.touched = False
    t.task.yield_force = lead.tolerance + FIRM * firm
    _note(lead, t, run, led, tracking.gripping)
    _disown_landing(lead, tracking.gripping)


@kernel
def end_step(box: Boxed, lead_box: Boxed) -> None:
    """Add the lead's velocity to the admittance, which a touch does not restrain."""
    t, lead = box[0], lead_box[0]
    reference, joints = t.reference, t.reference.chain.joints
    copy(lead.true_tool, reference.chain.tool, len(lead.true_tool))
    copy(lead.true_twist, reference.twist, len(lead.true_twist))
    if length(lead.velocity, 0, 6) > 0:
        copy(reference.wanted, lead.points[0], joints)
        copy(lead.velocity, reference.command, len(lead.velocity))
        for i in range(joints):
            reference.posture[i] = 0.0
        solve_ik(reference, DAMPED)
        for i in range(joints):
            t.yielding.admittance[i] += reference.wanted[i]
            reference.wanted[i] = lead.points[0, i]
    for k in range(6):
        lead.offset[k] += lead.points[1, k] * t.dt


@kernel
def move_grip(box: Boxed, lead_box: Boxed, run_box: Boxed, table: Array, phase: float, most: float) -> float:
    """Make where the tool is the place of the grip at `phase`, if the way there is at most `most` m."""
    lead, run = lead_box[0], run_box[0]
    way = _way_to(lead, run, table, phase)
    if way <= most:
        run.phase = lead.kept_until = phase
        run.rate, lead.faded, lead.rested = 0.0, 0.0, STILL_TIME
        locate(run, table, phase, run.target)
        difference(run, run.target, box[0].reference.chain.tool, lead.offset)
        for k in range(6):
            lead.left_at[k] = lead.rested_at[k] = lead.offset[k]
            run.error[k] = run.tangent[k] = 0.0
        lead.engaged, lead.void, lead.proven = False, 0, True
    return way


@kernel
def _hide(reference: Record, offset: Array) -> None:
    tool = reference.chain.tool
    straight = compose(exp(scale(vector_at(offset, 3), -1.0)), quaternion_at(tool, 3))
    store(tool, 0, subtract(vector_at(tool, 0), vector_at(offset, 0)) + straight)


@kernel
def _feel(lead: Record, t: Record, run: Record, gripping: bool) -> bool:
    """Whether a person leads the tool in this tick. If it is by hand, set `twist`."""
    estimate, whose, p, dt = t.estimate, lead.attribution, t.parameters, t.dt
    force = max(length(estimate.external, FORCE, MOMENT), length(estimate.external, MOMENT, JOINTS))
    force -= lead.tolerance
    lead.age = lead.age + dt if lead.engaged else 0.0
    if not (lead.engaged or _begins(lead, t, force, gripping)):
        return False
    if lead.steered:
        lead.unfelt, lead.pace, lead.share = LINGER, 0.0, 1.0
        vouch(whose)
        return True

    copy(lead.bias, estimate.bias, len(lead.bias))
    lead.light += LIGHT_SLOPE * estimate.speed * dt * (estimate.speed >= AT_REST and lead.light < TAKE_HOLD)
    lead.share = share_to_give(
        lead.steadiness, estimate, p, lead.given + lead.withheld * (force > TAKE_HOLD), dt
    )
    lead.share *= share_on_trust(
        whose, estimate, force > p.stop_force, lead.age, lead.given + lead.withheld, dt
    )
    lead.unfelt = 0.0 if force > lead.light else lead.unfelt + dt
    lead.steady = 0.0 if lead.share > 0 or lead.unfelt > 0 else lead.steady + dt
    watch_work(whose, estimate, p, run.tangent, force, lead.age, dt)
    if lead.steady > LINGER:
        lead.void = Lead.STEADY.value
    elif in_the_way(whose, lead.share > 0 and lead.rested >= LINGER, lead.unfelt >= LINGER):
        lead.void = Lead.OBSTACLE.value
    lead.engaged, lead.withheld = lead.unfelt < LINGER or lead.void > 0, 0.0
    for start, per_metre in ((FORCE, 1.0), (MOMENT, 1 / p.lever)):
        pushing = vector_at(estimate.external, start)
        speed = max(norm(pushing) - lead.tolerance - lead.light, 0.0) / p.damping
        heading = scale(pushing, 1 / (norm(pushing) + 1e-9))
        if estimate.compliant and start == FORCE:  # a wrong reading does not bend the springs
            borne = clip(p.give_rate * dot(vector_at(estimate.deflection, 0), heading), 0.0, speed)
            speed, lead.withheld = borne, (speed - borne) * dt
        elif not estimate.compliant and start == MOMENT:
            speed = min(speed, SERVO_TURN * p.lever)
        velocity, glide = scale(heading, per_metre * speed), vector_at(lead.glide, start)
        glide = add(glide, scale(subtract(scale(velocity, GLIDE * lead.share), glide), dt / GLIDE_TIME))
        if t.yielding.touched:  # the ordinary law gives way too, and with both the tool would swing
            glide = scale(glide, 1 - dt / COASTING)
        store(lead.glide, start, glide)
        store(lead.twist, start, add(velocity, scale(glide, clip(1 - lead.unfelt / COASTING, 0.0, 1.0))))
    return bool(lead.engaged and lead.unfelt < COASTING)


@kernel
def _begins(lead: Record, t: Record, force: float, gripping: bool) -> bool:
    """Whether a lead begins in this tick. A hand may also take a tool that rests against an obstacle."""
    estimate, whose, blocked = t.estimate, lead.attribution, lead.void == Lead.OBSTACLE.value
    lead.light, lead.steady, lead.withheld, lead.struck = LIGHT, 0.0, 0.0, False
    store(lead.glide, 0, (0.0,) * 6)
    lead.steadiness.force.proof = lead.steadiness.weight.proof = 0.0
    await_force(whose, estimate, t.parameters, force > (TAKE_HOLD if blocked else LIGHT), t.dt)
    if whose.carried > CARRIED if blocked and t.yielding.touched else force < LIGHT:
        lead.armed, lead.void = True, 0
    if force < LIGHT / 2:
        copy(estimate.bias, lead.bias, len(lead.bias))
    lead.engaged = (lead.steered or (lead.armed and force > TAKE_HOLD)) and not gripping
    if lead.engaged:
        lead.void = 0
    return bool(lead.engaged)


@kernel
def _give_up(lead: Record, t: Record, tracking: Record) -> None:
    """It was no hand. The ordinary law takes the tool back to its path, and is gentle with an obstacle."""
    lead.engaged = lead.armed = False
    lead.pace, lead.kept_until = 1.0, -math.inf
    suspect(lead.attribution, t.estimate)
    for k in range(6):
        lead.offset[k] = lead.left_at[k] = 0.0
    tracking.rejoining.active = True
    if lead.void == Lead.OBSTACLE.value:
        t.yielding.touched, t.yielding.since = True, 0.0
        for i in range(t.reference.chain.joints):
            t.yielding.place[i] = t.reference.q[i]
            t.yielding.normal[i] = on_joint(t.estimate, t.parameters, i)


@kernel
def _go_with(lead: Record, t: Record, run: Record, highest: float, along: bool) -> None:
    """Set `velocity`, move the phase, and leave the offset's rate in `points[1]`."""
    m, dt = run.tangent, t.dt
    square = inner(run, m, m) + 1e-12
    directed = clip(math.sqrt(square) / STANDING - 0.6, 0.0, 1.0) * along
    urge, gliding = inner(run, m, lead.twist) / square, inner(run, m, lead.glide) / square
    for k in range(6):  # along the path, the pace does that
        lead.glide[k] -= directed * gliding * m[k]
    if not lead.steered:
        # To wait is no guess, and to hurry is.
        change = directed * min(urge, lead.share * urge) / (PACE_TIME * max(run.rate, 0.1))
        change += (_usual_pace(lead) - lead.pace) / PACE_RECOVERY
        lead.pace = clip(lead.pace + change * dt, 0.0, 2.0)
        lead.struck = lead.age < BLOW and (lead.struck or _is_blow(lead, t, m))
        if lead.struck:  # the pace would take a fifth of a second to fall
            lead.pace, t.yielding.level = 0.0, 1.0
    slowing = (lead.pace - 1) * run.rate * (not t.yielding.touched)
    phase = run.phase + clip(directed * (slowing + lead.share * urge), -3.0 - run.rate, 3.0) * dt
    surplus = (clip(phase, min(run.floor, run.phase), max(highest, run.phase)) - run.phase) / dt
    run.phase += surplus * dt
    rate = lead.points[1]
    for k in range(6):
        lead.velocity[k] = lead.share * lead.twist[k] + slowing * m[k]
        # What a limit or the ordinary law has done to the tool is not undone either.
        rate[k] = lead.velocity[k] - surplus * m[k] - 20 * run.error[k]
    for start, most in ((0, FARTHEST), (3, FARTHEST_TURN)):
        store(lead.offset, start, capped(vector_at(lead.offset, start), most))
    watch_offset(lead.attribution, lead.offset, rate, dt)
    onward = max(surplus, -run.rate - surplus, 0.0) * math.sqrt(square)
    lead.given = (math.hypot(norm(vector_at(rate, 0)), WRIST * norm(vector_at(rate, 3))) + onward) * dt


@kernel
def _usual_pace(lead: Record) -> float:
    """It does not press on along what may be an obstacle. That then stops the tool, and a hand goes on."""
    return float(min(lead.pace, 1.0)) if lead.engaged and turned_aside(lead.attribution, CARRIED / 2) else 1.0


@kernel
def _is_blow(lead: Record, t: Record, tangent: Array) -> bool:
    """Whether the force against the path, before it is smoothed, is one that stops any run."""
    estimate, heading = t.estimate, vector_at(tangent, 0)
    unsmoothed = subtract(vector_at(estimate.raw, 0), vector_at(estimate.reading, 0))
    against = -dot(add(vector_at(estimate.external, 0), unsmoothed), heading) / (norm(heading) + STANDING)
    return bool(against - lead.tolerance > t.parameters.stop_force)


@kernel
def _let_go(lead: Record, run: Record, kept: bool, dt: float) -> None:
    """The pace comes back, and the offset fades as the tool goes on."""
    lead.pace += clip(_usual_pace(lead) - lead.pace, -dt / PACE_TIME, dt / PACE_TIME)
    lead.given = 0.0
    surplus = (lead.pace - 1) * run.rate
    run.phase += surplus * dt
    if not kept:
        going = math.sqrt(inner(run, run.tangent, run.tangent)) * lead.pace * run.rate * run.presence
        share = PROBING if lead.engaged and lead.spare > 0 else 1.0
        lead.spare -= going * dt
        lead.faded += share * going * dt
    x = min(lead.faded / fade_length(math.sqrt(inner(run, lead.left_at, lead.left_at))), 1.0)
    left = 1 - x**3 * (10 - 15 * x + 6 * x * x)
    for k in range(6):
        lead.points[1, k] = (left * lead.left_at[k] - lead.offset[k]) * 50 * (lead.faded > 0)
        if x == 1 and abs(lead.offset[k]) < 1e-5:
            lead.points[1, k] = lead.offset[k] = lead.left_at[k] = 0.0
        lead.velocity[k] = lead.points[1, k] + surplus * run.tangent[k]


@kernel
def _way_to(lead: Record, run: Record, table: Array, phase: float) -> float:
    """The length of the path from here to `phase`, in m."""
    if phase == math.inf:
        return math.inf
    way = 0.0
    for n in range(9):
        locate(run, table, run.phase + (phase - run.phase) * n / 8, lead.points[n % 2])
        way += norm(subtract(vector_at(lead.points[0], 0), vector_at(lead.points[1], 0))) * (n > 0)
    return way


@kernel
def _apart(a: Array, b: Array) -> float:
    shift, turn = subtract(vector_at(a, 0), vector_at(b, 0)), subtract(vector_at(a, 3), vector_at(b, 3))
    return norm(shift) + LEVER * norm(turn)


@kernel
def _note(lead: Record, t: Record, run: Record, led: bool, gripping: bool) -> None:
    """The offset along the axes of the target, which turn with whatever the path is tied to."""
    shift, sample, state = vector_at(lead.offset, 0), lead.sample, Lead.NONE.value
    if lead.engaged and not lead.steered:  # a springy arm is nearer to the hand than its reference is
        bent, m = vector_at(t.estimate.deflection, 0), vector_at(run.tangent, 0)
        shift = add(shift, subtract(bent, scale(m, dot(m, bent) / (dot(m, m) + STANDING**2))))
    back, shrink = inverse(quaternion_at(run.target, 3)), 1 / max(1 + run.plan.offset[run.axes], 0.1)
    store(sample, 0, scale(rotate(back, shift), shrink))
    store(sample, 3, scale(rotate(back, vector_at(lead.offset, 3)), shrink))
    displaced = length(lead.offset, 0, 6) > 0
    if lead.void and lead.age > 0:  # in the one tick that ends the lead
        state = lead.void
    elif gripping:
        state = Lead.GRIPPING.value
    elif led:
        state = Lead.LED.value
    elif displaced and run.phase <= lead.kept_until:
        state = Lead.KEPT.value
    elif lead.engaged or displaced:
        state = Lead.LINGERING.value
    sample[STATE] = state
    sample[CLOCK] += run.rate * t.dt


@kernel
def _disown_landing(lead: Record, gripping: bool) -> None:
    """A force at a grip or the end that never carried the tool is what it came down on, and no correction.

    The offset stays, so that the fingers can act where the tool has stopped. The sample does not show it.
    """
    lead.proven |= lead.engaged and lead.attribution.hand
    if lead.proven:
        lead.landed = False
    elif lead.landed or (lead.arrived and (lead.rested >= LINGER or not lead.engaged)):
        later = Lead.GRIPPING.value if gripping else Lead.NONE.value
        store(lead.sample, 0, (0.0,) * 6)
        if lead.sample[STATE] < Lead.STEADY.value:
            lead.sample[STATE] = later if lead.landed else Lead.OBSTACLE.value
        lead.landed = True
    if not lead.engaged and length(lead.offset, 0, 6) == 0:
        lead.proven = lead.arrived = lead.landed = False
