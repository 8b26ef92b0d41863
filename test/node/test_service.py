"""These share one node."""

from array import array

import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from support import REGION, all_hands, run

from hand_grasp_gen import Region, Target
from hand_grasp_gen.ros.camera_player import camera_info_message
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen.ros.settings import NodeSettings
from hand_grasp_gen_msgs.msg import HandGrasp, HandGraspArray, TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps
from node.rig import BLOCK, CAMERA, DEPTH_M, RGB, info_message, keypoints_of, region_message, running

Response = GenerateGrasps.Response
HEADER = Header(frame_id="colour")
SMALL_REGION = Region(25, 20, 12, 0.5)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with running("/shared", tmp_path_factory.mktemp("node")) as shared:
        yield shared


def call(rig, image, region=SMALL_REGION, **fields):
    image = image_message(HEADER, image) if isinstance(image, np.ndarray) else image
    region = region_message(region) if isinstance(region, Region) else region
    return rig.call(GenerateGrasps.Request(region=region, image=image, **fields))


def test_the_first_answer_has_the_grasps_of_the_python_api(rig, generator, photo):
    response = call(rig, photo, region_message(REGION, side="left"), count=5, seed=2**40)
    expected = generator.generate(photo, REGION, 5, 2**40, "left")
    assert (response.code, response.message, response.result.header) == (0, "", HEADER)
    np.testing.assert_array_equal(keypoints_of(response.result), expected.keypoints.astype(np.float32))
    best = response.result.grasps[0]
    assert (best.score, best.region.side, best.region.radius) == (pytest.approx(expected.scores[0]), "left", 175)
    assert best.distance_source == HandGrasp.DISTANCE_NONE
    rig.logs("runs on", generator.device)


def test_a_box_from_any_direction(rig, generator, photo):
    region = TargetRegion(x=290.0, y=150.0, box_width=230.0, box_height=260.0, any_direction=True)
    expected = generator.generate(photo, Target.from_box(175, 20, 405, 280))
    np.testing.assert_allclose(keypoints_of(call(rig, photo, region).result), expected.keypoints, atol=1e-3)


def test_a_bare_point_acts_as_a_click_and_an_angle_is_kept(rig, generator, photo):
    for angle, expected_angle in ((0.0, None), (2 * np.pi, 2 * np.pi)):
        response = call(rig, photo, TargetRegion(x=290.0, y=170.0, arm_angle=angle))
        expected = generator.generate(photo, Target(290, 170, arm_angle=expected_angle))
        np.testing.assert_allclose(keypoints_of(response.result), expected.keypoints, atol=1e-3)


def test_padding_and_channel_order_change_nothing(rig, photo):
    rgb = photo[::10, ::12]
    expected = keypoints_of(call(rig, rgb).result)
    padded = np.pad(rgb.reshape(40, 150), ((0, 0), (0, 10)), constant_values=255)
    message = Image(width=50, height=40, step=160, encoding="rgb8", data=array("B", padded.tobytes()))
    rgba = np.dstack([rgb, rgb[..., 0]])
    layouts = {"bgr8": rgb[..., ::-1], "rgba8": rgba, "bgra8": rgba[..., [2, 1, 0, 3]]}
    for image in (message, *(image_message(HEADER, values, encoding) for encoding, values in layouts.items())):
        np.testing.assert_array_equal(keypoints_of(call(rig, image).result), expected)
    assert call(rig, image_message(HEADER, rgb[..., 0], "mono8")).code == 0
    message.data = message.data[:-160]
    response = call(rig, message)
    assert response.code == Response.BAD_IMAGE
    assert "6240 bytes of data, but needs 6400" in response.message


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"region": TargetRegion(x=float("nan"), radius=5.0)}, Response.BAD_REGION, "finite"),
        ({"region": TargetRegion(x=900.0, radius=5.0)}, Response.BAD_REGION, "outside the 50 x 40"),
        ({"region": TargetRegion(radius=-5.0)}, Response.BAD_REGION, "positive"),
        ({"region": TargetRegion(x=9.0, side="both")}, Response.BAD_REQUEST, "right, left"),
        ({"region": TargetRegion()}, Response.BAD_REGION, "empty"),
        ({"region": TargetRegion(header=Header(frame_id="left"), x=9.0, y=9.0)}, Response.BAD_REGION, "'left'"),
        ({"count": 100_000}, Response.BAD_REQUEST, "count must be a whole number from 1 to 4096"),
        ({"image": Image(width=1, height=1, step=3, encoding="foo")}, Response.BAD_IMAGE, "rgb8"),
        ({"image": Image()}, Response.NO_FRAME, "/shared/image"),
        ({"image": Image(), "camera_info": CameraInfo(width=5)}, Response.BAD_REQUEST, "without an image"),
    ],
)
def test_a_bad_request_gets_a_code_and_the_node_lives(rig, photo, fields, code, cause):
    response = call(rig, **{"image": photo[::10, ::12]} | fields)
    assert (response.code, len(response.result.grasps)) == (code, 0)
    assert cause in response.message
    assert len(call(rig, photo[::10, ::12]).result.grasps) == 16


