import json

import cv2
import numpy as np
import pytest
from robots import FLAGS, RETARGETING, URDF, VARIANTS, Twin, variant
from rooms import BLOCK, FURNITURE, Room
from scipy.spatial.transform import Rotation
from support import refusal, run

from hand_grasp_gen import HandGraspError, Reach, Request, RobotHand, Target
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.images.photos import write_depth
from hand_grasp_gen.simulation.robot import Pick, lift_robot
from hand_grasp_gen.simulation.scenes import staged_scene
from hand_grasp_gen.simulation.stored_trials import read_trials

NEIGHBOUR, TOWER = [[0.07, -0.03, 0], [0.12, 0.03, 0.06]], [[-0.025, -0.025, 0], [0.025, 0.025, 0.16]]


@pytest.fixture(scope="module")
def hand():
    return RobotHand(URDF, RETARGETING)


@pytest.fixture(scope="module")
def room():
    return Room([BLOCK, NEIGHBOUR])


@pytest.mark.parametrize("name", VARIANTS)
def test_sound_picks_come_in_free_and_follow_their_grasps(generator, room, tmp_path, name):
    hand = variant(tmp_path, name)
    grasps = generator.generate(room.observation, room.click(), robot=hand)
    assert (len(grasps), grasps.side) == (16, hand.side)
    assert (np.diff(grasps.scores) <= 0).all()
    assert grasps.is_sound[:8].all()
    grasps, twin, misses = grasps[grasps.is_sound], Twin(hand, [BLOCK, NEIGHBOUR, *FURNITURE["table"]]), []
    for row, joints_m in enumerate(room.in_world(grasps.metric.joints_m)):
        pick = Pick.of(grasps.robot, row)
        assert 0.08 <= np.linalg.norm(pick.approach_m) <= 0.3
        for share in np.linspace(1, 0, 11):
            pose = pick.base_pose.copy()
            pose[:3, 3] -= share * pick.approach_m
            assert twin.put(room.world_from_camera @ pose, pick.open_angles).overlap_m() < 0.006
        pose = room.world_from_camera @ pick.base_pose
        postures = (pick.open_angles, pick.joint_angles, pick.closed_angles)
        tips_m = np.array([*(twin.put(pose, angles).tips_m() for angles in postures), joints_m[[4, 8, 12]]])
        lines_m, middles_m = tips_m[:, 1:].mean(1) - tips_m[:, 0], (tips_m[:, 1:].mean(1) + tips_m[:, 0]) / 2
        assert (np.diff(lines_m[:3] @ unit(lines_m[1])) < 0).all()
        misses.append([np.linalg.norm(middles_m[1] - middles_m[3]), np.arccos(unit(lines_m[1]) @ unit(lines_m[3]))])
    assert (np.median(misses, axis=0) < [0.025, np.radians(30)]).all()


@pytest.mark.parametrize("name", ["plain", "mirrored", "five_coupled", "three"])
def test_first_picks_lift(generator, tmp_path, name):
    hand, lifted = variant(tmp_path, name), 0
    for scene in (staged_scene(seed, "apart") for seed in range(6)):
        grasps = generator.generate(scene.observation, Target(*scene.click_px), robot=hand)
        lifted += lift_robot(scene, hand.urdf, Pick.of(grasps.robot)) == "lifted"
    assert lifted >= 4


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 1, 0), (-1, -1, 0), (0, 0, -1)])
def test_a_cone_steers_the_picks(generator, hand, direction):
    room = Room([TOWER])
    reach = Reach(direction, 25, camera_from_frame=np.linalg.inv(room.world_from_camera))
    grasps = generator.generate(room.observation, room.click(), robot=hand, reach=reach)
    cosines = unit(grasps.robot.approach_m @ room.world_from_camera[:3, :3].T) @ unit(np.array(direction))
    assert (len(grasps), cosines.min() > np.cos(np.radians(25))) == (16, True)
    assert grasps.is_sound.sum() >= 12


