"""Tasks in contact on the simulated arm. Each sets its scene, performs one take, and measures the truth."""

import numpy as np
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.control.compliance.searching import SPEED
from hilctl.drivers.sim import simulate
from hilctl.models.tables import minimum_jerk

CELLS = {"fr3": "franka", "ur5e": "ur"}
PEG, CLEARANCE, DEPTH, STICKS_OUT = 0.02, 0.0002, 0.02, 0.03


def cell_for(arm, realism, seed):
    return simulate(CELLS[arm], realism=realism, seed=seed)


def through(start, offsets, times, **channels):
    """A take from the pose `start` through these offsets, at rest at each."""
    t = np.arange(0, times[-1] + 1e-9, 0.01)
    position = np.add(start[:3], offsets[0]) + sum(
        np.outer(minimum_jerk(((t - begin) / (end - begin)).clip(0, 1)), step)
        for begin, end, step in zip(times, times[1:], np.diff(offsets, axis=0), strict=False)
    )
    others = {name: np.interp(t, times, values) for name, values in channels.items()}
    return hilctl.Trajectory(t, position, np.tile(start[3:], (len(t), 1)), **others)


def true_force(cell):
    """On the tool, along the base's axes."""
    return cell.link.arm_host.driver.plant.box[0]["external"]["wrench"][:3].copy()


def watch(cell, run, look, seconds=60.0):
    """The outcome, and a row of time and what `look(status)` gives, every 10 ms of the run."""
    rows, end = [], cell.link.now() + seconds
    while (status := cell.link.controller.status()).mode == "run" and cell.link.now() < end:
        rows.append([cell.link.now(), *look(status)])
        cell.sleep(0.01)
    try:
        return run.outcome(), np.array(rows)
    except hilctl.HilctlError as error:
        return str(error), np.array(rows)


def tilt(random, degrees):
    """A turn by that much about a random horizontal axis."""
    way = random.uniform(0, 2 * np.pi)
    return Rotation.from_rotvec(np.radians(degrees) * np.array([np.cos(way), np.sin(way), 0]))


def take_peg(cell):
    """Grasp a peg, so that it sticks out below the tool point."""
    x, y, z = cell.pose()[:3]
    cell.scene.add("stand", (0.05, 0.05, 0.01), (x, y, z - STICKS_OUT - 0.005))
    peg = cell.scene.add("peg", (PEG, PEG, 0.06), (x, y, z - STICKS_OUT + 0.03), shape="cylinder", mass=0.1)
    cell.gripper("close")
    cell.scene.remove("stand")
    cell.sleep(0.1)
    return peg


def add_plate(cell, random, off=None, hole=PEG + CLEARANCE):
    """15 mm below the peg. By default, the hole is anywhere within 3 mm and 1° of where the take goes in."""
    way, off = random.uniform(0, 2 * np.pi), 0.003 * np.sqrt(random.uniform()) if off is None else off
    mouth = np.add(cell.pose()[:3], [off * np.cos(way), off * np.sin(way), -STICKS_OUT - 0.015])
    turn = tilt(random, random.uniform(0, 1))
    at = [*(mouth - turn.apply([0, 0, 0.02])), *turn.as_quat()]
    return cell.scene.add("plate", (0.1, 0.1, 0.04), at, hole=hole, stiffness=1e6), mouth


def insertion(start, **settings):
    take = through(start, [[0, 0, 0], [0, 0, -0.015 - DEPTH]], [0, 1.2])
    return hilctl.PMDS.fit(take).with_skill(**{"search": 0.004} | settings)


def insert(cell, random):
    peg = take_peg(cell)
    plate, mouth = add_plate(cell, random)
    run = cell.run(insertion(cell.pose()))
    outcome, rows = watch(cell, run, lambda _: [plate.peak_force, mouth[2] + 0.03 - peg.position[2]])
    done = outcome == "finished" and rows[-1, 2] > DEPTH - 0.001
    touched = rows[rows[:, 1] > 0.5, 0]
    seconds = rows[-1, 0] - (touched[0] if len(touched) else rows[rows[:, 2] > 0, 0][0])
    return {"in": done, "seconds": seconds if done else np.inf, "force": plate.peak_force, "outcome": outcome}


