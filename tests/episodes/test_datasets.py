"""`export --format lerobot`, read back with pyarrow and PyAV. `test_lerobot.py` has LeRobot read it."""

import json
import tracemalloc

import numpy as np
import pytest
from filming import facing, filmed_cell, lag, marker_offset, need_cameras
from skills import DOWN, reach

from hilctl.cli import main
from hilctl.client import open_library
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, NotFoundError

need_cameras()
av, pq = pytest.importorskip("av"), pytest.importorskip("pyarrow.parquet")
HOME = (0.3069, 0.0, 0.4869)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """sway@1 and @3 are good, @2 failed, and the camera died in @4."""
    home = tmp_path_factory.mktemp("takes")
    with simulate(filmed_cell(size=(320, 240), front=facing(HOME)), home) as cell:
        for y, success in (0.15, True), (-0.01, False), (-0.15, None):
            with cell.record("sway", task="Sway" if success else "", guide=False, countdown=0) as take:
                cell.sleep(0.05)
                take.add("heat" if success else "cold", 5)
                cell.move_by((0, y, 0), speed=0.25).wait()
                if success:
                    cell.gripper(0)
                take.finish(success)
        cell.link.cameras["front"].driver.read = lambda: None
        cell.record("sway", seconds=0.8, countdown=0)
        cell.import_demo(reach([*HOME, *DOWN]), "reach")
    with open_library(home) as library:
        library.home = home
        yield library


def columns(folder):
    table = pq.read_table(folder / "data").to_pydict()
    return {key: np.array(values) for key, values in table.items()}


