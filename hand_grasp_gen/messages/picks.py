"""A robot's picks as messages with the fields of `moveit_msgs/Grasp`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hand_grasp_gen.geometry.transforms import quaternion_xyzw
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.messages.conversions import MessageTypes

_POSTURE_S = 1
_LIFT_M, _MIN_LIFT_M = 0.15, 0.05
_MIN_APPROACH_SHARE = 0.8


def pose_message(types: MessageTypes, pose: np.ndarray) -> Any:
    """From a 4 x 4 pose."""
    (x, y, z), turn = pose[:3, 3].tolist(), dict(zip("xyzw", quaternion_xyzw(pose[:3, :3]).tolist(), strict=True))
    return types("geometry_msgs/msg/Pose")(
        position=types("geometry_msgs/msg/Point")(x=x, y=y, z=z),
        orientation=types("geometry_msgs/msg/Quaternion")(**turn),
    )


def _posture(types: MessageTypes, names: Sequence[str], *postures: np.ndarray) -> Any:
    def lasting(seconds: int) -> Any:
        return types("builtin_interfaces/msg/Duration")(sec=seconds, nanosec=0)

    points = [
        types("trajectory_msgs/msg/JointTrajectoryPoint")(
            positions=angles.tolist(), velocities=[], accelerations=[], effort=[], time_from_start=lasting(due_s)
        )
        for angles, due_s in zip(postures, (_POSTURE_S, 2 * _POSTURE_S), strict=False)
    ]
    # To a controller, a stamp is the time to start at, and the image's has passed. 0 means at once.
    at_once = types("std_msgs/msg/Header")(stamp=types("builtin_interfaces/msg/Time")(sec=0, nanosec=0), frame_id="")
    return types("trajectory_msgs/msg/JointTrajectory")(header=at_once, joint_names=list(names), points=points)


def _translation(types: MessageTypes, header: Any, way_m: np.ndarray, least_share: float) -> Any:
    length_m = float(np.linalg.norm(way_m))
    x, y, z = (way_m / length_m).tolist()
    direction = types("geometry_msgs/msg/Vector3")(x=x, y=y, z=z)
    return types("hand_grasp_gen_msgs/msg/GripperTranslation")(
        direction=types("geometry_msgs/msg/Vector3Stamped")(header=header, vector=direction),
        desired_distance=length_m,
        min_distance=least_share * length_m,
    )


def pick_messages(
    types: MessageTypes, header: Any, grasps: Grasps, frame_from_camera: np.ndarray, root_link: str
) -> list[Any]:
    """One `Pick` for each sound pick, in the header's frame. MoveIt's message has no field that could mark a flaw."""
    if (picks := grasps.robot) is None or grasps.site is None:
        return []
    up = (frame_from_camera @ grasps.site.camera_from_support)[:3, 2]
    on_hand, messages = types("std_msgs/msg/Header")(stamp=header.stamp, frame_id=root_link), []
    for rank, row in enumerate(np.flatnonzero(grasps.is_sound)):
        pose, approach_m = frame_from_camera @ picks.base_poses[row], frame_from_camera[:3, :3] @ picks.approach_m[row]
        message = types("hand_grasp_gen_msgs/msg/Pick")(
            id=f"{header.stamp.sec}.{header.stamp.nanosec:09}/{rank}",
            pre_grasp_posture=_posture(types, picks.joint_names, picks.open_angles[row]),
            grasp_posture=_posture(types, picks.joint_names, picks.joint_angles[row], picks.closed_angles[row]),
            grasp_pose=types("geometry_msgs/msg/PoseStamped")(header=header, pose=pose_message(types, pose)),
            grasp_quality=float(grasps.scores[row]),
            pre_grasp_approach=_translation(types, header, approach_m, _MIN_APPROACH_SHARE),
            post_grasp_retreat=_translation(types, header, _LIFT_M * up, _MIN_LIFT_M / _LIFT_M),
            post_place_retreat=_translation(types, on_hand, -approach_m @ pose[:3, :3], _MIN_APPROACH_SHARE),
            max_contact_force=0.0,
            allowed_touch_objects=[],
        )
        messages.append(message)
    return messages


def pose_matrix(position: Any, orientation: Any) -> np.ndarray:
    """4 x 4, from the two parts of a `Pose` or a `Transform`."""
    from scipy.spatial.transform import Rotation

    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat([orientation.x, orientation.y, orientation.z, orientation.w]).as_matrix()
    pose[:3, 3] = position.x, position.y, position.z
    return pose
