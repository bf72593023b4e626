"""Finds joints from which a whole path can be followed, and a way to them from where the arm is."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.arms.chain import tool_poses
from hilctl.config import Limits
from hilctl.control.limits.bounds import Limit, name_of
from hilctl.errors import ConfirmationError, PreflightError
from hilctl.geometry.vectors import triple
from hilctl.link import Progress
from hilctl.models import Model, joint_move
from hilctl.trajectory import Array

from .detour import is_free, ways_round
from .steps import PathError
from .tracing import Trace, Tracer

SEEDS = 150
TRIED = 40
SEARCHES = 3  # of those configurations, for which a way round is sought
DISTINCT = 0.3  # rad between two configurations that are both worth trying
SCOUTING_SAMPLES = 400  # a configuration is first tried on so many samples of the path
ARRIVED = 0.002  # rad
GENTLE_JOINT_SPEED, GENTLE_TOOL_SPEED, SHORTEST_APPROACH = 0.8, 0.25, 0.5
STAND_OFF, ON_AXIS = 0.1, 0.015  # m along the tool's axis, and from it
LARGE_TURN = np.radians(200)
LARGE_DETOUR = 0.4  # m


class Route(NamedTuple):
    """How the arm gets to a path's start, and the joint angles, in rad, with which it then follows it."""

    approach: Model | None
    joints: Array
    """Along the path."""
    surprise: str | None
    """Why the approach is a large change of configuration, if it is."""

    def need(self, confirmed: bool) -> None:
        if self.surprise is not None and not confirmed:
            raise ConfirmationError(f"to get there, the arm must change its configuration: {self.surprise}")


