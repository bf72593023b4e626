"""Strike a moving puck toward the goal, correcting the aim as its track becomes clearer."""

import matplotlib.pyplot as plt
import numpy as np
from spatialmath import SE3

import hilctl

t = np.linspace(0, 1, 100)
u = (1 - np.cos(np.pi * t)) / 2
swing = hilctl.DMP.fit(hilctl.Trajectory(t, np.column_stack([0.3 * u, 0.05 * np.sin(np.pi * u), 0 * t])))

DT, MEETING, REACH = 0.002, 0.8, 0.06  # REACH: the radii of mallet and puck together
times = np.arange(0, 1.3, DT)
puck = np.array([0.75, 0.35, 0]) + np.outer(times, [-0.45, -0.3, 0])
seen = puck + np.random.default_rng(0).normal(0, 0.002, puck.shape) * [1, 1, 0]
shot = np.array([1.0, -0.1, 0])

pose, twist, mallet = SE3(), np.zeros(6), []
run = swing.start(pose, goal_velocity=shot, arrive_in=MEETING, swing=0.3)
for i, now in enumerate(times):
    if 0.1 < now < MEETING - 0.05 and i % 10 == 0:
        velocity, origin = np.polyfit(times[:i], seen[:i], 1)
        run.set_goal(origin + velocity * MEETING - REACH * shot / np.linalg.norm(shot))
    mallet.append(pose.t)
    twist = run.step(pose, twist, DT)
    pose = pose * SE3(twist[:3] * DT)  # the mallet never turns

mallet, hit = np.array(mallet), round(MEETING / DT)
miss = abs(np.linalg.norm(puck[hit] - mallet[hit]) - REACH)
speed = np.linalg.norm(mallet[hit + 1] - mallet[hit - 1]) / (2 * DT)
print(f"meets the puck within {1000 * miss:.1f} mm, at {speed:.2f} m/s")

figure, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
ax.plot(*swing.path.position[:, :2].T, color="0.8", linewidth=5, label="shown")
for name, track, colour in ("mallet", mallet, "C0"), ("puck", puck[: hit + 1], "C1"):
    ax.plot(*track[::10, :2].T, ".-", color=colour, label=name)
    ax.add_patch(plt.Circle(track[hit, :2], REACH / 2, color=colour, alpha=0.3))
ax.set(aspect="equal", xlabel="x, m", ylabel="y, m", title=f"A strike at {MEETING} s; dots are 20 ms apart")
ax.legend()
figure.savefig("air_hockey.png", dpi=90)
