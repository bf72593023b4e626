"""Saves named arrays in other labs' formats, each with the library that such a lab would use."""

import json
import warnings

import c3d
import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.io import savemat


def save_json(path, tree):
    path.write_text(json.dumps(tree, default=lambda array: array.tolist()))


def save_hdf5(path, tree):
    """A name that starts with @ is an attribute."""

    def fill(group, tree):
        for name, value in tree.items():
            if name.startswith("@"):
                group.attrs[name[1:]] = value
            elif isinstance(value, dict):
                fill(group.create_group(name), value)
            else:
                group[name] = value

    with h5py.File(path, "w") as file:
        fill(file, tree)


def save_parquet(path, arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = {name: a.tolist() if getattr(a, "ndim", 1) > 1 else a for name, a in arrays.items()}
    pq.write_table(pa.table(columns), path)


def save_sheets(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def save_xlsx(path, arrays):
    names = [
        name if array.ndim == 1 else f"{name}_{i}"
        for name, array in arrays.items()
        for i in range(array[0].size)
    ]
    save_sheets(path, {"take": [names, *np.column_stack([*arrays.values()]).tolist()]})


def save_c3d(path, markers, rate=100.0, **parameters):
    """`markers` are in metres, with NaN where they were lost."""
    points = np.zeros((len(next(iter(markers.values()))), len(markers), 5), np.float32)
    points[..., :3] = 1e3 * np.stack([*markers.values()], axis=1)
    points[np.isnan(points).any(axis=2)] = (0, 0, 0, -1, 0)
    writer = c3d.Writer(point_rate=rate)
    writer.add_frames([(frame, np.zeros((0, 0))) for frame in points])
    writer.set_point_labels([*markers])
    writer.set_screen_axis("+X", parameters.pop("up", "+Z"))
    for key, text in parameters.items():
        writer.point_group.add_str(key, "", text, len(text), 1)
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):
        writer.write(file)


SAVERS = {
    ".json": save_json,
    ".mat": savemat,
    ".h5": save_hdf5,
    ".parquet": save_parquet,
    ".xlsx": save_xlsx,
    ".c3d": lambda path, arrays: save_c3d(path, {"tip": arrays["position"]}),
}
