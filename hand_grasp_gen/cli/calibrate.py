"""`calibrate`."""

import argparse
from functools import partial
from pathlib import Path

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.simulation.kinds import MAX_SCENES

_LESSONS_FILE = "lessons.jsonl"
_HELD_OUT_EVERY = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_out(parser, resumable=True)
    count = options.between(_HELD_OUT_EVERY, MAX_SCENES // 10)
    parser.add_argument("--count", type=count, default=10_000, metavar="N", help="scenes (default %(default)s)")
    parser.add_argument("--meshes", type=Path, metavar="DIR", help="objects in metres, to mix with the procedural ones")
    options.add_model(parser)
    options.add_seed(parser)
    options.add_workers(parser)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.datasets.jobs import run_job
    from hand_grasp_gen.datasets.rows import RowWriter
    from hand_grasp_gen.models.devices import resolve_device
    from hand_grasp_gen.models.lift_score import LIFT_SCORE_FILE
    from hand_grasp_gen.models.location import model_folder
    from hand_grasp_gen.scene.mesh_files import load_object, mesh_files
    from hand_grasp_gen.simulation.lessons import HumanLessons, unpacked
    from hand_grasp_gen.simulation.summary import area_under_curve
    from hand_grasp_gen.training.lift_score import learn_lift_score

    meshes = mesh_files(arguments.meshes) if arguments.meshes else []
    for path in meshes:  # A bad one should stop the job now, and not when a scene first draws it.
        load_object(path, None)
    settings = options.job_settings(arguments, model=model_folder(arguments.model))
    writer = RowWriter(arguments.out, settings, arguments.resume, _LESSONS_FILE)
    lessons = HumanLessons(partial(options.load_generator, arguments, threads=1), meshes, arguments.seed)
    run_job(writer, lessons, range(arguments.count), arguments.workers)
    if (path := arguments.out / LIFT_SCORE_FILE).exists():
        raise InputError(f"{path} already exists; the job is finished")
    features, outcomes, scenes = unpacked(writer.rows())
    is_held = scenes % _HELD_OUT_EVERY == 0
    score = learn_lift_score(features[~is_held], outcomes[~is_held], resolve_device(arguments.device), arguments.seed)
    score.save(path)
    auc = area_under_curve(score.logits(features[is_held]), outcomes[is_held] == 0)
    print(f"{len(outcomes)} trials, of which {(outcomes == 0).mean():.0%} lifted")
    print(
        f"AUC on the {is_held.sum()} that were held out: {'none' if auc is None else f'{auc:.3f}'}\nthe score is {path}"
    )
