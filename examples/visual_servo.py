"""A visual servo: the tool hovers over a puck that a tracker sees going round."""

import numpy as np

from hilctl import Trajectory
from hilctl.cellfile import load_cell
from hilctl.config import TrackerConfig
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet

HOVER = np.array([0, 0, 0.15])
config = load_cell("franka")
config.trackers = {
    "camera": TrackerConfig(driver="sim-tracker", options={"bodies": {"puck": [0.5, 0, 0.05]}})
}

with simulate(config) as cell:
    cell.move_to(np.add([0.5, 0, 0.05], HOVER), speed=0.25).wait()
    t = np.linspace(0, 8, 801)
    angle = t - 1 + np.exp(-t)  # it gathers speed
    circle = [0.42, 0, 0.05] + 0.08 * np.c_[np.cos(angle), np.sin(angle), 0 * t]
    Puppet(cell.link, "camera", "puck").play(Trajectory(t, circle), wait=False)

    frames, errors, end = cell.link.subscribe("poses"), [], cell.now() + 7
    with cell.stream() as stream:
        while cell.now() < end:
            cell.sleep(1 / 30)
            puck = frames.take(0.1)[-1].bodies["puck"]  # your own camera code goes here
            errors.append(np.linalg.norm(cell.pose()[:3] - HOVER - puck.position))
            stream.send(pose=puck.position + HOVER)

print(f"the tool was at most {1000 * max(errors):.1f} mm from above a puck that moved at 80 mm/s")
assert max(errors) < 0.01
