"""A data set of whole rendered pictures."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.records import Hand, Picture, camera_fields, coco_keypoints
from hand_grasp_gen.datasets.splits import TEST_SHARE, with_test_share
from hand_grasp_gen.datasets.writer import Outcome, store_images
from hand_grasp_gen.geometry.camera import Camera, project
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.rendering.photograph import photograph
from hand_grasp_gen.rendering.studio import Studio, random_camera_matrix


@dataclass
class PictureRenderer:
    """Renders picture number i, which depends on the seed and on i alone."""

    studio: Studio
    folder: Path
    size_px: tuple[int, int]
    seed: int
    zoom: float = 1.0
    reshape: bool = True
    test_share: float = TEST_SHARE

    def __post_init__(self) -> None:
        self._rows = np.random.default_rng(self.seed).permutation(len(self.studio.grasps))
        grasps = self.studio.grasps
        self._splits = with_test_share(grasps.group, grasps.split, self.test_share)
        if ((self._splits == "test") & (grasps.split == "train")).any():
            logging.getLogger(__name__).warning(
                "this test split is larger than what `train` holds out of 3D grasps; "
                "score on it only models that learned from this data set"
            )

    def __call__(self, number: int) -> Outcome:
        rng, row = np.random.default_rng([self.seed, number]), self._rows[number % len(self._rows)]
        scene, camera_matrix = (
            self.studio.stage(row, rng, self.reshape),
            random_camera_matrix(self.size_px, rng, self.zoom),
        )
        shot = photograph(scene, camera_matrix, self.size_px, self.studio.looks, rng)
        keypoints_px, sequence = project(scene.joints_camera_m, camera_matrix), str(self.studio.grasps.sequence[row])
        region = Region.from_keypoints(keypoints_px).jittered(rng).centred_on_image(*self.size_px)
        hand = Hand(
            keypoints=coco_keypoints(keypoints_px),
            side=scene.side,
            region=(region.x, region.y, region.radius, region.arm_angle),
            joints_camera=scene.joints_camera_m.round(5).tolist(),
            object=str(self.studio.grasps.object[row]),
            sequence=sequence,
            split=str(self._splits[row]),
        )
        files = store_images(self.folder, f"{number // 1000:04d}/{number:07d}", shot.rgb, shot.mask, shot.depth_m)
        return Outcome([Picture(**files, **camera_fields(Camera(camera_matrix)), hands=[hand])])
