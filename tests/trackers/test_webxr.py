import base64
import io
import json
import ssl
import time
from http.client import HTTPConnection, HTTPSConnection
from itertools import filterfalse
from urllib.parse import urlsplit

import pytest
from browser import chromium
from matplotlib.image import imread
from scipy.spatial.transform import Rotation
from tracker_headset import FORWARD_LEFT_UP, Headset
from tracker_rig import LiveRig, Tool, assert_the_tool_copies, hand_poses
from websockets import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from hilctl.errors import ConfigError, InputError
from hilctl.messages.control import Status
from hilctl.messages.teach import TakeState
from hilctl.messages.trackers import DescribeTracker

pytestmark = pytest.mark.webxr


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class StandInCell:
    """As much of a link as the headset's display uses."""

    def __init__(self):
        self.status, self.state = Status(mode="teleop"), TakeState()

    def subscribe(self, topic):
        return self

    def take(self, timeout):
        time.sleep(0.02)
        return [self.status]

    def ask(self, request):
        return self.state

    def close(self):
        pass


def link_of(rig):
    return rig.host.handle(DescribeTracker("t")).links[0]


def tracked(poses):
    return "right" in poses.bodies and poses.bodies["right"].valid


def stalled(poses):
    """The host's word on a quarter of a second without frames, which a busy machine can cause."""
    return "sends nothing" in (poses.problem or "")


def test_over_https_the_tool_copies_a_hand_that_faces_any_way(browser, home):
    facing = Rotation.from_rotvec([0, 2.0, 0]).apply(FORWARD_LEFT_UP)
    poses = hand_poses(*facing)
    with LiveRig(home, "webxr", "127.0.0.1") as rig, Headset(browser, link_of(rig)).start() as headset:
        assert link_of(rig).startswith("https://127.0.0.1:")
        assert not rig.until(tracked).aligned
        headset.align(facing[0])

        def show(pose):
            # The page reports the grip, which lies at an offset from the emulator's handle.
            headset.run(
                """async (p) => {
                  const offset = IWER.metaQuest3.controllerConfig.layout.right.gripOffsetMatrix;
                  const grip = new XRRigidTransform(
                    {x: p[0], y: p[1], z: p[2]}, {x: p[3], y: p[4], z: p[5], w: p[6]});
                  const m = DOMMatrix.fromFloat32Array(grip.matrix).multiply(new DOMMatrix(offset).inverse());
                  const w = Math.sqrt(1 + m.m11 + m.m22 + m.m33) / 2;
                  hand.position.set(m.m41, m.m42, m.m43);
                  const axis = [m.m23 - m.m32, m.m31 - m.m13, m.m12 - m.m21];
                  hand.quaternion.set(...axis.map((x) => x / 4 / w), w);
                  await frames(3);
                }""",
                list(pose),
            )
            moment = time.monotonic()
            rig.until(lambda poses: poses.stamp > moment)

        assert_the_tool_copies(rig, "right", show, poses)
        assert {urlsplit(url).netloc for url in headset.requests} == {urlsplit(link_of(rig)).netloc}


MISHAPS = {
    "device.position.set(0.4, 1.6, 0.3); device.recenter()": ("", "recentred"),
    "guessing = true": ("guessing = false", "not tracked"),
    "device.updateVisibilityState('visible-blurred')": (
        "device.updateVisibilityState('visible')",
        "not tracked",
    ),
    "device.updateVisibilityState('hidden')": ("device.updateVisibilityState('visible')", "not tracked"),
    "device.activeSession.end()": ("", "not tracked"),
}


