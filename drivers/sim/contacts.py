"""Reads the forces between the arm and the scene's boxes out of MuJoCo."""

import mujoco
import numpy as np

from hilctl.geometry.lie import add, cross, norm, rotate, scale, store, subtract, vector_at
from hilctl.runtime.compiled import Boxed, kernel
from hilctl.trajectory import Array

from .forces import exert
from .plant import Plant

FORCE, PEAK = 0, 3
"""The columns of a box's row: the force that it exerts on the arm, and its greatest size so far."""
_DAMPING = 1e-9 * np.eye(6)


class Contacts:
    """
    Attributes:
        boxes: A row for each box.
    """

    def __init__(self, plant: Plant, boxes: int) -> None:
        self._plant, self._first = plant, len(plant.q) + 2  # after the world, the links and the load
        self._body, self._nothing = plant.model.geom_bodyid, np.zeros(7)
        self.boxes = np.zeros((boxes, PEAK + 1))

    def add_to_plant(self, held: int) -> None:
        """Add the last step's forces. `held` is the index of the box in the fingers, or −1."""
        data, pose, constraint = self._plant.data, self._nothing, self._nothing
        joint = data.joint(f"box{held}") if held >= 0 else None
        handle = joint is not None and len(joint.qpos) == 1
        if joint is not None and not handle:
            pose, constraint = joint.qpos, joint.qfrc_constraint
        contact = data.contact
        rows = np.concatenate(
            [self._body[contact.geom], contact.efc_address[:, None], contact.pos, contact.frame], axis=1
        )
        loose = -1 if handle else held
        _add(self._plant.box, rows, data.efc_force, self._first, self.boxes, loose, pose, constraint)
        if handle:
            _add_grasp(self._plant.box, self._grasp_wrench(), self.boxes[held])

    def _grasp_wrench(self) -> Array:
        """What a held handle exerts on the tool, from the joint torques of the only active equality."""
        plant, joints = self._plant, len(self._plant.q)
        forces, torques = plant.data.efc_force.copy(), np.zeros(plant.model.nv)
        forces[plant.data.ne :] = 0.0
        mujoco.mj_mulJacTVec(plant.model, plant.data, torques, forces)
        J = plant.box[0]["chain"]["jacobian"][:joints].T
        return np.asarray(np.linalg.solve(J @ J.T + _DAMPING, J @ torques[:joints]))


def warm_up(plant: Plant) -> None:
    _add_grasp(plant.box.copy(), np.zeros(6), np.zeros(PEAK + 1))


@kernel
def _add_grasp(box: Boxed, wrench: Array, row: Array) -> None:
    chain, force = box[0].chain, vector_at(wrench, 0)
    exert(box[0].external, chain, chain.joints, vector_at(chain.tool, 0), force, vector_at(wrench, 3))
    store(row, FORCE, add(vector_at(row, FORCE), force))
    row[PEAK] = max(row[PEAK], norm(vector_at(row, FORCE)))


@kernel
def _add(
    box: Boxed,
    rows: Array,
    forces: Array,
    first: int,
    boxes: Array,
    held: int,
    pose: Array,
    constraint: Array,
) -> None:
    plant, none = box[0], (0.0, 0.0, 0.0)
    for i in range(len(boxes)):
        store(boxes[i], FORCE, none)
    # The grasp is what is left of the held box's constraints, once its contacts are taken away.
    centre, grasp = vector_at(pose, 0), vector_at(constraint, 0)
    moment = rotate((pose[4], pose[5], pose[6], pose[3]), vector_at(constraint, 3))
    for row in rows:
        address, point, force = int(row[2]), vector_at(row, 3), none
        if address < 0:
            continue
        for k in range(3):
            force = add(force, scale(vector_at(row, 6 + 3 * k), forces[address + k]))
        for side in range(2):
            body, other, on_body = int(row[side]), int(row[1 - side]), scale(force, 2.0 * side - 1)
            if 0 < body < first:
                exert(plant.external, plant.chain, min(body, plant.chain.joints), point, on_body, none)
                store(boxes[other - first], FORCE, add(vector_at(boxes[other - first], FORCE), on_body))
            elif held >= 0 and body == first + held:
                grasp = subtract(grasp, on_body)
                moment = subtract(moment, cross(subtract(point, centre), on_body))
                if other >= first:  # what the arm holds counts as part of it
                    store(boxes[other - first], FORCE, add(vector_at(boxes[other - first], FORCE), on_body))
    if held >= 0:
        exert(
            plant.external, plant.chain, plant.chain.joints, centre, scale(grasp, -1.0), scale(moment, -1.0)
        )
        store(boxes[held], FORCE, subtract(vector_at(boxes[held], FORCE), grasp))
    for i in range(len(boxes)):
        boxes[i, PEAK] = max(boxes[i, PEAK], norm(vector_at(boxes[i], FORCE)))
