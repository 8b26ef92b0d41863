"""`evaluate`."""

import argparse
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, metavar="DIR", help="a data set to score a model or --predictions on")
    source.add_argument(
        "--generated",
        type=Path,
        metavar="FILE",
        help="poses (.npy, .npz, .json, or a data set) to score against --real",
    )
    options.add_out(parser)
    options.add_model(parser)
    parser.add_argument("--predictions", type=Path, metavar="FILE", help="grasps already made, in place of a model")
    parser.add_argument("--split", help="train, val, test or all; by default test, else val, else all")
    parser.add_argument("--samples", type=options.between(1, 10**6), default=360, metavar="N", help="annotations (360)")
    parser.add_argument("--count", type=options.between(1, 1024), default=16, metavar="N", help="grasps for each (16)")
    options.add_seed(parser)
    parser.add_argument("--real", type=Path, metavar="FILE", help="the reference poses for --generated")
    parser.add_argument(
        "--frame",
        choices=["own_region", "as_given"],
        default="own_region",
        help="for --generated: each hand in the frame of its own circle (default), or the coordinates as they are",
    )
    parser.add_argument(
        "--statistics", type=Path, metavar="DIR", help="an earlier report's statistics/, as the reference"
    )
    options.add_metrics(parser)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.files import all_or_none, refuse_existing

    if arguments.generated and not (arguments.real or arguments.statistics):
        raise InputError("--generated needs --real or --statistics to compare with")
    if arguments.data and arguments.real:
        raise InputError("--real goes with --generated; a data set brings its own real poses")
    if sum(source is not None for source in (arguments.model, arguments.predictions, arguments.generated)) > 1:
        raise InputError("give only one of --model, --predictions and --generated")

    from hand_grasp_gen.datasets.skips import SKIPS_FILE
    from hand_grasp_gen.evaluation.evaluate import Benchmark, Protocol, score_pose_files
    from hand_grasp_gen.evaluation.report import PAGE_FILE, REPORT_FILE, STATISTICS_FOLDER

    outputs = [arguments.out / name for name in (REPORT_FILE, PAGE_FILE, STATISTICS_FOLDER, SKIPS_FILE)]
    refuse_existing(*outputs)
    metrics = options.metric_options(arguments)
    if arguments.generated:
        report = score_pose_files(arguments.real, arguments.generated, arguments.frame, metrics)
    else:
        protocol = Protocol(arguments.split, arguments.samples, arguments.count, arguments.seed)
        benchmark = Benchmark(arguments.data, protocol, metrics)
        if arguments.predictions:
            report = benchmark.score_predictions(arguments.predictions)
        else:
            report = benchmark.score_model(options.load_generator(arguments))
    print(report.text())
    with all_or_none(*outputs):
        report.write(arguments.out)
    print(f"the report is {arguments.out / PAGE_FILE}")
