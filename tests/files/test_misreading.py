"""A file is read rightly, or it is refused with options of which one reads it rightly."""

import ast
import re
import shlex

import numpy as np
import pytest
from files.motions import assert_same, table
from files.test_tables import FULL, JOINTS, MATRICES, POINTS, POSES, WXYZ, J, P, Q, R, T, each

from hilctl import Trajectory, read_demo, read_demos
from hilctl.client import open_library
from hilctl.errors import InputError
from hilctl.files import read_with_account, write_demo

ROWS = R.as_matrix().reshape(-1, 9)
COLUMNS = R.as_matrix().mT.reshape(-1, 9)
ZYX = R.as_euler("ZYX", degrees=True)
GONE = np.isin(np.arange(len(T)), [0, 20, 21, 59])
ODD = np.arange(len(T))[:, None] % 2 == 1
ZEROS = 0 * P


def xyz(pattern):
    return each(pattern, "xyz")


def seven(pattern):
    return each(pattern, range(7))


def filled(values, filler):
    return np.where(GONE[:, None], filler, values)


GAPS = POINTS.replace(position=filled(P, np.nan))
POSE_GAPS = GAPS.replace(quat_xyzw=filled(Q, np.nan))


@pytest.fixture
def file(tmp_path):
    def file(header, *columns):
        (path := tmp_path / "demo.csv").write_text(table(header, *columns))
        return path

    return file


def offers(error):
    """The options that a refusal offers, which must be the same for the command line as for Python."""
    for flags, keywords in re.findall(r"^  (--.*)  \(Python: (.*)\)  for ", str(error), re.MULTILINE):
        call = ast.parse(f"f({keywords})", mode="eval").body
        options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        assert shlex.split(flags) == [
            part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", str(value))
        ]
        yield options


def readings(path, **options):
    """Every motion that a user can reach by following the advice, which never ends in a plain refusal."""
    try:
        return [read_demo(path, **options)]
    except InputError as error:
        choices = [options | offer for offer in offers(error)]
        assert choices and options not in choices, error
    return [demo for choice in choices for demo in readings(path, **choice)]


def is_same(actual, expected):
    try:
        assert_same(actual, expected)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize(
    ("measured", "commanded"),
    [
        ("current_pos_{}", "goal_pos_{}"),
        ("{}_current", "{}_ref"),
        ("{}", "{}_d"),
        ("{}act", "{}cmd"),
        ("Meas{}", "Setpoint{}"),
        ("ee_pos_w_{}", "action.{}"),
        ("{}_RIst", "{}_RSol"),
        ("encoder_{}", "desired_{}"),
    ],
)
def test_the_measured_position_is_read_and_not_the_command(file, measured, commanded):
    assert_same(read_demo(file(f"t,{xyz(commanded)},{xyz(measured)}", T, 2 * P, P)), POINTS)


