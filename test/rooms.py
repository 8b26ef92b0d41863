"""RGB-D frames of plain boxes, whose truth is exact. The world's z is up, and the support's top is z = 0."""

import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen import Camera, Observation, Target
from hand_grasp_gen.geometry.camera import camera_matrix_of, project
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.rendering.depth_faults import with_stereo_faults
from hand_grasp_gen.rendering.room import View
from hand_grasp_gen.simulation.scenes import looking_at

BLOCK = [[-0.025, -0.03, 0], [0.025, 0.03, 0.09]]
TABLE, FLOOR = [[-0.8, -0.6, -0.03], [0.8, 0.6, 0]], [[-3, -3, -0.8], [3, 3, -0.7]]
WALL = [[-1, 0.13, -0.7], [1, 0.15, 1]]
FURNITURE = {
    "table": [TABLE],
    "wall": [TABLE, WALL],
    "stool": [[[-0.13, -0.13, -0.03], [0.13, 0.13, 0]], [[-3, -3, -0.5], [3, 3, -0.3]]],
    "corner": [[[-0.06, -0.07, -0.03], [0.9, 0.8, 0]], FLOOR],
    "shelf": [[[-0.4, -0.1, -0.02], [0.4, 0.13, 0]], WALL, [[-0.4, -0.1, 0.33], [0.4, 0.13, 0.35]]],
    "bin": [
        TABLE,
        *([[x, -0.16, 0], [x + 0.005, 0.16, 0.1]] for x in (-0.16, 0.16)),
        *([[-0.16, y, 0], [0.16, y + 0.005, 0.1]] for y in (-0.16, 0.16)),
    ],
}


class Room:
    def __init__(self, things=(BLOCK,), furniture="table", elevation_deg=40, roll_deg=0, faults=0.0, distance_m=0.65):
        pose = looking_at(np.array([0, 0, 0.04]), distance_m, elevation_deg, 20)
        pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
        self.world_from_camera, self.matrix = pose, camera_matrix_of(560, 560, 319.5, 239.5)
        boxes = np.array([*things, *FURNITURE[furniture]], float)
        inverse, sides, _ = View(self.matrix, pose, (640, 480)).trace(boxes)
        self.labels = np.where((sides >= 0) & (sides // 3 < len(things)), sides // 3 + 1, 0)
        depth_m = np.divide(1, inverse, out=np.zeros_like(inverse), where=inverse > 0)
        self.depth_m = with_stereo_faults(depth_m, 560, faults, np.random.default_rng(0))
        colours = np.where(self.labels[..., None] > 0, [190, 40, 30], [200, 190, 170])
        self.rgb = (colours * (0.7 + 0.15 * (sides % 3))[..., None]).astype(np.uint8)

    @property
    def observation(self):
        return Observation(self.rgb, Camera(self.matrix), self.depth_m)

    def pixel(self, point_m):
        return project(transform_points(np.linalg.inv(self.world_from_camera), np.array(point_m, float)), self.matrix)

    def click(self, point_m=(0, -0.03, 0.06)):
        return Target(*self.pixel(point_m))

    def in_world(self, points_camera_m):
        return transform_points(self.world_from_camera, points_camera_m)


def box_distances_m(box, points_m):
    """Signed, and exact."""
    beyond_m = np.maximum(np.array(box[0]) - points_m, points_m - np.array(box[1]))
    return np.linalg.norm(beyond_m.clip(0), axis=-1) + beyond_m.max(-1).clip(max=0)
