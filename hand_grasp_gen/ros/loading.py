"""Loading a model and a robot hand so that the first request is as fast as the fifth. Nothing here needs rclpy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from hand_grasp_gen.errors import HandGraspError, InputError, ModelError
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.ros.settings import NodeSettings

_MODEL = {"model", "device"}
_ROBOT = {"robot_urdf", "robot_retargeting", "robot_joint_order", "robot_score"}
_REACH = {"approach_direction", "workspace_m"}


class Loaded(NamedTuple):
    generator: GraspGenerator
    robot: RobotHand | None
    settings: NodeSettings


def warmed_up(settings: NodeSettings, before: Loaded | None = None) -> Loaded:
    """What the settings leave as it was is taken from `before`. Whatever stops a load is one of our errors."""
    changed = {name for name, value in settings if before is None or value != getattr(before.settings, name)}
    with _failing_as(InputError, f"cannot load the robot hand {settings.robot_urdf}"):
        robot = _robot(settings) if before is None or changed & _ROBOT else before.robot
    with _failing_as(ModelError, f"cannot load {settings.model or 'the shipped model'} on device {settings.device}"):
        is_new = before is None or changed & _MODEL
        generator = before.generator if before and not is_new else GraspGenerator.load(settings.model, settings.device)
        if changed & (_MODEL | _ROBOT | _REACH):
            _warm_up(generator, robot, settings)
    return Loaded(generator, robot, settings)


@contextmanager
def _failing_as(kind: type[HandGraspError], what: str) -> Iterator[None]:
    try:
        yield
    except HandGraspError:
        raise
    except Exception as cause:
        raise kind(f"{what}: {str(cause) or type(cause).__name__}") from cause


def _robot(settings: NodeSettings) -> RobotHand | None:
    if not settings.robot_urdf:
        return None
    urdf, retargeting, score = map(
        os.path.expanduser, (settings.robot_urdf, settings.robot_retargeting, settings.robot_score)
    )
    robot = RobotHand(urdf, retargeting, settings.robot_joint_order.split(), score=score or None)
    robot.prepare()
    return robot


def _warm_up(generator: GraspGenerator, robot: RobotHand | None, settings: NodeSettings) -> None:
    """A click and a region on a 6 cm block on a table: with nothing to grasp, the later stages would be skipped."""
    rgb, depth_m = np.full((240, 320, 3), 190, np.uint8), np.full((240, 320), 0.6, np.float32)
    block, camera = np.s_[103:137, 143:177], camera_matrix_of(300, 300, 160, 120)
    rgb[block], depth_m[block] = (190, 40, 30), 0.53
    reach = Reach((0, 0, 1), box_m=(-1, -1, -1, 1, 1, 1)) if settings.has_reach else None
    for target in (Target(160, 120), Target(180, 120, 40, 0)):
        generator.generate(rgb, target, settings.count, camera=camera, depth=depth_m, robot=robot, reach=reach)
