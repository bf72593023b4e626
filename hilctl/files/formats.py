"""Tells a file's format, and names those that hilctl does not read."""

import re
import zipfile
from pathlib import Path
from typing import Literal

from hilctl.errors import InputError

from .naming import decoding

Format = Literal["bag", "text", "json", "numpy", "matlab", "hdf5", "parquet", "lerobot", "c3d", "xlsx"]
LEROBOT_INFO = "meta/info.json"

_READ: dict[bytes, Format] = {
    rb"\x89MCAP|#ROSBAG|SQLite format 3": "bag",
    rb"\x93NUMPY": "numpy",
    rb"\x89HDF|MATLAB 7\.\d MAT-file": "hdf5",
    rb"MATLAB 5\.0 MAT-file": "matlab",
    rb"PAR1[\x00-\x1f]": "parquet",
    rb"[\x01-\x08\x0b]P": "c3d",
}
_AS_CSV = "save its table as CSV"
_NOT_READ = {
    rb"version https://git-lfs": ("a Git LFS pointer", "get the file itself with `git lfs pull`"),
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar": (
        "a compressed file or an archive",
        "unpack it first",
    ),
    rb"\x80[\x02-\x05]": (
        "a Python pickle",
        "loading one could run code, so save its arrays with numpy.savez",
    ),
    rb"\xd0\xcf\x11\xe0": ("an .xls workbook or another OLE file", "save it as .xlsx or CSV"),
    rb"ARROW1|FEA1": ("an Arrow or Feather file", "save it as Parquet"),
    rb"TDSm": ("a LabVIEW TDMS file", _AS_CSV),
    rb"HIERARCHY\s+ROOT|Kaydara FBX|; FBX \d": ("a BVH or FBX animation", "export C3D or CSV instead"),
    rb"(\xef\xbb\xbf)?\s*<(\?xml|!(?i:doctype)|html)": ("XML or HTML", _AS_CSV),
    rb"%PDF-|\x89PNG|\xff\xd8\xff|\0\0\0.ftyp|RIFF.{4}AVI": (
        "a PDF, a picture or a video",
        "give the motion's file",
    ),
}
_NOT_READ_BY_SUFFIX = {
    ".yaml": "YAML",
    ".yml": "YAML",
    ".tfrecord": "a TFRecord file",
    ".tak": "a Motive take",
    ".qtm": "a QTM recording",
    ".zarr": "a Zarr store",
}
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{])')


def format_of(path: Path) -> Format:
    """By the file's first bytes. The suffix decides only between kinds of text."""
    if path.is_dir():
        if (path / "metadata.yaml").exists():
            return "bag"
        if (path / LEROBOT_INFO).exists():
            return "lerobot"
        _refuse_by_suffix(path)
        raise InputError(
            f"this is a folder without metadata.yaml or {LEROBOT_INFO}, so neither a ROS 2 bag nor a LeRobot "
            "dataset; name a file in it"
        )
    if path.exists() and not path.is_file():
        raise InputError("this is a pipe or a device; save its content to a file first")
    with path.open("rb") as file:
        if not (start := file.read(512)):
            raise InputError("the file is empty")
    if start.startswith(b"PK\3\4"):
        return _zipped(path)
    for signature, name in _READ.items():
        if re.match(signature, start):
            return name
    for signature, (what, fix) in _NOT_READ.items():
        if re.match(signature, start, re.DOTALL):
            raise _not_read(what, fix)
    _refuse_by_suffix(path)
    suffix = path.suffix.lower()
    # A table may have a line of JSON as its title.
    is_json = _JSON.match(start) and suffix not in (".csv", ".tsv", ".txt", ".tum")
    return "json" if is_json or suffix in (".json", ".jsonl") else "text"


def _zipped(path: Path) -> Format:
    with decoding("zip file"), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if all(name.endswith(".npy") for name in names):
        return "numpy"
    if "xl/workbook.xml" in names:
        return "xlsx"
    if any(name.endswith("/data.pkl") for name in names):
        raise _not_read("a PyTorch file", "save its arrays with numpy.savez")
    if "content.xml" in names:
        raise _not_read("an OpenDocument file", "save it as .xlsx or CSV")
    raise _not_read("a zip archive", "unpack it first")


def _refuse_by_suffix(path: Path) -> None:
    if what := _NOT_READ_BY_SUFFIX.get(path.suffix.lower().partition("-")[0]):
        raise _not_read(what, "export the motion as CSV")


def _not_read(what: str, fix: str) -> InputError:
    return InputError(f"this is {what}, which hilctl does not read; {fix}")
