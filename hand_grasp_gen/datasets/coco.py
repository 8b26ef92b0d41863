"""COCO keypoints documents, to and from records."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hand_grasp_gen import __version__
from hand_grasp_gen.datasets.hand_labels import HandClass, stated_side
from hand_grasp_gen.datasets.records import Hand, Picture, id_text
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import validated
from hand_grasp_gen.geometry.skeleton import HAND, JOINT_COUNT, JOINT_NAMES, SIDES, Side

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


def is_ours(document: Any) -> bool:
    return is_coco(document) and str(info_of(document).get("generator")).startswith("hand_grasp_gen")


def pictures_of(
    document: Any, path: Path, default_side: Side = "right", joint_order: str | None = None, skips: Skips | None = None
) -> Iterator[Picture]:
    """A document's pictures with their hands, also those of COCO-WholeBody. Paths are as written."""
    categories = document.get("categories") if isinstance(document, dict) else None
    classes = {
        id_text(category.get("id")): HandClass.declared(category.get("name"), category.get("keypoints"), joint_order)
        for category in (categories if isinstance(categories, list) else [])
        if isinstance(category, dict)
    }
    undeclared, skips = HandClass.declared("", None, joint_order), Skips() if skips is None else skips
    for picture, annotations in annotations_by_image(document, path):
        hands = []
        for annotation in annotations:
            hand_class = classes.get(id_text(annotation.get("category_id")), undeclared)
            source = f"{path}, annotation {annotation.get('id')}"
            if annotation.get("iscrowd") in (1, "1"):
                skips.add("a crowd", source)
            elif any(f"{side}hand_kpts" in annotation for side in SIDES):
                hands += [_hand(fields, undeclared, source) for fields in _whole_body_hands(annotation)]
            elif _is_other_skeleton(annotation.get("keypoints"), hand_class):
                skips.add(f"the keypoints of the category {hand_class.name} are not the 21 of a hand", source)
            elif (side := stated_side(annotation) or hand_class.side or default_side) not in SIDES:
                skips.add("the side or hand_type is neither right nor left", f"{source}: {side!r}")
            else:
                hands.append(_hand(annotation | {"side": side}, hand_class, source))
        yield picture.model_copy(update={"hands": hands})


def _is_other_skeleton(keypoints: object, hand_class: HandClass) -> bool:
    if not isinstance(keypoints, list) or not keypoints:
        return False
    has_21_joints = len(keypoints) in (JOINT_COUNT, 2 * JOINT_COUNT, 3 * JOINT_COUNT)
    return not hand_class.is_hand or (hand_class.has_other_name and not has_21_joints)


def _hand(fields: Json, hand_class: HandClass, source: str) -> Hand:
    given = {name: value for name, value in fields.items() if value not in (None, [], "")}
    if isinstance(keypoints := given.get("keypoints"), list) and None in keypoints:
        given["keypoints"] = [math.nan if value is None else value for value in keypoints]
    return hand_class.standardised(validated(Hand, given, source))


def _whole_body_hands(annotation: Json) -> list[Json]:
    return [
        {"id": annotation.get("id"), "side": side, "keypoints": annotation[f"{side}hand_kpts"]}
        for side in SIDES
        if f"{side}hand_kpts" in annotation and annotation.get(f"{side}hand_valid", True)
    ]
