import csv
import errno
import json
import math
import os
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rosbags.rosbag2 import StoragePlugin, Writer
from support import all_hands, refusal, run, skip_counts, table_scene, write_video

from hand_grasp_gen import Camera, GraspGenerator, HandGraspError, Region, Target, read_photo
from hand_grasp_gen.cli.main import main
from hand_grasp_gen.datasets import writer as writer_module
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.images.frames import Video
from hand_grasp_gen.images.photos import write_image
from hand_grasp_gen.labelling import bulk
from hand_grasp_gen.labelling.region_table import read_region_table
from hand_grasp_gen.messages.conversions import camera_info_fields
from hand_grasp_gen.messages.typestore import typestore

WHERE = ("--region", 178, 120, 36, 0, "--count", 2)
CLEAN = "image,x,y,radius,degrees,side\na.png,170.5,120,36,90,left\nsub/b.png,160,110.25,,,\n"
EXPECTED = [("a.png", Target(170.5, 120, 36, math.pi / 2), "left"), ("sub/b.png", Target(160, 110.25), None)]


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(["a.png", "sub/b.png", "c.png", "d.png", "e.png"]):
        write_image(tmp_path / "photos" / name, np.roll(table_scene()[0], 3 * number, axis=0))
    return tmp_path / "photos"


def by_source(folder):
    return {picture.source: np.array([hand.keypoints for hand in picture.hands]) for picture in read_pictures(folder)}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").upper().replace("A.PNG", "a.png").replace("SUB/B.PNG", "sub\\b.png"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.", "0,"),
        "Mugs, second day\n,,\n\n" + CLEAN.replace(",", "\t").replace("\nsub", "\n\t\t\n\nsub"),
        'Side,Notes,"File name", X (px), Y (px),Radius,Arm angle (deg)\n'
        'L,"a, b",a.png,"170,5",120,36,90°\n,,sub/b.png,160,"110,25"',
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "regions.csv").write_bytes(text.encode())
    assert [(row.image, row.target, row.side) for row in read_region_table(tmp_path / "regions.csv")] == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('image,x,y\na.png,"1,234",5', "line 2: x is '1,234', which may be a decimal or a thousand"),
        ("image;x;y\na.png;1.234;5,5", "may be a decimal or a thousand"),
        ("image;x;y\na.png;1.234;5", "may be a decimal or a thousand"),
        ("image,x,y\na.png,170,5,120,5", "more cells than the header"),
        ("image,x,y,arm_angle\na.png,1,2,3", "has no unit"),
        ("image,x,y,x\na.png,1,2,3", "more than one column for x"),
        ("image,x,y\na.png,one,2", "not a plain number"),
        ("image,x,y\na.png,,2", "needs x and y"),
        ("a.png,1,2", "needs a header"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, cause):
    (tmp_path / "regions.csv").write_text(text)
    with pytest.raises(HandGraspError, match=cause):
        read_region_table(tmp_path / "regions.csv")


@pytest.mark.parametrize("number", ["1,385.5", "1.385,5", "1\xa0385,5", "1'385.5", "1.3855E+03"])
def test_thousands_that_cannot_be_misread(tmp_path, number):
    (tmp_path / "regions.csv").write_bytes(f"image;x;y;radius\na.png;{number};5;NaN".encode())
    assert read_region_table(tmp_path / "regions.csv")[0].target == Target(1385.5, 5)


@given(st.text('a1,;.-e"\n\r\0 ', max_size=30))
def test_any_row_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text(f"image,x,y\n{text}")
    try:
        rows = read_region_table(path)
    except HandGraspError:
        return
    assert all(row.image and math.isfinite(row.target.x + row.target.y) for row in rows)


def test_each_grasp_records_what_reproduces_it_and_a_bad_file_does_not_end_the_run(generator, folder, tmp_path):
    (folder / "broken.png").write_text("no picture")
    (tmp_path / "regions.csv").write_text(CLEAN + "broken.png,1,1\ngone.png,1,1\nC.PNG,999,1\n")
    run("generate", folder, "--regions", tmp_path / "regions.csv", "--count", 3, "--out", tmp_path / "out")
    assert skip_counts(tmp_path / "out") == {"unusable image": 2, "unusable target": 1}
    for picture, (name, target, side) in zip(read_pictures(tmp_path / "out"), EXPECTED, strict=True):
        first = picture.hands[0]
        again = generator.generate(read_photo(folder / name), target, 3, first.seed, first.side)
        np.testing.assert_allclose([hand.keypoints_px for hand in picture.hands], again.keypoints, atol=0.01)
        assert (first.side, first.model, first.score) == (
            side or "right",
            generator.model_id,
            pytest.approx(again.scores[0], abs=1e-4),
        )


