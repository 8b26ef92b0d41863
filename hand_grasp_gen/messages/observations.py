"""From a camera's messages to an `Observation`. Bags and the node both go this way."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.camera import FISHEYE_MODELS, Camera
from hand_grasp_gen.images.encodings import decode_depth, decode_image
from hand_grasp_gen.messages.conversions import stamp_ns
from hand_grasp_gen.scene.observation import NO_CAMERA, NO_DEPTH, Observation

DEPTH_TOLERANCE_S = 0.05
"""Free-running sensors of 10 Hz or more are never further apart."""
_SAME_MOMENT_S = 0.005
# Depth that came this long before its image is old, whatever it is stamped.
_MAX_DEPTH_LEAD_S = 2.0
_RECTIFIED_TOPIC = re.compile(r"(?<![a-z])(rect|rectified|undistorted)(?![a-z])", re.IGNORECASE)
_PINHOLE_MODELS = ("", "plumb_bob", "rational_polynomial")


@dataclass(frozen=True)
class SensorSettings:
    rectified: bool | None = None
    """Whether the image has no lens distortion left. None goes by its topic's name."""
    depth_scale: float | None = None
    """Metres per unit of depth. None takes integers as millimetres, and floats as metres."""
    depth_tolerance_s: float = DEPTH_TOLERANCE_S

    def is_rectified(self, image_topic: str = "") -> bool:
        return bool(_RECTIFIED_TOPIC.search(image_topic)) if self.rectified is None else self.rectified


class Received(NamedTuple):
    message: Any
    arrival_ns: int = 0
    """On any clock that image and depth share. Messages that were handed over together need none."""


def depth_lag_s(image: Received, depth: Received) -> float:
    """How much later depth was taken: by the stamps, or by arrival where the stamps say nothing."""
    image_ns, depth_ns = stamp_ns(image.message), stamp_ns(depth.message)
    arrival_lag_s = (depth.arrival_ns - image.arrival_ns) / 1e9
    if not (image_ns and depth_ns) or (image_ns == depth_ns and arrival_lag_s < -_MAX_DEPTH_LEAD_S):
        return arrival_lag_s
    return (depth_ns - image_ns) / 1e9


def nearest_depth(image: Received, depths: Iterable[Received]) -> Received | None:
    """However far off it is: `observation_of` decides whether it is used."""

    def distance(depth: Received) -> tuple[float, int, int]:
        return abs(depth_lag_s(image, depth)), abs(depth.arrival_ns - image.arrival_ns), -depth.arrival_ns

    return min(depths, key=distance, default=None)


def is_depth_settled(image: Received, depths: Iterable[Received]) -> bool:
    """Whether no depth that is still to come can be nearer to the image."""
    return any(depth_lag_s(image, depth) >= -_SAME_MOMENT_S for depth in depths)


def is_same_frame(first: Any, second: Any) -> bool:
    """Of two messages. An empty frame fits any."""
    frames = [message.header.frame_id.lstrip("/") for message in (first, second)]
    return not all(frames) or frames[0] == frames[1]


def _camera(info: Any, image: Any, is_rectified: bool) -> Camera:
    """A `CameraInfo`'s numbers are for the whole sensor, before its region of interest and binning."""
    if not is_same_frame(info, image):
        raise InputError(
            f"camera_info is of the frame {info.header.frame_id!r}, but the image is of {image.header.frame_id!r}"
        )
    k, p, d = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kpd")  # ROS 1 has capitals.
    matrix = np.array(np.reshape(p, (3, 4))[:, :3] if is_rectified and p[0] else np.reshape(k, (3, 3)), float)
    if matrix[0, 0] == 0:
        raise InputError("camera_info is not calibrated (k[0] is 0)")
    if info.distortion_model not in _PINHOLE_MODELS + FISHEYE_MODELS and np.any(d) and not is_rectified:
        raise InputError(f"camera_info has the distortion model {info.distortion_model!r}, which is not supported")
    binning = np.array([info.binning_x or 1, info.binning_y or 1])
    window_px = (info.roi.width or info.width, info.roi.height or info.height)
    width, height = (window_px // binning).tolist()
    matrix[:2, 2] -= (info.roi.x_offset, info.roi.y_offset)
    matrix[:2] /= binning[:, None]
    lens = () if is_rectified else d
    is_fisheye = len(lens) > 0 and info.distortion_model in FISHEYE_MODELS
    size_px, is_crop = (width, height) if width else None, window_px != (info.width, info.height)
    return Camera(matrix, lens[:4] if is_fisheye else lens, is_fisheye, size_px, is_crop)


def _depth_m(depth: Received, image: Received, settings: SensorSettings) -> np.ndarray:
    if not is_same_frame(depth.message, image.message):
        raise InputError(
            f"depth is of the frame {depth.message.header.frame_id!r}, but the image is of "
            f"{image.message.header.frame_id!r}; use depth that is aligned to colour "
            "(for a RealSense, align_depth.enable:=true and aligned_depth_to_color/image_raw)"
        )
    if (gap_s := abs(depth_lag_s(image, depth))) > settings.depth_tolerance_s:
        raise InputError(
            f"the nearest depth is {gap_s:.3f} s from the image, "
            f"and depth_tolerance_s is {settings.depth_tolerance_s:g}"
        )
    return decode_depth(depth.message, settings.depth_scale)


def observation_of(
    image: Received,
    depth: Received | None,
    camera_info: Any,
    settings: SensorSettings,
    image_topic: str = "",
    *,
    camera: Camera | None = None,
    notes: Iterable[str] = (),
) -> Observation:
    """Only an unreadable image raises. Intrinsics or depth that cannot be used are left out, with a note.

    A `camera` is used in place of `camera_info`.
    """
    rgb, depth_m, found = decode_image(image.message), None, []
    try:
        if camera is None and camera_info is not None:
            camera = _camera(camera_info, image.message, settings.is_rectified(image_topic))
        if depth is not None:
            depth_m = _depth_m(depth, image, settings)
    except InputError as error:
        found.append(f"{NO_CAMERA if camera is None else NO_DEPTH}: {error}")
    return Observation(
        rgb,
        camera,
        depth_m,
        stamp_ns(image.message),
        image.message.header.frame_id,
        (*notes, *found),
        is_depth_scale_known=bool(settings.depth_scale),
        source="messages",
    )
