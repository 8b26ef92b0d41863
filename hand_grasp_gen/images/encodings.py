"""ROS image messages to arrays, without ROS. rclpy's messages and a bag's have the same fields."""

import io
from typing import Any

import cv2
import numpy as np

from hand_grasp_gen.errors import ImageError, unknown_name
from hand_grasp_gen.images.photos import check_image_size, decode_photo, depth_in_metres, in_8_bits

# Channels, and OpenCV's conversion to RGB. Its Bayer names start one pixel further in than ROS's.
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
_PACKED = {
    **{f"{name}{bits}": (f"u{bits // 8}", *layout) for name, layout in _LAYOUTS.items() for bits in (8, 16)},
    **{f"8UC{_LAYOUTS[name][0]}": ("u1", *_LAYOUTS[name]) for name in ("mono", "bgr", "bgra")},
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
}
_HALF_CHROMA = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
ENCODINGS = (*_PACKED, *_HALF_CHROMA, "nv24")
_DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
# BT.601 with limited range, as OpenCV's other YUV conversions have it.
_RGB_FROM_YUV = np.array([[1.164, 0, 1.596, -222.91], [1.164, -0.391, -0.813, 135.49], [1.164, 2.018, 0, -276.93]])
_COMPRESSED_DEPTH_HEADER_BYTES = 12


def _rows(message: Any, value_type: str, channels: int, row_count: int) -> np.ndarray:
    """A (row_count, width, channels) view of the data, without the rows' padding."""
    check_image_size(message.width, message.height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + value_type)
    row_bytes, data = message.width * channels * dtype.itemsize, np.frombuffer(message.data, np.uint8)
    step, name = message.step or row_bytes, f"the {message.width} x {message.height} {message.encoding} image"
    if step < row_bytes:
        raise ImageError(f"{name} has a step of {step} bytes, but a row takes {row_bytes}")
    if len(data) < step * row_count:
        raise ImageError(f"{name} has {len(data)} bytes of data, but needs {step * row_count}")
    strides = (step, channels * dtype.itemsize, dtype.itemsize)
    view = np.ndarray((row_count, message.width, channels), dtype, data, strides=strides)
    return view if dtype.itemsize == 1 else view.astype(value_type, copy=step % dtype.itemsize > 0)


def decode_image(message: Any) -> np.ndarray:
    """An `Image` or a `CompressedImage` as (H, W, 3) uint8 RGB."""
    if hasattr(message, "format"):
        return _decode_compressed(message)
    encoding, width, height = message.encoding, message.width, message.height
    if encoding not in ENCODINGS:
        raise ImageError(unknown_name("image encoding", encoding, ENCODINGS))
    try:
        if encoding in _HALF_CHROMA:
            return cv2.cvtColor(_rows(message, "u1", 1, height * 3 // 2), _HALF_CHROMA[encoding])
        if encoding == "nv24":
            luma = _rows(message, "u1", 1, 3 * height)[:height]
            chroma = np.frombuffer(message.data, np.uint8)[luma.strides[0] * height :][: 2 * luma.strides[0] * height]
            return cv2.transform(np.dstack([luma, chroma.reshape(height, -1, 2)[:, :width]]), _RGB_FROM_YUV)
        value_type, channels, conversion = _PACKED[encoding]
        values = _rows(message, value_type, channels, height)
        if value_type == "u2":
            values = in_8_bits(values)
        return values if conversion is None else cv2.cvtColor(values, conversion)
    except cv2.error as cause:
        raise ImageError(f"a {encoding} image cannot be {width} x {height}; its sides must be even") from cause


def _decode_compressed(message: Any) -> np.ndarray:
    """`format` is like `rgb8; jpeg compressed bgr8`: the camera's encoding, the codec, and what OpenCV was given."""
    if "compressedDepth" in message.format:
        raise ImageError(f"the image has the format {message.format!r}, which is depth and not colour")
    rgb = decode_photo(io.BytesIO(message.data), f"the compressed frame of {len(message.data)} bytes")
    original, stored = message.format.partition(";")[0], message.format.partition("compressed")[2].strip()
    if original.startswith("bayer") and original in _PACKED and not stored.startswith(("bgr", "rgb")):
        return cv2.cvtColor(rgb[..., 0], _PACKED[original][2])
    return cv2.cvtColor(rgb, cv2.COLOR_BGR2RGB) if stored.startswith("rgb") else rgb


def decode_depth(message: Any, metres_per_unit: float | None = None) -> np.ndarray:
    """A depth `Image`, or a PNG of either compressed transport, as (H, W) float32 metres."""
    if hasattr(message, "format"):
        return depth_in_metres(_compressed_depth_values(message), metres_per_unit)
    if message.encoding not in _DEPTH_TYPES:
        raise ImageError(unknown_name("depth encoding", message.encoding, _DEPTH_TYPES))
    return depth_in_metres(_rows(message, _DEPTH_TYPES[message.encoding], 1, message.height)[..., 0], metres_per_unit)


def _compressed_depth_values(message: Any) -> np.ndarray:
    data = np.frombuffer(message.data, np.uint8)
    header, png = np.split(data, [0 if data[:4].tobytes() == b"\x89PNG" else _COMPRESSED_DEPTH_HEADER_BYTES])
    values = cv2.imdecode(png, cv2.IMREAD_UNCHANGED) if len(png) else None
    if values is None or values.ndim != 2 or values.dtype != np.uint16:
        raise ImageError(f"cannot decode depth of the format {message.format!r}; compressedDepth png is supported")
    if not (message.format.startswith("32FC1") and len(header)):
        return values
    scale, offset = np.frombuffer(header[4:].tobytes(), "<f4")  # Floats are stored as inverse depth.
    return np.divide(scale, values - offset, out=np.zeros(values.shape, np.float32), where=values > 0)
