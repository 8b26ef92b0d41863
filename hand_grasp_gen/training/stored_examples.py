"""Examples from a data set on disk."""

from pathlib import Path

import cv2
import numpy as np

from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.datasets.records import Picture
from hand_grasp_gen.images.crops import BORDER_GREY
from hand_grasp_gen.images.photos import photo_size
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.view import View
from hand_grasp_gen.training.examples import Example, drawn_region, maybe_missed, shown, surface_target


class StoredExamples:
    """Each use of a hand draws its region anew and, for a model that sees crops, changes the colours a little."""

    def __init__(self, dataset: Dataset, rows: np.ndarray, config: ModelConfig) -> None:
        self._dataset, self._rows, self._config = dataset, rows, config

    def __len__(self) -> int:
        return len(self._rows)

    def _set_up(self, row: int, rng: np.random.Generator, may_miss: bool) -> tuple[Picture, View, np.ndarray, bool]:
        picture, hand = self._dataset.sample(self._rows[row])
        keypoints_px, is_grasp = maybe_missed(hand.keypoints_px, rng, may_miss)
        size_px = (picture.width, picture.height) if picture.width else photo_size(Path(picture.file_name))
        view = View(self._config, drawn_region(keypoints_px, rng), hand.side, size_px)
        pose = view.to_poses(keypoints_px, picture.depths_in_radii(hand, view.region.radius))
        return picture, view, pose, is_grasp

    def pose(self, row: int, rng: np.random.Generator) -> np.ndarray:
        return self._set_up(row, rng, may_miss=False)[2]

    def example(self, row: int, rng: np.random.Generator, may_miss: bool) -> Example:
        picture, view, pose, is_grasp = self._set_up(row, rng, may_miss)
        rgb = view.crop(picture.read_rgb(), BORDER_GREY)
        if self._config.view == "region":
            rgb = cv2.transform(rgb, np.diag(np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3))))
        mask = picture.read_mask() if self._config.local_width else None
        surface = surface_target(len(rgb), None if mask is None else view.crop(mask, border=0))
        radii_per_unit = view.window.radius / view.region.radius
        return Example(shown(view, rgb, rng), pose, surface, is_grasp, radii_per_unit=radii_per_unit)
