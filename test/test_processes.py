"""A generator among threads, forks and pickles, and on a machine that is not a desktop."""

import os
import pickle
import pwd
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import PHOTO, REGION, REGION_FLAGS, run

from hand_grasp_gen import GraspGenerator, HandGraspError
from hand_grasp_gen.models import onnx_export
from hand_grasp_gen.models.backends import open_backend
from hand_grasp_gen.models.folder import load_model, save_model
from hand_grasp_gen.models.location import SHIPPED_MODEL, fingerprint


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A copy of the shipped model, with a cold cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(SHIPPED_MODEL, tmp_path / "model")


def keypoints(generator, photo):
    return generator.generate(photo, REGION, 2).keypoints


def train_on(folder):
    network = load_model(folder)
    network.prior.mean += 0.2
    save_model(network, folder)


def test_the_cache_never_holds_other_weights_than_its_key_names(model, generator, photo, monkeypatch):
    def export_while_training_saves(*arguments, export=onnx_export.onnx_graph):
        train_on(model)
        return export(*arguments)

    model_id = fingerprint(model)
    train_on(model)
    for backend in ("onnx", "torch"):
        with pytest.raises(HandGraspError, match="changed while it was being loaded"):
            open_backend(backend, model, model_id, "cpu", 2, None)
    shutil.copytree(SHIPPED_MODEL, model, dirs_exist_ok=True)
    monkeypatch.setattr(onnx_export, "onnx_graph", export_while_training_saves)
    assert GraspGenerator.load(model, "cpu").model_id == model_id
    np.testing.assert_array_equal(keypoints(GraspGenerator.load(device="cpu"), photo), keypoints(generator, photo))


def test_threads_load_at_once_on_a_cold_cache(model, generator, photo):
    with ThreadPoolExecutor(4) as pool:
        for loaded in pool.map(lambda _: GraspGenerator.load(model, "cpu"), range(4)):
            np.testing.assert_array_equal(keypoints(loaded, photo), keypoints(generator, photo))


def test_generate_needs_no_home(generator, monkeypatch, tmp_path):
    def unknown_user(user_id):
        raise KeyError(user_id)

    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", unknown_user)
    monkeypatch.chdir(tmp_path)
    run("generate", PHOTO, *REGION_FLAGS, "--device", "cpu", "--out", "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("path", ["~runs/model", "m" * 5000, "a\0b"], ids=["tilde", "long", "null"])
def test_a_path_that_leads_nowhere_is_refused(path):
    with pytest.raises(HandGraspError, match="is not a model"):
        GraspGenerator.load(path, "cpu")


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_pickled_generator_needs_no_files(photo, tmp_path, backend):
    generator = GraspGenerator.load(shutil.copytree(SHIPPED_MODEL, tmp_path / "model"), backend=backend)
    pickled = pickle.dumps(generator)
    shutil.rmtree(tmp_path / "model")
    np.testing.assert_allclose(keypoints(pickle.loads(pickled), photo), keypoints(generator, photo), atol=1e-3)


FORKING = """
import os, sys, threading
import numpy as np
from torch.utils.data import DataLoader
from hand_grasp_gen import GraspGenerator, Region, read_photo

photo, region = read_photo(sys.argv[1]), Region(385, 125, 175, -0.5)
generators = [GraspGenerator.load(threads=2), GraspGenerator.load(backend="torch")]
sample = lambda *_: np.stack([each.generate(photo, region, 1).keypoints for each in generators])
expected, done = sample(), threading.Event()
is_right = lambda found: bool(abs(found - expected).max() < float(sys.argv[2]))
busy = threading.Thread(target=lambda: all(is_right(sample()) for _ in iter(done.is_set, True)))
busy.start()
for child in (lambda: True, lambda: is_right(sample())):
    if not os.fork():
        sys.exit(not child())  # With the interpreter's whole clean-up.
    print(os.wait()[1], flush=True)
done.set()
busy.join()
print(*map(is_right, DataLoader(range(2), num_workers=2, collate_fn=sample, multiprocessing_context="fork")))
"""


def test_forked_children_and_loader_workers_generate_and_exit(generator):
    tolerance_px = 2 if torch.cuda.is_available() else 0.01  # There the parent samples in half precision.
    command = [sys.executable, "-c", FORKING, PHOTO, str(tolerance_px)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            assert process.communicate(timeout=120)[0].split() == ["0", "0", "True", "True"]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
