"""DexYCB. Its cameras stand still, so the first frame shows the object without a hand, and nothing is inpainted.

The grasps are taken while the object is lifted, and carried back to where it lay.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from hand_grasp_gen.datasets.importers.hand_removal import filled
from hand_grasp_gen.datasets.jobs import run_job
from hand_grasp_gen.datasets.records import Hand, Picture, camera_fields, coco_keypoints
from hand_grasp_gen.datasets.splits import split_of_group
from hand_grasp_gen.datasets.writer import DatasetWriter, Outcome, store_images
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_arrays, read_yaml
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of, project
from hand_grasp_gen.geometry.plausibility import check_metric_hands
from hand_grasp_gen.geometry.region import Region, transform_points
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, JOINT_COUNT, Side, checked_side
from hand_grasp_gen.images.photos import read_depth, read_photo

_HAND_LABEL = 255
_LIFT_M = 0.02
_MAX_TIP_TO_ORIGIN_M = 0.25
_GRASPS_PER_SEQUENCE = 6
_FORMAT_ERRORS = (KeyError, IndexError, TypeError, ValueError, np.linalg.LinAlgError)


class _TupleLoader(yaml.SafeLoader):
    """The calibration files tag their lists as Python tuples."""


_TupleLoader.add_constructor("tag:yaml.org,2002:python/tuple", _TupleLoader.construct_yaml_seq)  # type: ignore[type-var]


@dataclass(frozen=True)
class Recording:
    """One sequence, as one camera saw it."""

    folder: Path
    side: Side
    ycb_id: int
    camera_from_objects: np.ndarray
    """(objects, 3, 4), at rest in the first frame."""
    camera_from_object: np.ndarray
    segmentation: np.ndarray
    joints_object_m: np.ndarray
    """(N, 21, 3) grasps in the object's frame."""


def sequence_folders(root: Path) -> list[Path]:
    folders = sorted(path.parent for path in root.glob("*subject*/*/meta.yml"))
    if not folders:
        raise InputError(
            f"{root} holds no DexYCB sequence: expected such as 20200709-subject-01/20200709_141841/meta.yml"
        )
    return folders


def camera_folders(sequence: Path) -> list[Path]:
    return sorted(path for path in sequence.iterdir() if (path / "labels_000000.npz").is_file())


def subject_of(sequence: Path) -> str:
    return sequence.parent.name.rpartition("-")[2].lstrip("0")


def _pose(matrix: np.ndarray) -> np.ndarray:
    return np.vstack([matrix, [0, 0, 0, 1]]).astype(float)


def read_recording(folder: Path) -> Recording:
    meta: Any = read_yaml(folder.parent / "meta.yml", _TupleLoader)
    first, held = read_arrays(folder / "labels_000000.npz"), []
    try:
        index = int(meta["ycb_grasp_ind"])
        at_rest = _pose(first["pose_y"][index])
        for path in sorted(folder.glob("labels_*.npz")):
            labels = read_arrays(path, only=("joint_3d", "pose_y"))
            joints_m, pose = labels["joint_3d"].reshape(JOINT_COUNT, 3).astype(float), labels["pose_y"][index]
            is_labelled = (joints_m != -1).any() and np.isfinite(joints_m).all() and pose.any() and at_rest[:3].any()
            if is_labelled and np.linalg.norm(pose[:, 3] - at_rest[:3, 3]) > _LIFT_M:
                check_metric_hands(joints_m[None], path)
                held.append(transform_points(np.linalg.inv(_pose(pose)), joints_m))
        held = [hand for hand in held if np.linalg.norm(hand[GRIP_TIPS], axis=1).max() < _MAX_TIP_TO_ORIGIN_M]
        rows = np.unique(np.linspace(0, len(held) - 1, min(len(held), _GRASPS_PER_SEQUENCE)).astype(int))
        side, joints_m = checked_side(meta["mano_sides"][0]), np.reshape(held, (-1, JOINT_COUNT, 3))[rows]
        return Recording(folder, side, int(meta["ycb_ids"][index]), first["pose_y"], at_rest, first["seg"], joints_m)
    except InputError:
        raise
    except _FORMAT_ERRORS as cause:
        raise InputError(f"{folder} or its meta.yml is not laid out as DexYCB's are ({cause!r})") from cause


