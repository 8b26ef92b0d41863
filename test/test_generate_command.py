import json
import subprocess
import sys
import warnings

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from support import PHOTO, REGION, REGION_FLAGS, all_hands, refusal, run, table_scene

from hand_grasp_gen import read_photo
from hand_grasp_gen.cli.main import COMMANDS
from hand_grasp_gen.images.photos import photo_size, write_depth, write_image


def test_it_writes_the_grasps_of_the_python_api_as_coco_and_a_picture(generator, photo, tmp_path, capsys):
    run("generate", PHOTO, *REGION_FLAGS, "--side", "left", "--count", 5, "--seed", 7, "--out", tmp_path)
    coco, expected = COCO(tmp_path / "grasps.json"), generator.generate(photo, REGION, 5, 7, "left")
    annotations = coco.loadAnns(coco.getAnnIds(iscrowd=False))
    keypoints = np.reshape([annotation["keypoints"] for annotation in annotations], (5, 21, 3))
    np.testing.assert_allclose(keypoints[..., :2], expected.keypoints, atol=1e-3)
    assert {annotation["side"] for annotation in annotations} == {"left"}
    assert read_photo(tmp_path / "grasps.png").std() > 30
    before = (tmp_path / "grasps.json").read_bytes()
    assert "already exists" in refusal(capsys, "generate", PHOTO, *REGION_FLAGS, "--out", tmp_path)
    assert (tmp_path / "grasps.json").read_bytes() == before


@pytest.mark.parametrize("target", [("--point", 160, 120), ("--box", 140, 100, 180, 140), ("--circle", 178, 120, 36)])
def test_easy_targets_with_depth_beside_the_image(tmp_path, target):
    rgb, depth_m, _, _ = table_scene()
    write_image(tmp_path / "a.png", rgb)
    write_depth(tmp_path / "a_depth.png", depth_m)
    (tmp_path / "camera.json").write_text(json.dumps({"fx": 300, "fy": 300, "cx": 160, "cy": 120}))
    run("generate", tmp_path / "a.png", *target, "--out", tmp_path / "out")
    hands = all_hands(tmp_path / "out")
    assert len(hands) == 16
    assert len({hand.region[3] for hand in hands}) > 1
    assert hands[0].distance_source == "depth"
    assert np.linalg.norm(np.array(hands[0].joints_camera)[[4, 8, 12]].mean(0) - [0, 0, 0.62]) < 0.05


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("missing.jpg", *REGION_FLAGS), "does not exist"),
        ((__file__, *REGION_FLAGS), "not an image"),
        ((PHOTO, "--region", "nan", 1, 50, 0), "finite"),
        ((PHOTO, "--region", 1, 1, 50, "inf"), "finite"),
        ((PHOTO, "--region", 900, 1, 50, 0), "outside the 600 x 400 image"),
        ((PHOTO, "--region", 9, 1, 0, 0), "positive"),
        ((PHOTO, "--point", 0.5, 0.4), "from 0 to 1"),
        ((PHOTO,), "say where"),
        ((PHOTO, *REGION_FLAGS, "--count", 0), "--count"),
        ((PHOTO, *REGION_FLAGS, "--model", PHOTO.parent), "is not a model"),
        ((PHOTO, *REGION_FLAGS, "--device", "cuda:99"), "this machine has"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, capsys, words, cause):
    assert cause in refusal(capsys, "generate", *words, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_help_and_a_cached_model_never_import_torch(generator, tmp_path):
    program = f"""
import contextlib, sys
from hand_grasp_gen.cli.main import main
for words in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
assert main(sys.argv[1:]) == 0 and "torch" not in sys.modules
"""
    words = map(str, ("generate", PHOTO, *REGION_FLAGS, "--device", "cpu", "--out", tmp_path))
    output = subprocess.run([sys.executable, "-c", program, *words], check=True, capture_output=True, text=True).stdout
    assert output.count("usage:") == len(COMMANDS) + 1


def test_a_missing_package_names_the_interpreter_and_the_fix(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "rosbags", None)
    for module in ("bags", "bag_files", "bag_topics"):
        monkeypatch.delitem(sys.modules, f"hand_grasp_gen.labelling.{module}", raising=False)
    (tmp_path / "a.mcap").touch()
    line = refusal(capsys, "generate", tmp_path / "a.mcap", "--out", tmp_path / "out")
    assert sys.executable in line
    assert 'pip install ".[bags]"' in line


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff", ".heic"])
@pytest.mark.parametrize(
    ("orientation", "stored_as"),
    [(3, Image.Transpose.ROTATE_180), (6, Image.Transpose.ROTATE_90), (2, Image.Transpose.FLIP_LEFT_RIGHT)],
)
def test_a_turned_phone_photo_reads_as_a_viewer_shows_it(photo, tmp_path, suffix, orientation, stored_as):
    exif, path = Image.Exif(), tmp_path / f"phone{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(photo).transpose(stored_as).save(path, exif=exif.tobytes())
    assert photo_size(path) == (600, 400)
    assert abs(read_photo(path).astype(int) - photo).mean() < 6


@pytest.mark.parametrize(
    ("mode", "name"), [("CMYK", "a.jpg"), ("P", "a.png"), ("RGBA", "wrong suffix ü.JPG.png"), ("RGB", "a.bmp")]
)
def test_other_colour_modes_read_as_rgb(photo, tmp_path, mode, name):
    Image.fromarray(photo).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert abs(read_photo(tmp_path / name).astype(int) - photo).mean() < 6


def test_deep_grey_transparency_and_cut_or_huge_files(photo, tmp_path, capsys):
    Image.fromarray(photo[..., 1].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(read_photo(tmp_path / "deep.png")[..., 0], photo[..., 1])
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert (read_photo(tmp_path / "clear.png") == 255).all()
    (tmp_path / "cut.jpg").write_bytes(PHOTO.read_bytes()[:9000])
    assert "truncated" in refusal(capsys, "generate", tmp_path / "cut.jpg", *REGION_FLAGS, "--out", tmp_path)
    (tmp_path / "huge.ppm").write_bytes(b"P6 13000 13000 255\n")
    assert "150 megapixels" in refusal(capsys, "generate", tmp_path / "huge.ppm", *REGION_FLAGS, "--out", tmp_path)


def test_reading_a_photo_leaves_the_warnings_of_other_threads_alone(monkeypatch):
    filters, open_image, meanwhile = list(warnings.filters), Image.open, []
    monkeypatch.setattr(Image, "open", lambda *a, **k: meanwhile.append(list(warnings.filters)) or open_image(*a, **k))
    read_photo(PHOTO)
    assert meanwhile == [filters]
