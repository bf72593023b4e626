import re
import shutil

import numpy as np
import pytest
from files.motions import motion, only
from matplotlib.figure import Figure

import hilctl
from hilctl.client import open_library
from hilctl.errors import InputError
from hilctl.teach.plots.comparison import lag
from hilctl.teach.plots.figure import draw
from hilctl.teach.plots.pictures import plot_demo, plot_model, plot_run

DEMO = motion(300)


def words(path):
    """An SVG holds each of its texts as a comment."""
    return "\n".join(re.findall("<!-- (.*) -->", path.read_text(encoding="utf-8")))


@pytest.fixture
def svg(tmp_path):
    return tmp_path / "plot.svg"


@pytest.mark.parametrize(("suffix", "start"), [(".png", b"\x89PNG"), (".PDF", b"%PDF")])
def test_the_suffix_gives_the_format(tmp_path, suffix, start):
    plot_demo(only(DEMO, "position")[:1], path := tmp_path / f"plot{suffix}", "one sample")
    assert path.read_bytes().startswith(start)


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.svg or \.pdf"):
        plot_demo(DEMO, tmp_path / "plot.csv", "pour")


def test_a_demo_shows_each_channel_and_its_name_as_it_is(svg):
    lost = DEMO.t[:, None] < 0.045
    gaps = {name: np.where(lost, np.nan, getattr(DEMO, name)) for name in ("position", "quat_xyzw")}
    plot_demo(DEMO.replace(**gaps), svg, r"$\pour^$")
    for text in (r"$\pour^$", "5 lost", "Position (m)", "Rotation", "Joints", "Gripper", "Force"):
        assert text in words(svg)


def test_a_run_states_its_error(svg):
    target = np.hstack([DEMO.position + np.array([0.003, 0, 0.004]), -DEMO.quat_xyzw])
    plot_run(DEMO.replace(phase=DEMO.t, target_pose=target), svg, "pour")
    assert "position error 5.00 mm RMS" in words(svg)
    assert "orientation error 0.00° RMS" in words(svg)
    plot_run(only(DEMO, "joints").replace(phase=DEMO.t), svg, "pour")
    assert "Phase (s)" in words(svg)
    assert "error" not in words(svg)


@pytest.mark.parametrize("channels", [("position", "quat_xyzw"), ("joints",)])
def test_a_model_is_compared_with_the_part_that_it_learned(svg, channels):
    demo = only(DEMO, *channels)
    plot_model(hilctl.DMP.fit(demo[50:250]), demo, svg, "pour")
    assert float(re.search(r"error ([\d.]+)", words(svg))[1]) < 3


def test_the_lag_of_a_trimmed_motion():
    assert lag(DEMO[73:200], DEMO) == pytest.approx(0.73, abs=1e-4)


def test_a_long_line_keeps_its_peaks():
    values = np.zeros(1_000_000)
    values[123_457] = 1
    draw(axes := Figure().add_subplot(), np.arange(len(values)), values)
    drawn = axes.lines[0].get_ydata()
    assert len(drawn) < 10_000
    assert drawn.max() == 1


def test_a_cycle_is_drawn_over_all_that_were_shown(svg):
    t = np.arange(400) / 100
    circles = hilctl.Trajectory(
        t, 0.1 * np.column_stack([np.cos(2 * np.pi * t), np.sin(2 * np.pi * t), 0 * t])
    )
    plot_model(hilctl.RhythmicDMP.fit(circles), circles, svg, "stir")
    assert "1.00 s a cycle" in words(svg)
    assert float(re.search(r"lies ([\d.]+) mm", words(svg))[1]) < 1


def test_a_model_is_drawn_alone_once_its_demonstration_is_damaged_or_replaced(home, svg):
    folder = home / "library/demos/pour/1"
    with open_library() as library:
        library.import_demo(DEMO, "pour")
        library.learn("pour")
        (folder / "demo.mcap").write_bytes(b"damaged")
        assert library.plot("pour", svg) == "the model pour@1"
        shutil.rmtree(folder)
        assert library.import_demo(DEMO[:50], "pour").ref == "pour@2"
        folder.with_name("2").rename(folder)  # as 0.1 numbered it
        assert library.plot("pour", svg) == "the model pour@1"
