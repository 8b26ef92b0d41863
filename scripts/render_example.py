"""Renders the RGB-D example: `python scripts/render_example.py resource/table`."""

import sys
from pathlib import Path

import cv2
import numpy as np
import trimesh

from hand_grasp_gen.files import write_json
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.images.crops import pixels_from_scaled
from hand_grasp_gen.images.photos import write_depth, write_image
from hand_grasp_gen.rendering.depth_faults import with_stereo_faults
from hand_grasp_gen.rendering.raster import rasterise
from hand_grasp_gen.rendering.room import View
from hand_grasp_gen.rendering.viewpoints import looking_at

SIZE_PX, FOCAL_PX, ZOOM = (800, 600), 860, 2
TABLE_AND_WALL_M = np.array([[[-1.2, -0.6, -0.04], [1.2, 0.34, 0]], [[-2, 0.34, -1], [2, 0.4, 2]]])
SHADOW_MAP_PX, LAMP_DISTANCE_M = 900, 3.0
CREAM = (240, 234, 218)

Part = tuple[trimesh.Trimesh, tuple[int, int, int]]


def turned(profile_mm: list[tuple[float, float]]) -> trimesh.Trimesh:
    """From (radius, height) points, whose corners are rounded."""
    points = np.array(profile_mm) / 1000
    for share in (0.12, 0.25, 0.25):
        cuts = np.stack([points[:-1] + s * np.diff(points, axis=0) for s in (share, 1 - share)], axis=1)
        points = np.vstack([points[0], *cuts, points[-1]])
    return trimesh.creation.revolve(points, sections=96)


def block(size_mm: list[float], lift_mm: float = 0) -> trimesh.Trimesh:
    mesh = trimesh.creation.box(np.array(size_mm) / 1000)
    mesh.unmerge_vertices()
    return mesh.apply_translation([0, 0, (lift_mm + size_mm[2] / 2) / 1000])


def standing(parts: list[Part], x_m: float, y_m: float, turn_deg: float = 0) -> list[Part]:
    pose = trimesh.transformations.compose_matrix(angles=[0, 0, np.radians(turn_deg)], translate=[x_m, y_m, 0])
    return [(mesh.apply_transform(pose), colour) for mesh, colour in parts]


def things() -> list[Part]:
    bottle = [
        (turned([(0, 0), (31, 0), (31, 8), (31, 118), (30, 134), (13, 160), (13, 176), (0, 176)]), (20, 112, 120)),
        (turned([(31, 34), (31.5, 35), (31.5, 99), (31, 100)]), CREAM),
        (turned([(31.5, 56), (31.8, 57), (31.8, 77), (31.5, 78)]), (228, 160, 44)),
        (turned([(0, 170), (16, 170), (16, 188), (0, 188)]), (44, 46, 52)),
    ]
    handle = trimesh.creation.torus(0.027, 0.006, 48, 16, trimesh.transformations.rotation_matrix(np.pi / 2, [1, 0, 0]))
    handle.update_faces(handle.triangles_center[:, 0] > -0.008)
    mug = [
        (turned([(0, 0), (36, 0), (40, 14), (40, 88), (40, 93), (36, 93), (36, 88), (35, 8), (0, 8)]), (200, 58, 46)),
        (handle.apply_translation([0.044, 0, 0.05]), (200, 58, 46)),
        (turned([(0, 60), (36, 60), (36, 72), (35, 74), (0, 74)]), (62, 36, 22)),
    ]
    carton = [(block([105, 48, 150]), (42, 78, 150)), (block([105.5, 48.5, 46], 72), CREAM)]
    carton += [(block([105.5, 48.5, 8], 56), (228, 160, 44))]
    orange = [(trimesh.creation.icosphere(4, 0.035).apply_translation([0, 0, 0.034]), (240, 132, 24))]
    sponge = [(block([90, 58, 22]), (244, 208, 70)), (block([90, 58, 8], 22), (52, 120, 72))]
    return [
        *standing(bottle, 0.0, 0.0),
        *standing(mug, -0.185, -0.045, 205),
        *standing(carton, -0.16, 0.2, 22),
        *standing(orange, 0.25, 0.2),
        *standing(sponge, 0.19, -0.135, -25),
    ]


