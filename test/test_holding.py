import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from rooms import BLOCK, FURNITURE, Room, box_distances_m
from support import PHOTO, run

from hand_grasp_gen import Camera, HandGraspError, Region, Request, Target
from hand_grasp_gen.geometry.camera import project
from hand_grasp_gen.geometry.plausibility import bone_lengths
from hand_grasp_gen.hand.model import JOINT_RADII_M, LOWER_LIMITS, UPPER_LIMITS, flat_hand_m, human_hand
from hand_grasp_gen.models.lift_score import load_lift_score
from hand_grasp_gen.simulation.human import lift_human
from hand_grasp_gen.simulation.lessons import unpacked
from hand_grasp_gen.simulation.scenes import staged_scene
from hand_grasp_gen.simulation.summary import area_under_curve


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("furniture", FURNITURE)
def test_the_first_hand_holds_the_block_from_opposite_sides_and_sound_ones_clear_all_else(generator, furniture, side):
    boxes = [BLOCK, [[0.07, -0.03, 0], [0.12, 0.03, 0.06]]]
    room = Room(boxes, furniture, elevation_deg=25 if furniture == "shelf" else 45, faults=1)
    grasps = generator.generate(room.observation, room.click(), side=side)
    joints_m = room.in_world(grasps.metric.joints_m)
    assert grasps.is_sound[0]
    assert grasps.scores[0] > 0.8
    assert box_distances_m(BLOCK, joints_m[0, [4, 8]]).max() < 0.02
    assert box_distances_m(BLOCK, joints_m[0, [3, 4, 7, 12]].mean(0)) < -0.01
    for box in [*boxes, *FURNITURE[furniture]]:
        assert (box_distances_m(box, joints_m[grasps.scores > 0.8]) - JOINT_RADII_M).min() > -0.012


@pytest.mark.parametrize("length_m", [0.15, 0.175, 0.21])
@pytest.mark.parametrize("radius_px", [None, 25, 160])
def test_a_hand_keeps_its_size_and_is_a_pose_of_the_kinematic_hand(generator, length_m, radius_px):
    room = Room()
    target = Target(*room.pixel([0, -0.03, 0.06]), radius_px)
    grasps = generator.generate(room.observation, target, 5, hand_length_m=length_m)
    joints_m = grasps.metric.joints_m
    np.testing.assert_allclose(bone_lengths(joints_m) - bone_lengths(flat_hand_m(length_m=length_m)), 0, atol=1e-9)
    postures = grasps.postures()
    posed_m = human_hand("right", length_m).posed_m(postures.wrist_poses, postures.angles)
    np.testing.assert_allclose(posed_m[:, :21], joints_m, atol=1e-9)
    assert ((postures.angles >= LOWER_LIMITS.ravel()) & (postures.angles <= UPPER_LIMITS.ravel())).all()
    np.testing.assert_allclose(grasps.keypoints, project(joints_m, room.matrix), atol=1e-6)
    np.testing.assert_allclose(grasps.lifted(room.matrix, hand_length_m=length_m).joints_m, joints_m, atol=0.004)


@pytest.mark.parametrize("degrees", [0, 200, 270])
def test_a_region_keeps_its_arm(generator, degrees):
    room, arm = Room(), np.exp(1j * np.radians(degrees))
    x, y = room.pixel([0, 0, 0.06]) + 36 * np.array([arm.real, arm.imag])
    grasps = generator.generate(room.observation, Region(x, y, 62, np.radians(degrees)))
    assert grasps.is_sound[0]
    assert np.median(abs(np.angle((grasps.keypoints[:, 0] - [x, y]) @ [1, 1j] / arm, deg=True))) < 15


def test_a_tall_object_is_taken_from_the_side_and_from_above(generator):
    room = Room([[[-0.025, -0.025, 0], [0.025, 0.025, 0.16]]])
    grasps = generator.generate(room.observation, room.click([0, -0.025, 0.11]), 32)
    joints_m = room.in_world(grasps[grasps.is_sound].metric.joints_m)
    reaches_m = joints_m[:, [4, 8, 12]].mean(1) - joints_m[:, 0]
    downward = -reaches_m[:, 2] / np.linalg.norm(reaches_m, axis=1)
    assert downward.min() < 0.3
    assert downward.max() > 0.75


