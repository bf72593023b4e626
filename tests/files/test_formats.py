"""Other labs' formats give the same motion as a table would, and the rest are refused by name."""

import gzip
import json
import pickle
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pytest
from files.motions import assert_same
from files.saving import SAVERS, save_c3d, save_hdf5, save_json, save_parquet, save_sheets
from files.test_misreading import GAPS, GONE, is_same, readings
from files.test_tables import FULL, MATRICES, POINTS, POSES, J, P, Q, T

from hilctl import Trajectory, read_demo, read_demos
from hilctl.client import open_library
from hilctl.errors import InputError
from hilctl.files import limits, read_with_account

SAVE = SAVERS | {".npz": lambda path, arrays: np.savez(path, **arrays)}
TREES = [".npz", ".json", ".h5"]
SECOND = Trajectory(T[:40], -P[:40])
PLANAR = POINTS.replace(position=P * (1, 1, 0))


@pytest.fixture
def saved(tmp_path):
    def saved(suffix, tree):
        SAVE[suffix](path := tmp_path / f"demo{suffix}", tree)
        return path

    return saved


def assert_all_same(demos, expected, **tolerance):
    for demo, wanted in zip(demos, expected, strict=True):
        assert_same(demo, wanted, **tolerance)


@pytest.mark.parametrize("suffix", [*TREES, ".mat", ".parquet", ".xlsx"])
def test_named_arrays_are_read_whatever_the_suffix(saved, suffix):
    expected = FULL.replace(wrench=None)
    path = saved(suffix, {"t": T, **expected.channels()})
    assert_same(read_demo(path.rename(path.with_suffix(".dat"))), expected)


CLEAR = {
    "samples in columns": (POSES, {"t": T, "pos": P.T, "quat_xyzw": Q.T}),
    "columns without a clock": (POINTS, {"rate": 100, "position": P.T}),
    "a plane": (PLANAR, {"t": T, "pos": P[:, :2].T, "vel": P[:, 1:].T}),
    "transforms": (POSES, {"t": T, "T_base_ee": MATRICES}),
    "settings": (POINTS, {"x0": P[0], "goal": P[-1], "gains": P[1], "dt": 0.01, "position": P}),
    "stated units": (POINTS, {"fps": 100, "units": "mm", "position": 1e3 * P}),
    "a command": (POINTS, {"t": T, "target_pos": -P, "actual_pos": P}),
    "the next state": (POINTS, {"t": T, "next_obs/pos": -P, "obs/pos": P, "gripper": np.empty((0, 0))}),
    "a flag": (GAPS, {"t": T, "position": P, "valid": ~GONE}),
    "blanks": (GAPS, {"t": T, "position": GAPS.position}),
    "other sensors": (POINTS, {"t": T, "position": P, "sound": np.ones(99), "depth": np.ones((60, 40, 40))}),
}


@pytest.mark.parametrize("suffix", TREES)
@pytest.mark.parametrize("form", CLEAR)
def test_arrays_with_one_reading_are_read(saved, suffix, form):
    expected, tree = CLEAR[form]
    assert_same(read_demo(saved(suffix, tree)), expected)


OPEN = {
    "two rates": {"t": T, "position": P, "gripper": T[::2] / 10},
    "a camera's rate": {"camera": {"fps": 30}, "position": P},
    "a step in milliseconds": {"dt": 10.0, "position": P},
    "numbered bodies": {"t": T, "robot_a0": {"pos": -P}, "robot_b1": {"pos": P}},
    "a mean beside episodes": {"t": T, "pos": P, "demo_0": {"t": T, "pos": -P}},
}


