"""Reads the forces between the arm and the scene's boxes out of MuJoCo."""

import numpy as np

from hilctl.geometry.lie import add, cross, norm, rotate, scale, store, subtract, vector_at
from hilctl.runtime.compiled import Boxed, kernel
from hilctl.trajectory import Array

from .forces import exert
from .plant import Plant

FORCE, PEAK = 0, 3
"""The columns of a box's row: the force that it exerts on the arm, and its greatest size so far."""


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
        if held >= 0:
            joint = data.joint(f"box{held}")
            pose, constraint = joint.qpos, joint.qfrc_constraint
        contact = data.contact
        rows = np.concatenate(
            [self._body[contact.geom], contact.efc_address[:, None], contact.pos, contact.frame], axis=1
        )
        _add(self._plant.box, rows, data.efc_force, self._first, self.boxes, held, pose, constraint)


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
