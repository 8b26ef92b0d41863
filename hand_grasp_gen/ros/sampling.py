"""From an observation and a goal to grasps. Nothing here needs rclpy."""

from dataclasses import dataclass
from typing import Any

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.ros.goals import Goal
from hand_grasp_gen.scene.observation import Observation


@dataclass(frozen=True)
class Result:
    header: Any
    seen: Observation
    target: Target
    grasps: Grasps


def _target_in_pixels(goal: Goal, header: Any, seen: Observation) -> Target:
    if isinstance(goal.where, Target):
        return goal.where
    if seen.camera is None:
        cause = "; ".join(seen.notes) or "none has arrived"
        raise RegionError(f"a point in metres needs camera_info to become a pixel ({cause})")
    point_m = goal.where(header)
    if not point_m[2] > 0:
        raise RegionError(f"the clicked point is not in front of the camera (z = {point_m[2]:.3g} m)")
    return Target(*seen.camera.pixels(point_m))


def sample(
    generator: GraspGenerator, header: Any, seen: Observation, goal: Goal, count: int, seed: int, min_score: float
) -> Result:
    goal.check_frame(header.frame_id)
    target = _target_in_pixels(goal, header, seen)
    return Result(header, seen, target, generator.generate(seen, target, count, seed, goal.side, min_score=min_score))
