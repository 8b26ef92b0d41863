"""The GPU's path. Most of it is checked without one; the rest runs where there is one."""

import json
import logging
import shutil

import numpy as np
import pytest
import torch
from support import REGION, refusal, run
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hand_grasp_gen import GraspGenerator, HandGraspError
from hand_grasp_gen.benchmarks.gpu_sampling import Sampling
from hand_grasp_gen.models import cuda_graphs, devices, torch_backends
from hand_grasp_gen.models.backends import run_in_chunks
from hand_grasp_gen.models.folder import load_model
from hand_grasp_gen.models.folding import FoldedConstants, with_fewer_kernels
from hand_grasp_gen.models.location import SHIPPED_MODEL, read_model
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.sampler import Sampler
from hand_grasp_gen.models.torch_backends import TorchBackend
from hand_grasp_gen.training.presets import PAPER_PRESETS

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.computing, self.on_the_host = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if not operation.is_view:
            self.computing.append(operation)
        if any(isinstance(value, torch.Tensor) and value.is_cpu and value.ndim for value in tree_leaves(args)):
            self.on_the_host.append(operation)
        return operation(*args, **kwargs or {})


def random_inputs(views, hands, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 256, (views, 128, 128, 4), np.uint8), rng.standard_normal((views, hands, 21, 3), np.float32)


def test_sampling_never_touches_the_host():
    """A recording forbids copies from the host, and reading a value back, which the meta device refuses too."""
    sampler = Sampler(with_fewer_kernels(load_model(SHIPPED_MODEL)).with_half_precision(), 2).to("meta")
    pixels, noise = (torch.from_numpy(array).to("meta") for array in random_inputs(2, 4))
    with torch.no_grad(), Operations() as seen:
        sampler(pixels, noise)
        assert seen.on_the_host == []
        noise[:, :, torch.tensor([4, 8])]
        assert seen.on_the_host


@torch.no_grad()
def test_folding_saves_operations_and_keeps_nothing_of_earlier_inputs():
    plain, folded = Sampler(load_model(SHIPPED_MODEL), 2), Sampler(with_fewer_kernels(load_model(SHIPPED_MODEL)), 2)
    constants = FoldedConstants()
    constants.run(folded, *map(torch.from_numpy, random_inputs(2, 4, seed=1)))
    inputs = [torch.from_numpy(array) for array in random_inputs(2, 4, seed=2)]
    with Operations() as before:
        expected = plain(*inputs)
    with Operations() as after:
        found = constants.run(folded, *inputs)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert len(after.computing) < 0.7 * len(before.computing)


class RecorderOnTheCpu:
    """A replay here computes on the recording's own buffers, as a graph does."""

    def __init__(self, device):
        pass

    def host_bytes(self, count):
        return torch.zeros(count, dtype=torch.uint8)

    def record(self, work):
        work()
        return work


def test_only_the_graphs_that_are_needed_are_recorded_and_padding_changes_nothing(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "GraphRecorder", RecorderOnTheCpu)
    monkeypatch.setattr(GraspNetwork, "with_half_precision", lambda network: network)
    graphs, eager = (kind(load_model(SHIPPED_MODEL), "cpu", 2) for kind in (cuda_graphs.CudaGraphBackend, TorchBackend))
    assert set(graphs._recordings) == {(1, 16)}
    for seed, shape in enumerate([(8, 4), (1, 17), (3, 1), (1, 16), (7, 3), (1, 30)]):
        inputs = random_inputs(*shape, seed)
        for ours, theirs in zip(run_in_chunks(graphs, *inputs), run_in_chunks(eager, *inputs), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert set(graphs._recordings) == {(1, 16), (8, 4), (1, 32), (4, 4)}


def failing(*_, **__):
    raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be asynchronously reported")


def with_a_wrong_layer(network):
    network.decoder.layers[1].mlp[1] = torch.nn.Identity()
    return network


@pytest.mark.parametrize(
    ("kernels", "reason"), [(with_fewer_kernels, None), (failing, "Triton failed"), (with_a_wrong_layer, "off by")]
)
def test_kernels_that_fail_or_are_wrong_give_way_to_torchs_own(monkeypatch, caplog, kernels, reason):
    monkeypatch.setattr(cuda_graphs, "GraphRecorder", RecorderOnTheCpu)
    monkeypatch.setattr(torch_backends, "with_triton_kernels", kernels)
    backend = torch_backends.open_torch_backend(read_model(SHIPPED_MODEL), "cpu", 2, as_graphs=True)
    assert reason in caplog.text if reason else not caplog.text
    inputs = random_inputs(1, 4)
    exact = TorchBackend(load_model(SHIPPED_MODEL), "cpu", 2)
    np.testing.assert_allclose(backend(*inputs)[0], exact(*inputs)[0], atol=0.02)


def test_auto_leaves_a_card_that_runs_no_kernel_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(devices, "_gpu_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", failing)
    with caplog.at_level(logging.WARNING):
        assert devices.resolve_device("auto") == "cpu"
    assert "using the CPU" in caplog.text
    assert NO_KERNEL in caplog.text
    with pytest.raises(HandGraspError, match=f"cuda:0: {NO_KERNEL}$"):
        devices.resolve_device("gpu")


@pytest.fixture
def listed_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_gpu_count", lambda: 1)
    monkeypatch.setattr(devices, "_run_one_kernel", lambda device: None)


@pytest.mark.parametrize("backend", ["torch", "cuda-graph"])
def test_a_gpu_error_at_load_is_a_refusal_with_its_reason(listed_gpu, monkeypatch, backend):
    monkeypatch.setattr(GraspNetwork, "to", failing)
    with pytest.raises(HandGraspError, match=NO_KERNEL):
        GraspGenerator.load(device="gpu", backend=backend)


def test_graphs_of_a_vae_model_are_refused_before_any_is_recorded(listed_gpu, tmp_path):
    shutil.copy(SHIPPED_MODEL / "model.safetensors", tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 3, **PAPER_PRESETS["posenet-ldm"]["model"]}))
    with pytest.raises(HandGraspError, match="vae encoder; use auto or torch"):
        GraspGenerator.load(tmp_path, "gpu", backend="cuda-graph")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_graphs_share_their_memory(photo):
    generator = GraspGenerator.load(device="gpu")
    generator.generate(photo, REGION, 1024)
    before = torch.cuda.memory_reserved()
    for count in (512, 256, 128, 64):
        generator.generate(photo, REGION, count)
    assert torch.cuda.memory_reserved() - before < 32 * 2**20


def test_the_gpu_benchmark_runs_every_part_on_the_cpu(dataset, tmp_path):
    run("benchmark", "gpu", "--device", "cpu", "--data", dataset, "--seconds", 0.01, "--out", tmp_path)
    results = [row["result"] for row in json.loads((tmp_path / "gpu.json").read_text())["rows"]]
    assert results == ["ok", *["timed"] * 3, *["ok"] * 3, "given", *["ok"] * 4]


def test_the_gpu_benchmark_notices_wrong_grasps_and_goes_on_after_an_error(monkeypatch, capsys, tmp_path):
    right = TorchBackend.__call__
    monkeypatch.setattr(TorchBackend, "__call__", lambda self, pixels, noise: right(self, pixels, 1.2 * noise))
    monkeypatch.setattr(Sampling, "delay", failing)
    message = refusal(capsys, "benchmark", "gpu-sampling", "--device", "cpu", "--seconds", 0.01, "--out", tmp_path)
    assert message.endswith("failed: 16 grasps; against eager float32; changing counts and sizes")
    assert NO_KERNEL in (tmp_path / "gpu-sampling.md").read_text()
