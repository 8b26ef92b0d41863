"""The folder of a training run. From its first checkpoint on, it is also a model."""

import json
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import PARTIAL_PREFIX, read_json, refuse_existing, validated, write_bytes, write_json
from hand_grasp_gen.images.photos import write_image
from hand_grasp_gen.training.settings import TrainingSettings

RUN_FORMAT_VERSION = 2
SYNTHETIC_FOLDER = "synthetic"
SETTINGS_FILE, CHECKPOINT_FILE, LOG_FILE = "training.json", "checkpoint.safetensors", "log.jsonl"


def stored_settings(folder: Path) -> TrainingSettings:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no training run to resume")
    document = read_json(path)
    if not isinstance(document, dict) or document.get("format_version") not in range(1, RUN_FORMAT_VERSION + 1):
        raise InputError(f"{path} is not a training run of format_version 1 to {RUN_FORMAT_VERSION}")
    settings = validated(TrainingSettings, document.get("settings"), path)
    # Version 1 had no layout loss.
    return settings.model_copy(update={"layout_weight": 0.0}) if document["format_version"] == 1 else settings


def check_run_folder(folder: Path, settings: TrainingSettings, resume: bool) -> None:
    """Raise unless the folder is free or, to resume, holds this same run."""
    if not resume:
        # A run that stopped before its first checkpoint holds no work that a new start would lose.
        if folder.is_file() or any(path.name not in (SETTINGS_FILE, SYNTHETIC_FOLDER) for path in folder.glob("[!.]*")):
            refuse_existing(folder, remedy="choose another --out, or continue that run with --resume")
        return
    # Paths may move, and a run may go on on another machine.
    free_to_change = {
        "steps",
        "checkpoint_every",
        "workers",
        "device",
        "mixed_precision",
        "data",
        "more_grasps",
        "clutter",
    }
    before, now = (each.model_dump(exclude=free_to_change) for each in (stored_settings(folder), settings))
    for name in before:
        if before[name] != now[name]:
            raise InputError(
                f"cannot resume {folder} with another {name}: it was {before[name]}, and is now {now[name]}"
            )


def begin_run(folder: Path, settings: TrainingSettings) -> None:
    """Store the settings, and clear away what a killed run left half written."""
    for leftover in folder.glob(f"{PARTIAL_PREFIX}*.*"):
        leftover.unlink()
    document = {"format_version": RUN_FORMAT_VERSION, "settings": settings.model_dump(mode="json")}
    write_json(folder / SETTINGS_FILE, document, indent=2)


def record_progress(folder: Path, step: int, figures: dict[str, float], sheet: np.ndarray) -> None:
    """Log a checkpoint's figures and samples. Rows of steps that a killed run never saved are dropped."""
    path = folder / LOG_FILE
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    rows = [*(row for row in rows if row["step"] < step), {"step": step, **figures}]
    write_bytes(path, "".join(json.dumps(row) + "\n" for row in rows).encode())
    write_image(folder / "samples" / f"step_{step:07d}.jpg", sheet)
    with SummaryWriter(str(folder / "tensorboard"), purge_step=step, filename_suffix=f".{step}") as board:
        for name, value in figures.items():
            board.add_scalar(name, value, step)
        board.add_image("samples", sheet, step, dataformats="HWC")
