import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[1]
INSTALLED_AS = {
    "hilctl": "hilctl",
    "drivers": "hilctl/drivers",
    "teach": "hilctl/teach",
    "configs": "hilctl/configs",
}


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts]


@pytest.fixture
def wheel(tmp_path):
    if not shutil.which("uv"):
        pytest.skip("uv builds the wheel")
    for folder in INSTALLED_AS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tmp_path)
    subprocess.run(["uv", "build", "--quiet", "--wheel"], cwd=tmp_path, check=True)
    return next((tmp_path / "dist").glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package(wheel):
    with ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("hilctl/")}
    assert packed == {
        f"{place}/{path.relative_to(ROOT / folder)}"
        for folder, place in INSTALLED_AS.items()
        for path in sources(folder)
    }


@pytest.mark.slow
@pytest.mark.timeout(1500)  # it installs, compiles, and runs for a minute of the arm's time
def test_the_demo_runs_from_the_wheel_with_no_extras_and_leaves_only_its_plot(wheel, tmp_path_factory):
    folder, venv = tmp_path_factory.mktemp("elsewhere"), tmp_path_factory.mktemp("venv")
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, venv], cwd=folder, check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", venv, wheel], cwd=folder, check=True)
    done = subprocess.run(
        [venv / "bin/hilctl", "demo"], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "open http://127.0.0.1:" in done.stdout and "passes where the hand led it" in done.stdout
    assert [path.name for path in folder.iterdir()] == ["hilctl-demo.png"]
    assert (folder / "hilctl-demo.png").read_bytes().startswith(b"\x89PNG")
