"""Hands drawn as ControlNet's OpenPose annotator draws them, which is what its models were trained on."""

import colorsys

import cv2
import numpy as np

from hand_grasp_gen.geometry.skeleton import HAND

_BONE_COLOURS_RGB = [[255 * share for share in colorsys.hsv_to_rgb(bone / len(HAND.bones), 1, 1)] for bone in range(20)]
_JOINT_COLOUR_RGB = (0, 0, 255)


def draw_openpose(hands_px: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """(N, 21, 2) hands on a black RGB canvas of (width, height). Line widths are fixed, so draw at the final size."""
    canvas = np.zeros((size_px[1], size_px[0], 3), np.uint8)
    for hand in np.clip(hands_px, -1, 1e6).astype(int).tolist():
        shown = [min(point) > 0 for point in hand]
        for (start, end), colour in zip(HAND.bones, _BONE_COLOURS_RGB, strict=True):
            if shown[start] and shown[end]:
                cv2.line(canvas, hand[start], hand[end], colour, 2)
        for point, is_shown in zip(hand, shown, strict=True):
            if is_shown:
                cv2.circle(canvas, point, 4, _JOINT_COLOUR_RGB, -1)
    return canvas
