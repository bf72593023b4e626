"""Removing, renaming, notes and skills' files, with no cell running unless a take is needed."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from skills import DOWN, reach

from hilctl import MoveBy, MoveTo, Trajectory
from hilctl.cli import main
from hilctl.client import open_library
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, NotFoundError, RefusedError
from hilctl.teach.library import Library, sequences

START = [0.4, 0.0, 0.3, *DOWN]
RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.fixture
def library():
    """The demonstrations pour@1 and pour@2, and the models pour@1 and pour@2, both from the first."""
    with open_library() as library:
        for length in (0.1, 0.2):
            library.import_demo(reach(START, by=(length, 0, 0)), "pour")
            library.learn("pour@1")
        yield library


@pytest.fixture
def other(tmp_path):
    with open_library(tmp_path / "other") as other:
        yield other


def refs(entries):
    return [f"{entry.kind} {entry.ref}" for entry in entries]


def test_what_is_removed_comes_back_as_it_was(library):
    library.note("pour@1", "the good one")
    before = library.list()
    assert refs(library.remove("pour@1")) == ["demo pour@1", "model pour@1"]
    assert refs(library.list()) == ["demo pour@2", "model pour@2"]
    assert library.list(removed=True) == before[::2]
    with pytest.raises(NotFoundError, match="it has pour@2"):
        library.model("pour@1")
    assert library.model("pour").duration > 0  # without its demonstration
    library.restore("pour@1")
    assert (library.list(), library.list(removed=True)) == (before, [])
    with pytest.raises(NotFoundError, match="no removed demonstration or model"):
        library.restore("pour")


def test_a_bare_name_removes_every_version_and_restores_the_last_removal(library):
    library.remove("pour@2", kind="demo")
    assert len(library.remove("pour")) == 3
    assert library.list() == []
    assert refs(library.restore("pour")) == ["demo pour@1", "model pour@1", "model pour@2"]
    assert refs(library.restore("pour")) == ["demo pour@2"]


def test_a_reference_to_two_unrelated_things_is_not_guessed(library):
    before = library.list()
    for verb in (lambda: library.remove("pour@2"), lambda: library.note("pour", "bad")):
        with pytest.raises(InputError, match="--kind demo or --kind model"):
            verb()
    assert library.list() == before


def test_a_number_is_never_used_twice(library, home):
    library.remove("pour")
    shutil.rmtree(home / "library/bin")
    assert library.import_demo(reach(START), "pour").ref == library.learn("pour").ref == "pour@3"
    assert refs(library.rename("pour", "fill")) == ["demo fill@3", "model fill@3"]
    assert library.import_demo(reach(START), "pour").ref == "pour@4"
    library.remove("pour")
    assert refs(library.rename("fill", "pour")) == ["demo pour@7", "model pour@6"]
    assert library.list()[1].demo == "pour@7"


def test_a_released_library_is_tidied_without_reusing_a_number(home, other, tmp_path):
    shutil.copytree(RELEASED, home, dirs_exist_ok=True)
    with open_library() as library:
        library.export_skill("push", tmp_path / "push.skill")
        other.import_skill(tmp_path / "push.skill")
        assert other.list() == [entry for entry in library.list() if entry.name == "push"]
        assert library.runs()[0].position_worst < 0.01
        library.remove("push@2")
        assert library.learn("push").ref == "push@3"


def test_models_go_on_naming_a_renamed_demonstration(library, tmp_path):
    library.learn("pour@1", "pour@2", name="mean", max_spread=0.1)
    library.remove("pour@2", kind="model")
    library.rename("pour", "fill")
    assert refs(library.list()) == ["demo fill@1", "demo fill@2", "model fill@1", "model mean@1"]
    assert [part.demo for part in library.list()[-1].parts] == ["fill@1", "fill@2"]
    assert library.restore("pour")[0].demo == "fill@1"
    assert library.plot("fill", tmp_path / "a.svg") == "the model fill@1 over the demonstration fill@1"


@pytest.mark.parametrize(
    ("verb", "arguments", "error", "words"),
    [
        ("rename", ("pour", "pour"), RefusedError, "already"),
        ("rename", ("pour@1", "fill"), InputError, "cannot be a name"),
        ("rename", ("pour", "../fill"), InputError, "cannot be a name"),
        ("rename", ("puor", "fill"), NotFoundError, "did you mean pour"),
        ("remove", ("pour@3",), NotFoundError, "it has pour@1, pour@2"),
        ("remove", ("pour@",), NotFoundError, "it has pour@1"),
        ("remove", ("..",), InputError, "cannot be a name"),
        ("note", ("pour@1", "x" * 2001), InputError, "limit is 2,000"),
        ("export_skill", ("pour", "pour.csv"), InputError, r"end in \.skill"),
        ("import_skill", ("absent.skill",), InputError, "No such file"),
    ],
)
def test_a_bad_request_changes_nothing(library, verb, arguments, error, words):
    before = library.list()
    with pytest.raises(error, match=words):
        getattr(library, verb)(*arguments)
    assert library.list() == before


def test_a_damaged_entry_can_be_removed(library, home):
    (home / "library/demos/pour/2/entry.json").write_text("{")
    assert library.remove("pour@2", kind="demo")[0].problem
    assert not any(entry.problem for entry in library.list())


def test_a_take_under_way_stays_where_it_is():
    with simulate() as cell:
        with cell.record("wipe", countdown=0):
            cell.sleep(0.2)
            for verb in (lambda: cell.remove("wipe"), lambda: cell.rename("wipe", "dust")):
                with pytest.raises(RefusedError, match="being recorded"):
                    verb()
            cell.note("wipe", "slowly")
        (entry,) = cell.rename("wipe", "dust")
        assert (entry.note, entry.finished, entry.duration) == ("slowly", True, cell.demo("dust").duration)
        cell.record("dust", countdown=0).discard()
        assert cell.record("dust", seconds=0.1, countdown=0).ref == "dust@3"


def test_a_model_records_how_to_learn_it_again(library):
    library.import_demo(reach(START, idle=1.0), "idle")
    library.learn("idle", model="dmp", start=0.5, stiffness=0.5, check_grasp=False, weights=np.int64(9))
    entry = next(entry for entry in library.list() if entry.model_kind == "dmp")
    assert entry.options == {"start": 0.5, "stiffness": 0.5, "check_grasp": False, "weights": 9}
    (part,) = entry.parts
    assert (part.demo, 0.5 < part.start < 1) == ("idle@1", True)
    assert part.end - part.start == pytest.approx(entry.duration)
    library.learn(part.demo, model=entry.model_kind, **entry.options)
    assert library.model("idle@2").to_bytes() == library.model("idle@1").to_bytes()
    assert library.list()[-1].options == {}


def test_a_skill_travels_with_its_takes(library, other, tmp_path):
    library.import_demo(reach(START, by=(0.15, 0, 0)), "spare")
    library.learn("spare", "pour@2", name="pour")
    library.note("pour@3", "the mean")
    path = tmp_path / "pour.skill"
    assert library.export_skill("pour", path) == library.list()
    assert other.import_skill(path) == other.list() == library.list()
    assert other.model("pour").to_bytes() == library.model("pour").to_bytes()
    np.testing.assert_array_equal(other.demo("spare").position, library.demo("spare").position)

    library.export_skill("pour@3", path)
    added = other.import_skill(path)
    assert refs(added) == ["demo pour@3", "demo spare@2", "model pour@4"]
    assert [part.demo for part in added[-1].parts] == ["spare@2", "pour@3"]
    assert refs(other.import_skill(path, "fill")) == ["demo fill@1", "demo spare@3", "model fill@1"]


def test_a_model_that_travels_alone_claims_no_take_of_its_new_library(library, other, tmp_path):
    other.import_demo(reach(START), "pour")
    library.remove("pour", kind="demo")
    library.export_skill("pour@1", path := tmp_path / "pour.skill")
    (model,) = other.import_skill(path)
    assert (model.demo, model.parts) == (None, ())


@pytest.mark.parametrize(
    ("member", "old", "new", "words"),
    [
        ("models/pour/2/motion.model", b"pmds", b"pmdx", "pour@2.*checksum"),
        ("demos/pour/2/demo.mcap", b"hilctl recording", b"others recording", "not a hilctl recording"),
        ("skill.json", b'{"format":1,"name"', b'{"format":2,"name"', "format 2.*upgrade"),
        ("skill.json", b'"ref":"pour@2"', b'"ref":"pour@9"', "damaged"),
    ],
)
def test_a_damaged_skill_adds_nothing(library, other, tmp_path, member, old, new, words):
    library.export_skill("pour", tmp_path / "good.skill")
    with (
        zipfile.ZipFile(tmp_path / "good.skill") as good,
        zipfile.ZipFile(tmp_path / "bad.skill", "w") as bad,
    ):
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(old, new) if name == member else good.read(name))
    (tmp_path / "cut.skill").write_bytes((tmp_path / "good.skill").read_bytes()[:5000])
    for name, cause in ("bad", words), ("cut", "damaged"):
        with pytest.raises(InputError, match=rf"{name}\.skill: .*{cause}"):
            other.import_skill(tmp_path / f"{name}.skill")
    with pytest.raises(InputError, match="cannot be a name"):
        other.import_skill(tmp_path / "good.skill", "../pour")
    assert list((tmp_path / "other/library").iterdir()) == []


@pytest.fixture
def job(library):
    """job@1 names a model and a pose both with and without a version, partly through `leave`."""
    for height in (0.3, 0.4, 0.5):
        library.save_sequence("ready", MoveTo([0.4, 0, height]))
    library.save_sequence("leave", MoveBy((0, 0, 0.02)), MoveTo("ready@1", speed=0.2))
    library.learn("pour@2")
    library.save_sequence("job", "ready", "pour@1", "leave", "pour")


def steps(home, ref):
    """What the sequence runs, with each model's content in place of its name."""
    store = Library(home)
    found = sequences.expanded(store, [ref])
    return [store.model(step)[1].to_bytes() if isinstance(step, str) else step for step in found]


