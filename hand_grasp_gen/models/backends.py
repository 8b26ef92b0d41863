"""The ways to run the sampler, and the choice among them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from hand_grasp_gen.errors import DeviceError, InputError, ModelError, unknown_name
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.forks import PerProcess
from hand_grasp_gen.models.location import load_config, read_unchanged_model

BACKEND_NAMES = ("auto", "onnx", "cuda-graph", "torch")
# An unrolled graph of many steps takes longer to build than it saves.
_MAX_TUNED_STEPS = 16


class Backend(Protocol):
    max_views: int
    max_hands: int
    """The most views, and hands over all views, that one call should be given."""

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Sampler.forward`, on host arrays."""


class _PortableBackend:
    """Opens a back end anew in each process that it is forked or pickled into. It needs no file to do so."""

    def __init__(self, open_here: Callable[[], Backend]) -> None:
        self._backend = PerProcess(open_here)
        self.max_views, self.max_hands = self._backend.get().max_views, self._backend.get().max_hands

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._backend.get()(pixels, noise)


def best_backend(device: str, config: ModelConfig, steps: int) -> str:
    if steps > _MAX_TUNED_STEPS or config.encoder == "vae":
        return "torch"
    return "onnx" if device == "cpu" else "cuda-graph"


def open_backend(name: str, folder: Path, model_id: str, device: str, steps: int, threads: int | None) -> Backend:
    if name not in BACKEND_NAMES:
        raise InputError(unknown_name("back end", name, BACKEND_NAMES))
    if name == "cuda-graph" and load_config(folder).encoder == "vae":
        raise ModelError("the back end cuda-graph cannot record a model with the vae encoder; use auto or torch")
    if name != "torch" and (name == "onnx") != (device == "cpu"):
        raise DeviceError(f"the back end {name} does not run on {device}")
    if name == "onnx":
        from hand_grasp_gen.models.onnx_backend import OnnxBackend, cached_graph

        return _PortableBackend(partial(OnnxBackend, cached_graph(folder, model_id, steps), threads))
    model = read_unchanged_model(folder, model_id)
    from hand_grasp_gen.models.torch_backends import open_torch_backend

    return _PortableBackend(partial(open_torch_backend, model, device, steps, as_graphs=name == "cuda-graph"))


def run_in_chunks(backend: Backend, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run any number of views and hands in bounded memory."""
    view_count, hand_count = noise.shape[:2]
    hands_at_once = min(hand_count, backend.max_hands)
    views_at_once = min(backend.max_views, backend.max_hands // hands_at_once)
    poses, scores = np.empty_like(noise), np.empty(noise.shape[:2], np.float32)
    for view in range(0, view_count, views_at_once):
        for hand in range(0, hand_count, hands_at_once):
            part = np.s_[view : view + views_at_once, hand : hand + hands_at_once]
            poses[part], scores[part] = backend(pixels[part[0]], np.ascontiguousarray(noise[part]))
    return poses, scores
