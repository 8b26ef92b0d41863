"""The node's parameters. Each takes effect at once, except `autostart`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hand_grasp_gen.messages.observations import DEPTH_TOLERANCE_S, SensorSettings

MAX_NODE_COUNT = 4096


class NodeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: str = Field("", description="A model folder. Empty means the shipped model.")
    device: str = Field("auto", description="auto, cpu, gpu or cuda:N.")
    autostart: bool = Field(True, description="Configure and activate at start-up, without a lifecycle manager.")
    compressed: bool = Field(False, description="`image` carries CompressedImage.")
    rectified: bool = Field(False, description="`image` is rectified, though its topic's name does not say so.")
    depth_scale: float = Field(
        0.0, ge=0, le=10, description="Metres per unit of depth. 0 takes integers as millimetres and floats as metres."
    )

    count: int = Field(16, ge=1, le=MAX_NODE_COUNT, description="Grasps in a result.")
    seed: int = Field(0, ge=0, le=2**63 - 1, description="Seed of the results on `grasps`.")
    continuous: bool = Field(False, description="One result for each frame until the target is replaced or cleared.")
    min_score: float = Field(0.0, ge=0, le=1, description="Grasps that score less are dropped.")
    click_side: Literal["right", "left"] = Field("right", description="The hand for clicked points: right or left.")

    max_frame_age_s: float = Field(2.0, ge=0, le=3600, description="Older frames are refused. 0 takes any.")
    target_timeout_s: float = Field(2.0, ge=0.1, le=3600, description="How long a target waits for its frame.")
    target_tolerance_s: float = Field(
        0.05, ge=0, le=3600, description="Largest gap between a stamped target's stamp and its image's."
    )
    depth_tolerance_s: float = Field(
        DEPTH_TOLERANCE_S, ge=0, le=10, description="Largest gap between depth's and colour's stamps."
    )
    depth_wait_s: float = Field(1.0, ge=0, le=10, description="How long a frame waits for its depth to arrive.")

    @property
    def sensor(self) -> SensorSettings:
        return SensorSettings(self.rectified or None, self.depth_scale or None, self.depth_tolerance_s)
