"""Small sets of labels, as other tools write them."""

import json

import numpy as np
from support import all_hands, flat_keypoints, run

from hand_grasp_gen.files import write_bytes
from hand_grasp_gen.images.photos import encode_image

SIZE_PX = 160, 120
PHOTO = encode_image(np.full((*SIZE_PX[::-1], 3), 128, np.uint8), ".jpg")


def write_coco(path, hands_px, names=None, files=None, fields=None, pictures=None, categories=()):
    files = files or [f"{number}.jpg" for number in range(len(hands_px))]
    for name in files:
        write_bytes((pictures or path.parent) / name, PHOTO, sync=False)
    annotations = [
        {"id": number, "image_id": number, "category_id": 1, "keypoints": flat_keypoints(hand_px)} | own
        for number, (hand_px, own) in enumerate(zip(hands_px, fields or [{}] * len(files), strict=True))
    ]
    document = {
        "categories": [{"id": 1, "name": "hand", "keypoints": names}, *categories],
        "images": [{"id": number, "file_name": name} for number, name in enumerate(files)],
        "annotations": annotations,
    }
    write_bytes(path, json.dumps(document).encode())
    return path


def write_yolo(folder, hands_px, description, split="train", classes=None):
    for number, hand_px in enumerate(hands_px):
        joints = " ".join(map(str, flat_keypoints(hand_px / SIZE_PX)))
        write_bytes(folder / f"images/{split}/{number}.jpg", PHOTO, sync=False)
        line = f"{classes[number] if classes else 0} .5 .5 .8 .8 {joints}\n"
        write_bytes(folder / f"labels/{split}/{number}.txt", line.encode(), sync=False)
    (folder / "data.yaml").write_text(description)
    return folder


def prepare_words(kind, source, out, *flags):
    return "prepare", kind, source, "--hand-free", "--workers", 1, "--out", out, *flags


def prepared(kind, source, out, *flags):
    run(*prepare_words(kind, source, out, *flags))
    return all_hands(out)
