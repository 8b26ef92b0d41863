"""Everything that scenes are made from, loaded once: grasps, meshes and looks."""

from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.grasps3d import Grasps3d
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.skeleton import checked_side
from hand_grasp_gen.rendering.looks import Looks
from hand_grasp_gen.rendering.meshes import read_mesh
from hand_grasp_gen.rendering.staging import Scene, stage
from hand_grasp_gen.scene.mesh_files import mesh_files


class Studio:
    def __init__(self, grasps: Grasps3d, clutter_folder: Path | None = None) -> None:
        """`clutter_folder` holds more meshes, which stand beside the grasped object or are joined to it."""
        self.grasps = grasps
        self.meshes = {str(path): read_mesh(Path(path)) for path in np.unique(grasps.mesh)}
        self._spare_meshes = [
            *self.meshes.values(),
            *(map(read_mesh, mesh_files(clutter_folder)) if clutter_folder else []),
        ]
        self.looks = Looks([mesh.texture for mesh in self._spare_meshes if mesh.texture is not None])

    def stage(self, row: int, rng: np.random.Generator, reshape: bool = True) -> Scene:
        grasps = self.grasps
        mesh, side = self.meshes[grasps.mesh[row]], checked_side(grasps.side[row])
        return stage(mesh, grasps.joints[row], grasps.up[row], side, self._spare_meshes, rng, reshape)


def random_camera_matrix(size_px: tuple[int, int], rng: np.random.Generator, zoom: float = 1.0) -> np.ndarray:
    """A camera of (width, height) that sees 45 to 65 degrees across its shorter side, before the zoom."""
    focal_px = zoom * min(size_px) / 2 / np.tan(np.radians(rng.uniform(45, 65)) / 2)
    return camera_matrix_of(focal_px, focal_px, (size_px[0] - 1) / 2, (size_px[1] - 1) / 2)
