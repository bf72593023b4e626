"""Lays episodes out as the files of a dataset, one episode at a time."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..recording.h264 import decode
from .movie import Movie
from .rows import ACTION, POSE, STATE, Rows
from .statistics import Statistics

CHUNK = 1000  # files in a folder
FILE_EPISODES, FILE_BYTES = 100, 200 << 20
FILE_SECONDS = 600
"""LeRobot finds a picture by its time as a float32, to within 0.1 ms."""
STILLS = 6
"""Pictures of each episode that are decoded, for the statistics of their colours."""
IMAGES = "observation.images."
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_PATHS = {"data_path": f"data/{_FILE}.parquet", "video_path": f"videos/{{video_key}}/{_FILE}.mp4"}
_COLOURS = (3, 1, 1)


class DatasetWriter:
    """The first episode decides the features. Several episodes share each file."""

    def __init__(self, root: Path, fps: int, robot: str | None) -> None:
        self._root, self._fps, self._robot = root, fps, robot
        self.features: dict[str, dict[str, Any]] = {}
        self.episodes = self.frames = 0
        self._tasks: dict[str, int] = {}
        self._statistics: dict[str, Statistics] = {}
        self._files = ExitStack()
        self._table: list[dict[str, Any]] = []
        self._file_number = self._file_frames = self._file_bytes = 0

    def add(self, rows: Rows, task: str, success: bool, ref: str) -> None:
        length = len(rows.columns[STATE])
        count = np.arange(length)
        columns = rows.columns | {
            "next.success": (count == length - 1) & success,
            "timestamp": (count / self._fps).astype(np.float32),
            "frame_index": count,
            "episode_index": np.full(length, self.episodes),
            "index": self.frames + count,
            "task_index": np.full(length, self._tasks.setdefault(task, len(self._tasks))),
        }
        self.features = self.features or self._describe(rows, columns)
        for key, feature in self.features.items():
            if feature["dtype"] != "video" and key not in columns:
                columns[key] = np.full((length, *feature["shape"]), np.nan, np.float32)
        columns = {key: columns[key] for key in self.features if key in columns}
        data = pa.table({key: _column(values) for key, values in columns.items()})
        if not self._table:
            self._open_files(rows, data.schema)
        self._data.write_table(data)

        episode: dict[str, Any] = {"episode_index": self.episodes, "tasks": [task], "length": length}
        episode |= {"dataset_from_index": self.frames, "dataset_to_index": self.frames + length, "take": ref}
        for folder in "data", "meta/episodes", *(f"videos/{IMAGES}{camera}" for camera in rows.pictures):
            episode |= {f"{folder}/{name}": number for name, number in self._place.items()}
        for camera, pictures in rows.pictures.items():
            self._movies[camera].append(pictures)
            self._file_bytes += sum(map(len, pictures))
            episode[f"videos/{IMAGES}{camera}/from_timestamp"] = self._file_frames / self._fps
            episode[f"videos/{IMAGES}{camera}/to_timestamp"] = (self._file_frames + length) / self._fps
            columns[IMAGES + camera] = _colours(pictures)
        for key, values in columns.items():
            own = Statistics(values[0].size)
            own.add(values)
            self._statistics.setdefault(key, Statistics(values[0].size)).add(values)
            episode |= {f"stats/{key}/{name}": x for name, x in own.result(length, _shape(key)).items()}
        self._table.append(episode)
        self.episodes, self.frames = self.episodes + 1, self.frames + length
        self._file_frames += length
        is_long = self._file_frames > FILE_SECONDS * self._fps
        if is_long or len(self._table) >= FILE_EPISODES or self._file_bytes > FILE_BYTES:
            self._finish_files()

    def finish(self) -> None:
        if self._table:
            self._finish_files()
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._robot,
            "fps": self._fps,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": FILE_BYTES >> 20,
            "splits": {"train": f"0:{self.episodes}"},
            **_PATHS,
            "features": self.features,
        }
        statistics = {key: each.result(self.frames, _shape(key)) for key, each in self._statistics.items()}
        for name, content in ("info", info), ("stats", statistics):
            (self._root / f"meta/{name}.json").write_text(json.dumps(content, indent=2))
        # LeRobot reads the tasks with pandas, and wants their texts as the index.
        tasks = pa.table({"task_index": list(self._tasks.values()), "task": list(self._tasks)})
        kinds = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
        described = [
            {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": held, "metadata": None}
            for name, (kind, held) in kinds.items()
        ]
        pandas = json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": described})
        pq.write_table(tasks.replace_schema_metadata({"pandas": pandas}), self._root / "meta/tasks.parquet")

    def close(self) -> None:
        self._files.close()

    @property
    def _place(self) -> dict[str, int]:
        return {"chunk_index": self._file_number // CHUNK, "file_index": self._file_number % CHUNK}

    def _path(self, pattern: str, **keys: str) -> Path:
        path = self._root / pattern.format(**self._place, **keys)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _open_files(self, rows: Rows, schema: pa.Schema) -> None:
        self._data = self._files.enter_context(pq.ParquetWriter(self._path(_PATHS["data_path"]), schema))
        self._movies: dict[str, Movie] = {}
        for camera, pictures in rows.pictures.items():
            movie = Movie(self._path(_PATHS["video_path"], video_key=IMAGES + camera), pictures[0], self._fps)
            self._movies[camera] = self._files.enter_context(closing(movie))

    def _finish_files(self) -> None:
        self._files.close()
        pq.write_table(pa.Table.from_pylist(self._table), self._path(f"meta/episodes/{_FILE}.parquet"))
        self._table, self._file_frames, self._file_bytes = [], 0, 0
        self._file_number += 1

    def _describe(self, rows: Rows, columns: dict[str, NDArray[Any]]) -> dict[str, dict[str, Any]]:
        names = {STATE: rows.names, ACTION: rows.names, "tool_pose": POSE}
        features: dict[str, dict[str, Any]] = {
            key: {"dtype": values.dtype.name, "shape": [values[0].size], "names": names.get(key)}
            for key, values in columns.items()
        }
        for camera, pictures in rows.pictures.items():
            height, width, channels = shape = decode(pictures[0]).shape
            video = {"height": height, "width": width, "channels": channels, "fps": self._fps}
            coding = video | {"codec": "h264", "pix_fmt": "yuv420p", "g": 1}
            features[IMAGES + camera] = {
                "dtype": "video",
                "shape": list(shape),
                "names": ["height", "width", "channels"],
                "info": {f"video.{key}": value for key, value in coding.items()}
                | {"has_audio": False, "is_depth_map": False},
            }
        return features


def _column(values: NDArray[Any]) -> pa.Array:
    flat, width = pa.array(values.ravel()), values[0].size
    return flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)


def _colours(pictures: list[bytes]) -> NDArray[Any]:
    """Pixels from all over an episode, from 0 to 1."""
    images = [decode(pictures[i]) for i in np.unique(np.linspace(0, len(pictures) - 1, STILLS).astype(int))]
    step = max(len(images[0]) // 30, 1)
    return np.concatenate([image[::step, ::step].reshape(-1, 3) for image in images]) / 255


def _shape(key: str) -> tuple[int, ...]:
    return _COLOURS if key.startswith(IMAGES) else (-1,)
