"""The offline commands as whole processes, start-up included."""

import os
import subprocess
import sys
import time
from pathlib import Path

from hand_grasp_gen.benchmarks.context import Context
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.data.dataset import read_pictures
from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.files import write_bytes

_IMAGES, _OBJECTS, _TRAINING_STEPS, _BATCH_SIZE = 200, 18, 20, 48
# What a user would write without the bulk mode: it keeps nothing, which flatters it.
_LOOP = """
import sys, pathlib
from hand_grasp_gen import GraspGenerator, Region, read_photo
generator = GraspGenerator.load(sys.argv[2], sys.argv[3])
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    generator.generate(read_photo(path), Region(320, 240, 90, 0.6))
"""


def _row(case: str, item_count: int, unit: str, *words: object) -> Row:
    start_s = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        errors = process.stderr.read().decode() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise HandGraspError(f"{case} failed: {errors.splitlines()[-1:]}")
    duration_s = time.perf_counter() - start_s
    return {
        "case": case,
        "s": duration_s,
        "a second": f"{item_count / duration_s:.0f} {unit}",
        "peak MB": usage.ru_maxrss >> 10,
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
        rows.append(
            command(
                f"bulk, {count} images", 16 * count, "grasps", "generate", photos, "--region", 320, 240, 90, 35, *model
            )
        )
    return [
        *rows,
        _row(f"a loop over generate, {count} images", 16 * count, "grasps", "-c", _LOOP, photos, *model[1::2]),
    ]
