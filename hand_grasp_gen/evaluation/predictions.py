"""Reading what another method made: grasps for a data set's annotations, or a plain file of poses."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.coco import is_coco
from hand_grasp_gen.datasets.records import Hand, id_text
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.evaluation.cases import Case
from hand_grasp_gen.files import read_array, read_arrays, read_json, validated
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT


def read_predictions(path: Path, cases: list[Case], skips: Skips) -> dict[int, np.ndarray]:
    """For the index of each case that has any, its (N, 21, 2) predictions in its region's frame, best first."""
    document = read_json(path)
    entries = document["annotations"] if is_coco(document) else document
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path} must be a list of objects, each with annotation_id (or image_id) and keypoints")
    keys = [{"annotation_id": str(case.hand.id), "image_id": str(case.picture.id)} for case in cases]
    uses = Counter(key for own in keys for key in own.items())
    index_of_key = {key: index for index, own in enumerate(keys) for key in own.items()}
    found: dict[int, list[Hand]] = defaultdict(list)
    for number, entry in enumerate(entries, 1):
        source = f"{path}, entry {number}"
        field = "annotation_id" if "annotation_id" in entry else "image_id"
        key = field, id_text(entry.get(field))
        if uses[key] > 1:
            raise InputError(
                f"{source}: {uses[key]} annotations have the {field} {key[1]}; give a unique annotation_id"
            )
        hand = validated(Hand, {name: entry.get(name) for name in ("keypoints", "score")}, source)
        if hand.keypoints:  # In COCO results the third number is a confidence, which may be 0.
            hand.keypoints[2::3] = [2.0] * JOINT_COUNT
        if flaw := hand.flaw() or (None if uses[key] else "no such annotation in the split"):
            skips.add(f"prediction: {flaw}", source)
        else:
            found[index_of_key[key]].append(hand)
    return {
        index: cases[index].region.to_frame(
            np.array([hand.keypoints_px for hand in sorted(hands, key=lambda hand: -(hand.score or 0))]),
            cases[index].hand.side,
        )
        for index, hands in sorted(found.items())
    }


def _stored_array(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        return read_json(path)
    if path.suffix.lower() != ".npz":
        return read_array(path)
    arrays = read_arrays(path)
    if len(arrays) != 1 and "keypoints" not in arrays:
        raise InputError(f"{path} must hold one array, or one named keypoints, and has: {', '.join(arrays)}")
    return arrays.get("keypoints", next(iter(arrays.values())))


def read_poses(path: Path, skips: Skips) -> np.ndarray:
    """(N, 21, 2 or 3) poses from `.npy`, `.npz` or `.json`, without the placeholders."""
    stored = _stored_array(path)
    try:
        poses = np.asarray(stored, float)
    except (ValueError, TypeError) as cause:
        raise InputError(f"{path} must hold an array of numbers of the shape (N, 21, 2 or 3)") from cause
    if poses.shape[1:] not in ((JOINT_COUNT, 2), (JOINT_COUNT, 3), (2 * JOINT_COUNT,)):
        raise InputError(f"{path} must hold poses of the shape (N, 21, 2 or 3), not {poses.shape}")
    poses = poses.reshape(len(poses), JOINT_COUNT, np.prod(poses.shape[1:]) // JOINT_COUNT)
    if poses.shape[2] == 3 and poses.size and np.isin(poses[..., 2], (0, 1, 2)).all() and poses[..., 2].any():
        raise InputError(
            f"{path}: the third number of each joint is COCO's visibility, not a depth; save x and y alone"
        )
    usable = np.isfinite(poses).all((1, 2)) & (poses != poses[:, :1]).any((1, 2))
    if not usable.all():
        skips.add("placeholder pose", f"{path}, row {usable.argmin()}", int((~usable).sum()))
    return poses if usable.all() else poses[usable]
