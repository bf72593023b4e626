"""Mend a skill on the simulated arm: a hand lifts the tool in mid-run, and the next version goes that way."""

import matplotlib.pyplot as plt
import numpy as np

import hilctl
from hilctl.drivers.sim import simulate

t = np.linspace(0, 4, 400)
y = -0.15 * np.cos(np.pi * t / 4)
shown = np.column_stack([0.45 + 0 * t, y, 0.22 - y**2])

with simulate("sim") as cell:
    cell.import_demo(hilctl.Trajectory(t, shown), "across")
    cell.learn("across")
    run = cell.correct("across", speed=0.5)
    while cell.status().phase < 2:
        cell.sleep(0.01)
    cell.hand.push([0, 0, 0.03])
    led_to = cell.status().position
    run.wait()
    print(run.ref, *run.revision().notes)
    replay = cell.run("across")
    replay.wait()
    log = replay.log()

path = log.position[log["approach"] == 0]
figure, ax = plt.subplots(figsize=(7, 2.2), layout="constrained")
ax.plot(*shown[:, 1:].T, color="0.8", linewidth=3, label="across@1")
ax.plot(*path[:, 1:].T, label=f"the arm, running {run.ref}")
ax.plot(*led_to[1:], "o", label="where the hand led")
ax.set(aspect="equal", xlabel="y, m", ylabel="z, m", title="One push of 30 mm")
figure.legend(loc="outside lower center", ncols=3)
figure.savefig("correcting.png", dpi=90)
