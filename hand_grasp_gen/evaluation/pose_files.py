"""Reading a plain set of poses: an array, the arrays of `export npz`, or a data set such as `grasps.json`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.coco import is_coco
from hand_grasp_gen.datasets.dataset import usable_samples
from hand_grasp_gen.datasets.grasps3d import GRASPS_FILE
from hand_grasp_gen.datasets.records import CHECKED_HANDS
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_array, read_arrays, read_json
from hand_grasp_gen.geometry.joint_orders import side_in_words
from hand_grasp_gen.geometry.plausibility import have_a_hands_bones, marked_missing, refuse_other_joint_order
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT

_CHUNK = 10_000


def check_poses(poses: np.ndarray, path: Path) -> None:
    """Another known joint order is refused. What is merely unlike a hand is scored, since a poor model makes such."""
    spread = poses[:: 1 + len(poses) // CHECKED_HANDS]
    refuse_other_joint_order(spread, path)
    if not have_a_hands_bones(spread):
        logging.getLogger(__name__).warning(
            f"{path}: the bone lengths are not a hand's; if the joints are in another order, the scores mean nothing"
        )


def _of_data_set(path: Path, skips: Skips) -> tuple[np.ndarray, list[str]]:
    sides: list[str] = []

    def poses() -> Iterator[np.ndarray]:
        for _, hand in usable_samples(path, skips):
            sides.append(hand.side)
            yield hand.keypoints_px

    return np.fromiter(poses(), np.dtype((float, (JOINT_COUNT, 2)))), sides


def _stored(path: Path, skips: Skips) -> tuple[Any, Any]:
    """The poses, and their sides if the file has any."""
    if path.is_dir():
        return _stored(path / GRASPS_FILE, skips) if (path / GRASPS_FILE).is_file() else _of_data_set(path, skips)
    if path.suffix.lower() == ".json":
        return _of_data_set(path, skips) if is_coco(document := read_json(path)) else (document, None)
    if path.suffix.lower() != ".npz":
        return read_array(path), None
    arrays = read_arrays(path)
    names: list[str] = [name for name in ("keypoints", "joints") if name in arrays] or list(arrays)
    if len(names) != 1 and "keypoints" not in names:
        raise InputError(f"{path} must hold one array, or one named keypoints, and has: {', '.join(arrays)}")
    return arrays[names[0]], arrays.get("side")


def _are_left(sides: Any, count: int, path: Path) -> np.ndarray:
    if sides is None:
        return np.zeros(count, bool)
    names, rows = np.unique(np.asarray(sides).astype(str), return_inverse=True)
    known = [side_in_words(name) for name in names]
    if np.shape(sides) not in ((), (count,)) or None in known:
        raise InputError(f"{path}: side must be right or left, for each of the {count} poses")
    return np.broadcast_to(np.array([side == "left" for side in known], bool)[rows], count)


def _missing_joints(poses: np.ndarray) -> np.ndarray:
    """(N, 21). One joint that is at the origin in most poses is their root, and no mark."""
    missing = np.concatenate([marked_missing(poses[start : start + _CHUNK]) for start in range(0, len(poses), _CHUNK)])
    at_origin = np.asarray(~poses.any(2))
    if 2 * (counts := at_origin.sum(0)).max() > len(poses):
        missing[:, counts.argmax()] &= ~at_origin[:, counts.argmax()]
    return missing


def read_poses(path: Path, skips: Skips) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 21, 2 or 3) poses that have every joint, and which of them are left hands."""
    stored, sides = _stored(path, skips)
    try:
        poses = np.asarray(stored, float)
    except (ValueError, TypeError) as cause:
        raise InputError(f"{path} must hold an array of numbers of the shape (N, 21, 2 or 3)") from cause
    if poses.shape[1:] not in ((JOINT_COUNT, 2), (JOINT_COUNT, 3), (2 * JOINT_COUNT,)):
        raise InputError(f"{path} must hold poses of the shape (N, 21, 2 or 3), not {poses.shape}")
    poses = poses.reshape(len(poses), JOINT_COUNT, np.prod(poses.shape[1:]) // JOINT_COUNT)
    are_left = _are_left(sides, len(poses), path)
    if not len(poses):
        return poses, are_left
    if poses.shape[2] == 3 and np.isin(poses[..., 2], (0, 1, 2)).all() and poses[..., 2].any():
        raise InputError(
            f"{path}: the third number of each joint is COCO's visibility, not a depth; save x and y alone"
        )
    missing = _missing_joints(poses)
    is_placeholder = missing.all(1) | (poses == poses[:, :1]).all((1, 2))
    usable = ~(is_placeholder | missing.any(1))
    for row in np.flatnonzero(~usable):
        skips.add("placeholder pose" if is_placeholder[row] else "unlabelled joints", f"{path}, row {row}")
    if not usable.all():
        poses, are_left = poses[usable], are_left[usable]
    check_poses(poses, path)
    return poses, are_left
