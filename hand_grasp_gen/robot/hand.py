"""Human grasps as goal poses of a robot hand, by dex-retargeting's position retargeting."""

import contextlib
import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from dex_retargeting.retargeting_config import RetargetingConfig

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_yaml
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.skeleton import FINGERTIPS, JOINT_COUNT, WRIST, checked_side, side_in_name
from hand_grasp_gen.geometry.transforms import quaternion_xyzw

# The optimiser is made for tracking and stays near its start, so it is restarted from its own result.
_ROUNDS = 4
_START_CLOSURES = (0.25, 0.55)
_HAND_SPAN_RANGE_M = (0.005, 2.0)


@dataclass(frozen=True)
class RobotGrasp:
    base_position_m: np.ndarray
    base_quaternion_xyzw: np.ndarray
    """The pose of the URDF's root link, in the frame of the human joints."""
    joint_angles: np.ndarray
    """In the order of `RobotHand.joint_names`, within their limits."""
    fingertip_error_m: float
    """The mean distance between the robot's fingertips and the human's."""


def _rigid_fit(source_m: np.ndarray, target_m: np.ndarray) -> np.ndarray:
    """The 4 x 4 rotation and shift that brings the source points nearest to the target's."""
    left, _, right = np.linalg.svd((target_m - target_m.mean(0)).T @ (source_m - source_m.mean(0)))
    transform = np.eye(4)
    transform[:3, :3] = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    transform[:3, 3] = target_m.mean(0) - transform[:3, :3] @ source_m.mean(0)
    return transform


class RobotHand:
    def __init__(
        self,
        urdf: str | Path,
        retargeting: str | Path,
        joint_order: Sequence[str] | None = None,
        side: str | None = None,
    ) -> None:
        """`retargeting` is a dex-retargeting file of the type `position`. Without `side`, the files' names give it."""
        urdf, retargeting = Path(urdf), Path(retargeting)
        self.side = checked_side(side or side_in_name(urdf.name) or side_in_name(retargeting.name) or "right")
        settings = read_yaml(retargeting).get("retargeting")
        if not isinstance(settings, dict) or str(settings.get("type")).lower() != "position":
            raise InputError(
                f"{retargeting} must hold `retargeting:` of the type position, as dex-retargeting's offline files do"
            )
        own = {
            "urdf_path": str(urdf.resolve()),
            "add_dummy_free_joint": True,
            "low_pass_alpha": -1,
            "has_joint_limits": True,
        }
        logging.getLogger("dex_retargeting.yourdfpy").setLevel(logging.ERROR)  # It warns of each mesh; none is used.
        try:
            self._optimiser = RetargetingConfig.from_dict(settings, own | {"normal_delta": 2e-4}).build().optimizer
        except Exception as cause:  # It comes from the XML parser, Pinocchio or dex-retargeting's own checks.
            raise InputError(f"cannot build a robot hand from {urdf} and {retargeting}: {cause}") from cause
        self._robot, self._human_joints = self._optimiser.robot, np.asarray(self._optimiser.target_link_human_indices)
        self._optimiser.opt.set_ftol_abs(1e-7)
        names = list(self._robot.dof_joint_names)
        self._is_free = np.array([name.startswith("dummy_") for name in names])
        self._base = self._robot.get_joint_parent_child_frames("dummy_z_rotation_joint")[1]
        own_names = [name for name, is_free in zip(names, self._is_free, strict=True) if not is_free]
        self.joint_names = list(joint_order or own_names)
        if set(self.joint_names) - set(own_names) or len(set(self.joint_names)) < len(self.joint_names):
            raise InputError(f"the joint order must name each joint at most once, from: {', '.join(own_names)}")
        self._order = [names.index(name) for name in self.joint_names]

    def _links_m(self, positions: np.ndarray) -> np.ndarray:
        self._robot.compute_forward_kinematics(positions)
        return np.array([self._robot.get_link_pose(link)[:3, 3] for link in self._optimiser.target_link_indices])

    def _completed(self, positions: np.ndarray) -> np.ndarray:
        """Within the limits, which the optimiser oversteps a little, and with mimic joints following their sources."""
        positions = positions.clip(*self._robot.joint_limits.T)
        adaptor = self._optimiser.adaptor
        return positions if adaptor is None else adaptor.forward_qpos(positions).clip(*self._robot.joint_limits.T)

    def _solved(self, joints_m: np.ndarray, closure: float) -> tuple[float, RobotGrasp]:
        optimiser, (lower, upper), targets_m = self._optimiser, self._robot.joint_limits.T, joints_m[self._human_joints]
        # Joints that go both ways, as spreading does, start straight; the others start partly bent.
        goes_both_ways = np.minimum(-lower, upper) > 0.35 * np.maximum(-lower, upper)
        bent = closure * np.where(upper > -lower, upper, lower)
        positions = self._completed(np.where(self._is_free | goes_both_ways, 0, bent))
        # Solving in a frame where the robot starts out aligned keeps the free joints' Euler angles small.
        links_m, base_m = self._links_m(positions), self._robot.get_link_pose(self._base)[:3, 3]
        camera_from_start = _rigid_fit(np.vstack([links_m, base_m]), np.vstack([targets_m, joints_m[WRIST]]))
        targets_m = transform_points(np.linalg.inv(camera_from_start), targets_m)
        for _ in range(_ROUNDS):
            with contextlib.redirect_stdout(io.StringIO()):  # It prints when it stops early.
                positions[optimiser.idx_pin2target] = optimiser.retarget(
                    targets_m.astype(np.float32),
                    positions[optimiser.idx_pin2fixed],
                    positions[optimiser.idx_pin2target],
                )
            positions = self._completed(positions)
        errors_m = np.linalg.norm(self._links_m(positions) - targets_m, axis=1)
        is_tip, base = (
            np.isin(self._human_joints, FINGERTIPS),
            camera_from_start @ self._robot.get_link_pose(self._base),
        )
        tip_error_m = float(errors_m[is_tip].mean() if is_tip.any() else errors_m.mean())
        return errors_m.mean(), RobotGrasp(
            base[:3, 3], quaternion_xyzw(base[:3, :3]), positions[self._order], tip_error_m
        )

    def retarget(self, joints_m: np.ndarray, side: str | None = None) -> RobotGrasp:
        """One hand's (21, 3) joints in metres. The result does not depend on earlier calls."""
        joints_m = np.asarray(joints_m, float)
        if joints_m.shape != (JOINT_COUNT, 3) or not np.isfinite(joints_m).all():
            raise InputError(f"retargeting takes one hand's finite (21, 3) joints, not the shape {joints_m.shape}")
        if side not in (None, self.side):
            raise InputError(f"the robot is a {self.side} hand, and this grasp is a {side} one")
        if not _HAND_SPAN_RANGE_M[0] < np.ptp(joints_m, axis=0).max() < _HAND_SPAN_RANGE_M[1]:
            raise InputError(f"the hand is {np.ptp(joints_m, axis=0).max():.3g} across; joints must be in metres")
        return min((self._solved(joints_m, closure) for closure in _START_CLOSURES), key=lambda pair: pair[0])[1]
