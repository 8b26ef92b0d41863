import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from support import all_hands, random_hands_m, refusal, run

from hand_grasp_gen import HAND
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.datasets.grasps3d import read_grasps3d
from hand_grasp_gen.geometry.camera import camera_matrix_of, project
from hand_grasp_gen.geometry.transforms import wrist_rotations
from hand_grasp_gen.geometry.vectors import UP
from hand_grasp_gen.hand.model import human_hand
from hand_grasp_gen.rendering.meshes import Mesh
from hand_grasp_gen.rendering.raster import rasterise
from hand_grasp_gen.rendering.staging import stage
from hand_grasp_gen.scene.mesh_files import load_mesh, resting_poses
from hand_grasp_gen.scene.mesh_solid import Solid
from hand_grasp_gen.synthesis.carried import RecordedHands
from hand_grasp_gen.synthesis.choice import most_promising
from hand_grasp_gen.synthesis.fitting import fit
from hand_grasp_gen.synthesis.postures import posture_starts
from hand_grasp_gen.synthesis.shapes import procedural_mesh
from hand_grasp_gen.synthesis.starts import HANDLE, RIM
from hand_grasp_gen.synthesis.synthesise import synthesise


def grasps_on(mesh, grasp_type, floor_m=0.0):
    """The sound grasps of one type, or of any, on a mesh that stands on z = 0, and their share of all sound grasps."""
    rng = np.random.default_rng(0)
    solid = Solid(mesh, rng)
    starts = most_promising(posture_starts(solid, solid.pinches(900, rng), 2400, rng, floor_m), solid, 40, rng)
    joints_m, is_sound = fit(starts, solid)
    is_kept = is_sound if grasp_type is None else is_sound & (starts.types == grasp_type)
    return joints_m[is_kept], float(is_kept.sum() / is_sound.sum())


def test_the_rasteriser_agrees_with_rays_cast_at_a_sphere():
    sphere, centre_m, matrix = (
        trimesh.creation.icosphere(4, 0.1),
        np.array([0.05, -0.02, 0.5]),
        camera_matrix_of(90, 90, 32, 30),
    )
    inverse_depth = np.zeros((60, 64), np.float32)
    rasterise(
        (sphere.vertices + centre_m).astype("f4"), sphere.faces.astype("i4"), matrix @ np.eye(3, 4), inverse_depth
    )
    rays = np.dstack([*np.mgrid[:60, :64][::-1], np.ones((60, 64))]) @ np.linalg.inv(matrix).T
    a, b = (rays**2).sum(-1), rays @ centre_m
    discriminant = b**2 - a * (centre_m @ centre_m - 0.01)
    assert ((inverse_depth > 0) != (discriminant > 0)).sum() <= 3
    inside = discriminant > 1e-3
    np.testing.assert_allclose(1 / inverse_depth[inside], ((b - np.sqrt(abs(discriminant))) / a)[inside], atol=5e-4)


def test_rendered_keypoints_masks_and_depth_describe_one_scene(dataset):
    gaps_m, splits_of_sequence = [], {}
    for picture in read_pictures(dataset):
        hand, on_object = picture.hands[0], picture.read_mask() > 0
        joints_m = np.array(hand.joints_camera)
        np.testing.assert_allclose(project(joints_m, picture.camera.matrix), hand.keypoints_px, atol=0.02)
        points_m = picture.camera.rays(np.argwhere(on_object)[:, ::-1]) * picture.read_depth_m()[on_object, None]
        gaps_m.append(KDTree(points_m).query(joints_m[[4, 8, 12]])[0].min())
        splits_of_sequence.setdefault(hand.sequence, set()).add(hand.split)
    assert np.median(gaps_m) < 0.012
    assert {len(splits) for splits in splits_of_sequence.values()} == {1}
    assert set.union(*splits_of_sequence.values()) == {"train", "val", "test"}


