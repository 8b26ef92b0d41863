"""Pictures of a result, for a person to judge it by. With depth, hands are solid; without, skeletons."""

import cv2
import numpy as np

from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.images.crops import BORDER_GREY, pixels_from_scaled
from hand_grasp_gen.images.drawing import (
    SUBPIXEL_BITS,
    TILE_PX,
    WHITE,
    contact_sheet,
    draw_hand,
    draw_label,
    draw_region,
    draw_target,
    grasp_tile,
)
from hand_grasp_gen.scene.observation import Observation

_FAINT = (215, 215, 215)
_OVERLAY_HANDS, _PICTURE_COLUMNS = 4, 4
_FINGER_CHAINS = np.array([[0, *range(base, base + 4)] for base in range(1, 21, 4)])
_IMAGE_WIDTH_PX, _VIEW_WIDTH_PX, _VIEW_HEIGHTS_PX, _CLOSE_UPS = 896, 384, (252, 336), 5
_VIEWS_DEG = {"from the left": -70, "from the right": 70}
_CLOSE_UP_SPAN = 1.7  # In sizes of the hand.


def _is_solid(seen: Observation, grasps: Grasps) -> bool:
    return grasps.metric is not None and seen.depth_m is not None


def _draw_solid_hand(canvas: np.ndarray, grasps: Grasps, rank: int, camera: Camera, depth_m: np.ndarray | None) -> None:
    # Only solid hands need the compiled rasteriser, and Numba takes a while to import.
    from hand_grasp_gen.rendering.diorama import hand_of
    from hand_grasp_gen.rendering.solid import draw_solid

    draw_solid(canvas, *hand_of(grasps, rank), camera, depth_m)


