"""Plain moves as models, so that they are checked and performed as skills are."""

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.arms.chain import tool_poses
from hilctl.errors import InputError, PreflightError
from hilctl.link import Progress
from hilctl.messages.moves import Move, MoveBy, MoveJoints, MoveTo
from hilctl.models import Model, checks, joint_move, sequence, tables
from hilctl.models.sequence_objects import following_on
from hilctl.trajectory import Array

from .approach import ApproachPlanner, Route, objection
from .steps import naming_steps, numbered

RAMP = 0.25  # s to gather speed
TURN_LEVER = 0.2  # m that a radian counts as, so that 0.1 m/s turns the tool at 0.5 rad/s
FARTHEST = 10.0  # m
LONGEST = 3600.0  # s
JOINT_GOAL = "joint_goal"
"""A carried channel of a path in poses: 1 along each step that must end with the carried `joints`."""
AT_JOINTS = 0.03  # rad


class MovePlanner:
    """Lays out steps one after another, each from where the last one ends."""

    def __init__(self, approaches: ApproachPlanner, q: Array, confirmed: bool, progress: Progress) -> None:
        self._approaches, self._arm = approaches, approaches.arm
        self._confirmed, self._progress = confirmed, progress
        self._q, self._pose = q, tool_poses(self._arm, q)
        self._untraced: list[Model] = []

    def model(self, steps: list[Model | Move], last_target: Array | None) -> Model:
        """One model of them all. A first `MoveBy` counts from `last_target`, if there is one."""
        skills = [step for step in steps if isinstance(step, Model)]
        spaces = {skill.joint_space for skill in skills} or {not any(map(_is_straight, steps))}
        parts: list[Model] = []
        guided = spaces == {False} and any(map(_names_joints, steps))
        for number, step in enumerate(steps, 1):
            joints = None
            if isinstance(step, Model):
                part = step.repeated(1) if step.periodic else step
            else:
                with naming_steps(number if len(steps) > 1 else None):
                    move = self._move(step, None if parts else last_target)
                    part = self._in_space(move, spaces == {True})
                joints = move.table[:, : move.size] if move.joint_space else None
                part = part.with_skill(skills[0].skill.common()) if skills else part
                part = following_on(part, parts[-1]) if parts and isinstance(step, MoveBy) else part
            part = numbered(part, number) if len(steps) > 1 else part
            end = part.table[-1, : part.size]
            if part.joint_space:
                self._q, self._pose, self._untraced = end, tool_poses(self._arm, end), []
            else:
                self._pose = np.r_[end[:3], end[3:] if part.has_orientation else self._pose[3:]]
                self._untraced.append(part.with_orientation(self._pose[3:]) if part.space != "pose" else part)
            if guided:  # a pose does not say where the elbow is, so the joints go along with the path
                joints = self._trace(self._untraced[0]) if joints is None else joints
                self._q, self._untraced = joints[-1], []
                goal = np.full(len(joints), float(_names_joints(step)))
                part = part._changed(carried=part.carried | {"joints": joints, JOINT_GOAL: goal})
            parts.append(part)
        return parts[0] if len(parts) == 1 else sequence(parts)

    def _move(self, move: Move, last_target: Array | None) -> Model:
        if isinstance(move, MoveJoints):
            q = checks.vector("the list of joints", move.q, len(self._q))
            for number, (angle, joint) in enumerate(zip(q, self._arm.joints, strict=True), 1):
                if not joint.lower <= angle <= joint.upper:
                    raise PreflightError(
                        f"joint {number} cannot go to {angle:g}; "
                        f"its range is {joint.lower:.3f} to {joint.upper:.3f} rad"
                    )
            return self._to_joints(q)
        if isinstance(move, MoveBy):
            return line(
                self._pose, _shifted(self._pose if last_target is None else last_target, move), move.speed
            )
        assert isinstance(move, MoveTo)
        goal = np.array(move.pose)
        goal = np.r_[goal, self._pose[len(goal) :]]
        if move.straight:
            return line(self._pose, goal, move.speed)
        way = self._any_way(goal, move)
        joints = way.table[:, : way.size]
        steps = np.linalg.norm(np.diff(tool_poses(self._arm, joints)[:, :3], axis=0), axis=1)
        excess = steps.max() / way.phases[1] / checks.number("the speed, in m/s,", move.speed, 1e-4, 3)
        return way if excess <= 1 else joint_move(joints, way.duration * excess)

    def _any_way(self, goal: Array, move: MoveTo) -> Model:
        saved = np.array(move.joints)  # they count only on the same arm, with the same tool
        if saved.shape == self._q.shape and np.allclose(
            tool_poses(self._arm, saved)[:3], goal[:3], atol=1e-3
        ):
            return self._to_joints(saved)
        return self._by(
            self._approaches.to_poses(self._joints(), np.zeros(1), goal[None], None, self._progress)
        )

    def _to_joints(self, goal: Array) -> Model:
        return self._by(self._approaches.to_joints(self._joints(), np.zeros(1), goal[None]))

    def _by(self, route: Route) -> Model:
        route.need(self._confirmed)
        return route.approach or joint_move([self._joints(), route.joints[0]], RAMP)

    def _joints(self) -> Array:
        """Where the steps so far leave the arm."""
        while self._untraced:
            self._q = self._trace(self._untraced.pop(0))[-1]
        return self._q

    def _trace(self, part: Model) -> Array:
        with naming_steps(part):
            return self._approaches.to_poses(
                self._q, part.phases, part.table[:, :7], None, self._progress
            ).joints

    def _in_space(self, move: Model, joint_space: bool) -> Model:
        if move.joint_space == joint_space:
            return move
        path = move.table[:, : move.size]
        if joint_space:
            trace, row = self._approaches.follow(self._joints(), path, None)
            if not trace.complete:
                raise objection(move.phases[row], path[row], trace.limit)
        path = trace.joints if joint_space else tool_poses(self._arm, path)
        table = np.hstack([path, np.gradient(path, move.phases, axis=0)])
        table[[0, -1], path.shape[1] :] = 0
        return Model(table, move.duration, space="joint" if joint_space else "pose")