ORIGIN = POINTS.replace(position=P - P[30])
CLEAR = {
    "joints and their command": (JOINTS, f"t,{seven('q_des{}')},{seven('q_current{}')}", T, -J, J),
    "motor currents": (JOINTS, f"t,{seven('joint_current{}')},{seven('joint_position{}')}", T, -J, J),
    "a commanded pose beside joints": (JOINTS, f"t,{xyz('cmd_{}')},{seven('q{}')}", T, P, J),
    "commanded joints beside a pose": (POINTS, f"t,{xyz('{}')},{seven('target_q{}')}", T, P, J),
    "only a command": (POINTS, f"t,{xyz('target_{}')}", T, P),
    "an unused position": (JOINTS, f"t,{xyz('out_{}')},{seven('q{}')}", T, ZEROS, J),
    "unused joints": (POINTS, f"t,{xyz('{}')},{seven('q{}')}", T, P, 0 * J),
    "an unused gripper command": (POINTS, "t,x,y,z,gripper_cmd", T, P, 0 * T),
    "a thing at rest": (POINTS, f"t,{xyz('table_{}')},{xyz('hand_{}')}", T, ZEROS + 1, P),
    "a command that shares a word": (
        POSES,
        f"t,{xyz('{}')},{xyz('ee_cmd_{}')},{each('ee_q{}', 'xyzw')}",
        *(T, P, -P, Q),
    ),
    "increments beside it": (POINTS, f"t,{xyz('dpos_{}')},{xyz('{}')},{xyz('{}dot')}", T, -P, P, -P),
    "zeros": (GAPS, "t,x,y,z", T, filled(P, 0)),
    "zeros with angles": (POSE_GAPS, "t,x,y,z,rx,ry,rz", T, filled(P, 0), filled(R.as_rotvec(), 0)),
    "zeros with a unit quaternion": (
        POSE_GAPS,
        "t,x,y,z,qx,qy,qz,qw",
        *(T, filled(P, 0), filled(Q, (0, 0, 0, 1))),
    ),
    "transforms of zeros": (POSE_GAPS, f"t,{each('T{}', range(16))}", T, filled(MATRICES.reshape(-1, 16), 0)),
    "joints of zeros": (JOINTS.replace(joints=filled(J, np.nan)), f"t,{seven('q{}')}", T, filled(J, 0)),
    "every other sample": (
        POINTS.replace(position=np.where(ODD, np.nan, P)),
        *("t,x,y,z", T, np.where(ODD, 0, P)),
    ),
    "an unused quaternion": (POSES, "t,x,y,z,rx,ry,rz,qx,qy,qz,qw", T, P, R.as_rotvec(), 0 * Q),
    "mirrored fingers": (
        POINTS.replace(gripper=FULL.gripper),
        *("t,x,y,z,gripper_qpos0,gripper_qpos1", T, P, FULL.gripper / 2, -FULL.gripper / 2),
    ),
    "forces and accelerations": (POINTS, f"t,x,y,z,{xyz('a{}')},{xyz('M_{}')}", T, P, -P, -P),
    "minutes and feet": (POINTS, "time_min,x_ft,y_ft,z_ft", T / 60, P / 0.3048),
    "a row of units above": (POINTS, "s,cm,cm,cm\nt,x,y,z", T, 100 * P),
    "a row of no units": (POINTS, "rate: 100\nx,y,z\n-,-,-", P),
    "a filler": (GAPS, "t,x,y,z", T, filled(P, -9999)),
    "a path through the origin": (ORIGIN, "t,x,y,z", T, ORIGIN.position),
    "valid": (GAPS, "t,x,y,z,is_valid", T, P, ~GONE),
    "occluded": (GAPS, f"t,{xyz('cup_{}')},cup_occluded,jug_occluded", T, P, GONE, ~GONE),
    "residual": (GAPS, "t,x,y,z,Residual", T, P, np.where(GONE, -1, 0.3)),
    "a matrix with two indices": (
        POSES,
        "t,x,y,z," + ",".join(f"R[{i}][{j}]" for i, j in np.ndindex(3, 3)),
        *(T, P, ROWS),
    ),
    "a 3x4 transform": (POSES, f"t,{each('pose_{}', range(12))}", T, MATRICES[:, :3].reshape(-1, 12)),
    "units above": (POINTS, "# Units: mm, ms\nt,x,y,z", 1e3 * T, 1e3 * P),
    "units in a sentence": (POINTS, "Positions in cm; gripper in mm; 14 mm markers\nt,x,y,z", T, 100 * P),
    "no units above": (POINTS, "Sex: M\nExposure (us),250\nMade in lab 2\nt,x,y,z", T, P),
    "a rate above": (POINTS, "Cutoff frequency,6\nSample rate (Hz),100\nx,y,z", P),
    "a rate and frames": (
        POINTS[~GONE].replace(t=T[~GONE] - T[1]),
        "# fps: 100\nframe,x,y,z",
        np.flatnonzero(~GONE),
        P[~GONE],
    ),
    "a unit in passing": (POINTS, "# all lengths are centimetres\nt,x,y,z", T, 100 * P),
    "a unit under the header": (POINTS, "t,x,y,z\n# we measured centimetres", T, 100 * P),
    "a clock in another language": (POINTS, "Verzug [ms],Zeit [s],x,y,z", 3 + ODD, T, P),
    "a scalar with a number": (POSES, "t,Tx,Ty,Tz,Q0,Qx,Qy,Qz", T, P, WXYZ),
    "a heartbeat": (POINTS, "t,beat,x,y,z", T, ODD, P),
    "a plane": (POINTS.replace(position=P * (1, 1, 0)), "t,x,y", T, P[:, :2]),
    "libfranka's log": (
        JOINTS.replace(t=5 + T / 10),
        f"time, success_rate, {seven('state.q[{}]')},{each('cmd.O_T_EE_d[{}]', range(16))}",
        *(5000 + np.arange(len(T)), 1 + 0 * T, J, np.tile(np.eye(4).ravel(), (len(T), 1))),
    ),
}
QUALISYS = "NO_OF_FRAMES,60\nNO_OF_CAMERAS,6\nFREQUENCY,100\nBODY_NAMES,{}\n"
BODY = f"X,Y,Z,Roll,Pitch,Yaw,Residual,{each('Rot[{}]', range(9))}"
WAND = np.column_stack([filled(1e3 * P, 0), filled(ZYX, 0), np.where(GONE, -1, 0.3), filled(COLUMNS, 0)])
CUP = np.column_stack([-1e3 * P, ZYX, np.where(T[5] == T, -1, 0.3), ROWS])
CLEAR["Qualisys"] = (POSE_GAPS, QUALISYS.format("wand") + BODY, WAND)


