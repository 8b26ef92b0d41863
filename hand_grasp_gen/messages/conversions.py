"""Our types to and from ROS messages, without ROS: the node and the bag reader and writer share this."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, WRIST, Side, checked_side
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.geometry.transforms import quaternion_xyzw, wrist_rotations
from hand_grasp_gen.grasping.grasps import Grasps

MessageTypes = Callable[[str], Any]
"""From a name such as `geometry_msgs/msg/Pose` to its class."""

_DISTANCE_CODES = {"hand_size": 1, "depth": 2}


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def target_of(region: Any) -> tuple[Target, Side]:
    """From a `TargetRegion`, whose unset fields are 0. A bare point is a click, and tries every direction."""
    if not (region.x or region.y or region.radius or region.box_width):
        raise RegionError("the region is empty; give at least x and y, in pixels")
    is_any_direction = region.any_direction or not (region.radius or region.arm_angle)
    box = (region.box_width, region.box_height) if region.box_width or region.box_height else (None, None)
    target = Target(region.x, region.y, region.radius or None, None if is_any_direction else region.arm_angle, *box)
    return target, checked_side(region.side.strip().lower() or "right")


def camera_info_fields(camera: Camera, width: int, height: int) -> dict[str, Any]:
    """The fields of a `CameraInfo` for a whole, unbinned sensor."""
    model = "equidistant" if camera.is_fisheye else "rational_polynomial" if len(camera.distortion) > 5 else "plumb_bob"
    k, r, p = (values.ravel() for values in (camera.matrix, np.eye(3), camera.matrix @ np.eye(3, 4)))
    d = np.array(camera.distortion or [0.0] * 5)
    return {"width": width, "height": height, "distortion_model": model, "d": d, "k": k, "r": r, "p": p}


def flaws_of(grasps: Grasps) -> list[str]:
    """Of the human hands, for `GraspNotes`. Only a sound one has none."""
    hands = grasps.metric
    return ["not_fitted"] * len(grasps) if hands is None or hands.flaws is None else hands.flaws.tolist()


def _region_message(types: MessageTypes, header: Any, region: Region, side: Side) -> Any:
    rest = {"any_direction": False, "box_width": 0.0, "box_height": 0.0, "clear": False}
    return types("hand_grasp_gen_msgs/msg/TargetRegion")(header=header, side=side, **vars(region), **rest)


def _pose_message(types: MessageTypes, position_m: list[float], quaternion: list[float]) -> Any:
    return types("geometry_msgs/msg/Pose")(
        position=types("geometry_msgs/msg/Point")(**dict(zip("xyz", position_m, strict=True))),
        orientation=types("geometry_msgs/msg/Quaternion")(**dict(zip("xyzw", quaternion, strict=True))),
    )


def grasp_messages(types: MessageTypes, header: Any, grasps: Grasps) -> list[Any]:
    """One `HandGrasp` for each. Scalars are plain Python numbers: rclpy silently corrupts any other kind."""
    count, metric = len(grasps), grasps.metric
    regions = {region: _region_message(types, header, region, grasps.side) for region in set(grasps.regions)}
    depths = np.zeros((count, JOINT_COUNT)) if grasps.relative_depths is None else grasps.relative_depths
    joints_m = np.zeros((count, JOINT_COUNT, 3)) if metric is None else metric.joints_m
    if metric is None:
        poses = [_pose_message(types, [0.0] * 3, [0.0, 0.0, 0.0, 1.0])] * count
    else:
        wrists = zip(joints_m[:, WRIST].tolist(), wrist_rotations(joints_m, grasps.side), strict=True)
        poses = [
            _pose_message(types, position_m, quaternion_xyzw(rotation).tolist()) for position_m, rotation in wrists
        ]
    return [
        types("hand_grasp_gen_msgs/msg/HandGrasp")(
            keypoints=grasps.keypoints[row].ravel().astype(np.float32),
            relative_depths=depths[row].astype(np.float32),
            region=regions[grasps.regions[row]],
            score=float(grasps.scores[row]),
            distance_source=0 if metric is None else _DISTANCE_CODES[metric.distance_sources[row]],
            joints=joints_m[row].ravel().astype(np.float32),
            wrist_pose=poses[row],
            through_table=metric is not None and bool(metric.through_table[row]),
        )
        for row in range(count)
    ]
