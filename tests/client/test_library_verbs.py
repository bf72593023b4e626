"""The library's verbs, with no cell running."""

import shutil

import numpy as np
import pytest
from skills import DOWN, circles, reach

import hilctl
from hilctl.client import open_library
from hilctl.errors import InputError, NoAnswerError, NotFoundError
from hilctl.options import checked

START = [0.4, 0.0, 0.3, *DOWN]


@pytest.fixture
def library():
    with open_library() as library:
        yield library


def test_connecting_without_a_cell_says_how_to_start_one():
    with pytest.raises(NoAnswerError, match="hilctl up"):
        hilctl.connect()


def test_a_used_name_gets_a_new_version_and_keeps_the_old(library):
    for length in (0.1, 0.2):
        library.import_demo(reach(START, by=(length, 0, 0)), "reach")
        library.learn("reach")
    assert [(entry.kind, entry.ref) for entry in library.list()] == [
        ("demo", "reach@1"),
        ("demo", "reach@2"),
        ("model", "reach@1"),
        ("model", "reach@2"),
    ]
    assert library.model("reach@1").rollout().position[-1, 0] == pytest.approx(0.5, abs=1e-3)
    assert library.model("reach").rollout().position[-1, 0] == pytest.approx(0.6, abs=1e-3)


def test_learning_trims_the_idle_ends_unless_told_not_to(library):
    library.import_demo(reach(START, idle=2.0), "reach")
    trimmed, whole = library.learn("reach"), library.learn("reach", trim=False)
    assert 1.0 < trimmed.duration < 1.5
    assert "trimmed" in trimmed.notes[0]
    assert whole.duration == pytest.approx(5.0)
    assert library.learn("reach", start=1.0, end=2.5, trim=False).duration == pytest.approx(1.5, abs=0.011)


def test_the_reported_error_is_the_models(library):
    demo = reach(START)
    library.import_demo(demo, "reach")
    learned = library.learn("reach", model="dmp", weights=2, trim=False)
    errors = np.linalg.norm(
        library.model("reach").rollout(0.01).position[: len(demo)] - demo.position, axis=1
    )
    assert learned.rms > 2e-4
    assert (learned.rms, learned.worst) == pytest.approx((np.sqrt(np.mean(errors**2)), errors.max()), rel=0.1)


def test_several_demonstrations_give_their_mean_and_spread(library):
    library.import_demo(reach(START, by=(0.2, 0.01, 0), seconds=1.0), "a")
    library.import_demo(reach(START, by=(0.2, -0.01, 0), seconds=1.6), "b")
    learned = library.learn("a", "b", name="both")
    assert library.model("both").rollout().position[-1] == pytest.approx([0.6, 0, 0.3], abs=1e-3)
    assert learned.worst == pytest.approx(0.01, abs=2e-3)


def test_options_reach_the_model(library):
    library.import_demo(circles(START), "stir")
    library.learn("stir", model="rhythmic", stiffness=0.5, yield_force=12, press=10)
    model = library.model("stir")
    assert model.duration == pytest.approx(1.0, abs=0.01)
    assert (model.skill.stiffness, model.skill.yield_force, model.skill.press) == (0.5, 12, 10)


def test_a_filler_quaternion_is_no_orientation(library, data):
    library.import_demo(data / "demos" / "posonly_helloworld_e.csv", "e")
    assert "no orientation" in library.learn("e").notes[0]
    assert not library.model("e").has_orientation


def test_an_export_reads_back_the_same(library, tmp_path):
    demo = reach(START)
    library.import_demo(demo, "reach", at=[0.5, 0.1, 0.2])
    library.export("reach", tmp_path / "reach.csv")
    assert hilctl.read_demo(tmp_path / "reach.csv").position == pytest.approx(
        np.add(demo.position, [0.1, 0.1, -0.1])
    )


@pytest.mark.parametrize(
    ("demos", "options", "error", "words"),
    [
        (["raech"], {}, NotFoundError, "did you mean reach"),
        ([], {}, InputError, "1 to 100"),
        (["reach"], {"name": "../out"}, InputError, "cannot be a name"),
        (["reach"], {"weights": 5}, InputError, "no option weights"),
        (["reach"], {"start": 9.0}, InputError, "reach@1: no sample"),
        (["reach"], {"stiffness": -1}, InputError, "stiffness"),
        (["reach"], {"stiffness": 2}, InputError, "from 0.1 to 1.5"),
        (["reach"], {"yield_force": 150}, InputError, "from 0 to 100"),
        (["reach"], {"press": -5}, InputError, "press is -5"),
    ],
)
def test_a_bad_request_is_explained_and_stores_nothing(library, demos, options, error, words):
    library.import_demo(reach(START), "reach")
    with pytest.raises(error, match=words):
        library.learn(*demos, **options)
    assert len(library.list()) == 1


def test_plot_draws_the_model_once_there_is_one(library, tmp_path):
    library.import_demo(reach(START), "reach")
    assert library.plot("reach", tmp_path / "a.svg") == "the demonstration reach@1"
    library.learn("reach")
    assert library.plot("reach", tmp_path / "b.svg").startswith("the model reach@1 over")
    assert (tmp_path / "a.svg").read_text() != (tmp_path / "b.svg").read_text()


def test_a_model_whose_demonstration_was_deleted_is_drawn_alone(library, home, tmp_path):
    library.import_demo(reach(START), "reach")
    library.learn("reach")
    shutil.rmtree(home / "library/demos/reach/1")
    assert library.plot("reach", tmp_path / "a.svg") == "the model reach@1"
    assert library.import_demo(circles(START), "reach").ref == "reach@2"
    (home / "library/demos/reach/2").rename(home / "library/demos/reach/1")  # as 0.1 numbered it
    assert library.plot("reach", tmp_path / "a.svg") == "the model reach@1"


@pytest.mark.parametrize(
    "how", [{"obstacles": [0.4, 0, 0.3, 0.05]}, {"obstacles": [[0, 0, 0, None]]}, {"goal_velocity": 0.5}]
)
def test_a_misshapen_option_of_a_run_is_explained(how):
    with pytest.raises(InputError, match=r"x y z|list of numbers"):
        checked(how)


def test_a_placed_import_says_where_the_motion_now_lies(library):
    (note,) = library.import_demo(reach(START, by=(0.1, 0, 0)), "reach", at=[0.2, 0.5, 0.6]).notes
    assert note.startswith("extent as placed") and "x 0.200 to 0.300 m, y 0.500 to 0.500 m" in note


def test_a_sequence_in_a_skills_place_is_called_a_sequence(library, tmp_path):
    library.import_demo(reach(START), "reach")
    library.learn("reach")
    library.save_sequence("job", "reach")
    for verb in (library.learn, library.model, lambda ref: library.plot(ref, tmp_path / "job.png")):
        with pytest.raises(NotFoundError, match="'job' is a pose or sequence, and this needs a"):
            verb("job")


def test_exporting_a_take_as_a_skill_names_the_right_verb(library, tmp_path):
    library.import_demo(reach(START), "reach")
    with pytest.raises(InputError, match="export_skill"):
        library.export("reach", tmp_path / "reach.skill")
