"""Two bridges on loopback, each turned by a thread of the test, which also plays the arm's machine."""

import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import msgspec
import numpy as np
import pytest
import zmq
from cells import until
from hypothesis import given
from hypothesis import strategies as st

from hilctl.bus import Bus
from hilctl.config import ArmConfig, CellConfig, Machine, TrackerConfig
from hilctl.errors import ConfigError, NoAnswerError, PreflightError, RefusedError
from hilctl.messages import Ping
from hilctl.messages.arm import Setpoint
from hilctl.messages.control import Execute, Guide, Segment, Stop, Teleoperate
from hilctl.messages.packing import pack, unpack
from hilctl.messages.trackers import Poses
from hilctl.network import keys
from hilctl.network.bridge import HubBridge, SpokeBridge
from hilctl.network.clock import PROBES, ClockOffset
from hilctl.network.packets import Batch


class Control:
    def __init__(self):
        self.done = []

    def handle(self, request, progress):
        self.done.append(request)
        if isinstance(request, Teleoperate):
            progress("looking")
            raise PreflightError("no", (1.0, 2.0, 3.0))
        return 1 if isinstance(request, Stop) else None


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.buses = {name: Bus(folder / name) for name in ("arm", "desk")}
        for bus in self.buses.values():
            self.callback(shutil.rmtree, bus.folder, ignore_errors=True)
            self.enter_context(bus)
        self.config = CellConfig(
            arm=ArmConfig(driver="sim", model="fr3"),
            trackers={"near": TrackerConfig(driver="x"), "far": TrackerConfig(driver="x", machine="desk")},
            machines={
                name: Machine("127.0.0.1", port, keys.make_keys(bus.home).public.hex())
                for name, bus in self.buses.items()
            },
        )
        self.control, self.paused, self.resting = Control(), threading.Event(), threading.Event()
        server = self.buses["arm"].server("control")
        self.keep(lambda: server.serve(self.control, 0.01))
        hub = self.enter_context(closing(HubBridge(self.config, self.buses["arm"], "arm")))
        self.keep(lambda: self.rest() if self.paused.is_set() else hub.turn())

    def rest(self):
        self.resting.set()
        time.sleep(0.01)

    def dial(self, **changes):
        config = msgspec.structs.replace(self.config, **changes)
        spoke = self.enter_context(closing(SpokeBridge(config, self.buses["desk"], "desk")))
        self.keep(spoke.turn)
        return spoke

    def linked(self):
        try:
            return self.buses["desk"].ask(Ping("control")) is None
        except NoAnswerError:
            return False

    def keep(self, step):
        def loop():
            while not finished.is_set():
                step()

        finished = threading.Event()
        self.callback(self.enter_context(ThreadPoolExecutor(1)).submit(loop).result)
        self.callback(finished.set)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


def test_arrays_progress_and_errors_cross(rig):
    rig.dial()
    until(rig.linked)
    table, lines = np.arange(1e6), []
    leg = Segment(stage="motion", state=b"", table=pack(table), retimed=pack([]))
    rig.buses["desk"].ask(Execute(run=1, name="x", segments=[leg], interruptions=0, after=0, q=[]))
    assert np.array_equal(unpack(rig.control.done[0].segments[0].table), table)
    with pytest.raises(PreflightError) as caught:
        rig.buses["desk"].ask(Teleoperate(), lines.append)
    assert (lines, caught.value.position) == (["looking"], (1, 2, 3))


def test_of_what_was_held_up_on_the_way_only_the_stop_is_carried_out(rig, monkeypatch):
    for name, seconds in {"bridge.SILENCE": 0.6, "session.LEASE": 0.45, "requests.LEASE": 0.45}.items():
        monkeypatch.setattr(f"hilctl.network.{name}", seconds)
    rig.dial()
    until(rig.linked)
    rig.paused.set()
    until(rig.resting.is_set)
    with ThreadPoolExecutor(2) as askers:
        for asked in [askers.submit(rig.buses["desk"].ask, request) for request in (Stop(), Guide())]:
            assert isinstance(asked.exception(), NoAnswerError | RefusedError)  # the stop may overtake
    rig.paused.clear()
    until(lambda: rig.linked() and rig.control.done)
    assert {type(request) for request in rig.control.done} == {Stop}


