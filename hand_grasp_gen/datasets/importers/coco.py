"""COCO keypoints and COCO-WholeBody."""

from collections.abc import Iterator
from pathlib import Path

from hand_grasp_gen.datasets.coco import info_of, is_coco, pictures_of
from hand_grasp_gen.datasets.dataset import annotation_files
from hand_grasp_gen.datasets.importers.labelled_photos import import_photos
from hand_grasp_gen.datasets.records import Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.writer import DatasetWriter
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json
from hand_grasp_gen.geometry.skeleton import Side


def _image_folder(file: Path, picture: Picture) -> Path:
    """Beside the file, or in one of the places where COCO and labelling tools put them."""
    places = (".", "images", "..", "../images", f"../{file.stem.rpartition('_')[2]}", "../images/default")
    folders = (file.parent / place for place in places)
    return next((folder for folder in folders if Path(picture.rebased(folder).file_name).is_file()), file.parent)


def import_coco(
    source: Path, images: Path | None, side: Side, hand_free: bool, writer: DatasetWriter, workers: int
) -> None:
    files = annotation_files(source) or annotation_files(
        source / "annotations" if (source / "annotations").is_dir() else source
    )
    generators = {
        file: info_of(document).get("generator")
        for file in files
        if is_coco(document := read_json(file)) or file == source
    }
    if not generators:
        raise InputError(f"{source} holds no COCO keypoints file")

    def pictures() -> Iterator[Picture]:
        for file in generators:
            for picture in pictures_of(read_json(file), file, side):
                yield picture.rebased(images or _image_folder(file, picture))

    is_ours = all(str(generator).startswith("hand_grasp_gen") for generator in generators.values())
    import_photos(pictures(), Skips(), not (hand_free or is_ours), writer, workers)
