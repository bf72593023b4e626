"""Learn a wipe from a few uneven circles, then move it along and shrink it while the simulated arm runs."""

import matplotlib.pyplot as plt
import numpy as np

import hilctl
from hilctl.drivers.sim import simulate

t = np.linspace(0, 6, 600)
angle = 2 * np.pi * t / 1.5 + 0.4 * np.sin(t)
radius = 0.06 + 0.004 * np.sin(1.7 * t)
shown = np.column_stack([0.45 + 0.7 * radius * np.cos(angle), -0.12 + radius * np.sin(angle), 0.2 + 0 * t])
wipe = hilctl.RhythmicDMP.fit(hilctl.Trajectory(t, shown))

with simulate("sim") as cell:
    run = cell.run(wipe)
    while cell.status().stage == "approach":
        cell.sleep(0.01)
    log = []
    run.wait(2, watch=log.append)
    cell.adjust(centre=[0.45, 0.03, 0.2])
    run.wait(3, watch=log.append)
    cell.adjust(centre=[0.45, 0.15, 0.2], amplitude=0.5, speed=1.3)
    run.wait(3, watch=log.append)
    cell.adjust(finish=True)
    outcome = run.wait(watch=log.append)

path = np.array([status.position for status in log])
print(f"{outcome} after {log[-1].phase / wipe.duration:.0f} cycles of {wipe.duration:.2f} s")

figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.plot(*shown[:, [1, 0]].T, color="0.8", linewidth=3, label="shown")
ax.plot(*path[:, [1, 0]].T, label="arm")
ax.set(aspect="equal", xlabel="y, m", ylabel="x, m", title="A new centre, then a new amplitude and speed")
figure.legend(loc="outside right")
figure.savefig("wiping.png", dpi=90)
