"""`demo`: starts a simulated cell of its own, and tells the scenario in it as any client could."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter, validators

from hilctl.bus import Bus
from hilctl.client import Cell, connect
from hilctl.errors import HilctlError
from hilctl.messages.console import GetConsoleLink
from hilctl.runtime.lifetime import end_with_parent

from .output import say
from .terminal import progress, treat_signals_as_ctrl_c

Picture = Annotated[Path, Parameter(alias="-o", validator=validators.Path(ext=("png", "svg", "pdf")))]


def demo(*, output: Picture = Path("hilctl-demo.png")) -> None:
    """Watch a pick-and-place being taught and corrected on the simulated arm. It takes about a minute.

    A simulated hand shows the task once. The objects are moved, and the arm does it there. It is held and
    pushed, the hand corrects its path, and the new version is swapped in while it moves. Each step is
    measured, and the command fails if one is wrong. Your own library and cell are not touched.

    Parameters
    ----------
    output
        Where to draw the run that was held and pushed.
    """
    treat_signals_as_ctrl_c()
    wrong = []
    with TemporaryDirectory(prefix="hilctl-demo-") as home, simulated_cell(Path(home), console=True) as cell:
        from .scenario import Scenario

        scenario = Scenario(cell, output)
        for number, (title, scene) in enumerate(scenario.scenes().items(), 1):
            say(f"\n{number}. {title}")
            with progress("under way"):
                findings = scenario.play(scene)
            for finding in findings:
                say(f"   {finding}")
            wrong += [finding.what for finding in findings if not finding.ok]
    say(f"\nThe run that was held and pushed is drawn in {output}.")
    if wrong:
        raise HilctlError(f"the demo went wrong: {'; '.join(wrong)}")
    say("All is as it should be. To try it yourself, start `hilctl up sim` and open the link that it prints.")


@contextmanager
def simulated_cell(home: Path, console: bool = False) -> Iterator[Cell]:
    # Nothing here can get hurt, so the watchdog may sit out the longest stall of a busy machine.
    shipped = (files("hilctl.configs") / "sim.toml").read_text(encoding="utf-8").splitlines()
    lines = ["watchdog = 5.0", *(line for line in shipped if not line.startswith("watchdog"))]
    (home / "cell.toml").write_text("\n".join(lines), encoding="utf-8")
    say("Starting a simulated FR3. The first start after an install compiles, which takes longer.")
    options = [] if console else ["--no-console"]
    with (home / "up.log").open("wb") as log, Bus(home) as bus:
        up = subprocess.Popen(
            [sys.executable, "-P", "-m", "hilctl", "up", home / "cell.toml", *options],
            env=os.environ | {"HILCTL_HOME": str(home)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C comes here, where the arm is stopped before its cell
            preexec_fn=lambda: end_with_parent(signal.SIGTERM),
        )
        try:
            with progress("starting"):
                while up.poll() is None and not bus.running("supervisor"):
                    time.sleep(0.05)
                cell = connect(home) if up.poll() is None else None
            if cell is None or not bus.running("teach"):
                up.wait()
                said = (home / "up.log").read_text(errors="replace").strip().rpartition("\n")[2]
                raise HilctlError(f"the simulated cell did not start: {said.removeprefix('error: ')}")
            with cell:
                if console:
                    _offer_console(cell)
                yield cell
        finally:
            up.terminate()
            up.wait()
            shutil.rmtree(bus.folder, ignore_errors=True)


def _offer_console(cell: Cell) -> None:
    with progress("starting the console"):
        while (console := cell.processes()["console"]).state == "starting":
            cell.sleep(0.05)
    if console.state == "running":
        say(f"To watch it, open {cell.ask(GetConsoleLink())}")
