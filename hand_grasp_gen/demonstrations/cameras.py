"""What the scene's camera and the wrist's see of an episode."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.demonstrations.simulator import Simulator
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.images.crops import pixels_from_scaled
from hand_grasp_gen.rendering.room import View, photograph_room
from hand_grasp_gen.rendering.skin import SKIN_RGB
from hand_grasp_gen.rendering.solid import paint_surface
from hand_grasp_gen.rendering.staging import Placed
from hand_grasp_gen.rendering.surfaces import Surface
from hand_grasp_gen.rendering.viewpoints import looking_at
from hand_grasp_gen.simulation.film import Stage
from hand_grasp_gen.simulation.recording import Recording

SCENE_CAMERA, WRIST_CAMERA = "observation.images.scene", "observation.images.wrist"
_ROBOT_RGB = (205, 208, 215)
_WRIST_FOCAL_WIDTHS = 0.6


@dataclass(frozen=True, eq=False)
class Mounted:
    matrix: np.ndarray
    pose: np.ndarray
    """In the wrist's frame if it is `on_wrist`, and else in the table's."""
    size_px: tuple[int, int]
    on_wrist: bool

    def frames(self, recording: Recording, moments: range) -> Iterator[np.ndarray]:
        scene, stage = recording.scene, Stage(recording)
        looks = [thing.look_seed for thing in scene.objects]
        colour = _ROBOT_RGB if recording.human_joints_m is None else SKIN_RGB
        for moment in moments:
            pose = recording.world_from_links[moment, 0] @ self.pose if self.on_wrist else self.pose
            things = list(map(Placed, [thing.mesh for thing in scene.objects], recording.world_from_objects[moment]))
            view = View(self.matrix, pose, self.size_px)
            rgb, depth_m, _ = photograph_room(view, scene.furniture_m, things, looks, scene.seed)
            inverse_depth = np.divide(1, depth_m, out=np.zeros_like(depth_m), where=depth_m > 0)
            mesh = stage.posed_hand(moment)
            hand = Surface(mesh.vertices_m, mesh.normals, mesh.faces).moved(np.linalg.inv(pose))
            paint_surface(rgb, inverse_depth, hand, self.matrix @ np.eye(3, 4), colour)
            yield rgb


def mounted(key: str, simulator: Simulator, width_px: int) -> Mounted:
    view, hand, size_px = simulator.task.scene.view, simulator.hand, (width_px, width_px * 3 // 4)
    if key == SCENE_CAMERA:
        matrix = pixels_from_scaled(width_px / view.size_px[0]) @ view.camera_matrix
        return Mounted(matrix, view.world_from_camera, size_px, on_wrist=False)
    # Beside the forefinger, where it looks between the thumb and the fingers.
    beside = looking_at(np.array([0, 0, -0.02]), 0.22, 40, -90 if hand.side == "right" else 90)
    focal_px = _WRIST_FOCAL_WIDTHS * width_px
    matrix = camera_matrix_of(focal_px, focal_px, *(np.array(size_px) - 1) / 2)
    return Mounted(matrix, np.linalg.inv(hand.home_pose) @ beside, size_px, on_wrist=True)
