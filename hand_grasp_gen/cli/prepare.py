"""`prepare`."""

import argparse
from functools import partial
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.joint_orders import JOINT_ORDERS

_FORMATS = {
    "hoi4d": "the folder with HOI4D_release, HOI4D_annotations and handpose, or with the merged sequences",
    "dexycb": "the folder with the subjects, calibration and models",
    "coco": "a COCO keypoints file, or a folder of them",
    "yolo": "a YOLO pose data set's YAML file, or its folder",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(dest="format", required=True)
    formats = {name: subparsers.add_parser(name, help=source) for name, source in _FORMATS.items()}
    for name, own in formats.items():
        own.add_argument("source", type=Path, help=_FORMATS[name])
        options.add_out(own, resumable=True)
        options.add_workers(own, cluster=False)
    hoi4d = formats["hoi4d"]
    hoi4d.add_argument("--samples", type=options.between(1, 10**7), default=20_000, metavar="N", help="frames (20000)")
    hoi4d.add_argument(
        "--hide-ready-made",
        action="store_true",
        help="also replace the patch in Affordance Diffusion's hand-free crops",
    )
    options.add_seed(hoi4d)
    formats["dexycb"].add_argument("--grasps3d", action="store_true", help="write 3D grasps and meshes, not pictures")
    formats["coco"].add_argument(
        "--images", type=Path, metavar="DIR", help="where the pictures are, if not near the file"
    )
    for own in (formats["coco"], formats["yolo"]):
        own.add_argument(
            "--side", choices=["right", "left"], default="right", help="of hands whose label gives none (right)"
        )
        own.add_argument(
            "--joint-order", choices=list(JOINT_ORDERS), help="of the labels; by default from the joints' names"
        )
        own.add_argument("--hand-free", action="store_true", help="the pictures show no hands, so remove none")


def run(arguments: argparse.Namespace) -> None:
    source, workers = arguments.source, arguments.workers
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if getattr(arguments, "grasps3d", False):
        from hand_grasp_gen.datasets.importers.dexycb_grasps import import_dexycb_grasps
        from hand_grasp_gen.synthesis.preview import write_grasp_sheet

        count, skips = import_dexycb_grasps(source, arguments.out, workers)
        print(*skips.lines(), f"{count} grasps in {arguments.out}", sep="\n")
        print(f"check them by eye: {write_grasp_sheet(arguments.out)}")
        return

    from hand_grasp_gen.datasets.importers import coco, dexycb, hoi4d, yolo

    if arguments.format in ("coco", "yolo"):
        shared = arguments.side, arguments.joint_order, arguments.hand_free, partial(options.open_writer, arguments)
        if arguments.format == "coco":
            writer = coco.import_coco(source, arguments.images, *shared, workers)
        else:
            writer = yolo.import_yolo(source, *shared, workers)
    elif arguments.format == "hoi4d":
        writer = options.open_writer(arguments)
        hoi4d.import_hoi4d(source, arguments.samples, arguments.seed, not arguments.hide_ready_made, writer, workers)
    else:
        writer = options.open_writer(arguments)
        dexycb.import_dexycb(source, writer, workers)
    options.print_summary(writer)
