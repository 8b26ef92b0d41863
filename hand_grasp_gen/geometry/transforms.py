"""Rotations and rigid transforms."""

import cv2
import numpy as np

from hand_grasp_gen.geometry.skeleton import WRIST, Side


def wrist_rotations(joints_m: np.ndarray, side: Side) -> np.ndarray:
    """(N, 3, 3) rotations whose columns are the wrist's axes: x out of the palm, z toward the middle knuckle."""
    z_axis = joints_m[:, 9] - joints_m[:, WRIST]
    z_axis = z_axis / np.linalg.norm(z_axis, axis=-1, keepdims=True).clip(1e-9)
    toward_thumb = joints_m[:, 5] - joints_m[:, 9]
    x_axis = np.cross(toward_thumb if side == "right" else -toward_thumb, z_axis)
    x_axis = x_axis / np.linalg.norm(x_axis, axis=-1, keepdims=True).clip(1e-9)
    return np.stack([x_axis, np.cross(z_axis, x_axis), z_axis], axis=-1)


def quaternion_xyzw(rotation: np.ndarray) -> np.ndarray:
    rotation_vector = cv2.Rodrigues(np.ascontiguousarray(rotation, float))[0].ravel()
    angle = np.linalg.norm(rotation_vector)
    return np.append(rotation_vector * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2))
