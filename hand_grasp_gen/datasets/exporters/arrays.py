"""Grasps as NumPy arrays: one row for each, in one `.npz` file that needs no pickle."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import write_arrays

if TYPE_CHECKING:
    from hand_grasp_gen.robot.hand import RobotHand

ARRAYS_FORMAT_VERSION = 1


def _row(picture: Picture, hand: Hand) -> dict[str, Any]:
    """What is unknown is NaN, -1 or empty."""
    return {
        "keypoints": np.where(hand.labelled[:, None], hand.keypoints_px, np.nan).astype(np.float32),
        **hand.metric_row(),
        "relative_depths": picture.depths_in_radii(hand, hand.as_region().radius).astype(np.float32),
        "region": astuple(hand.as_region()),
        "intrinsics": picture.intrinsics or (np.nan,) * 4,
        "score": np.nan if hand.score is None else hand.score,
        "seed": -1 if hand.seed is None else hand.seed,
        "stamp_ns": -1 if picture.stamp_ns is None else picture.stamp_ns,
        "image": str(Path(picture.file_name).resolve()),
        "source": picture.source or "",
        "notes": "\n".join(picture.notes or ()),
        **{name: getattr(hand, name) or "" for name in ("side", "model", "split", "sequence")},
    }


def _columns(rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {"format_version": ARRAYS_FORMAT_VERSION, **columns}


def export_npz(pictures: Iterable[Picture], folder: Path) -> None:
    write_arrays(folder / "grasps.npz", _columns(_row(picture, hand) for picture in pictures for hand in picture.hands))


def export_robot(pictures: Iterable[Picture], folder: Path, robot: "RobotHand") -> None:
    """`export_npz`'s arrays for the metric grasps of the robot's side, and the robot's goal pose for each."""
    columns = _columns(
        _row(picture, hand) | vars(robot.retarget(np.array(hand.joints_camera), hand.side))
        for picture in pictures
        for hand in picture.hands
        if hand.joints_camera and hand.side == robot.side
    )
    if "side" not in columns:
        raise InputError(f"there is no {robot.side} hand in metres; generate with --camera and --side {robot.side}")
    write_arrays(folder / "robot_grasps.npz", columns | {"joint_names": robot.joint_names})
