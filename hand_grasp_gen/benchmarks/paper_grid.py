"""The paper's Table 2: every model with every reconstruction loss, trained and scored alike."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from hand_grasp_gen.benchmarks.tables import Row, publish, vanilla_notes
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.evaluation.cases import case_scores
from hand_grasp_gen.evaluation.distribution import MetricOptions
from hand_grasp_gen.evaluation.evaluate import Benchmark, Protocol, one_of_each
from hand_grasp_gen.files import read_json, refuse_existing, validated, write_json
from hand_grasp_gen.geometry.descriptors import find_descriptor
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.training.loop import train
from hand_grasp_gen.training.presets import Values, find_preset, merged
from hand_grasp_gen.training.run_folder import SETTINGS_FILE
from hand_grasp_gen.training.settings import TrainingSettings

_GRID_FILE, _SCORES_FILE = "grid.json", "scores.json"
_GRASPS_PER_SAMPLE = 4


@dataclass(frozen=True)
class Grid:
    presets: list[str]
    losses: list[str]
    seeds: int
    samples: int
    overrides: Values
    """Training settings that every cell shares."""

    def cells(self) -> list[tuple[str, str, TrainingSettings]]:
        """Every preset and loss, and then more seeds of one cell."""
        first_seed = int(self.overrides.get("seed", 0))
        repeated = "posenet" if "posenet" in self.presets else self.presets[0]
        runs = [(preset, loss, first_seed) for loss, preset in product(self.losses, self.presets)]
        runs += [(repeated, self.losses[0], first_seed + extra) for extra in range(1, self.seeds)]
        for loss in set(self.losses) - {"none"}:
            find_descriptor(loss)  # A typo stops the grid now, and not hours into it.
        cells = []
        for preset, loss, seed in runs:
            own = {"seed": seed, "descriptor": None if loss == "none" else loss}
            cells.append(
                (preset, loss, validated(TrainingSettings, merged(find_preset(preset), self.overrides, own), preset))
            )
        return cells


def run_grid(grid: Grid, metrics: MetricOptions, folder: Path) -> str:
    """Finished cells are kept, and an interrupted one resumes from its checkpoint."""
    cells = grid.cells()
    if (data := cells[0][2].data) is None:
        raise InputError("table2 needs --data")
    shared = {"settings": repr(sorted(grid.overrides.items())), "samples": grid.samples, "metrics": repr(metrics)}
    if not (folder / _GRID_FILE).exists():
        refuse_existing(folder)
    elif read_json(folder / _GRID_FILE) != shared:
        raise InputError(f"{folder} holds a grid with other settings; choose another --out")
    benchmark = Benchmark(data, Protocol(samples=grid.samples, count=_GRASPS_PER_SAMPLE), metrics)
    if benchmark.reference is None:
        raise InputError(f"{data} has too few true hands to score against")
    write_json(folder / _GRID_FILE, shared)

    rows: list[Row] = []
    for preset, loss, settings in cells:
        cell = folder / f"{preset}_{loss.replace(':', '-')}_{settings.seed}"
        if not (cell / _SCORES_FILE).exists():
            print(f"cell {len(rows) + 1} of {len(cells)}: {cell.name}", flush=True)
            train(settings, cell, resume=(cell / SETTINGS_FILE).exists())
            write_json(cell / _SCORES_FILE, _cell_scores(benchmark, GraspGenerator.load(cell, settings.device)))
        rows.append({"loss": loss, "model": preset, "seed": settings.seed, **read_json(cell / _SCORES_FILE)})
    repeats = [row for row in rows if (row["model"], row["loss"]) == (rows[-1]["model"], rows[-1]["loss"])]
    figures = list(rows[0])[3:]
    if len(repeats) > 1:
        spread = {name: float(np.ptp([row[name] for row in repeats])) for name in figures if rows[0][name] is not None}
        rows.append({"model": f"range of {len(repeats)} seeds", **spread})
    floor_count = len(benchmark.sampled_cases())
    floors = benchmark.reference.floor(floor_count)
    rows.append({"model": f"floor ({floor_count} real)", **{n: s.value for n, s in floors.items() if n in figures}})
    return publish(folder, "table2", rows, vanilla_notes(metrics.vanilla))


def _cell_scores(benchmark: Benchmark, generator: GraspGenerator) -> Row:
    assert benchmark.reference is not None
    cases = benchmark.sampled_cases()
    hands = benchmark.model_hands(generator, cases)
    poses, per_case = one_of_each(hands, np.random.default_rng(0)), case_scores(cases, {"method": hands})["method"]
    set_scores = {name: metric(poses) for name, metric in benchmark.reference.metrics().items()}
    return set_scores | {name: per_case[name].value for name in ("energy", "contact")}
