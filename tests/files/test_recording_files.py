import signal
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from files.motions import assert_same, motion, record
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from hilctl import read_demo, write_demo
from hilctl.errors import HilctlError, InputError
from hilctl.files.recording import RecordingWriter, summarize
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.teach.recording.stream_writer import StreamWriter

TAKE = motion(450, rate=1000, start=1_800_000_000)
LEVEL = (0, 0, 0, 1)
RECORDER = """
import os, resource, signal, sys
from hilctl import HilctlError
from hilctl.files.recording import RecordingWriter
from hilctl.messages.arm import ArmState
from hilctl.teach.recording.stream_writer import StreamWriter

writer = StreamWriter(RecordingWriter(sys.argv[1], {}), 0.0)
if sys.argv[2] == "full":
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
try:
    for i in range(1290):
        writer.add({"state": [ArmState(i, i / 1000, 0, [], [], (i, 0, 0), (0, 0, 0, 1), ())]})
        if i % 100 == 0:
            writer.flush()
except HilctlError as error:
    writer.close()
    print(i + 1, error)
else:
    print(i + 1, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "take.mcap"


def save(path, demo, metadata=None):
    with closing(RecordingWriter(path, metadata)) as writer:
        record(writer, demo)


def state(t, position, quat=(), gripper=None):
    return ArmState(0, t, 0, [], [], position, quat, (), gripper)


def test_a_take_reads_back_exactly(path):
    save(path, TAKE, {"source": "arm"})
    assert_same(read_demo(path), TAKE, atol=0)
    summary = summarize(path)
    assert (summary.metadata, summary.finished) == ({"source": "arm"}, True)
    assert summary.duration == pytest.approx(TAKE.duration)


def test_other_readers_see_standard_messages(path):
    save(path, TAKE)
    standard = get_typestore(Stores.ROS2_HUMBLE)
    with AnyReader([path]) as reader:
        assert [c.msgcount for c in reader.connections] == [len(TAKE)] * 4
        for kind in (c.msgtype for c in reader.connections):
            assert reader.typestore.hash_rihs01(kind) == standard.hash_rihs01(kind)
    with path.open("rb") as file:
        poses = make_reader(file, validate_crcs=True).iter_messages(["/tool/pose"])
        assert [message.sequence for _, _, message in poses] == list(range(len(TAKE)))
    # Naming topics reads message by message, through rosbags.
    assert_same(read_demo(path, topic="/tool/pose,/joint_states,/gripper/width,/tool/wrench"), TAKE, atol=0)


@pytest.mark.parametrize("fault", ["killed", "full"])
def test_a_fault_loses_at_most_the_last_fifth_of_a_second(path, fault):
    child = subprocess.run([sys.executable, "-c", RECORDER, path, fault], capture_output=True, text=True)
    added, *message = child.stdout.split(maxsplit=1)
    if fault == "killed":
        assert child.returncode == -signal.SIGKILL
    else:
        assert (child.returncode, child.stderr) == (0, "")
        assert "the recording stopped" in message[0]
    kept = read_demo(path).position[:, 0]
    assert kept.tolist() == list(range(len(kept)))
    assert int(added) - 200 <= len(kept) <= int(added)
    assert not summarize(path).finished


def test_lost_wild_and_late_channels(path):
    with closing(StreamWriter(RecordingWriter(path), 0.0)) as writer:
        writer.add({"state": [state(0.0, [np.nan] * 3)]})
        writer.flush()
        writer.add({"state": [state(0.2, (1, 2, 3), LEVEL), state(0.4, (np.inf, 2, 3), (0, 0, 0, 0), 0.05)]})
        writer.flush()
        writer.add({"state": [state(0.3, (1, 2, 3), LEVEL), state(0.5, (1, 2), LEVEL)]})
    demo = read_demo(path)
    assert demo.t.tolist() == [0, 0.2, 0.4, 0.4, 0.5]
    np.testing.assert_array_equal(demo.position[:, 0], [np.nan, 1, np.nan, 1, np.nan])
    np.testing.assert_array_equal(demo.quat_xyzw[:, 3], [np.nan, 1, np.nan, 1, 1])
    np.testing.assert_array_equal(demo.gripper, [np.nan, np.nan, 0.05, np.nan, np.nan])


def test_each_stream_keeps_its_rate_and_is_held_at_the_arms_stamps(path):
    setpoints = [Setpoint(0, t, 0, 0, [t], [], [], phase=t) for t in (10.11, 10.31)]
    with closing(StreamWriter(RecordingWriter(path), 10.0)) as writer:
        writer.add({"setpoint": setpoints, "state": [state(10 + i / 10, (i + 1, 0, 0)) for i in range(5)]})
    np.testing.assert_array_equal(read_demo(path)["phase"], [np.nan, 10.11, 10.11, 10.31, 10.31])
    with AnyReader([path]) as reader:
        connections = [c for c in reader.connections if c.topic == "/channels/phase"]
        seen = [
            (ns, reader.deserialize(data, c.msgtype).data) for c, ns, data in reader.messages(connections)
        ]
    assert seen == [(110_000_000, 10.11), (310_000_000, 10.31)]


def test_other_readers_see_the_frame_of_a_relative_take(path):
    write_demo(path, TAKE.replace(relative_to="mocap/cup"))
    with AnyReader([path]) as reader:
        frames = {reader.deserialize(data, c.msgtype).header.frame_id for c, _, data in reader.messages()}
    assert frames == {"mocap/cup"}


def test_memory_does_not_grow_with_the_take(path):
    with closing(RecordingWriter(path)) as writer:

        def add(chunks):
            for _ in range(chunks):
                writer.append(np.zeros(1), {"position": np.ones((1, 3))})

        add(3200)
        tracemalloc.start()
        add(100)
        before, _ = tracemalloc.get_traced_memory()
        add(500)
        after, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert after - before < 20_000
    with AnyReader([path]) as reader:
        assert sum(1 for _ in reader.messages()) == 3800


def test_a_recording_never_replaces_a_file(path):
    path.write_text("precious")
    with pytest.raises(HilctlError, match="exists"):
        RecordingWriter(path)
    assert path.read_text() == "precious"


def test_a_newer_recording_is_refused(path):
    write_demo(path, TAKE)
    path.write_bytes(path.read_bytes().replace(b"hilctl recording 2", b"hilctl recording 3"))
    with pytest.raises(InputError, match=r"take\.mcap.*format 3.*upgrade"):
        read_demo(path)
