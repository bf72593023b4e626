"""One pick-and-place, shown once, and then made with the cup and the tray in other places."""

import matplotlib.pyplot as plt
import numpy as np
from spatialmath import SE3

import hilctl

cup, tray = SE3(0.45, -0.15, 0.03), SE3(0.45, 0.15, 0.01)
times = [0, 1.5, 2.5, 3.5, 4.5, 6, 7, 8, 9]
pick, place, up = np.array([0.45, -0.15, 0.04]), np.array([0.48, 0.15, 0.06]), np.array([0, 0, 0.12])
points = [[0.3, 0, 0.35], pick + up, pick, pick, pick + up, place + up, place, place, place + up]
t = np.linspace(0, 9, 900)
x = np.clip((t[:, None] - times[:-1]) / np.diff(times), 0, 1)
position = points[0] + x * x * (3 - 2 * x) @ np.diff(points, axis=0)
fingers = np.interp(t, [2.7, 3.2, 7.2, 7.7], [0.08, 0.04, 0.04, 0.08])
demo = hilctl.Trajectory(t, position, np.tile([1, 0, 0, 0], (len(t), 1)), gripper=fingers)

model = hilctl.PMDS.fit(demo, frames=[{"cup": cup, "tray": tray}])
print(*model.ties, sep="\n")

axes = plt.figure(figsize=(6, 4.5), layout="constrained").add_subplot(projection="3d")
for label, scene in {
    "as shown": {"cup": cup, "tray": tray},
    "cup moved": {"cup": SE3(0.12, -0.08, 0) * cup, "tray": tray},
    "both moved": {"cup": SE3(-0.12, -0.05, 0) * cup, "tray": SE3(0.1, 0.1, 0.05) * tray * SE3.Rz(0.8)},
}.items():
    path = model.rollout(0.01, frame=scene)
    (line,) = axes.plot(*path.position.T, label=label)
    outline = scene["tray"] * (0.06 * np.array([[1, 1, -1, -1, 1], [1, -1, -1, 1, 1], [0] * 5]))
    axes.plot(*outline, color=line.get_color(), linewidth=0.8)
    axes.scatter(*scene["cup"].t, color=line.get_color(), s=80)
axes.set(xlabel="x, m", ylabel="y, m", zlabel="z, m", aspect="equal")
axes.view_init(22, -20)
axes.legend()
plt.savefig("two_objects.png", dpi=80)
