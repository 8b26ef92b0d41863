"""The parts of `benchmark gpu` that run commands. Each has its own process, which a fault on the GPU may ruin."""

import json
import math
import subprocess
import sys
from pathlib import Path

from hand_grasp_gen.benchmarks.context import Context
from hand_grasp_gen.benchmarks.gpu_sampling import Finding, verdict
from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.files import read_json
from hand_grasp_gen.training.run_folder import LOG_FILE

_COMMANDS_IN_TURN = """
import json, sys
from hand_grasp_gen.cli.main import main
sys.exit(any(map(main, json.loads(sys.argv[1]))))
"""
_SMALL_MODEL = ("--width", 16, "--heads", 2, "--image-size-px", 32, "--batch-size", 4)
_BULK_COUNT = 16


def _run(*commands: tuple[object, ...]) -> None:
    words = json.dumps([[str(word) for word in command] for command in commands])
    done = subprocess.run([sys.executable, "-c", _COMMANDS_IN_TURN, words], capture_output=True, check=False)
    if done.returncode:
        last_lines = done.stderr.decode(errors="replace").strip().splitlines()[-3:]
        raise HandGraspError(f"status {done.returncode}: {' '.join(last_lines)}")


def _progress(run_folder: Path) -> list[dict[str, float]]:
    return [json.loads(line) for line in (run_folder / LOG_FILE).read_text().splitlines()]


class Jobs:
    def __init__(self, context: Context, device: str) -> None:
        self._context, self._scratch, self._on_gpu = context, context.scratch, device != "cpu"
        self._data, self._device = context.data or context.scratch / "data", device

    def make_data(self) -> Finding:
        if self._context.data:
            return "given", str(self._data)
        grasps, count = self._scratch / "grasps", 200 if self._on_gpu else 40
        _run(
            ("synthesise", "--objects", 7, "--attempts", 12, "--workers", 1, "--out", grasps),
            ("render", grasps, "--count", count, "--size", 320, 240, "--workers", 1, "--out", self._data),
        )
        return "ok", f"{count} rendered images"

    def _train(self, out: Path, steps: int, *flags: object) -> tuple[object, ...]:
        size = ("--device", "gpu", "--workers", 3) if self._on_gpu else ("--device", "cpu", *_SMALL_MODEL)
        return ("train", "--data", self._data, "--no-pretrained", "--steps", steps, "--out", out, *size, *flags)

    def training(self, precision: str) -> Finding:
        out, steps = self._scratch / f"training-{precision}", 200 if self._on_gpu else 2
        _run(
            self._train(out, steps // 2, "--mixed-precision", precision),
            ("train", "--resume", "--steps", steps, "--out", out),
        )
        first, second = _progress(out)
        before, after = first["diffusion_loss"], second["diffusion_loss"]
        has_learned = after < before if self._on_gpu else math.isfinite(after)  # Two steps teach nothing.
        details = f"{second['step']} steps; diffusion loss {before:.3f} before the resume, and {after:.3f} after"
        return verdict(second["step"] == steps and has_learned), details

    def paper_model(self) -> Finding:
        out, steps = self._scratch / "paper", 20 if self._on_gpu else 2
        _run(self._train(out, steps, "--preset", "posenet-d", "--descriptor", "denset"))
        loss = _progress(out)[-1]["diffusion_loss"]
        return verdict(math.isfinite(loss)), f"posenet-d, {steps} steps; diffusion loss {loss:.3f}"

    def bulk_and_evaluate(self) -> Finding:
        bulk, report = self._scratch / "bulk", self._scratch / "report"
        model, images = ("--model", self._context.model, "--device", self._device), self._data / "images"
        samples = 100 if self._on_gpu else 8
        _run(
            ("generate", images, "--region", 80, 60, 40, 0, "--count", _BULK_COUNT, "--out", bulk, *model),
            ("evaluate", "--data", self._data, "--split", "all", "--samples", samples, "--out", report, *model),
        )
        made, given = (read_json(folder / "annotations.json") for folder in (bulk, self._data))
        grasp_count, image_count = len(made["annotations"]), len(given["images"])
        is_whole = grasp_count == _BULK_COUNT * image_count and (report / "report.json").is_file()
        return verdict(is_whole), f"{grasp_count:,} grasps on {image_count} images, and a report"
