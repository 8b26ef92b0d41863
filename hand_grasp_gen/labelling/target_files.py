"""The targets of a bulk job, from a CSV table or from a COCO file of regions, hands or a detector's boxes."""

from collections import defaultdict
from pathlib import Path

from hand_grasp_gen.datasets.coco import Json, annotations_by_image
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json, validated
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.geometry.targets import Target, as_target
from hand_grasp_gen.labelling.region_table import NamedTarget, read_region_table


def _coco_target(picture: Picture, annotation: Json, source: str) -> NamedTarget:
    fields = {name: annotation[name] for name in ("id", "side", "region") if annotation.get(name) not in (None, "", [])}
    if isinstance(keypoints := annotation.get("keypoints"), list) and len(keypoints) == 3 * JOINT_COUNT:
        fields["keypoints"] = keypoints
    hand = validated(Hand, fields, source)
    try:
        if hand.region or not hand.flaw():
            target = as_target(hand.as_region())
        else:
            left, top, width, height = map(float, annotation["bbox"])
            target = Target.from_box(left, top, left + width, top + height)
    except InputError as cause:
        raise InputError(f"{source}: {cause}") from cause
    except (KeyError, TypeError, ValueError) as cause:
        raise InputError(f"{source} needs a region, a hand's keypoints, or a bbox of four numbers") from cause
    image, side = picture.file_name.replace("\\", "/"), hand.side if "side" in fields else None
    size_px = (picture.width, picture.height) if picture.width and picture.height else None
    return NamedTarget(image, target, side, "" if hand.id is None else hand.id, size_px)


def check_in_pixels(target: Target, source: object) -> None:
    """Nobody aims at a fraction of the first pixel, or draws a box that is smaller than one."""
    is_in_first_pixel = 0 <= target.x <= 1 and 0 <= target.y <= 1 and (target.x % 1 or target.y % 1)
    if is_in_first_pixel or 0 < max(target.radius or 0, target.box_width or 0, target.box_height or 0) < 1:
        raise InputError(
            f"{source} has coordinates from 0 to 1, but targets are in pixels; multiply by the image's width and height"
        )


def read_targets(path: Path) -> dict[str, list[NamedTarget]]:
    """The targets of each image's name, or of each frame's number, in the file's order."""
    if path.suffix.lower() == ".json":
        targets = [
            _coco_target(picture, annotation, f"{path}, annotation {annotation.get('id')}")
            for picture, annotations in annotations_by_image(read_json(path), path)
            for annotation in annotations
        ]
    else:
        targets = read_region_table(path)
    if not targets:
        raise InputError(f"{path} holds no region")
    by_image = defaultdict(list)
    for target in targets:
        check_in_pixels(target.target, f"{path}, target {target.id},")
        by_image[target.image.removeprefix("./")].append(target)
    return dict(by_image)
