"""Run in LeRobot's environment: saves what it reads of the dataset in argv[1] as the arrays in argv[2]."""

import sys

import numpy as np
from lerobot.datasets import LeRobotDataset

dataset = LeRobotDataset("local/takes", root=sys.argv[1], video_backend="pyav")
frames = [dataset[i] for i in range(len(dataset))]
arrays = {key: np.stack([np.asarray(frame[key]) for frame in frames]) for key in frames[0]}
np.savez(sys.argv[2], mean_action=dataset.meta.stats["action"]["mean"], **arrays)
