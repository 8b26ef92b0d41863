"""Goal poses: the robot's posture whose links come nearest to a human hand's joints, whatever is in the way."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.contact.solver import CM, Goals, solve
from hand_grasp_gen.geometry.skeleton import FINGERTIPS, Side
from hand_grasp_gen.geometry.transforms import wrist_rotations
from hand_grasp_gen.robot.layout import Layout
from hand_grasp_gen.robot.urdf import carrying, in_base_m

_START_CLOSURES = np.array([0.1, 0.3, 0.55])
_STEPS = 40
_TIP_WEIGHT, _POINT_WEIGHT, _STIFFNESS = 30 / CM**2, 12 / CM**2, 0.5
# Fingertips alone leave the palm free to turn. Far points on its axes hold its turn, and hardly its place.
_COMPASS_M = 10 * np.vstack([np.eye(3), -np.eye(3)])
_TIPS_ONLY_COMPASS_WEIGHT, _COMPASS_WEIGHT = 0.3, 0.05


@dataclass(frozen=True)
class RobotGrasp:
    base_position_m: np.ndarray
    base_quaternion_xyzw: np.ndarray
    """The pose of the URDF's root link, in the frame of the human joints."""
    joint_angles: np.ndarray
    """In the order of `RobotHand.joint_names`, within their limits."""
    fingertip_error_m: float
    """The mean distance between the robot's fingertips and the human's."""


def retargeted(layout: Layout, joints_m: np.ndarray, side: Side, order: list[int]) -> RobotGrasp:
    targets_m, named, angles = joints_m[layout.human_joints], layout.chain, layout.bent(_START_CLOSURES[:, None])
    starts_m, wrist_axes, is_tip = (
        in_base_m(named, angles),
        wrist_rotations(joints_m[None], side)[0],
        np.isin(layout.human_joints, FINGERTIPS),
    )
    poses, palm_axes = np.tile(np.eye(4), (len(angles), 1, 1)), layout.palm_axes
    compass_weight = _TIPS_ONLY_COMPASS_WEIGHT if is_tip.all() else _COMPASS_WEIGHT
    if palm_axes is None:
        # A gripper has no palm to compare. Its fingers point away from the wrist.
        ours, theirs = starts_m[0].mean(0) - layout.roots_m.mean(0), targets_m.mean(0) - joints_m[0]
        pairs = [targets_m[1] - targets_m[0], theirs], [starts_m[-1, 1] - starts_m[-1, 0], ours]
        palm_axes, compass_weight = Rotation.align_vectors(*pairs)[0].as_matrix().T @ wrist_axes, _COMPASS_WEIGHT
    poses[:, :3, :3] = turn = wrist_axes @ palm_axes.T
    poses[:, :3, 3] = targets_m.mean(0) - starts_m.mean(1) @ turn.T
    palm = named.parents[layout.finger_joints[-1].argmax()]
    points_m = np.vstack([named.centres_m, layout.roots_m.mean(0) + _COMPASS_M @ palm_axes.T])
    chain = carrying(named, [*named.links, *[palm] * len(_COMPASS_M)], points_m)
    weights = np.r_[np.where(is_tip, _TIP_WEIGHT, _POINT_WEIGHT), np.full(len(_COMPASS_M), compass_weight)]
    anchors_m = np.vstack([targets_m, targets_m.mean(0) + _COMPASS_M @ wrist_axes.T])
    stiffness = _STIFFNESS * np.eye(angles.shape[1])
    goals = Goals.of(chain, angles, anchors_m=anchors_m, anchor_weights=weights, stiffness=stiffness)
    poses, angles = solve(chain, poses, angles, goals, _STEPS)
    errors_m = np.linalg.norm(chain.posed_m(poses, angles) - anchors_m, axis=-1)
    best = np.argmin(np.square(errors_m) @ weights)
    errors_m = errors_m[best, : len(targets_m)]
    return RobotGrasp(
        poses[best, :3, 3],
        Rotation.from_matrix(poses[best, :3, :3]).as_quat(canonical=True),
        layout.urdf.joint_angles(angles[best])[order],
        float(errors_m[is_tip].mean() if is_tip.any() else errors_m.mean()),
    )
