"""Other tools' joint orders, sides, marks and layouts."""

import json
import os

import numpy as np
import pytest
from label_files import PHOTO, prepare_words, prepared, write_coco, write_yolo
from support import all_hands, flat_keypoints, random_hands_m, random_hands_px, refusal, run, skip_counts

from hand_grasp_gen import HandGraspError
from hand_grasp_gen.datasets.grasps3d import read_grasps3d, write_grasps3d
from hand_grasp_gen.geometry.plausibility import check_joint_order

HANDS_PX = random_hands_px(20)
FINGERS = ("thumb", "index", "middle", "ring", "pinky")
NUMBERED = np.array(["wrist", *(f"{finger}{level}" for finger in FINGERS for level in (1, 2, 3, 4))])
MEDIAPIPE = ["WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"]
MEDIAPIPE += [f"{finger.upper()}_FINGER_{part}" for finger in FINGERS[1:] for part in ("MCP", "PIP", "DIP", "TIP")]
# Our joints as each format stores them.
STORED = {
    "mano": [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3, 4, 8, 12, 16, 20],
    "tip_to_base": [0, 4, 3, 2, 1, 8, 7, 6, 5, 12, 11, 10, 9, 16, 15, 14, 13, 20, 19, 18, 17],
    "tip_to_base_wrist_last": [4, 3, 2, 1, 8, 7, 6, 5, 12, 11, 10, 9, 16, 15, 14, 13, 20, 19, 18, 17, 0],
    "wrist_last": [*range(1, 21), 0],
    "little_finger_first": [0, 17, 18, 19, 20, 13, 14, 15, 16, 9, 10, 11, 12, 5, 6, 7, 8, 1, 2, 3, 4],
    "thumb_last": [0, *range(5, 21), 1, 2, 3, 4],
    "knuckles_first": [0, 1, 5, 9, 13, 17, 2, 3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 18, 19, 20],
}
YOLO = "train: images/train\nkpt_shape: [21, 3]\n"


def assert_are_the_hands(hands):
    np.testing.assert_allclose([hand.keypoints_px for hand in hands], HANDS_PX, atol=1e-3)


@pytest.mark.parametrize("order", STORED)
def test_an_undeclared_order_is_refused_by_name_and_the_flag_reads_it(tmp_path, capsys, order):
    file = write_coco(tmp_path / "in/a.json", HANDS_PX[:, STORED[order]], NUMBERED.tolist())
    assert f"--joint-order {order};" in refusal(capsys, *prepare_words("coco", file, tmp_path / "out"))
    assert_are_the_hands(prepared("coco", file, tmp_path / "out", "--joint-order", order))


@pytest.mark.parametrize(
    "names",
    [NUMBERED, MEDIAPIPE, [str(n) for n in range(1, 22)], [f"r_{name}".replace("4", "Tip") for name in NUMBERED]],
)
def test_the_declared_names_give_the_order(tmp_path, names):
    order, joints_m = np.argsort(names), random_hands_m(20)
    stored_names, fields = np.array(names)[order].tolist(), [{"joints_camera": j[order].tolist()} for j in joints_m]
    file = write_coco(tmp_path / "in/a.json", HANDS_PX[:, order], stored_names, fields=fields)
    assert_are_the_hands(hands := prepared("coco", file, tmp_path / "a"))
    np.testing.assert_allclose([hand.joints_camera for hand in hands], joints_m)
    assert_are_the_hands(all_hands(file))
    description = f"{YOLO}names: [hand]\nkpt_names:\n  0: {json.dumps(stored_names)}\n"
    assert_are_the_hands(
        prepared("yolo", write_yolo(tmp_path / "yolo", HANDS_PX[:, order], description), tmp_path / "b")
    )


def test_another_order_is_found_in_one_file_of_several_and_with_joints_missing(tmp_path, capsys):
    write_coco(tmp_path / "in/train.json", random_hands_px(40, seed=1))
    stored = HANDS_PX[:, STORED["tip_to_base"]]
    stored[range(20), range(20)] = -1
    write_coco(tmp_path / "in/val.json", stored)
    assert "val.json: by their bone lengths" in refusal(
        capsys, *prepare_words("coco", tmp_path / "in", tmp_path / "out")
    )