@pytest.mark.parametrize("form", CLEAR)
def test_what_has_one_reading_is_read(file, form):
    expected, *content = CLEAR[form]
    assert_same(read_demo(file(*content)), expected)


def test_words_mark_lost_samples(tmp_path):
    for name, seen, lost in (("tracked", "True", "False"), ("status", "OK", "Not visible")):
        rows = zip(table("", T, P).splitlines(), np.where(GONE, lost, seen), strict=True)
        (path := tmp_path / "demo.csv").write_text("\n".join([f"t,x,y,z,{name}", *map(",".join, rows)]))
        assert_same(read_demo(path), GAPS)


SHORT = POINTS[:12]
TWICE, TURNS = np.repeat(T, 2), np.stack([P + 0.2, P], axis=1).reshape(-1, 3)
GRIPS = POINTS.replace(gripper=np.where(T > 0.3, 0, 0.08))
MIRROR = np.eye(3)[[0, 2, 1]]
OPEN = {
    "bodies by an id": (POINTS, "t,marker_id,x,y,z", TWICE, np.arange(120) % 2, TURNS),
    "bodies with their own stamps": (POINTS, "t,who,x,y,z", TWICE - [1e-3, 0] * 60, [7, 4] * 60, TURNS),
    "bodies without an id": (POINTS, "t,x,y,z", TWICE, TURNS),
    "bodies without stamps": (POINTS, "rate: 100\nid,x,y,z", [7, 4] * 60, TURNS),
    "z down": (POINTS, "# frame: NED\nt,x,y,z", T, P * (1, -1, -1)),
    "y down": (POINTS, "# the y axis points down\nt,x,y,z", T, P[:, [0, 2, 1]] * (1, -1, 1)),
    "left-handed": (
        POSES,
        f"# left-handed, Y-up\nt,x,y,z,{each('m{}', range(9))}",
        *(T, P @ MIRROR, (MIRROR @ R.as_matrix() * (1, 1, -1)).reshape(-1, 9)),
    ),
    "a jaw": (GRIPS, "t,x,y,z,jaw_opening", T, P, GRIPS.gripper),
    "a flag for closed": (GRIPS, "t,x,y,z,gripper", T, P, T > 0.3),
    "a sign for open": (GRIPS, "t,x,y,z,gripper", T, P, np.where(T > 0.3, -1, 1)),
    "a flag that stays open": (POINTS.replace(gripper=0.08 + 0 * T), "t,x,y,z,gripper_closed", T, P, 0 * T),
    "a gripper's angle": (GRIPS, "t,x,y,z,gripper_position", T, P, 0.7 * (T > 0.3)),
    "an unknown clock": (POINTS, "Zeit,x,y,z", T, P),
    "unknown words": (POINTS, f"t,{xyz('{}')},{xyz('{}_enc')}", T, -P, P),
    "the plain one of two": (POINTS, f"t,{xyz('{}')},{xyz('{}_enc')}", T, P, -P),
    "a measurement that was not logged": (POINTS, f"t,{xyz('{}')},{xyz('cmd_{}')}", T, ZEROS, P),
    "a command beside unknown columns": (POINTS, f"t,{xyz('goal_{}')},east,north,up", T, P, -P),
    "two sets of joints": (
        POINTS.replace(joints=J),
        f"t,x,y,z,{seven('a_q{}')},{seven('b_q{}')}",
        T,
        P,
        -J,
        J,
    ),
    "another body's orientation": (POSES, f"t,{xyz('ee_{}')},{each('imu_q{}', 'xyzw')}", T, P, Q),
    "KUKA": (POSES, "t," + each("{}_RIst", "XYZABC"), T, 1e3 * P, ZYX),
    "FANUC": (POSES, "t,X,Y,Z,W,P,R", T, 1e3 * P, ZYX[:, ::-1]),
    "Euler angles by axis": (POSES, f"t,x,y,z,{xyz('euler_{}')}", T, P, R.as_euler("XYZ")),
    "Greek angles": (POSES, "t,x,y,z,phi,theta,psi", T, P, R.as_euler("ZYZ")),
    "rx in degrees": (POSES, "t,x,y,z,rx,ry,rz", T, P, ZYX[:, ::-1]),
    "unknown angles": (POSES, "t,x,y,z,Gier [deg],Nick [deg],Rollen [deg]", T, P, ZYX),
    "a pose of six": (POSES, f"t,{each('pose{}', range(6))}", T, P, R.as_rotvec()),
    "a numbered matrix": (POSES, f"t,x,y,z,{each('m{}', range(9))}", T, P, COLUMNS),
    "an unknown matrix": (POSES, "t,x,y,z," + ",".join(xyz(a + "{}") for a in "nsu"), T, P, COLUMNS),
    "an unknown quaternion": (POSES, "t,x,y,z,e0,e1,e2,e3", T, P, WXYZ),
    "three columns after the position": (POSES, "t,x,y,z,pan,tilt,spin", T, P, ZYX),
    "an orientation of one of two bodies": (POSES, f"t,x,y,z,{xyz('ee_{}')},e0,e1,e2,e3", T, -P, P, Q),
    "only a commanded orientation": (POSES, f"t,x,y,z,{each('goal_q{}', 'xyzw')}", T, P, Q),
    "unknown joints": (POINTS.replace(joints=J), f"t,x,y,z,{seven('angle{}')}", T, P, J),
    "present joints or currents": (JOINTS, f"t,{seven('joint_goal{}')},{seven('joint_current{}')}", T, -J, J),
    "an unknown measurement": (POINTS, f"t,{xyz('{}_des')},xa,ya,za", T, -P, P),
    "a status in numbers": (GAPS, "t,x,y,z,tracking_status", T, P, GONE),
    "a flag with a name": (GAPS, "t,x,y,z,cup_visible", T, P, ~GONE),
    "a heading alone": (POINTS, "t,x,y,z,yaw", T, P, T),
    "two planar paths": (POINTS.replace(position=P * (1, 1, 0)), "t,a_x,a_y,b_x,b_y", T, -P[:, :2], P[:, :2]),
    "a height": (POINTS, "t,x,y,height", T, P),
    "milliseconds in a short file": (
        SHORT.replace(t=5 + T[:12] / 10),
        "t,x,y,z",
        5000 + np.arange(12),
        P[:12],
    ),
    "a unit that may be another's": (POINTS, "# latency in ms\nt,x,y,z", T, P),
    "two clocks": (POINTS, "robot_time,pc_time,x,y,z", T, 2 * T, P),
    "a flag that is never set": (POINTS, "t,x,y,z,valid", T, P, 0 * T),
    "a gripper in millimetres": (
        POINTS.replace(gripper=FULL.gripper),
        "t,x,y,z,grip",
        T,
        P,
        1e3 * FULL.gripper,
    ),
    "y up": (POINTS, "# Y-up\nt,x,y,z", T, P[:, [0, 2, 1]] * (1, 1, -1)),
    "listed bodies": (POSE_GAPS, QUALISYS.format("cup,wand") + f"{BODY},{BODY}", CUP, WAND),
    "prefixed bodies": (POSE_GAPS, QUALISYS.format("c 1,c 2") + f"c 1 {BODY},c 2 {BODY}", CUP, WAND),
    "Vicon": (
        POINTS,
        "Trajectories\n100\n,,wand:a,,,wand:b,,\nFrame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm",
        *(1 + np.arange(len(T)), 0 * T, -1e3 * P, 1e3 * P),
    ),
    "labels above": (POINTS, "Frame,Time,heel,,,tip,,\n,,X1,Y1,Z1,X2,Y2,Z2", 100 * T, T, -P, P),
}


