"""A sheet of 3D grasps on their objects, to judge them by eye."""

from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.grasps3d import read_grasps3d
from hand_grasp_gen.datasets.jobs import CONTACT_SHEET_FILE
from hand_grasp_gen.geometry.camera import project
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.images.drawing import contact_sheet, grasp_tile
from hand_grasp_gen.images.photos import write_image
from hand_grasp_gen.rendering.photograph import photograph
from hand_grasp_gen.rendering.studio import Studio, random_camera_matrix

_SIZE_PX, _TILES = (640, 640), 40


def write_grasp_sheet(folder: Path) -> Path:
    grasps, rng = read_grasps3d([folder]), np.random.default_rng(0)
    studio, tiles = Studio(grasps.select(rng.permutation(len(grasps))[:_TILES])), []
    for row, label in enumerate(studio.grasps.subject):
        scene, camera_matrix = studio.stage(row, rng, reshape=False), random_camera_matrix(_SIZE_PX, rng)
        shot, hand_px = (
            photograph(scene, camera_matrix, _SIZE_PX, studio.looks, rng),
            project(scene.joints_camera_m, camera_matrix),
        )
        faded = np.where(shot.mask[..., None], shot.rgb, 200 + shot.rgb // 5).astype(np.uint8)
        tiles.append(grasp_tile(faded, Region.from_keypoints(hand_px), hand_px[None], label))
    write_image(folder / CONTACT_SHEET_FILE, contact_sheet(tiles, columns=8))
    return folder / CONTACT_SHEET_FILE
