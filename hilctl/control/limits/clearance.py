"""Rows of the QP that keep the arm off the table, inside the workspace, and out of obstacles and itself."""

from hilctl.arms.chain import forward_kinematics, in_base, swept
from hilctl.control.limits.bounds import CLOSING_RATE, Limit, closing_speed
from hilctl.control.limits.qp import MAX_ROWS
from hilctl.geometry.lie import Vector, add, cross, dot, norm, scale, store, subtract, vector_at
from hilctl.geometry.shapes import (
    along,
    from_box,
    nearest_between_segments,
    nearest_on_segment,
    nearest_to_box,
    unit,
)
from hilctl.runtime.compiled import Record, kernel
from hilctl.trajectory import Array

BASE = 0
DECELERATION = 1.0  # m/s² before a surface: well within what the joints can do in any posture
MARGIN = 0.005  # m from everything but the table, which a tool may touch
OVERRUN, TABLE_OVERRUN = 0.003, 0.00005  # m of that which braking may use up
PROBE_STEP = 0.02  # m


@kernel
def keep_row(reference: Record, bound: float, label: int, dt: float) -> None:
    """Keep the row whose normal was just written, unless no step within reach could break it."""
    qp, least = reference.qp, 0.0
    for i in range(qp.size):
        normal = qp.normal[qp.rows, i]
        least += normal * reference.dq[i] - abs(normal) * reference.limits.acceleration[i] * dt
    if least < bound:
        qp.bound[qp.rows], qp.label[qp.rows] = bound, label
        qp.rows = min(qp.rows + 1, MAX_ROWS - 1)


@kernel
def add_clearances(reference: Record, dt: float) -> None:
    """Add to the QP a row for each surface near enough to bound the arm's speed in this step of `dt` s.

    At the fastest speed v of any point, near is within v² / (2·DECELERATION) + v / CLOSING_RATE + MARGIN.
    """
    limits, chain = reference.limits, reference.chain
    fastest = 0.0  # no point of the arm can move faster in this step
    spin = at_origin = (0.0, 0.0, 0.0)
    for i in range(chain.joints):
        fastest += (abs(reference.dq[i]) + limits.acceleration[i] * dt) * limits.reach[i]
        spin = add(spin, scale(vector_at(chain.axis[i], 0), reference.dq[i]))
        at_origin = add(at_origin, scale(swept(chain, i, (0.0, 0.0, 0.0)), reference.dq[i]))
        store(reference.link_twist[i + 1], 0, at_origin + spin)
        reference.link_gain[i + 1] = reference.link_gain[i] + limits.acceleration[i] * dt * limits.reach[i]
    _survey(reference, fastest**2 / (2 * DECELERATION) + fastest / CLOSING_RATE + MARGIN, dt)
    _add_landing(reference, dt)


@kernel
def _velocity(reference: Record, link: int, point: Vector) -> Vector:
    """Of a point that `link` carries, at the present joint speeds."""
    twist = reference.link_twist[link]
    return add(vector_at(twist, 0), cross(vector_at(twist, 3), point))


@kernel
def _add_landing(reference: Record, dt: float) -> None:
    """Slow the descent of whatever could clamp a hand on the table. No reaction is quick enough there."""
    limits, qp = reference.limits, reference.qp
    for c in range(limits.capsules):
        link = limits.capsule_link[c]
        for end in range(0, 6 if link > 1 else 0, 3):
            point = vector_at(reference.ends[c], end)
            above = point[2] - limits.radius[c] - limits.table - limits.landing_height[c]
            allowed = limits.landing_speed + closing_speed(above, DECELERATION)
            if allowed < reference.link_gain[link] - _velocity(reference, link, point)[2]:
                for i in range(qp.size):
                    qp.normal[qp.rows, i] = swept(reference.chain, i, point)[2] if i < link else 0.0
                keep_row(reference, -allowed, Limit.LANDING_SPEED.value, dt)


@kernel
def can_stop(reference: Record, dt: float) -> bool:
    """Whether, after a step at the speeds `wanted`, braking would bring the arm to rest untouched.

    The rows see each limit as a plane, which a fast swing can outrun. Braking follows a straight
    line of joints, so if that line is clear before every step, the arm can always stay clear.
    """
    limits, chain, wanted = reference.limits, reference.chain, reference.wanted
    braking = travel = 0.0
    for i in range(chain.joints):
        braking = max(braking, abs(wanted[i]) / limits.acceleration[i])
        travel += abs(wanted[i]) * limits.reach[i]
    ahead = dt + braking / 2  # the line's length, in seconds at these speeds
    travel *= ahead
    room = reference.room
    least = min(room, 0.0) - 1e-9  # an arm that was guided into a limit may stay as deep
    covered = max(room, PROBE_STEP)
    clear, placed = True, room < travel
    while clear and placed:
        covered = min(covered, travel)
        for i in range(chain.joints):
            reference.probe[i] = reference.q[i] + wanted[i] * ahead * covered / (travel + 1e-18)
        forward_kinematics(chain, reference.probe)
        _survey(reference, travel - covered + MARGIN, -1.0)
        clear = reference.room >= least
        if covered + max(reference.room, 0.0) >= travel:
            break
        covered += max(reference.room, PROBE_STEP)
    if placed:
        forward_kinematics(chain, reference.q)
    return clear