def spiral(cell, random):
    """Press with 5 N, and spiral out at one turn a second and 0.5 mm of pitch until the peg drops."""
    peg = take_peg(cell)
    plate, mouth = add_plate(cell, random)
    down = through(cell.pose(), [[0, 0, 0], [0, 0, -0.015]], [0, 0.5])
    t = np.arange(0.01, 8, 0.01)
    turns = (
        down.position[-1] + 0.0005 * t[:, None] * np.c_[np.cos(2 * np.pi * t), np.sin(2 * np.pi * t), 0 * t]
    )
    path = hilctl.Trajectory(np.r_[down.t, 0.5 + t], np.vstack([down.position, turns]))
    cell.run(hilctl.PMDS.fit(path, smoothing=0.01).with_skill(press=5))
    touched, speed = None, SPEED
    while cell.status().mode == "run":
        cell.sleep(0.01)
        touched = touched or (cell.link.now() if plate.peak_force > 0.5 else None)
        if (depth := mouth[2] + 0.03 - peg.position[2]) > 0.002:  # the rest is taken to go at full speed
            seconds = cell.link.now() - (touched or cell.link.now()) + (DEPTH - depth) / speed
            return {"in": True, "seconds": seconds, "force": plate.peak_force}
    return {"in": False, "seconds": np.inf, "force": plate.peak_force}


def stroke(cell, random, surface, off=0.0, length=0.25):
    """Put a surface `off` m higher than shown, and give a take on it at 5 cm/s that presses with 5 to 20 N.

    The tool is 3° off square. Its round tip has the cell's tool radius.
    """
    start, tip, radius = np.array(cell.pose()), cell.arm().tool.radius, 0.4
    middle, slope = (
        np.add(start[:3], [0.07 * np.sign(start[0]), 0, -0.09]),
        np.radians(10 if surface == "tilted" else 0),
    )
    up, along = np.array([0, -np.sin(slope), np.cos(slope)]), np.array([0, np.cos(slope), np.sin(slope)])
    if surface == "curved":
        cell.scene.add("surface", [2 * radius] * 3, middle + (off - radius) * up, shape="ball")
    elif surface:
        at = [*(middle + (off - 0.01) * up), *Rotation.from_rotvec([slope, 0, 0]).as_quat()]
        cell.scene.add("surface", (0.3, 0.4, 0.02), at)
    seconds = length / 0.05 + 0.3
    t = np.arange(0, seconds + 2.6, 0.01)
    speed = minimum_jerk(((t - 1.3) / 0.3).clip(0, 1)) * minimum_jerk(((seconds + 1.3 - t) / 0.3).clip(0, 1))
    s = 0.05 * 0.01 * np.cumsum(speed) - length / 2
    normal, point = np.tile(up, (len(t), 1)), middle + np.outer(s, along)
    if surface == "curved":
        normal = np.c_[0 * s, np.sin(s / (radius + tip)), np.cos(s / (radius + tip))]
        point = middle - radius * up + radius * normal
    tool = tilt(random, 3) * Rotation.from_rotvec([slope, 0, 0]) * Rotation.from_quat(start[3:])
    lift = 0.05 * (minimum_jerk((1 - t).clip(0, 1)) + minimum_jerk((t - seconds - 1.6).clip(0, 1)))
    position = point + tip * (normal + tool.apply([0, 0, 1.0])) + np.outer(lift, up)
    force = (12.5 - 7.5 * np.cos(2 * np.pi * (t - 1.3) / 4)) * (lift == 0)
    tangent = np.cross(normal, [1.0, 0, 0])
    wrench = force[:, None] * (normal - 0.3 * speed[:, None] * tangent) + random.normal(0, 0.5, (len(t), 3))
    quats = np.tile(tool.as_quat(), (len(t), 1))
    take = hilctl.Trajectory(t, position, quats, wrench=np.c_[wrench, 0 * wrench])
    return take, force, normal