def test_noisy_labels_pass_and_shuffled_joints_do_not():
    rng, hands_px = np.random.default_rng(0), random_hands_px(60, pixels_per_m=1000)
    check_joint_order(hands_px + rng.normal(0, 8, hands_px.shape), "noisy")
    for _ in range(20):
        with pytest.raises(HandGraspError, match="bone lengths"):
            check_joint_order(hands_px[:, rng.permutation(21)], "shuffled")


def test_sides_in_any_field_and_one_that_is_neither(tmp_path):
    lefts = [{"hand_type": "left"}, {"handedness": "Left"}, {"side": "L"}, {"is_right": False}, {"category_id": 2}]
    lefts += [{"attributes": {"hand_side": "left_hand"}}, {"category_id": 3, "is_left": 1}]
    others = [{"category_id": 2, "hand_type": "right"}, {"hand_type": "interacting"}, {"hand_type": [1, 0]}]
    categories = [{"id": 2, "name": "LeftHand"}, {"id": 3, "name": "right"}, {"id": 4, "name": "upright hand"}]
    fields = [*lefts, {"category_id": 4}, *others]
    file = write_coco(tmp_path / "in/a.json", HANDS_PX[: len(fields)], fields=fields, categories=categories)
    assert [hand.side for hand in prepared("coco", file, tmp_path / "a")] == ["left"] * 7 + ["right"] * 2
    assert skip_counts(tmp_path / "a")["the side or hand_type is neither right nor left"] == 2
    assert prepared("coco", file, tmp_path / "b", "--side", "left")[7].side == "left"


def test_3d_hands_of_the_other_side_are_refused(tmp_path, capsys):
    mirrored_m = random_hands_m(20) * [-1, 1, 1]
    file = write_coco(tmp_path / "in/a.json", HANDS_PX, fields=[{"joints_camera": j.tolist()} for j in mirrored_m])
    assert "are left hands" in refusal(capsys, *prepare_words("coco", file, tmp_path / "out"))
    assert len(prepared("coco", file, tmp_path / "out", "--side", "left")) == 20
    write_grasps3d(tmp_path, [{"joints": j, "up": [0, 0, 1], "object": "box", "side": "right"} for j in mirrored_m])
    with pytest.raises(HandGraspError, match="are left hands"):
        read_grasps3d([tmp_path])


@pytest.mark.parametrize("mark", [0, -1, -999, np.nan, None])
def test_a_mark_for_a_missing_joint_is_no_position(tmp_path, mark):
    keypoints = flat_keypoints(HANDS_PX[0])
    keypoints[24:26] = mark, mark
    pairs = [value for place, value in enumerate(keypoints) if place % 3 < 2]
    file = write_coco(tmp_path / "in/a.json", HANDS_PX[:2], fields=[{"keypoints": keypoints}, {"keypoints": pairs}])
    hands = prepared("coco", file, tmp_path / "a") + all_hands(file)
    if mark is not None:
        marked_px = HANDS_PX[:1].copy()
        marked_px[0, 8] = np.multiply(mark, (160, 120))
        hands += prepared("yolo", write_yolo(tmp_path / "yolo", marked_px, YOLO), tmp_path / "b")
    assert all(np.flatnonzero(~hand.labelled).tolist() == [8] for hand in hands)


