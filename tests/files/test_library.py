from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import numpy as np
import pytest
from files.motions import assert_same, motion

import hilctl
from hilctl.errors import InputError, NotFoundError
from hilctl.files.recording import summarize
from hilctl.messages.teach import Part
from hilctl.teach.library import Library
from hilctl.teach.library.runs import RunStore

DEMO = motion()


@pytest.fixture
def library(home):
    return Library(home)


def test_a_used_name_gets_a_new_version(library):
    assert [library.add_demo("pour", DEMO[:n], {"n": str(n)}) for n in (10, 20)] == ["pour@1", "pour@2"]
    assert_same(library.demo("pour@1"), DEMO[:10])
    assert_same(library.demo("pour"), DEMO[:20])
    assert summarize(library.demo_path("pour@1")).metadata == {"n": "10"}


def test_writers_at_once_never_share_a_version(home):
    with ThreadPoolExecutor(8) as pool:
        refs = list(pool.map(lambda n: Library(home).add_demo("pour", DEMO[:n]), range(1, 25)))
    assert [len(Library(home).demo(ref)) for ref in refs] == list(range(1, 25))


@pytest.mark.parametrize("name", ["", "..", "../pour", "a/b", ".hidden", "a\n", "a\0", "x" * 64])
def test_a_name_cannot_leave_the_library(library, tmp_path, name):
    for use in (
        lambda: library.add_demo(name, DEMO),
        lambda: library.demo(name),
        lambda: RunStore(library.root).read(name),
    ):
        with pytest.raises(InputError, match="cannot be a name"):
            use()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("ref", "hint"), [("puor", "did you mean pour"), ("wipe", "it has pour"), ("pour@../1", "it has pour@1")]
)
def test_unknown_references_name_the_known(library, ref, hint):
    library.add_demo("pour", DEMO)
    with pytest.raises(NotFoundError, match=hint):
        library.demo(ref)


def test_an_interrupted_take_is_kept_until_discarded(library, home):
    library.add_demo("pour", DEMO)
    ref, writer = library.new_recording("pour", {})
    writer.append(np.array([0.0, 0.5]), {"position": np.ones((2, 3))})
    later = Library(home)
    assert [(e.ref, e.finished) for e in later.entries()] == [("pour@1", True), ("pour@2", False)]
    assert later.demo(ref).duration == later.entry("demo", ref).duration == 0.5
    library.end_recording(ref, keep=False)
    assert [entry.ref for entry in later.entries()] == ["pour@1"]


def test_a_model_keeps_its_source_and_frame(library):
    model = hilctl.DMP.fit(DEMO.replace(relative_to="cup"))
    library.add_demo("pour", DEMO, {"relative_to": "cup"})
    with pytest.raises(NotFoundError, match="hilctl learn pour"):
        library.model("pour")
    assert library.add_model("pour", model, [Part("pour@1", 0, 1)]) == "pour@1"
    library.add_demo("pour", DEMO)
    ref, loaded = library.model("pour")
    assert (ref, library.entry("model", "pour").demo) == ("pour@1", "pour@1")
    assert loaded.to_bytes() == model.to_bytes()
    entry = library.entry("model", "pour")
    assert (entry.model_kind, entry.duration, entry.relative_to) == (model.kind, model.duration, "cup")
    assert msgspec.msgpack.encode(library.entries())


def test_a_damaged_entry_does_not_hide_the_rest(library):
    for _ in range(4):
        library.add_demo("pour", DEMO)
    library.demo_path("pour@1").write_bytes(b"rubbish")
    library.demo_path("pour@2").with_name("entry.json").write_text('{"format": 2, "created": 0}')
    library.demo_path("pour@3").unlink()
    problems = [entry.problem for entry in library.entries()]
    for problem, cause in zip(problems, ["not a hilctl recording", "format 2", "No such file"], strict=False):
        assert cause in problem
    assert problems[3] is None
    with pytest.raises(InputError, match=r"pour/1/demo\.mcap"):
        library.demo("pour@1")


def test_a_failed_write_leaves_nothing(library):
    with pytest.raises(InputError, match="must be text"):
        library.add_demo("pour", DEMO, {"rate": 100})
    assert not list((library.root / "demos/pour").iterdir())


def test_runs_are_kept_by_their_size_and_not_their_number(library):
    runs = RunStore(library.root)
    with pytest.raises(NotFoundError, match="no run"):
        runs.latest()
    for id in range(1, 31):
        ref = runs.begin("pour@3", id, 1e6)
        with closing(runs.new_part(ref, 1, {})) as part:
            part.append(DEMO.t[:id], DEMO[:id].channels())
    assert_same(runs.read(runs.with_id(1))[1], DEMO[:1])
    assert runs.latest() == "pour@30"

    runs = RunStore(library.root)  # as after a restart
    for id in range(31, 36):
        (library.root / "runs" / runs.begin("stir", id, 25_000).replace("@", "/") / "log").write_bytes(
            bytes(10_000)
        )
    assert [row.ref for row in runs.table(None, 100)] == ["stir@3", "stir@4", "stir@5"]
    assert all(row.problem for row in runs.table("stir", 2))
    with pytest.raises(NotFoundError, match=r"teach\.run_log_mb"):
        runs.with_id(32)
    assert runs.begin("pour", 36, 25_000) == "pour@31"
