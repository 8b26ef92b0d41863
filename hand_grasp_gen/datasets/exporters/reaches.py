"""Each grasp with the human hand's reach and close, as timed arrays."""

from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.contact.human import postures_of
from hand_grasp_gen.contact.reaching import MAX_BRUSH_M, MAX_GRASP_SUNK_M, REACH_S, TIMES_S, plan_motion
from hand_grasp_gen.datasets.exporters.arrays import array_row, image_column, write_rows
from hand_grasp_gen.datasets.exporters.space import Sites, camera_of, hands_in_space
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.depth import DEPTH_RANGE_M
from hand_grasp_gen.hand.model import human_hand
from hand_grasp_gen.hand.postures import Postures

_ROWS_PER_FILE = 2000  # One file is held in memory.


def _posture(hand: Hand, joints_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    if hand.wrist_pose and hand.hand_angles and hand.hand_length_m:
        return np.array(hand.wrist_pose), np.array(hand.hand_angles), hand.hand_length_m
    nearest = postures_of(joints_m[None], hand.side)
    return nearest.wrist_poses[0], nearest.angles[0], float(nearest.lengths_m[0])


def _rows(picture: Picture, skips: Skips) -> Iterator[dict[str, Any]]:
    camera, sites = camera_of(picture), Sites(picture)
    for rank, hand, joints_m in hands_in_space(picture, camera, skips):
        (pose, angles, length_m), (site, box) = _posture(hand, joints_m), sites.of(hand)
        motion = plan_motion(human_hand(hand.side, length_m), pose, angles, site)
        if (is_sunk := motion.grasp_sunk_m > MAX_GRASP_SUNK_M) or motion.brush_m > MAX_BRUSH_M:
            reason = "grasp that collides" if is_sunk else "grasp with no clear way to it"
            skips.add(reason, f"{picture.source or picture.file_name}, grasp {rank}")
            continue
        # A hand that was not fitted is no exact pose of the kinematic hand. It keeps its own shape all the way.
        misfits_m = joints_m - motion.joints_m[-1]
        path_m = motion.joints_m + misfits_m
        path_px = np.where(path_m[..., 2:] > DEPTH_RANGE_M[0], camera.pixels(path_m), np.nan)
        known = 1.0 if picture.intrinsics else np.nan
        timed = {
            "reach_keypoints": path_px + (hand.keypoints_px - path_px[-1]) * np.where(hand.labelled, 1, 0)[:, None],
            "reach_joints_camera": known * path_m,
            "reach_wrist_poses": known * motion.wrist_poses,
            "reach_hand_angles": motion.angles,
            "reach_misfit_m": np.linalg.norm(misfits_m, axis=1).mean(),
            "hand_length_m": known * length_m,
        }
        columns = {name: np.array(values, np.float32) for name, values in timed.items()}
        yield array_row(picture, hand) | box | columns | {"reach_checked": site is not None}


def export_reaches(pictures: Iterable[Picture], folder: Path, skips: Skips, copy_images: bool = False) -> None:
    def all_rows() -> Iterator[dict[str, Any]]:
        for number, picture in enumerate(pictures, 1):
            image = image_column(picture, folder, number, copy_images)
            yield from (row | image for row in _rows(picture, skips))

    phases, rows = np.where(TIMES_S <= REACH_S, "reach", "close"), all_rows()
    shared = {"times_s": TIMES_S, "phases": phases, "angle_names": Postures.angle_names, "simulated": False}
    for number in count():
        if part := list(islice(rows, _ROWS_PER_FILE)):
            write_rows(folder / f"reaches_{number:05d}.npz", part, **shared)
        elif number:
            return
        else:
            raise InputError(skips.explain("there is no grasp to reach for"))
