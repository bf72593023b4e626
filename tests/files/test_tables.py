import subprocess
import sys

import numpy as np
import pytest
from files.motions import assert_same, motion, only, table
from scipy.spatial.transform import Rotation

from hilctl import Trajectory, read_demo
from hilctl.errors import InputError
from hilctl.files import limits

FULL = motion()
POSES = only(FULL, "position", "quat_xyzw")
POINTS = only(FULL, "position")
JOINTS = only(FULL, "joints")
T, P, Q, J = FULL.t, FULL.position, FULL.quat_xyzw, FULL.joints
WXYZ = np.roll(Q, 1, axis=1)
R = Rotation.from_quat(Q)
MATRICES = np.tile(np.eye(4), (len(T), 1, 1))
MATRICES[:, :3, :3], MATRICES[:, :3, 3] = R.as_matrix(), P
HEADER = "t,x,y,z,qx,qy,qz,qw"
CLEAN = table(HEADER, T, P, Q)
EPOCH = 1_800_000_000


def each(pattern, parts):
    return ",".join(pattern.format(part) for part in parts)


@pytest.fixture
def read(tmp_path):
    def read(text, name="demo.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_demo(tmp_path / name, **options)

    return read


QUOTED = '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1]
RESAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "capitals and spaces": CLEAN.upper().replace(",", " ,  "),
    "title and empty rows": "Take 3, 2027 01 02,,\n,,,,,,,\n\n" + CLEAN.replace("\n", "\n,,,,,,,\n\n", 3),
    "a title that names axes": "Position x, y, z\n" + CLEAN,
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas in rows alone": HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",\n")[1:],
    "savetxt": "# " + table(HEADER, T, P, Q, delimiter=" "),
    "a row of dashes": CLEAN.replace("\n", "\n-,-,-,-,-,-,-,-\n", 1),
    "comments": CLEAN.replace("\n", "\n# a note\n", 3),
    "index and text columns": f",{HEADER},note\n" + "".join(f"7,{r},ok\n" for r in CLEAN.splitlines()[1:]),
    "a title in Latin-1": "Gieß\n".encode("latin-1") + CLEAN.encode(),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_file_gives_the_same_motion(read, form):
    assert_same(read(RESAVED[form]), POSES)


ROS_POSE = f"{each('field.pose.position.{}', 'xyz')},{each('field.pose.orientation.{}', 'xyzw')}"
UR_NAMES = each("{}_joint", ["elbow", "shoulder_lift", "shoulder_pan", "wrist_1", "wrist_2", "wrist_3"])
UR_COLUMNS = J[:, [2, 1, 0, 3, 4, 5]]
NAMED = {
    "scalar first": (POSES, "time,px,py,pz,qw,qx,qy,qz", T, P, WXYZ),
    "reordered": (POSES, "qw,qx,qy,qz,z,y,x,t", WXYZ, P[:, ::-1], T),
    "camel case": (POSES, "Timestamp,PosX,PosY,PosZ,RotX,RotY,RotZ,RotW", T, P, Q),
    "unit suffixes": (POSES, "t_ms,x_mm,y_mm,z_mm,quat_x,quat_y,quat_z,quat_w", 1e3 * T, 1e3 * P, Q),
    "units in brackets": (POINTS, "Time (µs),X [cm],Y [cm],Z [cm]", 1e6 * T, 100 * P),
    "a row of units": (POINTS, "t,x,y,z\nms,mm,mm,mm", 1e3 * T, 1e3 * P),
    "rotation vector": (POSES, "t,x,y,z,rx,ry,rz", T, P, R.as_rotvec()),
    "rpy": (POSES, "t,x,y,z,roll (deg),pitch (deg),yaw (deg)", T, P, np.degrees(R.as_euler("xyz"))),
    "beside other quantities": (POINTS, "t,vx,vy,vz,x,y,z,goal_x,goal_y,goal_z", T, -P, P, 2 * P),
    "EuRoC": (
        POSES,
        f"#timestamp [ns],{each('p_RS_R_{} [m]', 'xyz')},{each('q_RS_{} []', 'wxyz')},"
        + each("v_RS_R_{} [m s^-1]", "xyz"),
        *(1e9 * T, P, WXYZ, -P),
    ),
    "rostopic": (POSES, f"%time,field.header.stamp,{ROS_POSE}", 2e9 * T, 1e9 * T + 1, P, Q),
    "split stamps": (
        POSES.replace(t=EPOCH + 0.7 + T),
        f"header.stamp.sec,header.stamp.nanosec,{ROS_POSE}",
        *(EPOCH + (T + 0.7) // 1, 1e9 * ((T + 0.7) % 1), P, Q),
    ),
    "dates in nanoseconds": (POINTS.replace(t=EPOCH + T), "timestamp,x,y,z", 1e9 * (EPOCH + T), P),
    "RTDE": (
        POSES.replace(joints=J[:, :6]),
        ",".join(["timestamp", *(each(f"actual_{name}_{{}}", range(6)) for name in ("TCP_pose", "q", "qd"))]),
        *(T, P, R.as_rotvec(), J[:, :6], -J[:, :6]),
    ),
    "libfranka": (POSES, f"t,{each('O_T_EE[{}]', range(16))}", T, MATRICES.mT.reshape(-1, 16)),
    "a Franka's state": (
        POSES.replace(joints=J),
        f"t,{each('O_T_EE_d{}', range(16))},{each('O_T_EE{}', range(16))},"
        + ",".join(each(name + "{}", range(7)) for name in ("theta", "q_d", "q")),
        *(T, MATRICES[::-1].reshape(-1, 16), MATRICES.mT.reshape(-1, 16), -J, 2 * J, J),
    ),
    "joints in degrees": (JOINTS, f"t,{each('J{} [deg]', range(1, 8))}", T, np.degrees(J)),
    "joints and fingers": (
        only(FULL, "joints", "gripper"),
        f"t,{each('fr3_joint{}', range(1, 8))},fr3_finger_joint1,fr3_finger_joint2",
        *(T, J, FULL.gripper / 2, FULL.gripper / 2),
    ),
    "UR joints out of order": (Trajectory(T, joints=J[:, :6]), f"t,{UR_NAMES}", T, UR_COLUMNS),
    "no header": (POINTS, "", T, P),
    "numbers for a header": (POINTS, "0,1,2,3", T, P),
}


@pytest.mark.parametrize("form", NAMED)
def test_usual_column_names(read, form):
    expected, *content = NAMED[form]
    assert_same(read(table(*content)), expected)


def test_rostopic_joint_states_follow_their_name_columns(read):
    header = f"%time,{each('field.position{}', range(6))},{each('field.name{}', range(6))}\n"
    rows = table("", 1e9 * T, UR_COLUMNS).replace("\n", f",{UR_NAMES}\n")
    assert_same(read(header + rows), Trajectory(T, joints=J[:, :6]))


def test_iso_times(read):
    demo = read("time,x,y,z\n2027-01-02T10:00:59.95Z,0,0,0\n2027-01-02T10:01:00.05Z,0,0,1\n")
    assert demo.duration == pytest.approx(0.1, abs=1e-6)


def test_tum_without_a_header(read):
    assert_same(read(table("", T, P, Q, delimiter=" "), "take.txt"), POSES)


TWO = ",".join(f"{each(side + '_{}', 'xyz')},{each(side + '_q{}', 'xyzw')}" for side in ("left", "right"))
ASKED = {
    "unnamed quaternion": ({"quat_order": "wxyz"}, POSES, "", T, P, WXYZ),
    "numbered quaternion": ({"quat_order": "wxyz"}, POSES, "t,x,y,z,q0,q1,q2,q3", T, P, WXYZ),
    "no stamps": ({"rate": 100}, POSES, HEADER[2:], P, Q),
    "one stamp": ({"rate": 100}, POINTS, "t,x,y,z", 0 * T + 1.8e9, P),
    "millimetres": ({"length_unit": "mm"}, POSES, HEADER, T, 1e3 * P, Q),
    "an unknown unit": ({"length_unit": "m"}, POINTS, "t,x [u],y [u],z [u]", T, P),
    "milliseconds": ({"time_unit": "ms"}, POSES, HEADER, 1e3 * T, P, Q),
    "degrees": ({"angle_unit": "deg"}, JOINTS, f"t,{each('q{}', range(1, 8))}", T, np.degrees(J)),
    "rpy": ({"angle_unit": "rad"}, POSES, "t,x,y,z,roll,pitch,yaw", T, P, R.as_euler("xyz")),
    "rx in degrees": ({"angle_unit": "deg"}, POSES, "t,x,y,z,rx,ry,rz", T, P, np.degrees(R.as_rotvec())),
    "two bodies": ({"body": "right"}, POSES, f"t,{TWO}", T, -P, WXYZ, P, Q),
    "unknown names": ({"columns": "t,x,y,z"}, POINTS, "Zeit,a,b,c", T, P),
    "unnamed joints": ({"columns": f"t,{each('q{}', range(1, 8))}"}, JOINTS, "", T, J),
    "a cut quaternion": ({"columns": "t,x,y,z,..."}, POINTS, HEADER[:-3], T, P, Q[:, :3]),
    "a repeated column": ({"columns": f"{HEADER},_"}, POSES, f"{HEADER},qx", T, P, Q, T),
    "KUKA angles": ({"columns": "t,x,y,z,_,_,_"}, POINTS, "t,X,Y,Z,A,B,C", T, P, P),
    "a gripper flag": ({"columns": "t,x,y,z,_"}, POINTS, "t,x,y,z,gripper", T, P, T > 0.3),
}


@pytest.mark.parametrize("form", ASKED)
def test_what_a_file_leaves_open_is_asked_for(read, form):
    options, expected, *content = ASKED[form]
    with pytest.raises(InputError, match=f"--{next(iter(options)).replace('_', '-')}"):
        read(table(*content))
    assert_same(read(table(*content), **options), expected)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no samples"),
        (CLEAN.encode("utf-16"), {}, "UTF-16"),
        (CLEAN.replace(".", ","), {}, "line 2 has 16 cells.*decimal commas"),
        (CLEAN + "0.6,0.1", {}, "line 62 has 2 cells"),
        (CLEAN + "end of take", {}, "line 62 has 'end of take'"),
        (CLEAN + CLEAN, {}, "line 62 has 't' in column t"),
        (CLEAN + "0,0,0,0,0,0,0,1", {}, "backward at sample 61"),
        ("t,x,y,z\n0,0,0,\n", {}, "column 3 of its position is blank"),
        ("t;x;y;z\n0.0;1,200;0;0\n", {}, "thousands"),
        ("t,x [mm],y [m],z [m]\n0,0,0,0\n", {}, "mix the units"),
        ("t,x [mm],y [mm],z [mm]\n0,0,0,0\n", {"length_unit": "m"}, "states position in mm"),
        (CLEAN, {"quat_order": "wxyz"}, "in the order xyzw"),
        (CLEAN, {"columns": "t,x,y,z"}, "4 names for 8 columns"),
        (CLEAN, {"topic": "/pose"}, "--topic does not apply"),
        (CLEAN, {"body": "cup"}, "'cup'"),
        (CLEAN, {"length_unit": "ft"}, "m or cm or mm or in"),
        (CLEAN, {"rate": float("nan")}, "--rate"),
        (CLEAN, {"units": "mm"}, "no option 'units'"),
        ("x" * (limits.MAX_LINE + 1), {}, "a line of over"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_the_cause(read, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **options)


def test_blank_cells_and_zero_quaternions_are_lost_samples(read):
    demo = read(f"{HEADER}\n0,1,2,3,0,0,0,1\n0.1,,,,,,,\n0.2,0,0,0,0,0,0,0\n0.3,1,2,3,0,0,0,1\n")
    assert np.isnan(demo.position).all(axis=1).tolist() == [False, True, True, False]


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match=r"huge\.csv.*limit is 2 GiB"):
        read_demo(path)


def test_real_recordings(data):
    paths = sorted((data / "demos").glob("*.csv"))
    assert paths
    for path in paths:
        demo = read_demo(path)
        columns = np.column_stack([demo.t, *demo.channels().values()])
        np.testing.assert_array_equal(columns, np.loadtxt(path, delimiter=",", skiprows=1))


def test_numpy_files(tmp_path):
    npy, npz = tmp_path / "a.npy", tmp_path / "a.npz"
    np.savez(npz, t=T, goal=P[-1], **FULL.channels())
    assert_same(read_demo(npz), FULL)
    np.savez(npz, time=T, pos_mm=1e3 * P, quat_wxyz=WXYZ)
    assert_same(read_demo(npz), POSES)
    np.save(npy, MATRICES)
    assert_same(read_demo(npy, rate=100), POSES)
    np.save(npy, np.rec.fromarrays([T, *P.T], names="t,x,y,z"))
    assert_same(read_demo(npy), POINTS)
    np.save(npy, np.hstack([P, WXYZ]))
    assert_same(read_demo(npy, rate=100, quat_order="wxyz"), POSES)
    with pytest.raises(InputError, match="--quat-order"):
        read_demo(npy, rate=100)


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.array([{}]), "pickled"), (np.zeros((100, 9, 7)), "one motion"), (J[:, :5], "--columns")],
)
def test_numpy_refusals(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        read_demo(tmp_path / "a.npy")


def test_the_options_load_without_numpy():
    code = "import sys, hilctl.files; hilctl.files.ReadOptions(); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_table_of_quaternions_is_read_without_loading_scipy(tmp_path):
    (file := tmp_path / "take.csv").write_text("t,x,y,z,qx,qy,qz,qw\n0,.4,0,.3,1,0,0,0\n1,.5,0,.3,1,0,0,0\n")
    code = f"import sys, hilctl; hilctl.read_demo({str(file)!r}); assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
