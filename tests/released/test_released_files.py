"""Each folder here is a home as that release wrote it. All of it must open in every later one."""

import shutil
from pathlib import Path

import pytest

from hilctl.drivers.sim import simulate
from hilctl.errors import RefusedError
from hilctl.messages.teach import GetRun

HALF_A_SECOND_IN = {
    "push@1": [0.493591, -0.100617, 0.38828],
    "push@2": [0.493597, -0.100631, 0.388272],
    "stir@1": [0.511503, -0.109511, 0.387901],
}


@pytest.fixture(params=["0.1.0"])
def cell(request, home):
    shutil.copytree(Path(__file__).with_name(request.param), home)
    with simulate(home / "cell.toml", home) as cell:
        yield cell


def test_the_cell_file_and_its_calibration_mean_what_they_did(cell):
    config = cell.config()
    assert (config.rate, config.limits.keep_out[0].max, cell.arm().tool.mass) == (100, (-0.5, 0.8, 1), 0.5)
    poses = cell.link.subscribe("poses").take(1.0)[-1]
    assert poses.calibrated
    assert poses.bodies["cup"].position == pytest.approx((0.4, 0, 0.1))


def test_a_take_and_a_run_open_whole(cell):
    assert [entry.problem for entry in cell.list()] == [None] * 5
    take = cell.demo("push")
    assert (len(take), len(take.channels())) == (80, 5)
    assert take.position[-1] == pytest.approx([0.494036, -0.083968, 0.388805], abs=1e-6)
    run = cell.ask(GetRun("push")).measured.trajectory()
    assert run.duration > 0.7
    assert run.channels().keys() == {"position", "quat_xyzw", "phase", "target_pose"}


def test_the_models_make_the_same_motions(cell):
    for ref, position in HALF_A_SECOND_IN.items():
        assert cell.model(ref).rollout().position[500] == pytest.approx(position, abs=1e-5)
    assert cell.model("push@2").skill.stiffness == 0.8
    with pytest.raises(RefusedError, match=r"stiffness is 0\.8"):  # the changelog's upgrade step follows
        cell.run("push@2")
    assert cell.run(cell.model("push@2").with_skill(stiffness=1)).wait() == "finished"
