"""Examples rendered afresh from 3D grasps, straight into the network's view."""

from dataclasses import replace

import cv2
import numpy as np

from hand_grasp_gen.geometry.camera import project, radius_in_metres, relative_depths
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.skeleton import WRIST
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.images.crops import BORDER_GREY
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.view import View
from hand_grasp_gen.rendering.photograph import photograph
from hand_grasp_gen.rendering.staging import Scene
from hand_grasp_gen.rendering.studio import Studio, random_camera_matrix
from hand_grasp_gen.training.examples import Example, drawn_region, maybe_missed, shown, surface_target
from hand_grasp_gen.training.layout import layout_of

_CAMERA_SIZE_PX = (480, 480)
_EMPTY_SHARE = 0.04
_CUT_OFF_SHARE = 0.3
_MIN_SEEN_SHARE = 0.003


class RenderedExamples:
    def __init__(self, studio: Studio, rows: np.ndarray, config: ModelConfig, reshape: bool = True) -> None:
        self._studio, self._rows, self._config, self._reshape = studio, rows, config, reshape

    def __len__(self) -> int:
        return len(self._rows)

    def _set_up(
        self, row: int, rng: np.random.Generator, may_miss: bool
    ) -> tuple[Scene, np.ndarray, View, np.ndarray, bool]:
        scene = self._studio.stage(self._rows[row], rng, self._reshape)
        camera_matrix, joints_m = random_camera_matrix(_CAMERA_SIZE_PX, rng), scene.joints_camera_m
        keypoints_px, is_grasp = maybe_missed(project(joints_m, camera_matrix), rng, may_miss)
        view = View(self._config, drawn_region(keypoints_px, rng), scene.side, _CAMERA_SIZE_PX)
        pose = view.to_poses(keypoints_px, relative_depths(joints_m, view.region.radius, camera_matrix))
        return scene, camera_matrix, view, pose, is_grasp

    def pose(self, row: int, rng: np.random.Generator) -> np.ndarray:
        return self._set_up(row, rng, may_miss=False)[3]

    def example(self, row: int, rng: np.random.Generator, may_miss: bool) -> Example:
        scene, camera_matrix, view, pose, is_grasp = self._set_up(row, rng, may_miss)
        if may_miss and rng.random() < _EMPTY_SHARE:
            scene = replace(scene, target=[])
        size_px = self._config.image_size_px
        view_matrix = np.linalg.inv(view.pixels_from_view()) @ camera_matrix
        shot = photograph(scene, view_matrix, (size_px, size_px), self._studio.looks, rng)
        if rng.random() < _CUT_OFF_SHARE:
            _cut_off_edges(shot.rgb, shot.mask, rng)
        # An object that is absent or cut off teaches the score that there is nothing to grasp.
        if may_miss and shot.mask.mean() / 255 < _MIN_SEEN_SHARE:
            is_grasp = False
        wrist_m = scene.joints_camera_m[WRIST]
        radius_m = radius_in_metres(view.window.radius, wrist_m[2], camera_matrix)
        surface = surface_target(size_px, shot.mask, shot.depth_m / radius_m)
        radii_per_unit = view.window.radius / view.region.radius
        example = Example(shown(view, shot.rgb, rng), pose, surface, is_grasp, radii_per_unit=radii_per_unit)
        if not is_grasp:
            return example
        outline_m = transform_points(scene.camera_from_world, scene.target[0].outline_m())
        layout = layout_of(view, camera_matrix, wrist_m, outline_m, up=scene.camera_from_world[:3, 2])
        return replace(example, layout=layout)


def _cut_off_edges(rgb: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> None:
    """Blank the view past one or two straight edges, as a crop near an image's border is."""
    size_px, outward = len(rgb), unit(rng.normal(size=2))
    for _ in range(rng.integers(1, 3)):
        along = np.array([-outward[1], outward[0]])
        edge = size_px / 2 + outward * size_px * rng.uniform(0.12, 0.55)
        corners = edge + size_px * np.array([along, along + outward, outward - along, -along])
        for image, value in ((rgb, BORDER_GREY), (mask, 0)):
            cv2.fillConvexPoly(image, corners.astype(np.int32), (value,) * 3)
        outward = along
