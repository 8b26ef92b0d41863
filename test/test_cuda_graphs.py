"""What can be checked of the GPU's path without one. `test_back_ends_agree` runs the real thing where it can."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import torch
from support import REGION
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hand_grasp_gen import GraspGenerator, Target
from hand_grasp_gen.models.folder import load_model
from hand_grasp_gen.models.location import SHIPPED_MODEL
from hand_grasp_gen.models.sampler import Sampler
from hand_grasp_gen.models.torch_backends import CudaGraphBackend


class HostTensors(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if any(isinstance(value, torch.Tensor) and value.is_cpu and value.ndim for value in tree_leaves(args)):
            self.operations.append(operation)
        return operation(*args, **kwargs or {})


def test_sampling_never_touches_the_host():
    """A recording forbids copies from the host, and reading a value back, which the meta device refuses too."""
    sampler = Sampler(load_model(SHIPPED_MODEL).with_half_precision(), 2).to("meta")
    pixels = torch.zeros(2, 128, 128, sampler.network.config.input_channels, dtype=torch.uint8).to("meta")
    noise = torch.zeros(2, 4, 21, 3).to("meta")
    with torch.no_grad(), HostTensors() as seen:
        sampler(pixels, noise)
        assert seen.operations == []
        noise[:, :, torch.tensor([4, 8])]
        assert seen.operations


class ReplayedOnTheCpu(CudaGraphBackend):
    """A replay here computes on the recording's own buffers, as a graph does."""

    max_hands = 64

    def _record(self, views, hands):
        sampler, self._sampler = self._sampler, lambda _, noise: (noise.clone(), noise[..., 0, 0].clone())
        recording, self._sampler = super()._record(views, hands), sampler

        def replay():
            recording.poses[:], recording.scores[:] = sampler(recording.pixels, recording.noise)

        return replace(recording, graph=MagicMock(replay=replay))


def test_padded_graphs_give_the_same_grasps_and_no_count_needs_a_new_one(tiny_model, photo, monkeypatch):
    for name in ("Stream", "CUDAGraph", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    for name in ("device", "stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: nullcontext())
    monkeypatch.setattr("hand_grasp_gen.models.network.GraspNetwork.with_half_precision", lambda network: network)
    eager = GraspGenerator.load(tiny_model, "cpu", backend="torch")
    backend = ReplayedOnTheCpu(load_model(tiny_model), "cpu", 2)
    graphed, recorded = GraspGenerator(eager.config, backend, "", "cpu", ""), set(backend._recordings)
    for target in (REGION, Target(300, 200)):
        for count in (70, 1, 17, 5):
            ours, theirs = (np.sort(each.generate(photo, target, count).scores) for each in (graphed, eager))
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
    ours, theirs = (each.generate(photo, REGION, 70).keypoints for each in (graphed, eager))
    np.testing.assert_allclose(np.sort(ours, axis=0), np.sort(theirs, axis=0), atol=0.01)
    assert set(backend._recordings) == recorded
