"""`benchmark`."""

import argparse
import pkgutil
import tempfile
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import HandGraspError, InputError, missing_package, unknown_name

_DEFAULT_SUITES = {
    "python": "sampling:python_calls",
    "commands": "sampling:commands",
    "metrics": "metrics:f_fid_times",
    "node": "node:delays",
}
_SUITES = _DEFAULT_SUITES | {
    "pipelines": "pipelines:pipelines",
    "transport": "node:transport",
    "soak": "node:soak",
    "quality": "sampling:quality",
    "placement": "placement:placement",
    "picks": "picks:picks",
    "gpu": "gpu:all_checks",
    "gpu-sampling": "gpu:sampling_checks",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"{', '.join(_SUITES)}; by default the first {len(_DEFAULT_SUITES)}"
    )
    options.add_model(parser)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a data set for quality or gpu, 3D grasps for placement, or a hand for picks",
    )
    options.add_exclude(parser)
    parser.add_argument(
        "--seconds", type=options.between(0.01, 60, float), default=1.0, help="scales the time of each measurement (1)"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write each table there, as Markdown and JSON")


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.benchmarks.context import Context
    from hand_grasp_gen.benchmarks.tables import FAILED, markdown, publish, result_files
    from hand_grasp_gen.benchmarks.timing import machine
    from hand_grasp_gen.files import refuse_existing
    from hand_grasp_gen.models.location import model_folder

    names = arguments.suites or list(_DEFAULT_SUITES)
    for name in names:
        if name not in _SUITES:
            raise InputError(unknown_name("suite", name, _SUITES))
        refuse_existing(*result_files(arguments.out, name) if arguments.out else ())
    with tempfile.TemporaryDirectory() as scratch:
        model = model_folder(arguments.model).resolve()
        context = Context(
            model,
            arguments.device,
            arguments.steps,
            arguments.data,
            arguments.exclude,
            arguments.seconds,
            Path(scratch),
        )
        note = f"{machine()} The model runs on {context.where}."
        print(note)
        failures = []
        for name in names:
            try:
                suite = pkgutil.resolve_name(f"hand_grasp_gen.benchmarks.{_SUITES[name]}")
            except ImportError as error:
                if arguments.suites:
                    raise
                print(f"\n{name}: left out. {missing_package(error)}")
                continue
            rows = suite(context)
            print(f"\n{name}\n{markdown(rows)}", flush=True)
            if arguments.out:
                publish(arguments.out, name, rows, [note])
            failures += [row["part"] for row in rows if row.get("result") == FAILED]
    if failures:
        raise HandGraspError(f"these parts failed: {'; '.join(failures)}")
