"""Loading a model so that the first request is as fast as the fifth. Nothing here needs rclpy."""

import numpy as np

from hand_grasp_gen.errors import HandGraspError, ModelError
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.ros.settings import NodeSettings


def warmed_up_generator(settings: NodeSettings) -> GraspGenerator:
    """Whatever stops the load is raised as one of our errors."""
    try:
        generator = GraspGenerator.load(settings.model, settings.device)
        _warm_up(generator, settings.count)
    except HandGraspError:
        raise
    except Exception as cause:
        name = settings.model or "the shipped model"
        raise ModelError(f"cannot load {name} on device {settings.device}: {cause or type(cause).__name__}") from cause
    return generator


def _warm_up(generator: GraspGenerator, count: int) -> None:
    """A click and a region on a 6 cm block on a table: with nothing to grasp, the later stages would be skipped."""
    rgb, depth_m = np.full((240, 320, 3), 190, np.uint8), np.full((240, 320), 0.6, np.float32)
    block = np.s_[103:137, 143:177]
    rgb[block], depth_m[block] = (190, 40, 30), 0.53
    for target in (Target(160, 120), Target(180, 120, 40, 0)):
        generator.generate(rgb, target, count, camera=camera_matrix_of(300, 300, 160, 120), depth=depth_m)
