"""The cost of a model step, a tick, a fit and a rollout, beside the peers. Exits non-zero on a miss.

uv run --group peers --with placo python benchmarks/compute.py RECORDING.csv
"""

import argparse
import gc
import sys
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mink
import mujoco
import numpy as np
import pydmps
from lengthening import repeated
from movement_primitives.dmp import CartesianDMP
from movement_primitives.dmp._dmp import DMP_STEP_FUNCTIONS
from scipy.spatial.transform import Rotation
from spatialmath import SE3
from stopwatch import seconds

import hilctl
from hilctl.arms.chain import chain_of
from hilctl.cellfile import load_cell
from hilctl.config import Box
from hilctl.control.controller import Controller
from hilctl.drivers.sim import simulate
from hilctl.drivers.sim.model import mjcf
from hilctl.messages.control import Execute

DT, WEIGHTS, STEPS, ROUNDS = 0.001, 50, 4000, 5
FASTEST = "euler-cython"  # of the peer's steppers; its default takes half as long again


def race(*contestants, rounds=ROUNDS):
    """The median seconds of each. A contestant sets itself up, and returns what is to be timed.

    They take turns, so that all meet the same load on the machine.
    """
    times = np.empty((rounds + 1, len(contestants)))
    for lap, i in np.ndindex(times.shape):
        work = contestants[i]()
        gc.collect()
        times[lap, i] = seconds(work)
    return np.median(times[1:], axis=0)


def peer_fit(demo):
    poses = np.ascontiguousarray(np.c_[demo.position, demo.quat_xyzw[:, [3, 0, 1, 2]]])
    dmp = CartesianDMP(execution_time=demo.duration, dt=DT, n_weights_per_dim=WEIGHTS, int_dt=DT)
    dmp.imitate(demo.t, poses)
    dmp.configure(start_y=poses[0], goal_y=poses[-1])
    return dmp


def peer_steps(dmp, after_each=None):
    dmp.reset()

    def work():
        y, velocity = dmp.start_y.copy(), np.zeros(6)
        for _ in range(STEPS):
            y, velocity = dmp.step(y, velocity, step_function=DMP_STEP_FUNCTIONS[FASTEST])
            if after_each:
                after_each(y)

    return work


def mink_ticks(dmp, arm, q):
    """The peer's step, then mink's IK with joint position and velocity limits."""
    model = mujoco.MjModel.from_xml_string(mjcf(arm))
    configuration = mink.Configuration(model, np.array(q))
    tool, posture = mink.FrameTask("tool", "site", 1.0, 1.0), mink.PostureTask(model, 1e-3)
    posture.set_target(np.array(q))
    speeds = {f"joint{i}": joint.velocity for i, joint in enumerate(arm.joints, 1)}
    limits = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, speeds)]
    order = np.array([3, 4, 5, 6, 0, 1, 2])

    def solve(y):
        tool.set_target(mink.SE3(y[order]))
        velocity = mink.solve_ik(configuration, [tool, posture], DT, "daqp", limits=limits)
        configuration.integrate_inplace(velocity, DT)

    return peer_steps(dmp, solve)


def urdf(arm):
    """The arm's kinematics and limits, with a frame `tool`."""

    def joint(parent, child, kind, pose, rest=""):
        xyz, rpy = (
            " ".join(map(str, part)) for part in (pose[:3], Rotation.from_quat(pose[3:]).as_euler("xyz"))
        )
        links = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/>'
        return f'<link name="{child}"/><joint name="to_{child}" type="{kind}">{links}{rest}</joint>'

    chain, text = chain_of(arm), '<link name="link0"/>'
    for i, j in enumerate(arm.joints):
        limit = f'<limit lower="{j.lower}" upper="{j.upper}" velocity="{j.velocity}" effort="{j.effort}"/>'
        text += joint(
            f"link{i}", f"link{i + 1}", "revolute", chain["mount"][i], f'<axis xyz="0 0 1"/>{limit}'
        )
    text += joint(f"link{len(arm.joints)}", "tool", "fixed", chain["tool_mount"])
    return f'<robot name="arm">{text}</robot>'


def placo_ticks(dmp, arm, q):
    """The peer's step, then placo's IK with joint position and velocity limits."""
    import placo  # not in the `peers` group, since it needs an older numpy

    robot = placo.RobotWrapper("", placo.Flags.ignore_collisions, urdf(arm))
    for i, angle in enumerate(q, 1):
        robot.set_joint(f"to_link{i}", angle)
    robot.update_kinematics()
    solver = placo.KinematicsSolver(robot)
    solver.dt = DT
    solver.mask_fbase(True)
    solver.enable_joint_limits(True)
    solver.enable_velocity_limits(True)
    solver.add_regularization_task(1e-6)
    T, R = np.eye(4), np.empty(9)
    tool = solver.add_frame_task("tool", T)

    def solve(y):
        mujoco.mju_quat2Mat(R, y[3:])  # the quickest conversion at hand
        T[:3, :3], T[:3, 3] = R.reshape(3, 3), y[:3]
        tool.T_world_frame = T
        solver.solve(True)
        robot.update_kinematics()

    steps = peer_steps(dmp, solve)

    def work():
        steps()
        assert abs(robot.get_T_world_frame("tool") - T).max() < 1e-3

    return work


def our_steps(model):
    """The public step, given the SE3 and the twist of a follower that keeps to the path."""
    run, inputs = model.start(), []
    pose, twist = model.path.pose(0), np.zeros(6)
    for _ in range(STEPS):
        inputs.append((pose, twist))
        twist = run.step(pose, twist, DT)
        pose = SE3(pose.A @ SE3.Exp(twist * DT).A, check=False)

    def contestant():
        step = model.start().step

        def work():
            for pose, twist in inputs:
                step(pose, twist, DT)

        return work

    return contestant


