"""The real node with one fault or stand-in put into it."""

import sys
import time
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

from hand_grasp_gen.cli.main import run_executable
from hand_grasp_gen.models.onnx_backend import OnnxBackend

sample = OnnxBackend.__call__


def slow(backend, pixels, noise):
    time.sleep(0.5)
    return sample(backend, pixels, noise)


def short_of_memory(backend, pixels, noise):
    if noise.shape[1] == 13:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    return sample(backend, pixels, noise)


def lookup_transform(target, source, stamp):
    """The camera is 1 m above the origin of `map`, and looks straight down."""
    if source != "map":
        raise LookupError(f'"{source}" passed to lookupTransform does not exist')
    rotation, translation = SimpleNamespace(x=1.0, y=0.0, z=0.0, w=0.0), SimpleNamespace(x=0.0, y=0.0, z=1.0)
    return SimpleNamespace(transform=SimpleNamespace(rotation=rotation, translation=translation))


if sys.argv[1] == "tf2":
    sys.modules["tf2_ros"] = SimpleNamespace(
        __spec__=ModuleSpec("tf2_ros", None),
        Buffer=lambda node: SimpleNamespace(
            can_transform=lambda _, source, stamp: source == "map", lookup_transform=lookup_transform
        ),
        TransformListener=lambda buffer, node: None,
        TransformException=LookupError,
    )
else:
    OnnxBackend.__call__ = {"slow": slow, "short_of_memory": short_of_memory}[sys.argv[1]]
sys.exit(run_executable("grasp_generator", sys.argv[2:]))