@kernel
def room_at(reference: Record, q: Array, horizon: float) -> float:
    """The least room in m between the arm at `q` and any limit, or about `horizon` if it is more."""
    forward_kinematics(reference.chain, q)
    _survey(reference, horizon + MARGIN, -1.0)
    return float(reference.room)


@kernel
def _survey(reference: Record, horizon: float, dt: float) -> None:
    """Find the least room within `horizon`. Unless `dt` is negative, add a row for each near limit."""
    limits, chain = reference.limits, reference.chain
    reference.room = horizon - MARGIN
    for c in range(limits.capsules):
        link, radius = limits.capsule_link[c], limits.radius[c]
        start = in_base(chain, link, vector_at(limits.capsule[c], 0))
        end = in_base(chain, link, vector_at(limits.capsule[c], 3))
        store(reference.ends[c], 0, start + end)
        if link <= 1:  # it stands on the table, and stays where it is
            continue
        for point in (start, end):
            height = point[2] - radius - limits.table + limits.table_give
            if height < horizon:
                _apart(reference, link, point, BASE, point, unit(2, 1.0), height, Limit.TABLE.value, dt)
            for wall in range(6):
                axis, inward = wall % 3, 1.0 if wall < 3 else -1.0
                room = inward * (point[axis] - limits.workspace[wall]) - radius - MARGIN
                if room < horizon:
                    way = unit(axis, inward)
                    _apart(reference, link, point, BASE, point, way, room, Limit.WORKSPACE.value, dt)
        for b in range(limits.boxes):
            box, half = limits.box[b], norm(subtract(end, start)) / 2
            if from_box(box, along(start, end, 0.5))[0] - half - radius < horizon:
                # The ends count too: the nearest point jumps to one when the link swings past parallel.
                for point in (start, end, nearest_to_box(box, start, end)):
                    distance, way = from_box(box, point)
                    room = distance - radius - MARGIN
                    _apart(reference, link, point, BASE, point, way, room, Limit.KEEP_OUT.value + b, dt)
        for n in range(limits.spheres):
            centre = vector_at(limits.sphere[n], 0)
            point = nearest_on_segment(start, end, centre)
            away, thickness = subtract(point, centre), limits.load_radius if radius == 0 else radius
            room = norm(away) - limits.sphere[n, 3] - thickness - OVERRUN
            if room < horizon:
                way = scale(away, 1 / (norm(away) + 1e-12))
                _apart(reference, link, point, BASE, point, way, room, Limit.OBSTACLE.value + n, dt)

    for p in range(limits.pairs):
        a, b = limits.pair[p, 0], limits.pair[p, 1]
        a0, a1 = vector_at(reference.ends[a], 0), vector_at(reference.ends[a], 3)
        b0, b1 = vector_at(reference.ends[b], 0), vector_at(reference.ends[b], 3)
        nearest = nearest_between_segments(a0, a1, b0, b1)
        thickness = limits.radius[a] + limits.radius[b] + MARGIN
        if norm(subtract(*nearest)) - thickness < horizon:
            for on_a, on_b in (
                nearest,
                (a0, nearest_on_segment(b0, b1, a0)),
                (a1, nearest_on_segment(b0, b1, a1)),
                (nearest_on_segment(a0, a1, b0), b0),
                (nearest_on_segment(a0, a1, b1), b1),
            ):
                distance = norm(subtract(on_a, on_b))
                way = scale(subtract(on_a, on_b), 1 / (distance + 1e-12))
                link_a, link_b, room = limits.capsule_link[a], limits.capsule_link[b], distance - thickness
                _apart(reference, link_a, on_a, link_b, on_b, way, room, Limit.SELF_COLLISION.value, dt)


@kernel
def _apart(
    reference: Record,
    link: int,
    point: Vector,
    other_link: int,
    other: Vector,
    way: Vector,
    room: float,
    label: int,
    dt: float,
) -> None:
    """A row that lets two points close on each other, against `way`, only as fast as `room` allows."""
    reference.room = min(reference.room, room + (TABLE_OVERRUN if label == Limit.TABLE else OVERRUN))
    if reference.room < 0 and dt < 0:
        reference.limit = max(reference.limit, label)
    if dt < 0:
        return
    closing = dot(way, subtract(_velocity(reference, other_link, other), _velocity(reference, link, point)))
    gained = abs(reference.link_gain[link] - reference.link_gain[other_link])
    if room > 0 and closing + gained < closing_speed(room, DECELERATION):  # as most are: out of reach
        return
    qp, moving = reference.qp, 0.0
    for i in range(qp.size):
        gain = dot(way, swept(reference.chain, i, point)) if i < link else 0.0
        loss = dot(way, swept(reference.chain, i, other)) if i < other_link else 0.0
        qp.normal[qp.rows, i] = gain - loss
        moving += abs((gain - loss) * reference.dq[i])
    # Sliding along a curved limit creeps into it. Steer back out, but never from rest.
    outward = min(CLOSING_RATE * max(-room, 0.0), 0.02 * moving)
    keep_row(reference, outward - closing_speed(room, DECELERATION), label, dt)
