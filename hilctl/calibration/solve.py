"""Finds T_base_tracker and T_body_tool in T_base_tool = T_base_tracker · T_tracker_body · T_body_tool."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from spatialmath import SE3

from hilctl.errors import InputError
from hilctl.geometry.poses import pose_from, pose_numbers
from hilctl.trajectory import Array

FEWEST, MOST = 6, 500
LEAST_TURN = math.radians(8)
"""How far, RMS, the poses must tilt even the direction that they tilt least."""
WORST_FIT = (0.005, math.radians(2))
NOISE_FLOOR = (1e-4, math.radians(0.02))
OUTLIER = 4.0
"""A pose is bad when it misses by this many times the median miss."""


class UndeterminedError(InputError):
    """The poses do not settle the answer. More of them, differently turned, will."""


@dataclass(frozen=True)
class Solution:
    """The tracker's frame in the base frame, and the tool in the tracked body's. Angles are in rad."""

    T_base_tracker: SE3
    T_body_tool: SE3
    residual: float
    """The RMS miss of the body's position over the poses that were used, m."""
    residual_angle: float
    rejected: list[int]
    """The indices of the poses that were left out as bad."""


def solve(T_base_tool: ArrayLike, T_tracker_body: ArrayLike) -> Solution:
    """From the same moments as the robot and as the tracker saw them. Each is a list of poses."""
    tool, body = _matrices(T_base_tool, "the tool"), _matrices(T_tracker_body, "the body")
    if len(tool) != len(body):
        raise InputError(f"there are {len(tool)} poses of the tool but {len(body)} of the body")
    _check_determined(tool)

    # The closed form on a few poses at a time finds a start that no bad pose has pulled aside.
    random = np.random.default_rng(0)
    subsets = [np.arange(len(tool)), *(random.choice(len(tool), 4, replace=False) for _ in range(40))]
    starts = [_closed_form(tool[subset], body[subset]) for subset in subsets]
    answer = min(starts, key=lambda start: np.quantile(_misses(start, tool, body) @ (1, 0.1), 0.7))
    good = _fitting(_misses(answer, tool, body))
    for _ in range(3):
        answer = _refine(answer, tool[good], body[good])
        good = _fitting(_misses(answer, tool, body))
    answer = _refine(answer, tool[good], body[good])

    residual, angle = np.sqrt(np.mean(_misses(answer, tool[good], body[good]) ** 2, axis=0))
    if residual > WORST_FIT[0] or angle > WORST_FIT[1] or good.mean() < 0.7:
        raise InputError(
            f"the poses do not agree: {good.sum()} of {len(good)} fit to {residual * 1e3:.1f} mm and "
            f"{math.degrees(angle):.1f}°, where 70% must fit to {WORST_FIT[0] * 1e3:.0f} mm and "
            f"{math.degrees(WORST_FIT[1]):.0f}°; check that this body is on the tool, and cannot slip"
        )
    _check_determined(tool[good])
    tracker, offset = (SE3(T, check=False) for T in answer)
    return Solution(tracker, offset, float(residual), float(angle), np.flatnonzero(~good).tolist())


def _matrices(poses: ArrayLike, what: str) -> Array:
    listed = list(poses)  # type: ignore[arg-type]
    if len(listed) > MOST:
        raise InputError(f"there are {len(listed)} poses of {what}; {MOST} is the most")
    numbers = [pose_numbers(pose, f"pose {i + 1} of {what}") for i, pose in enumerate(listed)]
    if any(len(pose) != 7 for pose in numbers):
        raise InputError(f"a pose of {what} is a position alone; calibration needs orientations")
    return np.array([pose_from(pose[:3], pose[3:]).A for pose in numbers]).reshape(-1, 4, 4)


def _check_determined(tool: Array) -> None:
    if len(tool) < FEWEST:
        raise UndeterminedError(f"{len(tool)} good poses are too few; it takes {FEWEST}")
    # Along an axis that every turn shares, a shift of the body and one of the tracker look alike.
    R = tool[:, :3, :3]
    least = np.linalg.svd((R - R.mean(axis=0)).reshape(-1, 3), compute_uv=False)[-1] / math.sqrt(len(R))
    if least < LEAST_TURN:
        raise UndeterminedError(
            f"the tool turns about one axis at most: {math.degrees(least):.1f}° about the others, where "
            f"{math.degrees(LEAST_TURN):.0f}° is needed; tilt it forward and sideways too, by 30° or more"
        )


def _closed_form(tool: Array, body: Array) -> Array:
    """The two transforms, stacked. Rotations first: R_tool R_offsetᵀ = R_tracker R_body is linear in both."""
    R_tool, R_body = tool[:, :3, :3], body[:, :3, :3]
    left, _, right = np.linalg.svd(np.einsum("nij,nkl->iklj", R_tool, R_body).reshape(9, 9))
    answer = np.stack([np.eye(4), np.eye(4)])
    for T, scaled in zip(answer, (left[:, 0], right[0]), strict=True):
        u, _, vt = np.linalg.svd(scaled.reshape(3, 3))
        T[:3, :3] = u @ vt * np.linalg.det(u @ vt)
    R = answer[0, :3, :3]
    terms = np.concatenate([np.broadcast_to(np.eye(3), R_body.shape), R @ R_body], axis=2).reshape(-1, 6)
    shifts = np.linalg.lstsq(terms, (tool[:, :3, 3] - body[:, :3, 3] @ R.T).ravel())[0]
    answer[:, :3, 3] = shifts.reshape(2, 3)
    return answer


def _errors(answer: Array, tool: Array, body: Array) -> Array:
    """For each pose a shift and a turn, taken at the body, where the tracker's noise arises."""
    seen, expected = answer[0] @ body, tool @ np.linalg.inv(answer[1])
    turns = Rotation.from_matrix(seen[:, :3, :3] @ expected[:, :3, :3].mT).as_rotvec()
    return np.stack([seen[:, :3, 3] - expected[:, :3, 3], turns], axis=1)


def _misses(answer: Array, tool: Array, body: Array) -> Array:
    return np.asarray(np.linalg.norm(_errors(answer, tool, body), axis=2))


def _fitting(misses: Array) -> NDArray[np.bool_]:
    return np.asarray((misses <= OUTLIER * _typical(misses)).all(axis=1))


def _typical(misses: Array) -> Array:
    return np.asarray(np.maximum(np.median(misses, axis=0), NOISE_FLOOR))


def _refine(start: Array, tool: Array, body: Array) -> Array:
    """Least squares, with shifts and turns each weighed by their own noise."""
    noise = _typical(_misses(start, tool, body))[:, None]

    def moved(step: Array) -> Array:
        shifts, turns = step.reshape(2, 2, 3)
        answer = start.copy()
        answer[:, :3, 3] += shifts
        answer[:, :3, :3] = Rotation.from_rotvec(turns).as_matrix() @ start[:, :3, :3]
        return answer

    def weighed(step: Array) -> Array:
        return np.ravel(_errors(moved(step), tool, body) / noise)

    return moved(least_squares(weighed, np.zeros(12), method="lm", max_nfev=100).x)