@pytest.mark.parametrize("form", OPEN)
def test_what_has_several_readings_is_asked_about_and_the_advice_works(file, form):
    expected, *content = OPEN[form]
    with pytest.raises(InputError):
        read_demo(path := file(*content))
    assert any(is_same(demo, expected) for demo in readings(path))


@pytest.mark.parametrize(
    "name",
    [
        "delta_{} [mm]",
        "d{}",
        "d_{}",
        "Δ{}",
        "{}_inc",
        "v{}",
        "{}_dot",
        "{} [m/s]",
        "{}_mm_s",
        "action_{}",
        "{}_rel",
        "{}'",
    ],
)
def test_increments_and_velocities_are_no_positions(file, name):
    with pytest.raises(InputError) as error:
        read_demo(path := file(f"t,{xyz(name)}", T, np.gradient(P, axis=0)))
    (offer,) = offers(error.value)
    assert read_demo(path, **offer).position is not None


def test_advice_offers_no_reading_that_cannot_be_right(file):
    (demo,) = readings(file(f"t,{xyz('gyro_{}')},E,N,U", T, -P, P))
    assert_same(demo, POINTS)
    for closed in (1, 0.7):
        demos = readings(file("t,x,y,z,gripper", T, P, closed * (T > 0.3)))
        assert [set(demo.gripper) for demo in demos if demo.gripper is not None] == [{0, 0.08}] * 2


