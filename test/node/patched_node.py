"""The real node with one fault or stand-in put into it."""

import gc
import sys
import time
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

from hand_grasp_gen import GraspGenerator
from hand_grasp_gen.cli.main import run_executable
from hand_grasp_gen.models.onnx_backend import OnnxBackend

sample, load, generate = OnnxBackend.__call__, GraspGenerator.load, GraspGenerator.generate
generate_in_steps = GraspGenerator.generate_in_steps
shapes, observations, listening_since_ns = set(), [], []


def slow(backend, pixels, noise):
    time.sleep(0.5)
    return sample(backend, pixels, noise)


def short_of_memory(backend, pixels, noise):
    if noise.shape[1] == 13:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    return sample(backend, pixels, noise)


def held_load(model, device):
    """A model's name is a file here, and the load lasts as long as that file is there."""
    if device == "cuda:7":
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    print("loading", model, file=sys.stderr, flush=True)
    while model and Path(model).exists():
        time.sleep(0.02)
    return load(None, device)


def noting_shapes(backend, pixels, noise):
    shapes.add(noise.shape)
    return sample(backend, pixels, noise)


def first_uses():
    """What is slow the first time: a shape for the back end, an import, a Numba kernel."""
    kernels = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"]
    return {*shapes, *sys.modules, *((each.__name__, types) for each in kernels for types in each.overloads)}


def watched_steps(generator, request):
    before, steps = first_uses(), list(generate_in_steps(generator, request))
    print(f"first uses: {sorted(map(str, first_uses() - before))}", file=sys.stderr, flush=True)
    return iter(steps)


def watched_generate(generator, *arguments, **options):
    before, grasps = first_uses(), generate(generator, *arguments, **options)
    print(f"first uses: {sorted(map(str, first_uses() - before))}", file=sys.stderr, flush=True)
    return grasps


def numbering_steps(generator, request):
    """Each result gets a note that tells which object it was sampled on."""
    if not any(each is request.observation for each in observations):
        observations.append(request.observation)
    yield next(generate_in_steps(generator, request)).noting(f"observation {len(observations)}")


def held_steps(generator, request):
    """Picks take as long as there is a file `held` beside the robot's URDF."""
    steps = generate_in_steps(generator, request)
    yield next(steps)
    while request.robot and request.robot.urdf.with_name("held").exists():
        time.sleep(0.02)
    yield from steps


def can_transform(target, source, stamp):
    """A listener knows nothing of the time before it started. A stamp of 0 asks for the latest."""
    return source in ("map", "rail") and not 0 < stamp.nanoseconds <= listening_since_ns[0]


def lookup_transform(target, source, stamp):
    """The camera is fixed 1 m above the origin of `map`, and looks straight down. `rail` is `map`, moved along the
    image's x by a metre for each second of the stamp's fraction."""
    if not can_transform(target, source, stamp):
        raise LookupError(f'"{source}" passed to lookupTransform does not exist at that time')
    sec, nanosec = divmod((stamp.nanoseconds or time.time_ns()) * (source == "rail"), 10**9)
    rotation, shift = SimpleNamespace(x=1.0, y=0.0, z=0.0, w=0.0), SimpleNamespace(x=nanosec / 1e9, y=0.0, z=1.0)
    header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec))
    return SimpleNamespace(header=header, transform=SimpleNamespace(rotation=rotation, translation=shift))


if sys.argv[1] == "tf2":
    GraspGenerator.generate_in_steps = held_steps
    sys.modules["tf2_ros"] = SimpleNamespace(
        __spec__=ModuleSpec("tf2_ros", None),
        Buffer=lambda node: SimpleNamespace(can_transform=can_transform, lookup_transform=lookup_transform),
        TransformListener=lambda buffer, node: listening_since_ns.append(time.time_ns()),
        TransformException=LookupError,
    )
elif sys.argv[1] == "held_load":
    GraspGenerator.load = held_load
elif sys.argv[1] == "watched":
    OnnxBackend.__call__, GraspGenerator.generate = noting_shapes, watched_generate
    GraspGenerator.generate_in_steps = watched_steps
elif sys.argv[1] == "numbering":
    GraspGenerator.generate_in_steps = numbering_steps
else:
    OnnxBackend.__call__ = {"slow": slow, "short_of_memory": short_of_memory}[sys.argv[1]]
sys.exit(run_executable("grasp_generator", sys.argv[2:]))