# Toward the tower's faces: a hand that holds two of them cannot also point at an edge.
@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, 0, -1)])
def test_a_cone_steers_the_human_hands(generator, direction):
    room = Room([TOWER])
    reach = Reach(direction, 25, camera_from_frame=np.linalg.inv(room.world_from_camera))
    humans = generator.generate(room.observation, room.click(), reach=reach)
    joints_m = room.in_world(humans[humans.is_sound].metric.joints_m)
    assert len(joints_m) >= 8
    assert (unit(joints_m[:, [4, 8]].mean(1) - joints_m[:, [1, 5]].mean(1)) @ unit(np.array(direction))).min() > 0.6


@pytest.mark.parametrize("box_m", [[[-1, -1, 0], [-0.03, 1, 1]], [[-1, 0.03, 0], [1, 1, 1]]])
def test_the_base_stays_in_the_workspace(generator, hand, box_m):
    room = Room()
    reach = Reach(box_m=box_m, camera_from_frame=np.linalg.inv(room.world_from_camera))
    grasps = generator.generate(room.observation, room.click(), robot=hand, reach=reach)
    picks = grasps[grasps.is_sound].robot
    places_m = room.in_world(np.vstack([picks.base_poses[:, :3, 3], picks.base_poses[:, :3, 3] - picks.approach_m]))
    assert len(picks) >= 12
    assert ((box_m[0] <= places_m) & (places_m <= box_m[1])).all()


@pytest.mark.parametrize(
    ("point_m", "reach", "flaw"),
    [
        ((0, -0.03, 0.06), Reach(box_m=(2, 2, 2, 3, 3, 3)), "out_of_reach"),
        ((-0.2, -0.1, 0), None, "no_object"),
        ((-0.2, -0.1, 0), Reach((0, 0, 1)), "no_object"),
    ],
)
def test_picks_that_cannot_work_are_flagged_and_score_low(generator, hand, room, point_m, reach, flaw):
    grasps = generator.generate(room.observation, room.click(point_m), 5, robot=hand, reach=reach)
    assert grasps.robot.flaws.tolist() == [flaw] * 5
    assert not grasps.is_sound.any()
    assert grasps.scores.max() <= 0.3
    assert np.isfinite(grasps.robot.base_poses).all()


def test_no_pick_comes_up_through_the_table(generator, hand, room):
    reach = Reach((0, 0, 1), 10, camera_from_frame=np.linalg.inv(room.world_from_camera))
    assert not generator.generate(room.observation, room.click(), robot=hand, reach=reach).is_sound.any()


def test_without_depth_there_is_a_note_and_no_pick(generator, hand, room):
    grasps = generator.generate(room.rgb, room.click(), camera=room.matrix, robot=hand, reach=Reach((0, 0, 1)))
    assert grasps.robot is None
    assert [note.partition(":")[0] for note in grasps.notes] == [
        "the arm's reach is not applied",
        "the robot has no picks",
    ]
    for arguments in ({"robot": hand, "side": "left"}, {"robot": URDF}, {"reach": (0, 0, 1)}):
        with pytest.raises(HandGraspError):
            generator.generate(room.observation, room.click(), **arguments)


def test_the_human_grasps_come_first_and_min_score_is_then_the_robots(generator, hand, room):
    humans = generator.generate(room.observation, room.click())
    whole = generator.generate(room.observation, room.click(), robot=hand)
    first, _ = generator.generate_in_steps(Request(room.observation, room.click(), robot=hand))
    np.testing.assert_array_equal(first.metric.joints_m, humans.metric.joints_m)
    assert first.robot is None
    kept = generator.generate(room.observation, room.click(), robot=hand, min_score=whole.scores[4])
    np.testing.assert_array_equal(kept.robot.base_poses, whole[whole.scores >= whole.scores[4]].robot.base_poses)


