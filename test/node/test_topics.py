from array import array

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from support import REGION, write_video
from visualization_msgs.msg import MarkerArray

from hand_grasp_gen import Target
from hand_grasp_gen.benchmarks.ros.client import executable_command, node_process, spin_until
from hand_grasp_gen.geometry.targets import as_target
from hand_grasp_gen.images.encodings import decode_image
from hand_grasp_gen.images.photos import encode_image, write_image
from hand_grasp_gen.memory import resident_mb
from hand_grasp_gen.ros import outputs
from hand_grasp_gen.ros.camera_feed import CameraFeed
from hand_grasp_gen.ros.camera_player import camera_info_message
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen.ros.sampling import Result
from hand_grasp_gen.scene.observation import Observation
from hand_grasp_gen_msgs.msg import HandGrasp, HandGraspArray, TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps
from node.rig import BLOCK, RGB, keypoints_of, region_message

Response = GenerateGrasps.Response
CONTINUOUS = {"continuous": True}


def test_two_nodes_serve_a_reliable_and_a_best_effort_camera(start, generator, photo):
    rigs = [
        start(reliable=reliable, parameters=CONTINUOUS | {"seed": seed}) for seed, reliable in enumerate((True, False))
    ]
    for seed, rig in enumerate(rigs):
        rig.targets.publish(region_message(REGION))
        expected = generator.generate(photo, REGION, seed=seed).keypoints.astype(np.float32)
        np.testing.assert_array_equal(keypoints_of(rig.result_on(photo)), expected)
        rig.until(lambda rig=rig: int(rig.diagnostics.get("results", 0)))
        assert (rig.diagnostics["device"], float(rig.diagnostics["latency_ms"]) > 0) == (generator.device, True)


def test_silence_a_forced_mismatch_and_a_wrong_type_are_explained(start):
    rig = start(wait=False, reliable=False)
    namespace = rig.get_namespace()
    number = int(namespace.rpartition("_")[2]) + 1
    override = {f"qos_overrides./test_{number}/image.subscription.reliability": "reliable"}
    forced = start(wait=False, reliable=False, parameters=override)
    mistyped = start(wait=False, image_type=CompressedImage)
    rig.logs(f"nothing arrives on image ({namespace}/image), which has 1 publishers")
    rig.logs(f"target_region ({namespace}/target_region), which has 1 publishers")
    rig.until(lambda: "nothing arrives" in rig.diagnostics.get("message", ""))
    forced.logs(f"/test_{number}/image", "RELIABILITY")
    mistyped.logs("CompressedImage", "set the parameter `compressed`")


def test_one_target_gives_one_result_and_bad_frames_do_not_use_it_up(start):
    rig = start(parameters={"target_timeout_s": 60})
    rig.targets.publish(region_message(BLOCK))
    for message, said in (
        (Image(width=50, height=40, step=160, encoding="rgb8", data=array("B", bytes(6240))), "needs 6400"),
        (image_message(Header(), RGB, "foo"), "unknown image encoding 'foo'"),
    ):
        message.header = rig.header()
        rig.images.publish(message)
        rig.logs(said)
    rig.stream(RGB, 1.0, rate_hz=10)
    rig.until(lambda: rig.newest)
    assert len(rig.delays_ms) == 1
    rig.set(continuous=True)
    rig.targets.publish(region_message(BLOCK))
    rig.result_on(RGB)
    rig.targets.publish(TargetRegion(clear=True))
    rig.idle(1.0)
    rig.stream(RGB, 0.5)
    assert rig.delays_ms == []
    rig.targets.publish(TargetRegion(x=float("inf")))
    rig.logs("a target is dropped", "finite")


