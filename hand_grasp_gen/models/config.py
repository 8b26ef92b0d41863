"""What `config.json` holds: all that is needed to rebuild a network and sample from it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

MODEL_FORMAT_VERSION = 3
TRAIN_TIMESTEPS = 1000
MAX_FEW_STEPS = 4


class ModelConfig(BaseModel):
    """The defaults are the shipped model's design. Bounds keep a damaged file from exhausting memory."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: int = MODEL_FORMAT_VERSION

    view: Literal["region", "image"] = Field("region", description="region: a turned crop; image: all, with a mask")
    image_size_px: int = Field(128, ge=32, le=1024, multiple_of=32, description="side of the encoder's input")
    span_radii: float = Field(3.6, ge=2, le=10, description="side of the view, in units of its frame")
    lead_radii: float = Field(0.6, ge=0, le=2, description="moves the view away from the arm, to where the object is")
    sees_upright: bool = Field(True, description="a turned crop comes with a ramp that rises toward the image's top")

    encoder: Literal["mobilenet", "unet", "vae"] = Field("mobilenet", description="mobilenet, unet or vae")
    unet_width: int = Field(32, ge=4, le=256, multiple_of=4, description="first channels of the unet and vae encoders")
    vae: str = Field("stabilityai/sd-vae-ft-mse", description="the vae encoder's folder or Hugging Face name")
    decoder: Literal["cross_attention", "mlp"] = Field("cross_attention", description="cross_attention or mlp")
    width: int = Field(128, ge=8, le=1024, description="channels of the decoder")
    layers: int = Field(3, ge=1, le=24, description="layers of the decoder")
    heads: int = Field(4, ge=1, description="attention heads")
    local_width: int = Field(48, ge=0, le=512, description="channels that are read under each joint; 0 reads none")
    gaussian_prior: bool = Field(True, description="the decoder corrects the best linear denoiser")
    learned_score: bool = Field(True, description="learn a score for each grasp")

    prediction_type: Literal["v_prediction", "epsilon"] = Field("v_prediction", description="v_prediction or epsilon")
    beta_schedule: Literal["squaredcos_cap_v2", "linear"] = Field("squaredcos_cap_v2", description="or linear")
    sampling_steps: int = Field(2, ge=1, le=TRAIN_TIMESTEPS - 1, description="steps that sampling takes by default")
    few_step: bool = Field(True, description="also train the sampler of that many steps, end to end")

    predicts_depth: bool = Field(True, description="false if the training data had no 3D labels")

    @property
    def input_channels(self) -> int:
        return 4 if self.view == "image" or self.sees_upright else 3

    @field_validator("format_version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        if version != MODEL_FORMAT_VERSION:
            raise ValueError(f"it is {version}, and only models of format {MODEL_FORMAT_VERSION} are read")
        return version

    @model_validator(mode="after")
    def _check_parts_fit(self) -> "ModelConfig":
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        if (self.encoder == "mobilenet") != (self.view == "region"):
            raise ValueError("the mobilenet encoder takes the view region, and the others take the view image")
        if (self.lead_radii or self.sees_upright) and self.view != "region":
            raise ValueError("sees_upright, and a lead_radii above 0, need the view region")
        if self.local_width and self.encoder != "mobilenet":
            raise ValueError("a local_width above 0 needs the mobilenet encoder")
        if self.gaussian_prior and self.prediction_type != "v_prediction":
            raise ValueError("gaussian_prior needs prediction_type v_prediction")
        if self.few_step and (self.sampling_steps > MAX_FEW_STEPS or self.decoder == "mlp" or not self.gaussian_prior):
            raise ValueError(
                f"few_step needs cross_attention, gaussian_prior, and at most {MAX_FEW_STEPS} sampling_steps"
            )
        if self.learned_score and not self.local_width:
            raise ValueError("learned_score needs a local_width above 0")
        return self
