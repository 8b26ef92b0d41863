"""Pictures with their labels, for COCO and YOLO tools and for ControlNet."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import yaml

from hand_grasp_gen.datasets.coco import coco_annotation, coco_header, coco_image
from hand_grasp_gen.datasets.importers.yolo import HAND_FREE_KEY
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.datasets.writer import store_images
from hand_grasp_gen.files import write_bytes
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, JOINT_NAMES, SIDES
from hand_grasp_gen.images.openpose import draw_openpose
from hand_grasp_gen.images.photos import write_image

_CONTROLNET_SIDE_PX = 512


def _copied(picture: Picture, folder: Path, name: str, with_mask_and_depth: bool = False) -> Picture:
    """The picture as stored in `folder`: upright, so that tools that ignore EXIF agree with the labels."""
    more = (picture.read_mask(), picture.read_depth_m()) if with_mask_and_depth else (None, None)
    files = store_images(folder, name, picture.read_rgb(), *more, original=Path(picture.file_name))
    return picture.model_copy(update={"mask": None, "depth": None} | files)


def export_coco(pictures: Iterable[Picture], folder: Path) -> None:
    """One `annotations.json`, which is what COCO tools expect. It is streamed, so any size fits in memory."""
    hand_count = 0
    with (folder / "annotations.json").open("w") as file, tempfile.TemporaryFile("w+", dir=folder) as annotations:
        file.write(json.dumps(coco_header())[:-1] + ',\n"images": [')
        for number, picture in enumerate(pictures, 1):
            file.write(
                "," * (number > 1)
                + "\n"
                + json.dumps(coco_image(_copied(picture, folder, f"{number:07d}", True), number))
            )
            for hand in picture.hands:
                hand_count += 1
                annotations.write("," * (hand_count > 1) + "\n" + json.dumps(coco_annotation(hand, hand_count, number)))
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write("]}\n")


def _yolo_line(hand: Hand, picture: Picture) -> str:
    """Empty for a hand that is off the image. One value outside 0 to 1 would make YOLO drop the whole picture."""
    fractions = hand.keypoints_px / [picture.width, picture.height]
    shown = hand.labelled & ((fractions >= 0) & (fractions <= 1)).all(1)
    if not shown.any():
        return ""
    low, high = (extreme(fractions[hand.labelled].clip(0, 1), axis=0) for extreme in (np.min, np.max))
    joints = [f"{x:.8f} {y:.8f} 2" if is_shown else "0 0 0" for (x, y), is_shown in zip(fractions, shown, strict=True)]
    box = [f"{value:.8f}" for value in (*(low + high) / 2, *(high - low))]
    return " ".join([str(SIDES.index(hand.side)), *box, *joints]) + "\n"


def export_yolo(pictures: Iterable[Picture], folder: Path) -> None:
    """The class is the side."""
    splits = set()
    for number, picture in enumerate(pictures, 1):
        split = picture.hands[0].split if picture.hands[0].split in ("val", "test") else "train"
        splits.add(split)
        stored = _copied(picture, folder, f"{split}/{number:07d}")
        lines = "".join(_yolo_line(hand, stored) for hand in picture.hands)
        write_bytes(folder / "labels" / str(split) / f"{number:07d}.txt", lines.encode(), sync=False)
    fallback = "train" if "train" in splits else min(map(str, splits), default="train")
    description = {
        **{split: f"images/{split if split in splits else fallback}" for split in ("train", "val")},
        **({"test": "images/test"} if "test" in splits else {}),
        "names": {number: f"{side}_hand" for number, side in enumerate(SIDES)},
        "kpt_shape": [JOINT_COUNT, 3],
        "kpt_names": {number: list(JOINT_NAMES) for number in range(len(SIDES))},
        "flip_idx": list(range(JOINT_COUNT)),
        HAND_FREE_KEY: True,
    }
    note = "# Train with fliplr=0: a flip keeps the joints' order, but would turn a hand into the other class.\n"
    write_bytes(
        folder / "data.yaml", (note + yaml.safe_dump(description, sort_keys=False, default_flow_style=None)).encode()
    )


def export_openpose(pictures: Iterable[Picture], folder: Path) -> None:
    """One drawing for each grasp, with its shorter side 512 pixels long, and `metadata.jsonl` to pair them up."""
    with (folder / "metadata.jsonl").open("w") as metadata:
        for number, picture in enumerate(pictures, 1):
            stored = _copied(picture, folder, f"{number:07d}")
            scale = min(
                _CONTROLNET_SIDE_PX / min(stored.width, stored.height),
                8 * _CONTROLNET_SIDE_PX / max(stored.width, stored.height),
            )
            size_px = max(1, round(stored.width * scale)), max(1, round(stored.height * scale))
            for rank, hand in enumerate(picture.hands):
                name = f"openpose/{number:07d}_{rank:03d}.png"
                hand_px = np.where(hand.labelled[:, None], hand.keypoints_px * scale, -1)
                write_image(folder / name, draw_openpose(hand_px[None], size_px), sync=False)
                row = {"image": stored.file_name, "conditioning_image": name, "side": hand.side, "score": hand.score}
                # Hugging Face's imagefolder turns these into the two columns above, if they come after them.
                row |= {"file_name": stored.file_name, "conditioning_image_file_name": name}
                metadata.write(json.dumps(row) + "\n")
