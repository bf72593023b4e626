"""Times import, export and recording. Exits non-zero if import misses its target.

uv run python benchmarks/file_io.py [--minutes 10]
"""

import argparse
import gc
import io
import json
import sys
import tempfile
import warnings
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from mcap.reader import NonSeekingReader
from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from stopwatch import seconds

from hilctl import Trajectory, read_demo, write_demo
from hilctl.messages.arm import ArmState
from hilctl.teach.library import Library
from hilctl.teach.recording.stream_writer import StreamWriter

TARGET = 3.0
"""Import takes less than this many times `numpy.loadtxt`."""


def motion(duration: float) -> Trajectory:
    """A 1 kHz take with every channel, noisy so that it compresses no better than a real one."""
    t = np.arange(round(duration * 1000)) / 1000
    rng = np.random.default_rng(0)
    waves = 0.3 * np.sin(np.outer(t, rng.uniform(0.2, 2, 20))) + rng.normal(0, 1e-4, (len(t), 20))
    position, turns, joints, gripper, wrench = np.split(waves, [3, 6, 13, 14], axis=1)
    quat = Rotation.from_rotvec(turns).as_quat()
    return Trajectory(t, position, quat, joints=joints, gripper=0.04 + gripper[:, 0] / 10, wrench=wrench)


def best(*jobs, repeats=3):
    """The least time that each job takes. They take turns, so that they meet the same load."""
    return np.min([[seconds(job) for job in jobs] for _ in range(repeats)], axis=0)


def import_ratio(folder: Path, library: Library, label: str, header: str, columns: list) -> float:
    path = folder / "take.csv"
    np.savetxt(path, np.column_stack(columns), "%.6f", ",", header=header, comments="")
    peer, ours = best(
        lambda: np.loadtxt(path, delimiter=",", skiprows=1), lambda: library.add_demo("take", read_demo(path))
    )
    print(f"import, {label:<21}{ours:7.3f} s   {ours / peer:.2f} times loadtxt's {peer:.3f} s")
    return ours / peer


def other_formats(folder: Path, poses: Trajectory) -> None:
    """Each beside the call of its library alone. A workbook and a C3D file get a tenth of the samples."""
    import c3d
    import h5py
    import pyarrow.parquet
    import python_calamine
    import scipy.io

    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from files.saving import SAVERS

    warnings.filterwarnings("ignore", module="c3d|python_calamine")
    loaders = {
        ".mat": scipy.io.loadmat,
        ".h5": lambda path: [array[()] for array in h5py.File(path).values()],
        ".parquet": pyarrow.parquet.read_table,
        ".json": lambda path: json.loads(path.read_bytes()),
        ".c3d": lambda path: [*c3d.Reader(io.BytesIO(path.read_bytes())).read_frames()],
        ".xlsx": lambda path: python_calamine.load_workbook(path).get_sheet_by_index(0).to_python(),
    }
    for suffix, load in loaders.items():
        demo = poses[: len(poses) // 10] if suffix in (".xlsx", ".c3d") else poses
        SAVERS[suffix](path := folder / f"other{suffix}", {"t": demo.t, **demo.channels()})
        peer, ours = best(partial(load, path), partial(read_demo, path))
        print(f"reading {len(demo):>7,} from {suffix:<8}{ours:7.3f} s   its library alone takes {peer:.3f} s")


def record(library: Library, states: list[ArmState]) -> None:
    with closing(StreamWriter(library.new_recording("live", {})[1], 0.0)) as writer:
        for start in range(0, len(states), 100):
            writer.add({"state": states[start : start + 100]})
            writer.flush()


def one_by_one(path: Path, samples: int) -> None:
    """What the same file costs if `mcap` and `rosbags` handle each message."""
    types, messages = get_typestore(Stores.ROS2_HUMBLE), []

    def read():
        with path.open("rb") as file:
            found = NonSeekingReader(file).iter_messages(log_time_order=False)
            messages[:] = [(s.name, m.log_time, types.deserialize_cdr(m.data, s.name)) for s, _, m in found]

    def write():
        writer = Writer(io.BytesIO(), compression=CompressionType.LZ4)
        writer.start()
        channel = writer.register_channel("/all", "cdr", 0)
        for kind, ns, message in messages:
            writer.add_message(channel, ns, bytes(types.serialize_cdr(message, kind)), ns)
        writer.finish()

    gc.disable()  # the messages that are kept here would slow it unfairly
    reading, writing = best(read, write)
    gc.enable()
    print(f"message by message, recording{1e6 * writing / samples:7.1f} µs a sample")
    print(f"message by message, reading  {1000 * reading:7.1f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    demo = motion(60 * parser.parse_args().minutes)
    poses = Trajectory(demo.t, demo.position, demo.quat_xyzw)
    with tempfile.TemporaryDirectory() as name:
        folder, library = Path(name), Library(Path(name))
        print(f"{len(demo):,} samples at 1 kHz")
        header, columns = "t,x,y,z,qx,qy,qz,qw", [demo.t, demo.position, demo.quat_xyzw]
        ratios = [
            import_ratio(folder, library, "poses", header, columns),
            import_ratio(
                folder, library, "poses and joints", f"{header},q1,q2,q3,q4,q5,q6,q7", [*columns, demo.joints]
            ),
        ]
        for suffix in (".csv", ".tum", ".mcap"):
            path = folder / f"out{suffix}"
            write, read = best(lambda p=path: write_demo(p, poses), lambda p=path: read_demo(p))
            print(f"export of poses, {suffix:<12}{write:7.3f} s   read back in {read:.3f} s")
        other_formats(folder, poses)

        take = motion(30)
        rows = zip(take.t.tolist(), *(values.tolist() for values in take.channels().values()), strict=True)
        states = [ArmState(0, t, 0, q, [], p, quat, wrench, width) for t, p, quat, q, width, wrench in rows]
        adding, reading = best(lambda: record(library, states), lambda: library.demo("live"))
        size = library.entry("demo", "live").size
        print(f"recording, every channel     {1e6 * adding / len(take):7.1f} µs a sample", end="")
        print(f"   {size / len(take):.0f} bytes a sample")
        print(f"reading a 30 s take          {1000 * reading:7.1f} ms")
        one_by_one(library.demo_path("live"), len(take))
    return int(max(ratios) >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
