import numpy as np
import pytest
from files.motions import assert_same, motion, only

from hilctl import HilctlError, Trajectory, read_demo, write_demo

FULL = motion()
T, P, Q, J = FULL.t, FULL.position, FULL.quat_xyzw, FULL.joints
LOST = np.arange(len(T)) == 7
WITH_GAP = FULL.replace(position=np.where(LOST[:, None], np.nan, P))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".mcap"])
@pytest.mark.parametrize(
    "demo",
    [
        FULL,
        WITH_GAP,
        only(FULL, "position"),
        only(FULL, "joints"),
        FULL[:1],
        motion(start=1_800_000_000.123),
        motion(start=-3.5),
        motion(rate=0.05),
        Trajectory(T, 100 * P, joints=20 * J, gripper=T),
        Trajectory(T, P, Q, joints=J[:, :4]),
        Trajectory(T, joints=J[:, :4]),
        Trajectory(T, joints=J[:, :1]),
        WITH_GAP.replace(x=T, target_pose=np.hstack([P, Q]), one=J[:, :1], blank=np.nan * T, arm="fr3"),
    ],
)
def test_what_is_written_reads_back(tmp_path, demo, suffix):
    write_demo(path := tmp_path / f"demo{suffix}", demo)
    assert_same(read_demo(path), demo, atol=0)


def test_the_header_that_hilctl_writes(tmp_path):
    write_demo(FULL.replace(wrench=None), path := tmp_path / "demo.csv")
    assert path.read_text().splitlines()[0] == "t,x,y,z,qx,qy,qz,qw,q1,q2,q3,q4,q5,q6,q7,gripper"


def test_tum_leaves_out_lost_samples(tmp_path):
    write_demo(path := tmp_path / "demo.tum", WITH_GAP)
    np.testing.assert_array_equal(np.loadtxt(path), np.column_stack([T, P, Q])[~LOST])
    assert_same(read_demo(path), only(FULL, "position", "quat_xyzw")[~LOST])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("old.tum", "needs positions and orient"), ("a.xlsx", ".csv"), ("no/a.csv", "No such")],
)
def test_a_refused_export_changes_nothing(tmp_path, name, cause):
    (tmp_path / "old.tum").write_text("old")
    with pytest.raises(HilctlError, match=cause):
        write_demo(tmp_path / name, only(FULL, "position"))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.tum", "old")]


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (path := tmp_path / "demo.csv").touch(0o600)
    write_demo(path, FULL)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".tum", ".txt", ".mcap"])
@pytest.mark.parametrize("body", ["mocap/cup", '=x, "y"\tz;\nä %41 arm=q1', None])
def test_a_file_keeps_the_frame_and_the_arm(tmp_path, suffix, body):
    demo = only(FULL, "position", "quat_xyzw").replace(relative_to=body, arm="ur5e")
    write_demo(path := tmp_path / f"demo{suffix}", demo)
    assert_same(read := read_demo(path), demo)
    assert (read.relative_to, read.arm) == (body, "ur5e")
    if suffix == ".mcap":
        assert read_demo(path, topic="/tool/pose").relative_to == body


def test_a_table_with_a_frame_is_still_a_header_and_rows_of_numbers(tmp_path):
    write_demo(path := tmp_path / "demo.csv", only(FULL, "position").replace(relative_to="mocap/cup"))
    assert path.read_text().splitlines()[0] == "t,x,y,z,relative_to=mocap/cup"
    np.testing.assert_array_equal(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:4], P)
