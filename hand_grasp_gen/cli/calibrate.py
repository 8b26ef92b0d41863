"""`calibrate`."""

import argparse
from functools import partial
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.simulation.kinds import MAX_SCENES

_LESSONS_FILE = "lessons.jsonl"
_HELD_OUT_EVERY = 20
_ROBOT_NOISE = 0.7  # A robot's trials cost more, so there are fewer.
_HUMAN_SCENES, _ROBOT_SCENES = 10_000, 1_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_out(parser, resumable=True)
    count = options.between(_HELD_OUT_EVERY, MAX_SCENES // 10)
    parser.add_argument(
        "--count", type=count, metavar="N", help=f"scenes (default {_HUMAN_SCENES}, or {_ROBOT_SCENES} with --urdf)"
    )
    parser.add_argument("--meshes", type=Path, metavar="DIR", help="objects in metres, to mix with the procedural ones")
    robots = parser.add_argument_group("robot hands, whose pick score is adjusted; without any, the human's is learned")
    robots.add_argument("--urdf", type=Path, nargs="+", default=[], metavar="FILE")
    robots.add_argument("--retargeting", type=Path, nargs="+", default=[], metavar="FILE", help="one for each URDF")
    robots.add_argument("--from-scratch", action="store_true", help="do not start from the shipped pick score")
    options.add_model(parser)
    options.add_seed(parser)
    options.add_workers(parser)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.datasets.jobs import run_job
    from hand_grasp_gen.datasets.rows import RowWriter
    from hand_grasp_gen.models.devices import resolve_device
    from hand_grasp_gen.models.lift_score import LIFT_SCORE_FILE
    from hand_grasp_gen.models.location import model_folder
    from hand_grasp_gen.robot.hand import PICK_SCORE_FILE, RobotHand
    from hand_grasp_gen.scene.mesh_files import load_object, mesh_files
    from hand_grasp_gen.simulation.lessons import HumanLessons, unpacked
    from hand_grasp_gen.simulation.robot_lessons import RobotLessons
    from hand_grasp_gen.simulation.summary import area_under_curve
    from hand_grasp_gen.training.lift_score import learn_lift_score

    if len(arguments.urdf) != len(arguments.retargeting):
        raise InputError("give one --retargeting file for each --urdf")
    robots = list(map(RobotHand, arguments.urdf, arguments.retargeting))
    for robot in robots:
        robot.prepare()
    arguments.count = arguments.count or (_ROBOT_SCENES if robots else _HUMAN_SCENES)
    meshes = mesh_files(arguments.meshes) if arguments.meshes else []
    for path in meshes:  # A bad one should stop the job now, and not when a scene first draws it.
        load_object(path, None)
    settings = options.job_settings(arguments, model=model_folder(arguments.model))
    writer = RowWriter(arguments.out, settings, arguments.resume, _LESSONS_FILE)
    sources = partial(options.load_generator, arguments, threads=1), meshes, arguments.seed
    lessons = RobotLessons(*sources, robots) if robots else HumanLessons(*sources)
    run_job(writer, lessons, range(arguments.count), arguments.workers)
    if (path := arguments.out / (PICK_SCORE_FILE if robots else LIFT_SCORE_FILE)).exists():
        raise InputError(f"{path} already exists; the job is finished")
    features, outcomes, scenes = unpacked(writer.rows())
    is_held = scenes % _HELD_OUT_EVERY == 0
    start, device = robots[0].score if robots and not arguments.from_scratch else None, resolve_device(arguments.device)
    more = {"noise": _ROBOT_NOISE} if robots else {}
    score = learn_lift_score(features[~is_held], outcomes[~is_held], device, arguments.seed, start, **more)
    score.save(path)
    print(f"{len(outcomes)} trials, of which {(outcomes == 0).mean():.0%} lifted")
    for name, own in {"AUC": score, "the shipped score's AUC": start}.items():
        if own is not None:
            auc = area_under_curve(own.logits(features[is_held]), outcomes[is_held] == 0)
            print(f"{name} on the {is_held.sum()} that were held out: {'none' if auc is None else f'{auc:.3f}'}")
    print(f"the score is {path}")
