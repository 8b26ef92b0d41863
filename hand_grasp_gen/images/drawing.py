"""Hands and regions drawn on RGB images, and sheets of such pictures."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import Region, transform_points
from hand_grasp_gen.geometry.skeleton import HAND
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.images.crops import crop_region, pixels_from_crop

FINGER_COLOURS_RGB = ((255, 70, 70), (255, 200, 0), (60, 220, 90), (50, 170, 255), (220, 100, 255))
WHITE, _OUTLINE = (255, 255, 255), (25, 25, 25)
TARGET_RGB = (60, 255, 150)
SUBPIXEL_BITS = 4
TILE_PX = 256


def _fixed(point_px: Sequence[float] | np.ndarray) -> tuple[int, int]:
    x, y = (round(min(max(float(value), -1e6), 1e6) * 2**SUBPIXEL_BITS) for value in point_px)
    return x, y


def draw_hand(canvas: np.ndarray, keypoints_px: np.ndarray, thickness_px: int | None = None) -> None:
    """Draw a (21, 2) hand in place, thumb in red. Lines suit the hand's size unless a thickness is given."""
    thickness_px = thickness_px or int(np.clip(np.ptp(keypoints_px, axis=0).max() / 70, 1, 40))
    points = [_fixed(point) for point in keypoints_px]
    for start, end in HAND.bones:
        for colour, width in ((_OUTLINE, thickness_px + 2), (FINGER_COLOURS_RGB[(end - 1) // 4], thickness_px)):
            cv2.line(canvas, points[start], points[end], colour, width, cv2.LINE_AA, SUBPIXEL_BITS)
    for point in points:
        cv2.circle(canvas, point, int(0.8 * thickness_px * 2**SUBPIXEL_BITS), WHITE, -1, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_region(canvas: np.ndarray, region: Region) -> None:
    """Draw the circle, and a stick where the forearm is, in place."""
    centre, rim, elbow = (_fixed(point) for point in region.to_pixels(np.array([[0, 0], [1, 0], [1.4, 0]])))
    radius, thickness_px = round(region.radius * 2**SUBPIXEL_BITS), int(np.clip(region.radius / 120, 1, 20))
    for colour, width in ((_OUTLINE, thickness_px + 1), (WHITE, thickness_px)):
        cv2.circle(canvas, centre, radius, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)
        cv2.line(canvas, rim, elbow, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)


def _target_lines_px(target: Target, click_px: float) -> list[np.ndarray]:
    centre, turn = np.array([target.x, target.y]), np.linspace(0, 2 * np.pi, 64)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    if target.mask is not None:
        outlines, _ = cv2.findContours(target.mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        return [outline[:, 0] for outline in outlines]
    if target.radius is not None:
        angles = [] if target.arm_angle is None else [target.arm_angle]
        arms = [np.outer([1, 1.4], [np.cos(angle), np.sin(angle)]) for angle in angles]
        return [centre + target.radius * line for line in (circle, *arms)]
    if target.box_width and target.box_height:
        return [centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [target.box_width / 2, target.box_height / 2]]
    return [centre + click_px * circle]


def draw_target(canvas: np.ndarray, target: Target, canvas_from_image: np.ndarray | None = None) -> None:
    """Draw the click, box, circle or mask's outline in place."""
    transform = np.eye(3) if canvas_from_image is None else canvas_from_image
    thickness_px = max(round(max(canvas.shape) / 600), 1)
    lines_px = [
        transform_points(transform, line) for line in _target_lines_px(target, 7 * thickness_px / transform[0, 0])
    ]
    lines = [(line.clip(-1e6, 1e6) * 2**SUBPIXEL_BITS).astype(np.int32) for line in lines_px]
    for colour, width in ((_OUTLINE, thickness_px + 1), (TARGET_RGB, thickness_px)):
        cv2.polylines(canvas, lines, True, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_label(canvas: np.ndarray, text: str) -> None:
    """Write one line of ASCII text in the top left corner, in place."""
    (width, height), baseline = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
    cv2.rectangle(canvas, (0, 0), (width + 8, height + baseline + 4), _OUTLINE, -1)
    cv2.putText(canvas, text, (4, height + 2), cv2.FONT_HERSHEY_SIMPLEX, 0.45, WHITE, 1, cv2.LINE_AA)


def grasp_tile(
    rgb: np.ndarray,
    region: Region,
    hands_px: np.ndarray,
    label: str = "",
    size_px: int = TILE_PX,
    span_radii: float = 3.2,
) -> np.ndarray:
    """An upright close-up of the region with (N, 21, 2) hands on it."""
    upright = Region(region.x, region.y, region.radius, 0.0)
    tile = crop_region(rgb, upright, "right", size_px, span_radii)
    tile_from_pixels = np.linalg.inv(pixels_from_crop(upright, "right", size_px, span_radii))
    centre_px = (size_px - 1) / 2
    draw_region(tile, Region(centre_px, centre_px, size_px / span_radii, region.arm_angle))
    for hand_px in hands_px:
        draw_hand(tile, transform_points(tile_from_pixels, hand_px), max(1, size_px // 128))
    if label:
        draw_label(tile, label)
    return tile


def contact_sheet(tiles: Sequence[np.ndarray], columns: int | None = None) -> np.ndarray:
    """Tiles of one size in a grid, nearly square unless `columns` is given."""
    columns = columns or math.ceil(math.sqrt(len(tiles)))
    padded = [*tiles, *[np.full_like(tiles[0], 255)] * (-len(tiles) % columns)]
    return np.vstack([np.hstack(padded[start : start + columns]) for start in range(0, len(padded), columns)])
