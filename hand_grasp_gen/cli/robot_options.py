"""The flags that name a robot hand, and what its arm can reach."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hand_grasp_gen.cli import options
from hand_grasp_gen.errors import InputError

if TYPE_CHECKING:
    from hand_grasp_gen.robot.hand import RobotHand
    from hand_grasp_gen.robot.reach import Reach


def add_robot(parser: argparse.ArgumentParser, required: bool = False) -> None:
    robot = parser.add_argument_group("a robot hand")
    robot.add_argument("--urdf", type=Path, required=required, metavar="FILE")
    robot.add_argument(
        "--retargeting", type=Path, required=required, metavar="FILE", help="dex-retargeting's, of type position"
    )
    robot.add_argument(
        "--joint-order", nargs="+", metavar="JOINT", help="the order in which the driver takes the angles"
    )
    robot.add_argument("--pick-score", type=Path, metavar="FILE", help="what calibrate learned for this hand")


def add_reach(parser: argparse.ArgumentParser, frame: str = "the camera's") -> None:
    reach = parser.add_argument_group(f"what the arm can reach, in {frame} frame")
    reach.add_argument("--approach", type=float, nargs=3, metavar=("X", "Y", "Z"), help="the way the hand travels")
    reach.add_argument(
        "--cone", type=options.between(0, 180, float), metavar="DEGREES", help="how far off it may be (default 30)"
    )
    reach.add_argument(
        "--workspace",
        type=float,
        nargs=6,
        metavar=("X0", "Y0", "Z0", "X1", "Y1", "Z1"),
        help="the low and high corners, in metres, of a box that the hand's base stays in",
    )


def robot_of(arguments: argparse.Namespace) -> "RobotHand | None":
    if not (arguments.urdf or arguments.retargeting or arguments.joint_order or arguments.pick_score):
        return None
    if not (arguments.urdf and arguments.retargeting):
        raise InputError("a robot hand needs both --urdf and --retargeting")
    from hand_grasp_gen.robot.hand import RobotHand

    side = getattr(arguments, "side", None)
    return RobotHand(arguments.urdf, arguments.retargeting, arguments.joint_order, side, arguments.pick_score)


def reach_of(arguments: argparse.Namespace) -> "Reach | None":
    from hand_grasp_gen.robot.reach import DEFAULT_CONE_DEG, Reach

    if arguments.cone is not None and not arguments.approach:
        raise InputError("--cone goes with --approach")
    if not (arguments.approach or arguments.workspace):
        return None
    return Reach(
        arguments.approach, DEFAULT_CONE_DEG if arguments.cone is None else arguments.cone, arguments.workspace
    )
