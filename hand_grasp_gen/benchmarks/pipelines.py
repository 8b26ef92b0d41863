"""The offline commands as whole processes, start-up included."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hand_grasp_gen.benchmarks.context import REGION, REGION_FLAGS, Context
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.files import write_bytes
from hand_grasp_gen.memory import resident_mb

_IMAGES, _OBJECTS, _TRAINING_STEPS, _BATCH_SIZE = 200, 18, 20, 48
# What a user would write without the bulk mode: it keeps nothing, which flatters it.
_LOOP = f"""
import sys, pathlib
from hand_grasp_gen import GraspGenerator, Region, read_photo
generator = GraspGenerator.load(sys.argv[2], sys.argv[3])
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    generator.generate(read_photo(path), {REGION!r})
"""


def _row(case: str, item_count: int, unit: str, *words: object) -> Row:
    start_s, peak_mb = time.perf_counter(), 0.0
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=log, stderr=log)
        while process.poll() is None:
            peak_mb = max(peak_mb, resident_mb(process.pid, peak=True))
            time.sleep(0.02)
        duration_s = time.perf_counter() - start_s
        if process.returncode:
            log.seek(0)
            raise HandGraspError(f"{case} failed: {log.read().decode().splitlines()[-1:]}")
    return {
        "case": case,
        "s": duration_s,
        "a second": f"{item_count / duration_s:.4g} {unit}",
        "peak MB": round(peak_mb),
    }


def _photo_folder(data: Path, folder: Path, count: int) -> Path:
    photos = [Path(picture.file_name).read_bytes() for picture in read_pictures(data)]
    for number in range(count):
        write_bytes(folder / f"{number}.jpg", photos[number % len(photos)], sync=False)
    return folder


def pipelines(context: Context) -> list[Row]:
    scratch, model = context.scratch, ("--model", context.model, "--device", context.device)

    def command(case: str, item_count: int, unit: str, *words: object) -> Row:
        return _row(case, item_count, unit, "-m", "hand_grasp_gen", *words, "--out", scratch / case.replace(" ", "_"))

    rows = [
        command("synthesise", _OBJECTS, "objects", "synthesise", "--objects", _OBJECTS),
        command("render", _IMAGES, "images", "render", scratch / "synthesise", "--count", _IMAGES),
        command("export yolo", _IMAGES, "images", "export", "yolo", scratch / "render"),
        command("prepare yolo", _IMAGES, "images", "prepare", "yolo", scratch / "export_yolo"),
        command("evaluate", _IMAGES, "images", "evaluate", "--data", scratch / "render", "--split", "all", *model),
    ]
    training = ("--data", scratch / "synthesise", "--steps", _TRAINING_STEPS, "--no-pretrained")
    rows.append(command("train", _TRAINING_STEPS * _BATCH_SIZE, "images", "train", *training))
    for count in (_IMAGES, 10 * _IMAGES):
        photos = _photo_folder(scratch / "render", scratch / f"photos-{count}", count)
        rows.append(command(f"bulk, {count} images", 16 * count, "grasps", "generate", photos, *REGION_FLAGS, *model))
    return [
        *rows,
        _row(f"a loop over generate, {count} images", 16 * count, "grasps", "-c", _LOOP, photos, *model[1::2]),
    ]
