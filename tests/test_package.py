import shutil
import subprocess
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


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    if not shutil.which("uv"):
        pytest.skip("uv builds the wheel")
    for folder in INSTALLED_AS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tmp_path)
    subprocess.run(["uv", "build", "--quiet", "--wheel"], cwd=tmp_path, check=True)
    with ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if name.startswith("hilctl/")}
    assert packed == {
        f"{place}/{path.relative_to(ROOT / folder)}"
        for folder, place in INSTALLED_AS.items()
        for path in sources(folder)
    }
