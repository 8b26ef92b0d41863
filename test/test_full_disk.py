"""The kernel refuses each write part of the way through, as it does on a full disk."""

import resource
import shutil
from contextlib import contextmanager

import pytest
from support import PHOTO, REGION_FLAGS, refusal, run


@contextmanager
def no_file_above(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("words", "room_bytes"),
    [
        (("generate", PHOTO, *REGION_FLAGS), 100_000),  # Enough for the grasps, but not for their picture.
        (("evaluate", "--data", "DATA", "--samples", 4, "--count", 2), 100_000),
        (("export", "coco", "DATA"), 20_000),
        (("export", "npz", "DATA"), 20_000),
        (("export", "rosbag2", "DATA"), 100_000),
        (("export", "rosbag2", "DATA", "--storage", "sqlite3"), 100_000),
        (("synthesise", "--objects", 1, "--attempts", 4), 2000),
    ],
    ids=lambda value: " ".join(map(str, value[:2])) if isinstance(value, tuple) else "",
)
def test_a_command_says_so_and_works_once_there_is_room(generator, dataset, tmp_path, capsys, words, room_bytes):
    words = [*(dataset if word == "DATA" else word for word in words), "--out", tmp_path / "out"]
    with no_file_above(room_bytes):
        refusal(capsys, *words)
    assert not list(tmp_path.rglob(".partial*"))
    run(*words)


@pytest.mark.parametrize("room_bytes", [20_000, 200_000, 7_000_000])
def test_training_keeps_its_checkpoint(tiny_model, tmp_path, capsys, room_bytes):
    folder = shutil.copytree(tiny_model, tmp_path / "run")
    checkpoint, words = (folder / "checkpoint.safetensors").read_bytes(), ("train", "--resume", "--out", folder)
    with no_file_above(room_bytes):
        assert "too large" in refusal(capsys, *words, "--steps", 4)
    assert (folder / "checkpoint.safetensors").read_bytes() == checkpoint
    run(*words)
