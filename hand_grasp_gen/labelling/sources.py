"""Telling a bag from a folder of photos, without the package that reads bags."""

from pathlib import Path

from hand_grasp_gen.images.frames import is_photo_name, natural_key

_STORAGE_SUFFIXES = (".mcap", ".db3")


def storage_files(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix in _STORAGE_SUFFIXES and not path.name.startswith("."))
    return sorted(files, key=lambda path: natural_key(path.name))


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in (*_STORAGE_SUFFIXES, ".bag")
    if (metadata := path / "metadata.yaml").is_file() and b"rosbag2_bagfile_information" in metadata.read_bytes():
        return True
    return bool(storage_files(path)) and not any(is_photo_name(file.name) for file in path.iterdir())
