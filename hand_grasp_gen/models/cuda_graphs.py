"""A GPU's tuned path. It is bound by kernel launches, so all steps are recorded once and replayed with one launch."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.models.devices import device_errors
from hand_grasp_gen.models.folding import FoldedConstants
from hand_grasp_gen.models.forks import PerProcess
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.prior import POSE_VALUES
from hand_grasp_gen.models.sampler import Sampler

USUAL_HANDS = 16
_SMALLEST_GRAPH_HANDS = 4
_FLOAT_BYTES = 4
_RECORDING_LOCK = PerProcess(threading.Lock)  # torch records one graph at a time.


def padded_shape(view_count: int, hand_count: int) -> tuple[int, int]:
    """Shapes are rounded up to powers of 2, so that a few graphs serve every count."""
    views, hands = (1 << (count - 1).bit_length() for count in (view_count, max(hand_count, _SMALLEST_GRAPH_HANDS)))
    return views, hands


class GraphRecorder:
    """Records graphs into one memory pool. They may share it because each leaves its result on the host."""

    def __init__(self, device: str) -> None:
        self._device, self._stream, self._pool = device, torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def host_bytes(self, count: int) -> Tensor:
        return torch.zeros(count, dtype=torch.uint8, pin_memory=True)

    def record(self, work: Callable[[], None]) -> Callable[[], None]:
        """A function that does `work` again, and waits for its end."""
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with _RECORDING_LOCK.get(), torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            work()  # Libraries choose their kernels on the first run, which must not be recorded.
            self._stream.synchronize()
            # `torch.cuda.graph` would also collect garbage and empty the caller's cache, for each graph.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()

        def replay() -> None:
            graph.replay()
            torch.cuda.current_stream(self._device).synchronize()

        return replay


@dataclass(frozen=True)
class _Recording:
    replay: Callable[[], None]
    pixels: np.ndarray
    noise: np.ndarray
    results: np.ndarray
    """(views, hands, 64): each pose, and then its score."""
    constants: FoldedConstants
    """The graph reads them."""


class CudaGraphBackend:
    """Half precision. A shape's graph is recorded when it is first needed, and holds the one copy each way."""

    max_views, max_hands = 64, 1024

    def __init__(self, network: GraspNetwork, device: str, steps: int) -> None:
        """`network` is on `device`."""
        self._device, config = device, network.config
        self._view_shape = (config.image_size_px, config.image_size_px, config.input_channels)
        self._sampler = Sampler(network.with_half_precision(), steps)
        self._recorder = GraphRecorder(device)
        result_bytes = _SMALLEST_GRAPH_HANDS * self.max_hands * (POSE_VALUES + 1) * _FLOAT_BYTES  # Padding included.
        self._host_inputs = self._recorder.host_bytes(result_bytes + self.max_views * math.prod(self._view_shape))
        self._host_results = self._recorder.host_bytes(result_bytes).view(torch.float32)
        self._lock = threading.Lock()  # All graphs share those buffers.
        # One is recorded now, so that a card that cannot run the model is refused at load.
        self._recordings = {(1, USUAL_HANDS): self._record(1, USUAL_HANDS)}

    @torch.inference_mode()
    def _record(self, views: int, hands: int) -> _Recording:
        noise_bytes = views * hands * POSE_VALUES * _FLOAT_BYTES
        inputs = self._host_inputs[: noise_bytes + views * math.prod(self._view_shape)]
        results = self._host_results[: views * hands * (POSE_VALUES + 1)].view(views, hands, -1)
        constants = FoldedConstants()

        def pixels_and_noise(packed: Tensor) -> tuple[Tensor, Tensor]:
            noise = packed[:noise_bytes].view(torch.float32).view(views, hands, JOINT_COUNT, 3)
            return packed[noise_bytes:].view(views, *self._view_shape), noise

        @torch.inference_mode()
        def work() -> None:
            poses, scores = constants.run(self._sampler, *pixels_and_noise(inputs.to(self._device, non_blocking=True)))
            results.copy_(torch.cat([poses.flatten(2), scores[..., None]], -1), non_blocking=True)

        pixels, noise = pixels_and_noise(inputs.zero_())
        return _Recording(self._recorder.record(work), pixels.numpy(), noise.numpy(), results.numpy(), constants)

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        views, hands = noise.shape[:2]
        with self._lock, device_errors(self._device):
            if (shape := padded_shape(views, hands)) not in self._recordings:
                self._recordings[shape] = self._record(*shape)
            recording = self._recordings[shape]
            if shape != (views, hands):
                recording.noise.fill(0)  # Another shape's pixels may lie there.
            recording.pixels[:views], recording.noise[:views, :hands] = pixels, noise
            recording.replay()
            results = recording.results[:views, :hands].copy()
        return results[..., :-1].reshape(noise.shape), results[..., -1]
