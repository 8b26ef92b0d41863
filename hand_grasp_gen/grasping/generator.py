"""`GraspGenerator`: the one way from an image to grasps, for Python, the commands and the node."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request, as_observation, whole_number
from hand_grasp_gen.grasping.sampling import sample
from hand_grasp_gen.grasping.stages import finished, in_steps
from hand_grasp_gen.grasping.targeting import targets_in
from hand_grasp_gen.models.backends import Backend, best_backend, open_backend
from hand_grasp_gen.models.config import TRAIN_TIMESTEPS, ModelConfig
from hand_grasp_gen.models.devices import resolve_device
from hand_grasp_gen.models.location import fingerprint, load_config, model_folder
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.scene.observation import Observation

if TYPE_CHECKING:
    from hand_grasp_gen.robot.hand import RobotHand

_MAX_THREADS = 256


class GraspGenerator:
    """Make one with `load`. It may be called from several threads."""

    def __init__(self, config: ModelConfig, backend: Backend, model_id: str, device: str, backend_name: str) -> None:
        self.config, self._backend = config, backend
        self.model_id, self.device, self.backend_name = model_id, device, backend_name

    @classmethod
    def load(
        cls,
        path: str | Path | None = None,
        device: str = "auto",
        *,
        backend: str = "auto",
        steps: int | None = None,
        threads: int | None = None,
    ) -> "GraspGenerator":
        """Load a model folder, or the shipped model, on the best device and its tuned back end.

        `threads` limits ONNX Runtime's threads for one call. For throughput, set 1 and call from several threads.
        """
        folder, device = model_folder(path), resolve_device(device)
        config = load_config(folder)
        steps = config.sampling_steps if steps is None else whole_number(steps, "steps", 1, TRAIN_TIMESTEPS - 1)
        threads = None if threads is None else whole_number(threads, "threads", 1, _MAX_THREADS)
        name, model_id = best_backend(device, config, steps) if backend == "auto" else backend, fingerprint(folder)
        return cls(config, open_backend(name, folder, model_id, device, steps, threads), model_id, device, name)

    def generate(
        self,
        rgb: np.ndarray | Observation,
        region: Region | Target,
        count: int = 16,
        seed: int = 0,
        side: str | None = None,
        *,
        camera: Camera | np.ndarray | None = None,
        depth: np.ndarray | None = None,
        min_score: float = 0.0,
        fit: bool = True,
        hand_length_m: float = ADULT_LENGTH_M,
        robot: "RobotHand | None" = None,
        reach: Reach | None = None,
    ) -> Grasps:
        """Sample `count` grasps on a (height, width, 3) uint8 image, best first.

        With a `camera` (or its 3 x 3 matrix) the result also holds the hands in metres. With `depth` too, an aligned
        image in metres, they are fitted to the object, unless `fit` is off, and scored by their chance of lifting it.
        A `robot` then gets a pick for each, within `reach`. The `side` is the robot's, or else right.
        """
        options = {"min_score": min_score, "fit": fit, "hand_length_m": hand_length_m, "robot": robot, "reach": reach}
        return self.generate_batch([Request(rgb, region, count, seed, side, camera, depth, **options)])[0]  # type: ignore[arg-type]

    def find_targets(
        self, rgb: np.ndarray | Observation, camera: Camera | np.ndarray | None = None, depth: np.ndarray | None = None
    ) -> list[Target]:
        """A point on each object that stands in the frame, the one that fills most of it first. It needs depth."""
        return targets_in(as_observation(rgb, camera, depth))

    def generate_batch(self, requests: Sequence[Request]) -> list[Grasps]:
        """Answer several requests at once. Each gets the grasps that it would get alone."""
        return list(map(finished, self.sample(requests), requests))

    def generate_in_steps(self, request: Request) -> Iterator[Grasps]:
        """First the human grasps, as without a robot. Then, if there is one, what `generate` gives."""
        return in_steps(self.sample([request])[0], request)

    def sample(self, requests: Sequence[Request]) -> list[Grasps]:
        """The model's hands alone, before any later stage."""
        return sample(self.config, self._backend, requests)
