"""The sampler in torch: eager on any device, and in half precision as a CUDA graph."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from hand_grasp_gen.errors import DeviceError
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.geometry.targets import DIRECTION_COUNT
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.sampler import Sampler

_WARM_UP_RUNS = 3
_SMALLEST_GRAPH_HANDS = 4


@contextmanager
def _sampling() -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError as cause:
        raise DeviceError("the device ran out of memory; lower count, or set device to cpu") from cause


class TorchBackend:
    max_views, max_hands = 8, 256

    def __init__(self, network: GraspNetwork, device: str, steps: int) -> None:
        self._device = device
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._sampler = Sampler(network, steps)

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with _sampling():
            poses, scores = self._sampler(*(torch.from_numpy(array).to(self._device) for array in (pixels, noise)))
            return poses.cpu().numpy(), scores.cpu().numpy()


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    pixels: Tensor
    noise: Tensor
    poses: Tensor
    scores: Tensor


def padded_shape(view_count: int, hand_count: int) -> tuple[int, int]:
    """Shapes are rounded up to powers of 4, so that a few graphs serve every count."""
    views, hands = (4 ** (((count - 1).bit_length() + 1) // 2) for count in (view_count, hand_count))
    return views, max(hands, _SMALLEST_GRAPH_HANDS)


class CudaGraphBackend:
    """A GPU is bound by kernel launches here, so all steps are recorded once and replayed with one launch."""

    max_views, max_hands = 64, 1024

    def __init__(self, network: GraspNetwork, device: str, steps: int) -> None:
        self._device, self._config = device, network.config
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._sampler = Sampler(network.with_half_precision(), steps)
        self._recordings: dict[tuple[int, int], _Recording] = {}
        self._lock = threading.Lock()  # A graph has one set of buffers.
        with _sampling(), torch.cuda.device(device):
            # All shapes of a single request are recorded now, so that a new count causes no pause later.
            for views, hands in product(range(1, DIRECTION_COUNT + 1), range(1, self.max_hands + 1)):
                if views * hands <= self.max_hands:
                    self._recording(views, hands)

    def _recording(self, views: int, hands: int) -> _Recording:
        if (shape := padded_shape(views, hands)) not in self._recordings:
            self._recordings[shape] = self._record(*shape)
        return self._recordings[shape]

    def _record(self, views: int, hands: int) -> _Recording:
        size_px, channels = self._config.image_size_px, self._config.input_channels
        pixels = torch.zeros(views, size_px, size_px, channels, dtype=torch.uint8, device=self._device)
        noise = torch.zeros(views, hands, JOINT_COUNT, 3, device=self._device)
        side_stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side_stream):
            for _ in range(_WARM_UP_RUNS):
                self._sampler(pixels, noise)
        torch.cuda.current_stream().wait_stream(side_stream)
        with torch.cuda.graph(graph, stream=side_stream, capture_error_mode="thread_local"):
            poses, scores = self._sampler(pixels, noise)
        return _Recording(graph, pixels, noise, poses, scores)

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        views, hands = noise.shape[:2]
        with self._lock, _sampling(), torch.cuda.device(self._device):
            recording = self._recording(views, hands)
            recording.pixels[:views].copy_(torch.from_numpy(pixels))
            recording.noise[:views, :hands].copy_(torch.from_numpy(noise))
            recording.graph.replay()
            return recording.poses[:views, :hands].cpu().numpy(), recording.scores[:views, :hands].cpu().numpy()