@pytest.mark.parametrize(
    ("source", "is_float", "kind"), [("", True, "mask"), ("", False, "point"), ("a.png", True, "mask")]
)
def test_export_gives_the_picks_that_generate_gives(tmp_path, source, is_float, kind):
    room, folder = Room([BLOCK, NEIGHBOUR], faults=1), tmp_path / "in"
    folder.mkdir()
    cv2.imwrite(str(folder / "a.png"), room.rgb)
    cv2.imwrite(str(tmp_path / "mask.png"), (room.labels == 1) * np.uint8(255))
    if is_float:
        np.save(folder / "a_depth.npy", room.depth_m * np.float32(1.0004))
    else:
        write_depth(folder / "a_depth.png", room.depth_m)
    (folder / "camera.json").write_text(json.dumps({"fx": 560, "fy": 560, "cx": 319.5, "cy": 239.5}))
    where = ("--mask", tmp_path / "mask.png") if kind == "mask" else ("--point", room.click().x, room.click().y)
    question = (folder / source, *where, "--approach", 0, 0.6, 0.8, "--cone", 40)
    run("generate", *question, "--out", tmp_path / "humans")
    run("generate", *question, *FLAGS, "--out", tmp_path / "picks")
    name = "grasps.json" if source else ""
    run("export", "robot", tmp_path / "humans" / name, *FLAGS, "--best", 5, "--out", tmp_path / "out")
    (picture,), arrays = read_pictures(tmp_path / "picks" / name), np.load(tmp_path / "out/robot_grasps.npz")
    assert picture.depth.endswith(".npy" if is_float else ".png")
    assert arrays["pick_flaw"].tolist() == ["none"] * 5
    np.testing.assert_allclose(arrays["pick_score"], [hand.score for hand in picture.hands[:5]], atol=1e-4)
    for row, joints_m in enumerate(arrays["joints_camera"]):
        pick = min(picture.hands, key=lambda hand: abs(hand.joints_camera - joints_m).max()).pick
        assert pick.joint_names == arrays["joint_names"].tolist()
        for field in ("approach_m", "open_angles", "joint_angles", "closed_angles"):
            np.testing.assert_allclose(arrays[field][row], getattr(pick, field), atol=1e-3)
        turn = Rotation.from_quat(arrays["base_quaternion_xyzw"][row]).as_matrix()
        np.testing.assert_allclose(np.c_[turn, arrays["base_position_m"][row]], pick.base_pose[:3], atol=1e-3)
    if source:  # A hand without shapes still gets its goal poses.
        (tmp_path / "bare.urdf").write_text(URDF.read_text().replace("collision", "visual"))
        run(
            "export",
            "robot",
            tmp_path / "humans" / name,
            *FLAGS,
            "--urdf",
            tmp_path / "bare.urdf",
            "--out",
            tmp_path / "bare",
        )
        assert set(np.load(tmp_path / "bare/robot_grasps.npz")["pick_flaw"]) == {"not_fitted"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [(FLAGS[:2], "both --urdf and --retargeting"), (("--cone", 5), "--approach"), (("--approach", 0, 0, 0), "0 0 0")],
)
def test_half_given_flags_are_refused(capsys, tmp_path, flags, message):
    photo = URDF.parents[2] / "resource/table.jpg"
    assert message in refusal(capsys, "generate", photo, "--point", 395, 310, *flags, "--out", tmp_path)


def test_simulate_tries_picks_from_the_side(tmp_path, capsys):
    flags = ("--count", 2, "--best", 2, "--kinds", "apart", "--workers", 1, "--from-the-side")
    run("simulate", *FLAGS, *flags, "--out", tmp_path)
    assert "from the human grip" in capsys.readouterr().out
    trials = list(read_trials(tmp_path))
    assert [trial.outcome for trial in trials].count("lifted") >= 2
    for trial in trials:
        scene = staged_scene(trial.scene_seed, trial.kind)
        assert scene.objects[0].corners_world_m[:, 2].max() > 0.1
        assert abs(scene.world_from_camera[2, :3] @ unit(np.array(trial.pick.approach_m))) < np.sin(np.radians(30))


def test_calibrate_adjusts_the_score_for_a_hand(generator, hand, room, tmp_path, monkeypatch):
    monkeypatch.setattr("hand_grasp_gen.simulation.robot_lessons._PICKS_PER_SCENE", 2)
    run("calibrate", *FLAGS, "--count", 20, "--workers", 1, "--device", "cpu", "--out", tmp_path)
    own = RobotHand(URDF, RETARGETING, score=tmp_path / "pick_score.safetensors")
    before, after = (generator.generate(room.observation, room.click(), robot=robot).scores for robot in (hand, own))
    assert before.tolist() != after.tolist()
    for (shipped, _), (adjusted, _) in zip(hand.score.layers, own.score.layers, strict=True):
        assert np.corrcoef(shipped.ravel(), adjusted.ravel())[0, 1] > 0.9
