"""`synthesise`."""

import argparse
from pathlib import Path

from hand_grasp_gen.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_out(parser)
    parser.add_argument(
        "--objects", type=options.between(0, 100_000), default=450, metavar="N", help="procedural objects (default 450)"
    )
    parser.add_argument(
        "--meshes", type=Path, metavar="DIR", help="also grasp these .glb, .obj, .ply or .stl, in metres"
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
    options.add_workers(parser)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.datasets.grasps3d import read_grasps3d
    from hand_grasp_gen.scene.mesh_files import mesh_files
    from hand_grasp_gen.synthesis.preview import write_grasp_sheet
    from hand_grasp_gen.synthesis.synthesise import synthesise

    meshes = arguments.meshes and mesh_files(arguments.meshes)
    real = read_grasps3d([arguments.carry], arguments.exclude) if arguments.carry else None
    out = arguments.out
    counts = synthesise(out, arguments.objects, meshes, real, arguments.attempts, arguments.seed, arguments.workers)
    print(f"{counts.total()} grasps in {out}:", ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    print(f"check them by eye: {write_grasp_sheet(out)}")