def test_a_sequence_travels_with_what_it_names(library, job, other, home, tmp_path):
    held = library.export_skill("job", path := tmp_path / "job.skill")
    assert refs(held) == [
        *("demo pour@1", "demo pour@2", "model pour@1", "model pour@3"),
        *("sequence job@1", "sequence leave@1", "sequence ready@1", "sequence ready@3"),
    ]
    assert library.export_skill("job@1", path) == held
    assert {entry.name for entry in other.import_skill(path)} == {"job", "leave", "pour", "ready"}
    for name in (None, None, "chore", "leave"):
        other.import_skill(path, name)
    for ref in ("job@2", "job", "chore", "leave"):
        assert steps(tmp_path / "other", ref) == steps(home, "job")


def test_an_import_changes_nothing_that_the_cell_runs_by_another_name(library, job, other, home, tmp_path):
    other.save_sequence("pour", MoveTo([0.5, 0.1, 0.2]))
    other.save_sequence("ready", MoveTo([0.5, -0.1, 0.2]))
    other.import_demo(reach(START), "job")
    before, entries = [steps(tmp_path / "other", name) for name in ("pour", "ready")], other.list()
    for name in ("job", "pour"):
        library.export_skill(name, path := tmp_path / f"{name}.skill")
        with pytest.raises(RefusedError, match=f"'{name}' is the name of a .*--name"):
            other.import_skill(path)
    assert other.list() == entries
    added = other.import_skill(tmp_path / "job.skill", "task")
    assert {entry.name for entry in added} == {"task", "leave", "task.pour", "task.ready"}
    assert [entry.demo for entry in added if entry.kind == "model"] == ["task.pour@1", "task.pour@2"]
    assert steps(tmp_path / "other", "task") == steps(home, "job")
    assert [steps(tmp_path / "other", name) for name in ("pour", "ready")] == before


