"""Shaded surfaces and coloured points, drawn into a picture that has depth."""

import cv2
import numpy as np

from hand_grasp_gen.geometry.camera import Camera, project
from hand_grasp_gen.geometry.depth import DEPTH_RANGE_M
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.images.crops import pixels_from_scaled
from hand_grasp_gen.rendering import raster
from hand_grasp_gen.rendering.surfaces import Surface

Colour = tuple[int, int, int]

# In the camera's frame: toward the light, half way to the eye, and toward the eye.
_LIGHT, _EYE = unit(np.array([-0.45, -0.7, -0.6])), np.array([0.0, 0.0, -1.0])
_DIRECTIONS = np.stack([_LIGHT, unit(_LIGHT + _EYE), _EYE], axis=1)
_LIGHTING = np.array([0.44, 0.36, 0.27, 0.07, 9])
_PALLOR_RAMP = np.tile(np.linspace(0, 255, 64).astype(np.uint8)[:, None], (64, 1, 3))
_HIDDEN_OPACITY, _HIDDEN_EDGE_OPACITY, _EDGE_LIGHT = 0.3, 0.75, 0.6
_TOUCH_M, _EDGE_M = 0.004, 0.005
_MAX_SMOOTHED_PIXELS = 400 * 400


def paint_surface(
    rgb: np.ndarray, inverse_depth: np.ndarray, surface: Surface, projection: np.ndarray, colour: Colour
) -> np.ndarray:
    """Into the picture and its z-buffer; returns the mask of what it took. The surface is in the camera's frame."""
    vertices_m, cosines = (v.astype(np.float32, order="C") for v in (surface.vertices_m, surface.normals @ _DIRECTIONS))
    face_at, weights = raster.rasterise(vertices_m, surface.faces, projection, inverse_depth)
    coordinates = np.full((len(vertices_m), 2), 0.005, np.float32)
    coordinates[:, 0] += 0.99 * surface.pallor
    colour_map = np.column_stack([np.diag(1 - np.array(colour) / 255), colour])
    raster.shade(rgb, face_at, weights, surface.faces, coordinates, cosines, _PALLOR_RAMP, colour_map, _LIGHTING)
    return face_at >= 0


def draw_solid(
    canvas: np.ndarray, surface: Surface, colour: Colour, camera: Camera, depth_m: np.ndarray | None = None
) -> None:
    """Draw an outlined surface of the camera's frame in place, faint where the depth image is in front of it."""
    depths_m = surface.vertices_m[:, 2:].clip(DEPTH_RANGE_M[0])
    in_front_m = np.hstack([surface.vertices_m[:, :2], depths_m])
    is_ideal = not camera.is_fisheye and not any(camera.distortion)
    points_px = project(in_front_m, camera.matrix) if is_ideal else camera.pixels(in_front_m)
    low, high = (np.clip(end, 0, canvas.shape[1::-1]).astype(int) for end in (points_px.min(0), points_px.max(0) + 2))
    if (low >= high).any():
        return
    window, size_px = np.s_[low[1] : high[1], low[0] : high[0]], high - low
    zoom = 2 if size_px.prod() <= _MAX_SMOOTHED_PIXELS else 1
    # The rasteriser knows no lens, so it gets the vertices where the lens has put them.
    bent_m = np.hstack([(points_px - low) * depths_m, surface.vertices_m[:, 2:]])
    rgb, inverse_depth = np.zeros((*zoom * size_px[::-1], 3), np.uint8), np.zeros(zoom * size_px[::-1], np.float32)
    bent = Surface(bent_m, surface.normals, surface.faces, surface.pallor)
    is_taken = paint_surface(rgb, inverse_depth, bent, pixels_from_scaled(zoom) @ np.eye(3, 4), colour)

    own_m = 1 / np.maximum(inverse_depth, 1 / DEPTH_RANGE_M[1])
    is_edge = is_taken & (cv2.dilate(own_m, None) - own_m > _EDGE_M)  # type: ignore[call-overload]
    cv2.copyTo(cv2.convertScaleAbs(rgb, alpha=_EDGE_LIGHT), is_edge.view(np.uint8), rgb)
    opacity = is_taken.astype(np.float32)
    if depth_m is not None:
        seen_m = np.where(depth_m[window] > DEPTH_RANGE_M[0], depth_m[window], np.inf).clip(max=DEPTH_RANGE_M[1])
        seen_m = cv2.resize(cv2.medianBlur(seen_m.astype(np.float32), 5), zoom * size_px, None, 0, 0, cv2.INTER_NEAREST)
        is_hidden = is_taken & (seen_m < own_m - _TOUCH_M)
        opacity[is_hidden], opacity[is_hidden & is_edge] = _HIDDEN_OPACITY, _HIDDEN_EDGE_OPACITY
    behind = cv2.resize(canvas[window], zoom * size_px, interpolation=cv2.INTER_NEAREST)
    canvas[window] = cv2.resize(cv2.blendLinear(rgb, behind, opacity, 1 - opacity), size_px, None, 0, 0, cv2.INTER_AREA)


def paint_points(
    rgb: np.ndarray,
    inverse_depth: np.ndarray,
    points_m: np.ndarray,
    colours: np.ndarray,
    matrix: np.ndarray,
    dot_px: int,
) -> None:
    """Points of the camera's frame as dots, into the picture and its z-buffer."""
    order = np.argsort(-points_m[:, 2])
    order = order[points_m[order, 2] > DEPTH_RANGE_M[0]]
    pixels = project(points_m[order], matrix).round().astype(int)
    is_on = ((pixels >= 0) & (pixels < rgb.shape[1::-1])).all(1)
    if not is_on.any():
        return
    # Nearer points have higher ranks, so they win where dots overlap.
    order, ranks = order[is_on], np.full(inverse_depth.shape, -1, np.float32)
    np.maximum.at(ranks, tuple(pixels[is_on].T[::-1]), np.arange(len(order), dtype=np.float32))
    ranks = cv2.dilate(ranks, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (dot_px, dot_px)))
    point_at = order[ranks.astype(int)]
    is_seen = (ranks >= 0) & (points_m[point_at, 2] * inverse_depth < 1)
    rgb[is_seen], inverse_depth[is_seen] = colours[point_at[is_seen]], 1 / points_m[point_at[is_seen], 2]
