"""The part of an import that COCO and YOLO share: whole photos with hands labelled on them."""

import logging
import random
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.dataset import Sample, twin_ranks
from hand_grasp_gen.datasets.importers.hand_removal import filled, patch_around
from hand_grasp_gen.datasets.jobs import run_job
from hand_grasp_gen.datasets.picture_store import PictureStore
from hand_grasp_gen.datasets.records import CHECKED_HANDS, Hand, Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.splits import most_held_out, name_hash, splits_of
from hand_grasp_gen.datasets.writer import DatasetWriter, Outcome, store_images
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.plausibility import check_joint_order, check_metric_hands, check_sides
from hand_grasp_gen.geometry.region import Region

_MAX_NORMALISED = 1.5
_FEW_HANDS = 20

WriterOpener = Callable[..., DatasetWriter]
"""Takes what decides the result beside the flags: the pictures and labels may lie anywhere."""


@dataclass(frozen=True)
class _PhotoImporter:
    folder: Path
    pictures: PictureStore
    first_hands: Sequence[int]
    """Of each picture, as rows of `splits`."""
    splits: np.ndarray
    shows_hands: bool

    def __call__(self, number: int) -> Outcome:
        picture, name = self.pictures[number], f"{number // 1000:04d}/{number:07d}"
        try:
            rgb, mask, depth_m = picture.read_rgb(), picture.read_mask(), picture.read_depth_m()
        except InputError as error:
            return Outcome.skipped("unusable image", error)
        if self.shows_hands:
            rng = np.random.default_rng(name_hash(Path(picture.file_name).name))
            for hand in picture.hands:
                region = Region.from_keypoints(hand.filled_keypoints_px).jittered(rng)
                rgb = filled(rgb, patch_around(rgb.shape, region), region)
            files = store_images(self.folder, name, rgb, mask) | {"depth": None, "hand_removal": "filled"}
        else:
            files = store_images(self.folder, name, rgb, mask, depth_m, original=Path(picture.file_name))
        splits = [hand.split or str(self.splits[self.first_hands[number] + n]) for n, hand in enumerate(picture.hands)]
        hands = [hand.model_copy(update={"split": split}) for hand, split in zip(picture.hands, splits, strict=True)]
        return Outcome([picture.model_copy(update=files | {"source": Path(picture.file_name).name, "hands": hands})])


def _flaw(hand: Hand) -> str | None:
    flaw = hand.flaw(needs_every_joint=False)
    if flaw and hand.labelled.any() and abs(hand.keypoints_px).max() < _MAX_NORMALISED and hand.keypoints_px.std() > 0:
        return "keypoints are fractions of the image, not pixels"
    return flaw


def _check(hands: list[Hand], source: str) -> None:
    check_joint_order(np.array([np.where(hand.labelled[:, None], hand.keypoints_px, np.nan) for hand in hands]), source)
    if metric := [hand for hand in hands if hand.joints_camera and hand.labelled.all()]:
        joints_m = np.array([hand.joints_camera for hand in metric])
        check_metric_hands(joints_m, f"joints_camera in {source}")
        if measured := [row for row, hand in enumerate(metric) if hand.model is None]:
            check_sides(joints_m[measured], np.array([metric[row].side for row in measured]), source)


class _Index:
    """The usable pictures, and hands from all over each file to check: one file or side may have its own order."""

    def __init__(self, skips: Skips) -> None:
        self.pictures, self.first_hands, self.stored_splits = PictureStore(), array("q"), list[str]()
        self.checked: dict[tuple[str, str], list[Hand]] = defaultdict(list)
        self.files, self.checksum = list[Path](), 0
        self._skips, self._counts, self._rng = skips, Counter[tuple[str, str]](), random.Random(0)

    def samples(self, pictures: Iterable[tuple[str, Picture]]) -> Iterator[Sample]:
        for source, picture in pictures:
            hands = []
            for hand in picture.hands:
                if flaw := _flaw(hand):
                    self._skips.add(flaw, picture.file_name)
                else:
                    hands.append(hand)
            if hands:
                self.pictures.append(picture.model_copy(update={"hands": hands}))
                self.first_hands.append(len(self.stored_splits))
                self.files += [Path(name) for name in (picture.file_name, picture.mask, picture.depth) if name]
            elif not picture.hands:
                self._skips.add("no hand", picture.file_name)
            for hand in hands:
                self.stored_splits.append(hand.split or "")
                labels = repr((hand.side, hand.split, hand.sequence, hand.region)).encode()
                self.checksum = zlib.crc32(labels + array("d", hand.keypoints or ()).tobytes(), self.checksum)
                self._keep_for_checking((source, hand.side), hand)
                yield picture, hand

    def _keep_for_checking(self, key: tuple[str, str], hand: Hand) -> None:
        self._counts[key] += 1
        if self._counts[key] <= CHECKED_HANDS:
            self.checked[key].append(hand)
        elif (place := self._rng.randrange(self._counts[key])) < CHECKED_HANDS:
            self.checked[key][place] = hand


def _splits(ranks: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """For hands that have none: that of a twin, or else the rule's."""
    splits = most_held_out(ranks, stored)
    if leaks := np.count_nonzero((stored == "train") & (splits != "train")):
        logging.getLogger(__name__).warning(
            f"{leaks} hands that the source puts in train have a twin in its val or test; its splits are kept"
        )
    if (is_free := splits == "").any():
        splits[is_free] = splits_of(ranks[is_free])
    return splits


def import_photos(
    pictures: Iterable[tuple[str, Picture]], skips: Skips, shows_hands: bool, open_writer: WriterOpener, workers: int
) -> DatasetWriter:
    """Each picture comes with where its labels are from. They are all checked before the first picture is written."""
    index = _Index(skips)
    ranks = twin_ranks(index.samples(pictures))
    for (source, _), hands in index.checked.items():
        _check(hands, source)
    if len(index.checked) > 1:  # Each may have too few hands to tell.
        _check([hand for hands in index.checked.values() for hand in hands[:_FEW_HANDS]], "the labels")
    splits = _splits(ranks, np.array(index.stored_splits, str))
    writer = open_writer(pictures=index.files, checksum_of_labels=index.checksum)
    importer = _PhotoImporter(writer.folder, index.pictures, index.first_hands, splits, shows_hands)
    run_job(writer, importer, range(len(index.pictures)), workers, skips)
    return writer
