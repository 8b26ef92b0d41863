"""The noise schedule. diffusers defines it; a model stores the table, so that sampling need not import diffusers."""

from typing import TYPE_CHECKING

from hand_grasp_gen.models.config import TRAIN_TIMESTEPS, ModelConfig

if TYPE_CHECKING:
    from diffusers import DDIMScheduler


def make_scheduler(config: ModelConfig) -> "DDIMScheduler":
    from diffusers import DDIMScheduler

    return DDIMScheduler(
        num_train_timesteps=TRAIN_TIMESTEPS,
        beta_schedule=config.beta_schedule,
        prediction_type=config.prediction_type,
        timestep_spacing="trailing",
        clip_sample=False,  # Samples are not bounded by 1; clipping would cut off valid hands.
    )
