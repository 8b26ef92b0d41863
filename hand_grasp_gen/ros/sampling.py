"""From a camera's messages and a target to grasps. Nothing here needs rclpy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hand_grasp_gen.errors import InputError, RegionError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.images.encodings import decode_image
from hand_grasp_gen.messages.conversions import aligned_depth_m, camera_of
from hand_grasp_gen.ros.settings import NodeSettings

PointInFrame = Callable[[Any], np.ndarray]
"""From an image's header to a point in metres in that image's frame."""


@dataclass(frozen=True, eq=False)
class Goal:
    where: Target | PointInFrame
    side: Side


@dataclass(frozen=True)
class Shot:
    """The messages of one moment."""

    image: Any
    depth: Any = None
    camera_info: Any = None
    depth_gap_s: float | None = None
    """How far off the nearest depth's stamp was."""


@dataclass(frozen=True)
class Result:
    header: Any
    rgb: np.ndarray
    grasps: Grasps
    notes: list[str]
    """What was left out, and why."""


def _metric_inputs(
    shot: Shot, size_px: tuple[int, int], settings: NodeSettings, notes: list[str]
) -> tuple[Camera | None, np.ndarray | None]:
    if shot.camera_info is None:
        notes += ["no metric joints: there is depth but no camera_info"] * (shot.depth is not None)
        return None, None
    if shot.depth is None and shot.depth_gap_s is not None:
        notes.append(
            f"the distance comes from the size of a hand: the nearest depth is stamped {shot.depth_gap_s:.3f} s from "
            f"the image, and depth_tolerance_s is {settings.depth_tolerance_s:g}"
        )
    try:
        depth_m = None if shot.depth is None else aligned_depth_m(shot.depth, shot.image, size_px)
        return camera_of(shot.camera_info, size_px, settings.rectified), depth_m
    except InputError as error:
        notes.append(f"no metric joints: {error}")
        return None, None


def _target_in_pixels(goal: Goal, shot: Shot, size_px: tuple[int, int], settings: NodeSettings) -> Target:
    if isinstance(goal.where, Target):
        return goal.where
    if shot.camera_info is None:
        raise RegionError("a point in metres needs camera_info to become a pixel, and none has arrived")
    point_m = goal.where(shot.image.header)
    if not point_m[2] > 0:
        raise RegionError(f"the clicked point is not in front of the camera (z = {point_m[2]:.3g} m)")
    return Target(*camera_of(shot.camera_info, size_px, settings.rectified).pixels(point_m))


def sample(generator: GraspGenerator, shot: Shot, goal: Goal, count: int, seed: int, settings: NodeSettings) -> Result:
    rgb, notes = decode_image(shot.image), list[str]()
    size_px = (rgb.shape[1], rgb.shape[0])
    target = _target_in_pixels(goal, shot, size_px, settings)
    camera, depth_m = _metric_inputs(shot, size_px, settings, notes)
    grasps = generator.generate(rgb, target, count, seed, goal.side, camera=camera, depth=depth_m)
    if camera is not None and grasps.metric is None:
        notes.append("no metric joints: the model was trained without 3D labels")
    if depth_m is not None and grasps.metric is not None and "depth" not in grasps.metric.distance_sources:
        notes.append("the distance comes from the size of a hand: depth has only holes around the target")
    kept = grasps[grasps.scores >= settings.min_score] if settings.min_score else grasps
    if not len(kept):
        notes.append(f"no grasp reached min_score {settings.min_score:g}; the best scored {grasps.scores.max():.3f}")
    return Result(shot.image.header, rgb, kept, notes)
