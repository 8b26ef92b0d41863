"""Where things stand in a scene: the grasped object on a table, its neighbours, the hand and the camera.

The world's z points up, and the table is z = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.skeleton import WRIST, Side
from hand_grasp_gen.geometry.vectors import UP, unit
from hand_grasp_gen.rendering.meshes import Mesh

_ELEVATION_RANGE_DEG = (5, 85)
_DISTANCE_RANGE_M = (0.35, 1.0)
_RESHAPED_SHARE = 0.6
_LOG_STRETCHES = (0.35, 0.18, 0.07)  # Across the hand, toward the wrist, and between thumb and fingers.
_COMPOSITE_SHARE = 0.15
_HAND_CLEARANCE_M = 0.02


@dataclass(frozen=True)
class Placed:
    mesh: Mesh
    world_from_mesh: np.ndarray

    def outline_m(self) -> np.ndarray:
        """Enough of the vertices, in the world, to judge extent and clearance."""
        vertices = self.mesh.coarse[0]
        return transform_points(self.world_from_mesh, vertices[:: 1 + len(vertices) // 400])


@dataclass(frozen=True)
class Scene:
    target: list[Placed]
    """The parts of the grasped object."""
    clutter: list[Placed]
    joints_world_m: np.ndarray
    side: Side
    camera_from_world: np.ndarray

    @property
    def joints_camera_m(self) -> np.ndarray:
        return transform_points(self.camera_from_world, self.joints_world_m)


def affine(linear: np.ndarray, translation: np.ndarray) -> np.ndarray:
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = linear, translation
    return transform


def _axes_around(z_axis: np.ndarray, hint: np.ndarray) -> np.ndarray:
    """A rotation whose rows are x, y and `z_axis`, with x perpendicular to `hint`."""
    x_axis = unit(np.cross(z_axis, hint))
    return np.stack([x_axis, np.cross(z_axis, x_axis), z_axis])


def _reshaping(outline_m: np.ndarray, joints_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A stretch, in the world, that keeps the grasp valid: it is slight between the thumb and the fingers.

    It follows the vertical and the object's own level axes. Any other would make it lean, and hide where up is.
    """
    thumb, fingers = joints_m[4], joints_m[[8, 12]].mean(0)
    centre, axes = (thumb + fingers) / 2, np.eye(3)
    axes[:2, :2] = np.linalg.eigh(np.cov(outline_m[:, :2].T, bias=True))[1].T
    grip_axes = _axes_around(unit(fingers - thumb), centre - joints_m[WRIST])
    spreads = 1 / np.linalg.norm(axes @ grip_axes.T / _LOG_STRETCHES, axis=1)
    stretch = axes.T @ np.diag(np.exp(rng.normal(0, spreads))) @ axes
    return affine(stretch, centre - stretch @ centre)


def _tumbled(mesh: Mesh, centre_m: np.ndarray, scale: float, rng: np.random.Generator) -> Placed:
    linear = scale * cv2.Rodrigues(rng.normal(0, 2, 3))[0]
    return Placed(mesh, affine(linear, centre_m - linear @ mesh.vertices_m[::50].mean(0)))


def _gap_m(first_m: np.ndarray, second_m: np.ndarray) -> float:
    squares = (first_m**2).sum(1)[:, None] + (second_m**2).sum(1) - 2 * first_m @ second_m.T
    return float(np.sqrt(max(squares.min(), 0)))


def _camera(focus_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    elevation = np.radians(np.interp(rng.beta(1.5, 1.7), (0, 1), _ELEVATION_RANGE_DEG))
    forward = np.array([0, np.cos(elevation), -np.sin(elevation)])
    position_m = focus_m - forward * rng.uniform(*_DISTANCE_RANGE_M)
    rotation = cv2.Rodrigues(rng.normal(0, 0.07, 3))[0] @ _axes_around(forward, UP)
    return affine(rotation, -rotation @ position_m)


def stage(
    mesh: Mesh,
    joints_m: np.ndarray,
    up: np.ndarray,
    side: Side,
    spare_meshes: Sequence[Mesh],
    rng: np.random.Generator,
    reshape: bool = True,
) -> Scene:
    """Set up one grasp, given in the frame of its mesh. `reshape` stretches the object and joins others to it."""
    rotation = _axes_around(up, rng.normal(size=3))
    world_from_hand = affine(rotation, -rotation @ joints_m[[4, 8, 12]].mean(0))
    placed, joints_world_m = Placed(mesh, world_from_hand), transform_points(world_from_hand, joints_m)
    if reshape and rng.random() < _RESHAPED_SHARE:
        placed = Placed(mesh, _reshaping(placed.outline_m(), joints_world_m, rng) @ world_from_hand)
    # Hands that were recorded after the lift may reach below the object; the table goes under both.
    target, outline_m = [placed], placed.outline_m()
    lowest_m = min(outline_m[:, 2].min(), joints_world_m[:, 2].min())
    placed.world_from_mesh[2, 3] -= lowest_m
    outline_m[:, 2] -= lowest_m
    joints_world_m[:, 2] -= lowest_m

    if reshape and rng.random() < _COMPOSITE_SHARE:
        anchors_m = outline_m[rng.integers(len(outline_m), size=3)]
        anchor_m = anchors_m[np.linalg.norm(anchors_m - joints_world_m.mean(0), axis=1).argmax()]
        part = _tumbled(spare_meshes[int(rng.integers(len(spare_meshes)))], anchor_m, rng.uniform(0.5, 1.3), rng)
        if _gap_m(part.outline_m(), joints_world_m) > _HAND_CLEARANCE_M / 2:
            target.append(part)

    clutter = []
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        centre_m = np.append(unit(rng.normal(size=2)) * rng.uniform(0.12, 0.3), 0)
        other = _tumbled(spare_meshes[int(rng.integers(len(spare_meshes)))], centre_m, rng.uniform(0.6, 1.1), rng)
        other.world_from_mesh[2, 3] -= other.outline_m()[:, 2].min()
        if _gap_m(other.outline_m()[::3], np.vstack([joints_world_m, outline_m[::4]])) > 1.5 * _HAND_CLEARANCE_M:
            clutter.append(other)
    return Scene(target, clutter, joints_world_m, side, _camera(joints_world_m.mean(0), rng))
