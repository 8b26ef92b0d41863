"""A staged scene as a camera sees it: colour, the object's mask, and depth. The hand is never drawn."""

from dataclasses import dataclass

import cv2
import numpy as np

from hand_grasp_gen.geometry.vectors import UP, unit
from hand_grasp_gen.images.crops import pixels_from_scaled
from hand_grasp_gen.rendering import raster
from hand_grasp_gen.rendering.looks import Looks, recolouring
from hand_grasp_gen.rendering.meshes import TEXTURE_SIZE_PX
from hand_grasp_gen.rendering.staging import Placed, Scene, affine

_SUPERSAMPLING = 1.5
_SHADOW_STRIDE = 4
_SHADOWED_SHARE = 0.92
_TRUE_TEXTURE_SHARE = 0.25


@dataclass(frozen=True)
class Photograph:
    rgb: np.ndarray
    mask: np.ndarray
    """255 on the grasped object."""
    depth_m: np.ndarray
    """Along the optical axis; 0 beyond the table."""


def photograph(
    scene: Scene, camera_matrix: np.ndarray, size_px: tuple[int, int], looks: Looks, rng: np.random.Generator
) -> Photograph:
    """Render at (width, height). The camera matrix may turn, scale and mirror, which renders a crop directly."""
    # Jagged edges would tell the model where objects end, which real photos do not.
    width, height = (round(side * _SUPERSAMPLING) for side in size_px)
    projection = pixels_from_scaled(_SUPERSAMPLING) @ camera_matrix @ scene.camera_from_world[:3]
    light = unit(np.append(rng.normal(0, 0.6, 2), rng.uniform(0.4, 1)))
    inverse_depth = np.zeros((height, width), np.float32)

    rgb = _background(projection, inverse_depth, looks, rng)
    if rng.random() < _SHADOWED_SHARE:
        rgb = shadowed(rgb, [*scene.target, *scene.clutter], projection, light, rng)
    half_vector = unit(light - scene.camera_from_world[2, :3])
    directions = np.stack([light, half_vector, UP], axis=1)
    mask = np.zeros((height, width), np.uint8)
    for placed in [*scene.clutter, *scene.target]:
        mesh = placed.mesh
        outline = placed.outline_m() @ projection[:, :3].T + projection[:, 3]
        if (outline[:, :2] < 0).all(0).any() or (outline[:, :2] > outline[:, 2:] * [width, height]).all(0).any():
            continue
        face_at, weights = raster.rasterise(
            mesh.vertices_m, mesh.faces, projection @ placed.world_from_mesh, inverse_depth
        )
        paint(rgb, placed, face_at, weights, directions, looks, rng)
        if any(placed is part for part in scene.target):
            mask[face_at >= 0] = 255

    inverse_depth, mask = (cv2.resize(m, size_px, interpolation=cv2.INTER_NEAREST_EXACT) for m in (inverse_depth, mask))
    depth_m = np.divide(1, inverse_depth, out=np.zeros_like(inverse_depth), where=inverse_depth > 0)
    return Photograph(looks.spoil(cv2.resize(rgb, size_px), rng), mask, depth_m)


def _surface(
    texels_from_pixels: np.ndarray, shape: tuple[int, ...], looks: Looks, rng: np.random.Generator
) -> np.ndarray:
    texture, colour_map = looks.texture(rng, contrast=rng.choice([0.05, 0.3, 0.7, 1.1]))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    # A texture has no edges to keep sharp, so it needs no supersampling.
    small_size = [round(side / _SUPERSAMPLING) for side in shape[::-1]]
    texels_from_small = texels_from_pixels @ pixels_from_scaled(_SUPERSAMPLING)
    warped = cv2.warpPerspective(texture, texels_from_small, small_size, flags=flags, borderMode=cv2.BORDER_REFLECT)
    return cv2.resize(cv2.transform(warped, colour_map), shape[::-1])


def _random_texels(rng: np.random.Generator, texels_per_unit: float) -> np.ndarray:
    scale, turn = texels_per_unit * np.exp(rng.normal(0, 0.5)), rng.uniform(0, 2 * np.pi)
    (u, v), cos, sin = rng.uniform(0, TEXTURE_SIZE_PX, 2), scale * np.cos(turn), scale * np.sin(turn)
    return np.array([[cos, -sin, u], [sin, cos, v], [0, 0, 1]])


