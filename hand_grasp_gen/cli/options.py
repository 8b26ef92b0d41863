"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.models.devices import usable_cores

if TYPE_CHECKING:
    from hand_grasp_gen.datasets.cluster import Cluster
    from hand_grasp_gen.datasets.writer import DatasetWriter
    from hand_grasp_gen.evaluation.distribution import MetricOptions
    from hand_grasp_gen.grasping.generator import GraspGenerator

_MAX_DEFAULT_WORKERS = 8


def between(lowest: float, highest: float, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not lowest <= (value := kind(text)) <= highest:
            raise argparse.ArgumentTypeError(f"must be from {lowest} to {highest}, not {text}")
        return value

    number.__name__ = "whole number" if kind is int else "number"
    return number


def add_out(parser: argparse.ArgumentParser, resumable: bool = False) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write; nothing is replaced")
    if resumable:
        parser.add_argument("--resume", action="store_true", help="finish an interrupted job in --out")


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=between(0, 2**63 - 1), default=0, metavar="N", help="default 0")


def _cluster(address: str) -> "Cluster":
    from hand_grasp_gen.datasets.cluster import Cluster

    try:
        return Cluster(address)
    except InputError as cause:
        raise argparse.ArgumentTypeError(str(cause)) from cause


def add_cluster(parser: argparse._ActionsContainer) -> None:
    """It takes the place of the number in `workers`."""
    parser.add_argument(
        "--cluster", dest="workers", type=_cluster, metavar="HOST:PORT", help="run the job on this Ray cluster"
    )


def add_workers(parser: argparse.ArgumentParser, cluster: bool = True) -> None:
    """No `cluster` is for a job whose workers write files, or that does not go through `run_job`."""
    default, where = min(usable_cores(), _MAX_DEFAULT_WORKERS), parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=between(1, 256), default=default, metavar="N", help="default %(default)s")
    if cluster:
        add_cluster(where)


def add_exclude(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exclude",
        nargs="+",
        default=[],
        metavar="GROUP",
        help="3D grasps to leave out, such as subject=10 object=mug",
    )


def add_meshes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--meshes", type=Path, metavar="DIR", help="use these .glb, .obj, .ply or .stl as the objects")
    parser.add_argument(
        "--mesh-scale",
        type=between(1e-6, 1e3, float),
        metavar="FACTOR",
        help="metres for each unit of --meshes",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="DIR", help="a model folder; by default the shipped model")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, gpu or cuda:N")
    parser.add_argument("--steps", type=int, metavar="N", help="sampling steps; by default the model's own number")


def load_generator(arguments: argparse.Namespace, threads: int | None = None) -> "GraspGenerator":
    from hand_grasp_gen.grasping.generator import GraspGenerator

    return GraspGenerator.load(arguments.model, arguments.device, steps=arguments.steps, threads=threads)


def add_metrics(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--descriptor",
        dest="descriptors",
        action="append",
        default=[],
        metavar="MODULE:FUNCTION",
        help="also score by your own descriptor",
    )
    parser.add_argument(
        "--vanilla",
        choices=["inception", "mobilenet"],
        help="add Vanilla-B and Vanilla-C: on the standard Inception (an extra), or on a small stand-in",
    )


def metric_options(arguments: argparse.Namespace) -> "MetricOptions":
    from hand_grasp_gen.evaluation.distribution import MetricOptions
    from hand_grasp_gen.models.devices import resolve_device

    device = resolve_device(getattr(arguments, "device", "auto"))
    return MetricOptions(arguments.descriptors, getattr(arguments, "statistics", None), arguments.vanilla, device)


def job_settings(arguments: argparse.Namespace, **more_settings: object) -> dict[str, object]:
    """Every flag that decides a job's result. A `Path`, or a list of them, is an input that counts by its content."""
    flags = {n: v for n, v in vars(arguments).items() if n not in ("run", "out", "resume", "workers", "device")}
    return flags | more_settings


def open_writer(arguments: argparse.Namespace, **more_settings: object) -> "DatasetWriter":
    from hand_grasp_gen.datasets.writer import DatasetWriter

    return DatasetWriter(arguments.out, job_settings(arguments, **more_settings), arguments.resume)


def print_summary(writer: "DatasetWriter") -> None:
    from hand_grasp_gen.datasets.jobs import CONTACT_SHEET_FILE

    print(
        *writer.skip_lines(),
        f"{writer.progress.hands} hands on {writer.progress.images} images in {writer.folder}",
        sep="\n",
    )
    print(f"check them by eye: {writer.folder / CONTACT_SHEET_FILE}")