def test_compressed_frames(start):
    rig = start(parameters=CONTINUOUS | {"compressed": True}, image_type=CompressedImage)
    overlays, jpeg = rig.inbox(Image, "overlay"), encode_image(np.full((240, 320, 3), (255, 0, 0), np.uint8), ".jpg")
    rig.targets.publish(region_message(BLOCK))
    rig.images.publish(CompressedImage(header=rig.header(), data=array("B", jpeg[:20])))
    rig.logs("the compressed frame of 20 bytes")
    rig.result_on(CompressedImage(format="rgb8; jpeg compressed bgr8", data=array("B", jpeg)))
    rig.until(lambda: overlays)
    assert abs(decode_image(overlays[0])[0, 0].astype(int) - [255, 0, 0]).max() < 4
    rig.destroy_publisher(rig.images)
    assert rig.set(compressed=False).successful
    rig.images = rig.publisher(Image, "image")
    assert len(rig.result_on(RGB).grasps) == 16


def test_a_slow_sampler_takes_the_newest_frame_and_labels_everything_with_it(start):
    rig = start(patched="slow", parameters=CONTINUOUS)
    overlays, markers = rig.inbox(Image, "overlay"), rig.inbox(MarkerArray, "markers")
    results, sent = [], []
    rig.create_subscription(HandGraspArray, "grasps", lambda m: results.append((m, len(sent))), 10)
    rig.targets.publish(region_message(BLOCK))

    def publish():
        header = Header(stamp=rig.header().stamp, frame_id=str(len(sent)))
        rig.images.publish(image_message(header, np.full((480, 640, 3), len(sent) % 256, np.uint8)))
        sent.append(header)

    rig.create_timer(1 / 30, publish)
    rig.until(lambda: len(results) >= 3)
    early_mb = resident_mb(rig.process.pid)
    rig.until(lambda: len(results) >= 9 and int(rig.diagnostics.get("dropped_frames", 0)) > 30)
    assert resident_mb(rig.process.pid) - early_mb < 30
    for (_, sent_before), (later, _) in zip(results, results[2:], strict=False):
        assert int(later.header.frame_id) >= sent_before  # A queue would fall further behind with every run.
    headers = [message.header for message, _ in results]
    assert all(header == sent[int(header.frame_id)] for header in headers)
    assert (overlays[-2].header in headers, markers[-2].markers[0].header in headers) == (True, True)
    assert decode_image(overlays[-2])[-1, -1, 0] == int(overlays[-2].header.frame_id) % 256


def test_odd_stamps_give_results_and_stale_frames_their_age(start):
    rig = start(parameters=CONTINUOUS | {"use_sim_time": True})
    clock = rig.publisher(Clock, "/clock")
    rig.targets.publish(region_message(BLOCK))
    for now_s, stamp_s in ((100, 100), (100, 0), (110, 110), (100, 101), (10**8, 7)):
        clock.publish(Clock(clock=Time(sec=now_s)))
        rig.idle(0.3)
        for nanosecond in range(100):
            stamp = Time(sec=stamp_s, nanosec=nanosecond * bool(stamp_s))
            rig.images.publish(image_message(Header(stamp=stamp), RGB))
            rig.idle(0.1)
            if rig.newest and rig.newest.header.stamp.sec == stamp_s:
                break
        assert rig.newest.header.stamp.sec == stamp_s
    rig.images.publish(image_message(Header(stamp=Time(sec=10**8 - 10)), RGB))
    rig.logs("the newest frame is 10.0 s old")
    response = rig.call(GenerateGrasps.Request(region=region_message(BLOCK)))
    assert (response.code, "10.0 s old" in response.message) == (Response.NO_FRAME, True)

    rig.show(Header(stamp=Time(sec=10**8)))
    for now_s in (5, 10**8):  # The simulation is reset, and then comes to the frame's time again.
        clock.publish(Clock(clock=Time(sec=now_s)))
        rig.idle(0.3)
        rig.until(lambda: rig.call(GenerateGrasps.Request(region=region_message(BLOCK))).code == Response.NO_FRAME)


