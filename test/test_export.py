import json
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from support import ROOT, all_hands, refusal, run

from hand_grasp_gen import HandGraspError, read_photo
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.images.openpose import draw_openpose

URDF, RETARGETING = (ROOT / "docs/examples" / f"small_hand.{suffix}" for suffix in ("urdf", "yml"))


def test_pycocotools_reads_the_export_and_prepare_gets_it_back(dataset, tmp_path):
    run("export", "coco", dataset, "--out", tmp_path / "coco")
    coco = COCO(tmp_path / "coco/annotations.json")
    assert len(coco.getAnnIds(catIds=coco.getCatIds("hand"), areaRng=[1, 1e6], iscrowd=False)) == 40
    assert np.min(coco.cats[1]["skeleton"]) == 1
    run("prepare", "coco", tmp_path / "coco", "--workers", 1, "--out", tmp_path / "back")
    assert all_hands(tmp_path / "back") == all_hands(dataset)
    np.testing.assert_array_equal(*(next(read_pictures(path)).read_rgb() for path in (tmp_path / "back", dataset)))


def test_keypoints_and_sides_come_back_from_yolo(dataset, tmp_path):
    document = json.loads((dataset / "annotations.json").read_text())
    document["annotations"][0]["keypoints"][12] = -5.0
    for image in document["images"]:
        image["file_name"] = str(dataset / image["file_name"])
    (tmp_path / "source.json").write_text(json.dumps(document))
    run("export", "yolo", tmp_path / "source.json", "--out", tmp_path / "yolo")
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["flip_idx"] == list(range(21))
    rows = np.array([np.loadtxt(path) for path in (tmp_path / "yolo").glob("labels/*/*.txt")])
    assert (rows.shape, rows.min()) == ((40, 68), 0)
    assert np.delete(rows, np.s_[7::3], axis=1).max() <= 1

    run("prepare", "yolo", tmp_path / "yolo", "--workers", 1, "--out", tmp_path / "back")
    pictures, originals = (
        sorted(read_pictures(tmp_path / "back"), key=lambda each: each.source),
        all_hands(tmp_path / "source.json"),
    )
    assert {hand.side for hand in originals} == {"right", "left"}
    for (hand,), original in zip((picture.hands for picture in pictures), originals, strict=True):
        on_image = ((original.keypoints_px >= 0) & (original.keypoints_px <= [192, 144])).all(1)
        assert (hand.side, hand.split, hand.labelled.tolist()) == (original.side, original.split, on_image.tolist())
        np.testing.assert_allclose(hand.keypoints_px[on_image], original.keypoints_px[on_image], atol=0.01)


def test_npz_and_openpose(dataset, tmp_path, capsys):
    hands = all_hands(dataset)
    run("export", "npz", dataset, "--out", tmp_path / "npz")
    arrays = np.load(tmp_path / "npz/grasps.npz", allow_pickle=False)
    np.testing.assert_allclose(arrays["keypoints"], [hand.keypoints_px for hand in hands], atol=1e-3)
    assert arrays["side"].tolist() == [hand.side for hand in hands]
    assert "already exists" in refusal(capsys, "export", "openpose", dataset, "--out", tmp_path / "npz")
    run("export", "openpose", dataset, "--out", tmp_path / "openpose")
    row = json.loads((tmp_path / "openpose/metadata.jsonl").read_text().splitlines()[0])
    drawing, (x, y) = (
        read_photo(tmp_path / "openpose" / row["conditioning_image"]),
        hands[0].keypoints_px[0] * 512 / 144,
    )
    assert (drawing.shape, drawing[int(y), int(x)].tolist(), row["side"]) == ((512, 683, 3), [0, 0, 255], hands[0].side)
    # Hugging Face's imagefolder needs these two, and keeps the last key that gives each column.
    assert list(row.items())[-2:] == [
        ("file_name", row["image"]),
        ("conditioning_image_file_name", row["conditioning_image"]),
    ]


