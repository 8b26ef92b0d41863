"""`demonstrate`."""

import argparse
from functools import partial

from hand_grasp_gen.cli import options, robot_options
from hand_grasp_gen.simulation.kinds import LAYOUTS, MAX_SCENES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_out(parser, resumable=True)
    parser.add_argument("--count", type=options.between(1, MAX_SCENES), required=True, metavar="N", help="episodes")
    parser.add_argument(
        "--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS), help="taken in turn; by default both"
    )
    parser.add_argument("--objects", nargs="+", default=[], metavar="KIND", help="targets, such as box can ball")
    options.add_meshes(parser)
    parser.add_argument(
        "--test-share",
        type=options.between(0, 0.5, float),
        default=0.1,
        metavar="SHARE",
        help="of the episodes, the last ones, whose targets are in no other episode (default 0.1)",
    )
    parser.add_argument("--side", choices=["right", "left"], help="by default the robot's, or else right")
    parser.add_argument(
        "--cone",
        type=options.between(10, 90, float),
        default=35.0,
        metavar="DEGREES",
        help="how far from straight down the hand may approach (default 35)",
    )
    cameras = parser.add_mutually_exclusive_group()
    cameras.add_argument("--no-video", action="store_true", help="write only states and actions, which is faster")
    cameras.add_argument("--wrist-camera", action="store_true", help="add a video from a camera on the wrist")
    parser.add_argument("--video-width", type=int, choices=[160, 320, 640], default=320, help="4:3 (default 320)")
    robot_options.add_robot(parser)
    options.add_model(parser)
    options.add_seed(parser)
    options.add_workers(parser)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.datasets.jobs import run_job
    from hand_grasp_gen.datasets.lerobot import EpisodeWriter
    from hand_grasp_gen.demonstrations.cameras import SCENE_CAMERA, WRIST_CAMERA
    from hand_grasp_gen.demonstrations.job import Demonstrator
    from hand_grasp_gen.demonstrations.simulator import FPS, field_names
    from hand_grasp_gen.demonstrations.tasks import TEST, TRAIN, Tasks
    from hand_grasp_gen.models.location import model_folder
    from hand_grasp_gen.scene.mesh_files import mesh_files

    meshes, count = mesh_files(arguments.meshes) if arguments.meshes else [], arguments.count
    tasks = Tasks(arguments.objects, arguments.layouts, meshes, arguments.mesh_scale)
    tasks.check()
    first_test = count - int(arguments.test_share * count + 1e-9) * tasks.can_split
    demonstrator = Demonstrator(
        partial(options.load_generator, arguments, threads=1),
        tasks,
        robot_options.robot_of(arguments),
        arguments.side,
        arguments.seed,
        first_test,
        arguments.cone,
        [] if arguments.no_video else [SCENE_CAMERA] + [WRIST_CAMERA] * arguments.wrist_camera,
        arguments.video_width,
    )
    writer = EpisodeWriter(
        arguments.out,
        options.job_settings(arguments, model=model_folder(arguments.model)),
        arguments.resume,
        robot_type=demonstrator.hand.name,
        fps=FPS,
        names=field_names(demonstrator.hand),
        splits={TRAIN: range(first_test), TEST: range(first_test, count)},
    )
    if meshes and first_test < count and not writer.progress.units:
        demonstrator(first_test)  # If the few held-out meshes cannot be lifted, say so now, and not near the end.
    run_job(writer, demonstrator, range(count), arguments.workers)
    print(
        *writer.skip_lines(),
        f"{count} episodes ({first_test} to train, {count - first_test} to test) "
        f"with {writer.progress.frames} frames in {writer.folder}",
        sep="\n",
    )