@pytest.mark.parametrize("form", OPEN)
def test_arrays_with_several_readings_are_asked_about_and_the_advice_works(saved, form):
    with pytest.raises(InputError):
        read_demo(path := saved(".h5", OPEN[form]))
    assert any(is_same(demo, POINTS) for demo in readings(path))


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        ({"t": T, "delta_pos": P}, "increments"),
        ({"data": np.column_stack([T, P])}, "--columns"),
        ({"t": T, "x": T, "y": T, "z": T[1:]}, "'z' has 59 rows"),
        ({"t": T, "x": T, "y": T, "z": [*T[1:], "high"]}, "sample 60 has 'high'"),
        ({"t": T, "position": P, "quat_xyzw": [*Q[1:], Q[0, :3]]}, "'quat_xyzw'"),
        ([{"t": t, "position": p, "quat": Q[0, : 3 + (t > 0)]} for t, p in zip(T, P, strict=True)], "'quat'"),
        ({"t": T, "positions": np.stack([P] * 5, axis=1)}, "shape"),
        ({"name": "cup"}, "no array"),
    ],
)
def test_what_does_not_fit_is_never_dropped_from_the_motion(saved, tree, cause):
    with pytest.raises(InputError, match=cause):
        read_demo(saved(".json", tree))


def cells(*items):
    array = np.empty(len(items), object)
    array[:] = [*items]
    return array


STRUCTS = [{"pos": d.position.T, "t": d.t, "vel": d.position.T, "dt": 0.01} for d in (POINTS, SECOND)]
EPISODES = {
    "cells of structs, as in the LASA set": (".mat", {"dt": 0.02, "demos": cells(*STRUCTS)}),
    "cells for each channel": (".mat", {"t": cells(T, SECOND.t), "pos": cells(P, SECOND.position)}),
    "a list": (".json", {"start_position": P[0], "gripper": None, "demos": STRUCTS}),
    "lists of rows": (".json", [np.column_stack([d.t, d.position]) for d in (POINTS, SECOND)]),
    "groups": (
        ".h5",
        {"data": {"demo_10": STRUCTS[1], "demo_9": STRUCTS[0]}, "mask": {"train": [b"demo_9"]}},
    ),
    "unnamed arrays": (".npz", {f"arr_{i}": np.c_[d.t, d.position] for i, d in enumerate((POINTS, SECOND))}),
    "a counter": (
        ".parquet",
        {"episode": [3] * 60 + [7] * 40, "t": np.r_[T, SECOND.t], "pos": np.r_[P, SECOND.position]},
    ),
}


@pytest.mark.parametrize("form", EPISODES)
def test_episodes_are_read_in_order(saved, form):
    path = saved(*EPISODES[form])
    assert_all_same(read_demos(path), [POINTS, SECOND])


@pytest.mark.parametrize("form", ["groups", "a counter"])
def test_one_episode_can_be_chosen(saved, form):
    assert_all_same(readings(path := saved(*EPISODES[form])), [POINTS, SECOND])
    with pytest.raises(InputError, match="none is numbered 99"):
        read_demo(path, episode=99)


@pytest.mark.parametrize("t", [T, np.stack([T, T])])
@pytest.mark.parametrize("stack", [np.stack([P, -P]), np.stack([P.T, -P.T])])
def test_a_stack_is_episodes(saved, t, stack):
    tree = {"t": t, "position": stack}
    assert_all_same(read_demos(saved(".npz", tree)), [POINTS, POINTS.replace(position=-P)])


def test_a_stack_in_matlab_is_refused_as_either_end_may_count_the_episodes(saved):
    with pytest.raises(InputError, match="has shape"):
        read_demos(saved(".mat", {"t": T, "position": np.stack([P, -P])}))


def test_each_episode_becomes_a_version_and_none_if_one_is_bad(tmp_path, saved):
    np.save(path := tmp_path / "stack.npy", np.stack([P, -P]))
    with open_library(tmp_path) as library:
        imported = library.import_demo(path, "wave", rate=100)
        assert (imported.refs, imported.ref) == (["wave@1", "wave@2"], "wave@2")
        assert [note[:17] for note in imported.notes[-2:]] == ["episode 0, extent", "episode 1, extent"]
        assert_same(library.demo("wave@2"), POINTS.replace(position=-P))
        with pytest.raises(InputError, match="episode 1: "):
            library.import_demo(saved(".json", [STRUCTS[0], {"t": T, "pos": P * np.nan}]), "wave")
        assert len(library.list()) == 2