def test_seeds_do_not_depend_on_batch_size_or_order(folder, tmp_path, monkeypatch):
    run("generate", folder, *WHERE, "--out", tmp_path / "all")
    monkeypatch.setattr(bulk, "_MAX_BATCH_REQUESTS", 1)
    (tmp_path / "regions.csv").write_text("image,x,y,radius,degrees\ne.png,178,120,36,0\nb.png,178,120,36,0")
    run("generate", folder, "--regions", tmp_path / "regions.csv", "--count", 2, "--out", tmp_path / "some")
    everything, some = by_source(tmp_path / "all"), by_source(tmp_path / "some")
    assert list(some) == ["e.png", "sub/b.png"]
    for name, keypoints in some.items():
        np.testing.assert_allclose(keypoints, everything[name], atol=0.01)
    assert len({hand.seed for hand in all_hands(tmp_path / "all")}) == 5


def test_a_full_disk_loses_nothing_and_the_job_resumes_into_more_files(folder, tmp_path, monkeypatch, capsys):
    run("generate", folder, *WHERE, "--out", tmp_path / "straight")
    monkeypatch.setattr(writer_module, "MAX_IMAGES_PER_FILE", 2)
    flags, replace = ("generate", folder, *WHERE, "--out", tmp_path / "out"), os.replace

    def filling(partial, path):
        if "0000003" in str(path):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(partial, path)

    with monkeypatch.context() as full:
        full.setattr(os, "replace", filling)
        assert "No space left" in refusal(capsys, *flags)
    assert "unfinished" in refusal(capsys, "export", "npz", tmp_path / "out", "--out", tmp_path / "npz")
    assert "--resume" in refusal(capsys, *flags)
    assert "its seed was 0, not 1" in refusal(capsys, *flags, "--resume", "--seed", 1)
    run(*flags, "--resume")
    np.testing.assert_allclose(*(list(by_source(tmp_path / name).values()) for name in ("out", "straight")), atol=0.01)
    assert [hand.id for hand in all_hands(tmp_path / "out")] == list(range(1, 11))
    assert len(list((tmp_path / "out").glob("annotations*.json"))) == 3
    assert not list((tmp_path / "out").rglob(".*"))


def test_a_detectors_boxes_and_a_score_threshold(folder, tmp_path):
    boxes = [{"id": 7, "image_id": 1, "bbox": [140, 100, 40, 40]}, {"id": 8, "image_id": 1, "bbox": [10, 10, 40, 40]}]
    (tmp_path / "boxes.json").write_text(
        json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": boxes})
    )
    run("generate", folder, "--regions", tmp_path / "boxes.json", "--min-score", 0.6, "--out", tmp_path / "out")
    assert {hand.target for hand in all_hands(tmp_path / "out")} == {7}
    assert skip_counts(tmp_path / "out")["grasp below --min-score"] >= 16


def test_a_video(tmp_path):
    write_video(tmp_path / "clip.avi", [np.full((240, 320, 3), level, np.uint8) for level in range(0, 200, 40)])
    (tmp_path / "regions.csv").write_text("frame,x,y\n3,160,120\n1,160,120\n9,160,120")
    run("generate", tmp_path / "clip.avi", "--regions", tmp_path / "regions.csv", "--out", tmp_path / "out")
    pictures = list(read_pictures(tmp_path / "out"))
    assert [(picture.source, round(picture.read_rgb().mean() / 40)) for picture in pictures] == [("1", 1), ("3", 3)]
    assert skip_counts(tmp_path / "out") == {"unusable image": 1}


