import json
import shutil

import cv2
import numpy as np
import pytest
from support import PHOTO, REGION_FLAGS, all_hands, refusal, run, table_scene

from hand_grasp_gen.contact.reaching import MAX_BRUSH_M, plan_motion
from hand_grasp_gen.geometry.camera import Camera, project
from hand_grasp_gen.grasping.finding import find
from hand_grasp_gen.hand.model import JOINT_RADII_M, human_hand
from hand_grasp_gen.images.photos import write_depth, write_image
from hand_grasp_gen.scene.cues import Cue
from hand_grasp_gen.scene.scene import Scene

RGB, DEPTH_M, MATRIX, _ = table_scene()


def into_scene_m(joints_m):
    """How deep each joint's ball lies in the true block or the table."""
    outside_m = abs(joints_m - [0, 0, 0.65]) - [0.04, 0.04, 0.05]
    from_block_m = np.linalg.norm(outside_m.clip(0), axis=-1) + outside_m.max(-1).clip(max=0)
    return (JOINT_RADII_M - np.minimum(from_block_m, 0.7 - joints_m[..., 2])).clip(0)


@pytest.fixture(scope="module", params=["right", "left"])
def fitted(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("block")
    write_image(folder / "a.png", RGB)
    write_depth(folder / "a_depth.png", DEPTH_M)
    (folder / "camera.json").write_text('{"fx": 300, "fy": 300, "cx": 160, "cy": 120}')
    run(
        "generate",
        folder,
        "--point",
        160,
        120,
        "--count",
        6,
        "--side",
        request.param,
        "--out",
        out := folder.with_suffix(".out"),
    )
    return out


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Without a camera."""
    run("generate", PHOTO, *REGION_FLAGS, "--count", 2, "--out", out := tmp_path_factory.mktemp("plain") / "out")
    return out / "grasps.json"


def exported(kind, source, out, *flags):
    run("export", kind, source, "--out", out, *flags)
    if kind == "inpainting":
        return [json.loads(line) for line in (out / "metadata.jsonl").read_text().splitlines()]
    return dict(np.load(next(out.glob("*.npz")), allow_pickle=False))


def test_a_reach_is_smooth_clear_and_ends_on_the_grasp(fitted, tmp_path):
    rows = exported("reach", fitted, tmp_path / "out")
    paths_m, hand = rows["reach_joints_camera"], human_hand(rows["side"][0])
    assert len(paths_m) >= 3
    assert rows["reach_checked"].all()
    assert not rows["simulated"]
    np.testing.assert_allclose(np.diff(rows["times_s"]), 1 / 30)
    for timed, last in (
        ("keypoints",) * 2,
        ("joints_camera",) * 2,
        ("wrist_poses", "wrist_pose"),
        ("hand_angles",) * 2,
    ):
        np.testing.assert_allclose(rows[f"reach_{timed}"][:, -1], rows[last], rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(rows["reach_keypoints"], project(paths_m, MATRIX), atol=0.02)
    for path_m, poses, angles in zip(paths_m, rows["reach_wrist_poses"], rows["reach_hand_angles"], strict=True):
        np.testing.assert_allclose(hand.posed_m(poses, angles)[:, :21], path_m, atol=1e-5)
        assert ((hand.lower - 1e-5 <= angles) & (angles <= hand.upper + 1e-5)).all()
        assert (angles[-1] - angles[rows["phases"] == "reach"][-1]).sum() > 0.3
        assert np.linalg.norm(path_m[0, 0] - path_m[-1, 0]) > 0.12
        # The margin is for the sides of the block, which this camera does not see.
        assert (into_scene_m(path_m) - into_scene_m(path_m[-1])).max() < MAX_BRUSH_M + 0.005
    speeds = 30 * np.diff(paths_m, axis=1)
    assert abs(speeds[:, [0, -1]]).max() < 0.02
    assert abs(30 * np.diff(speeds, axis=1)).max() < 5


def test_the_way_bends_round_what_stands_behind_the_wrist():
    site = find(Scene(DEPTH_M, Camera(MATRIX)), Cue((160, 120), (8, 8), is_point=True)).site
    pose = np.array(
        [[0, 0, 1, 0.085], [0, -1, 0, 0], [1, 0, 0, 0.64], [0, 0, 0, 1]]
    )  # Palm down, its back to the block.
    blind, seeing = (plan_motion(human_hand(), pose, np.full(20, 0.1), own) for own in (None, site))
    assert into_scene_m(blind.joints_m).max() > 0.02
    assert into_scene_m(seeing.joints_m).max() < 0.005
    assert seeing.brush_m < MAX_BRUSH_M


def test_a_grasp_under_the_table_gets_no_reach(fitted, tmp_path, capsys):
    file = shutil.copytree(fitted, tmp_path / "sunk") / "annotations.json"
    document = json.loads(file.read_text())
    for hand in document["annotations"]:
        hand["wrist_pose"][2][3] += 0.35
        hand["joints_camera"] = np.add(hand["joints_camera"], [0, 0, 0.35]).tolist()
    file.write_text(json.dumps(document))
    assert "skipped 6: grasp that collides" in refusal(capsys, "export", "reach", file, "--out", tmp_path / "out")
    assert "skipped 6: hand that is hidden" in refusal(capsys, "export", "inpainting", file, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_without_a_camera_there_are_pixels_and_angles_but_no_metres(plain, tmp_path):
    rows = exported("reach", plain, tmp_path / "reach")
    np.testing.assert_allclose(rows["reach_keypoints"][:, -1], [h.keypoints_px for h in all_hands(plain)], atol=1e-3)
    assert np.isfinite(rows["reach_keypoints"]).all()
    assert np.isfinite(rows["reach_hand_angles"]).all()
    assert all(np.isnan(rows[name]).all() for name in ("reach_joints_camera", "reach_wrist_poses", "object_pose"))
    assert not rows["reach_checked"].any()
    for row in exported("inpainting", plain, tmp_path / "pictures"):
        assert row["scene_depth_file_name"] is None
        mask, points = (
            cv2.imread(str(tmp_path / "pictures" / row["hand_mask_file_name"]), 0),
            np.int32(row["keypoints"]),
        )
        points = points[((points >= 0) & (points < 512)).all(1)]
        assert len(points) > 10
        assert mask[points[:, 1], points[:, 0]].all()


def test_inpainting_pictures_follow_handrefiner_and_controlnet(fitted, tmp_path):
    row, hand = exported("inpainting", fitted, tmp_path / "out", "--best", 1)[0], all_hands(fitted)[0]
    photo, mask, box, grey, scene = (
        cv2.imread(str(tmp_path / "out" / name), -1) for key, name in row.items() if key.endswith("file_name")
    )
    assert {picture.shape[:2] for picture in (photo, mask, box, grey, scene)} == {(512, 512)}
    assert np.array_equal(mask, 255 * (grey > 0))
    assert (grey[mask > 0].min(), grey.max()) in ((50, 255), (51, 255))
    left, top, side = row["crop"]
    np.testing.assert_allclose(
        (np.array(row["keypoints"]) + 0.5) * side / 512 - 0.5 + [left, top], hand.keypoints_px, atol=0.01
    )
    x, y = np.int32(row["keypoints"]).T
    is_seen = mask[y, x] > 0
    assert is_seen.sum() > 10
    assert np.corrcoef(grey[y, x][is_seen], np.array(hand.joints_camera)[is_seen, 2])[0, 1] < -0.6
    assert box[cv2.dilate(mask, np.ones((61, 61), np.uint8)) > 0].all()
    assert (box > 0).sum() == np.prod(cv2.boundingRect(box)[2:])
    is_block = (photo[..., 1] < 50) & (mask == 0)
    assert np.median(scene[photo[..., 1] > 180]) == 0 < np.median(scene[is_block]) < scene[mask > 0].max() == 255


@pytest.mark.parametrize("flags", [(), ("--copy-images",)])
def test_npz_has_the_object_and_paths_that_survive_a_move(fitted, tmp_path, flags):
    source = shutil.copytree(fitted, tmp_path / "before/set")
    rows = exported("npz", source, tmp_path / "before/npz", *flags)
    assert rows["image"][0] == str(source / "images/0000/0000000.png")
    moved = (tmp_path / "before").rename(tmp_path / "after")
    if flags:
        shutil.rmtree(moved / "set")
    assert np.array_equal(cv2.imread(str(moved / "npz" / rows["image_relative"][0]))[..., ::-1], RGB)
    np.testing.assert_allclose(rows["object_size_m"][0], [0.08, 0.08, 0.1], atol=0.012)
    np.testing.assert_allclose(rows["object_pose"][0, :3, 2:].T, [[0, 0, -1], [0, 0, 0.65]], atol=0.006)