@pytest.mark.parametrize("widths", ["1", "1=0,1=0.08", "1=0,0=80", "1=nan,0=0", "a=b,c=d", "0.5=0,0=0.08"])
def test_widths_that_do_not_fit_the_gripper_column_are_refused(file, widths):
    with pytest.raises(InputError, match="--gripper-widths"):
        read_demo(file("t,x,y,z,gripper", T, P, T > 0.3), gripper_widths=widths)


@pytest.mark.parametrize("name", ["episode", "Trial No", "run_id"])
def test_a_table_with_a_counter_has_episodes(file, name):
    path = file(f"{name},t,x,y,z", [3] * 60 + [5] * 60, np.r_[T, T], np.r_[-P, P])
    first, second = read_demos(path)
    assert_same(first, POINTS.replace(position=-P))
    assert_same(second, POINTS)
    assert_same(readings(path)[1], POINTS)


def test_bodies_and_episodes_may_have_names(tmp_path):
    rows = zip(
        ["left"] * 120 + ["right"] * 120,
        ["cup", "wand"] * 120,
        table("", TWICE, TURNS).splitlines() * 2,
        strict=True,
    )
    (path := tmp_path / "demo.csv").write_text("\n".join(["trial,name,t,x,y,z", *map(",".join, rows)]))
    assert len(readings(path)) == 4
    assert_same(read_demo(path, body="name=wand", episode=1), POINTS)
    with pytest.raises(InputError, match="it has 'cup', 'wand'"):
        read_demo(path, body="name=jug")


def test_the_order_of_tum_is_assumed_only_if_no_comment_speaks_against_it(tmp_path):
    np.savetxt(path := tmp_path / "log.txt", np.c_[T, P, Q], header="pose log")
    assert "order xyzw, as in TUM (assumed)" in read_with_account(path)[1][2]
    for comment in ("the scalar comes first", "quaternion (w, x, y, z)", "wxyz"):
        np.savetxt(path, np.c_[T, P, WXYZ], header=f"pose log; {comment}")
        assert [is_same(demo, POSES) for demo in readings(path)] == [False, True]


