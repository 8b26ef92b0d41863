"""Where a model's files are, and its configuration. Nothing here needs torch."""

import hashlib
from pathlib import Path

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.files import read_json, validated
from hand_grasp_gen.models.config import MODEL_FORMAT_VERSION, ModelConfig

SHIPPED_MODEL = Path(__file__).with_name("shipped")
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"


def model_folder(path: str | Path | None) -> Path:
    return Path(path).expanduser() if path and path != "shipped" else SHIPPED_MODEL


def load_config(folder: Path) -> ModelConfig:
    path = folder / CONFIG_FILE
    if not (path.is_file() and (folder / WEIGHTS_FILE).is_file()):
        raise ModelError(f"{folder} is not a model: a model is a folder with {CONFIG_FILE} and {WEIGHTS_FILE}")
    values = read_json(path, ModelError)
    version = values.get("format_version") if isinstance(values, dict) else None
    if version not in range(1, MODEL_FORMAT_VERSION + 1):
        raise ModelError(f"{path} has format_version {version}, but this version reads 1 to {MODEL_FORMAT_VERSION}")
    return validated(ModelConfig, values, path, ModelError)


def fingerprint(folder: Path) -> str:
    """A short hash of a model's two files, which names it in caches and in the grasps that it makes."""
    digest = hashlib.sha256((folder / CONFIG_FILE).read_bytes())
    with (folder / WEIGHTS_FILE).open("rb") as weights:
        return hashlib.file_digest(weights, lambda: digest).hexdigest()[:16]
