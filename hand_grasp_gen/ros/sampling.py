"""From an observation and a goal to grasps. Nothing here needs rclpy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.ros.goals import Goal
from hand_grasp_gen.ros.loading import Loaded
from hand_grasp_gen.ros.settings import NodeSettings
from hand_grasp_gen.scene.observation import Observation

CameraFrom = Callable[[str, Any], np.ndarray]
"""From a frame's name and an image's header to that frame's 4 x 4 pose in the image's."""


@dataclass(frozen=True)
class Result:
    header: Any
    seen: Observation
    target: Target
    grasps: Grasps
    robot: RobotHand | None
    output_frame: str
    with_picks: Callable[[], Grasps]
    """Fits the robot's picks. Call it once, from any thread."""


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


def _reach(settings: NodeSettings, header: Any, camera_from: CameraFrom) -> Reach:
    own = settings.reach
    camera_from_box = np.eye(4) if own.box_m is None else camera_from(settings.workspace_frame, header)
    if (direction := own.direction) is not None:
        direction = camera_from_box[:3, :3].T @ camera_from(settings.approach_frame, header)[:3, :3] @ direction
    return Reach(direction, own.cone_deg, own.box_m, camera_from_box)


def _of_unknown_reach(grasps: Grasps, cause: RegionError) -> Grasps:
    if (hands := grasps.metric) is not None and hands.flaws is not None:
        grasps = replace(grasps, metric=replace(hands, flaws=np.where(hands.flaws == "", "no_transform", hands.flaws)))
    return grasps.noting(f"the arm's reach is unknown, so no grasp is sound and there are no picks: {cause}")


def sample(
    loaded: Loaded, camera_from: CameraFrom, header: Any, seen: Observation, goal: Goal, count: int, seed: int
) -> Result:
    generator, robot, settings = loaded
    goal.check_frame(header.frame_id)
    target, reach, failure = _target_in_pixels(goal, header, seen), None, None
    try:
        reach = _reach(settings, header, camera_from) if settings.has_reach else None
    except RegionError as error:
        failure = error
    request = Request(
        seen,
        target,
        count,
        seed,
        # A target that names no side reads "right", so its side cannot overrule the robot's.
        goal.side if robot is None else robot.side,
        min_score=settings.min_score,
        fit=settings.fit,
        hand_length_m=settings.hand_length_m,
        robot=None if failure else robot,
        reach=reach,
    )
    steps = generator.generate_in_steps(request)
    grasps = _of_unknown_reach(next(steps), failure) if failure else next(steps)
    if (goal.side, grasps.side) == ("left", "right"):
        grasps = grasps.noting("these are right hands, because the robot's is one")
    return Result(header, seen, target, grasps, robot, settings.output_frame, partial(next, steps, grasps))