def pictures(folder):
    for path in sorted(folder.glob("videos/*/*/*.mp4")):
        with av.open(path) as file:
            yield [(frame.time, frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]


def test_a_dataset_has_the_states_commands_and_pictures_of_its_takes(library, tmp_path):
    exported = library.export("sway", tmp_path / "set", format="lerobot")
    assert exported.refs == ["sway@1", "sway@3"]
    assert exported.notes == [
        "left out as failures: 'sway@2'",
        "left out sway@4: the camera front has a gap of 0.8 s",
        "channels.cold is not as in sway@1, and is left out of 'sway@3'",
        "channels.heat is NaN in 'sway@3'",
    ]
    data, (frames,) = columns(tmp_path / "set"), pictures(tmp_path / "set")
    demo, video = library.demo("sway@1"), library.videos("sway@1")["front"]
    first = data["episode_index"] == 0
    assert len(frames) == exported.frames == len(first) and first.sum() == len(video)
    assert [t for t, _ in frames] == pytest.approx(np.arange(len(frames)) / 30, abs=1e-6)
    assert all((image == stored).all() for (_, image), stored in zip(frames, video, strict=False))
    now = np.searchsorted(demo.t, video.t - 1e-6)
    assert data["observation.state"][first] == pytest.approx(np.c_[demo.joints, demo.gripper][now], abs=1e-6)
    then = np.minimum(now + 33, len(demo) - 1)
    assert data["action"][first, :7] == pytest.approx(demo["commanded_joints"][then], abs=1e-6)
    assert set(data["action"][first, 7].round(3)) == {0.08, 0}
    assert np.flatnonzero(data["next.success"]).tolist() == [len(video) - 1]
    assert (data["channels.heat"][first] == 5).all()
    assert pq.read_table(tmp_path / "set/meta/tasks.parquet")["task"].to_pylist() == ["Sway", "sway"]

    statistics = json.loads((tmp_path / "set/meta/stats.json").read_text())
    for name, figure in ("mean", np.mean), ("std", np.std), ("min", np.min), ("max", np.max):
        assert statistics["action"][name] == pytest.approx(figure(data["action"], axis=0), abs=1e-7)
    assert statistics["action"]["q90"] == pytest.approx(np.quantile(data["action"], 0.9, axis=0), abs=0.01)
    colour = np.mean([image for _, image in frames], axis=(0, 1, 2)) / 255
    assert np.ravel(statistics["observation.images.front"]["mean"]) == pytest.approx(colour, abs=0.02)


@pytest.mark.parametrize("fps", [30, 20, 10])
def test_a_moving_marker_agrees_with_its_row_at_any_lower_rate(library, tmp_path, fps):
    library.export(["sway@1", "sway@3"], tmp_path / "set", format="lerobot", fps=fps)
    true, (frames,) = columns(tmp_path / "set")["tool_pose"][:, 1], pictures(tmp_path / "set")
    seen = np.array([marker_offset(image) for _, image in frames])
    assert abs(lag(seen, true, np.gradient(true) * fps)) < 0.002
    assert abs(seen - true).max() < 0.005 * 0.25  # 5 ms at the move's speed


def test_a_rate_above_the_cameras_is_told(library, tmp_path):
    (note,) = library.export("sway@1", tmp_path / "set", format="lerobot", fps=60).notes
    assert "ms from its state" in note


def test_a_motion_without_joints_or_commands_gives_its_pose(library, tmp_path):
    (note,) = library.export("reach", tmp_path / "set", format="lerobot", fps=20).notes
    data = columns(tmp_path / "set")
    assert "the action is the next state" in note
    assert data["observation.state"][:, :3] == pytest.approx(library.demo("reach").position[::5], abs=1e-6)
    assert data["action"][:-1] == pytest.approx(data["observation.state"][1:], abs=1e-6)


def test_files_roll_over_and_memory_stays_level(library, tmp_path, monkeypatch):
    from hilctl.files.lerobot import dataset, statistics, writer

    monkeypatch.setattr(writer, "FILE_EPISODES", 2)
    monkeypatch.setattr(writer, "CHUNK", 3)
    monkeypatch.setattr(statistics, "KEPT", 64)
    episode = dataset.Episode(library.list()[1], library.demo("sway@1"), library.videos("sway@1"))
    held = []

    def episodes():
        for _ in range(13):
            held.append(tracemalloc.get_traced_memory()[0])
            yield episode

    tracemalloc.start()
    try:
        dataset.write_dataset(tmp_path / "set", episodes(), 30)
    finally:
        tracemalloc.stop()
    assert held[12] - held[4] < 100_000
    table, length = pq.read_table(tmp_path / "set/meta/episodes").to_pydict(), len(episode.videos["front"])
    assert table["data/chunk_index"] == [0] * 6 + [1] * 6 + [2]
    assert table["videos/observation.images.front/from_timestamp"] == [0, length / 30] * 6 + [0]
    assert [len(frames) for frames in pictures(tmp_path / "set")] == [2 * length] * 6 + [length]
    assert columns(tmp_path / "set")["index"].tolist() == list(range(13 * length))


def test_a_refusal_leaves_nothing_behind(library, tmp_path):
    for refs, options, error, words in [
        (["sway", "reach"], {}, InputError, "cannot hold sway@1, of fr3 .* front 320×240, and reach@1"),
        ("sway@4", {}, InputError, "gap of 0.8 s"),
        ("swya", {}, NotFoundError, "did you mean sway"),
        ("sway", {"fps": 0}, InputError, "fps is 0"),
        ([], {}, InputError, "no episode"),
    ]:
        with pytest.raises(error, match=words):
            library.export(refs, tmp_path / "set", format="lerobot", **options)
    assert not list(tmp_path.iterdir())
    (tmp_path / "mine").write_text("kept")
    with pytest.raises(InputError, match="new or empty"):
        library.export("sway", tmp_path, format="lerobot")


def test_the_command_writes_a_dataset_that_imports_again(library, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HILCTL_HOME", str(library.home))
    with pytest.raises(SystemExit) as ending:
        main(["export", "sway", str(tmp_path / "set"), "--format", "lerobot", "--failures"])
    assert not ending.value.code and "wrote 3 episodes" in capsys.readouterr().out
    with open_library(tmp_path / "other") as other:
        assert len(other.import_demo(tmp_path / "set", "back").refs) == 3
        assert other.demo("back@1").joints[-1] == pytest.approx(library.demo("sway@1").joints[-1], abs=0.001)


def test_an_export_tells_what_its_file_lacks(library, tmp_path, monkeypatch, capsys):
    lacks = [entry.left_out for entry in library.export_skill("sway", tmp_path / "a.skill")]
    assert lacks == [("pictures",)] * 4
    assert library.export("sway@2", tmp_path / "a.mcap").left_out == ("pictures", "success")
    monkeypatch.setenv("HILCTL_HOME", str(library.home))
    for ref, file, words in [
        ("sway", "b.skill", ["pictures of 'sway@1'"]),
        ("sway@1", "b.csv", ["pictures of 'sway@1'", "labels of sway@1 (task, success)"]),
        ("reach", "c.skill", []),
        ("reach", "c.csv", []),
    ]:
        with pytest.raises(SystemExit):
            main(["export", ref, str(tmp_path / file)])
        said = capsys.readouterr().out
        assert "wrote" in said and said.count("lacks") == len(words) and all(w in said for w in words)


def test_frames_without_a_number_are_told_and_spoil_no_statistics(tmp_path):
    with simulate() as cell:
        with cell.record("far", task=" ", countdown=0) as take:
            for value in 2, 1e39, np.inf, -np.inf:
                take.add("range", value)
                cell.sleep(0.1)
        assert take.state.notes == ["the channel range was given an infinity, which is stored as NaN"]
        notes = cell.export("far", tmp_path / "set", format="lerobot").notes
    assert notes == ["channels.range is NaN in frames of 'far@1'"]
    figures = json.loads((tmp_path / "set/meta/stats.json").read_text())["channels.range"]
    assert figures["mean"] == figures["max"] == [2]
    assert pq.read_table(tmp_path / "set/meta/tasks.parquet")["task"].to_pylist() == ["far"]


@pytest.mark.parametrize("with_joints", [False, True])
def test_one_orientation_has_one_quaternion_in_all_episodes(tmp_path, with_joints):
    demo = reach([*HOME, *DOWN])
    if with_joints:
        demo = demo.replace(joints=np.zeros((len(demo), 7)))
    with open_library(tmp_path / "home") as library:
        for sign in 1, -1, (-1) ** (np.arange(len(demo))[:, None] // 7):
            library.import_demo(demo.replace(quat_xyzw=sign * demo.quat_xyzw), "reach")
        library.export("reach", tmp_path / "set", format="lerobot")
    data = columns(tmp_path / "set")
    for key in ["tool_pose"] if with_joints else ["observation.state", "action"]:
        assert (data[key][:, 3:7] @ demo.quat_xyzw[0] > 0.9).all()
