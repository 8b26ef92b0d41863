import pickle
import re

import numpy as np
import pytest
import trimesh
from robots import RETARGETING, URDF, VARIANTS, Twin, variant
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from support import random_hands_m

from hand_grasp_gen import HandGraspError, Reach, RobotHand
from hand_grasp_gen.geometry.transforms import wrist_rotations
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.robot.shapes import covering_spheres
from hand_grasp_gen.robot.urdf import in_base_m


@pytest.mark.parametrize("name", VARIANTS)
def test_a_goal_pose_reaches_the_fingertips_and_keeps_the_palms_turn(tmp_path, name):
    hand = variant(tmp_path, name)
    assert hand.side == ("left" if name == "mirrored" else "right")
    hands_m, twin = random_hands_m(6) * [-1 if hand.side == "left" else 1, 1, 1], Twin(hand)
    for joints_m, wrist in zip(hands_m, wrist_rotations(hands_m, hand.side), strict=True):
        goal = hand.retarget(joints_m)
        pose = affine(Rotation.from_quat(goal.base_quaternion_xyzw).as_matrix(), goal.base_position_m)
        tips_m = twin.put(pose, goal.joint_angles).tips_m()
        np.testing.assert_allclose(hand.links_m(pose, goal.joint_angles)[[4, 8, 12]], tips_m, atol=1e-6)
        assert hand.fingertip_error_m(pose, goal.joint_angles, joints_m) == pytest.approx(goal.fingertip_error_m)
        assert goal.fingertip_error_m < 0.012
        palm = twin.data.body("palm").xmat.reshape(3, 3)
        assert Rotation.from_matrix(wrist.T @ palm).magnitude() < np.radians(30)


def test_joints_are_listed_depth_first_by_name_and_mimic_joints_follow(tmp_path):
    hand = variant(tmp_path, "five_coupled")
    fingers = ("index", "little", "middle", "ring", "thumb")
    assert hand.joint_names == [f"{finger}_{part}" for finger in fingers for part in ("spread", "base", "end")]
    angles = hand.retarget(random_hands_m(1)[0]).joint_angles.reshape(5, 3)
    np.testing.assert_allclose(angles[:, 2], 0.7 * angles[:, 1] + 0.4)


def test_joints_that_the_retargeting_file_leaves_out_are_held(tmp_path):
    (tmp_path / "a.yml").write_text(RETARGETING.read_text() + "  target_joint_names: [index_base, thumb_base]\n")
    hand = RobotHand(URDF, tmp_path / "a.yml")
    angles = hand.retarget(random_hands_m(1)[0]).joint_angles
    assert [hand.joint_names[joint] for joint in np.flatnonzero(angles)] == ["index_base", "thumb_base"]


@pytest.mark.parametrize("name", ["five_coupled", "sliding"])
def test_torques_are_the_slopes_of_the_pads_work(tmp_path, name):
    body, rng = variant(tmp_path, name).gripper.body, np.random.default_rng(0)
    angles, forces = rng.uniform(body.chain.lower, body.chain.upper), rng.normal(size=(len(body.pads), 3))
    moves_m = in_base_m(body.chain, angles + 1e-7 * np.eye(len(angles))) - in_base_m(body.chain, angles[None])
    torques = body.torques(np.eye(4)[None], angles[None], forces[None])[0]
    np.testing.assert_allclose(torques, (moves_m[:, body.pads] * forces).sum(-1).T / 1e-7, atol=1e-6)


@pytest.mark.parametrize("extents_m", [(0.02, 0.027, 0.054), (0.09, 0.1, 0.03), (0.12, 0.12, 0.2)])
def test_spheres_stay_near_their_shape(extents_m):
    error_m, box = max(extents_m) / 10, trimesh.creation.box(extents_m)
    spheres, surface_m = covering_spheres(box, error_m), trimesh.sample.sample_surface(box, 2000, seed=1)[0]
    assert (abs(spheres[:, :3]) + spheres[:, 3:] - np.divide(extents_m, 2)).max() < error_m
    assert np.quantile((cdist(surface_m, spheres[:, :3]) - spheres[:, 3]).min(1), 0.93) < error_m
    assert spheres[:, 3].max() < 0.04  # Or the obstacles' field, which levels off there, would always hit them.


