"""A pick as smooth, timed actions."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.demonstrations.simulator import FPS, pose_vectors
from hand_grasp_gen.geometry.vectors import UP
from hand_grasp_gen.simulation.robot import Pick

_REACH_M_PER_S, _TURN_RAD_PER_S, _MIN_REACH_S = 0.2, 1.2, 0.7
_APPROACH_S, _CLOSE_S, _LIFT_S, _REST_S = 0.7, 0.6, 0.8, 0.2
# Each phase begins before the last has ended: where a hand stands still, a policy cannot tell what comes next.
_APPROACH_OVERLAP_S, _OVERLAP_S = 0.35, 0.1
_LIFT_M = 0.15


class Motion(NamedTuple):
    actions: np.ndarray
    """(T, 9 + J), already rounded as they are stored, so that a replay is exact."""
    arrival: int
    """The row at which the open hand has come to the grasp."""


def turn_between(start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """The rotation vector, in the table's frame."""
    return Rotation.from_matrix(goal[:3, :3] @ start[:3, :3].T).as_rotvec()


def motion_of(pick: Pick, table_from_camera: np.ndarray, start: np.ndarray, start_angles: np.ndarray) -> Motion:
    """Reach, approach, close and lift, each with the least jerk."""
    grasp, approach_m = table_from_camera @ pick.base_pose, table_from_camera[:3, :3] @ pick.approach_m
    way_m, turn = grasp[:3, 3] - approach_m - start[:3, 3], turn_between(start, grasp)
    reach_s = np.max([_MIN_REACH_S, np.linalg.norm(way_m) / _REACH_M_PER_S, np.linalg.norm(turn) / _TURN_RAD_PER_S])
    spans_s = np.array([reach_s, _APPROACH_S, _CLOSE_S, _LIFT_S])
    ends_s = np.cumsum(spans_s - [0, _APPROACH_OVERLAP_S, _OVERLAP_S, _OVERLAP_S])
    times_s = np.arange(1, round((ends_s[-1] + _REST_S) * FPS) + 1) / FPS
    shares = (1 + (times_s - ends_s[:, None]) / spans_s[:, None]).clip(0, 1)[..., None]
    reached, approached, closed, lifted = shares**3 * (10 - 15 * shares + 6 * shares**2)

    poses = np.tile(np.eye(4), (len(times_s), 1, 1))
    poses[:, :3, 3] = start[:3, 3] + reached * way_m + approached * approach_m + lifted * _LIFT_M * UP
    poses[:, :3, :3] = Rotation.from_rotvec(reached * turn).as_matrix() @ start[:3, :3]
    angles = start_angles + reached * (pick.open_angles - start_angles)
    angles += np.minimum(2 * closed, 1) * (pick.joint_angles - pick.open_angles)
    angles += np.maximum(2 * closed - 1, 0) * (pick.closed_angles - pick.joint_angles)
    return Motion(np.hstack([pose_vectors(poses), angles], dtype=np.float32), round(ends_s[1] * FPS))
