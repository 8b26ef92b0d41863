"""Depth and intrinsics as cameras really send them, and when a bare pose goes out."""

import json
import struct
from array import array

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import Writer
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from support import run
from visualization_msgs.msg import Marker, MarkerArray

from hand_grasp_gen import Camera
from hand_grasp_gen.benchmarks.ros.client import executable_command, node_process
from hand_grasp_gen.images.encodings import decode_image
from hand_grasp_gen.images.photos import write_image
from hand_grasp_gen.messages.typestore import typestore
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen_msgs.msg import GraspNotes, HandGrasp, HandGraspArray, TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps
from node.rig import (
    BLOCK,
    CAMERA,
    DEPTH_M,
    DEPTH_MM,
    RGB,
    info_message,
    keypoints_of,
    region_message,
    running,
    seconds_later,
)

PATIENT = {"max_frame_age_s": 0, "target_timeout_s": 60}
ON_BLOCK, ON_TABLE = TargetRegion(x=160.0, y=120.0), TargetRegion(x=50.0, y=190.0)


def listen(rig):
    rig.results, rig.notes = rig.inbox(HandGraspArray, "grasps"), rig.inbox(GraspNotes, "grasp_notes")
    return rig


def answer(rig, region):
    """The next result's best grasp, and its notes."""
    count = len(rig.results)
    rig.targets.publish(region)
    rig.until(lambda: len(rig.results) > count and len(rig.notes) > count)
    assert rig.notes[-1].header == rig.results[-1].header
    return rig.results[-1].grasps[0], "; ".join(rig.notes[-1].notes)


def answer_on(rig, header, depth_mm, rgb=RGB, region=ON_BLOCK):
    if depth_mm is not None:
        rig.depths.publish(image_message(header, depth_mm, "16UC1"))
    rig.show(header, rgb)
    return answer(rig, region)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running("/rgbd", tmp_path_factory.mktemp("node"), PATIENT) as rig:
        rig.depths, rig.infos = rig.publisher(Image, "depth"), rig.publisher(CameraInfo, "camera_info")
        rig.poses, rig.markers = rig.inbox(PoseStamped, "wrist_pose"), rig.inbox(MarkerArray, "markers")
        rig.infos.publish(info_message(rig.header()))
        yield listen(rig)


@pytest.fixture
def rig(shared):
    shared.idle(0.1)  # Further than depth_tolerance_s from the last test's depth.
    return shared


def test_a_sound_grasp_gives_a_wrist_pose_and_markers(rig):
    best, notes = answer_on(rig, header := rig.header(), DEPTH_MM)
    assert (best.distance_source, notes, rig.notes[-1].is_sound[0]) == (HandGrasp.DISTANCE_DEPTH, "", True)
    rig.until(lambda: rig.poses and rig.poses[-1] == PoseStamped(header=header, pose=best.wrist_pose))
    rig.until(lambda: rig.markers and len(rig.markers[-1].markers) > 2)
    _, solid, second, *_ = rig.markers[-1].markers
    assert second.points[0].z == pytest.approx(rig.results[-1].grasps[1].joints[2], abs=1e-3)
    assert (solid.type, len(solid.points) % 3, solid.scale.x) == (Marker.TRIANGLE_LIST, 0, 1)
    skin_m = np.array([(point.x, point.y, point.z) for point in solid.points])
    assert np.linalg.norm(skin_m - np.reshape(best.joints, (21, 1, 3)), axis=-1).min(1).max() < 0.025


@pytest.mark.parametrize(("region", "is_grey"), [(ON_BLOCK, False), (ON_TABLE, True)])
def test_overlay_and_markers_show_a_flawed_hand_grey(rig, region, is_grey):
    overlays = rig.inbox(Image, "overlay")
    answer_on(rig, header := rig.header(), DEPTH_MM, region=region)

    def marks_the_click(message):
        red, green, _ = decode_image(message)[int(region.y), int(region.x) + 7].astype(int)
        return message.header == header and green > red + 80

    # The call that checks for the frame is shown too, with its one hand.
    rig.until(lambda: overlays and marks_the_click(overlays[-1]))
    rig.until(lambda: rig.markers and rig.markers[-1].markers[0].header == header and len(rig.markers[-1].markers) > 2)
    colour, overlay = rig.markers[-1].markers[1].color, decode_image(overlays[-1]).astype(int)
    is_hand = (overlay != RGB).any(-1)
    assert is_hand.sum() > 1000
    assert (colour.r <= colour.b, np.median((overlay[..., 0] - overlay[..., 2])[is_hand]) < 25) == (is_grey, is_grey)


