"""Plug-ins are found as installed packages are: by their metadata on the path."""

import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from skills import circles, distance, ease, reach

from hilctl import DMP, PMDS, RhythmicDMP
from hilctl.cli import main
from hilctl.client import open_library
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, PreflightError
from hilctl.models import Model, fit, model_from_bytes, same_motion

EXAMPLE = Path(__file__).parents[2] / "examples" / "promp"
START = [0.4, 0.0, 0.4, 1.0, 0.0, 0.0, 0.0]
OTHERS = """
import sys
import numpy as np
from hilctl.models import Model

def plug_in(made):
    return type("Made", (Model,), {"fit": classmethod(lambda cls, demos, **kw: made(cls, demos[0], **kw))})

raises = plug_in(lambda cls, demo: 1 / 0)
exits = plug_in(lambda cls, demo: sys.exit(3))
bare = plug_in(lambda cls, demo: demo)
holed = plug_in(
    lambda cls, demo: cls.from_path(demo.replace(position=np.vstack([demo.position[1:], [np.nan] * 3])), demo)
)
unreadable = plug_in(lambda cls, demo: cls.from_path(demo, demo, parameters={"w": [np.inf]}))
slower = plug_in(
    lambda cls, d, by, why: cls.from_path(d.replace(t=d.t * by, gripper=None), d, parameters={why: 1})
)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The example, by its own entry point, among others. Gives the file that registers them."""
    site = tmp_path / "site"
    (info := site / "lab_models-1.dist-info").mkdir(parents=True)
    (site / "lab_models.py").write_text(OTHERS)
    (site / "lab_typo.py").write_text("def (")
    points = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"][
        "hilctl.models"
    ]
    points |= {
        name: f"lab_models:{name}" for name in ("raises", "exits", "bare", "holed", "unreadable", "slower")
    }
    points |= {"typo": "lab_typo:X", "absent": "lab_absent:X", "dmp": "lab_models:raises"}
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-models\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[hilctl.models]\n" + "".join(f"{k} = {v}\n" for k, v in points.items())
    )
    monkeypatch.syspath_prepend(site)
    monkeypatch.syspath_prepend(EXAMPLE)
    return info / "entry_points.txt"


def gripping(demo):
    return demo.replace(gripper=0.08 - 0.04 * ease(demo.t - demo.duration / 2, 0.3))


def test_a_plug_in_is_learned_checked_and_swapped_and_runs_without_its_package(installed, monkeypatch):
    with simulate("sim") as cell:
        demos = [reach(cell.pose(), by=(0.05, y, 0), seconds=2.0) for y in (0.08, 0.1)]
        for demo in demos:
            cell.import_demo(demo, "reach")
        learned = cell.learn("reach@1", model="promp", weights=15)
        assert (learned.kind, learned.rms < 0.0005) == ("promp", True)
        cell.learn("reach@1", "reach@2", model="promp")

        installed.unlink()
        monkeypatch.setitem(sys.modules, "promp", None)
        with pytest.raises(InputError, match=r"'promp'.*one of pmds, dmp, rhythmic$"):
            cell.learn("reach", model="promp")
        model = cell.model("reach@1")
        assert (type(model), model.kind, model.parameters["mean"].shape) == (Model, "promp", (15, 8))
        assert [entry.model_kind for entry in cell.list()[2:]] == ["promp"] * 2
        with pytest.raises(PreflightError):
            cell.run("reach@1", goal=[2.0, 0, 0.3])
        cell.sleep(cell.run("reach@1").approach + 1.0)
        run = cell.run("reach@2")
        assert run.swapped and run.wait() == "finished"
        assert distance(cell.pose(), np.mean([demo.position[-1] for demo in demos], axis=0)) < 0.002