class ApproachPlanner:
    """Finds a way within the limits from the present joint angles to the start of a path."""

    def __init__(self, arm: Arm, limits: Limits) -> None:
        self.arm, self.tracer = arm, Tracer(arm, limits)
        self._home = np.array(arm.home)
        self._lower, self._upper = np.array([(joint.lower, joint.upper) for joint in arm.joints]).T

    def to_poses(
        self, q: Array, phases: Array, poses: Array, guide: Array | None, progress: Progress
    ) -> Route:
        """The route that changes the arm's configuration least.

        `guide` holds demonstrated joints.
        """
        farthest = (-1, Limit.NONE.value)
        blocked: PreflightError | None = None
        surprising: list[Route] = []
        searches = 0
        for start, followed in self._starts(q, poses[0], guide, progress):
            if isinstance(start, Trace):
                farthest = max(farthest, (0, start.limit), key=lambda failure: failure[0])
                continue
            trace, row = self.follow(start, poses, followed)
            if not trace.complete:
                farthest = max(farthest, (row, trace.limit), key=lambda failure: failure[0])
                continue
            try:
                route = self._with_approach(q, trace.joints, search=(searches := searches + 1) <= SEARCHES)
            except PreflightError as error:
                blocked = blocked or error
                continue
            if route.surprise is None:
                return route
            surprising.append(route)
            if len(surprising) == 8:
                break
        if surprising:
            return surprising[0]
        row, limit = farthest
        raise blocked or objection(phases[max(row, 0)], poses[max(row, 0)], limit)

    def follow(self, start: Array, poses: Array, guide: Array | None) -> tuple[Trace, int]:
        """The trace that gets farthest from the joints `start`, and the row of `poses` where it ends."""
        scouted, tried = _thinned(poses), []
        for comfort in (1.0,) if guide is not None or len(start) == 6 else (1.0, 0.0, 3.0):
            trace = self.tracer.poses(
                start, poses[scouted], None if guide is None else guide[scouted], comfort
            )
            row = int(scouted[min(len(trace.joints), len(scouted) - 1)])
            if trace.complete and len(scouted) < len(poses):
                trace = self.tracer.poses(start, poses, guide, comfort)
                row = len(trace.joints)
            if trace.complete:
                return trace, row
            tried.append((trace, row))
        return max(tried, key=lambda failure: failure[1])

    def to_joints(self, q: Array, phases: Array, joints: Array) -> Route:
        trace = self.tracer.joints(np.vstack([np.clip(joints[0], self._lower, self._upper), joints]))
        if not trace.complete:
            row = max(len(trace.joints) - 1, 0)
            raise objection(phases[row], tool_poses(self.arm, joints[row]), trace.limit)
        if not (self.tracer.joints(np.array([q, joints[0]])).complete or is_free(self.tracer.box, joints[0])):
            raise objection(phases[0], tool_poses(self.arm, joints[0]), int(self.tracer.box[0]["limit"]))
        return self._with_approach(q, joints)

    def along_tool_axis(self, q: Array, route: Route) -> Route:
        """The route, but ending along the tool's z axis if there is room: it then sweeps no object away."""
        here, there = tool_poses(self.arm, [q, route.joints[0]])
        axis = Rotation.from_quat(there[3:]).apply([0, 0, 1.0])
        if np.linalg.norm(np.cross(here[:3] - there[:3], axis)) > ON_AXIS:
            back = np.outer(np.linspace(0, STAND_OFF, 11), np.r_[axis, 0, 0, 0, 0])
            leaving, arriving = (
                self.tracer.poses(q, here - back),
                self.tracer.poses(route.joints[0], there - back),
            )
            if (here[:3] - there[:3]) @ axis < -STAND_OFF or not leaving.complete:
                leaving = Trace(q[None], True, 0)
            with suppress(PreflightError):
                return self._along([np.vstack([leaving.joints, arriving.joints[::-1]])], route.joints)
        return route

    def _starts(
        self, q: Array, pose: Array, guide: Array | None, progress: Progress
    ) -> Iterator[tuple[Array | Trace, Array | None]]:
        """Joints that put the tool at `pose`, the likeliest first, each with those to follow from there."""
        target = pose[None]
        if guide is not None and len(q) > 6 and (shown := self.tracer.poses(guide[0], target)).complete:
            yield shown.joints[0], guide
        near = self.tracer.poses(q, target)
        yield (near.joints[0] if near.complete else near), None
        progress("looking for another arm configuration")
        random = np.random.default_rng(0)
        low, high = np.maximum(self._lower, -np.pi), np.minimum(self._upper, np.pi)
        seeds = [
            self._home,
            *(q + random.normal(0, 0.8, (SEEDS // 2, len(q)))),
            *random.uniform(low, high, (SEEDS // 2, len(q))),
        ]
        found = list(near.joints)
        for seed in seeds:
            trace = self.tracer.poses(np.clip(seed, self._lower + 0.1, self._upper - 0.1), target)
            for start in self._windings(trace.joints[0], q) if trace.complete else ():
                if all(abs(start - other).max() > DISTINCT for other in found):
                    found.append(start)
        for start in sorted(found[len(near.joints) :], key=lambda start: float(np.linalg.norm(start - q)))[
            :TRIED
        ]:
            yield start, None

    def _windings(self, start: Array, q: Array) -> Iterator[Array]:
        """The same posture in the turn nearest to `q`, and with any one joint a full turn from that."""
        turn = 2 * np.pi
        nearest = start + turn * np.round((q - start) / turn)
        nearest = np.where((nearest > self._lower) & (nearest < self._upper), nearest, start)
        for wound in (nearest, *(nearest + turn * np.eye(len(q))), *(nearest - turn * np.eye(len(q)))):
            if (wound >= self._lower).all() and (wound <= self._upper).all():
                yield wound

    def _with_approach(self, q: Array, joints: Array, search: bool = True) -> Route:
        start = joints[0]
        if abs(start - q).max() < ARRIVED:
            return Route(None, joints, None)
        return self._along(self._ways(q, start, search), joints)

    def _along(self, ways: Iterable[Array], joints: Array) -> Route:
        """The route by the first of these ways that is free."""
        objections = []
        for waypoints in ways:
            seconds = max(2.0, len(waypoints) / 25)
            path = joint_move(waypoints, seconds).path.joints
            assert path is not None
            trace, tool = self.tracer.joints(path), tool_poses(self.arm, path)[:, :3]
            if trace.complete:
                step = seconds / (len(path) - 1)
                turning = abs(np.diff(path, axis=0)).max() / step / GENTLE_JOINT_SPEED
                travel = np.linalg.norm(np.diff(tool, axis=0), axis=1).max() / step / GENTLE_TOOL_SPEED
                approach = joint_move(waypoints, max(seconds * max(turning, travel), SHORTEST_APPROACH))
                return Route(approach, joints, _surprise(self.arm, path, tool))
            objections.append(blocked_approach(tool[len(trace.joints)], trace.limit))
        raise objections[0]

    def _ways(self, q: Array, start: Array, search: bool) -> Iterator[Array]:
        """Waypoints from one posture to another: straight, then over the top, then round what is between."""
        yield np.array([q, start])
        for height in (0.1, 0.3):
            lifted = [
                self.tracer.poses(end, (tool_poses(self.arm, end) + height * np.eye(7)[2])[None])
                for end in (q, start)
            ]
            if all(trace.complete for trace in lifted):
                yield np.array([q, *(trace.joints[0] for trace in lifted), start])
        if search:
            yield from ways_round(self.tracer.box, q, start)


def _thinned(path: Array, samples: int = SCOUTING_SAMPLES) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    return np.linspace(0, len(path) - 1, min(len(path), max(samples, len(path) // 8))).round().astype(np.intp)


def _surprise(arm: Arm, path: Array, tool: Array) -> str | None:
    """Why a bystander would not expect this approach, who knew only where the tool is going."""
    turns = np.ptp(path, axis=0)
    if turns.max() > LARGE_TURN:
        return f"joint {turns.argmax() + 1} turns by {np.degrees(turns.max()):.0f}°"
    if len(arm.joints) == 6 and _changes_branch(arm, path):
        return "the shoulder, the elbow or the wrist flips to its other side"
    span = tool[-1] - tool[0]
    along = np.clip((tool - tool[0]) @ span / (span @ span + 1e-12), 0, 1)
    detour = np.linalg.norm(tool - tool[0] - along[:, None] * span, axis=1).max()
    return f"the tool swings {detour:.2f} m wide of the straight way" if detour > LARGE_DETOUR else None


def _changes_branch(arm: Arm, path: Array) -> bool:
    """The Jacobian's determinant changes sign between the branches of a six-joint arm."""
    poses, nudged = tool_poses(arm, path)[:, None], tool_poses(arm, path[:, None] + 1e-6 * np.eye(6))
    turns = (
        Rotation.from_quat(nudged[..., 3:].reshape(-1, 4))
        * Rotation.from_quat(poses[:, 0, 3:].repeat(6, 0)).inv()
    )
    signed = np.linalg.det(
        np.dstack([nudged[..., :3] - poses[..., :3], turns.as_rotvec().reshape(-1, 6, 3)]) / 1e-6
    )
    return bool(min(signed.max(), -signed.min()) > 0.02 * abs(signed).max())


def blocked_approach(position: Array, limit: int) -> PreflightError:
    where = triple(position, "the place")
    why = f"the way to the start is blocked at {_place(where)}: {_reason(limit)}, and no way round was found"
    return PreflightError(f"{why}. Guide the arm nearer to the start", where)


def objection(phase: float, pose: Array, limit: int) -> PreflightError:
    """The refusal of a path that meets `limit` at `phase`, in seconds, and `pose`, in the base frame."""
    where = triple(pose[:3], "the place")
    return PathError(
        f"the arm cannot follow the path at {phase:.2f} s, at {_place(where)}: {_reason(limit)}. "
        "Choose another goal or way there, or move a skill's frame or objects",
        where,
        phase,
    )


def _reason(limit: int) -> str:
    name = name_of(limit)
    match limit - limit % 100:
        case Limit.JOINT_POSITION:
            return f"it is out of reach within the {name} limit"
        case Limit.TABLE:
            return "the arm would hit the table"
        case Limit.WORKSPACE:
            return "the arm would leave the workspace"
        case Limit.KEEP_OUT:
            return f"the arm would enter {name}"
        case Limit.OBSTACLE:
            return f"the arm, or what it holds, would hit {name}"
        case Limit.SELF_COLLISION:
            return "the arm would hit itself"
        case _:
            return "it is out of reach, or too near a singularity"


def _place(position: tuple[float, float, float]) -> str:
    return "({:.3f}, {:.3f}, {:.3f}) m".format(*position)
