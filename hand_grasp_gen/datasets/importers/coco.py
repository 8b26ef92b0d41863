"""COCO keypoints and COCO-WholeBody."""

from collections.abc import Iterator
from pathlib import Path

from hand_grasp_gen.datasets.coco import is_coco, is_ours, pictures_of
from hand_grasp_gen.datasets.dataset import annotation_files
from hand_grasp_gen.datasets.importers.labelled_photos import WriterOpener, import_photos
from hand_grasp_gen.datasets.records import Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.splits import SPLIT_SPELLINGS, split_in_name
from hand_grasp_gen.datasets.writer import DatasetWriter
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json
from hand_grasp_gen.geometry.skeleton import Side


def _image_folder(file: Path, picture: Picture) -> Path:
    """Beside the file, or in one of the places where COCO and labelling tools put them."""
    subset = file.stem.rpartition("_")[2]
    places = (".", f"../images/{subset}", "images", "..", "../images", f"../{subset}", "../images/default")
    folders = (file.parent / place for place in places)
    return next((folder for folder in folders if Path(picture.rebased(folder).file_name).is_file()), file.parent)


def _folder_split(file: Path) -> str | None:
    return SPLIT_SPELLINGS.get(file.resolve().parent.name.lower())


def _coco_files(source: Path) -> dict[Path, bool]:
    """In the folder, else in `annotations/` (COCO, CVAT), else in one for each split (Roboflow); and which are ours."""
    below = sorted(source.iterdir()) if source.is_dir() else []
    for folders in (
        [source],
        [folder for folder in below if folder.name == "annotations"],
        [folder for folder in below if folder.name.lower() in SPLIT_SPELLINGS and folder.is_dir()],
    ):
        files = (file for folder in folders for file in annotation_files(folder))
        if found := {f: is_ours(document) for f in files if is_coco(document := read_json(f)) or f == source}:
            return found
    raise InputError(f"{source} holds no COCO keypoints file")


def import_coco(
    source: Path,
    images: Path | None,
    side: Side,
    joint_order: str | None,
    hand_free: bool,
    open_writer: WriterOpener,
    workers: int,
) -> DatasetWriter:
    files, skips = _coco_files(source), Skips()

    def pictures() -> Iterator[tuple[str, Picture]]:
        for file in files:
            split = split_in_name(file.stem) or _folder_split(file)
            for picture in pictures_of(read_json(file), file, side, joint_order, skips):
                for hand in picture.hands:
                    hand.split = hand.split or split
                yield str(file), picture.rebased(images or _image_folder(file, picture))

    return import_photos(pictures(), skips, not (hand_free or all(files.values())), open_writer, workers)
