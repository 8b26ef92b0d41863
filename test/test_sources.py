"""The same frame as a photo, in a folder and in a bag, with what cameras and recorders really leave behind."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from rosbags.convert import convert
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from support import refusal, run, skip_counts, table_scene

from hand_grasp_gen.images.photos import encode_image, read_depth, write_image
from hand_grasp_gen.messages.typestore import typestore

RGB, DEPTH_M, MATRIX, _ = table_scene()
DEPTH_MM = (DEPTH_M * 1000).round().astype(np.uint16)
WHERE = ("--region", 178, 120, 36, 0, "--count", 2)
TYPES, START_NS, PERIOD_NS = typestore().types, 10**18, 10**8


def header(ns, frame):
    return TYPES["std_msgs/msg/Header"](TYPES["builtin_interfaces/msg/Time"](*divmod(ns, 10**9)), frame)


def image(array, encoding, frame="optical", stamp=lambda ns: ns):
    data = np.ascontiguousarray(array).view(np.uint8).ravel()
    fields = (*array.shape[:2], encoding, 0, len(data) // len(array), data)
    return lambda ns: TYPES["sensor_msgs/msg/Image"](header(stamp(ns), frame), *fields)


def compressed(content, layout):
    return lambda ns: TYPES["sensor_msgs/msg/CompressedImage"](
        header(ns, "optical"), layout, np.frombuffer(content, "u1")
    )


def info(k=MATRIX, frame="optical", d=(0,) * 5, p=None, size=(320, 240)):
    numbers = np.array(d, float), k.ravel(), np.eye(3).ravel(), ((k if p is None else p) @ np.eye(3, 4)).ravel()
    fields = (*size[::-1], "plumb_bob", *numbers, 0, 0, TYPES["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False))
    return lambda ns: TYPES["sensor_msgs/msg/CameraInfo"](header(ns, frame), *fields)


def only_first(make):
    return lambda ns: make(ns) if ns == START_NS else None


COLOUR, INFO, DEPTH = "/cam/color/image_raw", "/cam/color/camera_info", "/cam/aligned_depth_to_color/image_raw"
CAMERA = {COLOUR: image(RGB, "rgb8"), INFO: info(), DEPTH: image(DEPTH_MM, "16UC1")}


def write_bag(path, topics, storage="MCAP", frames=1, more=lambda writer: None):
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        more(writer)
        kinds = {topic: make(START_NS).__msgtype__ for topic, make in topics.items() if make}
        links = {topic: writer.add_connection(topic, kind, typestore=typestore()) for topic, kind in kinds.items()}
        for ns in range(START_NS, START_NS + frames * PERIOD_NS, PERIOD_NS):
            for topic, kind in kinds.items():
                if message := topics[topic](ns):
                    writer.write(links[topic], ns, typestore().serialize_cdr(message, kind))
    return path


def write_folder(folder, depth=DEPTH_MM, **camera):
    write_image(folder / "a.png", RGB)
    write_image(folder / "a_depth.png", depth)
    (folder / "camera.json").write_text(json.dumps({"fx": 300, "fy": 300, "cx": 160, "cy": 120} | camera))
    return folder


def generated(source, *flags, where=WHERE):
    """The first file's images and annotations, as they are stored."""
    out = source.parent / f"out{len(list(source.parent.iterdir()))}"
    run("generate", source, *where, *flags, "--out", out)
    document = json.loads(next(out.glob("*.json")).read_text())
    return document["images"], document["annotations"]


def assert_placed_by_depth(images, annotations):
    assert {each["scale_source"] for each in annotations} == {"depth"}
    assert images[0]["intrinsics"] == [300, 300, 160, 120]
    assert 0.45 < np.mean(annotations[0]["joints_camera"], axis=0)[2] < 0.75


@pytest.mark.parametrize(
    ("depth", "centre_x", "cause"), [(DEPTH_MM, 160, None), (DEPTH_MM * 10, 160, "unit"), (DEPTH_MM, 80, "principal")]
)
def test_every_source_gives_the_same_grasps_and_notes(generator, tmp_path, caplog, depth, centre_x, cause):
    matrix = MATRIX.copy()
    matrix[0, 2] = centre_x
    folder = write_folder(tmp_path / "photos", depth, cx=centre_x)
    bag = write_bag(tmp_path / "bag", CAMERA | {INFO: info(matrix), DEPTH: image(depth, "16UC1")})
    for source in (folder, bag):
        caplog.clear()
        (picture,), hands = generated(source)
        assert cause is None or (cause in picture["notes"][0] and picture["notes"][0] in caplog.text)
        (photo,), of_photo = generated(folder / "a.png", "--seed", hands[0]["seed"])
        assert photo.get("notes") == picture.get("notes")
        for name in ("keypoints", "joints_camera", "score"):
            np.testing.assert_allclose(*([hand[name] for hand in own] for own in (hands, of_photo)), atol=1e-3)


