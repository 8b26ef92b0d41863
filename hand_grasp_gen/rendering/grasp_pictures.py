"""Pictures of a result, for a person to judge it by."""

import cv2
import numpy as np

from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.images.drawing import (
    SUBPIXEL_BITS,
    TILE_PX,
    WHITE,
    contact_sheet,
    draw_hand,
    draw_region,
    grasp_tile,
)

_FAINT = (215, 215, 215)

_OVERLAY_HANDS, _PICTURE_COLUMNS = 4, 4

_FINGER_CHAINS = np.array([[0, *range(base, base + 4)] for base in range(1, 21, 4)])


def draw_overlay(rgb: np.ndarray, grasps: Grasps) -> np.ndarray:
    """A copy of the image with the best hand and its region on it, and the next few as thin lines."""
    canvas = np.array(rgb)
    for hand_px in grasps.keypoints[1:_OVERLAY_HANDS]:
        fingers = np.clip(hand_px[_FINGER_CHAINS], -1e6, 1e6) * 2**SUBPIXEL_BITS
        cv2.polylines(canvas, list(fingers.astype(np.int32)), False, _FAINT, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    if len(grasps):
        draw_region(canvas, grasps.regions[0])
        draw_hand(canvas, grasps.keypoints[0])
    return canvas


def grasps_picture(rgb: np.ndarray, grasps: Grasps) -> np.ndarray:
    """The best hand on the whole image, above close-ups of the first few with their scores."""
    shown = zip(grasps.regions[: 2 * _PICTURE_COLUMNS], grasps.keypoints, grasps.scores, strict=False)
    tiles = [
        grasp_tile(rgb, region, hand[None], f"{rank}: {score:.2f}")
        for rank, (region, hand, score) in enumerate(shown, 1)
    ]
    width_px, overlay = _PICTURE_COLUMNS * TILE_PX, draw_overlay(rgb, grasps[:1])
    scale = width_px / max(rgb.shape[:2])
    size_px = [max(1, round(side * scale)) for side in rgb.shape[1::-1]]
    overlay = cv2.resize(overlay, size_px, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    margin_px = width_px - size_px[0]
    overlay = cv2.copyMakeBorder(
        overlay, 0, 0, margin_px // 2, margin_px - margin_px // 2, cv2.BORDER_CONSTANT, value=WHITE
    )
    return np.vstack([overlay, contact_sheet(tiles, _PICTURE_COLUMNS)]) if tiles else overlay
