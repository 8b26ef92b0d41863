"""One checked question to the generator."""

import numbers
from typing import TYPE_CHECKING

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.camera import Camera, as_camera
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, HAND_LENGTH_RANGE_M, checked_side
from hand_grasp_gen.geometry.targets import DIRECTION_COUNT, Target, as_target
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.scene.observation import Observation

if TYPE_CHECKING:
    from hand_grasp_gen.robot.hand import RobotHand

MAX_COUNT = 100_000
MAX_SEED = 2**64 - 1
_FITTED_DIRECTION_COUNT = 6  # The fit turns hands, and each direction costs a pass of the encoder.


def whole_number(value: object, name: str, lowest: int, highest: int) -> int:
    if not isinstance(value, numbers.Integral) or not lowest <= int(value) <= highest:
        raise InputError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


def _number(value: object, name: str, lowest: float, highest: float) -> float:
    if not isinstance(value, numbers.Real) or not lowest <= float(value) <= highest:
        raise InputError(f"{name} must be from {lowest} to {highest}, not {value!r}")
    return float(value)


def _checked_robot(robot: object) -> "RobotHand":
    from hand_grasp_gen.robot.hand import RobotHand

    if not isinstance(robot, RobotHand):
        raise InputError(f"robot must be a RobotHand, not {type(robot).__name__}")
    return robot


def as_observation(
    rgb: np.ndarray | Observation, camera: Camera | np.ndarray | None, depth: np.ndarray | None
) -> Observation:
    if not isinstance(rgb, Observation):
        return Observation(rgb, None if camera is None else as_camera(camera), depth)
    if camera is not None or depth is not None:
        raise InputError("an Observation brings its own camera and depth")
    return rgb


class Request:
    """The arguments of `GraspGenerator.generate`. Building one raises if any of them is wrong."""

    def __init__(
        self,
        rgb: np.ndarray | Observation,
        region: Region | Target,
        count: int = 16,
        seed: int = 0,
        side: str | None = None,
        camera: Camera | np.ndarray | None = None,
        depth: np.ndarray | None = None,
        *,
        min_score: float = 0.0,
        fit: bool = True,
        hand_length_m: float = ADULT_LENGTH_M,
        robot: "RobotHand | None" = None,
        reach: Reach | None = None,
    ) -> None:
        self.observation = rgb = as_observation(rgb, camera, depth)
        self.count = whole_number(count, "count", 1, MAX_COUNT)
        self.seed = whole_number(seed, "seed", 0, MAX_SEED)
        self.robot = None if robot is None else _checked_robot(robot)
        self.side = checked_side(side if side is not None else "right" if robot is None else robot.side)
        if robot is not None:
            robot.check_side(self.side)
        if reach is not None and not isinstance(reach, Reach):
            raise InputError(f"reach must be a Reach, not {type(reach).__name__}")
        self.reach = None if reach is None or (reach.direction is None and reach.box_m is None) else reach
        self.min_score: float = _number(min_score, "min_score", 0, 1)
        self.hand_length_m: float = _number(hand_length_m, "hand_length_m", *HAND_LENGTH_RANGE_M)
        self.is_fitted: bool = bool(fit) and rgb.depth_m is not None
        self.target: Target = as_target(region)
        directions = _FITTED_DIRECTION_COUNT if self.is_fitted else DIRECTION_COUNT
        self.regions: list[Region] = self.target.regions(
            rgb.size_px, rgb.camera, rgb.depth_m, self.hand_length_m, directions
        )

    @property
    def fitted_mask(self) -> np.ndarray | None:
        """The target's mask as a picture, if the hands are fitted to what it marks."""
        return self.target.mask * np.uint8(255) if self.is_fitted and self.target.mask is not None else None
