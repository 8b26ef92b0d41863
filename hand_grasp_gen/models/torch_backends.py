"""The sampler in eager torch, on any device."""

import logging

import numpy as np
import torch

from hand_grasp_gen.errors import DeviceError
from hand_grasp_gen.models.cuda_graphs import USUAL_HANDS, CudaGraphBackend
from hand_grasp_gen.models.devices import device_errors
from hand_grasp_gen.models.folder import build_network
from hand_grasp_gen.models.folding import suits_triton, with_fewer_kernels, with_triton_kernels
from hand_grasp_gen.models.location import StoredModel
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.noise import draw_noise
from hand_grasp_gen.models.sampler import Sampler

_log = logging.getLogger(__name__)
_MAX_ERROR_RADII = 0.02


class TorchBackend:
    max_views, max_hands = 8, 256

    def __init__(self, network: GraspNetwork, device: str, steps: int) -> None:
        self._device, self._sampler = device, Sampler(network, steps)

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with device_errors(self._device), torch.inference_mode():
            poses, scores = self._sampler(*(torch.from_numpy(array).to(self._device) for array in (pixels, noise)))
            return poses.cpu().numpy(), scores.cpu().numpy()


def _network(model: StoredModel, device: str) -> GraspNetwork:
    return build_network(model).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _check_against_the_cpu(backend: CudaGraphBackend, model: StoredModel, steps: int) -> None:
    """Triton compiles our kernels anew for each card, and with whichever version torch brought."""
    size_px, channels = model.config.image_size_px, model.config.input_channels
    pixels = np.random.default_rng(0).integers(0, 256, (1, size_px // 16, size_px // 16, channels), np.uint8)
    inputs = pixels.repeat(16, axis=1).repeat(16, axis=2), draw_noise(USUAL_HANDS, 0)[None]
    exact = TorchBackend(_network(model, "cpu"), "cpu", steps)
    if not (error := abs(backend(*inputs)[0] - exact(*inputs)[0]).max()) <= _MAX_ERROR_RADII:
        raise DeviceError(f"its grasps are off by {error:.2g} radii")


def _graphs(model: StoredModel, device: str, steps: int) -> CudaGraphBackend:
    if suits_triton(model.config):
        network = _network(model, device)
        try:
            backend = CudaGraphBackend(with_triton_kernels(network), device, steps)
            _check_against_the_cpu(backend, model, steps)
            return backend
        except Exception as error:  # Triton needs a recent card, a C compiler and a cache, and has no base error.
            _log.warning("using torch's slower kernels, since Triton failed: %s", str(error).strip().split("\n")[-1])
    return CudaGraphBackend(with_fewer_kernels(_network(model, device)), device, steps)


def open_torch_backend(model: StoredModel, device: str, steps: int, as_graphs: bool) -> TorchBackend | CudaGraphBackend:
    if device != "cpu" and torch.cuda._is_in_bad_fork():
        _log.warning("using the CPU: CUDA does not survive a fork; start workers with spawn")
        device, as_graphs = "cpu", False
    with device_errors(device):
        return _graphs(model, device, steps) if as_graphs else TorchBackend(_network(model, device), device, steps)
