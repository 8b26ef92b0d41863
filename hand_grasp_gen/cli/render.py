"""`render`."""

import argparse
from pathlib import Path

from hand_grasp_gen.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("grasps", type=Path, help="a folder with grasps.npz and meshes/")
    options.add_out(parser, resumable=True)
    parser.add_argument(
        "--count", type=options.between(1, 10**8), default=1000, metavar="N", help="pictures (default 1000)"
    )
    parser.add_argument(
        "--size",
        type=options.between(32, 4096),
        nargs=2,
        default=[640, 480],
        metavar=("W", "H"),
        help="default 640 480",
    )
    parser.add_argument(
        "--zoom", type=options.between(0.25, 8, float), default=1.0, help="factor on the focal length (default 1)"
    )
    parser.add_argument("--clutter", type=Path, metavar="DIR", help="more meshes, to stand around the object")
    parser.add_argument("--true-shapes", action="store_true", help="never stretch an object or join another to it")
    parser.add_argument(
        "--test-share",
        type=options.between(0.01, 0.4, float),
        default=0.1,
        help="of the sequences; val gets as many (0.1)",
    )
    options.add_exclude(parser)
    options.add_seed(parser)
    options.add_workers(parser, cluster=False)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.datasets.grasps3d import read_grasps3d
    from hand_grasp_gen.datasets.jobs import run_job
    from hand_grasp_gen.rendering.render import PictureRenderer
    from hand_grasp_gen.rendering.studio import Studio

    writer = options.open_writer(arguments)
    studio = Studio(read_grasps3d([arguments.grasps], arguments.exclude), arguments.clutter)
    size_px = tuple(arguments.size)
    renderer = PictureRenderer(
        studio, arguments.out, size_px, arguments.seed, arguments.zoom, not arguments.true_shapes, arguments.test_share
    )
    run_job(writer, renderer, range(arguments.count), arguments.workers)
    options.print_summary(writer)
