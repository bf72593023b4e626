"""A cell with simulated cameras, and a marker that tells from a picture where the tool was."""

import numpy as np
import pytest

from hilctl.cellfile import load_cell
from hilctl.config import CameraConfig

FOV, DISTANCE = 0.5, 1.5


def need_cameras():
    pytest.importorskip("av")
    pytest.importorskip("OpenGL")


def facing(position):
    """A view along the base's −x, with `position` in its middle and y to the right."""
    x, y, z = position[:3]
    return {"position": [x + DISTANCE, y, z], "look_at": [x, y, z], "fov": FOV, "marker": True}


def filmed_cell(cell="sim", size=(160, 120), **views):
    config = load_cell(cell)
    config.cameras = {
        name: CameraConfig(driver="sim-camera", width=size[0], height=size[1], options=view)
        for name, view in views.items()
    }
    return config


def marker_offset(image):
    """m along y from the middle of a `facing` view to the marker."""
    image = np.asarray(image, float)
    weight = (image[..., 0] - image[..., 1:].max(axis=-1) - 40).clip(0).sum(axis=0)
    column = weight @ (np.arange(len(weight)) + 0.5) / weight.sum()
    return (column - len(weight) / 2) / (len(image) / 2) * np.tan(FOV / 2) * DISTANCE


def lag(seen, true, speed):
    """Seconds by which the pictures trail the states, as the least-squares fit, and a constant offset."""
    return np.linalg.lstsq(np.c_[speed, np.ones(len(seen))], true - seen)[0][0]