def test_a_sequence_with_a_missing_step_neither_leaves_nor_arrives(library, job, other, tmp_path):
    library.export_skill("job", path := tmp_path / "job.skill")
    with zipfile.ZipFile(path) as good, zipfile.ZipFile(tmp_path / "bad.skill", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(b'"leave",', b'"absent",'))
    with pytest.raises(InputError, match="job@1: it names 'absent'"):
        other.import_skill(tmp_path / "bad.skill")
    assert other.list() == []
    library.remove("ready@1")
    with pytest.raises(NotFoundError, match="leave@1 names 'ready@1'"):
        library.export_skill("job", path)


def test_sequences_follow_a_rename_also_from_the_bin(library, job, home):
    before = steps(home, "job")
    library.save_sequence("start", MoveTo([0.5, 0, 0.2]))
    library.remove("start")  # its number is spent
    library.remove("leave")
    library.rename("ready", "start")
    library.rename("pour", "fill")
    library.restore("leave")
    library.rename("leave", "go")
    assert sequences.read(Library(home), "job") == ["start", "fill@1", "go", "fill"]
    assert steps(home, "job") == before


def test_remove_names_the_sequences_that_lose_a_step(library, job, capsys):
    assert [entry.named_by for entry in library.remove("ready")] == [("leave@1",), (), ("job@1",)]
    assert [entry.named_by for entry in library.remove("pour@2", kind="model")] == [()]
    with pytest.raises(SystemExit):
        main(["remove", "leave"])
    assert "leave@1 was a step of job@1" in capsys.readouterr().out


