"""A robot's picks, the arm's reach and other frames. Most share one node, with a stand-in for tf2."""

import re
import shutil

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseArray, PoseStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from hand_grasp_gen import Reach, RobotHand, Target
from hand_grasp_gen.benchmarks.ros.clear_table import MAX_TRIES, attempts, clear_table, pick_of, table
from hand_grasp_gen.messages.picks import pick_messages
from hand_grasp_gen.ros.outputs import image_message, message_type
from hand_grasp_gen.ros.settings import NodeSettings
from hand_grasp_gen_msgs.msg import GraspNotes, HandGraspArray, PickArray, TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps
from node.rig import CAMERA, DEPTH_M, RETARGETING, RGB, ROBOT, URDF, info_message, keypoints_of, running

ON_BLOCK, ON_TABLE = TargetRegion(x=160.0, y=120.0), TargetRegion(x=50.0, y=190.0)
CAMERA_FROM_MAP = np.array([[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 1], [0, 0, 0, 1.0]])
INBOXES = {
    "grasps": HandGraspArray,
    "grasp_notes": GraspNotes,
    "picks": PickArray,
    "pick_poses": PoseArray,
    "wrist_pose": PoseStamped,
    "pick_markers": MarkerArray,
}


@pytest.fixture(scope="module")
def hand():
    return RobotHand(URDF, RETARGETING)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    own = {"robot_urdf": str(shutil.copy(URDF, folder)), "max_frame_age_s": 0, "target_timeout_s": 60}
    # A frame is named from the start, so that the node follows tf before the first image is taken.
    with running("/robot", folder, ROBOT | own | {"workspace_frame": "map"}, patched="tf2") as rig:
        rig.depths, rig.infos = rig.publisher(Image, "depth"), rig.publisher(CameraInfo, "camera_info")
        rig.got = {name: rig.inbox(kind, name) for name, kind in INBOXES.items()}
        rig.usual, rig.held = NodeSettings(**ROBOT | own).model_dump(), folder / "held"
        yield rig


@pytest.fixture
def rig(shared):
    changed = set()

    def using(**values):
        changed.update(values)
        for name, value in values.items():
            assert (answer := shared.set(**{name: value})).successful, answer.reason

    shared.using = using
    for inbox in shared.got.values():
        inbox.clear()
    yield shared
    shared.held.unlink(missing_ok=True)
    using(**{name: shared.usual[name] for name in sorted(changed)})


def click(rig, region=ON_BLOCK):
    header = rig.header()
    rig.infos.publish(info_message(header))
    rig.depths.publish(image_message(header, DEPTH_M, "32FC1"))
    rig.images.publish(image_message(header, RGB))
    rig.targets.publish(TargetRegion(header=header, x=region.x, y=region.y))
    return header


def answer(rig, topic, header):
    def found():
        return [message for message in rig.got[topic] if message.header.stamp == header.stamp]

    rig.until(found, topic)
    return found()[0]


def call(rig, header=None, region=ON_BLOCK, has_depth=True):
    header = header or rig.header()
    depth = image_message(header, DEPTH_M, "32FC1") if has_depth else Image()
    image, info = image_message(header, RGB), info_message(header)
    return rig.call(GenerateGrasps.Request(region=region, image=image, depth=depth, camera_info=info))


def on_block(generator, **options):
    return generator.generate(RGB, Target(160, 120), camera=CAMERA, depth=DEPTH_M, **options)


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def assert_same_picks(message, expected, frame_from_camera=None):
    moved, sound = np.eye(4) if frame_from_camera is None else frame_from_camera, expected[expected.is_sound]
    assert len(message.picks) == len(sound) > 0
    assert list(message.left_out) == expected.robot.flaws[~expected.is_sound].tolist()
    picks = [pick_of(each) for each in message.picks]
    np.testing.assert_allclose([each.grasp_quality for each in message.picks], sound.scores, atol=1e-4)
    np.testing.assert_allclose([each.base_pose for each in picks], moved @ sound.robot.base_poses, atol=1e-4)
    np.testing.assert_allclose([each.approach_m for each in picks], sound.robot.approach_m @ moved[:3, :3].T, atol=1e-4)
    for name in ("open_angles", "joint_angles", "closed_angles"):
        np.testing.assert_allclose([getattr(each, name) for each in picks], getattr(sound.robot, name), atol=1e-4)
    assert list(picks[0].joint_names) == list(sound.robot.joint_names)


