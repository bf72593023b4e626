import struct
import time
from collections import deque
from importlib.util import find_spec

import numpy as np
import pytest
import tracker_servers as servers
from tracker_rig import LiveRig, assert_the_tool_copies, hand_poses

from hilctl.drivers.trackers import streaming
from hilctl.errors import ConfigError
from hilctl.messages.trackers import Calibrate, Calibration, ReadBody

pytestmark = pytest.mark.mocap

Y_UP = [(1, 0, 0), (0, 0, -1), (0, 1, 0)]
Z_UP = np.eye(3)
SYSTEMS = {
    "optitrack": (servers.Motive, Y_UP),
    "qualisys": (servers.QTM, Z_UP),
    "vicon": (servers.Vicon, Z_UP),
    "vrpn": (servers.VRPN, Z_UP),
}
STILL = (0, 0, 0, 0, 0, 0, 1)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(streaming, "RETRY", 0.05)


@pytest.fixture(autouse=True)
def vicon_extra(request):
    driver = getattr(request.node, "callspec", None) and request.node.callspec.params.get("driver")
    if driver in ("vicon", "vrpn") and not find_spec("motioncapture"):
        pytest.skip("motioncapture is not installed: uv sync --extra vicon")


def tracked(name):
    return lambda poses: name in poses.bodies and poses.bodies[name].valid


def copies_the_hand(rig, server, axes):
    rig.until(tracked("wand"))
    rig.host.handle(Calibrate("t", Calibration(STILL, {}), rig.host.handle(ReadBody("t", "wand")).space))
    assert_the_tool_copies(rig, "wand", lambda pose: server.bodies.update(wand=pose), hand_poses(*axes))


@pytest.mark.parametrize("driver", SYSTEMS)
def test_a_system_moves_the_tool_like_the_hand_loses_a_hidden_body_and_comes_back(home, driver, monkeypatch):
    monkeypatch.setattr(streaming, "TIMEOUT", 0.3)
    kind, axes = SYSTEMS[driver]
    bodies = {"cup": STILL, "wand": hand_poses(*axes)[0]}
    with kind(bodies) as server, LiveRig(home, driver, "127.0.0.1", port=server.port) as rig:
        copies_the_hand(rig, server, axes)
        bodies["wand"] = None
        before = rig.until(lambda poses: tracked("cup")(poses) and not tracked("wand")(poses))
        assert time.monotonic() - 5 < before.stamp <= time.monotonic()

        server.__exit__()
        silent = rig.until(lambda poses: f"127.0.0.1:{server.port}" in (poses.problem or ""))
        assert "check the address" in silent.problem and "()" not in silent.problem
        assert not silent.bodies
        with kind(bodies, server.port):
            after = rig.until(tracked("cup"))
        assert after.calibrated
        assert after.origin != before.origin


@pytest.mark.parametrize(("driver", "up", "axes"), [("optitrack", "z", Z_UP), ("vrpn", "y", Y_UP)])
def test_the_other_up_axis(home, driver, up, axes):
    with (
        SYSTEMS[driver][0]({"wand": hand_poses(*axes)[0]}) as server,
        LiveRig(home, driver, "127.0.0.1", port=server.port, up=up) as rig,
    ):
        copies_the_hand(rig, server, axes)


# As `sForcePlateDescription` in the NatNet SDK: size, origin, calibration, four corners, and then channels.
FORCE_PLATE = struct.pack("<I4s5f144f12f3I", 1, b"A17", *[0.4] * 161, 2, 0, 2) + b"Fx\0Fz\0"
DEVICE = struct.pack("<I4s3s3I", 2, b"EMG", b"B4", 1, 0, 1) + b"biceps\0"


@pytest.mark.parametrize(
    ("version", "others"),
    [((3, 0), [(3, FORCE_PLATE), (4, DEVICE)]), ((4, 1), [(3, FORCE_PLATE), (99, b"of a later Motive")])],
)
def test_the_bodies_arrive_whatever_else_motive_describes(home, version, others):
    with (
        servers.Motive({"cup": STILL, "wand": (1, *STILL[1:])}, version=version, others=others) as server,
        LiveRig(home, "optitrack", "127.0.0.1", port=server.port) as rig,
    ):
        bodies = rig.until(tracked("wand")).bodies
    assert {name: body.position[0] for name, body in bodies.items()} == {"cup": 0, "wand": 1}