@pytest.mark.parametrize(
    ("cos", "sin", "corner"), [(1, 0, (0, 0)), (0, 1, (0, -1)), (-1, 0, (-1, -1)), (0, -1, (-1, 0))]
)
def test_a_phones_video_is_upright(tmp_path, cos, sin, corner):
    """The track's matrix takes the stored top left corner to where a player shows it."""
    rgb, path = np.zeros((48, 64, 3), np.uint8), tmp_path / "clip.mp4"
    rgb[:16, :16] = 255
    write_video(path, [rgb])
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, *(2**16 * n for n in (cos, sin, 0, -sin, cos)))
    path.write_bytes(content)
    video = Video(path)
    (shown,) = (video.rgb() for _ in video)
    assert (shown.shape[:2], shown[corner].min() > 200) == ((64, 48) if sin else (48, 64), True)


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_a_bag_brings_its_own_targets_depth_and_intrinsics(generator, tmp_path, storage):
    (rgb, depth_m, matrix, region), store, messages = table_scene(), typestore(), []
    types = store.types
    for frame in range(4):
        stamp = types["builtin_interfaces/msg/Time"](100, frame * 10**8)
        header, time_ns = types["std_msgs/msg/Header"](stamp, "optical"), frame * 10**8 + 5
        depth_mm = ((depth_m + 0.01 * frame) * 1000).round().astype("<u2")
        roi = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        info = types["sensor_msgs/msg/CameraInfo"](
            header=header, binning_x=0, binning_y=0, roi=roi, **camera_info_fields(Camera(matrix), 320, 240)
        )
        image = types["sensor_msgs/msg/Image"]
        messages += [
            ("/cam/color/image_raw", time_ns, image(header, 240, 320, "bgr8", 0, 960, rgb[..., ::-1].ravel())),
            ("/cam/color/camera_info", time_ns + 1, info),
            (
                "/cam/aligned_depth/image_raw",
                time_ns + 12 * 10**7,
                image(header, 240, 320, "16UC1", 0, 640, depth_mm.view("u1").ravel()),
            ),
        ]
        if frame == 1:
            target = types["hand_grasp_gen_msgs/msg/TargetRegion"](
                header, *vars(region).values(), False, "left", 0.0, 0.0, False
            )
            messages.append(("/target_region", time_ns + 9, target))
    with Writer(tmp_path / "bag", version=8, storage_plugin=storage) as writer:
        topics = {topic: message.__msgtype__ for topic, _, message in messages}
        connections = {topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in topics.items()}
        for topic, time_ns, message in sorted(messages, key=lambda entry: entry[1]):
            writer.write(connections[topic], time_ns, store.serialize_cdr(message, message.__msgtype__))

    run("generate", tmp_path / "bag", "--out", tmp_path / "once")
    (picture,) = read_pictures(tmp_path / "once")
    hand = picture.hands[0]
    assert (picture.stamp_ns, picture.frame_id, hand.distance_source) == (100_100_000_000, "optical", "depth")
    expected = generator.generate(rgb, Region(*hand.region), 16, hand.seed, "left", camera=matrix, depth=depth_m + 0.01)
    np.testing.assert_allclose(hand.joints_camera, expected.metric.joints_m[0], atol=1e-4)
    run("generate", tmp_path / "bag", "--continuous", "--out", tmp_path / "continuous")
    assert list(by_source(tmp_path / "continuous")) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "text",
    [
        "image,left,top,width,height\na.png,140,100,40,30",
        "image,bbox_x,bbox_y,bbox_width,bbox_height\na.png,140,100,40,30",
        "image,x_center,y_center,w,h\na.png,160,115,40,30",
        "image,cx,cy,width,height\na.png,160,115,40,30",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,320,240,cup,140,100,180,130",
    ],
)
def test_boxes_as_detectors_save_them(tmp_path, text):
    (tmp_path / "boxes.csv").write_text(text)
    assert read_region_table(tmp_path / "boxes.csv")[0].target == Target.from_box(140, 100, 180, 130)


def coco_box(box, **size):
    images, annotations = [{"id": 1, "file_name": "a.png", **size}], [{"id": 1, "image_id": 1, "bbox": box}]
    return json.dumps({"images": images, "annotations": annotations})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "image,x,y,width,height\na.png,140,100,40,40", "corner or its centre"),
        ("a.csv", "image,x,y\na.png,0.5,0.5", "from 0 to 1"),
        ("a.csv", "image,xmin,ymin,xmax,ymax\na.png,0,0.2,1,0.9", "from 0 to 1"),
        ("a.csv", "image,x,y,radius\na.png,160,120,0.2", "from 0 to 1"),
        ("a.csv", "image,x,y,image_width,image_height\na.png,160,120,640,640", "640 x 640, but this one is 320 x 240"),
        ("a.json", coco_box([0.4, 0.4, 0.2, 0.2]), "from 0 to 1"),
        ("a.json", coco_box([140, 100, 40, 40], width=640, height=480), "640 x 480, but this one is 320 x 240"),
    ],
)
def test_targets_that_are_not_in_the_images_pixels_name_the_cause(folder, tmp_path, capsys, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in refusal(capsys, "generate", folder, "--regions", tmp_path / name, "--out", tmp_path / "out")


def test_a_folders_photos_are_read_and_everything_else_is_listed(tmp_path):
    (rgb, depth_m, _, _), folder = table_scene(), tmp_path / "in"
    depth_mm, mask = (depth_m * 1000).astype(np.uint16), (depth_m < 0.65).astype(np.uint8) * 255
    photos = dict.fromkeys(["rgb/1.png", "c/2.jpg", "a.jfif", "b.HEIC", "depth_of_field.jpg", "with_depth/c.png"], rgb)
    photos["machine_vision.png"] = rgb[..., 0].astype(np.uint16) * 16
    others = {"depth/1.png": depth_mm, "d/2.png": depth_mm, "holes.png": depth_mm * (mask == 0), "truth.png": mask}
    others |= {"aligned_depth_to_color_07.png": depth_mm, "SegmentationClass/1.png": rgb, "shot_Depth.png": rgb}
    for name, values in (photos | others).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).save(folder / name)
    (folder / "metadata.yaml").write_text("place: kitchen")
    run("generate", folder, *WHERE, "--out", tmp_path / "out")
    assert set(by_source(tmp_path / "out")) == set(photos)
    with (tmp_path / "out" / "skipped.csv").open() as file:
        assert sorted(row["item"] for row in csv.DictReader(file)) == sorted([*others, "metadata.yaml"])