def wipe(cell, random, surface, press="recorded", off=None, length=0.25):
    off = random.uniform(-0.02, 0.02) if off is None else off
    take, force, normal = stroke(cell, random, surface, off, length)
    run = cell.run(hilctl.PMDS.fit(take).with_skill(press=press))
    outcome, rows = watch(cell, run, lambda status: [status.phase, *true_force(cell)])
    on = rows[(rows[:, 1] > 1.3) & (rows[:, 1] < take.duration - 1.3)]
    if outcome != "finished":
        return {"outcome": outcome}
    at = np.searchsorted(take.t, on[:, 1])
    felt = (on[:, 2:] * normal[at]).sum(axis=1)
    error = felt - (force[at] if press == "recorded" else press)
    landing = np.linalg.norm(rows[rows[:, 1] < 1.3, 2:], axis=1).max()
    return {
        "rms": error.std(),
        "bias": abs(error.mean()),
        "least": felt.min(),
        "landing": landing,
        "outcome": outcome,
    }


def touch(cell, random):
    """A guarded move at 1 cm/s onto 20 N/mm, for 8 N."""
    start, gap = cell.pose(), random.uniform(0.013, 0.017)
    wall = cell.scene.add("wall", (0.2, 0.2, 0.02), np.add(start[:3], [0, 0, -gap - 0.01]))
    run = cell.move_by((0, 0, -0.03), speed=0.01, until_force=8)
    outcome = run.wait()
    cell.sleep(0.3)
    place = 1000 * abs(run.contact[2] - (start[2] - gap)) if run.contact else np.inf
    return {"force": wall.peak_force, "place": place, "outcome": outcome}


def opening(cell, random, kind, travel=0.3):
    """Put a drawer or a door 5 mm and 3° off. Gives it, the take, and how far that opens it at the handle."""
    start, width, way = np.array(cell.pose()), 0.4, random.normal(size=3)
    out = -start[:3] * [1, 1, 0] / np.hypot(*start[:2]) * (1 if start[0] > 0.4 or start[0] < 0 else -1)
    side = np.cross([0, 0, 1], out)
    turn = Rotation.from_rotvec(np.radians(3) * (axis := random.normal(size=3)) / np.linalg.norm(axis))
    at = [*(start[:3] + 0.005 * way / np.linalg.norm(way)), *turn.as_quat()]
    joint = {"slide": travel * out} if kind == "drawer" else {"hinge": width * side}
    thing = cell.scene.add(kind, (0.03, 0.03, 0.03), at, resistance=15 if kind == "drawer" else 5, **joint)
    t, shown = np.arange(0, 7, 0.01), 0.15 if kind == "drawer" else width * np.radians(40)
    s = shown * minimum_jerk(((t - 1) / 4).clip(0, 1))
    swing = Rotation.from_rotvec(np.outer(s / width * (kind == "door"), [0, 0, 1]))
    position = start[:3] + (np.outer(s, out) if kind == "drawer" else width * (side - swing.apply(side)))
    position[:, 2] += 0.06 * minimum_jerk((t - 6).clip(0, 1))
    fingers = np.interp(t, [0.2, 0.7, 5.3, 5.8], [0.08, 0.03, 0.03, 0.08])
    take = hilctl.Trajectory(t, position, (swing * Rotation.from_quat(start[3:])).as_quat(), gripper=fingers)
    return thing, take, shown, (1.0 if kind == "drawer" else width), turn.apply(out)


