"""Objects among furniture, as an RGB-D camera sees them. The world's z points up, and things stand on z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from hand_grasp_gen.geometry.vectors import UP, unit
from hand_grasp_gen.rendering import raster
from hand_grasp_gen.rendering.looks import Looks
from hand_grasp_gen.rendering.photograph import paint, shadowed
from hand_grasp_gen.rendering.staging import Placed

_PATTERN_COUNT = 48


@dataclass(frozen=True, eq=False)
class View:
    camera_matrix: np.ndarray
    world_from_camera: np.ndarray
    size_px: tuple[int, int]

    @property
    def projection(self) -> np.ndarray:
        return self.camera_matrix @ np.linalg.inv(self.world_from_camera)[:3]

    def trace(self, boxes_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A z-buffer that holds the boxes, and what `raster.trace_boxes` says of each pixel."""
        inverse_depth = np.zeros(self.size_px[::-1], np.float32)
        rays_from_pixels = self.world_from_camera[:3, :3] @ np.linalg.inv(self.camera_matrix)
        eye_m = self.world_from_camera[:3, 3].copy()
        side_at, places_m = raster.trace_boxes(boxes_m, eye_m, rays_from_pixels, inverse_depth)
        return inverse_depth, side_at, places_m


@cache
def _looks() -> Looks:
    return Looks([], _PATTERN_COUNT)


def _furniture(side_at: np.ndarray, places_m: np.ndarray, box_count: int, rng: np.random.Generator) -> np.ndarray:
    rgb = np.full((*side_at.shape, 3), rng.integers(256), np.uint8)
    # The support, the floor and all walls: three materials.
    material_of_side = np.append(np.arange(box_count).clip(max=2).repeat(3), -1).astype(np.int8)
    material_at = material_of_side[side_at]
    for material in range(min(box_count, 3)):
        texture, colour_map = _looks().texture(rng, contrast=rng.choice([0.05, 0.3, 0.7, 1.1]))
        texels = places_m * np.float32(500 * np.exp(rng.normal(0, 0.5)))
        warped = cv2.remap(cv2.transform(texture, colour_map), texels, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)  # type: ignore[call-overload]
        cv2.copyTo(warped, (material_at == material).view(np.uint8), rgb)
    light_of_side = np.append(np.tile([*rng.uniform(140, 235, 2), 255], box_count), 255).astype(np.uint8)
    return cv2.multiply(rgb, cv2.merge([light_of_side[side_at]] * 3), scale=1 / 255)


def photograph_room(
    view: View, furniture_m: np.ndarray, objects: Sequence[Placed], look_seeds: Sequence[int], seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Colour, true depth (0 where nothing is) and labels (0 for furniture, then the objects from 1).

    `furniture_m` holds (N, 2, 3) boxes, the support first. An object's looks depend on its own seed alone.
    """
    rng, projection = np.random.default_rng(seed), view.projection
    light = unit(np.append(rng.normal(0, 0.6, 2), rng.uniform(0.4, 1)))
    inverse_depth, side_at, places_m = view.trace(furniture_m)
    rgb = _furniture(side_at, places_m, len(furniture_m), rng)
    cv2.copyTo(shadowed(rgb, list(objects), projection, light, rng), (side_at == 2).view(np.uint8), rgb)
    directions = np.stack([light, unit(light - view.world_from_camera[:3, 2]), UP], axis=1)
    labels = np.zeros(side_at.shape, np.uint8)
    for label, (placed, look_seed) in enumerate(zip(objects, look_seeds, strict=True), 1):
        mesh = placed.mesh
        face_at, weights = raster.rasterise(
            mesh.vertices_m, mesh.faces, projection @ placed.world_from_mesh, inverse_depth
        )
        paint(rgb, placed, face_at, weights, directions, _looks(), np.random.default_rng(look_seed))
        labels[face_at >= 0] = label
    depth_m = np.divide(1, inverse_depth, out=np.zeros_like(inverse_depth), where=inverse_depth > 0)
    return _looks().spoil(cv2.GaussianBlur(rgb, (3, 3), 0.5), rng), depth_m, labels