def test_every_mishap_with_the_grip_held_releases_the_clutch_and_moves_nothing(browser, home):
    with LiveRig(home, "webxr") as rig, Headset(browser, link_of(rig)).start() as headset:
        for mishap, (cure, reason) in MISHAPS.items():
            headset.release("grip")
            if not rig.until(tracked).aligned:
                headset.align()
            rig.until(
                lambda poses: poses.aligned and tracked(poses) and not poses.bodies["right"].buttons["grip"]
            )
            first = len(rig.frames) - 1
            headset.press("grip")
            held = rig.until(lambda poses: tracked(poses) and poses.bodies["right"].buttons["grip"])
            headset.run(f"{mishap}; 0")
            rig.until(
                lambda poses, held=held: poses.origin != held.origin or not (tracked(poses) or stalled(poses))
            )
            if "Visibility" in mishap:
                rig.until(lambda poses: "page is hidden" in (poses.problem or ""))
            if cure:
                headset.run(cure)
                rig.until(tracked)

            # Replayed at an even pace, so that a busy machine cannot be what releases the clutch.
            tool, engaged = Tool(), False
            for i, poses in enumerate(filterfalse(stalled, rig.frames[first:])):
                poses.stamp = i / 60
                tool.tick(poses.stamp, [poses])
                engaged |= tool.teleop.engaged
            assert engaged
            assert not tool.teleop.engaged
            assert reason in tool.teleop.released_because or "lined up" in tool.teleop.released_because
            assert abs(tool.moved()).max() < 1e-6
        rig.until(lambda poses: "no headset is connected" in (poses.problem or ""))


def picture(headset):
    url = headset.run("frames(2).then(() => device.appCanvas.toDataURL())")
    return imread(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def test_the_headset_shows_the_state_draws_the_take_and_pulses_at_a_limit(browser, home):
    def pixels(colour):
        return (abs(picture(headset)[..., :3] - colour).max(axis=2) < 0.05).sum()

    path, following = (1, 0.6, 0), (0.06, 0.42, 0.25)
    cell = StandInCell()
    with LiveRig(home, "webxr", link=cell) as rig, Headset(browser, link_of(rig)).start() as headset:
        rig.until(lambda _: "Hold Align" in headset.state)
        headset.align()
        rig.until(lambda _: "Hold the grip" in headset.state)
        assert pixels(path) == pixels(following) == 0

        cell.status = Status(mode="teleop", clutch=True)
        cell.state = TakeState(id=1, name="<b>pour</b>", stage="recording", seconds=2)
        rig.until(lambda _: "Following\nRecording <b>pour</b>: 2 s" in headset.state)
        headset.glide((-0.4, 0.1, 0), 0.3)
        assert pixels(path) > 100
        assert pixels(following) > 100
        assert 1 not in headset.run("pulses")

        cell.status = Status(mode="teleop", clutch=True, limit="the table")
        rig.until(lambda _: "At a limit: the table" in headset.state and 1 in headset.run("pulses"))
        cell.status = Status(mode="fault", fault="the arm hit something")
        rig.until(lambda _: "Fault\nthe arm hit something" in headset.state)


def test_a_phone_is_a_body_with_buttons_on_its_screen(browser, home):
    def grip(value):
        return lambda poses: "phone" in poses.bodies and poses.bodies["phone"].buttons["grip"] == value

    with LiveRig(home, "webxr") as rig, Headset(browser, link_of(rig), True, (360, 480)).start() as phone:
        phone.run("device.position.set(0.1, 1.2, -0.3); device.canvasContainer.style.pointerEvents = 'none'")
        phone.run("document.getElementById('overlay').style.zIndex = 10000")
        rig.until(grip(0))
        phone.page.hover("[data-button=grip]")
        phone.page.mouse.down()
        assert rig.until(grip(1)).bodies["phone"].position == pytest.approx((0.1, 0.3, 1.2))
        phone.page.mouse.move(5, 5)
        rig.until(grip(0))


def test_the_page_says_why_it_is_refused(browser, home):
    with LiveRig(home, "webxr") as rig:
        with Headset(browser, link_of(rig) + "x") as stranger:
            stranger.page.wait_for_selector("text=Not paired")
            assert stranger.page.is_disabled("#start")
        with open_socket(link_of(rig)) as operator, Headset(browser, link_of(rig)) as second:
            second.page.wait_for_selector("text=Another headset has control")
            operator.close()
            second.start()
            rig.until(tracked)


def open_socket(link, secret=None, **options):
    url = urlsplit(link)
    options.setdefault("origin", f"{url.scheme}://{url.netloc}")
    secret = url.fragment if secret is None else secret
    address = f"ws://{url.netloc}/poses?{secret}"
    return connect(address, proxy=None, max_queue=None, **options)


def pose_message(stamp):
    body = {"position": [0, 1, 0], "quat_xyzw": [0, 0, 0, 1], "valid": True}
    return json.dumps({"stamp": stamp, "space": "a", "visible": True, "bodies": {"right": body}})


@pytest.mark.parametrize(
    "wrong", [{"secret": ""}, {"secret": "a" * 16}, {"origin": None}, {"origin": "http://localhost:1"}]
)
def test_poses_take_the_secret_and_our_own_origin(home, wrong):
    with LiveRig(home, "webxr") as rig, pytest.raises(InvalidStatus, match="403"):
        open_socket(link_of(rig), **wrong)


def test_one_operator_at_a_time_and_garbage_ends_a_connection(home):
    with LiveRig(home, "webxr") as rig:
        with open_socket(link_of(rig)) as first:
            first.recv()
            with pytest.raises(InvalidStatus, match="409"):
                open_socket(link_of(rig))
            sent = time.monotonic() - 0.5
            first.send(pose_message(sent))
            assert rig.until(tracked).stamp == sent
            first.send('{"stamp": "now"}')
            with pytest.raises(ConnectionClosed, match="Reload"):
                list(first)
        rig.until(lambda poses: "no headset" in (poses.problem or ""))
        with open_socket(link_of(rig)) as second:
            second.send(pose_message(time.monotonic() + 100))
            assert rig.until(tracked).stamp <= time.monotonic()


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [("/", None, 200), ("/", "elsewhere.example", 403), ("/../webxr.py", None, 404), ("/poses", None, 403)],
)
def test_only_the_page_is_served_and_it_holds_no_secret(home, path, host, status):
    with LiveRig(home, "webxr") as rig:
        url = urlsplit(link_of(rig))
        client = HTTPConnection("127.0.0.1", url.port)
        client.request("GET", path, headers={"Host": host or url.netloc})
        response = client.getresponse()
        assert response.status == status
        assert url.fragment not in response.read().decode()


