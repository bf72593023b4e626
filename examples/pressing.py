"""Wipe a dome with the force that was shown, although it stands 15 mm higher than it did."""

import matplotlib.pyplot as plt
import numpy as np

import hilctl
from hilctl.drivers.sim import simulate

t = np.linspace(0, 6, 601)


def ramp(begin, end):
    return (1 - np.cos(np.pi * np.clip((t - begin) / (end - begin), 0, 1))) / 2


with simulate("ur") as cell:
    radius, tip = 0.4, cell.arm().tool.radius
    centre = np.add(cell.status().position, [0, 0, -0.08 - radius])

    # A take as from a tool with a force sensor: down, over the dome with 5 to 15 N, and up.
    angle, lift = 0.3 * ramp(1, 5) - 0.15, 0.05 * (1 - ramp(0, 0.8) + ramp(5.2, 6))
    normal = np.column_stack([0 * t, np.sin(angle), np.cos(angle)])
    force = (5 + 10 * (ramp(1.5, 3) - ramp(3.5, 4.8))) * (lift == 0)
    position = centre + (radius + tip) * normal + np.outer(lift - tip, [0, 0, 1])
    wrench = np.column_stack([force[:, None] * normal, 0 * normal])
    cell.import_demo(hilctl.Trajectory(t, position, [cell.pose()[3:]] * len(t), wrench=wrench), "wipe")
    cell.learn("wipe", press="recorded", trim=False)

    cell.scene.add("dome", size=[2 * radius] * 3, at=np.add(centre, [0, 0, 0.015]), shape="ball")
    run = cell.run("wipe")
    outcome, log = run.wait(), run.log()

phase = log["phase"]
felt = (log.wrench[:, :3] * normal[np.searchsorted(t, phase).clip(max=600)]).sum(axis=1)
felt = np.convolve(felt - felt[:100].mean(), np.ones(25) / 25, "same")
stroke = (phase > 1) & (phase < 5)
error = np.std(felt[stroke] - np.interp(phase[stroke], t, force))
print(f"{outcome}, {error:.1f} N RMS from the force that was shown")

figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.plot(t, force, color="0.8", linewidth=3, label="shown")
ax.plot(phase, felt, label="arm")
ax.set(xlabel="phase, s", ylabel="force on the surface, N", title="A wipe on a dome that is 15 mm too high")
ax.legend()
figure.savefig("pressing.png", dpi=90)