def test_a_stretched_box_stays_a_box_that_stands_upright():
    box = trimesh.creation.box([0.06, 0.1, 0.15]).subdivide().subdivide()
    hand_m, volumes = random_hands_m(1, distance_m=0.06)[0], set()
    for seed in range(12):
        scene = stage(
            Mesh.from_trimesh(box), hand_m, UP, "right", [Mesh.from_trimesh(box)], np.random.default_rng(seed)
        )
        edges = scene.target[0].world_from_mesh[:3, :3]
        volumes.add(round(np.linalg.det(edges), 3))
        edges = edges / np.linalg.norm(edges, axis=0)
        np.testing.assert_allclose([*edges[:, 2], edges[:, 0] @ edges[:, 1]], [*UP, 0], atol=1e-4)
    assert len(volumes) > 4


def test_workers_render_the_same_pictures(grasps3d, dataset, tmp_path):
    run("render", grasps3d, "--count", 3, "--size", 192, 144, "--true-shapes", "--workers", 2, "--out", tmp_path)
    assert all_hands(tmp_path) == all_hands(dataset)[:3]
    assert (tmp_path / "images/0000/0000002.jpg").read_bytes() == (dataset / "images/0000/0000002.jpg").read_bytes()


def test_synthesised_hands_are_human_and_touch_their_objects(grasps3d):
    grasps = read_grasps3d([grasps3d])
    assert {"power", "pinch", "rim"} <= set(grasps.subject)
    assert grasps.up[:, 2].min() < 0.5 < grasps.up[:, 2].max()  # Some objects are tipped over.
    knuckle_gaps_m = []
    for path in set(grasps.mesh):
        own, points_m = (
            grasps.select(grasps.mesh == path),
            trimesh.sample.sample_surface(trimesh.load_mesh(path), 30_000, seed=0)[0],
        )
        assert KDTree(points_m).query(own.joints[:, [4, 8, 12]])[0].max() < 0.016
        assert ((own.joints @ own.up[0]).min() - (points_m @ own.up[0]).min()) > -0.002
        knuckle_gaps_m += KDTree(points_m).query(own.joints[:, 9])[0].tolist()
    assert np.median(knuckle_gaps_m) < 0.036  # Real grasps have 0.03.
    lengths_m = np.linalg.norm(np.diff(grasps.joints[:, HAND.bones], axis=2), axis=-1)
    assert (lengths_m.std(0) / lengths_m.mean(0)).max() < 0.06
    for side in ("right", "left"):  # Fingers curl toward the palm, so the label is the true side.
        hands = grasps.joints[grasps.side == side]
        assert (((hands[:, 12] - hands[:, 9]) * wrist_rotations(hands, side)[..., 0]).sum(1) > 0).all()


def test_no_finger_passes_through_the_wall_of_an_upturned_bowl():
    rng = np.random.default_rng(0)
    bowl = procedural_mesh("bowl", rng).apply_scale([1, 1, -1])
    solid = Solid(bowl.apply_translation([0, 0, -bowl.bounds[0, 2]]), rng)
    starts = posture_starts(solid, solid.pinches(900, rng), 600, rng)
    joints_m, is_sound = fit(most_promising(starts, solid, 60, rng), solid)
    bones_m = np.linspace(*joints_m[:, HAND.bones].transpose(2, 0, 1, 3), 100)
    clearances_m = KDTree(trimesh.sample.sample_surface(bowl, 300_000, seed=0)[0]).query(
        bones_m, distance_upper_bound=0.01
    )[0]
    goes_through = clearances_m.min((0, 2)) < 0.0007
    assert goes_through.any()
    assert not goes_through[is_sound].any()


def test_fingertips_converge_as_a_hand_closes_and_a_left_hand_mirrors_a_right_one():
    angles = np.zeros((5, 4))
    angles[1:, 1:] = 0.6
    right_m, left_m = (
        human_hand(side).posed_m(np.eye(4)[None], angles.reshape(1, 20))[0] for side in ("right", "left")
    )
    np.testing.assert_allclose(left_m * [1, -1, 1], right_m, atol=1e-9)
    assert right_m[8, 1] - right_m[20, 1] < right_m[5, 1] - right_m[17, 1]


