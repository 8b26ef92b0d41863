"""The node's parameters. Each takes effect at once, except `autostart`."""

import re
from array import array
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, HAND_LENGTH_RANGE_M
from hand_grasp_gen.messages.observations import DEPTH_TOLERANCE_S, SensorSettings
from hand_grasp_gen.robot.reach import DEFAULT_CONE_DEG, Reach

MAX_NODE_COUNT = 4096


def _words(value: object) -> str:
    text = " ".join(map(str, value)) if isinstance(value, list | tuple | array) else str(value)
    return " ".join(re.findall(r"""[^\s,()\[\]'"]+""", text))


Words = Annotated[str, BeforeValidator(_words)]
"""A list, or text that spells one. ROS's own lists can neither be empty nor mix 0 with 0.5."""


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
    fit: bool = Field(True, description="With depth, fit the hands to the object. Picks need it.")
    hand_length_m: float = Field(
        ADULT_LENGTH_M,
        ge=HAND_LENGTH_RANGE_M[0],
        le=HAND_LENGTH_RANGE_M[1],
        description="Of the human hand, from the wrist to the tip of the middle finger.",
    )

    robot_urdf: str = Field("", description="The URDF of a robot hand. Empty means no picks.")
    robot_retargeting: str = Field("", description="Its retargeting file.")
    robot_joint_order: Words = Field("", description="The joints that picks name, in order. Empty means all.")
    robot_score: str = Field("", description="The file that `calibrate` wrote for it. Empty means the shipped score.")
    approach_direction: Words = Field("", description="The way that the hand travels, as x y z. Empty means any.")
    approach_cone_deg: float = Field(DEFAULT_CONE_DEG, ge=0, le=180, description="How far it may depart from that.")
    approach_frame: str = Field("", description="The frame of approach_direction. Empty means the image's.")
    workspace_m: Words = Field("", description="A box for the hand's base: low x y z, high x y z. Empty means none.")
    workspace_frame: str = Field("", description="The frame of workspace_m. Empty means the image's.")
    output_frame: str = Field("", description="The frame of picks and wrist_pose. Empty means the image's.")

    max_frame_age_s: float = Field(2.0, ge=0, le=3600, description="Older frames are refused. 0 takes any.")
    target_timeout_s: float = Field(2.0, ge=0.1, le=3600, description="How long a target waits for its frame.")
    target_tolerance_s: float = Field(
        0.05, ge=0, le=3600, description="Largest gap between a stamped target's stamp and its image's."
    )
    depth_tolerance_s: float = Field(
        DEPTH_TOLERANCE_S, ge=0, le=10, description="Largest gap between depth's and colour's stamps."
    )
    depth_wait_s: float = Field(1.0, ge=0, le=10, description="How long a frame waits for its depth to arrive.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.robot_urdf and not self.robot_retargeting:
            raise ValueError("robot_urdf needs robot_retargeting; set that first")
        try:
            _ = self.reach
        except InputError as error:
            raise ValueError(str(error)) from error
        return self

    @property
    def reach(self) -> Reach:
        """Its direction and its box are each still in their own frame."""
        return Reach(self.approach_direction.split() or None, self.approach_cone_deg, self.workspace_m.split() or None)

    @property
    def has_reach(self) -> bool:
        return bool(self.approach_direction or self.workspace_m)

    @property
    def needs_tf(self) -> bool:
        return bool(self.approach_frame or self.workspace_frame or self.output_frame)

    @property
    def sensor(self) -> SensorSettings:
        return SensorSettings(self.rectified or None, self.depth_scale or None, self.depth_tolerance_s)