def test_a_bulk_job_keeps_its_depth_in_millimetres_whatever_the_scale(tmp_path):
    folder = write_folder(tmp_path / "photos", DEPTH_MM * 10)
    bag = write_bag(tmp_path / "bag", CAMERA | {DEPTH: image(DEPTH_MM.astype(np.float32), "32FC1")})
    for source, scale, out in ((folder, 0.0001, "out2"), (bag, 0.001, "out3")):
        images, annotations = generated(source, "--depth-scale", scale)
        assert_placed_by_depth(images, annotations)
        np.testing.assert_allclose(read_depth(tmp_path / out / images[0]["depth"]), DEPTH_M, atol=1e-6)


@pytest.mark.parametrize(
    "topics",
    [
        pytest.param({DEPTH: image(DEPTH_MM, "16UC1", stamp=lambda ns: ns + 4 * 10**7)}, id="free-running"),
        pytest.param({DEPTH: None, "/cam/stereo/image_raw": CAMERA[DEPTH]}, id="another name"),
        pytest.param({"/cam/depth/image_rect_raw": image(DEPTH_MM, "16UC1", "depth")}, id="beside unaligned depth"),
        pytest.param({"/cam/ir/image": image(DEPTH_MM, "mono16"), DEPTH: None, "/d": CAMERA[DEPTH]}, id="infrared"),
        pytest.param({COLOUR + "/compressed": compressed(encode_image(RGB, ".png"), "png")}, id="compressed twin"),
        pytest.param({COLOUR: None, "/depth_camera/image_raw": CAMERA[COLOUR]}, id="colour named depth"),
        pytest.param({INFO: only_first(info())}, id="latched"),
        pytest.param({INFO: info(frame="/optical")}, id="frame with a slash"),
        pytest.param(
            {INFO: None, "/a/camera_info": info(MATRIX * 0, "depth"), "/b/camera_info": info()}, id="by frame"
        ),
        pytest.param(
            {DEPTH: compressed(bytes(12) + encode_image(DEPTH_MM, ".png"), "16UC1; compressedDepth")}, id="compressed"
        ),
    ],
)
def test_sound_depth_and_intrinsics_are_found(tmp_path, topics):
    assert_placed_by_depth(*generated(write_bag(tmp_path / "bag", CAMERA | topics, frames=2)))


@pytest.mark.parametrize(
    ("topics", "source", "cause"),
    [
        ({INFO: info(MATRIX * 0)}, None, "not calibrated"),
        ({INFO: None, "/cam/depth/camera_info": info(frame="depth")}, None, "of the frame 'depth'"),
        ({INFO: info(size=(640, 480))}, None, "for 640 x 480, but the image is 320 x 240"),
        ({INFO: None}, None, "without the camera's intrinsics"),
        ({DEPTH: None, "/cam/depth/image_rect_raw": image(DEPTH_MM, "16UC1", "depth")}, "hand_size", "aligned"),
        ({DEPTH: image(DEPTH_MM[::2, ::2], "16UC1")}, "hand_size", "aligned"),
        ({DEPTH: image(DEPTH_MM, "16UC1", stamp=lambda ns: ns - 10**9)}, "hand_size", "s from the image"),
        ({DEPTH: image(DEPTH_MM.astype(np.float32), "32FC1")}, "hand_size", "unit"),
        ({DEPTH: compressed(bytes(99), "16UC1; compressedDepth rvl")}, "hand_size", "rvl"),
    ],
)
def test_what_cannot_be_used_is_left_out_with_a_note(tmp_path, caplog, topics, source, cause):
    (picture,), hands = generated(write_bag(tmp_path / "bag", CAMERA | topics))
    assert {hand.get("scale_source") for hand in hands} == {source}
    (note,) = picture["notes"]
    assert cause in note
    assert note in caplog.text


@pytest.mark.parametrize("stamp_ns", [0, 5])
def test_depth_that_stopped_is_not_reused_when_stamps_say_nothing(tmp_path, stamp_ns):
    stuck = {"stamp": lambda ns: stamp_ns}
    topics = {COLOUR: image(RGB, "rgb8", **stuck), DEPTH: only_first(image(DEPTH_MM, "16UC1", **stuck))}
    (tmp_path / "regions.csv").write_text("frame,x,y,radius,degrees\n0,178,120,36,0\n25,178,120,36,0")
    bag = write_bag(tmp_path / "bag", CAMERA | topics, frames=26)
    images, hands = generated(bag, where=("--regions", tmp_path / "regions.csv", "--count", 1))
    assert [hand["scale_source"] for hand in hands] == ["depth", "hand_size"]
    assert "2.500 s" in images[1]["notes"][0]


@pytest.mark.parametrize(
    ("topic", "flags", "is_rectified"),
    [
        ("/cam/image_rect_color", [], True),
        ("/zed/rgb/color/rect/image", [], True),
        ("/direct/image_unrectified", [], False),
        ("/cam/image", ["--rectified"], True),
        ("/cam/image_rect", ["--no-rectified"], False),
    ],
)
def test_a_rectified_image_gets_the_rectified_lens(tmp_path, topic, flags, is_rectified):
    lens = info(MATRIX @ np.diag([1.2, 1.2, 1]), d=(-0.2, 0, 0, 0, 0), p=MATRIX)
    (picture,), _ = generated(write_bag(tmp_path / "bag", {topic: CAMERA[COLOUR], INFO: lens}), *flags)
    assert (picture["intrinsics"][0], "distortion" in picture) == ((300, False) if is_rectified else (360, True))


