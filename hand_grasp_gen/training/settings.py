"""The settings of a training run. Each field is also a flag of `train`."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hand_grasp_gen.models.config import ModelConfig

# A trial run of a few steps should not wait minutes for objects that it will never see.
_TRIAL_STEPS, _TRIAL_OBJECTS, _OBJECTS = 100, 9, 450


class TrainingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    data: Path | None = Field(None, description="a data set, or 3D grasps to render from; else grasps are synthesised")
    more_grasps: tuple[Path, ...] = Field((), description="with 3D grasps: more such folders, to mix in")
    clutter: Path | None = Field(None, description="with 3D grasps: a folder of more .glb meshes to stand around")
    true_shapes: bool = Field(False, description="with 3D grasps: never stretch an object or join another to it")
    exclude: tuple[str, ...] = Field((), description="3D grasps to leave out, such as subject=10 or object=mug")
    validate_on: tuple[str, ...] = Field((), description="3D grasps to validate on; else their val split")

    model: ModelConfig = ModelConfig()
    init: str | None = Field(None, description="fine-tune this model folder, or `shipped`")
    pretrained: bool = Field(True, description="start the encoder from its published weights")

    steps: int = Field(10_000, ge=1, le=10**9, description="optimiser steps")
    batch_size: int = Field(48, ge=2, le=65_536, description="images in a step, over all processes")
    noise_draws: int = Field(4, ge=2, le=64, description="noise levels, and few-step samples, for each image")
    seed: int = Field(0, ge=0, description="seed of the weights, the data order and the noise")

    optimiser: Literal["muon", "adamw"] = Field("muon", description="muon uses AdamW for all but the matrices")
    learning_rate: float = Field(3e-3, gt=0, description="peak learning rate")
    backbone_rate_share: float = Field(0.3, ge=0, description="the pretrained layers' share of the learning rate")
    weight_decay: float = Field(0.05, ge=0, description="decoupled weight decay")
    warmup_steps: int = Field(100, ge=0, description="steps over which the learning rate rises")
    decay_share: float = Field(0.5, ge=0, le=1, description="last share of the steps, over which it falls to 0")
    ema_decay: float = Field(0.998, ge=0, lt=1, description="decay of the weights' moving average")

    diffusion_weight: float = Field(1.0, ge=0, description="weight of the diffusion loss")
    descriptor: str | None = Field(None, description="descriptor of the reconstruction loss; none by default")
    descriptor_weight: float = Field(0.1, ge=0, description="weight of the reconstruction loss")
    few_step_weight: float = Field(1.0, ge=0, description="weight of the few-step sampler's loss")
    surface_weight: float = Field(0.3, ge=0, description="weight of the loss on the object's mask and depth")
    layout_weight: float = Field(0.5, ge=0, description="weight of the loss on where up is, and the object's shape")
    score_weight: float = Field(0.1, ge=0, description="weight of the learned score's loss")

    checkpoint_every: int = Field(500, ge=1, description="steps between checkpoints, each with a validation")
    device: Literal["auto", "cpu", "gpu"] = Field("auto", description="CUDA_VISIBLE_DEVICES picks among GPUs")
    mixed_precision: Literal["no", "bf16"] = Field("no", description="bf16 is faster on hardware that has it")
    workers: int = Field(0, ge=0, le=256, description="processes that prepare examples; raise it for a GPU")

    @property
    def synthesised_object_count(self) -> int:
        return 0 if self.data else _TRIAL_OBJECTS if self.steps <= _TRIAL_STEPS else _OBJECTS
