import math
import os

import numpy as np
import pytest
from tracker_rig import SimulatedRig, cell_with

from hilctl import Trajectory, write_demo
from hilctl.drivers.trackers import pedal
from hilctl.drivers.trackers.driver import DeviceClock, Frame, Tracker
from hilctl.drivers.trackers.host import TrackerHost
from hilctl.drivers.trackers.pairing import load_pairing
from hilctl.errors import ConfigError, InputError, RefusedError
from hilctl.messages.trackers import Body, Calibrate, Calibration, DescribeTracker, ReadBody

HAND = {"hand": [0.3, 0.2, 1.0]}


class OwnTracker(Tracker):
    up, unit = "y", 0.01

    def __init__(self, setup, options):
        self.body, self.space = Body((10, 20, 30), (0, 0.6, 0, 0.8), True), "first"

    def poll(self, now):
        return [Frame(now, {"wand": self.body}, self.space)]

    def silence(self):
        return "never"


@pytest.fixture
def own(home):
    return lambda: TrackerHost(cell_with(f"{__name__}:OwnTracker"), "t", home)


def test_a_driver_of_ones_own_is_converted_to_metres_and_z_up(own):
    [poses] = own().step(1.0)
    assert poses.find("t/wand") == Body(pytest.approx((0.1, -0.3, 0.2)), (0, 0, 0.6, 0.8), True)
    assert not (poses.aligned or poses.calibrated)


@pytest.mark.parametrize(
    "pose", [((math.nan, 0, 0), (0, 0, 0, 1)), ((1e9, 0, 0), (0, 0, 0, 1)), ((0, 0, 0), (0, 0, 0, 0))]
)
def test_numbers_that_are_no_pose_are_not_valid(own, pose):
    host = own()
    host.driver.body = Body(*pose, True, {"grip": math.nan})
    assert host.step(1.0)[0].bodies["wand"] == Body((0, 0, 0), (0, 0, 0, 1), False, {"grip": 0})


def test_a_recentre_ends_a_stored_calibration_for_good_but_keeps_its_file(own, home):
    host = own()
    host.step(1.0)
    host.handle(
        Calibrate("t", Calibration((1, 0, 0, 0, 0, 0, 1), {}), host.handle(ReadBody("t", "wand")).space)
    )
    assert own().step(1.0)[0].bodies["wand"].position[0] == pytest.approx(1.1)
    host.driver.space = "second"
    assert not host.step(2.0)[0].aligned
    assert not own().step(1.0)[0].aligned
    assert [path.suffix for path in (home / "calibration").iterdir()] == [".old"]


@pytest.mark.parametrize(
    ("driver", "options", "message"),
    [
        ("optitrak", {}, "give one of .*optitrack"),
        ("no.such:Thing", {}, "cannot be loaded"),
        ("pathlib:Path", {}, "not a tracker's driver"),
        ("sim-tracker", {"nois": 1}, "unknown field `nois`.*noise"),
        ("sim-tracker", {"rate": 0}, r">= 10.*rate"),
        ("optitrack", {"multicast": "127.0.0.1"}, "give the group"),
    ],
)
def test_a_wrong_driver_or_option_is_named(home, driver, options, message):
    with pytest.raises(ConfigError, match=message):
        TrackerHost(cell_with(driver, **options), "t", home)


def test_silence_is_published_with_its_cause_until_the_source_returns(home):
    rig = SimulatedRig(home, bodies=HAND)
    rig.hand.unplug()
    rig.sleep(1)
    assert 3 <= sum("unplugged" in (poses.problem or "") for poses in rig.frames) <= 5
    assert "unplugged" in rig.ask(DescribeTracker("t")).problem
    with pytest.raises(RefusedError, match="unplugged"):
        rig.ask(ReadBody("t", "hand"))
    rig.hand.plug_in()
    assert rig.frames[-1].problem is None
    assert rig.ask(DescribeTracker("t")).bodies == {"hand": True}
    assert [poses.seq for poses in rig.frames] == list(range(1, len(rig.frames) + 1))


