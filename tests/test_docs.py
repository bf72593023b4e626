"""The manual's commands, snippets and cell files work as they stand, and its links lead somewhere.

A block's title says how it is checked:

    none                    It runs. A page's `sh` blocks run in order, and so do its `python` blocks.
    "with a cell running"   Python that runs among the `sh` blocks.
    a file's name           It is saved under that name before the page's blocks run.
    "fragment"              It needs a robot, a headset, a person or an install, and is only parsed.

Commands talk to `hilctl up sim`, until the page starts a cell of its own. Each must exit with 0,
unless its comment says "exit code N".
"""

import re
import runpy
import shlex
import shutil
import signal
import tomllib
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest
from cells import running_cell

import hilctl
from hilctl.cellfile import parse_cell
from hilctl.cli import main
from hilctl.cli.commands import COMMANDS, build
from hilctl.client import open_library
from hilctl.drivers.interface import convert_options, find_driver
from hilctl.drivers.sim import simulate
from hilctl.drivers.sim.options import SimOptions

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
WITH_A_CELL = "with a cell running"


class Block(NamedTuple):
    language: str
    title: str
    code: str


def blocks(page):
    fenced = r'^( *)```(\w*)(?: title="(.*)")?\n((?:.*\n)*?)\1```'
    return [Block(*found[1:]) for found in re.findall(fenced, page.read_text(), re.MULTILINE)]


def snippets(page):
    return [block for block in blocks(page) if block[:2] == ("python", "")]


def session(page):
    return [block for block in blocks(page) if block[:2] in [("sh", ""), ("python", WITH_A_CELL)]]


def cell_files(page):
    return [block for block in blocks(page) if block.language == "toml" and block.title != "pyproject.toml"]


def commands(block):
    """The arguments of each `hilctl` line."""
    lines = re.findall(r"^ *(?:\$ )?(?:uv run )?hilctl (.*)", block.code, re.MULTILINE)
    return [] if block.language == "python" else [shlex.split(line, comments=True) for line in lines]


def each_page(having=Path.exists):
    return pytest.mark.parametrize("page", list(filter(having, PAGES)), ids=lambda page: page.name)


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for block in blocks(page):
        if "." in block.title:
            (tmp_path / block.title).write_text(block.code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture(scope="module")
def shared_sim(tmp_path_factory):
    with running_cell(tmp_path_factory.mktemp("sim")) as cell:
        yield cell


@pytest.fixture
def terminal(shared_sim, home, monkeypatch):
    """Carries out a line. It saves an interpreter's start for each, which is most of what they cost."""

    def enter(line):
        program, *arguments = shlex.split(line, comments=True)
        assert program == "hilctl", f"only a fragment may hold {line!r}"
        if arguments[0] != "up":
            with pytest.raises(SystemExit) as ending:
                main(arguments)
            stated = re.search(r"#.*exit code (\d+)", line)
            assert (ending.value.code or 0) == (int(stated[1]) if stated else 0), line
        elif arguments != ["up", "sim"]:
            assert "--host" not in arguments, f"{line!r} must be a fragment"
            stack.enter_context(running_cell(home, *arguments[1:]))
            monkeypatch.setenv("HILCTL_HOME", str(home))

    monkeypatch.setenv("HILCTL_HOME", str(shared_sim.home))
    monkeypatch.setenv("HILCTL_REALTIME", "0")
    with hilctl.connect() as cell:  # as a reader finds it, whichever page came before
        cell.stop()
        assert cell.home().wait() == "finished"
    for shelf in "demos", "models":
        shutil.rmtree(shared_sim.home / "library" / shelf, ignore_errors=True)
    with ExitStack() as stack:
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:  # commands take these over
            stack.callback(signal.signal, number, signal.getsignal(number))
        yield enter


@each_page(lambda page: snippets(page) and page != TUTORIAL)
def test_the_python_of_a_page_runs_in_order(page, folder):
    namespace = {"__name__": "__main__"}
    for block in snippets(page):
        exec(compile(block.code, str(page), "exec"), namespace)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("realism", ["typical", "poor"])
@each_page(TUTORIAL.samefile)
def test_the_tutorial_ends_with_a_corrected_pick_and_place(page, folder, realism, home, monkeypatch, capsys):
    monkeypatch.setattr("hilctl.drivers.sim.simulate", partial(simulate, realism=realism))
    namespace = {}
    exec(compile("\n".join(block.code for block in snippets(page)), str(page), "exec"), namespace)
    namespace["cell"].close()
    said = capsys.readouterr().out
    runs = re.findall(r"(place@\d) has finished; the cube is (.*) mm from", said)
    assert [ref for ref, _ in runs] == ["place@1", "place@1", "place@2"]
    assert all(float(miss) < 1 for _, miss in runs), said
    assert re.search(r"grasp .* goes with cube\n.*release .* goes with tray", said)
    assert 7 <= int(re.search(r"waiting for a force of (\d+) N", said)[1]) <= 13
    assert "the greatest force on the wall was 0 N" in said
    with open_library(home) as library:
        assert [each.ref for each in library.import_skill("place.skill")] == ["place@1", "place@1", "place@2"]


def test_the_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/scripts/reference.py"))
    is_current = script["PAGE"].read_text() == script["page"]()
    assert is_current, f"docs/reference.md is out of date; run `{script['COMMAND']}`"
    listed = {name for names in script["public"]().values() for name in names}
    assert listed >= {f"hilctl.{name}" for name in hilctl.__all__}


@each_page(cell_files)
def test_the_toml_of_a_page_is_a_cell_file_or_a_part_of_one(page):
    for block in cell_files(page):
        arm = "" if "arm" in tomllib.loads(block.code) else '[arm]\ndriver = "sim"\nmodel = "fr3"'
        config = parse_cell((block.code + arm).encode())
        if config.arm.driver == "sim":
            convert_options("arm", config.arm, SimOptions)
        for name, device in (*config.trackers.items(), *config.cameras.items()):
            convert_options(name, device, find_driver(device.driver).Options)


@each_page()
def test_what_cannot_run_is_parsed(page):
    assert 2 * len(blocks(page)) == page.read_text().count("```")
    for block in blocks(page):
        assert block.title in ("", "fragment", WITH_A_CELL) or "." in block.title, block
        if block.language == "python":
            compile(block.code, str(page), "exec")
        if block.language == "toml":
            tomllib.loads(block.code)
        for arguments in commands(block):
            assert block.language == "sh", f"{arguments} would never be run"
            assert any(arguments[0] in group for group in COMMANDS.values()), arguments
            build(arguments[0]).parse_args(arguments, exit_on_error=False)


@each_page()
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


@pytest.mark.slow
@each_page(session)
def test_the_commands_of_a_page_run_in_order(page, folder, terminal):
    for block in session(page):
        if block.language == "python":
            exec(compile(block.code, str(page), "exec"), {"__name__": "__main__"})
        else:
            for line in block.code.splitlines():
                terminal(line)
