"""`generate`."""

import argparse
import logging
import math
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hand_grasp_gen.cli import options, robot_options
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, HAND_LENGTH_RANGE_M
from hand_grasp_gen.memory import without_collection

if TYPE_CHECKING:
    from hand_grasp_gen.geometry.camera import Camera
    from hand_grasp_gen.geometry.targets import Target
    from hand_grasp_gen.grasping.grasps import Grasps
    from hand_grasp_gen.messages.observations import SensorSettings

GRASPS_FILE, PICTURE_FILE, SOLID_FILE = "grasps.json", "grasps.png", "grasps.glb"
DEPTH_STEM, MASK_FILE = "grasps_depth", "grasps_mask.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IMAGE", help="a photo; or a folder, a video or a bag")
    where = parser.add_argument_group(
        "where to grasp, in pixels; by default a bag's own targets, or with depth every object"
    ).add_mutually_exclusive_group()
    where.add_argument(
        "--region",
        type=float,
        nargs=4,
        metavar=("X", "Y", "RADIUS", "DEGREES"),
        help="the hand's circle, and the direction of the arm: 0 is right, 90 is down",
    )
    where.add_argument(
        "--circle", type=float, nargs=3, metavar=("X", "Y", "RADIUS"), help="the same, from any direction"
    )
    where.add_argument("--point", type=float, nargs=2, metavar=("X", "Y"), help="a point on the object")
    where.add_argument(
        "--box", type=float, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="a detector's box"
    )
    where.add_argument("--mask", type=Path, metavar="FILE", help="a picture that is black or clear off the object")
    where.add_argument("--regions", type=Path, metavar="FILE", help="a CSV or COCO file of each image's own targets")
    parser.add_argument(
        "--degrees", type=float, help="the arm's direction for a point, box or mask; else several are tried"
    )
    parser.add_argument("--side", type=str.lower, choices=["right", "left"], help="default: the robot's, else right")
    parser.add_argument(
        "--count", type=options.between(1, 100_000), default=16, metavar="N", help="grasps (default 16)"
    )
    options.add_seed(parser)
    parser.add_argument(
        "--min-score", type=options.between(0, 1, float), default=0.0, help="drop grasps that score less"
    )
    parser.add_argument(
        "--hand-length",
        type=options.between(*HAND_LENGTH_RANGE_M, float),
        metavar="METRES",
        help=f"from the wrist to the tip of the middle finger (default {ADULT_LENGTH_M})",
    )
    parser.add_argument(
        "--no-fit", action="store_true", default=None, help="with depth, keep the hands on the model's pixels"
    )
    parser.add_argument("--camera", type=Path, metavar="FILE", help="intrinsics, for hands in metres")
    parser.add_argument(
        "--depth", type=Path, metavar="FILE", help="a photo's aligned depth: 16-bit mm, or .npy in metres"
    )
    parser.add_argument(
        "--depth-scale",
        type=options.between(1e-9, 1e3, float),
        metavar="METRES",
        help="the unit of depth, such as 0.0001 for a RealSense D405; by default 0.001 for integers and 1 for floats",
    )
    parser.add_argument(
        "--rectified",
        action=argparse.BooleanOptionalAction,
        help="the images have no lens distortion left; by default, only a topic that is named like image_rect",
    )
    options.add_model(parser)
    options.add_out(parser, resumable=True)
    options.add_cluster(parser)
    robot_options.add_robot(parser)
    robot_options.add_reach(parser)
    bag = parser.add_argument_group("bags; a topic is needed only if several fit")
    for role in ("image", "depth", "camera-info", "target-region"):
        bag.add_argument(
            f"--{role}-topic", metavar="TOPIC", help="or none" if role in ("depth", "camera-info") else None
        )
    bag.add_argument(
        "--depth-tolerance",
        type=options.between(0, 10, float),
        metavar="SECONDS",
        help="the largest gap between the stamps of an image and its depth (default 0.05)",
    )
    bag.add_argument(
        "--continuous", action="store_true", help="use each of the bag's targets on every frame until the next"
    )