def test_metric_hands_from_either_depth_encoding_or_from_their_size(rig, generator):
    rgb, depth_m, region, info = RGB, DEPTH_M.copy(), BLOCK, info_message(HEADER)
    depth_m[::5], depth_m[:, ::7] = 0, np.nan
    millimetres = image_message(HEADER, np.nan_to_num(depth_m * 1000).round().astype("<u2"), "16UC1")
    expected = generator.generate(rgb, region, camera=CAMERA, depth=depth_m).metric.joints_m
    tenths = image_message(HEADER, np.nan_to_num(depth_m * 10000).round().astype("<u2"), "16UC1")
    assert "depth scale" in call(rig, rgb, region, depth=tenths, camera_info=info).message
    for depth, scale in ((tenths, 1e-4), (millimetres, 0), (image_message(HEADER, depth_m, "32FC1"), 0)):
        assert rig.set(depth_scale=scale).successful
        grasps = call(rig, rgb, region, depth=depth, camera_info=info).result.grasps
        np.testing.assert_allclose([grasp.joints.reshape(21, 3) for grasp in grasps], expected, atol=1e-4)
        assert grasps[0].distance_source == HandGrasp.DISTANCE_DEPTH
        assert grasps[0].wrist_pose.position.z == pytest.approx(expected[0, 0, 2], abs=1e-4)
    assert call(rig, rgb, region, camera_info=info).result.grasps[0].distance_source == HandGrasp.DISTANCE_HAND_SIZE


def test_unaligned_depth_is_left_out_and_the_answer_says_why(rig):
    depth = image_message(Header(frame_id="depth"), np.full((480, 640), 600, "<u2"), "16UC1")
    response = call(
        rig, np.zeros((720, 1280, 3), np.uint8), depth=depth, camera_info=camera_info_message(HEADER, 1280, 720)
    )
    assert (response.code, response.result.grasps[0].distance_source) == (0, HandGrasp.DISTANCE_HAND_SIZE)
    assert all(part in response.message for part in ("'colour'", "'depth'", "aligned"))


@pytest.mark.parametrize(
    ("info", "cause"),
    [(CameraInfo(width=320, height=240), "not calibrated"), (info_message(Header(frame_id="infrared")), "'infrared'")],
)
def test_intrinsics_that_are_missing_or_another_sensor_s_give_pixels_and_a_note(rig, info, cause):
    response = call(rig, RGB, BLOCK, camera_info=info)
    assert (response.code, len(response.result.grasps), cause in response.message) == (0, 16, True)
    assert response.result.grasps[0].distance_source == HandGrasp.DISTANCE_NONE
    rig.logs(cause)


def test_parameters_are_described_checked_and_effective(rig, photo, tiny_model):
    request = DescribeParameters.Request(names=list(NodeSettings.model_fields))
    descriptors = {
        each.name: each
        for each in rig.ask(DescribeParameters, "grasp_generator/describe_parameters", request).descriptors
    }
    assert all(each.description for each in descriptors.values())
    assert descriptors["count"].integer_range[0].to_value == 4096
    for name, value in {
        "count": 0,
        "min_score": 2,
        "click_side": "up",
        "device": "cuda:99",
        "model": "/nowhere",
    }.items():
        assert not rig.set(**{name: value}).successful
    assert "~no_such_user/model" in rig.set(model="~no_such_user/model").reason
    before = keypoints_of(call(rig, photo, REGION).result)
    assert rig.set(count=3, model=str(tiny_model)).successful
    assert abs(keypoints_of(call(rig, photo, REGION).result) - before[:3]).max() > 1
    assert rig.set(min_score=1).successful
    response = call(rig, photo, REGION)
    assert (len(response.result.grasps), "min_score" in response.message) == (0, True)
    rig.set(count=16, min_score=0.0, model="")
    np.testing.assert_array_equal(keypoints_of(call(rig, photo, REGION).result), before)


def test_rclpy_reads_the_bytes_of_an_exported_bag(dataset, tmp_path):
    run("export", "rosbag2", dataset, "--out", tmp_path / "bag")
    with AnyReader([tmp_path / "bag"]) as reader:
        _, _, data = next(reader.messages(reader.topics["/grasps"].connections))
    (grasp,), hand = deserialize_message(bytes(data), HandGraspArray).grasps, all_hands(dataset)[0]
    np.testing.assert_allclose(grasp.keypoints, hand.keypoints_px.ravel(), atol=1e-4)
    assert (grasp.region.side, grasp.wrist_pose.position.z) == (hand.side, hand.joints_camera[0][2])