def test_the_link_and_the_certificate_last_and_are_private(home):
    with LiveRig(home, "webxr", "127.0.0.1") as rig:
        first = rig.host.handle(DescribeTracker("t"))
    assert "█" in first.qr
    assert {path.stat().st_mode & 0o777 for path in (home / "vr").iterdir()} == {0o600}
    with LiveRig(home, "webxr", "127.0.0.1") as rig:
        assert rig.host.handle(DescribeTracker("t")) == first
        trust = ssl.create_default_context(cafile=next((home / "vr").glob("*.pem")))
        client = HTTPSConnection(urlsplit(first.links[0]).netloc, context=trust)
        client.request("GET", "/")
        assert client.getresponse().status == 200
    (home / "vr/t.json").write_text("{}")
    with pytest.raises(InputError, match=r"t\.json is not a pairing"):
        LiveRig(home, "webxr")


def test_a_port_that_is_taken_is_named(home, tmp_path):
    with LiveRig(home, "webxr") as rig, pytest.raises(ConfigError, match="already in use"):
        LiveRig(tmp_path, "webxr", port=urlsplit(link_of(rig)).port)


def test_a_mistyped_address_is_named_and_gets_no_certificate(home):
    with pytest.raises(ConfigError, match=r"host is '127\.0\.\.1', which is no address"):
        LiveRig(home, "webxr", "127.0..1")
    assert not (home / "vr").exists()
