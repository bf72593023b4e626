"""What `run.log()` gives: in simulated time, and once from real processes."""

import numpy as np
import pytest
from cells import running_cell
from skills import circles, distance, reach, teach

import hilctl
from hilctl.bus.topics import TOPICS
from hilctl.cellfile import parse_cell
from hilctl.cli import listing
from hilctl.drivers.sim import simulate
from hilctl.errors import FaultError, HilctlError, InputError, NotFoundError
from hilctl.files.recording.container import Container
from hilctl.messages.arm import HaltArm
from hilctl.teach.library import runs
from hilctl.teach.recording import run_log

CHANNELS = {"position", "quat_xyzw", "joints", "gripper", "wrench", "phase", "yielding", "approach"}
CHANNELS |= {"grasping", "reference_pose", "reference_joints", "commanded_joints", "target_pose"}


@pytest.fixture
def cell():
    with simulate() as cell:
        yield cell


def test_a_log_has_every_channel_of_every_tick(cell):
    end = teach(cell)
    states, setpoints = cell.link.subscribe("state"), cell.link.subscribe("setpoint")
    run = cell.run("reach")
    cell.sleep(run.approach + 0.3)
    cell.hand.push([0, 0, 0.05], 0.4)
    assert run.wait() == "finished"
    log, ticks = run.log(), [setpoint for setpoint in setpoints.take() if setpoint.run == run.id]
    measured = {state.seq: state for state in states.take()}

    assert (log.channels().keys(), log.arm) == (CHANNELS, cell.arm().name)
    assert all(np.isfinite(values).all() for values in log.channels().values())
    assert log.t == pytest.approx(np.arange(len(ticks)) / 1000)
    assert log["phase"].tolist() == [tick.phase for tick in ticks]
    np.testing.assert_array_equal(log.wrench, [measured[tick.answers].wrench for tick in ticks])
    assert (log["yielding"][0], log["yielding"].max() > 0.5) == (0, True)
    assert abs(log["reference_joints"] - log.joints)[-1].max() < 0.01
    for path in (log.position, log["reference_pose"], log["target_pose"]):
        assert distance(path[-1], end) < 0.002


def test_a_log_is_a_demonstration_like_any_other(cell, tmp_path):
    end = teach(cell)
    run = cell.run("reach")
    run.wait()
    hilctl.write_demo(path := tmp_path / "log.csv", run.log())
    assert not [note for note in cell.import_demo(path, "again").notes if "left out" in note]
    np.testing.assert_array_equal(cell.demo("again")["reference_pose"], run.log()["reference_pose"])
    cell.learn("again")
    assert distance(cell.model("again").rollout().position[-1], end) < 0.002
    with pytest.raises(NotFoundError, match="yielding"):
        run.log()["yield"]
    for name in ("Phase", "a/b", ""):
        with pytest.raises(InputError, match="cannot name"):
            run.log().replace(**{name: run.log().t})


def test_a_run_in_joint_space_logs_its_approach_and_target(cell):
    t = np.linspace(0, 0.5, 50)
    joints = np.array(cell.status().q) + 0.05 + 0.05 * np.sin(np.pi * t)[:, None] ** 2
    run = cell.run(hilctl.PMDS.fit(hilctl.Trajectory(t, joints=joints)))
    run.wait()
    log = run.log()
    assert log["approach"][[0, -1]].tolist() == [1, 0]
    assert abs(log["target_joints"][[0, -1]] - joints[[0, -1]]).max() < 0.002
    assert "target_pose" not in log.channels()


@pytest.mark.parametrize("ending", ["none", "stop", "fault", "swap"])
def test_a_log_is_whole_however_the_run_ends(cell, ending):
    teach(cell, seconds=2)
    run = cell.run("reach")
    cell.sleep(0.7)
    assert len(run.log()) == 700
    cell.sleep(0.033)
    if ending == "stop":
        cell.stop()
    elif ending == "swap":
        later = cell.run("reach")
        cell.sleep(0.1)
        assert len(later.log()) == 100
    elif ending == "fault":
        cell.link.ask(HaltArm("the cable was cut"))
        cell.sleep(0.001)
        with pytest.raises(FaultError):
            run.wait()
    assert len(run.log()) == 733
    cell.sleep(0.2)
    assert len(run.log()) == (933 if ending == "none" else 733)


