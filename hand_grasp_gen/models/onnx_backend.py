"""The CPU's tuned path: ONNX Runtime, on a graph that is exported once for each model and then cached."""

import contextlib
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
import platformdirs

from hand_grasp_gen.files import write_bytes
from hand_grasp_gen.memory import without_collection
from hand_grasp_gen.models.devices import usable_cores

_CHECKSUM_BYTES = 4
_MAX_USEFUL_THREADS = 4


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _cached_graph(folder: Path, model_id: str, steps: int) -> bytes:
    package = Path(__file__).parents[1]
    sources = sorted(package.glob("models/*.py"))
    code_id = _checksum(b"".join(source.read_bytes() for source in sources)).hex()
    path = platformdirs.user_cache_path("hand_grasp_gen") / f"{model_id}-{steps}-{code_id}.graph"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_CHECKSUM_BYTES] == _checksum(graph := stored[_CHECKSUM_BYTES:]) and graph:
            return graph

    with without_collection():
        from hand_grasp_gen.models.folder import load_model
        from hand_grasp_gen.models.onnx_export import onnx_graph

        graph = onnx_graph(load_model(folder), steps)
    with contextlib.suppress(OSError):  # A read-only home costs only the time to export again.
        write_bytes(path, _checksum(graph) + graph, sync=False)
    return graph


class OnnxBackend:
    # Small batches keep the activations in the processor's cache.
    max_views, max_hands = 8, 64

    def __init__(self, folder: Path, model_id: str, steps: int, threads: int | None) -> None:
        onnxruntime.disable_telemetry_events()  # For a program that imported it before this package.
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = threads or min(usable_cores(), _MAX_USEFUL_THREADS)
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle between calls, for the camera.
        graph = _cached_graph(folder, model_id, steps)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        poses, scores = self._session.run(None, {"pixels": pixels, "noise": noise})
        return poses, scores
