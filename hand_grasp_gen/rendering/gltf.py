"""A result as a binary glTF file, which browsers and 3D editors open."""

import numpy as np
import trimesh
from trimesh.visual.color import srgb_to_linear
from trimesh.visual.material import PBRMaterial

from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.rendering.diorama import GUESSED_RGB, Diorama, hand_of
from hand_grasp_gen.rendering.solid import Colour
from hand_grasp_gen.rendering.surfaces import Surface
from hand_grasp_gen.scene.observation import Observation

_HANDS, _FAINT_OPACITY, _REFINEMENT = 4, 0.2, 1
# glTF has y up, and its front faces +z, which is where the camera stood.
_GLTF_FROM_WORLD = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def _linear(srgb: np.ndarray | Colour, opacity: float = 1.0) -> np.ndarray:
    """RGBA bytes. glTF's colours are linear."""
    shares = srgb_to_linear(np.arange(256) / 255)[np.asarray(srgb)]
    return (255 * np.insert(shares, 3, opacity, axis=-1)).round().astype(np.uint8)


def _mesh(surface: Surface, colour: Colour, opacity: float) -> trimesh.Trimesh:
    mode = "OPAQUE" if opacity == 1 else "BLEND"
    material = PBRMaterial(
        baseColorFactor=_linear(colour, opacity), metallicFactor=0, roughnessFactor=0.7, alphaMode=mode
    )
    surface, visual = surface.moved(_GLTF_FROM_WORLD), trimesh.visual.TextureVisuals(material=material)
    return trimesh.Trimesh(
        surface.vertices_m, surface.faces, vertex_normals=surface.normals, visual=visual, process=False
    )


def glb_of(seen: Observation, grasps: Grasps) -> bytes:
    """The nodes are `points`, `object` (as the fit took it to be) and `hand_1` onward, of which the first is opaque."""
    diorama, parts = Diorama.of(seen, grasps, _REFINEMENT), {}
    if len(diorama.points_m):
        points_m = transform_points(_GLTF_FROM_WORLD, diorama.points_m)
        parts["points"] = trimesh.PointCloud(points_m, _linear(diorama.colours))
    if diorama.guessed is not None and len(diorama.guessed.faces):
        parts["object"] = _mesh(diorama.guessed, GUESSED_RGB, 1)
    for rank in range(min(len(grasps), _HANDS)):
        skin, colour = hand_of(grasps, rank)
        parts[f"hand_{rank + 1}"] = _mesh(skin.moved(diorama.world_from_camera), colour, _FAINT_OPACITY if rank else 1)
    scene = trimesh.Scene(parts)
    scene.metadata["gltf_from_camera"] = (_GLTF_FROM_WORLD @ diorama.world_from_camera).tolist()
    return scene.export(file_type="glb", include_normals=True)
