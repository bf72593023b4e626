"""Checks a stream of setpoints against a cell's limits, by brute force.

It reads the arm's table and the cell file, and shares no code with the limiter that it checks:
rates are differences of the commanded angles, and shapes are sampled point by point.
"""

import numpy as np
from scipy.spatial.transform import Rotation

ROUNDING = 1e-4  # of a limit
POINTS = 17  # along each capsule
SHAPE_EVERY = 0.01  # s between checks of the shapes
READING_ERROR = 5.0  # N
LASTING_FORCE = 15.0  # N
TABLE_TOUCH = 1e-4  # m: the tool may rest on the table, and nothing else may touch anything


def frames(arm, q):
    """The rotation and origin of the base and of each link, for each row of joints."""
    R, p = np.tile(np.eye(3), (len(q), 1, 1)), np.zeros((len(q), 3))
    placed = [(R, p)]
    for joint, angle in zip(arm.joints, q.T, strict=True):
        c, s, zero = np.cos(angle), np.sin(angle), np.zeros(len(q))
        turn = np.stack([c, -s, zero, s, c, zero, zero, zero, zero + 1], axis=1).reshape(-1, 3, 3)
        p = p + R @ joint.xyz
        R = R @ Rotation.from_euler("xyz", joint.rpy).as_matrix() @ turn
        placed.append((R, p))
    return placed


def margins(arm, config, q):
    """For each limit, the share of it that is used (rates) or the room left (positions, in m or rad)."""
    dt, limits = 1 / config.rate, config.limits
    of = {
        name: np.array([getattr(joint, name) for joint in arm.joints])
        for name in ("lower", "upper", "velocity", "acceleration", "jerk")
    }
    dq = np.diff(q, axis=0) / dt
    fastest = np.tile(of["velocity"] * limits.joint_speed, (len(dq), 1))
    room = np.where(dq > 0, of["upper"] - q[1:], q[1:] - of["lower"])
    for i, joint in enumerate(arm.joints):
        if joint.taper:
            offset, deceleration = joint.taper
            tapered = np.sqrt(2 * deceleration * room[:, i].clip(0)) - offset
            fastest[:, i] = np.minimum(fastest[:, i], tapered.clip(1e-6))
    R, p = frames(arm, q)[-1]
    tool = p + R @ (arm.flange_xyz + Rotation.from_euler("xyz", arm.flange_rpy).apply(arm.tool.xyz))
    turns = np.linalg.norm(np.diff(R, axis=0), axis=(1, 2)) / np.sqrt(2)
    used = {
        "joint speed": (abs(dq) / fastest).max(),
        "joint acceleration": (abs(np.diff(q, 2, axis=0)) / dt**2 / of["acceleration"]).max(),
        "joint jerk": (abs(np.diff(q, 3, axis=0)) / dt**3 / of["jerk"]).max(),
        "tool speed": np.linalg.norm(np.diff(tool, axis=0), axis=1).max() / dt / limits.tool_speed,
        "turn rate": turns.max() / dt / limits.turn_rate,
    }
    left = {"joint position": min((q - of["lower"]).min(), (of["upper"] - q).min())}
    every = max(round(SHAPE_EVERY / dt), 1)
    return used, left | _clearances(arm, limits, q[::every], tool[::every])


def _clearances(arm, limits, q, tool):
    placed, shapes = frames(arm, q), []
    for capsule in arm.capsules:
        R, p = placed[capsule.link]
        along = np.linspace(capsule.start, capsule.end, POINTS)
        shapes.append((p[:, None] + along @ R.transpose(0, 2, 1), capsule.radius))
    moving = [shape for shape, capsule in zip(shapes, arm.capsules, strict=True) if capsule.link > 1]
    moving.append((tool[:, None], 0.0))
    left = {"table": min(points[..., 2].min() - r for points, r in moving) - limits.table + TABLE_TOUCH}
    if space := limits.workspace:
        left["workspace"] = min(min((x - space.min).min(), (space.max - x).min()) - r for x, r in moving)
    for box in limits.keep_out:
        for points, radius in moving:
            outside = np.maximum(box.min - points, points - box.max)
            distance = np.linalg.norm(outside.clip(0), axis=2) + outside.max(axis=2).clip(max=0)
            left["keep-out"] = min(left.get("keep-out", np.inf), distance.min() - radius)
    for a, b in arm.collision_pairs:
        (on_a, radius_a), (on_b, radius_b) = shapes[a], shapes[b]
        squares = (
            (on_a**2).sum(2)[:, :, None] + (on_b**2).sum(2)[:, None] - 2 * on_a @ on_b.transpose(0, 2, 1)
        )
        gap = np.sqrt(max(squares.min(), 0)) - radius_a - radius_b
        left["self-collision"] = min(left.get("self-collision", np.inf), gap)
    return left


def violations(arm, config, setpoints, recovered=False):
    """What the commanded joints broke.

    A blow can knock the arm past a limit. Once it is `recovered` there, it must go no farther in.
    """
    used, left = margins(arm, config, np.asarray(setpoints))
    if recovered:
        at_first = margins(arm, config, np.tile(setpoints[0], (4, 1)))[1]
        left = {name: room - min(at_first[name] - 1e-9, 0) for name, room in left.items()}
    found = [
        f"{name} at {share:.4f} of its limit" for name, share in used.items() if not share <= 1 + ROUNDING
    ]
    found += [
        f"{name} passed by {-1000 * room:.2f} mm or mrad" for name, room in left.items() if not room >= 0
    ]
    return found


def force_violations(config, rows):
    """`rows` has, for each tick: the true force on the tool, whether the arm is in fault, and whether a
    lasting force is excused. That is so when it is not the arm's own doing, or the arm cannot feel it.
    """
    over = lasting = 0
    for force, faulted, excused in rows:
        over = over + 1 if force > config.limits.force + READING_ERROR and not faulted else 0
        lasting = lasting + 1 if force > LASTING_FORCE and not excused else 0
        if over > 0.05 * config.rate:
            return [f"a force of {force:.0f} N went unanswered for 50 ms"]
        if lasting > config.rate:
            return [f"the arm pressed with {force:.0f} N for a second"]
    return []
