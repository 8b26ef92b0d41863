"""Reading what a method made for a data set's annotations: a list of results, or the output of `generate`."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.coco import is_coco, is_ours
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.datasets.hand_labels import HandClass
from hand_grasp_gen.datasets.records import Hand, id_text
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.evaluation.cases import Case
from hand_grasp_gen.evaluation.pose_files import check_poses
from hand_grasp_gen.files import read_json, validated
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT

Key = tuple[str, str]
"""A field that tells which annotation a prediction is for, and its value."""
Prediction = tuple[Key, Hand, str]
"""The last is where it stands, for messages."""


def _keys(case: Case) -> list[Key]:
    return [
        ("annotation_id", str(case.hand.id)),
        ("image_id", str(case.picture.id)),
        ("picture", os.path.realpath(case.picture.file_name)),
    ]


def _listed(document: object, path: Path) -> Iterator[Prediction]:
    entries = document["annotations"] if isinstance(document, dict) and is_coco(document) else document
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path} must be a list of objects, each with annotation_id (or image_id) and keypoints")
    for number, entry in enumerate(entries, 1):
        source, field = f"{path}, entry {number}", "annotation_id" if "annotation_id" in entry else "image_id"
        hand = validated(Hand, {name: entry.get(name) for name in ("keypoints", "score")}, source)
        if hand.keypoints:  # In COCO results the third number is a confidence, which may be 0.
            hand.keypoints[2::3] = [2.0] * JOINT_COUNT
        yield (field, id_text(entry.get(field))), HandClass().standardised(hand), source


def _generated(path: Path, cases: list[Case]) -> Iterator[Prediction]:
    """Its ids are its own. A grasp belongs to the annotation that was its target, or else to its photo's only one."""
    targets = {(str(case.hand.id), Path(case.picture.file_name).name) for case in cases}
    for picture in read_pictures(path):
        for hand in picture.hands:
            key = "picture", os.path.realpath(picture.file_name)
            if (str(hand.target), Path(picture.source or "").name) in targets:
                key = "annotation_id", str(hand.target)
            yield key, hand, f"{path}, annotation {hand.id}"


def _predictions(path: Path, cases: list[Case]) -> Iterator[Prediction]:
    if path.suffix.lower() in (".npz", ".npy"):
        raise InputError(f"{path} does not say which annotation a grasp is for; arrays are scored with --generated")
    if path.is_dir():
        return _generated(path, cases)
    document = read_json(path)
    entries = [entry for entry in document["annotations"] if isinstance(entry, dict)] if is_ours(document) else []
    is_generated = any("model" in entry and "annotation_id" not in entry for entry in entries)
    return _generated(path, cases) if is_generated else _listed(document, path)


def read_predictions(path: Path, cases: list[Case], skips: Skips) -> dict[int, np.ndarray]:
    """For the index of each case that has any, its (N, 21, 2) predictions in its region's frame, best first."""
    keys = list(map(_keys, cases))
    uses = Counter(key for own in keys for key in own)
    index_of_key = {key: index for index, own in enumerate(keys) for key in own}
    found: dict[int, list[Hand]] = defaultdict(list)
    for key, hand, source in _predictions(path, cases):
        if uses[key] > 1:
            raise InputError(
                f"{source}: {uses[key]} annotations have the {key[0]} {key[1]}; give a unique annotation_id"
            )
        if flaw := hand.flaw() or (None if uses[key] else "no such annotation in the split"):
            skips.add(f"prediction: {flaw}", source)
        else:
            found[index_of_key[key]].append(hand)
    predicted = {
        index: cases[index].region.to_frame(
            np.array([hand.keypoints_px for hand in sorted(hands, key=lambda hand: -(hand.score or 0))]),
            cases[index].hand.side,
        )
        for index, hands in sorted(found.items())
    }
    if predicted:
        check_poses(np.concatenate(list(predicted.values())), path)
    return predicted
