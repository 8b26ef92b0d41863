"""Episodes as a LeRobot v3.0 data set. `meta/info.json` comes last, so LeRobot opens no unfinished one."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hand_grasp_gen.datasets.lerobot_statistics import Statistics, joined, quantiles_of, statistics_of
from hand_grasp_gen.datasets.lerobot_video import CODEC, PIXEL_FORMAT, Video
from hand_grasp_gen.datasets.resumable import Json, Progress, ResumableWriter
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json, write_bytes, write_json

INFO_FILE, JOB_FILE = "meta/info.json", "meta/hand_grasp_gen.json"
_VERSION = 1
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA, _EPISODES, _VIDEO = (
    f"data/{_FILE}.parquet",
    f"meta/episodes/{_FILE}.parquet",
    f"videos/{{video_key}}/{_FILE}.mp4",
)
_FILES_PER_CHUNK, _EPISODES_PER_FILE = 1000, 100
_COUNTERS = {"timestamp": "float32"} | dict.fromkeys(("frame_index", "episode_index", "index", "task_index"), "int64")
# LeRobot reads the tasks with pandas, and takes the sentences from the frame's index.
_TASKS_FOR_PANDAS = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": stored, "metadata": None}
        for name, kind, stored in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


@dataclass(eq=False)
class Episode:
    task: str
    columns: dict[str, np.ndarray]
    """(T, D) float32, for each feature that is no video."""
    videos: dict[str, Video]
    facts: Json
    """More columns for its row in `meta/episodes`."""
    skips: Skips = field(default_factory=Skips)


@dataclass
class EpisodeProgress(Progress):
    frames: int = 0
    tasks: list[str] = field(default_factory=list)
    video_shapes: dict[str, Sequence[int]] = field(default_factory=dict)


def _place(number: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(number, _FILES_PER_CHUNK), strict=True))


def _paths(folder: Path, template: str, episodes: int) -> Iterator[Path]:
    return (folder / template.format(**_place(number)) for number in range(math.ceil(episodes / _EPISODES_PER_FILE)))


def _write_table(path: Path, table: pa.Table) -> None:
    content = pa.BufferOutputStream()
    # Lists keep their Arrow names, so that a table that was read back for a resume gives the same bytes.
    pq.write_table(table.combine_chunks(), content, use_compliant_nested_type=False)
    write_bytes(path, content.getvalue().to_pybytes())


def _read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        with path.open("rb") as file:
            return pq.ParquetFile(file).read(columns, use_threads=False)
    except (OSError, pa.ArrowException) as cause:
        raise InputError(f"cannot read {path}: {cause}") from cause


def _rows(table: pa.Table, key: str) -> np.ndarray:
    column = table[key].combine_chunks()
    return (column if key in _COUNTERS else column.flatten()).to_numpy().reshape(len(table), -1)


class EpisodeWriter(ResumableWriter[Episode]):
    """Each unit is one episode. Files hold fixed runs of episodes, so they do not depend on when the job saved."""

    def __init__(
        self,
        folder: Path,
        job: Json,
        resume: bool,
        *,
        robot_type: str,
        fps: int,
        names: dict[str, list[str]],
        splits: dict[str, range],
    ) -> None:
        self.progress: EpisodeProgress = EpisodeProgress()
        super().__init__(folder, job, resume)
        self._robot_type, self._fps, self._names, self._splits = robot_type, fps, names, splits
        self._open_files: dict[str, list[pa.Table]] = {_DATA: [], _EPISODES: []}
        if done := self.progress.units % _EPISODES_PER_FILE:
            for template, tables in self._open_files.items():
                table = _read_table(folder / template.format(**_place(self.progress.units // _EPISODES_PER_FILE)))
                # A killed job may have written more than it counted.
                tables.append(table.filter(table["episode_index"].to_numpy() % _EPISODES_PER_FILE < done))

    def _take(self, outcome: Episode) -> None:
        progress, number, length = self.progress, self.progress.units, len(next(iter(outcome.columns.values())))
        if outcome.task not in progress.tasks:
            progress.tasks.append(outcome.task)
        frames, file = np.arange(length), _place(number // _EPISODES_PER_FILE)
        counts = frames / self._fps, frames, number, progress.frames + frames, progress.tasks.index(outcome.task)
        counters = {key: np.full(length, n, kind) for (key, kind), n in zip(_COUNTERS.items(), counts, strict=True)}
        row: Json = {"episode_index": number, "tasks": [outcome.task], "length": length}
        row |= {"dataset_from_index": progress.frames, "dataset_to_index": progress.frames + length}
        row |= {f"{part}/{name}": index for part in ("data", "meta/episodes") for name, index in file.items()}
        statistics = {
            key: statistics_of(rows.reshape(length, -1)) for key, rows in (outcome.columns | counters).items()
        }
        for key, video in outcome.videos.items():
            write_bytes(self.folder / _VIDEO.format(video_key=key, **_place(number)), video.mp4)
            span = _place(number) | {"from_timestamp": 0.0, "to_timestamp": length / self._fps}
            row |= {f"videos/{key}/{name}": value for name, value in span.items()}
            statistics[key], progress.video_shapes[key] = video.statistics, video.shape
        row |= {f"stats/{key}/{name}": value for key, own in statistics.items() for name, value in own.items()}
        lists = {key: pa.FixedSizeListArray.from_arrays(m.ravel(), m.shape[1]) for key, m in outcome.columns.items()}
        self._open_files[_DATA].append(pa.table(lists | counters))
        self._open_files[_EPISODES].append(pa.Table.from_pylist([row | outcome.facts]))
        progress.frames += length
        if (number + 1) % _EPISODES_PER_FILE == 0:
            self._write_open_files(number)
            self._open_files = {_DATA: [], _EPISODES: []}

    def _write_open_files(self, last_episode: int) -> None:
        for template, tables in self._open_files.items():
            if tables:
                path = self.folder / template.format(**_place(last_episode // _EPISODES_PER_FILE))
                _write_table(path, pa.concat_tables(tables))

    def _statistics(self, key: str) -> Statistics:
        names = list(statistics_of(np.zeros((1, 1))))
        columns, count = [f"stats/{key}/{name}" for name in names], self.progress.units
        tables = (_read_table(path, columns).rename_columns(names) for path in _paths(self.folder, _EPISODES, count))
        whole = joined(row for table in tables for row in table.to_pylist())
        if key in self.progress.video_shapes:
            return whole
        return whole | quantiles_of(
            (_rows(_read_table(p, [key]), key) for p in _paths(self.folder, _DATA, count)), whole
        )

    def _features(self) -> Json:
        features: Json = {key: {"dtype": "float32", "shape": [len(n)], "names": n} for key, n in self._names.items()}
        for key, shape in self.progress.video_shapes.items():
            video: Json = dict(zip(axes := ["height", "width", "channels"], shape, strict=True))
            video |= {"codec": CODEC, "pix_fmt": PIXEL_FORMAT, "fps": self._fps}
            info = {f"video.{name}": value for name, value in video.items()}
            info |= {"is_depth_map": False, "has_audio": False}
            features[key] = {"dtype": "video", "shape": shape, "names": axes, "info": info}
        return features | {key: {"dtype": kind, "shape": [1], "names": None} for key, kind in _COUNTERS.items()}

    def _finish(self) -> None:
        progress, features = self.progress, self._features()
        tasks = {"task_index": np.arange(len(progress.tasks)), "task": progress.tasks}
        _write_table(
            self.folder / "meta/tasks.parquet", pa.table(tasks, metadata={"pandas": json.dumps(_TASKS_FOR_PANDAS)})
        )
        write_json(self.folder / "meta/stats.json", {key: self._statistics(key) for key in features}, indent=2)
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._robot_type,
            "total_episodes": progress.units,
            "total_frames": progress.frames,
            "total_tasks": len(progress.tasks),
            "chunks_size": _FILES_PER_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {name: f"{own.start}:{own.stop}" for name, own in self._splits.items() if own},
            "data_path": _DATA,
            "video_path": _VIDEO if progress.video_shapes else None,
            "features": features,
        }
        write_json(self.folder / INFO_FILE, info, indent=2)

    def _store(self, state: Json) -> None:
        self._write_open_files(self.progress.units - 1)
        if self.progress.units == sum(map(len, self._splits.values())):
            self._finish()
        write_json(self.folder / JOB_FILE, {"version": _VERSION} | state, indent=2)

    def _stored_state(self) -> Json | None:
        return _read_state(self.folder) if (self.folder / JOB_FILE).exists() else None

    def _is_empty(self) -> bool:
        return not self.progress.units

    def _discard(self) -> None:
        """Nothing is written before the first episode."""


def _read_state(folder: Path) -> Json:
    state = read_json(folder / JOB_FILE)
    if not isinstance(state, dict) or state.get("version") != _VERSION:
        raise InputError(f"{folder / JOB_FILE} is not of version {_VERSION}; a newer release may have written it")
    return state


class StoredEpisodes:
    """A finished data set of `EpisodeWriter`, without its videos."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not ((self.folder / INFO_FILE).exists() and (self.folder / JOB_FILE).exists()):
            raise InputError(f"{folder} is no finished data set of `demonstrate`")
        self.info: dict[str, Any] = read_json(self.folder / INFO_FILE)
        self.job: Json = _read_state(self.folder)["job"]

    def __iter__(self) -> Iterator[Episode]:
        keys = [key for key, own in self.info["features"].items() if own["dtype"] != "video" and key not in _COUNTERS]
        files = (_paths(self.folder, template, self.info["total_episodes"]) for template in (_DATA, _EPISODES))
        for data_path, episodes_path in zip(*files, strict=True):
            data = _read_table(data_path)
            for row in _read_table(episodes_path).to_pylist():
                own = data.slice(row["dataset_from_index"] - data["index"][0].as_py(), row["length"])
                yield Episode(row["tasks"][0], {key: _rows(own, key) for key in keys}, {}, row)
