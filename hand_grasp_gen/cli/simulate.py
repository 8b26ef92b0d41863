"""`simulate`."""

import argparse
from functools import partial

from hand_grasp_gen.cli import options, robot_options
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.simulation.kinds import MAX_SCENES, SCENE_KINDS

_MAX_HANDS = 256


def _scene_and_rank(text: str) -> tuple[int, int]:
    scene, colon, rank = text.partition(":")
    if not scene.isdecimal() or (colon and not rank.isdecimal()):
        raise argparse.ArgumentTypeError(f"must be a scene's number, or one with a hand's rank such as 7:2, not {text}")
    return int(scene), int(rank or 0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_out(parser, resumable=True)
    parser.add_argument("--count", type=options.between(1, MAX_SCENES), required=True, metavar="N", help="scenes")
    parser.add_argument(
        "--kinds", nargs="+", choices=SCENE_KINDS, default=list(SCENE_KINDS), help="taken in turn; by default all"
    )
    options.add_meshes(parser)
    parser.add_argument("--target", choices=["click", "box"], default="click", help="what the model is given")
    parser.add_argument(
        "--best", type=options.between(1, _MAX_HANDS), default=16, metavar="N", help="hands to try (default 16)"
    )
    parser.add_argument("--nominal", action="store_true", help="do not vary friction, mass, stiffness and closing")
    parser.add_argument("--baseline", choices=["top-down"], help="try one scripted hand in place of the model's")
    parser.add_argument(
        "--film",
        nargs="+",
        type=_scene_and_rank,
        default=[],
        metavar="SCENE[:RANK]",
        help="film these trials; both count from 0. With --resume, also those of a finished run",
    )
    parser.add_argument(
        "--from-the-side", action="store_true", help="tall targets only, approached within 30 degrees of a level line"
    )
    robot_options.add_robot(parser)
    options.add_model(parser)
    options.add_seed(parser)
    options.add_workers(parser)


def run(arguments: argparse.Namespace) -> None:
    from hand_grasp_gen.datasets.jobs import run_job
    from hand_grasp_gen.datasets.rows import RowWriter
    from hand_grasp_gen.models.location import model_folder
    from hand_grasp_gen.scene.mesh_files import load_object, mesh_files
    from hand_grasp_gen.simulation.job import Simulation
    from hand_grasp_gen.simulation.stored_trials import TRIALS_FILE, read_trials
    from hand_grasp_gen.simulation.summary import summary

    out, best, to_film = arguments.out, 1 if arguments.baseline else arguments.best, set(arguments.film)
    for scene, rank in to_film:
        if scene >= arguments.count or rank >= best:
            raise InputError(
                f"cannot film {scene}:{rank}; the run's trials are 0:0 to {arguments.count - 1}:{best - 1}"
            )
    if (robot := robot_options.robot_of(arguments)) is not None:
        if arguments.baseline or arguments.joint_order:
            raise InputError("--baseline and --joint-order do not go with a simulated robot")
        robot.prepare()
    meshes = mesh_files(arguments.meshes) if arguments.meshes else []
    for path in meshes:  # A bad one should stop the job now, and not when a scene first draws it.
        load_object(path, arguments.mesh_scale)
    settings = options.job_settings(arguments, model=None if arguments.baseline else model_folder(arguments.model))
    del settings["film"]
    writer = RowWriter(out, settings, arguments.resume, TRIALS_FILE)
    simulation = Simulation(
        None if arguments.baseline else partial(options.load_generator, arguments, threads=1),
        arguments.kinds,
        meshes,
        arguments.mesh_scale,
        arguments.target,
        best,
        arguments.nominal,
        arguments.seed,
        robot,
        arguments.from_the_side,
    )
    run_job(writer, simulation, range(arguments.count), arguments.workers)
    print(summary(read_trials(out)), f"\n{writer.progress.rows} trials in {writer.path}", sep="\n")
    for trial in read_trials(out) if to_film else ():
        if (trial.scene, trial.rank) in to_film:
            path = out / "films" / f"{trial.scene}_{trial.rank}.mp4"
            if not path.exists():
                simulation.film(trial, path)
            print(f"{trial.outcome}: {path}")