def check_joint_goals(model: Model, phases: Array, joints: Array) -> None:
    """Refuses unless the planned `joints` end each joint move of a path in poses where it was asked to."""
    if JOINT_GOAL not in model.carried:
        return
    asked = tables.resample(phases, model.phases, model.carried[JOINT_GOAL]) > 0.999
    ends = np.flatnonzero(asked & ~np.r_[asked[1:], False])
    wanted = tables.resample(phases[ends], model.phases, model.carried["joints"])
    for end, miss in zip(ends, abs(joints[ends] - wanted), strict=True):
        if miss.max() > AT_JOINTS:
            raise PreflightError(
                f"the move of the joints that ends at {phases[end]:.1f} s would leave joint "
                f"{miss.argmax() + 1} off by {miss.max():.2f} rad, since it is blended with steps in poses; "
                "run it by itself"
            )


def line(start: Array, goal: Array, speed: float) -> Model:
    """From rest to rest between two poses, turning about one axis, at up to `speed` m/s."""
    speed = checks.number("the speed, in m/s,", speed, 1e-4, 3)
    R_start, shift = Rotation.from_quat(start[3:]), goal[:3] - start[:3]
    turn = (R_start.inv() * Rotation.from_quat(goal[3:])).as_rotvec()
    length = max(float(np.linalg.norm(shift)), TURN_LEVER * float(np.linalg.norm(turn)))
    if not (length < FARTHEST and length / speed < LONGEST):
        raise InputError(f"that is a move of {length:.4g} m, at {speed:g} m/s; the unit is the metre")
    cruise = max(length / speed, 1e-3)
    t = tables.grid(cruise + RAMP)
    # The speed is a step up less a step down, each a minimum-jerk ramp.
    x = np.array([t, t - cruise]) / RAMP
    ramp = x.clip(0, 1)
    area = RAMP * (ramp**4 * (2.5 - 3 * ramp + ramp**2) + (x - 1).clip(0))
    share, rate = (np.subtract(*each)[:, None] / cruise for each in (area, tables.minimum_jerk(ramp)))
    turned = (R_start * Rotation.from_rotvec(share * turn)).as_quat()
    onward = (
        R_start * Rotation.from_rotvec(share * turn + np.pi * turn / (np.linalg.norm(turn) + 1e-30))
    ).as_quat()
    rates = rate * np.hstack([np.tile(shift, (len(t), 1)), onward * np.linalg.norm(turn) / 2])
    return Model(np.hstack([start[:3] + share * shift, turned, rates]), t[-1], space="pose")


def _names_joints(step: Model | Move) -> bool:
    return isinstance(step, MoveJoints) or (
        isinstance(step, MoveTo) and not step.straight and len(step.joints) > 0
    )


def _is_straight(step: Model | Move) -> bool:
    return isinstance(step, MoveBy) or (isinstance(step, MoveTo) and step.straight)


def _shifted(pose: Array, move: MoveBy) -> Array:
    checks.choice("the frame", move.frame, ("base", "tool"))
    shift, turn = checks.vector("the offset", move.offset, 3), checks.vector("the turn", move.turn, 3)
    if np.linalg.norm(turn) > np.pi - 1e-6:
        raise InputError(
            f"the turn is {np.linalg.norm(turn):.3g} rad; one move turns by less than π, or 180°"
        )
    R = Rotation.from_quat(pose[3:])
    if move.frame == "tool":
        shift, turn = R.apply(shift), R.apply(turn)
    return np.hstack([pose[:3] + shift, (Rotation.from_rotvec(turn) * R).as_quat()])
