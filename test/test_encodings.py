import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hand_grasp_gen import HandGraspError, read_photo
from hand_grasp_gen.images.encodings import ENCODINGS, decode_depth, decode_image
from hand_grasp_gen.images.photos import encode_image, write_image
from hand_grasp_gen.messages.observations import Received, SensorSettings, observation_of

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
ORANGE = (200, 100, 30)


def message(values, encoding, padding=0, is_bigendian=False, height=None):
    values = values.astype(values.dtype.newbyteorder(">" if is_bigendian else "<"), order="C")
    rows = np.pad(values.reshape(len(values), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=255)
    size = {"width": values.shape[1], "height": height or len(values), "step": rows.shape[1]}
    return SimpleNamespace(encoding=encoding, is_bigendian=is_bigendian, data=rows.tobytes(), **size)


@pytest.mark.parametrize("layout", ["rgb", "bgr", "rgba", "bgra"])
@pytest.mark.parametrize(
    ("bits", "padding", "is_bigendian"), [(8, 0, False), (8, 5, True), (16, 3, False), (16, 4, True)]
)
def test_colour_layouts(layout, bits, padding, is_bigendian):
    values = np.dstack([RGB[..., "rgb".index(name)] if name != "a" else RGB[..., 0] // 2 for name in layout])
    values = values if bits == 8 else (values.astype(np.uint16) * 257) ^ 0x20
    np.testing.assert_array_equal(decode_image(message(values, f"{layout}{bits}", padding, is_bigendian)), RGB)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("bits", [8, 16])
def test_bayer_patterns(pattern, bits):
    cell = np.reshape([ORANGE["rgb".index(name)] * (257 if bits == 16 else 1) for name in pattern], (2, 2))
    assert (
        decode_image(message(np.tile(cell, (4, 4)).astype(f"u{bits // 8}"), f"bayer_{pattern}{bits}", 2)) == ORANGE
    ).all()


@pytest.mark.parametrize(
    ("encoding", "pattern"),
    [
        ("yuyv", [81, 90, 81, 240]),
        ("yuv422_yuy2", [81, 90, 81, 240]),
        ("uyvy", [90, 81, 240, 81]),
        ("yuv422", [90, 81, 240, 81]),
    ],
)
def test_packed_yuv_is_red(encoding, pattern):
    values = np.tile(np.array(pattern, np.uint8), 12).reshape(6, 4, 2)
    assert abs(decode_image(message(values, encoding, 4)).astype(int) - [255, 0, 0]).max() <= 2


@pytest.mark.parametrize(
    ("encoding", "chroma", "rows"), [("nv12", [90, 240], 2), ("nv21", [240, 90], 2), ("nv24", [90, 240], 8)]
)
def test_planar_yuv_is_red(encoding, chroma, rows):
    planes = np.vstack([np.full((4, 6), 81), np.tile(chroma, (rows, 3))]).astype(np.uint8)
    decoded = decode_image(message(planes, encoding, height=4))
    assert decoded.shape == (4, 6, 3)
    assert abs(decoded.astype(int) - [255, 0, 0]).max() <= 2


@pytest.mark.parametrize("image_format", ["rgb8; jpeg compressed bgr8", "jpeg", "", "bgr8; png compressed bgr8"])
def test_compressed_colours_stay(image_format):
    data = encode_image(np.full((16, 16, 3), ORANGE, np.uint8), ".png" if "png" in image_format else ".jpg")
    assert abs(decode_image(SimpleNamespace(format=image_format, data=data)).astype(int) - ORANGE).max() <= 3


def test_depth_encodings_give_the_same_metres():
    millimetres = np.array([[600, 0]], np.uint16)
    inverse = struct.pack("<iff", 0, 180.0, -100.0) + encode_image(np.array([[200, 0]], np.uint16), ".png")
    for depth in (
        message(millimetres, "16UC1", 2, True),
        message(np.array([[0.6, 0]], np.float32), "32FC1", 1),
        SimpleNamespace(format="16UC1; compressedDepth png", data=bytes(12) + encode_image(millimetres, ".png")),
        SimpleNamespace(format="16UC1; png compressed", data=encode_image(millimetres, ".png")),
        SimpleNamespace(format="32FC1; compressedDepth png", data=inverse),
    ):
        np.testing.assert_allclose(decode_depth(depth), [[0.6, 0]], rtol=1e-6)


@given(st.sampled_from(ENCODINGS), st.integers(0, 9), st.integers(0, 9), st.integers(0, 40), st.binary(max_size=600))
def test_any_message_decodes_or_is_refused(encoding, width, height, step, data):
    fields = {"encoding": encoding, "width": width, "height": height, "step": step, "data": data, "is_bigendian": 0}
    try:
        shape = decode_image(SimpleNamespace(**fields)).shape
    except HandGraspError:
        return
    assert shape == (height, width, 3)


def test_camera_info_honours_binning_the_region_of_interest_and_rectification():
    header = SimpleNamespace(frame_id="optical", stamp=SimpleNamespace(sec=1, nanosec=0))
    roi = SimpleNamespace(x_offset=20, y_offset=40, width=400, height=200)
    k, p = [600, 0, 320, 0, 600, 240, 0, 0, 1], [500, 0, 310, 0, 0, 500, 230, 0, 0, 0, 1, 0]
    sizes = {"width": 640, "height": 480, "binning_x": 2, "binning_y": 2, "roi": roi}
    info = SimpleNamespace(header=header, k=k, p=p, d=[0.1, 0, 0, 0, 0], distortion_model="plumb_bob", **sizes)

    def seen(width, height, rectified=None):
        image = SimpleNamespace(header=header, **vars(message(np.zeros((height, width), np.uint8), "mono8")))
        return observation_of(Received(image), None, info, SensorSettings(rectified))

    raw, rectified, other = seen(200, 100), seen(200, 100, True).camera, seen(640, 480)
    assert (raw.camera.matrix[:2].tolist(), raw.camera.distortion[0]) == ([[300, 0, 150], [0, 300, 100]], 0.1)
    assert raw.notes == ()  # A declared crop may have its principal point anywhere.
    assert (rectified.matrix[0].tolist(), rectified.distortion) == ([250, 0, 145], ())
    assert other.camera is None
    assert "for 200 x 100, but the image is 640 x 480" in other.notes[0]


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_sensor_that_fills_only_the_low_bits_is_as_bright_as_any(bits, tmp_path):
    deep = (RGB[..., 0] / 255 * (2**bits - 1)).round().astype(np.uint16)
    np.testing.assert_array_equal(decode_image(message(deep, "mono16"))[..., 0], RGB[..., 0])
    for name in ("colour.png", "colour.tiff"):
        write_image(tmp_path / name, (RGB / 255 * (2**bits - 1)).round().astype(np.uint16))
        np.testing.assert_array_equal(read_photo(tmp_path / name), RGB)
    write_image(tmp_path / "a.png", deep)
    np.testing.assert_array_equal(read_photo(tmp_path / "a.png")[..., 0], RGB[..., 0])


@pytest.mark.skipif(np.__version__ >= "2" or cv2.__version__ >= "5", reason="cv_bridge needs NumPy 1 and OpenCV 4")
@pytest.mark.parametrize(
    ("encoding", "channels"),
    [
        ("rgb8", 3),
        ("bgr8", 3),
        ("rgba8", 4),
        ("bgra8", 4),
        ("mono8", 1),
        ("bayer_rggb8", 1),
        ("bayer_grbg8", 1),
        ("yuv422", 2),
    ],
)
def test_unpadded_8_bit_conversions_match_cv_bridge(encoding, channels):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    image = message(np.random.default_rng(0).integers(0, 256, (6, 8, channels), np.uint8), encoding)
    np.testing.assert_array_equal(decode_image(image), bridge.imgmsg_to_cv2(image, "rgb8"))
