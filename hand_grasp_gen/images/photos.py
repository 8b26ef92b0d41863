"""Picture files to RGB arrays and back."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError, features

from hand_grasp_gen.errors import ImageError
from hand_grasp_gen.files import read_array, write_bytes

pillow_heif.register_heif_opener()

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm"),
    *(".avif", ".heic", ".heif", ".hif"),
)
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", *["AVIF"] * ("avif" in features.modules), "HEIF")
MAX_IMAGE_PIXELS = 150_000_000
MAX_IMAGE_SIDE_PX = 32_000  # OpenCV's warps index with 16 bits.


def check_image_size(width: int, height: int, source: object = "the image") -> None:
    if not (min(width, height) > 0 and max(width, height) <= MAX_IMAGE_SIDE_PX and width * height <= MAX_IMAGE_PIXELS):
        raise ImageError(
            f"{source} is {width} x {height}; the limits are 1 to {MAX_IMAGE_SIDE_PX} pixels a side "
            f"and {MAX_IMAGE_PIXELS // 10**6} megapixels"
        )


@contextmanager
def opened_picture(source: Path | IO[bytes], name: object = None) -> Iterator[Image.Image]:
    path = name or source
    try:
        with Image.open(source, formats=_FORMATS) as stored:
            check_image_size(*stored.size, path)
            yield stored
    except ImageError:
        raise
    except UnidentifiedImageError as cause:
        raise ImageError(f"{path} is not an image in a known format ({', '.join(_FORMATS)})") from cause
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as cause:
        raise ImageError(f"cannot read {path}: {getattr(cause, 'strerror', None) or str(cause).strip()}") from cause


def photo_size(path: Path) -> tuple[int, int]:
    """The width and height that a viewer shows, without decoding the pixels."""
    with opened_picture(path) as stored:
        return stored.size[::-1] if _orientation(stored) > 4 and stored.format != "TIFF" else stored.size


def _orientation(stored: Image.Image) -> int:
    return int(stored.getexif().get(ExifTags.Base.Orientation, 1))


def is_plain_photo(path: Path) -> bool:
    """Whether every program reads this file as `read_photo` does, so that it can be passed on as it is."""
    with opened_picture(path) as stored:
        is_plain = stored.format in ("JPEG", "PNG") and stored.mode == "RGB" and not stored.has_transparency_data
        return is_plain and _orientation(stored) <= 1 and path.suffix.lower() in (".jpg", ".jpeg", ".png")


def read_photo(path: str | Path) -> np.ndarray:
    """The picture as a viewer shows it, (H, W, 3) uint8 RGB: turned by its EXIF tag, and on white if transparent."""
    return decode_photo(Path(path))


def is_deep_grey(stored: Image.Image) -> bool:
    return stored.mode.startswith(("I", "F"))


def in_8_bits(values: np.ndarray, bits: int | None = None) -> np.ndarray:
    """Sensors of 10, 12 or 14 bits often fill only the low bits of 16, so the fewest that hold the values count."""
    colours = np.atleast_3d(values)[..., :3]
    bits = bits or max(2 * math.ceil(int(colours.max()).bit_length() / 2), 8)
    return cv2.convertScaleAbs(values, alpha=255 / (2**bits - 1))


def _deep_colours(stored: Image.Image, path: Path) -> np.ndarray | None:
    """Of a 48-bit file Pillow keeps the high bytes, which are nearly black for a sensor of fewer bits."""
    if stored.mode != "RGB" or "RGB;16" not in str(getattr(stored, "tile", "")):
        return None
    bgr = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    return None if bgr is None else cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def decode_photo(source: Path | IO[bytes], name: object = None) -> np.ndarray:
    with opened_picture(source, name) as stored:
        if isinstance(source, Path) and (deep := _deep_colours(stored, source)) is not None:
            return in_8_bits(deep)
        ImageOps.exif_transpose(stored, in_place=True)
        if is_deep_grey(stored):  # `convert` would clip it.
            grey = np.nan_to_num(np.asarray(stored)) * (65535 if stored.mode == "F" else 1)
            deep = grey.clip(0, 65535).astype(np.uint16)
            return cv2.cvtColor(in_8_bits(deep, 16 if stored.mode == "F" else None), cv2.COLOR_GRAY2RGB)
        if stored.has_transparency_data:
            white = Image.new("RGBA", stored.size, "white")
            return np.array(Image.alpha_composite(white, stored.convert("RGBA")).convert("RGB"))
        return np.array(stored if stored.mode == "RGB" else stored.convert("RGB"))


def read_mask(path: Path) -> np.ndarray:
    """(H, W) uint8: 255 wherever the file is not black."""
    with opened_picture(path) as stored:
        values = np.asarray(stored if len(stored.getbands()) == 1 else stored.convert("RGB").convert("L"))
        return (values > (127 if stored.format == "JPEG" else 0)).astype(np.uint8) * 255


def depth_in_metres(values: np.ndarray, metres_per_unit: float | None = None) -> np.ndarray:
    """As float32. Without a scale, integers are millimetres and floats are metres."""
    return np.multiply(values, metres_per_unit or (1 if values.dtype.kind == "f" else 0.001), dtype=np.float32)


def read_depth(path: Path, metres_per_unit: float | None = None) -> np.ndarray:
    """(H, W) float32 metres, from a 16-bit or float image or a `.npy`."""
    if path.suffix.lower() == ".npy":
        values = read_array(path)
    else:
        with opened_picture(path) as stored:
            values = np.asarray(stored)
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if values.ndim != 2 or values.dtype.itemsize < 2 or values.dtype.kind not in "uif":
        raise ImageError(f"{path} is not a depth image: that has one channel, of 16-bit millimetres or float metres")
    return depth_in_metres(np.asarray(values), metres_per_unit)


def write_depth(path: Path, depth_m: np.ndarray) -> None:
    """As a 16-bit PNG in millimetres, with 0 where depth is unknown or beyond 65 m."""
    depth_mm = np.where((depth_m > 0) & (depth_m < 65.5), depth_m * 1000, 0)
    write_image(path, depth_mm.round().astype(np.uint16), sync=False)


def encode_image(image: np.ndarray, suffix: str) -> bytes:
    """An RGB, grey or 16-bit grey array as the bytes of a `.png` or `.jpg` file."""
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, stored)[1].tobytes()


def write_image(path: Path, image: np.ndarray, *, sync: bool = True) -> None:
    write_bytes(path, encode_image(image, path.suffix), sync=sync)
