"""The result of sampling."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from hand_grasp_gen.errors import InputError, ModelError
from hand_grasp_gen.geometry.camera import Camera, as_camera
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, Side
from hand_grasp_gen.grasping.placing import MetricHands, at_hand_size
from hand_grasp_gen.robot.picks import Picks
from hand_grasp_gen.scene.observation import checked_depth

if TYPE_CHECKING:
    from hand_grasp_gen.hand.postures import Postures
    from hand_grasp_gen.scene.scene import Site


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
    site: "Site | None" = field(default=None, repr=False)
    """What depth showed around the target: the support, the object and the obstacles."""
    robot: Picks | None = None
    """The robot's pick for each hand, if there is a robot. Then `scores` and `is_sound` are the picks'."""

    @property
    def flaws(self) -> np.ndarray | None:
        """(N,): the picks' flaws, or else the fitted hands'. None if they were not fitted to depth."""
        holder = self.metric if self.robot is None else self.robot
        return None if holder is None else holder.flaws

    @property
    def is_sound(self) -> np.ndarray:
        """(N,): whether the hand was fitted to depth, which shows no flaw. Only such a pose should move a robot."""
        return np.zeros(len(self), bool) if self.flaws is None else self.flaws == ""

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
            robot=None if self.robot is None else self.robot[rows],
        )

    def lifted(
        self, camera: Camera | np.ndarray, depth: np.ndarray | None = None, hand_length_m: float = ADULT_LENGTH_M
    ) -> MetricHands:
        """The hands in metres, on their pixels. `depth` is an aligned image in metres, with 0 or NaN for holes."""
        if self.relative_depths is None:
            raise ModelError("this model was trained without 3D labels, so it cannot give joints in metres")
        camera = as_camera(camera)
        hands = at_hand_size(self.keypoints, self.relative_depths, self.regions, camera, hand_length_m)
        if depth is None:
            return hands
        from hand_grasp_gen.grasping.sliding import slid_in_regions
        from hand_grasp_gen.scene.scene import Scene

        return slid_in_regions(hands, self.regions, Scene(checked_depth(depth, self.image_size_px), camera))

    def joints_3d(self, camera_matrix: Camera | np.ndarray, depth: np.ndarray | None = None) -> np.ndarray:
        """(N, 21, 3) metres in the camera's optical frame. Without depth, the size of a hand gives the distance."""
        return self.lifted(camera_matrix, depth).joints_m

    def postures(self) -> "Postures":
        """The metric hands as wrist poses and joint angles of the kinematic hand."""
        from hand_grasp_gen.contact.human import postures_of

        if self.metric is None:
            raise InputError("joint angles need hands in metres; give generate a camera")
        return self.metric.postures or postures_of(self.metric.joints_m, self.side)
