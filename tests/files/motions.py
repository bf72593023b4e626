"""A small motion with every channel, and ways to save and compare it."""

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl import Trajectory


def motion(samples=60, rate=100.0, start=0.0):
    t = np.arange(samples) / rate
    waves = np.sin(np.outer(t, np.linspace(1, 5, 20)) + np.arange(20))
    return Trajectory(
        start + t,
        0.2 * waves[:, :3] + (0.4, 0.1, 0.3),
        Rotation.from_rotvec(0.8 * waves[:, 3:6]).as_quat(),
        joints=waves[:, 6:13],
        gripper=0.04 + 0.03 * waves[:, 13],
        wrench=5 * waves[:, 14:],
    )


def only(demo, *channels):
    return Trajectory(demo.t, **{name: getattr(demo, name) for name in channels})


def record(writer, demo, samples=100):
    """Appends it a few samples at a time, as a take does."""
    for start in range(0, len(demo), samples):
        part = demo[start : start + samples]
        writer.append(part.t, part.channels())


def table(header, *columns, delimiter=","):
    rows = [delimiter.join(map(repr, row)) for row in np.column_stack(columns).tolist()]
    return "\n".join([header, *rows] if header else rows) + "\n"


def assert_same(actual, expected, atol=1e-9):
    assert actual.channels().keys() == expected.channels().keys()
    np.testing.assert_allclose(actual.t, expected.t, rtol=0, atol=1e-6)
    for name, wanted in expected.channels().items():
        values = actual[name]
        if name == "quat_xyzw":
            values = values * np.sign((values * wanted).sum(axis=1, keepdims=True))
        np.testing.assert_allclose(values, wanted, rtol=0, atol=atol, err_msg=name)