def test_topic_service_and_python_give_the_same_picks(rig, generator, hand):
    header, expected = click(rig), on_block(generator, robot=hand)
    message, poses, grasps = (answer(rig, topic, header) for topic in ("picks", "pick_poses", "grasps"))
    assert_same_picks(message, expected)
    assert (message.header, poses.header, message.picks[0].grasp_pose.header) == (header,) * 3
    assert poses.poses == [pick.grasp_pose.pose for pick in message.picks]
    np.testing.assert_allclose(keypoints_of(grasps), on_block(generator).keypoints, atol=1e-2)
    np.testing.assert_allclose(
        keypoints_of(grasps)[message.grasp_rows], expected.keypoints[expected.is_sound], atol=1e-2
    )
    assert call(rig, header).picks == message

    best = message.picks[0]
    np.testing.assert_allclose(xyz(best.post_grasp_retreat.direction.vector), [0, 0, -1], atol=0.01)
    back, turn = best.post_place_retreat.direction, best.grasp_pose.pose.orientation
    turned = Rotation.from_quat([*xyz(turn), turn.w]).apply(xyz(back.vector))
    np.testing.assert_allclose(turned, -xyz(best.pre_grasp_approach.direction.vector), atol=1e-6)
    assert back.header.frame_id == "palm"

    rig.until(lambda: rig.got["pick_markers"])
    (solid,) = [marker for marker in rig.got["pick_markers"][-1].markers if marker.ns == "grasp"]
    vertices_m, faces = hand.mesh(expected.robot.base_poses[0], expected.robot.joint_angles[0])
    np.testing.assert_allclose([xyz(point) for point in solid.points], vertices_m[faces.ravel()], atol=1e-4)


def test_grasps_do_not_wait_for_their_own_picks_or_for_earlier_ones(rig):
    rig.held.touch()
    headers = []
    for _ in range(3):
        answer(rig, "grasps", header := click(rig))
        headers.append(header)
    assert rig.got["picks"] == []
    rig.held.unlink()
    answer(rig, "picks", headers[-1])
    assert [message.header for message in rig.got["picks"]] == headers


def test_a_standing_target_s_picks_skip_to_the_newest_frame(rig):
    rig.using(continuous=True)
    rig.held.touch()
    answer(rig, "grasps", click(rig))
    for _ in range(4):
        rig.depths.publish(image_message(header := rig.header(), DEPTH_M, "32FC1"))
        rig.images.publish(image_message(header, RGB))
        answer(rig, "grasps", header)
    rig.held.unlink()
    answer(rig, "picks", header)
    assert len(rig.got["picks"]) <= 3


def test_flawed_or_unmeasured_picks_give_no_pose_and_say_why(rig):
    header = click(rig, ON_TABLE)
    message = answer(rig, "picks", header)
    assert (message.picks, answer(rig, "pick_poses", header).poses, len(message.left_out)) == ([], [], 16)
    assert "16 no_object" in message.notes[-1]
    assert answer(rig, "grasp_notes", header).flaws == ["no_object"] * 16
    without_depth = call(rig, has_depth=False)
    rig.using(workspace_m=[2, 2, 2, 3, 3, 3])
    for response, cause in ((without_depth, "needs a camera, depth"), (call(rig), "out_of_reach")):
        assert (response.code, len(response.result.grasps), response.picks.picks) == (0, 16, [])
        assert cause in response.message
    assert rig.got["wrist_pose"] == []


def test_poses_are_in_the_output_frame_as_it_stood_at_the_image_s_stamp(rig, generator, hand):
    rig.using(output_frame="rail")
    header, camera_from_rail = click(rig), CAMERA_FROM_MAP.copy()
    camera_from_rail[0, 3] = header.stamp.nanosec / 1e9
    rail_from_camera, message = np.linalg.inv(camera_from_rail), answer(rig, "picks", header)
    assert_same_picks(message, on_block(generator, robot=hand), rail_from_camera)
    wrist, grasps, best = answer(rig, "wrist_pose", header), answer(rig, "grasps", header), message.picks[0]
    np.testing.assert_allclose(
        xyz(wrist.pose.position), (rail_from_camera @ [*grasps.grasps[0].joints[:3], 1])[:3], 1e-4
    )
    np.testing.assert_allclose(xyz(best.post_grasp_retreat.direction.vector), [0, 0, 1], atol=0.01)
    framed = (wrist, message, best.grasp_pose, best.pre_grasp_approach.direction, answer(rig, "pick_poses", header))
    assert ({each.header.frame_id for each in framed}, grasps.header) == ({"rail"}, header)


def test_the_direction_and_the_box_each_have_their_own_frame(rig, generator, hand):
    box_m = [-0.4, -0.3, 0.4, 0.4, 0.3, 0.9]
    rig.using(approach_direction="[0.5, 0, -1]", approach_frame="map", approach_cone_deg=15, workspace_frame="")
    expected = on_block(generator, robot=hand, reach=Reach((0.5, 0, 1), 15))
    assert_same_picks(call(rig).picks, expected)
    rig.using(approach_direction=[0.5, 0.2, 1.0], approach_frame="", workspace_m=box_m, workspace_frame="/map")
    expected = on_block(generator, robot=hand, reach=Reach((0.5, -0.2, -1), 15, box_m, CAMERA_FROM_MAP))
    assert_same_picks(call(rig).picks, expected)


