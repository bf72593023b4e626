"""Whatever has happened to a file, reading it gives a trajectory or an InputError that names it."""

from contextlib import closing

import numpy as np
import pytest
from files.bagging import Bag
from files.motions import assert_same, motion, record, table
from files.saving import SAVERS
from files.test_motive import TAKE
from hypothesis import given
from hypothesis import strategies as st

from hilctl import read_demo, write_demo
from hilctl.errors import InputError
from hilctl.files.recording import RecordingWriter

DEMO = motion(12, rate=20)
TEXTS = ["own.csv", "own.tum", "motive.csv", "ur.csv", "bare.csv"]
BINARIES = ["bare.npy", "named.npz", "ros1.bag", "ros1.mcap", "sqlite/sqlite.db3"]
BINARIES += [f"other{suffix}" for suffix in SAVERS if suffix != ".mat"]  # which takes a process for each
SCRAPS = [b"", b",", b";", b"\n", b'"', b"#", b" ", b"[", b"nan", b"e999", b"e300", b"\xff" * 8, b"\0" * 8]
THE_REST = 10**6
EDITS = st.lists(
    st.tuples(
        st.integers(0, 5000).map(lambda at: at / 5000),
        st.sampled_from([None, None, 0, 30, THE_REST]),  # bytes removed; None overwrites
        st.sampled_from(SCRAPS) | st.binary(min_size=1, max_size=4),
    ),
    min_size=1,
    max_size=3,
)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    for name in ("own.csv", "own.tum"):
        write_demo(folder / name, DEMO)
    with closing(RecordingWriter(folder / "own.mcap")) as writer:
        record(writer, DEMO[:1])
        record(writer, DEMO[1:], 2)
    (folder / "motive.csv").write_text(TAKE.replace("Rigid Body", "Bone", 6))
    (folder / "ur.csv").write_text(table("t,x,y,z,rx,ry,rz", DEMO.t, DEMO.position, DEMO.joints[:, :3]))
    (folder / "bare.csv").write_text(table("", DEMO.t, DEMO.position))
    np.save(folder / "bare.npy", np.column_stack([DEMO.t, DEMO.position]))
    np.savez(folder / "named.npz", t=DEMO.t, **DEMO.channels())
    for suffix, save in SAVERS.items():
        save(folder / f"other{suffix}", {"t": DEMO.t, "position": DEMO.position})
    for form in ("ros1.bag", "ros1.mcap", "sqlite"):
        bag = Bag(folder, form)
        for sample in zip(DEMO.t, DEMO.position, DEMO.quat_xyzw, strict=True):
            bag.add("/tf", sample[0], bag.tf(*sample))
        bag.write()
    assert all(read_demo(folder / name, up="z") for name in TEXTS + BINARIES)
    return folder


def damaged(original, edits):
    content = bytearray(original.read_bytes())
    for where, removed, inserted in edits:
        at = int(where * len(content))
        content[at : at + (len(inserted) if removed is None else removed)] = inserted
    (path := original.with_name(f"damaged{original.suffix}")).write_bytes(content)
    return path


@pytest.mark.parametrize("name", TEXTS + BINARIES)
@given(edits=EDITS)
def test_damage_is_never_a_crash(folder, name, edits):
    path = damaged(folder / name, edits)
    try:
        read_demo(path, up="z")
    except InputError as error:
        assert str(path) in str(error)


@given(edits=EDITS)
def test_a_damaged_recording_never_gives_wrong_numbers(folder, edits):
    path = damaged(folder / "own.mcap", edits)
    try:
        demo = read_demo(path)
    except InputError:
        return
    is_closed = path.read_bytes().endswith(b"\x89MCAP0\r\n")
    assert_same(demo, DEMO if is_closed else DEMO[: len(demo)], atol=0)


@given(where=st.floats(0.4, 1))
def test_a_cut_recording_gives_its_beginning(folder, where):
    demo = read_demo(damaged(folder / "own.mcap", [(where, THE_REST, b"")]))
    assert_same(demo, DEMO[: len(demo)], atol=0)


def test_a_matlab_file_that_crashes_its_library_is_refused(folder):
    content = (folder / "other.mat").read_bytes()
    doubles = b"\x09\0\0\0" + (8 * len(DEMO)).to_bytes(4, "little")
    for broken in (content.replace(doubles, b"\x09\xf0" + doubles[2:]), content[:-50]):
        (path := folder / "damaged.mat").write_bytes(broken)
        with pytest.raises(InputError, match="MATLAB file is damaged"):
            read_demo(path)
