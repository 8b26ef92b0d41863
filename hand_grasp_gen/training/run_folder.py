"""The folder of a training run. From its first checkpoint on, it is also a model."""

import json
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json, refuse_existing, remove_partials, validated, write_bytes, write_json
from hand_grasp_gen.images.photos import write_image
from hand_grasp_gen.training.settings import TrainingSettings

RUN_FORMAT_VERSION = 2
SYNTHETIC_FOLDER = "synthetic"
SETTINGS_FILE, CHECKPOINT_FILE, LOG_FILE = "training.json", "checkpoint.safetensors", "log.jsonl"
_COMPARED_BY_CONTENT = {"data", "more_grasps", "clutter"}
_FREE_TO_CHANGE = {"steps", "checkpoint_every", "workers", "device", "mixed_precision"}


def _document(folder: Path) -> dict[str, Any]:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no training run to resume")
    document = read_json(path)
    version = document.get("format_version") if isinstance(document, dict) else None
    if version != RUN_FORMAT_VERSION:
        raise InputError(f"{path} has format_version {version}, but only runs of {RUN_FORMAT_VERSION} can be resumed")
    return document


def _with_paths(settings: TrainingSettings, change: Callable[[Path], Path]) -> TrainingSettings:
    paths = {
        "data": settings.data and change(settings.data),
        "clutter": settings.clutter and change(settings.clutter),
        "more_grasps": tuple(map(change, settings.more_grasps)),
        "init": settings.init if settings.init in (None, "shipped") else str(change(Path(str(settings.init)))),
    }
    return settings.model_copy(update=paths)


def _with_absolute_paths(settings: TrainingSettings) -> TrainingSettings:
    return _with_paths(settings, lambda path: Path(os.path.expanduser(path)).resolve())


def stored_settings(folder: Path) -> TrainingSettings:
    """An input that is no longer in its place is looked for where it would be had it moved along with the run."""
    document = _document(folder)

    def found(path: Path) -> Path:
        moved = folder.resolve() / os.path.relpath(path, document.get("folder", folder))
        return moved.resolve() if not path.exists() and moved.exists() else path

    return _with_paths(validated(TrainingSettings, document.get("settings"), folder / SETTINGS_FILE), found)


def check_run_folder(folder: Path, settings: TrainingSettings, resume: bool) -> None:
    """Raise unless the folder is free or, to resume, holds a run with these settings."""
    if not resume:
        # A run that stopped before its first checkpoint holds no work that a new start would lose.
        if any(path.name not in (SETTINGS_FILE, SYNTHETIC_FOLDER) for path in folder.glob("[!.]*")):
            refuse_existing(folder, remedy="choose another --out, or continue that run with --resume")
        return
    stored = stored_settings(folder)
    before, now = (_with_absolute_paths(each).model_dump() for each in (stored, settings))
    for name in (name for name in before if name not in _FREE_TO_CHANGE):
        if bool(before[name]) != bool(now[name]) if name in _COMPARED_BY_CONTENT else before[name] != now[name]:
            raise InputError(
                f"cannot resume {folder} with another {name}: it was {before[name]}, and is now {now[name]}"
            )
    if stored.synthesised_object_count != settings.synthesised_object_count:
        raise InputError(
            f"cannot resume {folder} with {settings.steps} steps: a run of {stored.steps} synthesises "
            f"{stored.synthesised_object_count} objects, and that one {settings.synthesised_object_count}; "
            "start it in another --out"
        )


def check_inputs(folder: Path, fingerprints: dict[str, str]) -> None:
    """Raise unless a resumed run is given the files that it began with."""
    before = _document(folder).get("fingerprints")
    if before is None:
        logging.getLogger(__name__).warning("%s does not record its data, which are taken to be the same", folder)
        return
    for name, value in fingerprints.items():
        if before.get(name) != value:
            raise InputError(
                f"cannot resume {folder}: the files of its {name} are not those that it began with; "
                f"restore them, or fine-tune it with --init {folder} and another --out"
            )


def begin_run(folder: Path, settings: TrainingSettings, fingerprints: dict[str, str]) -> None:
    """Store what a resume needs, and clear away what a killed run left half written."""
    remove_partials(folder)
    # Pydantic's own JSON has no form for a path that is not UTF-8.
    values = json.loads(json.dumps(_with_absolute_paths(settings).model_dump(), default=str))
    document = {"settings": values, "folder": str(folder.resolve()), "fingerprints": fingerprints}
    write_json(folder / SETTINGS_FILE, {"format_version": RUN_FORMAT_VERSION} | document, indent=2)


def record_progress(folder: Path, step: int, figures: dict[str, float], sheet: np.ndarray) -> None:
    """Log a checkpoint's figures and samples. Rows of steps that a killed run never saved are dropped."""
    path = folder / LOG_FILE
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    rows = [*(row for row in rows if row["step"] < step), {"step": step, **figures}]
    write_bytes(path, "".join(json.dumps(row) + "\n" for row in rows).encode())
    write_image(folder / "samples" / f"step_{step:07d}.jpg", sheet)
    # TensorBoard's writer takes no path that is not UTF-8, and a kill would leave half of its file.
    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch, purge_step=step, filename_suffix=f".{step}") as board:
            for name, value in figures.items():
                board.add_scalar(name, value, step)
            board.add_image("samples", sheet, step, dataformats="HWC")
        for events in Path(scratch).iterdir():
            write_bytes(folder / "tensorboard" / events.name, events.read_bytes())