def test_a_calibration_file_is_followed_in_size_lens_and_rectification(tmp_path, capsys):
    folder = write_folder(tmp_path / "photos", k1=-0.1, p2=0.01)
    assert generated(folder)[0][0]["distortion"] == [-0.1, 0, 0, 0.01, 0]
    text = """image_width: 320
image_height: 240
camera_matrix: {data: [360, 0, 160, 0, 360, 120, 0, 0, 1]}
distortion_coefficients: {data: [-0.2, 0, 0, 0, 0]}
projection_matrix: {data: [300, 0, 160, 0, 0, 300, 120, 0, 0, 0, 1, 0]}"""
    (file := tmp_path / "ost.yaml").write_text(text)
    assert_placed_by_depth(*generated(folder, "--camera", file, "--rectified"))
    file.write_text(text.replace("320", "640"))
    for source in (folder / "a.png", folder, write_bag(tmp_path / "bag", CAMERA)):
        line = refusal(capsys, "generate", source, *WHERE, "--camera", file, "--out", tmp_path / "refused")
        assert "for 640 x 240, but the image is 320 x 240" in line


def test_a_topic_whose_definition_cannot_be_parsed_does_no_harm(tmp_path):
    def events(writer):
        writer.add_connection("/add/_service_event", "demo/srv/Add_Event", msgdef="int64 a\n---\n", rihs01="RIHS01_0")

    assert_placed_by_depth(*generated(write_bag(tmp_path / "bag", CAMERA, more=events)))


def test_a_split_bag_without_metadata(tmp_path):
    bag = write_bag(tmp_path / "bag", CAMERA, "SQLITE3", frames=2)
    (bag / "metadata.yaml").unlink()
    shutil.copy(next(bag.iterdir()), bag / "later.db3")
    images, annotations = generated(bag)
    assert [picture["source"] for picture in images] == ["0", "1", "2", "3"]
    assert_placed_by_depth(images, annotations)


def test_an_mcap_whose_recorder_was_killed_is_read_as_far_as_it_goes(tmp_path, caplog):
    bag = write_bag(tmp_path / "bag", CAMERA, frames=8)
    (bag / "metadata.yaml").unlink()
    (file,) = bag.iterdir()
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    images, annotations = generated(bag)
    assert 3 <= len(images) <= 6
    assert annotations[0]["scale_source"] == "depth"
    assert "was not closed" in caplog.text


def test_messages_that_wait_in_a_journal_are_not_lost_in_silence(tmp_path, capsys):
    (file,) = write_bag(tmp_path / "live", CAMERA, "SQLITE3").glob("*.db3")
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode=WAL")
        recorder.execute("INSERT INTO messages SELECT NULL, topic_id, timestamp + 99, data FROM messages")
        bag = shutil.copytree(file.parent, tmp_path / "bag")
    assert "wal_checkpoint" in refusal(capsys, "generate", bag, *WHERE, "--out", tmp_path / "refused")
    with closing(sqlite3.connect(bag / file.name)) as user:
        user.execute("PRAGMA wal_checkpoint")
    assert len(generated(bag)[0]) == 2


def test_a_ros_1_bag(tmp_path):
    bag, old = write_bag(tmp_path / "bag", CAMERA, "SQLITE3"), tmp_path / "old.bag"
    convert([bag], old, "sqlite3", 8, None, "file", typestore(), get_typestore(Stores.ROS1_NOETIC), (), (), (), ())
    assert_placed_by_depth(*generated(old))


def test_a_stamped_target_meets_its_own_frame_and_camera(tmp_path):
    def target(frame):
        fields = (178.0, 120.0, 36.0, 0.0, False, "right", 0.0, 0.0, False)
        return TYPES["hand_grasp_gen_msgs/msg/TargetRegion"](header(START_NS, frame), *fields)

    late = {START_NS: target("other"), START_NS + 2 * PERIOD_NS: target("optical")}
    images, _ = generated(write_bag(tmp_path / "bag", CAMERA | {"/target_region": late.get}, frames=3), where=())
    assert [picture["source"] for picture in images] == ["0"]
    assert skip_counts(tmp_path / "out1") == {"unusable target": 1}


def test_a_bags_bare_point_is_a_click_and_an_empty_target_is_skipped(tmp_path):
    def target(ns):
        x, y = (160.0, 120.0) if ns == START_NS else (0.0, 0.0)
        return TYPES["hand_grasp_gen_msgs/msg/TargetRegion"](header(0, ""), x, y, 0.0, 0.0, False, "", 0.0, 0.0, False)

    _, hands = generated(write_bag(tmp_path / "bag", {COLOUR: CAMERA[COLOUR], "/target": target}, frames=2), where=())
    assert len({hand["region"][3] for hand in hands}) > 1
    assert skip_counts(tmp_path / "out1") == {"unusable target": 1}
