"""`export`."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hand_grasp_gen.cli import options, robot_options
from hand_grasp_gen.errors import InputError

if TYPE_CHECKING:
    from hand_grasp_gen.datasets.records import Picture
    from hand_grasp_gen.datasets.skips import Skips

_FORMATS = {
    "coco": "one COCO keypoints file, with the pictures",
    "yolo": "a YOLO pose data set, with the side as the class",
    "npz": "NumPy arrays, one row for each grasp",
    "openpose": "a ControlNet OpenPose drawing of each grasp",
    "inpainting": "the solid hand's masks and depth pictures, for ControlNet and HandRefiner",
    "reach": "the human hand's reach and close for each grasp, as timed arrays; not simulated",
    "rosbag2": "a bag with /image, /camera_info and /grasps",
    "robot": "goal poses and joint angles of a robot hand",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(dest="format", required=True)
    formats = {name: subparsers.add_parser(name, help=summary) for name, summary in _FORMATS.items()}
    for own in formats.values():
        own.add_argument("source", type=Path, help="the output of generate, render or prepare")
        options.add_out(own)
        own.add_argument(
            "--best", type=options.between(1, 10**6), metavar="N", help="only the first N grasps of each target"
        )
    for name in ("npz", "reach"):
        formats[name].add_argument("--copy-images", action="store_true", help="so that --out can move on its own")
    formats["rosbag2"].add_argument("--storage", choices=["mcap", "sqlite3"], default="mcap", help="default mcap")
    robot = formats["robot"]
    robot_options.add_robot(robot, required=True)
    robot_options.add_reach(robot)
    robot.add_argument(
        "--side", choices=["right", "left"], help="the robot's; by default from the files' names, else its build"
    )
    onnx = subparsers.add_parser("onnx", help="a model's whole sampler as one ONNX file")
    onnx.add_argument("--model", metavar="DIR", help="a model folder; by default the shipped model")
    onnx.add_argument("--steps", type=options.between(1, 64), metavar="N", help="by default the model's own number")
    options.add_out(onnx)


def _exporter(arguments: argparse.Namespace, skips: "Skips") -> Callable[[Iterable["Picture"], Path], None]:
    from hand_grasp_gen.datasets.exporters import arrays, labels

    if arguments.format == "rosbag2":
        from hand_grasp_gen.datasets.exporters.bag import export_bag

        return partial(export_bag, name=arguments.out.resolve().name, storage=arguments.storage)
    if arguments.format == "robot":
        from hand_grasp_gen.datasets.exporters.robot import export_robot

        robot, reach = robot_options.robot_of(arguments), robot_options.reach_of(arguments)
        assert robot is not None
        return partial(export_robot, robot=robot, reach=reach, best=arguments.best)
    if arguments.format == "reach":
        from hand_grasp_gen.datasets.exporters.reaches import export_reaches

        return partial(export_reaches, skips=skips, copy_images=arguments.copy_images)
    if arguments.format == "inpainting":
        from hand_grasp_gen.rendering.inpainting import export_inpainting

        return partial(export_inpainting, skips=skips)
    if arguments.format == "npz":
        return partial(arrays.export_npz, copy_images=arguments.copy_images)
    plain = {"coco": labels.export_coco, "yolo": labels.export_yolo, "openpose": labels.export_openpose}
    return plain[arguments.format]


def _selected(arguments: argparse.Namespace, skips: "Skips", counts: list[int]) -> Iterator["Picture"]:
    from hand_grasp_gen.datasets.dataset import read_pictures

    best = None if arguments.format == "robot" else arguments.best  # A robot ranks the grasps anew.
    for picture in read_pictures(arguments.source, skips):
        ranks: Counter[object] = Counter()
        hands = []
        for hand in picture.hands:
            ranks[hand.target] += 1
            if flaw := hand.flaw(needs_every_joint=False):
                skips.add(flaw, picture.file_name)
            elif ranks[hand.target] <= (best or len(picture.hands)):
                hands.append(hand)
        if hands:
            counts[0] += len(hands)
            yield picture.model_copy(update={"hands": hands})
    if not counts[0]:
        raise InputError(skips.explain(f"{arguments.source} holds no grasp"))


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from hand_grasp_gen.datasets.skips import Skips
    from hand_grasp_gen.files import atomic_folder

    if arguments.format == "onnx":
        _export_onnx(arguments)
        return
    skips, counts = Skips(), [0]
    export = _exporter(arguments, skips)
    with atomic_folder(arguments.out) as folder:
        export(tqdm(_selected(arguments, skips, counts), unit="image", disable=None), folder)
        skips.write(folder)
    print(*skips.lines(), f"read {counts[0]} grasps, and wrote {arguments.out}", sep="\n")


def _export_onnx(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.files import refuse_existing, write_bytes
    from hand_grasp_gen.models.folder import load_model
    from hand_grasp_gen.models.location import model_folder
    from hand_grasp_gen.models.onnx_export import onnx_graph

    refuse_existing(path := arguments.out / "sampler.onnx")
    network = load_model(model_folder(arguments.model))
    write_bytes(path, onnx_graph(network, arguments.steps or network.config.sampling_steps))
    print(f"wrote {path}")