def _camera_matrix(root: Path, serial: str) -> np.ndarray:
    path = root / "calibration" / "intrinsics" / f"{serial}_640x480.yml"
    calibration = read_yaml(path, _TupleLoader)
    try:
        return camera_matrix_of(*(float(calibration["color"][name]) for name in ("fx", "fy", "ppx", "ppy")))
    except _FORMAT_ERRORS as cause:
        raise InputError(f"{path} needs color: fx, fy, ppx and ppy") from cause


@dataclass(frozen=True)
class _ViewImporter:
    root: Path
    folder: Path
    splits: dict[Path, str]

    def __call__(self, view: Path) -> Outcome:
        try:
            recording = read_recording(view)
            if not len(recording.joints_object_m):
                return Outcome.skipped("no hand holds the object", view)
            return Outcome([self._picture(recording)])
        except InputError as error:
            return Outcome.skipped("unreadable sequence", error)

    def _picture(self, recording: Recording) -> Picture:
        view, sequence = recording.folder, recording.folder.parent
        rgb, camera_matrix = read_photo(view / "color_000000.jpg"), _camera_matrix(self.root, view.name)
        if recording.segmentation.shape != rgb.shape[:2]:
            raise InputError(f"the first mask of {view} is not the size of its picture")
        depth_file, hand_mask, removal = (
            view / "aligned_depth_to_color_000000.png",
            recording.segmentation == _HAND_LABEL,
            "earlier_frame",
        )
        if hand_mask.any():  # Still far from its grasp, so its outline tells nothing.
            rows, columns = np.nonzero(hand_mask)
            (x, y), radius_px = (columns.mean(), rows.mean()), np.max([np.ptp(columns), np.ptp(rows), 8]) / 2
            grown = cv2.dilate(hand_mask.astype(np.uint8) * 255, np.ones((15, 15), np.uint8))
            rgb, removal = filled(rgb, grown, Region(x, y, radius_px, 0)), "filled"
        joints_m = transform_points(recording.camera_from_object, recording.joints_object_m)
        labels = {"sequence": sequence.name, "object": str(recording.ycb_id), "split": self.splits[sequence]}
        hands = [
            Hand(keypoints=keypoints, joints_camera=joints, side=recording.side, **labels)
            for keypoints, joints in zip(
                coco_keypoints(project(joints_m, camera_matrix)), joints_m.round(5).tolist(), strict=True
            )
        ]
        mask, depth_m = (
            (recording.segmentation == recording.ycb_id).astype(np.uint8) * 255,
            read_depth(depth_file) if depth_file.exists() else None,
        )
        files = store_images(self.folder, f"{sequence.name}_{view.name}", rgb, mask, depth_m)
        source = view.relative_to(self.root).as_posix()
        return Picture(
            **files, **camera_fields(Camera(camera_matrix)), source=source, hand_removal=removal, hands=hands
        )


def import_dexycb(root: Path, writer: DatasetWriter, workers: int) -> None:
    """Splits go by subject if there are at least three, and else by sequence."""
    sequences = sequence_folders(root)
    by_subject = len(set(map(subject_of, sequences))) > 2
    groups = {sequence: subject_of(sequence) if by_subject else sequence.name for sequence in sequences}
    splits = split_of_group(groups.values())
    importer = _ViewImporter(root, writer.folder, {sequence: splits[group] for sequence, group in groups.items()})
    run_job(writer, importer, [view for sequence in sequences for view in camera_folders(sequence)], workers)