def test_a_fist_closes_round_an_upright_handle():
    hands_m, share = grasps_on(trimesh.creation.cylinder(0.018, segment=[[0, 0, 0], [0, 0, 0.25]]), HANDLE)
    assert share > 0.5
    thumb_to_middle_tip = hands_m[:, [4, 3, 2, 5, 9, 10, 11, 12]]
    bearings = np.unwrap(np.arctan2(thumb_to_middle_tip[..., 1], thumb_to_middle_tip[..., 0]))
    assert np.median(np.ptp(bearings, axis=1)) > np.radians(220)


def test_a_bowl_is_held_by_its_near_rim_with_the_thumb_inside():
    outline = [(0, 0), (0.05, 0), (0.09, 0.07), (0.086, 0.07), (0.048, 0.004), (0, 0.004)]
    hands_m, share = grasps_on(trimesh.creation.revolve(outline), RIM)
    assert share > 0.5
    radii_m = np.linalg.norm(hands_m[..., :2], axis=-1)
    is_inside = radii_m < np.interp(hands_m[..., 2], [0, 0.07], [0.048, 0.088])
    assert (is_inside[:, 4] & ~is_inside[:, 8]).mean() > 0.8
    assert (radii_m[:, 0] > 0.09).mean() > 0.8


def test_fingers_close_under_a_lying_handle_only_as_far_as_recorded_hands_do(grasps3d):
    on_table = read_grasps3d([grasps3d])
    on_table = on_table.select(on_table.mesh == on_table.mesh[0])
    lowered = replace(on_table, joints=on_table.joints - 0.2 * on_table.up[:, None])
    handle = trimesh.creation.cylinder(0.016, segment=[[-0.1, 0, 0.016], [0.1, 0, 0.016]])
    for recorded, grasp_type, low_m, high_m in ((on_table, None, -0.006, 0.02), (lowered, HANDLE, -0.03, -0.006)):
        hands_m, _ = grasps_on(handle, grasp_type, RecordedHands(recorded).floor_m)
        assert len(hands_m)
        assert low_m < hands_m[..., 2].min() < high_m


def test_synthesised_hands_are_held_as_an_arm_can_hold_them(grasps3d):
    grasps = read_grasps3d([grasps3d])
    across_palm = grasps.joints[:, 5] - grasps.joints[:, 17]
    thumb_side_up = (across_palm * grasps.up).sum(1) / np.linalg.norm(across_palm, axis=1)
    assert np.median(thumb_side_up) > 0.1
    assert (thumb_side_up < -0.6).mean() < 0.08


def test_a_hand_that_is_carried_back_to_its_own_object_lies_on_it_as_before(grasps3d, tmp_path):
    grasps = read_grasps3d([grasps3d])
    boxes = grasps.select(np.char.startswith(grasps.object, "box"))
    path = Path(boxes.mesh[0])
    surface = KDTree(trimesh.sample.sample_surface(trimesh.load_mesh(path), 30_000, seed=0)[0])
    gaps_m = surface.query(boxes.joints)[0]
    tightest, loosest = gaps_m.mean(1).argsort()[[0, -1]]
    for row, other in ((tightest, loosest), (loosest, tightest)):
        synthesise(tmp_path / str(row), 0, [path], boxes.select([row]), attempts=5)
        carried = read_grasps3d([tmp_path / str(row)])
        typical_m = np.median(surface.query(carried.joints[carried.subject == "carried"])[0], axis=0)
        assert abs(typical_m - gaps_m[row]).mean() < min(0.004, abs(typical_m - gaps_m[other]).mean())