@pytest.mark.parametrize(
    ("rgb", "depth_mm", "region"),
    [
        pytest.param(RGB, None, ON_BLOCK, id="depth stops"),
        pytest.param(RGB, 0 * DEPTH_MM, ON_BLOCK, id="depth is all holes"),
        pytest.param(0 * RGB, np.full_like(DEPTH_MM, 600), ON_BLOCK, id="a blank image"),
        pytest.param(RGB, DEPTH_MM, ON_TABLE, id="a click on the table"),
    ],
)
def test_no_wrist_pose_goes_out_on_a_guess(rig, rgb, depth_mm, region):
    _, notes = answer_on(rig, guessed := rig.header(), depth_mm, rgb, region)
    assert (rig.notes[-1].is_sound[0], notes != "") == (False, True)
    answer_on(rig, sound := seconds_later(guessed, 0.06), DEPTH_MM)  # Poses come in order.
    rig.until(lambda: rig.poses and rig.poses[-1].header == sound)
    assert guessed not in [pose.header for pose in rig.poses]


def test_late_depth_is_waited_for_and_never_meets_a_given_image(rig):
    answer_on(rig, rig.header(), DEPTH_MM)
    rig.idle(0.1)
    count, header = len(rig.results), rig.header()
    rig.images.publish(image_message(header, RGB))
    rig.targets.publish(region_message(BLOCK, header=header))
    rig.idle(0.25)
    rig.depths.publish(image_message(header, DEPTH_MM, "16UC1"))
    rig.until(lambda: len(rig.results) > count)
    assert (rig.results[-1].header, rig.results[-1].grasps[0].distance_source) == (header, HandGrasp.DISTANCE_DEPTH)
    request = GenerateGrasps.Request(
        region=ON_BLOCK, image=image_message(header, RGB), camera_info=info_message(header)
    )
    assert rig.call(request).result.grasps[0].distance_source == HandGrasp.DISTANCE_HAND_SIZE


def test_depth_without_stamps_is_used_while_it_flows_and_the_note_reaches_everyone_when_it_stops(rig):
    header = Header(frame_id="camera_optical_frame")
    rig.set(depth_tolerance_s=0.5)
    assert answer_on(rig, header, DEPTH_MM)[0].distance_source == HandGrasp.DISTANCE_DEPTH
    rig.idle(0.7)
    rig.images.publish(image_message(header, RGB))
    rig.until(lambda: "the nearest depth is" in rig.call(GenerateGrasps.Request(region=ON_BLOCK)).message)
    best, notes = answer(rig, ON_BLOCK)
    rig.set(depth_tolerance_s=0.05)
    assert (best.distance_source, "depth_tolerance_s is 0.5" in notes) == (HandGrasp.DISTANCE_HAND_SIZE, True)
    rig.until(lambda: "the nearest depth is" in rig.diagnostics.get("message", ""))
    rig.logs("the nearest depth is")


def test_another_sensor_s_camera_info_on_the_same_topic_changes_nothing(rig):
    expected, _ = answer_on(rig, rig.header(), DEPTH_MM)
    rig.infos.publish(info_message(Header(frame_id="infrared"), Camera(CAMERA.matrix * [[0.6], [0.6], [1]])))
    rig.idle(0.2)
    best, notes = answer_on(rig, rig.header(), DEPTH_MM)
    assert (best.wrist_pose, notes) == (expected.wrist_pose, "")