def flawed_room(flaw):
    room = Room(
        [[[-0.15, -0.03, 0], [0.15, 0.27, 0.2]]] if flaw == "too_large" else [] if flaw == "no_object" else [BLOCK]
    )
    room.depth_m[{"no_depth": room.labels == 1, "no_support": room.labels == 0}.get(flaw, False)] = 0
    return room


@pytest.mark.parametrize("flaw", ["no_depth", "no_support", "no_object", "too_large"])
def test_what_cannot_be_held_still_gives_hands_but_flagged_and_with_a_note(generator, flaw):
    room = flawed_room(flaw)
    grasps = generator.generate(room.observation, room.click(), 7)
    assert grasps.metric.flaws.tolist() == [flaw] * 7
    assert set(grasps.metric.distance_sources) == {"hand_size" if flaw == "no_depth" else "depth"}
    assert grasps.scores.max() <= 0.1
    assert len(grasps.notes) == 1
    np.testing.assert_allclose(bone_lengths(grasps.metric.joints_m).sum(1), 0.783, atol=0.003)


def test_a_post_is_too_large_though_a_hand_fits_round_it(generator):
    room = Room([[[-0.025, -0.03, 0], [0.025, 0.03, 1]]], elevation_deg=12, roll_deg=90, distance_m=1)
    assert set(generator.generate(room.observation, room.click()).metric.flaws) == {"too_large"}


def test_flawed_hands_come_last(generator):
    scenes = (staged_scene(seed, "shelf") for seed in range(4))
    results = [generator.generate(scene.observation, Target(*scene.click_px), 100) for scene in scenes]
    assert any(0 < grasps.is_sound.sum() < 100 for grasps in results)
    for grasps in results:
        assert (np.diff(grasps.is_sound.astype(int)) <= 0).all()
        np.testing.assert_array_equal(grasps.is_sound, grasps.scores > 0.3)


def test_a_result_depends_on_its_request_alone_and_can_be_pickled(generator):
    room = Room(furniture="wall", faults=1)
    request = Request(room.observation, room.click(), 200, seed=3)
    grasps, other = generator.generate_batch([request, Request(room.observation, Region(300, 200, 60, 1))])
    assert len(grasps) == 200
    np.testing.assert_allclose(
        generator.generate(room.observation, Region(300, 200, 60, 1)).keypoints, other.keypoints, atol=0.5
    )
    assert pickle.loads(pickle.dumps(grasps)).metric.flaws.tolist() == grasps.metric.flaws.tolist()


def test_first_hands_lift_and_the_score_knows_which_will(generator):
    lifted, scores = [], []
    for seed in range(12):
        scene = staged_scene(seed, "crowded")
        grasps = generator.generate(scene.observation, Target(*scene.click_px), 64)[[0, 40, 63]]
        lifted.append([lift_human(scene, joints_m) == "lifted" for joints_m in grasps.metric.joints_m])
        scores.append(grasps.scores)
    assert np.mean(lifted, axis=0)[0] >= 0.75
    assert area_under_curve(np.ravel(scores), np.ravel(lifted)) > 0.75


def test_calibrate_learns_a_score_from_its_trials(tmp_path):
    run("calibrate", "--count", 20, "--workers", 1, "--device", "cpu", "--out", tmp_path)
    features, outcomes, _ = unpacked(map(json.loads, (tmp_path / "lessons.jsonl").read_text().splitlines()))
    assert area_under_curve(load_lift_score(tmp_path / "lift_score.safetensors").logits(features), outcomes == 0) > 0.9


def test_a_call_without_depth_never_waits_for_the_compiler():
    program = (
        "import sys; from hand_grasp_gen import GraspGenerator, Target, read_photo;"
        "matrix = [[500, 0, 300], [0, 500, 200], [0, 0, 1]];"
        "GraspGenerator.load(device='cpu').generate(read_photo(sys.argv[1]), Target(290, 170), camera=matrix);"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, PHOTO], check=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"hand_length_m": 175}, "hand_length_m"),
        (lambda: {"region": Target.from_mask(np.ones((48, 64)))}, "64 x 48"),
        (lambda: {"region": Target.from_mask(np.zeros((480, 640)))}, "marks some pixels"),
        (lambda: {"camera": Camera(np.eye(3))}, "its own camera"),
    ],
)
def test_bad_arguments_name_their_cause(generator, change, cause):
    with pytest.raises(HandGraspError, match=cause):
        generator.generate(**{"rgb": Room().observation, "region": Target(320, 240)} | change())