def test_recorded_grasps_are_carried_to_a_users_mesh_without_entering_it(grasps3d, tmp_path, capsys):
    half_m, meshes = np.array([0.03, 0.05, 0.07]), tmp_path / "meshes"
    meshes.mkdir()
    trimesh.creation.box(2 * half_m).export(meshes / "carton.stl")
    flags = ("synthesise", "--objects", 0, "--meshes", meshes, "--workers", 1)
    run(*flags, "--carry", grasps3d, "--attempts", 10, "--out", tmp_path / "out")
    grasps = read_grasps3d([tmp_path / "out"])
    assert (grasps.subject == "carried").sum() >= 5
    assert (abs(grasps.joints) - half_m).max(-1).min() > -0.003
    heights_m = np.einsum("njk,nk->nj", grasps.joints, grasps.up) + (abs(grasps.up) @ half_m)[:, None]
    assert heights_m.min() > -0.002  # No joint is under the table.
    outside_m = np.linalg.norm((abs(grasps.joints[:, [4, 8, 12]]) - half_m).clip(0), axis=-1)
    assert outside_m.max() < 0.016  # The tips that grip are on the carton.
    trimesh.creation.box(2000 * half_m).export(meshes / "carton.stl")
    assert "must be metres" in refusal(capsys, *flags, "--out", tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_only_the_train_split_is_carried(grasps3d, tmp_path, monkeypatch):
    def noting(real):
        splits.extend(real.split)
        return RecordedHands(real)

    splits = []
    monkeypatch.setattr("hand_grasp_gen.synthesis.synthesise.RecordedHands", noting)
    run("synthesise", "--objects", 1, "--carry", grasps3d, "--attempts", 6, "--workers", 1, "--out", tmp_path)
    assert set(splits) == {"train"} < set(read_grasps3d([grasps3d]).split)


@pytest.mark.parametrize("extents", [(0.4, 0.5, 1), (2, 1, 1), (0.58, 0.58, 0.57)], ids=["box", "sphere", "diagonal"])
def test_a_mesh_that_was_scaled_to_one_unit_is_named(tmp_path, capsys, caplog, extents):
    trimesh.creation.box(extents).export(tmp_path / "mug.obj")
    flags = ("synthesise", "--objects", 0, "--meshes", tmp_path, "--workers", 1, "--out", tmp_path / "out")
    assert "--mesh-scale" in refusal(capsys, *flags)
    load_mesh(tmp_path / "mug.obj")  # As clutter and stored grasps are read.
    assert "one unit" in caplog.text


def test_scaled_meshes_are_grasped_and_a_flat_one_is_listed(tmp_path):
    out, sheet = tmp_path / "out", trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    sheet.export(tmp_path / "sheet.ply")
    trimesh.creation.box([0.4, 0.5, 1]).export(tmp_path / os.fsdecode(b"caf\xe9.obj"))
    flags = ("--objects", 0, "--meshes", tmp_path, "--mesh-scale", 0.12, "--attempts", 4, "--workers", 1)
    run("synthesise", *flags, "--out", out)
    (path,) = set(read_grasps3d([out]).mesh)
    np.testing.assert_allclose(load_mesh(Path(path)).extents, [0.048, 0.06, 0.12], atol=1e-6)
    assert "sheet.ply" in (out / "skipped.csv").read_text()
    run("render", out, "--count", 1, "--size", 48, 36, "--workers", 1, "--out", tmp_path / "pictures")


@pytest.mark.parametrize("thickness_m", [0, 1e-7, 5e-5, 2e-4, 3e-3])
def test_a_tilted_sheet_comes_to_rest_on_its_face(thickness_m):
    tilt = trimesh.transformations.rotation_matrix(0.4, [1, 2, 0], [0.3, 0, 0.1])
    sheet = trimesh.creation.box([0.1, 0.07, 1]).apply_transform(tilt @ np.diag([1, 1, thickness_m, 1]))
    poses, chances = resting_poses(sheet)
    heights_m = trimesh.transform_points(sheet.vertices, poses[chances.argmax()])[:, 2]
    np.testing.assert_allclose([heights_m.min(), heights_m.max()], [0, thickness_m], atol=1e-6)