def test_clicks_from_each_viewer(start, generator):
    rig = start(patched="tf2", parameters=CONTINUOUS)
    info = camera_info_message(rig.header(), 320, 240)
    infos, clicks = rig.publisher(CameraInfo, "camera_info"), rig.publisher(PointStamped, "clicked_point")
    focal_px = info.k[0]
    in_map = Point(x=(150 - 159.5) / focal_px * 0.6, y=-(130 - 119.5) / focal_px * 0.6, z=0.4)
    in_camera = Point(x=(140 - 159.5) / focal_px * 0.6, y=(125 - 119.5) / focal_px * 0.6, z=0.6)
    clicks.publish(PointStamped(header=Header(frame_id="map"), point=in_map))
    rig.images.publish(image_message(rig.header(), RGB))
    rig.logs("a point in metres needs camera_info")
    for publisher, message, pixel in (
        (clicks, PointStamped(header=Header(frame_id="map"), point=in_map), (150, 130)),
        (clicks, PointStamped(header=rig.header(), point=in_camera), (140, 125)),
        (rig.publisher(Point, "target_pixel"), Point(x=160.0, y=120.0), (160, 120)),
        (rig.publisher(PointStamped, "target_pixel_stamped"), PointStamped(point=Point(x=170.0, y=110.0)), (170, 110)),
    ):
        publisher.publish(message)
        expected = generator.generate(RGB, Target(*pixel)).keypoints
        np.testing.assert_allclose(keypoints_of(rig.result_on(RGB, (infos, info))), expected, atol=0.05)
    clicks.publish(PointStamped(header=Header(frame_id="moon"), point=in_map))
    rig.images.publish(image_message(rig.header(), RGB))
    rig.logs("no transform from 'moon' to 'camera_optical_frame'")


def test_the_camera_player_feeds_the_node_over_and_over(start, tmp_path):
    write_image(tmp_path / "photos/a.png", RGB)
    write_video(tmp_path / "clip.avi", [RGB] * 3)
    rig = start(parameters=CONTINUOUS)
    rig.targets.publish(region_message(BLOCK))
    for source in ("photos", "clip.avi"):
        parameters = {"source": str(tmp_path / source), "frame_id": source}
        with node_process(executable_command("camera_player"), rig.get_namespace(), parameters) as player:
            rig.until(lambda source=source: rig.newest and rig.newest.header.frame_id == source)
            rig.delays_ms.clear()
            rig.until(lambda: len(rig.delays_ms) > 4)
            rig.until(lambda: rig.newest.grasps[0].distance_source == HandGrasp.DISTANCE_HAND_SIZE)
        assert player.returncode == 0


def test_nothing_is_drawn_while_nobody_subscribes(generator, monkeypatch):
    drawn, node = [], Node("unwatched", namespace="/unwatched")
    monkeypatch.setattr(outputs, "draw_overlay", lambda seen, *_: drawn.append(seen.size_px) or seen.rgb)
    monkeypatch.setattr(outputs, "hand_markers", lambda *_: drawn.append("markers") or MarkerArray())
    grasps = generator.generate(RGB, BLOCK)
    result = Result(Header(), Observation(RGB), as_target(BLOCK), grasps, None, "", lambda: grasps)
    publishers = outputs.Outputs(node)
    publishers.show(result)
    assert drawn == []
    node.create_subscription(Image, "overlay", lambda _: None, 1)
    spin_until(node, lambda: publishers.show(result) or drawn, "an overlay")
    assert drawn == [(320, 240)]
    node.destroy_node()


@pytest.mark.parametrize(("max_age_s", "kept_s"), [(0, 2), (0.5, 0.5), (3, 3)])
def test_frames_are_kept_only_while_they_could_be_used(max_age_s, kept_s):
    feed = CameraFeed()
    for tenth in range(51):
        feed.add_image(Image(header=Header(stamp=Time(sec=tenth))), tenth * 10**8, max_age_s)
    assert feed.nearest_frame(0).message.header.stamp.sec == 50 - 10 * kept_s
