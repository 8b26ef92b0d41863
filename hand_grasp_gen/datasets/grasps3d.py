"""The 3D grasp format: `grasps.npz` beside a folder of meshes. docs/data.md describes it."""

import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.splits import Twins, most_held_out, splits_of, validating
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_arrays, write_arrays
from hand_grasp_gen.geometry.plausibility import check_metric_hands, check_sides
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, checked_side

GRASPS_FILE = "grasps.npz"
GRASPS_FORMAT_VERSION = 1
_TWIN_TOLERANCE = 1e-4  # Only copies: grasps of like objects are alike by nature.


@dataclass(frozen=True)
class Grasps3d:
    """One row for each grasp. `joints` (metres) and `up` (the table's normal) are in the frame of the mesh."""

    mesh: np.ndarray
    """The path of each row's mesh."""
    joints: np.ndarray
    up: np.ndarray
    object: np.ndarray
    side: np.ndarray
    subject: np.ndarray
    sequence: np.ndarray
    group: np.ndarray
    """Shared by the rows of a sequence, and by copies of a pose."""
    split: np.ndarray
    """It follows from the row's whole folder, so `render` and `train` agree whatever either leaves out."""

    def __len__(self) -> int:
        return len(self.joints)

    @classmethod
    def joined(cls, parts: Sequence["Grasps3d"]) -> "Grasps3d":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def select(self, keep: np.ndarray) -> "Grasps3d":
        return Grasps3d(*(getattr(self, field.name)[keep] for field in fields(self)))

    def matching(self, groups: Collection[str]) -> np.ndarray:
        """Which rows belong to any of `groups`, each written like `subject=10` or `object=mug`."""
        found = np.zeros(len(self), bool)
        for group in groups:
            column, _, value = group.partition("=")
            if column not in ("subject", "object", "sequence"):
                raise InputError(f"{group!r} must be subject=NAME, object=NAME or sequence=NAME")
            rows = getattr(self, column) == value
            if not rows.any():
                raise InputError(f"no grasp has {group}")
            found |= rows
        return found

    def training_and_validation_rows(self, validate_on: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Training has only rows of the `train` split. The `val` split validates, or what `validate_on` names."""
        trains = self.split == "train"
        validates = self.matching(validate_on) if validate_on else self.split == "val"
        if trains.any() and not validates.any():
            validates[trains] = validating(self.group[trains])
        trains &= ~np.isin(self.group, self.group[validates])
        if not (trains.any() and validates.any()):
            raise InputError("the grasps must leave at least one sequence to train on and one to validate on")
        return np.flatnonzero(trains), np.flatnonzero(validates)


def mesh_path(folder: Path, name: str) -> Path:
    return folder / "meshes" / f"{name}.glb"


def write_grasps3d(folder: Path, rows: list[dict[str, Any]]) -> None:
    """Write `grasps.npz`. The meshes are the caller's to write, and come first."""
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    write_arrays(folder / GRASPS_FILE, {"format_version": GRASPS_FORMAT_VERSION, **arrays})


def holds_exported_arrays(folder: Path) -> bool:
    """`export npz` gives its file the same name."""
    try:
        with zipfile.ZipFile(folder / GRASPS_FILE) as archive:
            return {"keypoints.npy", "joints.npy"}.intersection(archive.namelist()) == {"keypoints.npy"}
    except (OSError, zipfile.BadZipFile):
        return False


def holds_grasps3d(folder: Path) -> bool:
    return (folder / GRASPS_FILE).is_file() and not holds_exported_arrays(folder)


def refuse_exported_arrays(folder: Path) -> None:
    if holds_exported_arrays(folder):
        raise InputError(
            f"{folder} holds the arrays of `export npz`, which `evaluate` takes as --generated or --real; "
            "here, give the data set that they were exported from"
        )


def read_grasps3d(folders: Sequence[Path], exclude: Collection[str] = ()) -> Grasps3d:
    grasps = Grasps3d.joined([_read_folder(folder) for folder in folders])
    if len(folders) > 1:
        groups = _groups(grasps.sequence, grasps.joints)
        grasps = replace(grasps, group=groups, split=most_held_out(groups, grasps.split))
    grasps = grasps.select(~grasps.matching(exclude))
    if not len(grasps):
        raise InputError(f"no grasp is left without {', '.join(exclude)}")
    return grasps


def _groups(sequences: np.ndarray, joints_m: np.ndarray) -> np.ndarray:
    twins = Twins(_TWIN_TOLERANCE)
    for sequence, hand_m in zip(sequences.tolist(), joints_m, strict=True):
        twins.add(sequence, [sequence], hand_m)
    return twins.ranks()


def _read_folder(folder: Path) -> Grasps3d:
    refuse_exported_arrays(folder)
    path = folder / GRASPS_FILE
    arrays = read_arrays(path)
    try:
        if int(arrays.get("format_version", 1)) > GRASPS_FORMAT_VERSION:
            raise ValueError("it was written by a newer hand_grasp_gen")
        joints, up = arrays["joints"].astype(float), arrays["up"].astype(float)
        labels = {name: arrays[name].astype(str) for name in ("object", "side")}
    except KeyError as cause:
        raise InputError(f"{path} lacks the array {cause}") from cause
    except (ValueError, TypeError) as cause:
        raise InputError(f"cannot read {path}: {cause}") from cause
    if joints.shape[1:] != (JOINT_COUNT, 3) or not len(joints):
        raise InputError(f"{path}: joints must have the shape (N, {JOINT_COUNT}, 3), not {joints.shape}")
    count = len(joints)
    labels["subject"] = arrays.get("subject", np.zeros(count, int)).astype(str)
    labels["sequence"] = arrays.get("sequence", np.arange(count)).astype(str)
    if up.shape != (count, 3) or any(column.shape != (count,) for column in labels.values()):
        raise InputError(f"{path}: up must be ({count}, 3), and {', '.join(labels)} must each have {count} rows")
    if not (np.isfinite(joints).all() and np.isfinite(up).all() and up.any(axis=1).all()):
        raise InputError(f"{path}: joints and up must be finite, and up must not be zero")
    for side in np.unique(labels["side"]):
        checked_side(str(side))
    check_metric_hands(joints, path)
    check_sides(joints, labels["side"], path)
    meshes = np.array([str(mesh_path(folder, name)) for name in labels["object"]])
    up, groups = up / np.linalg.norm(up, axis=1, keepdims=True), _groups(labels["sequence"], joints)
    return Grasps3d(meshes, joints, up, **labels, group=groups, split=splits_of(groups))
