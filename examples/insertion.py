"""Put a 20 mm peg into a hole with 0.2 mm of clearance, which lies 3 mm from where it was shown."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.drivers.sim import simulate

with simulate("ur") as cell:
    x, y, z = cell.status().position
    cell.scene.add("stand", size=(0.05, 0.05, 0.01), at=(x, y, z - 0.035))
    peg = cell.scene.add("peg", size=(0.02, 0.02, 0.06), at=(x, y, z), shape="cylinder", mass=0.1)
    cell.gripper("close")
    cell.scene.remove("stand")
    mouth = np.array([x + 0.002, y - 0.0022, z - 0.04])
    plate = cell.scene.add("plate", (0.1, 0.1, 0.04), mouth - (0, 0, 0.02), hole=0.0202, stiffness=1e6)

    t = np.linspace(0, 1, 50)
    down = hilctl.Trajectory(t, (x, y, z) - np.outer((1 - np.cos(np.pi * t)) / 2, [0, 0, 0.03]))
    tip = []

    def look(_):
        tip.append(1000 * (peg.position + Rotation.from_quat(peg.quat_xyzw).apply([0, 0, -0.03]) - mouth))

    outcome = cell.run(hilctl.PMDS.fit(down).with_skill(search=0.004)).wait(watch=look)
    print(f"{outcome}, {-tip[-1][2]:.1f} mm deep, with at most {plate.peak_force:.0f} N")

figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.plot(0.02 * np.arange(len(tip)), tip, label=["x", "y", "z"])
ax.axhline(0, color="0.8", zorder=0)
ax.set(xlabel="time, s", ylabel="tip from the hole, mm", title="Blocked, lean back, slide, straighten, go in")
ax.legend()
figure.savefig("insertion.png", dpi=90)
