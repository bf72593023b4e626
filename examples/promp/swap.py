"""A ProMP runs on the simulated arm. In mid-motion it is given a new end, and the refit takes over."""

import numpy as np
from promp import ProMP

import hilctl
from hilctl.drivers.sim import simulate

t = np.linspace(0, 3, 300)
u = (1 - np.cos(np.pi * t / 3)) / 2
demos = [
    hilctl.Trajectory(t, np.column_stack([0.35 + reach * u**3, 0.3 * u, 0.4 + 0.08 * np.sin(np.pi * u)]))
    for reach in (0.05, 0.1, 0.15)
]
model, goal = ProMP.fit(demos), [0.49, 0.3, 0.4]

with simulate("sim") as cell:
    cell.sleep(cell.run(model).approach + 1.2)
    before = cell.status().phase
    run = cell.run(ProMP.conditioned(model, 1.0, goal))
    cell.sleep(0.02)
    after = cell.status().phase
    outcome, miss = run.wait(), np.linalg.norm(np.subtract(cell.status().position, goal))

print(f"the refit took over at {before:.2f} s and went on from {after:.2f} s")
print(f"{outcome}, {1000 * miss:.1f} mm from the new end")
