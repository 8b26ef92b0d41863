"""DexYCB's 3D grasps and meshes, in the format that `render` and `train` take."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from hand_grasp_gen.datasets.grasps3d import mesh_path, write_grasps3d
from hand_grasp_gen.datasets.importers.dexycb import (
    Recording,
    camera_folders,
    read_recording,
    sequence_folders,
    subject_of,
)
from hand_grasp_gen.datasets.jobs import in_parallel
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import atomic_folder, write_bytes
from hand_grasp_gen.scene.mesh_files import load_mesh, resting_poses

# DexYCB's ids count from 1 through these numbers of the YCB set.
_YCB_NUMBERS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 19, 21, 24, 25, 35, 36, 37, 40, 51, 52, 61)
_MIN_POSE_CHANCE = 0.01


def _model_folder(root: Path, ycb_id: int) -> Path:
    found = sorted(root.glob(f"models/{_YCB_NUMBERS[ycb_id - 1]:03d}_*")) if 0 < ycb_id <= len(_YCB_NUMBERS) else []
    if not found:
        raise InputError(f"{root / 'models'} has no mesh for the YCB id {ycb_id}; it is DexYCB's models.tar.gz")
    return found[0]


def _best_recording(sequence: Path) -> Recording | InputError:
    """That of the first camera that saw the hand hold the object."""
    problem = InputError("no hand holds the object", sequence)
    for view in camera_folders(sequence):
        try:
            if len((recording := read_recording(view)).joints_object_m):
                return recording
        except InputError as error:
            problem = InputError("unreadable sequence", error)
    return problem


def _up_in_object(recording: Recording, resting_ups: np.ndarray) -> np.ndarray:
    """Of the ways in which the object can rest, the one that agrees best with the scene.

    Objects on one table each have an axis along its normal, the cameras look from above, and so does the hand come.
    """
    rotation, position_m = recording.camera_from_object[:3, :3], recording.camera_from_object[:3, 3]
    poses = recording.camera_from_objects[recording.camera_from_objects.any((1, 2))]
    ups_camera = resting_ups @ rotation.T
    aligned = abs(ups_camera @ poses[:, :, :3]).max(2).mean(0)
    level = -abs(ups_camera @ (poses[:, :, 3] - position_m).T).max(1)
    wrist_m = recording.joints_object_m[:, 0].mean(0)
    from_above = ups_camera @ (np.array([0, -1, 0]) - position_m / np.linalg.norm(position_m))
    return resting_ups[
        np.argmax(5 * aligned + 5 * level + from_above + 0.3 * resting_ups @ wrist_m / np.linalg.norm(wrist_m))
    ]


def import_dexycb_grasps(root: Path, folder: Path, workers: int) -> tuple[int, Skips]:
    sequences, skips, rows = sequence_folders(root), Skips(), []
    ups_of: dict[str, np.ndarray] = {}
    with atomic_folder(folder) as partial:
        recordings = tqdm(in_parallel(_best_recording, sequences, workers), total=len(sequences), disable=None)
        for sequence, recording in zip(sequences, recordings, strict=True):
            if isinstance(recording, InputError):
                skips.add(*recording.args)
                continue
            model = _model_folder(root, recording.ycb_id)
            if (name := model.name.partition("_")[2]) not in ups_of:
                mesh = load_mesh(model / "textured_simple.obj")
                write_bytes(mesh_path(partial, name), mesh.export(file_type="glb"))
                poses, chances = resting_poses(mesh)
                ups_of[name] = poses[chances >= min(_MIN_POSE_CHANCE, chances.max()), 2, :3]
            labels = {
                "object": name,
                "side": recording.side,
                "subject": subject_of(sequence),
                "sequence": sequence.name,
            }
            up = _up_in_object(recording, ups_of[name])
            rows += [{"joints": joints_m, "up": up, **labels} for joints_m in recording.joints_object_m]
        if not rows:
            raise InputError(skips.explain(f"{root} holds no usable grasp"))
        write_grasps3d(partial, rows)
        skips.write(partial)
    return len(rows), skips
