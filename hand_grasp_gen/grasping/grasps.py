"""The result of sampling."""

from dataclasses import dataclass, replace

import numpy as np

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.geometry.camera import Camera, as_camera
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.grasping.placing import MetricHands, lift
from hand_grasp_gen.scene.observation import checked_depth


@dataclass(frozen=True)
class Grasps:
    """N hands on one image, best first. A slice, a mask or a list of rows selects some."""

    keypoints: np.ndarray
    """(N, 21, 2) pixels."""
    scores: np.ndarray
    """(N,), from 0 to 1."""
    relative_depths: np.ndarray | None
    """(N, 21): each joint's depth less the wrist's, in radii. None from a model that never saw 3D labels."""
    regions: tuple[Region, ...]
    """The region of each hand. They differ when several directions were tried."""
    side: Side
    image_size_px: tuple[int, int]
    """Width and height."""
    metric: MetricHands | None = None
    """The hands in metres, if a camera was given."""
    notes: tuple[str, ...] = ()
    """What was left out on the way, and why."""

    @property
    def is_sound(self) -> np.ndarray:
        """(N,): whether depth measured the hand's place and shows no flaw. Only such a pose should move a robot."""
        if self.metric is None:
            return np.zeros(len(self), bool)
        return (self.metric.distance_sources == "depth") & ~self.metric.through_table

    def noting(self, *notes: str) -> "Grasps":
        return replace(self, notes=(*self.notes, *notes))

    def __len__(self) -> int:
        return len(self.keypoints)

    def __getitem__(self, selection: int | slice | list[int] | np.ndarray) -> "Grasps":
        rows = np.atleast_1d(np.arange(len(self))[selection])
        return replace(
            self,
            keypoints=self.keypoints[rows],
            scores=self.scores[rows],
            relative_depths=None if self.relative_depths is None else self.relative_depths[rows],
            regions=tuple(map(self.regions.__getitem__, rows.tolist())),
            metric=None if self.metric is None else self.metric[rows],
        )

    def lifted(self, camera: Camera | np.ndarray, depth: np.ndarray | None = None) -> MetricHands:
        """The hands in metres, in this order. `depth` is an aligned image in metres, with 0 or NaN for holes."""
        if self.relative_depths is None:
            raise ModelError("this model was trained without 3D labels, so it cannot give joints in metres")
        depth_m = None if depth is None else checked_depth(depth, self.image_size_px)
        return lift(self.keypoints, self.relative_depths, self.regions, as_camera(camera), depth_m)

    def joints_3d(self, camera_matrix: Camera | np.ndarray, depth: np.ndarray | None = None) -> np.ndarray:
        """(N, 21, 3) metres in the camera's optical frame. Without depth, the size of a hand gives the distance."""
        return self.lifted(camera_matrix, depth).joints_m
