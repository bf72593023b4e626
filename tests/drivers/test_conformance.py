"""The suite passes the simulated arms, and catches drivers that are wrong."""

import sys

import pytest
from msgspec.structs import replace

from hilctl.config import ArmConfig, CellConfig
from hilctl.drivers.conformance import CHECKS, check_driver, main
from hilctl.drivers.sim.driver import SimDriver
from hilctl.errors import ConfigError


def findings(model="fr3", rate=500):
    config = CellConfig(rate=rate, watchdog=0.02, arm=ArmConfig(driver="sim", model=model))
    return list(check_driver(config, paced=False))


@pytest.mark.parametrize(("model", "rate"), [("fr3", 1000), ("ur5e", 500), ("ur10", 125)])
def test_the_simulated_arms_conform(model, rate):
    assert [finding.what for finding in findings(model, rate) if finding.level == "ok"] == [
        check.__name__.replace("_", " ") for check in CHECKS
    ]


def deaf(write):
    return lambda self, command: None


def without_speeds(read):
    return lambda self, now: replace(read(self, now), dq=[0.0] * 7)


def jumping_when_guided(write):
    return lambda self, command: write(
        self, replace(command, q=[0.2, *command.q[1:]], guide=False) if command.guide else command
    )


def never_done(read):
    return lambda self, now: replace(read(self, now), grip_done=0)


@pytest.mark.parametrize(
    ("method", "spoil", "words"),
    [
        ("write", deaf, "did not arrive"),
        ("read", without_speeds, "reports 0 rad/s"),
        ("write", jumping_when_guided, "without a jump: it moved"),
        ("read", never_done, "not reported done"),
    ],
)
def test_a_faulty_driver_fails(monkeypatch, method, spoil, words):
    monkeypatch.setattr(SimDriver, method, spoil(getattr(SimDriver, method)))
    last = findings(rate=250)[-1]
    assert last.level == "problem" and words in last.what


def test_the_command_moves_nothing_unless_told_to(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["conformance", "sim"])
    with pytest.raises(SystemExit, match="--move"):
        main()
    assert not capsys.readouterr().out


def test_ctrl_c_ends_the_command_with_the_arm_at_rest(monkeypatch):
    commands, write = [], SimDriver.write

    def interrupting(self, command):
        write(self, command)
        commands.append(max(map(abs, command.dq)))
        if commands[-1] > 0.05 >= max(commands[:-1], default=0):
            raise KeyboardInterrupt

    monkeypatch.setattr(SimDriver, "write", interrupting)
    monkeypatch.setattr(sys, "argv", ["conformance", "sim", "--move"])
    with pytest.raises(SystemExit, match="130"):
        main()
    assert commands[-1] == 0


def test_a_part_that_the_driver_lacks_is_not_said_to_work(monkeypatch):
    monkeypatch.delattr(SimDriver, "set_payload")
    arm = ArmConfig(driver="sim", model="fr3", options={"gripper": False})
    found = list(check_driver(CellConfig(rate=500, watchdog=0.02, arm=arm), paced=False))
    assert [finding.level for finding in found] == ["ok"] * len(CHECKS)
    assert [finding.what for finding in found[-3:-1]] == [
        "has no gripper, so none was tried",
        "has no set_payload, so no payload was tried",
    ]


def test_a_wrong_choice_among_a_drivers_options_lists_the_right_ones():
    config = CellConfig(arm=ArmConfig(driver="sim", model="fr3", options={"realism": "bad"}))
    with pytest.raises(ConfigError, match="realism is 'bad': it must be 'ideal' or 'typical' or 'poor'"):
        list(check_driver(config, paced=False))
