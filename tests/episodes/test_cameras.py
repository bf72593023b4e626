"""Cameras and their pictures in takes, in simulated time."""

import numpy as np
import pytest
from filming import facing, filmed_cell, lag, marker_offset, need_cameras
from mcap.reader import make_reader

from hilctl.cellfile import parse_cell
from hilctl.drivers.sim import simulate
from hilctl.errors import ConfigError, DeviceError, InputError, NotFoundError

need_cameras()
HOME = (0.3069, 0.0, 0.4869)


@pytest.fixture
def cell(home):
    with simulate(filmed_cell(size=(320, 240), front=facing(HOME)), home) as cell:
        yield cell


def test_a_moving_marker_shows_that_pictures_and_states_agree(cell):
    with cell.record("sway", guide=False, countdown=0) as take:
        for y in 0.15, -0.15:
            cell.move_by((0, y, 0), speed=0.25).wait()
    demo, video = cell.demo("sway"), cell.videos("sway")["front"]
    assert take.state.notes == []
    assert np.diff(video.t) == pytest.approx(1 / 30, abs=0.0011) and video.t[-1] > demo.t[-1] - 0.05
    seen = np.array([marker_offset(image) for image in video])
    true = np.interp(video.t, demo.t, demo.position[:, 1])
    speed = np.gradient(true, video.t)
    assert abs(lag(seen, true, speed)) < 0.002
    assert lag(seen[:-1], true[1:], speed[1:]) == pytest.approx(1 / 30, abs=0.003)  # so it could tell


def test_the_scene_is_drawn_as_it_changes(cell):
    def coloured_rows():
        image = cell.picture("front").astype(int)[:, :120]
        return np.flatnonzero((np.ptp(image, axis=-1) > 60).any(axis=1))

    assert not coloured_rows().size
    cell.scene.add("shelf", (0.1, 0.1, 0.02), (0.3, -0.3, 0.3))
    cell.sleep(0.2)
    shelf = coloured_rows()
    cell.scene.add("cup", (0.04, 0.04, 0.04), (0.3, -0.3, 0.8), mass=0.1)
    cell.sleep(0.15)
    falling = coloured_rows()
    cell.sleep(0.6)
    assert falling[0] + 50 < coloured_rows()[0] < shelf[0]
    with pytest.raises(NotFoundError, match="it has front"):
        cell.picture("back")


def test_a_gap_is_reported_and_the_take_goes_on(cell, monkeypatch):
    driver = cell.link.cameras["front"].driver
    read = driver.read
    with cell.record("wait", countdown=0) as take:
        cell.sleep(0.2)
        monkeypatch.setattr(driver, "read", lambda: read() and None)
        cell.sleep(0.1)
        monkeypatch.setattr(driver, "read", read)
        cell.sleep(0.2)
        assert take.refresh().silent_cameras == []
        monkeypatch.setattr(driver, "read", lambda: None)
        cell.sleep(0.7)
        assert take.refresh().silent_cameras == ["front"]
        with pytest.raises(DeviceError, match=r"no picture for 0\.7 s"):
            cell.picture("front")
    short, long = take.state.notes
    assert "front gave no picture for 0.13 s" in short and "no picture for 0.7" in long
    assert take.state.samples == 1200


def test_a_video_is_plain_mcap_and_survives_being_cut_short(cell, home):
    cell.record("wait", seconds=0.5, countdown=0)
    whole, path = cell.videos("wait")["front"], home / "library/demos/wait/1/camera.front.mcap"
    with path.open("rb") as file:
        schemas = [schema.name for schema, _, _ in make_reader(file).iter_messages()]
    assert schemas == ["sensor_msgs/msg/CompressedImage"] * len(whole)
    data, counts = path.read_bytes(), []
    assert len(data) < 0.03 * len(whole) * whole[0].size
    for size in range(0, len(data), 499):
        path.write_bytes(data[:size])
        cut = cell.videos("wait")["front"]
        assert cut.packets == whole.packets[: len(cut)]
        counts.append(len(cut))
    assert sorted(counts) == counts and counts[-1] >= len(whole) - 1
    path.write_bytes(data[:9000] + bytes(8) + data[9008:])
    with pytest.raises(InputError, match="wait, camera front"):
        cell.videos("wait")


def test_pictures_go_with_their_take(cell, home):
    cell.record("wait", seconds=0.2, countdown=0)
    cell.rename("wait", "rest")
    cell.remove("rest")
    cell.restore("rest")
    assert len(cell.videos("rest")["front"]) >= 5
    take = cell.record("junk", countdown=0)
    cell.sleep(0.1)
    take.discard()
    assert len(list(home.rglob("camera.*"))) == 1


def test_noise_fits_the_bus_and_colours_come_back():
    from hilctl.bus.wire import MAX_SAMPLE
    from hilctl.files.recording.h264 import Encoder, decode

    encoder, random = Encoder(1280, 720), np.random.default_rng(0)
    flat = np.full((720, 1280, 3), (200, 90, 30), np.uint8)
    for _ in range(2):
        assert len(encoder.encode(random.integers(0, 256, flat.shape, np.uint8))) < 0.9 * MAX_SAMPLE
        assert abs(decode(encoder.encode(flat)).astype(int) - flat).max() <= 4


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("driver = 'sim-camera'\nwidth = 641", "must be even"),
        ("driver = 'sim-camera'\nfps = 0", "cameras.a.fps is 0"),
        ("driver = 'sim-camera'\noptions.look_at = [1.5, 0, 0]", "line of sight"),
        ("driver = 'sim-camera'\noptions.colour = 1", "cameras.a.options"),
    ],
)
def test_a_wrong_camera_is_named(lines, words):
    with pytest.raises(ConfigError, match=words):
        simulate(parse_cell(f"[arm]\ndriver = 'sim'\nmodel = 'fr3'\n[cameras.a]\n{lines}".encode()))
