"""Make a UR soft along one axis of its tool and stiff along another, and push it by hand."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.drivers.sim import simulate

stiffness = (300, 1500, 1500)  # N/m
t = np.linspace(0, 10, 100)
figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
measured = []

with simulate("ur") as cell:
    start = np.array(cell.pose())
    rise = hilctl.PMDS.fit(hilctl.Trajectory(t, start[:3] + np.outer(t * t, [0, 0, 0.001])))
    cell.run(rise.with_skill(impedance=stiffness))
    cell.adjust(speed=0)
    for name, axis, asked in zip("xy", Rotation.from_quat(start[3:]).as_matrix().T, stiffness, strict=False):
        points = []
        for newtons in (5, 10, 15, 20):
            cell.hand.move_to(start[:3] + axis * newtons / asked, 0.5)
            cell.sleep(1)
            points.append([1000 * (cell.pose()[:3] - start[:3]) @ axis, cell.hand.force])
        cell.hand.release()
        cell.sleep(2)
        measured.append(1000 * points[-1][1] / points[-1][0])
        ax.plot([0, 22_000 / asked], [0, 22], color="0.8")
        ax.plot(*np.transpose(points), "o", label=f"along {name}: {asked} N/m asked")

print(f"the hand measured {measured[0]:.0f} and {measured[1]:.0f} N/m")
ax.set(xlabel="pushed by, mm", ylabel="force on the hand, N", title="One tool, two stiffnesses")
ax.legend()
figure.savefig("spring.png", dpi=90)