def draw_overlay(seen: Observation, grasps: Grasps, target: Target | None = None) -> np.ndarray:
    """A copy of the image with the target and the best hand on it. Skeletons come with the next few, as thin lines."""
    canvas = np.array(seen.rgb)
    if _is_solid(seen, grasps) and seen.camera is not None:
        if len(grasps):
            _draw_solid_hand(canvas, grasps, 0, seen.camera, seen.depth_m)
        if target is not None:
            draw_target(canvas, target)
        return canvas
    for hand_px in grasps.keypoints[1:_OVERLAY_HANDS]:
        fingers = np.clip(hand_px[_FINGER_CHAINS], -1e6, 1e6) * 2**SUBPIXEL_BITS
        cv2.polylines(canvas, list(fingers.astype(np.int32)), False, _FAINT, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    if target is not None and target.radius is None:
        draw_target(canvas, target)
    if len(grasps):
        draw_region(canvas, grasps.regions[0])
        draw_hand(canvas, grasps.keypoints[0])
    return canvas


def chance_text(score: float) -> str:
    """No lift is certain, so this never rounds up to 100 %."""
    return f"{min(score, 0.99):.0%}"


def _caption(grasps: Grasps, rank: int, name: str = "") -> str:
    name = name or str(rank + 1)
    if (flaws := grasps.flaws) is None:
        return f"{name}: {grasps.scores[rank]:.2f}"
    return f"{name}: lifts {chance_text(grasps.scores[rank])} {flaws[rank].replace('_', ' ')}".rstrip()


def _cut_out(
    seen: Observation, grasps: Grasps, rank: int, centre_px: np.ndarray, scale: float, size_px: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """A part of the image at another scale, with a hand drawn sharply on it; and the transform to its pixels."""
    camera, rgb, depth_m = seen.camera, seen.rgb, seen.depth_m
    assert camera is not None
    from_image = pixels_from_scaled(scale)
    from_image[:2, 2] = (np.array(size_px) - 1) / 2 - scale * centre_px
    from_rgb = from_image
    while from_rgb[0, 0] < 0.7 and min(rgb.shape[:2]) > 1:
        rgb, from_rgb = cv2.pyrDown(np.ascontiguousarray(rgb)), from_rgb * [2, 2, 1]
    canvas = cv2.warpAffine(rgb, from_rgb[:2], size_px, flags=cv2.INTER_CUBIC, borderValue=(BORDER_GREY,) * 3)
    if depth_m is not None:
        depth_m = cv2.warpAffine(np.asarray(depth_m, np.float32), from_image[:2], size_px, flags=cv2.INTER_NEAREST)
    if rank < len(grasps):
        zoomed = Camera(from_image @ camera.matrix, camera.distortion, camera.is_fisheye)
        _draw_solid_hand(canvas, grasps, rank, zoomed, depth_m)
    return canvas, from_image


def _close_up(seen: Observation, grasps: Grasps, rank: int, name: str = "") -> np.ndarray:
    hand_px = grasps.keypoints[rank]
    span_px = _CLOSE_UP_SPAN * max(np.ptp(hand_px, axis=0).max(), 2 * grasps.regions[rank].radius)
    tile, _ = _cut_out(seen, grasps, rank, (hand_px.min(0) + hand_px.max(0)) / 2, TILE_PX / span_px, (TILE_PX,) * 2)
    draw_label(tile, _caption(grasps, rank, name))
    return tile


def _solid_picture(seen: Observation, grasps: Grasps, target: Target | None) -> np.ndarray:
    from hand_grasp_gen.rendering.diorama import Diorama

    size_px = np.array(seen.size_px)
    view_height_px = int(np.clip(_IMAGE_WIDTH_PX * size_px[1] / size_px[0] / 2, *_VIEW_HEIGHTS_PX))
    panel_px = _IMAGE_WIDTH_PX, 2 * view_height_px
    image, from_image = _cut_out(seen, grasps, 0, (size_px - 1) / 2, (panel_px / size_px).min(), panel_px)
    if target is not None:
        draw_target(image, target, from_image)
    if not len(grasps):
        return image
    draw_label(image, _caption(grasps, 0))
    diorama, views = Diorama.of(seen, grasps), []
    for name, azimuth_deg in _VIEWS_DEG.items():
        views.append(diorama.view(0, azimuth_deg, (_VIEW_WIDTH_PX, view_height_px)))
        draw_label(views[-1], name)
    tiles = [_close_up(seen, grasps, rank) for rank in range(min(len(grasps), _CLOSE_UPS))]
    for panel in (image, *views, *tiles):
        panel[-2:], panel[:, -2:] = WHITE, WHITE
    return np.vstack([np.hstack([image, np.vstack(views)]), contact_sheet(tiles, _CLOSE_UPS)])


def _skeleton_picture(seen: Observation, grasps: Grasps, target: Target | None) -> np.ndarray:
    shown = enumerate(zip(grasps.regions[: 2 * _PICTURE_COLUMNS], grasps.keypoints, strict=False))
    tiles = [grasp_tile(seen.rgb, region, hand[None], _caption(grasps, rank)) for rank, (region, hand) in shown]
    width_px, overlay = _PICTURE_COLUMNS * TILE_PX, draw_overlay(seen, grasps[:1], target)
    scale = width_px / max(seen.size_px)
    size_px = [max(1, round(side * scale)) for side in seen.size_px]
    overlay = cv2.resize(overlay, size_px, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    margin_px = width_px - size_px[0]
    overlay = cv2.copyMakeBorder(
        overlay, 0, 0, margin_px // 2, margin_px - margin_px // 2, cv2.BORDER_CONSTANT, value=WHITE
    )
    return np.vstack([overlay, contact_sheet(tiles, _PICTURE_COLUMNS)]) if tiles else overlay


def grasps_picture(seen: Observation, grasps: Grasps, target: Target | None = None) -> np.ndarray:
    """RGB: the best hand on the whole image, above close-ups of the first few with their scores.

    With depth it is also shown from two sides, in the frame's points.
    """
    return (_solid_picture if _is_solid(seen, grasps) else _skeleton_picture)(seen, grasps, target)


def objects_picture(seen: Observation, results: list[Grasps], targets: list[Target]) -> np.ndarray:
    """RGB: the targets on a frame with depth, above a close-up of the best hand for each."""
    size_px, panel_px = np.array(seen.size_px), (_CLOSE_UPS * TILE_PX, 3 * TILE_PX)
    image, from_image = _cut_out(seen, results[0][:0], 0, (size_px - 1) / 2, (panel_px / size_px).min(), panel_px)
    for target in targets:
        draw_target(image, target, from_image)
    shown = [(number, grasps) for number, grasps in enumerate(results) if len(grasps) and _is_solid(seen, grasps)]
    tiles = [_close_up(seen, grasps, 0, f"object {number}") for number, grasps in shown]
    return np.vstack([image, contact_sheet(tiles, _CLOSE_UPS)]) if tiles else image