def _given_target(arguments: argparse.Namespace) -> "Target | None":
    from hand_grasp_gen.geometry.targets import Target
    from hand_grasp_gen.labelling.mask_files import read_mask_target

    angle = None if arguments.degrees is None else math.radians(arguments.degrees)
    if angle is not None and not (arguments.point or arguments.box or arguments.circle or arguments.mask):
        raise InputError("--degrees goes with --point, --box, --circle or --mask")
    if arguments.mask:
        return read_mask_target(arguments.mask, angle)
    if arguments.region:
        x, y, radius, degrees = arguments.region
        return Target(x, y, radius, math.radians(degrees))
    if arguments.box:
        left, top, right, bottom = arguments.box
        return Target.from_box(left, top, right, bottom, angle)
    if numbers := arguments.circle or arguments.point:
        return Target(numbers[0], numbers[1], numbers[2] if arguments.circle else None, angle)
    return None


def _sensor_settings(arguments: argparse.Namespace) -> "SensorSettings":
    from hand_grasp_gen.messages.observations import DEPTH_TOLERANCE_S, SensorSettings

    tolerance_s = DEPTH_TOLERANCE_S if arguments.depth_tolerance is None else arguments.depth_tolerance
    return SensorSettings(arguments.rectified, arguments.depth_scale, tolerance_s)


def _request_options(arguments: argparse.Namespace) -> dict[str, Any]:
    if robot := robot_options.robot_of(arguments):
        robot.prepare()
    return {
        "side": robot.side if robot else arguments.side or "right",
        "min_score": arguments.min_score,
        "fit": not arguments.no_fit,
        "hand_length_m": arguments.hand_length or ADULT_LENGTH_M,
        "robot": robot,
        "reach": robot_options.reach_of(arguments),
    }


def _verdict(grasps: "Grasps") -> str:
    from hand_grasp_gen.rendering.grasp_pictures import chance_text

    if grasps.flaws is None:
        return f"the best scores {grasps.scores[0]:.2f}"
    flaw = grasps.flaws[0]
    return (
        f"the best lifts the object with a chance of {chance_text(grasps.scores[0])}, and has "
        f"{f'the flaw {flaw}' if flaw else 'no flaw'}; {grasps.is_sound.sum()} are sound"
    )


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.images.frames import is_video
    from hand_grasp_gen.labelling.camera_files import read_camera
    from hand_grasp_gen.labelling.sources import is_bag
    from hand_grasp_gen.labelling.target_files import check_in_pixels

    warnings.filterwarnings("ignore", module="PIL")  # Of odd tags, and of sizes below our own limit.
    source, target = arguments.source, _given_target(arguments)
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if target is not None:
        check_in_pixels(target, "the target")
    elif arguments.regions is None and is_video(source):
        raise InputError("say where to grasp, with --region, --circle, --point, --box, --mask or --regions")
    camera = read_camera(arguments.camera, bool(arguments.rectified)) if arguments.camera else None
    if source.is_dir() or is_bag(source) or is_video(source):
        _run_in_bulk(arguments, target, camera)
    elif arguments.regions:
        raise InputError("--regions goes with a folder, a video or a bag; give the photo's folder")
    else:
        with without_collection():
            _run_on_photo(arguments, target, camera)