def test_a_real_natnet_capture_goes_through_the_real_client(home, data):
    folder = data / "mocap" / "natnet3"
    info = bytearray((folder / "serverinfo_packet_v3.bin").read_bytes())
    info[278:283] = bytes(5)  # the multicast group that it announces
    packets = [p for p in servers.udp_payloads((folder / "traffic.pcapng").read_bytes()) if p[:2] == b"\7\0"]
    descriptions = (folder / "modeldef_packet_v3.bin").read_bytes()
    replay = deque()
    with (
        servers.Motive({}, info=info, descriptions=descriptions, replay=replay) as server,
        LiveRig(home, "optitrack", "127.0.0.1", port=server.port) as rig,
    ):
        for sent in range(0, 518, 37):  # no more at once than the socket of a stalled client holds
            replay.extend(packets[sent : sent + 37])
            rig.until(lambda _, sent=sent: sum(bool(poses.bodies) for poses in rig.frames) >= sent + 37)
    bodies = [poses.bodies["RaceQuad"] for poses in rig.frames if poses.bodies]
    assert len(packets) == len(bodies) == 518
    for packet, body in zip(packets, bodies, strict=True):
        rigid_bodies = packet.index(struct.pack("<II", 1, 2), 8)
        x, y, z, qx, qy, qz, qw = struct.unpack_from("<7f", packet, rigid_bodies + 8)
        assert body.valid
        assert body.position + body.quat_xyzw == pytest.approx((x, -z, y, qx, -qz, qy, qw), abs=1e-6)
    assert server.requests.count(10) < 50, "keep-alives flood the server"


@pytest.mark.parametrize(
    ("driver", "advice"), [("optitrack", "Local Interface"), ("qualisys", "start a preview")]
)
def test_a_server_that_answers_but_sends_no_frames_is_told_from_a_dead_one(home, driver, advice):
    with (
        SYSTEMS[driver][0]({"wand": STILL}) as server,
        LiveRig(home, driver, "127.0.0.1", port=server.port) as rig,
    ):
        rig.until(tracked("wand"))
        server.streaming = False
        rig.until(lambda poses: advice in (poses.problem or ""))
        server.streaming = True
        rig.until(tracked("wand"))


@pytest.mark.parametrize("driver", ["optitrack", "qualisys"])
def test_a_body_that_is_added_later_never_passes_for_another(home, driver):
    wand = (1, 0, 0, 0, 0, 0, 1)
    with (
        SYSTEMS[driver][0]({"wand": wand}) as server,
        LiveRig(home, driver, "127.0.0.1", port=server.port) as rig,
    ):
        rig.until(tracked("wand"))
        # Motive's bodies keep their ids; QTM's are known only by their place in the list.
        server.bodies = (
            {"wand": wand, "cup": STILL} if driver == "optitrack" else {"cup": STILL, "wand": wand}
        )
        rig.until(tracked("cup"))
    assert {poses.bodies["wand"].position[0] for poses in rig.frames if poses.bodies} == {1}


def test_qtm_with_another_up_axis_is_refused(home, monkeypatch):
    monkeypatch.setattr(servers.QTM, "upwards", "+Y")
    with (
        servers.QTM({"wand": STILL}) as server,
        LiveRig(home, "qualisys", "127.0.0.1", port=server.port) as rig,
    ):
        rig.until(lambda poses: "+Y upwards" in (poses.problem or ""))
    assert not any(poses.bodies for poses in rig.frames)


def test_a_wrong_interface_is_not_blamed_on_motive(home):
    with (
        servers.Motive({}) as server,
        LiveRig(home, "optitrack", "127.0.0.1", port=server.port, interface="::1") as rig,
    ):
        rig.until(lambda poses: "`interface` must be" in (poses.problem or ""))


@pytest.mark.parametrize("driver", SYSTEMS)
@pytest.mark.parametrize(("host", "words"), [(None, "is missing"), ("127.0..1", ".* is no address")])
def test_a_missing_or_mistyped_address_is_named(home, driver, host, words):
    with pytest.raises(ConfigError, match=rf"trackers\.t\.host {words}"):
        LiveRig(home, driver, host)
