"""`prepare`."""

import argparse
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import InputError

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
        options.add_workers(own)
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

    writer = options.open_writer(arguments)
    if arguments.format == "hoi4d":
        hoi4d.import_hoi4d(source, arguments.samples, arguments.seed, not arguments.hide_ready_made, writer, workers)
    elif arguments.format == "dexycb":
        dexycb.import_dexycb(source, writer, workers)
    elif arguments.format == "coco":
        coco.import_coco(source, arguments.images, arguments.side, arguments.hand_free, writer, workers)
    else:
        yolo.import_yolo(source, arguments.side, arguments.hand_free, writer, workers)
    options.print_summary(writer)
