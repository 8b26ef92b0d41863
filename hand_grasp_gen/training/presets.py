"""Named starting points for training: the shipped model's design, and the five models of the paper."""

from typing import Any

from hand_grasp_gen.errors import InputError, unknown_name
from hand_grasp_gen.models.config import ModelConfig

Values = dict[str, Any]


def merged(*layers: Values) -> Values:
    """Settings from several sources; later ones win, also within `model`."""
    values = {name: value for layer in layers for name, value in layer.items()}
    return {**values, "model": {name: value for layer in layers for name, value in layer.get("model", {}).items()}}


_PAPER: Values = {
    "optimiser": "adamw",
    "learning_rate": 1e-5,
    "weight_decay": 0.01,
    "warmup_steps": 0,
    "decay_share": 0.0,
    "descriptor_weight": 2.0,  # The paper gives none. This makes the two losses about equal.
    "model": {
        "view": "image",
        "image_size_px": 256,
        "span_radii": 2.0,
        "lead_radii": 0.0,
        "sees_upright": False,
        "local_width": 0,
        "gaussian_prior": False,
        "learned_score": False,
        "few_step": False,
        "prediction_type": "epsilon",
        "beta_schedule": "linear",
        "sampling_steps": 50,
    },
}

PAPER_PRESETS: dict[str, Values] = {
    "posevanillanet": merged(_PAPER, {"model": {"encoder": "unet", "decoder": "mlp", "layers": 3}}),
    "posenet": merged(_PAPER, {"model": {"encoder": "unet", "layers": 1}}),
    "posenet-d": merged(_PAPER, {"model": {"encoder": "unet", "layers": 3}}),
    "posenet-ldm": merged(_PAPER, {"model": {"encoder": "vae", "layers": 1}}),
    "posenet-ldm-d": merged(_PAPER, {"model": {"encoder": "vae", "layers": 3}}),
}
PRESETS: dict[str, Values] = {"default": {}, **PAPER_PRESETS}


def fine_tuning_values(config: ModelConfig) -> Values:
    """The model's own design, and steps small enough to keep what it knows."""
    return {"learning_rate": 5e-4, "steps": 2000, "model": config.model_dump()}


def find_preset(name: str) -> Values:
    if name.lower() not in PRESETS:
        raise InputError(unknown_name("preset", name, PRESETS))
    return PRESETS[name.lower()]