def open_up(cell, random, kind):
    thing, take, shown, lever, out = opening(cell, random, kind)
    shut = Rotation.from_quat(thing.quat_xyzw)

    def sideways(_):
        along = (Rotation.from_quat(thing.quat_xyzw) * shut.inv()).apply(out)
        return [np.linalg.norm(np.cross(true_force(cell), along))]

    outcome, rows = watch(cell, cell.run(hilctl.PMDS.fit(take).with_skill(pull=20)), sideways)
    return {
        "short": 1000 * abs(thing.opening * lever - shown),
        "sideways": rows[:, 1].max(),
        "outcome": outcome,
    }


def end_stop(cell, random, early):
    """The drawer's travel ends `early` m short of what was shown. The force is read at every tick."""
    drawer, take, shown, _, _ = opening(cell, random, "drawer", 0.15 - early)
    run, force = cell.run(hilctl.PMDS.fit(take).with_skill(pull=20)), 0.0
    end, tick = cell.link.now() + run.duration + 4, 1 / cell.config().rate
    while cell.link.now() < end and cell.link.controller.status().mode == "run":
        cell.sleep(tick)
        force = max(force, np.linalg.norm(true_force(cell)))
    return {"force": force, "short": 1000 * abs(shown - early - drawer.opening), "outcome": run.outcome()}


def paused(cell, impedance):
    """A skill with that impedance, standing still."""
    take = through(cell.pose(), [[0, 0, 0], [0, 0, 0.1]], [0, 20])
    run = cell.run(hilctl.PMDS.fit(take).with_skill(impedance=impedance))
    cell.sleep(0.2)
    cell.adjust(speed=0)
    cell.sleep(0.3)
    return run


def stiffness(cell, random, asked):
    """The hand moves the tool along one of its axes, by what should take 8 to 20 N."""
    axis, impedance = random.integers(3), random.uniform(100, 2000, 3)
    impedance[axis] = asked
    paused(cell, impedance)
    start = np.array(cell.pose())
    way = Rotation.from_quat(start[3:]).apply(np.eye(3)[axis]) * random.choice([-1, 1])
    cell.hand.push(way * min(0.08, 20 / asked), 1.5, release=False)
    cell.sleep(2)
    measured = true_force(cell) @ way / ((cell.pose()[:3] - start[:3]) @ way)
    cell.hand.release()
    cell.sleep(4)
    return {
        "error": 100 * abs(measured / asked - 1),
        "back": 1000 * np.linalg.norm(cell.pose()[:3] - start[:3]),
    }


def rigid_wall(cell, random, asked):
    """The path meets a wall of 1000 N/mm at about 15 mm/s, goes on for 6 to 20 N, and rests for 4 s.

    `beyond` is the most force over the spring's, once the first blow is 0.1 s past.
    """
    start, deep = cell.pose(), min(0.06, 20 / asked)
    gap = deep * random.uniform(0.3, 0.6)
    wall = cell.scene.add("wall", (0.2, 0.2, 0.02), np.add(start[:3], [0, 0, -gap - 0.01]), stiffness=1e6)
    seconds, end = 1.875 * (deep + gap) / 0.015, [0, 0, -deep - gap]
    take = through(start, [[0, 0, 0], end, end, [0, 0, 0]], [0, seconds, seconds + 4, seconds + 6])
    run = cell.run(hilctl.PMDS.fit(take).with_skill(impedance=[asked] * 3))
    outcome, rows = watch(cell, run, lambda s: [wall.force, s.phase, wall.peak_force, s.target[2]])
    last = rows[abs(rows[:, 2] - seconds - 3.15) < 0.75, 1]
    after = rows[rows[:, 0] > rows[(rows[:, 3] > 0).argmax(), 0] + 0.1]
    return {
        "ripple": np.ptp(last),
        "error": 100 * abs(last.mean() / asked / deep - 1),
        "blow": wall.peak_force,
        "beyond": (after[:, 1] - asked * np.maximum(start[2] - gap - after[:, 4], 0)).max(),
        "late": rows[-1, 0] - rows[0, 0] - run.duration,
        "outcome": outcome,
    }
