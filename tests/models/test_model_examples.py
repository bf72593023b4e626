"""The examples, and the published benchmark's claim for PMDS, run as they stand."""

import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def example(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)

    def run(name):
        names = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        names["plt"].close("all")
        assert (tmp_path / f"{name}.png").stat().st_size > 5000
        return names

    return run


def test_drawing(example):
    names = example("drawing")
    assert np.allclose(names["path"].position[-1], names["goal"], atol=1e-4)
    assert np.ptp(names["path"].position[:, 1]) > 1.2 * np.ptp(names["stroke"][:, 1])


def test_two_objects(example):
    names = example("two_objects")
    end = (names["scene"]["tray"] * names["tray"].inv() * names["position"][-1]).ravel()
    assert np.allclose(names["path"].position[-1], end, atol=1e-3)


def test_air_hockey(example):
    names = example("air_hockey")
    assert names["miss"] < 0.002 and names["speed"] == pytest.approx(1.005, abs=0.03)


def test_rope_winding(example):
    names = example("rope_winding")
    assert names["outcome"] == "finished" and names["turns"][-1] == pytest.approx(3, abs=0.01)
    assert np.hypot(names["x"], names["y"]).min() > 0.055 and names["time"][-1] > 10.5


def test_wiping(example):
    names = example("wiping")
    last = names["path"][-100:]
    assert names["outcome"] == "finished" and names["wipe"].duration == pytest.approx(1.5, abs=0.05)
    assert [last[:, 1].min(), last[:, 1].max()] == pytest.approx([0.12, 0.18], abs=0.005)


def test_spring(example):
    assert example("spring")["measured"] == pytest.approx([300, 1500], rel=0.15)


def test_pressing(example):
    names = example("pressing")
    assert names["outcome"] == "finished" and names["error"] < 1.5


def test_guarded_move(example):
    names = example("guarded_move")
    assert names["outcome"] == "contact" and abs(names["miss"]) < 0.0005


def test_insertion(example):
    names = example("insertion")
    assert names["outcome"] == "finished" and names["tip"][-1] == pytest.approx([0, 0, -20], abs=1)


def test_door(example):
    names = example("door")
    assert names["outcome"] == "finished" and names["opened"] == pytest.approx(45, abs=0.3)


def test_a_conditioned_promp_takes_over(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/promp")
    names = runpy.run_path(str(ROOT / "examples/promp/swap.py"))
    assert names["run"].swapped and names["after"] == pytest.approx(names["before"], abs=0.1)
    assert names["before"] > 1 and names["outcome"] == "finished" and names["miss"] < 0.002


@pytest.fixture
def published(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/published")
    return [__import__(name) for name in ("curves", "methods", "trials", "scores")]


@pytest.mark.parametrize("gain", [1, 3])
def test_pmds_passes_all_eight_perturbations(published, gain):
    curves, methods, trials, scores = published
    for name, demo in curves.demonstrations().items():
        runs = trials.perturbed(methods.METHODS[f"PMDS, k = {gain}"](demo), demo)
        assert [scores.succeeds(run, demo) for run in runs] == [True, True], name


def test_success_needs_the_order_the_pause_and_the_goal(published):
    curves, _, _, scores = published
    demo = curves.demonstrations()["STOPGO"]
    assert scores.succeeds(demo, demo)
    hurried = demo[np.r_[:550, 650:1201]].replace(t=demo.t[:1101])
    backward = demo.replace(position=demo.position[::-1])
    short = demo.replace(position=demo.position + np.outer(demo.t > 11.5, [0, 0, 0.007]))
    for run in hurried, backward, short, demo.replace(t=3.5 * demo.t):
        assert not scores.succeeds(run, demo)
    assert scores.frechet(short, demo) == pytest.approx(0.007, abs=1e-3)


def test_correcting(example):
    names = example("correcting")
    assert np.linalg.norm(names["path"] - names["led_to"], axis=1).min() < 0.002
    assert names["led_to"][2] > 0.245
