"""Input past a stated limit is refused in a process whose memory and processor time are capped."""

import io
import os
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from support import PHOTO, ROOT


def sparse(size_bytes):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size_bytes)

    return write


def lying_archive(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**10, 21, 3)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("joints.npy", header.getvalue())


ALIAS_BOMB = "a0: &a0 [0]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
REGIONS = ("generate", PHOTO.parent, "--regions")
CAMERA = ("generate", PHOTO, "--point", 1, 1, "--camera")


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def capped_refusal(*words, out, status=1):
    command = [sys.executable, "-m", "hand_grasp_gen", *map(str, (*words, "--out", out))]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread's buffer would count against the cap.
    ended = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, env=one_thread)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == status
    return line


@pytest.mark.parametrize(
    ("name", "write", "words", "cause"),
    [
        ("huge.json", sparse(2**31), REGIONS, "limit of 1024 MiB"),
        ("huge.csv", sparse(2**29), REGIONS, "limit of 256 MiB"),
        ("huge.yaml", sparse(2**21), CAMERA, "limit of 1 MiB"),
        ("deep.json", lambda path: path.write_text("[" * 10**6), REGIONS, "not valid JSON"),
        ("deep.yaml", lambda path: path.write_text("a: " + "[" * 10**5), CAMERA, "not valid YAML"),
        ("bomb.yaml", lambda path: path.write_text(ALIAS_BOMB), CAMERA, "aliases"),
        ("huge.ppm", lambda path: path.write_text("P6 31000 31000 255\n"), ("generate", "--point", 1, 1), "huge.ppm"),
        ("grasps.npz", lying_archive, ("render",), "grasps.npz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_refused_with_one_line(tmp_path, name, write, words, cause):
    write(tmp_path / name)
    assert cause in capped_refusal(*words, tmp_path if name == "grasps.npz" else tmp_path / name, out=tmp_path / "out")


@pytest.mark.parametrize(
    "words",
    [
        ("generate", PHOTO, "--point", 1, 1, "--count"),
        ("synthesise", "--objects"),
        ("synthesise", "--attempts"),
        ("render", ROOT / "test/data/v1/grasps3d", "--count"),
        ("evaluate", "--data", ROOT / "test/data/v1/dataset", "--count"),
    ],
    ids=lambda words: words[0] + words[-1],
)
def test_a_count_is_refused_with_one_line(tmp_path, words):
    assert words[-1] in capped_refusal(*words, 10**9, out=tmp_path / "out", status=2)
