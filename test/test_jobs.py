"""Locks, fingerprints, resuming and the list of skips."""

import csv
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress

import psutil
import pytest
from support import ROOT, all_hands, refusal, run

from hand_grasp_gen.cli.main import main
from hand_grasp_gen.datasets import fingerprint as fingerprint_module
from hand_grasp_gen.datasets import resumable
from hand_grasp_gen.datasets.fingerprint import fingerprint
from hand_grasp_gen.datasets.jobs import in_parallel, run_job
from hand_grasp_gen.datasets.picture_store import PictureStore
from hand_grasp_gen.datasets.records import Picture
from hand_grasp_gen.datasets.rows import RowOutcome, RowWriter
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.writer import DatasetWriter
from hand_grasp_gen.errors import BusyError, HandGraspError, InputError
from hand_grasp_gen.files import atomic_folder

GRASPS = ROOT / "test/data/v1/grasps3d"
SMALL = ("--count", 4, "--size", 48, 36, "--workers", 1)
LATIN_1 = os.fsdecode(b"caf\xe9")


def squares(number):
    outcome = RowOutcome([{"square": number**2}] if number % 3 else [])
    if not outcome.rows:
        outcome.skips.add("a multiple of three", number)
    return outcome


def listed_skips(folder):
    with (folder / "skipped.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row.values()) for row in csv.DictReader(file)]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def interrupted(monkeypatch, *words):
    add = DatasetWriter.add

    def stopping(writer, outcome):
        add(writer, outcome)
        if writer.progress.units >= 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(DatasetWriter, "add", stopping)
        assert main([str(word) for word in words]) == 130


@pytest.mark.parametrize("file_name", ["rows.jsonl", "skipped.csv", "job.json"])
@pytest.mark.parametrize("saves", [0, 1, 4])
def test_a_job_that_dies_at_any_write_resumes_to_the_files_of_an_unbroken_one(tmp_path, monkeypatch, file_name, saves):
    def job(name):
        listing = Skips()
        listing.add("not a number", "x")
        run_job(writer := RowWriter(tmp_path / name, {}, resume=True), squares, range(10), 1, listing)
        return writer

    def dying(write):
        def written(path, *arguments, **options):
            if path.name == file_name and next(countdown, None) is None:
                if file_name != "job.json":  # That one is written atomically.
                    write(path, arguments[0], [b"torn"])
                raise OSError("the disk is gone")
            return write(path, *arguments, **options)

        return written

    job("straight")
    countdown = iter(range(saves))
    with monkeypatch.context() as patch:
        patch.setattr(resumable, "_SAVE_INTERVAL_S", -1)
        for name in ("resumable.write_from", "rows.write_from", "rows.write_json"):
            module, function = f"hand_grasp_gen.datasets.{name}".rsplit(".", 1)
            patch.setattr(f"{module}.{function}", dying(getattr(sys.modules[module], function)))
        with pytest.raises(OSError, match="gone"):
            job("broken")
    for _ in range(2):  # A finished job may be resumed too.
        assert [row["square"] for row in job("broken").rows()] == [1, 4, 16, 25, 49, 64]
        assert contents(tmp_path / "broken") == contents(tmp_path / "straight")
    assert [item for _, item, _ in listed_skips(tmp_path / "broken")] == ["x", "0", "3", "6", "9"]


def test_a_job_that_another_overtook_before_its_first_write_is_refused(tmp_path):
    slow, quick = (RowWriter(tmp_path, {}, resume=True) for _ in range(2))
    run_job(quick, squares, range(3), 1)
    with pytest.raises(InputError, match="another job wrote"):
        run_job(slow, squares, range(3), 1)
    assert len(list(quick.rows())) == 2


def test_a_second_job_is_refused_and_a_killed_one_leaves_no_lock_worker_or_partial_file(tmp_path, monkeypatch, capsys):
    out = tmp_path / "out"
    words = [str(word) for word in ("render", GRASPS, "--count", 10**6, "--size", 48, 36, "--out", out)]
    with subprocess.Popen([sys.executable, "-m", "hand_grasp_gen", *words, "--workers", "2"]) as process:
        try:
            while not list(out.glob("images/*/*.jpg")):
                assert process.poll() is None
                time.sleep(0.05)
            workers = psutil.Process(process.pid).children()
            for more in ((), ("--resume",)):
                assert "another job is writing" in refusal(capsys, *words, *more)
        finally:
            process.kill()
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.time() - worker.create_time() < 300, "a worker outlived its job"
                time.sleep(0.05)
    (out / "images/0000/.partial-0123abcd.jpg").touch()
    interrupted(monkeypatch, *words, "--workers", 1, "--resume")
    assert [path.name for path in out.rglob(".*")] == [".unfinished"]


def test_a_worker_that_is_killed_is_named():
    with pytest.raises(HandGraspError, match="worker process was killed"):
        list(in_parallel(os._exit, [1, 1], 2))


def test_a_resume_takes_the_same_inputs_from_anywhere_and_no_others(tmp_path, monkeypatch, capsys):
    run("render", GRASPS, *SMALL, "--out", tmp_path / "straight")
    shutil.copytree(GRASPS, tmp_path / "grasps")
    monkeypatch.chdir(tmp_path)
    interrupted(monkeypatch, "render", "grasps", *SMALL, "--out", "grasps/inside")
    assert "--resume continues" in capsys.readouterr().err
    moved = (tmp_path / "grasps").rename(tmp_path / LATIN_1)
    monkeypatch.chdir(moved / "meshes")
    words = ("render", "..", *SMALL, "--out", "../inside", "--resume")
    mesh, other = sorted(moved.glob("meshes/*"))[:2]
    content = mesh.read_bytes()
    shutil.copy(other, mesh)
    assert "files of its grasps" in refusal(capsys, *words)
    mesh.write_bytes(content)
    run(*words)
    assert all_hands(moved / "inside") == all_hands(tmp_path / "straight")


def test_another_commands_job_is_not_resumed(tmp_path):
    run_job(RowWriter(tmp_path, {"source": GRASPS, "format": "coco"}), squares, range(3), 1)
    with pytest.raises(InputError, match="another command"):
        RowWriter(tmp_path, {"source": GRASPS, "count": 3}, resume=True)


@pytest.mark.parametrize("files_read", [0, 100])
def test_a_fingerprint_notices_every_change_and_nothing_else(tmp_path, monkeypatch, files_read):
    monkeypatch.setattr(fingerprint_module, "_MAX_READ_FILES", files_read)
    folder, camera = tmp_path / "in", tmp_path / "in/deep/camera.json"
    camera.parent.mkdir(parents=True)
    camera.write_text('{"fx": 500}')
    os.utime(camera, (0, 0))
    seen = [fingerprint([folder])]
    (folder / "deep/loop").symlink_to(folder)
    (folder / "dead").symlink_to("nowhere")
    os.mkfifo(folder / "pipe")
    for bystander in (".DS_Store", "nohup.out"):
        (folder / bystander).touch()
    (tmp_path / "link").symlink_to(folder)
    assert fingerprint([tmp_path / "link/deep/.."]) == seen[0]
    for change in (
        lambda: camera.write_text('{"fx": 600}'),
        (folder / LATIN_1).touch,
        lambda: (folder / LATIN_1).rename(folder / "b"),
        camera.unlink,
    ):
        change()
        seen.append(fingerprint([folder]))
    assert len(set(seen)) == 5


def test_skips_are_all_listed_as_text_in_bounded_memory(tmp_path):
    names = ["=1+1.jpg", 'a,"b"\nc.jpg', f"{LATIN_1}.jpg", "Größe.jpg"]
    skips, from_worker = Skips(), Skips()
    for name in names:
        from_worker.add("unreadable", name)
    skips.merge(pickle.loads(pickle.dumps(from_worker)))
    tracemalloc.start()
    for number in range(2000):
        skips.add("long", f"{number:10000}", 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e6
    skips.write(tmp_path)
    rows = listed_skips(tmp_path)
    assert [item for _, item, _ in rows[:4]] == ["'=1+1.jpg", names[1], "caf\\udce9.jpg", names[3]]
    assert sum(int(count) for *_, count in rows) == sum(skips.counts.values()) == 4004


def test_stored_pictures_keep_a_latin_1_name():
    store = PictureStore()
    store.append(Picture(file_name="a").model_copy(update={"file_name": LATIN_1}))
    assert store[0].file_name == LATIN_1


HALF_WRITTEN = """
import os, sys
from pathlib import Path
from hand_grasp_gen.cli import main, synthesise
from hand_grasp_gen.files import atomic_folder
def run(arguments):
    with atomic_folder(arguments.out) as folder:
        (folder / "half").touch()
        os.kill(os.getpid(), int(sys.argv[1]))
synthesise.run = run
sys.exit(main.main(["synthesise", "--out", sys.argv[2]]))
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_job_that_cannot_resume_promises_nothing_and_leaves_nothing(tmp_path, number):
    command = [sys.executable, "-c", HALF_WRITTEN, str(number.value), tmp_path / "out"]
    ended = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    if number == signal.SIGKILL:
        assert list(tmp_path.glob(".partial-*/half"))
    else:
        assert (ended.returncode, ended.stderr, list(tmp_path.iterdir())) == (128 + number, "interrupted\n", [])
    with atomic_folder(tmp_path / "a") as running, atomic_folder(tmp_path / "b"):
        assert running.is_dir()
        with pytest.raises(BusyError), atomic_folder(tmp_path / "a"):
            pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_render_needs_no_place_to_cache_its_kernels(tmp_path):
    """Permissions do not bind root, so a file stands where each cache's folder would be made."""
    ignore = shutil.ignore_patterns("__pycache__", "shipped")
    package = shutil.copytree(ROOT / "hand_grasp_gen", tmp_path / "hand_grasp_gen", ignore=ignore)
    for blocked in (tmp_path / "home", *(path.with_name("__pycache__") for path in package.rglob("__init__.py"))):
        blocked.touch()
    homeless = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    command = [sys.executable, "-m", "hand_grasp_gen", *map(str, ("render", GRASPS, *SMALL, "--out", "out"))]
    subprocess.run(command, cwd=tmp_path, env=homeless, check=True)
    assert len(all_hands(tmp_path / "out")) == 4
