"""Open a door by 45°, although it is turned by 3° from how it was shown."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.drivers.sim import simulate

with simulate("ur") as cell:
    start, hinge = np.array(cell.pose()), np.array([0, 0.35, 0])
    t = np.linspace(0, 6, 301)
    angle = np.radians(45) * (1 - np.cos(np.pi * np.clip((t - 1) / 5, 0, 1))) / 2
    swing = Rotation.from_rotvec(np.outer(angle, [0, 0, 1]))
    shown = start[:3] + hinge - swing.apply(hinge)
    turned, fingers = swing * Rotation.from_quat(start[3:]), np.interp(t, [0.2, 0.7], [0.08, 0.03])
    cell.import_demo(hilctl.Trajectory(t, shown, turned.as_quat(), gripper=fingers), "open")
    cell.learn("open", pull=15)

    at = [*start[:3], *Rotation.from_euler("z", 3, degrees=True).as_quat()]
    door = cell.scene.add("door", size=(0.03, 0.03, 0.03), at=at, hinge=hinge, resistance=5)
    run = cell.run("open")
    outcome, path, opened = run.wait(), run.log().position, np.degrees(door.opening)
    print(f"{outcome}: the door is open by {opened:.1f}°, and felt at most {door.peak_force:.0f} N")

figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.plot(*shown[:, :2].T, color="0.8", linewidth=3, label="shown")
ax.plot(*path[:, :2].T, label="arm")
ax.set(aspect="equal", xlabel="x, m", ylabel="y, m", title="The door leads the tool")
ax.legend()
figure.savefig("door.png", dpi=90)
