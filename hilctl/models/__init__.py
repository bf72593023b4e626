"""Movement primitives: learn a motion from a demonstration, then run it, bend it and save it."""

import numpy as np

from hilctl.messages.options import Sphere
from hilctl.models.dmp import DMP
from hilctl.models.execution.run import Run
from hilctl.models.fitting.preparation import trim_idle
from hilctl.models.kinds import fit, load_model, model_from_bytes
from hilctl.models.model import Model, Residuals
from hilctl.models.moves import joint_move
from hilctl.models.objects import Tie
from hilctl.models.pmds import PMDS
from hilctl.models.rhythmic import RhythmicDMP
from hilctl.models.sequences import sequence
from hilctl.models.settings import Skill
from hilctl.models.similarity import same_motion

__all__ = [
    "DMP",
    "PMDS",
    "Model",
    "Residuals",
    "RhythmicDMP",
    "Run",
    "Skill",
    "Sphere",
    "Tie",
    "fit",
    "joint_move",
    "load_model",
    "model_from_bytes",
    "same_motion",
    "sequence",
    "trim_idle",
    "warm_up",
]


def warm_up(playback: bool = True) -> None:
    """Compile, or load from the cache, every kernel that a method of `Run` can reach.

    Without `playback`, `step` and `preview` are left out, which halves the time.
    """
    pose = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    run = Model(np.array([pose + [0.0] * 7] * 2), 1.0, space="pose").start()
    run.set_goal(np.eye(4))
    run.set_frame(pose)
    run.seek(pose)
    if playback:
        run.preview(1.0)
        run.step(np.eye(4), np.zeros(6), 0.001)