def test_meshes_are_found_in_installed_packages_and_only_picks_need_them(tmp_path, monkeypatch):
    mesh = '<mesh filename="package://hands/tip.stl" scale="0.001 0.001 0.001"/>'
    (tmp_path / "a.urdf").write_text(URDF.read_text().replace('<sphere radius="0.01"/>', mesh))
    hand = RobotHand(tmp_path / "a.urdf", RETARGETING)
    assert hand.retarget(random_hands_m(1)[0]).fingertip_error_m < 0.01
    with pytest.raises(HandGraspError, match=r"tip\.stl does not exist"):
        hand.prepare()
    (tmp_path / "ros/share/hands").mkdir(parents=True)
    trimesh.creation.icosphere(2, 12).export(tmp_path / "ros/share/hands/tip.stl")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"))
    hand.prepare()
    body = pickle.loads(pickle.dumps(hand)).gripper.body
    np.testing.assert_allclose(body.chain.radii_m[body.pads], 0.012, atol=0.001)


@pytest.mark.parametrize(
    ("pattern", "text", "message"),
    [
        ("</robot>", "", "cannot read the URDF"),
        ('<robot name="small_hand">', '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:include/>', "xacro"),
        ('type="fixed"', 'type="floating"', "is floating"),
        ("<limit .*?/>", "", "has no <limit>"),
        ('lower="0"', 'lower="2"', "lower limit above"),
        ('xyz="0 1 0"', 'xyz="0 0 0"', "axis of 0 0 0"),
        ('xyz="0 1 0"', 'xyz="0 nan 0"', "finite numbers"),
        ('<child link="forearm"/>', '<child link="elbow"/>', "elbow, which does not exist"),
        ('<link name="palm">', '<link name="loose"/><link name="palm">', "one tree"),
        ('"index_end" ', '"index_base" ', "a name of its own"),
        ('(<child link="index_end_link"/>)', r'\1<mimic joint="index_end"/>', "in a circle"),
        ('(<child link="index_end_link"/>)', r'\1<mimic joint="wrist"/>', "no moving joint"),
        ("ring_tip", "fourth_tip", "does not fit.*ring_tip"),
        ("0 0 0.093", "0 0 93", "must be metres"),
        ('radius="0.022"', 'radius="22"', "forearm.*to metres"),
        ("(?s)<collision>.*?</collision>", "", "<collision> shapes"),
        ('0.022 0.02 0.022" rpy="0 -1.2', '0 0.2 -0.2" rpy="0 -3', "cannot oppose"),
    ],
)
def test_a_bad_urdf_gets_one_clear_message(tmp_path, pattern, text, message):
    (tmp_path / "a.urdf").write_text(re.sub(pattern, text, URDF.read_text()))
    with pytest.raises(HandGraspError, match=message):
        RobotHand(tmp_path / "a.urdf", RETARGETING).prepare()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("type: vector", "type position"),
        ("type: position", "target_link_names"),
        ("type: position, target_link_names: [thumb_tip, index_tip], target_link_human_indices: [4]", "for each link"),
        ("type: position, target_link_names: [thumb_tip, index_tip], target_link_human_indices: [4, 8]", "two fingers"),
    ],
)
def test_a_bad_retargeting_file_gets_one_clear_message(tmp_path, settings, message):
    (tmp_path / "a.yml").write_text(f"retargeting: {{{settings}}}")
    with pytest.raises(HandGraspError, match=message):
        RobotHand(URDF, tmp_path / "a.yml").prepare()


@pytest.mark.parametrize(
    "path", [URDF, URDF.with_name("absent"), "hand_grasp_gen/models/shipped/lift_score.safetensors"]
)
def test_another_file_is_no_pick_score(path):
    with pytest.raises(HandGraspError, match="pick score"):
        RobotHand(URDF, RETARGETING, score=URDF.parents[2] / path).prepare()


@pytest.mark.parametrize("cone_deg", [0, 30, 120, 180])
def test_the_nearest_direction_in_a_cone(cone_deg):
    turn = Rotation.random(random_state=0)
    reach, axis = (
        Reach((0, 0, 5), cone_deg, camera_from_frame=affine(turn.as_matrix(), [1, 2, 3])),
        turn.apply([0, 0, 1]),
    )
    directions = np.vstack([unit(np.random.default_rng(0).normal(size=(50, 3))), axis, -axis])
    nearest, before = reach.nearest(directions), np.arccos((directions @ axis).clip(-1, 1))
    np.testing.assert_allclose(nearest @ axis, np.cos(before.clip(max=np.radians(cone_deg))), atol=1e-5)
    np.testing.assert_allclose(
        (nearest * directions).sum(1), np.cos((before - np.radians(cone_deg)).clip(0)), atol=1e-5
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"direction": (0, 0, 0)},
        {"direction": (0, 1)},
        {"direction": "down"},
        {"cone_deg": -1},
        {"cone_deg": np.nan},
        {"box_m": (0, 0, 0, 1, 1, -1)},
        {"camera_from_frame": 2 * np.eye(4)},
    ],
)
def test_a_bad_reach_is_refused(arguments):
    with pytest.raises(HandGraspError):
        Reach(**arguments)
