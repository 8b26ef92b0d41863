"""What a network is shown of an image, and the frame that its poses are in. Training and sampling share it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.images.crops import crop_region, pixels_from_crop, upright_ramp
from hand_grasp_gen.images.lollipop import lollipop_mask
from hand_grasp_gen.models.config import ModelConfig


@dataclass(frozen=True)
class View:
    config: ModelConfig
    region: Region
    side: Side
    image_size_px: tuple[int, int]
    """Width and height."""

    @property
    def window(self) -> Region:
        """The region whose frame the poses are in."""
        if self.config.view == "region":
            return self.region
        width, height = self.image_size_px
        # The mirror of a left hand is about the arm's axis; half a turn more keeps the picture upright.
        turn = 0.0 if self.side == "right" else np.pi
        return Region((width - 1) / 2, (height - 1) / 2, max(width, height) / self.config.span_radii, turn)

    @property
    def _cut(self) -> Region:
        """The region around which the image is cut."""
        window = self.window
        x, y = window.to_pixels(np.array([-self.config.lead_radii, 0]))
        return replace(window, x=x, y=y)

    def pixels_from_view(self) -> np.ndarray:
        return pixels_from_crop(self._cut, self.side, self.config.image_size_px, self.config.span_radii)

    def crop(self, image: np.ndarray, border: int) -> np.ndarray:
        return crop_region(image, self._cut, self.side, self.config.image_size_px, self.config.span_radii, border)

    def network_input(self, cropped_rgb: np.ndarray) -> np.ndarray:
        """The (S, S, channels) uint8 array that the encoder takes."""
        if self.config.sees_upright:
            return cv2.merge([cropped_rgb, upright_ramp(self.region, self.side, self.config.image_size_px)])
        if self.config.view == "region":
            return cropped_rgb
        view_from_frame = np.linalg.inv(self.pixels_from_view()) @ self.region.pixels_from_frame()
        return np.dstack([cropped_rgb, lollipop_mask(view_from_frame, self.config.image_size_px)])

    def to_poses(self, keypoints_px: np.ndarray, relative_depths: np.ndarray) -> np.ndarray:
        """(..., 21, 2) pixels and (..., 21) depths in the region's radii to (..., 21, 3) poses."""
        depths = relative_depths[..., None] * (self.region.radius / self.window.radius)
        return np.concatenate([self.window.to_frame(keypoints_px, self.side), depths], axis=-1)

    def from_poses(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        depths = poses[..., 2] * (self.window.radius / self.region.radius)
        return self.window.to_pixels(poses[..., :2], self.side), depths
