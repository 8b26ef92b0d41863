"""The solid hand's masks and depth pictures, for models that paint a hand into a photo."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from hand_grasp_gen.datasets.exporters.space import camera_of, hands_in_space
from hand_grasp_gen.datasets.records import Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.depth import DEPTH_RANGE_M
from hand_grasp_gen.geometry.skeleton import WRIST, Side
from hand_grasp_gen.images.photos import write_image
from hand_grasp_gen.rendering import raster
from hand_grasp_gen.rendering.skin import skin_of

SIDE_PX = 512  # HandRefiner takes no other size.
_CROP_HAND_SPANS = 2.5
_WRIST_RADIUS_PALMS = 0.28
_TOUCH_M = 0.004
_BOX_MARGIN, _MIN_BOX_MARGIN_PX = 0.15, 30
_HAND_GREY_RANGE = 0.8
_STRAY_DEPTH_PERCENT = 0.5
_KINDS = ("hand_mask", "box_mask", "hand_depth", "scene_depth")


@dataclass(frozen=True)
class _Crop:
    """A square of the photo, which is scaled to `SIDE_PX`."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, points_px: np.ndarray, size_px: np.ndarray) -> "_Crop":
        side = int(min(size_px.min(), max(SIDE_PX, _CROP_HAND_SPANS * np.ptp(points_px, axis=0).max())))
        left, top = ((points_px.min(0) + points_px.max(0) - side) / 2).clip(0, size_px - side).astype(int).tolist()
        return cls(left, top, side)

    def of(self, image: np.ndarray, interpolation: int) -> np.ndarray:
        square = image[self.top : self.top + self.side, self.left : self.left + self.side]
        return cv2.resize(square, (SIDE_PX, SIDE_PX), interpolation=interpolation)

    def pixels(self, points_px: np.ndarray) -> np.ndarray:
        return (points_px - [self.left, self.top] + 0.5) * SIDE_PX / self.side - 0.5


def _hand_nearness(joints_m: np.ndarray, side: Side, camera: Camera, crop: _Crop) -> np.ndarray:
    """Inverse depth, and 0 off the hand. It ends at the wrist, as the meshes do that HandRefiner learned from."""
    skin, palm_m = skin_of(joints_m, side), joints_m[9] - joints_m[WRIST]
    from_wrist_m = skin.vertices_m - joints_m[WRIST]
    into_ball = (_WRIST_RADIUS_PALMS * np.linalg.norm(palm_m) / np.linalg.norm(from_wrist_m, axis=1)).clip(max=1)
    vertices_m = joints_m[WRIST] + from_wrist_m * np.where(from_wrist_m @ palm_m < 0, into_ball, 1)[:, None]
    depths_m = vertices_m[:, 2:].clip(DEPTH_RANGE_M[0])
    # The rasteriser knows no lens, so it gets the vertices where the lens has put them.
    bent_m = np.hstack([crop.pixels(camera.pixels(np.hstack([vertices_m[:, :2], depths_m]))) * depths_m, depths_m])
    nearness = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    raster.rasterise(bent_m.astype(np.float32, order="C"), skin.faces, np.eye(3, 4), nearness)
    return nearness


def _scene_nearness(depth_m: np.ndarray | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Inverse depth with 0 in the holes, and with each hole filled from its nearest rim."""
    if depth_m is None or not (is_known := np.isfinite(depth_m) & (depth_m > DEPTH_RANGE_M[0])).any():
        return None
    nearness = (1 / np.where(is_known, depth_m, np.inf)).astype(np.float32)
    nearest = distance_transform_edt(~is_known, return_distances=False, return_indices=True)
    return cv2.medianBlur(nearness, 5), cv2.medianBlur(nearness[tuple(nearest)], 5)


def _shares(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / max(np.ptp(values), 1e-9)


def _pictures(nearness: np.ndarray, scene: list[np.ndarray] | None) -> dict[str, np.ndarray]:
    """Nothing for a hand that is not seen."""
    is_hand = nearness > 0
    if scene:
        is_hand &= scene[0] * (1 - _TOUCH_M * nearness) <= nearness
    if not is_hand.any():
        return {}
    box, grey = np.zeros((2, SIDE_PX, SIDE_PX), np.uint8)
    grey[is_hand] = 255 * (1 - _HAND_GREY_RANGE * _shares(1 / nearness[is_hand]))
    left, top, width, height = cv2.boundingRect(grey)
    across, down = (max(int(_BOX_MARGIN * length), _MIN_BOX_MARGIN_PX) for length in (width, height))
    box[max(top - down, 0) : top + height + down, max(left - across, 0) : left + width + across] = 255
    pictures = {"hand_mask": 255 * is_hand.astype(np.uint8), "box_mask": box, "hand_depth": grey}
    if scene:
        usual = scene[1].clip(*np.percentile(scene[1][::4, ::4], [_STRAY_DEPTH_PERCENT, 100 - _STRAY_DEPTH_PERCENT]))
        pictures["scene_depth"] = (255 * _shares(np.where(is_hand, nearness, usual))).astype(np.uint8)
    return pictures


def export_inpainting(pictures: Iterable[Picture], folder: Path, skips: Skips) -> None:
    """For each grasp a square of the photo and its pictures, and `metadata.jsonl` to pair them up."""
    with (folder / "metadata.jsonl").open("w") as metadata:
        for number, picture in enumerate(pictures, 1):
            rgb, camera, source = picture.read_rgb(), camera_of(picture), picture.source or picture.file_name
            scene = _scene_nearness(picture.read_depth_m() if picture.intrinsics else None)
            for rank, hand, joints_m in hands_in_space(picture, camera, skips):
                crop, name = (
                    _Crop.around(hand.filled_keypoints_px, np.array(rgb.shape[1::-1])),
                    f"{number:07d}_{rank:03d}",
                )
                # A hand whose distance was guessed cannot be compared with measured depth.
                is_measured = scene and hand.joints_camera and hand.distance_source in (None, "depth")
                own = [crop.of(part, cv2.INTER_NEAREST_EXACT) for part in scene or () if is_measured]
                if not (made := _pictures(_hand_nearness(joints_m, hand.side, camera, crop), own)):
                    skips.add("hand that is hidden or off the image", f"{source}, grasp {rank}")
                    continue
                photo = crop.of(rgb, cv2.INTER_AREA if crop.side > SIDE_PX else cv2.INTER_CUBIC)
                for kind, image in {"images": photo, **made}.items():
                    write_image(folder / kind / f"{name}.png", image, sync=False)
                row = {
                    "file_name": f"images/{name}.png",
                    **{f"{kind}_file_name": f"{kind}/{name}.png" if kind in made else None for kind in _KINDS},
                    "source": source,
                    "crop": [crop.left, crop.top, crop.side],
                    "keypoints": crop.pixels(hand.filled_keypoints_px).round(2).tolist(),
                    "side": hand.side,
                    "score": hand.score,
                }
                metadata.write(json.dumps(row) + "\n")
        if not metadata.tell():
            raise InputError(skips.explain("there is no hand to draw"))
