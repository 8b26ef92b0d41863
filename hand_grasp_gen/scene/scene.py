"""The scene of one RGB-D frame, and the site of a grasp in it: the support, the object, and all else as obstacles."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.scene.cloud import Cloud
from hand_grasp_gen.scene.cues import Cue
from hand_grasp_gen.scene.field import Field
from hand_grasp_gen.scene.observation import Observation
from hand_grasp_gen.scene.parts import HEIGHT_M, REACH_M
from hand_grasp_gen.scene.planes import find_planes, sparse_points
from hand_grasp_gen.scene.solids import object_solid, obstacle_solid
from hand_grasp_gen.scene.support import Standing, find_standing

_MIN_OBSTACLE_POINTS = 6
_MAX_OBJECT_M, _EDGE_M = 0.55, 0.005


@dataclass(frozen=True, eq=False)
class Site:
    """One object among its surroundings, in the support's frame: z up, and y away from the camera."""

    cloud: Cloud
    standing: Standing

    @property
    def support_from_camera(self) -> np.ndarray:
        return self.standing.support_from_camera

    @cached_property
    def camera_from_support(self) -> np.ndarray:
        return np.linalg.inv(self.support_from_camera)

    @property
    def eye_m(self) -> np.ndarray:
        """Where the camera is."""
        return self.support_from_camera[:3, 3]

    @cached_property
    def points_m(self) -> np.ndarray:
        """What is seen of the object."""
        return self.standing.parts.points_m[self.standing.is_object]

    @property
    def is_furniture(self) -> bool:
        """Whether the object is far larger than what a hand lifts, or goes on past all that was looked at."""
        low_m, high_m = self.points_m.min(0), self.points_m.max(0)
        is_cut_off = high_m[2] > HEIGHT_M - _EDGE_M or max(*-low_m[:2], *high_m[:2]) > REACH_M - _EDGE_M
        return bool(is_cut_off or (high_m - low_m).max() > _MAX_OBJECT_M)

    @cached_property
    def _view(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.eye_m, self.cloud.nearest_m, self.cloud.matrix @ self.camera_from_support[:3]

    @cached_property
    def _object(self) -> tuple[Field, np.ndarray]:
        return object_solid(self.points_m, *self._view)

    @property
    def solid(self) -> Field:
        """The object, with its hidden side."""
        return self._object[0]

    @property
    def centre_m(self) -> np.ndarray:
        """Its centre of mass, if it is filled evenly."""
        return self._object[1]

    @cached_property
    def obstacles(self) -> Field:
        """All that is neither the object nor its support."""
        parts = self.standing.parts
        # Specks, and the crests of the support's ripples, are the camera's noise.
        is_real = np.bincount(parts.numbers)[parts.numbers] >= _MIN_OBSTACLE_POINTS
        is_real &= parts.points_m[:, 2] > 1.5 * self.standing.plane.tolerance_m
        return obstacle_solid(parts.points_m[is_real & ~self.standing.is_object], *self._view)


class Scene:
    """What all targets of a frame share. It is worked out once."""

    def __init__(self, depth_m: np.ndarray, camera: Camera) -> None:
        self.cloud = Cloud.of(depth_m, camera)
        self.sparse_m, cells = sparse_points(self.cloud)
        self.planes = find_planes(self.cloud, self.sparse_m, cells)
        self.sparse_cells = np.ravel_multi_index(tuple(cells.T), self.cloud.nearest_m.shape)
        self.focal_px = float(camera.matrix[0, 0])

    def site(self, cue: Cue, anchor_m: np.ndarray) -> Site | None:
        """None if nothing is seen that the object could stand on. `anchor_m` is `cue.anchor_m` of this cloud."""
        standing = find_standing(self.cloud, self.planes, self.sparse_m, cue, anchor_m)
        return None if standing is None else Site(self.cloud, standing)


_SCENES: WeakKeyDictionary[Observation, Scene] = WeakKeyDictionary()


def scene_of(observation: Observation) -> Scene:
    """It is kept for as long as the observation is."""
    if (scene := _SCENES.get(observation)) is None:
        if observation.depth_m is None or observation.camera is None:
            raise InputError("a scene needs depth and the camera's intrinsics")
        scene = _SCENES[observation] = Scene(observation.depth_m, observation.camera)
    return scene
