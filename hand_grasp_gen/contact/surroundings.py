"""The site as a grip meets it, in numbers near 1, for the scores of human and robot hands alike."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.geometry.vectors import UP, frames
from hand_grasp_gen.scene.cloud import UNSEEN
from hand_grasp_gen.scene.pinches import Pinches
from hand_grasp_gen.scene.scene import Site


def _lattice_m(*steps_cm: list[float]) -> np.ndarray:
    return CM * np.stack(np.meshgrid(*steps_cm), axis=-1).reshape(-1, 3)


# Up, along the grip, and across it.
_OBJECT_LATTICE_M = _lattice_m([-4, -1, 1.5, 5], [-5, -2.5, 0, 2.5, 5], [-8, -3, 0, 3, 8])
_OBSTACLE_LATTICE_M = _lattice_m([0, 8], [-8, 0, 8], [-7, 0, 7])


def squashed(distances_m: np.ndarray) -> np.ndarray:
    """Millimetres matter near a surface, and centimetres do not far from it."""
    return 2 * distances_m / (abs(distances_m) + 1.5 * CM)


@dataclass(frozen=True)
class GripFrames:
    """For each of B grips: up, its level direction from thumb to fingers, and across. A left hand's is mirrored."""

    origins_m: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, grips: Pinches, side: Side) -> "GripFrames":
        return cls(grips.centres_m[:, None], frames(UP, grips.axes) * [1, 1, 1 if side == "right" else -1])

    def directions(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.axes

    def points(self, points_m: np.ndarray) -> np.ndarray:
        return (points_m - self.origins_m) @ self.axes

    def placed(self, lattice_m: np.ndarray) -> np.ndarray:
        return lattice_m @ self.axes.transpose(0, 2, 1) + self.origins_m


def surroundings(site: Site, grip: GripFrames, tips_m: np.ndarray) -> list[np.ndarray]:
    """The object's shape and weight, the neighbours, and how much of it is guessed, since the camera is to one side."""
    sights_m = site.cloud.sight_m(transform_points(site.camera_from_support, tips_m))
    seen_m = site.points_m[:: len(site.points_m) // 64 + 1]
    spans_m = grip.points(seen_m)
    whole = [
        site.standing.plane.noise_m / 0.002,
        np.linalg.norm(site.eye_m),
        np.log(len(site.points_m)) / 5,
        np.cbrt((site.solid.values_m <= 0).sum()) * site.solid.voxel_m / (5 * CM),
    ]
    return [
        squashed(site.solid.distances_m(grip.placed(_OBJECT_LATTICE_M))),
        squashed(site.obstacles.distances_m(grip.placed(_OBSTACLE_LATTICE_M))),
        np.where(sights_m > UNSEEN, squashed(sights_m / 2), 0),
        grip.points(site.centre_m) / (3 * CM),
        grip.points(site.eye_m) / np.linalg.norm(site.eye_m),
        grip.origins_m[..., 2] / (5 * CM),
        np.tanh(np.stack([spans_m.min(1), spans_m.max(1)], axis=1) / (10 * CM)) * 2,
        np.tile(np.array(whole), (len(tips_m), 1)),
    ]