def test_learning_says_when_the_fit_is_poor(tmp_path):
    t = np.linspace(0, 2, 400)
    line = np.outer(1 - np.cos(np.pi * t / 2), (0.1, 0, 0))
    with open_library(tmp_path) as library:
        library.import_demo(Trajectory(t, line), "line")
        library.import_demo(Trajectory(t, line + np.outer(np.arange(400) % 2, (0, 0.2, 0))), "zigzag")
        assert not any("RMS" in note for note in library.learn("line").notes)
        learned = library.learn("zigzag")
    assert learned.rms > 0.05
    assert f"the model is {1e3 * learned.rms:.0f} mm RMS" in learned.notes[-1]


def test_the_command_can_be_chosen_with_its_own_joints(file):
    header = ",".join(f"{xyz(role + '_{}')},{seven(role + '_q{}')}" for role in ("actual", "target"))
    path = file(f"t,{header}", T, -P, -J, P, J)
    assert_same(read_demo(path, body="target"), Trajectory(T, P, joints=J))


def test_a_renamed_column_keeps_its_unit(file):
    path = file("t,east [cm],north [cm],up [cm]", T, P)
    for columns in ("t,x,y,z", "east [cm]=x,3=y,4=z"):
        assert_same(read_demo(path, columns=columns), POINTS.replace(position=P / 100))


def test_an_import_says_what_it_took_and_left(file, tmp_path):
    line = np.outer(T / T[-1], (100, 0, 0)) + np.array((400, 0, 300))
    path = file(f"t_ms,{xyz('tcp_{}')},{xyz('goal_{}')},mood", 1e3 * T, filled(line, 0), P, T)
    with open_library(tmp_path) as library:
        notes = library.import_demo(path, "line", length_unit="mm", up="y").notes
    assert notes == [
        "time: 't_ms', in ms (from the file)",
        "position: 'tcp_x', 'tcp_y', 'tcp_z', in mm (as told)",
        "axes: y up, so the file's (x, y, z) became (x, −z, y)",
        "left out as commands: 'goal_x', 'goal_y', 'goal_z'",
        "left out as unknown: 'mood'",
        "taken as lost: 4 with 0 all through the position",
        "extent: 0.59 s, x 0.402 to 0.498 m, y -0.300 to -0.300 m, z 0.000 to 0.000 m, no orientation, "
        "4 of 60 samples lost",
    ]


SECONDS = np.linspace(0, 3, 300)
STROKE = np.outer(1 - np.cos(np.pi * SECONDS / 3), [0.04, 0.02, -0.01])


def test_centimetres_under_ten_are_asked_about(file):
    path = file("t,x,y,z", SECONDS, 100 * STROKE)
    with pytest.raises(InputError, match=r"(?s)span 8, which is wide for metres.*--length-unit cm"):
        read_demo(path)
    assert read_demo(path, length_unit="cm").position == pytest.approx(STROKE)


def test_increments_with_the_names_of_positions_are_asked_about(file, tmp_path):
    steps = np.diff(STROKE, axis=0, prepend=0)
    with pytest.raises(InputError, match=r"(?s)may be increments.*--length-unit m"):
        read_demo(path := file("t,x,y,z", SECONDS, steps))
    write_demo(tmp_path / "tiny.csv", read_demo(path, length_unit="m"))
    assert read_demo(tmp_path / "tiny.csv").position == pytest.approx(steps, abs=1e-8)
    _, notes = read_with_account(file("t,x,y,z", SECONDS, 1000 * steps), length_unit="mm")
    assert any("may be increments" in note for note in notes)


@pytest.mark.parametrize("metres", [STROKE / 4, 20 * STROKE, STROKE + 5], ids=["small", "wide", "far"])
def test_metres_need_no_option(file, metres):
    assert read_demo(file("t,x,y,z", SECONDS, metres)).position == pytest.approx(metres)
