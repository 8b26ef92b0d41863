"""`train`: settings come from a preset, then a YAML file, then flags."""

import argparse
from pathlib import Path
from typing import Any, get_origin

from pydantic.fields import FieldInfo

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_yaml, validated
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.location import load_config, model_folder
from hand_grasp_gen.training.presets import PRESETS, Values, find_preset, fine_tuning_values, merged
from hand_grasp_gen.training.settings import TrainingSettings

_SETTINGS = {name: field for name, field in TrainingSettings.model_fields.items() if name != "model"}
_DERIVED = ("format_version", "predicts_depth")
_MODEL_SETTINGS = {name: field for name, field in ModelConfig.model_fields.items() if name not in _DERIVED}
_PATH_SETTINGS = ("data", "more_grasps", "clutter", "init")


def _add_flags(group: argparse._ArgumentGroup, fields: dict[str, FieldInfo]) -> None:
    for name, field in fields.items():
        options: dict[str, Any] = {"metavar": "X", "nargs": "+" if get_origin(field.annotation) is tuple else None}
        if field.annotation is bool:
            options = {"action": argparse.BooleanOptionalAction}
        default = "" if field.default in (None, ()) else f" (default {field.default})"
        group.add_argument(f"--{name.replace('_', '-')}", help=f"{field.description}{default}", **options)


def add_setting_flags(parser: argparse.ArgumentParser, without: str = "") -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a YAML file of the settings below; flags win")
    _add_flags(parser.add_argument_group("training"), {n: field for n, field in _SETTINGS.items() if n != without})
    _add_flags(parser.add_argument_group("model"), _MODEL_SETTINGS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/model"), metavar="DIR", help="default %(default)s")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out, with its stored settings")
    parser.add_argument("--preset", metavar="NAME", help=", ".join(PRESETS))
    add_setting_flags(parser)


def _nested(flat: Values) -> Values:
    """Model settings may stand beside the others, as the flags do, or under `model`."""
    model = {name: value for name, value in flat.items() if name in _MODEL_SETTINGS}
    return {name: value for name, value in flat.items() if name not in model} | {"model": flat.get("model", {}) | model}


def _spelled_as_settings(values: Values, path: Path) -> Values:
    spelled = {
        str(name).strip().lower().replace("-", "_"): value for name, value in values.items() if value is not None
    }
    if not isinstance(spelled.get("model", {}), dict):
        raise InputError(f"{path}: model holds the model's settings; to fine-tune a model, use init")
    return spelled | ({"model": _spelled_as_settings(spelled["model"], path)} if "model" in spelled else {})


def _file_values(path: Path) -> Values:
    """Paths in the file are relative to it."""
    values = _spelled_as_settings(read_yaml(path), path)
    for name in _PATH_SETTINGS:
        if isinstance(given := values.get(name), list):
            values[name] = [path.parent / Path(str(item)).expanduser() for item in given]
        elif isinstance(given, str) and given != "shipped":
            values[name] = str(path.parent / Path(given).expanduser())
    return _nested(values)


def given_values(arguments: argparse.Namespace) -> Values:
    flags = {name: getattr(arguments, name, None) for name in (*_SETTINGS, *_MODEL_SETTINGS)}
    flags = {name: value for name, value in flags.items() if value is not None}
    return merged(_file_values(arguments.config) if arguments.config else {}, _nested(flags))


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.training.run_folder import CHECKPOINT_FILE, stored_settings

    given = given_values(arguments)
    preset = given.pop("preset", None)
    layers = [find_preset(str(arguments.preset or preset or "default"))]
    if arguments.resume:
        layers.insert(0, stored_settings(arguments.out).model_dump())
    elif given.get("init"):
        layers.insert(0, fine_tuning_values(load_config(model_folder(str(given["init"])))))
    settings = validated(TrainingSettings, merged(*layers, given), arguments.config or "the settings")

    from accelerate import PartialState

    from hand_grasp_gen.datasets.resumable import RESUME_NOTE
    from hand_grasp_gen.training.loop import train

    try:
        train(settings, arguments.out, arguments.resume)
    except KeyboardInterrupt as interrupt:
        if (arguments.out / CHECKPOINT_FILE).exists():
            interrupt.add_note(RESUME_NOTE)
        raise
    PartialState().print(f"the model is in {arguments.out}, and pictures of its grasps are in {arguments.out}/samples")