def test_a_damaged_video_is_read_on_and_its_losses_are_counted(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8)
    for name in ("damaged.mp4", "cut.avi"):
        write_video(path := tmp_path / name, list(noise))
        content = path.read_bytes()
        half = len(content) // 2
        path.write_bytes(content[:half] + (bytes(6000) + content[half + 6000 :]) * (name == "damaged.mp4"))
        run("generate", path, "--region", 32, 24, 9, 0, "--count", 1, "--out", out := tmp_path / path.stem)
        assert 0 < sum(skip_counts(out).values()) == 30 - len(by_source(out))
    assert "29" in by_source(tmp_path / "damaged")


def test_latin_1_names(folder, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    write_video(tmp_path / "clip.avi", [table_scene()[0]] * 2)
    video, photo = (tmp_path / "clip.avi").rename(tmp_path / f"{name}.avi"), folder / f"{name}.png"
    (folder / "a.png").rename(photo)
    for number, (source, count) in enumerate([(video, 2), (folder, 5), (photo, 1)]):
        run("generate", source, *WHERE, "--out", out := tmp_path / f"{name}{number}")
        assert [picture.read_rgb().shape for picture in read_pictures(out)] == [(240, 320, 3)] * count


def test_many_targets_on_one_image_share_it_and_are_sampled_in_bounded_batches(folder, tmp_path, monkeypatch):
    calls, generate_batch = [], GraspGenerator.generate_batch
    monkeypatch.setattr(
        GraspGenerator, "generate_batch", lambda *given: calls.append(given[1]) or generate_batch(*given)
    )
    rows = "".join(f"a.png,{100 + row},120,36,0\n" for row in range(70))
    (tmp_path / "regions.csv").write_text(f"image,x,y,radius,degrees\n{rows}")
    run("generate", folder, "--regions", tmp_path / "regions.csv", "--count", 1, "--out", tmp_path / "out")
    assert max(map(len, calls)) <= 32
    assert len({request.observation for requests in calls for request in requests}) == 1
    assert [(hand.target, hand.region[0]) for hand in all_hands(tmp_path / "out")] == [
        (2 + n, 100 + n) for n in range(70)
    ]


def test_a_job_resumes_from_anywhere_but_only_on_the_same_files(folder, tmp_path, monkeypatch, capsys):
    (camera := folder / "camera.json").write_text(text := '{"fx": 300, "fy": 300, "cx": 160, "cy": 120}')
    (folder / "notes.txt").touch()
    run("generate", folder, *WHERE, "--out", tmp_path / "straight")
    flags, store_images = (*WHERE, "--out", tmp_path / "out"), bulk.store_images

    def interrupted(out, name, *more, **named):
        if name.endswith("3"):
            raise KeyboardInterrupt
        return store_images(out, name, *more, **named)

    with monkeypatch.context() as patch:
        patch.setattr(bulk, "store_images", interrupted)
        assert main(list(map(str, ("generate", folder, *flags)))) == 130
    camera.write_text(text.replace("300", "400"))
    assert "cannot resume" in refusal(capsys, "generate", folder, *flags, "--resume")
    camera.write_text(text)
    (folder / "a.png").rename(folder / "z.png")
    assert "cannot resume" in refusal(capsys, "generate", folder, *flags, "--resume")
    (folder / "z.png").rename(folder / "a.png")
    monkeypatch.chdir(folder / "sub")
    run("generate", "..", *flags, "--resume")
    np.testing.assert_allclose(*(list(by_source(tmp_path / name).values()) for name in ("out", "straight")), atol=0.01)
    assert skip_counts(tmp_path / "out") == {"not a photo": 1}
