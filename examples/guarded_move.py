"""Measure the height of a part by moving down until the tool touches it."""

import matplotlib.pyplot as plt

from hilctl.drivers.sim import simulate

with simulate("ur") as cell:
    x, y, z = cell.status().position
    top = z - 0.012
    cell.scene.add("part", size=(0.1, 0.1, 0.02), at=(x, y, top - 0.01))

    run = cell.move_by((0, 0, -0.03), speed=0.01, until_force=8)
    outcome, log = run.wait(), run.log()
    miss = run.contact[2] - top

print(f"{outcome}, {1000 * abs(miss):.2f} mm from the true height")
figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.plot(1000 * (top - log.position[:, 2]), log.wrench[:, 2] - log.wrench[:100, 2].mean(), label="reading")
ax.axvline(-1000 * miss, color="C1", label="run.contact")
ax.set(xlim=(-3, 1), xlabel="below the part's top, mm", ylabel="force, N", title="A guarded move, for 8 N")
ax.legend()
figure.savefig("guarded_move.png", dpi=90)
