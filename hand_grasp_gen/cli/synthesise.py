"""`synthesise`."""

import argparse
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_out(parser)
    parser.add_argument(
        "--objects", type=options.between(0, 100_000), default=450, metavar="N", help="procedural objects (default 450)"
    )
    parser.add_argument(
        "--meshes", type=Path, metavar="DIR", help="also grasp these .glb, .obj, .ply or .stl, in metres"
    )
    parser.add_argument(
        "--mesh-scale",
        type=options.between(1e-6, 1e3, float),
        metavar="FACTOR",
        help="metres for each unit of --meshes: 0.001 for millimetres, or 1 for objects that are over 55 cm long",
    )
    parser.add_argument("--carry", type=Path, metavar="DIR", help="carry these recorded 3D grasps over to the objects")
    options.add_exclude(parser)
    parser.add_argument(
        "--attempts",
        type=options.between(1, 500),
        default=24,
        metavar="N",
        help="for each object and pose (default 24)",
    )
    options.add_seed(parser)
    options.add_workers(parser, cluster=False)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.datasets.grasps3d import read_grasps3d
    from hand_grasp_gen.scene.mesh_files import mesh_files
    from hand_grasp_gen.synthesis.preview import write_grasp_sheet
    from hand_grasp_gen.synthesis.synthesise import synthesise

    meshes = arguments.meshes and mesh_files(arguments.meshes)
    real = read_grasps3d([arguments.carry], arguments.exclude) if arguments.carry else None
    if real is not None:
        real = real.select(real.split == "train")  # Else held-out poses would reach training as carried copies.
        if not len(real):
            raise InputError(f"--exclude leaves no grasp of the train split of {arguments.carry} to carry")
    out, scale = arguments.out, arguments.mesh_scale
    counts, skips = synthesise(
        out, arguments.objects, meshes, real, arguments.attempts, arguments.seed, arguments.workers, scale
    )
    for line in skips.summary(out):
        print(line)
    print(f"{counts.total()} grasps in {out}:", ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    print(f"check them by eye: {write_grasp_sheet(out)}")
