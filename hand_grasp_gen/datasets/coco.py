"""COCO keypoints documents, to and from records."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hand_grasp_gen import __version__
from hand_grasp_gen.datasets.records import Hand, Picture, id_text
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import validated
from hand_grasp_gen.geometry.skeleton import HAND, JOINT_NAMES, SIDES, Side, side_in_name

DATASET_FORMAT_VERSION = 1
_CATEGORY = {
    "id": 1,
    "name": "hand",
    "supercategory": "hand",
    "keypoints": list(JOINT_NAMES),
    "skeleton": [[start + 1, end + 1] for start, end in HAND.bones],
}

Json = dict[str, Any]


def coco_image(picture: Picture, image_id: int) -> Json:
    return {"id": image_id, **picture.model_dump(exclude={"id", "hands"}, exclude_none=True)}


def coco_annotation(hand: Hand, annotation_id: int, image_id: int) -> Json:
    """With every optional field of COCO, because some readers drop an annotation that lacks one."""
    annotation = {"id": annotation_id, "image_id": image_id, "category_id": 1, "iscrowd": 0}
    fields = hand.model_dump(exclude={"id"}, exclude_none=True)
    values = hand.keypoints or []
    labelled = [(x, y) for x, y, v in zip(values[::3], values[1::3], values[2::3], strict=True) if v > 0]
    if labelled:
        xs, ys = zip(*labelled, strict=True)
        box = [round(value, 4) for value in (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))]
        fields |= {"bbox": box, "area": round(box[2] * box[3], 2), "num_keypoints": len(labelled)}
    return annotation | fields


def coco_header(**info: Any) -> Json:
    stamp = {"generator": f"hand_grasp_gen {__version__}", "format_version": DATASET_FORMAT_VERSION}
    return {"info": stamp | info, "licenses": [], "categories": [_CATEGORY]}


def coco_document(pictures: Sequence[Picture]) -> Json:
    hands = [(hand, number) for number, picture in enumerate(pictures, 1) for hand in picture.hands]
    return coco_header() | {
        "images": [coco_image(picture, number) for number, picture in enumerate(pictures, 1)],
        "annotations": [coco_annotation(hand, number, image_id) for number, (hand, image_id) in enumerate(hands, 1)],
    }


def is_coco(document: object) -> bool:
    return isinstance(document, dict) and all(isinstance(document.get(key), list) for key in ("images", "annotations"))


def info_of(document: Json) -> Json:
    return info if isinstance(info := document.get("info"), dict) else {}


def annotations_by_image(document: Any, path: Path) -> Iterator[tuple[Picture, list[Json]]]:
    """Each image, with its paths as written and without hands, beside its raw annotations."""
    if not is_coco(document):
        raise InputError(f"{path} is not a COCO file: it needs the lists images and annotations")
    version = info_of(document).get("format_version", DATASET_FORMAT_VERSION)
    if version != DATASET_FORMAT_VERSION:
        raise InputError(f"{path} has format_version {version}, but this hand_grasp_gen reads {DATASET_FORMAT_VERSION}")
    entries: dict[str, tuple[Picture, list[Json]]] = {}
    for number, image in enumerate(document["images"], 1):
        picture = validated(Picture, image, f"{path}, image {number}")
        if picture.id is None or str(picture.id) in entries:
            raise InputError(f"{path}: image {number} needs an id of its own, and has {picture.id}")
        entries[str(picture.id)] = picture, []
    for number, annotation in enumerate(document["annotations"], 1):
        if not isinstance(annotation, dict) or id_text(annotation.get("image_id")) not in entries:
            raise InputError(f"{path}: the image_id of annotation {number} is no image's id")
        entries[id_text(annotation["image_id"])][1].append(annotation)
    yield from entries.values()


def pictures_of(document: Any, path: Path, default_side: Side = "right") -> Iterator[Picture]:
    """A document's pictures with their hands, also those of COCO-WholeBody. Paths are as written."""
    categories = document.get("categories") if isinstance(document, dict) else None
    category_sides = {
        id_text(category.get("id")): side_in_name(category.get("name"))
        for category in (categories if isinstance(categories, list) else [])
        if isinstance(category, dict)
    }
    for picture, annotations in annotations_by_image(document, path):
        hands = []
        for annotation in annotations:
            side = category_sides.get(id_text(annotation.get("category_id"))) or default_side
            for fields in _hand_fields(annotation):
                given = {name: value for name, value in fields.items() if value not in (None, [], "")}
                hands.append(validated(Hand, {"side": side} | given, f"{path}, annotation {annotation.get('id')}"))
        yield picture.model_copy(update={"hands": hands})


def _hand_fields(annotation: Json) -> list[Json]:
    if annotation.get("iscrowd") in (1, "1"):
        return []
    if "righthand_kpts" not in annotation and "lefthand_kpts" not in annotation:
        return [annotation]
    return [
        {"id": annotation.get("id"), "side": side, "keypoints": annotation[f"{side}hand_kpts"]}
        for side in SIDES
        if f"{side}hand_kpts" in annotation and annotation.get(f"{side}hand_valid", True)
    ]
