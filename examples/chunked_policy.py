"""A policy that plans half a second at a time, and plans anew from where a hand has left the tool."""

import numpy as np

from hilctl.drivers.sim import simulate

GOAL, SPEED = np.array([0.5, 0.2, 0.25]), 0.08
AHEAD = np.arange(0, 0.55, 0.05)


def policy(position):
    """Stands in for a network: positions toward the goal, one for each time in AHEAD."""
    way = GOAL - position
    return position + np.outer(np.minimum(SPEED * AHEAD / (np.linalg.norm(way) + 1e-9), 1), way)


with simulate("franka") as cell, cell.stream() as stream:
    interventions = 0
    for step in range(150):
        seen_at, position = cell.now(), np.array(cell.pose()[:3])
        if np.linalg.norm(position - GOAL) < 0.001:
            break
        cell.sleep(0.05)  # inference takes a while, so the chunk's beginning is past when it is sent
        feedback = stream.send(pose=policy(position), at=seen_at + AHEAD)
        interventions += feedback.intervention == "hand"
        if step == 10:
            cell.hand.push([0, -0.1, 0], seconds=1.0, wait=False)
        cell.sleep(0.05)
    missed = np.linalg.norm(cell.pose()[:3] - GOAL)

print(f"a hand intervened in {interventions} of {step} steps; the tool ended {1000 * missed:.1f} mm off")
assert interventions and missed < 0.002