def test_other_skeletons_beside_hands_are_counted(tmp_path):
    body = ["nose", *(f"point{number}" for number in range(20))]
    categories = [{"id": 2, "name": "person", "keypoints": body[:17]}, {"id": 3, "name": "dog", "keypoints": body}]
    fields = [{"category_id": 2, "keypoints": [9, 8, 2] * 17}, {"category_id": 3}, {}]
    file = write_coco(tmp_path / "in/a.json", HANDS_PX[:3], fields=fields, categories=categories)
    assert len(prepared("coco", file, tmp_path / "a")) == 1
    assert skip_counts(tmp_path / "a")["the keypoints of the category person are not the 21 of a hand"] == 1
    description = f"{YOLO}names: [L, person, cup]\nkpt_names: {{1: {body[:17]}}}\n"
    folder = write_yolo(tmp_path / "yolo", HANDS_PX[:2], description, classes=[0, 1])
    with (folder / "labels/train/0.txt").open("a") as labels:
        labels.write("2 .5 .5 .1 .1\n")
    assert [hand.side for hand in prepared("yolo", folder, tmp_path / "b")] == ["left"]


@pytest.mark.parametrize(
    ("labels", "pictures", "spellings"),
    [
        ("{}/_annotations.coco.json", "{}", ("train", "valid", "test")),
        ("annotations/person_keypoints_{}.json", "images/{}", ("Train", "Validation", "Test")),
        ("annotations/hands_{}.json", "{}", ("train2017", "val2017", "test2017")),
    ],
    ids=["roboflow", "cvat", "coco"],
)
def test_coco_layouts_come_with_their_splits(tmp_path, labels, pictures, spellings):
    for count, name in enumerate(spellings, 1):
        write_coco(
            tmp_path / labels.format(name), random_hands_px(count, count), pictures=tmp_path / pictures.format(name)
        )
    splits = [hand.split for hand in prepared("coco", tmp_path, tmp_path / "all")]
    assert sorted(splits) == ["test"] * 3 + ["train"] + ["val"] * 2
    assert {hand.split for hand in prepared("coco", tmp_path / labels.format(spellings[2]), tmp_path / "one")} == {
        "test"
    }


def test_cvats_yolo_lists(tmp_path):
    folder = write_yolo(tmp_path / "in", HANDS_PX, "path: .\nValidation: Validation.txt\n", "Validation")
    (folder / "Validation.txt").write_text("".join(f"data/images/Validation/{n}.jpg\r\n" for n in range(20)))
    assert_are_the_hands(hands := prepared("yolo", folder, tmp_path / "out"))
    assert {hand.split for hand in hands} == {"val"}


def test_a_resume_notices_changed_pictures_beside_the_file(tmp_path, capsys):
    words = prepare_words("coco", write_coco(tmp_path / "in/a.json", HANDS_PX[:3]), tmp_path / "out")
    run(*words)
    run(*words, "--resume")
    (tmp_path / "in/1.jpg").write_bytes(PHOTO + b"\0")
    assert "cannot resume" in refusal(capsys, *words, "--resume")


def test_latin_1_names_through_prepare_evaluate_and_export(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    root = tmp_path / name
    file = write_coco(root / f"{name}.json", HANDS_PX[:4], files=[f"{name}{number}.jpg" for number in range(4)])
    (root / f"{name}3.jpg").write_bytes(b"damaged")
    hands = prepared("coco", file, root / "set")
    assert (len(hands), skip_counts(root / "set")) == (3, {"unusable image": 1})
    file = write_coco(file, HANDS_PX[:4], files=[f"{name}{number}.jpg" for number in range(4)])
    run("evaluate", "--data", file, "--count", 2, "--out", root / "report")
    run("evaluate", "--generated", root / "set", "--real", file, "--out", root / "poses")
    for kind in ("coco", "yolo", "npz", "openpose", "rosbag2"):
        run("export", kind, file, "--out", root / f"{name}{kind}")
    run("export", "rosbag2", file, "--storage", "sqlite3", "--out", root / f"{name}sqlite3")
    assert np.load(root / f"{name}npz/grasps.npz")["image"][0] == str(root / f"{name}0.jpg")

    folder = root / f"{name}yolo"
    for path in [*folder.glob("*/train/0000001.*")]:
        path.rename(path.with_stem(name))
    (folder / "train.txt").write_bytes(b"images/train/caf\xe9.jpg\n")
    (folder / "data.yaml").write_text("train: train.txt\n")
    assert len(prepared("yolo", folder, root / "back")) == 1
