"""Stored grasps for a robot hand: picks where their depth was kept, and else goal poses."""

import logging
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.datasets.exporters.arrays import array_row, write_rows
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.grasping.finding import Finding, find
from hand_grasp_gen.grasping.picking import picks_for
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.robot.retargeting import RobotGrasp
from hand_grasp_gen.scene.scene import Scene

_Rows = Iterator[tuple[Hand, dict[str, Any]]]


def _goal_poses(hands: list[Hand], robot: RobotHand) -> _Rows:
    unknown = dict.fromkeys(("open_angles", "closed_angles"), np.full(len(robot.joint_names), np.nan))
    unknown |= {"approach_m": np.full(3, np.nan)}
    for hand in hands:
        goal = robot.retarget(np.array(hand.joints_camera))
        yield hand, vars(goal) | unknown | {"pick_score": np.nan, "pick_flaw": "not_fitted"}


def _picks(hands: list[Hand], robot: RobotHand, finding: Finding, reach: Reach) -> _Rows:
    joints_m = np.array([hand.joints_camera for hand in hands])
    picks, scores = picks_for(joints_m, finding.site, finding.flaw, robot, reach)
    for row in np.argsort(-scores, kind="stable"):
        pose, angles = picks.base_poses[row], picks.joint_angles[row]
        quaternion = Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True)
        goal = RobotGrasp(pose[:3, 3], quaternion, angles, robot.fingertip_error_m(pose, angles, joints_m[row]))
        way = {name: getattr(picks, name)[row] for name in ("open_angles", "closed_angles", "approach_m")}
        yield hands[row], vars(goal) | way | {"pick_score": scores[row], "pick_flaw": picks.flaws[row] or "none"}


@lru_cache(maxsize=1)
def _can_pick(robot: RobotHand) -> bool:
    try:
        return robot.gripper is not None
    except InputError as error:
        logging.getLogger(__name__).warning("there are only goal poses, and no picks: %s", error)
        return False


def _rows(picture: Picture, robot: RobotHand, reach: Reach | None, best: int | None) -> _Rows:
    own, scene = [hand for hand in picture.hands if hand.joints_camera and hand.side == robot.side], None
    for (_, question), grouped in groupby(own, lambda hand: (hand.target, hand.question)):
        hands = list(grouped)
        if question is None or not picture.depth or (camera := picture.camera) is None or not _can_pick(robot):
            yield from _goal_poses(hands[:best], robot)
            continue
        scene = scene or Scene(np.asarray(picture.read_depth_m()), camera)
        finding = find(scene, question.cue(picture.read_mask()))
        yield from list(_picks(hands, robot, finding, reach or question.reach()))[:best]


def export_robot(
    pictures: Iterable[Picture], folder: Path, robot: RobotHand, reach: Reach | None = None, best: int | None = None
) -> None:
    """`export_npz`'s arrays for the metric grasps of the robot's side, and the robot's for each.

    Without a `reach`, each grasp keeps the one that it was made for.
    """
    rows = (
        array_row(picture, hand) | more for picture in pictures for hand, more in _rows(picture, robot, reach, best)
    )
    if not write_rows(folder / "robot_grasps.npz", rows, joint_names=robot.joint_names):
        raise InputError(f"there is no {robot.side} hand in metres; generate with --camera and --side {robot.side}")
