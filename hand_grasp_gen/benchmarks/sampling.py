"""Sampling through Python and the command line, and its quality beside the plain loop's."""

import os
import subprocess
import sys
from functools import partial
from itertools import count

import numpy as np

from hand_grasp_gen.benchmarks.context import REGION, REGION_FLAGS, UHD, VGA, Context, comparison, textured_image
from hand_grasp_gen.benchmarks.plain_loop import plain_generator
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.benchmarks.timing import side_by_side
from hand_grasp_gen.evaluation.cases import case_scores
from hand_grasp_gen.evaluation.distribution import MetricOptions
from hand_grasp_gen.evaluation.evaluate import Benchmark, Protocol
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.images.photos import write_image

_QUALITY_SAMPLES = 200


class _NoNetwork:
    """A back end that takes no time, which leaves the work that no accelerator shortens."""

    max_views, max_hands = 1, 1024

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return noise, noise[..., 0, 0]


def python_calls(context: Context) -> list[Row]:
    generate, vga, uhd = context.generator.generate, textured_image(VGA), textured_image(UHD)
    loops = {steps: plain_generator(context.model, context.generator.device, steps) for steps in (50, 8)}
    host_only = GraspGenerator(context.generator.config, _NoNetwork(), "", "cpu", "none")
    depth_m = np.full(VGA[::-1], 0.8, np.float32)
    depth_m[180:300, 240:340] = 0.65
    calls = {
        "16 grasps, VGA": partial(generate, vga, REGION),
        **{f"plain loop, {steps} steps": partial(loop.generate, vga, REGION) for steps, loop in loops.items()},
        "1 grasp": partial(generate, vga, REGION, 1),
        "1,024 grasps": partial(generate, vga, REGION, 1024),
        "4K, the same region": partial(generate, uhd, REGION),
        "4K, a region that fills it": partial(generate, uhd, Region(1920, 1080, 1080, 0.6)),
        "in metres, with depth": partial(
            generate, vga, REGION, camera=camera_matrix_of(600, 600, 320, 240), depth=depth_m
        ),
        "a point, 8 directions": partial(generate, vga, Target(REGION.x, REGION.y)),
        "16 grasps, all but the network": partial(host_only.generate, vga, REGION),
        "1,024 grasps, all but the network": partial(host_only.generate, vga, REGION, 1024),
    }
    return comparison(side_by_side({**calls}, context.seconds))


def quality(context: Context) -> list[Row]:
    benchmark = Benchmark(context.needed_data("a data set"), Protocol(samples=_QUALITY_SAMPLES), MetricOptions())
    generators = {
        "plain loop, 50 steps": plain_generator(context.model, context.generator.device, 50),
        "default": context.generator,
    }
    cases = benchmark.sampled_cases()
    scores = case_scores(cases, {name: benchmark.model_hands(each, cases) for name, each in generators.items()})
    shown = ("energy", "variety", "crooked", "contact")
    return [{"path": path, **{name: figures[name].value for name in shown}} for path, figures in scores.items()]


def commands(context: Context) -> list[Row]:
    numbers = count()
    for name, size_px in (("vga", VGA), ("4k", UHD)):
        write_image(context.scratch / f"{name}.jpg", textured_image(size_px))

    def python(*words: object, **environment: str) -> None:
        subprocess.run(
            [sys.executable, *map(str, words)], check=True, capture_output=True, env=os.environ | environment
        )

    def generate(image: str, grasp_count: int = 16, is_first_use: bool = False) -> None:
        out = context.scratch / f"generated-{next(numbers)}"
        words = ["generate", context.scratch / f"{image}.jpg", *REGION_FLAGS, "--count", grasp_count]
        words += ["--model", context.model, "--device", context.device, "--out", out]
        python("-m", "hand_grasp_gen", *words, **({"XDG_CACHE_HOME": str(out / "cache")} if is_first_use else {}))

    calls = {
        "importing torch and a diffusers scheduler": partial(
            python, "-c", "import torch; from diffusers import DDIMScheduler"
        ),
        "--help": partial(python, "-m", "hand_grasp_gen", "--help"),
        "generate, 16 grasps, VGA": partial(generate, "vga"),
        "generate, 1 grasp": partial(generate, "vga", 1),
        "generate, 1,024 grasps": partial(generate, "vga", 1024),
        "generate, 4K": partial(generate, "4k"),
        "generate, a model's first use": partial(generate, "vga", is_first_use=True),
    }
    return comparison(side_by_side({**calls}, budget_s=0))