def test_a_plug_in_keeps_the_frame_the_grip_and_how_it_starts(installed):
    model = fit("promp", gripping(reach(START)).replace(relative_to="cup", arm="fr3"))
    model.starts_anywhere = True
    loaded = model_from_bytes(model.to_bytes())
    assert (loaded.relative_to, loaded.arm, loaded.starts_anywhere) == ("cup", "fr3", True)
    assert loaded.path.gripper[[0, -1]] == pytest.approx([0.08, 0.04], abs=0.001)
    aside = [0.4, -0.05, 0.4]
    assert np.array_equal(loaded.rollout(start=aside).position, model.rollout(start=aside).position)
    via = [0.43, 0.02, 0.44]
    assert distance(type(model).conditioned(loaded, 0.5, via).rollout().position[500], via) < 0.001


def test_a_broken_plug_in_is_named_and_harms_nothing_else(installed):
    with open_library() as library:
        library.import_demo(reach(START), "reach")
        for kind, words in {
            "typo": "SyntaxError",
            "absent": "No module named 'lab_absent'",
            "raises": "ZeroDivisionError",
            "exits": "SystemExit",
            "bare": "returned a Trajectory",
            "holed": "NaN",
            "unreadable": "its w holds NaN",
            "promp": "no option by; it has weights",
        }.items():
            with pytest.raises(InputError, match=rf"plug-in '{kind}' \(\w+:\w+\) failed: .*{words}"):
                library.learn("reach", model=kind, by=2 if kind == "promp" else None)
        assert library.learn("reach", model="dmp").ref == "reach@1"


def test_the_command_line_passes_a_plug_in_its_options(installed, capsys):
    def learn(*options):
        with pytest.raises(SystemExit) as ending:
            main(["learn", "reach", "--model", "slower", *(f"--option={each}" for each in options)])
        return ending.value.code, " ".join("".join(capsys.readouterr()).split())

    with open_library() as library:
        library.import_demo(gripping(reach(START)), "reach")
        code, said = learn("by=2", "why=care")
        assert not code and "a slower model of 2.0 s" in said and "moves the gripper" in said
        assert list(library.model("reach").parameters) == ["care"]
    for wrong in "by", "name=x":
        code, said = learn(wrong)
        assert code == 1 and "NAME=VALUE" in said


def test_a_refit_is_the_same_motion_and_another_is_not():
    demo = reach(START)
    model = PMDS.fit(demo)
    for refit in [
        DMP.fit(demo, 8),
        PMDS.fit(reach(START, by=(0.06, 0.095, 0), seconds=2.0, idle=1.0)),
        PMDS.fit(demo.replace(quat_xyzw=-demo.quat_xyzw, gripper=np.full(len(demo), 0.08))),
        PMDS.fit(demo.replace(quat_xyzw=None)),
    ]:
        assert same_motion(model, refit) and same_motion(refit, model)
    for other in [
        reach(START, by=(0.08, 0.04, 0)),
        demo.replace(position=demo.position[::-1]),
        demo.replace(quat_xyzw=np.tile([0.7071, 0.7071, 0, 0], (len(demo), 1))),
        demo.replace(relative_to="cup"),
        demo.replace(position=None, quat_xyzw=None, joints=np.hstack([demo.position, demo.quat_xyzw])),
        gripping(demo),
    ]:
        assert not same_motion(model, PMDS.fit(other))
    assert same_motion(RhythmicDMP.fit(circles(START)), RhythmicDMP.fit(circles(START, radius=0.022)))


@pytest.mark.parametrize("first", ["library", "object"])
def test_a_refitted_object_takes_over_and_an_unrelated_one_begins_anew(first):
    with simulate("sim") as cell:
        start = cell.pose()
        demo = reach(start, seconds=3.0)
        cell.import_demo(demo, "reach")
        cell.learn("reach", trim=False)
        unrelated = PMDS.fit(reach(start, by=(0.07, -0.03, 0), seconds=3.0))
        cell.sleep(cell.run("reach" if first == "library" else PMDS.fit(demo)).approach + 0.8)
        for refit in DMP.fit(demo), PMDS.fit(reach(start, by=(0.06, 0.09, 0), seconds=3.0)):
            cell.preview(unrelated)
            phase = cell.status().phase
            assert cell.run(refit).swapped
            cell.sleep(0.1)
            assert cell.status().phase == pytest.approx(phase + 0.1, abs=0.1)
        cell.run(unrelated)
        cell.sleep(0.05)
        assert cell.status().phase < 0.5 < phase
