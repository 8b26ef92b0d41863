"""Sampling through Python and the command line, and its quality beside the plain loop's."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import count, cycle

import cv2
import numpy as np

from hand_grasp_gen.benchmarks.context import REGION, REGION_FLAGS, UHD, VGA, Context, comparison, textured_image
from hand_grasp_gen.benchmarks.plain_loop import plain_generator
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.benchmarks.timing import side_by_side
from hand_grasp_gen.evaluation.cases import case_scores
from hand_grasp_gen.evaluation.distribution import MetricOptions
from hand_grasp_gen.evaluation.evaluate import Benchmark, Protocol
from hand_grasp_gen.files import write_json
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.images.crops import pixels_from_scaled
from hand_grasp_gen.images.photos import write_depth, write_image
from hand_grasp_gen.simulation.scenes import StagedScene, staged_scene

_QUALITY_SAMPLES, _DEPTH_SCENES = 200, 9


class _NoNetwork:
    """A back end that takes no time, which leaves the work that no accelerator shortens."""

    max_views, max_hands = 1, 1024

    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return noise, noise[..., 0, 0]


def _clicking(
    generate: Callable[..., object], scenes: list[StagedScene], circle: tuple = (), zoom: int = 1, **options: object
) -> Callable[[], object]:
    """Each call takes the next scene, as arrays, so that nothing is remembered of it."""

    def arguments(scene: StagedScene) -> dict[str, object]:
        seen, zoomed = (
            scene.observation,
            partial(cv2.resize, dsize=None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST),
        )
        camera = pixels_from_scaled(zoom) @ scene.view.camera_matrix
        target = Target(*np.multiply(scene.click_px, zoom), *circle)
        return {"rgb": zoomed(seen.rgb), "depth": zoomed(seen.depth_m), "camera": camera, "region": target}

    turns = cycle(list(map(arguments, scenes)))
    return lambda: generate(**next(turns), **options)


def python_calls(context: Context) -> list[Row]:
    generate, vga, uhd = context.generator.generate, textured_image(VGA), textured_image(UHD)
    loops = {steps: plain_generator(context.model, context.generator.device, steps) for steps in (50, 8)}
    host_only = GraspGenerator(context.generator.config, _NoNetwork(), "", "cpu", "none")
    scenes = [staged_scene(seed, "crowded") for seed in range(_DEPTH_SCENES)]
    calls: dict[str, Callable[[], object]] = {
        "16 grasps, VGA": partial(generate, vga, REGION),
        **{f"plain loop, {steps} steps": partial(loop.generate, vga, REGION) for steps, loop in loops.items()},
        "1 grasp": partial(generate, vga, REGION, 1),
        "1,024 grasps": partial(generate, vga, REGION, 1024),
        "4K, the same region": partial(generate, uhd, REGION),
        "4K, a region that fills it": partial(generate, uhd, Region(1920, 1080, 1080, 0.6)),
        "a point, 8 directions": partial(generate, vga, Target(REGION.x, REGION.y)),
        "a point with depth, fitted": _clicking(generate, scenes),
        "the same, 1,024 grasps": _clicking(generate, scenes, count=1024),
        "the same, 16 grasps in 2560 x 1920": _clicking(generate, scenes, zoom=4),
        "a circle with a direction and depth, fitted": _clicking(generate, scenes, (70, 0)),
        "the same, not fitted": _clicking(generate, scenes, (70, 0), fit=False),
        "16 grasps, all but the network": partial(host_only.generate, vga, REGION),
        "1,024 grasps, all but the network": partial(host_only.generate, vga, REGION, 1024),
    }
    return comparison(side_by_side(calls, context.seconds))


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
    scene = staged_scene(0, "crowded")
    write_image(context.scratch / "scene.jpg", scene.observation.rgb)
    write_depth(context.scratch / "scene_depth.png", scene.clean_depth_m)
    intrinsics = zip(("fx", "fy", "cx", "cy"), scene.view.camera_matrix.flat[[0, 4, 2, 5]].tolist(), strict=True)
    write_json(context.scratch / "scene_camera.json", dict(intrinsics))

    def python(*words: object, **environment: str) -> None:
        subprocess.run(
            [sys.executable, *map(str, words)], check=True, capture_output=True, env=os.environ | environment
        )

    def generate(image: str, grasp_count: int = 16, is_first_use: bool = False) -> None:
        out = context.scratch / f"generated-{next(numbers)}"
        where = ("--point", *scene.click_px) if image == "scene" else REGION_FLAGS
        words = ["generate", context.scratch / f"{image}.jpg", *where, "--count", grasp_count]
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
        "generate, a point with depth, with its 3D pictures": partial(generate, "scene"),
        "generate, a model's first use": partial(generate, "vga", is_first_use=True),
    }
    return comparison(side_by_side({**calls}, budget_s=0))