def test_a_rectified_topic_a_latched_camera_info_and_depth_that_is_elsewhere_and_then_compressed(start, generator):
    rig = start(wait=False, parameters=PATIENT | {"autostart": False, "depth_wait_s": 10}, image_topic="image_rect")
    info = info_message(rig.header(), Camera(CAMERA.matrix * [[1.1], [1.1], [1]], [-0.3, 0.1, 0, 0, 0]))
    info.p = (CAMERA.matrix @ np.eye(3, 4)).ravel()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.create_publisher(CameraInfo, "camera_info", latched).publish(info)
    rig.create_publisher(Image, "stereo/depth", 1)
    for name in ("CONFIGURE", "ACTIVATE"):
        rig.until(rig.change_state(name).done)
    rig.wait_for_node()
    listen(rig).show(rig.header())
    rig.until(lambda: "stereo/depth" in rig.call(GenerateGrasps.Request(region=ON_BLOCK)).message)
    expected = generator.generate(RGB, BLOCK, camera=CAMERA).metric.joints_m[0]
    np.testing.assert_allclose(answer(rig, region_message(BLOCK))[0].joints, expected.ravel(), atol=1e-5)

    data = struct.pack("<iff", 0, 0, 0) + cv2.imencode(".png", DEPTH_MM)[1].tobytes()
    depths, header = rig.publisher(CompressedImage, "depth"), rig.header()
    depths.publish(CompressedImage(header=header, format="16UC1; compressedDepth png", data=array("B", data)))
    best, notes = answer_on(rig, header, None)
    assert (best.distance_source, notes) == (HandGrasp.DISTANCE_DEPTH, "")


def write_frame(folder, depth_mm):
    write_image(folder / "frame.png", RGB)
    cv2.imwrite(str(folder / "frame_depth.png"), depth_mm)
    (folder / "camera.json").write_text(json.dumps({"fx": 300, "fy": 300, "cx": 160, "cy": 120}))


def test_the_camera_player_plays_the_depth_and_the_intrinsics_beside_a_photo(start, tmp_path, generator):
    write_frame(tmp_path, 10 * DEPTH_MM)
    rig = start(parameters=PATIENT | {"depth_scale": 1e-4, "depth_tolerance_s": 0, "continuous": True})
    with node_process(
        executable_command("camera_player"),
        rig.get_namespace(),
        {"source": str(tmp_path / "frame.png"), "depth_scale": 1e-4},
    ):
        rig.targets.publish(region_message(BLOCK))
        rig.until(lambda: rig.newest and rig.newest.grasps[0].distance_source == HandGrasp.DISTANCE_DEPTH)
    expected = generator.generate(RGB, BLOCK, camera=CAMERA, depth=DEPTH_M).metric.joints_m[0]
    np.testing.assert_allclose(rig.newest.grasps[0].joints, expected.ravel(), atol=1e-4)


def stored_result(folder):
    stored = json.loads((next(folder.glob("*s.json"))).read_text())
    keypoints = np.reshape([hand["keypoints"] for hand in stored["annotations"]], (-1, 21, 3))[..., :2]
    joints_m = np.array([hand["joints_camera"] for hand in stored["annotations"]]).reshape(-1, 63)
    return keypoints, joints_m, stored["images"][0].get("notes", []), stored["annotations"][0]["seed"]


@pytest.mark.parametrize("fault", ["", "depth scale"])
def test_the_same_frame_as_a_file_in_a_bag_and_on_a_topic_gives_the_same_grasps_and_notes(rig, tmp_path, fault):
    header, depth_mm = rig.header(), DEPTH_MM * (10 if fault else 1)
    write_frame(tmp_path, depth_mm)
    messages = {
        "/camera_info": info_message(header),
        "/depth": image_message(header, depth_mm, "16UC1"),
        "/image": image_message(header, RGB),
    }
    with Writer(tmp_path / "bag", version=9) as bag:
        for topic, message in messages.items():
            kind = f"sensor_msgs/msg/{type(message).__name__}"
            bag.write(bag.add_connection(topic, kind, typestore=typestore()), 1, serialize_message(message))

    flags = ("--point", ON_BLOCK.x, ON_BLOCK.y, "--device", "cpu")
    run("generate", tmp_path / "bag", *flags, "--out", tmp_path / "of_bag")
    *of_bag, seed = stored_result(tmp_path / "of_bag")
    run("generate", tmp_path / "frame.png", *flags, "--seed", seed, "--out", tmp_path / "of_file")
    rig.set(seed=seed)
    answer_on(rig, rig.header(), depth_mm)
    of_topic = keypoints_of(rig.results[-1]), [each.joints for each in rig.results[-1].grasps], rig.notes[-1].notes
    rig.set(seed=0)

    assert (fault in "".join(of_bag[2]), bool(of_bag[2])) == (True, bool(fault))
    for keypoints, joints_m, notes in (stored_result(tmp_path / "of_file")[:3], of_topic):
        np.testing.assert_allclose(keypoints, of_bag[0], atol=0.01)
        np.testing.assert_allclose(joints_m, of_bag[1], atol=1e-4)
        assert list(notes) == of_bag[2]
