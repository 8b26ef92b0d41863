"""`paper`."""

import argparse
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.cli.train import add_setting_flags, given_values
from hand_grasp_gen.training.presets import PAPER_PRESETS

_LOSSES = ["none", "identity", "denset", "geometric"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    experiments = parser.add_subparsers(dest="experiment", required=True, metavar="EXPERIMENT")
    timing = experiments.add_parser("table1", help="time each metric")
    grid = experiments.add_parser("table2", help="train and score 5 models x 4 losses; run it again to resume")
    stability = experiments.add_parser("stability", help="corrupt real poses by degrees, and score them")
    for experiment in (timing, grid, stability):
        options.add_out(experiment)
        options.add_metrics(experiment)
    for experiment in (timing, stability):
        experiment.add_argument("--data", type=Path, required=True, metavar="DIR", help="a data set")
    timing.add_argument(
        "--sizes",
        type=options.between(2, 10**6),
        nargs="+",
        default=[2000, 20_000],
        metavar="N",
        help="reference sizes",
    )
    grid.add_argument(
        "--presets", nargs="+", default=list(PAPER_PRESETS), metavar="NAME", help="default: the paper's five"
    )
    grid.add_argument(
        "--losses", nargs="+", default=_LOSSES, metavar="DESCRIPTOR", help=f"default: {' '.join(_LOSSES)}"
    )
    grid.add_argument("--samples", type=options.between(2, 10**6), default=360, metavar="N", help="default 360")
    grid.add_argument(
        "--seeds", type=options.between(1, 20), default=3, metavar="N", help="runs of one cell, to show the noise (3)"
    )
    add_setting_flags(grid, without="descriptor")


def run(arguments: argparse.Namespace) -> None:
    metrics = options.metric_options(arguments)
    if arguments.experiment == "table2":
        from hand_grasp_gen.benchmarks.paper_grid import Grid, run_grid

        grid = Grid(arguments.presets, arguments.losses, arguments.seeds, arguments.samples, given_values(arguments))
        print(run_grid(grid, metrics, arguments.out))
    elif arguments.experiment == "table1":
        from hand_grasp_gen.benchmarks.paper_timing import time_metrics

        print(time_metrics(arguments.data, arguments.sizes, metrics, arguments.out))
    else:
        from hand_grasp_gen.benchmarks.paper_stability import corruption_study

        print(corruption_study(arguments.data, metrics, arguments.out))
