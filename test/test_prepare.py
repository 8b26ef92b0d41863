"""The trees here are built to the data sets' documented layouts."""

import json
import os
import pickle

import cv2
import numpy as np
import pytest
import trimesh
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import TINY, all_hands, flat_keypoints, random_hands_m, random_hands_px, refusal, run, skip_counts

from hand_grasp_gen import HAND, HandGraspError, Region
from hand_grasp_gen.benchmarks.context import textured_image
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.datasets.grasps3d import read_grasps3d
from hand_grasp_gen.datasets.importers.hand_removal import filled, patch_around
from hand_grasp_gen.datasets.importers.pickles import read_array_pickle
from hand_grasp_gen.files import write_bytes, write_json
from hand_grasp_gen.geometry.camera import camera_matrix_of, project
from hand_grasp_gen.images.photos import write_depth, write_image

SKIN, MARK = (255, 0, 255), (0, 255, 0)
SEQUENCE = "ZY20210800004/H4/C2/N14/S71/s03/T2"
HAND_PX = random_hands_px(1, centre_px=(330, 170), pixels_per_m=400)[0]


def painted_hand(image, hand_px, colour):
    canvas = image.copy()
    for bone in HAND.bones:
        cv2.line(canvas, *hand_px[list(bone)].round().astype(int).tolist(), colour, 5)
    return canvas


def has_skin(rgb):
    return bool((abs(rgb.astype(int) - SKIN).max(-1) < 25).any())