def test_openpose_colours_and_points_off_the_image():
    hand = np.column_stack([20 + 20 * np.arange(21.0), np.full(21, 30.9)])
    hand[1], hand[20, 0] = (20, 60), -1
    drawing = draw_openpose(hand[None], (460, 70))
    assert drawing[45, 20].tolist() == [255, 0, 0]
    assert drawing[:, 410:].max() == 0


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_rosbags_reads_the_bag(dataset, tmp_path, storage):
    run("export", "rosbag2", dataset, "--storage", storage, "--out", tmp_path / "bag")
    with AnyReader([tmp_path / "bag"]) as reader:
        messages = [reader.deserialize(data, connection.msgtype) for connection, _, data in reader.messages()]
    picture = next(read_pictures(dataset))
    info, image, array = (next(m for m in messages if type(m).__name__.endswith(n)) for n in ("Info", "Image", "Array"))
    assert len(messages) == 120
    assert (info.k[0], image.header, array.grasps[0].region.side) == (
        picture.intrinsics[0],
        array.header,
        picture.hands[0].side,
    )
    np.testing.assert_array_equal(image.data, picture.read_rgb().ravel())
    np.testing.assert_allclose(array.grasps[0].joints, np.ravel(picture.hands[0].joints_camera), atol=1e-6)


def test_notes_reach_the_bag_and_the_arrays(dataset, tmp_path):
    document = json.loads((dataset / "annotations.json").read_text())
    image = document["images"][0] | {"notes": ["depth came late"]}
    image["file_name"] = str(dataset / image["file_name"])
    (tmp_path / "a.json").write_text(json.dumps({"images": [image], "annotations": document["annotations"][:1]}))
    for kind in ("rosbag2", "npz"):
        run("export", kind, tmp_path / "a.json", "--out", tmp_path / kind)
    with AnyReader([tmp_path / "rosbag2"]) as reader:
        messages = {link.topic: reader.deserialize(data, link.msgtype) for link, _, data in reader.messages()}
    assert messages["/grasp_notes"].notes == np.load(tmp_path / "npz/grasps.npz")["notes"].tolist() == image["notes"]


def fingertips_m(angles):
    """Forward kinematics straight from the URDF's text."""
    poses = {"palm": (Rotation.identity(), np.zeros(3))}
    for joint in ElementTree.parse(URDF).findall("joint"):
        (rotation, position), origin = poses[joint.find("parent").get("link")], joint.find("origin")
        position = position + rotation.apply(np.array(origin.get("xyz").split(), float))
        rotation = rotation * Rotation.from_euler("xyz", np.array(origin.get("rpy", "0 0 0").split(), float))
        if joint.get("type") == "revolute":
            angle, limit = angles[joint.get("name")], joint.find("limit")
            assert float(limit.get("lower")) <= angle <= float(limit.get("upper"))
            rotation = rotation * Rotation.from_rotvec(angle * np.array(joint.find("axis").get("xyz").split(), float))
        poses[joint.find("child").get("link")] = rotation, position
    return np.array([poses[f"{finger}_tip"][1] for finger in ("thumb", "index", "middle", "ring")])


def test_a_robot_hand_reaches_the_fingertips_within_its_limits(dataset, tmp_path):
    from hand_grasp_gen import RobotHand

    robot = RobotHand(URDF, RETARGETING)
    order = robot.joint_names[::-1]
    run(
        "export",
        "robot",
        dataset,
        "--urdf",
        URDF,
        "--retargeting",
        RETARGETING,
        "--joint-order",
        *order,
        "--out",
        tmp_path / "out",
    )
    arrays = dict(np.load(tmp_path / "out/robot_grasps.npz"))
    assert (arrays["joint_names"].tolist(), set(arrays["side"])) == (order, {"right"})
    for row, joints_m in enumerate(arrays["joints_camera"]):
        tips_m = fingertips_m(dict(zip(order, arrays["joint_angles"][row], strict=True)))
        tips_m = Rotation.from_quat(arrays["base_quaternion_xyzw"][row]).apply(tips_m) + arrays["base_position_m"][row]
        error_m = np.linalg.norm(tips_m - joints_m[[4, 8, 12, 16]], axis=1).mean()
        assert arrays["fingertip_error_m"][row] == pytest.approx(error_m, abs=1e-5)
    assert np.median(arrays["fingertip_error_m"]) < 0.005
    alone = robot.retarget(np.array([hand for hand in all_hands(dataset) if hand.side == "right"][-1].joints_camera))
    np.testing.assert_allclose(alone.joint_angles[::-1], arrays["joint_angles"][-1], atol=1e-6)
    with pytest.raises(HandGraspError, match="metres"):
        robot.retarget(joints_m * 1000)
    with pytest.raises(HandGraspError, match="joint order"):
        RobotHand(URDF, RETARGETING, joint_order=["elbow"])
