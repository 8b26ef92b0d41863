"""Stored grasps back in space: their joints in metres, and what the stored depth shows around them."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import TYPE_CHECKING

import cv2
import numpy as np

from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.placing import at_hand_size

if TYPE_CHECKING:
    from hand_grasp_gen.scene.scene import Scene, Site

NO_DEPTHS = "2D hand"
UNKNOWN_OBJECT = {"object_pose": np.full((4, 4), np.nan, np.float32), "object_size_m": np.full(3, np.nan, np.float32)}


def camera_of(picture: Picture) -> Camera:
    """Without intrinsics, a usual lens stands in. It serves for pixels and angles, but not for metres."""
    if camera := picture.camera:
        return camera
    height, width = (picture.height, picture.width) if picture.width else picture.read_rgb().shape[:2]
    return Camera(camera_matrix_of(max(width, height), max(width, height), (width - 1) / 2, (height - 1) / 2))


def hands_in_space(picture: Picture, camera: Camera, skips: Skips) -> Iterator[tuple[int, Hand, np.ndarray]]:
    """Each hand that has depths, with its rank and its (21, 3) joints before `camera_of(picture)`."""
    for rank, hand in enumerate(picture.hands):
        if hand.joints_camera and picture.intrinsics:
            joints_m = np.array(hand.joints_camera)
        else:
            depths = picture.depths_in_radii(hand, (region := hand.as_region()).radius)
            if not (np.isfinite(depths).all() and hand.labelled.all()):
                skips.add(NO_DEPTHS, picture.source or picture.file_name)
                continue
            joints_m = at_hand_size(hand.keypoints_px[None], depths[None], (region,), camera, ADULT_LENGTH_M).joints_m[
                0
            ]
        if np.isfinite(joints_m).all() and joints_m[:, 2].min() > 0:
            yield rank, hand, joints_m.astype(float)
        else:
            skips.add("hand behind the camera", picture.source or picture.file_name)


class Sites:
    """The sites of a picture's hands. Neighbours that answer the same question share the work."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._scene: Scene | None = None
        self._last: tuple[object, Site | None, dict[str, np.ndarray]] = None, None, UNKNOWN_OBJECT

    def of(self, hand: Hand) -> "tuple[Site | None, dict[str, np.ndarray]]":
        """With the object's box, as columns of exported arrays."""
        picture, key = self._picture, hand.question or hand.as_region()
        if not picture.depth or (camera := picture.camera) is None:
            return None, UNKNOWN_OBJECT
        if key != self._last[0]:
            from hand_grasp_gen.grasping.finding import cue_of, find
            from hand_grasp_gen.scene.scene import Scene

            self._scene = self._scene or Scene(np.asarray(picture.read_depth_m()), camera)
            if hand.question:
                cue = hand.question.cue(picture.read_mask())
            else:
                cue = cue_of(Target(*astuple(hand.as_region())), hand.as_region())
            site = find(self._scene, cue).site
            self._last = key, site, _object_box(site) if site is not None and len(site.points_m) else UNKNOWN_OBJECT
        return self._last[1:]


def _object_box(site: "Site") -> dict[str, np.ndarray]:
    """The smallest upright box around the object with its guessed far side: x along its longer side, z up."""
    solid = site.solid
    inside_m = np.argwhere(solid.values_m <= 0)[:, ::-1] * solid.voxel_m + solid.corner_m
    points_m = inside_m if len(inside_m) else site.points_m
    (x, y), (length, width), degrees = cv2.minAreaRect(points_m[:, :2].astype(np.float32))
    turn, height = np.radians(degrees + 90 * (width > length)), points_m[:, 2].max()
    cos, sin = np.cos(turn), np.sin(turn)
    pose = site.camera_from_support @ [[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, height / 2], [0, 0, 0, 1]]
    size_m = [max(length, width), min(length, width), height]
    return {"object_pose": pose.astype(np.float32), "object_size_m": np.array(size_m, np.float32)}
