"""Human grasps as 21 keypoints, sampled from a camera image by a diffusion model."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Nothing reports home. These libraries read their switches when they are imported, which is always after this line.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", DISABLE_TELEMETRY="1")

if TYPE_CHECKING:
    from hand_grasp_gen.errors import HandGraspError
    from hand_grasp_gen.evaluation.frechet import PoseStatistics, f_fid
    from hand_grasp_gen.geometry.camera import Camera
    from hand_grasp_gen.geometry.descriptors import describe
    from hand_grasp_gen.geometry.region import Region
    from hand_grasp_gen.geometry.skeleton import HAND, Skeleton
    from hand_grasp_gen.geometry.targets import Target
    from hand_grasp_gen.grasping.generator import GraspGenerator
    from hand_grasp_gen.grasping.grasps import Grasps
    from hand_grasp_gen.grasping.request import Request
    from hand_grasp_gen.images.photos import read_photo
    from hand_grasp_gen.robot.hand import RobotHand
    from hand_grasp_gen.robot.picks import Picks
    from hand_grasp_gen.robot.reach import Reach
    from hand_grasp_gen.scene.observation import Observation

# Names are imported on first use, so that `--help` and a CPU's tuned path never wait for torch.
_MODULE_OF_NAME = {
    "HAND": "geometry.skeleton",
    "Camera": "geometry.camera",
    "GraspGenerator": "grasping.generator",
    "Grasps": "grasping.grasps",
    "HandGraspError": "errors",
    "Observation": "scene.observation",
    "Picks": "robot.picks",
    "PoseStatistics": "evaluation.frechet",
    "Reach": "robot.reach",
    "Region": "geometry.region",
    "Request": "grasping.request",
    "RobotHand": "robot.hand",
    "Skeleton": "geometry.skeleton",
    "Target": "geometry.targets",
    "describe": "geometry.descriptors",
    "f_fid": "evaluation.frechet",
    "read_photo": "images.photos",
}
__all__ = list(_MODULE_OF_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF_NAME[name]}"), name)
