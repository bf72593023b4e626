"""A loose box, and a pick-and-place of it."""

import math

import numpy as np
from motions_on_arm import watch
from pick_and_place import CENTRE, PICK, PLACE, SIZE, UP, demonstration

from hilctl.drivers.sim import simulate

GRASP, RELEASE = 1.3, 5.3
__all__ = ["CENTRE", "GRASP", "PICK", "PLACE", "RELEASE", "SIZE", "UP", "box_off", "picking_cell", "until"]


def picking_cell(name="franka", box=True, **options):
    """A cell that has learned `move`, with the box where that picks it up."""
    cell = simulate(name, **options)
    cell.import_demo(demonstration(cell.pose()[3:], cell.arm().gripper_width), "move")
    cell.learn("move", trim=False)
    if box:
        cell.scene.add("box", SIZE, PICK + CENTRE, mass=0.2)
    return cell


def until(cell, phase):
    watch(cell, lambda status: status.stage != "approach" and status.phase >= phase)


def box_off(cell, place=PLACE):
    """By how much the box is not where a tool at `place` would have left it."""
    cell.sleep(0.1)
    return (
        math.inf if cell.scene["box"].held else math.dist(cell.scene["box"].position, np.add(place, CENTRE))
    )