def test_the_simulated_tracker_plays_a_file_with_noise_delay_and_dropouts(home, tmp_path):
    write_demo(tmp_path / "line.csv", Trajectory([5, 7], [[0, 0, 0], [1, 0, 0]], [[0, 0, 0, 1]] * 2))
    faults = {"noise": 0.001, "delay": 0.04, "dropouts": [[0.5, 0.2]]}
    rig = SimulatedRig(home, bodies={"hand": str(tmp_path / "line.csv")}, rate=100, **faults)
    rig.sleep(1.5)
    t = np.array([poses.stamp for poses in rig.frames]) - rig.frames[0].stamp
    x, valid = np.array([(p.bodies["hand"].position[0], p.bodies["hand"].valid) for p in rig.frames]).T
    assert np.std((x - t / 2)[valid == 1]) == pytest.approx(0.001, rel=0.2)
    assert t[valid == 0] == pytest.approx(np.arange(50, 70) / 100)
    assert 0.04 <= rig.time - rig.frames[-1].stamp < 0.051


@pytest.mark.parametrize("stroke", [(0.05, 0, 0), (0.16, 0, 0.3)])
def test_a_short_or_steep_stroke_aligns_nothing(home, stroke):
    rig = SimulatedRig(home, bodies=HAND, frame=[0, 0, 0])
    rig.hand.press("align")
    rig.hand.move(stroke, seconds=0.1)
    rig.hand.release("align")
    assert not rig.frames[-1].aligned


def test_a_pedal_is_the_clutch_of_a_wand_and_unplugging_it_lets_go(home, tmp_path):
    os.mkfifo(device := tmp_path / "pedal")
    wire = os.open(device, os.O_RDWR)
    rig = SimulatedRig(home, bodies=HAND, pedal={"device": str(device), "body": "hand", "keys": {"grip": 48}})

    def engaged_after(*events):
        os.write(wire, b"".join(pedal.EVENT.pack(0, 0, *event) for event in events))
        rig.sleep(0.05)
        return rig.tool.teleop.engaged

    assert not engaged_after((1, 30, 1))
    assert engaged_after((1, 48, 1), (0, 0, 0))
    assert engaged_after((1, 48, 2))
    assert not engaged_after((1, 48, 0))
    assert engaged_after((1, 48, 1))
    os.close(wire)
    rig.sleep(0.05)
    assert not rig.tool.teleop.engaged
    assert "plug it in" in rig.ask(DescribeTracker("t")).problem


@pytest.mark.parametrize(
    ("device", "body", "words"),
    [("pedal", "hnad", "'hnad', but the tracker shows only ['hand']"), ("absent", "hand", "plug it in")],
)
def test_a_pedal_that_can_do_nothing_says_why_once(home, tmp_path, caplog, device, body, words):
    os.mkfifo(tmp_path / "pedal")
    with (tmp_path / "pedal").open("r+b", buffering=0):
        options = {"device": str(tmp_path / device), "body": body, "keys": {"grip": 48}}
        rig = SimulatedRig(home, bodies=HAND, pedal=options)
        rig.sleep(0.05)
    assert words in rig.ask(DescribeTracker("t")).problem
    assert caplog.text.count(words) == 1


def test_a_frame_that_was_held_up_keeps_its_capture_time_and_a_restarted_clock_is_followed():
    clock = DeviceClock()
    frames = [(50.0, 1.005), (50.1, 1.101), (50.2, 1.6), (50.3, 1.601), (0.0, 2.0), (0.1, 2.1)]
    assert [clock.stamp(*frame) for frame in frames] == pytest.approx(
        [1.005, 1.101, 1.201, 1.301, 2, 2.1], abs=2e-4
    )


def test_a_pairing_that_is_not_text_is_refused_by_name(tmp_path):
    (path := tmp_path / "vr.json").write_bytes(b'{"version": 1, "secret": "\xff"}')
    with pytest.raises(InputError, match=r"vr\.json is not a pairing"):
        load_pairing(path)
