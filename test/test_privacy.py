import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image
from support import PHOTO, REGION_FLAGS, run

from hand_grasp_gen import read_photo


def test_a_run_leaves_no_device_id_or_upload_queue(tmp_path):
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home/cache")}
    # ONNX Runtime is quiet by itself where it believes that it runs in CI.
    inherited = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "CI"}
    (tmp_path / "home").mkdir()
    program = (
        "import sys; from hand_grasp_gen.cli.main import main; assert main(sys.argv[1:]) == 0;"
        "from huggingface_hub import constants; assert constants.HF_HUB_DISABLE_TELEMETRY"
    )
    words = map(str, ("generate", PHOTO, *REGION_FLAGS, "--device", "cpu", "--out", tmp_path / "out"))
    subprocess.run([sys.executable, "-c", program, *words], env=inherited | home, check=True)
    written = [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert {path.parent.name for path in written} == {"hand_grasp_gen"}


@pytest.mark.parametrize(("name", "options"), [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.png", {})])
def test_copies_keep_the_pixels_and_lose_the_place_and_the_device(tmp_path, photo, name, options):
    tags = Image.Exif()
    tags[ExifTags.Base.Model] = "SECRET phone"
    tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET place"
    (tmp_path / "in").mkdir()
    Image.fromarray(photo).save(original := tmp_path / "in" / name, exif=tags, comment="SECRET", **options)
    original.write_bytes(original.read_bytes() + b"SECRET clip of a motion photo")
    run("generate", original.parent, *REGION_FLAGS, "--out", tmp_path / "set")
    run("generate", original, *REGION_FLAGS, "--out", tmp_path / "one")
    run("export", "coco", tmp_path / "one/grasps.json", "--out", tmp_path / "coco")
    copies = list(tmp_path.glob("*/images/**/*.???"))
    assert len(copies) == 2
    for copy in copies:
        assert b"SECRET" not in copy.read_bytes()
        np.testing.assert_array_equal(read_photo(copy), read_photo(original))
