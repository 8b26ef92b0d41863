"""The node's parameters. Each takes effect at once, except `autostart`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_NODE_COUNT = 4096


class NodeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: str = Field("", description="A model folder. Empty means the shipped model.")
    device: str = Field("auto", description="auto, cpu, gpu or cuda:N.")
    autostart: bool = Field(True, description="Configure and activate at start-up, without a lifecycle manager.")
    compressed: bool = Field(False, description="`image` carries CompressedImage.")
    rectified: bool = Field(False, description="`image` is rectified: use camera_info's p, and no distortion.")

    count: int = Field(16, ge=1, le=MAX_NODE_COUNT, description="Grasps in a result.")
    seed: int = Field(0, ge=0, le=2**63 - 1, description="Seed of the results on `grasps`.")
    continuous: bool = Field(False, description="One result for each frame until the target is replaced or cleared.")
    min_score: float = Field(0.0, ge=0, le=1, description="Grasps that score less are dropped.")
    click_side: Literal["right", "left"] = Field("right", description="The hand for clicked points: right or left.")

    max_frame_age_s: float = Field(2.0, ge=0, le=3600, description="Older frames are refused. 0 takes any.")
    depth_tolerance_s: float = Field(0.02, ge=0, le=10, description="Largest gap between depth's and colour's stamps.")
    depth_wait_s: float = Field(0.1, ge=0, le=10, description="How long a frame waits for its depth to arrive.")