def test_a_rhythm_keeps_only_its_last_minutes(cell, monkeypatch):
    monkeypatch.setattr(run_log, "PART_SECONDS", 0.5)
    monkeypatch.setattr(runs, "KEPT_PARTS", 2)
    run = cell.run(hilctl.RhythmicDMP.fit(circles(cell.pose())))
    cell.sleep(4.0)
    log = run.log()
    assert (log.t[-1], 1.0 <= log.duration < 2.2) == (pytest.approx(3.999), True)
    assert np.diff(log.t) == pytest.approx(0.001)
    assert np.isfinite(log["phase"]).all()
    assert len(list(cell.link.home.rglob("log-*.mcap"))) == 3


def test_a_full_disk_costs_the_log_but_not_the_run(cell, monkeypatch):
    teach(cell)
    run = cell.run("reach")
    with monkeypatch.context() as patch:
        patch.setattr(Container, "append", lambda *_: (_ for _ in ()).throw(OSError(28, "No space left")))
        assert run.wait() == "finished"
    with pytest.raises(HilctlError, match="No space left"):
        run.log()
    run = cell.run("reach")
    cell.sleep(0.1)
    assert len(run.log()) == 100


def test_the_table_of_runs_has_the_figures_of_their_logs(cell, capsys, monkeypatch):
    teach(cell)
    free = cell.run("reach")
    free.wait()
    cell.home().wait()
    pushed = cell.run("reach")
    cell.sleep(pushed.approach + 0.3)
    cell.hand.push([0, 0, 0.05], 0.4)
    assert cell.runs(last=1)[0].outcome is None
    cell.stop()
    first, second = cell.runs("reach")
    assert (first.model, first.outcome, second.outcome) == ("reach@1", "finished", "stopped")
    assert (len(cell.runs()), cell.runs("reach@2")) == (3, [])
    log = pushed.log()
    error = np.linalg.norm(log.position - log["target_pose"][:, :3], axis=1)[log["approach"] == 0]
    assert (second.position_rms, second.position_worst) == pytest.approx(
        (np.sqrt(np.mean(error**2)), error.max())
    )
    assert second.force_worst == pytest.approx(np.linalg.norm(log.wrench[:, :3], axis=1).max())
    assert first.position_worst < 0.002 < 0.02 < second.position_worst
    assert first.force_worst < 10 < second.force_worst
    assert first.yielded == 0 < second.yielded
    with pytest.raises(NotFoundError, match="did you mean reach"):
        cell.runs("raech")

    monkeypatch.setenv("HILCTL_HOME", str(cell.link.home))
    listing.runs("reach")
    assert f"{1000 * second.position_worst:.2f}" in capsys.readouterr().out.splitlines()[2]


def test_the_cell_file_sets_the_room_for_logs():
    with simulate(parse_cell(b'arm = {driver = "sim", model = "fr3"}\nteach.run_log_mb = 1')) as cell:
        teach(cell, seconds=2)
        for _ in range(3):
            cell.run("reach").wait()
        assert [row.ref for row in cell.runs("reach")][-1:] == ["reach@3"]
        assert len(cell.runs("reach")) < 3


def test_a_new_recorded_stream_is_one_row(monkeypatch):
    monkeypatch.setitem(
        TOPICS, "status", TOPICS["status"]._replace(channels={"ticks": "ticks"}, in_takes={"ticks": "ticks"})
    )
    with simulate() as cell:
        teach(cell)
        with cell.record("watched", guide=False, countdown=0):
            run = cell.run("reach")
            cell.sleep(0.2)
        for recorded in (run.log(), cell.demo("watched")):
            assert set(np.diff(recorded["ticks"][10:])) == {0, 10}


def test_real_processes_give_the_log_as_soon_as_the_run_has_ended(home):
    with running_cell(home), hilctl.connect() as cell:
        setpoints = cell.link.subscribe("setpoint")
        run = cell.run(hilctl.PMDS.fit(reach(cell.pose())))
        assert run.wait() == "finished"
        log = run.log()
        cell.sleep(0.2)
        phases = [setpoint.phase for setpoint in setpoints.take() if setpoint.run == run.id]
        assert log.channels().keys() == CHANNELS
        assert len(log) == len(run.log()) >= len(phases) - 1
        assert log["phase"][-1] == phases[-1]
        assert np.isfinite(log["reference_pose"]).all()
        assert [(row.outcome, row.duration) for row in cell.runs()] == [("finished", log.duration)]
        cell.import_demo(log, "log")
        cell.export_skill("log", home / "log.skill")
        assert [entry.ref for entry in cell.import_skill(home / "log.skill")] == ["log@2"]
