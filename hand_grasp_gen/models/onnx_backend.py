"""The CPU's tuned path: ONNX Runtime, on a graph that is exported once for each model and then cached."""

import contextlib
import threading
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
import platformdirs

from hand_grasp_gen.files import write_bytes
from hand_grasp_gen.memory import without_collection
from hand_grasp_gen.models.devices import usable_cores
from hand_grasp_gen.models.forks import PerProcess
from hand_grasp_gen.models.location import read_unchanged_model

_CHECKSUM_BYTES = 4
_MAX_USEFUL_THREADS = 4
_EXPORT_LOCK = PerProcess(threading.Lock)  # The exporter keeps its state in globals.


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _cache_path(model_id: str, steps: int) -> Path | None:
    """None for a user without a home."""
    code_id = _checksum(b"".join(source.read_bytes() for source in sorted(Path(__file__).parent.glob("*.py")))).hex()
    with contextlib.suppress(RuntimeError, KeyError):
        if (cache := platformdirs.user_cache_path("hand_grasp_gen")).is_absolute():
            return cache / f"{model_id}-{steps}-{code_id}.graph"
    return None


def _stored_graph(path: Path | None) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = path.read_bytes() if path else b""
        if stored[:_CHECKSUM_BYTES] == _checksum(graph := stored[_CHECKSUM_BYTES:]):
            return graph
    return None


def cached_graph(folder: Path, model_id: str, steps: int) -> bytes:
    path = _cache_path(model_id, steps)
    if graph := _stored_graph(path):
        return graph
    model = read_unchanged_model(folder, model_id)  # Before the seconds of waiting and importing that follow.
    with _EXPORT_LOCK.get(), without_collection():
        if graph := _stored_graph(path):
            return graph
        from hand_grasp_gen.models.folder import build_network
        from hand_grasp_gen.models.onnx_export import onnx_graph

        graph = onnx_graph(build_network(model), steps)
        if path:
            with contextlib.suppress(OSError):  # A read-only home costs only the time to export again.
                write_bytes(path, _checksum(graph) + graph, sync=False)
    return graph


class OnnxBackend:
    # Small batches keep the activations in the processor's cache.
    max_views, max_hands = 8, 64

    def __init__(self, graph: bytes, threads: int | None) -> None:
        onnxruntime.disable_telemetry_events()  # For a program that imported it before this package.
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = threads or min(usable_cores(), _MAX_USEFUL_THREADS)
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle between calls, for the camera.
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        poses, scores = self._session.run(None, {"pixels": pixels, "noise": noise})
        return poses, scores
