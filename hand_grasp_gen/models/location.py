"""Where a model's files are, and its configuration. Nothing here needs torch."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.files import read_json, read_limited, validated
from hand_grasp_gen.models.config import MODEL_FORMAT_VERSION, ModelConfig

SHIPPED_MODEL = Path(__file__).with_name("shipped")
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
MAX_MODEL_FILE_BYTES = 2**32


def model_folder(path: str | Path | None) -> Path:
    # Unlike `Path.expanduser`, this leaves a name such as `~runs` as it is, as a shell does.
    return Path(os.path.expanduser(path)) if path and path != "shipped" else SHIPPED_MODEL


def load_config(folder: Path) -> ModelConfig:
    path = folder / CONFIG_FILE
    if not (os.path.isfile(path) and os.path.isfile(folder / WEIGHTS_FILE)):
        raise ModelError(f"{folder} is not a model: a model is a folder with {CONFIG_FILE} and {WEIGHTS_FILE}")
    values = read_json(path, ModelError)
    version = values.get("format_version") if isinstance(values, dict) else None
    if version != MODEL_FORMAT_VERSION:
        raise ModelError(f"{path} has format_version {version}, but this version reads only {MODEL_FORMAT_VERSION}")
    return validated(ModelConfig, values, path, ModelError)


@dataclass(frozen=True)
class StoredModel:
    """A model's files as they were at one moment. A training run may replace them at any time."""

    folder: Path
    config: ModelConfig
    weights: bytes = field(repr=False)
    fingerprint: str
    """A short hash of the two files, which names the model in caches and in the grasps that it makes."""


def read_model(folder: Path) -> StoredModel:
    config = load_config(folder)
    digest = hashlib.sha256(read_limited(folder / CONFIG_FILE, MAX_MODEL_FILE_BYTES, ModelError))
    digest.update(weights := read_limited(folder / WEIGHTS_FILE, MAX_MODEL_FILE_BYTES, ModelError))
    return StoredModel(folder, config, weights, digest.hexdigest()[:16])


def fingerprint(folder: Path) -> str:
    return read_model(folder).fingerprint


def read_unchanged_model(folder: Path, expected_fingerprint: str) -> StoredModel:
    model = read_model(folder)
    if model.fingerprint != expected_fingerprint:
        raise ModelError(f"the model {folder} changed while it was being loaded; load it again")
    return model