def _run_on_photo(arguments: argparse.Namespace, target: "Target | None", camera: "Camera | None") -> None:
    from hand_grasp_gen.datasets.coco import coco_document
    from hand_grasp_gen.datasets.pick_records import Question
    from hand_grasp_gen.datasets.records import Picture, hands_of, observation_fields
    from hand_grasp_gen.datasets.writer import store_exact_depth
    from hand_grasp_gen.files import all_or_none, refuse_existing, write_bytes, write_json
    from hand_grasp_gen.grasping.request import Request
    from hand_grasp_gen.grasping.targeting import targets_in
    from hand_grasp_gen.images.photos import write_image
    from hand_grasp_gen.labelling.folders import read_observation
    from hand_grasp_gen.rendering.grasp_pictures import grasps_picture, objects_picture

    json_path, picture_path, solid_path = paths = [arguments.out / n for n in (GRASPS_FILE, PICTURE_FILE, SOLID_FILE)]
    paths += [arguments.out / name for name in (f"{DEPTH_STEM}.png", f"{DEPTH_STEM}.npy", MASK_FILE)]
    refuse_existing(*paths)
    seen = read_observation(arguments.source, camera, _sensor_settings(arguments), arguments.depth)
    if not (targets := [target] if target else targets_in(seen)):
        raise InputError(f"no object was found in {arguments.source}; say where to grasp, with --point or --box")
    settings = _request_options(arguments)
    requests = [Request(seen, each, arguments.count, arguments.seed, **settings) for each in targets]
    generator = options.load_generator(arguments)
    results, hands = generator.generate_batch(requests), []
    for number, (request, grasps) in enumerate(zip(requests, results, strict=True)):
        asked = {"seed": arguments.seed, "question": Question.of(request), "target": None if target else number}
        hands += hands_of(grasps, model=generator.model_id, **asked)
    notes = dict.fromkeys(note for grasps in results for note in grasps.notes)
    picture = Picture(file_name=str(arguments.source.resolve()), hands=hands, **observation_fields(seen, notes))
    has_scene = target is not None and seen.depth_m is not None and grasps.metric is not None and len(grasps) > 0
    with all_or_none(*paths):
        if request.is_fitted and seen.depth_m is not None:  # For `export robot`.
            picture.depth = store_exact_depth(arguments.out, DEPTH_STEM, seen.depth_m)
        if (mask := request.fitted_mask) is not None:
            picture.mask = MASK_FILE
            write_image(arguments.out / MASK_FILE, mask)
        write_json(json_path, coco_document([picture]))
        write_image(
            picture_path, grasps_picture(seen, grasps, target) if target else objects_picture(seen, results, targets)
        )
        if has_scene:
            from hand_grasp_gen.rendering.gltf import glb_of

            write_bytes(solid_path, glb_of(seen, grasps))
    for note in notes:
        logging.getLogger(__name__).warning("note: %s", note)
    print(f"{len(hands)} grasps are in {json_path}")
    for number, (each, grasps) in enumerate(zip(targets, results, strict=True)):
        if len(grasps):
            print(_verdict(grasps) if target else f"object {number} at {each.x:g} {each.y:g}: {_verdict(grasps)}")
    if has_scene:
        print(f"the hands in 3D are in {solid_path}")
    print(f"the picture is {picture_path}")


def _run_in_bulk(arguments: argparse.Namespace, target: "Target | None", camera: "Camera | None") -> None:
    from hand_grasp_gen.datasets.skips import Skips
    from hand_grasp_gen.datasets.splits import name_hash
    from hand_grasp_gen.labelling.bulk import BulkSettings, generate_in_bulk
    from hand_grasp_gen.labelling.captures import Capture, Targets, video_captures
    from hand_grasp_gen.labelling.folders import folder_captures
    from hand_grasp_gen.labelling.region_table import NamedTarget
    from hand_grasp_gen.labelling.sources import is_bag
    from hand_grasp_gen.labelling.target_files import read_targets

    source, sensor = arguments.source, _sensor_settings(arguments)
    if arguments.depth:
        raise InputError("--depth is for one photo; in a folder, put NAME_depth.png beside each image")
    if source.is_dir() and arguments.out.resolve().is_relative_to(source.resolve()):
        raise InputError("--out must lie outside the folder of images, or its pictures would be taken for input")
    by_image = read_targets(arguments.regions) if arguments.regions else None
    targets, left_out = Targets([] if target is None else [NamedTarget("", target, None, 0)], by_image), Skips()
    captures: Iterable[Capture]
    if is_bag(source):
        from hand_grasp_gen.labelling.bag_topics import Topics
        from hand_grasp_gen.labelling.bags import bag_captures

        topics = Topics(
            arguments.image_topic, arguments.depth_topic, arguments.camera_info_topic, arguments.target_region_topic
        )
        captures = bag_captures(source, targets, arguments.camera, sensor, topics, arguments.continuous)
    elif source.is_dir():
        captures, left_out = folder_captures(source, targets, camera, sensor)
    else:
        captures = video_captures(source, targets, camera)
    # A job counts its progress in images, so it can only resume on the same list of them.
    listing = [(capture.name, capture.targets) for capture in captures] if isinstance(captures, list) else by_image
    elsewhere = [source / name for name in by_image or () if name.startswith(("/", ".."))]
    settings = BulkSettings(arguments.count, arguments.seed, **_request_options(arguments))
    generator = options.load_generator(arguments, threads=1)
    writer = options.open_writer(
        arguments,
        model=generator.model_id,
        side=settings.side,
        images_elsewhere=elsewhere,
        checksum_of_images_and_regions=name_hash(listing),
    )
    if not writer.progress.units:
        writer.skips.merge(left_out)
    load_generator = partial(options.load_generator, arguments, threads=1)
    generate_in_bulk(generator, captures, settings, writer, load_generator, arguments.workers)
    options.print_summary(writer)