def wood(places_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    planks, noise = np.floor(places_m[..., 1] / 0.13), rng.standard_normal((256, 256), np.float32)
    along = places_m[..., 0] + 7.3 * planks
    grain = sum(
        weight * cv2.remap(noise, along * x, places_m[..., 1] * y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
        for weight, x, y in ((0.03, 2, 45), (0.025, 6, 220), (0.02, 30, 800))
    )
    seams = places_m[..., 1] / 0.13 - planks < 0.01
    return (1 + grain + 0.03 * np.sin(5 * planks) - 0.25 * seams)[..., None] * [190, 158, 122]


def daylight(points_m: np.ndarray, normals: np.ndarray, mesh: trimesh.Trimesh, rng: np.random.Generator) -> np.ndarray:
    """A window on the left and a pale sky, as many lamps with a shadow map each."""
    window = np.column_stack([rng.normal([-50, 42], 6, (40, 2)), np.full(40, 0.62 / 40)])
    sky = np.column_stack([rng.uniform(-125, 125, 60), rng.uniform(28, 85, 60), np.full(60, 0.72 / 60)])
    matrix = camera_matrix_of(*[2.6 * SHADOW_MAP_PX] * 2, *[SHADOW_MAP_PX / 2] * 2)
    light, lifted_m = np.full(points_m.shape[:2], 0.1), (points_m + 0.002 * normals).astype(np.float32)
    for azimuth_deg, elevation_deg, power in [*window, *sky]:
        lamp = View(matrix, looking_at(np.zeros(3), LAMP_DISTANCE_M, elevation_deg, azimuth_deg), (SHADOW_MAP_PX,) * 2)
        nearest = np.zeros(lamp.size_px, np.float32)
        rasterise(mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32), lamp.projection, nearest)
        x, y, depth_m = cv2.split(cv2.transform(lifted_m, lamp.projection))
        is_lit = cv2.remap(nearest, x / depth_m, y / depth_m, cv2.INTER_NEAREST) * (depth_m - 0.002) < 1
        light += power * is_lit * (normals @ -lamp.world_from_camera[:3, 2]).clip(0)
    return light


def render(stem: str) -> None:
    rng, (width, height) = np.random.default_rng(0), SIZE_PX
    centre_px, pose = ((width - 1) / 2, (height - 1) / 2), looking_at(np.array([0.0, 0.02, 0.075]), 0.7, 30, 6)
    matrix = pixels_from_scaled(ZOOM) @ camera_matrix_of(FOCAL_PX, FOCAL_PX, *centre_px)
    view, parts = View(matrix, pose, (ZOOM * width, ZOOM * height)), things()
    inverse_depth, side_at, places_m = view.trace(TABLE_AND_WALL_M)
    is_table = (side_at == 2)[..., None]
    albedo, normals = (
        np.where(is_table, wood(places_m, rng), [246, 244, 238]),
        np.where(is_table, [0, 0, 1], [0, -1.0, 0]),
    )
    is_glossy = np.zeros(side_at.shape, bool)
    for mesh, colour in parts:
        face_at, weights = rasterise(
            mesh.vertices.astype("f4"), mesh.faces.astype("i4"), view.projection, inverse_depth
        )
        taken = face_at >= 0
        normals[taken] = unit(np.einsum("pc,pci->pi", weights[taken], mesh.vertex_normals[mesh.faces[face_at[taken]]]))
        albedo[taken], is_glossy[taken] = colour, True
    rays = (
        np.dstack([*np.indices(side_at.shape)[::-1], np.ones_like(side_at)]) @ (pose[:3, :3] @ np.linalg.inv(matrix)).T
    )
    points_m = pose[:3, 3] + rays / inverse_depth[..., None]
    light = daylight(points_m, normals, trimesh.util.concatenate([mesh for mesh, _ in parts]), rng)
    half_way = unit(unit(np.array([-0.6, -0.5, 0.45])) - unit(rays))
    linear = (albedo / 255) ** 2.2 * light[..., None] + (0.3 * is_glossy * (normals * half_way).sum(-1).clip(0) ** 70)[
        ..., None
    ]
    rgb = 255 * cv2.resize(linear, SIZE_PX, interpolation=cv2.INTER_AREA).clip(0, 1) ** (1 / 2.2)
    depth_m = 1 / cv2.resize(inverse_depth, SIZE_PX, interpolation=cv2.INTER_NEAREST_EXACT)
    write_image(Path(f"{stem}.jpg"), rgb.round().astype(np.uint8))
    write_depth(Path(f"{stem}_depth.png"), with_stereo_faults(depth_m, FOCAL_PX, 0.25, rng))
    intrinsics = {"fx": FOCAL_PX, "fy": FOCAL_PX, "cx": centre_px[0], "cy": centre_px[1]}
    write_json(Path(f"{stem}_camera.json"), intrinsics | {"width": width, "height": height})


if __name__ == "__main__":
    render(sys.argv[1])