def hoi4d_sequence(root, name=SEQUENCE, merged=False, marks=False, frames=range(10, 20), moving=False):
    """Frames 10 to 19 are Grasp and Carry. A green dot lies under the index fingertip."""
    release, notes = (root / name if merged else root / tree / name for tree in ("HOI4D_release", "HOI4D_annotations"))
    events = [("Reachout", 0, 0.6), ("Grasp", 0.67, 1.0), ("carry", 1.0, 1.27), ("Put down", 1.4, 20)]
    if marks:
        listed = [{"event": event, "hdTimeStart": start / 2, "hdTimeEnd": end / 2} for event, start, end in events]
        actions = {"info": {"Duration": 10}, "markResult": {"marks": listed}}
    else:
        actions = {
            "info": {"duration": 20},
            "events": [{"event": e, "startTime": s, "endTime": t} for e, s, t in events],
        }
    write_json(notes / "action/color.json", actions)
    scene, labels = (
        cv2.resize(textured_image((160, 90)), (640, 360), interpolation=cv2.INTER_NEAREST),
        np.zeros((360, 640, 3), "u1"),
    )
    scene[130:230, 250:350] = cv2.resize(
        np.random.default_rng(0).integers(0, 160, (12, 12, 3), "u1"), (100, 100), interpolation=0
    )
    labels[130:230, 250:350] = 128, 0, 0
    cv2.circle(scene, HAND_PX[8].round().astype(int).tolist(), 4, MARK, -1)
    (release / "align_rgb").mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(release / "align_rgb/image.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 15, (640, 360))
    for frame in range(22):
        before = 255 - scene if moving else np.roll(scene, 6, axis=1)
        video.write((painted_hand(scene, HAND_PX, SKIN) if frame >= 10 else before)[..., ::-1].copy())
        write_image(
            notes / f"2Dseg/mask/{frame:05d}.png", painted_hand(labels, HAND_PX, (0, 128, 0)) if frame >= 10 else labels
        )
    video.release()
    for frame in frames:
        write_bytes(
            hand_file(root, frame, name),
            pickle.dumps({"poseCoeff": np.zeros(48, "f4"), "kps2D": HAND_PX}, 2 + frame % 4),
        )
    return scene


def hand_file(root, frame, name=SEQUENCE):
    return root / "handpose/refinehandpose_right" / name / f"{frame}.pickle"


@pytest.mark.parametrize(("merged", "marks"), [(False, False), (True, True)])
def test_of_ten_hoi4d_frames_five_are_used_and_the_rest_counted(tmp_path, capsys, merged, marks):
    hoi4d_sequence(tmp_path, merged=merged, marks=marks, frames=range(13, 21))
    hand_file(tmp_path, 13).write_bytes(pickle.dumps({"poseCoeff": np.zeros(1), "kps2D": HAND_PX}))
    hand_file(tmp_path, 14).write_bytes(hand_file(tmp_path, 14).read_bytes()[:200])
    run("prepare", "hoi4d", tmp_path, "--out", tmp_path / "out")
    assert skip_counts(tmp_path / "out") == {
        "no hand": 3,
        "hand arrays of the wrong shape": 1,
        "unreadable hand file": 1,
    }
    assert "14.pickle" in capsys.readouterr().out
    pictures = list(read_pictures(tmp_path / "out"))
    assert [picture.source[-2:] for picture in pictures] == ["15", "16", "17", "18", "19"]
    rgb, (x, y) = pictures[0].read_rgb(), pictures[0].hands[0].keypoints_px[8].round().astype(int)
    assert pictures[0].hand_removal == "earlier_frame"
    assert not has_skin(rgb)
    assert abs(rgb[y, x].astype(int) - MARK).max() < 70
    assert 0.05 < (pictures[0].read_mask() > 0).mean() < 0.2
    assert (tmp_path / "out/contact_sheet.jpg").is_file()


def test_hoi4d_trains_in_two_commands_split_by_sequence(tmp_path):
    names = [SEQUENCE.replace("N14", f"N{number}") for number in range(3)]
    for name in names:
        hoi4d_sequence(tmp_path, name, moving=True)
    run("prepare", "hoi4d", tmp_path, "--samples", 20, "--workers", 2, "--out", tmp_path / "out")
    pictures = list(read_pictures(tmp_path / "out"))
    assert len(pictures) == 20
    assert {picture.hand_removal for picture in pictures} == {"filled"}
    assert not has_skin(pictures[0].read_rgb())
    assert len({(hand.sequence, hand.split) for hand in all_hands(tmp_path / "out")}) == 3
    run("train", "--data", tmp_path / "out", *TINY, "--steps", 1, "--out", tmp_path / "model")


def test_ready_made_crops_need_no_video_and_no_usable_frame_is_an_error(tmp_path, capsys):
    scene = hoi4d_sequence(tmp_path, frames=[12])
    (tmp_path / "HOI4D_release" / SEQUENCE / "align_rgb/image.mp4").unlink()
    assert "nothing usable was found; skipped 9: no hand" in refusal(
        capsys, "prepare", "hoi4d", tmp_path, "--out", tmp_path / "out"
    )
    name = SEQUENCE.replace("/", "_") + "_frame0012"
    write_image(tmp_path / f"HOI4D_glide/glide_obj/{name}.png", scene[40:300, 180:441])
    write_json(tmp_path / f"HOI4D_glide/hoi_box/{name}.json", [180.2, 40.1, 440.7, 300.4])
    run("prepare", "hoi4d", tmp_path, "--out", tmp_path / "out")
    (picture,) = read_pictures(tmp_path / "out")
    x, y = picture.hands[0].keypoints_px[8].round().astype(int)
    assert picture.hand_removal == "ready_made"
    assert abs(picture.read_rgb()[y, x].astype(int) - MARK).max() < 40


def test_the_filled_patch_is_the_same_for_any_hand_in_a_region():
    scene, region = textured_image((320, 240)), Region(160, 120, 45, 0.7)
    results = []
    for hand_px in random_hands_px(4):
        placed_px = region.to_pixels(Region.from_keypoints(hand_px).to_frame(hand_px))
        with_hand = painted_hand(scene, placed_px, SKIN)
        results.append(filled(with_hand, patch_around(scene.shape, region, (with_hand != scene).any(-1)), region))
    assert all(np.array_equal(result, results[0]) for result in results)
    assert (results[0] == scene).all(-1).mean() > 0.6


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickle_that_names_anything_but_arrays_is_refused_without_being_run(tmp_path):
    for content, cause in ((Trap(tmp_path / "ran"), "only arrays"), (np.array([{}]), "not of numbers")):
        (tmp_path / "hand.pickle").write_bytes(pickle.dumps({"kps2D": content}))
        with pytest.raises(HandGraspError, match=cause):
            read_array_pickle(tmp_path / "hand.pickle")
    assert not (tmp_path / "ran").exists()


@given(st.integers(2, 5), st.integers(0, 500), st.integers(0, 255))
def test_a_damaged_pickle_is_read_or_refused(tmp_path_factory, protocol, place, value):
    path, stored = tmp_path_factory.getbasetemp() / "fuzzed.pickle", np.asfortranarray(HAND_PX.astype(">f4"))
    content = bytearray(pickle.dumps({"kps2D": stored}, protocol))
    path.write_bytes(content)
    np.testing.assert_array_equal(read_array_pickle(path)["kps2D"], stored)
    content[place % len(content)] = value
    path.write_bytes(content)
    try:
        arrays = read_array_pickle(path)
    except HandGraspError:
        return
    assert all(array.dtype.kind in "biuf" for array in arrays.values())


MATRIX = camera_matrix_of(300, 300, 160, 120)
CAMERA_FROM_BOX = np.column_stack([Rotation.from_euler("x", 130, degrees=True).as_matrix(), [0, 0, 0.6]])
GRASP_M = random_hands_m(1, distance_m=0.08)[0]


def dexycb_tree(root):
    intrinsics = "color: {fx: 300, fy: 300, ppx: 160, ppy: 120}\nextrinsics: !!python/tuple [1, 0]\n"
    write_bytes(root / "calibration/intrinsics/9321_640x480.yml", intrinsics.encode())
    write_bytes(
        root / "models/004_sugar_box/textured_simple.obj",
        trimesh.creation.box([0.04, 0.09, 0.1]).export(file_type="obj").encode(),
    )
    for subject in (1, 2, 3):
        view = root / f"20200709-subject-0{subject}/2020070{subject}_141841/9321"
        meta = {"ycb_ids": [7, 3], "ycb_grasp_ind": 1, "mano_sides": ["right"], "serials": ["9321"], "num_frames": 5}
        write_bytes(view.parent / "meta.yml", yaml.safe_dump(meta).encode())
        write_image(view / "color_000000.jpg", textured_image((320, 240)))
        write_depth(view / "aligned_depth_to_color_000000.png", np.full((240, 320), 0.6))
        for frame, lift_m in enumerate([0, 0, 0.005, 0.05, 0.1]):
            pose = CAMERA_FROM_BOX.copy()
            pose[:, 3] += lift_m * pose[:, 2]
            joints_m = GRASP_M @ pose[:, :3].T + pose[:, 3] if frame else np.full((21, 3), -1)
            segmentation = np.zeros((240, 320), np.uint8)
            segmentation[100:140, 150:170] = 3
            poses = np.stack([np.zeros((3, 4)), pose]).astype("f4")
            np.savez(
                view / f"labels_{frame:06d}.npz", seg=segmentation, pose_y=poses, joint_3d=joints_m[None].astype("f4")
            )


def test_dexycb_grasps_are_carried_back_to_the_hand_free_first_frame(tmp_path):
    dexycb_tree(tmp_path)
    run("prepare", "dexycb", tmp_path, "--workers", 1, "--out", tmp_path / "out")
    hands, at_rest_m = all_hands(tmp_path / "out"), GRASP_M @ CAMERA_FROM_BOX[:, :3].T + CAMERA_FROM_BOX[:, 3]
    assert sorted(hand.split for hand in hands) == ["test", "test", "train", "train", "val", "val"]
    np.testing.assert_allclose([hand.keypoints_px for hand in hands], [project(at_rest_m, MATRIX)] * 6, atol=0.01)
    assert (next(read_pictures(tmp_path / "out")).read_mask() > 0).sum() == 800


def test_dexycb_gives_the_3d_grasps_that_render_takes(tmp_path):
    dexycb_tree(tmp_path)
    run("prepare", "dexycb", tmp_path, "--grasps3d", "--workers", 1, "--out", tmp_path / "out")
    grasps = read_grasps3d([tmp_path / "out"], exclude=["subject=3"])
    assert grasps.object.tolist() == ["sugar_box"] * 4
    np.testing.assert_allclose(grasps.joints, [GRASP_M] * 4, atol=1e-5)
    np.testing.assert_allclose(grasps.up, [[0, 0, 1]] * 4, atol=1e-5)


def test_coco_wholebody_hands_get_their_sides_and_are_taken_out_of_the_picture(tmp_path, capsys):
    right, left = random_hands_px(1, centre_px=(80, 120))[0], random_hands_px(1, 1, centre_px=(240, 120))[0]
    write_image(
        tmp_path / "val2017/a.png", painted_hand(painted_hand(textured_image((320, 240)), right, SKIN), left, SKIN)
    )
    person = {
        "image_id": 5,
        "keypoints": [0] * 51,
        "righthand_kpts": flat_keypoints(right),
        "lefthand_kpts": flat_keypoints(left),
    }
    document = {"images": [{"id": 5, "file_name": "a.png", "width": 320, "height": 240}], "annotations": [person]}
    write_json(source := tmp_path / "annotations/coco_wholebody_val2017.json", document)
    run("prepare", "coco", tmp_path, "--out", tmp_path / "out")
    (picture,) = read_pictures(tmp_path / "out")
    assert [hand.side for hand in picture.hands] == ["right", "left"]
    assert not has_skin(picture.read_rgb())
    write_json(source, document | {"annotations": [{"image_id": 5, "keypoints": [1] * 51}]})
    assert "not 51" in refusal(capsys, "prepare", "coco", source, "--out", tmp_path / "body")


def test_yolo_labels_as_editors_save_them(tmp_path):
    hand_px = random_hands_px(1)[0]
    numbers = " ".join(map(str, (hand_px / [160, 120]).ravel()))
    labels = {
        "a": f"\ufeff0 .5 .5 .1 .1 {numbers}\r\n\r\n",
        "b": "",
        "c": "0 .5 .5 .1 .1",
        "d": f"0 1 1 1 1 {'55 ' * 42}",
    }
    for name, text in labels.items():
        write_image(tmp_path / f"train/images/{name}.jpg", textured_image((160, 120)))
        write_bytes(tmp_path / f"train/labels/{name}.txt", text.encode())
    (tmp_path / "data.yaml").write_text("path: /elsewhere\ntrain: ../train/images\nkpt_shape: [21, 2]\nnames: [hand]\n")
    run("prepare", "yolo", tmp_path, "--side", "left", "--out", tmp_path / "out")
    (hand,) = all_hands(tmp_path / "out")
    np.testing.assert_allclose(hand.keypoints_px, hand_px, atol=1e-3)
    assert (hand.side, skip_counts(tmp_path / "out")) == ("left", {"no hand": 1, "bad label": 2})


@given(
    st.recursive(
        st.none() | st.integers(-2, 2) | st.text("a1", max_size=2),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner),
    ),
    st.sampled_from(["id", "image_id", "keypoints", "side", "region", "joints_camera", "iscrowd", "righthand_kpts"]),
)
def test_any_value_in_an_annotation_is_read_or_refused(tmp_path_factory, value, field):
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    annotation = {"id": 1, "image_id": 1, "keypoints": flat_keypoints(HAND_PX), field: value}
    path.write_text(json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [annotation]}))
    try:
        hands = all_hands(path)
    except HandGraspError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert all(hand.flaw() in (None, "no keypoints") for hand in hands)