def test_a_stop_at_the_arm_cancels_a_request_that_is_still_on_its_way(rig):
    rig.dial()
    until(rig.linked)
    rig.paused.set()
    until(rig.resting.is_set)
    with ThreadPoolExecutor(1) as asker:
        sent = threading.Event()
        asked = asker.submit(rig.buses["desk"].ask, Guide(), waiting=sent.set)
        until(sent.is_set)
        rig.buses["arm"].ask(Stop())
        rig.paused.clear()
        assert asked.exception()
    assert rig.control.done == [Stop()]


def test_a_machine_publishes_nothing_but_its_own_trackers(rig):
    spoke = rig.dial()
    until(rig.linked)
    poses, setpoints = rig.buses["arm"].subscribe("poses"), rig.buses["arm"].subscribe("setpoint")
    frames = [Poses(tracker, 1, 0.0, {}) for tracker in ("near", "nobody", "far")]
    samples = Batch(setpoint=[Setpoint(1, 0.0, 0, 0, [], [], [])], poses=frames)
    exchange = spoke._exchange
    spoke._exchange = lambda: exchange() or spoke._sessions["arm"].send(samples)
    assert {frame.tracker for frame in until(lambda: poses.take(0.1)) + poses.take(0.1)} == {"far"}
    assert not setpoints.take() and not rig.buses["arm"].folder.joinpath("setpoint.pub").exists()


@pytest.mark.parametrize("wrong", ["own key", "arm's key", "cell file"])
def test_a_machine_that_does_not_belong_is_told_why_and_moves_nothing(rig, caplog, wrong):
    if wrong == "own key":
        (rig.buses["desk"].home / keys.FILE).unlink()
        keys.make_keys(rig.buses["desk"].home)
        spoke, words = rig.dial(), "refuses this machine's key"
    elif wrong == "arm's key":
        other = msgspec.structs.replace(rig.config.machines["arm"], key=rig.config.machines["desk"].key)
        spoke, words = rig.dial(machines=rig.config.machines | {"arm": other}), "machines.arm.key"
    else:
        spoke, words = rig.dial(watchdog=1.0), "another cell file"
    until(lambda: words in caplog.text)
    with pytest.raises(NoAnswerError, match="out of reach"):
        rig.buses["desk"].ask(Guide())
    assert not spoke.ready and not rig.control.done


def test_a_client_without_curve_does_not_get_past_the_handshake(rig):
    with zmq.Context() as context, context.socket(zmq.DEALER) as line, line.get_monitor_socket() as monitor:
        line.linger, monitor.rcvtimeo, events = 0, 30_000, []
        line.connect(f"tcp://127.0.0.1:{rig.config.machines['arm'].port}")
        while zmq.EVENT_DISCONNECTED not in events:
            events.append(int.from_bytes(monitor.recv_multipart()[0][:2], "little"))
        line.disable_monitor()
    assert zmq.EVENT_HANDSHAKE_SUCCEEDED not in events


def test_a_key_is_made_once_kept_private_and_names_its_machine(rig):
    home = rig.buses["desk"].home
    assert keys.make_keys(home).public.hex() == rig.config.machines["desk"].key
    assert keys.identify(rig.config, home) == "desk"
    with pytest.raises(ConfigError, match=r"not machines\.arm\.key"):
        keys.identify(rig.config, home, "arm")
    (home / keys.FILE).chmod(0o644)
    with pytest.raises(ConfigError, match="chmod 600"):
        keys.read_keys(home)
    (home / keys.FILE).write_text('{"version": 2}')
    with pytest.raises(ConfigError, match="no key that this hilctl reads"):
        keys.make_keys(home)


delays = st.floats(0.0001, 0.3)


@given(st.floats(-1e7, 1e7), st.lists(st.tuples(delays, delays), min_size=PROBES, max_size=PROBES))
def test_the_clock_is_right_to_half_the_quickest_round_trip(offset, trips):
    clock = ClockOffset()
    for now, (out, back) in enumerate(trips):
        clock.observe(now, now + out + offset, now + out + back)
    assert abs(clock.offset - offset) <= min(map(sum, trips)) / 2 + 1e-6


def test_the_clock_follows_drift_without_reordering_stamps():
    clock, random, offsets = ClockOffset(), np.random.default_rng(0), []
    for now in np.arange(0, 600, 0.1):
        out, back = 0.002 + random.exponential(0.003, 2)
        clock.observe(now, (now + out) * (1 + 100e-6), now + out + back)
        offsets.append(clock.offset)
    assert np.abs(np.diff(offsets[PROBES:])).max() < 0.0003
    assert np.abs(offsets - np.arange(0, 600, 0.1) * 100e-6)[50:].max() < 0.002