def test_records_are_samples(tmp_path, saved):
    start = datetime(2030, 1, 1, tzinfo=UTC)
    records = [
        {
            "time": (start + timedelta(seconds=t)).isoformat(),
            "pose": {"position": dict(zip("xyz", p, strict=True))} if i else None,
            "status": "lost" if is_lost else "ok",
        }
        for i, (t, p, is_lost) in enumerate(zip(T, P, GONE, strict=True))
    ]
    expected = GAPS.replace(t=start.timestamp() + T)
    (lines := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))
    columns = {key: [record[key] for record in records] for key in records[0]}
    columns["time"] = [*map(datetime.fromisoformat, columns["time"])]
    for path in (lines, saved(".json", {"frames": records}), saved(".parquet", columns)):
        assert_same(read_demo(path), expected)


def test_matlab_has_its_matrices_last_and_structs_for_samples(saved):
    assert_same(read_demo(saved(".mat", {"log": {"Fs": 100, "pose": MATRICES.transpose(1, 2, 0)}})), POSES)
    samples = np.array([*zip(T, P, strict=True)], [("t", object), ("pos", object)])
    assert_same(read_demo(saved(".mat", {"samples": samples})), POINTS)


def test_matlab_7_3(tmp_path):
    with h5py.File(path := tmp_path / "demo.mat", "w", userblock_size=512) as file:

        def add(name, array, kind):
            file[name] = array.T
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        references = [add(f"#refs#/{i}", 1e3 * d.position, "double") for i, d in enumerate((POINTS, SECOND))]
        add("pos", np.array([references], h5py.ref_dtype), "cell")
        add("dt", np.array([[0.01]]), "double")
        add("units", np.array([[*b"mm"]], "u2"), "char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_all_same(read_demos(path), [POINTS, SECOND])


def test_hdf5_reads_attributes_but_neither_pictures_nor_other_files(tmp_path, saved):
    save_hdf5(tmp_path / "other.h5", {"joints": J})
    path = saved(".h5", {"@fps": 100, "observations": {"ee_pos": 1e3 * P}})
    with h5py.File(path, "a") as file:
        file["observations/ee_pos"].attrs["units"] = "mm"
        file.create_dataset("observations/top", (60, 10_000, 10_000, 3), "u1", chunks=True)
        file["linked"] = h5py.ExternalLink("other.h5", "/")
    (demo,), notes = read_with_account(path)
    assert_same(demo, POINTS)
    assert "left out as no series of these samples: 'observations/top'" in notes
    with h5py.File(path, "a") as file:
        file.create_dataset("q", (limits.MAX_TABLE_BYTES, 7), "f8", chunks=True)
    with pytest.raises(InputError, match="the limit is 2 GiB"):
        read_demo(path)


def lerobot(root, names, *states):
    """A dataset with a file for each episode."""
    for i, state in enumerate(states):
        count = len(state)
        columns = {
            "action": -state,
            "observation.state": state,
            "observation.image": [{"bytes": b"\x89PNG", "path": "0.png"}] * count,
            "timestamp": T[:count].astype("f4"),
            "frame_index": np.arange(count),
            "episode_index": np.full(count, i),
            "task_index": np.zeros(count, int),
        }
        save_parquet(root / f"data/chunk-000/file-00{i}.parquet", columns)
    (root / "meta").mkdir()
    features = {
        "action": {"names": names},
        "observation.state": {"names": names},
        "timestamp": {"names": None},
    }
    save_json(root / "meta/info.json", {"codebase_version": "v3.0", "fps": 100, "features": features})
    return root


def test_a_lerobot_dataset_gives_its_states_by_their_names(tmp_path):
    names = {"motors": ["x", "y", "z", *(f"joint_{i}.pos" for i in range(7)), "gripper", "gripper"]}
    state = np.column_stack([P, J, FULL.gripper / 2, FULL.gripper / 2])
    root = lerobot(tmp_path, names, state, state[:40])
    expected = FULL.replace(quat_xyzw=None, wrench=None)
    assert_all_same(read_demos(root), [expected, expected[:40]])
    assert_same(read_demo(root / "data/chunk-000/file-001.parquet"), expected[:40])


def test_another_arm_with_some_of_urs_joint_names_is_not_read_in_part(tmp_path):
    names = [f"{name}.pos" for name in ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_a", "wrist_b")]
    root = lerobot(tmp_path, names, J[:, :5])
    with pytest.raises(InputError, match="elbow_flex"):
        read_demo(root)
    columns = ",".join(f"observation.state/{name}=q{i}" for i, name in enumerate(names))
    assert_same(read_demo(root, columns=columns), Trajectory(T, joints=J[:, :5]))


def test_a_sheet_is_read_like_a_table_with_its_title_and_row_numbers(tmp_path):
    rows = [
        [],
        [None, "Positions in mm"],
        [None, *"txyz"],
        *([None, *row] for row in np.c_[T, 1e3 * P].tolist()),
    ]
    save_sheets(path := tmp_path / "demo.xlsx", {"empty": [], "take": rows})
    assert_same(read_demo(path), POINTS)
    rows[9][2] = "#DIV/0!"
    save_sheets(path, {"notes": [["by the window"]], "take": rows})
    with pytest.raises(InputError, match="--part take"):
        read_demo(path)
    with pytest.raises(InputError, match="line 10 has '#DIV/0!'"):
        read_demo(path, part="take")


def test_c3d_gives_one_marker_with_its_gaps(tmp_path):
    path = tmp_path / "demo.c3d"
    save_c3d(path, {"Ann:target": GAPS.position, "Ann:heel": -P, "KneeAngles": P}, ANGLES="KneeAngles")
    assert_all_same(readings(path), [GAPS, POINTS.replace(position=-P)], atol=1e-6)
    assert_same(read_demo(path, body="target"), GAPS, atol=1e-6)
    path.write_bytes(path.read_bytes()[:-1024])
    with pytest.raises(InputError, match="cut short"):
        read_demo(path, body="heel")


def test_c3d_with_y_up_is_asked_about(tmp_path):
    save_c3d(path := tmp_path / "demo.c3d", {"tip": P[:, [0, 2, 1]] * (1, 1, -1)}, up="+Y")
    with pytest.raises(InputError, match="--up y"):
        read_demo(path)
    assert_same(read_demo(path, up="y"), POINTS, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "content", "called"),
    [
        ("a.csv.gz", gzip.compress(b"t,x,y,z"), "compressed"),
        ("a.pkl", pickle.dumps([1.0]), "pickle"),
        ("a.hdf5", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ".xls"),
        ("a.bvh", b"HIERARCHY\r\nROOT Hips", "BVH"),
        ("a.xml", b'<?xml version="1.0"?>', "XML"),
        ("a.yaml", b"- [0, 1, 2, 3]\n- [1, 1, 2, 3]", "YAML"),
        ("a.pt", "a/data.pkl", "PyTorch"),
        ("a.ods", "content.xml", "OpenDocument"),
        ("a.zip", "a.csv", "zip archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, called):
    path = tmp_path / name
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(content, "")
    with pytest.raises(InputError, match=f"{called}.*which hilctl does not read"):
        read_demo(path)


def test_a_missing_extra_is_named_and_no_other_format_needs_it(saved):
    paths = [str(saved(suffix, {"t": T, "position": P})) for suffix in (".npz", ".h5", ".parquet")]
    code = f"""
import sys, hilctl
sys.modules["h5py"] = sys.modules["pyarrow"] = None
for path in {paths}:
    try:
        print(len(hilctl.read_demo(path)))
    except hilctl.HilctlError as error:
        print(str(error).split()[-1])
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split() == ["60", "'.[hdf5]'", "'.[parquet]'"]


def test_a_column_that_steps_while_the_tool_moves_names_no_bodies(tmp_path):
    step = np.minimum(np.arange(40), 15)
    rows = [f"{i / 30},0.4,{n / 500},0.3,{20 + n}" for i, n in enumerate(step)]
    (path := tmp_path / "warm.csv").write_text("\n".join(["t,x,y,z,heat", *rows]))
    assert read_demo(path).position[:, 1] == pytest.approx(step / 500)
