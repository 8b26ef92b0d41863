"""Which frame a target meets, and what becomes of one that meets none. These share one node."""

import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from hand_grasp_gen import Region
from hand_grasp_gen.ros.goals import MAX_WAITING_TARGETS
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen_msgs.msg import GraspNotes, HandGraspArray, TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps
from node.rig import BLOCK, RGB, info_message, keypoints_of, region_message, running, seconds_later


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running("/targets", tmp_path_factory.mktemp("node"), {"count": 2}, patched="numbering") as rig:
        rig.results, rig.notes = rig.inbox(HandGraspArray, "grasps"), rig.inbox(GraspNotes, "grasp_notes")
        yield rig


@pytest.fixture
def rig(shared):
    shared.set(max_frame_age_s=60)
    shared.set(target_timeout_s=60)
    shared.results.clear()
    shared.notes.clear()
    return shared


def test_a_target_that_meets_no_frame_in_time_never_fires(start):
    rig = start()
    rig.targets.publish(region_message(BLOCK))
    rig.logs("a target is dropped: it expired", "nothing arrives on image")
    rig.show(rig.header())
    rig.until(lambda: rig.counted("dropped_targets") == 1)
    assert rig.newest is None


def test_targets_sent_together_each_get_a_result_on_one_observation(rig):
    rig.show(rig.header())
    for x in range(150, 155):
        rig.targets.publish(region_message(Region(x, 120, 39, 0)))
    rig.until(lambda: len(rig.results) == len(rig.notes) == 5)
    assert [result.grasps[0].region.x for result in rig.results] == [150, 151, 152, 153, 154]
    assert len({tuple(each.notes) for each in rig.notes}) == 1
    rig.show(rig.header())
    rig.targets.publish(region_message(BLOCK))
    rig.until(lambda: len(rig.notes) == 6)
    assert rig.notes[5].notes != rig.notes[0].notes


def test_a_detector_s_box_meets_its_own_image_whether_it_comes_late_or_early(rig, generator):
    headers = [seconds_later(now, 0.2 * step) for now in [rig.header()] for step in range(1, 5)]
    images = [np.roll(RGB, 10 * step, axis=1) for step in range(4)]
    rig.targets.publish(region_message(BLOCK, header=headers[2]))
    for header, rgb in zip(headers, images, strict=True):
        rig.show(header, rgb)
    rig.targets.publish(region_message(BLOCK, header=headers[0]))
    rig.until(lambda: len(rig.results) == 2)
    rig.publisher(PointStamped, "target_pixel_stamped").publish(
        PointStamped(header=seconds_later(headers[1], 0.01), point=Point(x=160.0, y=120.0))
    )
    rig.until(lambda: len(rig.results) == 3)
    assert [result.header for result in rig.results] == [headers[2], headers[0], headers[1]]
    expected = generator.generate(images[0], BLOCK, 2).keypoints
    np.testing.assert_allclose(keypoints_of(rig.results[1]), expected, atol=1e-3)
    response = rig.call(GenerateGrasps.Request(region=region_message(BLOCK, header=headers[0])))
    assert (response.result.header, list(response.result.grasps)) == (headers[0], list(rig.results[1].grasps))


def test_a_target_for_another_camera_or_an_unseen_moment_is_dropped(rig):
    rig.show(header := rig.header())
    for own, said in (
        (Header(stamp=header.stamp, frame_id="other_camera"), "'other_camera'"),
        (seconds_later(header, -3600), "no recent image has its stamp"),
    ):
        rig.targets.publish(region_message(BLOCK, header=own))
        rig.logs("a target is dropped", said)
    rig.targets.publish(TargetRegion())
    rig.logs("a target is dropped", "empty")
    assert rig.results == []


def test_a_flood_of_targets_is_answered_or_counted(start):
    rig, sent = start(parameters={"count": 1, "target_timeout_s": 60, "max_frame_age_s": 0}), MAX_WAITING_TARGETS + 8
    results, targets = rig.inbox(HandGraspArray, "grasps"), rig.publisher(TargetRegion, "target_region", sent)
    for x in range(sent):
        targets.publish(region_message(Region(100 + x, 120, 39, 0)))
    rig.until(lambda: rig.counted("dropped_targets") == 8)
    rig.images.publish(image_message(rig.header(), RGB))
    rig.until(lambda: len(results) == MAX_WAITING_TARGETS)
    assert [result.grasps[0].region.x for result in results] == list(range(108, 100 + sent))


def test_with_continuous_a_stamped_target_meets_its_own_image_and_then_each_new_one(rig):
    rig.set(continuous=True)
    rig.show(own := seconds_later(rig.header(), -0.1))
    rig.show(newer := rig.header())
    rig.targets.publish(region_message(BLOCK, header=own))
    rig.until(lambda: len(rig.results) == 2)
    rig.set(continuous=False)
    rig.show(rig.header())
    assert [result.header for result in rig.results] == [own, newer]


def test_the_first_click_in_metres_outlasts_the_start_of_the_tf_listener(start):
    rig = start(patched="tf2", parameters={"target_timeout_s": 60, "max_frame_age_s": 0})
    infos = rig.publisher(CameraInfo, "camera_info")
    infos.publish(info_message(rig.header()))
    rig.show(rig.header())
    click = PointStamped(header=Header(stamp=rig.header().stamp, frame_id="map"), point=Point(z=0.47))
    rig.publisher(PointStamped, "clicked_point").publish(click)
    rig.logs("no transform from 'map'")
    rig.images.publish(image_message(header := rig.header(), RGB))
    rig.until(lambda: rig.newest)
    assert rig.newest.header == header