def _background(
    projection: np.ndarray, inverse_depth: np.ndarray, looks: Looks, rng: np.random.Generator
) -> np.ndarray:
    """The table, and past its edges a backdrop that may be out of focus."""
    table_from_pixels = np.linalg.inv(projection[:, [0, 1, 3]])
    bounds_m = np.exp(rng.uniform(np.log(0.1), np.log(1.2), 4)) * [-1, -1, 1, 1]
    on_table = raster.rasterise_table(table_from_pixels, bounds_m, inverse_depth)
    rgb = _surface(_random_texels(rng, 500) @ table_from_pixels, on_table.shape, looks, rng)
    if not on_table.all():
        backdrop = _surface(_random_texels(rng, 0.7 * TEXTURE_SIZE_PX / len(rgb)), on_table.shape, looks, rng)
        blur_px = int(rng.choice([1, 3, 9]))
        rgb = cv2.copyTo(rgb, on_table, cv2.blur(backdrop, (blur_px, blur_px)))
    return rgb


def shadowed(
    rgb: np.ndarray, objects: list[Placed], projection: np.ndarray, light: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Darken the background by uneven light, by the lamp's shadows, and by the sky's, which show where things stand."""
    height, width = (side // _SHADOW_STRIDE for side in rgb.shape[:2])
    small_projection = pixels_from_scaled(1 / _SHADOW_STRIDE) @ projection
    gain = cv2.resize(rng.normal(1, 0.1, (3, 3)).astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    for direction, log_blurs, darkness in ((light, (-1, 1.2), (0, 0.65)), (UP, (0, 1.4), (0.2, 0.85))):
        flattened = affine(np.eye(3) - np.outer(direction / direction[2], UP), np.zeros(3))
        covered = np.zeros((height, width), np.float32)
        for placed in objects:
            raster.rasterise(*placed.mesh.coarse, small_projection @ flattened @ placed.world_from_mesh, covered)
        shadow = cv2.GaussianBlur((covered > 0).astype(np.float32), (0, 0), np.exp(rng.uniform(*log_blurs)))
        gain *= 1 - rng.uniform(*darkness) * shadow
    gains = cv2.merge([cv2.convertScaleAbs(gain, alpha=128)] * 3)
    return cv2.multiply(rgb, cv2.resize(gains, rgb.shape[1::-1]), scale=1 / 128)


def paint(
    rgb: np.ndarray,
    placed: Placed,
    face_at: np.ndarray,
    weights: np.ndarray,
    directions_world: np.ndarray,
    looks: Looks,
    rng: np.random.Generator,
) -> None:
    mesh, kind = placed.mesh, rng.random()
    texture, colour_map, coordinates = mesh.texture, np.eye(3, 4), mesh.texture_coordinates
    if texture is None or kind > 2 * _TRUE_TEXTURE_SHARE:
        texture, colour_map = looks.texture(rng, contrast=rng.choice([0, 0.2, 0.7, 1.1, 1.1]))
        # A pattern projected through the object; along one of the mesh's own axes it makes lids and bands.
        axes = rng.normal(size=(3, 2)) if rng.random() < 0.6 else np.eye(3)[:, rng.permutation(3)[:2]] * [1, 0.05]
        coordinates = mesh.vertices_m @ (axes * np.exp(rng.uniform(0, 1.7))).astype("f4") + rng.random(2, np.float32)
    elif kind > _TRUE_TEXTURE_SHARE:
        colour_map = recolouring(rng, texture, rng.uniform(0.4, 1.3))
    directions = np.linalg.solve(placed.world_from_mesh[:3, :3], directions_world)
    cosines = mesh.normals @ (directions / np.linalg.norm(directions, axis=0)).astype(np.float32)
    diffuse = rng.uniform(0.15, 0.7)
    lighting = np.array([0.9 - 0.75 * diffuse, diffuse, rng.uniform(0, 0.2), rng.random() ** 3, rng.uniform(4, 40)])
    raster.shade(rgb, face_at, weights, mesh.faces, coordinates, cosines, texture, colour_map, lighting)
