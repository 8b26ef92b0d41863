"""What the benchmark suites share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.models.backends import best_backend
from hand_grasp_gen.models.devices import resolve_device
from hand_grasp_gen.models.location import load_config

VGA, HD, UHD = (640, 480), (1280, 720), (3840, 2160)
REGION = Region(320, 240, 90, 0.6)
REGION_FLAGS = ("--region", REGION.x, REGION.y, REGION.radius, np.degrees(REGION.arm_angle))


@dataclass
class Context:
    model: Path
    device: str
    steps: int | None
    data: Path | None
    exclude: list[str]
    seconds: float
    """Spent on each timing."""
    scratch: Path

    @cached_property
    def generator(self) -> GraspGenerator:
        return GraspGenerator.load(self.model, self.device, steps=self.steps)

    @property
    def where(self) -> str:
        """The device and the back end, without loading the model: that is a part of what some suites check."""
        device, config = resolve_device(self.device), load_config(self.model)
        backend = best_backend(device, config, self.steps or config.sampling_steps)
        if device == "cpu":
            return f"cpu ({backend})"
        import torch

        return f"{device} ({torch.cuda.get_device_name(device)}, torch {torch.__version__}, {backend})"

    def needed_data(self, what: str) -> Path:
        if self.data is None:
            raise InputError(f"this suite needs --data: {what}")
        return self.data


def textured_image(size_px: tuple[int, int], seed: int = 0) -> np.ndarray:
    """The networks take as long on any picture; this one also compresses about as a photo does."""
    rng = np.random.default_rng(seed)
    smooth = cv2.resize(rng.integers(0, 240, (24, 32, 3), np.uint8), size_px, interpolation=cv2.INTER_CUBIC)
    return cv2.add(smooth, rng.integers(0, 12, smooth.shape, np.uint8))


def comparison(times_ms: dict[str, float]) -> list[Row]:
    """Rows of times, each also as a multiple of the first."""
    first_ms = next(iter(times_ms.values()))
    return [{"case": case, "ms": time_ms, "x first": time_ms / first_ms} for case, time_ms in times_ms.items()]