@pytest.mark.parametrize("name", ["output_frame", "approach_frame", "workspace_frame"])
def test_a_failed_look_up_gives_grasps_a_note_and_no_pose(rig, name):
    rig.using(approach_direction="0 0 1", workspace_m="-9 -9 -9 9 9 9", **{name: "nowhere"})
    message = answer(rig, "picks", header := click(rig))
    assert (message.picks, answer(rig, "pick_poses", header).poses) == ([], [])
    assert "no transform from 'nowhere'" in message.notes[-1]
    assert len(answer(rig, "grasps", header).grasps) == 16
    notes = answer(rig, "grasp_notes", header)
    assert (notes.is_sound[0], notes.flaws[0]) == ((True, "") if name == "output_frame" else (False, "no_transform"))
    assert "no transform from 'nowhere'" in call(rig).message
    assert rig.got["wrist_pose"] == []


def test_an_image_without_a_stamp_takes_only_a_fixed_transform(rig):
    rig.using(output_frame="map")
    assert call(rig, Header(frame_id="camera")).picks.picks
    rig.using(output_frame="rail")
    response = call(rig, Header(frame_id="camera"))
    assert (response.picks.picks, "the image has no stamp" in response.message) == ([], True)


def test_a_bad_hand_or_reach_is_refused_with_its_reason_and_the_old_one_stays(rig, tmp_path):
    (broken := tmp_path / "broken.urdf").write_text(URDF.read_text()[:500])
    before = call(rig, header := rig.header()).picks
    for name, value, cause in (
        ("robot_urdf", "/nowhere/hand.urdf", "/nowhere/hand.urdf"),
        ("robot_urdf", str(broken), "broken.urdf"),
        ("robot_retargeting", "", "needs robot_retargeting"),
        ("robot_joint_order", ["elbow"], "joint order"),
        ("robot_score", str(broken), "broken.urdf"),
        ("approach_direction", "0 0 0", "must not be 0 0 0"),
        ("approach_direction", "down", "three finite numbers"),
        ("workspace_m", [1, 1, 1, 0, 0, 0], "first corner"),
        ("hand_length_m", 17.5, "hand_length_m"),
    ):
        refusal = rig.set(**{name: value})
        assert (refusal.successful, cause in refusal.reason) == (False, True), refusal.reason
    assert call(rig, header).picks == before


def test_the_joint_order_the_hand_s_length_the_fit_and_the_side_take_effect(rig, generator, hand):
    rig.using(robot_joint_order=hand.joint_names[::-1], hand_length_m=0.19)
    expected = on_block(generator, robot=RobotHand(URDF, RETARGETING, hand.joint_names[::-1]), hand_length_m=0.19)
    assert_same_picks(call(rig).picks, expected)
    response = call(rig, region=TargetRegion(x=160.0, y=120.0, side="left"))
    assert (response.result.grasps[0].region.side, "right hands" in response.message) == ("right", True)
    rig.using(fit=False)
    response, expected = call(rig), on_block(generator, hand_length_m=0.19, fit=False)
    np.testing.assert_allclose(keypoints_of(response.result), expected.keypoints, atol=1e-2)
    assert (response.picks.picks, "no picks" in response.message) == ([], True)


def test_an_object_without_picks_is_tried_a_few_times_and_then_left():
    scene = table(0)
    made = list(attempts(scene, URDF, lambda _: PickArray(notes=["no picks"])))
    assert (len(made), len(made[-1].scene_after.objects)) == (MAX_TRIES * len(scene.objects), len(scene.objects))


def test_a_hand_that_never_closes_takes_nothing_and_leaves_the_object_on_the_table(generator, hand):
    def without_closing(scene):
        grasps = generator.generate(scene.observation, Target(*scene.click_px), 2, robot=hand)
        picks = pick_messages(message_type, Header(), grasps, np.eye(4), "palm")
        for pick in picks:
            pick.grasp_posture.points = 2 * pick.pre_grasp_posture.points
        return PickArray(picks=picks)

    made = list(attempts(table(0).with_objects(table(0).objects[:1]), URDF, without_closing))
    assert [attempt.trial.outcome == "lifted" for attempt in made] == [False] * MAX_TRIES
    (left,) = made[-1].scene_after.objects
    assert left.corners_world_m[:, 2].min() == pytest.approx(0, abs=0.003)


def test_a_click_goes_through_the_real_node_and_its_pick_lifts_the_object(tmp_path, capsys):
    scene = table(0)
    clear_table(scene.with_objects(scene.objects[:1]), URDF, RETARGETING, tmp_path)
    assert re.search(r", lifted\n1 of 1 objects were taken", capsys.readouterr().out)
    assert cv2.VideoCapture(str(tmp_path / "picks.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 50
