"""Moving a release with the height of a grasp that has been spliced in."""

import numpy as np
from msgspec import structs
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.arms.chain import tool_poses
from hilctl.arms.tables import load_arm, shipped_arms
from hilctl.config import ArmConfig
from hilctl.control.compliance.attribution import LEAST_OFFSET
from hilctl.control.regrasping import carries, describe
from hilctl.errors import InputError
from hilctl.messages.control import GripEvent
from hilctl.models import Model, editing, tables
from hilctl.models.grips import grip_events
from hilctl.models.metric import coordinate_scale
from hilctl.trajectory import Array, Trajectory

_STEP = 1e-5  # rad, for the Jacobian
_ADVICE = "record the part on through the release"


def released_as_grasped(
    old: Model, new: Model, take: Trajectory, start: float, end: float
) -> tuple[Model, list[str]]:
    """If `take` has replaced a grasp from `start` to `end`, and not its release, that goes with the grasp."""
    was = [grip for grip in grip_events(old.phases, old.carried) if grip.start < end]
    rejoins, grips = new.duration - (old.duration - end), grip_events(new.phases, new.carried)
    grasp = next((grip for grip in reversed(grips) if grip.start < rejoins), None)
    if not (was and was[-1].holds and was[-1].start > start and grasp and grasp.holds):
        return new, []
    phases = editing.fine_phases(new)
    path, before = tables.curve(new.table, new.duration), tables.curve(old.table, old.duration)
    rows = np.vstack([path(phases), path(grasp.end), before(was[-1].end)])
    # What the take showed stays as shown, so the shift begins where the old path goes on.
    grips[grips.index(grasp)] = grasp = structs.replace(grasp, end=rejoins)
    same = np.linalg.norm((rows[-2] - rows[-1]) * coordinate_scale(new.space, new.size)) < LEAST_OFFSET / 4
    if same or not (new.periodic or any(not grip.grasp for grip in grips if grip.start >= rejoins)):
        return new, []
    arm = _arm(new) if new.joint_space else None
    poses = tool_poses(arm, rows) if arm else rows
    if not (shifts := _shifts(new, take, phases, poses, grips, grasp)).any():
        return new, []
    offsets = _in_joints(arm, rows[:-2], shifts) if arm else np.pad(shifts, ((0, 0), (0, 3)))
    return editing.reshaped(new, np.ones(len(phases)), offsets), [describe(grasp, shifts)]


def _shifts(
    model: Model, take: Trajectory, phases: Array, poses: Array, grips: list[GripEvent], grasp: GripEvent
) -> Array:
    """Of the tool at each phase. `poses` ends with those of the new grasp and the old."""
    here, there, R_frame_tool = poses[-2], poses[-1], Rotation.from_quat(poses[-2, 3:])
    by = R_frame_tool.inv().apply(here[:3] - there[:3])
    for carry in carries(phases, poses[:-2], grips, model.periodic):
        if carry.grasp == grasp and np.linalg.norm(by) >= LEAST_OFFSET:
            return carry.shifts(by, (_frame(model, take) * R_frame_tool).as_quat())
    return np.zeros((len(phases), 3))


def _frame(model: Model, take: Trajectory) -> Rotation:
    """`R_base_frame`, as the take began."""
    if model.joint_space or not (name := model.relative_to):
        return Rotation.identity()
    bodies = take.bodies()
    body = bodies.get(name) or bodies.get(name.partition("/")[2])
    if body is None or not (seen := np.isfinite(body["quat_xyzw"]).all(axis=1)).any():
        raise InputError(f"it moves a grasp, and up is not known in the frame of {name}; {_ADVICE}")
    return Rotation.from_quat(body["quat_xyzw"][seen.argmax()])


def _arm(model: Model) -> Arm:
    """Its usual tool serves, since a change of height moves every point of the tool alike."""
    if model.arm not in shipped_arms():
        raise InputError(f"it moves a grasp, and the kinematics of its joints are not known; {_ADVICE}")
    return load_arm(ArmConfig(driver="sim", model=model.arm))


def _in_joints(arm: Arm, joints: Array, shifts: Array) -> Array:
    """The least change of each row of `joints` that moves the tool by its shift, and does not turn it."""
    moved, change = shifts.any(axis=1), np.zeros(joints.shape)
    q, goal = joints[moved], tool_poses(arm, joints[moved])
    goal[:, :3] += shifts[moved]

    def error(q: Array) -> Array:
        poses = tool_poses(arm, q)
        turn = Rotation.from_quat(goal[:, 3:]) * Rotation.from_quat(poses[:, 3:]).inv()
        return np.hstack([goal[:, :3] - poses[:, :3], turn.as_rotvec()])

    for _ in range(3):
        left = error(q)
        J = np.stack([left - error(q + step) for step in _STEP * np.eye(q.shape[1])], axis=2) / _STEP
        q = q + (np.linalg.pinv(J, 1e-3) @ left[..., None])[..., 0]
    if abs(error(q)).max() > LEAST_OFFSET / 4:
        raise InputError(f"it moves a grasp, and the arm cannot carry the thing at that height; {_ADVICE}")
    change[moved] = q - joints[moved]
    return change
