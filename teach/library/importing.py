"""Adds a demonstration that a client has read from a file."""

import numpy as np

from hilctl.files import placed
from hilctl.files.account import extent
from hilctl.messages.teach import AddDemo, Imported
from hilctl.trajectory import Trajectory

from .catalog import Library


def add_demo(library: Library, request: AddDemo) -> Imported:
    demo, notes = request.samples.trajectory(), list[str]()
    if request.place_at is not None:
        demo, notes = without_filler(demo)
        if body := demo.relative_to:
            axes = "" if request.turn else ", with that body's axes along the base's"
            notes.append(f"it was relative to {body}, and is now fixed in the base frame{axes}")
        demo = placed(demo, request.place_at, request.turn)
        notes.insert(0, f"extent as placed: {extent(demo)}")
    return Imported(library.add_demo(request.name, demo), len(demo), demo.duration, notes)


def without_filler(demo: Trajectory) -> tuple[Trajectory, list[str]]:
    """Files without orientation often fill its columns with the identity, which points a tool upward."""
    quats = demo.quat_xyzw
    if quats is None or not ((quats == (0, 0, 0, 1)) | np.isnan(quats)).all():
        return demo, []
    note = "its quaternion is 0,0,0,1 throughout, so it has no orientation; the tool will keep its own"
    return demo.replace(quat_xyzw=None), [note]
