"""How well hands are placed in metres, on rendered scenes whose true hands and meshes are known."""

from collections import defaultdict

import numpy as np
import trimesh
from scipy.spatial import KDTree

from hand_grasp_gen.benchmarks.context import VGA, Context
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.datasets.grasps3d import read_grasps3d
from hand_grasp_gen.geometry.camera import Camera, project, relative_depths
from hand_grasp_gen.geometry.region import Region, transform_points
from hand_grasp_gen.geometry.skeleton import FINGERTIPS
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.rendering.photograph import photograph
from hand_grasp_gen.rendering.staging import Scene
from hand_grasp_gen.rendering.studio import Studio, random_camera_matrix

_SCENES, _SURFACE_SAMPLES = 120, 30_000
_BACKDROP_M, _DEPTH_NOISE_M = 2.5, 0.002


def _at(image: np.ndarray, points_px: np.ndarray) -> np.ndarray:
    pixels = np.clip(points_px.round().astype(int), 0, np.subtract(image.shape[::-1], 1))
    return image[pixels[..., 1], pixels[..., 0]]


def _surface(scene: Scene) -> KDTree:
    placed = scene.target[0]
    vertices_m = transform_points(scene.camera_from_world @ placed.world_from_mesh, placed.mesh.vertices_m)
    mesh = trimesh.Trimesh(vertices_m, placed.mesh.faces, process=False)
    return KDTree(trimesh.sample.sample_surface(mesh, _SURFACE_SAMPLES, seed=0)[0])


def placement(context: Context) -> list[Row]:
    """The scenes are of the sequences that `train` holds out by default."""
    grasps, rng = (
        read_grasps3d([context.needed_data("a folder of 3D grasps")], context.exclude),
        np.random.default_rng(0),
    )
    studio = Studio(grasps.select(grasps.split != "train"))
    errors_m: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rng.integers(len(studio.grasps), size=_SCENES):
        scene, matrix = studio.stage(row, rng, reshape=False), random_camera_matrix(VGA, rng)
        shot, truth_m, surface = (
            photograph(scene, matrix, VGA, studio.looks, rng),
            scene.joints_camera_m,
            _surface(scene),
        )
        depth_m = np.where(shot.depth_m > 0, shot.depth_m, _BACKDROP_M) + rng.normal(
            0, _DEPTH_NOISE_M, shot.depth_m.shape
        )
        region = Region.from_keypoints(project(truth_m, matrix)).jittered(rng).centred_on_image(*VGA)
        true_depths = relative_depths(truth_m, region.radius, matrix)[None]
        true_hand = Grasps(project(truth_m, matrix)[None], np.ones(1), true_depths, (region,), scene.side, VGA)
        generated = context.generator.generate(shot.rgb, region, side=scene.side)
        fitted = context.generator.generate(shot.rgb, region, side=scene.side, camera=matrix, depth=depth_m)
        for name, hands in (("true hand", true_hand), ("generated", generated)):
            methods = {
                "slid to the depth": hands.joints_3d(matrix, depth_m),
                "without depth": hands.joints_3d(matrix),
                "each joint from its own pixel": Camera(matrix).rays(hands.keypoints)
                * _at(depth_m, hands.keypoints)[..., None],
            }
            if hands is generated and fitted.metric is not None:
                methods["fitted"] = fitted.metric.joints_m
            for method, joints_m in methods.items():
                on_object = _at(shot.mask, project(joints_m[:, FINGERTIPS], matrix)) > 0
                errors_m[method][f"{name}: joint error"].append(np.linalg.norm(joints_m - truth_m, axis=-1).mean())
                errors_m[method][f"{name}: tip to mesh"] += list(surface.query(joints_m[:, FINGERTIPS][on_object])[0])
    return [
        {
            "method": method,
            **{f"{name} (median mm)": 1000 * float(np.median(values)) for name, values in figures.items()},
        }
        for method, figures in errors_m.items()
    ]
