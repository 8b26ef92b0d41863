"""A result in three dimensions: its hands in the coloured points around them, to be seen from any side."""

from dataclasses import dataclass

import cv2
import numpy as np

from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.rendering.skin import FLAWED_RGB, colour_of, skin_of
from hand_grasp_gen.rendering.solid import Colour, draw_solid, paint_points, paint_surface
from hand_grasp_gen.rendering.surfaces import Surface, faceted, zero_surface
from hand_grasp_gen.rendering.viewpoints import looking_at
from hand_grasp_gen.scene.cloud import Cloud
from hand_grasp_gen.scene.observation import Observation
from hand_grasp_gen.scene.scene import scene_of

GUESSED_RGB = (150, 190, 215)
_ROBOT_RGB = (240, 170, 60)
_BACKGROUND_RGB = (236, 238, 242)
_LEVEL_FROM_CAMERA = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_DISTANCE_M, _ELEVATION_DEG, _MARGIN = 0.9, 24, 1.12
_CLEAR_VIEW_M, _SUPPORT_M = 0.1, 0.012
_REACH_M, _STEP_M = 0.4, 0.005
_GUESS_INSET_M = 0.003  # So that what was seen of the object covers the guess.


def hand_of(grasps: Grasps, rank: int) -> tuple[Surface, Colour]:
    """One hand's skin in the camera's frame, and its colour. With picks, it is the robot's."""
    if (picks := grasps.robot) is not None:
        mesh = picks.hand.mesh(picks.base_poses[rank], picks.joint_angles[rank])
        return faceted(*mesh), FLAWED_RGB if picks.flaws[rank] else _ROBOT_RGB
    assert grasps.metric is not None
    return skin_of(grasps.metric.joints_m[rank], grasps.side), colour_of(grasps.metric, rank)


def _points_around(cloud: Cloud, centre_m: np.ndarray, refinement: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points and their (2, N) pixels. The cloud is coarser than the image, so more are put in between."""
    is_near = (cloud.points_m[..., 2] > 0) & (np.linalg.norm(cloud.points_m - centre_m, axis=-1) < _REACH_M)
    if not is_near.any():
        return np.empty((0, 3)), np.empty((2, 0), int)
    left, top, width, height = cv2.boundingRect(is_near.view(np.uint8))
    grid = np.dstack([cloud.points_m, cloud.pixels, is_near])[top : top + height, left : left + width].astype(
        np.float32
    )
    size = refinement * width, refinement * height
    own, between = (cv2.resize(grid, size, interpolation=way) for way in (cv2.INTER_NEAREST, cv2.INTER_LINEAR))
    is_on_surface = (between[..., 5] > 0.999) & (np.abs(between[..., 2] - own[..., 2]) < _STEP_M)
    middles = np.s_[refinement // 2 :: refinement, refinement // 2 :: refinement]
    between[middles], is_on_surface[middles] = grid, grid[..., 5] > 0
    kept = between[is_on_surface]
    return kept[:, :3], kept[:, 3:5].round().astype(int).T


@dataclass(frozen=True)
class Diorama:
    """Its frame is the support's, with z up and y away from the camera. If none was found, the camera is level."""

    grasps: Grasps
    world_from_camera: np.ndarray
    points_m: np.ndarray
    colours: np.ndarray
    spacing: float
    """Between the points, at a depth of 1."""
    guessed: Surface | None
    """The object as the fit took it to be, with its hidden side."""

    @classmethod
    def of(cls, seen: Observation, grasps: Grasps, refinement: int = 3) -> "Diorama":
        """`refinement` is odd: so many points are shown, each way, for one of the scene's cloud."""
        site, guessed = grasps.site, None
        pose = _LEVEL_FROM_CAMERA if site is None else site.support_from_camera
        if seen.depth_m is None:
            return cls(grasps, pose, np.empty((0, 3)), np.empty((0, 3), np.uint8), 0.0, None)
        if site is not None and len(site.points_m):
            values_m, corner_m, voxel_m = site.solid
            guessed = zero_surface(values_m.T + _GUESS_INSET_M, np.array(corner_m), voxel_m)
        cloud = scene_of(seen).cloud
        assert grasps.metric is not None
        points_m, (columns, rows) = _points_around(cloud, grasps.metric.joints_m[0].mean(0), refinement)
        spacing = 1 / cloud.matrix[0, 0] / refinement
        return cls(grasps, pose, transform_points(pose, points_m), seen.rgb[rows, columns], spacing, guessed)

    def view(self, rank: int, azimuth_deg: float, size_px: tuple[int, int]) -> np.ndarray:
        """One hand, from `azimuth_deg` to the right of the camera. What stands in the way is cut off."""
        (skin, colour), (width, height) = hand_of(self.grasps, rank), size_px
        skin = skin.moved(self.world_from_camera)
        shown_m = np.vstack([skin.vertices_m, *([] if self.guessed is None else [self.guessed.vertices_m])])
        axes = looking_at(np.zeros(3), 1, _ELEVATION_DEG, azimuth_deg)[:3, :3]
        low_m, high_m = (shown_m @ axes).min(0), (shown_m @ axes).max(0)
        focus_m = axes @ (low_m + high_m) / 2
        eye_from_world = np.linalg.inv(looking_at(focus_m, _DISTANCE_M, _ELEVATION_DEG, azimuth_deg))
        focal_px = _DISTANCE_M * (size_px / (high_m - low_m)[:2]).min() / _MARGIN
        matrix = camera_matrix_of(focal_px, focal_px, width / 2, height / 2)

        rgb, inverse_depth = (
            np.full((height, width, 3), _BACKGROUND_RGB, np.uint8),
            np.zeros((height, width), np.float32),
        )
        if self.guessed is not None:
            paint_surface(rgb, inverse_depth, self.guessed.moved(eye_from_world), matrix @ np.eye(3, 4), GUESSED_RGB)
        points_m = transform_points(eye_from_world, self.points_m)
        is_kept = points_m[:, 2] > _DISTANCE_M - max(_CLEAR_VIEW_M, (high_m - low_m)[2] / 2)
        is_kept |= (self.points_m[:, 2] < _SUPPORT_M) & (self.grasps.site is not None)
        spacing_px = self.spacing * np.linalg.norm(focus_m - self.world_from_camera[:3, 3]) * focal_px / _DISTANCE_M
        dot_px = 2 * int(min(0.7 * spacing_px + 1, 8)) + 1
        paint_points(rgb, inverse_depth, points_m[is_kept], self.colours[is_kept], matrix, dot_px)
        depth_m = cv2.divide(1.0, inverse_depth)  # type: ignore[call-overload]
        draw_solid(rgb, skin.moved(eye_from_world), colour, Camera(matrix), depth_m)
        return rgb