def test_restore_gives_no_name_a_second_meaning(library):
    library.remove("pour")
    library.save_sequence("pour", MoveTo([0.4, 0, 0.3]))
    with pytest.raises(RefusedError, match="name of a pose or sequence; rename"):
        library.restore("pour")
    library.remove("pour")
    library.restore("pour", kind="model")
    with pytest.raises(RefusedError, match="name of a model"):
        library.restore("pour", kind="sequence")
    assert refs(library.list()) == ["model pour@1", "model pour@2"]


def test_the_commands_say_what_they_did(library, capsys, tmp_path):
    def command(*arguments):
        with pytest.raises(SystemExit) as leaving:
            main(list(map(str, arguments)))
        assert not leaving.value.code
        return capsys.readouterr().out

    command("learn", "pour", "--no-trim", "--gain", "5")
    assert "pour@3" in command("note", "pour", "two\nlines \x1b[2J")
    row = command("list").splitlines()[-1]
    assert row.endswith(r"learned from pour@2 (0.0 to 1.0 s), trim=False gain=5, note: two lines \x1b[2J")
    assert "the models pour@1, pour@2, pour@3" in command("export", "pour", tmp_path / "a.skill")
    assert "the demonstrations fill@1, fill@2" in command("import", tmp_path / "a.skill", "--name", "fill")
    assert "the models top@1" in command("rename", "fill", "top")
    assert "removed the model top@2\n" in command("remove", "top@2", "--kind", "model")
    assert [entry["version"] for entry in json.loads(command("list", "--removed", "--json"))] == [2]
    assert command("restore", "top") == "restored the model top@2\n"
    assert "no run" in command("runs")


def test_listing_loads_no_numpy_and_no_parser(library):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hilctl", "list"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "pour@2" in done.stdout
    assert not {"numpy", "cyclopts", "mcap"} & {line.split()[-1] for line in done.stderr.splitlines()}


def test_an_imported_edit_names_the_version_that_it_came_from_by_its_new_number(tmp_path):
    t = np.linspace(0, 3, 100)
    with open_library(tmp_path / "home") as library:
        library.import_demo(Trajectory(t, np.outer(t, [0.1, 0, 0])), "line")
        library.learn("line")
        library.edit("line", speed=2, start=1, end=2)
        for ref, origin in ("line", "version 3"), ("line@2", "a version that was not imported"):
            library.export_skill(ref, file := tmp_path / f"{ref}.skill")
            assert library.import_skill(file)[-1].note.startswith(f"edited from {origin}: ")
