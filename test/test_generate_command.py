import json
import subprocess
import sys
import warnings

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from rosbags.highlevel import AnyReader
from support import PHOTO, REGION, REGION_FLAGS, ROOT, all_hands, refusal, run, table_scene

from hand_grasp_gen import Target, read_photo
from hand_grasp_gen.cli.main import COMMANDS
from hand_grasp_gen.hand.model import human_hand
from hand_grasp_gen.images.photos import photo_size, write_depth, write_image
from hand_grasp_gen.labelling.folders import read_observation
from hand_grasp_gen.labelling.mask_files import read_mask_target
from hand_grasp_gen.messages.observations import SensorSettings

EXAMPLE = ROOT / "resource/table.jpg"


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
        ((PHOTO, "--mask", "missing.png"), "missing.png"),
        ((PHOTO, *REGION_FLAGS, "--hand-length", 175), "--hand-length"),
        ((PHOTO, *REGION_FLAGS, "--count", 0), "--count"),
        ((PHOTO, *REGION_FLAGS, "--model", PHOTO.parent), "is not a model"),
        ((PHOTO, *REGION_FLAGS, "--device", "cuda:99"), "this machine has"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, capsys, words, cause):
    assert cause in refusal(capsys, "generate", *words, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_help_and_a_cached_model_never_import_torch_or_numba(generator, tmp_path):
    program = f"""
import contextlib, sys
from hand_grasp_gen.cli.main import main
for words in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
assert main(sys.argv[1:]) == 0 and not {{"torch", "numba"}} & sys.modules.keys()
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


@pytest.fixture
def block(tmp_path):
    """A folder with one RGB-D photo, and the mask of its block."""
    rgb, depth_m, _, _ = table_scene()
    (folder := tmp_path / "photos").mkdir()
    write_image(folder / "a.png", rgb)
    write_depth(folder / "a_depth.png", depth_m)
    (folder / "camera.json").write_text(json.dumps({"fx": 300, "fy": 300, "cx": 160, "cy": 120}))
    return folder, depth_m < 0.65


@pytest.mark.parametrize("source", ["a.png", "."])
def test_mask_hand_length_and_no_fit_give_what_python_gives(generator, block, tmp_path, source):
    folder, mask = block
    seen = read_observation(folder / "a.png", None, SensorSettings())
    np.save(tmp_path / "mask.npy", mask)
    for fit in (True, False):
        flags = "--mask", tmp_path / "mask.npy", "--hand-length", 0.2, "--count", 4, *([] if fit else ["--no-fit"])
        run("generate", folder / source, *flags, "--out", tmp_path / str(fit))
        hands = all_hands(tmp_path / str(fit))
        expected = generator.generate(seen, Target.from_mask(mask), 4, hands[0].seed, fit=fit, hand_length_m=0.2).metric
        np.testing.assert_allclose([hand.joints_camera for hand in hands], expected.joints_m, atol=1e-5)
        assert [hand.fit_flaw for hand in hands] == ([flaw or "none" for flaw in expected.flaws] if fit else [None] * 4)
        assert [hand.hand_length_m for hand in hands] == [0.2 if fit else None] * 4


@pytest.mark.parametrize("side", ["right", "left"])
def test_stored_wrist_poses_and_angles_give_the_stored_joints(tmp_path, capsys, side):
    run("generate", EXAMPLE, "--point", 395, 310, "--side", side, "--hand-length", 0.19, "--out", tmp_path / "out")
    assert "no flaw" in capsys.readouterr().out
    assert (tmp_path / "out/grasps.glb").is_file()
    run("export", "npz", tmp_path / "out", "--out", tmp_path / "npz")
    rows = np.load(tmp_path / "npz/grasps.npz")
    joints_m = human_hand(side, 0.19).posed_m(rows["wrist_pose"], rows["hand_angles"])[:, :21]
    errors_m = np.linalg.norm(joints_m - rows["joints_camera"], axis=-1).mean(1)
    assert errors_m.max() < 1e-5
    assert rows["fit_flaw"][0] == "none"


@pytest.mark.parametrize(
    ("flags", "flaw"), [((395, 310), "none"), ((300, 520), "no_object"), ((395, 310, "--no-fit"), "not_fitted")]
)
def test_only_a_fitted_hand_without_a_flaw_is_exported_as_sound(tmp_path, capsys, flags, flaw):
    run("generate", EXAMPLE, "--point", *flags, "--count", 2, "--out", tmp_path / "out")
    assert ("the flaw no_object" in capsys.readouterr().out) == (flaw == "no_object")
    for kind in ("npz", "rosbag2"):
        run("export", kind, tmp_path / "out", "--out", tmp_path / kind)
    assert np.load(tmp_path / "npz/grasps.npz")["fit_flaw"][0] == flaw
    with AnyReader([tmp_path / "rosbag2"]) as bag:
        notes = [bag.deserialize(data, c.msgtype) for c, _, data in bag.messages() if c.topic == "/grasp_notes"]
    assert [message.is_sound[0] for message in notes] == ([] if flaw == "not_fitted" else [flaw == "none"])
    assert all(message.flaws[0] == flaw.replace("none", "") for message in notes)


def test_masks_as_tools_save_them(block, tmp_path):
    mask = block[1]
    grey, colour = np.uint8(255 * mask), np.full((*mask.shape, 3), 200, np.uint8)
    pictures = {
        "bits.png": Image.fromarray(mask),
        "ones.png": Image.fromarray(grey // 255),
        "deep.png": Image.fromarray(mask.astype(np.uint16) * 1000),
        "dark blue.png": Image.fromarray(np.uint8(mask[..., None] * [0, 0, 1])),
        "palette.png": Image.fromarray(np.uint8(mask[..., None] * [128, 0, 0])).quantize(2),
        "cut out.png": Image.fromarray(np.dstack([colour, grey])),
        "opaque.png": Image.fromarray(grey).convert("RGBA"),
        "lossy.jpg": Image.fromarray(grey),
    }
    for name, picture in pictures.items():
        picture.save(tmp_path / name)
    np.save(tmp_path / "batch.npy", mask[None])
    np.save(tmp_path / "chances.npy", np.where(mask, 0.9, 0.1))
    for name in (*pictures, "batch.npy", "chances.npy"):
        np.testing.assert_array_equal(read_mask_target(tmp_path / name).mask, mask, name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda mask: 0 * mask, "marks no pixel"),
        (lambda mask: ~mask, "border"),
        (lambda mask: mask + 2 * np.roll(mask, 60), "2 objects"),
        (lambda mask: mask[:200], "the mask is 320 x 200"),
    ],
)
def test_a_doubtful_mask_is_refused(block, tmp_path, capsys, change, cause):
    write_image(tmp_path / "mask.png", np.uint8(change(block[1])))
    words = "generate", block[0] / "a.png", "--mask", tmp_path / "mask.png", "--out", tmp_path / "out"
    assert cause in refusal(capsys, *words)
    assert not (tmp_path / "out").exists()
