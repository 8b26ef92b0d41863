"""The part of an import that COCO and YOLO share: whole photos with hands labelled on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.importers.hand_removal import filled, patch_around
from hand_grasp_gen.datasets.jobs import run_job
from hand_grasp_gen.datasets.picture_store import PictureStore
from hand_grasp_gen.datasets.records import CHECKED_HANDS, Hand, Picture, check_hands
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.splits import name_hash, split_of_group
from hand_grasp_gen.datasets.writer import DatasetWriter, Outcome, store_images
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.region import Region

_MAX_NORMALISED = 1.5


@dataclass(frozen=True)
class _PhotoImporter:
    folder: Path
    pictures: PictureStore
    splits: dict[str, str]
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
        hands = [
            hand.model_copy(update={"split": hand.split or self.splits[_group(picture, hand)]})
            for hand in picture.hands
        ]
        return Outcome([picture.model_copy(update=files | {"source": Path(picture.file_name).name, "hands": hands})])


def _group(picture: Picture, hand: Hand) -> str:
    return hand.sequence or picture.file_name


def import_photos(
    pictures: Iterable[Picture], skips: Skips, shows_hands: bool, writer: DatasetWriter, workers: int
) -> None:
    """The labels are all read and checked before the first picture is written."""
    index, groups, checked = PictureStore(), set(), list[Hand]()
    for picture in pictures:
        flaws = [hand.flaw(needs_every_joint=False) for hand in picture.hands]
        for hand, flaw in zip(picture.hands, flaws, strict=True):
            if (
                flaw
                and hand.labelled.any()
                and abs(hand.keypoints_px).max() < _MAX_NORMALISED
                and hand.keypoints_px.std() > 0
            ):
                flaw = "keypoints are fractions of the image, not pixels"
            if flaw:
                skips.add(flaw, picture.file_name)
        hands = [hand for hand, flaw in zip(picture.hands, flaws, strict=True) if not flaw]
        if hands:
            index.append(picture.model_copy(update={"hands": hands}))
            groups |= {_group(picture, hand) for hand in hands if not hand.split}
            checked += [hand for hand in hands if hand.labelled.all() and len(checked) < CHECKED_HANDS]
        elif not picture.hands:
            skips.add("no hand", picture.file_name)
    check_hands(checked, "the labels")
    importer = _PhotoImporter(writer.folder, index, split_of_group(groups), shows_hands)
    run_job(writer, importer, range(len(index)), workers, skips)
