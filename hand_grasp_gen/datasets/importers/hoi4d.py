"""HOI4D as the paper uses it: a sample of Grasp and Carry frames, cropped around the object, without the hand."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from hand_grasp_gen.datasets.importers.hand_removal import filled, pasted, patch_around
from hand_grasp_gen.datasets.importers.hoi4d_layout import Hoi4dSequence, sequence_names
from hand_grasp_gen.datasets.importers.pickles import read_array_pickle
from hand_grasp_gen.datasets.jobs import run_job
from hand_grasp_gen.datasets.records import Hand, Picture, coco_keypoints
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.splits import name_hash, split_of_group
from hand_grasp_gen.datasets.writer import DatasetWriter, Outcome, store_images
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json
from hand_grasp_gen.geometry.plausibility import check_joint_order
from hand_grasp_gen.geometry.region import Region, transform_points
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, SIDES, Side
from hand_grasp_gen.images.crops import crop_region, pixels_from_crop
from hand_grasp_gen.images.photos import read_photo

_CROP_SIZE_PX = 512
_CROP_OBJECT_SIDES = 2.6  # As Affordance Diffusion crops.
_MANO_POSE_VALUES = 48
_CHECKED_HANDS = 200

Hands = dict[Side, np.ndarray]
Masks = tuple[np.ndarray, np.ndarray]


def _read_hand(path: Path) -> np.ndarray:
    """The keypoints, or an error whose first argument is the reason and whose second is the detail."""
    try:
        arrays = read_array_pickle(path)
    except InputError as error:
        raise InputError("unreadable hand file", error) from error
    keypoints_px = arrays.get("kps2D", np.empty(0))
    if (
        keypoints_px.shape != (JOINT_COUNT, 2)
        or arrays.get("poseCoeff", np.empty(_MANO_POSE_VALUES)).size != _MANO_POSE_VALUES
    ):
        raise InputError("hand arrays of the wrong shape", path)
    if flaw := Hand(keypoints=coco_keypoints(keypoints_px)).flaw():
        raise InputError(flaw, path)
    return keypoints_px.astype(float)


def _hands_at(sequence: Hoi4dSequence, frame: int, skips: Skips) -> Hands:
    hands = {}
    for side in SIDES:
        if (folder := sequence.hand_folder(side)) and (path := folder / f"{frame}.pickle").exists():
            try:
                hands[side] = _read_hand(path)
            except InputError as error:
                skips.add(*error.args)
    return hands


def _crop_window(object_mask: np.ndarray | None, hands: Hands, shape: tuple[int, ...]) -> Region:
    """A square around the object, at least large enough for the hand, and moved to lie inside the frame."""
    hand = Region.from_keypoints(next(iter(hands.values())))
    centre, half_side = np.array([hand.x, hand.y]), _CROP_OBJECT_SIDES * hand.radius
    if object_mask is not None and object_mask.any():
        left, top, width, height = cv2.boundingRect(object_mask.astype(np.uint8))
        centre = np.array([left + width / 2, top + height / 2])
        half_side = max(
            _CROP_OBJECT_SIDES * max(width, height) / 2, abs(centre - [hand.x, hand.y]).max() + 1.2 * hand.radius
        )
    half_side = min(half_side, min(shape[:2]) / 2)
    x, y = np.clip(centre, half_side - 0.5, np.array(shape[1::-1]) - half_side - 0.5)
    return Region(x, y, half_side, 0)


def _cut(image: np.ndarray, window: Region) -> np.ndarray:
    if image.dtype == bool:
        return crop_region(image.astype(np.uint8) * 255, window, "right", _CROP_SIZE_PX, 2, border=0) > 127
    return crop_region(image, window, "right", _CROP_SIZE_PX, 2)


def _in_crop(hands: Hands, window: Region) -> Hands:
    crop_from_pixels = np.linalg.inv(pixels_from_crop(window, "right", _CROP_SIZE_PX, 2))
    return {side: transform_points(crop_from_pixels, keypoints_px) for side, keypoints_px in hands.items()}


@dataclass(frozen=True)
class _SequenceImporter:
    root: Path
    folder: Path
    splits: dict[str, str]
    keeps_ready_made: bool

    def __call__(self, unit: tuple[str, list[int]]) -> Outcome:
        sequence, outcome = Hoi4dSequence(self.root, unit[0]), Outcome()
        hands_at = {frame: hands for frame in unit[1] if (hands := _hands_at(sequence, frame, outcome.skips))}
        pictures = sequence.pictures(sorted({0, *(frame for frame in hands_at if not sequence.ready_made(frame))}))
        first = next(pictures)[1]
        for frame, hands in hands_at.items():
            try:
                rgb = None if sequence.ready_made(frame) else next(pictures)[1] if frame else first
                if isinstance(rgb, InputError):
                    raise rgb
                outcome.pictures += self._imported(sequence, frame, hands, rgb, first, outcome.skips)
            except InputError as error:
                outcome.skips.add("unusable picture", error)
        return outcome

    def _imported(
        self, sequence: Hoi4dSequence, frame: int, hands: Hands, rgb: np.ndarray | None, first: object, skips: Skips
    ) -> list[Picture]:
        masks, name = sequence.masks(frame), f"{sequence.name.replace('/', '_')}_{frame:03d}"
        if rgb is None:
            crop, window = _ready_made_crop(*sequence.ready_made(frame) or ())
        else:
            if masks is not None and masks[0].shape != rgb.shape[:2]:
                raise InputError(f"the mask of {name} is not the size of its picture")
            window = _crop_window(masks and masks[1], hands, rgb.shape)
            crop = _cut(rgb, window)
        hands = _in_crop(hands, window)
        hand_mask, object_mask = (None, None) if masks is None else (_cut(mask, window) for mask in masks)

        removal = "ready_made"
        if rgb is not None or not self.keeps_ready_made:
            rng = np.random.default_rng(name_hash(name))
            regions = [Region.from_keypoints(keypoints_px).jittered(rng) for keypoints_px in hands.values()]
            to_cover = hand_mask if len(regions) == 1 else None
            patch = np.max([patch_around(crop.shape, region, to_cover) for region in regions], axis=0)
            first_masks, whole = sequence.masks(0), None
            if isinstance(first, np.ndarray) and object_mask is not None and first_masks is not None:
                whole = pasted(crop, patch, object_mask, _cut(first, window), _cut(first_masks[0], window))
            crop, removal = (filled(crop, patch, regions[0]), "filled") if whole is None else (whole, "earlier_frame")

        labels = {"sequence": sequence.name, "object": sequence.name.split("/")[2], "split": self.splits[sequence.name]}
        inside = {
            side: points for side, points in hands.items() if abs(points.mean(0) / _CROP_SIZE_PX - 0.5).max() < 0.5
        }
        if not inside:
            skips.add("hand outside the crop", name)
            return []
        files = store_images(
            self.folder, name, crop, None if object_mask is None else object_mask.astype(np.uint8) * 255
        )
        records = [Hand(keypoints=coco_keypoints(points), side=side, **labels) for side, points in inside.items()]
        return [Picture(**files, source=f"{sequence.name}/{frame}", hand_removal=removal, hands=records)]


def _ready_made_crop(*paths: Path) -> tuple[np.ndarray, Region]:
    try:
        left, top, right, bottom = map(float, read_json(paths[1]))
    except (TypeError, ValueError) as cause:
        raise InputError(f"{paths[1]} is not a box of four numbers") from cause
    crop = cv2.resize(read_photo(paths[0]), (_CROP_SIZE_PX, _CROP_SIZE_PX), interpolation=cv2.INTER_AREA)
    return crop, Region((left + right - 1) / 2, (top + bottom - 1) / 2, (right - left + bottom - top) / 4, 0)


def _frames_with_hands(root: Path, names: list[str], skips: Skips) -> list[tuple[str, int]]:
    candidates = []
    for name in tqdm(names, "listing", disable=None):
        sequence = Hoi4dSequence(root, name)
        try:
            frames = sequence.contact_frames()
        except InputError as error:
            skips.add("sequence without usable actions", error)
            continue
        files = {path.name for side in SIDES if (folder := sequence.hand_folder(side)) for path in folder.iterdir()}
        candidates += [(name, frame) for frame in frames if f"{frame}.pickle" in files]
        if missing := [frame for frame in frames if f"{frame}.pickle" not in files]:
            folder = sequence.hand_folder("right") or root / "handpose/refinehandpose_right" / name
            for frame in missing:
                skips.add("no hand", folder / f"{frame}.pickle")
    return candidates


def import_hoi4d(
    root: Path, samples: int, seed: int, keeps_ready_made: bool, writer: DatasetWriter, workers: int
) -> None:
    skips = Skips()
    candidates = _frames_with_hands(root, sequence_names(root), skips)
    chosen = [candidates[row] for row in np.random.default_rng(seed).permutation(len(candidates))[:samples]]
    checked = [_hands_at(Hoi4dSequence(root, name), frame, Skips()) for name, frame in chosen[:_CHECKED_HANDS]]
    if keypoints_px := [points for hands in checked for points in hands.values()]:
        check_joint_order(np.array(keypoints_px), f"kps2D in {root}")
    frames_of = defaultdict(list)
    for name, frame in sorted(chosen):
        frames_of[name].append(frame)
    importer = _SequenceImporter(root, writer.folder, split_of_group(name for name, _ in candidates), keeps_ready_made)
    run_job(writer, importer, list(frames_of.items()), workers, skips)