def our_ticks(model):
    """`Controller.tick`, state in and setpoint out, on the states of a simulated run with every limit set."""
    config = load_cell("sim")
    config.limits.workspace = Box((-1, -1, -1), (1, 1, 1.4))
    config.limits.keep_out = [Box((-0.8, -0.8, 0), (-0.3, 0.8, 1)), Box((0.2, 0.7, 0), (0.8, 0.8, 0.5))]
    with simulate(config) as cell:
        cell.run(model)
        while cell.status().stage == "approach":
            cell.sleep(DT)
        cell.stop()
        requests, handle = [], cell.link.controller.handle
        cell.link.controller.handle = lambda request, *_: (requests.append(request), handle(request))[1]
        stream = cell.link.subscribe("state")
        cell.sleep(DT)
        cell.run(model)
        cell.sleep(STEPS * DT)
        arm, (first, *states) = cell.arm(), stream.take()
    execute = next(request for request in requests if isinstance(request, Execute))
    execute.interruptions = execute.after = 0

    def contestant():
        controller = Controller(config, lambda: arm)
        controller.tick(first.stamp, first)
        controller.handle(execute)

        def work():
            for state in states:
                controller.tick(state.stamp, state)
            assert controller.status().phase > 0.8 * STEPS * DT, controller.status()

        return work

    return contestant, arm, first.q


def against_peers(recording):
    """Rows of: what, our seconds, the peer's, and the least ratio."""
    take = repeated(recording, 10)
    dmp, pmds, peer = hilctl.DMP.fit(take, WEIGHTS), hilctl.PMDS.fit(take), peer_fit(take)
    ticks, arm, q = our_ticks(dmp)
    peers = [partial(each, peer, arm, q) for each in (mink_ticks, placo_ticks)]
    step, pmds_step, peer_step, tick, with_mink, with_placo = (
        race(our_steps(dmp), our_steps(pmds), lambda: peer_steps(peer), ticks, *peers) / STEPS
    )
    fit, imitate = race(lambda: lambda: hilctl.DMP.fit(take, WEIGHTS), lambda: lambda: peer_fit(take))
    rollout, open_loop = race(lambda: dmp.rollout, lambda: lambda: peer.open_loop(step_function=FASTEST))

    other = pydmps.dmp_discrete.DMPs_discrete(n_dmps=3, n_bfs=WEIGHTS, dt=1 / len(take))
    (imitate_path,) = race(lambda: lambda: other.imitate_path(take.position.T), rounds=1)
    (its_rollout,) = race(lambda: other.rollout, rounds=1)
    return [
        ("DMP run.step / CartesianDMP.step", step, peer_step, 10),
        ("PMDS run.step / CartesianDMP.step", pmds_step, peer_step, 10),
        ("the whole tick / that step and mink's solve_ik", tick, with_mink, 4),
        ("the whole tick / that step and placo's solve", tick, with_placo, 5),
        ("DMP.fit, 10,000 samples / imitate", fit, imitate, 20),
        ("rollout, 10,000 steps / open_loop", rollout, open_loop, 50),
        ("DMP.fit / pydmps' imitate_path, position only", fit, imitate_path, 0),
        ("rollout / pydmps' rollout, position only", rollout, its_rollout, 0),
    ]


def growth(recording, folder):
    """Rows of: what, and how its time and its memory grow from a 1-minute take to a 10-minute one."""
    with simulate("sim") as cell:

        def jobs(length):
            take, file = repeated(recording, length), folder / f"{length}.csv"
            model = hilctl.PMDS.fit(take)
            assert cell.preview(model).objection is None
            return {
                "PMDS.fit": lambda: hilctl.PMDS.fit(take),
                "DMP.fit": lambda: hilctl.DMP.fit(take),
                "preflight": lambda: cell.preview(model),
                "export": lambda: hilctl.write_demo(file, take),
                "import": lambda: hilctl.read_demo(file),
            }

        def peak(job):
            tracemalloc.start()
            job()
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return most

        usual, large = jobs(60), jobs(600)
        for name in usual:
            short, long = race(lambda name=name: usual[name], lambda name=name: large[name], rounds=1)
            yield name, short, long, peak(large[name]) / peak(usual[name])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", help="a pose recording within the FR3's reach")
    recording, missed = hilctl.read_demo(parser.parse_args().recording), False
    if FASTEST not in DMP_STEP_FUNCTIONS:
        sys.exit("movement_primitives was built without its Cython steppers, so it would not be at its best")

    def report(ok, line):
        nonlocal missed
        missed |= not ok
        print("ok  " if ok else "MISS", line, flush=True)

    for what, ours, peers, least in against_peers(recording):
        times = f"{1e6 * ours:,.1f} / {1e6 * peers:,.1f} µs"
        report(
            peers / ours >= least,
            f"{what}: {times}, {peers / ours:.1f} times faster" + f" (target {least})" * bool(least),
        )
    short, long = race(
        *(our_steps(hilctl.PMDS.fit(repeated(recording, length))) for length in (5, 600)), rounds=41
    )
    report(long / short < 1.2, f"a step of a 10-minute model costs {long / short:.2f} times a 5-second one's")
    with TemporaryDirectory() as folder:
        for what, short, long, memory in growth(recording, Path(folder)):
            times = f"{short:.3f} and {long:.3f} s, {long / short:.1f} times"
            line = f"{what}, 1 and 10 minutes: {times}; memory {memory:.1f} times"
            report(long / short < 15 and memory < 12, line)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
