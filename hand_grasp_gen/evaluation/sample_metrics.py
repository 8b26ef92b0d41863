"""Figures for several grasps of one target. Hands are (..., N, 21, 2) in the region's frame; results are (...)."""

from dataclasses import astuple

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS

_CONTACT_MARGIN_RADII = 0.08
_CROOKED_BEND_RAD = np.radians(15)


def hand_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The root-mean-square distance over the joints."""
    return np.sqrt(np.square(first - second).sum(-1).mean(-1))


def variety(hands: np.ndarray) -> np.ndarray:
    """The mean distance between two different hands; 0 for a single one."""
    count = hands.shape[-3]
    total = sum(hand_distance(hands, hands[..., [index], :, :]).sum(-1) for index in range(count))
    return np.asarray(total / max(count * (count - 1), 1))


def energy_score(hands: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Lower is better. It rewards nearness to the (..., 21, 2) true hand and spread together."""
    return hand_distance(hands, truth[..., None, :, :]).mean(-1) - variety(hands) / 2


def grip(hands: np.ndarray) -> np.ndarray:
    """The mean gap between the tips of thumb, index and middle finger. It falls if contact is won by pinching air."""
    tips = hands[..., GRIP_TIPS, :]
    return np.linalg.norm(tips - np.roll(tips, 1, axis=-2), axis=-1).mean((-2, -1))


def crooked(hands: np.ndarray) -> np.ndarray:
    """The share of fingers whose two joints bend opposite ways, each by more than 15 degrees."""
    bones = np.diff(hands[..., 5:, :].reshape(*hands.shape[:-2], 4, 4, 2), axis=-2)
    inner, outer = bones[..., :-1, :], bones[..., 1:, :]
    bends = np.arctan2(inner[..., 0] * outer[..., 1] - inner[..., 1] * outer[..., 0], (inner * outer).sum(-1))
    return ((bends.prod(-1) < 0) & (abs(bends).min(-1) > _CROOKED_BEND_RAD)).mean((-2, -1))


def region_errors(hands: np.ndarray) -> dict[str, float]:
    """How far the own regions of (N, 21, 2) hands are from the one that was asked for, on average."""
    x, y, radius, angle = np.array([astuple(Region.from_keypoints(hand)) for hand in hands]).T
    errors = {
        "centre_error": np.hypot(x, y),
        "radius_error": abs(radius - 1),
        "angle_error_deg": np.degrees(abs(angle)),
    }
    return {name: float(values.mean()) for name, values in errors.items()}


def touches(hands_px: np.ndarray, gap_to_object_px: np.ndarray, radius_px: float) -> np.ndarray:
    """For (N, 21, 2) hands in pixels, whether the tips of thumb, index and middle finger all lie on the object."""
    tips = np.clip(hands_px[:, GRIP_TIPS].round(), 0, np.subtract(gap_to_object_px.shape[::-1], 1)).astype(int)
    return np.all(gap_to_object_px[tips[..., 1], tips[..., 0]] <= _CONTACT_MARGIN_RADII * radius_px, axis=1)


def gap_to_object(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((mask == 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
