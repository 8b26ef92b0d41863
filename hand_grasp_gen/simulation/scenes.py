"""Seeded scenes whose truth is known: objects, furniture, and what an RGB-D camera sees of them.

The world's z points up, and the objects stand on z = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.errors import InputError, unknown_name
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of
from hand_grasp_gen.images.crops import pixels_from_scaled
from hand_grasp_gen.rendering import raster
from hand_grasp_gen.rendering.depth_faults import with_stereo_faults
from hand_grasp_gen.rendering.room import View, photograph_room
from hand_grasp_gen.rendering.staging import Placed
from hand_grasp_gen.rendering.viewpoints import looking_at
from hand_grasp_gen.scene.observation import Observation
from hand_grasp_gen.simulation.kinds import SCENE_KINDS, SceneKind
from hand_grasp_gen.simulation.layouts import Layout, furnished, neighbours
from hand_grasp_gen.simulation.objects import MeshFile, StagedObject, resting_object

SIZE_PX = (640, 480)
_KIND_SHARES = (0.3, 0.34, 0.1, 0.08, 0.08, 0.1)
_DISTANCE_RANGE_M = (0.4, 1.1)
_FOCAL_RANGE_PX = (420, 900)
_ROLLED_SHARE = 0.2
_FLAWLESS_SHARE, _MAX_FAULT_STRENGTH = 0.08, 1.8
_MIN_VISIBLE_SHARE, _VIEW_TRIALS, _PREVIEW_SCALE = 0.75, 20, 0.25
_CARELESS_CLICK_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class StagedScene:
    """Its pictures are rendered when first asked for."""

    seed: int
    kind: SceneKind
    objects: tuple[StagedObject, ...]
    """The target first."""
    furniture_m: np.ndarray
    """(N, 2, 3) low and high corners of fixed boxes: the support, the floor, then any walls."""
    view: View
    fault_strength: float
    """Of the depth; see `with_stereo_faults`."""

    def with_objects(self, objects: Sequence[StagedObject]) -> "StagedScene":
        """The same place and camera, with objects moved, removed or in another order. Each keeps its looks."""
        return replace(self, objects=tuple(objects))

    @property
    def world_from_camera(self) -> np.ndarray:
        return self.view.world_from_camera

    @cached_property
    def _pictures(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        placed = [Placed(thing.mesh, thing.world_from_object) for thing in self.objects]
        look_seeds = [thing.look_seed for thing in self.objects]
        return photograph_room(self.view, self.furniture_m, placed, look_seeds, self.seed)

    @property
    def clean_depth_m(self) -> np.ndarray:
        return self._pictures[1]

    @property
    def labels(self) -> np.ndarray:
        """0 for furniture and background, 1 for the target, and from 2 the other objects."""
        return self._pictures[2]

    @cached_property
    def depth_m(self) -> np.ndarray:
        """As the camera measures it."""
        focal_px, rng = self.view.camera_matrix[0, 0], np.random.default_rng([self.seed, 1])
        return with_stereo_faults(self.clean_depth_m, focal_px, self.fault_strength, rng)

    @cached_property
    def observation(self) -> Observation:
        return Observation(self._pictures[0], Camera(self.view.camera_matrix), self.depth_m)

    @cached_property
    def _target_mask(self) -> np.ndarray:
        if not (mask := self.labels == 1).any():
            raise InputError(f"the camera of scene {self.seed} does not see its target")
        return mask.view(np.uint8)

    @cached_property
    def click_px(self) -> tuple[float, float]:
        """A pixel of the target, mostly well inside its outline."""
        rng, inset_px = np.random.default_rng([self.seed, 2]), cv2.distanceTransform(self._target_mask, cv2.DIST_L2, 3)
        least_share = 0.1 if rng.random() < _CARELESS_CLICK_SHARE else 0.6
        y, x = rng.choice(np.argwhere(inset_px > least_share * inset_px.max()))
        return float(x), float(y)

    @property
    def box_px(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of what is seen of the target."""
        left, top, width, height = cv2.boundingRect(self._target_mask)
        return left - 0.5, top - 0.5, left + width - 0.5, top + height - 0.5


def _random_view(layout: Layout, target: StagedObject, rng: np.random.Generator) -> View:
    focal_px, distance_m = np.exp(rng.uniform(*np.log(_FOCAL_RANGE_PX))), rng.uniform(*_DISTANCE_RANGE_M)
    elevation_deg = np.interp(rng.beta(1.3, 1.5), (0, 1), layout.elevation_deg)
    pose = looking_at(
        target.world_from_object[:3, 3], distance_m, elevation_deg, layout.azimuth_deg * rng.uniform(-1, 1)
    )
    roll = rng.uniform(-np.pi, np.pi) if rng.random() < _ROLLED_SHARE else rng.normal(0, 0.05)
    aside = rng.uniform(-1, 1, 2) * rng.choice([60, 170]) / focal_px
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("ZXY", [roll, *aside]).as_matrix()
    cx, cy = np.array(SIZE_PX) / 2 + rng.normal(0, 5, 2)
    return View(camera_matrix_of(focal_px, focal_px, cx, cy), pose, SIZE_PX)


def _visible_share(view: View, furniture_m: np.ndarray, objects: Sequence[StagedObject]) -> float:
    """Of the target, judged on a small picture."""
    width, height = (round(side * _PREVIEW_SCALE) for side in view.size_px)
    small = View(pixels_from_scaled(_PREVIEW_SCALE) @ view.camera_matrix, view.world_from_camera, (width, height))
    inverse_depth, projection = small.trace(furniture_m)[0], small.projection

    def drawn(thing: StagedObject, buffer: np.ndarray) -> int:
        mesh = thing.mesh
        return (
            raster.rasterise(mesh.vertices_m, mesh.faces, projection @ thing.world_from_object, buffer)[0] >= 0
        ).sum()

    seen = [drawn(thing, inverse_depth) for thing in objects[::-1]][-1]
    corners = objects[0].corners_world_m @ projection[:, :3].T + projection[:, 3]
    in_frame = ((corners[:, :2] > 0) & (corners[:, :2] < corners[:, 2:] * [width, height])).all(1).mean()
    return float(in_frame * seen / max(drawn(objects[0], np.zeros_like(inverse_depth)), 1))


def staged_scene(
    seed: int, kind: SceneKind | None = None, meshes: Sequence[Path] | None = None, mesh_scale: float | None = None
) -> StagedScene:
    """The scene depends on the arguments alone. The seed chooses a missing `kind`; `meshes` replace our shapes."""
    if kind is not None and kind not in SCENE_KINDS:
        raise InputError(unknown_name("kind of scene", kind, SCENE_KINDS))
    rng, files = np.random.default_rng([seed, 0]), [MeshFile(Path(path), mesh_scale) for path in meshes or ()]
    drawn_kind = SCENE_KINDS[rng.choice(len(SCENE_KINDS), p=_KIND_SHARES)]
    kind, target = kind or drawn_kind, resting_object(rng, files, is_target=True)
    layout = furnished(kind, target, rng)
    objects = (target, *neighbours(kind, target, layout, files, rng))
    views: list[tuple[float, View]] = []
    while len(views) < _VIEW_TRIALS and (not views or views[-1][0] < _MIN_VISIBLE_SHARE):
        view = _random_view(layout, target, rng)
        views.append((_visible_share(view, layout.furniture_m, objects), view))
    strength = 0.0 if rng.random() < _FLAWLESS_SHARE else _MAX_FAULT_STRENGTH * rng.beta(2, 2)
    return StagedScene(seed, kind, objects, layout.furniture_m, max(views, key=lambda pair: pair[0])[1], strength)
